//! Partitions across brokers: every topic's, or one topic's.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{
    Broker, BrokerId, PollSource, ReplicaCounts, ReplicaDistribution, ReplicaState, SeverityLevel, Topic, percent_over,
};

use crate::app::Error;
use crate::features::brokers::pages::{fault_badges, rack};
use crate::features::brokers::rows::{BrokerColumn, BrokerRow};
use crate::features::leaders::commands::ElectLeaders;
use crate::features::map::TAB;
use crate::features::plans::commands::CreatePlan;
use crate::features::topics::rows::{PartitionColumn, TopicColumn, TopicRow};
use crate::ui::parts::{format, strip, values};
use crate::ui::{Cell, ClusterPage, Exact, Link, Shell, Span, Table, TableBuilder};
use crate::web::column::shared_columns;
use crate::web::list::{DEFAULT_SIZE, ListSelection, ListSlice, Row};
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().cluster_page("/map", get(show))
}

/// Up to so many brokers, each replica is drawn. Above, a topic has one tile on each broker.
const MAX_BROKERS_IN_DETAIL: usize = 6;
/// About how many tiles a page has, unless it is asked for more rows.
const TILES_PER_PAGE: usize = 700;
const MIN_ROWS: usize = 10;
const SHADES: [&str; 3] = ["few", "some", "many"];

#[derive(Template)]
#[template(path = "map/map.html")]
struct MapPage {
    shell: Shell,
    legend: Cell,
    is_dense: bool,
    /// `None` on one topic's map.
    brokers: Option<Table>,
    grid: Table,
}

struct PartitionMapBuilder<'a> {
    page: &'a ClusterPage,
    /// By rack, so that the loss of one shows as a block.
    brokers: Vec<Broker>,
    is_dense: bool,
}

/// A topic on the page, with what each broker holds of it.
struct TopicDistribution<'a> {
    row: TopicRow<'a>,
    holdings: BTreeMap<BrokerId, ReplicaCounts>,
    most: usize,
}

pub async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, view(&page))
}

fn view(page: &ClusterPage) -> Result<MapPage, Error> {
    let metadata = page.metadata()?;
    let mut brokers = page.snapshot.brokers();
    brokers.sort_by(|a, b| a.rack.cmp(&b.rack));
    let map = PartitionMapBuilder {
        page,
        is_dense: brokers.len() > MAX_BROKERS_IN_DETAIL && page.download.is_none(),
        brokers,
    };
    let can_plan = page.offers::<CreatePlan>();
    let can_elect = page.offers::<ElectLeaders>();
    let (shell, brokers, grid) = match page.params.get("topic") {
        Some(name) => {
            let row = TopicRow::find(&page.snapshot, name).ok_or_else(|| Error::unknown_topic(page.name(), name))?;
            let shell = Shell { marks: state(&row, usize::MAX), ..page.shell(TAB, &format!("Map of {name}")) }
                .action(true, Link::new("Open the topic", page.links.topic(name)))
                .action(can_plan, Link::new("Reassign", page.links.new_plan(name)))
                .action(can_elect, Link::new("Elect leaders", page.links.election(name)));
            (shell, None, map.partitions(row))
        }
        None => {
            let shell = (page.shell(TAB, TAB.label))
                .action(can_plan, Link::new("Plan a rebalance", page.links.path("/assignments/confirm")));
            (shell, Some(map.totals(&ReplicaDistribution::of(metadata))), map.topics())
        }
    };
    Ok(MapPage {
        shell: shell.showing(
            &page.snapshot,
            &[PollSource::Metadata],
            &[PollSource::TopicConfigs, PollSource::Reassignments, PollSource::Znodes],
        ),
        legend: ReplicaState::ALL.into_iter().map(replica).collect(),
        is_dense: map.is_dense,
        brokers,
        grid,
    })
}

