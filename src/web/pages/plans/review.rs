//! What a plan does: its figures, its chart and its steps.

use super::{marked_chips, size};
use crate::app::{Activity, BrokerChange, Load, Stage, Step, StoredPlan};
use crate::model::Level;
use crate::web::pages::context::ClusterPage;
use crate::web::pages::parts::{Cell, Fact, Span, Table, format, values};
use crate::web::rows::StepRow;

pub fn figures(plan: &StoredPlan, bytes_per_second: Option<u64>) -> Vec<Fact> {
    let draft = &plan.draft;
    let time = match bytes_per_second {
        None => {
            Fact::new("Time", Span::unknown("without a throttle, the network and the disks decide")).note("no throttle")
        }
        Some(rate) => Fact::new("Time", values::duration_or(draft.estimate(rate), "a size is not known"))
            .note(format!("at least, at {}", format::throughput(rate))),
    };
    vec![
        Fact::new("Moves", Span::integer(plan.heading.moves)).note("replicas to copy"),
        Fact::new("To copy", size(plan.heading.bytes)),
        time,
        Fact::new("Partitions", Span::integer(draft.plan.changes.len()))
            .note(format!("change replicas, in {}", format::count(draft.topics.len(), "topic"))),
        Fact::new("Leader changes", Span::integer(draft.plan.leader_changes)).note("elected at the end"),
    ]
}

/// `None` for a plan that only moves replicas between log dirs.
pub fn chart(page: &ClusterPage, plan: &StoredPlan) -> Option<Table> {
    let brokers = &plan.draft.plan.brokers;
    let bars = |of: fn(Load) -> u64, words: fn(u64) -> String| {
        let largest = brokers.iter().map(|broker| of(broker.before).max(of(broker.after))).max().unwrap_or(0);
        move |broker: &&BrokerChange| Span::bars(of(broker.before), of(broker.after), largest, words)
    };
    let table = Table::plain(page, "Brokers", brokers)
        .note("The plan's topics before (upper bar) and after (lower bar).")
        .text("Broker", "", |broker| {
            let drained = (broker.after.replicas == 0 && broker.before.replicas > 0)
                .then(|| Span::badge("drained", Level::Notice));
            let rack = broker.rack.as_ref().map(|rack| Span::text(rack).name().muted());
            values::broker(&page.links, broker.id).class("strong").and(rack.into_iter().chain(drained))
        })
        .text("Replicas", "", bars(|load| load.replicas, format::integer))
        .text("Preferred leaders", "", bars(|load| load.leaders, format::integer))
        .text("Size", "", bars(|load| load.bytes, format::bytes))
        .help("Of the replicas whose size is known.")
        .number("Receives", "", |broker| size(plan.heading.bytes.and(Some(broker.arriving.bytes))));
    (!plan.draft.plan.is_empty() || plan.draft.dir_moves.is_empty()).then(|| table.build())
}

pub fn steps(page: &ClusterPage, plan: &StoredPlan, activity: &Activity) -> Table {
    let place = |broker, dir: Option<&str>| {
        Span::text(broker)
            .class("chip")
            .and([dir.map_or_else(|| Span::text("a dir of its choice").muted(), |dir| Span::text(dir).code().name())])
    };
    let table = Table::main(page, "step", StepRow::all(plan, activity))
        .title("Steps")
        .text("Topic", "topic", |row| values::topic(&page.links, row.step.topic()))
        .number("Partition", "", |row| Span::text(row.step.partition()))
        .text("Before", "", |row| match row.step {
            Step::Brokers(change) => marked_chips(&change.before, |id| !change.after.contains(id), "removing"),
            Step::Dir(it) => place(it.broker, it.from.as_deref()),
        })
        .text("After", "", |row| match row.step {
            Step::Brokers(change) => marked_chips(&change.after, |id| !change.before.contains(id), "adding"),
            Step::Dir(it) => place(it.broker, Some(&it.to)),
        })
        .number("To copy", "bytes", |row| size(row.step.bytes()))
        .empty("Nothing needs to move.");
    if plan.run.is_some() { table.text("Stage", "stage", stage).build() } else { table.build() }
}

fn stage(row: &StepRow<'_>) -> Cell {
    let stage = match (row.stage, row.percent) {
        (_, Some(percent)) => Span::progress(percent),
        (Stage::Done, _) => Span::badge(row.stage.label(), Level::Fine),
        (Stage::Failed, _) => Span::badge(row.stage.label(), Level::Critical),
        _ => Span::badge(row.stage.label(), if row.detail.is_some() { Level::Warning } else { Level::Notice }),
    };
    stage.and(row.detail.as_ref().map(|detail| Span::text(detail).muted().class("wrap")))
}
