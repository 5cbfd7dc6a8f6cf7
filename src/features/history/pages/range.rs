//! Which time the charts show, and the links and the form that choose another.

use std::time::SystemTime;

use cmak_engine::history::{HistoryRange, MINUTE};
use strum::VariantArray;

use crate::ui::parts::format;
use crate::ui::{Link, TimeWindow};
use crate::web::extract::QueryParams;
use crate::web::zone;

#[derive(Clone, Copy)]
pub struct ShownRange {
    pub window: TimeWindow,
    /// The shortest that reaches back to the window's start.
    pub read: HistoryRange,
    /// Whether the URL gave the window's ends.
    pub is_custom: bool,
}

/// A History page, with the parameters that a change of range leaves as they are.
pub struct RangeUrl {
    pub path: String,
    pub kept: Vec<(String, String)>,
}

pub struct RangeForm {
    pub url: RangeUrl,
    pub from: String,
    pub to: String,
    pub zone: String,
    /// The range in words, if the URL gave its ends.
    pub chosen: Option<String>,
}

impl ShownRange {
    pub fn last(range: HistoryRange, now: SystemTime) -> Self {
        let window = TimeWindow { from: now - MINUTE * range.minutes() as u32, to: now };
        Self { window, read: range, is_custom: false }
    }

    /// `from` and `to` count before `range`.
    pub fn parse(params: &QueryParams, now: SystemTime) -> Result<Self, String> {
        let range = HistoryRange::parse(params.get("range")).map_err(|cause| format!("range: {cause}"))?;
        let Some(window) = TimeWindow::parse(params, now)? else { return Ok(Self::last(range, now)) };
        let reaches = |range: &HistoryRange| Self::last(*range, now).window.from + MINUTE <= window.from;
        let read = HistoryRange::VARIANTS.iter().copied().find(reaches).unwrap_or(HistoryRange::Day);
        Ok(Self { window, read, is_custom: true })
    }

    pub fn form(self, url: RangeUrl) -> RangeForm {
        let TimeWindow { from, to } = self.window;
        let picked = |at| format::in_zone(at, "%Y-%m-%dT%H:%M:%S");
        RangeForm {
            url,
            from: picked(from),
            to: if self.is_custom { picked(to) } else { String::new() },
            zone: zone::current().iana_name().unwrap_or("UTC").to_owned(),
            chosen: self.is_custom.then(|| format!("{} to {}", format::time(from), format::time(to))),
        }
    }
}

impl RangeUrl {
    /// With the query that `url` has.
    pub fn of(url: &str) -> Self {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        Self { path: path.to_owned(), kept: QueryParams::parse(query).0 }
    }

    /// With the query of the page that is shown, which has the timeline's filter.
    pub fn keeping(self, params: &QueryParams) -> Self {
        let is_kept = |name: &str| !["range", "page"].contains(&name) && !TimeWindow::PARAMETERS.contains(&name);
        Self { kept: params.0.iter().filter(|(name, _)| is_kept(name)).cloned().collect(), ..self }
    }

    pub fn href(&self, range: Option<HistoryRange>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.kept).extend_pairs(range.map(|range| ("range", range.name())));
        format!("{}?{}", self.path, query.finish())
    }

    /// Each with whether it is the one shown.
    pub fn links(&self, shown: Option<HistoryRange>) -> Vec<(Link, bool)> {
        let link = |&range: &HistoryRange| {
            (Link::new(range.name().replace('h', " h"), self.href(Some(range))), Some(range) == shown)
        };
        HistoryRange::VARIANTS.iter().map(link).collect()
    }
}
