//! The `cmak.capacities` keys: what each broker of a cluster can take, where they differ.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use cmak_engine::cluster::BrokerCapacities;
use cmak_model::{BrokerId, Capacity};

use super::diagnostics::DiagnosticLevel;
use super::reader::{self, Key, SettingEntry, SettingsReader};

pub(super) fn read(reader: &mut SettingsReader) -> BrokerCapacities {
    let clusters = reader.find(&[Key::new("cmak.capacities")]).map(|all| reader.fields(&all)).unwrap_or_default();
    clusters.iter().map(|(name, cluster)| ((*name).to_owned(), of_cluster(reader, cluster))).collect()
}

fn of_cluster<'a>(reader: &mut SettingsReader<'a>, cluster: &SettingEntry<'a>) -> BTreeMap<BrokerId, Capacity> {
    let mut brokers = BTreeMap::new();
    for (id, block) in reader.fields(cluster) {
        let mut bytes = |name: &str| reader.get(&[block.key.join(name)], size);
        let capacity = Capacity { disk: bytes("disk"), bytes_in: bytes("bytes-in"), bytes_out: bytes("bytes-out") };
        match id.parse() {
            Ok(id) => brokers.extend([(id, capacity)]),
            Err(_) => reader.report(DiagnosticLevel::Error, &block, "is not named by a broker's id, such as 1"),
        }
    }
    brokers
}

fn size(text: &str) -> Result<NonZeroU64, String> {
    let bytes = cmak_hocon::units::size(text).and_then(NonZeroU64::new);
    bytes.ok_or_else(|| reader::expected("a size above 0, such as 500MB or 4TB", text))
}
