//! The producers that a topic's leaders remember. Only idempotent and transactional ones have an id to be known by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::Name;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicProducer {
    pub id: i64,
    /// How many of the partitions that were asked about it has written to.
    pub partitions: usize,
    /// The timestamp of its last record, which the producer may have chosen.
    pub last_write: Option<SystemTime>,
    pub is_transactional: bool,
    pub transactional_id: Option<Name>,
}

impl TopicProducer {
    /// Joins what several partitions say of the same producer. The one that wrote last comes first.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_id = BTreeMap::<i64, Self>::new();
        for part in parts {
            if let Some(producer) = by_id.get_mut(&part.id) {
                producer.partitions += part.partitions;
                producer.last_write = producer.last_write.max(part.last_write);
                producer.is_transactional |= part.is_transactional;
            } else {
                by_id.insert(part.id, part);
            }
        }
        let mut producers: Vec<_> = by_id.into_values().collect();
        producers.sort_by_key(|producer| Reverse(producer.last_write));
        producers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time_from_millis;

    #[test]
    fn a_producer_of_several_partitions_is_one_and_the_latest_comes_first() {
        let producer = |id, partitions, millis, is_transactional| TopicProducer {
            id,
            partitions,
            last_write: time_from_millis(millis),
            is_transactional,
            transactional_id: None,
        };
        let parts =
            [producer(1, 1, -1, false), producer(2, 1, 50, false), producer(3, 1, 90, true), producer(3, 1, 10, false)];
        assert_eq!(
            TopicProducer::merge(parts),
            [producer(3, 2, 90, true), producer(2, 1, 50, false), producer(1, 1, -1, false)]
        );
    }
}
