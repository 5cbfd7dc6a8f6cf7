//! One record in the list.

use cmak_model::{DecodedPayload, DecodedRecord, PayloadEncoding, SeverityLevel, indent_json, readable_bytes};
use jiff::Timestamp;

use super::record_url;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Span};
use crate::web::zone;

const EXCERPT_BYTES: usize = 200;
const MAX_HEADERS: usize = 50;

pub struct MessageRow {
    pub place: String,
    pub href: String,
    pub time: Cell,
    pub partition: i32,
    pub offset: i64,
    pub key: Cell,
    pub value: Cell,
    pub parts: Vec<PayloadView>,
}

/// A key, a value or a header, as it shows once the row is opened.
pub struct PayloadView {
    pub label: String,
    pub about: String,
    pub text: String,
}

impl MessageRow {
    /// `room` is how many bytes of each part are shown.
    pub fn new(page: &ClusterPage, message: &DecodedRecord, room: usize) -> Self {
        let DecodedRecord { partition, offset, timestamp, key, value, headers } = message;
        let shown = headers.iter().take(MAX_HEADERS);
        let shown = shown
            .map(|(name, value)| PayloadView::new(format!("Header {}", cut(name, EXCERPT_BYTES)), value, room / 8));
        let mut parts: Vec<_> =
            [PayloadView::new("Value".to_owned(), value, room), PayloadView::new("Key".to_owned(), key, room)]
                .into_iter()
                .chain(shown)
                .collect();
        parts.extend((headers.len() > MAX_HEADERS).then(|| PayloadView {
            label: format!("And {}", format::count(headers.len() - MAX_HEADERS, "more header")),
            about: "a download has them all".to_owned(),
            text: String::new(),
        }));
        Self {
            place: format!("{partition}-{offset}"),
            href: record_url(page, *partition, *offset),
            time: timestamp.map_or_else(|| Span::unknown("the record has no timestamp"), time).into(),
            partition: *partition,
            offset: *offset,
            key: key.as_ref().map_or_else(|| values::none().into(), excerpt),
            value: value.as_ref().map_or_else(|| Span::badge("tombstone", SeverityLevel::Notice).into(), excerpt),
            parts,
        }
    }
}

impl PayloadView {
    fn new(label: String, payload: &Option<DecodedPayload>, room: usize) -> Self {
        let Some(payload) = payload else { return Self { label, about: "null".to_owned(), text: String::new() } };
        let text = if payload.is_json() { indent_json(&payload.text, room) } else { cut(&payload.text, room) };
        let mut about = vec![payload.encoding.name().to_owned(), readable_bytes(payload.size as u64)];
        about.extend(payload.schema_id.map(|id| format!("schema {id}")));
        about.extend(payload.undecoded.as_ref().map(|reason| format!("not decoded, as {reason}")));
        about.extend((text.len() >= room).then(|| "cut short here".to_owned()));
        Self { label, about: about.join(" · "), text }
    }
}

fn time(millis: i64) -> Span {
    let at = Timestamp::from_millisecond(millis).ok().and_then(|at| at.try_into().ok());
    let Some(at) = at else { return Span::text(millis) };
    let written = || format::in_zone(at, "%Y-%m-%d %H:%M:%S%.3f %Z");
    Span::text(written()).title(zone::in_utc(written))
}

fn excerpt(payload: &DecodedPayload) -> Cell {
    let mark = match (&payload.undecoded, payload.encoding) {
        (Some(reason), _) => Some(Span::badge("not decoded", SeverityLevel::Warning).title(reason)),
        _ if payload.size == 0 => Some(Span::badge("empty", SeverityLevel::Notice)),
        (_, PayloadEncoding::Text | PayloadEncoding::Json | PayloadEncoding::Internal) => None,
        (_, encoding) => Some(Span::badge(encoding.name(), SeverityLevel::Notice)),
    };
    mark.into_iter().chain([Span::text(cut(&payload.text, EXCERPT_BYTES)).code()]).collect()
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() > bytes { format!("{}…", &text[..text.ceil_char_boundary(bytes)]) } else { text.to_owned() }
}
