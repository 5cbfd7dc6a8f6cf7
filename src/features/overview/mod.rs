//! A cluster's first page.

mod facts;
mod highlights;
mod pages;
mod polls;
mod problems;

use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("Overview", "", 10).group(TabGroup::Summary);

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes]));
