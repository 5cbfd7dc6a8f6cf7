//! Durations and sizes in config values. As in HOCON and on every page, a GB is 1000³ bytes and a GiB is 1024³.

use crate::THROTTLE_RATES;

const SECOND: u128 = 1000;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
const DAY: u128 = 24 * HOUR;

/// The decimal and the binary symbol of each power, from the first.
const SIZE_SYMBOLS: [(&str, &str); 5] = [("kB", "KiB"), ("MB", "MiB"), ("GB", "GiB"), ("TB", "TiB"), ("PB", "PiB")];
const MAX_DECIMALS: u32 = 18;
const UNLIMITED: &str = "unlimited";

/// What a plain number counts, for one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigUnit {
    Time { millis: u128, name: &'static str },
    Bytes,
    BytesPerSecond,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    #[error("Write a duration as one number with ms, s, m, h, d or w, such as 3d or 1.5h")]
    NotADuration,
    #[error("Write a size as one number with its unit, such as 10GB or 512MiB")]
    NotASize,
    #[error("Write a rate as one number with its unit, such as 10MB/s or 512KiB/s")]
    NotARate,
    #[error("A comma could mean thousands or decimals. Leave it out, or write a point")]
    Comma,
    #[error("A number with a unit cannot be negative")]
    Negative,
    #[error("M could mean minutes or months. Write m for minutes, or give a number of days")]
    MinutesOrMonths,
    #[error("Months and years differ in length. Give a number of days")]
    CalendarUnit,
    #[error("That unit is ambiguous. Write {decimal} for powers of 1000, or {binary} for powers of 1024")]
    AmbiguousSize { decimal: &'static str, binary: &'static str },
    #[error("That is not a whole number of {0}")]
    Fraction(&'static str),
    #[error("That is too large. The most that it can hold is {max} {unit}")]
    TooLarge { max: i64, unit: &'static str },
    #[error("Kafka has no value that means unlimited for this key")]
    NoUnlimited,
}

/// The value as Kafka takes it: `259200000` for a `retention.ms` of `3d`. A plain number, and any value of a key without
/// a unit, is given back as it is. `java_type` is the brokers' word for the key's type, and is empty if unknown.
pub fn plain_config_value(key: &str, java_type: &str, text: &str) -> Result<String, UnitError> {
    let typed = text.trim();
    let is_plain = typed.is_empty() || typed.parse::<f64>().is_ok();
    let Some(unit) = ConfigUnit::of(key).filter(|_| !is_plain) else { return Ok(text.to_owned()) };
    if typed.eq_ignore_ascii_case(UNLIMITED) {
        return unlimited_value(key).map(|value| value.to_string()).ok_or(UnitError::NoUnlimited);
    }
    let max = match java_type {
        "short" => i16::MAX.into(),
        "int" => i32::MAX.into(),
        _ => i64::MAX,
    };
    unit.parse(typed, max).map(|value| value.to_string())
}

/// A plain value in the unit that makes it shortest, such as `7 d`. It is exact, so it can be typed back.
pub fn readable_config_value(key: &str, value: &str) -> Option<String> {
    let unit = ConfigUnit::of(key)?;
    let value: i64 = value.parse().ok()?;
    if unlimited_value(key) == Some(value) {
        return Some(UNLIMITED.to_owned());
    }
    let amount = u128::try_from(value).ok()? * unit.step();
    let in_unit = |(size, symbol): (u128, &'static str)| {
        let fits = size > unit.step() && amount >= size && (amount * 100).is_multiple_of(size);
        fits.then(|| (with_decimals(amount * 100 / size), symbol))
    };
    let (number, symbol) = unit.shown_units().into_iter().filter_map(in_unit).min_by_key(|(number, _)| number.len())?;
    let per_second = if unit == ConfigUnit::BytesPerSecond { "/s" } else { "" };
    Some(format!("{number} {symbol}{per_second}"))
}

impl ConfigUnit {
    /// Goes by the name of a config key or a quota key.
    pub fn of(key: &str) -> Option<Self> {
        let is_rate = key.ends_with(".bytes.per.second") || key.ends_with("_byte_rate");
        match key.rsplit('.').next()? {
            _ if is_rate || THROTTLE_RATES.contains(&key) => Some(Self::BytesPerSecond),
            _ if key.ends_with(".buffer.size") || key.ends_with(".bytes.between.snapshots") => Some(Self::Bytes),
            "bytes" => Some(Self::Bytes),
            "ms" => Some(Self::Time { millis: 1, name: "milliseconds" }),
            "seconds" => Some(Self::Time { millis: SECOND, name: "seconds" }),
            "minutes" => Some(Self::Time { millis: MINUTE, name: "minutes" }),
            "hours" => Some(Self::Time { millis: HOUR, name: "hours" }),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time { name, .. } => name,
            Self::Bytes => "bytes",
            Self::BytesPerSecond => "bytes a second",
        }
    }

    /// The milliseconds or bytes that the plain number 1 stands for.
    fn step(self) -> u128 {
        match self {
            Self::Time { millis, .. } => millis,
            Self::Bytes | Self::BytesPerSecond => 1,
        }
    }

    fn malformed(self) -> UnitError {
        match self {
            Self::Time { .. } => UnitError::NotADuration,
            Self::Bytes => UnitError::NotASize,
            Self::BytesPerSecond => UnitError::NotARate,
        }
    }

    fn parse(self, text: &str, max: i64) -> Result<i64, UnitError> {
        let symbol = text.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '-'));
        let number = &text[..text.len() - symbol.len()];
        if !number.contains(|c: char| c.is_ascii_digit()) {
            return Err(self.malformed());
        }
        if number.contains(',') {
            return Err(UnitError::Comma);
        }
        if number.starts_with('-') {
            return Err(UnitError::Negative);
        }
        let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
        let decimals = decimals.trim_end_matches('0');
        let digits = format!("0{whole}{decimals}");
        if digits.contains(['.', '-']) {
            return Err(self.malformed());
        }
        let size = self.size_of(symbol.trim_start())?;

        let fraction = UnitError::Fraction(self.name());
        let too_large = UnitError::TooLarge { max, unit: self.name() };
        let places = u32::try_from(decimals.len()).ok().filter(|&places| places <= MAX_DECIMALS).ok_or(fraction)?;
        let amount = digits.parse::<u128>().ok().and_then(|digits| digits.checked_mul(size)).ok_or(too_large)?;
        let divisor = 10_u128.pow(places) * self.step();
        if !amount.is_multiple_of(divisor) {
            return Err(fraction);
        }
        i64::try_from(amount / divisor).ok().filter(|&value| value <= max).ok_or(too_large)
    }

    /// The milliseconds or bytes that a symbol stands for.
    fn size_of(self, symbol: &str) -> Result<u128, UnitError> {
        let size = match self {
            Self::Time { .. } => millis_of(symbol),
            Self::Bytes => bytes_of(symbol),
            Self::BytesPerSecond => bytes_of(symbol.strip_suffix("/s").unwrap_or(symbol)),
        };
        size?.ok_or(self.malformed())
    }

    /// The largest first.
    fn shown_units(self) -> Vec<(u128, &'static str)> {
        if matches!(self, Self::Time { .. }) {
            return vec![(DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")];
        }
        let mut units = Vec::new();
        for ((decimal, binary), power) in SIZE_SYMBOLS.into_iter().zip(1_u32..) {
            units.extend([(1000_u128.pow(power), decimal), (1024_u128.pow(power), binary)]);
        }
        units.reverse();
        units
    }
}

/// `None` if it is no unit of time.
fn millis_of(symbol: &str) -> Result<Option<u128>, UnitError> {
    if symbol == "M" {
        return Err(UnitError::MinutesOrMonths);
    }
    Ok(match symbol.to_ascii_lowercase().as_str() {
        "ms" | "millisecond" | "milliseconds" => Some(1),
        "s" | "sec" | "second" | "seconds" => Some(SECOND),
        "m" | "min" | "minute" | "minutes" => Some(MINUTE),
        "h" | "hour" | "hours" => Some(HOUR),
        "d" | "day" | "days" => Some(DAY),
        "w" | "week" | "weeks" => Some(7 * DAY),
        "mo" | "month" | "months" | "y" | "year" | "years" => return Err(UnitError::CalendarUnit),
        _ => None,
    })
}

/// `None` if it is no unit of size. Tools disagree on what `G`, `gb` and `KB` mean, and `Gb` may be bits.
fn bytes_of(symbol: &str) -> Result<Option<u128>, UnitError> {
    if matches!(symbol, "B" | "byte" | "bytes") {
        return Ok(Some(1));
    }
    let lowercase = symbol.to_ascii_lowercase();
    for ((decimal, binary), power) in SIZE_SYMBOLS.into_iter().zip(1_u32..) {
        if symbol == decimal {
            return Ok(Some(1000_u128.pow(power)));
        }
        if symbol == binary || binary.strip_suffix('B') == Some(symbol) {
            return Ok(Some(1024_u128.pow(power)));
        }
        let prefix = binary[..1].to_ascii_lowercase();
        if matches!(lowercase.strip_prefix(prefix.as_str()), Some("" | "b" | "i" | "ib")) {
            return Err(UnitError::AmbiguousSize { decimal, binary });
        }
    }
    Ok(None)
}

/// The number by which Kafka lifts a key's limit. For other keys -1 is refused, or means something else.
fn unlimited_value(key: &str) -> Option<i64> {
    // A broker's default for a topic's key has this prefix.
    match key.strip_prefix("log.").unwrap_or(key) {
        "retention.ms" | "retention.minutes" | "retention.hours" | "retention.bytes" => Some(-1),
        "local.retention.ms" | "local.retention.bytes" => Some(-1),
        "flush.ms" | "flush.interval.ms" | "max.compaction.lag.ms" | "cleaner.max.compaction.lag.ms" => Some(i64::MAX),
        key if key.starts_with("message.timestamp.") => Some(i64::MAX),
        key if THROTTLE_RATES.contains(&key) => Some(i64::MAX),
        _ => None,
    }
}

fn with_decimals(hundredths: u128) -> String {
    let text = format!("{}.{:02}", hundredths / 100, hundredths % 100);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
