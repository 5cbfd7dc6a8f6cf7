//! Brings the cluster's throttles in line with the moves under way, and back to what they were when there are none.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;

use super::ledger::{
    self, Account, DISK_RATE, FOLLOWER_RATE, FOLLOWER_REPLICAS, Holder, LEADER_RATE, LEADER_REPLICAS, Own, Wish,
};
use super::{PlanError, Step};
use crate::cluster::writing::until_visible;
use crate::cluster::{Cluster, Error};
use crate::kafka::{Edits, Mode, Resource};
use crate::model::{Ability, Address, Cause, Config, ConfigSource, Metadata, Source};
use crate::store::Store;
use crate::zookeeper::{self, Ensemble, Entity, Overrides};

pub(super) type Wishes = BTreeMap<Holder, Wish>;

/// Why each holder's throttle is not as wished.
pub(super) type Failures = BTreeMap<Holder, Cause>;

/// The ledger of one Kafka cluster.
pub(super) struct Throttles {
    store: Store,
    cluster: String,
    pub cluster_id: String,
    ledger: BTreeMap<Holder, Account>,
    /// What was last seen to be in place. A holder is left alone until its wish changes, so that a throttle which an
    /// operator sets by hand in an emergency stays.
    in_place: Wishes,
}

impl Throttles {
    pub async fn load(store: &Store, cluster: &str, cluster_id: &str) -> Result<Self, PlanError> {
        let json =
            store.throttle_ledgers(cluster).await?.into_iter().find(|(id, _)| id == cluster_id).map(|(_, json)| json);
        let accounts: Vec<_> = json.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let (cluster, cluster_id) = (cluster.to_owned(), cluster_id.to_owned());
        Ok(Self {
            store: store.clone(),
            cluster,
            cluster_id,
            ledger: accounts.into_iter().collect(),
            in_place: Wishes::new(),
        })
    }

