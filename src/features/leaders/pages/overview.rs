//! The Leaders tab.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use askama::Template;
use axum::response::Response;
use cmak_model::{
    Broker, BrokerId, Capability, DemotionSummary, LeaderOutcome, LeaderReport, LeaderResult, Metadata, Partition,
    PollSource, SeverityLevel, Topic,
};

use super::schedule;
use crate::app::Error;
use crate::features::leaders::TAB;
use crate::features::leaders::commands::{ElectLeaders, read_demoted_brokers};
use crate::features::leaders::election_schedule::{CancelElections, read_election_schedule};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, LabeledValue, Link, Notice, Shell, Span, Table};
use crate::web::column::columns;
use crate::web::list::Row;
use crate::web::urls::encode;

#[derive(Template)]
#[template(path = "leaders/overview.html")]
struct LeadersPage {
    shell: Shell,
    stats: Vec<LabeledValue>,
    /// Where the button for the whole cluster posts, if it is offered.
    elect: Option<String>,
    schedule: Vec<LabeledValue>,
    tables: Vec<Table>,
}

pub async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, leaders(&page).await)
}

async fn leaders(page: &ClusterPage) -> Result<LeadersPage, Error> {
    let demoted = read_demoted_brokers(page.app.unfiltered(), page.name()).await?;
    let schedule = read_election_schedule(page.app.unfiltered(), page.name()).await?;
    let metadata = page.metadata()?;
    let offered = page.offers::<ElectLeaders>() && page.can(Capability::PreferredElection);
    let mut shell = page
        .shell(TAB, "Leaders")
        .showing(&page.snapshot, &[PollSource::Metadata], &[])
        .action(offered, Link::new("Elect for a topic…", page.links.path("/leader/elect")))
        .action(page.offers::<CancelElections>(), Link::new("Schedule…", page.links.path("/leader/schedule")));
    let lacking = page.snapshot.lacks(Capability::PreferredElection);
    shell.notices.extend(lacking.map(|why| Notice::new(SeverityLevel::Notice, "Not offered:", why)));
    let topics = metadata.topics.values().filter(|topic| topic.figures.preferred < topic.figures.partitions);
    let all =
        topics.flat_map(|topic| topic.partitions.iter().map(move |partition| NonPreferredLeader(topic, partition)));
    let hides_order = metadata.broker_versions.hides_replica_order();
    let is_listed =
        |row: &NonPreferredLeader| if hides_order { row.1.is_offline() } else { !row.1.has_preferred_leader() };
    let mut non_preferred: Vec<_> = all.filter(is_listed).collect();
    non_preferred.sort_by_key(|row| !row.1.is_offline());
    let offline = non_preferred.iter().filter(|row| row.1.is_offline()).count();
    let count = |count: usize, level| Span::integer(count).flag(if count > 0 { level } else { SeverityLevel::Fine });
    let led_by_another = if hides_order {
        Span::unknown(values::ORDER_HIDDEN)
    } else {
        count(non_preferred.len() - offline, SeverityLevel::Warning)
    };
    let stats = vec![
        LabeledValue::new("Partitions", Span::integer(metadata.partition_count())),
        LabeledValue::new("Not on preferred leader", led_by_another),
        LabeledValue::new("Offline", count(offline, SeverityLevel::Critical)),
        LabeledValue::new("Demoted brokers", count(demoted.len(), SeverityLevel::Warning)),
    ];
    let mut tables = runs(page, &page.handle.leader_reports());
    tables.insert(0, partitions(page, non_preferred, &demoted.keys().copied().collect()));
    tables.push(brokers(page, metadata, &demoted));
    let elect = offered.then(|| page.links.path("/leader"));
    Ok(LeadersPage { shell, stats, elect, schedule: schedule::facts(page, schedule.as_ref()), tables })
}

fn partitions(page: &ClusterPage, rows: Vec<NonPreferredLeader<'_>>, demoted: &BTreeSet<BrokerId>) -> Table {
    let offered = page.offers::<ElectLeaders>() && page.can(Capability::PreferredElection);
    let remedy = |&NonPreferredLeader(topic, partition): &NonPreferredLeader<'_>| -> Cell {
        let link = |text, form| {
            let query = format!("topic={}&partition={}", encode(&topic.name), partition.id);
            offered.then(|| Span::text(text).link(page.links.path(&format!("/leader/{form}?{query}"))))
        };
        match partition.cannot_lead(&partition.replicas, demoted) {
            None => link("Elect…", "elect").into_iter().collect(),
            Some(reason) => Span::text(reason).muted().and(
                link("Unclean election…", "unclean")
                    .filter(|_| partition.has_unclean_candidate() && page.can(Capability::UncleanElection)),
            ),
        }
    };
    Table::section(page, "Not on their preferred leader", "partition", rows)
        .drawn(NonPreferredColumn::TOPIC, |row| values::topic(&page.links, &row.0.name))
        .number("Partition", |row| Span::text(row.1.id))
        .drawn(NonPreferredColumn::LEADER, |row| leader(page, row.1.leader))
        .text("Replicas", |row| values::chips(row.1.replicas.iter().copied()))
        .help("The first is the preferred leader.")
        .text("In sync", |row| values::chips(row.1.in_sync()))
        .text("Election", remedy)
        .empty("Every partition is led by its first replica.")
        .build()
}

