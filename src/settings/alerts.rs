//! The webhooks and lag rules under `cmak.alerts`.

use std::fmt;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::hocon::units;
use super::reader::{self, Entry, Key, Reader, expected};
use super::report::Severity;
use super::values::{names, secret};
use crate::model::{EndpointUrl, FindingKind, Level, Patterns, Verdict, check_name};

/// Starts the kind of the alerts that a lag rule gives. The rule's name follows.
pub const LAG_KIND: &str = "lag:";

const MAX_NAME: usize = 64;
const WEBHOOK_KEYS: [&str; 6] = ["url", "format", "headers", "level", "clusters", "kinds"];
const RULE_KEYS: [&str; 8] = ["clusters", "groups", "topics", "max-lag", "max-time-lag", "verdicts", "for", "level"];
const ALERTMANAGER_PATH: &str = "/api/v2/alerts";

#[derive(Debug, Clone)]
pub struct AlertSettings {
    pub webhooks: Vec<Webhook>,
    pub lag_rules: Vec<LagRule>,
    /// Where people reach the console, for the links in messages.
    pub console_url: Option<EndpointUrl>,
    /// The pause between two looks at the clusters.
    pub interval: Duration,
    /// How long a finding must last to fire.
    pub hold: Duration,
    /// How long a condition must be gone to count as recovered.
    pub clear_after: Duration,
    /// The least time between two rounds of messages about one cluster.
    pub batch: Duration,
    /// How often Alertmanager is reminded of what still fires.
    pub resend: Duration,
}

#[derive(Debug, Clone)]
pub struct Webhook {
    pub name: String,
    pub target: WebhookTarget,
    pub format: WebhookFormat,
    /// The least that it is told of.
    pub level: Level,
    pub clusters: Patterns,
    pub kinds: Patterns,
}

/// All of it is secret, the host too.
#[derive(Clone)]
pub struct WebhookTarget {
    pub(crate) url: Url,
    pub(crate) origin: EndpointUrl,
    pub(crate) headers: HeaderMap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WebhookFormat {
    Json,
    Slack,
    Alertmanager,
}

/// It fires for a group on a topic when any one of its limits is passed.
#[derive(Debug, Clone)]
pub struct LagRule {
    /// [`LAG_KIND`] and its name.
    pub kind: String,
    pub clusters: Patterns,
    pub groups: Patterns,
    pub topics: Patterns,
    pub max_lag: Option<i64>,
    pub max_time_lag: Option<Duration>,
    pub verdicts: Vec<Verdict>,
    pub hold: Duration,
    pub level: Level,
}

impl AlertSettings {
    pub(super) fn read(reader: &mut Reader) -> Self {
        let (root, defaults) = (Key::new("cmak.alerts"), Self::default());
        let key = |name: &str| [root.join(name)];
        let is_set = reader.peek(&root).is_some();
        let mut time = |name, default: Duration, parse: fn(&str) -> Result<Duration, String>| match is_set {
            true => reader.get_or(&key(name), &format!("{default:?}"), parse).unwrap_or(default),
            false => reader.get(&key(name), parse).unwrap_or(default),
        };
        let mut settings = Self {
            interval: time("interval", defaults.interval, reader::interval),
            hold: time("for", defaults.hold, duration),
            clear_after: time("clear-after", defaults.clear_after, duration),
            batch: time("batch", defaults.batch, duration),
            resend: time("resend", defaults.resend, reader::interval),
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

    pub fn is_on(&self) -> bool {
        !self.webhooks.is_empty() || !self.lag_rules.is_empty()
    }

    pub fn webhook(&self, name: &str) -> Option<&Webhook> {
        self.webhooks.iter().find(|webhook| webhook.name == name)
    }

    /// Every kind of alert that there can be.
    pub fn kinds(&self) -> Vec<&str> {
        let mut kinds: Vec<&str> = FindingKind::ALL.map(FindingKind::key).into();
        kinds.extend(self.lag_rules.iter().map(|rule| &*rule.kind));
        kinds
    }

    /// Why a pattern of kinds is of no use, in words that continue a sentence about it.
    pub fn check_kind(&self, pattern: &str) -> Result<(), String> {
        let (kinds, patterns) = (self.kinds(), Patterns(vec![pattern.to_owned()]));
        match kinds.iter().min_by_key(|kind| (!patterns.matches(kind), reader::distance(kind, pattern))) {
            Some(nearest) if !patterns.matches(nearest) => {
                Err(format!("matches no kind of alert; the nearest is {nearest}"))
            }
            _ => Ok(()),
        }
    }
}

impl Default for AlertSettings {
    fn default() -> Self {
        let [interval, hold, clear_after, batch, resend] = [10, 30, 60, 30, 60].map(Duration::from_secs);
        Self {
            webhooks: Vec::new(),
            lag_rules: Vec::new(),
            console_url: None,
            interval,
            hold,
            clear_after,
            batch,
            resend,
        }
    }
}

impl Webhook {
    /// Whether its filters pass this, whatever the level.
    pub fn takes(&self, cluster: &str, kind: &str) -> bool {
        self.clusters.matches(cluster) && self.kinds.matches(kind)
    }
}

impl WebhookTarget {
    /// No error quotes the text.
    pub fn parse(text: &str, format: WebhookFormat) -> Result<Self, String> {
        let mut url = Url::parse(text.trim()).map_err(|error| format!("is not a URL: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("must start with http:// or https://".to_owned());
        }
        let path = url.path().trim_end_matches('/').to_owned();
        if format == WebhookFormat::Alertmanager {
            url.set_path(&format!("{}{ALERTMANAGER_PATH}", path.strip_suffix(ALERTMANAGER_PATH).unwrap_or(&path)));
        }
        Ok(Self { origin: url.origin().ascii_serialization().parse()?, url, headers: HeaderMap::new() })
    }
}

impl fmt::Debug for WebhookTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WebhookTarget(hidden)")
    }
}

impl WebhookFormat {
    const ALL: [Self; 3] = [Self::Json, Self::Slack, Self::Alertmanager];

    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Slack => "slack",
            Self::Alertmanager => "alertmanager",
        }
    }
}

