//! Working out a change to a group's offsets. Nothing here writes.

use std::collections::BTreeMap;

use cmak_engine::cluster::{Cluster, Error, WriteGuard, partitions_of};
use cmak_kafka::OffsetSpec;
use cmak_model::{
    Capability, OffsetChange, OffsetChangeImpact, OffsetChangeKind, OffsetMove, OffsetStorage, OffsetsFile,
    PartitionId, ResetTarget, Topic, commits_version,
};

use super::live_group::{LiveGroup, read_commit_metadata, read_group};
use super::request::OffsetChangeRequest;

/// The moves of a change, and its notes.
type PlannedOffsetMoves = (Vec<OffsetMove>, Vec<String>);

/// A reset that names no topic covers those of the group's that `may_change` accepts.
pub async fn plan_offset_change(
    cluster: &Cluster,
    store: OffsetStorage,
    group: &str,
    request: &OffsetChangeRequest,
    may_change: &(dyn Fn(&str) -> bool + Sync),
) -> Result<OffsetChange, Error> {
    let guard = cluster.begin_write().await?;
    if let Some(reason) =
        request.required_capability(store).and_then(|capability| guard.metadata.broker_versions.lacks(capability))
    {
        return Err(Error::Unsupported(reason));
    }
    let current = read_group(cluster, &guard.metadata, store, group).await?;
    let may_create = matches!(
        request,
        OffsetChangeRequest::Import(_)
            | OffsetChangeRequest::FailOver { .. }
            | OffsetChangeRequest::Undo(..)
            | OffsetChangeRequest::Reset { topic: Some(_), .. }
    );
    if current.report.is_none() && !may_create {
        return Err(Error::UnknownGroup { cluster: cluster.config().name.clone(), group: group.to_owned() });
    }
    current.check_allows(request.kind())?;

    let removals = |topic: Option<&str>| {
        let commits = current.commits.iter().filter(|(id, _)| topic.is_none_or(|topic| *id.topic == *topic));
        (commits.map(|(id, &offset)| OffsetMove::removal(id, Some(offset))).collect(), Vec::new())
    };
    let (mut moves, mut notes) = match request {
        OffsetChangeRequest::Reset { target, topic, partitions } => {
            let ids = match topic {
                Some(topic) => partitions_of(guard.topic(topic)?, partitions.as_ref()),
                None if partitions.is_some() => return Err(Error::rejected("Partitions need a topic.")),
                None => {
                    let exists = current.commits.keys().filter(|id| guard.metadata.partition(id).is_some());
                    exists.filter(|id| may_change(&id.topic)).cloned().collect()
                }
            };
            plan_reset(cluster, &guard, &current, *target, &ids).await?
        }
        OffsetChangeRequest::Import(file) | OffsetChangeRequest::FailOver { file, .. } => {
            plan_import(cluster, &guard, &current, file).await?
        }
        OffsetChangeRequest::Undo(_, earlier) => plan_undo(cluster, &guard, &current, earlier).await?,
        OffsetChangeRequest::DeleteOffsets { topic } => removals(Some(topic)),
        OffsetChangeRequest::DeleteGroup => removals(None),
    };
    if moves.is_empty() && request.kind() != OffsetChangeKind::DeleteGroup {
        notes.insert(0, "The group has no commit that this would change.".to_owned());
        return Err(Error::Rejected(notes));
    }
    let mut commit_metadata = read_commit_metadata(cluster, &guard.metadata, group, &current).await?;
    for row in &mut moves {
        row.metadata_before = commit_metadata.remove(&row.id()).unwrap_or_default();
    }
    if current.report.is_none() {
        notes.push("The group does not exist, so this creates it.".to_owned());
    }
    notes.extend(current.note.clone());
    let cannot_remove_commits =
        store == OffsetStorage::Kafka && guard.metadata.broker_versions.lacks(Capability::DeleteOffsets).is_some();
    if cannot_remove_commits
        && request.kind() == OffsetChangeKind::Reset
        && moves.iter().any(|row| row.after.is_none() && row.before.is_some())
    {
        notes.push("This Kafka cannot remove a commit. It gets -1 instead, which consumers take for none.".to_owned());
    }
    let mut fail_over = None;
    if let OffsetChangeRequest::FailOver { read_up_to, notes: own_notes, .. } = request {
        let replay =
            read_up_to.as_ref().map(|read| OffsetChangeImpact::after_fail_over(read, &moves, &current.commits));
        fail_over = Some(replay.unwrap_or_default());
        notes.extend(own_notes.iter().cloned());
    }
    let reset_time = match request {
        OffsetChangeRequest::Reset { target: ResetTarget::Time(time), .. } => Some(time.as_millisecond()),
        _ => None,
    };
    let topic_id = |row: &OffsetMove| guard.metadata.topics.get(&row.topic).and_then(|topic| topic.id);
    Ok(OffsetChange {
        group: group.to_owned(),
        store,
        kind: request.kind(),
        summary: request.summary(),
        notes,
        cluster_id: guard.metadata.cluster_id.clone(),
        topic_ids: moves.iter().map(|row| (row.topic.clone(), topic_id(row))).collect(),
        commits_version: commits_version(&current.commits),
        moves,
        fail_over,
        reset_time,
    })
}

