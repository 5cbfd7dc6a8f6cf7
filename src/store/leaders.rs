//! Election schedules, and the replica orders that demoted brokers get back.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rusqlite::types::Type;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Error, Store};
use crate::model::{
    BrokerId, Demoted, Demotions, ElectionSchedule, OriginalOrder, OriginalOrders, PartitionId, ScheduledRun, TopicId,
};

/// Clusters from the config file have no row to refer to, so triggers stand in for foreign keys. The second keeps a new
/// cluster from inheriting what one of its name left behind when it was taken out of that file.
pub(super) const SCHEMA: &str = "
    CREATE TABLE election_schedules (
        cluster TEXT PRIMARY KEY, minutes INTEGER NOT NULL, ran_at INTEGER, complete INTEGER, summary TEXT
    ) STRICT;
    CREATE TABLE demotions (
        cluster TEXT NOT NULL, broker INTEGER NOT NULL, since INTEGER NOT NULL, partitions INTEGER NOT NULL,
        orders TEXT NOT NULL, PRIMARY KEY (cluster, broker)
    ) STRICT;
    CREATE TRIGGER leaders_of_deleted_cluster AFTER DELETE ON clusters BEGIN
        DELETE FROM election_schedules WHERE cluster = old.name;
        DELETE FROM demotions WHERE cluster = old.name;
    END;
    CREATE TRIGGER schedule_of_added_cluster AFTER INSERT ON clusters BEGIN
        DELETE FROM election_schedules WHERE cluster = new.name;
    END";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredOrder {
    topic: String,
    partition: i32,
    topic_id: Option<TopicId>,
    replicas: Vec<BrokerId>,
}

impl Store {
    pub async fn election_schedule(&self, cluster: &str) -> Result<Option<ElectionSchedule>, Error> {
        let cluster = cluster.to_owned();
        self.run(move |connection| {
            let query = "SELECT minutes, ran_at, complete, summary FROM election_schedules WHERE cluster = ?1";
            let schedule = connection.query_row(query, [cluster], |row| {
                let last_run = match row.get(1)? {
                    Some(at) => Some(ScheduledRun { at: time(at), complete: row.get(2)?, summary: row.get(3)? }),
                    None => None,
                };
                Ok(ElectionSchedule { minutes: row.get(0)?, last_run })
            });
            schedule.optional()
        })
        .await
    }

    pub async fn set_election_schedule(&self, cluster: &str, minutes: u32) -> Result<(), Error> {
        let cluster = cluster.to_owned();
        let statement = "INSERT INTO election_schedules (cluster, minutes) VALUES (?1, ?2)
                         ON CONFLICT DO UPDATE SET minutes = ?2";
        self.run(move |connection| connection.execute(statement, params![cluster, minutes]).map(drop)).await
    }

    pub async fn record_scheduled_run(&self, cluster: &str, run: ScheduledRun) -> Result<(), Error> {
        let values = (cluster.to_owned(), millis(run.at), run.complete, run.summary);
        let statement = "UPDATE election_schedules SET ran_at = ?2, complete = ?3, summary = ?4 WHERE cluster = ?1";
        self.run(move |connection| connection.execute(statement, values).map(drop)).await
    }

    /// Returns `false` if there was none.
    pub async fn delete_election_schedule(&self, cluster: &str) -> Result<bool, Error> {
        let (cluster, statement) = (cluster.to_owned(), "DELETE FROM election_schedules WHERE cluster = ?1");
        self.run(move |connection| Ok(connection.execute(statement, [cluster])? == 1)).await
    }

    pub async fn demoted_brokers(&self, cluster: &str) -> Result<BTreeMap<BrokerId, Demoted>, Error> {
        let cluster = cluster.to_owned();
        self.run(move |connection| {
            let mut query = connection.prepare("SELECT broker, since, partitions FROM demotions WHERE cluster = ?1")?;
            let rows = query.query_map([cluster], |row| {
                Ok((row.get(0)?, Demoted { since: time(row.get(1)?), partitions: row.get::<_, u32>(2)? as usize }))
            });
            rows?.collect()
        })
        .await
    }

    pub async fn demotions(&self, cluster: &str) -> Result<Demotions, Error> {
        let cluster = cluster.to_owned();
        self.run(move |connection| {
            let mut query = connection.prepare("SELECT broker, orders FROM demotions WHERE cluster = ?1")?;
            let rows = query.query_map([cluster], |row| {
                let stored: Vec<StoredOrder> = serde_json::from_str(&row.get::<_, String>(1)?)
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(1, Type::Text, error.into()))?;
                let orders = stored.into_iter().map(|StoredOrder { topic, partition, topic_id, replicas }| {
                    (PartitionId::new(&topic, partition), OriginalOrder { topic_id, replicas: replicas.into() })
                });
                Ok((row.get(0)?, orders.collect()))
            });
            rows?.collect::<Result<_, _>>().map(Demotions)
        })
        .await
    }

    /// Replaces the orders kept for a broker. One that is already demoted keeps the time of its demotion.
    pub async fn save_demotion(&self, cluster: &str, broker: BrokerId, orders: OriginalOrders) -> Result<(), Error> {
        let cluster = cluster.to_owned();
        self.run(move |connection| {
            let stored = orders.into_iter().map(|(id, order)| StoredOrder {
                topic: id.topic.to_string(),
                partition: id.partition,
                topic_id: order.topic_id,
                replicas: order.replicas.into_vec(),
            });
            let json = serde_json::to_string(&stored.collect::<Vec<_>>())
                .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            let statement = "INSERT INTO demotions VALUES (?1, ?2, ?3, json_array_length(?4), ?4)
                             ON CONFLICT DO UPDATE SET partitions = excluded.partitions, orders = excluded.orders";
            connection.execute(statement, params![cluster, broker, millis(SystemTime::now()), json]).map(drop)
        })
        .await
    }

    pub async fn delete_demotion(&self, cluster: &str, broker: BrokerId) -> Result<(), Error> {
        let (cluster, statement) = (cluster.to_owned(), "DELETE FROM demotions WHERE cluster = ?1 AND broker = ?2");
        self.run(move |connection| connection.execute(statement, params![cluster, broker]).map(drop)).await
    }
}

fn millis(at: SystemTime) -> i64 {
    at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}

fn time(millis: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.try_into().unwrap_or(0))
}
