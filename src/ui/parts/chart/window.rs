//! The stretch of time that a URL asks charts to show.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::web::extract::QueryParams;
use crate::web::zone;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeWindow {
    pub from: SystemTime,
    pub to: SystemTime,
}

impl TimeWindow {
    /// `zone` is that of times without an offset, which is how a browser's picker sends them. It is UTC by default.
    pub const PARAMETERS: [&str; 3] = ["from", "to", "zone"];

    /// `None` if the URL asks for none. It ends no later than `now`.
    pub fn parse(params: &QueryParams, now: SystemTime) -> Result<Option<Self>, String> {
        let given = |name: &str| params.get(name).filter(|text| !text.is_empty());
        let zone = given("zone").map_or(Some(TimeZone::UTC), zone::named).ok_or("That time zone is not known.")?;
        let time = |name: &str| {
            let complaint = || format!("\"{name}\" must be a time, such as 2026-01-31T15:00:00Z.");
            given(name).map(|text| instant(text, &zone).ok_or_else(complaint)).transpose()
        };
        match (time("from")?, time("to")?) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err("The range has an end and no start.".to_owned()),
            (Some(from), to) => {
                let to = to.map_or(now, |to| to.min(now));
                if from >= to {
                    return Err("The range must start in the past, and before it ends.".to_owned());
                }
                Ok(Some(Self { from, to }))
            }
        }
    }
}

fn instant(text: &str, zone: &TimeZone) -> Option<SystemTime> {
    let at = text.parse::<Timestamp>().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(at.as_second().try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    fn at(hours: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_hours(hours)
    }

    #[test]
    fn windows_are_read_in_their_zone_and_end_now_at_the_latest() {
        for (query, expected) in [
            ("from=&to=&zone=UTC", Ok(None)),
            ("from=1970-01-01T02:00:00Z&to=1970-01-01T03:00:00Z&zone=Asia/Tokyo", Ok(Some((2, 3)))),
            ("from=1970-01-01T10:00&to=1970-01-01T12:00&zone=Asia/Tokyo", Ok(Some((1, 3)))),
            ("from=1970-01-01T02:00", Ok(Some((2, 10)))),
            ("from=1970-01-01T02:00&to=1999-01-01T00:00", Ok(Some((2, 10)))),
            ("from=1970-01-01T11:00", Err(())),
            ("from=1969-01-01T00:00", Err(())),
            ("to=1970-01-01T02:00", Err(())),
            ("from=yesterday", Err(())),
            ("from=1970-01-01T02:00&zone=Mars/Olympus", Err(())),
        ] {
            let expected = expected.map(|hours| hours.map(|(from, to)| TimeWindow { from: at(from), to: at(to) }));
            assert_eq!(TimeWindow::parse(&QueryParams::parse(query), at(10)).map_err(drop), expected, "{query}");
        }
    }

    #[test]
    fn fuzz_time_windows() {
        Fuzzer::new(&["from=2026-10-25T02:30&to=2026-10-26T00:00:00Z&zone=Europe/Berlin"])
            .tokens(&["Z", ":60", "-009999", "9999", "&to=", "[UTC]"])
            .text(|query| TimeWindow::parse(&QueryParams::parse(query), at(1_000_000)).is_ok());
    }
}
