//! The table of config keys that the forms for creating and editing a topic share.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use cmak_model::{
    ConfigEntry, PolledTopicConfigs, ResourceConfig, config_choices, config_type_name, readable_config_value,
};

use super::units::comparable;
use crate::ui::parts::values;
use crate::ui::{Cell, Form, describe_change};

/// Shown first and in this order, before the others that are set. The rest are folded away.
const COMMON_KEYS: [&str; 5] =
    ["retention.ms", "retention.bytes", "cleanup.policy", "min.insync.replicas", "max.message.bytes"];

/// Takes `key=value` lines, for keys that the table lacks.
const EXTRA: &str = "extraConfigs";

/// Stands in our fields for an override whose value is empty, since a blank field is no override.
const EMPTY: &str = "\"\"";

#[derive(Template)]
#[template(path = "config_edits/config_editor.html")]
pub struct ConfigEditor {
    prominent: Vec<EditorRow>,
    folded: Vec<EditorRow>,
    extra: String,
    extra_error: Option<String>,
}

struct EditorRow {
    /// Such as `configs[3]`.
    field: String,
    key: String,
    value: String,
    /// The override when the form was drawn, which tells later whether the field was touched.
    was: String,
    /// What applies while the field is blank.
    inherited: Cell,
    type_name: &'static str,
    choices: &'static [&'static str],
    /// The value in a larger unit, or else the choices.
    hint: String,
    error: Option<String>,
    help: String,
}

/// The overrides that a posted form asks for; `None` asks for none. It leaves out fields that were not touched.
pub fn wanted(form: &mut Form) -> BTreeMap<String, Option<String>> {
    let mut wanted = touched_rows(form);
    let extra = form.value(EXTRA).to_owned();
    for (line, number) in
        extra.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
    {
        match line.split_once('=').map(|(key, value)| (key.trim(), value.trim())).filter(|(key, _)| !key.is_empty()) {
            Some((key, _)) if wanted.contains_key(key) => {
                form.reject(EXTRA, format!("Line {number} sets {key} a second time"))
            }
            Some((key, value)) => {
                wanted.insert(key.to_owned(), Some(value.to_owned()));
            }
            None => form.reject(EXTRA, format!("Line {number} is not of the form key=value")),
        }
    }
    wanted
}

fn touched_rows(form: &mut Form) -> BTreeMap<String, Option<String>> {
    let mut touched = BTreeMap::new();
    for item in form.items("configs") {
        let Some(key) = form.required_text(&format!("{item}.name")) else { continue };
        let value = form.text(&format!("{item}.value"));
        let was = format!("{item}.was");
        let is_same = comparable(&key, value.as_deref().unwrap_or("")) == comparable(&key, form.value(&was));
        if !form.has(&was) || !is_same {
            let is_empty = form.has(&was) && value.as_deref() == Some(EMPTY);
            touched.entry(key).or_insert(if is_empty { Some(String::new()) } else { value });
        }
    }
    touched
}

/// How the overrides now differ from those that a posted form was drawn with, in a phrase for each.
pub fn changed_meanwhile(form: &Form, now: &ResourceConfig) -> Vec<String> {
    let drawn = form.items("configs").into_iter().filter(|item| form.has(&format!("{item}.was")));
    let then: BTreeMap<_, _> =
        drawn.map(|item| (form.value(&format!("{item}.name")), form.value(&format!("{item}.was")).trim())).collect();
    if then.is_empty() {
        return Vec::new();
    }
    let keys: BTreeSet<&str> = then.keys().copied().chain(now.overrides().map(|entry| &*entry.name)).collect();
    let phrase = |key: &str| match (then.get(key).copied().unwrap_or(""), shown(now.entry(key)).as_str()) {
        (then, now) if then == now => None,
        (then, now) => Some(describe_change(key, then, now)),
    };
    keys.into_iter().filter_map(phrase).collect()
}

/// An override as a text field holds it: on one line, and blank if there is none or it is hidden.
fn shown(entry: Option<&ConfigEntry>) -> String {
    let entry = entry.filter(|entry| entry.is_override() && !entry.sensitive);
    entry.map(|entry| in_field(entry.value.as_deref().unwrap_or(""))).unwrap_or_default()
}

fn in_field(value: &str) -> String {
    match value.trim() {
        "" => EMPTY.to_owned(),
        value => value.replace(['\r', '\n'], ""),
    }
}

