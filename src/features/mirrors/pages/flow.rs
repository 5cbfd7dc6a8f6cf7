//! One flow's topics and groups, and the fail-over of a group.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use cmak_model::{ResourceScope, ResumePoint, ResumingGroup, SeverityLevel, age_of_timestamp};

use super::{FlowDiagram, delay, draw, flow_url, records};
use crate::access::Need;
use crate::app::{Error, FlowView};
use crate::features::mirrors::TAB;
use crate::features::mirrors::changes::{DeleteMirror, EditMirror};
use crate::features::mirrors::reads::{fail_over_preview, find_flow, measured_flow};
use crate::features::mirrors::rows::{FlowTopicColumn, ResumingGroupColumn};
use crate::features::offsets::commands::PreviewOffsets;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Form, Link, Notice, Shell, Span, Table};
use crate::web::column::{Value, columns};
use crate::web::list::Row;
use crate::web::urls::encode;

const NOT_POLLED: &str = "the cluster is out of sight, or its last poll has no such group";

#[derive(Template)]
#[template(path = "mirrors/flow.html")]
struct FlowPage {
    shell: Shell,
    drawing: FlowDiagram,
    topics: Table,
    groups: Table,
}

#[derive(Template)]
#[template(path = "mirrors/group.html")]
struct FailOverPage {
    shell: Shell,
    form: Form,
    partitions: Table,
    /// The cluster on which the caller may move the group.
    target: Option<String>,
}

pub async fn show(page: ClusterPage) -> Response {
    let view =
        measured_flow(&page.app, page.name(), page.params.get("source").unwrap_or_default(), page.params.get("target"))
            .await;
    page.respond(TAB, view.map(|view| details(&page, &view)))
}

fn details(page: &ClusterPage, view: &FlowView) -> FlowPage {
    let flow = &view.flow;
    let mut shell = page.shell(TAB, &title(view));
    if let Some(home) = flow.connectors.first().map(|connector| &connector.cluster) {
        let url = |what| page.urls.cluster(home).mirror(what, &flow.source.alias, &flow.target.alias);
        shell = shell
            .action(
                page.app.allows(Need::command_on::<EditMirror>(home, &ResourceScope::Cluster)),
                Link::new("Edit", url("edit")),
            )
            .action(
                page.app.allows(Need::command_on::<DeleteMirror>(home, &ResourceScope::Cluster)),
                Link::new("Delete…", url("delete")).danger(),
            );
    }
    if let [first, ..] = flow.topics_without_checkpoints()[..] {
        let detail = format!("Its checkpoint connector does not select {first}. Edit and save the flow to mend that.");
        shell.notices.push(Notice::new(SeverityLevel::Warning, "Some topics get no checkpoints.", detail));
    }
    shell.live = true;
    shell.age = view.lag.as_ref().ok().map(|lag| page.now.duration_since(lag.at).unwrap_or_default());
    let topic = |cluster: &Option<String>, name: &str| match cluster {
        Some(cluster) => values::topic(&page.urls.cluster(cluster), name),
        None => Span::text(name).name(),
    };
    let topics =
        Table::section(page, "Topics", "topic", flow.topics.iter().map(|topic| (topic, view.backlog([&topic.name]))))
            .drawn(FlowTopicColumn::TOPIC, |(row, _)| {
                topic(&flow.source.cluster, &row.name)
                    .and((!row.is_copied).then(|| Span::badge("no longer copied", SeverityLevel::Notice)))
            })
            .text("Remote topic", |(row, _)| match (&row.replica, &flow.target.cluster) {
                (Some(replica), cluster) => topic(cluster, replica).into(),
                (None, Some(_)) => Span::text(flow.replica_name(&row.name))
                    .name()
                    .and([Span::badge("not created yet", SeverityLevel::Warning)]),
                (None, None) => Cell::from(Span::unknown("the target is not a cluster that you can see here")),
            })
            .drawn(FlowTopicColumn::RECORDS, |(_, backlog)| {
                let missed = format!("{} missed", format::integer(backlog.missed));
                let missed = Span::badge(missed, SeverityLevel::Critical)
                    .title("The source deleted them before they were copied.");
                (backlog.missed > 0).then_some(missed).into_iter().chain([records(backlog)]).collect::<Cell>()
            })
            .drawn(FlowTopicColumn::SECONDS, |(_, backlog)| delay(backlog))
            .stacked()
            .empty("No topic of this flow was found.");
    let groups = view.groups(None);
    let empty = match &groups {
        Ok(_) => {
            "No group has a checkpoint yet. MirrorMaker writes one for each group that has committed on a copied topic."
                .to_owned()
        }
        Err(cause) => format!("Where groups would resume is not known: {cause}."),
    };
    let link = |group: &ResumingGroup| format!("{}&group={}", flow_url(page, flow, "group"), encode(&group.id));
    let groups = Table::section(page, "Groups", "group", groups.unwrap_or_default())
        .drawn(ResumingGroupColumn::GROUP, |group| Span::text(values::group_name(&group.id)).name().link(link(group)))
        .text("Members on source", |group| members(group.members_on_source))
        .text("Members on target", |group| members(group.members_on_target))
        .text("Can resume on", |group| {
            let all = group.partitions.len();
            let without = group.without_checkpoint();
            let at_least = if group.may_lack_topics { "at least " } else { "" };
            let span = Span::text(format!("{} of {at_least}{}", all - without, format::count(all, "partition")));
            let rewound = group.has_rewound().then(|| Span::badge("rewound since", SeverityLevel::Warning));
            span.flag(if without > 0 || group.may_lack_topics { SeverityLevel::Warning } else { SeverityLevel::Fine })
                .and(rewound)
        })
        .column(ResumingGroupColumn::SINCE)
        .number("Checkpoint age", |group| age(page, group.newest_checkpoint()))
        .help("MirrorMaker writes a checkpoint only when the group's place on the target changes.")
        .text("", |group| Span::text("Fail over…").link(link(group)))
        .stacked()
        .empty(empty);
    FlowPage { shell, drawing: draw(page, view), topics: topics.build(), groups: groups.build() }
}

