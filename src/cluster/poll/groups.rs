//! The lag poll: groups and their commits first, end offsets second, published together.

use std::collections::{BTreeMap, BTreeSet};

use super::{AllFailed, first_cause, from_each_broker};
use crate::cluster::Cluster;
use crate::kafka::CoordinatedGroup;
use crate::model::{
    BrokerId, Cause, Commits, Group, GroupKind, GroupReport, Metadata, Name, OFFSETS_TOPIC, Offsets, Partial, Problem,
    Source, coordinator_partition,
};

#[derive(Default)]
struct Listing {
    groups: BTreeMap<Name, CoordinatedGroup>,
    /// The brokers whose list of groups is complete.
    answered: BTreeSet<BrokerId>,
    problems: Vec<Problem>,
}

impl Cluster {
    pub(super) async fn read_offsets(&self) -> Result<Partial<Offsets>, Cause> {
        let previous = self.snapshot().offsets.data.clone();
        let mut listing = Listing::default();
        if self.config.poll_consumers {
            let metadata = self.metadata()?;
            listing = self.list(&metadata, None).await;
            let known = || previous.iter().flat_map(|previous| previous.groups.values());
            if known().any(|group| !listing.groups.contains_key(&group.report.id)) {
                // Its coordinator may have changed since the last metadata poll.
                let fresh = self.kafka.metadata(&*self.source()?).await;
                listing.keep_unaccounted(known(), fresh.as_ref().unwrap_or(&metadata));
            }
        }
        let metadata = self.metadata()?;
        let ends = self
            .read_ends(
                &metadata,
                metadata.topics.values().collect(),
                previous.as_deref().map(|previous| &previous.ends),
            )
            .await
            // Brokers are judged by this poll's problems, also when it leaves the data stale.
            .inspect_err(|AllFailed(problems)| {
                self.publish(|snapshot| snapshot.offsets.freshness.problems = problems.clone())
            })?;

        let group = |(id, read): (Name, CoordinatedGroup)| {
            let before = previous.as_ref().and_then(|previous| previous.groups.get(&id));
            (id, Group::new(read.report, read.commits, &ends.data, before))
        };
        let groups: BTreeMap<_, _> = listing.groups.into_iter().map(group).collect();
        // What is missing here is most often a leader that has moved or a topic that is new.
        if ends.data.topics.values().any(|topic| topic.unknown > 0) || groups.values().any(Group::has_unknown_lag) {
            self.nudge(Source::Metadata);
        }
        let was_whole = previous.as_ref().is_some_and(|previous| previous.missing_groups.is_none());
        let missing_groups = (!was_whole && !listing.problems.is_empty()).then(|| first_cause(&listing.problems));
        let mut problems = ends.problems;
        listing.problems.retain(|problem| !problems.contains(problem));
        problems.extend(listing.problems);
        Ok(Partial { data: Offsets { ends: ends.data, groups, missing_groups, ..Offsets::default() }, problems })
    }

    /// Reads one group from its coordinator, for a cluster whose groups are not polled. The result holds the ends of
    /// the group's topics and of `also_topic`, and no group if there is none by that id.
    pub async fn read_group(&self, id: &str, also_topic: Option<&str>) -> Result<Offsets, Cause> {
        let metadata = self.metadata()?;
        let mut listing = self.list(&metadata, Some(id)).await;
        let read = listing.groups.remove(id);
        if read.is_none() && !listing.problems.is_empty() {
            return Err(first_cause(&listing.problems));
        }
        let committed = read.iter().flat_map(|read| read.commits.iter().flatten()).map(|(topic, _)| &**topic);
        let members = read.iter().flat_map(|read| read.report.members.iter().flatten());
        let assigned = members.flat_map(|member| member.assignment.iter().flatten()).map(|(topic, _)| &**topic);
        let names: BTreeSet<_> = committed.chain(assigned).chain(also_topic).collect();
        let topics = names.into_iter().filter_map(|name| metadata.topics.get(name)).collect();
        let ends = self.read_ends(&metadata, topics, None).await?.data;
        let group = read.map(|read| (read.report.id.clone(), Group::new(read.report, read.commits, &ends, None)));
        Ok(Offsets { groups: group.into_iter().collect(), ends, ..Offsets::default() })
    }

    /// Lists the groups without reading them, for a cluster whose groups are not polled.
    pub async fn list_groups(&self) -> Result<Vec<GroupReport>, Cause> {
        let metadata = self.metadata()?;
        let read = from_each_broker(&metadata, |id, address| self.kafka.list_groups(id, address, None)).await?;
        if !read.problems.is_empty() {
            return Err(first_cause(&read.problems));
        }
        let by_id: BTreeMap<_, _> =
            read.data.into_values().flatten().map(|report| (report.id.clone(), report)).collect();
        Ok(by_id.into_values().collect())
    }

