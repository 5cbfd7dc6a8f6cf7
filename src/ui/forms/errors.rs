//! What is wrong with a form: with one of its fields, or with carrying it out.

use std::fmt::Display;

use axum::http::StatusCode;
use cmak_engine::cluster::Error as ClusterError;
use cmak_model::shorten;

use super::Form;
use super::labels::without_label;
use crate::app::Error;

/// How many wrong fields the top of a page names, and how much of each name.
const MAX_COMPLAINTS: usize = 100;
const MAX_NAME_CHARS: usize = 300;

impl Form {
    pub fn reject(&mut self, name: &str, error: impl Display) {
        self.errors.entry(name.to_owned()).or_insert_with(|| shorten(&error.to_string()));
        if self.errors.len() == 1 {
            self.empty_long_fields();
        }
    }

    /// Makes the form invalid for a reason that no field on the page is to blame for.
    pub fn reject_whole(&mut self, message: &str) {
        self.is_rejected = true;
        self.failures.push(message.to_owned());
        self.empty_long_fields();
    }

    pub fn fail(&mut self, error: &Error) {
        match error {
            Error::InvalidParameter { name, cause } => return self.reject(name, format!("It {cause}")),
            Error::Cluster(ClusterError::Rejected(_)) => self.rejections.extend(error.messages()),
            _ => {}
        }
        self.failures.extend(error.messages());
        self.empty_long_fields();
    }

    /// Why the value of a config key was refused, if a refusal names the key.
    pub fn rejection_of(&self, key: &str) -> Option<&str> {
        let ends_word = |c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_' | '-');
        let names_key = |message: &&String| message.split(ends_word).any(|word| word.trim_end_matches('.') == key);
        self.rejections.iter().find(names_key).filter(|_| !key.is_empty()).map(|message| message.trim_end_matches('.'))
    }

    /// Repeats [`Form::rejection_of`] at the field that holds the key's value. The form stays valid.
    pub fn show_rejection_at(&mut self, name: &str, key: &str) {
        if let Some(message) = self.rejection_of(key).map(str::to_owned) {
            self.rejected_fields.insert(name.to_owned(), message);
        }
    }

    pub fn is_valid(&self) -> bool {
        self.errors.is_empty() && !self.is_rejected
    }

    /// What to say at a field.
    pub fn error(&self, name: &str) -> Option<&str> {
        self.errors.get(name).or_else(|| self.rejected_fields.get(name)).map(String::as_str)
    }

    /// The name of each wrong field with its cause, for the top of the page. It includes fields that only scripts send.
    pub fn field_errors(&self) -> Vec<(String, &str)> {
        let named = self.errors.iter().take(MAX_COMPLAINTS);
        named.map(|(name, error)| (format!("{name:.MAX_NAME_CHARS$}"), error.as_str())).collect()
    }

    /// What the top of the page says after [`Form::field_errors`].
    pub fn other_errors(&self) -> Vec<String> {
        let unnamed = self.errors.len().saturating_sub(MAX_COMPLAINTS);
        let more = (unnamed > 0).then(|| format!("And {unnamed} more fields are wrong."));
        more.into_iter().chain(self.failures.iter().cloned()).collect()
    }

    /// Everything that is wrong, for a page that does not draw the form. One that does calls `fields::errors`.
    pub fn complaints(&self) -> Vec<String> {
        let of_fields = self.field_errors().into_iter().map(|(name, error)| without_label(&name, error));
        of_fields.chain(self.other_errors()).collect()
    }

    /// As in CMAK, only invalid fields give an error status.
    pub fn status(&self) -> StatusCode {
        if self.is_valid() { StatusCode::OK } else { StatusCode::BAD_REQUEST }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_shown_at_the_key_that_it_names_and_keeps_cmaks_status() {
        let mut form = Form::default();
        form.fail(&ClusterError::rejected("Invalid value x for configuration local.retention.ms: no number.").into());
        form.fail(&Error::Conflict("retention.ms is now set to 1.".to_owned()));
        form.show_rejection_at("a", "local.retention.ms");
        form.show_rejection_at("b", "retention.ms");
        assert_eq!((form.error("a").is_some(), form.error("b"), form.status()), (true, None, StatusCode::OK));
    }
}