impl<'a> PartitionMapBuilder<'a> {
    fn totals(&self, all: &ReplicaDistribution) -> Table {
        let page = self.page;
        let counts_of = |row: &BrokerRow<'_>| all.brokers.get(&row.broker.id).copied().unwrap_or_default();
        let most = all.brokers.values().map(ReplicaCounts::replicas).max().unwrap_or(0);
        let count = |state: ReplicaState| {
            move |row: &BrokerRow<'_>| match counts_of(row).of(state) {
                0 => Span::integer(0).muted(),
                count => Span::integer(count).flag(state.level()),
            }
        };
        let over_even = |count, even| {
            let signed = |percent: i64| {
                Span::text(format!("{}{percent}%", if percent > 0 { "+" } else { "" }))
                    .exact(Exact::Text(percent.to_string()))
            };
            percent_over(count, even).map_or_else(values::none, signed)
        };
        let mut rows: Vec<_> = BrokerRow::all(&page.snapshot).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(counts_of(row).level()));
        Table::section(page, "Brokers", "broker", rows)
            .note("The line marks the average.")
            .drawn(BrokerColumn::ID, |row| {
                values::broker(&page.links, row.broker.id).class("strong").and(fault_badges(row))
            })
            .drawn(BrokerColumn::RACK, rack)
            .drawn(BrokerColumn::REPLICAS.aligned_left(), |row| {
                replica_strip(counts_of(row), most, Some(all.even_replicas))
            })
            .number("Replicas vs average %", |row| over_even(counts_of(row).replicas(), all.even_replicas))
            .help("How many more replicas it holds than the average of all brokers.")
            .drawn(BrokerColumn::LEADERS, count(ReplicaState::Leader))
            .number("Leaders vs average %", |row| {
                if row.broker.live {
                    over_even(counts_of(row).of(ReplicaState::Leader), all.even_leaders)
                } else {
                    values::none()
                }
            })
            .help("How many more partitions it leads than the average of the live brokers.")
            .number("Out of sync", count(ReplicaState::OutOfSync))
            .number("Offline", count(ReplicaState::Offline))
            .build()
    }

    fn topics(&self) -> Table {
        let page = self.page;
        let (selection, slice) = self.select("topic", TopicRow::trouble_first(&page.snapshot));
        let slice = ListSlice {
            all: slice.all,
            matching: slice.matching,
            rows: slice.rows.into_iter().map(TopicDistribution::new).collect(),
        };
        let table = (Table::fetched(page, "topic", selection, slice).title("Topics"))
            .note(if self.is_dense {
                "Trouble first. A tile counts replicas, and is stronger for more."
            } else {
                "Trouble first."
            })
            .drawn(TopicColumn::NAME, |topic| Span::text(topic.row.name).name().link(page.links.map_of(topic.row.name)))
            .text("State", |topic| state(&topic.row, page.at_most(1)))
            .empty("The cluster has no topic yet.");
        self.with_brokers(table, |topic, broker| {
            let Some(&counts) = topic.holdings.get(&broker) else {
                return topic.row.topic?.error.as_ref().map(Span::unknown);
            };
            Some(if self.is_dense {
                tile(counts, topic.most)
            } else {
                replica_strip(counts, topic.most, None).exact(Exact::Text(describe_counts(counts)))
            })
        })
    }

    fn partitions(&self, topic: TopicRow<'a>) -> Table {
        let (selection, slice) = self.select("partition", topic.partitions().collect());
        let table = (Table::fetched(self.page, "partition", selection, slice).title("Partitions"))
            .styled(PartitionColumn::PARTITION, |span| span.class("strong"))
            .text("State", |row| values::faults(row.faults().take(self.page.at_most(1))).collect::<Cell>());
        self.with_brokers(table, |row, broker| {
            let state = row.partition.state_on(broker)?;
            let span = replica(state);
            Some(if self.is_dense { span.title(state.label()) } else { span })
        })
    }

    /// The more brokers, the fewer rows.
    fn select<R: Row>(&self, noun: &str, rows: Vec<R>) -> (ListSelection, ListSlice<R>) {
        let (mut selection, _) = ListSelection::parse::<R>(&self.page.params, "");
        if self.page.params.get("size").is_none() {
            selection.size = (TILES_PER_PAGE / self.brokers.len().max(1)).clamp(MIN_ROWS, DEFAULT_SIZE);
        }
        let mut selection = Table::to_fetch(self.page, noun, selection);
        let slice = selection.apply_nearest(rows);
        (selection, slice)
    }

    fn with_brokers<R>(&self, mut table: TableBuilder<'_, R>, cell: impl Fn(&R, BrokerId) -> Option<Span>) -> Table {
        for broker in &self.brokers {
            let title = format!("Broker {}", broker.id);
            let (fault, level) = if !broker.live {
                (Some("down"), SeverityLevel::Critical)
            } else if self.page.snapshot.is_silent(broker) {
                (Some("not answering"), SeverityLevel::Warning)
            } else {
                (None, SeverityLevel::Fine)
            };
            let name = if self.is_dense { Span::text(broker.id).flag(level) } else { Span::text(&title) };
            let rack_name = broker.rack.as_ref().map(|rack| Span::text(rack).name().class("rack"));
            let badge = fault.filter(|_| !self.is_dense).map(|fault| Span::badge(fault, level));
            let heading = name.link(self.page.links.broker(broker.id)).and(rack_name.into_iter().chain(badge));
            // In a download, an empty value stands for an unknown one.
            let absent = || self.page.download.is_some().then(values::none);
            table = table.text(title, |row| Cell::from_iter(cell(row, broker.id).or_else(absent))).headed(heading);
        }
        table.build()
    }
}

/// The worst first.
pub fn state(row: &TopicRow<'_>, most: usize) -> Cell {
    values::topic_error(row.topic).into_iter().chain(values::faults(row.faults())).take(most).collect()
}

fn replica(state: ReplicaState) -> Span {
    Span::text(state.label()).class("replica").class(strip::class(state))
}

fn replica_strip(counts: ReplicaCounts, most: usize, even: Option<f64>) -> Span {
    Span::replicas(counts, most, even).title(describe_counts(counts)).exact(Exact::Text(counts.replicas().to_string()))
}

/// Stronger for more replicas, against the broker that holds the most.
fn tile(counts: ReplicaCounts, most: usize) -> Span {
    let shade = SHADES[(counts.replicas() * (SHADES.len() - 1)).checked_div(most).unwrap_or(0)];
    let worst = counts.counts().last().filter(|(state, _)| state.level() > SeverityLevel::Fine);
    Span::text(counts.replicas())
        .class(worst.map_or(shade, |(state, _)| strip::class(state)))
        .title(describe_counts(counts))
}

fn describe_counts(counts: ReplicaCounts) -> String {
    let count = |(state, count): (ReplicaState, usize)| match state.level() {
        SeverityLevel::Fine => format::count(count, state.label()),
        _ => format!("{} {}", format::integer(count), state.label()),
    };
    counts.counts().map(count).collect::<Vec<_>>().join(", ")
}

impl<'a> TopicDistribution<'a> {
    fn new(row: TopicRow<'a>) -> Self {
        let holdings = row.topic.map(Topic::holdings).unwrap_or_default();
        Self { row, most: holdings.values().map(ReplicaCounts::replicas).max().unwrap_or(0), holdings }
    }
}

shared_columns!(TopicDistribution<'a>, TopicRow<'a>, row);

impl Row for TopicDistribution<'_> {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.row.any_text(test)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        TopicRow::filters()
    }
}
