//! The menus, the choice of columns and the time zone, as a browser shows them.

use fantoccini::Locator;
use fantoccini::key::Key;
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::scene::Scene;
use crate::tour::keep_screenshot;

const OPEN_MENUS: &str = "return [...document.querySelectorAll('details.menu[open]')].map(menu => menu.id)";
const SHOWS_ADDRESS: &str = "return document.querySelector('thead').textContent.includes('Address')";
const ZONE: &str = "return document.querySelector('#switch-zone')?.dataset.zone";

fn press(browser: &Browser, selector: &str) {
    browser.runtime.block_on(async { browser.client.find(Locator::Css(selector)).await?.click().await }).unwrap();
}

#[track_caller]
fn wait_for(browser: &Browser, script: &str, expected: Value) {
    browser.wait_for(script, |now| *now == expected);
}

pub fn menus_outlast_a_refresh_and_close_when_left(scene: &Scene) {
    let browser = scene.browser();
    scene.visit(&browser, "/clusters/west/topics/orders");
    press(&browser, "#action-menu summary");
    // A refresh puts the title back.
    browser.run("document.title = ''", Value::Null);
    wait_for(&browser, "return document.title !== ''", json!(true));
    assert_eq!(browser.run(OPEN_MENUS, Value::Null), json!(["action-menu"]));
    assert_eq!(browser.audit(None), [""; 0]);
    keep_screenshot(&browser, "menu-actions");

    press(&browser, "#switcher summary");
    assert_eq!(browser.run(OPEN_MENUS, Value::Null), json!(["switcher"]));
    browser.type_keys(&Key::Escape);
    assert_eq!(browser.run(OPEN_MENUS, Value::Null), json!([]));

    browser.click_on("//*[@id='switcher']//a[text()='east']");
    assert_eq!(browser.run("return location.pathname", Value::Null), "/clusters/east/topics");
    browser.finish();
}

pub fn a_chosen_column_is_remembered(scene: &Scene) {
    let browser = scene.browser();
    scene.visit(&browser, "/");
    assert_eq!(browser.run(SHOWS_ADDRESS, Value::Null), false);
    press(&browser, ".column-menu summary");
    press(&browser, ".column-menu [value=address]");
    wait_for(&browser, SHOWS_ADDRESS, json!(true));
    assert_eq!(browser.audit(None), [""; 0]);
    keep_screenshot(&browser, "menu-columns");
    scene.visit(&browser, "/");
    assert_eq!(browser.run(SHOWS_ADDRESS, Value::Null), true);
    browser.finish();
}

pub fn times_follow_the_browsers_zone(scene: &Scene) {
    let browser = scene.browser();
    browser.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": "Asia/Tokyo"}));
    scene.visit(&browser, "/clusters/west/topics");
    wait_for(&browser, ZONE, json!("Asia/Tokyo"));
    browser.click("JST");
    scene.visit(&browser, "/clusters/west/brokers");
    assert_eq!(browser.run(ZONE, Value::Null), "UTC");
    browser.click("UTC");
    assert_eq!(browser.run(ZONE, Value::Null), "Asia/Tokyo");
    browser.finish();
}

pub fn a_phone_reaches_the_sidebar_without_a_script(scene: &Scene) {
    let browser = scene.browser();
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    let phone = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    scene.visit(&browser, "/clusters/west");
    assert_eq!(browser.run("return document.querySelector('#sidebar').offsetHeight", Value::Null), 0);
    press(&browser, "#sidebar-menu summary");
    keep_screenshot(&browser, "menu-sidebar.phone");
    press(&browser, "#sidebar a[href$='/topics']");
    wait_for(&browser, "return location.pathname", json!("/clusters/west/topics"));
    browser.finish();
}
