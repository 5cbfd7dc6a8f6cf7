//! What a form can tell of the values that a key takes. `java_type` is the brokers' word, and is empty if unknown.

use super::units::ConfigUnit;

/// The values that we know of. A broker may take others, so they are suggestions.
pub fn config_choices(key: &str, java_type: &str) -> &'static [&'static str] {
    // A broker's default for a topic's key has this prefix.
    match key.strip_prefix("log.").unwrap_or(key) {
        "cleanup.policy" => &["delete", "compact", "compact,delete"],
        "compression.type" => &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"],
        "message.timestamp.type" => &["CreateTime", "LogAppendTime"],
        "ssl.client.auth" => &["none", "requested", "required"],
        _ if java_type == "boolean" || key.ends_with(".enable") => &["true", "false"],
        _ => &[],
    }
}

/// The kind of value in plain words. It is empty if nothing is known.
pub fn config_type_name(key: &str, java_type: &str) -> &'static str {
    match (ConfigUnit::of(key), java_type) {
        (Some(ConfigUnit::Bytes), _) => "size",
        (Some(ConfigUnit::BytesPerSecond), _) => "size a second",
        (Some(ConfigUnit::Time { .. }), _) => "duration",
        (None, "boolean") => "true or false",
        (None, "short" | "int" | "long") => "whole number",
        (None, "double") => "number",
        (None, "list") => "list",
        (None, "string") => "text",
        (None, "class") => "class name",
        (None, "password") => "secret",
        (None, _) => "",
    }
}
