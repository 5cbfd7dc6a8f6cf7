//! The topics and partitions that no plan may change.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// So many fit one znode, whatever their names.
pub const MAX_PINS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pin {
    pub topic: String,
    /// `None` is all of them, and those that are added later.
    pub partition: Option<i32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins(pub BTreeSet<Pin>);

impl Pins {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, topic: &str, partition: i32) -> bool {
        let has = |partition| self.0.contains(&Pin { topic: topic.to_owned(), partition });
        !self.is_empty() && (has(None) || has(Some(partition)))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            Some(partition) => write!(f, "{}-{partition}", self.topic),
            None => f.write_str(&self.topic),
        }
    }
}
