//! A value on a page: a few spans of text, each with a look, and perhaps a link and an explanation.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use askama::Template;
use cmak_model::{ReplicaCounts, SeverityLevel};

use super::format;
use super::name::MarkedName;
use super::strip::ReplicaBar;
use crate::web::column::Value;

const NAME_CLASS: &str = "name";
/// A longer name may wrap to let its table fit.
const SHORT_NAME_BYTES: usize = 24;
/// The stylesheet may cut a longer name, so its title has the whole.
const WHOLE_NAME_BYTES: usize = 250;

#[derive(Debug, Clone, Default, Template)]
#[template(path = "parts/cell.html")]
pub struct Cell(pub Vec<Span>);

#[derive(Debug, Clone, Default)]
pub struct Span {
    pub(super) text: String,
    href: Option<String>,
    pub(super) title: Option<String>,
    classes: Vec<&'static str>,
    widget: Option<Widget>,
    pub(super) role: Role,
    pub(super) exact: Option<Exact>,
    pub(super) bound: Option<Bound>,
    /// Whether the title says something that a download must carry too.
    pub(super) has_caveat: bool,
}

/// What a span is to its cell, which decides where a download puts it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Value,
    /// A state in words. It is the value where the cell has no other.
    Badge,
    /// Said beside a value. It is the value if it comes first, as "none" does.
    Remark,
    /// Its title has the cause.
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Bound {
    Lower,
    Upper,
}

impl Bound {
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Lower => "≥ ",
            Self::Upper => "≤ ",
        }
    }
}

/// What a download has in place of a text that is rounded or cut short.
#[derive(Debug, Clone)]
pub enum Exact {
    /// Its digits, without separators.
    Integer(String),
    Bytes(i64),
    Time(Duration),
    BytesPerSecond(f64),
    PerSecond(f64),
    /// In a column whose title has the unit.
    Rate(f64),
    Text(String),
}

#[derive(Debug, Clone)]
enum Widget {
    /// A bar filled to a percentage, whose colour changes at the two others.
    Meter { percent: i64, warning: i64, critical: i64 },
    /// A bar filled to this percentage, for which more is better.
    Progress(i64),
    /// Two bars, as percentages of the longest in their column.
    Bars { before: u64, after: u64 },
    /// A broker's replicas, drawn by their state.
    Replicas(ReplicaBar),
    /// A key that opens to show this help.
    Help(String),
    /// A checkbox of the page's form, which the span's text labels.
    Checkbox { name: String, value: String, checked: bool },
}

/// A named value, with a remark on it.
#[derive(Debug, Clone)]
pub struct LabeledValue {
    pub label: &'static str,
    pub value: Cell,
    pub note: String,
}

impl Span {
    pub fn text(text: impl Display) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn integer(value: impl Display) -> Self {
        let digits = value.to_string();
        Self::text(format::integer(&digits)).exact(Exact::Integer(digits))
    }

    pub fn bytes(bytes: i64) -> Self {
        Self::text(cmak_model::readable_bytes(bytes)).exact(Exact::Bytes(bytes))
    }

    pub fn duration(time: Duration) -> Self {
        Self::text(cmak_model::readable_duration(time)).exact(Exact::Time(time))
    }

    /// In the reader's zone, with UTC as its title and in a download.
    pub fn time(at: SystemTime) -> Self {
        let utc = format::utc(at);
        Self::text(format::time(at)).title(&utc).exact(Exact::Text(utc))
    }

    /// A state in words, with the shape and colour of its level.
    pub fn badge(text: impl Display, level: SeverityLevel) -> Self {
        Self { role: Role::Badge, ..Self::text(text) }.class("badge").class(class(level))
    }

    /// What stands where a value is not known. It is never a blank or a zero.
    pub fn unknown(reason: impl Display) -> Self {
        Self::text("–").in_place_of_unknown(reason)
    }

    /// Keeps the span's text and look, where a dash would be too easy to miss.
    pub fn in_place_of_unknown(self, reason: impl Display) -> Self {
        Self { role: Role::Unknown, ..self }.class("unknown").title(format!("Unknown: {reason}"))
    }

    pub fn meter(percent: i64, warning: i64, critical: i64) -> Self {
        Self { widget: Some(Widget::Meter { percent, warning, critical }), ..Self::text(format!("{percent}%")) }
    }

    pub fn progress(percent: i64) -> Self {
        Self { widget: Some(Widget::Progress(percent)), ..Self::text(format!("{percent}%")) }
    }

    /// Draws two values against the largest that the chart has, and says both in words.
    pub fn bars(before: u64, after: u64, largest: u64, words: impl Fn(u64) -> String) -> Self {
        let percent = |value: u64| (u128::from(value) * 100).div_ceil(largest.max(1).into()) as u64;
        let text = if before == after { words(before) } else { format!("{} → {}", words(before), words(after)) };
        Self { widget: Some(Widget::Bars { before: percent(before), after: percent(after) }), ..Self::text(text) }
    }

