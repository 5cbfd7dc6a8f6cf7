//! The API's types for reading and editing a config.

use std::collections::BTreeMap;

use cmak_engine::cluster::AcceptedWrite;
use cmak_model as model;
use cmak_model::ConfigSource;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::operations::ConfigPreview;
use crate::api::Applied;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DescribedEntry {
    name: String,
    #[serde(flatten)]
    setting: Setting,
    /// Brokers never send such a key's value.
    sensitive: bool,
    read_only: bool,
    /// Such as `long` or `list`. Brokers give this and `help` from Kafka 2.6.
    r#type: Option<&'static str>,
    help: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Setting {
    value: Option<String>,
    /// `topic` for an override, else `broker`, `cluster-default`, `broker-file`, `default` or `unknown`.
    source: &'static str,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfigPatch {
    /// The keys to touch: a value sets an override and null removes it. Others are left alone.
    /// A duration or a size may have a unit, as in `3d`, `10GB` or `512MiB`, and retention may be `unlimited`.
    pub configs: BTreeMap<String, Option<String>>,
    /// Refuses the edit if the config no longer has this version.
    pub read_version: Option<i32>,
}

#[derive(Serialize, ToSchema)]
pub struct ConfigChanges {
    changes: Vec<ConfigChange>,
    /// Null except in the preview of an edit that lowers retention or begins compaction.
    deletes: Option<Deletion>,
}

/// What Kafka would delete. It deletes whole segments, so these are upper bounds.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Deletion {
    /// Counted by offsets.
    records: i64,
    /// All that the same partitions hold.
    of_records: i64,
    /// Of one replica, if records are equal in size.
    bytes: Option<i64>,
    /// Those that could not be measured, which the figures leave out.
    unknown_partitions: usize,
    /// Topics that would begin to keep only the latest record of each key.
    compacted_topics: usize,
}

#[derive(Serialize, ToSchema)]
pub struct EditedConfig {
    #[serde(flatten)]
    changes: ConfigChanges,
    #[serde(flatten)]
    applied: Applied,
}

#[derive(Serialize, ToSchema)]
struct ConfigChange {
    name: String,
    before: Option<Setting>,
    /// Null when the override is removed, and for a sensitive key.
    after: Option<String>,
    removed: bool,
}

impl DescribedEntry {
    pub fn new(entry: &model::ConfigEntry, help: Option<&model::KeyHelp>) -> Self {
        Self {
            name: entry.name.to_string(),
            setting: Setting::new(entry.value.as_deref(), entry.source),
            sensitive: entry.sensitive,
            read_only: entry.read_only,
            r#type: help.map(|help| help.kind),
            help: help.map(|help| help.text.clone()),
        }
    }
}

impl From<(Vec<model::ConfigChange>, AcceptedWrite)> for EditedConfig {
    fn from((changes, applied): (Vec<model::ConfigChange>, AcceptedWrite)) -> Self {
        Self { changes: changes.into(), applied: applied.into() }
    }
}

impl From<Vec<model::ConfigChange>> for ConfigChanges {
    fn from(changes: Vec<model::ConfigChange>) -> Self {
        let change = |model::ConfigChange { name, before, after }| ConfigChange {
            name,
            removed: after.is_none(),
            after: after.filter(|_| !before.as_ref().is_some_and(|entry| entry.sensitive)),
            before: before.map(|entry| Setting::new(entry.value.as_deref(), entry.source)),
        };
        Self { changes: changes.into_iter().map(change).collect(), deletes: None }
    }
}

impl From<ConfigPreview> for ConfigChanges {
    fn from(preview: ConfigPreview) -> Self {
        let deletion = |loss: model::DataLoss| Deletion {
            records: loss.records,
            of_records: loss.of_records,
            bytes: loss.bytes,
            unknown_partitions: loss.unknown_partitions,
            compacted_topics: loss.compacted_topics,
        };
        Self { deletes: preview.loss.map(deletion), ..preview.changes.into() }
    }
}

impl Setting {
    pub fn new(value: Option<&str>, source: ConfigSource) -> Self {
        let source = match source {
            ConfigSource::Topic => "topic",
            ConfigSource::Broker => "broker",
            ConfigSource::ClusterDefault => "cluster-default",
            ConfigSource::BrokerFile => "broker-file",
            ConfigSource::Default => "default",
            ConfigSource::Unknown => "unknown",
        };
        Self { value: value.map(str::to_owned), source }
    }
}
