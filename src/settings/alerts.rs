//! The webhooks and lag rules under `cmak.alerts`.

use std::time::Duration;

use cmak_engine::alerts::{AlertSettings, DIGEST_KIND, LAG_KIND, LagRule, Webhook, WebhookFormat, WebhookTarget};
use cmak_hocon::units;
use cmak_model::{LagVerdict, NamePatterns, Secret, SeverityLevel, check_name};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::diagnostics::DiagnosticLevel;
use super::reader::{self, Key, SettingEntry, SettingsReader, expected};
use super::values::{names, secret};

const MAX_NAME: usize = 64;
const WEBHOOK_KEYS: [&str; 7] = ["url", "format", "routing-key", "headers", "level", "clusters", "kinds"];
const RULE_KEYS: [&str; 8] = ["clusters", "groups", "topics", "max-lag", "max-time-lag", "verdicts", "for", "level"];

/// Elsewhere a misspelt key is a warning. Here it would leave an alert unsent.
fn blocks<'a>(reader: &mut SettingsReader<'a>, keys: &[Key], known: &[&str]) -> Vec<(&'a str, SettingEntry<'a>)> {
    let blocks = reader.find(keys).map(|all| reader.fields(&all)).unwrap_or_default();
    for (name, block) in &blocks {
        if let Err(problem) = check_name("its name", name, MAX_NAME) {
            reader.report(DiagnosticLevel::Error, block, format!("is wrong: {problem}"));
        }
        for (_, entry) in reader.fields(block).iter().filter(|(field, _)| !known.contains(field)) {
            let problem = format!("is not one of the keys here, which are {}", known.join(", "));
            reader.report(DiagnosticLevel::Error, entry, problem);
        }
    }
    blocks
}

fn webhook(reader: &mut SettingsReader, name: &str, block: &SettingEntry, settings: &AlertSettings) -> Option<Webhook> {
    let key = |name: &str| [block.key.join(name)];
    let url = secret(reader, &key("url"));
    let format = reader.get_or(&key("format"), "json", |text| {
        text.parse::<WebhookFormat>().map_err(|_| expected("json, slack, teams, pagerduty or alertmanager", text))
    });
    let routing_key = secret(reader, &key("routing-key")).map(|key| Secret::new(key.expose().trim()));
    let headers = headers(reader, &key("headers"));
    let level = reader.get_or(&key("level"), "warning", level);
    let clusters = patterns(reader, &key("clusters"));
    let kinds = patterns(reader, &key("kinds"));
    for pattern in &kinds.0 {
        if let (Err(problem), Some(entry)) = (settings.check_kind(pattern), reader.peek(&key("kinds")[0])) {
            reader.report(DiagnosticLevel::Error, &entry, format!("has {pattern:?}, which {problem}"));
        }
    }
    let Some(entry) = reader.find(&key("url")) else {
        reader.report(DiagnosticLevel::Error, block, "needs a url");
        return None;
    };
    if entry.text() == Some("") {
        reader.report(DiagnosticLevel::Warning, &entry, "is empty, so nothing is sent to this webhook");
    }
    let format = format?;
    let url = url?;
    if (format == WebhookFormat::PagerDuty) != routing_key.is_some() {
        let problem = if routing_key.is_some() {
            "has a routing-key, which only the format pagerduty takes"
        } else {
            "needs a routing-key: the integration key of a PagerDuty service"
        };
        reader.report(DiagnosticLevel::Error, block, problem);
    }
    if format.pages() && kinds.0.iter().any(|kind| kind == DIGEST_KIND) {
        let problem = format!("asks for {DIGEST_KIND}, which never pages; name the kinds of risk that it is to get");
        reader.report(DiagnosticLevel::Error, block, problem);
    }
    let target = WebhookTarget::parse(url.expose(), format);
    let target = WebhookTarget {
        headers,
        routing_key,
        ..target.map_err(|problem| reader.report(DiagnosticLevel::Error, &entry, problem)).ok()?
    };
    Some(Webhook { name: name.to_owned(), target, format, level: level?, clusters, kinds })
}

fn headers(reader: &mut SettingsReader, keys: &[Key]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, entry) in reader.find(keys).map(|all| reader.fields(&all)).unwrap_or_default() {
        let Some(value) = secret(reader, std::slice::from_ref(&entry.key)) else { continue };
        match (HeaderName::try_from(name), HeaderValue::try_from(value.expose().trim())) {
            (Ok(name), _) if ["content-length", "transfer-encoding"].contains(&name.as_str()) => {
                reader.report(DiagnosticLevel::Error, &entry, "is set by cmak itself");
            }
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
            (Err(_), _) => reader.report(DiagnosticLevel::Error, &entry, "is not a name that an HTTP header can have"),
            (_, Err(_)) => {
                reader.report(DiagnosticLevel::Error, &entry, "must be one line, without control characters")
            }
        }
    }
    headers
}