    /// Counts a broker's replicas, and draws them to a scale at which `most` fill the width.
    pub fn replicas(counts: ReplicaCounts, most: usize, even: Option<f64>) -> Self {
        Self { widget: Some(Widget::Replicas(ReplicaBar::new(counts, most, even))), ..Self::integer(counts.replicas()) }
    }

    pub fn explained(key: &str, help: &str) -> Self {
        Self { widget: (!help.is_empty()).then(|| Widget::Help(help.to_owned())), ..Self::text(key).code() }
    }

    pub fn checkbox(label: &str, name: String, value: String, checked: bool) -> Self {
        Self { widget: Some(Widget::Checkbox { name, value, checked }), ..Self::text(label) }
    }

    pub fn link(self, href: String) -> Self {
        Self { href: Some(href), ..self }
    }

    pub fn title(self, title: impl Display) -> Self {
        Self { title: Some(title.to_string()), ..self }
    }

    /// A title that qualifies the value, and so goes into a download's remarks.
    pub fn caveat(self, caveat: impl Display) -> Self {
        Self { has_caveat: true, ..self.title(caveat) }
    }

    /// Marks a figure that lacks some of its parts, and says which.
    pub fn partial(self, caveat: impl Display) -> Self {
        self.at_least().class("partial").caveat(caveat)
    }

    pub fn exact(self, exact: Exact) -> Self {
        Self { exact: Some(exact), ..self }
    }

    /// Marks a figure as a lower bound.
    pub fn at_least(self) -> Self {
        self.bounded(Bound::Lower)
    }

    /// Marks a figure as an upper bound.
    pub fn at_most(self) -> Self {
        self.bounded(Bound::Upper)
    }

    fn bounded(self, bound: Bound) -> Self {
        Self { text: format!("{}{}", bound.prefix(), self.text), bound: Some(bound), ..self }
    }

    pub fn muted(self) -> Self {
        let role = if self.role == Role::Value { Role::Remark } else { self.role };
        Self { role, ..self }.class("muted")
    }

    pub fn code(self) -> Self {
        self.class("code")
    }

    /// For users' names, which can be of any length and hold characters that cannot be seen.
    pub fn name(mut self) -> Self {
        if self.text.len() > WHOLE_NAME_BYTES && self.title.is_none() {
            self.title = Some(self.text.clone());
        }
        let is_long = self.text.len() > SHORT_NAME_BYTES;
        self.classes.extend([NAME_CLASS].into_iter().chain(is_long.then_some("long")));
        self
    }

    fn marked_name(&self) -> Option<MarkedName<'_>> {
        self.classes.contains(&NAME_CLASS).then(|| MarkedName::new(&self.text))
    }

    /// Marks a figure that needs attention, and leaves a fine one plain.
    pub fn flag(self, level: SeverityLevel) -> Self {
        if level == SeverityLevel::Fine { self } else { self.class("flag").class(class(level)) }
    }

    pub fn class(mut self, class: &'static str) -> Self {
        self.classes.push(class);
        self
    }

    pub fn and(self, more: impl IntoIterator<Item = Self>) -> Cell {
        Cell([self].into_iter().chain(more).collect())
    }
}

/// How a column's value looks unless its table draws it.
impl From<Value<'_>> for Span {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Text(text) => Self::text(text),
            Value::Integer(number) => Self::integer(number),
            Value::Id(id) => Self::text(id),
            Value::Bytes(bytes) => Self::bytes(bytes).title(format!("{} bytes", format::integer(bytes))),
            Value::Duration(time) => Self::duration(time),
            Value::Rate(rate) => Self::text(format::rate(rate)).exact(Exact::Rate(rate)),
            Value::BytesPerSecond(rate) => Self::text(format::byte_rate(rate)).exact(Exact::BytesPerSecond(rate)),
            Value::Ratio(ratio) => Self::text(format::load(ratio)),
            Value::Time(at) => Self::time(at),
            Value::Unknown(cause) => Self::unknown(cause),
        }
    }
}

impl From<Span> for Cell {
    fn from(span: Span) -> Self {
        Self(vec![span])
    }
}

impl FromIterator<Span> for Cell {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        Self(spans.into_iter().collect())
    }
}

impl LabeledValue {
    pub fn new(label: &'static str, value: impl Into<Cell>) -> Self {
        Self { label, value: value.into(), note: String::new() }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
}

/// The CSS class that gives a level its colour and its shape.
pub fn class(level: SeverityLevel) -> &'static str {
    match level {
        SeverityLevel::Fine => "fine",
        SeverityLevel::Notice => "notice",
        SeverityLevel::Warning => "warning",
        SeverityLevel::Critical => "critical",
    }
}
