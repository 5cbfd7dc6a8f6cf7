//! Typed reads from the resolved tree.
//!
//! A bad value is recorded and reading goes on, so that one run reports every fault. Each key that is asked for is
//! remembered, which makes the keys left over the misspelt ones without a second list to keep in step.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use cmak_hocon as hocon;
use cmak_hocon::units;
use config::{Value, ValueKind};

use super::diagnostics::{Diagnostic, DiagnosticLevel, EffectiveSetting};

/// Every key under these is ours, so an unknown one is a mistake.
const OUR_PREFIXES: [&str; 3] = ["cmak", "kafka-manager", "basicAuthentication"];
/// Finding the nearest key is slow, and a file with more mistakes than this is the wrong file.
const MAX_UNKNOWN_KEYS: usize = 100;
pub const HIDDEN: &str = "(hidden)";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<String>);

/// A key that is set.
#[derive(Clone)]
pub struct SettingEntry<'a> {
    pub key: Key,
    pub value: &'a Value,
}

pub struct SettingsReader<'a> {
    root: &'a Value,
    known: BTreeSet<Key>,
    pub diagnostics: Vec<Diagnostic>,
    pub effective: Vec<EffectiveSetting>,
}

impl Key {
    pub fn new(dotted: &str) -> Self {
        Self(Vec::new()).join(dotted)
    }

    /// `cmak.NAME`, and the older `kafka-manager.NAME` that applies when the first is not set.
    pub fn product(name: &str) -> [Self; 2] {
        ["cmak", "kafka-manager"].map(|prefix| Self::new(prefix).join(name))
    }

    pub fn join(&self, dotted: &str) -> Self {
        Self(self.0.iter().cloned().chain(dotted.split('.').map(str::to_owned)).collect())
    }

    /// Adds one part, which may hold dots.
    pub fn child(&self, part: &str) -> Self {
        Self(self.0.iter().cloned().chain([part.to_owned()]).collect())
    }

    /// The parts after those of `parent`, joined by dots.
    pub fn below(&self, parent: &Self) -> String {
        self.0.get(parent.0.len()..).unwrap_or_default().join(".")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let parts = self.0.iter().map(|part| if plain(part) { part.clone() } else { format!("{part:?}") });
        f.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}

impl<'a> SettingEntry<'a> {
    pub fn text(&self) -> Option<&'a str> {
        match &self.value.kind {
            ValueKind::String(text) => Some(text),
            _ => None,
        }
    }

    /// The fields that are not null, by name. Anything but an object has none.
    pub fn fields(&self) -> Vec<(&'a str, SettingEntry<'a>)> {
        let ValueKind::Table(table) = &self.value.kind else { return Vec::new() };
        let set = table.iter().filter(|(_, value)| value.kind != ValueKind::Nil);
        let mut fields: Vec<_> =
            set.map(|(name, value)| (&**name, SettingEntry { key: self.key.child(name), value })).collect();
        fields.sort_by_key(|(name, _)| *name);
        fields
    }

    /// Every value at or below this one that is not an object.
    pub fn leaves(&self) -> Vec<SettingEntry<'a>> {
        match self.value.kind {
            ValueKind::Table(_) => self.fields().iter().flat_map(|(_, field)| field.leaves()).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The items, if this is a list of texts.
    pub fn list(&self) -> Option<Vec<&'a str>> {
        hocon::as_list(self.value)?
            .into_iter()
            .map(|value| SettingEntry { key: self.key.clone(), value }.text())
            .collect()
    }
}

