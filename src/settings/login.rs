//! The keys of the login.

use std::path::Path;

use super::reader::Reader;

#[derive(Debug, Clone, Default)]
pub struct Login {}

impl Login {
    pub(super) fn read(_reader: &mut Reader, _config_dir: Option<&Path>) -> Self {
        Self {}
    }
}
