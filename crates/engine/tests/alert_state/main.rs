//! The state machine, with a clock of the test's own.

mod causes;
mod formats;
mod silences;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use cmak_engine::alerts::{
    AbsenceReason, ActiveSilences, AlertCondition, AlertKey, AlertSettings, AlertState, DeliveryFailure, MAX_MESSAGES,
    MAX_SUBJECTS, Notification, NotificationStatus, OTHERS, Silence, Webhook, WebhookFormat, WebhookTarget, bodies,
};
use cmak_model::{ClockJump, NamePatterns, SeverityLevel};
use serde_json::Value;

struct Fixture {
    state: AlertState,
    settings: AlertSettings,
    silences: Vec<Silence>,
    now: SystemTime,
}

/// It is never sent to.
fn webhook(name: &str, format: WebhookFormat, level: SeverityLevel, kinds: &[&str]) -> Webhook {
    Webhook {
        name: name.to_owned(),
        target: WebhookTarget::parse("http://127.0.0.1:1", format).unwrap(),
        format,
        level,
        clusters: NamePatterns::all(),
        kinds: NamePatterns(kinds.iter().map(|&kind| kind.to_owned()).collect()),
    }
}

impl Fixture {
    /// The default times, a webhook `all` from warnings up, and a webhook `pager` for what is critical.
    fn new() -> Self {
        let levels = [("all", SeverityLevel::Warning), ("pager", SeverityLevel::Critical)];
        let webhooks = levels.map(|(name, level)| webhook(name, WebhookFormat::Json, level, &["*"])).into();
        let settings = AlertSettings { webhooks, ..AlertSettings::default() };
        Self { state: AlertState::default(), settings, silences: Vec::new(), now: SystemTime::UNIX_EPOCH }
    }

    /// Looks ten seconds later. The state goes through JSON, as it would through a restart.
    fn look(&mut self, found: impl IntoIterator<Item = (usize, SeverityLevel)>, absence: AbsenceReason) {
        let condition = |(number, level)| AlertCondition {
            about: AlertKey { kind: "offline".to_owned(), subject: format!("topic:t{number}"), ..AlertKey::default() },
            level,
            summary: "1 of 3 partitions".to_owned(),
            hold: self.settings.hold,
            inside: Vec::new(),
            causes: BTreeSet::new(),
        };
        let found = found.into_iter().map(condition).collect();
        self.observe(found, &|_| absence);
    }

    fn observe(&mut self, found: Vec<AlertCondition>, absence: &dyn Fn(&AlertKey) -> AbsenceReason) {
        self.now += Duration::from_secs(10);
        let silences = ActiveSilences::new(&self.silences, "c", self.now);
        self.state.prune(&self.settings, self.now);
        self.state.observe("c", found, absence, &silences, self.now);
        self.state.queue_notifications("c", &silences, &self.settings, self.now);
        for webhook in &self.settings.webhooks {
            self.state.withdraw_silenced(webhook, &self.silences, self.now);
        }
        self.state.judged_at = Some(self.now);
        self.state = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
    }

    fn deliver(&mut self, webhook: &str) -> Vec<Notification> {
        let queue = self.state.outboxes.get(webhook).map(|outbox| outbox.queue.clone()).unwrap_or_default();
        queue.iter().for_each(|message| self.state.record_delivery(webhook, &message.id, Ok(()), self.now));
        queue.into()
    }

    /// The one request that a message takes in a format.
    fn body(&self, format: WebhookFormat, message: &Notification) -> Value {
        let webhook = webhook("any", format, SeverityLevel::Notice, &["*"]);
        let [body] = <[Value; 1]>::try_from(bodies(&webhook, message, &self.settings, self.now)).unwrap();
        body
    }

