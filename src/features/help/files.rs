//! The manual's files, compiled in, and the URL of each. `build.rs` notices when one is added.

use std::borrow::Cow;
use std::sync::LazyLock;

use rust_embed::Embed;

pub const INDEX_URL: &str = "/help";
const INDEX_PATH: &str = "docs/README.md";

#[derive(Embed)]
#[folder = "docs/"]
struct Docs;

#[derive(Embed)]
#[folder = "packaging/monitoring/"]
struct Monitoring;

const TOP_PAGES: [(&str, &str); 3] = [
    ("README.md", include_str!("../../../README.md")),
    ("CHANGELOG.md", include_str!("../../../CHANGELOG.md")),
    ("CONTRIBUTING.md", include_str!("../../../CONTRIBUTING.md")),
];

static FILES: LazyLock<Vec<File>> = LazyLock::new(|| {
    let top_pages = TOP_PAGES.map(|(path, text)| File::new(path.to_owned(), "text/markdown", text.as_bytes().into()));
    embedded::<Docs>("docs").chain(embedded::<Monitoring>("packaging/monitoring")).chain(top_pages).collect()
});

pub struct File {
    /// From the top of the repository.
    pub path: String,
    /// Without the context path.
    pub url: String,
    pub media_type: String,
    pub data: Cow<'static, [u8]>,
}

fn embedded<Folder: Embed>(folder: &'static str) -> impl Iterator<Item = File> {
    Folder::iter().filter_map(move |name| {
        let file = Folder::get(&name)?;
        let media_type = file.metadata.mimetype().to_owned();
        Some(File::new(format!("{folder}/{name}"), &media_type, file.data))
    })
}

impl File {
    fn new(path: String, media_type: &str, data: Cow<'static, [u8]>) -> Self {
        let name = path.strip_suffix(".md").unwrap_or(&path);
        let url = match name.strip_prefix("docs/") {
            _ if path == INDEX_PATH => INDEX_URL.to_owned(),
            Some(name) => format!("{INDEX_URL}/{name}"),
            None => format!("{INDEX_URL}/project/{name}"),
        };
        Self { path, url, media_type: media_type.to_owned(), data }
    }

    pub fn at(url: &str) -> Option<&'static Self> {
        FILES.iter().find(|file| file.url == url)
    }

    /// The files of `docs/` but for its index.
    pub fn of_manual() -> impl Iterator<Item = &'static Self> {
        FILES.iter().filter(|file| file.path.starts_with("docs/") && file.path != INDEX_PATH)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }

    /// `None` for a file that is no page.
    pub fn markdown(&self) -> Option<&str> {
        self.path.ends_with(".md").then(|| str::from_utf8(&self.data).ok()).flatten()
    }

    /// The URL of a relative link in this file, with its anchor. `None` if it leads to a file that is not served.
    pub fn url_of_link(&self, link: &str) -> Option<String> {
        let (relative, anchor) = link.split_at(link.find('#').unwrap_or(link.len()));
        let path = join(&self.path, relative)?;
        let folder_index = format!("{path}/README.md");
        let target = FILES.iter().find(|file| file.path == path || file.path == folder_index)?;
        Some(format!("{}{anchor}", target.url))
    }
}

/// The path that `relative` names from the file at `from`. `None` if it lies outside the repository.
fn join(from: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn links_lead_to_what_is_served_and_nowhere_else() {
        for (from, link, url) in [
            ("docs/a.md", "keys.md", Some("/help/keys")),
            ("docs/a.md", "./keys.md#top", Some("/help/keys#top")),
            ("docs/runbooks/a.md", "../README.md", Some("/help")),
            ("docs/a.md", "../README.md", Some("/help/project/README")),
            ("docs/runbooks/a.md", "../../CHANGELOG.md#unreleased", Some("/help/project/CHANGELOG#unreleased")),
            ("README.md", "docs/", Some("/help")),
            (
                "docs/a.md",
                "../packaging/monitoring/prometheus-rules.yml",
                Some("/help/project/packaging/monitoring/prometheus-rules.yml"),
            ),
            ("docs/a.md", "../conf/application.conf", None),
            ("docs/a.md", "../../README.md", None),
            ("docs/a.md", "/keys.md", None),
            ("docs/a.md", "absent.md", None),
        ] {
            let file = File::new(from.to_owned(), "", Cow::default());
            assert_eq!(file.url_of_link(link).as_deref(), url, "{link} in {from}");
        }
    }

    #[test]
    fn no_two_files_share_a_url() {
        assert_eq!(BTreeSet::from_iter(FILES.iter().map(|file| &file.url)).len(), FILES.len());
    }
}
