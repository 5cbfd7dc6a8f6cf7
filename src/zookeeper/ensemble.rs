//! A session with one ensemble, made on first use and again after any failure.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;
use zookeeper_client::{Client, Error as ZkError};

use crate::model::ZkHosts;
use crate::settings::Timeouts;

pub struct Ensemble {
    hosts: ZkHosts,
    timeouts: Timeouts,
    session: Mutex<Option<Client>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no ZooKeeper server answers at {hosts}")]
    Connect { hosts: ZkHosts },
    #[error("ZooKeeper at {hosts} did not answer within {limit:?}")]
    Timeout { hosts: ZkHosts, limit: Duration },
    #[error("ZooKeeper at {hosts} holds no Kafka cluster: /brokers/ids is missing; check the chroot")]
    NoKafka { hosts: ZkHosts },
    #[error("ZooKeeper at {hosts} stopped answering: the connection was lost")]
    Lost { hosts: ZkHosts },
    #[error("{hosts} does not speak ZooKeeper's protocol: its reply cannot be read")]
    Garbage { hosts: ZkHosts },
    #[error("reading ZooKeeper at {hosts} failed: {cause}")]
    Read { hosts: ZkHosts, cause: ZkError },
}

impl Ensemble {
    pub fn new(hosts: ZkHosts, timeouts: Timeouts) -> Self {
        Self { hosts, timeouts, session: Mutex::new(None) }
    }

    pub(super) fn hosts(&self) -> ZkHosts {
        self.hosts.clone()
    }

    /// Runs reads under one deadline.
    pub(super) async fn read<T, F>(&self, read: impl FnOnce(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, ZkError>>,
    {
        let limit = self.timeouts.request;
        let error = match timeout(limit, read(self.session().await?)).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(ZkError::ConnectionLoss)) => Error::Lost { hosts: self.hosts() },
            Ok(Err(ZkError::UnmarshalError { .. })) => Error::Garbage { hosts: self.hosts() },
            Ok(Err(cause)) => Error::Read { hosts: self.hosts(), cause },
            Err(_) => Error::Timeout { hosts: self.hosts(), limit },
        };
        *self.session.lock().await = None;
        Err(error)
    }

    async fn session(&self) -> Result<Client, Error> {
        let mut session = self.session.lock().await;
        if let Some(client) = session.as_ref().filter(|client| !client.state().is_terminated()) {
            return Ok(client.clone());
        }
        // Each server gets its share of the time, so that one that hangs does not hide the others.
        let each = self.timeouts.connect / u32::try_from(self.hosts.servers.len()).unwrap_or(1).max(1);
        let connector = Client::connector()
            .with_connection_timeout(each.max(Duration::from_secs(1)))
            .with_session_timeout(self.timeouts.request);
        let hosts = self.hosts.to_string();
        let connected = timeout(self.timeouts.request, connector.with_fail_eagerly().connect(&hosts)).await;
        let client = connected.ok().and_then(Result::ok).ok_or_else(|| Error::Connect { hosts: self.hosts() })?;
        Ok(session.insert(client).clone())
    }
}

impl Ensemble {
    /// The ZooKeeper of a managed cluster, if it names one.
    pub fn of_cluster(config: &crate::model::ClusterConfig, settings: &crate::settings::Settings) -> Option<Self> {
        config.zk_hosts.clone().map(|hosts| Self::new(hosts, settings.timeouts))
    }
}