pub async fn group(page: ClusterPage, mut form: Form) -> Response {
    let source = page.params.get("source").unwrap_or_default();
    let id = page.params.get("group").unwrap_or_default();
    let view = match find_flow(&page.app, page.name(), source, page.params.get("target")) {
        Ok(view) => view,
        Err(error) => return page.fail(TAB, &error),
    };
    if let Some(target) = view.flow.target.cluster.as_ref().filter(|_| !page.repeatable) {
        match fail_over_preview(&page.app, target, source, id).await {
            Ok(stored) => {
                return Redirect::to(&page.urls.cluster(target).offset_change(stored.record.id)).into_response();
            }
            Err(error) => form.fail(&error),
        }
    }
    page.respond(TAB, resume_points(&page, &view, id, form))
}

fn resume_points(page: &ClusterPage, view: &FlowView, id: &str, form: Form) -> Result<FailOverPage, Error> {
    let flow = &view.flow;
    let group = view.group(id)?;
    let mut shell = page.shell(TAB, &format!("Fail over {}", values::group_name(id)));
    shell = shell.under(&title(view), flow_url(page, flow, "flow"));
    shell.live = page.repeatable;
    let is_active = |members: Option<usize>| members.is_some_and(|members| members > 0);
    let is_ahead =
        |point: &ResumePoint| point.checkpoint.zip(point.target_commit).is_some_and(|(to, now)| now > to.downstream);
    for (applies, headline, detail) in [
        (
            is_active(group.members_on_target),
            "The group is active on the target.",
            "Its offsets there can be set only while it is idle.",
        ),
        (
            is_active(group.members_on_source),
            "The group still runs on the source.",
            "What it reads there from now on is read again.",
        ),
        (
            group.has_rewound(),
            "The group went back on the source.",
            "Until the next checkpoint, a fail-over would skip records.",
        ),
        (
            group.without_checkpoint() > 0,
            "Some partitions have no checkpoint.",
            "A fail-over keeps their commit on the target, and starts those without one at their first record.",
        ),
        (
            group.partitions.iter().any(is_ahead),
            "The group is further on the target.",
            "A fail-over would move it back there.",
        ),
    ] {
        shell.notices.extend(applies.then(|| Notice::new(SeverityLevel::Warning, headline, detail)));
    }
    if let Some(detail) = view.topics_left_out(&group) {
        shell.notices.push(Notice::new(SeverityLevel::Warning, "Some topics may be missing.", detail));
    }
    let checkpoint = |offset: Option<i64>| values::integer_or(offset, "MirrorMaker has written no checkpoint");
    let partitions = Table::main(page, "partition", &group.partitions)
        .styled(ResumePointColumn::TOPIC, Span::name)
        .number("Partition", |point| Span::text(point.id.partition))
        .number("Commit on the source", |point| values::integer_or(point.source_commit, NOT_POLLED))
        .number("At the checkpoint", |point| checkpoint(point.checkpoint.map(|checkpoint| checkpoint.upstream)))
        .help("The commit on the source that MirrorMaker translated.")
        .number("Resumes at", |point| {
            checkpoint(point.checkpoint.map(|checkpoint| checkpoint.downstream)).class("strong")
        })
        .help("The translation errs early: the group may read records again, and skips none.")
        .number("Commit on the target", |point| {
            values::integer_or(point.target_commit, "the last poll found no commit")
        })
        .number("End on the target", |point| {
            values::integer_or(point.target_end, "the last poll has no such partition")
        })
        .number("Checkpoint age", |point| age(page, point.checkpoint.and_then(|checkpoint| checkpoint.at)));
    let reach = ResourceScope::group(id, group.partitions.iter().map(|point| &*point.id.topic));
    let target = flow
        .target
        .cluster
        .clone()
        .filter(|target| page.app.allows(Need::command_on::<PreviewOffsets>(target, &reach)));
    Ok(FailOverPage { shell, form, partitions: partitions.build(), target })
}

fn title(view: &FlowView) -> String {
    format!("{} → {}", view.flow.source.alias, view.flow.target.alias)
}

fn members(count: Option<usize>) -> Span {
    match count {
        Some(0) => Span::text("idle").muted(),
        Some(count) => Span::text(format::count(count, "member")),
        None => Span::unknown(NOT_POLLED),
    }
}

fn age(page: &ClusterPage, timestamp: Option<i64>) -> Span {
    values::duration_or(timestamp.map(|at| age_of_timestamp(at, page.now)), "there is no checkpoint")
}

columns!(
    ResumePointColumn,
    &'a ResumePoint,
    TOPIC = text("topic", "Topic on the target", |row| Value::Text(&row.id.topic)),
);

impl Row for &ResumePoint {
    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id.topic)
    }
}
