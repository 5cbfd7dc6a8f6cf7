//! The webhooks, the lag rules and the delays of alerts.

use std::fmt;
use std::time::Duration;

use cmak_model::{EndpointUrl, FindingKind, LagVerdict, NamePatterns, Secret, SeverityLevel};
use reqwest::Url;
use reqwest::header::HeaderMap;
use strum::{EnumString, IntoStaticStr, VariantArray};

/// Starts the kind of the alerts that a lag rule gives. The rule's name follows.
pub const LAG_KIND: &str = "lag:";
/// The kind of the one alert that holds all of a cluster's standing risks.
pub const DIGEST_KIND: &str = "standing-risks";
const ALERTMANAGER_PATH: &str = "/api/v2/alerts";

#[derive(Debug, Clone)]
pub struct AlertSettings {
    pub webhooks: Vec<Webhook>,
    pub lag_rules: Vec<LagRule>,
    /// Where people reach the console, for the links in messages.
    pub console_url: Option<EndpointUrl>,
    /// The pause between two evaluations of the clusters.
    pub interval: Duration,
    /// How long a finding must last to fire.
    pub hold: Duration,
    /// How long a condition must be gone to count as recovered.
    pub clear_after: Duration,
    /// The least time between two rounds of messages about one cluster.
    pub batch: Duration,
    /// How often Alertmanager is reminded of what still fires.
    pub resend: Duration,
    /// How often the digest of standing risks is checked for new ones, and sent again if it has any.
    pub digest: Duration,
}

#[derive(Debug, Clone)]
pub struct Webhook {
    pub name: String,
    pub target: WebhookTarget,
    pub format: WebhookFormat,
    /// The lowest level that it is notified of.
    pub level: SeverityLevel,
    pub clusters: NamePatterns,
    pub kinds: NamePatterns,
}

/// All of it is secret, the host too.
#[derive(Clone)]
pub struct WebhookTarget {
    pub url: Url,
    pub origin: EndpointUrl,
    pub headers: HeaderMap,
    /// PagerDuty's integration key.
    pub routing_key: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum WebhookFormat {
    Json,
    Slack,
    Alertmanager,
    PagerDuty,
    Teams,
}

/// It fires for a group on a topic when any one of its limits is passed.
#[derive(Debug, Clone)]
pub struct LagRule {
    /// [`LAG_KIND`] and its name.
    pub kind: String,
    pub clusters: NamePatterns,
    pub groups: NamePatterns,
    pub topics: NamePatterns,
    pub max_lag: Option<i64>,
    pub max_time_lag: Option<Duration>,
    pub verdicts: Vec<LagVerdict>,
    pub hold: Duration,
    pub level: SeverityLevel,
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
        let origin = url.origin().ascii_serialization().parse()?;
        Ok(Self { origin, url, headers: HeaderMap::new(), routing_key: None })
    }
}

impl WebhookFormat {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a message in it may wake someone.
    pub fn pages(self) -> bool {
        matches!(self, Self::Alertmanager | Self::PagerDuty)
    }
}

impl AlertSettings {
    pub fn is_on(&self) -> bool {
        !self.webhooks.is_empty() || !self.lag_rules.is_empty()
    }

    pub fn webhook(&self, name: &str) -> Option<&Webhook> {
        self.webhooks.iter().find(|webhook| webhook.name == name)
    }

    /// Every kind of alert that there can be.
    pub fn kinds(&self) -> Vec<&str> {
        let mut kinds: Vec<&str> = FindingKind::VARIANTS.iter().map(|kind| kind.key()).collect();
        kinds.push(DIGEST_KIND);
        kinds.extend(self.lag_rules.iter().map(|rule| &*rule.kind));
        kinds
    }

    /// Why a pattern of kinds is of no use, in words that continue a sentence about it.
    pub fn check_kind(&self, pattern: &str) -> Result<(), String> {
        let kinds = self.kinds();
        let patterns = NamePatterns(vec![pattern.to_owned()]);
        if kinds.iter().any(|kind| patterns.matches(kind)) {
            return Ok(());
        }
        match kinds.iter().min_by_key(|kind| strsim::osa_distance(kind, &pattern.to_lowercase())) {
            Some(nearest) => Err(format!("matches no kind of alert; the nearest is {nearest}")),
            None => Ok(()),
        }
    }
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self {
            webhooks: Vec::new(),
            lag_rules: Vec::new(),
            console_url: None,
            interval: Duration::from_secs(10),
            hold: Duration::from_secs(30),
            clear_after: Duration::from_secs(60),
            batch: Duration::from_secs(30),
            resend: Duration::from_secs(60),
            digest: Duration::from_hours(24),
        }
    }
}

impl Webhook {
    /// Whether it gets alerts of this kind, whatever the level. A standing risk must be named in full.
    pub fn takes(&self, cluster: &str, kind: &str) -> bool {
        let is_risk = FindingKind::parse(kind).is_some_and(FindingKind::is_standing_risk);
        let passes = if is_risk { self.kinds.0.iter().any(|name| name == kind) } else { self.kinds.matches(kind) };
        passes && self.clusters.matches(cluster)
    }

    /// Whether its digest has this kind of standing risk, whatever the level.
    pub fn takes_in_digest(&self, cluster: &str, kind: &str) -> bool {
        let passes = self.kinds.matches(kind) || self.kinds.matches(DIGEST_KIND);
        passes && self.clusters.matches(cluster) && !self.format.pages() && !self.takes(cluster, kind)
    }
}

impl fmt::Debug for WebhookTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WebhookTarget(hidden)")
    }
}
