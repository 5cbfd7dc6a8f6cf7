//! The clusters that were added in the UI or by API: one row of JSON each.

use std::collections::BTreeMap;
use std::error::Error as StdError;

use serde::{Deserialize, Serialize};

use super::{Error, Store};
use crate::model::{Address, BrokerId, ClusterConfig, Jmx, Secret, Tuning, ZkHosts};

/// The stored shape. A field that is added later needs a default, so that older rows still load.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    enabled: bool,
    bootstrap_servers: Option<String>,
    zk_hosts: Option<String>,
    listener: Option<String>,
    security_protocol: String,
    sasl_mechanism: Option<String>,
    jaas_config: Option<String>,
    properties: BTreeMap<String, String>,
    read_only: bool,
    poll_consumers: bool,
    kafka_version: Option<String>,
    jmx_enabled: bool,
    jmx_ssl: bool,
    jmx_user: Option<String>,
    jmx_pass: Option<String>,
    jmx_port: Option<u16>,
    jmx_ports: BTreeMap<BrokerId, u16>,
    filter_consumers: bool,
    logkafka_enabled: bool,
    active_offset_cache_enabled: bool,
    display_size_enabled: bool,
    tuning: Tuning,
}

impl Store {
    /// Every stored cluster. A row that cannot be read is logged and left in place, so that it hides no other.
    pub async fn clusters(&self) -> Result<Vec<ClusterConfig>, Error> {
        let rows: Vec<(String, String)> = self
            .run(|connection| {
                let mut statement = connection.prepare("SELECT name, config FROM clusters ORDER BY name")?;
                statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
            })
            .await?;
        let read = |(name, json): &(String, String)| {
            read_row(name, json)
                .inspect_err(|error| tracing::error!(cluster = name, %error, "a stored cluster cannot be read"))
                .ok()
        };
        Ok(rows.iter().filter_map(read).collect())
    }

    /// Returns `false`, and changes nothing, if the name is taken.
    pub async fn add_cluster(&self, config: &ClusterConfig) -> Result<bool, Error> {
        self.write_cluster("INSERT INTO clusters (name, config) VALUES (?1, ?2) ON CONFLICT DO NOTHING", config).await
    }

    /// Returns `false` if there is no such cluster.
    pub async fn update_cluster(&self, config: &ClusterConfig) -> Result<bool, Error> {
        self.write_cluster("UPDATE clusters SET config = ?2 WHERE name = ?1", config).await
    }

    pub async fn delete_cluster(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.run(move |connection| connection.execute("DELETE FROM clusters WHERE name = ?1", [name]).map(drop)).await
    }

    async fn write_cluster(&self, statement: &'static str, config: &ClusterConfig) -> Result<bool, Error> {
        let (name, row) = (config.name.clone(), Row::from(config.clone()));
        self.run(move |connection| {
            let json =
                serde_json::to_string(&row).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            Ok(connection.execute(statement, [name, json])? == 1)
        })
        .await
    }
}

fn read_row(name: &str, json: &str) -> Result<ClusterConfig, Box<dyn StdError>> {
    // The parser's own message can quote a value, which may be a password.
    let row: Row =
        serde_json::from_str(json).map_err(|error| format!("its JSON is wrong at column {}", error.column()))?;
    Ok(ClusterConfig {
        name: name.to_owned(),
        enabled: row.enabled,
        bootstrap_servers: row
            .bootstrap_servers
            .as_deref()
            .map(Address::parse_bootstrap)
            .transpose()?
            .unwrap_or_default(),
        zk_hosts: row.zk_hosts.as_deref().map(ZkHosts::parse).transpose()?,
        listener: row.listener,
        security_protocol: row.security_protocol.parse()?,
        sasl_mechanism: row.sasl_mechanism.as_deref().map(str::parse).transpose()?,
        jaas_config: row.jaas_config.map(Secret::new),
        properties: row.properties.into_iter().map(|(key, value)| (key, Secret::new(value))).collect(),
        read_only: row.read_only,
        poll_consumers: row.poll_consumers,
        kafka_version: row.kafka_version,
        jmx: Jmx {
            enabled: row.jmx_enabled,
            ssl: row.jmx_ssl,
            user: row.jmx_user,
            password: row.jmx_pass.map(Secret::new),
            port: row.jmx_port,
            ports: row.jmx_ports,
        },
        filter_consumers: row.filter_consumers,
        logkafka_enabled: row.logkafka_enabled,
        active_offset_cache_enabled: row.active_offset_cache_enabled,
        display_size_enabled: row.display_size_enabled,
        tuning: row.tuning,
    })
}