    /// Every group's commits, read now, and why some may be missing.
    pub(in crate::cluster) async fn all_commits(&self, metadata: &Metadata) -> (Vec<(Name, Commits)>, Option<Cause>) {
        let listing = self.list(metadata, None).await;
        let mut missing = (!listing.problems.is_empty()).then(|| first_cause(&listing.problems));
        let mut groups = Vec::new();
        for (id, group) in listing.groups {
            match group.commits {
                Ok(_) if group.report.kind == GroupKind::Share => {
                    missing.get_or_insert_with(|| "the positions of share groups are not read".into());
                }
                Ok(commits) => groups.push((id, commits)),
                Err(cause) => drop(missing.get_or_insert_with(|| format!("{id}: {cause}").into())),
            }
        }
        (groups, missing)
    }

    async fn list(&self, metadata: &Metadata, only: Option<&str>) -> Listing {
        let read = from_each_broker(metadata, |id, address| async move {
            let reports = self.kafka.list_groups(id, address, only).await?;
            Ok(match self.kafka.read_groups(address, reports.clone(), metadata).await {
                Ok(groups) => (groups, None),
                Err(error) => (
                    reports
                        .into_iter()
                        .map(|report| CoordinatedGroup { report, commits: Err(error.cause()) })
                        .collect(),
                    Some(error.problem(id)),
                ),
            })
        });
        let read = read.await.unwrap_or_else(|AllFailed(problems)| Partial { data: BTreeMap::new(), problems });
        let mut listing = Listing { problems: read.problems, ..Listing::default() };
        for (id, (groups, problem)) in read.data {
            listing.answered.insert(id);
            listing.problems.extend(problem);
            for group in groups {
                // While a group changes coordinator two brokers may list it, and only one has its commits.
                if group.commits.is_ok() || !listing.groups.contains_key(&group.report.id) {
                    listing.groups.insert(group.report.id.clone(), group);
                }
            }
        }
        if let Some(offline) =
            metadata.topics.get(OFFSETS_TOPIC).map(|topic| topic.figures.offline).filter(|&offline| offline > 0)
        {
            listing.problems.push(Problem::new(
                None,
                format!("groups may be missing: {OFFSETS_TOPIC} has no leader for {offline} of its partitions"),
            ));
        }
        listing
    }
}

impl Listing {
    /// A group that was not listed is gone only if its coordinator says so. The others stay, with nothing known.
    fn keep_unaccounted<'a>(&mut self, previous: impl Iterator<Item = &'a Group>, metadata: &Metadata) {
        for GroupReport { id, kind, coordinator: last, .. } in previous.map(|group| &group.report) {
            if self.groups.contains_key(id) {
                continue;
            }
            let expected = match metadata.topics.get(OFFSETS_TOPIC) {
                Some(topic) => {
                    coordinator_partition(id, topic.partitions.len()).and_then(|index| topic.partitions[index].leader)
                }
                // Without the right to see that topic we know only who last coordinated the group.
                None if last.is_some_and(|last| metadata.live_address(last).is_some()) => *last,
                None => continue,
            };
            let (coordinator, cause): (_, Cause) = match expected {
                None => (None, "the group has no coordinator".into()),
                Some(broker) if !self.answered.contains(&broker) => {
                    (*last, format!("its coordinator, broker {broker}, did not answer").into())
                }
                // A new coordinator may not have started to load the group, so it gets one more poll.
                Some(_) if expected != *last => (expected, "its coordinator is changing".into()),
                // A broker that is taking groups over refuses to list them.
                Some(_) if self.problems.iter().any(|problem| problem.broker.is_some() && !problem.unanswered) => {
                    (expected, "a coordinator is loading its groups".into())
                }
                Some(_) => continue,
            };
            let report = GroupReport {
                id: id.clone(),
                kind: kind.clone(),
                state: None,
                assignor: None,
                coordinator,
                members: Err(cause.clone()),
            };
            self.groups.insert(id.clone(), CoordinatedGroup { report, commits: Err(cause) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Ends;
    use crate::model::fixtures::{metadata, topic};

    #[test]
    fn an_unlisted_group_goes_only_on_its_coordinators_word() {
        let report = GroupReport {
            id: "g".into(),
            kind: GroupKind::Classic,
            state: None,
            assignor: None,
            coordinator: Some(1),
            members: Ok(Vec::new()),
        };
        let before = Group::new(report, Ok(Vec::new()), &Ends::default(), None);
        let mut loading =
            Listing { answered: [1].into(), problems: vec![Problem::new(Some(2), "loading")], ..Listing::default() };
        loading.keep_unaccounted([&before].into_iter(), &metadata(&[1, 2], vec![topic(OFFSETS_TOPIC, "1:12:12")]));
        assert!(loading.groups.contains_key("g"), "the metadata may not show the new coordinator yet");
        for (layout, answered, expected) in [
            ("1:12:12", &[1, 2][..], None),
            ("1:12:12", &[2], Some("its coordinator, broker 1, did not answer")),
            ("2:12:2", &[2], Some("its coordinator is changing")),
            ("-:12:1", &[2], Some("the group has no coordinator")),
        ] {
            let mut listing = Listing { answered: answered.iter().copied().collect(), ..Listing::default() };
            listing.keep_unaccounted([&before].into_iter(), &metadata(&[1, 2], vec![topic(OFFSETS_TOPIC, layout)]));
            assert_eq!(
                listing.groups.get("g").map(|group| group.commits.as_ref().unwrap_err().as_ref()),
                expected,
                "{layout}"
            );
        }
    }
}