impl ConfigEditor {
    /// Draws `current`, or for a new topic what others inherit, with whatever was typed into `form` on top.
    pub fn new(form: &Form, current: Option<&ResourceConfig>, configs: Option<&PolledTopicConfigs>) -> Self {
        let typed = touched_rows(&mut form.clone());
        let others = || configs.into_iter().flat_map(|configs| configs.topics.values()).map(|polled| &polled.config);
        let known = current.or_else(|| others().next()).map_or(&[][..], ResourceConfig::entries);
        let known = known.iter().filter(|entry| !entry.read_only || entry.is_override()).map(|entry| &*entry.name);
        // Brokers before 0.11 list only the keys that are set, and the help then tells which there are.
        let help = configs.map(|configs| &*configs.help).filter(|help| !help.is_empty());
        let offered = help.into_iter().flat_map(|help| help.keys().map(|key| &**key));
        let common = COMMON_KEYS.into_iter().filter(|key| help.is_none_or(|help| help.contains_key(*key)));
        let keys: BTreeSet<&str> = known.chain(offered).chain(common).chain(typed.keys().map(String::as_str)).collect();

        let mut prominent: Vec<EditorRow> = Vec::new();
        let mut folded = Vec::new();
        for (index, key) in keys.into_iter().enumerate() {
            let entry = current.and_then(|config| config.entry(key));
            let inherited = current
                .into_iter()
                .chain(others())
                .find_map(|config| config.entry(key).filter(|entry| !entry.is_override() || entry.sensitive));
            let help = configs.and_then(|configs| configs.help.get(key));
            let is_prominent =
                COMMON_KEYS.contains(&key) || typed.contains_key(key) || entry.is_some_and(ConfigEntry::is_override);
            let section = if is_prominent { &mut prominent } else { &mut folded };
            let value =
                typed.get(key).map_or_else(|| shown(entry), |value| value.as_deref().map(in_field).unwrap_or_default());
            let java_type = help.map_or("", |help| help.kind);
            let choices = config_choices(key, java_type);
            section.push(EditorRow {
                field: format!("configs[{index}]"),
                key: key.to_owned(),
                hint: readable_config_value(key, &value).unwrap_or_else(|| choices.join(" · ")),
                value,
                was: shown(entry),
                inherited: inherited.map(values::config_value).unwrap_or_default(),
                type_name: config_type_name(key, java_type),
                choices,
                error: form.rejection_of(key).filter(|_| typed.contains_key(key)).map(str::to_owned),
                help: help.map(|help| help.text.clone()).unwrap_or_default(),
            });
        }
        prominent.sort_by_key(|row| COMMON_KEYS.iter().position(|key| *key == row.key).unwrap_or(COMMON_KEYS.len()));
        Self {
            prominent,
            folded,
            extra: form.value(EXTRA).to_owned(),
            extra_error: form.error(EXTRA).map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;
    use cmak_model::config;

    use super::*;

    fn form(rows: &[(&str, Option<&str>, &str)], extra: &str) -> Form {
        let mut form = Form::default();
        for (index, &(key, was, value)) in rows.iter().enumerate() {
            form.set(format!("configs[{index}].name"), key);
            form.set(format!("configs[{index}].value"), value);
            if let Some(was) = was {
                form.set(format!("configs[{index}].was"), was);
            }
        }
        form.set(EXTRA, extra);
        form
    }

    #[test]
    fn only_touched_fields_are_wanted() {
        let rows = [
            ("same", Some("1"), " 1 "),
            ("same.ms", Some("3600000"), "1h"),
            ("hidden", Some(""), ""),
            ("edited", Some("1"), "2"),
            ("cleared", Some("1"), ""),
            ("script", None, ""),
        ];
        let wanted = wanted(&mut form(&rows, "# note\r\n pasted = a=b \r\n\r\nempty="));
        let shown: Vec<_> = wanted.iter().map(|(key, value)| (key.as_str(), value.as_deref())).collect();
        assert_eq!(
            shown,
            [("cleared", None), ("edited", Some("2")), ("empty", Some("")), ("pasted", Some("a=b")), ("script", None)]
        );
    }

    #[test]
    fn an_empty_override_shows_and_can_be_removed_and_set() {
        let editor = ConfigEditor::new(&Form::default(), Some(&config(&[("=cleanup.policy", "")])), None);
        let row = editor.prominent.iter().find(|row| row.key == "cleanup.policy").unwrap();
        assert_eq!((&*row.value, &*row.was), (EMPTY, EMPTY));
        let rows = [("left", Some(EMPTY), EMPTY), ("removed", Some(EMPTY), ""), ("set", Some(""), EMPTY)];
        let expected = [("removed".to_owned(), None), ("set".to_owned(), Some(String::new()))];
        assert_eq!(wanted(&mut form(&rows, "")), expected.into());
    }

    #[test]
    fn a_bad_extra_line_is_named() {
        for (extra, expected) in
            [("a=1\nb", "Line 2 is not of the form key=value"), ("k=2", "Line 1 sets k a second time")]
        {
            let mut form = form(&[("k", Some(""), "1")], extra);
            wanted(&mut form);
            assert_eq!(form.error(EXTRA), Some(expected));
        }
    }

    #[test]
    fn anothers_changes_are_named_and_not_undone_by_the_redrawn_form() {
        let form = form(&[("mine", Some("1"), "2"), ("theirs", Some("1"), "1"), ("gone", Some("1"), "1")], "");
        let now = config(&[("=mine", "1"), ("=theirs", "5"), ("gone", "0"), ("=new", "7")]);
        assert_eq!(
            changed_meanwhile(&form, &now),
            ["gone was 1 and is no longer set", "new is now set to 7", "theirs was 1 and is now 5"]
        );
        let editor = ConfigEditor::new(&form, Some(&now), None);
        let touched: Vec<_> = editor
            .prominent
            .iter()
            .chain(&editor.folded)
            .filter(|row| row.value != row.was)
            .map(|row| (&*row.key, &*row.value))
            .collect();
        assert_eq!(touched, [("mine", "2")]);
    }

    #[test]
    fn fuzz_extra_configs() {
        Fuzzer::new(&["# note\na.b = 1\r\nc=d=e"]).tokens(&["=", "#"]).text(|text| {
            let mut form = Form::default();
            form.set(EXTRA, text);
            assert!(wanted(&mut form).keys().all(|key| !key.is_empty() && key == key.trim()));
            form.is_valid()
        });
    }
}
