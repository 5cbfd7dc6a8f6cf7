//! Findings, their fixes, `/metrics` and `/api/ready`.

#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod metrics;
mod ready;
mod rules;
mod story;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
