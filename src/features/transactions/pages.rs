//! Open and hanging transactions, and the form that aborts a hanging one.

use std::time::SystemTime;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{
    Feature, HangingStatus, OpenTransaction, PartitionId, PollSource, SeverityLevel, StrandedTransaction, Transactions,
    readable_duration,
};

use super::commands::AbortTransaction;
use super::operations::TransactionRef;
use super::rows::{OpenColumn, StrandedColumn, held_back};
use crate::app::Error;
use crate::ui::parts::{format, values};
use crate::ui::{
    Cell, ClusterPage, Exact, Form, LabeledValue, Link, Shell, Span, Tab, Table, TablesPage, applied, done, render,
};
use crate::web::routes::Routes;

/// How many of a transaction's topics its row names.
const TOPICS_SHOWN: usize = 2;

#[derive(Template)]
#[template(path = "transactions/abort_transaction.html")]
struct AbortForm<'a> {
    shell: Shell,
    form: Form,
    cancel: String,
    cluster: &'a str,
    partition: String,
    facts: Vec<LabeledValue>,
}

impl AbortForm<'_> {
    fn prompt(&self) -> String {
        format!("Type {} to confirm", self.partition)
    }
}

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/transactions", get(list))
        .needs_to_read_and_write(Feature::ReadTransactions, Feature::TransactionManager)
        .cluster_page("/transactions/abort", get(abort).post(abort))
        .needs(Feature::TransactionManager)
}

async fn list(page: ClusterPage) -> Response {
    let view = page.handle.require(&page.snapshot.transactions).map(|all| TablesPage {
        shell: page.shell(Tab::CONSUMERS, "Transactions").showing(&page.snapshot, &[PollSource::Transactions], &[]),
        tables: vec![stranded_table(&page, all), open_table(&page, all)],
    });
    page.respond(Tab::CONSUMERS, view)
}