    /// Offers each message that waits for `all`, to a receiver that answers 400 to those that `takes` does not pass.
    fn offer(&mut self, takes: impl Fn(&str) -> bool) -> Vec<String> {
        let mut taken = Vec::new();
        while let Some(message) = self.state.outboxes["all"].queue.front().cloned() {
            let subjects: Vec<_> = message.items.iter().map(|item| &item.about.subject["topic:".len()..]).collect();
            let text = format!("{:?} {}", message.status, subjects.join(" "));
            let outcome = if takes(&text) {
                Ok(())
            } else {
                Err(DeliveryFailure { is_final: true, ..DeliveryFailure::default() })
            };
            taken.extend(outcome.is_ok().then_some(text));
            self.state.record_delivery("all", &message.id, outcome, self.now);
        }
        taken
    }

    /// The default times, but none of waiting.
    fn prompt() -> Self {
        let mut fixture = Self::new();
        fixture.settings.hold = Duration::ZERO;
        fixture.settings.batch = Duration::ZERO;
        fixture.settings.clear_after = Duration::ZERO;
        fixture
    }

    fn warn_of(&mut self, topics: &[usize]) {
        self.look(topics.iter().map(|&number| (number, SeverityLevel::Warning)), AbsenceReason::Clear);
    }

    fn silence(&mut self, subject: &str, seconds: u64) {
        let [id, cluster, kind, subject, comment] = ["1", "c", "*", subject, "why"].map(str::to_owned);
        let expires = self.now + Duration::from_secs(seconds);
        self.silences.push(Silence { id, cluster, kind, subject, comment, author: None, created: self.now, expires });
    }
}

/// Each letter is a look: `w`arning, `c`ritical, `.` clear, `?` unknown, `x` unwatched, or `s` for a warning with a new
/// silence of 45 s. Under it stands what each webhook is sent: `F`iring or `R`esolved.
#[test]
fn stories() {
    for (looks, all, pager) in [
        ("www.www.......", "--------------", "--------------"),
        ("wwwwww.......", "---F--------R", "-------------"),
        ("wwww.....w.......", "---F------------R", "-----------------"),
        ("wwww????????????w", "---F-------------", "-----------------"),
        ("wwww.....?.......", "---F------------R", "-----------------"),
        ("w?????w", "------F", "-------"),
        ("wwwwcccwwc.......", "---F--F---------R", "------F---------R"),
        ("wwwwwwx", "---F--R", "-------"),
        ("swwwww", "----F-", "------"),
        ("wwwwwwswwwww", "---F------F-", "------------"),
        ("swww.........", "-------------", "-------------"),
    ] {
        let (mut fixture, mut sent) = (Fixture::new(), [String::new(), String::new()]);
        for look in looks.chars() {
            if look == 's' {
                fixture.silence("topic:*", 45);
            }
            match look {
                'w' | 's' => fixture.look([(0, SeverityLevel::Warning)], AbsenceReason::Clear),
                'c' => fixture.look([(0, SeverityLevel::Critical)], AbsenceReason::Clear),
                '.' => fixture.look([], AbsenceReason::Clear),
                '?' => fixture.look([], AbsenceReason::Unknown),
                _ => fixture.look([], AbsenceReason::Unwatched),
            }
            for (webhook, sent) in ["all", "pager"].into_iter().zip(&mut sent) {
                let letter =
                    |message: &Notification| if message.status == NotificationStatus::Firing { 'F' } else { 'R' };
                sent.push(fixture.deliver(webhook).first().map_or('-', letter));
            }
        }
        assert_eq!(sent, [all, pager], "{looks}");
    }
}

#[test]
fn whatever_happens_firing_and_recovery_take_turns_and_messages_are_spaced() {
    for seed in 0..40 {
        let (mut fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(seed));
        let (mut wrong, mut open, mut last) = ([false; 5], BTreeSet::new(), None);
        for step in 0..220 {
            wrong = wrong.map(|was| step < 200 && was != (random.u8(..8) == 0));
            let is_blind = step < 200 && random.u8(..10) == 0;
            let found =
                (0..5).filter(|&number| wrong[number] && !is_blind).map(|number| (number, SeverityLevel::Warning));
            fixture.look(found, if is_blind { AbsenceReason::Unknown } else { AbsenceReason::Clear });
            for message in fixture.deliver("all") {
                let earlier = last.replace(message.at);
                assert!(earlier.is_none_or(|at| at == message.at || at + fixture.settings.batch <= message.at));
                for subject in message.items.into_iter().map(|item| item.about.subject) {
                    let is_wrong = wrong[subject["topic:t".len()..].parse::<usize>().unwrap()];
                    let in_turn = match message.status {
                        NotificationStatus::Firing => open.insert(subject),
                        _ => open.remove(&subject) && !is_wrong && !is_blind,
                    };
                    assert!(in_turn, "seed {seed}, step {step}");
                }
            }
        }
        assert!(last.is_some() && open.is_empty() && fixture.state.clusters.is_empty(), "seed {seed}");
    }
}

