//! The record of every write and every refusal.

use super::{App, Caller};

#[derive(Default)]
pub struct Audit {}

impl App {
    /// Records what happens outside [`App::execute`], such as a refused login. Neither text may hold a secret.
    pub async fn record_refusal(&self, caller: &Caller, action: &'static str, subject: &str, cause: &str) {
        tracing::info!(target: "cmak::audit", action, subject, from = ?caller.address, done = false, error = cause);
    }

    /// As [`App::record_refusal`], for what was done.
    pub async fn record_event(&self, caller: &Caller, action: &'static str, subject: &str) {
        tracing::info!(target: "cmak::audit", action, subject, from = ?caller.address, done = true);
    }
}
