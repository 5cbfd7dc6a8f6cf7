//! The picture of a topic's flow.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{MeterKind, MirrorCluster, PollSource};

use super::client::Client;
use super::flow::{Flow, Sources};
use super::nodes::Node;
use super::reads::read_sources;
use crate::app::Error;
use crate::features::topics::cells::message_rate;
use crate::features::topics::pages::tabs::{self, TopicView};
use crate::features::topics::rows::TopicRow;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, LabeledValue, Link, Shell, Span, Tab};
use crate::web::routes::{API_PREFIX, Routes};
use crate::web::urls::encode;

/// How many boxes each side of the picture has at most.
const MAX_NODES: usize = 10;

pub fn routes() -> Routes {
    Routes::default().cluster_page("/topics/{topic}/flow", get(show))
}

#[derive(Template)]
#[template(path = "topic_flow/flow.html")]
struct TopicFlowPage {
    shell: Shell,
    gaps: Vec<String>,
    writers: SideOfPicture,
    topic: Cell,
    facts: Vec<LabeledValue>,
    readers: SideOfPicture,
}

#[derive(Template)]
#[template(path = "topic_flow/side.html")]
struct SideOfPicture {
    id: &'static str,
    heading: &'static str,
    count: String,
    nodes: Vec<Node>,
    /// To those that there is no room for.
    more: Option<Link>,
}

async fn show(page: ClusterPage) -> Response {
    let view = draw(&page).await;
    page.respond(Tab::TOPICS, view)
}

async fn draw(page: &ClusterPage) -> Result<TopicFlowPage, Error> {
    let name = page.topic_name();
    let sources = read_sources(&page.app, &page.handle, &page.snapshot, name).await?;
    let cluster = MirrorCluster { config: &page.handle.config, snapshot: &page.snapshot };
    let flow = Flow::of(cluster, name, &sources, page.now);
    let polls = [PollSource::Metadata, PollSource::Offsets];
    Ok(TopicFlowPage {
        shell: tabs::shell(page, name, TopicView::Flow).showing(&page.snapshot, &polls, &[]),
        writers: side(page, &sources, "writers", "Written by", &flow.writers),
        readers: side(page, &sources, "readers", "Read by", &flow.readers),
        topic: values::topic(&page.links, name).into(),
        facts: topic_facts(page, name)?,
        gaps: flow.gaps,
    })
}

fn side(
    page: &ClusterPage,
    sources: &Sources,
    id: &'static str,
    heading: &'static str,
    clients: &[Client<'_>],
) -> SideOfPicture {
    let (shown, others) = clients.split_at(clients.len().min(MAX_NODES));
    SideOfPicture {
        id,
        heading,
        count: format::integer(clients.len()),
        nodes: shown.iter().map(|client| Node::of(page, sources, client)).collect(),
        more: (!others.is_empty()).then(|| link_to_others(page, others)),
    }
}

/// Only groups have a list of their own on the topic's page.
fn link_to_others(page: &ClusterPage, others: &[Client<'_>]) -> Link {
    let more = format!("{} more", format::integer(others.len()));
    if others.iter().all(|client| client.group().is_some()) {
        return Link::new(more, TopicView::Groups.href(&page.links, page.topic_name()));
    }
    let path = format!("{API_PREFIX}/clusters/{}/topics/{}/flow", encode(page.name()), encode(page.topic_name()));
    Link::new(format!("{more}, as JSON"), page.urls.path(&path))
}

fn topic_facts(page: &ClusterPage, name: &str) -> Result<Vec<LabeledValue>, Error> {
    let topic = page.topic(name)?;
    let mut facts = vec![LabeledValue::new("Messages/s", message_rate(page.snapshot.topic_ends(topic)))];
    let row = TopicRow::find(&page.snapshot, name);
    for (label, kind) in [("Bytes in", MeterKind::BytesIn), ("Bytes out", MeterKind::BytesOut)] {
        let rate = row.as_ref().and_then(|row| row.metered_rate(kind));
        facts.extend(rate.map(|rate| LabeledValue::new(label, Span::text(format::byte_rate(rate)))));
    }
    facts.push(LabeledValue::new("Partitions", Span::integer(topic.partitions.len())));
    Ok(facts)
}
