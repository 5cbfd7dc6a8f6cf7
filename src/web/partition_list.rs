//! Partitions as people list them, in a form or a query.

use std::collections::BTreeSet;

/// Keeps a slip such as `0-2000000000` from filling the memory.
pub const MAX_LISTED_PARTITIONS: usize = 100_000;

/// Reads a list such as `0, 3-5`.
pub fn partition_list(text: &str) -> Result<BTreeSet<i32>, &'static str> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.trim().parse::<i32>().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Vec<_> = text.split(',').map(range).collect::<Option<_>>().ok_or("Must be a list such as 0, 3-5")?;
    let listed: Vec<_> = ranges.into_iter().flatten().take(MAX_LISTED_PARTITIONS + 1).collect();
    if listed.len() > MAX_LISTED_PARTITIONS {
        Err("Must list at most 100,000 partitions")
    } else {
        Ok(listed.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_are_listed_singly_or_in_ranges() {
        assert_eq!(partition_list("7, 3 - 5,4"), Ok([3, 4, 5, 7].into()));
        for text in ["-1", "5-3", "1,,2", "1 2", "x", "0-2000000000"] {
            assert!(partition_list(text).is_err(), "{text}");
        }
    }
}
