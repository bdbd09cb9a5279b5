//! The machine's rules of time, with a clock that the tests move.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::{
    alert::{Alert, labels},
    catalog::{Config, Finding, Operation, Plan},
    period::Period,
};

struct Run {
    session: Session,
    now: Timestamp,
    config: Config,
    reading: Option<Reading>,
}

fn case(number: u64) -> Arc<CaseOpening> {
    Arc::new(CaseOpening {
        task: None,
        fault: None,
        id: AlertId::new(number, 0),
        title: format!("alert {number}"),
        alert: Alert::firing(labels(&[("alertname", &format!("A{number}"))])),
        rule: "rule".into(),
        playbook: serde_json::from_value(json!({"name": "playbook", "target": "host"})).unwrap(),
        hold: Period::seconds(30),
    })
}

impl Run {
    /// A session whose one finding has proposed `restart`.
    fn waiting() -> Self {
        let settings = Settings::default();
        let (now, event) =
            (Timestamp::UNIX_EPOCH, Event::Opened { target: "host/web".parse().unwrap(), settings, case: case(0) });
        let session = Session::open(SessionId::from_seed(""), &Record { at: now, event }).unwrap();
        let mut run = Self {
            session,
            now,
            reading: None,
            config: serde_json::from_value(json!({"people": {"alice": {"role": "admin"}}})).unwrap(),
        };
        run.apply(Event::Started(Start { model: None, rounds: 16, prometheus_lag: None, recalls: false }));
        run.probe(0, Some("restart"));
        run
    }

    fn verifying() -> Self {
        let mut run = Self::waiting();
        run.approve_and_run(1);
        run
    }

    /// Applies the event as it would come back from the store, and all that follows from it.
    fn apply(&mut self, event: Event) {
        let stored = serde_json::to_string(&Record { at: self.now, event }).unwrap();
        self.session.apply(&serde_json::from_str(&stored).unwrap());
        self.wait(0);
    }

    fn wait(&mut self, seconds: u64) {
        self.now = Period::seconds(seconds).after(self.now);
        if let Some(event) = self.session.conclusion(self.now) {
            self.apply(event);
        }
    }

    fn probe(&mut self, case: usize, remedy: Option<&str>) {
        let plan = |command: &str| {
            Plan::new(
                Operation::Shell(command.into()),
                Some(Operation::Shell("check".into())),
                None,
                Period::seconds(60),
            )
        };
        let findings = vec![Finding { remedy: remedy.map(Into::into), ..Finding::default() }];
        let remedies = remedy.into_iter().map(|name| (name.into(), plan(name))).collect();
        self.apply(Event::Probed {
            case,
            probes: Vec::new(),
            assessment: Assessment { findings, remedies, ..Assessment::default() },
        });
    }

    fn approve_and_run(&mut self, change: u32) {
        self.apply(self.session.decide(change, "alice", &Decision::Approve, &self.config, self.now).unwrap());
        self.apply(Event::ChangeStarted { change, timeout: Period::minutes(5), check_passed_before: false });
        self.apply(Event::ChangeRan { change, step: Step::without_result("", Exit::Status(0)) });
    }

    /// Runs each check when it is due, with the exit that `at` gives for that second. Returns how many ran.
    fn check(&mut self, at: impl Fn(i64) -> Exit) -> usize {
        let mut checks = 0;
        while self.session.state() == State::Verifying {
            self.now = self.session.due(self.now).wake_at.unwrap_or(self.now);
            let change = self.session.changes.len() as u32;
            assert_eq!(self.session.due(self.now).effects, [Effect::Check { change }]);
            self.apply(Event::Checked {
                change,
                step: Some(Step::without_result("check", at(self.now.as_second()))),
                reading: self.reading.clone(),
                after_a_gap: false,
            });
            checks += 1;
        }
        checks
    }
}

#[test]
fn a_waiting_session_needs_only_a_timer() {
    let run = Run::waiting();
    assert_eq!(run.session.due(run.now), Due { effects: vec![], wake_at: Some(Period::minutes(15).after(run.now)) });
}

