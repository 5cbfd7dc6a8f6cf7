//! Choosing records by what they hold. A filter is only text to compare with, and never code.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use serde_json::value::RawValue;

use super::{Message, Payload};

const MAX_TEXT_BYTES: usize = 1000;
/// How many objects and lists a field may lie within.
const MAX_DEPTH: usize = 32;

/// A record must pass every test that is set.
#[derive(Debug, Clone, Default)]
pub struct RecordFilter {
    key: Option<Regex>,
    value: Option<Regex>,
    header: Option<(String, Option<Regex>)>,
    field: Option<(String, Option<String>)>,
}

impl RecordFilter {
    /// `key` and `value` are looked for anywhere, in any case. `header` and `field` are `NAME`, or `NAME=TEXT`.
    pub fn new(
        key: Option<&str>,
        value: Option<&str>,
        header: Option<&str>,
        field: Option<&str>,
    ) -> Result<Self, String> {
        if [key, value, header, field].into_iter().flatten().any(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(format!("A filter's text has at most {MAX_TEXT_BYTES} bytes."));
        }
        let holding = |text: Option<&str>| {
            let search = text.map(|text| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build());
            search.transpose().map_err(|_| "A filter's text is too long to search for.".to_owned())
        };
        let header = header.map(pair).map(|(name, text)| holding(text).map(|text| (name.to_owned(), text)));
        Ok(Self {
            key: holding(key)?,
            value: holding(value)?,
            header: header.transpose()?,
            field: field.map(pair).map(|(path, text)| (path.to_owned(), text.map(str::to_owned))),
        })
    }

    pub fn is_set(&self) -> bool {
        self.key.is_some() || self.value.is_some() || self.header.is_some() || self.field.is_some()
    }

    /// The parts of a record whose text decides.
    pub fn looks_into<'a>(&self, message: &'a Message) -> impl Iterator<Item = &'a Payload> {
        let value = message.value.as_ref().filter(|_| self.value.is_some() || self.field.is_some());
        message.key.as_ref().filter(|_| self.key.is_some()).into_iter().chain(value)
    }

    pub fn passes(&self, message: &Message) -> bool {
        let holds = |search: &Option<Regex>, payload: &Option<Payload>| {
            search.as_ref().is_none_or(|search| payload.as_ref().is_some_and(|payload| search.is_match(&payload.text)))
        };
        let has_header = |(wanted, search): &(String, _)| {
            message.headers.iter().any(|(name, value)| name == wanted && holds(search, value))
        };
        let has_field = |(path, wanted): &(String, Option<String>)| {
            let json = message.value.as_ref().filter(|value| value.is_json());
            json.is_some_and(|json| has_field(json.text.trim(), Some(path), wanted.as_deref(), MAX_DEPTH))
        };
        holds(&self.key, &message.key)
            && holds(&self.value, &message.value)
            && self.header.as_ref().is_none_or(has_header)
            && self.field.as_ref().is_none_or(has_field)
    }
}

fn pair(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text.trim(), None), |(name, text)| (name.trim(), Some(text.trim())))
}

/// A path's names are joined by dots, and may hold dots too. A list passes if any item does. Values are compared as they
/// are written, so that 64-bit numbers are exact.
fn has_field(json: &str, path: Option<&str>, wanted: Option<&str>, depth: usize) -> bool {
    let within = |inner: &RawValue, path| depth > 0 && has_field(inner.get(), path, wanted, depth - 1);
    match (json.as_bytes().first(), path, wanted) {
        (_, None, None) => true,
        (_, None, Some(wanted)) if wanted == json => true,
        (Some(b'['), ..) => {
            serde_json::from_str::<Vec<&RawValue>>(json).is_ok_and(|items| items.iter().any(|item| within(item, path)))
        }
        (Some(b'{'), Some(path), _) => serde_json::from_str::<HashMap<String, &RawValue>>(json).is_ok_and(|fields| {
            let splits = path.match_indices('.').map(|(at, _)| (&path[..at], Some(&path[at + 1..])));
            splits.chain([(path, None)]).any(|(name, rest)| fields.get(name).is_some_and(|inner| within(inner, rest)))
        }),
        (Some(b'"'), None, Some(wanted)) => serde_json::from_str::<String>(json).is_ok_and(|text| text == wanted),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_passes() {
        let value =
            r#"{"ip":"10.0.0.1", "n": 9007199254740993, "a.b":{"c":[{"d":true},{"d":null}]},"e":"\u00e9","t":[1,2]}"#;
        let message = Message {
            partition: 0,
            offset: 0,
            timestamp: None,
            key: Some(Payload::guess(b"Order (7)")),
            value: Some(Payload::guess(value.as_bytes())),
            headers: vec![("trace".to_owned(), Some(Payload::guess(b"abc=1"))), ("empty".to_owned(), None)],
        };
        let passes = |key, value, header, field| RecordFilter::new(key, value, header, field).unwrap().passes(&message);
        for (field, expected) in [
            ("ip=10.0.0.1", true),
            (" ip = \"10.0.0.1\" ", true),
            ("ip=10.0.0.", false),
            ("ip", true),
            ("IP", false),
            ("n=9007199254740993", true),
            ("n=9007199254740992", false),
            ("a.b.c.d=null", true),
            ("a.b.c.d=false", false),
            ("e=é", true),
            ("t=2", true),
            ("ip.x", false),
        ] {
            assert_eq!(passes(None, None, None, Some(field)), expected, "{field}");
        }
        for (header, expected) in
            [("trace", true), ("trace=C=1", true), ("empty", true), ("empty=x", false), ("x", false)]
        {
            assert_eq!(passes(None, None, Some(header), None), expected, "{header}");
        }
        assert!(passes(Some("ORDER ("), Some("10.0"), None, None));
        assert!(!passes(Some("Order"), Some("1.*1"), None, None));
    }
}
