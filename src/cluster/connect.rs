//! Polling a cluster's Connect clusters.
