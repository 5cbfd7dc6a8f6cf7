//! What a command answers.

use std::panic::{self, AssertUnwindSafe};

const LOG_LINES: usize = 60;

/// The text to print, or why the command failed.
pub type Outcome = Result<String, String>;

/// The sandbox fails by a panic, which must end only the work that met it.
pub fn catch<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied());
        Err(message.unwrap_or("it failed; the demo's terminal says why").to_owned())
    })
}

/// The last lines of a log.
pub fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}

/// A line of `status`.
pub fn row(name: &str, state: &str, detail: &str) -> String {
    format!("  {name:<24}{state:<10}{detail}")
}
