//! Brokers' metrics, read over RMI without a JVM.
