//! How each writer and reader looks in the picture.

use cmak_model::{SeverityLevel, TopicProducer, readable_duration, simple_class};

use super::client::{Client, ConnectorClient, GroupClient, MirrorClient};
use super::flow::Sources;
use crate::features::groups::lag_cells;
use crate::features::topics::cells::message_rate;
use crate::features::{connect, mirrors};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, LabeledValue, Span, class};
use crate::web::urls::encode;

/// One box of the picture.
pub struct Node {
    pub kind: &'static str,
    pub name: Cell,
    pub marks: Cell,
    pub facts: Vec<LabeledValue>,
    /// The look of the box and of its line.
    pub class: &'static str,
}

impl Node {
    pub fn of(page: &ClusterPage, sources: &Sources, client: &Client<'_>) -> Self {
        let name = Span::text(values::group_name(&client.name())).name();
        let name = match href(page, client) {
            Some(href) => name.link(href),
            None => name,
        };
        let class = class(client.level());
        let mut node = Self { kind: kind(client), name: name.into(), marks: Cell::default(), facts: Vec::new(), class };
        if let Some(connector) = client.connector() {
            node.add_connector(connector);
        }
        match client {
            Client::SourceConnector(_) | Client::DeadLetters(_) => {}
            Client::SinkConnector(_, None) => node.fact("Lag", Span::unknown("its group has no known commit here")),
            Client::SinkConnector(_, Some(group)) => {
                node.add_lag(*group);
                node.fact("Group", Span::text(&group.group.report.id).name().link(group_url(page, *group)));
            }
            Client::Group(group) => {
                node.marks.0.push(values::group_state(group.group));
                node.add_lag(*group);
            }
            Client::Mirror(mirror) => node.add_mirror(page, mirror),
            Client::Producer(producer) => node.add_producer(page, sources, producer),
        }
        node
    }

    fn fact(&mut self, label: &'static str, value: impl Into<Cell>) {
        self.facts.push(LabeledValue::new(label, value));
    }

    fn add_connector(&mut self, client: ConnectorClient<'_>) {
        self.marks.0.push(connect::pages::state(&client.connector.status.state, client.is_stale));
        if client.failed_tasks() > 0 {
            let level = if client.is_stale { SeverityLevel::Notice } else { SeverityLevel::Critical };
            self.marks.0.push(Span::badge(format!("{} failed", format::count(client.failed_tasks(), "task")), level));
        }
        self.fact("Plug-in", Span::text(simple_class(client.connector.class())).name());
    }

    fn add_lag(&mut self, GroupClient { group, topic }: GroupClient<'_>) {
        let has_commit = group.may_have_commits(topic.total);
        self.fact("Lag", values::total_lag(group, topic.total));
        if !has_commit {
            return;
        }
        let rate = match topic.commit_rate() {
            Some(rate) => Span::text(format::rate(rate.per_second))
                .title(format!("How fast its commits advanced in the last {}.", readable_duration(rate.over))),
            None => Span::unknown("its commits have not been watched for long enough"),
        };
        self.fact("Time lag", lag_cells::time_lag(topic.status(), has_commit));
        self.fact("Committed/s", rate);
        self.fact("Progress", lag_cells::verdict(topic.status(), has_commit));
    }

    fn add_mirror(&mut self, page: &ClusterPage, mirror: &MirrorClient<'_>) {
        self.marks.0.push(Span::badge(&mirror.status, mirror.level).title("The status of the mirror as a whole."));
        self.fact("Lag", mirrors::pages::records(&mirror.backlog));
        self.fact("Time lag", mirrors::pages::delay(&mirror.backlog));
        let Some(topic) = mirror.other_topic else { return };
        let name = match &mirror.other_end.cluster {
            Some(cluster) => values::topic(&page.urls.cluster(cluster), topic),
            None => Span::text(topic).name(),
        };
        let is_original = *mirror.other_end == mirror.flow.source;
        self.fact(if is_original { "Copied from" } else { "Copied to" }, name);
        if mirror.other_ends.is_some() {
            self.fact("Messages/s there", message_rate(mirror.other_ends));
        }
    }

    fn add_producer(&mut self, page: &ClusterPage, sources: &Sources, producer: &TopicProducer) {
        let last_write = producer.last_write.map_or_else(
            || Span::unknown("its record has no timestamp"),
            |at| match page.now.duration_since(at) {
                Ok(age) => Span::text(format!("{} ago", readable_duration(age))).title(format::utc(at)),
                Err(ahead) if ahead.duration() <= page.app.settings().timeouts.live_read => Span::text("just now"),
                Err(_) => Span::time(at),
            },
        );
        self.fact("Last record", last_write);
        self.fact("Partitions", partition_count(producer.partitions, sources));
    }
}

fn partition_count(found: usize, sources: &Sources) -> Span {
    let count = Span::integer(found);
    if sources.lacks_partitions { count.partial("Not every partition's producers were read") } else { count }
}

fn kind(client: &Client<'_>) -> &'static str {
    match client {
        Client::SourceConnector(_) => "Source connector",
        Client::DeadLetters(_) => "Sink connector's dead letters",
        Client::SinkConnector(..) => "Sink connector",
        Client::Group(_) => "Consumer group",
        Client::Mirror(_) => "MirrorMaker",
        Client::Producer(producer) if producer.is_transactional => "Transactional producer",
        Client::Producer(_) => "Idempotent producer",
    }
}

/// Kafka tells no more of a producer without a transactional id, so it has no page to lead to.
fn href(page: &ClusterPage, client: &Client<'_>) -> Option<String> {
    match client {
        Client::SourceConnector(client) | Client::DeadLetters(client) | Client::SinkConnector(client, _) => {
            Some(page.links.connector(client.connect, &client.connector.name))
        }
        Client::Group(group) => Some(group_url(page, *group)),
        Client::Mirror(mirror) => Some(page.links.mirror("flow", &mirror.flow.source.alias, &mirror.flow.target.alias)),
        Client::Producer(producer) => {
            let id = producer.transactional_id.as_deref()?;
            Some(page.links.path(&format!("/transactions?q={}", encode(id))))
        }
    }
}

fn group_url(page: &ClusterPage, client: GroupClient<'_>) -> String {
    page.links.group_of(&client.group.report, Some(&*client.topic.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_producers_partitions_are_a_lower_bound_unless_all_were_read() {
        for lacks_partitions in [false, true] {
            let sources = Sources { lacks_partitions, ..Sources::default() };
            let html = Cell::from(partition_count(100, &sources)).to_string();
            assert_eq!(html.contains('≥'), lacks_partitions, "{html}");
        }
    }
}
