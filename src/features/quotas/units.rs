//! A quota as text. A byte rate may have a unit, such as `10MB/s`.

use cmak_model::plain_config_value;

pub fn parse_quota(key: &str, text: &str) -> Result<f64, String> {
    let plain = plain_config_value(key, "", text).map_err(|cause| cause.to_string())?;
    let number = plain.trim().parse().ok().filter(|value: &f64| value.is_finite());
    number.ok_or_else(|| "Must be a plain number".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_byte_rates_take_units() {
        assert_eq!(parse_quota("producer_byte_rate", "1.5 MB/s"), Ok(1_500_000.0));
        assert_eq!(parse_quota("request_percentage", "12.5"), Ok(12.5));
        for (key, text) in [("request_percentage", "1MB"), ("consumer_byte_rate", "inf"), ("consumer_byte_rate", "1M")]
        {
            assert!(parse_quota(key, text).is_err(), "{key}={text}");
        }
    }
}