impl<'a> SettingsReader<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, known: BTreeSet::new(), diagnostics: Vec::new(), effective: Vec::new() }
    }

    /// Looks a key up without marking it, and the keys below it, as known. Null counts as unset.
    pub fn peek(&self, key: &Key) -> Option<SettingEntry<'a>> {
        let value = key.0.iter().try_fold(self.root, |value, part| match &value.kind {
            ValueKind::Table(table) => table.get(part),
            _ => None,
        })?;
        (value.kind != ValueKind::Nil).then(|| SettingEntry { key: key.clone(), value })
    }

    /// The first of `keys` that is set.
    pub fn find(&mut self, keys: &[Key]) -> Option<SettingEntry<'a>> {
        self.known.extend(keys.iter().cloned());
        keys.iter().find_map(|key| self.peek(key))
    }

    /// The fields of an object, or none with an error if the key holds something else.
    pub fn fields(&mut self, entry: &SettingEntry<'a>) -> Vec<(&'a str, SettingEntry<'a>)> {
        if !matches!(entry.value.kind, ValueKind::Table(_)) {
            self.known.insert(entry.key.clone());
            self.report(DiagnosticLevel::Error, entry, "must be a block of keys in { }");
        }
        entry.fields()
    }

    /// Reads one value. The error of `parse` continues a sentence that starts with the key.
    pub fn get<T>(&mut self, keys: &[Key], parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let entry = self.find(keys)?;
        let text = self.text(&entry)?.trim();
        self.show(&entry, quote(text));
        parse(text).map_err(|problem| self.report(DiagnosticLevel::Error, &entry, problem)).ok()
    }

    /// Like [`SettingsReader::get`], with a default that is written as it would be in the file.
    pub fn get_or<T>(
        &mut self,
        keys: &[Key],
        default: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        if self.find(keys).is_some() {
            return self.get(keys, parse);
        }
        self.show_default(keys.first()?, quote(default));
        parse(default).ok()
    }

    pub fn text(&mut self, entry: &SettingEntry<'a>) -> Option<&'a str> {
        if entry.text().is_none() {
            self.report(DiagnosticLevel::Error, entry, "must be a single value, not a list or a block");
        }
        entry.text()
    }

    pub fn show(&mut self, entry: &SettingEntry, value: impl Into<String>) {
        let origin = entry.value.origin().map(str::to_owned);
        self.effective.push(EffectiveSetting { key: entry.key.to_string(), value: value.into(), origin });
    }

    pub fn show_default(&mut self, key: &Key, value: String) {
        self.effective.push(EffectiveSetting { key: key.to_string(), value, origin: None });
    }

    /// Records a diagnostic whose sentence starts with the key.
    pub fn report(&mut self, severity: DiagnosticLevel, entry: &SettingEntry, rest: impl fmt::Display) {
        let place = entry.value.origin().map(str::to_owned);
        let diagnostic = Diagnostic { severity, place, message: format!("{} {rest}", entry.key) };
        self.diagnostics.push(diagnostic);
    }

    /// Reports on the first of `keys` that is set, if any is.
    pub fn report_if_set(&mut self, severity: DiagnosticLevel, keys: &[Key], rest: &str) {
        if let Some(entry) = self.find(keys) {
            self.report(severity, &entry, rest);
        }
    }

    /// Every key that has been asked for.
    pub fn known_keys(&self) -> impl Iterator<Item = String> {
        self.known.iter().map(Key::to_string)
    }

    /// Warns of the keys that nothing asked for, if they are under one of our prefixes or look like one of our keys.
    pub fn warn_of_unknown_keys(&mut self) {
        let known: Vec<_> = self.known_keys().collect();
        let mut examined = 0;
        for mut entry in (SettingEntry { key: Key(Vec::new()), value: self.root }).leaves() {
            // The source has put quotes around a first part that holds dots.
            if let Some(first) = entry.key.0.first_mut() {
                *first = first.trim_matches('"').to_owned();
            }
            let parts = &entry.key.0;
            if (1..=parts.len()).any(|length| self.known.contains(&Key(parts[..length].to_vec()))) {
                continue;
            }
            let name: String = parts.join(".").chars().take(200).collect();
            let first = name.split('.').next().unwrap_or_default();
            let is_ours = OUR_PREFIXES.contains(&first);
            let looks_ours = OUR_PREFIXES.iter().any(|prefix| distance(first, prefix) <= prefix.len() / 4);
            if !(looks_ours || first == "application" || first == "http") {
                continue;
            }
            // Keys that CMAK does not have exist only under our own prefix.
            let renamed = name.strip_prefix("kafka-manager.").map(|rest| format!("cmak.{rest}"));
            let distance_to = |key: &String| if renamed.as_ref() == Some(key) { 0 } else { distance(&name, key) };
            let nearest = known.iter().map(|key| (distance_to(key), key)).min();
            if let Some((_, nearest)) = nearest.filter(|(distance, _)| is_ours || *distance <= 3) {
                self.report(DiagnosticLevel::Warning, &entry, format!("is not a known key; the nearest is {nearest}"));
            }
            examined += 1;
            if examined == MAX_UNKNOWN_KEYS {
                break;
            }
        }
    }
}

/// Counts typing mistakes, whatever the case.
pub fn distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
}

/// Writes a value as it could stand in the file. One with an `@` may be an address with a password in it.
pub fn quote(text: &str) -> String {
    if text.contains('@') {
        HIDDEN.to_owned()
    } else if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        text.to_owned()
    } else {
        format!("{text:?}")
    }
}

pub fn expected(what: impl fmt::Display, text: &str) -> String {
    // The `@` that marks a password may lie beyond the cut.
    let shown = if text.contains('@') { quote(text) } else { quote(&text.chars().take(80).collect::<String>()) };
    format!("must be {what}, not {shown}")
}

pub fn boolean(text: &str) -> Result<bool, String> {
    units::boolean(text).ok_or_else(|| expected("true or false", text))
}

pub fn integer<T: TryFrom<i64>>(range: RangeInclusive<i64>) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let number = units::integer(text).filter(|number| range.contains(number));
        let what = || format!("a whole number from {} to {}", range.start(), range.end());
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| expected(what(), text))
    }
}

/// A poll interval or a timeout.
pub fn interval(text: &str) -> Result<Duration, String> {
    let range = Duration::from_millis(100)..=Duration::from_secs(24 * 3600);
    let interval = units::duration(text).filter(|interval| range.contains(interval));
    interval.ok_or_else(|| expected("a duration from 100ms to 24h, such as 5s", text))
}

/// Text that counts as unset when it is empty.
pub fn optional_text(text: &str) -> Result<Option<String>, String> {
    Ok((!text.is_empty()).then(|| text.to_owned()))
}
