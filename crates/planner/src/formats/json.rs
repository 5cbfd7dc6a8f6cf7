//! The JSON of `kafka-reassign-partitions`.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use cmak_model::{BrokerId, LONG_STRING_BYTES, long_json_strings};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::memory_budget::MemoryBudget;
use super::{Assignment, TargetLogDir, ToolFileError, check_topic};
use crate::{MAX_PARTITIONS, MAX_REPLICATION_FACTOR, PartitionAssignment};

const CURRENT_HEADING: &str = "Current partition replica assignment";
/// The log dir that leaves the choice to the broker.
const ANY_DIR: &str = "any";

/// Which of the two assignments to read that `kafka-reassign-partitions --generate` prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AssignmentChoice {
    Current,
    Proposed,
}

/// Writes topics, partitions and their replicas, one partition a line. `log_dirs` is left out, which means "any" to
/// every version of Kafka.
pub fn write_json<'a>(partitions: impl IntoIterator<Item = (&'a str, i32, &'a [BrokerId])>) -> String {
    write_json_with_dirs(partitions, |_, _, _| None)
}

/// As [`write_json`], with `log_dirs` for the partitions of which `dir_of` places a replica.
pub fn write_json_with_dirs<'a>(
    partitions: impl IntoIterator<Item = (&'a str, i32, &'a [BrokerId])>,
    dir_of: impl Fn(&'a str, i32, BrokerId) -> Option<&'a str>,
) -> String {
    #[derive(Serialize)]
    struct Entry<'a> {
        topic: &'a str,
        partition: i32,
        replicas: &'a [BrokerId],
        #[serde(skip_serializing_if = "Option::is_none")]
        log_dirs: Option<Vec<&'a str>>,
    }
    let mut json = br#"{"version":1,"partitions":["#.to_vec();
    let mut separator = "\n";
    for (topic, partition, replicas) in partitions {
        json.extend(separator.as_bytes());
        let dirs = || replicas.iter().map(|&broker| dir_of(topic, partition, broker));
        let log_dirs = dirs().any(|dir| dir.is_some()).then(|| dirs().map(|dir| dir.unwrap_or(ANY_DIR)).collect());
        serde_json::to_writer(&mut json, &Entry { topic, partition, replicas, log_dirs })
            .expect("names and numbers serialise");
        separator = ",\n";
    }
    json.extend(if separator == "\n" { "]}" } else { "\n]}" }.as_bytes());
    String::from_utf8(json).expect("JSON is UTF-8")
}

/// Where the first line that opens a JSON object begins.
pub fn find(text: &str) -> Option<usize> {
    let opens_line =
        |start: usize| matches!(text[..start].trim_end_matches([' ', '\t']).bytes().last(), None | Some(b'\n'));
    text.match_indices('{').map(|(start, _)| start).find(|&start| opens_line(start))
}

pub fn read(
    text: &str,
    start: usize,
    choice: AssignmentChoice,
    budget: MemoryBudget,
) -> Result<Assignment, ToolFileError> {
    let (mut entries, end) = read_document(text, start, budget)?;
    let mut notes = Vec::new();
    if let Some(second) = find(&text[end..]) {
        if !text[..start].contains(CURRENT_HEADING) {
            let problem = "a second JSON document begins here: keep only one".to_owned();
            return Err(ToolFileError::Line { line: line_at(text, end + second), problem });
        }
        if choice == AssignmentChoice::Proposed {
            drop(entries);
            entries = read_document(text, end + second, budget)?.0;
        }
        let read = if choice == AssignmentChoice::Proposed { "proposed" } else { "current" };
        notes.push(format!("The file has a current and a proposed assignment. The {read} one was read."));
    } else if text[end..].trim_start().starts_with([',', ']', '}']) {
        let problem = "the JSON ends here, but more of it follows: check the brackets".to_owned();
        return Err(ToolFileError::Line { line: line_at(text, end), problem });
    }
    Ok(Assignment { partitions: entries.partitions, notes, log_dirs: entries.log_dirs })
}

/// Gives its entries, and says where it ends.
fn read_document(text: &str, start: usize, budget: MemoryBudget) -> Result<(PartitionCollector, usize), ToolFileError> {
    if let Some(string) = long_json_strings(&text.as_bytes()[start..]).next() {
        let problem = format!("a string is longer than {} KiB", LONG_STRING_BYTES >> 10);
        return Err(ToolFileError::Line { line: line_at(text, start + string.start), problem });
    }
    let empty = PartitionCollector { partitions: Vec::new(), log_dirs: Vec::new(), budget };
    let entries = serde_json::Deserializer::from_str(&text[start..]).deserialize_map(ReassignmentJson(empty));
    let entries = entries.map_err(|error| locate(text, start, &error))?;
    // Only the stream of values tells where one ends, and it takes no seed.
    let (IgnoredAny, end) = parse(text, start)?;
    Ok((entries, end))
}