#[test]
fn thousands_of_topics_make_one_message_and_a_small_ledger() {
    let mut fixture = Fixture::new();
    (0..6).for_each(|_| fixture.look((0..4000).map(|number| (number, SeverityLevel::Warning)), AbsenceReason::Clear));
    assert!(serde_json::to_string(&fixture.state).unwrap().len() < 150_000);
    let [message] = &fixture.deliver("all")[..] else { panic!("not one message") };
    let others = message.items.iter().find(|item| item.about.subject == OTHERS).unwrap();
    assert!(message.items.len() == MAX_SUBJECTS + 1 && others.summary.starts_with("3800 more"), "{others:?}");
    let slack = fixture.body(WebhookFormat::Slack, message);
    assert!(slack["text"].as_str().is_some_and(|text| text.len() < 1000 && text.contains("and 196 more")), "{slack}");
    (0..9).for_each(|_| fixture.look([], AbsenceReason::Clear));
    assert_eq!(fixture.deliver("all").iter().map(|it| it.items.len()).collect::<Vec<_>>(), [MAX_SUBJECTS + 1]);
}

#[test]
fn silenced_subjects_do_not_crowd_out_another() {
    let mut fixture = Fixture::new();
    fixture.silence("topic:t1*", 3600);
    (0..4)
        .for_each(|_| fixture.look((1000..2001).map(|number| (number, SeverityLevel::Warning)), AbsenceReason::Clear));
    let items = fixture.deliver("all").remove(0).items;
    assert_eq!(items.iter().map(|item| &*item.about.subject).collect::<Vec<_>>(), ["topic:t2000"]);
}

