//! Pages and the API on snapshots that are built by hand. The router runs in this process, and no Kafka does.

mod alert_causes;
mod alerts;
mod audit;
mod brokers;
mod fake_cluster;
mod findings;
mod forms;
mod frame;
mod help;
mod history;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod load;
mod metrics;
mod page_sizes;
mod plans;
#[allow(dead_code)]
#[path = "../alerts/receiver.rs"]
mod receiver;
#[allow(dead_code)]
#[path = "../roles/route_list.rs"]
mod route_list;
mod routes;
mod server;
mod topic_flow;
mod topics;
