//! The subjects of one kind of finding, and the kinds that each cluster has.

use std::cmp::Reverse;
use std::sync::Arc;

use cmak_model::{CheckResult, Finding, FindingKind, Findings, PollSource, SeverityLevel, Snapshot};
use strum::VariantArray;

use crate::access::Access;
use crate::app::{ClusterHandle, Error};
use crate::web::column::columns;
use crate::web::list::Row;

/// How many subjects stand for a kind, where kinds are listed.
const FIRST_FEW: usize = 3;

/// The sources whose age and trouble a list of findings reports.
pub const FINDING_SOURCES: [PollSource; 2] = [PollSource::Metadata, PollSource::Offsets];

pub struct ClusterFindings {
    pub handle: Arc<ClusterHandle>,
    pub snapshot: Arc<Snapshot>,
    pub findings: Arc<Findings>,
}

/// A kind that a cluster has findings of.
pub struct FindingKindRow<'a> {
    pub cluster: &'a ClusterFindings,
    pub kind: FindingKind,
    pub judgement: &'a CheckResult,
}

pub fn parse_kind(key: &str) -> Result<FindingKind, Error> {
    FindingKind::parse(key).ok_or_else(|| {
        let kinds = FindingKind::VARIANTS.iter().map(|kind| kind.key()).collect::<Vec<_>>().join(", ");
        Error::NotFound(format!("There is no kind of finding {key:?}. The kinds are: {kinds}."))
    })
}

impl ClusterFindings {
    pub fn of(app: &Access, handle: Arc<ClusterHandle>) -> Self {
        Self { findings: app.findings(&handle), snapshot: handle.snapshot(), handle }
    }

    /// Of the enabled clusters that the caller may see.
    pub fn all(app: &Access) -> Vec<Self> {
        app.clusters().into_iter().filter(|handle| handle.config.enabled).map(|handle| Self::of(app, handle)).collect()
    }
}

impl<'a> FindingKindRow<'a> {
    /// The worst first.
    pub fn ranked(clusters: &'a [ClusterFindings]) -> Vec<Self> {
        let of_cluster = |cluster: &'a ClusterFindings| {
            cluster.findings.ranked().into_iter().map(move |(kind, judgement)| Self { cluster, kind, judgement })
        };
        let mut rows: Vec<_> = clusters.iter().flat_map(of_cluster).collect();
        rows.sort_by_key(|row| (Reverse(row.judgement.level()), row.kind));
        rows
    }

    pub fn first_few(&self) -> &'a [Finding] {
        let found = self.judgement.found();
        &found[..found.len().min(FIRST_FEW)]
    }
}

columns!(
    FindingKindColumn,
    FindingKindRow<'a>,
    LEVEL = text("level", "Level", |row| (row.judgement.level() as usize).into()),
    CLUSTER = text("cluster", "Cluster", |row| row.cluster.handle.name().into()),
    KIND = text("kind", "Finding", |row| row.kind.title().into()),
    COUNT = number("count", "Count", |row| row.judgement.found().len().into()),
);

impl Row for FindingKindRow<'_> {
    fn identity(&self) -> String {
        format!("{}/{}", self.cluster.handle.name(), self.kind.key())
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        [self.cluster.handle.name(), self.kind.title(), self.kind.key()].into_iter().any(test)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        [SeverityLevel::Critical, SeverityLevel::Warning, SeverityLevel::Notice]
            .map(|level| (level.name(), level.name()))
            .into()
    }

    fn shows(&self, filter: &str) -> bool {
        self.judgement.level().name() == filter
    }
}

columns!(UnjudgedColumn, &'a ClusterFindings, NAME = text("name", "Cluster", |row| row.handle.name().into()),);

impl Row for &ClusterFindings {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(self.handle.name())
    }
}

columns!(FindingColumn, &'a Finding, LEVEL = text("level", "Level", |row| (row.level as usize).into()),);

impl Row for &Finding {
    fn identity(&self) -> String {
        self.subject.key()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.subject.name())
    }
}
