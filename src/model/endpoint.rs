//! An HTTP service that belongs to a cluster.