impl From<ClusterConfig> for Row {
    fn from(config: ClusterConfig) -> Self {
        let expose = |secret: Secret| secret.expose().to_owned();
        Self {
            enabled: config.enabled,
            bootstrap_servers: Some(Address::join(&config.bootstrap_servers)).filter(|servers| !servers.is_empty()),
            zk_hosts: config.zk_hosts.map(|hosts| hosts.to_string()),
            listener: config.listener,
            security_protocol: config.security_protocol.name().to_owned(),
            sasl_mechanism: config.sasl_mechanism.map(|mechanism| mechanism.name().to_owned()),
            jaas_config: config.jaas_config.map(expose),
            properties: config.properties.into_iter().map(|(key, value)| (key, expose(value))).collect(),
            read_only: config.read_only,
            poll_consumers: config.poll_consumers,
            kafka_version: config.kafka_version,
            jmx_enabled: config.jmx.enabled,
            jmx_ssl: config.jmx.ssl,
            jmx_user: config.jmx.user,
            jmx_pass: config.jmx.password.map(expose),
            jmx_port: config.jmx.port,
            jmx_ports: config.jmx.ports,
            filter_consumers: config.filter_consumers,
            logkafka_enabled: config.logkafka_enabled,
            active_offset_cache_enabled: config.active_offset_cache_enabled,
            display_size_enabled: config.display_size_enabled,
            tuning: config.tuning,
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;
    use crate::model::{SaslMechanism, SecurityProtocol};

    /// A database of schema version 1. It stands for users' files, so it is never edited.
    const VERSION_1: &str = r#"
        CREATE TABLE clusters (name TEXT PRIMARY KEY, config TEXT NOT NULL) STRICT;
        INSERT INTO clusters VALUES ('damaged', '{"enabled":');
        INSERT INTO clusters VALUES ('full', '{"enabled":false,"bootstrapServers":"a:1,[::1]:2","zkHosts":"z:3/k",
            "listener":"IN","securityProtocol":"SASL_SSL","saslMechanism":"SCRAM-SHA-512","jaasConfig":"jaas",
            "properties":{"k":"v"},"readOnly":true,"pollConsumers":true,"kafkaVersion":"2.8.1","jmxEnabled":true,
            "jmxSsl":true,"jmxUser":"user","jmxPass":"pass","jmxPort":4,"jmxPorts":{"2":5},"filterConsumers":true,
            "logkafkaEnabled":true,"activeOffsetCacheEnabled":true,"displaySizeEnabled":true,
            "tuning":{"brokerViewUpdatePeriodSeconds":10}}');
        PRAGMA user_version = 1;"#;

    fn full() -> ClusterConfig {
        ClusterConfig {
            name: "full".into(),
            enabled: false,
            bootstrap_servers: Address::parse_bootstrap("a:1,[::1]:2").unwrap(),
            zk_hosts: ZkHosts::parse("z:3/k").ok(),
            listener: Some("IN".into()),
            security_protocol: SecurityProtocol::SaslSsl,
            sasl_mechanism: Some(SaslMechanism::ScramSha512),
            jaas_config: Some(Secret::new("jaas")),
            properties: [("k".into(), Secret::new("v"))].into(),
            read_only: true,
            poll_consumers: true,
            kafka_version: Some("2.8.1".into()),
            jmx: Jmx {
                enabled: true,
                ssl: true,
                user: Some("user".into()),
                password: Some(Secret::new("pass")),
                port: Some(4),
                ports: [(2, 5)].into(),
            },
            filter_consumers: true,
            logkafka_enabled: true,
            active_offset_cache_enabled: true,
            display_size_enabled: true,
            tuning: [("brokerViewUpdatePeriodSeconds".into(), 10)].into(),
        }
    }

    #[tokio::test]
    async fn version_1_opens_whole_and_a_damaged_row_is_not_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        Connection::open(dir.path().join("cmak.db")).unwrap().execute_batch(VERSION_1).unwrap();
        let store = Store::open(dir.path()).unwrap();
        assert_eq!(store.clusters().await.unwrap(), [full()]);
        assert!(!store.add_cluster(&ClusterConfig::named("damaged")).await.unwrap());
    }

    #[tokio::test]
    async fn what_is_written_reads_back() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        assert!(!store.update_cluster(&full()).await.unwrap());
        assert!(store.add_cluster(&ClusterConfig::named("full")).await.unwrap());
        assert!(store.update_cluster(&full()).await.unwrap());
        assert_eq!(store.clusters().await.unwrap(), [full()]);
        store.delete_cluster("full").await.unwrap();
        assert_eq!(store.clusters().await.unwrap(), []);
    }
}
