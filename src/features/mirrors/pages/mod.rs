//! MirrorMaker's flows, drawn.

mod changes;
mod flow;
mod setup;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{
    ExecutionState, Feature, FlowEnd, FlowLog, MirrorFlow, MirrorLagTotal, ResourceScope, SeverityLevel,
    age_of_timestamp, mirror_role,
};

use super::setup::CreateMirror;
use crate::access::Need;
use crate::app::{ClusterHandle, FlowView};
use crate::features::connect::pages::state;
use crate::features::mirrors::TAB;
use crate::features::mirrors::reads::measured_flows;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, LabeledValue, Link, Notice, Shell, Span, class};
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/mirrors", get(list))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .cluster_page("/mirrors/new", get(setup::handle).post(setup::handle))
        .needs(Feature::MirrorManager)
        .cluster_page("/mirrors/flow", get(flow::show))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .cluster_page("/mirrors/edit", get(changes::edit).post(changes::edit))
        .needs(Feature::MirrorManager)
        .cluster_page("/mirrors/delete", get(changes::delete).post(changes::delete))
        .needs(Feature::MirrorManager)
        .cluster_page("/mirrors/group", get(flow::group).post(flow::group))
        .needs(Feature::ReadMirrors)
}

#[derive(Template)]
#[template(path = "mirrors/list.html")]
struct FlowsPage {
    shell: Shell,
    flows: Vec<FlowDiagram>,
    is_loading: bool,
}

/// Two clusters and the arrow between them.
#[derive(Template)]
#[template(path = "mirrors/drawing.html")]
struct FlowDiagram {
    /// To the flow's own page, from any other.
    href: Option<String>,
    source: FlowDiagramNode,
    target: FlowDiagramNode,
    status: Cell,
    /// The look of the arrow.
    class: &'static str,
    facts: Vec<LabeledValue>,
    parts: Vec<LabeledValue>,
}

struct FlowDiagramNode {
    alias: String,
    cluster: Cell,
    /// How its topics are named.
    pattern: String,
}

async fn list(page: ClusterPage) -> Response {
    let view = measured_flows(&page.app, page.name()).await.map(|views| {
        let may_create = |handle: &Arc<ClusterHandle>| {
            page.app.allows(Need::command_on::<CreateMirror>(handle.name(), &ResourceScope::Cluster))
        };
        let create = Link::new("Create mirror", page.links.path("/mirrors/new")).primary();
        let mut shell = page.shell(TAB, TAB.label).action(page.app.clusters().iter().any(may_create), create);
        let freshness = &page.snapshot.mirrors.freshness;
        shell.live = true;
        shell.age = shell.age_of(freshness);
        let measured = views.iter().filter_map(|view| page.now.duration_since(view.lag.as_ref().ok()?.at).ok());
        shell.age = shell.age.max(measured.max());
        if let Some(failure) = &freshness.failure {
            let detail = format!("Failing since {}: {}.", format::time(failure.since), failure.cause);
            shell.notices.push(Notice::new(SeverityLevel::Critical, "Cannot read MirrorMaker's topics here.", detail));
        }
        let drawn =
            |view: &FlowView| FlowDiagram { href: Some(flow_url(&page, &view.flow, "flow")), ..draw(&page, view) };
        FlowsPage { shell, flows: views.iter().map(drawn).collect(), is_loading: freshness.read_at.is_none() }
    });
    page.respond(TAB, view)
}

fn flow_url(page: &ClusterPage, flow: &MirrorFlow, what: &str) -> String {
    page.links.mirror(what, &flow.source.alias, &flow.target.alias)
}

