//! What all tabs of a topic have in common: its name, state and actions, and the links to each other.

use cmak_model::{Capability, Feature, SeverityLevel, Topic};
use strum::{IntoStaticStr, VariantArray};

use crate::features::kafka_access;
use crate::features::leaders::commands::ElectLeaders;
use crate::features::plans::commands::CreatePlan;
use crate::features::purge::commands::PurgeTopic;
use crate::features::topics::TAB;
use crate::features::topics::commands::{AddPartitions, DeleteTopic, EditTopicConfig};
use crate::features::topics::rows::TopicRow;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Link, Shell, Span, View};
use crate::web::urls::{ClusterUrls, encode};

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum TopicView {
    Overview,
    Partitions,
    Groups,
    Flow,
    Messages,
    Config,
    Metrics,
}

impl View for TopicView {
    fn label(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Partitions => "Partitions",
            Self::Groups => "Consumer groups",
            Self::Flow => "Flow",
            Self::Messages => "Messages",
            Self::Config => "Config",
            Self::Metrics => "Metrics",
        }
    }
}

impl TopicView {
    pub fn href(self, links: &ClusterUrls, topic: &str) -> String {
        match self {
            Self::Flow => links.topic_form(topic, "flow"),
            Self::Messages => links.topic_form(topic, "messages"),
            _ => self.url(&links.topic(topic)),
        }
    }

    pub(super) fn is_offered(self, page: &ClusterPage, topic: &str) -> bool {
        match self {
            Self::Messages => page.app.reads_records(page.name(), topic),
            Self::Metrics => page.handle.config.jmx.enabled,
            _ => true,
        }
    }
}

/// A topic that is unknown or half deleted gets neither tabs nor actions.
pub fn shell(page: &ClusterPage, name: &str, current: TopicView) -> Shell {
    let mut shell = page.shell(TAB, name);
    let Some(row) = TopicRow::find(&page.snapshot, name) else { return shell };
    let is_internal = row.topic.is_some_and(|topic| topic.internal);
    let internal = is_internal.then(|| Span::badge("internal", SeverityLevel::Notice));
    shell.marks = values::faults(row.faults()).chain(internal).collect();
    let Some(topic) = row.topic else { return shell };

    shell = shell.views(current, |view| view.is_offered(page, name).then(|| view.href(&page.links, name)));
    if let Some(described) = row.described() {
        shell = shell.view_count(TopicView::Partitions, described.partitions.len());
    }
    if let Some(count) = group_count(page, name) {
        shell = shell.view_count(TopicView::Groups, count);
    }
    with_actions(page, shell, topic, current)
}

/// `None` unless every group is listed.
fn group_count(page: &ClusterPage, topic: &str) -> Option<usize> {
    let offsets = page.snapshot.offsets.get().filter(|_| page.handle.config.poll_consumers)?;
    offsets.group_count().missing.is_none().then(|| offsets.groups_of(topic).count())
}

fn with_actions(page: &ClusterPage, shell: Shell, topic: &Topic, current: TopicView) -> Shell {
    let name = &*topic.name;
    let form = |text: &str, form: &str| Link::new(text, page.links.topic_form(name, form));
    let can = |capability| !topic.internal && page.can(capability);
    let edit = form("Edit config", "updateConfig");
    // The Messages tab has a main action of its own.
    let edit = if current == TopicView::Messages { edit } else { edit.primary() };
    let has_schemas = page.handle.config.schema_registry.is_some() && page.app.allows(Feature::ReadRecords);
    let readers = Link::new("Who can read", page.links.path(&format!("/acls/topic?name={}", encode(name))));
    shell
        .action(page.offers::<EditTopicConfig>(), edit)
        .action(page.offers::<AddPartitions>() && !topic.internal, form("Add partitions", "addPartitions"))
        .action(page.offers::<CreatePlan>(), Link::new("Reassign", page.links.new_plan(name)))
        .action(page.offers::<ElectLeaders>(), Link::new("Elect leaders", page.links.election(name)))
        .action(true, Link::new("Replica map", page.links.map_of(name)))
        .action(has_schemas, form("Schemas", "schemas"))
        .action(page.has_tab(kafka_access::TAB), readers)
        .action(page.offers::<PurgeTopic>() && can(Capability::Purge), form("Purge…", "purge").danger())
        .action(
            page.offers::<DeleteTopic>() && can(Capability::DeleteTopics),
            form("Delete…", "confirm_delete").danger(),
        )
}
