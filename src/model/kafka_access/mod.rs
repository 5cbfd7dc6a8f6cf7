//! Kafka's own access control: ACLs, SCRAM users and client quotas.

mod acls;
mod grants;
mod hosts;
mod quotas;
mod rights;
mod scram;
mod terms;

pub use acls::*;
pub use grants::*;
pub use hosts::acl_host;
pub use quotas::*;
pub use rights::*;
pub use scram::*;
pub use terms::*;

/// Room for any certificate's subject or Kerberos name, and well within the 32 kB of a string in Kafka's protocol.
const MAX_NAME_BYTES: usize = 1024;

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
