//! The JVM's own keys for TLS and JAAS, and the client properties that all clusters share.

use std::path::Path;

use super::reader::Reader;

#[derive(Debug, Clone, Default)]
pub struct JavaSecurity {}

impl JavaSecurity {
    pub(super) fn read(_reader: &mut Reader, _config_dir: Option<&Path>) -> Self {
        Self {}
    }
}
