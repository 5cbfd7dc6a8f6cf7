//! The real binary on real Kafka, with Kafka's own tools as the judge. It is one program so that tests share clusters.

mod clusters;
mod requests;
mod support;