    /// The holders that may have a throttle of ours.
    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.ledger.keys()
    }

    /// What `steps` need. A broker keeps its rate for as long as anything moves, since its turn will come again.
    pub fn wishes<'a>(&self, steps: impl Iterator<Item = Step<'a>>, bytes_per_second: u64) -> Wishes {
        let (mut wishes, rate) = (Wishes::new(), bytes_per_second.to_string());
        let mut wish = |holder, key: &str, item: String| {
            wishes.entry(holder).or_default().entry(key.to_owned()).or_default().insert(item);
        };
        let mut any = false;
        for step in steps.filter(|step| !step.receivers().is_empty()) {
            any = true;
            match step {
                Step::Dir(dir_move) => wish(Holder::Broker(dir_move.broker), DISK_RATE, rate.clone()),
                Step::Brokers(change) => {
                    let sources = change.before.iter().map(|&broker| (broker, LEADER_RATE, LEADER_REPLICAS));
                    for (broker, rate_key, list_key) in
                        sources.chain(change.adding().map(|broker| (broker, FOLLOWER_RATE, FOLLOWER_REPLICAS)))
                    {
                        wish(Holder::Broker(broker), rate_key, rate.clone());
                        wish(Holder::Topic(change.topic.clone()), list_key, format!("{}:{broker}", change.partition));
                    }
                }
            }
        }
        for (holder, held) in self.in_place.iter().filter(|(holder, _)| any && matches!(holder, Holder::Broker(_))) {
            held.keys().for_each(|key| wish(holder.clone(), key, rate.clone()));
        }
        wishes
    }

    /// Has [`Throttles::apply`] set a rate again that was removed from one of these holders, as Kafka's own tool does when
    /// it cleans up. A rate that was only changed stays.
    pub async fn recheck(
        &mut self,
        cluster: &Cluster,
        metadata: &Metadata,
        holders: BTreeSet<Holder>,
    ) -> Result<(), Error> {
        let placed = |holder: &&Holder| matches!(holder, Holder::Broker(_)) && self.in_place.contains_key(holder);
        let read = Brokers::new(cluster, metadata)?.read(holders.iter().filter(placed)).await;
        for (holder, own) in read {
            let has_all = |own: Own| self.in_place[&holder].keys().all(|key| own.contains_key(key));
            if !own.ok().flatten().is_some_and(has_all) {
                self.in_place.remove(&holder);
            }
        }
        Ok(())
    }

    /// Gives up on a broker that is gone for good.
    pub async fn forget(&mut self, broker: i32) -> Result<(), PlanError> {
        self.ledger.remove(&Holder::Broker(broker));
        self.in_place.remove(&Holder::Broker(broker));
        self.save().await
    }

    /// Only a broker itself takes a change to its config, so one that is down is passed over until it is back.
    pub async fn apply(
        &mut self,
        cluster: &Cluster,
        metadata: &Metadata,
        wishes: &Wishes,
    ) -> Result<Failures, PlanError> {
        let is_due = |holder: &&Holder| match holder {
            Holder::Broker(id) if metadata.live_address(*id).is_none() => false,
            _ => wishes.get(holder).is_none_or(|wish| self.in_place.get(holder) != Some(wish)),
        };
        let due: BTreeSet<_> = self.ledger.keys().chain(wishes.keys()).filter(is_due).cloned().collect();
        if due.is_empty() {
            return Ok(Failures::new());
        }
        let brokers = Brokers::new(cluster, metadata)?;
        let (mut failures, mut edits) = (Failures::new(), BTreeMap::new());
        for (holder, read) in brokers.read(due.iter()).await {
            self.in_place.remove(&holder);
            match read {
                Err(cause) => drop(failures.insert(holder, cause)),
                Ok(None) => drop(self.ledger.remove(&holder)),
                Ok(Some(own)) => {
                    let (account, none) = (self.ledger.entry(holder.clone()).or_default(), Wish::new());
                    match holder.edits(account, &own, wishes.get(&holder).unwrap_or(&none)) {
                        Some(values) => drop(edits.insert(holder, values)),
                        None => drop(
                            failures
                                .insert(holder, "it hides its present throttle, which could not be put back".into()),
                        ),
                    }
                }
            }
        }
        self.ledger.retain(|_, account| !account.is_empty());
        self.save().await?;
        failures.extend(brokers.write(&edits).await);
        edits.retain(|holder, _| !failures.contains_key(holder));
        if !until_visible(|| async { brokers.unshown(&edits).await.is_empty() }).await.visible {
            failures.extend(brokers.unshown(&edits).await);
        }
        for holder in edits.into_keys().filter(|holder| !failures.contains_key(holder)) {
            match wishes.get(&holder).zip(self.ledger.get_mut(&holder)) {
                Some((wish, account)) => {
                    account.retain(|key, _| wish.contains_key(key));
                    self.in_place.insert(holder, wish.clone());
                }
                None => {
                    self.ledger.remove(&holder);
                    if let Holder::Topic(topic) = holder {
                        // Pages should not go on showing a throttle that is gone. A failure is the poller's to report.
                        let _ = cluster.refresh_topic_config(&topic).await;
                    }
                }
            }
        }
        cluster.nudge(Source::BrokerConfigs);
        self.save().await?;
        Ok(failures)
    }

    async fn save(&self) -> Result<(), PlanError> {
        let json = serde_json::to_string(&self.ledger.iter().collect::<Vec<_>>())?;
        Ok(self.store.save_throttle_ledger(&self.cluster, &self.cluster_id, json).await?)
    }
}

/// Reads and writes throttles: those of all topics in one request, and each broker's at that broker.
struct Brokers<'a> {
    cluster: &'a Cluster,
    metadata: &'a Metadata,
    admin: Address,
}

impl<'a> Brokers<'a> {
    fn new(cluster: &'a Cluster, metadata: &'a Metadata) -> Result<Self, Error> {
        Ok(Self { cluster, metadata, admin: cluster.admin_address().map_err(Error::Unreachable)? })
    }