#[test]
fn alertmanager_is_told_that_the_milder_alert_has_ended() {
    let mut fixture = Fixture::new();
    [SeverityLevel::Warning; 6]
        .into_iter()
        .chain([SeverityLevel::Critical])
        .for_each(|level| fixture.look([(0, level)], AbsenceReason::Clear));
    let messages = fixture.deliver("all");
    let alerts = fixture.body(WebhookFormat::Alertmanager, &messages[1]);
    let ends = [0, 1].map(|index| format!("{} {}", alerts[index]["labels"]["severity"], alerts[index]["endsAt"]));
    assert_eq!(ends, [r#""critical" "1970-01-01T00:16:10.000Z""#, r#""warning" "1970-01-01T00:01:10.000Z""#]);
}

#[test]
fn a_receiver_that_missed_messages_hears_again_of_all_that_fires() {
    let mut fixture = Fixture::prompt();
    for step in 0..2 * MAX_MESSAGES {
        fixture.look((0..2 - step % 2).map(|number| (number, SeverityLevel::Warning)), AbsenceReason::Clear);
    }
    assert_eq!(
        (fixture.state.outboxes["all"].dropped, fixture.deliver("all").len()),
        (MAX_MESSAGES as u64, MAX_MESSAGES)
    );
    fixture.look([(0, SeverityLevel::Warning)], AbsenceReason::Clear);
    assert_eq!(fixture.deliver("all")[0].items[0].about.subject, "topic:t0");
}

#[test]
fn retries_back_off_and_only_refused_content_makes_way() {
    let mut fixture = Fixture::new();
    (0..4).for_each(|_| fixture.look([(0, SeverityLevel::Warning)], AbsenceReason::Clear));
    let id = fixture.state.outboxes["all"].queue[0].id.clone();
    let mut fail = |is_final, retry_after| {
        fixture.state.record_delivery(
            "all",
            &id,
            Err(DeliveryFailure { is_final, retry_after, ..DeliveryFailure::default() }),
            fixture.now,
        );
        let outbox = &fixture.state.outboxes["all"];
        (outbox.retry_at.unwrap().duration_since(fixture.now).unwrap().as_secs(), outbox.queue.len())
    };
    assert_eq!([(); 8].map(|()| fail(false, None).0), [1, 2, 4, 8, 16, 32, 60, 60]);
    assert_eq!(fail(false, Some(Duration::MAX)), (600, 1));
    assert_eq!([(); 3].map(|()| fail(true, None).1), [1, 1, 0]);
}

#[test]
fn rejected_alerts_are_sent_again_after_a_test_another_message_or_a_pause() {
    type Event = fn(&mut Fixture);
    let cases: [(Event, &[&str]); 4] = [
        (|fixture| fixture.state.pass_test("all", fixture.now), &["Firing t0", "Firing t1"]),
        (|fixture| fixture.warn_of(&[0, 1, 2]), &["Firing t2", "Firing t0", "Firing t1"]),
        (|fixture| (0..61).for_each(|_| fixture.warn_of(&[0, 1])), &["Firing t0", "Firing t1"]),
        // What has recovered meanwhile must not fire after its recovery.
        (|fixture| fixture.warn_of(&[0]), &["Resolved t1", "Firing t0"]),
    ];
    for (event, expected) in cases {
        let mut fixture = Fixture::prompt();
        fixture.warn_of(&[0, 1]);
        assert_eq!(fixture.offer(|_| false), [""; 0]);
        fixture.warn_of(&[0, 1]);
        assert_eq!(fixture.offer(|_| true), [""; 0]);
        event(&mut fixture);
        assert_eq!(fixture.offer(|_| true), expected);
        let outbox = &fixture.state.outboxes["all"];
        assert_eq!((outbox.waiting(), outbox.dropped, &outbox.error), (0, 0, &None));
    }
}

#[test]
fn one_alert_that_is_always_rejected_holds_back_no_other() {
    let mut fixture = Fixture::prompt();
    let takes = |text: &str| !text.contains("t2");
    fixture.warn_of(&[0, 1, 2, 3]);
    assert_eq!(fixture.offer(takes), [""; 0]);
    fixture.warn_of(&[0, 1, 2, 3, 4]);
    assert_eq!(fixture.offer(takes), ["Firing t4", "Firing t0 t1"]);
    fixture.state.pass_test("all", fixture.now);
    assert_eq!(fixture.offer(takes), ["Firing t3"]);
    assert_eq!(fixture.state.outboxes["all"].waiting(), 1);
}

#[test]
fn setting_the_clock_neither_hurries_nor_delays_an_alert() {
    let start = SystemTime::UNIX_EPOCH + Duration::from_hours(24);
    let ahead = start + Duration::from_hours(40 * 24);
    let behind = start - Duration::from_hours(1);
    // A jump is not noticed if cmak is stopped meanwhile, and then the time that has passed counts as none.
    for (to, is_noticed, expected) in [(ahead, true, [0, 1, 0]), (behind, true, [0, 1, 0]), (behind, false, [0, 0, 1])]
    {
        let mut fixture = Fixture { now: start, ..Fixture::new() };
        fixture.warn_of(&[0]);
        fixture.warn_of(&[0]);
        if is_noticed {
            fixture.state.follow_clock(ClockJump { from: fixture.now, to });
        }
        fixture.now = to;
        let sent = [(); 3].map(|()| {
            fixture.warn_of(&[0]);
            fixture.deliver("all").len()
        });
        assert_eq!(sent, expected, "{to:?}");
    }
}

#[test]
fn a_clock_that_is_ahead_for_a_minute_loses_no_message() {
    let mut fixture = Fixture::prompt();
    fixture.warn_of(&[0]);
    fixture.warn_of(&[]);
    let to = fixture.now + Duration::from_hours(40 * 24);
    fixture.state.follow_clock(ClockJump { from: fixture.now, to });
    fixture.now = to;
    fixture.warn_of(&[]);
    assert_eq!(fixture.offer(|_| true), ["Firing t0", "Resolved t0"]);
}
