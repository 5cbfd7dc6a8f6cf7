//! A ZooKeeper by itself, and a client that reads and writes znodes.
