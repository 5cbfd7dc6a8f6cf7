//! How alerts and silences are searched, filtered and sorted.

use cmak_engine::alerts::Silence;

use super::report::AlertRow;
use crate::web::column::{Value, columns};
use crate::web::list::Row;

columns!(
    AlertColumn,
    AlertRow<'a>,
    STATE = text("state", "State", |row| Value::Text(row.state())),
    LEVEL = text("level", "Level", |row| Value::Integer(row.alert.level as i64)),
    CLUSTER = text("cluster", "Cluster", |row| Value::Text(row.cluster)),
    KIND = text("kind", "Kind", |row| Value::Text(&row.alert.about.kind)),
    SUBJECT = text("subject", "Subject", |row| Value::Text(&row.alert.about.subject)),
    SINCE = number("since", "For", |row| Value::from(row.alert.since)),
);

impl Row for AlertRow<'_> {
    fn identity(&self) -> String {
        self.alert.about.id(self.cluster)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let inside = self.inside.iter().flat_map(|row| &row.subjects).map(|subject| &subject.about);
        let mut keys = [&self.alert.about].into_iter().chain(inside);
        test(self.cluster) || keys.any(|about| test(&about.kind) || test(&about.subject))
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        ["firing", "pending", "silenced"].map(|state| (state, state)).into()
    }

    fn shows(&self, filter: &str) -> bool {
        self.state() == filter
    }
}

columns!(
    SilenceColumn,
    &'a Silence,
    EXPIRES = text("expires", "Until", |row| Value::from(row.expires)),
    CLUSTER = text("cluster", "Cluster", |row| Value::Text(&row.cluster)),
    KIND = text("kind", "Kind", |row| Value::Text(&row.kind)),
    SUBJECT = text("subject", "Subject", |row| Value::Text(&row.subject)),
);

impl Row for &Silence {
    fn identity(&self) -> String {
        self.id.clone()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        [&self.cluster, &self.kind, &self.subject, &self.comment].into_iter().chain(&self.author).any(|text| test(text))
    }
}