/// Parses the JSON value that begins at `start`, and says where it ends. Errors have their place in the whole text.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str, start: usize) -> Result<(T, usize), ToolFileError> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
    let value = values.next().ok_or(ToolFileError::NoPartitions)?.map_err(|error| locate(text, start, &error))?;
    Ok((value, start + values.byte_offset()))
}

fn locate(text: &str, start: usize, error: &serde_json::Error) -> ToolFileError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = match ["i32", "i64", "u64"].into_iter().find_map(|kind| cause.strip_suffix(kind)) {
        Some(start) if start.ends_with("expected ") => format!("{start}a whole number"),
        _ => cause.to_owned(),
    };
    let problem = if error.is_eof() { "the JSON is cut short".to_owned() } else { cause.chars().take(200).collect() };
    let indent = start - text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let column = error.column() + if error.line() == 1 { indent } else { 0 };
    ToolFileError::Json { line: line_at(text, start) + error.line().saturating_sub(1), column, problem }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

/// The outer object, which is read into these entries.
struct ReassignmentJson(PartitionCollector);

impl<'de> Visitor<'de> for ReassignmentJson {
    type Value = PartitionCollector;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a list of partitions")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<PartitionCollector, A::Error> {
        let mut has_partitions = false;
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "partitions" if has_partitions => return Err(A::Error::duplicate_field("partitions")),
                "partitions" => {
                    fields.next_value_seed(&mut self.0)?;
                    has_partitions = true;
                }
                "version" => {
                    let version: i64 = fields.next_value()?;
                    if version != 1 {
                        return Err(A::Error::custom(format!(
                            "the version is {version}, and Kafka knows only version 1"
                        )));
                    }
                }
                _ => {
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
        if has_partitions { Ok(self.0) } else { Err(A::Error::missing_field("partitions")) }
    }
}

#[derive(Deserialize)]
struct Entry<'a> {
    topic: String,
    partition: i32,
    replicas: PerReplica<BrokerId>,
    #[serde(default, borrow)]
    log_dirs: Option<PerReplica<LogDirName<'a>>>,
}

#[derive(Deserialize)]
struct LogDirName<'a>(#[serde(borrow)] Cow<'a, str>);

/// A list with an item for each replica. Of one that is too long, just enough is kept to show that it is.
struct PerReplica<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerReplica<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(PerReplicaVisitor(PhantomData))
    }
}

struct PerReplicaVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for PerReplicaVisitor<T> {
    type Value = PerReplica<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<PerReplica<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() <= MAX_REPLICATION_FACTOR {
                items.push(item);
            }
        }
        Ok(PerReplica(items))
    }
}

/// The list of partitions. Each is checked as it is read, so that an error has a line and a column.
struct PartitionCollector {
    partitions: Vec<PartitionAssignment>,
    log_dirs: Vec<TargetLogDir>,
    budget: MemoryBudget,
}

impl<'de> DeserializeSeed<'de> for &mut PartitionCollector {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut PartitionCollector {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of partitions")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_element_seed(PartitionSeed(&mut *self))?.is_some() {}
        Ok(())
    }
}

/// Checks an entry before the reader leaves it, since an error gets the place that the reader has reached.
struct PartitionSeed<'a>(&'a mut PartitionCollector);

impl<'de> DeserializeSeed<'de> for PartitionSeed<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for PartitionSeed<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a topic, a partition and its replicas")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        let Entry { topic, partition, replicas: PerReplica(replicas), log_dirs } =
            Entry::deserialize(MapAccessDeserializer::new(fields))?;
        if self.0.partitions.len() == MAX_PARTITIONS {
            return Err(A::Error::custom(ToolFileError::TooManyPartitions));
        }
        check_topic(&topic).map_err(A::Error::custom)?;
        if partition < 0 || replicas.iter().any(|&broker| broker < 0) {
            return Err(A::Error::custom(format!("topic {topic} has a negative partition number or broker id")));
        }
        let partition = PartitionAssignment { topic, partition, replicas, bytes: None, traffic: None };
        partition.check().map_err(A::Error::custom)?;
        self.0.budget.take_partition(&partition).map_err(A::Error::custom)?;
        let dirs = log_dirs.map(|dirs| dirs.0).unwrap_or_default();
        let names_dirs = dirs.len() > MAX_REPLICATION_FACTOR || dirs.iter().any(|dir| dir.0 != ANY_DIR);
        if names_dirs && dirs.len() != partition.replicas.len() {
            return Err(A::Error::custom(format!("{} needs one log dir for each replica", partition.name())));
        }
        for (&broker, dir) in partition.replicas.iter().zip(dirs).filter(|(_, dir)| dir.0 != ANY_DIR) {
            let topic = partition.topic.clone();
            self.0.budget.take(size_of::<TargetLogDir>() + topic.len() + dir.0.len()).map_err(A::Error::custom)?;
            self.0.log_dirs.push(TargetLogDir {
                topic,
                partition: partition.partition,
                broker,
                dir: dir.0.into_owned(),
            });
        }
        self.0.partitions.push(partition);
        Ok(())
    }
}
