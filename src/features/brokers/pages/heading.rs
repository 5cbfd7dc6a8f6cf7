//! What every view of a broker's page has: its state, its tabs and its actions.

use cmak_model::{Capability, Feature, SeverityLevel};

use super::cells;
use super::views::BrokerView;
use crate::features::broker_config::commands::{EditBrokerConfig, UnregisterBroker};
use crate::features::brokers::TAB;
use crate::features::brokers::demoted::demoted_brokers;
use crate::features::brokers::rows::BrokerRow;
use crate::features::plans::commands::CreatePlan;
use crate::ui::parts::format;
use crate::ui::{ClusterPage, Link, Notice, Shell};

pub async fn shell(page: &ClusterPage, row: &BrokerRow<'_>, current: BrokerView) -> Shell {
    let id = row.broker.id;
    let demoted = demoted_brokers(page.app.unfiltered(), page.name()).await;
    let has_config = row.broker.live && page.app.allows(Feature::ReadBrokerConfig);
    let href = |view: BrokerView| (view != BrokerView::Config || has_config).then(|| view.href(page, id));
    let mut shell = page
        .shell(TAB, &format!("Broker {id}"))
        .views(current, href)
        .view_count(BrokerView::Topics, row.broker.load.topics);
    shell.notices.extend(demoted.is_none().then(cells::demotions_unknown));
    shell.marks = cells::state_with_demotion(row, demoted.is_some_and(|demoted| demoted.contains(&id)));
    if !row.broker.live {
        shell = shell.help("runbooks/dead-broker");
    }
    with_actions(shell, page, row)
}

pub fn fault_notice(row: &BrokerRow<'_>) -> Option<Notice> {
    let id = row.broker.id;
    if !row.broker.live {
        Some(Notice::new(SeverityLevel::Critical, format!("Broker {id} is down."), outage(row)))
    } else if row.has_offline_dir() {
        let detail = "The replicas in it are unavailable. The Log dirs tab names the dir.";
        Some(Notice::new(SeverityLevel::Critical, format!("Broker {id} has an offline log dir."), detail))
    } else if row.is_silent() {
        let detail = "The cluster lists it as live. Check its process, and the network between it and cmak.";
        Some(Notice::new(SeverityLevel::Warning, format!("Broker {id} does not answer."), detail))
    } else {
        None
    }
}

fn outage(row: &BrokerRow<'_>) -> String {
    let faults = row.partition_faults();
    if row.broker.load.replicas == 0 {
        return "None of the topics that you see has a replica on it.".to_owned();
    }
    let advice = if faults.offline > 0 {
        "Start it again: a drain cannot move an offline partition."
    } else {
        "Start it again, or drain it if it is gone for good."
    };
    format!(
        "It holds a replica of {}: {} offline and {} under-replicated. {advice}",
        format::count(row.broker.load.replicas, "partition"),
        format::integer(faults.offline),
        format::integer(faults.under_replicated),
    )
}

fn with_actions(shell: Shell, page: &ClusterPage, row: &BrokerRow<'_>) -> Shell {
    let id = row.broker.id;
    let live = row.broker.live;
    let can_plan = page.offers::<CreatePlan>();
    let shows_config = page.app.allows(Feature::ReadBrokerConfig);
    let can_move_dirs = can_plan
        && page.app.allows(Feature::BrokerManager)
        && page.can(Capability::MoveBetweenDirs)
        && row.log_dirs().is_some_and(|dirs| dirs.len() > 1);
    let can_unregister = page.offers::<UnregisterBroker>() && !live && page.snapshot.is_kraft();
    let link = |text, form| Link::new(text, page.links.broker_form(id, form));
    let drain = Link::new("Drain…", page.links.path(&format!("/assignments/confirm?drain={id}")));
    shell
        .action(live && !shows_config && page.offers::<EditBrokerConfig>(), link("Throttle rates", "updateConfig"))
        .action(live && shows_config && page.can(Capability::LogLevels), link("Log levels", "loggers"))
        .action(can_move_dirs, link("Move between log dirs", "logDirs"))
        .action(can_plan && row.broker.load.replicas > 0, drain)
        .action(can_unregister, link("Unregister…", "unregister").danger())
}
