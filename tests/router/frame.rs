//! What every page shares: the sidebar, the switcher, tabs, the choice of columns and the reader's time zone.

use crate::fake_cluster::{CLOSED_PORT, FakeCluster, failing};
use crate::html::Page;
use crate::server::Server;

const PASSWORD: &str = "the team's password";

fn shop() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:12:12 2:21:21")
}

fn with_cookie(server: &Server, path: &str, cookie: &str) -> Page {
    server.request("GET", path).header("cookie", cookie).send().into()
}

#[test]
fn the_sidebar_has_groups_and_marks_where_a_page_is() {
    let server = Server::showing(shop().snapshot());
    let topic = server.page("/clusters/local/topics/orders");
    assert_eq!(topic.texts("#sidebar b")[..3], ["Cluster", "Data", "Operations"]);
    assert_eq!(topic.texts("#sidebar [aria-label=Data] a")[..3], ["Topics", "Partitions", "Consumer groups"]);
    for (path, current) in [
        ("/clusters/local", "Overview"),
        ("/clusters/local/topics/orders", "Topics"),
        ("/clusters/local/assignment", "Reassignment"),
        ("/alerts", "Alerts"),
        ("/addCluster", "Clusters"),
    ] {
        assert_eq!(server.page(path).texts("#sidebar [aria-current]"), [current], "{path}");
    }
}

#[test]
fn the_switcher_keeps_the_tab_and_names_only_clusters_that_the_user_has_a_role_on() {
    let address = CLOSED_PORT.address();
    let server = Server::with_flags(&[
        ("cmak.clusters.local-2.bootstrap-servers", &address),
        ("cmak.clusters.payroll.bootstrap-servers", &address),
        ("basicAuthentication.enabled", "true"),
        ("basicAuthentication.username", "team"),
        ("basicAuthentication.password", PASSWORD),
        ("cmak.roles.team.role", "viewer"),
        ("cmak.roles.team.users", "team"),
        ("cmak.roles.team.clusters", "local*"),
    ]);
    server.show(shop().snapshot());
    let reply = server.request("GET", "/clusters/local/topics/orders").basic("team", PASSWORD).send();
    assert!(!reply.text().contains("payroll"), "{reply:?}");
    let page = Page::from(reply);
    assert_eq!(page.attributes("#switcher nav > a", "href"), ["/clusters/local/topics", "/clusters/local-2/topics"]);
    assert_eq!(page.texts("#switcher [aria-current]"), ["local"]);
    assert!(!page.text("#sidebar").contains("Audit log"));
}

#[test]
fn each_tab_of_a_page_leads_to_itself() {
    let server = Server::showing(shop().snapshot());
    let path = "/clusters/local/topics/orders";
    let mut tabs = server.page(path).attributes("#views a", "href");
    tabs.retain(|href| href.contains("view="));
    assert!(!tabs.is_empty());
    for href in tabs {
        assert_eq!(server.page(&href).attributes("#views [aria-current]", "href"), [href]);
    }
    assert_eq!(server.page(&format!("{path}?view=absent")).attributes("#views [aria-current]", "href"), [path]);
}

#[test]
fn an_optional_column_is_chosen_by_url_or_cookie_and_is_always_downloaded() {
    let server = Server::showing(shop().snapshot());
    let name = server.page("/").attributes(".column-menu form", "data-cookie").remove(0);
    let remembered = format!("{name}=absent:address");
    for (path, cookie, is_shown) in [
        ("/", "a=b", false),
        ("/?columns=&columns=address", "a=b", true),
        ("/", remembered.as_str(), true),
        ("/?columns=", remembered.as_str(), false),
    ] {
        let page = with_cookie(&server, path, cookie);
        assert_eq!(page.column("main", "Address").len(), usize::from(is_shown), "{path} with {cookie}");
        assert_eq!(page.attributes(".column-menu [checked]", "value").len(), usize::from(is_shown));
        let link = page.attributes(".csv", "href").remove(0);
        assert!(server.get(&format!("/{link}")).text().contains(&CLOSED_PORT.address()), "{link}");
    }
}

#[test]
fn pages_are_in_the_readers_zone_and_downloads_in_utc() {
    let server = Server::showing(failing(shop().snapshot(), "no broker answers"));
    let path = "/clusters/local/topics";
    let tokyo = "cmak-zone=Asia/Tokyo";
    for (cookie, zone) in [(tokyo, "JST"), ("cmak-zone=UTC", "UTC"), ("cmak-zone=Nowhere", "UTC")] {
        let page = with_cookie(&server, path, cookie);
        assert_eq!(page.text("#switch-zone"), zone);
        assert!(page.text("#notices").contains(&format!(" {zone}: ")), "{}", page.text("#notices"));
    }
    let download = server.request("GET", &format!("{path}?csv=topic")).header("cookie", tokyo).send();
    assert!(download.text().contains(" UTC: ") && !download.text().contains("JST"), "{download:?}");
}

#[test]
fn a_trailing_slash_leads_to_the_page() {
    let server = Server::showing(shop().snapshot());
    let reply = server.get("/clusters/local/topics/?q=orders");
    assert_eq!((reply.status, reply.header("location")), (308, Some("/clusters/local/topics?q=orders")));
    assert_eq!(server.get("/clusters/local/absent/").status, 404);
}

#[test]
fn a_script_that_the_browser_has_is_not_sent_again() {
    let server = Server::with_flags(&[]);
    let first = server.get("/assets/morph.js");
    let status = |tag: &str| server.request("GET", "/assets/morph.js").header("if-none-match", tag).send().status;
    assert_eq!([status(first.header("etag").unwrap()), status("W/\"older\"")], [304, 200]);
}
