//! The list of client quotas.

use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{QUOTA_KEYS, QuotaEntity, QuotaEntityName, QuotaValues, SeverityLevel};

use crate::features::kafka_access::pages::AccessSection;
use crate::features::quotas::commands::EditQuota;
use crate::features::quotas::reads::read_quotas;
use crate::features::quotas::rows::QuotaColumn;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, Exact, Link, Span, Table, TableBuilder, render};
use crate::web::column::{Column, Columns};

type QuotaRow<'a> = (&'a QuotaEntity, &'a QuotaValues);

pub async fn list(page: ClusterPage) -> Response {
    let quotas = match read_quotas(&page.app, page.name()).await {
        Ok(quotas) => quotas,
        Err(error) => return AccessSection::Quotas.list_error(&page, &error),
    };
    let offered = page.offers::<EditQuota>();
    let mut table = Table::main(&page, "quota", &quotas)
        .note("Each broker enforces a quota by itself. Of those that match a client, the most specific counts.")
        .drawn(QuotaColumn::USER, |(entity, _)| name(entity.user.as_ref()))
        .drawn(QuotaColumn::CLIENT_ID, |(entity, _)| name(entity.client_id.as_ref()))
        .drawn(QuotaColumn::IP, |(entity, _)| name(entity.ip.as_ref()));
    for column in limit_columns() {
        let is_used = quotas.values().any(|values| values.0.contains_key(column.key));
        table = if is_used { with_limit(table, column) } else { table.optional(|table| with_limit(table, column)) };
    }
    if quotas.values().any(|values| unlisted_keys(values).next().is_some()) {
        table = table.text("Other", |(_, values)| unlisted_keys(values).collect::<Cell>());
    }
    let table = table
        .text("", |(entity, _)| Cell::from_iter(offered.then(|| Span::text("Edit").link(edit_url(&page, entity)))))
        .empty("The cluster has no quota.")
        .build();
    let mut view = AccessSection::Quotas.list_page(&page, Some(table));
    view.shell = view.shell.action(offered, Link::new("Add a quota", page.links.path("/quotas/create")).primary());
    render(StatusCode::OK, &view)
}

/// The column of each quota key.
pub fn limit_columns<'a>() -> impl Iterator<Item = Column<QuotaRow<'a>>> {
    QUOTA_KEYS
        .into_iter()
        .filter_map(|key| <(&QuotaEntity, &QuotaValues)>::columns().into_iter().find(|column| column.key == key.name))
}

fn with_limit<'a, 'b>(
    table: TableBuilder<'a, QuotaRow<'b>>,
    column: Column<QuotaRow<'b>>,
) -> TableBuilder<'a, QuotaRow<'b>> {
    let key = column.key;
    table.drawn(column, |(_, values)| Cell::from_iter(values.0.get(key).map(|&limit| value(key, limit))))
}

fn edit_url(page: &ClusterPage, entity: &QuotaEntity) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (field, name) in [("user", &entity.user), ("clientId", &entity.client_id), ("ip", &entity.ip)] {
        query.extend_pairs(name.as_ref().map(|name| (field, name.to_string())));
    }
    page.links.path(&format!("/quotas/edit?{}", query.finish()))
}

fn name(name: Option<&QuotaEntityName>) -> Cell {
    let span = |name: &QuotaEntityName| match name {
        QuotaEntityName::Default => {
            Span::badge("default", SeverityLevel::Notice).title("Each one that has no quota of its own")
        }
        QuotaEntityName::Named(name) => Span::text(name).name(),
    };
    name.map(span).into_iter().collect()
}

fn value(key: &str, value: f64) -> Span {
    match key {
        "producer_byte_rate" | "consumer_byte_rate" if value >= 0.0 => Span::text(format::throughput(value as u64))
            .exact(Exact::Text(value.to_string()))
            .title(format!("{} bytes a second", format::integer(value as u64))),
        "request_percentage" => Span::text(format!("{value}%")),
        _ => Span::text(format!("{value}/s")),
    }
}

/// The keys without a column, which a newer Kafka may have.
fn unlisted_keys(values: &QuotaValues) -> impl Iterator<Item = Span> {
    let unlisted = values.0.iter().filter(|(key, _)| QUOTA_KEYS.iter().all(|known| known.name != *key));
    unlisted.map(|(key, value)| Span::text(format!("{key}={value}")).code().class("item"))
}