/// Elsewhere a misspelt key is a warning. Here it would leave an alert unsent.
fn blocks<'a>(reader: &mut Reader<'a>, keys: &[Key], known: &[&str]) -> Vec<(&'a str, Entry<'a>)> {
    let blocks = reader.find(keys).map(|all| reader.fields(&all)).unwrap_or_default();
    for (name, block) in &blocks {
        if let Err(problem) = check_name("its name", name, MAX_NAME) {
            reader.report(Severity::Error, block, format!("is wrong: {problem}"));
        }
        for (_, entry) in reader.fields(block).iter().filter(|(field, _)| !known.contains(field)) {
            reader.report(
                Severity::Error,
                entry,
                format!("is not one of the keys here, which are {}", known.join(", ")),
            );
        }
    }
    blocks
}

fn webhook(reader: &mut Reader, name: &str, block: &Entry, settings: &AlertSettings) -> Option<Webhook> {
    let key = |name: &str| [block.key.join(name)];
    let url = secret(reader, &key("url"));
    let format = reader.get_or(&key("format"), "json", |text| {
        let known = WebhookFormat::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| expected("json, slack or alertmanager", text))
    });
    let (headers, level) = (headers(reader, &key("headers")), reader.get_or(&key("level"), "warning", level));
    let (clusters, kinds) = (patterns(reader, &key("clusters")), patterns(reader, &key("kinds")));
    for pattern in &kinds.0 {
        if let (Err(problem), Some(entry)) = (settings.check_kind(pattern), reader.peek(&key("kinds")[0])) {
            reader.report(Severity::Error, &entry, format!("has {pattern:?}, which {problem}"));
        }
    }
    let Some(entry) = reader.find(&key("url")) else {
        reader.report(Severity::Error, block, "needs a url");
        return None;
    };
    if entry.text() == Some("") {
        reader.report(Severity::Warning, &entry, "is empty, so nothing is sent to this webhook");
    }
    let format = format?;
    let target = WebhookTarget::parse(url?.expose(), format);
    let target = WebhookTarget { headers, ..target.map_err(|it| reader.report(Severity::Error, &entry, it)).ok()? };
    Some(Webhook { name: name.to_owned(), target, format, level: level?, clusters, kinds })
}

fn headers(reader: &mut Reader, keys: &[Key]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, entry) in reader.find(keys).map(|all| reader.fields(&all)).unwrap_or_default() {
        let Some(value) = secret(reader, std::slice::from_ref(&entry.key)) else { continue };
        match (HeaderName::try_from(name), HeaderValue::try_from(value.expose().trim())) {
            (Ok(name), _) if ["content-length", "transfer-encoding"].contains(&name.as_str()) => {
                reader.report(Severity::Error, &entry, "is set by cmak itself");
            }
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
            (Err(_), _) => reader.report(Severity::Error, &entry, "is not a name that an HTTP header can have"),
            (_, Err(_)) => reader.report(Severity::Error, &entry, "must be one line, without control characters"),
        }
    }
    headers
}

fn lag_rule(reader: &mut Reader, name: &str, block: &Entry, hold: Duration) -> LagRule {
    let key = |name: &str| [block.key.join(name)];
    if ["max-lag", "max-time-lag", "verdicts"].iter().all(|name| reader.find(&key(name)).is_none()) {
        reader.report(Severity::Error, block, "needs at least one of max-lag, max-time-lag and verdicts");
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
        level: reader.get_or(&key("level"), "warning", level).unwrap_or(Level::Warning),
    }
}

fn verdicts(reader: &mut Reader, keys: &[Key]) -> Vec<Verdict> {
    let (Some(words), Some(entry)) = (names(reader, keys), reader.find(keys)) else { return Vec::new() };
    let choices = || Verdict::ALL.into_iter().filter(|verdict| *verdict != Verdict::Ok);
    let mut find = |word: &String| {
        let found = choices().find(|verdict| verdict.key().eq_ignore_ascii_case(word));
        if found.is_none() {
            let known = choices().map(Verdict::key).collect::<Vec<_>>().join(", ");
            reader.report(Severity::Error, &entry, expected(format!("a list of {known}"), word));
        }
        found
    };
    words.iter().filter_map(&mut find).collect()
}

fn patterns(reader: &mut Reader, keys: &[Key]) -> Patterns {
    let patterns = names(reader, keys).map_or_else(Patterns::all, Patterns);
    if let Some(entry) = reader.find(keys).filter(|_| patterns.0.is_empty()) {
        reader.report(Severity::Warning, &entry, "is empty, so it matches nothing");
    }
    patterns
}

fn level(text: &str) -> Result<Level, String> {
    let known =
        [Level::Notice, Level::Warning, Level::Critical].into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
    known.ok_or_else(|| expected("notice, warning or critical", text))
}

/// HOCON would take a bare number for milliseconds, which nobody means here.
fn duration(text: &str) -> Result<Duration, String> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    let duration = units::duration(text).filter(|&duration| has_unit && duration <= Duration::from_hours(30 * 24));
    duration.ok_or_else(|| expected("a duration with its unit, of at most 30d, such as 5m", text))
}
