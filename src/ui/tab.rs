//! A cluster's tabs. Each feature declares its own, and submits it with `inventory`.

use std::sync::LazyLock;

use crate::access::Access;
use crate::app::ClusterHandle;
use crate::web::urls::ClusterUrls;

/// The manual's page for whatever has none of its own.
pub(super) const GENERAL_HELP: &str = "console";

#[derive(Debug, Clone, Copy)]
pub struct Tab {
    pub label: &'static str,
    /// Under `/clusters/{cluster}`. It is empty for the cluster's own page.
    pub path: &'static str,
    pub group: TabGroup,
    /// A group's tabs are shown from the lowest to the highest.
    pub position: u16,
    /// A page of the manual, perhaps with an anchor.
    pub help: &'static str,
    /// Whether the caller is shown the tab. Its pages still check access themselves.
    pub is_visible: fn(&Access, &ClusterHandle) -> bool,
}

/// In the order of the sidebar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TabGroup {
    Summary,
    Cluster,
    Data,
    Operations,
    Security,
}

inventory::collect!(Tab);

static ALL: LazyLock<Vec<Tab>> = LazyLock::new(|| {
    let mut tabs: Vec<_> = inventory::iter::<Tab>.into_iter().copied().collect();
    tabs.sort_by_key(|tab| (tab.group, tab.position, tab.path));
    tabs
});

impl Tab {
    // Several features have pages under these tabs.
    pub const BROKERS: Self = Self::new("Brokers", "/brokers", 30).help("brokers");
    pub const TOPICS: Self = Self::new("Topics", "/topics", 50).group(TabGroup::Data).help("topics");
    pub const CONSUMERS: Self = Self::new("Consumer groups", "/consumers", 60).group(TabGroup::Data).help("groups");

    /// A tab in [`TabGroup::Cluster`], which everyone sees who sees the cluster.
    pub const fn new(label: &'static str, path: &'static str, position: u16) -> Self {
        Self { label, path, group: TabGroup::Cluster, position, help: GENERAL_HELP, is_visible: |_, _| true }
    }

    pub const fn group(self, group: TabGroup) -> Self {
        Self { group, ..self }
    }

    pub const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    pub const fn visible_if(self, is_visible: fn(&Access, &ClusterHandle) -> bool) -> Self {
        Self { is_visible, ..self }
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        ALL.iter().copied()
    }

    pub(super) fn is_home(self) -> bool {
        self.path.is_empty()
    }

    pub fn url(self, links: &ClusterUrls) -> String {
        links.path(self.path)
    }
}

impl TabGroup {
    pub(super) fn heading(self) -> Option<&'static str> {
        match self {
            Self::Summary => None,
            Self::Cluster => Some("Cluster"),
            Self::Data => Some("Data"),
            Self::Operations => Some("Operations"),
            Self::Security => Some("Security"),
        }
    }
}
