//! How many offsets the groups of a topic have read, going by their commits.
//!
//! A commit also moves when a group is reset or skips ahead, and then nothing was read. So an advance counts only as far as
//! recent writes explain it, or the group's advance in the interval before. A group that catches up therefore shows in
//! full from its second interval, and one that commits every few minutes shows at each commit.

use super::LoadInput;
use crate::{Name, OffsetStorage, Topic};

/// Writes that a group has not committed explain less and less, with this time constant.
const UNREAD_FADES_SECONDS: f64 = 900.0;

/// By group.
#[derive(Debug, Default)]
pub struct Readers(Vec<Reader>);

#[derive(Debug)]
struct Reader {
    group: (OffsetStorage, Name),
    commits: Box<[(i32, i64)]>,
    /// Over the last interval, on all partitions.
    advance: f64,
    /// The offsets that were written lately, less those that it has read.
    unread: f64,
}

impl Readers {
    /// Also returns for each partition how many offsets all groups have read. `written` is for the whole topic.
    pub fn next(&self, topic: &Topic, input: &LoadInput, written: f64, seconds: f64) -> (Self, Vec<f64>) {
        let mut read = vec![0.0; topic.partitions.len()];
        let mut readers = Vec::new();
        for (group, on_topic) in input.offsets.groups_of(&topic.name) {
            let group = (group.report.store(), group.report.id.clone());
            let mut reader = Reader { group, commits: on_topic.commits().collect(), advance: 0.0, unread: 0.0 };
            if let Ok(index) = self.0.binary_search_by(|earlier| earlier.group.cmp(&reader.group)) {
                let earlier = &self.0[index];
                reader.advance = reader.advances_from(earlier).map(|(_, offsets)| offsets).sum();
                let unread = earlier.unread * (-seconds / UNREAD_FADES_SECONDS).exp() + written;
                let counted = reader.advance.min(1.5 * unread + 2.0 * earlier.advance);
                reader.unread = (unread - counted).max(0.0);
                for (partition, offsets) in reader.advances_from(earlier) {
                    if let Some(sum) = read.get_mut(partition as usize) {
                        *sum += offsets * counted / reader.advance;
                    }
                }
            }
            readers.push(reader);
        }
        readers.sort_by(|a, b| a.group.cmp(&b.group));
        readers.shrink_to_fit();
        (Self(readers), read)
    }
}

impl Reader {
    /// Each partition whose commit has gone forward, and by how many offsets.
    fn advances_from(&self, earlier: &Self) -> impl Iterator<Item = (i32, f64)> {
        self.commits.iter().filter_map(|&(partition, offset)| {
            let index = earlier.commits.binary_search_by_key(&partition, |&(partition, _)| partition).ok()?;
            let advance = offset.saturating_sub(earlier.commits[index].1);
            (advance > 0).then_some((partition, advance as f64))
        })
    }
}
