//! Editing one key. Our form has the fields of CMAK's, which may post many keys; a post without `step` applies at once.

use askama::Template;
use axum::response::Response;
use cmak_engine::cluster::BrokerConfigScope;
use cmak_model::{
    BrokerConfigDifference, ConfigUnit, DescribedBrokerConfig, DescribedKey, FOLLOWER_RATE, Feature, LEADER_RATE,
    config_choices, config_type_name,
};

use super::lists::{held_values, source, synonyms};
use super::{list_link, shell};
use crate::access::Preview;
use crate::app::Error;
use crate::features::broker_config::commands::EditBrokerConfig;
use crate::features::broker_config::operations::BrokerConfigEdit;
use crate::features::config_edits::config_editor;
use crate::features::config_edits::preview::changes_table;
use crate::features::config_edits::units::comparable;
use crate::ui::parts::{format, values};
use crate::ui::{
    BaselineValues, BrokerInPath, ClusterPage, Form, LabeledValue, Link, Shell, Span, Tab, Table, applied, done,
    new_preview_notice, number, render,
};

const KEY: &str = "configs[0].name";
const VALUE: &str = "configs[0].value";
const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];

#[derive(Template)]
#[template(path = "broker_config/broker_config.html")]
struct BrokerConfigForm {
    shell: Shell,
    form: Form,
    cancel: String,
    broker: Option<i32>,
    read_version: String,
    /// The keys to suggest.
    keys: Vec<String>,
    /// What is known of the key that is named.
    facts: Vec<LabeledValue>,
    choices: &'static [&'static str],
    value_hint: String,
    /// Such as "config of broker 1".
    scope: String,
    cluster: String,
    is_logger: bool,
    is_secret: bool,
    removable: bool,
    checked: Option<Table>,
}

/// Shows the form for a GET, and acts on it for a POST, as do [`defaults`] and [`logger`].
pub async fn broker(page: ClusterPage, BrokerInPath(id): BrokerInPath, mut form: Form) -> Response {
    if !page.repeatable {
        form.require_same("broker", &id.to_string());
    }
    handle(&page, BrokerConfigScope::Broker(id), form).await
}

pub async fn defaults(page: ClusterPage, form: Form) -> Response {
    handle(&page, BrokerConfigScope::AllBrokers, form).await
}

pub async fn logger(page: ClusterPage, BrokerInPath(id): BrokerInPath, form: Form) -> Response {
    handle(&page, BrokerConfigScope::Loggers(id), form).await
}

async fn handle(page: &ClusterPage, scope: BrokerConfigScope, mut form: Form) -> Response {
    if let Some(refusal) =
        page.refusal::<EditBrokerConfig>(Tab::BROKERS).or_else(|| page.lacking(scope.edit_capability(), Tab::BROKERS))
    {
        return refusal;
    }
    let mut checked = None;
    let keys = page.handle.broker_keys(scope).await;
    let stored = keys.as_ref().ok().map(|keys| stored_values(page, scope, keys));
    let mut was_changed = false;
    match &stored {
        Some(stored) if page.repeatable => form.set_baseline(stored),
        // The form edits one key, and keeps the value that was typed for it.
        Some(stored) => was_changed = form.merge_changes(&mut BaselineValues::new(), stored),
        None => {}
    }
    let was_edited = with_plain_value(&form).differs_from_preview();
    let only_checks = form.value("step") == "check" || form.value("step") == "apply" && was_edited;
    if !page.repeatable
        && !was_changed
        && let Some(edit) = read_edit(&mut form, scope, keys.as_ref().ok())
    {
        let command = EditBrokerConfig { cluster: page.name().to_owned(), edit };
        if only_checks {
            match page.execute(Preview(command)).await {
                Ok(changes) => checked = Some(changes_table(page, changes)),
                Err(error) => form.fail(&error),
            }
        } else {
            match apply(page, scope, command).await {
                Ok(response) => return response,
                Err(error) => form.fail(&error),
            }
        }
    }
    match keys {
        Err(error) if page.repeatable => page.fail(Tab::BROKERS, &error),
        keys => show(page, scope, form, keys.ok().as_ref(), checked),
    }
}

