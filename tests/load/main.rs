//! Measuring and balancing load on real brokers, with and without JMX.

mod balancing;
mod measuring;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
mod traffic;
