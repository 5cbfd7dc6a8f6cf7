//! What a plan does: its figures, its chart and its steps.

use cmak_engine::plans::{BrokerOutcome, PlanStep, RunOptions, RunnerStatus, StepStage, StoredPlan};
use cmak_model::{LoadKind, SeverityLevel};
use cmak_planner::PlannedLoad;

use super::{marked_chips, size};
use crate::features::plans::rows::{StepColumn, StepRow};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, LabeledValue, Span, Table};

pub fn figures(plan: &StoredPlan, orders: RunOptions) -> Vec<LabeledValue> {
    let draft = &plan.draft;
    let pace = orders
        .bytes_per_second
        .map_or("with no throttle".to_owned(), |rate| format!("at {}", format::throughput(rate)));
    let time = LabeledValue::new("Time", values::duration_or(draft.estimate(orders), "a size is not known"))
        .note(format!("at least, {pace}"));
    vec![
        LabeledValue::new("Moves", Span::integer(plan.heading.moves)).note("replicas to copy"),
        LabeledValue::new("To copy", size(plan.heading.bytes)),
        time,
        LabeledValue::new("Partitions", Span::integer(draft.plan.changes.len()))
            .note(format!("change replicas, in {}", format::count(draft.topics.len(), "topic"))),
        LabeledValue::new("Leader changes", Span::integer(draft.plan.leader_changes)).note("elected at the end"),
    ]
}

/// `None` for a plan that only moves replicas between log dirs.
pub fn chart(page: &ClusterPage, plan: &StoredPlan) -> Option<Table> {
    let brokers = plan.broker_outcomes(&page.snapshot);
    let bars = |of: fn(PlannedLoad) -> u64, words: fn(u64) -> String| {
        let largest =
            brokers.iter().map(|outcome| of(outcome.change.before).max(of(outcome.change.after))).max().unwrap_or(0);
        move |outcome: &&BrokerOutcome| Span::bars(of(outcome.change.before), of(outcome.change.after), largest, words)
    };
    let note = if plan.has_ended() {
        "The plan's topics before (upper bar) and after the steps that were done (lower bar)."
    } else {
        "The plan's topics before (upper bar) and after (lower bar)."
    };
    let table = Table::plain(page, "Brokers", &brokers)
        .note(note)
        .text("Broker", |broker| {
            let rack = broker.change.rack.as_ref().map(|rack| Span::text(rack).name().muted());
            let down = broker.is_down.then(|| Span::badge("down", SeverityLevel::Critical));
            let marks = rack.into_iter().chain(down).chain(drain_badge(plan, broker));
            values::broker(&page.links, broker.change.id).class("strong").and(marks)
        })
        .text("Replicas", bars(|load| load.replicas, format::integer))
        .text("Preferred leaders", bars(|load| load.leaders, format::integer))
        .text("Size", bars(|load| load.bytes, cmak_model::readable_bytes))
        .help("Of the replicas whose size is known.")
        .number("Receives", |broker| size(plan.heading.bytes.and(Some(broker.change.arriving.bytes))))
        .number("Holds now", |broker| values::integer_or(broker.replicas_now, "the cluster cannot be read"))
        .help("Its replicas of all topics, in the plan or not.");
    (!plan.draft.plan.is_empty() || plan.draft.dir_moves.is_empty()).then(|| table.build())
}

/// Each broker's disk and traffic, of all topics. `None` if neither was known, or the plan only changes log dirs.
pub fn load(page: &ClusterPage, plan: &StoredPlan) -> Option<Table> {
    let draft = &plan.draft;
    let brokers = plan.broker_outcomes(&page.snapshot);
    let traffic = |kind: LoadKind| {
        let largest =
            brokers.iter().filter_map(|broker| draft.traffic(&broker.change, kind)).flatten().max().unwrap_or(0);
        move |broker: &&BrokerOutcome| match draft.traffic(&broker.change, kind) {
            Some([before, after]) => Span::bars(before, after, largest, format::throughput),
            None => Span::unknown("the traffic had not been measured when the plan was made"),
        }
    };
    let table = Table::plain(page, "Load", &brokers)
        .note("All topics, in their busy hours.")
        .text("Broker", |broker| values::broker(&page.links, broker.change.id).class("strong"))
        .text("Disk used", |broker| match draft.disk_percent(&broker.change) {
            Some([before, after]) => Span::bars(before, after, 100, |percent| format!("{percent}%")),
            None => Span::unknown("the broker had not told the size of its volumes"),
        })
        .text("Bytes in", traffic(LoadKind::BytesIn))
        .help("What its replicas are written, as leader or follower.")
        .text("Bytes out", traffic(LoadKind::BytesOut))
        .help("What it sends to consumers and followers, as the preferred leader.");
    let is_known = !draft.known_traffic.is_empty() || !draft.disks.is_empty();
    (is_known && (!draft.plan.is_empty() || draft.dir_moves.is_empty())).then(|| table.build())
}

/// A broker is drained only while it holds nothing, whatever the plan was to do.
fn drain_badge(plan: &StoredPlan, broker: &BrokerOutcome) -> Option<Span> {
    let replicas = broker.replicas_now.filter(|_| broker.is_to_be_drained)?;
    Some(if replicas == 0 {
        Span::badge("drained", SeverityLevel::Fine)
    } else if plan.has_ended() {
        Span::badge("not drained", SeverityLevel::Warning)
    } else if replicas as u64 > broker.change.before.replicas {
        Span::badge("keeps other topics", SeverityLevel::Warning)
    } else {
        Span::badge("to be drained", SeverityLevel::Notice)
    })
}

pub fn steps(page: &ClusterPage, plan: &StoredPlan, activity: &RunnerStatus) -> Table {
    let place = |broker, dir: Option<&str>| {
        Span::text(broker)
            .class("chip")
            .and([dir.map_or_else(|| Span::text("a dir of its choice").muted(), |dir| Span::text(dir).code().name())])
    };
    let table = Table::main(page, "step", StepRow::all(plan, activity))
        .title("Steps")
        .stacked()
        .drawn(StepColumn::TOPIC, |row| values::topic(&page.links, row.step.topic()))
        .number("Partition", |row| Span::text(row.step.partition()))
        .text("Before", |row| match row.step {
            PlanStep::Brokers(change) => marked_chips(&change.before, |id| !change.after.contains(id), "removing"),
            PlanStep::Dir(dir_move) => place(dir_move.broker, dir_move.from.as_deref()),
        })
        .text("After", |row| match row.step {
            PlanStep::Brokers(change) => marked_chips(&change.after, |id| !change.before.contains(id), "adding"),
            PlanStep::Dir(dir_move) => place(dir_move.broker, Some(&dir_move.to)),
        })
        .drawn(StepColumn::BYTES, |row| size(row.step.bytes()))
        .empty("Nothing needs to move.");
    if plan.run.is_some() { table.drawn(StepColumn::STAGE, stage).build() } else { table.build() }
}

fn stage(row: &StepRow<'_>) -> Cell {
    let stage = match (row.stage, row.percent) {
        (_, Some(percent)) => Span::progress(percent),
        (StepStage::Done, _) => Span::badge(row.stage.label(), SeverityLevel::Fine),
        (StepStage::Failed, _) => Span::badge(row.stage.label(), SeverityLevel::Critical),
        _ => Span::badge(
            row.stage.label(),
            if row.detail.is_some() { SeverityLevel::Warning } else { SeverityLevel::Notice },
        ),
    };
    stage.and(row.detail.as_ref().map(|detail| Span::text(detail).muted().class("wrap")))
}
