//! The parts of pages that show JMX metrics.

use askama::Template;
use cmak_model::{
    BrokerId, Cause, CpuLoad, Meter, MeterKind, MeterReading, Metrics, MetricsScope, ResourceScope, SeverityLevel,
    Topic,
};

use super::charts::MetricsCharts;
use crate::access::{Need, UPDATE_CLUSTER};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Exact, LabeledValue, Shell, Span, Table};

pub const ONE_MINUTE: &str = "The one-minute rate, from JMX.";

/// The metrics of a cluster, a broker or a topic: their table and their charts.
#[derive(Default, Template)]
#[template(path = "jmx_metrics/panel.html")]
pub struct MetricsPanel {
    /// `None` while JMX is off.
    table: Option<Table>,
    /// Where JMX can be turned on.
    settings: Option<String>,
    stats: Vec<LabeledValue>,
    /// Each broker's part in a topic's traffic.
    by_broker: Option<Table>,
    charts: Option<MetricsCharts>,
}

impl MetricsPanel {
    pub fn new(page: &ClusterPage, shell: &Shell, scope: MetricsScope<'_>) -> Self {
        if !page.handle.config.jmx.enabled {
            let may_update = page.app.allows(Need::Command(UPDATE_CLUSTER, page.name(), &ResourceScope::Cluster));
            let editable = may_update && !page.handle.declared;
            return Self { settings: editable.then(|| page.urls.update_cluster(page.name())), ..Self::default() };
        }
        let stats = match scope {
            MetricsScope::Broker(id) => vec![
                LabeledValue::new("Share of messages", share(page, id, MeterKind::MessagesIn))
                    .note("of the cluster's, in a minute"),
                LabeledValue::new("Share of bytes in", share(page, id, MeterKind::BytesIn)),
                LabeledValue::new("Share of bytes out", share(page, id, MeterKind::BytesOut)),
                LabeledValue::new("Process CPU", load(page, id, |cpu| cpu.process)).note("of all cores"),
                LabeledValue::new("System CPU", load(page, id, |cpu| cpu.system)),
            ],
            _ => Vec::new(),
        };
        let by_broker = match scope {
            MetricsScope::Topic(topic) => Some(topic_traffic(page, topic)),
            _ => None,
        };
        let charts = metrics(page).ok().and_then(|metrics| MetricsCharts::new(page, &metrics.history, scope));
        Self { table: Some(meters(page, shell, scope)), settings: None, stats, by_broker, charts }
    }
}

/// The long-term load of each live broker, to choose brokers by. `None` while JMX is off.
pub fn lasting_load(page: &ClusterPage) -> Option<Table> {
    let live = page.snapshot.brokers().into_iter().filter(|broker| broker.live).map(|broker| broker.id);
    let mut table = Table::plain(page, "Load by broker", live)
        .note("Rates over 15 minutes, and the mean since the broker started.")
        .text("Broker", |&id| values::broker(&page.links, id));
    for kind in MeterKind::TRAFFIC {
        table = table.number(label(kind), |&id| {
            let reading = read(page, |metrics| metrics.of_broker(id, kind));
            let mean = reading.meter().map(|meter| Span::text(format!("({})", per_second(kind, meter.mean))).muted());
            figure(&reading, |meter| rate_of(kind, meter.fifteen_minutes)).and(mean)
        });
    }
    let table = table
        .number("Process CPU", |&id| load(page, id, |cpu| cpu.process))
        .number("System CPU", |&id| load(page, id, |cpu| cpu.system));
    page.handle.config.jmx.enabled.then(|| table.build())
}

/// The one-minute rate of what `pick` finds.
pub fn rate(page: &ClusterPage, kind: MeterKind, pick: impl FnOnce(&Metrics) -> MeterReading) -> Span {
    figure(&read(page, pick), |meter| rate_of(kind, meter.one_minute))
}

/// How old the sizes are, which on old brokers come from JMX, or why there are none.
pub fn sizes_note(page: &ClusterPage, shell: &Shell) -> String {
    match (page.snapshot.sizes_read_at(), &page.snapshot.log_dirs.freshness.unsupported) {
        (None, Some(why)) => why.to_string(),
        (at, _) => format!("Sizes {}.", shell.read_ago(at)),
    }
}

