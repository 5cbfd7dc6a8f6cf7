//! What is wrong with a cluster now, each with what to do about it.

use cmak_model::{
    ClusterProblem, ClusterStatus, FindingKind, FiringLagRule, HealthFault, HealthFaultKind, HealthStatus, TopicFault,
};

use crate::features::clusters::pages::list::fault_url;
use crate::features::findings::fixes::FindingLinks;
use crate::features::findings::{self, cells};
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, Link, Span};

/// So many fit on the first screen, above the traffic.
const ROWS_SHOWN: usize = 4;

pub struct ProblemsPanel {
    /// Such as "3 problems, 1 critical", as in the header.
    pub count: Option<String>,
    /// What is said when there is no problem.
    pub verdict: Option<Cell>,
    pub rows: Vec<ProblemRow>,
    /// Each with its label: the problems that got no row, the standing risks, and what else is worth knowing.
    pub lines: Vec<(&'static str, Cell)>,
    pub all_findings: String,
}

pub struct ProblemRow {
    pub level: Cell,
    pub headline: Cell,
    /// The worst subject, which the advice is about.
    pub evidence: Cell,
    pub advice: Cell,
    pub fix: Option<Link>,
}

impl ProblemsPanel {
    pub fn new(page: &ClusterPage) -> Self {
        let status = page.app.status(&page.handle);
        let links = FindingLinks::new(&page.app, &page.handle, &page.snapshot);
        let headline = |problem: &ClusterProblem| {
            Span::text(status.headline(problem)).link(match problem {
                ClusterProblem::Findings(kind, _) => links.list(*kind),
                ClusterProblem::LagRule(_) => page.urls.path("/alerts"),
                ClusterProblem::Fault(fault) => fault_url(&page.links, fault.kind),
            })
        };
        let row = |problem: &ClusterProblem| {
            let (evidence, advice, fix) = match problem {
                ClusterProblem::Findings(kind, _) => of_findings(&status, &links, *kind),
                ClusterProblem::LagRule(rule) => of_lag_rule(rule),
                ClusterProblem::Fault(fault) => (Cell::default(), Span::text(meaning(fault.kind)).into(), None),
            };
            let level = cells::level(problem.level()).into();
            ProblemRow { level, headline: headline(problem).into(), evidence, advice, fix }
        };
        let (shown, others) = status.problems.split_at(status.problems.len().min(ROWS_SHOWN));
        let lines: [(&'static str, Cell); 3] = [
            ("More problems", others.iter().map(|problem| headline(problem).flag(problem.level())).collect()),
            ("Standing risks", risks(page, &status, &links)),
            (remarks_label(&status), remarks(page, &status)),
        ];
        Self {
            count: status.problem_count(),
            verdict: status.problems.is_empty().then(|| verdict(page, &status)),
            rows: shown.iter().map(row).collect(),
            lines: lines.into_iter().filter(|(_, cell)| !cell.0.is_empty()).collect(),
            all_findings: findings::TAB.url(&page.links),
        }
    }
}

/// The evidence, the advice and the fix.
type RowParts = (Cell, Cell, Option<Link>);

fn of_findings(status: &ClusterStatus, links: &FindingLinks, kind: FindingKind) -> RowParts {
    let result = status.findings.kind(kind);
    let [worst, others @ ..] = result.found() else { return RowParts::default() };
    let guidance = links.guidance(result, worst);
    let more = (!others.is_empty())
        .then(|| Span::text(format!("and {} more", format::integer(others.len()))).link(links.list(kind)));
    let evidence = cells::subject(links, &worst.subject).and([cells::detail(worst).muted()].into_iter().chain(more));
    let runbook = links.runbook(kind).map(|href| Span::text("Runbook").link(href));
    let advice = guidance.advice.map(Span::text).into_iter().chain(runbook).collect();
    (evidence, advice, links.fix_all(kind, result).or(guidance.fix))
}

fn of_lag_rule(rule: &FiringLagRule) -> RowParts {
    let more = rule.has_more.then(|| Span::text("and more"));
    let advice = Span::text("Check that the group's consumers run and keep up, and add more if they do not.");
    (Span::text(&rule.first).muted().class("wrap").and(more), advice.into(), None)
}

fn verdict(page: &ClusterPage, status: &ClusterStatus) -> Cell {
    let words = match status.state {
        HealthStatus::Healthy if page.handle.is_limited() => {
            "Nothing is wrong with the brokers, or with the topics and groups that your role covers."
        }
        HealthStatus::Healthy => "Nothing is wrong. Every broker is up, and every partition is fully replicated.",
        HealthStatus::Uncertain => "No problem is known, but cmak cannot check everything now.",
        _ => "Unknown until the cluster answers.",
    };
    Span::badge(status.state.label(), status.state.level()).and([Span::text(words)])
}

fn risks(page: &ClusterPage, status: &ClusterStatus, links: &FindingLinks) -> Cell {
    let risk = |&kind: &FindingKind| {
        let subjects = format::integer(status.findings.kind(kind).found().len());
        Span::text(format!("{} ({subjects})", kind.title())).title(kind.meaning()).link(links.list(kind))
    };
    let accepted = Some(status.findings.accepted_count()).filter(|&count| count > 0).map(|count| {
        let list = format!("{}#acceptance-list", findings::TAB.url(&page.links));
        Span::text(format!("{} accepted", format::integer(count))).muted().link(list)
    });
    status.standing_risks.iter().map(risk).chain(accepted).collect()
}

fn remarks_label(status: &ClusterStatus) -> &'static str {
    if status.health.status == HealthStatus::Unreachable { "Last seen" } else { "Also" }
}

fn remarks(page: &ClusterPage, status: &ClusterStatus) -> Cell {
    let remark = |fault: &HealthFault| {
        Span::text(fault.headline()).title(meaning(fault.kind)).link(fault_url(&page.links, fault.kind))
    };
    status.remarks.iter().map(remark).chain(status.unknown_sentence().map(|text| Span::text(text).muted())).collect()
}

fn meaning(kind: HealthFaultKind) -> &'static str {
    match kind {
        HealthFaultKind::NoController => {
            "No leader can be elected and nothing can be changed; the figures here may be out of date."
        }
        HealthFaultKind::BrokersDown => "Registered or holding replicas, but not in the cluster's metadata.",
        HealthFaultKind::BrokersSilent => "The cluster calls them live, but they do not answer cmak.",
        HealthFaultKind::PollsOverdue => "An answer is taking far longer than usual, so a broker may have stopped.",
        HealthFaultKind::LogDirsOffline => "The replicas on a failed disk are not served.",
        HealthFaultKind::Topics(TopicFault::Offline) => "With no leader, nothing can be read or written.",
        HealthFaultKind::Topics(TopicFault::UnderMinIsr) => "Producers with acks=all are refused.",
        HealthFaultKind::Topics(TopicFault::UnderReplicated) => {
            "Fewer replicas are in sync than the replication factor."
        }
        HealthFaultKind::Topics(TopicFault::OnSilentBroker) => {
            "Kafka still calls the replica in sync, but the partition may be offline or under-replicated."
        }
        HealthFaultKind::Topics(TopicFault::NotPreferred) => {
            "Led by a broker other than the first replica, as after a restart."
        }
        HealthFaultKind::Topics(TopicFault::Skewed) => "A broker has more than its share of the replicas or leaders.",
        HealthFaultKind::Topics(TopicFault::Reassigning) => "Replicas are being copied to other brokers.",
        HealthFaultKind::Topics(TopicFault::Deleting) => "Deletion waits for every broker that holds a replica.",
        HealthFaultKind::GroupsUnknownLag => "A commit or an end offset could not be read.",
        HealthFaultKind::GroupsBeyondEnd => "The log was truncated or made anew, or the commit is wrong.",
    }
}
