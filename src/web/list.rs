//! Search, filter, sort and paging, the same for pages and the API.

use std::cmp::Ordering;

use cmak_model::millis_of_time;

use super::column::{Column, Columns, Value};
use super::extract::QueryParams;

pub const DEFAULT_SIZE: usize = 50;
pub const MAX_SIZE: usize = 1000;

/// Something that is listed. Rows come in their natural order, which also settles ties.
pub trait Row: Columns {
    /// What tells this row from the others. By default it is the first column's value.
    fn identity(&self) -> String {
        match Self::columns().first().map(|column| (column.value)(self.source())) {
            Some(Value::Text(text)) => text.to_owned(),
            Some(Value::Integer(number) | Value::Id(number)) => number.to_string(),
            _ => String::new(),
        }
    }

    /// Whether `test` holds for any of the texts that a search looks in.
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool;

    /// What `show` may be, each with a label.
    fn filters() -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Whether the row passes one of [`Row::filters`].
    fn shows(&self, _filter: &str) -> bool {
        true
    }
}

/// A [`Value`] as it is compared.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Key<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
    /// Sorts last in either order.
    Unknown,
}

/// The part of a list that a URL asks for, with `q`, `show`, `sort`, `order`, `page` and `size`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListSelection {
    pub search: String,
    pub show: Option<&'static str>,
    pub sort: Option<&'static str>,
    pub descending: bool,
    /// From 1.
    pub page: usize,
    pub size: usize,
}

#[derive(Debug)]
pub struct ListSlice<R> {
    pub rows: Vec<R>,
    /// The rows before any search or filter.
    pub all: usize,
    /// The rows on all pages together.
    pub matching: usize,
}

impl ListSelection {
    /// Reads the parameters that start with `prefix`. One that is wrong is left at its default, with a complaint.
    pub fn parse<R: Row>(params: &QueryParams, prefix: &str) -> (Self, Vec<String>) {
        let mut complaints = Vec::new();
        let get = |name: &str| params.get(&format!("{prefix}{name}")).map(str::trim).filter(|value| !value.is_empty());
        let mut choice = |name: &str, allowed: &[&'static str]| {
            let value = get(name)?;
            let found = allowed.iter().copied().find(|&item| item == value);
            if found.is_none() {
                complaints.push(format!("{name} cannot be {value:?}; the choices are: {}", allowed.join(", ")));
            }
            found
        };
        let show = choice("show", &filter_keys::<R>());
        let sort = choice("sort", &sort_keys::<R>());
        let order = choice("order", &["asc", "desc"]);
        let mut number = |name: &str, max: usize| {
            let found = get(name)?.parse().ok().filter(|number| (1..=max).contains(number));
            if found.is_none() {
                complaints.push(format!("{name} must be a whole number from 1 to {max}"));
            }
            found
        };
        let page = number("page", 1_000_000).unwrap_or(1);
        let size = number("size", MAX_SIZE).unwrap_or(DEFAULT_SIZE);
        let search = get("q").unwrap_or("").to_owned();
        (Self { search, show, sort, descending: order == Some("desc"), page, size }, complaints)
    }

    /// A page past the end is empty.
    pub fn apply<R: Row>(&self, rows: impl IntoIterator<Item = R>) -> ListSlice<R> {
        self.cut(self.arrange(rows))
    }

    /// As [`ListSelection::apply`], but a page past the end becomes the last, so that a link that has gone stale still opens.
    pub fn apply_nearest<R: Row>(&mut self, rows: impl IntoIterator<Item = R>) -> ListSlice<R> {
        let arranged = self.arrange(rows);
        self.page = self.page.min(arranged.matching.div_ceil(self.size).max(1));
        self.cut(arranged)
    }

    /// The matching rows in order, up to the end of the page. A row matches if it holds each word of the search, in any
    /// case.
    fn arrange<R: Row>(&self, rows: impl IntoIterator<Item = R>) -> ListSlice<R> {
        let search = self.search.to_lowercase();
        let words: Vec<_> = search.split_whitespace().collect();
        let found = |row: &R| words.iter().all(|word| row.any_text(&|text| contains(text, word)));
        let wanted = self.page.saturating_mul(self.size);
        let mut all = 0;
        let mut matching = 0;
        let counted = rows.into_iter().inspect(|_| all += 1);
        let rows = counted.filter(|row| self.show.is_none_or(|filter| row.shows(filter)) && found(row));
        let mut rows = rows.inspect(|_| matching += 1);
        let rows = match R::columns().iter().find(|column| self.sort == Some(column.key)) {
            Some(column) => self.first_by(column, rows.collect(), wanted),
            None => {
                let first = rows.by_ref().take(wanted).collect();
                // The rest are only counted.
                rows.for_each(drop);
                first
            }
        };
        ListSlice { rows, all, matching }
    }

