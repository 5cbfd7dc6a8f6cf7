//! Groups and their lag.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::Path;
use serde::Serialize;

use super::{Failure, Reply, compact, indented};
use crate::app::{Access, Error};
use crate::model::{Ends, Group, GroupReport, LagTotal, Member, Offsets, PartitionEnd};

#[derive(Serialize)]
struct Consumer<'a> {
    name: &'a str,
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    topics: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lags: Option<BTreeMap<&'a str, i64>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    total_lag: Option<i64>,
    percentage_covered: Option<usize>,
    partition_offsets: Vec<i64>,
    partition_latest_offsets: Vec<i64>,
    owners: Vec<String>,
}

pub async fn all(app: Access, Path(cluster): Path<String>) -> Reply {
    let managed = app.enabled_cluster(&cluster)?;
    let reply = |consumers: Vec<Consumer<'_>>| indented(BTreeMap::from([("consumers", consumers)]));
    if !managed.config.poll_consumers {
        let reports = managed.list_groups().await?;
        return reply(reports.iter().filter(|report| report.kind.commits_offsets()).map(Consumer::named).collect());
    }
    let snapshot = managed.snapshot();
    managed.require_current(&snapshot.offsets.freshness)?;
    let offsets = managed.require(&snapshot.offsets)?;
    if let Some(cause) = &offsets.missing_groups {
        return Err(Failure { msg: format!("The groups cannot all be listed: {cause}") });
    }
    reply(
        offsets.groups.values().filter(|group| group.report.kind.commits_offsets()).map(Consumer::with_lags).collect(),
    )
}

pub async fn group(app: Access, Path((cluster, id, kind)): Path<(String, String, String)>) -> Reply {
    let offsets = read(&app, &cluster, &id, &kind, None).await?;
    let summaries = offsets.groups.get(&*id).into_iter().flat_map(|group| {
        group.topics.iter().map(|topic| (&topic.name, Summary::new(group, &topic.name, &offsets.ends)))
    });
    compact(summaries.collect::<BTreeMap<_, _>>())
}

pub async fn topic(app: Access, Path((cluster, id, topic, kind)): Path<(String, String, String, String)>) -> Reply {
    let offsets = read(&app, &cluster, &id, &kind, Some(&topic)).await?;
    compact(match offsets.groups.get(&*id) {
        Some(group) => Summary::new(group, &topic, &offsets.ends),
        None => Summary::unread(&topic, &offsets.ends),
    })
}

/// Offsets in which the group is either known in full or surely absent: a summary has no way to say anything else.
async fn read(app: &Access, cluster: &str, id: &str, kind: &str, topic: Option<&str>) -> Result<Arc<Offsets>, Failure> {
    let managed = app.enabled_cluster(cluster)?;
    match kind.to_ascii_uppercase().as_str() {
        "KF" => {}
        "ZK" => return Err(Error::ZooKeeperGroups.into()),
        _ => return Err(Failure { msg: format!("Unknown consumer type : {kind}") }),
    }
    let view = managed.group(id, topic).await?;
    managed.require_current(&view.freshness)?;
    let doubt = match view.offsets.groups.get(id) {
        Some(group) => group.commits_error.as_ref().or(group.report.members.as_ref().err()).map(ToString::to_string),
        None => view.freshness.problems.first().map(ToString::to_string),
    };
    match doubt {
        Some(cause) => Err(Failure { msg: format!("The group {id:?} cannot be read: {cause}") }),
        None => Ok(view.offsets),
    }
}

/// These replies have no way to flag a commit beyond the end, and must not call such a group caught up.
fn total_lag(total: LagTotal) -> Option<i64> {
    total.exact().filter(|&lag| lag > 0 || total.beyond_end == 0)
}

impl<'a> Consumer<'a> {
    fn named(report: &'a GroupReport) -> Self {
        Self { name: &report.id, r#type: "KF", topics: None, lags: None }
    }

    fn with_lags(group: &'a Group) -> Self {
        Self {
            topics: Some(group.topics.iter().map(|topic| &*topic.name).collect()),
            lags: Some(group.topics.iter().filter_map(|topic| Some((&*topic.name, total_lag(topic.total)?))).collect()),
            ..Self::named(&group.report)
        }
    }
}

impl Summary {
    fn new(group: &Group, topic: &str, ends: &Ends) -> Self {
        let (rows, (total, covered)) = (group.partitions(topic, ends), group.summarise(topic, ends));
        let owner = |member: &Member| format!("{}:{}", member.id, member.host);
        Self {
            total_lag: total_lag(total),
            percentage_covered: if rows.is_empty() { Some(100) } else { covered },
            partition_offsets: rows.iter().map(|row| row.committed.unwrap_or(-1)).collect(),
            partition_latest_offsets: rows.iter().filter_map(|row| row.end).collect(),
            owners: rows.iter().map(|row| row.owner.map(owner).unwrap_or_default()).collect(),
        }
    }

    /// For a group that does not exist.
    fn unread(topic: &str, ends: &Ends) -> Self {
        let ends = ends.topics.get(topic).map_or(&[][..], |ends| &ends.partitions);
        Self {
            total_lag: None,
            percentage_covered: Some(if ends.is_empty() { 100 } else { 0 }),
            partition_offsets: vec![-1; ends.len()],
            partition_latest_offsets: ends.iter().filter_map(PartitionEnd::offset).collect(),
            owners: vec![String::new(); ends.len()],
        }
    }
}
