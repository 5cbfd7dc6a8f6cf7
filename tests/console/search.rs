//! The search over everything.

use fantoccini::Locator;
use fantoccini::key::Key;
use sandbox::wait_until;
use serde_json::{Value, json};

use crate::scene::Scene;
use crate::support::{encode, items};

pub fn names_are_found_closest_first(scene: &Scene) {
    let address = scene.west.address(2);
    for (query, expected) in [
        ("orders&near=west", "west/orders east/orders west/orders-audit west/east.orders west/old-orders"),
        ("ORDERS&near=east&size=2", "east/orders west/orders"),
        ("group+orders", "west/orders-audit"),
        ("east+shipping", "east/shipping"),
        ("broker+2&size=1", "west/2"),
        (&encode(address), "west/2"),
        ("east&show=cluster", "east/east"),
        ("checkpoint&show=connector", "west/mirror-east-to-west-checkpoint"),
        ("nothing-of-the-kind", ""),
    ] {
        let found = scene.wait_for(&format!("/search?q={query}"), |_| true);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let names = items(&found["results"]).iter().map(|it| format!("{}/{}", text(&it["cluster"]), text(&it["name"])));
        assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{query}");
        for result in items(&found["results"]) {
            assert!(scene.page(&text(&result["page"])).text("h1").contains(&text(&result["name"])), "{result}");
        }
    }
}

pub fn the_keyboard_reaches_a_result(scene: &Scene) {
    let browser = scene.browser();
    let wait_for = |script: &str, expected: Value| browser.wait_for(script, |now| *now == expected);
    let listed = "return document.querySelectorAll('#suggestions:not([hidden]) tr').length";
    scene.visit(&browser, "/clusters/west/topics");
    browser.type_keys("/orders");
    wait_for(listed, json!(5));
    assert_eq!(browser.audit(None), [""; 0]);
    crate::tour::keep_screenshot(&browser, "finder");
    browser.type_keys(&Key::Escape);
    wait_for(listed, json!(0));

    browser.type_keys("/");
    wait_for(listed, json!(5));
    (0..2).for_each(|_| browser.type_keys(&Key::Down));
    browser.type_keys(&Key::Enter);
    wait_for("return location.pathname + ' ' + document.readyState", json!("/clusters/east/topics/orders complete"));

    // Enter does not wait for the list.
    browser.type_keys(&format!("/billing{}", &*Key::Enter));
    wait_for("return document.querySelector('h1')?.textContent", json!("billing"));
    browser.finish();
}

pub fn reading_and_forms_need_no_script(scene: &Scene) {
    let browser = scene.browser();
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    let submit = |field: &str, text: &str| browser.fill(field, &format!("{text}{}", &*Key::Enter));
    let follow = |text: &str| {
        wait_until(text, || {
            browser.runtime.block_on(async { browser.client.find(Locator::LinkText(text)).await?.click().await })
        });
    };
    scene.visit(&browser, "/clusters/west");
    assert_eq!(
        browser.run("return document.querySelector('#pause-refresh').hidden", Value::Null),
        true,
        "no script has run"
    );
    submit("#finder [name=q]", "piled");
    follow("piled");
    follow("Topics");
    browser.wait_for("return document.querySelector('h1')?.textContent", |title| *title == "Topics");
    submit("#topic-search", "single");
    browser.wait_for_text("1 of ");
    follow("Create topic");
    browser.wait_for_text("Replication factor");
    browser.fill("#topic", "scriptless");
    let create = async { browser.client.find(Locator::Css("#form button")).await?.click().await };
    browser.runtime.block_on(create).unwrap();
    browser.wait_for_text("The topic scriptless is created");
    browser.runtime.block_on(browser.client.refresh()).unwrap();
    browser.wait_for_text("sent more than once");
    follow("Go to the topic");
    assert!(scene.west.tools().list_topics().contains(&"scriptless".to_owned()));
    browser.finish();
}

pub fn what_cannot_be_searched_is_named(scene: &Scene) {
    let page = scene.page("/search?q=east+orders&show=topic&near=east");
    assert!(page.text("#notices").contains("the topics of east are stale"), "{}", page.text("main"));
    assert_eq!(page.column("#name-list", "State")[0], "stale");
}
