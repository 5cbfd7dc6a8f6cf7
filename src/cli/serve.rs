//! The life of the server's process, from loaded settings to the exit status.

use std::process::ExitCode;

use super::complain;
use crate::settings::{Loaded, Severity};

pub fn run(loaded: Loaded) -> ExitCode {
    if !loaded.can_serve() {
        for finding in loaded.findings.iter().filter(|finding| finding.severity > Severity::Note) {
            complain(format!("{}: {finding}", finding.severity));
        }
        return ExitCode::FAILURE;
    }
    complain("error: this build has no web server");
    ExitCode::FAILURE
}
