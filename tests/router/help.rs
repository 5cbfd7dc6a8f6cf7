//! The manual and the API reference, and every link into them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::fake_cluster::FakeCluster;
use crate::html::Page;
use crate::route_list::routes;
use crate::routes::url_of;
use crate::server::Server;

const MAX_PAGE_BYTES: usize = 100_000;
const TOP_PAGES: [&str; 3] = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "md")
}

/// Where the console serves a file of the repository, if it does.
fn served_at(file: &Path) -> Option<String> {
    let path = file.strip_prefix(root()).ok()?.to_str()?;
    let name = path.trim_end_matches(".md");
    match name.strip_prefix("docs/") {
        Some("README") => Some("/help".to_owned()),
        Some(name) => Some(format!("/help/{name}")),
        None => TOP_PAGES.contains(&path).then(|| format!("/help/project/{name}")),
    }
}

/// The targets of its links and pictures, but for those on other sites.
fn relative_links(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let targets = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    targets.filter(|target| !target.contains(':')).collect()
}

/// Tells whether URLs of the manual lead somewhere, and loads each page once.
struct Manual<'a> {
    server: &'a Server,
    /// `None` for what is not served.
    anchors: BTreeMap<String, Option<Vec<String>>>,
}

impl<'a> Manual<'a> {
    fn of(server: &'a Server) -> Self {
        Self { server, anchors: BTreeMap::new() }
    }

    fn has(&mut self, url: &str) -> bool {
        let (path, anchor) = url.split_once('#').unwrap_or((url, ""));
        let anchors = self.anchors.entry(path.to_owned()).or_insert_with(|| {
            let reply = self.server.get(path);
            let is_page = reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
            match reply.status {
                200 if is_page => Some(Page::from(reply).attributes("article, article [id]", "id")),
                200 => Some(Vec::new()),
                _ => None,
            }
        });
        anchors.as_ref().is_some_and(|anchors| anchor.is_empty() || anchors.iter().any(|known| known == anchor))
    }
}