/// The results of the run that the URL names, or else of the latest, and the list to choose from.
fn runs(page: &ClusterPage, reports: &[Arc<LeaderReport>]) -> Vec<Table> {
    let key = |report: &LeaderReport| {
        report.at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros().to_string()
    };
    let named = reports.iter().find(|report| page.params.get("run") == Some(&key(report)));
    let Some(shown) = named.or(reports.first()) else { return Vec::new() };
    let results = Table::section(page, "Results", "result", &shown.results)
        .note(format!("{}, {}. {}", shown.action, format::time(shown.at), shown.summary()))
        .drawn(ResultColumn::TOPIC, |row| values::topic(&page.links, &row.id.topic))
        .number("Partition", |row| Span::text(row.id.partition))
        .drawn(ResultColumn::OUTCOME, |row| Span::badge(row.outcome.label(), level(row.outcome)))
        .text("Leader before", |row| leader(page, row.leader_before))
        .text("Leader after", |row| leader(page, row.leader))
        .text("Replicas after", |row| values::chips(row.replicas.iter().copied()))
        .text("Detail", |row| Span::text(row.detail.as_deref().unwrap_or_default()).class("wrap"))
        .build();
    let recent = Table::plain(page, "Recent runs", reports)
        .text("Time", |run| Span::time(run.at).link(page.links.path(&format!("/leader?run={}#result-list", key(run)))))
        .text("Action", |run| Span::text(run.action))
        .text("Result", |run| Span::text(run.summary()))
        .build();
    [results].into_iter().chain((reports.len() > 1).then_some(recent)).collect()
}

fn brokers(page: &ClusterPage, metadata: &Metadata, demoted: &BTreeMap<BrokerId, DemotionSummary>) -> Table {
    let mut brokers: BTreeMap<_, _> = demoted.keys().map(|&id| (id, Broker { id, ..Broker::default() })).collect();
    brokers.extend(metadata.brokers.clone());
    Table::plain(page, "Brokers", brokers.into_values())
        .note("A broker's Maintenance tab says whether it can be stopped, and demotes or restores it.")
        .text("Broker", |broker| {
            let down = (!broker.live).then(|| Span::badge("down", SeverityLevel::Critical));
            let demoted = demoted.contains_key(&broker.id).then(|| Span::badge("demoted", SeverityLevel::Warning));
            values::broker(&page.links, broker.id).class("strong").and(down.into_iter().chain(demoted))
        })
        .number("Leaders", |broker| Span::integer(broker.load.leaders))
        .number("Preferred leaders", |broker| {
            let known = Some(broker.load.preferred).filter(|_| !metadata.broker_versions.hides_replica_order());
            values::integer_or(known, values::ORDER_HIDDEN)
        })
        .number("Replicas", |broker| Span::integer(broker.load.replicas))
        .build()
}

fn leader(page: &ClusterPage, leader: Option<BrokerId>) -> Span {
    leader.map_or_else(|| Span::badge("none", SeverityLevel::Critical), |id| values::broker(&page.links, id))
}

fn level(outcome: LeaderOutcome) -> SeverityLevel {
    match outcome {
        LeaderOutcome::Failed => SeverityLevel::Critical,
        LeaderOutcome::Skipped => SeverityLevel::Warning,
        LeaderOutcome::Elected | LeaderOutcome::Reordered => SeverityLevel::Fine,
        LeaderOutcome::NotNeeded => SeverityLevel::Notice,
    }
}

/// A partition that its first replica does not lead.
struct NonPreferredLeader<'a>(&'a Topic, &'a Partition);

columns!(
    NonPreferredColumn,
    NonPreferredLeader<'a>,
    TOPIC = text("topic", "Topic", |row| (*row.0.name).into()),
    LEADER = text("leader", "Leader", |row| row.1.leader.into()),
);

impl Row for NonPreferredLeader<'_> {
    fn identity(&self) -> String {
        format!("{}-{}", self.0.name, self.1.id)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.0.name)
    }
}

columns!(
    ResultColumn,
    &'a LeaderResult,
    TOPIC = text("topic", "Topic", |row| (*row.id.topic).into()),
    OUTCOME = text("outcome", "Outcome", |row| row.outcome.label().into()),
);

impl Row for &LeaderResult {
    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id.topic) || test(self.outcome.label())
    }
}
