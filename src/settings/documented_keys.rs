//! The table in `docs/keys.md` against the keys that the loader asks for, and the defaults that it applies.

use std::collections::{BTreeMap, BTreeSet};

use cmak_hocon::{HoconLoader, HoconSource, units};
use config::{Config, Source};

use super::diagnostics::EffectiveSetting;
use super::reader::SettingsReader;
use super::{ProcessEnvironment, load, zookeeper_login};

const TABLE: &str = include_str!("../../docs/keys.md");

/// Has one of each block and turns each login on, since the keys within are read only then.
const EVERY_BLOCK: &str = r#"
    https { port = 9443, keyStore = absent }
    basicAuthentication { enabled = true, ldap.enabled = true }
    cmak {
        zkhosts = "localhost:2181"
        login.oidc.enabled = true
        roles.NAME.role = viewer
        capacities.NAME.ID.disk = 1TB
        alerts { webhooks.NAME.url = "http://localhost", lag-rules.NAME.max-lag = 1 }
        clusters.NAME {
            bootstrap-servers = "localhost:9092"
            connect.NAME.url = "http://localhost"
            schema-registry.url = "http://localhost"
        }
    }
"#;

/// Each key in the first column, with its row's default.
fn documented() -> BTreeMap<&'static str, &'static str> {
    let mut keys = BTreeMap::new();
    for row in TABLE.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        assert!(matches!(cells[..], ["", _, _, meaning, ""] if !meaning.is_empty()), "{row}");
        for key in cells[1].split('`').skip(1).step_by(2) {
            assert!(keys.insert(key, cells[2]).is_none(), "{key} has two rows");
        }
    }
    keys
}

/// The keys that are asked for, and the settings as they apply.
fn read_every_block() -> (BTreeSet<String>, Vec<EffectiveSetting>) {
    let hocon = HoconLoader {
        document: HoconSource::Text { name: "every block".to_owned(), text: EVERY_BLOCK.to_owned() },
        overrides: BTreeMap::new(),
        variables: BTreeMap::new(),
        resource_dir: None,
        built_in: &[],
    };
    let mut config = Config::default();
    hocon.resolve().unwrap().collect_to(&mut config.cache).unwrap();
    let mut reader = SettingsReader::new(&config.cache);
    load::read(&mut reader, &ProcessEnvironment::default(), None);
    let mut keys: BTreeSet<_> = reader.known_keys().collect();
    keys.extend(zookeeper_login::system_property_names().map(str::to_owned));
    (keys, reader.effective)
}

#[test]
fn the_table_has_every_key_and_no_other() {
    let (known, _) = read_every_block();
    let is_block = |key: &str| known.iter().any(|other| other.starts_with(&format!("{key}.")));
    let is_older_name = |key: &str| key.starts_with("kafka-manager.");
    let in_code: BTreeSet<_> =
        known.iter().map(String::as_str).filter(|&key| !is_block(key) && !is_older_name(key)).collect();
    let in_table: BTreeSet<_> = documented().into_keys().collect();
    let missing: Vec<_> = in_code.difference(&in_table).collect();
    let unknown: Vec<_> = in_table.difference(&in_code).collect();
    assert!(missing.is_empty() && unknown.is_empty(), "docs/keys.md lacks {missing:#?} and wrongly has {unknown:#?}");
}

/// A default that is told in words, such as one that depends on the machine, is not compared.
#[test]
fn the_tables_defaults_are_the_codes() {
    let documented = documented();
    let (_, effective) = read_every_block();
    let mut compared = 0;
    for setting in effective.iter().filter(|setting| setting.origin.is_none()) {
        let literal = documented.get(setting.key.as_str()).and_then(|cell| cell.strip_prefix('`')?.strip_suffix('`'));
        let Some(written) = literal.filter(|literal| !literal.contains('`')) else { continue };
        let applied = setting.value.trim_matches('"');
        let is_same_time = units::duration(written).is_some_and(|time| units::duration(applied) == Some(time));
        assert!(written == applied || is_same_time, "{} is {applied}, not {written}", setting.key);
        compared += 1;
    }
    assert!(compared > 50, "only {compared} defaults were compared");
}