fn lag_rule(reader: &mut SettingsReader, name: &str, block: &SettingEntry, hold: Duration) -> LagRule {
    let key = |name: &str| [block.key.join(name)];
    if ["max-lag", "max-time-lag", "verdicts"].iter().all(|name| reader.find(&key(name)).is_none()) {
        reader.report(DiagnosticLevel::Error, block, "needs at least one of max-lag, max-time-lag and verdicts");
    }
    LagRule {
        kind: format!("{LAG_KIND}{name}"),
        clusters: patterns(reader, &key("clusters")),
        groups: patterns(reader, &key("groups")),
        topics: patterns(reader, &key("topics")),
        max_lag: reader.get(&key("max-lag"), reader::integer(0..=i64::MAX)),
        max_time_lag: reader.get(&key("max-time-lag"), duration),
        verdicts: verdicts(reader, &key("verdicts")),
        hold: reader.get_or(&key("for"), &format!("{hold:?}"), duration).unwrap_or(hold),
        level: reader.get_or(&key("level"), "warning", level).unwrap_or(SeverityLevel::Warning),
    }
}

fn verdicts(reader: &mut SettingsReader, keys: &[Key]) -> Vec<LagVerdict> {
    let (Some(words), Some(entry)) = (names(reader, keys), reader.find(keys)) else { return Vec::new() };
    let choices = || LagVerdict::ALL.into_iter().filter(|verdict| *verdict != LagVerdict::Ok);
    let mut find = |word: &String| {
        let found = choices().find(|verdict| verdict.key().eq_ignore_ascii_case(word));
        if found.is_none() {
            let known = choices().map(LagVerdict::key).collect::<Vec<_>>().join(", ");
            reader.report(DiagnosticLevel::Error, &entry, expected(format!("a list of {known}"), word));
        }
        found
    };
    words.iter().filter_map(&mut find).collect()
}

fn patterns(reader: &mut SettingsReader, keys: &[Key]) -> NamePatterns {
    let patterns = names(reader, keys).map_or_else(NamePatterns::all, NamePatterns);
    if let Some(entry) = reader.find(keys).filter(|_| patterns.0.is_empty()) {
        reader.report(DiagnosticLevel::Warning, &entry, "is empty, so it matches nothing");
    }
    patterns
}

fn level(text: &str) -> Result<SeverityLevel, String> {
    let known = [SeverityLevel::Notice, SeverityLevel::Warning, SeverityLevel::Critical]
        .into_iter()
        .find(|level| level.name().eq_ignore_ascii_case(text));
    known.ok_or_else(|| expected("notice, warning or critical", text))
}

/// HOCON would take a bare number for milliseconds, which nobody means here.
fn duration(text: &str) -> Result<Duration, String> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    let duration = units::duration(text).filter(|&duration| has_unit && duration <= Duration::from_hours(30 * 24));
    duration.ok_or_else(|| expected("a duration with its unit, of at most 30d, such as 5m", text))
}

pub(super) fn read(reader: &mut SettingsReader) -> AlertSettings {
    let root = Key::new("cmak.alerts");
    let defaults = AlertSettings::default();
    let key = |name: &str| [root.join(name)];
    let is_set = reader.peek(&root).is_some();
    let mut time = |name, default: Duration, parse: fn(&str) -> Result<Duration, String>| {
        if is_set {
            reader.get_or(&key(name), &format!("{default:?}"), parse).unwrap_or(default)
        } else {
            reader.get(&key(name), parse).unwrap_or(default)
        }
    };
    let mut settings = AlertSettings {
        interval: time("interval", defaults.interval, reader::interval),
        hold: time("for", defaults.hold, duration),
        clear_after: time("clear-after", defaults.clear_after, duration),
        batch: time("batch", defaults.batch, duration),
        resend: time("resend", defaults.resend, reader::interval),
        digest: time("digest", defaults.digest, duration),
        console_url: reader
            .get(&key("console-url"), |text| (!text.is_empty()).then(|| text.parse()).transpose())
            .flatten(),
        ..defaults
    };
    for (name, block) in blocks(reader, &key("lag-rules"), &RULE_KEYS) {
        settings.lag_rules.push(lag_rule(reader, name, &block, settings.hold));
    }
    for (name, block) in blocks(reader, &key("webhooks"), &WEBHOOK_KEYS) {
        let webhook = webhook(reader, name, &block, &settings);
        settings.webhooks.extend(webhook);
    }
    settings
}
