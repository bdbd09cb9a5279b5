//! What each event adds to a session's thread.

use jiff::Timestamp;

use super::progress;
use crate::{
    catalog::Assessment,
    session::{
        self, CaseOpening, Change, Chart, Ending, Event, Evidence, Exit, Gate, Outcome, Phase, Probe, Proposal,
        Reading, Recollection, Record, Session, SessionId, Step, StepState, Teaching, Verification,
    },
    text,
};

/// The thread has the evidence for so many alerts, and so many reopenings. Changes and approvals are always posted.
const IN_FULL: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub at: Timestamp,
    pub text: String,
    /// The command that it is about, with what that printed.
    pub step: Option<Step>,
    pub chart: Option<Chart>,
    /// Editing a message wakes nobody, so this is said with a mention.
    pub calls_approvers: bool,
    /// It came from the thread, or is one too many for it.
    pub stays_out_of_chat: bool,
    /// The change that it puts before the approvers.
    pub asks: Option<u32>,
    /// What may be said instead where the host's output is kept from chat. With `None`, nothing is.
    discreet: Option<String>,
}

impl Note {
    fn say(words: impl AsRef<str>) -> Self {
        Self { text: text::visible(words.as_ref()).into(), ..Self::default() }
    }

    fn step(words: &str, step: &Step) -> Self {
        let exit = Some(step.exit.to_string()).filter(|_| !step.succeeded());
        let words: Vec<_> = [words].into_iter().chain(exit.as_deref()).filter(|words| !words.is_empty()).collect();
        let step =
            Step { command: text::visible(&step.command).into(), excerpt: plain_output(&step.excerpt), ..step.clone() };
        Self { step: Some(step), ..Self::say(words.join(" · ")) }
    }

    /// For words that hold nothing of a host's output.
    fn plain(words: String) -> Self {
        let note = Self::say(words);
        Self { discreet: Some(note.text.clone()), ..note }
    }

    fn asking(change: u32, words: String) -> Self {
        Self { asks: Some(change), ..Self::plain(words).calling(true) }
    }

    pub fn without_output(&self) -> Option<Self> {
        Some(Self { text: self.discreet.clone()?, step: None, chart: None, ..self.clone() })
    }

    /// A call for help is read without the message above it, so it too must name the cluster.
    fn placed(mut self, session: &Session) -> Self {
        if self.calls_approvers && session.target.is_in_a_cluster() && !self.text.ends_with(session.title()) {
            let title = format!("\n{}", text::visible(session.title()));
            [&mut self.text].into_iter().chain(&mut self.discreet).for_each(|words| words.push_str(&title));
        }
        self
    }

    fn calling(self, calls_approvers: bool) -> Self {
        Self { calls_approvers, ..self }
    }
}

fn plain_output(output: &str) -> String {
    text::visible(&output.replace("\r\n", "\n")).into()
}

/// A session as its journal leaves it, and its whole thread.
pub fn replay(id: &SessionId, journal: &[Record]) -> Option<(Session, Vec<Note>)> {
    let (first, rest) = journal.split_first()?;
    let (mut session, mut thread) = (Session::open(id.clone(), first)?, Vec::new());
    for record in rest {
        let (rank, at) = (repetition(&session, &record.event), record.at);
        if rank == IN_FULL && matches!(record.event, Event::AlertJoined { .. } | Event::Reopened { .. }) {
            let what = if matches!(record.event, Event::Reopened { .. }) {
                "It keeps coming back"
            } else {
                "More alerts have come"
            };
            let words =
                format!("{what}. From here on this thread leaves out their evidence, which `stanch show {id}` has.");
            thread.push(Note { at, ..Note::plain(words) });
        }
        thread.extend(notes(&session, &record.event).into_iter().map(|note| Note {
            at,
            stays_out_of_chat: note.stays_out_of_chat || (rank >= IN_FULL && !note.calls_approvers),
            ..note.placed(&session)
        }));
        session.apply(record);
    }
    Some((session, thread))
}

