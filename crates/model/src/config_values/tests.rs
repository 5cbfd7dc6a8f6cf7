use cmak_fuzz::{Fuzzer, two_lines};
use proptest::prelude::*;

use super::*;
use crate::fixtures::seeded;
use crate::{LEADER_RATE, readable_bytes};

const KEYS: [&str; 6] = [
    "retention.ms",
    "quota.window.size.seconds",
    "offsets.retention.minutes",
    "log.roll.hours",
    "retention.bytes",
    LEADER_RATE,
];

#[test]
fn a_unit_becomes_the_keys_own() {
    for (key, text, expected) in [
        ("retention.ms", "3d", "259200000"),
        ("retention.ms", " 1.5 h ", "5400000"),
        ("retention.ms", "3m", "180000"),
        ("retention.ms", ".5s", "500"),
        ("retention.ms", "2 Weeks", "1209600000"),
        ("quota.window.size.seconds", "2min", "120"),
        ("offsets.retention.minutes", "7d", "10080"),
        ("log.retention.hours", "1.50d", "36"),
        ("retention.bytes", "10GB", "10000000000"),
        ("retention.bytes", "10GiB", "10737418240"),
        ("retention.bytes", "1.1 GB", "1100000000"),
        ("retention.bytes", "9007199254740993B", "9007199254740993"),
        ("log.segment.bytes", "512Mi", "536870912"),
        ("socket.send.buffer.bytes", "100kB", "100000"),
        ("log.cleaner.dedupe.buffer.size", "128MiB", "134217728"),
        ("log.cleaner.io.max.bytes.per.second", "1MiB", "1048576"),
        (LEADER_RATE, "50MB/s", "50000000"),
        ("producer_byte_rate", "1.5 kB/s", "1500"),
        ("retention.ms", "unlimited", "-1"),
        ("log.retention.bytes", "Unlimited", "-1"),
        ("max.compaction.lag.ms", "unlimited", "9223372036854775807"),
    ] {
        assert_eq!(plain_config_value(key, "", text).as_deref(), Ok(expected), "{key}={text}");
    }
}

#[test]
fn all_else_is_left_for_kafka_to_judge() {
    for (key, text) in [
        ("retention.ms", "604800000"),
        ("retention.ms", "-1"),
        ("retention.ms", "1.5"),
        ("retention.ms", ""),
        ("log.cleaner.io.max.bytes.per.second", "1.7976931348623157E308"),
        ("flush.messages", "3d"),
        ("ssl.key.password", " unlimited "),
    ] {
        assert_eq!(plain_config_value(key, "", text).as_deref(), Ok(text), "{key}={text}");
    }
}

#[test]
fn what_is_unclear_or_inexact_is_refused_with_its_cause() {
    let gigabytes = UnitError::AmbiguousSize { decimal: "GB", binary: "GiB" };
    for (key, text, expected) in [
        ("retention.ms", "soon", UnitError::NotADuration),
        ("retention.ms", "1h30m", UnitError::NotADuration),
        ("retention.ms", "1.2.3d", UnitError::NotADuration),
        ("retention.ms", "10GB", UnitError::NotADuration),
        ("retention.ms", "3M", UnitError::MinutesOrMonths),
        ("retention.ms", "1y", UnitError::CalendarUnit),
        ("retention.ms", "1,500s", UnitError::Comma),
        ("retention.ms", "-1d", UnitError::Negative),
        ("retention.ms", "0.5ms", UnitError::Fraction("milliseconds")),
        ("log.retention.hours", "90m", UnitError::Fraction("hours")),
        ("retention.bytes", "0.1KiB", UnitError::Fraction("bytes")),
        ("retention.bytes", "3d", UnitError::NotASize),
        ("retention.bytes", "1MB/s", UnitError::NotASize),
        ("retention.bytes", "10G", gigabytes),
        ("retention.bytes", "10gb", gigabytes),
        (LEADER_RATE, "1Gb/s", gigabytes),
        (LEADER_RATE, "fast", UnitError::NotARate),
        ("retention.bytes", "8192PiB", UnitError::TooLarge { max: i64::MAX, unit: "bytes" }),
        ("socket.send.buffer.bytes", "unlimited", UnitError::NoUnlimited),
        ("delete.retention.ms", "unlimited", UnitError::NoUnlimited),
    ] {
        assert_eq!(plain_config_value(key, "", text), Err(expected), "{key}={text}");
    }
    let too_large = UnitError::TooLarge { max: i32::MAX.into(), unit: "bytes" };
    assert_eq!(plain_config_value("segment.bytes", "int", "2GiB"), Err(too_large));
}

