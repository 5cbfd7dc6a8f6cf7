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
mod map;
mod scene;
mod search;
mod tour;

use scene::Scene;

/// The parts share one scene, which the last ones break.
#[test]
fn the_console_from_health_to_an_outage() {
    let scene = Scene::start();
    search::names_are_found_closest_first(&scene);
    search::the_keyboard_reaches_a_result(&scene);
    search::reading_and_forms_need_no_script(&scene);
    map::it_agrees_with_kafkas_tool(&scene);
    downloads::a_list_comes_whole_with_exact_figures(&scene);
    tour::every_page_passes(&scene);

    scene.lose_a_broker();
    map::it_agrees_with_kafkas_tool(&scene);
    map::an_outage_comes_first(&scene);
    tour::the_main_pages_pass(&scene, "outage");

    scene.lose_the_east();
    search::what_cannot_be_searched_is_named(&scene);
    downloads::stale_data_says_so(&scene);
    tour::the_pages_of_a_lost_cluster_pass(&scene);
}