/// For news of one alert: how many others the thread has told of before it. Twins count once.
fn repetition(session: &Session, event: &Event) -> usize {
    let (cases, reopenings) = (&session.cases, session.reopenings as usize);
    let opening = match event {
        Event::Reopened { .. } => return reopenings + 1,
        Event::Charted { .. } => return reopenings,
        Event::AlertJoined { case } => Some(case),
        Event::Probed { case, .. } | Event::Recalled { case, .. } => cases.get(*case).map(|case| &case.opening),
        Event::AlertResolved { alert, .. } => {
            cases.iter().map(|case| &case.opening).find(|opening| opening.id == *alert)
        }
        _ => None,
    };
    let Some(opening) = opening else { return 0 };
    let before = cases.iter().take_while(|case| case.opening.id != opening.id && !case.opening.is_twin_of(opening));
    session::without_twins(before.enumerate()).take(IN_FULL + 1).count().max(if reopenings >= IN_FULL {
        IN_FULL + 1
    } else {
        0
    })
}

/// `session` is the state just before `event`.
pub fn notes(session: &Session, event: &Event) -> Vec<Note> {
    let plain = |words: String| vec![Note::plain(words)];
    let command =
        |change: &u32| session.change(*change).map_or(String::new(), |change| change.proposal.plan.command.to_string());
    let has_a_firing_twin =
        |of: &CaseOpening| session.cases.iter().any(|case| !case.resolved && case.opening.is_twin_of(of));
    match event {
        Event::Opened { .. }
        | Event::Started(_)
        | Event::ChangeReleased { .. }
        | Event::UndoStarted { .. }
        | Event::Enlisted
        | Event::Finished { .. } => Vec::new(),
        Event::Reopened { case } => {
            let how = if session.knows_alert(&case.id) { "Still firing" } else { "Firing again" };
            vec![
                Note::plain(format!("{how}, so this is open again: {}", case.title))
                    .calling(session.outcome() == Some(Outcome::Fixed)),
            ]
        }
        Event::AlertJoined { case } if has_a_firing_twin(case) => Vec::new(),
        Event::AlertJoined { case } => plain(format!("Another alert on this target: {}", case.title)),
        Event::AlertResolved { alert, doubt } => {
            let how = doubt
                .as_ref()
                .map_or("has resolved".into(), |why| format!("has ended, perhaps with no recovery ({why})"));
            let cases =
                session.cases.iter().filter(|case| case.opening.id == *alert && !has_a_firing_twin(&case.opening));
            cases.map(|case| Note::plain(format!("The alert {how}: {}", case.opening.title))).collect()
        }
        Event::Probed { probes, assessment, .. } => evidence(probes, assessment),

        Event::ModelAnswered { .. } if session.is_yet_to_delegate() => Vec::new(),
        Event::ModelAnswered { turn, .. } if turn.is_an_answer() => {
            vec![Note {
                discreet: Some(format!("The model has answered: `stanch show {}`.", session.id)),
                ..Note::say(&turn.text)
            }]
        }
        Event::ModelAnswered { .. }
        | Event::Repeated { .. }
        | Event::ReportReturned { .. }
        | Event::Charted { chart: None } => Vec::new(),
        Event::Charted { chart: Some(chart) } => {
            let limit = chart.threshold.map(|threshold| format!(" (threshold {threshold})")).unwrap_or_default();
            vec![Note {
                chart: Some(chart.clone()),
                ..Note::say(format!("Chart of {}{limit}", text::clip(&text::one_line(&chart.query), 180)))
            }]
        }
        Event::TranscriptBegun { model, reason, .. } if session.model() != Some(model) => {
            let words = format!("The fallback model `{model}` takes over.");
            vec![Note { discreet: Some(words.clone()), ..Note::say(format!("The model failed: {reason}. {words}")) }]
        }
        Event::TranscriptBegun { reason, .. } => {
            vec![Note::say(format!("The model goes on from a summary: {reason}."))]
        }
        Event::ModelStopped { reason, .. } => {
            let has_findings =
                session.cases.iter().flat_map(|case| &case.assessment).any(|found| !found.findings.is_empty());
            let sequel = if has_findings { " The playbook's findings stand in." } else { "" };
            let note = Note::say(format!("The model stopped: {reason}.{sequel}"));
            // A provider's error can repeat what it was sent.
            vec![Note { discreet: Some(format!("The model stopped.{sequel}")), ..note }]
        }
        Event::Read { reason, step, .. } => vec![Note::step(reason, step)],
        // What follows says why.
        Event::CallRefused { what, .. } if what == "plan" && session.is_planning() => Vec::new(),
        Event::CallRefused { what, reason, .. } => {
            vec![Note::say(format!("Refused the model's call `{what}`: {reason}"))]
        }
        Event::Reported { report, .. } => {
            let evidence: String = report
                .evidence
                .iter()
                .map(|Evidence { step, quote }| {
                    format!(
                        "\n  “{quote}” from `{}`",
                        text::clip(session.steps.get(*step).map_or("", |step| &step.command), 60)
                    )
                })
                .collect();
            let next = report.next.as_ref().map(|next| format!("\nNext: {next}")).unwrap_or_default();
            vec![Note::say(format!("Cause: {}{evidence}{next}", report.cause))]
        }
        Event::Said { by, text, .. } => {
            let said = Note { stays_out_of_chat: true, ..Note::say(format!("{by}: {text}")) };
            // Once is enough: the people in the thread may only be talking to each other.
            let unanswerable = !session.has_model() && session.replies() == 0;
            [said].into_iter().chain(unanswerable.then(|| Note::plain(NO_MODEL.into()))).collect()
        }
        Event::Continued { task, .. } => {
            vec![Note {
                discreet: Some(format!("{} has asked a follow-up.", task.by)),
                ..Note::say(format!("{} asks: {}", task.by, task.text))
            }]
        }
        Event::Planned { steps, .. } => vec![Note::say(progress::planned(session, steps))],
        Event::PlanReturned { reason } => vec![Note::say(format!("The plan goes back to the model once: {reason}."))],
        Event::StepsBegun { steps } => of_steps(session, steps.iter().map(|number| (*number, StepState::Running))),
        Event::StepsEnded { steps } => of_steps(session, steps.iter().copied()),
        Event::PlanSteered { by, steer, .. } => Vec::from_iter(progress::steered(by, steer).map(Note::say)),
        Event::PlanEnded { ending } => {
            Vec::from_iter(session.plan.as_ref().and_then(|plan| progress::plan_ended(plan, ending)).map(Note::say))
        }
        Event::Delegated { call, assignments } => vec![Note::say(progress::delegated(assignments, call.is_some()))],
        Event::HeardFrom { member, word, .. } => {
            Vec::from_iter(session.team.member(member).map(|member| Note::say(progress::heard(member, word))))
        }
        Event::Recalled { recollection: Recollection { memories, telling_steps, repeat, fault, .. }, .. } => {
            let recalled: String = memories.iter().chain(telling_steps).map(|line| format!("\n- {line}")).collect();
            let recalled = (!recalled.is_empty())
                .then(|| Note { stays_out_of_chat: true, ..Note::say(format!("From memory:{recalled}")) });
            let checks = repeat.iter().flat_map(|repeat| &repeat.checks).map(|step| Note::step("As last time", step));
            let fault = fault
                .iter()
                .map(|why| Note::say(format!("This goes on without memory, which could not be read: {why}.")));
            recalled.into_iter().chain(checks).chain(fault).collect()
        }
        // The ending of the change says so.
        Event::InvestigationAsked { .. } => Vec::new(),
        Event::Taught { by, teaching, .. } => {
            let (news, words) = match teaching {
                Teaching::Right => ("Noted that the diagnosis was right", None),
                Teaching::Wrong { cause } => ("Noted that the diagnosis was wrong", cause.as_ref()),
                Teaching::Remember { text } => ("Remembered", Some(text)),
            };
            let words = words.map_or(".".into(), |words| format!(": {words}"));
            vec![Note {
                discreet: Some(format!("{news}, from {by}.")),
                ..Note::say(format!("{news}, from {by}{words}"))
            }]
        }
        Event::Cancelled { by } => plain(format!("{by} has cancelled this session.")),
        Event::TakenOver { by } => plain(format!(
            "{by} has taken over. stanch changes nothing here until `stanch resume --target {}`.",
            session.target
        )),

        Event::HandedBack { by } => plain(format!("{by} has lifted the pause on this target.")),

        Event::Silenced(silence) => plain(format!("Silenced {silence}.")),
        Event::Unsilenced { by } => plain(format!("{by} has lifted the silence.")),

        Event::Proposed(proposal) => match (proposal.gate, &proposal.plan.command) {
            (Gate::Auto, _) => Vec::new(),
            (Gate::Observe, command) => plain(format!("Would run: {command}")),
            (Gate::Approval, command) => {
                // If it lasts this time, the reminder calls them.
                let is_old_news = session.reopenings > 0
                    && (session.has_rejected(&proposal.plan) || was_withdrawn_twice(session, proposal));
                vec![
                    Note::asking(session.changes.len() as u32 + 1, format!("Approval needed: {command}"))
                        .calling(!is_old_news),
                ]
            }
        },
        Event::AutonomyWithdrawn { change, reason } => {
            vec![Note::asking(*change, format!("Approval needed, since {reason}: {}", command(change)))]
        }
        Event::Reminded { change } => {
            vec![Note::plain(format!("Still waiting for approval: {}", command(change))).calling(true)]
        }
        Event::Approved { by, .. } => plain(format!("Approved by {by}.")),
        Event::ChangeHeld { change, reason } => {
            vec![Note::asking(*change, format!("The change is held: {reason}.")).calling(false)]
        }
        Event::ChangeStarted { change, .. }
            if session.change(*change).is_some_and(|change| change.approvals.is_empty()) =>
        {
            plain(format!("Running unasked, as its rule allows: {}", command(change)))
        }
        Event::ChangeStarted { .. } => Vec::new(),
        // Where it did not run, its ending says why.
        Event::ChangeRan { step, .. } if matches!(step.exit, Exit::Unreachable(_) | Exit::Refused(_)) => Vec::new(),
        Event::ChangeRan { step, .. } => vec![Note::step("The change", step)],
        Event::UndoRan { step, .. } => vec![Note::step("The undo", step)],
        Event::Checked { change, step, reading, .. } => match session.change(*change).map(|change| &change.phase) {
            Some(Phase::Verifying(before)) => check(before, step.as_ref(), reading.as_ref()),
            _ => Vec::new(),
        },
        Event::ChangeEnded { ending, .. } => {
            // Whoever approved has gone back to sleep, believing it fixed.
            let fine = matches!(
                ending,
                Ending::Fixed
                    | Ending::Observed
                    | Ending::Rejected { .. }
                    | Ending::Withdrawn
                    | Ending::Silenced { .. }
            ) || (matches!(ending, Ending::CalledOff { .. }) && session.investigated_for.is_some());
            vec![Note {
                discreet: Some(ending.without_output().to_string()),
                ..Note::say(ending.to_string()).calling(!fine)
            }]
        }
    }
}

