//! Changes to groups' offsets: one change, to be applied or undone, and the list of those that were made.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use cmak_model::{OffsetChange, OffsetChangeKind, OffsetMove, OffsetStorage, OutOfRange, SeverityLevel};
use cmak_store::{OffsetChangeRecord, OffsetChangeState, StoredOffsetChange};
use jiff::Timestamp;

use crate::app::Error;
use crate::features::offsets::commands::{ApplyOffsets, PreviewOffsets};
use crate::features::offsets::reads::read_offset_change;
use crate::features::offsets::views::{ChangeColumn, find_changes, storage_badge};
use crate::ui::forms::in_zone_and_utc;
use crate::ui::parts::{format, values};
use crate::ui::{
    Cell, ClusterPage, Form, LabeledValue, Link, Notice, Shell, Span, Tab, Table, TableBuilder, TablesPage, applied,
    done, render,
};
use crate::web::column::{Value, columns};
use crate::web::list::Row;
use crate::web::zone;

#[derive(Template)]
#[template(path = "offsets/offset_change.html")]
struct OffsetChangePage {
    shell: Shell,
    form: Form,
    stats: Vec<LabeledValue>,
    moves: Table,
    /// The value and the label of the one button, if there is anything to do.
    step: Option<(&'static str, &'static str)>,
    back: String,
}

pub async fn list(page: ClusterPage) -> Response {
    let records = find_changes(&page.app, page.name(), None, page.params.get("group")).await;
    let view = |records| TablesPage {
        shell: page.shell(Tab::CONSUMERS, "Offset changes").help("offsets"),
        tables: vec![changes_table(&page, records).build()],
    };
    page.respond(Tab::CONSUMERS, records.map(view))
}

pub async fn show(page: ClusterPage) -> Response {
    draw(&page, Form::default()).await
}

pub async fn submit(page: ClusterPage, mut form: Form) -> Response {
    match take_step(&page, form.value("step")).await {
        Ok(response) => return response,
        Err(error) => form.fail(&error),
    }
    draw(&page, form).await
}

/// Stores a preview and leads to its page, whose address can be passed to a colleague.
pub async fn preview(page: &ClusterPage, command: PreviewOffsets) -> Result<Response, Error> {
    let stored = page.execute(command).await?;
    Ok(Redirect::to(&page.links.offset_change(stored.record.id)).into_response())
}

pub(super) fn changes_table(
    page: &ClusterPage,
    records: Vec<OffsetChangeRecord>,
) -> TableBuilder<'_, OffsetChangeRecord> {
    Table::main(page, "change", records)
        .drawn(ChangeColumn::ID, |row| {
            Span::text(format!("{}: {}", row.id, row.summary)).name().link(page.links.offset_change(row.id))
        })
        .drawn(ChangeColumn::GROUP, |row| {
            let link = page.links.group_in(row.store, &row.group, None);
            Span::text(values::group_name(&row.group)).name().link(link).and(storage_badge(row.store))
        })
        .text("State", |row| state_badge(row.state))
        .text("When", |row| Span::time(row.at))
        .empty("No offsets have been changed from here.")
}

pub fn outside_badge(outside: OutOfRange, asked: i64) -> Span {
    let place = if outside == OutOfRange::BeforeStart { "before the start" } else { "beyond the end" };
    Span::badge(format!("{} is {place}", format::integer(asked)), SeverityLevel::Warning)
}

async fn load(page: &ClusterPage) -> Result<StoredOffsetChange, Error> {
    let id = page.path("change").and_then(|id| id.parse().ok());
    read_offset_change(&page.app, page.name(), id.ok_or(Error::Invalid("A change has a whole number.".to_owned()))?)
        .await
}

async fn take_step(page: &ClusterPage, step: &str) -> Result<Response, Error> {
    let stored = load(page).await?;
    match step {
        "undo" => preview(page, PreviewOffsets::undo(page.name(), stored)?).await,
        "apply" => {
            let group = stored.record.group.clone();
            let count = stored.change.altered().count();
            let back = page.links.group_in(stored.record.store, &group, None);
            let (id, outcome) = page.execute(ApplyOffsets { cluster: page.name().to_owned(), stored }).await?;
            let message = format!("Changed {} of {}.", format::count(count, "offset"), values::group_name(&group));
            let links = vec![Link::new("Go to the group", back), Link::new("Undo…", page.links.offset_change(id))];
            Ok(done(page.shell(Tab::CONSUMERS, "Change offsets"), applied(outcome, message), links))
        }
        _ => Err(Error::Invalid("The step must be apply or undo.".to_owned())),
    }
}

