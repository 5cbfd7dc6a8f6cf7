//! Every page in Chromium: no serious finding of axe-core in light or dark, no error in the console, nothing wider than a
//! phone, and a download for each table. `CMAK_SCREENSHOTS` names a folder in which to keep a picture of each.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::{env, fs};

use base64::prelude::*;
use sandbox::wait_until;
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::downloads::try_download;
use crate::html::Page;
use crate::route_list::{fill, routes};
use crate::scene::{LOST_BROKER, Scene};

/// The pages that no link of the scene leads to.
const UNLINKED: &[&str] = &[
    "/search?q=orders",
    "/clusters/east/services/connect",
    "/clusters/east/services/schemaRegistry",
    "/clusters/west/acceptances/withdraw?kind=skewed",
    "/clusters/west/assignment/cancel",
    "/clusters/west/throttles/delete",
    "/clusters/west/assignments/run",
    "/clusters/west/brokers/1/unregister",
    "/clusters/west/leader/schedule/cancel",
    "/clusters/west/leader/unclean?topic=single",
    "/clusters/west/no-such-page",
    "/clusters/west/offsetChanges/1",
    "/clusters/west/topic?name=orders",
    "/clusters/west/topics/create",
    "/clusters/west/topics/delete",
    "/clusters/west/topics/orders/schemas",
];
const MAIN_PAGES: [&str; 9] =
    ["", "/findings", "/brokers", "/map", "/topics", "/topics/orders", "/consumers", "/history", "/leader"];
const IDS: &str = "return [...document.querySelectorAll('[id]')].map(element => element.getAttribute('id'))";
/// How the URLs end whose tables must fit 1,280 px without scrolling sideways.
const MAIN_LISTS: [&str; 8] =
    ["/", "/brokers", "/partitions", "/topics", "/consumers", "/connect", "/alerts", "/audit"];
const IS_PAGE_TOO_WIDE: &str = "return document.documentElement.scrollWidth > innerWidth";
const IS_TABLE_TOO_WIDE: &str =
    "return [...document.querySelectorAll('.scroll')].some(box => box.scrollWidth > box.clientWidth)";

/// First with all well, and then with every broker and the worker gone.
pub fn every_page_passes(scene: &Scene) {
    let routes: Vec<_> = routes().into_iter().filter(|route| !route.starts_with("/api/")).collect();
    let (mut seen, mut pages) = (BTreeSet::new(), Vec::new());
    let mut queue: VecDeque<_> = [
        "/clusters/west/topics/orders",
        "/clusters/west/consumers/billing/type/KF",
        "/clusters/east/transactions",
        "/clusters/west",
        "/",
    ]
    .iter()
    .chain(UNLINKED)
    .map(|&path| path.to_owned())
    .collect();
    while let Some(url) = queue.pop_front() {
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        // Each view is another page of the same route, and so is the route narrowed to any topic.
        let parameter = |start: &str| query.split('&').find_map(|pair| pair.strip_prefix(start));
        let variant = (parameter("topic=").is_some(), parameter("view=").map(str::to_owned));
        if !seen.insert((route_of(&routes, path), variant)) {
            continue;
        }
        let reply = scene.get(&url);
        if is_page(&reply) {
            let links = Page::from(reply).attributes("a", "href").into_iter().filter(|href| href.starts_with('/'));
            queue.extend(links.map(|href| href.split('#').next().unwrap().to_owned()));
            pages.push(url);
        }
    }
    let is_missed = |route: &&String| {
        let reply = scene.get(&fill(route, "west", "orders", "billing"));
        seen.iter().all(|(other, _)| *other != Some(*route)) && is_page(&reply) && reply.status != 404
    };
    let missed: Vec<_> = routes.iter().filter(is_missed).collect();
    pages.extend(["", "/brokers", "/brokers/1", "/topics/orders"].map(|path| format!("/clusters/east{path}")));
    let help = ["/help?q=lag", "/help/keys", "/help/runbooks/dead-broker", "/api-docs/create_topic"].map(str::to_owned);
    inspect(scene, "well", &[&pages[..], &help[..]].concat());
    assert!(missed.is_empty(), "no link leads to these: {missed:#?}");
    scene.lose_everything();
    inspect(scene, "failing", &pages);
}

pub fn the_pages_of_an_outage_pass(scene: &Scene) {
    let more = [
        format!("/brokers/{LOST_BROKER}"),
        "/map?topic=orders".to_owned(),
        "/whatIf?brokers=1,2".to_owned(),
        "/consumers/billing/type/KF".to_owned(),
    ];
    let within =
        MAIN_PAGES.into_iter().chain(more.iter().map(String::as_str)).map(|path| format!("/clusters/west{path}"));
    inspect(scene, "outage", &Vec::from_iter(within.chain(["/".to_owned(), "/alerts".to_owned()])));
}

