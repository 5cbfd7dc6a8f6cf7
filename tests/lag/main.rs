//! Effective lag, time lag, retention and verdicts, on a real broker with real producers and consumers.

mod markers;
mod rig;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
mod time;
mod verdicts;