#[test]
fn a_value_is_shown_in_the_unit_that_makes_it_shortest() {
    for (key, value, expected) in [
        ("retention.ms", "604800000", Some("7 d")),
        ("retention.ms", "90000", Some("90 s")),
        ("retention.ms", "1500", Some("1.5 s")),
        ("retention.ms", "1501", None),
        ("retention.ms", "0", None),
        ("log.retention.hours", "240", Some("10 d")),
        ("log.retention.hours", "5", None),
        ("retention.bytes", "-1", Some("unlimited")),
        ("retention.bytes", "10000000000", Some("10 GB")),
        ("segment.bytes", "1073741824", Some("1 GiB")),
        (LEADER_RATE, "10485760", Some("10 MiB/s")),
        ("flush.ms", "9223372036854775807", Some("unlimited")),
        ("local.retention.ms", "-2", None),
        ("socket.send.buffer.bytes", "-1", None),
        ("flush.messages", "1000", None),
    ] {
        assert_eq!(readable_config_value(key, value).as_deref(), expected, "{key}={value}");
    }
}

#[test]
fn types_have_plain_names_and_some_have_choices() {
    for (key, java_type, name, first_choice) in [
        ("retention.ms", "long", "duration", None),
        ("segment.bytes", "", "size", None),
        ("min.insync.replicas", "int", "whole number", None),
        ("preallocate", "boolean", "true or false", Some("true")),
        ("log.cleanup.policy", "list", "list", Some("delete")),
        ("compression.type", "string", "text", Some("producer")),
        ("a.plugins.key", "", "", None),
    ] {
        assert_eq!(config_type_name(key, java_type), name);
        assert_eq!(config_choices(key, java_type).first().copied(), first_choice);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_shown_can_be_typed_back(key in 0..KEYS.len(), count in 1..100_000_i64, step in 0..6_usize) {
        let value = (count * [1, 60, 1000, 1024, 3_600_000, 1 << 30][step]).to_string();
        let shown = readable_config_value(KEYS[key], &value).unwrap_or_else(|| value.clone());
        prop_assert_eq!(plain_config_value(KEYS[key], "", &shown), Ok(value));
    }

    #[test]
    fn a_size_on_a_page_means_the_same_when_typed(bytes in 0..1_000_000_000_000_000_i64) {
        let shown = readable_bytes(bytes);
        let typed: i64 = plain_config_value("retention.bytes", "", &shown).unwrap().parse().unwrap();
        prop_assert_eq!(readable_bytes(typed), shown);
    }
}

#[test]
fn fuzz_values() {
    let seeds = ["retention.ms\n1.5h", "retention.bytes\n512 MiB", "producer_byte_rate\n10MB/s", "a.hours\n7 days"];
    Fuzzer::new(&seeds).tokens(&[".", ",", "-", "M", "/s", "unlimited"]).text(two_lines(|key, text| {
        let Ok(plain) = plain_config_value(key, "", text) else { return false };
        assert!(plain == text || plain.parse::<i64>().is_ok_and(|value| value >= -1));
        assert_eq!(plain_config_value(key, "", &plain).as_ref(), Ok(&plain));
        true
    }));
}
