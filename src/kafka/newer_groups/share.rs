//! The members and positions of share groups (KIP-932).

use std::collections::HashMap;
use std::sync::Arc;

use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::{DescribeShareGroupOffsetsRequest, GroupId, ShareGroupDescribeRequest};
use kafka_protocol::protocol::Request;

use super::flexible::{Fields, Flexible};
use crate::kafka::client::Link;
use crate::kafka::groups::{Reports, group_ids, present};
use crate::kafka::{Error, Refusal, shared_name, text};
use crate::model::{Cause, GroupDetails, Member, Metadata, Name, SharePosition, TopicId};

/// The codec has only version 0, whose request is the same but whose reply lacks the lag.
type PositionsRequest = Flexible<{ DescribeShareGroupOffsetsRequest::KEY }>;

type Positions = HashMap<Name, Result<Arc<GroupDetails>, Cause>>;

pub async fn describe_share(link: &mut Link, reports: &mut Reports<'_>, metadata: &Metadata) -> Result<(), Error> {
    let version = link.version::<ShareGroupDescribeRequest>()?;
    let reply = link.call(&ShareGroupDescribeRequest::default().with_group_ids(group_ids(reports)), version).await?;
    for group in &reply.groups {
        let Some(report) = reports.get_mut(group.group_id.as_str()) else { continue };
        if let Err(refusal) = Refusal::check(group.error_code, group.error_message.as_deref()) {
            report.members = Err(refusal.cause());
            continue;
        }
        let members = group.members.iter().map(|member| {
            let topics = member.assignment.topic_partitions.iter();
            Member {
                id: member.member_id.to_string(),
                instance_id: None,
                client_id: member.client_id.to_string(),
                host: member.client_host.to_string(),
                assignment: Some(
                    topics.map(|topic| (shared_name(metadata, &topic.topic_name), topic.partitions.clone())).collect(),
                ),
            }
        });
        report.members = Ok(members.collect());
        (report.state, report.assignor) = (present(&group.group_state), present(&group.assignor_name));
    }
    Ok(())
}

/// Reads all of these groups' positions in one request.
pub async fn read_share_positions(link: &mut Link, ids: &[Name], metadata: &Metadata) -> Result<Positions, Error> {
    let version = link.version::<PositionsRequest>()?;
    let group =
        |id: &Name| DescribeShareGroupOffsetsRequestGroup::default().with_group_id(GroupId(text(id))).with_topics(None);
    let request = DescribeShareGroupOffsetsRequest::default().with_groups(ids.iter().map(group).collect());
    let mut reply = link.call(&PositionsRequest::like(&request, 0)?, version).await?;
    parse_positions(&mut reply, version, metadata).ok_or_else(|| link.garbage("its reply cannot be read"))
}

fn parse_positions(reply: &mut Fields, version: i16, metadata: &Metadata) -> Option<Positions> {
    let no_lag = Cause::from(match version {
        0 => "brokers give a share group's lag from Kafka 4.2",
        _ => "its coordinator gave no lag",
    });
    let _throttle_time = reply.i32()?;
    let groups = reply.structures(|group| {
        let id = group.string()?.into();
        let mut topics = group.structures(|topic| {
            let name = shared_name(metadata, &topic.string()?);
            topic.skip(size_of::<TopicId>())?;
            let mut positions = topic.structures(|partition| parse_position(partition, version, &no_lag))?;
            positions.sort_unstable_by_key(|position| position.partition);
            Some((name, positions))
        })?;
        topics.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let verdict = Refusal::check(group.i16()?, group.nullable_string()?.as_deref());
        Some((id, verdict.map(|()| Arc::new(GroupDetails::Share(topics))).map_err(|refusal| refusal.cause())))
    })?;
    Some(groups.into_iter().collect())
}

fn parse_position(fields: &mut Fields, version: i16, no_lag: &Cause) -> Option<SharePosition> {
    let (partition, start, _leader_epoch) = (fields.i32()?, fields.i64()?, fields.i32()?);
    let lag = if version >= 1 { fields.i64()? } else { -1 };
    Some(match Refusal::check(fields.i16()?, fields.nullable_string()?.as_deref()) {
        Err(refusal) => SharePosition { partition, start: None, lag: Some(Err(refusal.cause())) },
        Ok(()) if start < 0 => SharePosition { partition, start: None, lag: None },
        Ok(()) if lag < 0 => SharePosition { partition, start: Some(start), lag: Some(Err(no_lag.clone())) },
        Ok(()) => SharePosition { partition, start: Some(start), lag: Some(Ok(lag)) },
    })
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::DescribeShareGroupOffsetsResponse;
    use kafka_protocol::messages::describe_share_group_offsets_response::*;
    use kafka_protocol::protocol::Encodable;

    use super::*;
    use crate::kafka::topic_name;

    #[test]
    fn a_broker_that_gives_no_lag_leaves_it_unknown() {
        let partition = |id, start, code| {
            let partition = DescribeShareGroupOffsetsResponsePartition::default().with_partition_index(id);
            partition.with_start_offset(start).with_error_code(code)
        };
        let topic = DescribeShareGroupOffsetsResponseTopic::default()
            .with_topic_name(topic_name("t"))
            .with_partitions(vec![partition(2, 0, 15), partition(0, 7, 0), partition(1, -1, 0)]);
        let group = DescribeShareGroupOffsetsResponseGroup::default().with_topics(vec![topic]);
        let mut body = Vec::new();
        DescribeShareGroupOffsetsResponse::default().with_groups(vec![group]).encode(&mut body, 0).unwrap();

        let groups = parse_positions(&mut Fields(body.into()), 0, &Metadata::default()).unwrap();
        let GroupDetails::Share(topics) = &**groups[""].as_ref().unwrap() else { panic!("{groups:?}") };
        let read = topics[0].1.iter().map(|it| (it.start, it.lag.as_ref().map(Result::is_err)));
        assert_eq!(Vec::from_iter(read), [(Some(7), Some(true)), (None, None), (None, Some(true))]);
    }
}
