//! Reading and producing records on real brokers.

mod browser;
#[allow(dead_code)]
#[path = "../kafka/chromium.rs"]
mod chromium;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod logs;
mod paging;
mod producing;
mod registry;
mod rig;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
