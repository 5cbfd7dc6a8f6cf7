//! The roles under `cmak.roles`.

use std::path::Path;

use super::reader::Reader;

#[derive(Debug, Clone, Default)]
pub struct Roles {}

impl Roles {
    pub(super) fn read(_reader: &mut Reader, _config_dir: Option<&Path>) -> Self {
        Self {}
    }
}
