//! The forms, with CMAK's routes and fields. A refused form comes back with what was typed.

pub mod baseline;
pub(super) mod body;
mod errors;
mod form;
mod labels;
mod lists;
mod previewed;
mod time;

pub use form::{BaselineValues, Form, number};
pub(super) use labels::label_errors;
pub use lists::{PICK, chosen_brokers, chosen_topics};
pub use previewed::new_preview_notice;
pub use time::in_zone_and_utc;
