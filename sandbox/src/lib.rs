//! Real Kafka and ZooKeeper on loopback.
