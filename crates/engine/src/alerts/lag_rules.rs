//! Checking groups' lag against the rules.

use std::collections::BTreeSet;

use cmak_model::{FindingSubject, Group, GroupTopic, OffsetStorage, OffsetsSnapshot, Snapshot, readable_duration};

use super::{AbsenceReason, AlertCondition, AlertKey, LagRule, OTHERS};

/// A cluster's groups, from a poll that did not fail.
pub struct LagView<'a> {
    offsets: &'a OffsetsSnapshot,
    all_answered: bool,
}

enum LagRuleResult {
    Breach(String),
    Within,
    Unknown,
}

impl<'a> LagView<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Option<Self> {
        let freshness = &snapshot.offsets.freshness;
        let all_answered = !freshness.problems.iter().any(|problem| problem.unanswered);
        Some(Self { offsets: snapshot.offsets.get().filter(|_| freshness.failure.is_none())?, all_answered })
    }

    pub fn breaches(&self, rule: &LagRule) -> Vec<AlertCondition> {
        let breach = |(group, topic): (&Group, &GroupTopic)| {
            let LagRuleResult::Breach(summary) = evaluate(rule, group, topic) else { return None };
            let about = AlertKey {
                kind: rule.kind.clone(),
                subject: format!(
                    "{}/{}",
                    FindingSubject::group(group.report.store(), group.report.id.clone()).key(),
                    topic.name
                ),
                topic: Some(topic.name.to_string()),
                group: Some(group.report.id.to_string()),
            };
            let causes = BTreeSet::new();
            Some(AlertCondition { about, level: rule.level, summary, hold: rule.hold, inside: Vec::new(), causes })
        };
        self.covered(rule).filter_map(breach).collect()
    }

    pub fn absence(&self, rule: &LagRule, about: &AlertKey) -> AbsenceReason {
        let is_known = |group: &Group, topic| !matches!(evaluate(rule, group, topic), LagRuleResult::Unknown);
        let is_clear = match (about.group.as_deref(), about.topic.as_deref()) {
            (Some(id), Some(name)) if rule.groups.matches(id) && rule.topics.matches(name) => {
                match self.offsets.group(about.store(), id) {
                    Some(group) => {
                        group.topic(name).map_or(group.commits_error.is_none(), |topic| is_known(group, topic))
                    }
                    None => self.lists_all(about.store()),
                }
            }
            _ if about.subject == OTHERS => {
                let is_unread = |group: &Group| group.commits_error.is_some() && rule.groups.matches(&group.report.id);
                self.lists_all(OffsetStorage::Kafka)
                    && self.lists_all(OffsetStorage::ZooKeeper)
                    && !self.offsets.all_groups().any(is_unread)
                    && self.covered(rule).all(|(group, topic)| is_known(group, topic))
            }
            _ => return AbsenceReason::Unwatched,
        };
        if is_clear { AbsenceReason::Clear } else { AbsenceReason::Unknown }
    }

    fn lists_all(&self, store: OffsetStorage) -> bool {
        match store {
            OffsetStorage::Kafka => self.offsets.missing_groups.is_none() && self.all_answered,
            OffsetStorage::ZooKeeper => !self.offsets.zk_groups_missing && self.offsets.zk_groups_error.is_none(),
        }
    }

    fn covered(&self, rule: &LagRule) -> impl Iterator<Item = (&'a Group, &'a GroupTopic)> {
        let groups = self.offsets.all_groups().filter(|group| rule.groups.matches(&group.report.id));
        let pairs = groups.flat_map(|group| group.topics.iter().map(move |topic| (group, topic)));
        pairs.filter(|(_, topic)| rule.topics.matches(&topic.name))
    }
}

/// One limit that is passed is a breach. To be within them, each must be known.
fn evaluate(rule: &LagRule, group: &Group, topic: &GroupTopic) -> LagRuleResult {
    if group.commits_error.is_some() {
        return LagRuleResult::Unknown;
    } else if !topic.total.has_commits() {
        return LagRuleResult::Within;
    }
    // The plain lag stands in while the logs have not been read for markers, or may not be.
    let whole_lag = topic.effective_lag.or(topic.total.exact());
    let bound = if topic.effective_lag_at_most { "up to " } else { "" };
    let records = rule.max_lag.map(|limit| match whole_lag {
        Some(lag) if lag > limit => LagRuleResult::Breach(format!("lag is {bound}{lag}, over {limit}")),
        Some(_) => LagRuleResult::Within,
        None if topic.total.sum > limit => {
            LagRuleResult::Breach(format!("lag is {} on the partitions that are known, over {limit}", topic.total.sum))
        }
        None => LagRuleResult::Unknown,
    });
    let time = rule.max_time_lag.map(|limit| match topic.time_lag {
        Some(lag) if lag.age > limit => {
            let age = readable_duration(lag.age);
            let bound = if lag.at_least { "at least " } else { "" };
            LagRuleResult::Breach(format!("time lag is {bound}{age}, over {}", readable_duration(limit)))
        }
        Some(lag) if !lag.at_least => LagRuleResult::Within,
        _ => LagRuleResult::Unknown,
    });
    let verdict = (!rule.verdicts.is_empty()).then(|| match topic.verdict {
        Some(verdict) if rule.verdicts.contains(&verdict) => {
            LagRuleResult::Breach(format!("it is {}", verdict.label()))
        }
        Some(_) if topic.total.unknown == 0 => LagRuleResult::Within,
        // Such a lag raises no alert. It may last for good, so it must not keep one firing either.
        None if topic.may_be_markers && topic.total.unknown == 0 => LagRuleResult::Within,
        _ => LagRuleResult::Unknown,
    });
    let combine = |first, second| match (first, second) {
        (LagRuleResult::Breach(first), LagRuleResult::Breach(second)) => {
            LagRuleResult::Breach(format!("{first}; {second}"))
        }
        (breach @ LagRuleResult::Breach(_), _) | (_, breach @ LagRuleResult::Breach(_)) => breach,
        (LagRuleResult::Within, LagRuleResult::Within) => LagRuleResult::Within,
        _ => LagRuleResult::Unknown,
    };
    [records, time, verdict].into_iter().flatten().fold(LagRuleResult::Within, combine)
}
