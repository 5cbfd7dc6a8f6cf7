//! The list of partitions.

use axum::response::Response;
use axum::routing::get;
use cmak_model::PollSource;

use super::TAB;
use super::rows::{PartitionColumn, PartitionRow, chosen_broker};
use crate::app::Error;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Span, Table, TablesPage};
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().cluster_page("/partitions", get(show))
}

async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, partitions(&page))
}

fn partitions(page: &ClusterPage) -> Result<TablesPage, Error> {
    let broker = chosen_broker(&page.params)?;
    let title = broker.map_or_else(|| TAB.label.to_owned(), |id| format!("Partitions on broker {id}"));
    let shell = page.shell(TAB, &title).showing(
        &page.snapshot,
        &[PollSource::Metadata],
        &[PollSource::LogDirs, PollSource::Load],
    );
    let table = Table::main(page, "partition", PartitionRow::all(&page.snapshot, page.metadata()?, broker))
        .drawn(PartitionColumn::TOPIC, |row| values::topic(&page.links, &row.topic.name))
        .column(PartitionColumn::PARTITION)
        .drawn(PartitionColumn::LEADER, |row| {
            row.partition.leader.map_or_else(|| Span::unknown("it is offline"), |id| values::broker(&page.links, id))
        })
        .text("Replicas", |row| values::chips(row.partition.replicas.iter().copied()))
        .column(PartitionColumn::BYTES)
        .column(PartitionColumn::BYTES_IN)
        .column(PartitionColumn::BYTES_OUT)
        .optional(|table| table.column(PartitionColumn::BUSY_IN).column(PartitionColumn::BUSY_OUT))
        .empty("There are no partitions.");
    Ok(TablesPage { shell, tables: vec![table.build()] })
}
