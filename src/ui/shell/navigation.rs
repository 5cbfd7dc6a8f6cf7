//! The sidebar and the cluster switcher.

use cmak_model::{Feature, Role};

use super::link::Link;
use crate::access::{Access, Need};
use crate::app::ClusterHandle;
use crate::ui::tab::{GENERAL_HELP, Tab};
use crate::web::urls::Urls;

/// The list of clusters and the search reach any others.
const MAX_SWITCHER_CLUSTERS: usize = 100;

const CLUSTERS: &str = "/";
const ALERTS: &str = "/alerts";
const AUDIT: &str = "/audit";
const API: &str = "/api-docs";
const MANUAL: &str = "/help";
const ACCOUNT: &str = "/account";

/// The pages that have no tab: how their route starts, the sidebar's link that they are under, and their help.
/// The first that fits counts.
const OUTSIDE_PAGES: [(&str, Option<&str>, &str); 13] = [
    ("/addCluster", Some(CLUSTERS), "first-hour"),
    ("/updateCluster", Some(CLUSTERS), "configuration"),
    ("/clusters/{cluster}/services", Some(CLUSTERS), "connect"),
    ("/clusters/{cluster}/silences", Some(ALERTS), "alerts"),
    ("/findings", Some(CLUSTERS), "findings"),
    ("/search", None, GENERAL_HELP),
    ("/sessions", Some(ACCOUNT), "login"),
    (ACCOUNT, Some(ACCOUNT), "login"),
    (ALERTS, Some(ALERTS), "alerts"),
    (AUDIT, Some(AUDIT), "security"),
    (API, Some(API), "api"),
    (MANUAL, Some(MANUAL), GENERAL_HELP),
    (CLUSTERS, Some(CLUSTERS), GENERAL_HELP),
];

/// Where in the console a page is.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Tab(&'a ClusterHandle, Tab),
    /// Holds the route's pattern.
    Outside(&'a str),
}

/// Each link comes with whether it is the current one.
pub struct Navigation {
    pub groups: Vec<LinkGroup>,
    pub clusters: Vec<(Link, bool)>,
    /// How many clusters the switcher has no room for.
    pub more_clusters: usize,
}

pub struct LinkGroup {
    pub heading: Option<&'static str>,
    pub links: Vec<(Link, bool)>,
}

impl Place<'_> {
    pub fn help(self) -> &'static str {
        match self {
            Self::Tab(_, tab) => tab.help,
            Self::Outside(route) => outside_page(route).1,
        }
    }
}

impl Navigation {
    pub fn new(access: &Access, urls: &Urls, place: Place<'_>) -> Self {
        let groups = match place {
            Place::Tab(cluster, tab) => {
                let console = LinkGroup { heading: Some("Console"), links: console_links(access, urls, None) };
                tab_groups(access, urls, cluster, tab).into_iter().chain([console]).collect()
            }
            Place::Outside(route) => {
                vec![LinkGroup { heading: None, links: console_links(access, urls, outside_page(route).0) }]
            }
        };
        // Names and settings are enough here. `Access::clusters` would set up a limited view of each cluster.
        let mut clusters = access.unfiltered().clusters();
        clusters.retain(|other| other.config.enabled && access.allows(Need::RoleOnAnyPart(Role::Viewer, other.name())));
        let listed = clusters.iter().take(MAX_SWITCHER_CLUSTERS).map(|other| switch_to(access, urls, other, place));
        Self { groups, clusters: listed.collect(), more_clusters: clusters.len().saturating_sub(MAX_SWITCHER_CLUSTERS) }
    }
}

/// The link that a route is under, and its help.
fn outside_page(route: &str) -> (Option<&'static str>, &'static str) {
    let found = OUTSIDE_PAGES.into_iter().find(|(start, ..)| route.starts_with(*start));
    found.map_or((None, GENERAL_HELP), |(_, link, help)| (link, help))
}

fn tab_groups(access: &Access, urls: &Urls, cluster: &ClusterHandle, current: Tab) -> Vec<LinkGroup> {
    let links = urls.cluster(cluster.name());
    let link = |tab: &Tab| (Link::new(tab.label, tab.url(&links)), tab.path == current.path);
    let tabs: Vec<_> = Tab::all().filter(|tab| (tab.is_visible)(access, cluster)).collect();
    let groups = tabs.chunk_by(|one, next| one.group == next.group);
    groups.map(|tabs| LinkGroup { heading: tabs[0].group.heading(), links: tabs.iter().map(link).collect() }).collect()
}

fn console_links(access: &Access, urls: &Urls, current: Option<&str>) -> Vec<(Link, bool)> {
    let reads_audit = access.allows(Need::Admin) && access.allows(Feature::ReadAuditLog);
    let offered = [
        Some(("Clusters", CLUSTERS)),
        Some(("Alerts", ALERTS)),
        reads_audit.then_some(("Audit log", AUDIT)),
        Some(("API", API)),
        Some(("Manual", MANUAL)),
        access.caller.user.as_ref().map(|user| (user.name.as_str(), ACCOUNT)),
    ];
    let link = |(text, path): (&str, &str)| {
        let href = if path == CLUSTERS { urls.home() } else { urls.path(path) };
        (Link::new(text, href), current == Some(path))
    };
    offered.into_iter().flatten().map(link).collect()
}

/// It leads to the same tab, if the other cluster has that.
fn switch_to(access: &Access, urls: &Urls, other: &ClusterHandle, place: Place<'_>) -> (Link, bool) {
    let links = urls.cluster(other.name());
    let href = match place {
        Place::Tab(_, tab) if (tab.is_visible)(access, other) => tab.url(&links),
        _ => links.overview(),
    };
    let is_current = matches!(place, Place::Tab(cluster, _) if cluster.name() == other.name());
    (Link::new(other.name(), href), is_current)
}