pub fn the_pages_of_a_lost_cluster_pass(scene: &Scene) {
    let within = ["", "/map", "/consumers"].map(|path| format!("/clusters/east{path}"));
    inspect(scene, "lost", &[&within[..], &["/search?q=orders".to_owned()]].concat());
}

pub fn the_audit_sees_a_planted_fault(scene: &Scene) {
    let browser = scene.browser();
    // A form, since a refresh would mend the page.
    scene.visit(&browser, "/addCluster");
    let plant = "const main = document.querySelector('main');
        main.prepend(document.createElement('input')); main.querySelector('h1').style.color = '#eee'";
    browser.run(plant, Value::Null);
    let count = |only| browser.audit(only).len();
    assert_eq!((count(None), count(Some("color-contrast"))), (2, 1));
    browser.finish();
}

fn inspect(scene: &Scene, state: &str, pages: &[String]) {
    let (browser, mut faults) = (scene.browser(), Vec::new());
    let look = |scheme: &str, width: u32| {
        browser.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.devtools("Emulation.setDeviceMetricsOverride", metrics);
    };
    for url in pages {
        let name = format!("{state}{}", url.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let status = check_downloads(scene, url);
        look("light", 1280);
        scene.visit(&browser, url);
        faults.extend(browser.audit(None));
        let ids: Vec<String> = serde_json::from_value(browser.run(IDS, Value::Null)).unwrap();
        if BTreeSet::from_iter(&ids).len() < ids.len() {
            faults.push(format!("{url} has an id twice: {ids:?}"));
        }
        if browser.run(IS_PAGE_TOO_WIDE, Value::Null) == true {
            faults.push(format!("{url} is wider than 1,280 px"));
        }
        if MAIN_LISTS.iter().any(|end| url.ends_with(end)) && browser.run(IS_TABLE_TOO_WIDE, Value::Null) == true {
            faults.push(format!("a table of {url} does not fit 1,280 px"));
        }
        keep_screenshot(&browser, &name);
        look("dark", 390);
        faults.extend(browser.audit(Some("color-contrast")));
        if browser.run(IS_PAGE_TOO_WIDE, Value::Null) == true {
            faults.push(format!("{url} is wider than a phone"));
        }
        keep_screenshot(&browser, &format!("{name}.phone"));
        // The console repeats the status of a page that is an error.
        let errors = browser.errors().into_iter().filter(|error| !error.contains(&format!("status of {status}")));
        faults.extend(errors.map(|error| format!("{url}: {error}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    browser.finish();
}

/// Returns the page's status. A table, such as that of pending alerts, can lose its rows before it is downloaded.
fn check_downloads(scene: &Scene, url: &str) -> u16 {
    wait_until(&format!("the downloads of {url}"), || {
        let (page, path) = (scene.page(url), url.split('?').next().unwrap());
        let mut links = page.attributes(".card:has(> .scroll) .csv", "href");
        links.extend(page.attributes(".actions a[href*='format=csv']", "href"));
        // The tables of the manual and of the API reference are text, not data.
        // An overview's table of the most lag is an excerpt of a tab, which has the download.
        let tables = page.texts("table").len() - page.texts(".manual table, #most-lag table").len();
        assert_eq!(BTreeSet::from_iter(&links).len(), tables, "the downloads of {url}: {links:?}");
        for link in links {
            let link = if link.starts_with('?') { format!("{path}{link}") } else { link };
            try_download(scene, &link).and_then(|rows| rows.first().map(drop).ok_or(format!("{link} has no row")))?;
        }
        Ok::<_, String>(page.status)
    })
}

pub fn keep_screenshot(browser: &Browser, name: &str) {
    let Some(folder) = env::var_os("CMAK_SCREENSHOTS") else { return };
    let size =
        browser.run("return [innerWidth, Math.min(1600, Math.max(420, document.body.scrollHeight))]", Value::Null);
    let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
    let shot = browser.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
    let picture = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(Path::new(&folder).join(format!("{name}.png")), picture))
        .unwrap();
}

fn is_page(reply: &sandbox::Response) -> bool {
    reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"))
}

/// The route with the fewest parameters that fits.
pub fn route_of<'a>(routes: &'a [String], path: &str) -> Option<&'a String> {
    let fits = |route: &&String| {
        route.split('/').count() == path.split('/').count()
            && route.split('/').zip(path.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
    };
    routes.iter().filter(fits).min_by_key(|route| route.matches('{').count())
}
