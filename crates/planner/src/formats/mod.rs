//! Reads and writes the files of Kafka's own tools.

mod describe;
#[cfg(test)]
mod fuzz;
mod json;
mod load;
mod log_dirs;
mod memory_budget;
mod text;

use cmak_model::{BrokerId, MAX_TOPIC_NAME, NotText, check_name};
use json::AssignmentChoice;
pub use json::{write_json, write_json_with_dirs};
pub use load::{PartitionLoads, read_load};
pub use log_dirs::{PartitionSizes, read_sizes};
use memory_budget::MemoryBudget;

use crate::{MAX_PARTITIONS, PartitionAssignment};

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// The partitions in a file, in the file's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    pub partitions: Vec<PartitionAssignment>,
    /// Sentences for the operator, on what was left out or could not be checked.
    pub notes: Vec<String>,
    pub log_dirs: Vec<TargetLogDir>,
}

/// The log dir that a replica is to be in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetLogDir {
    pub topic: String,
    pub partition: i32,
    pub broker: BrokerId,
    pub dir: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolFileError {
    #[error("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("the file is {0}")]
    NotText(#[from] NotText),
    #[error("the file lists more than one import can take, some 250,000 partitions or fewer with log dirs: split it")]
    OverBudget,
    #[error("there are more than {MAX_PARTITIONS} partitions")]
    TooManyPartitions,
    #[error("found no partitions: expected Kafka's reassignment JSON or the output of kafka-topics --describe")]
    NoPartitions,
    #[error("found no sizes: expected the output of kafka-log-dirs --describe")]
    NoSizes,
    #[error("found no load: expected the JSON of cmak's list of partitions")]
    NoLoad,
    #[error("it has {found} of {expected} partitions: add the other pages of the list to the file")]
    MissingPages { found: usize, expected: usize },
    #[error("{0}")]
    BadLoad(String),
    #[error("line {line}: {problem}")]
    Line { line: usize, problem: String },
    #[error("line {line}, column {column}: {problem}")]
    Json { line: usize, column: usize, problem: String },
}

/// Reads where partitions are now, from reassignment JSON or from the output of `kafka-topics --describe`. Of the two
/// assignments that `kafka-reassign-partitions --generate` prints, it reads the current one.
pub fn read_current(file: &[u8]) -> Result<Assignment, ToolFileError> {
    let mut assignment = read(&text::decode(file)?, AssignmentChoice::Current, MemoryBudget::UNLIMITED)?;
    if !std::mem::take(&mut assignment.log_dirs).is_empty() {
        assignment.notes.push("The log dirs in the file are ignored: each broker chooses its own.".to_owned());
    }
    Ok(assignment)
}

/// Reads where partitions are to be. Unlike [`read_current`], it takes the proposed assignment and the log dirs, and
/// only as much as the server can spare for an upload, which was decoded as it arrived.
pub fn read_wanted(upload: &str) -> Result<Assignment, ToolFileError> {
    read(&text::normalize(upload.into()), AssignmentChoice::Proposed, MemoryBudget::FOR_UPLOAD)
}

fn read(text: &str, choice: AssignmentChoice, budget: MemoryBudget) -> Result<Assignment, ToolFileError> {
    let assignment = match json::find(text) {
        Some(start) if !describe::has_partitions(&text[..start]) => json::read(text, start, choice, budget)?,
        _ => describe::read(text, budget)?,
    };
    if assignment.partitions.is_empty() { Err(ToolFileError::NoPartitions) } else { Ok(assignment) }
}

/// Checks a topic's name as Kafka does.
fn check_topic(name: &str) -> Result<(), String> {
    check_name("", name, MAX_TOPIC_NAME).map_err(|_| {
        format!(
            "{} is not a topic name, which has 1 to {MAX_TOPIC_NAME} letters, digits, '.', '_' or '-'",
            quoted(name)
        )
    })
}

/// Quotes a piece of the input for a message, shortened and with control characters escaped.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
