//! One group, as a whole or on one topic.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{FindingSubject, Group, LogEndOffsets, OffsetStorage, PollSource, SeverityLevel};
use strum::{IntoStaticStr, VariantArray};

use super::{group_kinds, group_tables};
use crate::app::{Error, GroupView, OwnedSeriesSubject};
use crate::features::groups::{TAB, cells, lag_cells};
use crate::features::history::pages::HistoryPanel;
use crate::features::offsets::pages::forms::add_offset_actions;
use crate::features::offsets::views::storage_badge;
use crate::ui::parts::{format, values};
use crate::ui::{
    ClusterPage, LabeledValue, Link, Notice, Shell, Span, Table, TablesPage, View, findings_about, render,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum GroupPageView {
    Overview,
    Topics,
    Partitions,
    Members,
    Tasks,
}

#[derive(Template)]
#[template(path = "groups/group.html")]
struct OverviewPage {
    shell: Shell,
    stats: Vec<LabeledValue>,
    findings: Option<Table>,
    /// `None` on the page of one topic.
    topics: Option<Table>,
    history: HistoryPanel,
}

impl View for GroupPageView {
    fn label(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Topics => "Topics",
            Self::Partitions => "Partitions",
            Self::Members => "Members",
            Self::Tasks => "Tasks",
        }
    }
}

impl GroupPageView {
    fn is_offered(self, group: &Group, topic: Option<&str>) -> bool {
        match self {
            Self::Topics => topic.is_none(),
            Self::Tasks => !group.report.streams_members().is_empty(),
            _ => true,
        }
    }

    fn of_table(table: &str) -> Self {
        match table {
            "" | "partition" => Self::Partitions,
            "topic" => Self::Topics,
            "member" => Self::Members,
            "thread" => Self::Tasks,
            _ => Self::Overview,
        }
    }
}

pub async fn by_path(page: ClusterPage) -> Response {
    let shown = show(&page, page.path("group").unwrap_or(""), page.path("topic"), page.path("type")).await;
    shown.unwrap_or_else(|error| page.fail(TAB, &error))
}

pub async fn by_query(page: ClusterPage) -> Response {
    let Some(id) = page.params.get("id") else { return page.bad_request("Missing parameter: id") };
    let shown = show(&page, id, page.params.get("topic"), page.params.get("type")).await;
    shown.unwrap_or_else(|error| page.fail(TAB, &error))
}

async fn show(page: &ClusterPage, id: &str, topic: Option<&str>, storage: Option<&str>) -> Result<Response, Error> {
    let store = OffsetStorage::parse(storage).map_err(Error::Invalid)?;
    let read = page.handle.group(store, id, topic).await?;
    let group = read.find(&page.handle, store, id)?;
    let ends = &read.offsets.ends;
    if let Some(topic) = topic.filter(|&topic| !ends.topics.contains_key(topic) && group.topic(topic).is_none()) {
        return Err(Error::unknown_topic(page.name(), topic));
    }
    let is_offered = |view: GroupPageView| view.is_offered(group, topic);
    let view = GroupPageView::chosen_or_of_table(&page.params, is_offered, GroupPageView::of_table);
    let shell = with_tabs(page, shell(page, &read, group, topic), group, topic, view);
    let table = match view {
        GroupPageView::Overview => {
            let subject = OwnedSeriesSubject::Group { store, id: id.to_owned(), topic: topic.map(str::to_owned) };
            let history = HistoryPanel::brief(page, subject).await;
            let stats = stats(page, group, topic, ends);
            let findings = findings(page, group).filter(|_| topic.is_none());
            let topics = topic.is_none().then(|| group_tables::topics_furthest_behind(page, group));
            return Ok(render(StatusCode::OK, &OverviewPage { shell, stats, findings, topics, history }));
        }
        GroupPageView::Topics => Some(group_tables::topics(page, group)),
        GroupPageView::Partitions => Some(group_tables::partitions(page, group, topic, ends)),
        GroupPageView::Members => Some(group_tables::members(page, group, topic)),
        GroupPageView::Tasks => group_kinds::tasks(page, &group.report),
    };
    Ok(render(StatusCode::OK, &TablesPage { shell, tables: Vec::from_iter(table) }))
}

