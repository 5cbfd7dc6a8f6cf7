//! The commands on silences and webhooks.

use std::time::{Duration, SystemTime};

use cmak_engine::alerts::{AlertKey, Silence};
use cmak_model::{Feature, Role};
use cmak_store as store;
use cmak_store::SilenceJsonById;
use serde_json::{Value, json};

use super::subjects::silence_subject;
use crate::access::{Command, Need, Permit, Spec, Target, WholeCluster};
use crate::app::{App, Error};

pub const MAX_SILENCE_DAYS: u64 = 90;
const MAX_SILENCES: usize = 200;
const MAX_TEXT_CHARS: usize = 500;

pub struct CreateSilence {
    pub cluster: String,
    pub kind: String,
    pub subject: String,
    pub comment: String,
    pub expires: SystemTime,
}

pub struct EndSilence {
    pub cluster: String,
    pub id: String,
}

pub struct TestWebhook(pub String);

impl Command for CreateSilence {
    type Output = Silence;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("alerts.silence", Feature::AlertManager).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, format!("{} on {}", self.kind, self.subject))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Silence, Error> {
        let snapshot = app.cluster(&self.cluster)?.snapshot();
        let now = SystemTime::now();
        for (name, text) in [("kind", &self.kind), ("subject", &self.subject), ("comment", &self.comment)] {
            if text.trim().is_empty() || text.chars().count() > MAX_TEXT_CHARS {
                return Err(Error::Invalid(format!("A silence needs a {name} of 1 to {MAX_TEXT_CHARS} characters.")));
            }
        }
        let unknown = |problem| Error::Invalid(format!("The kind {:?} {problem}.", self.kind));
        app.settings.alerts.check_kind(&self.kind).map_err(unknown)?;
        if self.expires <= now || self.expires > now + Duration::from_hours(24 * MAX_SILENCE_DAYS) {
            return Err(Error::Invalid(format!(
                "A silence must end in the future, and within {MAX_SILENCE_DAYS} days."
            )));
        }
        let has_alert = |name: &str| has_alert(app, &self.cluster, name);
        let subject = silence_subject(&self.subject, &snapshot, has_alert).map_err(Error::Invalid)?;
        let silence = Silence {
            id: format!("{:016x}", fastrand::u64(..)),
            cluster: self.cluster.clone(),
            kind: self.kind.clone(),
            subject,
            comment: self.comment.trim().to_owned(),
            author: permit.access().caller.user.as_ref().map(|user| user.name.clone()),
            created: now,
            expires: self.expires,
        };
        permit.changes((), describe(&silence));
        let id = silence.id.clone();
        let json = serde_json::to_string(&silence).map_err(store::Error::from)?;
        let add = move |all: &mut SilenceJsonById| {
            make_room(all, now);
            (all.len() < MAX_SILENCES).then(|| all.insert(id.clone(), json.clone()))
        };
        let full = || Error::Conflict(format!("There are {MAX_SILENCES} silences, which is the limit. End one first."));
        app.store.amend_silences(add).await?.ok_or_else(full)?;
        // This holds back a message that is about to be retried. If it fails, the next evaluation reads them.
        let _ = app.alerts.silences().await;
        Ok(silence)
    }
}

impl Command for EndSilence {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = CreateSilence::SPEC.named("alerts.end-silence");

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.id.clone())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<(), Error> {
        let id = self.id.clone();
        let cluster = self.cluster.clone();
        let remove = move |all: &mut SilenceJsonById| {
            let silence = parse(all.get(&id)?).filter(|silence| silence.cluster == cluster)?;
            all.remove(&id).and(Some(silence))
        };
        let ended = app.store.amend_silences(remove).await?;
        permit.changes(describe(&ended.ok_or_else(|| Error::NotFound("There is no such silence.".to_owned()))?), ());
        Ok(())
    }
}

impl Command for TestWebhook {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec =
        Spec::new("alerts.test-webhook", Feature::AlertManager).role(Role::Admin).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new("", self.0.clone())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<(), Error> {
        permit.access().require(Need::Admin)?;
        let outcome = app.alerts.test(&self.0).await;
        let outcome = outcome.ok_or_else(|| Error::NotFound("There is no such webhook.".to_owned()))?;
        outcome.map_err(|failure| {
            Error::Service(format!("The webhook {} did not take the test: {}.", self.0, failure.cause))
        })
    }
}

fn has_alert(app: &App, cluster: &str, name: &str) -> bool {
    let is_named = |about: &AlertKey| about.names().any(|own| own == name);
    app.alerts.view().alerts.iter().any(|(own, alert)| own == cluster && is_named(&alert.about))
}

/// Drops the silences that ended first, and no more than it must, since a clock that is ahead makes all look expired.
fn make_room(all: &mut SilenceJsonById, now: SystemTime) {
    let surplus = (all.len() + 1).saturating_sub(MAX_SILENCES);
    let ends = all.iter().map(|(id, json)| (parse(json).map(|silence| silence.expires), id.clone()));
    let mut expired: Vec<_> = ends.filter(|(expires, _)| expires.is_none_or(|expires| expires <= now)).collect();
    expired.sort();
    for (_, id) in expired.into_iter().take(surplus) {
        all.remove(&id);
    }
}

fn parse(json: &str) -> Option<Silence> {
    serde_json::from_str(json).ok()
}

fn describe(Silence { id, kind, subject, comment, expires, .. }: &Silence) -> Value {
    let until = format!("{:.0}", jiff::Timestamp::try_from(*expires).unwrap_or_default());
    json!({"id": id, "kind": kind, "subject": subject, "comment": comment, "until": until})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_silence_that_ended_first_makes_room() {
        let hour = |number: usize| SystemTime::UNIX_EPOCH + Duration::from_hours(number as u64);
        let stored = |number: usize| {
            let silence = Silence {
                id: number.to_string(),
                cluster: "c".to_owned(),
                kind: "*".to_owned(),
                subject: "*".to_owned(),
                comment: "why".to_owned(),
                author: None,
                created: hour(0),
                expires: hour(number),
            };
            (number.to_string(), serde_json::to_string(&silence).unwrap())
        };
        let mut all: SilenceJsonById = (2..MAX_SILENCES + 2).map(stored).collect();
        make_room(&mut all, hour(1));
        assert_eq!(all.len(), MAX_SILENCES, "all are in force");
        for _ in 0..2 {
            make_room(&mut all, hour(40 * 24));
            assert_eq!(all.len(), MAX_SILENCES - 1);
            assert!(!all.contains_key("2"));
        }
    }
}
