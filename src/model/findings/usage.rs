//! Findings about how topics are read and written.

use super::{Evidence, Inquiry, Judged};

pub fn unused_topics(_: &Evidence, _: &mut Inquiry) -> Judged {
    Err("offsets are not followed over time".into())
}

pub fn groups(_: &Evidence, _: &mut Inquiry) -> Judged {
    Err("offsets are not followed over time".into())
}
