//! Holding groups' lag against the rules.

use super::{About, Absence, Condition, OTHERS, Watched};
use crate::model::{Group, GroupStore, GroupTopic, LagTotal, Offsets, Subject};
use crate::settings::LagRule;

/// A cluster's groups, from a poll that did not fail.
pub(super) struct LagView<'a> {
    offsets: &'a Offsets,
    all_answered: bool,
}

enum Reading {
    Breach(String),
    Within,
    Unknown,
}

impl<'a> LagView<'a> {
    pub fn of(watched: &'a Watched) -> Option<Self> {
        let (part, freshness) = (&watched.snapshot.offsets, &watched.snapshot.offsets.freshness);
        let all_answered = !freshness.problems.iter().any(|problem| problem.unanswered);
        Some(Self { offsets: part.get().filter(|_| freshness.failure.is_none())?, all_answered })
    }

    pub fn breaches(&self, rule: &LagRule) -> Vec<Condition> {
        let breach = |(group, topic): (&Group, &GroupTopic)| {
            let Reading::Breach(summary) = judge(rule, group, topic) else { return None };
            let about = About {
                kind: rule.kind.clone(),
                subject: format!(
                    "{}/{}",
                    Subject::group(group.report.store(), group.report.id.clone()).key(),
                    topic.name
                ),
                topic: Some(topic.name.to_string()),
                group: Some(group.report.id.to_string()),
            };
            Some(Condition { about, level: rule.level, summary, hold: rule.hold })
        };
        self.covered(rule).filter_map(breach).collect()
    }

    pub fn absence(&self, rule: &LagRule, about: &About) -> Absence {
        let is_known = |group: &Group, topic| !matches!(judge(rule, group, topic), Reading::Unknown);
        let is_clear = match (about.group.as_deref(), about.topic.as_deref()) {
            (Some(id), Some(name)) if rule.groups.matches(id) && rule.topics.matches(name) => {
                match self.offsets.group(about.store(), id) {
                    Some(group) => group.topic(name).map_or(group.commits_error.is_none(), |it| is_known(group, it)),
                    None => self.lists_all(about.store()),
                }
            }
            _ if about.subject == OTHERS => {
                self.lists_all(GroupStore::Kafka) && self.covered(rule).all(|(group, topic)| is_known(group, topic))
            }
            _ => return Absence::Unwatched,
        };
        if is_clear { Absence::Clear } else { Absence::Unknown }
    }

    fn lists_all(&self, store: GroupStore) -> bool {
        match store {
            GroupStore::Kafka => self.offsets.missing_groups.is_none() && self.all_answered,
            GroupStore::ZooKeeper => !self.offsets.zk_groups_missing && self.offsets.zk_groups_error.is_none(),
        }
    }

    fn covered(&self, rule: &LagRule) -> impl Iterator<Item = (&'a Group, &'a GroupTopic)> {
        let groups = self.offsets.all_groups().filter(|group| rule.groups.matches(&group.report.id));
        let pairs = groups.flat_map(|group| group.topics.iter().map(move |topic| (group, topic)));
        pairs.filter(|(_, topic)| rule.topics.matches(&topic.name))
    }
}

fn judge(rule: &LagRule, group: &Group, topic: &GroupTopic) -> Reading {
    let LagTotal { sum, unknown, .. } = topic.total;
    match rule.max_lag {
        _ if group.commits_error.is_some() => Reading::Unknown,
        Some(limit) if sum > limit && unknown == 0 => Reading::Breach(format!("lag is {sum}, over {limit}")),
        Some(limit) if sum > limit => Reading::Breach(format!("lag is at least {sum}, over {limit}")),
        _ if unknown > 0 => Reading::Unknown,
        _ => Reading::Within,
    }
}