#[test]
fn a_yes_after_the_expiry_is_too_late_even_before_the_timer_fires() {
    let run = Run::waiting();
    let late = run.session.decide(1, "alice", &Decision::Approve, &run.config, Period::minutes(60).after(run.now));
    assert!(matches!(late, Err(Refusal::Ended(_))));
}

#[test]
fn an_approved_change_that_has_not_started_still_expires() {
    let mut run = Run::waiting();
    run.apply(Event::Approved { change: 1, by: "alice".into() });
    run.wait(3600);
    assert_eq!((run.session.outcome(), run.session.due(run.now)), (Some(Outcome::Expired), Due::default()));
}

#[test]
fn the_check_has_settle_to_pass_and_must_last_through_hold() {
    let passes = |from, until| move |second| Exit::Status(i32::from(!(from..until).contains(&second)));
    for (from, until, outcome, ends_at) in [
        (0, 999, Outcome::Fixed, 30),
        (60, 999, Outcome::Fixed, 90),
        (61, 999, Outcome::NotFixed, 60),
        (0, 30, Outcome::NotFixed, 30),
    ] {
        let mut run = Run::verifying();
        assert!(run.check(passes(from, until)) < 70);
        assert_eq!((run.session.outcome(), run.now.as_second()), (Some(outcome), ends_at));
    }
}

#[test]
fn an_expression_gets_its_window_to_clear_and_a_very_long_one_condemns_nothing() {
    for (window, outcome, ends_after) in [(5, Outcome::NotFixed, 30 + 120 + 300), (360, Outcome::Unverified, 30 + 120)]
    {
        let mut run = Run::waiting();
        run.session.changes[0].proposal.prometheus_lag = Some(Period::minutes(2));
        run.approve_and_run(1);
        run.reading = Some(Reading::Firing { window: Some(Period::minutes(window)) });
        assert!(run.check(|_| Exit::Status(0)) < 120);
        assert_eq!(run.session.outcome(), Some(outcome));
        assert!((ends_after..ends_after + 20).contains(&run.now.as_second()));
    }
}

#[test]
fn missing_data_is_no_fix() {
    for exit in [Exit::Unreachable("down".into()), Exit::Status(127), Exit::TimedOut(Period::seconds(30))] {
        let mut run = Run::verifying();
        run.check(|second| if second < 10 { Exit::Status(0) } else { exit.clone() });
        assert_eq!(run.session.outcome(), Some(Outcome::Unverified));
    }
}

#[test]
fn a_second_alerts_fix_waits_for_the_first_and_the_worst_outcome_stands() {
    let mut run = Run::verifying();
    run.apply(Event::AlertJoined { case: case(1) });
    run.probe(1, Some("clean"));
    run.apply(Event::AlertJoined { case: case(2) });
    run.probe(2, None);
    assert_eq!(run.session.changes.len(), 1);
    run.check(|_| Exit::Status(0));
    run.approve_and_run(2);
    run.check(|_| Exit::Status(0));
    assert_eq!([0, 1].map(|case| run.session.outcome_of(case)), [Outcome::Fixed; 2]);
    assert_eq!(run.session.outcome(), Some(Outcome::Diagnosed));
}

#[test]
fn a_reopened_session_asks_again_and_the_old_approval_is_spent() {
    let mut run = Run::verifying();
    run.check(|_| Exit::Status(0));
    run.apply(Event::Reopened { case: case(0) });
    assert_eq!(run.session.due(run.now).effects, [Effect::Start { critical: false }]);
    run.apply(Event::Started(Start { model: None, rounds: 16, prometheus_lag: None, recalls: false }));
    run.probe(0, Some("restart"));
    assert_eq!(run.session.pending_approval().map(|change| change.number), Some(2));
    assert!(matches!(run.session.decide(1, "alice", &Decision::Approve, &run.config, run.now), Err(Refusal::Ended(_))));
}
