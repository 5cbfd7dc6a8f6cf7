//! Something that writes or reads a topic.

use cmak_model::{
    Connector, ExecutionState, FlowEnd, Group, GroupTopic, LagVerdict, MirrorFlow, MirrorLagTotal, Name, RetentionRisk,
    SeverityLevel, TopicEndOffsets, TopicProducer,
};
use strum::IntoStaticStr;

#[derive(IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Client<'a> {
    SourceConnector(ConnectorClient<'a>),
    /// A sink connector, which writes the records that it fails on to this topic.
    DeadLetters(ConnectorClient<'a>),
    /// With its group, if that is known to read the topic.
    SinkConnector(ConnectorClient<'a>, Option<GroupClient<'a>>),
    Group(GroupClient<'a>),
    Mirror(Box<MirrorClient<'a>>),
    Producer(&'a TopicProducer),
}

#[derive(Clone, Copy)]
pub struct ConnectorClient<'a> {
    /// The name of its Connect cluster.
    pub connect: &'a str,
    pub connector: &'a Connector,
    /// Its Connect cluster no longer answers.
    pub is_stale: bool,
}

#[derive(Clone, Copy)]
pub struct GroupClient<'a> {
    pub group: &'a Group,
    pub topic: &'a GroupTopic,
}

pub struct MirrorClient<'a> {
    pub flow: &'a MirrorFlow,
    /// Of the whole mirror, with all its topics.
    pub status: String,
    pub level: SeverityLevel,
    /// Of this topic alone.
    pub backlog: MirrorLagTotal,
    /// The end that is not this cluster.
    pub other_end: &'a FlowEnd,
    /// The original or the replica there, if it is known to exist.
    pub other_topic: Option<&'a Name>,
    pub other_ends: Option<&'a TopicEndOffsets>,
}

impl<'a> Client<'a> {
    /// Its kind's name in the API.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn name(&self) -> String {
        match self {
            Self::SourceConnector(client) | Self::DeadLetters(client) | Self::SinkConnector(client, _) => {
                client.connector.name.clone()
            }
            Self::Group(client) => client.group.report.id.to_string(),
            Self::Mirror(client) => format!("{} → {}", client.flow.source.alias, client.flow.target.alias),
            Self::Producer(producer) => {
                producer.transactional_id.as_deref().map_or_else(|| format!("Producer {}", producer.id), str::to_owned)
            }
        }
    }

    pub fn connector(&self) -> Option<ConnectorClient<'a>> {
        match self {
            Self::SourceConnector(client) | Self::DeadLetters(client) | Self::SinkConnector(client, _) => Some(*client),
            Self::Group(_) | Self::Mirror(_) | Self::Producer(_) => None,
        }
    }

    pub fn group(&self) -> Option<GroupClient<'a>> {
        match self {
            Self::SinkConnector(_, group) => *group,
            Self::Group(group) => Some(*group),
            Self::SourceConnector(_) | Self::DeadLetters(_) | Self::Mirror(_) | Self::Producer(_) => None,
        }
    }

    pub fn mirror(&self) -> Option<&MirrorClient<'a>> {
        if let Self::Mirror(mirror) = self { Some(mirror.as_ref()) } else { None }
    }

    pub fn producer(&self) -> Option<&'a TopicProducer> {
        if let Self::Producer(producer) = self { Some(*producer) } else { None }
    }

    /// That of the worst that is known of it.
    pub fn level(&self) -> SeverityLevel {
        let levels = [
            self.connector().map(ConnectorClient::level),
            self.group().map(GroupClient::level),
            self.mirror().map(|mirror| mirror.level),
        ];
        levels.into_iter().flatten().max().unwrap_or(SeverityLevel::Fine)
    }

    /// As much of its lag as is known.
    pub fn known_lag(&self) -> Option<i64> {
        self.group().map(|group| group.topic.total.sum).or_else(|| self.mirror()?.backlog.records)
    }
}

impl ConnectorClient<'_> {
    pub fn failed_tasks(self) -> usize {
        self.connector.tasks_in(&ExecutionState::Failed)
    }

    fn level(self) -> SeverityLevel {
        if self.is_stale {
            SeverityLevel::Warning
        } else if self.connector.has_failed() {
            SeverityLevel::Critical
        } else {
            self.connector.status.state.level()
        }
    }
}

impl GroupClient<'_> {
    fn level(self) -> SeverityLevel {
        let is_in_doubt = self.group.commits_error.is_some() || self.topic.total.beyond_end > 0;
        let levels = [
            self.topic.verdict.map(LagVerdict::level),
            self.topic.retention.map(RetentionRisk::level),
            is_in_doubt.then_some(SeverityLevel::Warning),
        ];
        levels.into_iter().flatten().max().unwrap_or(SeverityLevel::Fine)
    }
}
