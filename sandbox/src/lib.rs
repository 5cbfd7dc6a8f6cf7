//! Real Kafka and ZooKeeper on loopback, for the demo, the tests and the benchmarks.
//!
//! Every call blocks, and every handle can be shared between threads. A sandbox that does not work is a failed test,
//! so calls panic with the cause rather than return errors. Processes and temporary files end with their handle, or
//! with the program that holds it, however that program ends.
//!
//! ```no_run
//! use sandbox::{Cluster, KAFKA_4, NewTopic};
//!
//! let cluster = Cluster::kraft(KAFKA_4).brokers(3).racks(&["a", "b", "c"]).start();
//! cluster.create_topic(NewTopic::new("orders", 6, 3).config("retention.ms", "3600000"));
//! cluster.produce("orders", &[(0, 100)]);
//! cluster.commit("billing", &[("orders", 0, 40)]);
//! assert_eq!(cluster.tools().group_offsets()[0].lag, Some(60));
//! ```

mod browser;
mod clients;
mod cluster;
mod cmak;
mod enclosure;
mod http;
mod jars;
mod jvm;
mod large;
mod port;
mod server;
pub mod tools;
mod wait;

pub use browser::ChromeDriver;
pub use clients::{Member, MemberBuilder, NewTopic, Producer, Writer};
pub use cluster::{Cluster, ClusterBuilder, IPV6_LISTENER, KAFKA_3, KAFKA_4, MAIN_LISTENER, PROXIED_LISTENER, Release};
pub use cmak::{Cmak, CmakBuilder};
pub use http::{Request, Response};
pub use jars::{cache_dir, classpath};
pub use large::{Floor, LargeCluster};
pub use port::Port;
pub use server::{Server, read_frame, write_frame};
pub use wait::{PATIENCE, wait_for_equal, wait_until, wait_within};