fn draw(page: &ClusterPage, view: &FlowView) -> FlowDiagram {
    let flow = &view.flow;
    let total = view.total();
    let end = |end: &FlowEnd, pattern: String| FlowDiagramNode {
        alias: end.alias.clone(),
        cluster: match &end.cluster {
            Some(name) => Span::text(name).name().link(page.urls.cluster(name).overview()).into(),
            None => Span::text("not a cluster that you can see here").muted().into(),
        },
        pattern,
    };
    let age = |timestamp| age_of_timestamp(timestamp, page.now);
    let heartbeat_age = |value: Span| LabeledValue::new("Heartbeat age", value);
    let heartbeat = match (flow.heartbeat_copied, flow.heartbeat_written) {
        _ if flow.is_deleted => heartbeat_age(Span::unknown("the flow was deleted")),
        (Some(copied), _) => heartbeat_age(late(age(copied))).note("copied from the source"),
        (None, Some(written)) => heartbeat_age(late(age(written))).note("written to the target, not copied"),
        (None, None) => heartbeat_age(Span::unknown("no heartbeat was found on the target")).note("none found"),
    };
    let missed =
        (total.missed > 0).then(|| format!("{} deleted before they were copied", format::integer(total.missed)));
    let facts = vec![
        LabeledValue::new("Records behind", records(&total))
            .note(total.unknown.as_deref().map(str::to_owned).or(missed).unwrap_or_default()),
        LabeledValue::new("Time behind", delay(&total)).note("the oldest record that waits"),
        heartbeat,
        LabeledValue::new("Topics", Span::integer(flow.copied_topics().count())),
    ];
    let mut parts: Vec<_> = (flow.connectors.iter())
        .map(|member| {
            let link = page.urls.cluster(&member.cluster).connector(&member.connect, &member.connector.name);
            let failed = member.connector.tasks_in(&ExecutionState::Failed);
            let failed = (failed > 0)
                .then(|| Span::badge(format!("{} failed", format::count(failed, "task")), SeverityLevel::Critical));
            let marks = [state(&member.connector.status.state, member.is_stale)].into_iter().chain(failed);
            let label = match mirror_role(&member.connector) {
                Some("Source") => "Copies records",
                Some("Checkpoint") => "Translates offsets",
                _ => "Sends heartbeats",
            };
            LabeledValue::new(label, Span::text(&member.connector.name).name().link(link).and(marks))
        })
        .collect();
    if flow.is_deleted {
        parts.push(LabeledValue::new(
            "Run by",
            Span::text("nothing; its connectors were deleted, and its topics are left").muted(),
        ));
    } else if parts.is_empty() {
        parts.push(LabeledValue::new(
            "Run by",
            Span::text("a MirrorMaker elsewhere; it was found from its topics").muted(),
        ));
    }
    parts.extend([
        LabeledValue::new("Offset syncs", log(page, flow, &flow.syncs)),
        LabeledValue::new("Checkpoints", log(page, flow, &flow.checkpoints)),
    ]);
    let (word, level) = view.verdict(page.now);
    FlowDiagram {
        href: None,
        source: end(&flow.source, "topic".to_owned()),
        target: end(&flow.target, flow.replica_name("topic")),
        status: Span::badge(word, level).into(),
        class: class(level),
        facts,
        parts,
    }
}

fn log(page: &ClusterPage, flow: &MirrorFlow, log: &FlowLog) -> Cell {
    let holder = if log.on_target { &flow.target } else { &flow.source };
    let name = Span::text(&log.topic).code().name();
    let place = Span::text(format!("on {}", holder.alias)).muted();
    match (log.exists, &holder.cluster) {
        (Some(true), Some(cluster)) => name
            .link(page.urls.cluster(cluster).topic(&log.topic))
            .and([place, Span::badge("exists", SeverityLevel::Fine)]),
        (Some(false), _) => name.and([place, Span::badge("missing", SeverityLevel::Warning)]),
        _ => name.and([place, Span::badge("cannot be looked for", SeverityLevel::Notice)]),
    }
}

fn late(age: Duration) -> Span {
    Span::duration(age).flag(if age > FlowView::LATE { SeverityLevel::Warning } else { SeverityLevel::Fine })
}

pub fn records(backlog: &MirrorLagTotal) -> Span {
    match (backlog.records, &backlog.unknown) {
        (Some(records @ 1..), Some(cause)) if !backlog.is_upper_bound => Span::integer(records).partial(cause),
        (Some(records), None) if backlog.is_upper_bound => Span::integer(records).at_most().title(
            "The replica may hold transaction markers, so the copies since the latest offset sync are not counted.",
        ),
        (Some(records), None) if backlog.at_most > records => {
            let bound = format::integer(backlog.at_most);
            Span::integer(records).title(format!("If something else writes to the replica, up to {bound}."))
        }
        (Some(records), None) => Span::integer(records),
        (_, cause) => Span::unknown(cause.as_deref().unwrap_or("it has not been measured")),
    }
}

pub fn delay(backlog: &MirrorLagTotal) -> Span {
    let cause = backlog.unknown.as_deref().unwrap_or("the oldest record that waits has not been read");
    match (backlog.delay, backlog.undated) {
        (Some(delay), false) => late(delay),
        (Some(delay), true) if !delay.is_zero() => Span::duration(delay).partial(cause),
        _ => Span::unknown(cause),
    }
}
