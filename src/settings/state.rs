//! Where our own state is kept.

use std::path::Path;

use super::reader::Reader;
use crate::model::Secret;

#[derive(Debug, Clone, Default)]
pub struct State {}

/// How to connect and log in to one ZooKeeper ensemble.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ZkLogin {
    pub tls: Option<ZkPem>,
    /// Identities for the `digest` scheme, each as `user:password`.
    pub digests: Vec<Secret>,
    pub sasl: Option<ZkSasl>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ZkPem {
    /// The trusted certificates as PEM. With none, the system's are trusted.
    pub trusted: Option<String>,
    /// Our certificate chain and its unencrypted key, as PEM.
    pub identity: Option<(String, Secret)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ZkSasl {
    DigestMd5 { user: String, password: Secret },
}

impl State {
    pub(super) fn read(_reader: &mut Reader, _config_dir: Option<&Path>) -> Self {
        Self {}
    }
}
