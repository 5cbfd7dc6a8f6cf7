//! A topic's Config tab.

use askama::Template;
use cmak_model::{Capability, ConfigEntry};

use crate::ui::parts::values;
use crate::ui::{ClusterPage, Shell, Span, Table, TableBuilder};

#[derive(Template)]
#[template(path = "topics/topic_entries.html")]
pub struct ConfigPage {
    shell: Shell,
    overrides: Table,
    inherited: Table,
}

pub fn view(page: &ClusterPage, shell: Shell, name: &str) -> ConfigPage {
    let polled = page.snapshot.configs.get().and_then(|configs| configs.topics.get(name));
    let entries = |overrides| {
        let all = polled.into_iter().flat_map(|polled| polled.config.entries());
        all.filter(move |entry| entry.is_override() == overrides)
    };
    let why_unread = polled
        .is_none()
        .then(|| page.snapshot.configs.freshness.unsupported.as_deref().unwrap_or("The config has not been read yet."));
    let why_not_told = page.snapshot.lacks(Capability::ReadInheritedValues);
    let overrides = table(page, "Config", entries(true))
        .note(format!("Set on the topic itself, {}.", shell.read_ago(polled.map(|polled| polled.read_at))))
        .empty(why_unread.unwrap_or("Nothing is set on the topic itself."));
    let inherited = table(page, "Inherited", entries(false))
        .note("From the brokers' config and Kafka's defaults.")
        .empty(why_not_told.as_deref().or(why_unread).unwrap_or("None."));
    ConfigPage { shell, overrides: overrides.build(), inherited: inherited.build() }
}

fn table<'a>(
    page: &'a ClusterPage,
    title: &'static str,
    entries: impl Iterator<Item = &'a ConfigEntry>,
) -> TableBuilder<'a, &'a ConfigEntry> {
    Table::plain(page, title, entries)
        .text("Key", |entry| Span::text(&entry.name).code())
        .text("Value", |entry| values::config_value(entry))
        .text("Set by", |entry| Span::text(entry.source.label()).muted())
}
