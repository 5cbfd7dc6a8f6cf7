//! The connections to one cluster's brokers, and the deadlines on them.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol::Request;
use tokio::time::timeout;

use super::Error;
use super::connection::{Connection, Versions};
use crate::model::{Address, ClusterConfig};
use crate::settings::{Settings, Timeouts};

/// A broker serves a connection's requests in turn, so each caller takes a connection to itself and a slow request
/// holds up no other. This many are kept for a broker between uses.
const MAX_IDLE: usize = 6;

pub struct Client {
    timeouts: Timeouts,
    peers: Mutex<HashMap<Address, Arc<Mutex<Peer>>>>,
}

#[derive(Default)]
struct Peer {
    idle: Vec<Connection>,
    /// Set once connecting has timed out. Calls then fail at once, and a probe finds out when the broker is back.
    silent: Option<Error>,
    probing: bool,
    /// Set for a broker that is too old to be asked for its versions.
    assumed: Option<Versions>,
}

/// A connection on loan, which goes back when dropped.
pub(super) struct Link {
    connection: Option<Connection>,
    address: Address,
    peer: Arc<Mutex<Peer>>,
    limit: Duration,
}

impl Client {
    pub fn new(_config: &ClusterConfig, settings: &Settings) -> Self {
        Self { timeouts: settings.timeouts, peers: Mutex::default() }
    }

    /// Closes the connections to addresses that are no longer the cluster's.
    pub fn retain(&self, keep: impl Fn(&Address) -> bool) {
        lock(&self.peers).retain(|address, _| keep(address));
    }

    /// Has connections to this address skip the greeting, which 0.8 hangs up on and 0.9 never answers.
    pub fn assume_versions(&self, address: &Address, versions: &[(i16, RangeInclusive<i16>)]) {
        self.set_assumed(address, Some(versions.to_vec()));
    }

    /// Withdraws [`Client::assume_versions`], as for a broker that was upgraded.
    pub fn ask_versions(&self, address: &Address) {
        self.set_assumed(address, None);
    }

    /// A change starts the peer afresh, so that connections on loan and probes under way go back to the old one.
    fn set_assumed(&self, address: &Address, assumed: Option<Versions>) {
        let mut peers = lock(&self.peers);
        if peers.get(address).and_then(|peer| lock(peer).assumed.clone()) != assumed {
            peers.insert(address.clone(), Arc::new(Mutex::new(Peer { assumed, ..Peer::default() })));
        }
    }

    /// Connects to a broker, or says why that cannot be done.
    pub async fn reach(&self, address: &Address) -> Result<(), Error> {
        self.link(address).await.map(drop)
    }

    /// Sends a request that reads the same in every version.
    pub(super) async fn call<R: Request>(&self, address: &Address, request: &R) -> Result<R::Response, Error> {
        let mut link = self.link(address).await?;
        let version = link.version::<R>()?;
        link.call(request, version).await
    }

    /// How long a broker may work on a request: short enough that its own verdict reaches us before we give up.
    pub(super) fn broker_timeout_ms(&self) -> i32 {
        (self.timeouts.request * 4 / 5).as_millis().try_into().unwrap_or(i32::MAX)
    }

    pub(super) async fn link(&self, address: &Address) -> Result<Link, Error> {
        let peer = lock(&self.peers).entry(address.clone()).or_default().clone();
        let connection = match self.take_idle(address, &peer)? {
            Some(connection) => connection,
            None => open(address, &peer, self.timeouts.connect).await?,
        };
        Ok(Link { connection: Some(connection), address: address.clone(), peer, limit: self.timeouts.request })
    }

    fn take_idle(&self, address: &Address, shared: &Arc<Mutex<Peer>>) -> Result<Option<Connection>, Error> {
        let mut peer = lock(shared);
        let Some(error) = peer.silent.clone() else {
            peer.idle.retain(Connection::is_reusable);
            return Ok(peer.idle.pop());
        };
        if !std::mem::replace(&mut peer.probing, true) {
            let (address, peer, limit) = (address.clone(), shared.clone(), self.timeouts.connect);
            tokio::spawn(async move {
                let connection = open(&address, &peer, limit).await;
                let mut peer = lock(&peer);
                peer.idle.extend(connection);
                peer.probing = false;
            });
        }
        Err(error)
    }
}

async fn open(address: &Address, peer: &Mutex<Peer>, limit: Duration) -> Result<Connection, Error> {
    let assumed = lock(peer).assumed.clone();
    let connection = Connection::open(address, assumed, limit).await;
    lock(peer).silent = connection.as_ref().err().filter(|error| matches!(error, Error::Timeout { .. })).cloned();
    connection
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    pub fn version<R: Request>(&self) -> Result<i16, Error> {
        self.connection()?.version::<R>()
    }

    pub fn version_from<R: Request>(&self, oldest: i16) -> Result<i16, Error> {
        self.connection()?.version_from::<R>(oldest)
    }

    pub async fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, Error> {
        let mut connection = self.take()?;
        let reply = timeout(self.limit, connection.call(request, version)).await;
        self.settle(connection, reply.ok())
    }

    /// Asks anew for the broker's versions and features.
    pub async fn greet(&mut self) -> Result<ApiVersionsResponse, Error> {
        if lock(&self.peer).assumed.is_some() {
            self.version::<ApiVersionsRequest>()?;
        }
        let mut connection = self.take()?;
        let reply = timeout(self.limit, connection.greet()).await;
        self.settle(connection, reply.ok())
    }

    /// The error for a reply that decodes but makes no sense.
    pub fn garbage(&self, detail: &str) -> Error {
        Error::Garbage { address: self.address.clone(), detail: detail.to_owned() }
    }

    fn connection(&self) -> Result<&Connection, Error> {
        self.connection.as_ref().ok_or_else(|| Error::Closed { address: self.address.clone() })
    }

    fn take(&mut self) -> Result<Connection, Error> {
        self.connection.take().ok_or_else(|| Error::Closed { address: self.address.clone() })
    }

    /// Keeps the connection only after a clean exchange. `None` stands for a timeout.
    fn settle<T>(&mut self, connection: Connection, reply: Option<Result<T, Error>>) -> Result<T, Error> {
        let reply = reply.ok_or_else(|| {
            // The others to this broker are likely dead too, and each would cost a whole timeout to find out.
            lock(&self.peer).idle.clear();
            Error::Timeout { address: self.address.clone(), limit: self.limit }
        })??;
        self.connection = Some(connection);
        Ok(reply)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let mut peer = lock(&self.peer);
        if peer.idle.len() < MAX_IDLE {
            peer.idle.extend(self.connection.take());
        }
    }
}
