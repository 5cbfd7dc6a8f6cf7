//! How alerts and silences are searched, filtered and sorted.

use std::time::SystemTime;

use crate::app::{AlertRow, Silence};
use crate::web::list::{Key, Row};

impl Row for AlertRow<'_> {
    const SORTS: &'static [&'static str] = &["state", "level", "cluster", "kind", "subject", "since"];

    fn key(&self, sort: &str) -> Key<'_> {
        match sort {
            "level" => Key::Integer(self.alert.level as i64),
            "cluster" => Key::Text(self.cluster),
            "kind" => Key::Text(&self.alert.about.kind),
            "subject" => Key::Text(&self.alert.about.subject),
            "since" => moment(self.alert.since),
            _ => Key::Text(self.state()),
        }
    }

    fn identity(&self) -> String {
        self.alert.about.id(self.cluster)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(self.cluster) || test(&self.alert.about.kind) || test(&self.alert.about.subject)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        ["firing", "pending", "silenced"].map(|state| (state, state)).into()
    }

    fn shows(&self, filter: &str) -> bool {
        self.state() == filter
    }
}

impl Row for &Silence {
    const SORTS: &'static [&'static str] = &["expires", "cluster", "kind", "subject"];

    fn key(&self, sort: &str) -> Key<'_> {
        match sort {
            "cluster" => Key::Text(&self.cluster),
            "kind" => Key::Text(&self.kind),
            "subject" => Key::Text(&self.subject),
            _ => moment(self.expires),
        }
    }

    fn identity(&self) -> String {
        self.id.clone()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        [&self.cluster, &self.kind, &self.subject, &self.comment].into_iter().chain(&self.author).any(|text| test(text))
    }
}

fn moment(at: SystemTime) -> Key<'static> {
    Key::Integer(jiff::Timestamp::try_from(at).unwrap_or_default().as_second())
}
