//! Findings about how topics are read and written. Kafka keeps no times of either, so they go by what we have watched.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::check::{CheckBuilder, CheckCompletion};
use super::topics::{config, each_topic, subject};
use crate::{Cause, CheckInput, FindingDetail, FindingSubject, Group, LagVerdict, OffsetsSnapshot, readable_duration};

pub fn unused_topics(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let (offsets, window) = offsets_and_window(input, check, input.thresholds.unused_after)?;
    // Any group that cannot be read may be on any topic.
    let unread =
        offsets.all_groups().find_map(|group| group.commits_error.as_ref().or(group.report.members.as_ref().err()));
    let problem = input.snapshot.offsets.freshness.problems.first().map(|problem| Cause::from(problem.to_string()));
    let groups_gap =
        offsets.missing_groups.as_ref().or(offsets.zk_groups_error.as_ref()).or(unread).cloned().or(problem);
    let shared: BTreeSet<_> =
        offsets.groups.values().flat_map(|group| group.report.share_positions()).map(|(topic, _)| topic).collect();
    each_topic(input, check, |check, topic| {
        let is_read = || shared.contains(&topic.name) || offsets.groups_of(&topic.name).next().is_some();
        if topic.internal || topic.name.starts_with('_') || is_read() {
            return;
        }
        let Some(since) = input.snapshot.topic_ends(topic).and_then(|ends| ends.unchanged_since) else {
            return check.mark_unknown(subject(topic), || "some end offsets are not known");
        };
        let is_written = input.snapshot.topic_ends(topic).is_some_and(|ends| ends.rate > 0.0);
        // A compacted topic holds state, which is often read with no group and seldom written.
        if is_written || config(input, check, topic).is_none_or(|config| config.is_compacted()) {
            return;
        }
        match (window.idle_time(check, || subject(topic), since), &groups_gap) {
            (Some(_), Some(cause)) => {
                check.mark_unknown(subject(topic), || format!("not every group is known: {cause}"))
            }
            (Some(watched), None) => check.report(subject(topic), FindingDetail::Unused { watched }),
            (None, _) => {}
        }
    })
}

pub fn abandoned_groups(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let (offsets, window) = offsets_and_window(input, check, input.thresholds.abandoned_after)?;
    each_group(offsets, check, |check, group| match (&group.report.members, &group.commits_error) {
        (Ok(members), _) if !members.is_empty() => {}
        (Err(cause), _) | (_, Some(cause)) => check.mark_unknown(group_subject(group), || cause.clone()),
        _ => {
            if let Some(watched) =
                group.idle_since.and_then(|since| window.idle_time(check, || group_subject(group), since))
            {
                check.report(group_subject(group), FindingDetail::Abandoned { watched });
            }
        }
    })
}

pub fn groups_with(verdict: LagVerdict, input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    each_group(offsets(input, check)?, check, |check, group| match group.verdict {
        Some(found) if found == verdict => check.report(
            group_subject(group),
            FindingDetail::Lag {
                records: group.effective_lag,
                at_most: group.effective_lag_at_most,
                time: group.time_lag,
            },
        ),
        _ if group.has_unknown_lag() => mark_lag_unknown(check, group),
        // Such a lag raises no finding. It may last for good, so it must not keep one open either.
        None if group.may_be_markers => {}
        None if group.total.has_commits() => {
            check.mark_unknown(group_subject(group), || "cmak has not watched these groups for long enough")
        }
        _ => {}
    })
}

pub fn overtaken_groups(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let offsets = offsets(input, check)?;
    let lacks_starts = |group: &Group| {
        group.topics.iter().filter(|topic| topic.total.sum > 0).any(|topic| {
            let ends = offsets.ends.topics.get(&topic.name);
            topic.commits().all(|(partition, _)| ends.and_then(|ends| ends.log_start(partition)).is_none())
        })
    };
    each_group(offsets, check, |check, group| match group.retention {
        Some(risk) => {
            let mut topics = group.topics.iter().filter(|topic| topic.retention == Some(risk));
            let topic = topics.next().map(|topic| topic.name.clone()).unwrap_or_default();
            check.report_at(
                risk.level(),
                group_subject(group),
                FindingDetail::Retention { risk, topic, others: topics.count() },
            );
        }
        None if group.has_unknown_lag() => mark_lag_unknown(check, group),
        None if lacks_starts(group) => {
            check.mark_unknown(group_subject(group), || "some log start offsets are not known")
        }
        None => {}
    })
}

/// How long things have been quiet, as of the last poll. It does not grow while polls fail.
struct IdleWindow {
    now: SystemTime,
    limit: Duration,
    is_long_enough: bool,
}

impl IdleWindow {
    /// The time since `since`, if that reaches the limit. Until we have watched for as long, whatever is quiet may have
    /// been so before we came.
    fn idle_time(
        &self,
        check: &mut CheckBuilder,
        subject: impl FnOnce() -> FindingSubject,
        since: SystemTime,
    ) -> Option<Duration> {
        let watched = self.now.duration_since(since).ok().filter(|&watched| watched >= self.limit);
        if watched.is_none() && !self.is_long_enough {
            let limit = self.limit;
            check.mark_unknown(subject(), || format!("cmak must first watch for {}", readable_duration(limit)));
        }
        watched
    }
}

fn offsets_and_window<'a>(
    input: &CheckInput<'a>,
    check: &mut CheckBuilder,
    limit: Duration,
) -> Result<(&'a OffsetsSnapshot, IdleWindow), Cause> {
    let offsets = offsets(input, check)?;
    let now = input.snapshot.offsets.freshness.read_at.ok_or("offsets cannot be read yet")?;
    let watched = offsets.watched_since.and_then(|since| now.duration_since(since).ok());
    let is_long_enough = watched.is_some_and(|watched| watched >= limit);
    Ok((offsets, IdleWindow { now, limit, is_long_enough }))
}

fn offsets<'a>(input: &CheckInput<'a>, check: &mut CheckBuilder) -> Result<&'a OffsetsSnapshot, Cause> {
    if !input.config.poll_consumers {
        return Err("consumer polling is off".into());
    }
    input.metadata(check)?;
    check.read(&input.snapshot.offsets, "offsets")
}

fn each_group(
    offsets: &OffsetsSnapshot,
    check: &mut CheckBuilder,
    mut visit: impl FnMut(&mut CheckBuilder, &Group),
) -> CheckCompletion {
    if let Some(cause) = &offsets.zk_groups_error {
        check.mark_unknown(FindingSubject::ZkGroups, || cause.clone());
    }
    for group in offsets.all_groups().filter(|group| group.report.kind.commits_offsets()) {
        visit(check, group);
    }
    if let Some(cause) = &offsets.missing_groups {
        check.mark_incomplete(cause.clone());
    }
    Ok(())
}

fn mark_lag_unknown(check: &mut CheckBuilder, group: &Group) {
    check.mark_unknown(group_subject(group), || {
        group.commits_error.clone().unwrap_or("some end offsets are not known".into())
    });
}

fn group_subject(group: &Group) -> FindingSubject {
    FindingSubject::group(group.report.store(), group.report.id.clone())
}
