//! The few figures to look at first: traffic, the worst lag, the busiest broker, the fullest disk and running jobs.

use cmak_model::{ClusterHighlights, MeterKind, SeverityLevel, readable_bytes, readable_duration};

use super::facts::GROUPS_NOT_POLLED;
use crate::features::jmx_metrics::panels;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, JobSource, RunningJob, Span};

pub struct Highlight {
    pub label: &'static str,
    pub value: Cell,
    /// Whose figure it is, and what qualifies it.
    pub note: Cell,
}

#[derive(Default)]
pub struct Jobs {
    pub running: Vec<RunningJob>,
    /// Why there may be more.
    doubt: Option<String>,
}

/// A value and its note.
type Figure = (Cell, Cell);

impl Jobs {
    pub fn of(page: &ClusterPage) -> Self {
        let doubt = page.app.state_error().map(|_| "the state in ZooKeeper cannot be read".to_owned());
        let mut jobs = Self { doubt, ..Self::default() };
        for source in inventory::iter::<JobSource> {
            match (source.0)(page) {
                Ok(running) => jobs.running.extend(running),
                Err(cause) => jobs.doubt = Some(cause),
            }
        }
        jobs
    }
}

pub fn of(page: &ClusterPage, jobs: &Jobs) -> Vec<Highlight> {
    let highlights = ClusterHighlights::of(&page.snapshot);
    let figures = [
        ("Messages/s", traffic(page, &highlights)),
        ("Worst lag", worst_lag(page, &highlights)),
        ("Busiest broker", busiest_broker(page, &highlights)),
        ("Fullest disk", fullest_disk(page)),
        ("Running jobs", running_jobs(jobs)),
    ];
    figures.into_iter().map(|(label, (value, note))| Highlight { label, value, note }).collect()
}

fn traffic(page: &ClusterPage, highlights: &ClusterHighlights) -> Figure {
    if page.snapshot.offsets.data.is_none() {
        return unknown(values::NOT_READ);
    }
    let rate = values::summed_rate(highlights.message_rate, highlights.partitions, highlights.partitions_without_rate);
    if !page.handle.config.jmx.enabled {
        return (rate.into(), Span::text("written to all topics").into());
    }
    let bytes = |kind: MeterKind| panels::rate(page, kind, |metrics| metrics.of_cluster(kind));
    let note = vec![bytes(MeterKind::BytesIn), Span::text("in,"), bytes(MeterKind::BytesOut), Span::text("out")];
    (rate.into(), Cell(note))
}

fn worst_lag(page: &ClusterPage, highlights: &ClusterHighlights) -> Figure {
    if !page.handle.config.poll_consumers {
        return unknown(GROUPS_NOT_POLLED);
    }
    let Some(offsets) = page.snapshot.offsets.get() else { return unknown(values::NOT_READ) };
    let doubt = match highlights.groups_with_unknown_lag {
        0 => offsets.group_count().missing.map(|_| "some groups cannot be read".to_owned()),
        groups => Some(format!("the lag of {} is unknown", format::count(groups, "group"))),
    };
    let worst = highlights.worst_lag.as_ref().and_then(|(store, id)| offsets.group(*store, id));
    let Some(group) = worst.filter(|group| group.total.sum > 0) else {
        return match doubt {
            Some(doubt) => unknown(&doubt),
            None if worst.is_some() => (Span::integer(0).into(), Span::text("no group is behind").into()),
            None => (values::none().into(), Span::text("no group has a known lag").into()),
        };
    };
    let name = Span::text(values::group_name(&group.report.id)).name().link(page.links.group_of(&group.report, None));
    let age = group.time_lag.map(|lag| {
        let bound = if lag.at_least { "at least " } else { "" };
        format!("{bound}{} behind", readable_duration(lag.age))
    });
    (values::total_lag(group, group.total), name.and(age.into_iter().chain(doubt).map(line)))
}

fn busiest_broker(page: &ClusterPage, highlights: &ClusterHighlights) -> Figure {
    let is_partial = highlights.partitions_without_rate > 0;
    match highlights.busiest_leader {
        Some((id, rate)) => {
            let load = Span::text(format!("{} messages/s as leader", format::rate(rate)));
            let doubt = is_partial.then(|| line("some partitions have no rate".to_owned()));
            (Span::text(format!("Broker {id}")).link(page.links.broker(id)).into(), load.and(doubt))
        }
        None if page.snapshot.offsets.data.is_none() => unknown(values::NOT_READ),
        None if is_partial => unknown("some partitions have no rate"),
        None => (values::none().into(), Span::text("nothing is being written").into()),
    }
}

fn fullest_disk(page: &ClusterPage) -> Figure {
    let part = &page.snapshot.log_dirs;
    let Some(log_dirs) = part.get() else { return unknown("the log dirs are not known") };
    let dirs = log_dirs.brokers.iter().flat_map(|(&id, dirs)| dirs.iter().map(move |dir| (id, dir)));
    let measured = dirs.filter_map(|(id, dir)| Some((dir.used_percent()?, id, dir.usable_bytes?)));
    let Some((percent, id, free)) = measured.max_by_key(|&(percent, ..)| percent) else {
        return unknown("no broker reports its disk's size, which takes Kafka 3.3");
    };
    let limits = &page.app.settings().findings;
    let level = match percent {
        _ if percent >= limits.disk_critical_percent => SeverityLevel::Critical,
        _ if percent >= limits.disk_warning_percent => SeverityLevel::Warning,
        _ => SeverityLevel::Fine,
    };
    let doubt = match (&part.freshness.failure, part.freshness.problems.is_empty()) {
        (Some(_), _) => Some("as last seen"),
        (None, false) => Some("some disks cannot be read"),
        (None, true) => None,
    };
    let remarks = [format!("{} free", readable_bytes(free))].into_iter().chain(doubt.map(str::to_owned));
    let broker = Span::text(format!("Broker {id}")).link(page.links.broker(id));
    (Span::text(format!("{percent}%")).flag(level).into(), broker.and(remarks.map(line)))
}

fn running_jobs(jobs: &Jobs) -> Figure {
    match (jobs.running.len(), &jobs.doubt) {
        (0, Some(doubt)) => unknown(doubt),
        (0, None) => (values::none().into(), Cell::default()),
        (count, Some(doubt)) => (Span::integer(count).at_least().into(), Span::text(doubt).into()),
        (count, None) => (Span::integer(count).link("#jobs".to_owned()).into(), Cell::default()),
    }
}

fn unknown(reason: &str) -> Figure {
    (Span::unknown(reason).into(), Span::text(reason).into())
}

fn line(text: String) -> Span {
    Span::text(text).class("line")
}