/// What a preview is compared by, so that the same value in another unit is no edit.
fn with_plain_value(form: &Form) -> Form {
    let mut plain = form.clone();
    plain.set(VALUE, comparable(form.value(KEY).trim(), form.value(VALUE)));
    plain
}

/// Brokers add loggers as they run, so of those only the one that the form was opened for counts.
fn stored_values(page: &ClusterPage, scope: BrokerConfigScope, keys: &DescribedBrokerConfig) -> BaselineValues {
    let counts = |name: &str| !matches!(scope, BrokerConfigScope::Loggers(_)) || page.params.get("key") == Some(name);
    let mut values = BaselineValues::new();
    for entry in keys.own().filter(|entry| counts(&entry.name) && may_read(page, scope, &entry.name)) {
        let value = entry.value.as_deref().filter(|_| !entry.sensitive).unwrap_or("a hidden value");
        values.insert(entry.name.to_string(), value.to_owned());
    }
    values
}

fn may_read(page: &ClusterPage, scope: BrokerConfigScope, key: &str) -> bool {
    page.app.allows(Feature::ReadBrokerConfig) || page.app.allows(EditBrokerConfig::feature_for(scope, key))
}

fn read_edit(
    form: &mut Form,
    scope: BrokerConfigScope,
    keys: Option<&DescribedBrokerConfig>,
) -> Option<BrokerConfigEdit> {
    let read_version = form.optional("readVersion", number(-1..=i32::MAX)).filter(|&version| version >= 0);
    let mut wanted = config_editor::wanted(form);
    match form.value("step") {
        // A sensitive value is never drawn, so its blank field must not be taken for a removal.
        "" => wanted.retain(|name, value| value.is_some() || !is_secret(keys, name)),
        "remove" => wanted.values_mut().for_each(|value| *value = None),
        _ => {
            form.required_text(VALUE);
        }
    }
    form.is_valid().then_some(BrokerConfigEdit { scope, wanted, read_version })
}

async fn apply(page: &ClusterPage, scope: BrokerConfigScope, command: EditBrokerConfig) -> Result<Response, Error> {
    let (changes, outcome) = page.execute(command).await?;
    let message = applied(outcome, format!("Changed {} in the {scope}.", format::count(changes.len(), "key")));
    // Scripts written for CMAK follow the first link.
    let broker = if let BrokerConfigScope::Broker(id) = scope {
        Some(Link::new(format!("Broker {id}"), page.links.broker(id)))
    } else {
        None
    };
    Ok(done(shell(page, scope, "Edit config"), message, broker.into_iter().chain([list_link(page, scope)]).collect()))
}

