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

mod alertmanager;
mod archives;
mod browser;
mod clients;
mod cluster;
mod cmak;
mod connect;
pub mod controller_model;
mod directory;
mod enclosure;
mod http;
mod jars;
mod jmx;
mod jvm;
mod large;
mod monitoring;
mod mounts;
mod oidc;
mod port;
mod prometheus;
mod registry;
mod secured;
mod server;
mod small_disk;
pub mod tools;
mod wait;
mod znodes;

pub use alertmanager::Alertmanager;
pub use browser::{ChromeDriver, axe_script};
pub use clients::{
    ALLOW_HANGING, Member, MemberBuilder, NewTopic, PartitionState, Producer, RawTransaction, StrictWriter, Writer,
    Writes,
};
pub use cluster::{
    Cluster, ClusterBuilder, IPV6_LISTENER, KAFKA_0_8_1, KAFKA_0_8_2, KAFKA_0_9, KAFKA_0_10_0, KAFKA_0_10_2,
    KAFKA_0_11, KAFKA_1_1, KAFKA_2_1, KAFKA_2_4, KAFKA_2_8, KAFKA_3, KAFKA_3_7_TIERED, KAFKA_4, Launch, MAIN_LISTENER,
    OLD_RELEASES, PROXIED_LISTENER, Release,
};
pub use cmak::{Cmak, CmakBuilder, shipped_features};
pub use connect::{MirrorMaker, WORKER_PASSWORD, WORKER_USER, Worker, translated_offsets};
pub use directory::Directory;
pub use enclosure::locked;
pub use http::{Request, Response};
pub use jars::{cache_dir, classpath};
pub use jmx::{JMX_PASSWORD, JMX_USER, JmxPort};
pub use large::{Floor, LargeCluster};
pub use monitoring::Monitoring;
pub use oidc::{CLIENT_ID, CLIENT_SECRET, IdentityProvider, PROVIDER_PASSWORD};
pub use port::Port;
pub use prometheus::{Prometheus, Samples, promtool, samples};
pub use registry::Registry;
pub use secured::{Authority, Certificate, Kdc, REALM, STORE_PASSWORD};
pub use server::{Server, read_frame, write_frame};
pub use small_disk::SmallDisk;
pub use wait::{PATIENCE, wait_for_equal, wait_until, wait_within};
pub use znodes::{
    Stat, ZOOKEEPER_3_4, ZOOKEEPER_3_5, ZOOKEEPER_3_8, ZOOKEEPER_3_9, ZnodeClient, ZooKeeper, ZooKeeperBuilder,
};
