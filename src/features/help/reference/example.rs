//! An operation as a curl command, with capitals for what the reader fills in.

use serde_json::{Map, Value, json};

use super::schema::entries;
use super::type_name::{items, referred_name, types, variants};
use crate::settings::LoginSettings;

/// Where a schema holds itself, its sample ends here.
const MAX_DEPTH: usize = 8;

pub struct Example {
    method: String,
    /// The path, and the query that it cannot do without.
    target: String,
    /// The options that send the body.
    body: Option<String>,
}

impl Example {
    pub fn new(method: &str, path: &str, operation: &Value, components: &Value) -> Self {
        let segments = path.split('/').map(|segment| match segment.strip_prefix('{') {
            Some(name) => placeholder(name.trim_end_matches('}')),
            None => segment.to_owned(),
        });
        let mut target = segments.collect::<Vec<_>>().join("/");
        let required =
            items(&operation["parameters"]).iter().filter(|it| it["in"] == "query" && it["required"] == true);
        for (index, name) in required.filter_map(|parameter| parameter["name"].as_str()).enumerate() {
            target += &format!("{}{name}={}", if index == 0 { '?' } else { '&' }, placeholder(name));
        }
        let body = entries(&operation["requestBody"]["content"]).next().map(|(media_type, content)| {
            if media_type == "application/json" {
                format!("-d {}", quote(&sample("value", &content["schema"], components, MAX_DEPTH).to_string()))
            } else {
                "--data-binary @FILE".to_owned()
            }
        });
        Self { method: method.to_owned(), target, body }
    }

    /// `api_url` ends with the API's prefix.
    pub fn curl(&self, api_url: &str, login: &LoginSettings) -> String {
        let method = if self.method == "GET" { String::new() } else { format!("-X {} ", self.method) };
        let mut lines = vec![format!("curl {method}{}", quote(&format!("{api_url}{}", self.target)))];
        if login.passwords.is_some() {
            lines.push("-u USER".to_owned());
        } else if login.is_on() {
            lines.push("-H 'Authorization: Bearer TOKEN'".to_owned());
        }
        lines.extend(self.body.clone());
        lines.join(" \\\n  ")
    }
}

/// `logPath` gives `LOG_PATH`.
fn placeholder(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            words.push('_');
        }
        words.push(letter.to_ascii_uppercase());
    }
    words
}

/// As one word of a POSIX shell.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The schema's own example, or else the least that it requires. `name` is that of the field that has the schema.
fn sample(name: &str, schema: &Value, components: &Value, depth_left: usize) -> Value {
    let Some(depth_left) = depth_left.checked_sub(1) else { return Value::Null };
    let sample_of = |name: &str, schema: &Value| sample(name, schema, components, depth_left);
    if let Some(value) = schema["examples"].get(0).or(schema["enum"].get(0)) {
        return value.clone();
    }
    if let Some(referred) = referred_name(schema) {
        return sample_of(name, &components[referred]);
    }
    if let Some(variant) = variants(schema).find(|variant| variant["type"] != "null") {
        return sample_of(name, variant);
    }
    match types(schema).find(|&kind| kind != "null") {
        Some("string") => placeholder(name).into(),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        Some("array") => json!([sample_of(name, &schema["items"])]),
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"KEY": sample_of("value", &schema["additionalProperties"])})
        }
        _ => {
            let mut fields = Map::new();
            for part in items(&schema["allOf"]) {
                fields.extend(sample_of(name, part).as_object().cloned().unwrap_or_default());
            }
            for name in items(&schema["required"]).iter().filter_map(Value::as_str) {
                fields.insert(name.to_owned(), sample_of(name, &schema["properties"][name]));
            }
            Value::Object(fields)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_has_all_that_is_required_and_no_more() {
        let components = json!({
            "Edit": {"type": "object", "required": ["brokers", "configs", "logPath"], "properties": {
                "brokers": {"type": "array", "items": {"type": "integer"}},
                "configs": {"type": "object", "additionalProperties": {"type": ["string", "null"]}},
                "logPath": {"type": "string"},
                "force": {"type": "boolean"},
            }},
            "Note": {"type": "object", "examples": [{"text": "it's"}]},
        });
        let body = |media_type: &str, name: &str| json!({"requestBody": {"content": {media_type: {"schema": {"$ref": format!("#/a/{name}")}}}}});
        let query = |name: &str, required: bool| json!({"name": name, "in": "query", "required": required});
        for (method, operation, command) in [
            (
                "GET",
                json!({"parameters": [query("id", true), query("q", false), query("topic", true)]}),
                "curl 'http://cmak/c/CLUSTER?id=ID&topic=TOPIC'",
            ),
            (
                "PATCH",
                body("application/json", "Edit"),
                r#"curl -X PATCH 'http://cmak/c/CLUSTER' -d '{"brokers":[1],"configs":{"KEY":"VALUE"},"logPath":"LOG_PATH"}'"#,
            ),
            (
                "POST",
                body("application/json", "Note"),
                r#"curl -X POST 'http://cmak/c/CLUSTER' -d '{"text":"it'\''s"}'"#,
            ),
            ("POST", body("text/csv", "Note"), "curl -X POST 'http://cmak/c/CLUSTER' --data-binary @FILE"),
        ] {
            let example = Example::new(method, "/c/{cluster}", &operation, &components);
            assert_eq!(example.curl("http://cmak", &LoginSettings::default()).replace(" \\\n ", ""), command);
        }
    }
}
