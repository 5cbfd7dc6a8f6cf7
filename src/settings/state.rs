//! Where our own state is kept.

use std::path::Path;

use super::reader::Reader;

#[derive(Debug, Clone, Default)]
pub struct State {}

impl State {
    pub(super) fn read(_reader: &mut Reader, _config_dir: Option<&Path>) -> Self {
        Self {}
    }
}
