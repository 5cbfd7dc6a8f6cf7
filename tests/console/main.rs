//! The console as a whole: every page in Chromium, the search, the map and the downloads.

#[allow(dead_code)]
#[path = "../kafka/chromium.rs"]
mod chromium;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
#[path = "../roles/route_list.rs"]
mod route_list;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;

mod downloads;
mod forms;
mod frame;
mod map;
mod scene;
mod search;
mod tour;

use std::panic::{AssertUnwindSafe, catch_unwind};

use scene::Scene;

/// In order, since some break the scene that they all share.
const PARTS: &[fn(&Scene)] = &[
    search::names_are_found_closest_first,
    search::the_keyboard_reaches_a_result,
    search::reading_and_forms_need_no_script,
    frame::menus_outlast_a_refresh_and_close_when_left,
    frame::a_chosen_column_is_remembered,
    frame::times_follow_the_browsers_zone,
    frame::a_phone_reaches_the_sidebar_without_a_script,
    map::it_agrees_with_kafkas_tool,
    downloads::a_list_comes_whole_with_exact_figures,
    tour::the_audit_sees_a_planted_fault,
    Scene::lose_a_broker,
    map::it_agrees_with_kafkas_tool,
    map::an_outage_comes_first,
    tour::the_pages_of_an_outage_pass,
    Scene::lose_the_east,
    search::what_cannot_be_searched_is_named,
    downloads::stale_data_says_so,
    tour::the_pages_of_a_lost_cluster_pass,
];

#[test]
fn the_console_from_health_to_an_outage() {
    let scene = Scene::start();
    let failed = PARTS.iter().filter(|part| catch_unwind(AssertUnwindSafe(|| part(&scene))).is_err());
    assert_eq!(failed.count(), 0, "parts failed, each with its message above");
}

#[test]
fn every_form() {
    forms::every_form_acts_once(&Scene::start());
}

#[test]
#[ignore = "opens over a hundred pages"]
fn every_page() {
    tour::every_page_passes(&Scene::start());
}
