//! The output of `kafka-topics --describe`, as pasted from a terminal.
//!
//! Every version prints a heading for each topic and a line for each partition, both as `Name: value` fields. Versions
//! differ in capitals, in the space after the colon and in which fields they add, so fields are found by name.

use std::collections::{BTreeMap, HashMap};

use cmak_model::BrokerId;

use super::memory_budget::MemoryBudget;
use super::{Assignment, ToolFileError, check_topic, quoted};
use crate::{MAX_PARTITIONS, MAX_REPLICATION_FACTOR, PartitionAssignment};

/// About what it takes to keep track of a topic, and of a partition within it.
const TOPIC_BYTES: usize = 400;
const SEEN_BYTES: usize = 40;

/// Whether any line describes a partition.
pub fn has_partitions(text: &str) -> bool {
    text.lines().any(|line| DescribeLine::of(line).is_some_and(|fields| fields.partition.is_some()))
}

pub fn read(text: &str, mut budget: MemoryBudget) -> Result<Assignment, ToolFileError> {
    let mut output = DescribeOutput::default();
    for (line, content) in (1..).zip(text.lines()) {
        let topics_before = output.topics.len();
        let partitions_before = output.partitions.len();
        output.read_line(line, content).map_err(|problem| ToolFileError::Line { line, problem })?;
        budget.take((output.topics.len() - topics_before) * TOPIC_BYTES)?;
        if let Some(partition) = output.partitions.get(partitions_before) {
            budget.take_partition(partition)?;
            budget.take(SEEN_BYTES)?;
        }
        if output.partitions.len().max(output.topics.len()) > MAX_PARTITIONS {
            return Err(ToolFileError::TooManyPartitions);
        }
    }
    output.finish()
}

#[derive(Default)]
struct DescribeOutput<'a> {
    partitions: Vec<PartitionAssignment>,
    topics: HashMap<&'a str, DescribedTopic>,
    /// The partitions that are being reassigned.
    moving: Vec<String>,
}

struct DescribedTopic {
    first_line: usize,
    /// The PartitionCount of its heading.
    expected: Option<i32>,
    /// For each partition number, its line and its index in the list of partitions.
    seen: BTreeMap<i32, (usize, usize)>,
    deleted: bool,
}

impl<'a> DescribeOutput<'a> {
    fn read_line(&mut self, line: usize, content: &'a str) -> Result<(), String> {
        if content.contains("Error while executing topic command") {
            return Err(format!("kafka-topics failed, so its output is not complete: {}", quoted(content.trim())));
        }
        let Some(fields) = DescribeLine::of(content) else { return Ok(()) };
        let is_describe_line = fields.partition.is_some() || fields.count.is_some() || fields.replicas.is_some();
        let name = match fields.topic {
            Some(name) if is_describe_line => name,
            Some(_) if fields.opens_with_topic => return Err(cut_short("Partition or PartitionCount")),
            None if fields.replicas.is_some() || fields.adding.is_some() || fields.removing.is_some() => {
                return Err("this is the end of a line whose start is cut off or wrapped".to_owned());
            }
            _ => return Ok(()),
        };
        if fields.repeats_topic {
            return Err("this line names a topic twice: the paste has lost its line breaks".to_owned());
        }
        check_topic(name)?;
        let new = || DescribedTopic { first_line: line, expected: None, seen: BTreeMap::new(), deleted: false };
        let topic = self.topics.entry(name).or_insert_with(new);
        topic.deleted |= fields.deleted;
        if let Some(count) = fields.count {
            let count = number(count, "a partition count")?;
            return match topic.expected.replace(count) {
                Some(earlier) if earlier != count => {
                    Err(format!("topic {name} has {count} partitions here, but {earlier} on line {}", topic.first_line))
                }
                _ => Ok(()),
            };
        }

        let partition = fields.to_partition(name)?;
        if let Some(&(earlier, index)) = topic.seen.get(&partition.partition) {
            let same = self.partitions[index] == partition;
            return if same {
                Ok(())
            } else {
                Err(format!("{} has other replicas on line {earlier}", partition.name()))
            };
        }
        if [fields.adding, fields.removing].into_iter().flatten().any(|brokers| !brokers.is_empty()) {
            self.moving.push(partition.name());
        }
        topic.seen.insert(partition.partition, (line, self.partitions.len()));
        self.partitions.push(partition);
        Ok(())
    }

    fn finish(mut self) -> Result<Assignment, ToolFileError> {
        let mut topics: Vec<_> = self.topics.iter().collect();
        topics.sort_by_key(|(_, topic)| topic.first_line);
        let has_headings = topics.iter().any(|(_, topic)| topic.expected.is_some());
        for (name, topic) in &topics {
            topic.check_complete(name, has_headings)?;
        }

        let mut notes = Vec::new();
        if !has_headings {
            notes.push("No line has a PartitionCount, so the last partitions of a topic may be missing.".to_owned());
        }
        if let Some(first) = self.moving.first() {
            notes.push(format!(
                "Partitions are being reassigned ({}, such as {first}). They are read as they will be when that ends.",
                self.moving.len()
            ));
        }
        let deleted: Vec<&str> = topics.iter().filter(|(_, topic)| topic.deleted).map(|(name, _)| **name).collect();
        if !deleted.is_empty() {
            notes.push(format!("Topics that are marked for deletion are left out: {}.", deleted.join(", ")));
            self.partitions.retain(|partition| !self.topics[&*partition.topic].deleted);
        }
        Ok(Assignment { partitions: self.partitions, notes, log_dirs: Vec::new() })
    }
}

