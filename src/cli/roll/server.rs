//! What a roll asks of the server, and tells it.

use std::collections::BTreeMap;
use std::time::Duration;

use cmak_model::{BrokerId, RollStage, RollState, readable_duration};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::access::listed;
use crate::cli::client::{ApiError, ClusterApi};
use crate::cli::print_stderr;

/// Each stop check polls the cluster.
pub const PAUSE: Duration = Duration::from_secs(2);
/// A wait whose reason stays the same is mentioned again after this long.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

pub struct RollServer {
    pub api: ClusterApi,
    pub roll: RollRecord,
    /// For each step.
    pub timeout: Duration,
    began: Instant,
    silences: Vec<String>,
}

#[derive(Deserialize)]
pub struct RollRecord {
    attempt: u64,
    pub state: RollState,
    pub brokers: BTreeMap<BrokerId, RollStage>,
}

#[derive(Clone, Deserialize)]
pub struct Broker {
    pub id: BrokerId,
    pub host: Option<String>,
    pub rack: Option<String>,
    pub controller: Option<bool>,
    pub replicas: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopCheck {
    pub verdict: String,
    pub live: Option<bool>,
    pub replicas_behind: Option<usize>,
    pub doubts: Vec<String>,
    pub reasons: Vec<String>,
}

/// Why an attempt has not succeeded.
pub enum NotYet {
    Wait(String),
    Fail(String),
}

pub async fn change(api: &ClusterApi, update: Value) -> Result<RollRecord, ApiError> {
    api.send(Method::PATCH, "roll", Some(update)).await
}

impl RollRecord {
    /// The brokers that were begun and not finished.
    pub fn unfinished(&self) -> Vec<BrokerId> {
        let begun =
            self.brokers.iter().filter(|(_, stage)| matches!(stage, RollStage::Restarting | RollStage::CatchingUp));
        begun.map(|(&id, _)| id).collect()
    }
}

impl RollServer {
    /// Starts a roll, or resumes the one that was stopped.
    pub async fn take(api: ClusterApi, resume: bool, timeout: Duration) -> Result<Self, ApiError> {
        let roll = if resume {
            change(&api, json!({"state": "running"})).await?
        } else {
            api.send(Method::POST, "roll", None).await?
        };
        Ok(Self { api, roll, timeout, began: Instant::now(), silences: Vec::new() })
    }

    /// Prints a line of progress.
    pub fn say(&self, brokers: &[BrokerId], text: &str) {
        let done = self.roll.brokers.values().filter(|&&stage| stage == RollStage::Done).count();
        let (all, elapsed) = (self.roll.brokers.len(), readable_duration(self.began.elapsed()));
        let noun = if brokers.len() == 1 { "broker" } else { "brokers" };
        print_stderr(format!("[{done}/{all}, {elapsed}] {noun} {}: {text}", listed(brokers)));
    }

    /// Repeats `attempt` until it succeeds or fails for good, or the timeout has passed.
    pub async fn until<T>(
        &self,
        brokers: &[BrokerId],
        attempt: impl AsyncFn() -> Result<T, NotYet>,
    ) -> Result<T, String> {
        let deadline = Instant::now() + self.timeout;
        let mut said = None::<(String, Instant)>;
        loop {
            let reason = match attempt().await {
                Ok(value) => return Ok(value),
                Err(NotYet::Fail(cause)) => return Err(cause),
                Err(NotYet::Wait(reason)) => reason,
            };
            if Instant::now() >= deadline {
                return Err(format!(
                    "After {}, broker {} still waits: {reason}",
                    readable_duration(self.timeout),
                    listed(brokers)
                ));
            }
            if said.as_ref().is_none_or(|(last, at)| *last != reason || at.elapsed() >= REPEAT_AFTER) {
                self.say(brokers, &format!("waiting: {reason}"));
                said = Some((reason, Instant::now()));
            }
            sleep(PAUSE).await;
        }
    }

    /// Fails if the roll was stopped, cancelled or taken over meanwhile.
    pub async fn report(&mut self, brokers: &[BrokerId], stage: RollStage) -> Result<(), String> {
        let stages: BTreeMap<_, _> = brokers.iter().map(|&id| (id, stage)).collect();
        let update = json!({"attempt": self.roll.attempt, "brokers": stages});
        let send = async || {
            change(&self.api, update.clone()).await.map_err(|error| match error.status {
                Some(status) if status.is_client_error() => NotYet::Fail(error.into()),
                _ => NotYet::Wait(error.into()),
            })
        };
        self.roll = self.until(brokers, send).await?;
        Ok(())
    }

    /// Fails if the roll was stopped, cancelled or taken over meanwhile.
    pub async fn require_running(&self) -> Result<(), NotYet> {
        let now: RollRecord = self.api.get("roll").await?;
        if (now.attempt, now.state) == (self.roll.attempt, RollState::Running) {
            Ok(())
        } else {
            Err(NotYet::Fail("The rolling restart was stopped or taken over.".to_owned()))
        }
    }

    pub async fn stop(&self, trouble: &str) -> Result<(), ApiError> {
        let trouble: String = trouble.chars().take(1000).collect();
        change(&self.api, json!({"state": "stopped", "attempt": self.roll.attempt, "trouble": trouble})).await.map(drop)
    }

    /// Those that are part of the roll, as the server last saw them.
    pub async fn brokers(&self) -> Result<Vec<Broker>, ApiError> {
        let mut brokers = Vec::new();
        for page in 1.. {
            #[derive(Deserialize)]
            struct List {
                brokers: Vec<Broker>,
                page: Value,
            }
            let list: List = self.api.get(&format!("brokers?size=1000&page={page}")).await?;
            brokers.extend(list.brokers.into_iter().filter(|broker| self.roll.brokers.contains_key(&broker.id)));
            if list.page["pages"].as_u64().is_none_or(|pages| page >= pages) {
                break;
            }
        }
        Ok(brokers)
    }

    pub async fn stop_check(&self, brokers: &[BrokerId]) -> Result<StopCheck, ApiError> {
        self.api.get(&format!("stop-check?brokers={}", listed(brokers).replace(' ', ""))).await
    }

    /// A roll goes on without a silence, which needs a feature of its own.
    pub async fn silence(&mut self, broker: BrokerId) {
        // It covers the command and the catching up, and ends by itself if this process is killed.
        let minutes = (2 * self.timeout.as_secs()).div_ceil(60) + 1;
        let silence = json!({"subject": format!("broker:{broker}"), "comment": "Rolling restart", "minutes": minutes});
        match self.api.send::<Value>(Method::POST, "silences", Some(silence)).await {
            Ok(made) => self.silences.extend(made["id"].as_str().map(str::to_owned)),
            Err(error) => self.say(&[broker], &format!("its alerts are not silenced: {error}")),
        }
    }

    pub async fn end_silences(&mut self) {
        while let Some(id) = self.silences.last() {
            if let Err(error) = self.api.send::<Value>(Method::DELETE, &format!("silences/{id}"), None).await {
                print_stderr(format!("The silence {id} was not ended: {error}"));
            }
            self.silences.pop();
        }
    }
}

impl From<ApiError> for NotYet {
    fn from(error: ApiError) -> Self {
        if error.may_pass() { Self::Wait(error.into()) } else { Self::Fail(error.into()) }
    }
}