fn with_tabs(page: &ClusterPage, shell: Shell, group: &Group, topic: Option<&str>, current: GroupPageView) -> Shell {
    let url = page.links.group_of(&group.report, topic);
    let mut shell = shell.views(current, |view| view.is_offered(group, topic).then(|| view.url(&url)));
    if group.commits_error.is_none() {
        shell = shell.view_count(GroupPageView::Topics, group.topics.len());
    }
    if let Ok(members) = &group.report.members {
        shell = shell.view_count(GroupPageView::Members, members.len());
    }
    shell.actions.extend(topic.map(|topic| Link::new("Go to the topic", page.links.topic(topic))));
    add_offset_actions(page, shell, group, topic)
}

fn findings(page: &ClusterPage, group: &Group) -> Option<Table> {
    let id = group.report.id.clone();
    let subject = match group.report.store() {
        OffsetStorage::Kafka => FindingSubject::Group(id),
        OffsetStorage::ZooKeeper => FindingSubject::ZkGroup(id),
    };
    findings_about(page, &subject)
}

fn stats(page: &ClusterPage, group: &Group, topic: Option<&str>, ends: &LogEndOffsets) -> Vec<LabeledValue> {
    let (total, covered) =
        topic.map_or((group.total, group.least_covered_percent()), |topic| group.summarise(topic, ends));
    let report = &group.report;
    let mut stats = vec![
        LabeledValue::new("Lag", values::total_lag(group, total))
            .note(format!("over {} with a commit", format::count(total.counted, "partition"))),
    ];
    stats.extend(lag_cells::facts(group.status_on(topic), group.may_have_commits(total), total.exact()));
    stats.extend([
        LabeledValue::new("Assigned", values::coverage(group, covered)).note(
            if topic.is_some() || group.topics.len() < 2 {
                "of its partitions, to members"
            } else {
                "on the topic where it is lowest"
            },
        ),
        LabeledValue::new("Members", cells::member_count(group)),
    ]);
    match report.store() {
        OffsetStorage::Kafka => stats.extend([
            LabeledValue::new("Coordinator", cells::coordinator(&page.links, group))
                .note("the broker that keeps its commits"),
            LabeledValue::new("Protocol", Span::text(report.kind.label()).name())
                .note(report.assignor.as_ref().map_or(String::new(), |name| format!("{name} assignor"))),
        ]),
        OffsetStorage::ZooKeeper => {
            stats.push(LabeledValue::new("Offsets in", Span::text("ZooKeeper")).note("under /consumers"))
        }
    }
    stats
}

fn shell(page: &ClusterPage, read: &GroupView, group: &Group, topic: Option<&str>) -> Shell {
    let report = &group.report;
    let name = values::group_name(&report.id);
    let mut shell = match topic {
        Some(topic) => page.shell(TAB, &format!("{name} on {topic}")).under(name, page.links.group_of(report, None)),
        None => page.shell(TAB, name),
    };
    shell.marks = values::group_state(group).and(storage_badge(report.store()));
    if read.is_polled {
        shell = shell.showing(&page.snapshot, &[PollSource::Offsets], &[]);
    } else {
        // Refreshing by itself would be polling after all.
        let why = match &page.snapshot.offsets.freshness.failure {
            _ if !page.handle.config.poll_consumers => "Consumer polling is off",
            Some(_) => "The brokers cannot be read",
            None => "The cluster's settings leave unused groups out of the list",
        };
        let detail = format!("{why}, so this was {} and does not refresh.", shell.read_ago(read.freshness.read_at));
        shell.notices.push(Notice::new(SeverityLevel::Notice, "Read on request.", detail));
    }
    let status = group.status_on(topic);
    let risk = status.retention.map(|risk| (risk.level(), risk.label(), risk.meaning()));
    let verdict = status.verdict.map(|verdict| (verdict.level(), verdict.label(), verdict.meaning()));
    for (level, label, meaning) in verdict.into_iter().chain(risk).filter(|&(level, ..)| level != SeverityLevel::Fine) {
        shell.notices.push(Notice::new(level, format!("{}{}.", label[..1].to_uppercase(), &label[1..]), meaning));
    }
    let cause = group.commits_error.as_ref();
    shell.doubts(cause.map(|cause| Notice::new(SeverityLevel::Warning, "The lag is unknown:", format!("{cause}."))));
    shell
}