#[test]
fn every_link_and_anchor_in_the_docs_resolves() {
    let server = Server::with_flags(&[]);
    let mut manual = Manual::of(&server);
    let pages = files_under(&root().join("docs")).into_iter().chain(TOP_PAGES.map(|name| root().join(name)));
    let mut broken = Vec::new();
    for page in pages.filter(|file| is_markdown(file)) {
        for link in relative_links(&page) {
            let (path, anchor) = link.split_once('#').unwrap_or((link.as_str(), ""));
            let target = if path.is_empty() { Ok(page.clone()) } else { page.with_file_name(path).canonicalize() };
            let resolves = target.is_ok_and(|target| match served_at(&target).filter(|_| target.is_file()) {
                Some(url) => manual.has(&format!("{url}#{anchor}")),
                None => anchor.is_empty(),
            });
            if !resolves {
                broken.push(format!("{}: {link}", page.strip_prefix(root()).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn every_file_of_the_manual_is_served_and_linked_to() {
    let server = Server::with_flags(&[]);
    let files = files_under(&root().join("docs"));
    let mut linked = BTreeSet::from(["/help".to_owned()]);
    for file in files.iter().chain([&root().join("README.md")]) {
        let url = served_at(file).unwrap();
        let reply = server.get(&url);
        assert_eq!(reply.status, 200, "{url}");
        if !is_markdown(file) {
            assert!(reply.body == fs::read(file).unwrap(), "{url} is not its file");
            continue;
        }
        assert!(reply.body.len() < MAX_PAGE_BYTES, "{url} has {} bytes", reply.body.len());
        let page = Page::from(reply);
        assert_eq!(page.texts("h1").len(), 1, "{url}");
        let targets = [page.attributes("article a", "href"), page.attributes("article img", "src")].concat();
        linked.extend(targets.iter().filter_map(|target| target.split('#').next()).map(str::to_owned));
    }
    let unlinked: Vec<_> =
        files.iter().filter_map(|file| served_at(file)).filter(|url| !linked.contains(url)).collect();
    assert!(unlinked.is_empty(), "nothing links to {unlinked:?}");
}

#[test]
fn every_pages_help_link_leads_to_the_manual() {
    let kafka = FakeCluster::with_brokers(&[1]).topic("orders", "1:1:1").group("billing", "orders", &[40]);
    let server = Server::showing(kafka.snapshot());
    let mut links = BTreeSet::new();
    for route in routes().iter().filter(|route| !route.starts_with("/api/")) {
        let reply = server.get(&url_of(route));
        if reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
            links.extend(Page::from(reply).attributes("#page-help, main a[href^='/help']", "href"));
        }
    }
    assert!(links.contains("/help/topics") && links.len() > 10, "{links:?}");

    // Some pages are drawn only with a live broker, or on another tab.
    let named = Regex::new(r#"\.help\("([a-z0-9/#-]+)"\)"#).unwrap();
    for file in files_under(&root().join("src")) {
        let source = fs::read_to_string(file).unwrap();
        links.extend(named.captures_iter(&source).map(|found| format!("/help/{}", &found[1])));
    }
    let mut manual = Manual::of(&server);
    links.retain(|link| !manual.has(link));
    assert!(links.is_empty(), "{links:#?}");
}

#[test]
fn the_search_leads_to_the_sections_that_have_the_words() {
    let server = Server::with_flags(&[]);
    let page = server.page("/help?q=CMAK.POLL.LAG+interval");
    let hits = page.attributes(".hits a", "href");
    let mut manual = Manual::of(&server);
    assert!(hits.iter().any(|hit| hit.starts_with("/help/keys")) && hits.iter().all(|hit| manual.has(hit)), "{hits:?}");
    assert!(!page.texts(".hits mark").is_empty());

    let page = server.page("/help?q=%3Cb%3Enowhere");
    assert!(page.text("article").starts_with("No section of the manual"), "{}", page.text("main"));
    assert_eq!(page.attributes(".manual-side input", "value"), ["<b>nowhere"]);
}

#[test]
fn what_is_not_in_the_manual_is_not_found() {
    let server = Server::with_flags(&[]);
    for path in ["/help/absent", "/help/project/Cargo.toml", "/help/..%2Fconf%2Fapplication.conf", "/api-docs/absent"] {
        assert_eq!(server.get(path).status, 404, "{path}");
    }
}

#[test]
fn links_keep_the_context_path() {
    let server = Server::with_flags(&[("play.http.context", "/kafka")]);
    for path in ["/kafka/help/keys", "/kafka/help?q=lag", "/kafka/api-docs", "/kafka/api-docs/list_topics"] {
        let mut links = server.page(path).attributes("main a", "href");
        links.retain(|link| link.starts_with('/'));
        assert!(!links.is_empty() && links.iter().all(|link| link.starts_with("/kafka/")), "{path}: {links:?}");
    }
}

#[test]
fn the_api_reference_has_every_operation() {
    let server = Server::with_flags(&[]);
    let document = server.json("/api/v1/openapi.json");
    let mut urls = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let url = format!("/api-docs/{}", operation["operationId"].as_str().unwrap());
            let reply = server.get(&url);
            assert!(reply.body.len() < MAX_PAGE_BYTES, "{url} has {} bytes", reply.body.len());
            let page = Page::from(reply);
            assert_eq!(page.text("article .route"), format!("{} /api/v1{path}", method.to_uppercase()), "{url}");
            let ids = page.attributes("article [id]", "id");
            for link in page.attributes("article a[href^='#']", "href") {
                assert!(ids.iter().any(|id| *id == link[1..]), "{url} lacks {link}");
            }
            urls.push(url);
        }
    }
    let mut listed = server.page("/api-docs").attributes(".operations a", "href");
    listed.sort();
    urls.sort();
    assert_eq!(listed, urls);
}
