//! What each event adds to a session's thread.

use jiff::Timestamp;

use crate::{
    session::{Ending, Event, Exit, Gate, Phase, Record, Session, SessionId, Step},
    text,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub at: Timestamp,
    pub text: String,
    /// The command that it is about, with what that printed.
    pub step: Option<Step>,
    /// Editing a message wakes nobody, so this is said with a mention.
    pub calls_approvers: bool,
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
        thread.extend(notes(&session, &record.event).into_iter().map(|note| Note { at: record.at, ..note }));
        session.apply(record);
    }
    Some((session, thread))
}

/// `session` is the state just before `event`.
fn notes(session: &Session, event: &Event) -> Vec<Note> {
    let one = |words: String| vec![Note::say(words)];
    match event {
        Event::Opened { .. } | Event::Started(_) | Event::ChangeReleased { .. } | Event::Finished { .. } => Vec::new(),
        Event::ChangeStarted { .. } | Event::UndoStarted { .. } => Vec::new(),
        Event::Reopened { case } => {
            vec![Note::say(format!("Still firing after the fix, so this is open again: {}", case.title)).calling(true)]
        }
        Event::AlertJoined { case } => one(format!("Another alert on this target: {}", case.title)),
        Event::AlertResolved { alert } => {
            let cases = session.cases.iter().filter(|case| case.opening.id == *alert);
            cases.map(|case| Note::say(format!("The alert has resolved: {}", case.opening.title))).collect()
        }
        Event::Probed { probes, assessment, .. } => {
            let mut notes = Vec::new();
            for probe in probes {
                let note = match &probe.step.exit {
                    Exit::Unreachable(advice) => Note::say(advice),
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
        Event::ModelAnswered { turn, .. } if turn.calls.is_empty() => one(turn.text.clone()),
        Event::ModelAnswered { .. } => Vec::new(),
        Event::ModelStopped { reason } => {
            one(format!("The model stopped: {reason}. The playbook's findings stand in."))
        }
        Event::Read { reason, step, .. } => vec![Note::step(reason, step)],
        Event::CallRefused { what, reason, .. } => one(format!("Refused the model's call `{what}`: {reason}")),
        Event::Reported { report, .. } => {
            let evidence = report.evidence.iter().map(|line| format!("\n  “{line}”"));
            one([format!("Cause: {}", report.cause)]
                .into_iter()
                .chain(evidence)
                .chain(report.next.iter().map(|next| format!("\nNext: {next}")))
                .collect())
        }
        Event::Proposed(proposal) => {
            let lead = match proposal.gate {
                Gate::Observe => "Would run",
                Gate::Approval => "Approval needed",
                Gate::Auto => "Running unasked, as its rule allows",
            };
            vec![Note::say(format!("{lead}: {}", proposal.plan.command)).calling(proposal.gate == Gate::Approval)]
        }
        Event::Approved { by, .. } => one(format!("Approved by {by}.")),
        Event::ChangeHeld { reason, .. } => one(format!("The change is held: {reason}.")),
        // Where it did not run, its ending says why.
        Event::ChangeRan { step, .. } if matches!(step.exit, Exit::Unreachable(_) | Exit::Refused(_)) => Vec::new(),
        Event::ChangeRan { step, .. } => vec![Note::step("The change", step)],
        Event::UndoRan { step, .. } => vec![Note::step("The undo", step)],
        Event::Checked { change, step } => {
            let was_passing =
                |phase: &Phase| matches!(phase, Phase::Verifying(verification) if verification.passing_since.is_some());
            let turned = session.change(*change).is_some_and(|change| was_passing(&change.phase) != step.succeeded());
            turned
                .then(|| Note::step(if step.succeeded() { "The check passes" } else { "The check fails again" }, step))
                .into_iter()
                .collect()
        }
        Event::ChangeEnded { ending, .. } => {
            // Whoever approved has gone back to sleep, believing it fixed.
            let fine = matches!(ending, Ending::Fixed | Ending::Observed | Ending::Rejected { .. } | Ending::Withdrawn);
            vec![Note::say(ending.to_string()).calling(!fine)]
        }
    }
}