fn meters(page: &ClusterPage, shell: &Shell, scope: MetricsScope<'_>) -> Table {
    let readings = MeterKind::ALL.map(|kind| (kind, read(page, |metrics| metrics.of(scope, kind))));
    let (title, read_at) = match (scope, page.snapshot.metrics.get()) {
        (MetricsScope::Cluster, _) => ("Metrics of all brokers", page.snapshot.metrics.freshness.read_at),
        (MetricsScope::Broker(id), all) => ("Metrics", all.and_then(|all| Some(all.broker(id).ok()?.read_at))),
        (MetricsScope::Topic(topic), all) => ("Metrics", all.and_then(|all| all.topic_read_at(topic))),
    };
    let table = match &readings[0].1 {
        MeterReading::Unknown(cause) => Table::plain(page, title, []).empty(format!("Unknown: {cause}.")),
        partial @ MeterReading::AtLeast(..) => Table::plain(page, title, &readings).note(format!(
            "The sums lack {}. From JMX, {}.",
            partial.lacking(),
            shell.read_ago(read_at)
        )),
        _ => Table::plain(page, title, &readings).note(format!("From JMX, {}.", shell.read_ago(read_at))),
    };
    let rate = |pick: fn(Meter) -> f64| {
        move |(kind, reading): &&(MeterKind, MeterReading)| figure(reading, |meter| rate_of(*kind, pick(meter)))
    };
    table
        .text("Rate", |(kind, _)| Span::text(label(*kind)))
        .number("Mean", rate(|meter| meter.mean))
        .help("Since each broker began to count.")
        .number("1 min", rate(|meter| meter.one_minute))
        .number("5 min", rate(|meter| meter.five_minutes))
        .number("15 min", rate(|meter| meter.fifteen_minutes))
        .number("Count", |(_, reading)| figure(reading, |meter| Span::integer(meter.count)))
        .help("A broker counts from zero when it starts.")
        .build()
}

fn topic_traffic(page: &ClusterPage, topic: &Topic) -> Table {
    let mut table = Table::plain(page, "Traffic by broker", topic.shares().into_iter().map(|share| share.broker))
        .text("Broker", |&id| values::broker(&page.links, id));
    for kind in MeterKind::TRAFFIC {
        let part = |&id: &BrokerId| rate(page, kind, |metrics| metrics.of_topic_on(topic, id, kind));
        table = table.number(label(kind), part).help(ONE_MINUTE);
    }
    table.build()
}

pub fn metrics(page: &ClusterPage) -> Result<&Metrics, Cause> {
    page.snapshot.jmx(&page.handle.config.jmx)
}

fn read(page: &ClusterPage, pick: impl FnOnce(&Metrics) -> MeterReading) -> MeterReading {
    metrics(page).map_or_else(MeterReading::Unknown, pick)
}

fn figure(reading: &MeterReading, span: impl Fn(Meter) -> Span) -> Span {
    match reading {
        MeterReading::Known(meter) => span(*meter),
        MeterReading::AtLeast(meter, _) => span(*meter)
            .flag(SeverityLevel::Warning)
            .partial(format!("At least this much: it lacks {}", reading.lacking())),
        MeterReading::NoTraffic => {
            Span::text("no traffic").muted().title("The brokers answer, and have had nothing of this to count.")
        }
        MeterReading::Unknown(cause) => Span::unknown(cause),
    }
}

/// A broker's part of the cluster's one-minute rate.
pub fn share(page: &ClusterPage, id: BrokerId, kind: MeterKind) -> Cell {
    let share = metrics(page).and_then(|metrics| metrics.share(id, kind));
    share.map_or_else(Span::unknown, |percent| Span::text(format!("{percent:.3}%"))).into()
}

pub fn load(page: &ClusterPage, id: BrokerId, pick: fn(CpuLoad) -> Option<f64>) -> Span {
    let broker = metrics(page).and_then(|metrics| metrics.broker(id));
    broker.map_or_else(Span::unknown, |broker| {
        values::text_or(pick(broker.cpu).map(format::load), "the JVM does not say")
    })
}

fn rate_of(kind: MeterKind, rate: f64) -> Span {
    Span::text(per_second(kind, rate)).exact(if counts_bytes(kind) {
        Exact::BytesPerSecond(rate)
    } else {
        Exact::PerSecond(rate)
    })
}

fn per_second(kind: MeterKind, rate: f64) -> String {
    if counts_bytes(kind) { format::byte_rate(rate) } else { format!("{}/s", format::rate(rate)) }
}

fn counts_bytes(kind: MeterKind) -> bool {
    matches!(kind, MeterKind::BytesIn | MeterKind::BytesOut | MeterKind::BytesRejected)
}

fn label(kind: MeterKind) -> &'static str {
    match kind {
        MeterKind::MessagesIn => "Messages in",
        MeterKind::BytesIn => "Bytes in",
        MeterKind::BytesOut => "Bytes out",
        MeterKind::BytesRejected => "Bytes rejected",
        MeterKind::FailedFetches => "Failed fetch requests",
        MeterKind::FailedProduces => "Failed produce requests",
    }
}
