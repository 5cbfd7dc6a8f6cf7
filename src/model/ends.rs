//! The end offset of every partition, and how fast it grows.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Cause, Name, Topic, TopicId};

#[derive(Debug, Default)]
pub struct Ends {
    pub topics: BTreeMap<Name, TopicEnds>,
}

#[derive(Debug)]
pub struct TopicEnds {
    pub topic_id: Option<TopicId>,
    /// Every partition of the topic, by ascending id.
    pub partitions: Vec<PartitionEnd>,
    /// The sum of the end offsets that are known.
    pub sum: i64,
    /// How many are not.
    pub unknown: usize,
    /// Messages a second, summed over the partitions that have a rate.
    pub rate: f64,
    /// How many have none.
    pub without_rate: usize,
}

#[derive(Debug)]
pub struct PartitionEnd {
    pub partition: i32,
    pub end: Result<End, Cause>,
    /// Messages a second between the last two polls.
    pub rate: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct End {
    pub offset: i64,
    /// When its leader answered.
    pub at: Instant,
}

impl Ends {
    /// Never those of an earlier topic of the same name.
    pub fn of(&self, topic: &Topic) -> Option<&TopicEnds> {
        self.topics.get(&topic.name).filter(|ends| ends.topic_id == topic.id)
    }
}

impl TopicEnds {
    /// `ends` holds one item for each of the topic's partitions, in their order.
    pub fn new(topic: &Topic, ends: impl IntoIterator<Item = Result<End, Cause>>, previous: Option<&Self>) -> Self {
        let previous = previous.filter(|previous| previous.topic_id == topic.id);
        let with_rate = |(partition, end): (i32, Result<End, Cause>)| {
            let before = previous.and_then(|previous| previous.partition(partition)?.end.as_ref().ok());
            let rate = before.zip(end.as_ref().ok()).and_then(|(before, now)| now.rate_since(before));
            PartitionEnd { partition, end, rate }
        };
        let partitions: Vec<_> =
            topic.partitions.iter().map(|partition| partition.id).zip(ends).map(with_rate).collect();
        Self {
            topic_id: topic.id,
            sum: partitions.iter().filter_map(PartitionEnd::offset).fold(0, i64::saturating_add),
            unknown: partitions.iter().filter(|partition| partition.end.is_err()).count(),
            rate: partitions.iter().filter_map(|partition| partition.rate).fold(0.0, |sum, rate| sum + rate),
            without_rate: partitions.iter().filter(|partition| partition.rate.is_none()).count(),
            partitions,
        }
    }

    pub fn partition(&self, id: i32) -> Option<&PartitionEnd> {
        self.partitions.binary_search_by_key(&id, |end| end.partition).ok().map(|index| &self.partitions[index])
    }

    /// The sum, if every end offset is known.
    pub fn exact_sum(&self) -> Option<i64> {
        (self.unknown == 0).then_some(self.sum)
    }

    /// The rate, if every partition has one.
    pub fn exact_rate(&self) -> Option<f64> {
        (self.without_rate == 0).then_some(self.rate)
    }
}

impl PartitionEnd {
    pub fn offset(&self) -> Option<i64> {
        self.end.as_ref().ok().map(|end| end.offset)
    }
}

impl End {
    /// A log that got shorter was truncated or made anew, which says nothing about traffic.
    fn rate_since(&self, before: &Self) -> Option<f64> {
        let elapsed = self.at.checked_duration_since(before.at).filter(|elapsed| !elapsed.is_zero())?;
        let records = self.offset.checked_sub(before.offset).filter(|&records| records >= 0)?;
        Some(records as f64 / elapsed.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::fixtures::topic;

    #[test]
    fn rates_come_only_from_two_comparable_readings() {
        let mut topic = topic("t", "1:1:1 1:1:1 1:1:1 1:1:1");
        let start = Instant::now();
        let end = |offset, millis| Ok(End { offset, at: start + Duration::from_millis(millis) });
        let first = TopicEnds::new(&topic, [end(10, 0), end(10, 0), Err("down".into()), end(7, 0)], None);
        assert_eq!((first.sum, first.exact_sum(), first.exact_rate()), (27, None, None));

        let second = || [end(15, 2000), end(3, 2000), end(8, 2000), end(7, 2000)];
        let ends = TopicEnds::new(&topic, second(), Some(&first));
        assert_eq!(ends.partitions.iter().map(|end| end.rate).collect::<Vec<_>>(), [Some(2.5), None, None, Some(0.0)]);
        assert_eq!((ends.exact_sum(), ends.rate, ends.without_rate), (Some(33), 2.5, 2));

        topic.id = Some([1; 16]);
        assert_eq!(TopicEnds::new(&topic, second(), Some(&first)).without_rate, 4, "the topic was made anew");
    }
}
