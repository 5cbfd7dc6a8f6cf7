//! A topic's Partitions tab.

use cmak_model::{BrokerId, TopicFault};

use crate::features::topics::cells;
use crate::features::topics::rows::{PartitionColumn, PartitionRow, TopicRow};
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Span, Table};

pub fn table(page: &ClusterPage, row: TopicRow<'_>) -> Table {
    Table::main(page, "partition", row.partitions())
        .styled(PartitionColumn::PARTITION, |span| span.class("strong"))
        .drawn(PartitionColumn::LEADER, |row| {
            row.partition.leader.map_or_else(values::none, |id| values::broker(&page.links, id))
        })
        .text("Replicas", |row| replicas(row, &row.partition.replicas))
        .help("The first is the preferred leader.")
        .drawn(PartitionColumn::ISR, |row| {
            if row.partition.isr.is_empty() { values::none().into() } else { replicas(row, &row.partition.isr) }
        })
        .text("State", |row| {
            let offline = row.partition.is_offline();
            let faults: Cell =
                values::faults(row.faults().filter(|&fault| !offline || fault != TopicFault::UnderReplicated))
                    .collect();
            if faults.0.is_empty() { Span::text("in sync").muted().into() } else { faults }
        })
        .drawn(PartitionColumn::END, |row| match row.end().map(|end| &end.end) {
            Some(end) => end.as_ref().map_or_else(Span::unknown, |end| Span::integer(end.offset)),
            None => Span::unknown(values::NOT_READ),
        })
        .column(PartitionColumn::RATE)
        .drawn(PartitionColumn::SIZE, |row| cells::log_size(row.bytes(), row.snapshot.is_tiered(&row.topic.name)))
        .title("Partitions")
        .build()
}

/// Each replica's state shows in its outline and its sign as well as in its colour.
fn replicas(row: &PartitionRow<'_>, ids: &[BrokerId]) -> Cell {
    let moving = row.reassignment();
    let silent = row.snapshot.silent_brokers();
    let chip = |id: &BrokerId| {
        let chip = Span::text(id).class("chip");
        match moving {
            _ if row.partition.offline.contains(id) => chip.class("dead").caveat("Offline"),
            Some(moving) if moving.adding.contains(id) => chip.class("adding").caveat("Being added"),
            Some(moving) if moving.removing.contains(id) => chip.class("removing").caveat("Being removed"),
            _ if !row.partition.isr.contains(id) => chip.class("behind").caveat("Not in sync"),
            _ if silent.contains(id) => chip.class("behind").caveat("Not answering"),
            _ => chip,
        }
    };
    ids.iter().map(chip).collect()
}
