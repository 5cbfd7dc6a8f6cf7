//! The lists of keys. They ask a broker when they are loaded, and so do not refresh themselves.

use axum::response::Response;
use cmak_engine::cluster::BrokerConfigScope;
use cmak_model::{
    BrokerConfigDifference, BrokerId, Capability, ConfigSource, ConfigSynonym, DescribedBrokerConfig, DescribedKey,
    Name, PollSource, SeverityLevel, config_type_name,
};

use super::{edit_url, list_link, may_edit, shell};
use crate::app::Error;
use crate::features::broker_config::rows::{DifferenceColumn, KeyColumn, LoggerColumn};
use crate::ui::parts::values;
use crate::ui::{BrokerInPath, Cell, ClusterPage, Link, Notice, Shell, Span, Tab, Table, TableBuilder, TablesPage};

/// The Config tab of the broker's page whose shell this is.
pub async fn broker_keys_page(page: &ClusterPage, id: BrokerId, shell: Shell) -> Result<TablesPage, Error> {
    let scope = BrokerConfigScope::Broker(id);
    let keys = page.handle.broker_keys(scope).await?;
    let table = keys_table(page, scope, keys.keys.iter()).build();
    Ok(TablesPage { shell: list_shell(page, scope, shell, "Set a key"), tables: vec![table] })
}

pub async fn loggers(page: ClusterPage, BrokerInPath(id): BrokerInPath) -> Response {
    let scope = BrokerConfigScope::Loggers(id);
    let view = |keys: DescribedBrokerConfig| {
        let table = Table::main(&page, "logger", keys.keys.iter().map(|key| &key.entry))
            .note("A level that is set here lasts until the broker restarts.")
            .styled(LoggerColumn::NAME, |span| span.code().name())
            .drawn(LoggerColumn::LEVEL, |entry| values::config_value(entry))
            .text("", |entry| edit_link(&page, scope, &entry.name, true))
            .empty("The broker lists no logger. It needs Log4j for that.")
            .build();
        TablesPage { shell: shell(&page, scope, "Log levels"), tables: vec![table] }
    };
    page.respond(Tab::BROKERS, page.handle.broker_keys(scope).await.map(view))
}

pub async fn all_brokers(page: ClusterPage) -> Response {
    page.respond(Tab::BROKERS, compare(&page).await)
}

async fn compare(page: &ClusterPage) -> Result<TablesPage, Error> {
    page.handle.require(&page.snapshot.broker_configs)?;
    let scope = BrokerConfigScope::AllBrokers;
    let shell = list_shell(page, scope, shell(page, scope, &list_link(page, scope).text), "Set a default");
    let mut shell = shell.showing(&page.snapshot, &[PollSource::BrokerConfigs], &[]);
    shell.live = false;
    let differences = BrokerConfigDifference::among_live(&page.snapshot);
    let differing = Table::section(page, "Keys on which live brokers differ", "difference", differences)
        .note("Sensitive values cannot be compared.")
        .drawn(DifferenceColumn::NAME, |row| {
            Span::text(&row.name).code().and(row.expected.then(|| Span::text("as it should").muted()))
        })
        .text("Brokers and their values", held_values)
        .empty("They agree on every key.")
        .build();
    let mut tables = vec![differing];
    match page.handle.broker_keys(scope).await {
        Ok(keys) => {
            let set = keys.keys.iter().filter(|key| key.entry.source == keys.level);
            let defaults = keys_table(page, scope, set).title("Dynamic defaults");
            tables.insert(0, defaults.empty("No default is set for the whole cluster.").build());
        }
        Err(Error::Unsupported(why)) => shell.notices.push(Notice::new(SeverityLevel::Notice, "Not offered:", why)),
        Err(error) => shell.notices.push(Notice::new(
            SeverityLevel::Warning,
            "The dynamic defaults are not shown.",
            error.to_string(),
        )),
    }
    Ok(TablesPage { shell, tables })
}

fn list_shell(page: &ClusterPage, scope: BrokerConfigScope, mut shell: Shell, button: &str) -> Shell {
    let set = Link::new(button, edit_url(page, scope, "")).primary();
    if scope != BrokerConfigScope::AllBrokers {
        for capability in [Capability::ReadBrokerConfigs, Capability::EditBrokerConfigs] {
            let lacking = page.snapshot.lacks(capability);
            shell.notices.extend(lacking.map(|why| Notice::new(SeverityLevel::Notice, "Not offered:", why)));
        }
    }
    shell
        .action(scope != BrokerConfigScope::AllBrokers, list_link(page, BrokerConfigScope::AllBrokers))
        .action(may_edit(page, scope, ""), set)
}

fn keys_table<'a>(
    page: &'a ClusterPage,
    scope: BrokerConfigScope,
    keys: impl Iterator<Item = &'a DescribedKey>,
) -> TableBuilder<'a, &'a DescribedKey> {
    Table::main(page, "key", keys)
        .drawn(KeyColumn::NAME, |key| Span::explained(&key.entry.name, &key.help.text))
        .text("Value", |key| values::config_value(&key.entry))
        .drawn(KeyColumn::SOURCE, |key| source(key.entry.source))
        .text("Type", |key| Span::text(config_type_name(&key.entry.name, key.help.kind)).muted())
        .text("Synonyms", |key| synonyms(key))
        .help("What would apply without this value, the strongest first.")
        .text("", |key| {
            edit_link(page, scope, &key.entry.name, !key.entry.read_only || scope == BrokerConfigScope::AllBrokers)
        })
}

pub fn source(source: ConfigSource) -> Span {
    match source {
        ConfigSource::Broker => Span::badge("dynamic, this broker", SeverityLevel::Notice),
        ConfigSource::ClusterDefault => Span::badge("dynamic, all brokers", SeverityLevel::Notice),
        ConfigSource::BrokerFile => Span::text("static file"),
        other => Span::text(other.label()).muted(),
    }
}

pub fn synonyms(key: &DescribedKey) -> Cell {
    let line = |synonym: &ConfigSynonym| {
        let value = if key.entry.sensitive { "hidden" } else { synonym.value.as_deref().unwrap_or("unset") };
        let text = format!("{}={value} ({})", synonym.name, synonym.source.label());
        Span::text(text).code().muted().class("line").class("wrap")
    };
    key.synonyms.iter().skip(1).map(line).collect()
}

fn edit_link(page: &ClusterPage, scope: BrokerConfigScope, key: &str, editable: bool) -> Cell {
    let offered = editable && may_edit(page, scope, key);
    offered.then(|| Span::text("Edit").link(edit_url(page, scope, key))).into_iter().collect()
}

pub fn held_values(row: &BrokerConfigDifference) -> Cell {
    let line = |(value, brokers): (&Option<Name>, &Vec<i32>)| {
        let ids: Vec<_> = brokers.iter().map(i32::to_string).collect();
        let text = format!("{}: {}", ids.join(", "), value.as_deref().unwrap_or("(unset)"));
        Span::text(text).code().class("line").class("wrap")
    };
    row.values.iter().map(line).collect()
}
