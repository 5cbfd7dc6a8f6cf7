//! A form's fields as they were typed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::app::Error;

/// The longest field that a refused form shows again.
const MAX_SHOWN_BYTES: usize = 1 << 20;

/// Stored values by name. None may be a secret, since they are drawn.
pub type BaselineValues = BTreeMap<String, String>;

#[derive(Debug, Clone, Default)]
pub struct Form {
    fields: BTreeMap<String, String>,
    pub(super) errors: BTreeMap<String, String>,
    /// Whether it is invalid although no field is.
    pub(super) is_rejected: bool,
    /// Why the form was not carried out, other than for a field.
    pub(super) failures: Vec<String>,
    /// Those of the failures that refuse a value, and the same by the field that they are repeated at.
    pub(super) rejections: Vec<String>,
    pub(super) rejected_fields: BTreeMap<String, String>,
}

impl Form {
    pub fn set(&mut self, name: impl Into<String>, value: impl Display) {
        self.fields.insert(name.into(), value.to_string());
    }

    pub fn remove(&mut self, name: &str) {
        self.fields.remove(name);
    }

    pub fn values(&self) -> BaselineValues {
        self.fields.clone()
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// The field as typed, or empty.
    pub fn value(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The field without surrounding spaces, unless it is blank.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.value(name).trim()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// `None` if the field is blank or wrong. A wrong one is recorded.
    pub fn optional<T, E: Display>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        parse(&self.text(name)?).map_err(|error| self.reject(name, error)).ok()
    }

    /// As [`Form::optional`], but a blank field is wrong too.
    pub fn required<T, E: Display>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        if self.text(name).is_none() {
            self.reject(name, "This field is required");
        }
        self.optional(name, parse)
    }

    pub fn required_text(&mut self, name: &str) -> Option<String> {
        self.required(name, str::parse)
    }

    /// The upload in `file`, or else the text that was pasted into the field `pasted`.
    pub fn file_or(&self, pasted: &str) -> Result<&str, Error> {
        let given = |name| Some(self.value(name)).filter(|text| !text.trim().is_empty());
        match (given("file"), given(pasted)) {
            (Some(_), Some(_)) => Err(Error::Invalid("Choose a file or paste its text, not both.".to_owned())),
            (Some(file), None) => Ok(file),
            (None, _) => Ok(self.value(pasted)),
        }
    }

    /// What follows `prefix` in the names of fields, as a table's checkboxes post them.
    pub fn picked<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.fields().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
    }

    /// A checkbox, which is off when absent.
    pub fn flag(&mut self, name: &str) -> bool {
        self.optional(name, |text| text.parse().map_err(|_| "Must be true or false")).unwrap_or(false)
    }

    pub fn is_checked(&self, name: &str) -> bool {
        self.value(name) == "true"
    }

    /// The version at which the form's author saw something. A form without one is not checked against it.
    pub fn read_version(&mut self, name: &str) -> Option<i32> {
        self.optional(name, number(0..=i32::MAX))
    }

    /// The items of a list, such as `configs[0]` and `configs[7]`, by ascending index.
    pub fn items(&self, list: &str) -> Vec<String> {
        let index = |name: &String| name.strip_prefix(list)?.strip_prefix('[')?.split_once(']')?.0.parse::<u32>().ok();
        let names =
            self.fields.range(list.to_owned()..).map(|(name, _)| name).take_while(|name| name.starts_with(list));
        let indexes: BTreeSet<_> = names.filter_map(index).collect();
        indexes.into_iter().map(|index| format!("{list}[{index}]")).collect()
    }

    /// A field that repeats a name from the URL must agree with it, or the wrong thing could be changed.
    pub fn require_same(&mut self, name: &str, in_url: &str) {
        if self.required_text(name).is_some_and(|typed| typed != in_url) {
            self.reject(name, format!("Must be exactly {in_url}"));
        }
    }

    /// Escaped for HTML, a field can take five times its size.
    pub fn empty_long_fields(&mut self) {
        for (name, value) in self.fields.iter_mut().filter(|(_, value)| value.len() > MAX_SHOWN_BYTES) {
            *value = String::new();
            if name != "file" {
                self.failures.push(format!("The text in {name:.100} is too long to show again. Go back to edit it."));
            }
        }
    }
}

/// A parser for whole numbers within a range.
pub fn number<T: FromStr + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        text.parse()
            .ok()
            .filter(|number| range.contains(number))
            .ok_or_else(|| format!("Must be a whole number from {} to {}", range.start(), range.end()))
    }
}

/// Of repeated fields the first counts.
impl FromIterator<(String, String)> for Form {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(fields: I) -> Self {
        let mut form = Self::default();
        for (name, value) in fields {
            form.fields.entry(name).or_insert(value);
        }
        form
    }
}

#[cfg(test)]
impl From<&str> for Form {
    fn from(query: &str) -> Self {
        form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }
}

#[cfg(test)]
mod tests {
    use axum::http::StatusCode;
    use cmak_fuzz::Fuzzer;

    use super::*;
    use crate::ui::forms::{chosen_brokers, chosen_topics};
    use crate::web::partition_list::{MAX_LISTED_PARTITIONS, partition_list};

    #[test]
    fn fields_are_read_as_cmak_reads_them() {
        let mut form = Form::from("a[10].x=1&a[2].x=1&a[2].y=1&ab[0]=1&a[x]=1&n=+7+&n=8&on=on&yes=true&blank=+&big=11");
        assert_eq!(form.items("a"), ["a[2]", "a[10]"]);
        assert_eq!(form.required("n", number(1..=10)), Some(7));
        assert_eq!((form.flag("yes"), form.flag("absent"), form.text("blank")), (true, false, None));
        assert_eq!(form.status(), StatusCode::OK);

        assert_eq!(
            (form.flag("on"), form.required_text("blank"), form.optional("big", number(1..=10))),
            (false, None, None)
        );
        let expected = [
            "Must be a whole number from 1 to 10 (field big)",
            "This field is required (field blank)",
            "Must be true or false (field on)",
        ];
        assert_eq!(form.complaints(), expected);
        assert_eq!((form.status(), form.value("big")), (StatusCode::BAD_REQUEST, "11"));
    }

    #[test]
    fn fuzz_lists() {
        let seeds = ["p=7,+3-5&brokers[0].id=1&brokers[0].selected=true&topics[2].name=t&pick.u=4"];
        Fuzzer::new(&seeds).tokens(&["&", "=", "[", "]", ",", "-"]).slow(2).text(|query| {
            let mut form = Form::from(query);
            assert!(form.optional("p", partition_list).is_none_or(|list| list.len() <= MAX_LISTED_PARTITIONS));
            std::hint::black_box((chosen_brokers(&mut form), chosen_topics(&mut form)));
            form.is_valid()
        });
    }
}
