//! What ACLs, SCRAM users and quotas share. None of them is polled. Operators read them, and admins change them.

pub mod api;
pub mod pages;
pub mod requests;

use cmak_model::{Feature, Role};

use crate::access::Need;
use crate::ui::{Tab, TabGroup};

pub const TAB: Tab = Tab::new("ACLs and quotas", "/acls", 120)
    .group(TabGroup::Security)
    .help("kafka-access")
    .visible_if(|access, cluster| {
        access.allows(Need::Role(Role::Operator, cluster.name())) && access.allows(Feature::ReadKafkaAccess)
    });

inventory::submit!(TAB);
