//! Numbers, sizes and times as people read them.

use std::fmt::Display;
use std::time::SystemTime;

use cmak_model::readable_bytes as bytes;

use crate::web;

/// An integer with its digits in threes. It is exact at any size.
pub fn integer(value: impl Display) -> String {
    let text = value.to_string();
    let digits = text.trim_start_matches('-');
    let mut grouped = text[..text.len() - digits.len()].to_owned();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Such as "1 topic" or "1,200 topics".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", integer(number), if number == 1 { "" } else { "s" })
}

pub fn rate(per_second: f64) -> String {
    if per_second < 99.995 { format!("{per_second:.2}") } else { integer(format!("{per_second:.0}")) }
}

pub fn throughput(bytes_per_second: u64) -> String {
    format!("{}/s", bytes(bytes_per_second))
}

/// A trickle keeps its decimals, so that it does not pass for nothing.
pub fn byte_rate(per_second: f64) -> String {
    if per_second > 0.0 && per_second < 10.0 {
        format!("{per_second:.2} B/s")
    } else {
        throughput(per_second.round() as u64)
    }
}

/// A CPU load from 0 to 1.
pub fn load(load: f64) -> String {
    format!("{:.1}%", load * 100.0)
}

/// In the reader's zone, which it names.
pub fn time(at: SystemTime) -> String {
    in_zone(at, "%Y-%m-%d %H:%M:%S %Z")
}

/// As [`time`], for what is stored or downloaded.
pub fn utc(at: SystemTime) -> String {
    web::zone::in_utc(|| time(at))
}

/// The time of day in the reader's zone, which it does not name.
pub fn clock(at: SystemTime) -> String {
    in_zone(at, "%H:%M:%S")
}

/// What the reader's zone is called at that time, such as `CEST`.
pub fn zone(at: SystemTime) -> String {
    in_zone(at, "%Z")
}

/// `pattern` is as for `strftime`.
pub fn in_zone(at: SystemTime, pattern: &str) -> String {
    match jiff::Timestamp::try_from(at) {
        Ok(at) => at.to_zoned_datetime(web::zone::current()).strftime(pattern).to_string(),
        Err(_) => "an unknown time".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn numbers() {
        assert_eq!(
            [integer(0), integer(999), integer(-1000), integer(i64::MAX)],
            ["0", "999", "-1,000", "9,223,372,036,854,775,807"]
        );
        assert_eq!([0.0, 7.254, 99.999, 12_345.6].map(rate), ["0.00", "7.25", "100", "12,346"]);
        assert_eq!([0.0, 0.4, 12.6, 1500.0].map(byte_rate), ["0 B/s", "0.40 B/s", "13 B/s", "1.5 kB/s"]);
        assert_eq!(
            [999, 1000, 999_960, 1_500_000, i64::MAX].map(bytes),
            ["999 B", "1.0 kB", "1.0 MB", "1.5 MB", "9.2 EB"]
        );
        assert_eq!(
            [0, 119, 120, 7200, 200_000].map(Duration::from_secs).map(cmak_model::readable_duration),
            ["0 s", "119 s", "2 min", "2 h", "2 days"]
        );
    }

    #[tokio::test]
    async fn times_follow_the_readers_zone_and_its_summer_time() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        for (name, seconds, expected) in [
            ("UTC", 1_767_225_600, "2026-01-01 00:00:00 UTC"),
            ("Europe/Berlin", 1_767_225_600, "2026-01-01 01:00:00 CET"),
            ("Europe/Berlin", 1_782_864_000, "2026-07-01 02:00:00 CEST"),
            ("America/Sao_Paulo", 1_767_225_600, "2025-12-31 21:00:00 -03"),
        ] {
            let written = async { (time(at(seconds)), utc(at(seconds))) };
            let written = web::zone::scope(web::zone::named(name).unwrap(), written).await;
            assert_eq!(written, (expected.to_owned(), time(at(seconds))));
        }
    }
}
