//! What surrounds a page's content: where it is, how old its data is, and what could not be read.

mod link;
mod navigation;
pub(super) mod old_kafka;
pub mod status;
mod views;

use std::time::{Duration, SystemTime};

use cmak_model::{Freshness, PollSource, SeverityLevel, Snapshot, SourceFailure};
use link::ArrangedActions;
pub use link::Link;
pub(super) use navigation::{Navigation, Place};
pub use views::View;
use views::ViewTab;

use crate::ui::download::CsvDownload;
use crate::ui::parts::{Cell, MarkedName, class, format};
use crate::web::urls::Urls;
use crate::web::zone;

/// How many of a source's problems are spelt out.
const MAX_PROBLEMS: usize = 3;

pub struct Shell {
    pub urls: Urls,
    pub title: String,
    /// Badges beside the title.
    pub marks: Cell,
    /// The pages above this one.
    pub crumbs: Vec<Link>,
    pub actions: Vec<Link>,
    /// The tabs within the page.
    pub views: Vec<ViewTab>,
    pub cluster: Option<ClusterBar>,
    pub navigation: Navigation,
    /// A page of the manual, perhaps with an anchor.
    pub help: &'static str,
    pub age: Option<Duration>,
    pub notices: Vec<Notice>,
    /// Whether the page keeps itself up to date. Forms do not.
    pub live: bool,
    /// Whether the page answers a GET, and so can be loaded again.
    pub repeatable: bool,
    pub now: SystemTime,
    pub download: Option<CsvDownload>,
}

pub struct ClusterBar {
    pub link: Link,
    pub status: Cell,
}

pub struct Notice {
    pub class: &'static str,
    pub headline: String,
    pub detail: String,
}

impl Shell {
    pub fn under(mut self, text: &str, href: String) -> Self {
        self.crumbs.push(Link::new(text, href));
        self
    }

    pub fn action(mut self, offered: bool, link: Link) -> Self {
        if offered {
            self.actions.push(link);
        }
        self
    }

    /// Takes a page of the manual, such as `topics` or `topics#retention`.
    pub fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// Gives the page a tab for each view that has a `href`, which may lead to another route.
    pub fn views<V: View>(self, current: V, href: impl Fn(V) -> Option<String>) -> Self {
        let tab = |&view: &V| {
            Some(ViewTab { link: Link::new(view.label(), href(view)?), is_current: view == current, count: None })
        };
        Self { views: V::VARIANTS.iter().filter_map(tab).collect(), ..self }
    }

    /// Shows a number beside the label of one of [`Shell::views`].
    pub fn view_count(mut self, view: impl View, count: usize) -> Self {
        if let Some(tab) = self.views.iter_mut().find(|tab| tab.link.text == view.label()) {
            tab.count = Some(format::integer(count));
        }
        self
    }

    /// Makes the page live, and as old as the oldest of `main`. Trouble with those sources or with `others` is
    /// reported at the top; `others` are slow ones, whose age the page gives where it shows them.
    pub fn showing(mut self, snapshot: &Snapshot, main: &[PollSource], others: &[PollSource]) -> Self {
        self.live = true;
        // Trouble comes before the remarks that the page has already.
        let remarks = std::mem::take(&mut self.notices);
        self.age = main.iter().filter_map(|&source| self.age_of(snapshot.freshness(source))).max();
        // When one cause is behind several sources, it is reported once.
        let mut reported = Vec::new();
        self.doubts(old_kafka::doubt(snapshot.broker_versions()).filter(|_| main.contains(&PollSource::Metadata)));
        for source in main.iter().chain(others) {
            let name = source.label();
            let freshness = snapshot.freshness(*source);
            if let Some(why) = freshness.unsupported.as_deref().filter(|_| main.contains(source)) {
                self.notices.push(Notice::new(SeverityLevel::Notice, "Not offered:", why));
            }
            if let Some(failure) = freshness.failure.as_ref().filter(|failure| !reported.contains(&failure.cause)) {
                let level = if main.contains(source) { SeverityLevel::Critical } else { SeverityLevel::Warning };
                self.report_failure(level, name, freshness, failure);
                reported.push(failure.cause.clone());
            }
            let unreported = freshness
                .problems
                .iter()
                .filter(|problem| freshness.failure.is_none() && !reported.contains(&problem.cause));
            let problems: Vec<_> = unreported.collect();
            if !problems.is_empty() {
                let mut causes: Vec<_> = problems.iter().take(MAX_PROBLEMS).map(ToString::to_string).collect();
                if problems.len() > MAX_PROBLEMS {
                    causes.push(format!("and {} more", problems.len() - MAX_PROBLEMS));
                }
                let detail = format!("{}.", causes.join("; "));
                self.doubt(Notice::new(SeverityLevel::Warning, format!("Incomplete {name}:"), detail));
                reported.extend(problems.iter().map(|problem| problem.cause.clone()));
            }
        }
        self.notices.extend(remarks);
        self
    }

    /// Says that the source of this name fails, and what is shown instead.
    pub fn report_failure(&mut self, level: SeverityLevel, name: &str, freshness: &Freshness, failure: &SourceFailure) {
        let headline = match self.age_of(freshness) {
            Some(_) if freshness.from_znodes => {
                "No broker answers, so this is what ZooKeeper knows. Offsets and sizes are not current.".to_owned()
            }
            Some(age) => format!("Stale: showing {name} from {} ago.", cmak_model::readable_duration(age)),
            None => format!("Cannot read {name}."),
        };
        let detail = format!("Failing since {}: {}.", format::time(failure.since), failure.cause);
        self.doubt(Notice::new(level, headline, detail));
    }

    /// Adds a notice that the data is stale or incomplete, which a download must carry too.
    pub fn doubt(&mut self, notice: Notice) {
        if let Some(download) = &self.download {
            download.warn(format!("{} {}", notice.headline, notice.detail));
        }
        self.notices.push(notice);
    }

    pub fn doubts(&mut self, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices {
            self.doubt(notice);
        }
    }

    pub fn marked_title(&self) -> MarkedName<'_> {
        MarkedName::new(&self.title)
    }

    pub fn arranged_actions(&self) -> ArrangedActions<'_> {
        ArrangedActions::of(&self.actions)
    }

    pub fn help_url(&self) -> String {
        self.urls.path(&format!("/help/{}", self.help))
    }

    /// Such as `Europe/Berlin`.
    pub fn zone_name(&self) -> String {
        zone::current().iana_name().unwrap_or("UTC").to_owned()
    }

    /// Such as `CET`.
    pub fn zone_abbreviation(&self) -> String {
        format::zone(self.now)
    }

    pub fn search_url(&self) -> String {
        self.urls.path("/search")
    }

    pub fn age_of(&self, freshness: &Freshness) -> Option<Duration> {
        Some(self.now.duration_since(freshness.read_at?).unwrap_or_default())
    }

    pub fn age_text(&self) -> String {
        self.age.map(cmak_model::readable_duration).unwrap_or_default()
    }

    /// Such as "read 12 s ago".
    pub fn read_ago(&self, at: Option<SystemTime>) -> String {
        at.map_or("not read yet".to_owned(), |at| {
            format!("read {} ago", cmak_model::readable_duration(self.now.duration_since(at).unwrap_or_default()))
        })
    }
}

impl Notice {
    pub fn new(level: SeverityLevel, headline: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { class: class(level), headline: headline.into(), detail: detail.into() }
    }
}
