//! A time in a form. The field `NAME` takes text, which is UTC unless it has an offset. The picker beside it posts
//! `NAMELocal`, and the zone that it was drawn for as `NAMEZone`, so a link means the same instant to every reader.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::Form;
use crate::web::extract::QueryParams;
use crate::web::zone;

const PATTERN: &str = "%Y-%m-%d %H:%M:%S%.f";

/// What `fields::time_picker` draws.
pub struct TimePicker {
    pub field: String,
    pub zone_field: String,
    pub zone: String,
    /// The picked time in UTC, if the zone is another.
    pub in_utc: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum PickError {
    #[error("Must be a date and a time of day")]
    NotATime,
    #[error("Its time zone is not known. Pick the time again")]
    UnknownZone,
    #[error("That time does not exist in {0}, where the clocks go forward over it. Pick one before or after")]
    Skipped(String),
    #[error(
        "That time comes twice in {zone}, where the clocks go back. Clear it, and paste {local}{first} for the first \
         or {local}{second} for the second"
    )]
    Repeated { zone: String, local: DateTime, first: Offset, second: Offset },
}

impl Form {
    /// A picker that holds a time keeps the zone that came with it. An empty one is for the reader's.
    pub fn time_picker(&self, name: &str) -> TimePicker {
        let (field, zone_field) = picker_fields(name);
        let local = self.text(&field);
        let zone = local.as_ref().and_then(|_| find_zone(self.value(&zone_field)).ok()).unwrap_or_else(zone::current);
        let instant = local.and_then(|local| instant(&local, self.value(&zone_field)).ok());
        let in_utc = instant.filter(|_| zone_name(&zone) != "UTC").map(|at| written_in(at, &TimeZone::UTC));
        TimePicker { field, zone_field, zone: zone_name(&zone).to_owned(), in_utc }
    }

    /// `None` if the picker is empty or wrong. A wrong one is recorded, as is a time in both fields.
    pub fn picked_time(&mut self, name: &str) -> Option<Timestamp> {
        let (field, zone_field) = picker_fields(name);
        if self.text(&field).is_some() && self.text(name).is_some() {
            self.reject(&field, "Pick a time or paste one, not both");
            return None;
        }
        let zone = self.value(&zone_field).to_owned();
        self.optional(&field, |local| instant(local, &zone))
    }

    /// The query that this form was read from, as the API takes it: each picked time is in the field of its name.
    pub fn with_picked_times(&mut self, params: &QueryParams, names: &[&str]) -> QueryParams {
        let mut params = params.clone();
        for &name in names {
            let (field, zone_field) = picker_fields(name);
            params.0.retain(|(key, _)| *key != field && *key != zone_field);
            if let Some(at) = self.picked_time(name) {
                params.0.retain(|(key, _)| key != name);
                params.0.push((name.to_owned(), at.to_string()));
            }
        }
        params
    }
}

/// For a preview, such as `2026-01-31 15:00:00 Europe/Berlin, which is 2026-01-31 14:00:00 UTC`.
pub fn in_zone_and_utc(at: Timestamp, zone: &TimeZone) -> String {
    let in_utc = written_in(at, &TimeZone::UTC);
    if zone_name(zone) == "UTC" { in_utc } else { format!("{}, which is {in_utc}", written_in(at, zone)) }
}

fn written_in(at: Timestamp, zone: &TimeZone) -> String {
    format!("{} {}", zone.to_datetime(at).strftime(PATTERN), zone_name(zone))
}

fn picker_fields(name: &str) -> (String, String) {
    (format!("{name}Local"), format!("{name}Zone"))
}

fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("UTC")
}

fn find_zone(name: &str) -> Result<TimeZone, PickError> {
    match name.trim() {
        "" => Ok(TimeZone::UTC),
        name => zone::named(name).ok_or(PickError::UnknownZone),
    }
}

fn instant(text: &str, zone: &str) -> Result<Timestamp, PickError> {
    let zone = find_zone(zone)?;
    // An offset or a zone in the text would be silently ignored.
    let has_zone = text.contains('[') || text.parse::<Timestamp>().is_ok();
    let local = text.parse::<DateTime>().ok().filter(|_| !has_zone).ok_or(PickError::NotATime)?;
    let name = zone_name(&zone).to_owned();
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset.to_timestamp(local).map_err(|_| PickError::NotATime),
        AmbiguousOffset::Gap { .. } => Err(PickError::Skipped(name)),
        AmbiguousOffset::Fold { before, after } => {
            Err(PickError::Repeated { zone: name, local, first: before, second: after })
        }
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::{Fuzzer, two_lines};

    use super::*;

    const BERLIN: &str = "Europe/Berlin";

    #[test]
    fn a_picked_time_is_read_in_the_zone_that_came_with_it() {
        for (local, zone, expected) in [
            ("2026-01-31T15:00", BERLIN, Ok("2026-01-31T14:00:00Z")),
            ("2026-07-31T15:00:30", BERLIN, Ok("2026-07-31T13:00:30Z")),
            ("2026-01-31T15:00", "", Ok("2026-01-31T15:00:00Z")),
            ("2026-03-29T02:30", BERLIN, Err(PickError::Skipped(BERLIN.to_owned()))),
            ("2026-01-31T15:00", "Mars/Olympus", Err(PickError::UnknownZone)),
            ("2026-01-31T15:00+09:00", BERLIN, Err(PickError::NotATime)),
        ] {
            assert_eq!(instant(local, zone).map(|at| at.to_string()), expected.map(str::to_owned), "{local}");
        }
    }

    #[test]
    fn a_repeated_time_is_refused_with_two_that_can_be_pasted() {
        let message = instant("2026-10-25T02:30", BERLIN).unwrap_err().to_string();
        let offered = message.split(' ').filter_map(|word| word.parse::<Timestamp>().ok());
        assert_eq!(Vec::from_iter(offered.map(|at| at.to_string())), ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"]);
    }

    #[test]
    fn a_query_gets_the_instant_and_keeps_pasted_text() {
        let query = "a=&aLocal=2026-01-31T15:00&aZone=Europe/Berlin&b=2026-01-31+15:00&bLocal=&bZone=Asia/Tokyo";
        let mut form = Form::from(query);
        let params = form.with_picked_times(&QueryParams::parse(query), &["a", "b"]);
        assert_eq!(params.0, QueryParams::parse("b=2026-01-31+15:00&a=2026-01-31T14:00:00Z").0);
        assert_eq!(form.time_picker("a").in_utc.as_deref(), Some("2026-01-31 14:00:00 UTC"));

        form.set("a", "2026-01-31");
        assert_eq!((form.picked_time("a"), form.is_valid()), (None, false));
    }

    #[test]
    fn a_preview_has_both_zones() {
        let at = instant("2026-01-31T00:30", BERLIN).unwrap();
        let expected = "2026-01-31 00:30:00 Europe/Berlin, which is 2026-01-30 23:30:00 UTC";
        assert_eq!(in_zone_and_utc(at, &find_zone(BERLIN).unwrap()), expected);
        assert_eq!(in_zone_and_utc(at, &TimeZone::UTC), "2026-01-30 23:30:00 UTC");
    }

    #[test]
    fn fuzz_picked_times() {
        Fuzzer::new(&["2026-10-25T03:30\nEurope/Berlin", "9999-12-29T00:00:00.5\nUTC"])
            .tokens(&["Z", ":60", "[UTC]", "-009999", "+25:59"])
            .text(two_lines(|local, zone| instant(local, zone).is_ok()));
    }
}
