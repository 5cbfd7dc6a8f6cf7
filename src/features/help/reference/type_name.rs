//! A schema's type in a few words, such as "array of Broker or null".

use askama::Template;
use serde_json::Value;

#[derive(Default, Template)]
#[template(path = "help/type_name.html")]
pub struct TypeName {
    /// Each with whether it is the name of a schema.
    pieces: Vec<(String, bool)>,
}

/// The name of the schema that this one refers to.
pub fn referred_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The schemas of which a value fits one.
pub fn variants(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]))
}

/// JSON Schema gives one type or a list of them.
pub fn types(schema: &Value) -> impl Iterator<Item = &str> {
    schema["type"].as_str().into_iter().chain(items(&schema["type"]).iter().filter_map(Value::as_str))
}

impl TypeName {
    pub fn of(schema: &Value) -> Self {
        Self::join(Self::choices(schema), " or ")
    }

    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter(|(_, is_name)| *is_name).map(|(name, _)| name.as_str())
    }

    fn choices(schema: &Value) -> Vec<Self> {
        if let Some(name) = referred_name(schema) {
            return vec![Self { pieces: vec![(name.to_owned(), true)] }];
        }
        if let Some(values) = schema["enum"].as_array() {
            return values.iter().map(|value| Self::words(&value.to_string())).collect();
        }
        if let Some(parts) = schema["allOf"].as_array() {
            return vec![Self::join(parts.iter().map(Self::bracketed).collect(), " and ")];
        }
        let mut choices: Vec<_> = variants(schema).flat_map(Self::choices).collect();
        choices.extend(types(schema).map(|name| Self::of_type(name, schema)));
        if choices.is_empty() { vec![Self::words("any JSON")] } else { choices }
    }

    fn of_type(name: &str, schema: &Value) -> Self {
        let holding = |container, inner| Self::join(vec![Self::words(container), Self::bracketed(inner)], " of ");
        match (name, schema["format"].as_str()) {
            ("array", _) if schema["items"].is_object() => holding("array", &schema["items"]),
            ("object", _) if schema["additionalProperties"].is_object() => {
                holding("map", &schema["additionalProperties"])
            }
            ("integer", Some(format @ "int64")) | ("string", Some(format)) => {
                Self::words(&format!("{name} ({format})"))
            }
            _ => Self::words(name),
        }
    }

    /// In brackets if it has several choices.
    fn bracketed(schema: &Value) -> Self {
        match Self::choices(schema) {
            choices if choices.len() == 1 => Self::join(choices, ""),
            choices => Self::join(vec![Self::words("("), Self::join(choices, " or "), Self::words(")")], ""),
        }
    }

    fn words(text: &str) -> Self {
        Self { pieces: vec![(text.to_owned(), false)] }
    }

    fn join(names: Vec<Self>, separator: &str) -> Self {
        let pieces: Vec<_> = names.into_iter().map(|name| name.pieces).collect();
        Self { pieces: pieces.join(&(separator.to_owned(), false)) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn types_read_as_words() {
        let broker = json!({"$ref": "#/components/schemas/Broker"});
        for (schema, words) in [
            (json!({}), "any JSON"),
            (json!({"type": ["integer", "null"], "format": "int64"}), "integer (int64) or null"),
            (json!({"type": "string", "enum": ["asc", "desc"]}), r#""asc" or "desc""#),
            (json!({"oneOf": [broker, {"type": "null"}]}), "Broker or null"),
            (json!({"allOf": [broker, {"type": "object"}]}), "Broker and object"),
            (json!({"type": ["array", "null"], "items": broker}), "array of Broker or null"),
            (
                json!({"type": "object", "additionalProperties": {"type": ["string", "null"]}}),
                "map of (string or null)",
            ),
            (json!({"type": "object", "additionalProperties": false}), "object"),
        ] {
            let text: String = TypeName::of(&schema).pieces.into_iter().map(|(text, _)| text).collect();
            assert_eq!(text, words);
        }
    }
}