async fn draw(page: &ClusterPage, form: Form) -> Response {
    let StoredOffsetChange { record, change } = match load(page).await {
        Ok(stored) => stored,
        Err(error) => return page.fail(Tab::CONSUMERS, &error),
    };
    let back = page.links.group_in(record.store, &record.group, None);
    let mut shell = page
        .shell(Tab::CONSUMERS, &record.summary)
        .help("offsets")
        .under(values::group_name(&record.group), back.clone());
    let when = Span::text(format!("change {}, {}", record.id, format::time(record.at))).muted();
    shell.marks = state_badge(record.state).and(storage_badge(record.store).into_iter().chain([when]));
    shell.notices.extend(notices(record.state, &change));

    let step = match record.state {
        _ if !page.offers::<ApplyOffsets>() || change.altered().next().is_none() => None,
        OffsetChangeState::Preview => {
            (change.kind == OffsetChangeKind::Reset).then_some(("apply", "Commit these offsets"))
        }
        _ => Some(("undo", "Preview the undo")),
    };
    let impact = change.replay();
    let (behind, ahead) = match change.fail_over {
        Some(_) => ("already read on the source", "not yet read on the source"),
        None => ("records before the committed offsets", "records after the committed offsets"),
    };
    let unknown = "the group's place on the source cannot be read or translated";
    let stats = vec![
        LabeledValue::new("Offsets changed", Span::integer(change.altered().count()))
            .note(format!("of {}", format::count(change.moves.len(), "partition"))),
        LabeledValue::new("Read again", values::integer_or(impact.read_again, unknown)).note(behind),
        LabeledValue::new("Skipped", values::integer_or(impact.skipped, unknown)).note(ahead),
    ];
    let view = OffsetChangePage { shell, form, stats, moves: moves(page, &change), step, back };
    render(view.form.status(), &view)
}

fn notices(state: OffsetChangeState, change: &OffsetChange) -> Vec<Notice> {
    let mut notices: Vec<_> =
        change.notes.iter().map(|note| Notice::new(SeverityLevel::Notice, "Note:", note)).collect();
    if let Some(at) = change.reset_time.and_then(|millis| Timestamp::from_millisecond(millis).ok()) {
        let detail = format!("{}.", in_zone_and_utc(at, &zone::current()));
        notices.push(Notice::new(SeverityLevel::Notice, "To the first record at or after", detail));
    }
    if let Some(example) = change.moves.iter().find(|row| row.outside().is_some()) {
        let count = format::count(change.moves.iter().filter_map(OffsetMove::outside).count(), "partition");
        let detail = if example.after == example.asked {
            "A consumer that starts there follows its auto.offset.reset."
        } else {
            "The nearest end of the log is taken instead."
        };
        notices.push(Notice::new(SeverityLevel::Warning, format!("The target is outside the log on {count}."), detail));
    }
    if state == OffsetChangeState::Unconfirmed {
        let detail = "It may be applied in full, in part or not at all. An undo puts the commits back in any case.";
        let storage = if change.store == OffsetStorage::Kafka { "Kafka" } else { "ZooKeeper" };
        notices.push(Notice::new(SeverityLevel::Warning, format!("{storage} has not confirmed this change."), detail));
    }
    notices
}

fn state_badge(state: OffsetChangeState) -> Span {
    let level = match state {
        OffsetChangeState::Preview => SeverityLevel::Notice,
        OffsetChangeState::Unconfirmed => SeverityLevel::Warning,
        OffsetChangeState::Applied => SeverityLevel::Fine,
    };
    Span::badge(state.label(), level)
}

fn moves(page: &ClusterPage, change: &OffsetChange) -> Table {
    let commit = |offset: Option<i64>| offset.map_or_else(values::none, Span::integer);
    let unread = "it is not read for a commit that is removed";
    Table::main(page, "partition", &change.moves)
        .drawn(MoveColumn::TOPIC, |row| values::topic(&page.links, &row.topic))
        .column(MoveColumn::PARTITION)
        .number("Log start offset", |row| values::integer_or(row.log.map(|log| log.start), unread))
        .number("Log end offset", |row| values::integer_or(row.log.map(|log| log.end), unread))
        .number("Offset before", |row| commit(row.before))
        .number("Offset after", |row| commit(row.after).class("strong"))
        .text("Effect", effect)
        .empty("The group had no committed offset.")
        .build()
}

fn effect(row: &&OffsetMove) -> Cell {
    let effect = match (row.before, row.after) {
        _ if !row.is_altered() => Span::text("unchanged").muted(),
        (before, after) if before == after => Span::text("metadata restored"),
        (_, None) => Span::text("removed"),
        (None, _) => Span::text("first committed offset"),
        (Some(before), Some(after)) if after < before => {
            Span::text(format!("{} back", format::integer(before - after)))
        }
        (Some(before), Some(after)) => Span::text(format!("{} ahead", format::integer(after - before))),
    };
    effect.and(row.outside().zip(row.asked).map(|(outside, asked)| outside_badge(outside, asked)))
}

columns!(
    MoveColumn,
    &'a OffsetMove,
    TOPIC = text("topic", "Topic", |row| (*row.topic).into()),
    PARTITION = number("partition", "Partition", |row| Value::Id(row.partition.into())),
);

impl Row for &OffsetMove {
    fn identity(&self) -> String {
        self.id().to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.topic)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![("changed", "changed"), ("outside", "outside the log")]
    }

    fn shows(&self, filter: &str) -> bool {
        if filter == "changed" { self.is_altered() } else { self.outside().is_some() }
    }
}