impl DescribedTopic {
    fn check_complete(&self, name: &str, has_headings: bool) -> Result<(), ToolFileError> {
        let refuse = |line, problem| Err(ToolFileError::Line { line, problem });
        let found = self.seen.len();
        let missing = (0..).zip(self.seen.keys()).find(|(wanted, seen)| wanted != *seen).map(|(wanted, _)| wanted);
        let Some(expected) = self.expected else {
            let problem = match missing {
                _ if has_headings => format!("topic {name} has no line with its PartitionCount: the paste is cut off"),
                Some(missing) => format!("partition {missing} of topic {name} is missing: the paste is not complete"),
                None => return Ok(()),
            };
            return refuse(self.first_line, problem);
        };
        if let Some((number, &(line, _))) = self.seen.range(expected..).next() {
            return refuse(line, format!("topic {name} has a PartitionCount of {expected}, so no partition {number}"));
        }
        if found < expected as usize {
            let missing = missing.unwrap_or(found as i32);
            let problem = format!(
                "topic {name} has a PartitionCount of {expected}, but the paste has only {found}: partition {missing} \
                 is the first one missing"
            );
            return refuse(self.first_line, problem);
        }
        Ok(())
    }
}

/// The values of the fields that matter on one line.
#[derive(Default)]
struct DescribeLine<'a> {
    opens_with_topic: bool,
    topic: Option<&'a str>,
    count: Option<&'a str>,
    partition: Option<&'a str>,
    replicas: Option<&'a str>,
    adding: Option<&'a str>,
    removing: Option<&'a str>,
    has_isr: bool,
    deleted: bool,
    /// Two lines of output have been joined.
    repeats_topic: bool,
}

impl<'a> DescribeLine<'a> {
    /// A field's name is the word before a colon, and its value runs to the name of the next.
    fn of(line: &'a str) -> Option<Self> {
        let mut pieces = line.split(':');
        let (prefix, mut name) = split_name(pieces.next()?);
        let opens_with_topic = prefix.is_empty() && name.eq_ignore_ascii_case("topic");
        let mut fields = Self { opens_with_topic, ..Self::default() };
        let mut pieces = pieces.peekable();
        pieces.peek()?;
        while let Some(piece) = pieces.next() {
            let (value, next) = if pieces.peek().is_some() { split_name(piece) } else { (piece.trim(), "") };
            let is = |known: &str| name.eq_ignore_ascii_case(known);
            if is("topic") {
                fields.repeats_topic |= fields.partition.is_some() || fields.count.is_some();
                fields.topic = Some(value);
            } else if is("partitioncount") {
                fields.count = Some(value);
            } else if is("partition") {
                fields.partition = Some(value);
            } else if is("replicas") {
                fields.replicas = Some(value);
            } else if is("adding replicas") {
                fields.adding = Some(value);
            } else if is("removing replicas") {
                fields.removing = Some(value);
            } else if is("isr") {
                fields.has_isr = true;
            } else if is("markedfordeletion") {
                fields.deleted = value.starts_with("true");
            }
            name = next;
        }
        Some(fields)
    }

    fn to_partition(&self, topic: &str) -> Result<PartitionAssignment, String> {
        let partition = self.partition.ok_or_else(|| cut_short("Partition"))?;
        let replicas = self.replicas.ok_or_else(|| cut_short("Replicas"))?;
        // Isr follows Replicas in every version, which proves that the list of replicas is whole.
        if !self.has_isr {
            return Err(cut_short("Isr"));
        }
        if self.adding.is_some() && self.removing.is_none() {
            return Err(cut_short("Removing Replicas"));
        }
        let number = number(partition, "a partition number")?;
        let removing = brokers(self.removing.unwrap_or(""))?;
        let mut partition = PartitionAssignment {
            topic: topic.to_owned(),
            partition: number,
            replicas: brokers(replicas)?,
            bytes: None,
            traffic: None,
        };
        partition.check().map_err(|error| error.to_string())?;
        partition.replicas.retain(|broker| !removing.contains(broker));
        if partition.replicas.is_empty() {
            return Err(format!("{} has no replicas but those that are being removed", partition.name()));
        }
        Ok(partition)
    }
}

/// Splits the text between two colons into the value of one field and the name of the next.
fn split_name(piece: &str) -> (&str, &str) {
    let piece = piece.trim_end();
    let two_words = ["Adding Replicas", "Removing Replicas"].into_iter().find(|name| piece.ends_with(name));
    let name = two_words.unwrap_or_else(|| piece.rsplit([' ', '\t']).next().unwrap_or(piece));
    (piece[..piece.len() - name.len()].trim(), name)
}

fn brokers(list: &str) -> Result<Vec<BrokerId>, String> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    // One too many is enough for the list to be refused.
    list.split(',').take(MAX_REPLICATION_FACTOR + 1).map(|id| number(id.trim(), "a broker id")).collect()
}

fn number(text: &str, what: &str) -> Result<i32, String> {
    text.parse().ok().filter(|&number| number >= 0).ok_or_else(|| format!("{} is not {what}", quoted(text)))
}

fn cut_short(field: &str) -> String {
    format!("this line has no {field}: it is cut short or wrapped")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_that_would_lose_every_replica_is_refused() {
        let line = "Topic: a Partition: 0 Replicas: 1 Isr: 1 Adding Replicas: 2 Removing Replicas: 1";
        assert!(
            read(line, MemoryBudget::UNLIMITED)
                .unwrap_err()
                .to_string()
                .ends_with("a-0 has no replicas but those that are being removed")
        );
    }
}