    /// `None` for a topic that is gone.
    async fn read<'h>(
        &self,
        holders: impl Iterator<Item = &'h Holder> + Clone,
    ) -> Vec<(Holder, Result<Option<Own>, Cause>)> {
        match self.cluster.admin().and_then(|admin| admin.route(Ability::Throttle)) {
            Ok(None) => {}
            Ok(Some(zookeeper)) => return self.read_znodes(zookeeper, holders.collect()).await,
            Err(error) => return holders.map(|holder| (holder.clone(), Err(error.cause()))).collect(),
        }
        let kafka = &self.cluster.kafka;
        let of_broker = |holder: &Holder| {
            let &Holder::Broker(id) = holder else { return None };
            let address = self.metadata.live_address(id)?;
            Some(async move {
                let config = kafka.broker_config(id, address).await.map_err(|error| error.cause());
                let keys = [LEADER_RATE, FOLLOWER_RATE, DISK_RATE];
                (Holder::Broker(id), config.map(|config| Some(own(&config, ConfigSource::Broker, &keys))))
            })
        };
        let asked: Vec<_> = holders.clone().filter_map(of_broker).collect();
        let topics: Vec<_> = holders
            .filter_map(|holder| if let Holder::Topic(name) = holder { Some(name.as_str()) } else { None })
            .collect();
        let mut read = join_all(asked).await;
        if topics.is_empty() {
            return read;
        }
        let configs = kafka.topic_configs(&self.admin, &topics).await.map(BTreeMap::from_iter);
        read.extend(topics.into_iter().map(|topic| {
            let own = match configs.as_ref().map(|configs| configs.get(topic)) {
                Ok(Some(Ok(config))) => {
                    Ok(Some(own(config, ConfigSource::Topic, &[LEADER_REPLICAS, FOLLOWER_REPLICAS])))
                }
                Ok(Some(Err(refusal))) if refusal.is_unknown_topic() && !self.metadata.topics.contains_key(topic) => {
                    Ok(None)
                }
                Ok(Some(Err(refusal))) => Err(refusal.cause()),
                Ok(None) => Err("the broker did not describe it".into()),
                Err(error) => Err(error.cause()),
            };
            (Holder::Topic(topic.to_owned()), own)
        }));
        read
    }

    /// Brokers that take throttles only through their znodes also do not show them.
    async fn read_znodes(
        &self,
        zookeeper: &Ensemble,
        holders: Vec<&Holder>,
    ) -> Vec<(Holder, Result<Option<Own>, Cause>)> {
        let mut entities = Vec::new();
        for holder in &holders {
            entities.push(match holder {
                Holder::Broker(id) => Entity::Broker(*id),
                Holder::Topic(name) => Entity::Topic(name),
            });
        }
        let read = zookeeper.overrides(&entities).await.unwrap_or_else(|error| vec![Err(error); holders.len()]);
        let own = |(holder, read): (&Holder, Result<Overrides, zookeeper::Error>)| {
            let exists = !matches!(holder, Holder::Topic(name) if !self.metadata.topics.contains_key(name.as_str()));
            let own = |all: Overrides| exists.then(|| all.into_iter().map(|(key, value)| (key, Some(value))).collect());
            (holder.clone(), read.map(own).map_err(|error| error.to_string().into()))
        };
        holders.into_iter().zip(read).map(own).collect()
    }

    async fn write(&self, edits: &BTreeMap<Holder, Edits>) -> Failures {
        let mut requests = BTreeMap::<Option<i32>, Vec<_>>::new();
        for (holder, values) in edits {
            let (to, resource) = match holder {
                Holder::Broker(id) => (Some(*id), Resource::Broker(*id)),
                Holder::Topic(name) => (None, Resource::Topic(name.as_str().into())),
            };
            requests.entry(to).or_default().push((resource, values.clone()));
        }
        let send = |(to, request): (Option<i32>, Vec<(Resource, Edits)>)| async move {
            let address = to.and_then(|id| self.metadata.live_address(id)).unwrap_or(&self.admin);
            match async { self.cluster.admin()?.alter_configs(address, &request, Mode::Apply).await }.await {
                Ok(refused) => refused.into_iter().map(|(resource, refusal)| (resource, refusal.cause())).collect(),
                Err(error) => request.into_iter().map(|(resource, _)| (resource, error.cause())).collect::<Vec<_>>(),
            }
        };
        let failed = join_all(requests.into_iter().map(send).collect::<Vec<_>>()).await.into_iter().flatten();
        let failure = |(resource, cause): (Resource, Cause)| match resource {
            Resource::Broker(id) => Some((Holder::Broker(id), cause)),
            Resource::Topic(name) => Some((Holder::Topic(name.to_string()), cause)),
            Resource::AllBrokers | Resource::Loggers(_) => None,
        };
        failed.filter_map(failure).collect()
    }

    /// The holders whose edits do not read back.
    async fn unshown(&self, edits: &BTreeMap<Holder, Edits>) -> Failures {
        let failure = |(holder, read): (Holder, Result<Option<Own>, Cause>)| {
            let shows = |own: &Own| edits[&holder].iter().all(|(key, value)| ledger::shows(own, key, value.as_deref()));
            let cause = match read {
                Ok(own) if own.as_ref().is_none_or(shows) => return None,
                Ok(_) => "Kafka accepted the change but does not show it".into(),
                Err(cause) => cause,
            };
            Some((holder, cause))
        };
        self.read(edits.keys()).await.into_iter().filter_map(failure).collect()
    }
}

/// A rate from the broker's file or the cluster's defaults is not its own, and comes back by itself once ours is removed.
fn own(config: &Config, source: ConfigSource, keys: &[&str]) -> Own {
    let entries = keys.iter().filter_map(|key| config.entry(key)).filter(|entry| entry.source == source);
    entries.map(|entry| (entry.name.to_string(), entry.value.as_deref().map(str::to_owned))).collect()
}
