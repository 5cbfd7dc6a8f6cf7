//! Kafka's own access control: ACLs, SCRAM users and client quotas.

mod acl_change;
mod acl_enums;
mod acls;
mod authorization;
mod grants;
mod hosts;
mod quotas;
mod scram;

pub use acl_change::AclChange;
pub use acl_enums::{AclOperation, PatternType, Permission, ResourceType, ScramMechanism};
pub use acls::{ANY_PRINCIPAL, Acl, AclResource, CLUSTER_RESOURCE, MAX_ACLS_AT_ONCE, check_principal};
pub use authorization::{AclRules, AclVerdict, PrincipalAuthorization, TopicAuthorization};
pub use grants::Grantee;
pub use hosts::acl_host;
pub use quotas::{DEFAULT_ENTITY, QUOTA_KEYS, QuotaEdit, QuotaEntity, QuotaEntityName, QuotaValues};
pub use scram::{SCRAM_ITERATIONS, ScramCredentials, ScramPassword, check_scram_user};

/// Room for any certificate's subject or Kerberos name, and well within the 32 kB of a string in Kafka's protocol.
const MAX_NAME_BYTES: usize = 1024;

/// For a name within a sentence, where a space at its start or end would not be seen.
pub fn quote_if_padded(name: &str) -> String {
    if name.trim() == name { name.to_owned() } else { format!("{name:?}") }
}

/// Checks a name that Kafka stores as it is given. `what` starts the error's sentence.
fn check_text(what: &str, text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        Err(format!("{what} cannot be empty"))
    } else if text.trim() != text {
        Err(format!("{what} cannot start or end with a space"))
    } else if text.contains(|c: char| c.is_control() || c == '\u{feff}') {
        Err(format!("{what} cannot hold a control character"))
    } else if text.len() > MAX_NAME_BYTES {
        Err(format!("{what} cannot be longer than {MAX_NAME_BYTES} bytes"))
    } else {
        Ok(())
    }
}