async fn plan_reset(
    cluster: &Cluster,
    guard: &WriteGuard<'_>,
    current: &LiveGroup,
    target: ResetTarget,
    ids: &[PartitionId],
) -> Result<PlannedOffsetMoves, Error> {
    // The ends come first: a record that arrives after the search by time must not be skipped.
    let logs = cluster.log_ranges(&guard.metadata, ids).await?;
    let mut at_time = BTreeMap::new();
    let mut notes = Vec::new();
    if let ResetTarget::Time(time) = target {
        at_time = cluster.seek(&guard.metadata, ids, OffsetSpec::Time(time.as_millisecond())).await?;
        notes.extend(count_note(
            ids.len() - at_time.len(),
            "Partitions with no record since then, which go to their end",
        ));
    }
    let moved = logs.iter().filter_map(|(id, &log)| {
        let before = current.commits.get(id).copied();
        Some(OffsetMove::within(id, before, target.requested_offset(before, log, at_time.get(id).copied())?, log))
    });
    let moves: Vec<_> = moved.collect();
    notes.extend(count_note(ids.len() - moves.len(), "Partitions with no commit to shift, which are left out"));
    Ok((moves, notes))
}

async fn plan_import(
    cluster: &Cluster,
    guard: &WriteGuard<'_>,
    current: &LiveGroup,
    file: &OffsetsFile,
) -> Result<PlannedOffsetMoves, Error> {
    let unknown = file.rows.iter().filter(|(id, _)| guard.metadata.partition(id).is_none());
    if let Some((id, (_, line))) = unknown.min_by_key(|(_, (_, line))| *line) {
        let reason = if guard.metadata.topics.contains_key(&id.topic) {
            format!("Line {line}: {} has no partition {}.", id.topic, id.partition)
        } else {
            format!("Line {line}: there is no topic {:?}.", id.topic)
        };
        return Err(Error::rejected(reason));
    }
    let ids: Vec<_> = file.rows.keys().cloned().collect();
    let logs = cluster.log_ranges(&guard.metadata, &ids).await?;
    let moves = (file.rows.iter().zip(logs.into_values()))
        .map(|((id, &(offset, _)), log)| OffsetMove::within(id, current.commits.get(id).copied(), offset, log));
    Ok((
        moves.collect(),
        count_note(file.of_other_groups, "Rows for other groups, which are left out").into_iter().collect(),
    ))
}

/// Commits go back exactly as they were, even to where the log no longer has records.
async fn plan_undo(
    cluster: &Cluster,
    guard: &WriteGuard<'_>,
    current: &LiveGroup,
    earlier: &OffsetChange,
) -> Result<PlannedOffsetMoves, Error> {
    if earlier.cluster_id != guard.metadata.cluster_id {
        return Err(Error::rejected("That change was made on a Kafka cluster with another id."));
    }
    let (rows, gone): (Vec<_>, Vec<_>) = earlier.altered().partition(|row| {
        let same = |topic: &Topic| earlier.topic_ids.get(&row.topic) == Some(&topic.id);
        guard
            .metadata
            .topics
            .get(&row.topic)
            .is_some_and(|topic| same(topic) && topic.partition(row.partition).is_some())
    });
    let restored: Vec<_> = rows.iter().filter(|row| row.before.is_some()).map(|row| row.id()).collect();
    let logs = cluster.log_ranges(&guard.metadata, &restored).await?;
    let committed = |row: &OffsetMove| current.commits.get(&row.id()).copied();
    let moves = rows.iter().map(|row| OffsetMove {
        after: row.before,
        asked: row.before,
        log: logs.get(&row.id()).copied(),
        metadata_after: row.metadata_before.clone(),
        ..OffsetMove::removal(&row.id(), committed(row))
    });
    let moved_on = rows.iter().filter(|row| committed(row) != row.after && committed(row) != row.before).count();
    let notes = [
        count_note(moved_on, "Partitions whose commit has moved since that change"),
        count_note(gone.len(), "Partitions whose topic was deleted or made anew, which are left out"),
    ];
    Ok((moves.collect(), notes.into_iter().flatten().collect()))
}

fn count_note(count: usize, what: &str) -> Option<String> {
    (count > 0).then(|| format!("{what}: {count}."))
}