/// An empty list says no more than the poll could see.
fn empty_message(page: &ClusterPage, if_complete: &'static str) -> &'static str {
    if page.snapshot.transactions.freshness.problems.is_empty() { if_complete } else { "None in what could be read." }
}

fn stranded_table(page: &ClusterPage, all: &Transactions) -> Table {
    let table = Table::section(page, "Hanging", "partition", &all.stranded)
        .note("A partition waits for these, and no coordinator is known to have them.")
        .drawn(StrandedColumn::TOPIC, |row| values::topic(&page.links, &row.write.partition.topic))
        .number("Partition", |row| Span::text(row.write.partition.partition))
        .drawn(StrandedColumn::VERDICT, |row| verdict(&row.verdict, all))
        .drawn(StrandedColumn::AGE, |row| ago(page, row.write.last_write))
        .number("Start offset", |row| Span::integer(row.write.start_offset))
        .help("Consumers with read_committed get no further, and compaction stops there.")
        .number("Held back", |row| held(page, row))
        .help("The offsets from there to the partition's end.")
        .text("Transactional id", |row| transactional_id(row))
        .drawn(StrandedColumn::PRODUCER, |row| producer(row.write.producer_id, row.write.producer_epoch))
        .empty(empty_message(page, "No transaction is hanging."));
    if !page.offers::<AbortTransaction>() {
        return table.build();
    }
    let action = |row: &&StrandedTransaction| {
        let url = page.links.abort(row.write.key());
        Cell::from_iter((row.verdict == HangingStatus::Hanging).then(|| Span::text("Abort…").link(url)))
    };
    table.text("Action", action).build()
}

fn open_table(page: &ClusterPage, all: &Transactions) -> Table {
    let read_at = page.snapshot.transactions.freshness.read_at.unwrap_or(page.now);
    Table::section(page, "Open", "transaction", &all.open)
        .note("Their coordinators will commit or abort them.")
        .styled(OpenColumn::ID, Span::name)
        .drawn(OpenColumn::STATE, |row| {
            Span::badge(&row.state, if &*row.state == "Ongoing" { SeverityLevel::Fine } else { SeverityLevel::Notice })
        })
        .drawn(OpenColumn::AGE, |row| match row.age(read_at) {
            Some(age) if age > row.timeout => {
                Span::duration(age).flag(SeverityLevel::Warning).title("It has outlasted its timeout.")
            }
            age => values::duration_or(age, "its coordinator gives no start"),
        })
        .column(OpenColumn::TIMEOUT)
        .text("Topics", |row| topics(page, row))
        .column(OpenColumn::PARTITIONS)
        .drawn(OpenColumn::PRODUCER, |row| producer(row.producer_id, row.producer_epoch.into()))
        .drawn(OpenColumn::COORDINATOR, |row| values::broker(&page.links, row.coordinator))
        .empty(empty_message(page, "No transaction is open."))
        .build()
}

fn verdict(verdict: &HangingStatus, all: &Transactions) -> Span {
    let (level, why) = match verdict {
        HangingStatus::Hanging => (SeverityLevel::Critical, "Nothing will end it but an abort.".to_owned()),
        HangingStatus::Suspect => (
            SeverityLevel::Warning,
            format!("It counts as hanging {} after its last write.", readable_duration(all.max_timeout)),
        ),
        HangingStatus::Unknown(cause) => {
            (SeverityLevel::Warning, format!("A coordinator may have it after all: {cause}."))
        }
    };
    Span::badge(verdict.label(), level).title(why)
}

fn ago(page: &ClusterPage, at: Option<SystemTime>) -> Span {
    let Some(at) = at else { return Span::unknown("its records have no timestamp") };
    let text = page.now.duration_since(at).map(|age| format!("{} ago", readable_duration(age)));
    Span::text(text.unwrap_or_else(|_| format::time(at))).title(format::time(at)).exact(Exact::Text(format::utc(at)))
}

fn held(page: &ClusterPage, row: &StrandedTransaction) -> Span {
    values::integer_or(held_back(&page.snapshot, row), "the partition's end has not been read since")
}

fn transactional_id(row: &StrandedTransaction) -> Span {
    values::text_or(row.transactional_id.as_deref(), "no coordinator names the producer").name()
}

fn producer(id: i64, epoch: i32) -> Cell {
    Span::text(id).and([Span::text(format!("epoch {epoch}")).muted()])
}

fn topics(page: &ClusterPage, open: &OpenTransaction) -> Cell {
    let named = open.partitions.iter().take(page.at_most(TOPICS_SHOWN));
    let named = named.map(|(topic, _)| values::topic(&page.links, topic).class("short").class("item"));
    let more = open.partitions.len().saturating_sub(page.at_most(TOPICS_SHOWN));
    named.chain((more > 0).then(|| Span::text(format!("and {more} more")).muted())).collect()
}

/// Shows the form for a GET, and aborts for a POST. The transaction is named in the URL.
async fn abort(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<AbortTransaction>(Tab::CONSUMERS) {
        return refusal;
    }
    let Some(target) = target(&page) else {
        return page.bad_request("This needs a topic, and whole numbers for partition, producerId and startOffset.");
    };
    let list = page.links.path("/transactions");
    let partition = target.partition.to_string();
    let shell = page.shell(Tab::CONSUMERS, "Abort transaction").under("Transactions", list.clone());
    let known = page.snapshot.transactions.get().and_then(|all| all.hanging().find(|row| target.matches(&row.write)));
    if page.repeatable {
        if known.is_none() {
            let text = format!("No such transaction is known to be hanging in {partition}.");
            return page.fail(Tab::CONSUMERS, &Error::NotFound(text));
        }
    } else {
        form.require_same("confirm", &partition);
        if form.is_valid() {
            let cluster = page.name().to_owned();
            let confirm = form.value("confirm").to_owned();
            match page.execute(AbortTransaction { cluster, target: target.clone(), confirm }).await {
                Ok(outcome) => {
                    let message = applied(outcome, format!("The transaction in {partition} is aborted."));
                    return done(shell, message, vec![Link::new("All transactions", list)]);
                }
                Err(error) => form.fail(&error),
            }
        }
    }
    let mut facts = vec![
        LabeledValue::new("Producer", Span::text(target.producer_id)),
        LabeledValue::new("Start offset", Span::integer(target.start_offset)),
    ];
    facts.extend(known.into_iter().flat_map(|row| {
        [
            LabeledValue::new("Transactional id", transactional_id(row)),
            LabeledValue::new("Last write", ago(&page, row.write.last_write)),
            LabeledValue::new("Offsets held back", held(&page, row)),
        ]
    }));
    let view = AbortForm { shell, form, cancel: list, cluster: page.name(), partition, facts };
    render(view.form.status(), &view)
}

fn target(page: &ClusterPage) -> Option<TransactionRef> {
    let get = |name| page.params.get(name);
    Some(TransactionRef {
        partition: PartitionId::new(get("topic")?, get("partition")?.parse().ok()?),
        producer_id: get("producerId")?.parse().ok()?,
        start_offset: get("startOffset")?.parse().ok()?,
    })
}