fn of_steps(session: &Session, steps: impl Iterator<Item = (usize, StepState)>) -> Vec<Note> {
    steps.filter_map(|(number, state)| progress::step(session.plan.as_ref()?, number, state)).map(Note::say).collect()
}

fn was_withdrawn_twice(session: &Session, proposal: &Proposal) -> bool {
    let withdrawn =
        |change: &&Change| change.ending() == Some(&Ending::Withdrawn) && change.proposal.plan.is_like(&proposal.plan);
    session.changes.iter().rev().take(2).filter(withdrawn).count() == 2
}

const NO_MODEL: &str =
    "There is no model to answer here. A reply of `approve`, or `reject` with a reason, still decides.";

fn evidence(probes: &[Probe], assessment: &Assessment) -> Vec<Note> {
    let mut notes = Vec::new();
    for probe in probes {
        let note = match &probe.step.exit {
            Exit::Unreachable(advice) => Note::plain(advice.clone()),
            Exit::Refused(why) => Note::say(format!("The probe {} did not run: {why}", probe.name)),
            _ => Note::step(&probe.name, &probe.step),
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes.extend(assessment.findings.iter().map(|finding| Note::say(format!("Finding: {}", finding.say))));
    notes.extend(assessment.faults.iter().map(|fault| Note::say(format!("In the playbook, {fault}"))));
    notes
}

/// Only what differs from the check before.
fn check(before: &Verification, step: Option<&Step>, reading: Option<&Reading>) -> Vec<Note> {
    let turned = step.filter(|step| step.succeeded() != before.passing_since.is_some());
    let turned = turned.map(|step| match step.exit {
        Exit::Status(0) => Note::step("The check passes", step),
        Exit::Status(_) => Note::step("The check fails again", step),
        _ => Note::step("The check cannot tell", step),
    });
    let read = reading.filter(|reading| before.reading.as_ref() != Some(*reading)).map(|reading| match reading {
        Reading::Cleared => "In Prometheus, the alert's expression has cleared, and its series still report.".into(),
        Reading::Firing { .. } => "Waiting for the alert's expression to clear in Prometheus.".into(),
        Reading::NoSuchRule => "Prometheus has no rule for this alert, so the check alone decides.".into(),
        Reading::Gone => "The alert's series ended with its pod, so the check alone decides.".into(),
        Reading::Unknown(why) => format!("Waiting, since {why}."),
    });
    turned.into_iter().chain(read.map(Note::plain)).collect()
}
