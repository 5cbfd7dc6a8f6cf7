//! JMX metrics from real brokers, judged by Kafka's `JmxTool`.

mod brokers;
mod faults;
mod figures;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod judge;
mod monitoring;
mod old_kafka;
mod scene;
mod security;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