    /// Sorts only the rows that are wanted.
    fn first_by<R: Row>(&self, column: &Column<R::Source>, rows: Vec<R>, wanted: usize) -> Vec<R> {
        let mut keys: Vec<_> = rows.iter().map(|row| Key::from((column.value)(row.source()))).zip(0_usize..).collect();
        let order = |a: &(Key<'_>, usize), b: &(Key<'_>, usize)| self.compare(&a.0, &b.0).then(a.1.cmp(&b.1));
        if wanted < keys.len() {
            keys.select_nth_unstable_by(wanted, order);
            keys.truncate(wanted);
        }
        keys.sort_unstable_by(order);
        let indexes: Vec<_> = keys.into_iter().map(|(_, index)| index).collect();
        let mut unsorted: Vec<_> = rows.into_iter().map(Some).collect();
        indexes.into_iter().filter_map(|index| unsorted[index].take()).collect()
    }

    /// Keeps one page of arranged rows.
    fn cut<R>(&self, slice: ListSlice<R>) -> ListSlice<R> {
        ListSlice { rows: slice.rows.into_iter().skip((self.page - 1) * self.size).take(self.size).collect(), ..slice }
    }

    fn compare(&self, a: &Key<'_>, b: &Key<'_>) -> Ordering {
        let order = a.partial_cmp(b).unwrap_or(Ordering::Equal);
        if self.descending && *a != Key::Unknown && *b != Key::Unknown { order.reverse() } else { order }
    }
}

/// `word` is in lower case.
pub fn contains(text: &str, word: &str) -> bool {
    let Some(first) = word.bytes().next().filter(|_| text.is_ascii()) else {
        return text.to_lowercase().contains(word);
    };
    let is_word = |part: &[u8]| part[0].to_ascii_lowercase() == first && part.eq_ignore_ascii_case(word.as_bytes());
    text.as_bytes().windows(word.len()).any(is_word)
}

/// What `sort` may be.
pub fn sort_keys<R: Row>() -> Vec<&'static str> {
    R::columns().iter().map(|column| column.key).collect()
}

/// What `show` may be.
pub fn filter_keys<R: Row>() -> Vec<&'static str> {
    R::filters().into_iter().map(|(key, _)| key).collect()
}

impl<'a> From<Value<'a>> for Key<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Text(text) => Self::Text(text),
            Value::Integer(number) | Value::Id(number) | Value::Bytes(number) => Self::Integer(number),
            Value::Time(at) => Self::Integer(millis_of_time(at)),
            Value::Duration(time) => Self::Float(time.as_secs_f64()),
            Value::Rate(number) | Value::BytesPerSecond(number) | Value::Ratio(number) if !number.is_nan() => {
                Self::Float(number)
            }
            Value::Rate(_) | Value::BytesPerSecond(_) | Value::Ratio(_) | Value::Unknown(_) => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;
    use crate::web::column::columns;

    columns!(TestColumn, (&'a str, Option<i64>), LAG = number("lag", "Lag", |row| row.1.into()));

    impl Row for (&str, Option<i64>) {
        fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
            test(self.0)
        }
    }

    #[test]
    fn selections() {
        // The two large values are one apart, which floats cannot tell.
        let rows = [("a-One", Some(i64::MAX)), ("b", None), ("c-one", Some(i64::MAX - 1)), ("Éd", Some(0))];
        for (query, expected, complaints) in [
            ("", "a-One b c-one Éd", 0),
            ("sort=lag", "Éd c-one a-One b", 0),
            ("sort=lag&order=desc", "a-One c-one Éd b", 0),
            ("q=ONE", "a-One c-one", 0),
            ("q=one+c", "c-one", 0),
            ("q=%C3%A9", "Éd", 0),
            ("size=3&page=2", "Éd", 0),
            ("sort=lag&size=1&page=2", "c-one", 0),
            ("sort=lag&order=desc&size=2", "a-One c-one", 0),
            ("page=9", "", 0),
            ("page=0&size=99999999999999999999&sort=x&show=y&order=up", "a-One b c-one Éd", 5),
        ] {
            let (selection, found) = ListSelection::parse::<(&str, Option<i64>)>(&QueryParams::parse(query), "");
            let names: Vec<_> = selection.apply(rows).rows.iter().map(|row| row.0).collect();
            assert_eq!((names.join(" ").as_str(), found.len()), (expected, complaints), "{query}");
        }
    }

    #[test]
    fn fuzz_queries() {
        Fuzzer::new(&["q=one+%C3%A9&sort=lag&order=desc&page=2&size=1"]).tokens(&["&", "=", "%", "%ff", "+"]).text(
            |query| {
                let (selection, complaints) =
                    ListSelection::parse::<(&str, Option<i64>)>(&QueryParams::parse(query), "");
                assert!(
                    selection.apply([("one é", Some(1)), ("ONE É", None), ("one", Some(0))]).rows.len()
                        <= selection.size
                );
                complaints.is_empty()
            },
        );
    }
}