fn show(
    page: &ClusterPage,
    scope: BrokerConfigScope,
    mut form: Form,
    keys: Option<&DescribedBrokerConfig>,
    checked: Option<Table>,
) -> Response {
    let name = if page.repeatable { page.params.get("key").unwrap_or("") } else { form.value(KEY).trim() }.to_owned();
    let readable = keys.filter(|_| may_read(page, scope, &name));
    let own = readable.and_then(|keys| keys.own().find(|entry| *entry.name == name));
    if page.repeatable {
        form.set(KEY, &name);
        form.set(VALUE, own.and_then(|entry| entry.value.as_deref()).unwrap_or(""));
    }
    let described = readable.and_then(|keys| keys.description_of(&name));
    let is_secret = is_secret(keys, &name);
    if is_secret {
        form.set(VALUE, "");
    }
    let is_logger = matches!(scope, BrokerConfigScope::Loggers(_));
    let list = list_link(page, scope);
    let suggested = if page.app.allows(Feature::BrokerManager) {
        let editable = keys.into_iter().flat_map(|keys| &keys.keys).filter(|key| !key.entry.read_only);
        editable.map(|key| key.entry.name.to_string()).collect()
    } else {
        vec![FOLLOWER_RATE.to_owned(), LEADER_RATE.to_owned()]
    };
    let mut shell = shell(page, scope, &format!("Edit the {scope}")).under(&list.text, list.href.clone());
    if checked.is_some() {
        shell.notices.extend((form.value("step") == "apply").then(new_preview_notice));
        let typed = form.value(VALUE).to_owned();
        form = with_plain_value(&form);
        form.mark_previewed();
        form.set(VALUE, typed);
    }
    form.show_rejection_at(VALUE, &name);
    let choices: &'static [&'static str] =
        if is_logger { &LEVELS } else { config_choices(&name, described.map_or("", |key| key.help.kind)) };
    let view = BrokerConfigForm {
        shell,
        cancel: list.href,
        broker: if let BrokerConfigScope::Broker(id) = scope { Some(id) } else { None },
        // Brokers add loggers as they run, which is no edit by someone else.
        read_version: keys.filter(|_| !is_logger).map(|keys| keys.read_version().to_string()).unwrap_or_default(),
        keys: suggested,
        facts: described.filter(|_| !is_logger).map(|key| facts(page, scope, keys, key)).unwrap_or_default(),
        choices,
        value_hint: value_hint(&name, choices),
        scope: scope.to_string(),
        cluster: page.name().to_owned(),
        is_logger,
        is_secret,
        removable: own.is_some(),
        checked,
        form,
    };
    render(view.form.status(), &view)
}

fn value_hint(key: &str, choices: &[&str]) -> String {
    let plain = |unit: ConfigUnit, examples: &str| format!("A number of {}, or such as {examples}. ", unit.name());
    let form = match ConfigUnit::of(key) {
        _ if !choices.is_empty() => format!("Such as {}. ", choices.join(" · ")),
        Some(unit @ ConfigUnit::Time { .. }) => plain(unit, "3d or 12h"),
        Some(unit @ ConfigUnit::Bytes) => plain(unit, "1GB or 512MiB"),
        Some(unit @ ConfigUnit::BytesPerSecond) => plain(unit, "10MB/s"),
        None => String::new(),
    };
    format!("{form}The broker checks it before anything is changed. No other key is touched.")
}

/// A key that the broker does not describe is judged by its name, so that what was typed for a misspelt one is kept.
fn is_secret(keys: Option<&DescribedBrokerConfig>, name: &str) -> bool {
    let sounds_secret =
        || ["password", "secret", "jaas", "key", "token"].iter().any(|word| name.to_lowercase().contains(word));
    keys.and_then(|keys| keys.description_of(name)).map_or_else(sounds_secret, |key| key.entry.sensitive)
}

fn facts(
    page: &ClusterPage,
    scope: BrokerConfigScope,
    keys: Option<&DescribedBrokerConfig>,
    key: &DescribedKey,
) -> Vec<LabeledValue> {
    let value = match keys.and_then(|keys| keys.coarser_fallback(&key.entry.name)) {
        Some(other) => Span::text(format!("{}={}", other.name, other.value.as_deref().unwrap_or("")))
            .code()
            .and([Span::text("applies while this key is not set").muted()]),
        None => values::config_value(&key.entry),
    };
    let differences = if scope == BrokerConfigScope::AllBrokers {
        BrokerConfigDifference::among_live(&page.snapshot)
    } else {
        Vec::new()
    };
    let by_broker =
        differences.iter().find(|difference| difference.name == key.entry.name).map(held_values).unwrap_or_default();
    let all = [
        LabeledValue::new("Value now", value),
        LabeledValue::new("By broker", by_broker),
        LabeledValue::new("Set by", source(key.entry.source)),
        LabeledValue::new("Type", Span::text(config_type_name(&key.entry.name, key.help.kind))),
        LabeledValue::new("Synonyms", synonyms(key)),
        LabeledValue::new("Help", Span::text(&key.help.text).class("wrap")),
    ];
    all.into_iter().filter(|fact| !fact.value.0.is_empty()).collect()
}
