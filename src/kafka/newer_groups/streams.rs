//! The members and tasks of Streams groups (KIP-1071). The codec lacks their request.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::ShareGroupDescribeRequest;

use super::flexible::{Fields, Flexible};
use crate::kafka::client::Link;
use crate::kafka::groups::{Reports, group_ids};
use crate::kafka::{Error, Refusal, shared_name};
use crate::model::{GroupDetails, Member, Metadata, Name, StreamsMember, Tasks};

type StreamsGroupDescribeRequest = Flexible<89>;

/// Each subtopology's id, with the topics that it reads.
type Inputs = Vec<(String, Vec<String>)>;

struct Described {
    verdict: Result<(), Refusal>,
    id: String,
    state: String,
    inputs: Inputs,
    members: Vec<(Member, StreamsMember)>,
}

pub async fn describe_streams(link: &mut Link, reports: &mut Reports<'_>, metadata: &Metadata) -> Result<(), Error> {
    link.version::<StreamsGroupDescribeRequest>()?;
    // Version 0 is laid out as the request for share groups is. Version 1 adds a drawing of the topology.
    let request = ShareGroupDescribeRequest::default().with_group_ids(group_ids(reports));
    let mut reply = link.call(&StreamsGroupDescribeRequest::like(&request, 1)?, 0).await?;
    let groups = reply.i32().and_then(|_throttle_time| reply.structures(parse_group));
    for group in groups.ok_or_else(|| link.garbage("its reply cannot be read"))? {
        let Some(report) = reports.get_mut(group.id.as_str()) else { continue };
        if let Err(refusal) = group.verdict {
            report.members = Err(refusal.cause());
            continue;
        }
        let assigned = group.members.into_iter().map(|(member, tasks)| {
            (Member { assignment: assignment(&tasks.active, &group.inputs, metadata), ..member }, tasks)
        });
        let (members, tasks) = assigned.unzip();
        (report.members, report.details) = (Ok(members), Some(Arc::new(GroupDetails::Streams(tasks))));
        report.state = (!group.state.is_empty()).then(|| group.state.into());
    }
    Ok(())
}

/// A task reads its partition of each input that has so many. `None` if the coordinator did not give the inputs.
fn assignment(active: &[Tasks], inputs: &Inputs, metadata: &Metadata) -> Option<Vec<(Name, Vec<i32>)>> {
    let mut topics = BTreeMap::<Name, Vec<i32>>::new();
    for (subtopology, partitions) in active {
        for name in &inputs.iter().find(|(id, _)| **id == **subtopology)?.1 {
            let topic = metadata.topics.get(name.as_str());
            let read = partitions.iter().filter(|&&id| topic.is_none_or(|topic| topic.partition(id).is_some()));
            topics.entry(shared_name(metadata, name)).or_default().extend(read);
        }
    }
    Some(topics.into_iter().filter(|(_, partitions)| !partitions.is_empty()).collect())
}

fn parse_group(group: &mut Fields) -> Option<Described> {
    let verdict = Refusal::check(group.i16()?, group.nullable_string()?.as_deref());
    let (id, state, _epoch, _assignment_epoch) = (group.string()?, group.string()?, group.i32()?, group.i32()?);
    let inputs = group.nullable_structure(|topology| {
        let _epoch = topology.i32()?;
        topology.structures(parse_subtopology)
    })?;
    let (members, _authorized_operations) = (group.structures(parse_member)?, group.i32()?);
    Some(Described { verdict, id, state, inputs: inputs.unwrap_or_default(), members })
}

fn parse_subtopology(fields: &mut Fields) -> Option<(String, Vec<String>)> {
    let internal_topic = |topic: &mut Fields| {
        let (name, _partitions, _replication_factor) = (topic.string()?, topic.i32()?, topic.i16()?);
        skip_pairs(topic).map(|()| name)
    };
    let (id, mut sources) = (fields.string()?, fields.array(Fields::string)?);
    let (_sinks, _changelogs) = (fields.array(Fields::string)?, fields.structures(internal_topic)?);
    sources.extend(fields.structures(internal_topic)?);
    Some((id, sources))
}

fn parse_member(fields: &mut Fields) -> Option<(Member, StreamsMember)> {
    let (id, _epoch) = (fields.string()?, fields.i32()?);
    let (instance_id, _rack) = (fields.nullable_string()?, fields.nullable_string()?);
    let (client_id, host) = (fields.string()?, fields.string()?);
    let (_topology_epoch, process_id) = (fields.i32()?, fields.string()?);
    let _endpoint = fields.nullable_structure(|endpoint| endpoint.string().and_then(|_host| endpoint.i16()))?;
    skip_pairs(fields)?;
    let task_offset = |task: &mut Fields| Some((task.string()?, task.i32()?, task.i64()?));
    let (_offsets, _end_offsets) = (fields.structures(task_offset)?, fields.structures(task_offset)?);
    let ([active, standby, warmup], _target) = (fields.structure(parse_tasks)?, fields.structure(parse_tasks)?);
    let _is_classic = fields.i8()?;
    let member = Member { id, instance_id, client_id, host, assignment: None };
    Some((member, StreamsMember { process_id, active, standby, warmup }))
}

fn parse_tasks(fields: &mut Fields) -> Option<[Vec<Tasks>; 3]> {
    let mut list = || {
        let mut tasks: Vec<Tasks> = fields.structures(|it| Some((it.string()?.into(), it.array(Fields::i32)?)))?;
        tasks.iter_mut().for_each(|(_, partitions)| partitions.sort_unstable());
        tasks.sort_unstable();
        Some(tasks)
    };
    Some([list()?, list()?, list()?])
}

fn skip_pairs(fields: &mut Fields) -> Option<()> {
    fields.structures(|pair| Some((pair.string()?, pair.string()?))).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fixtures::{metadata, topic};

    #[test]
    fn a_task_reads_only_the_partitions_that_its_inputs_have() {
        let metadata = metadata(&[1], vec![topic("wide", "1:1:1 1:1:1"), topic("narrow", "1:1:1")]);
        let inputs = vec![("0".to_owned(), vec!["wide".to_owned(), "narrow".to_owned()])];
        let read = |subtopology: &str| assignment(&[(subtopology.into(), vec![1])], &inputs, &metadata);
        assert_eq!(read("0"), Some(vec![("wide".into(), vec![1])]));
        assert_eq!(read("1"), None);
    }
}
