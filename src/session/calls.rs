//! What a tool call from the model asks for, and whether it may.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Call, Event, Proposal, Proposer, Report, Session};
use crate::{
    catalog::{DEFAULT_SETTLE, Draft, Plan, Site},
    policy::{Level, Redactor},
    text,
};

/// More in one turn is a model that has lost its way.
const MAX_CALLS: usize = 16;
const MAX_SENTENCE: usize = 600;
const MAX_EVIDENCE: usize = 5;

pub enum Intent {
    Read {
        command: String,
        reason: String,
    },
    /// It needs no I/O, only this in the journal.
    Record(Box<Event>),
}

#[derive(Deserialize)]
struct Execute {
    command: String,
    reason: Option<String>,
    verify: Option<String>,
    undo: Option<String>,
}

#[derive(Deserialize)]
struct RunRemedy {
    name: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct GiveReport {
    cause: String,
    #[serde(default)]
    evidence: Value,
    next: Option<String>,
}

fn arguments<T: DeserializeOwned>(call: &Call) -> Result<T, String> {
    serde_json::from_str(&call.arguments).map_err(|error| format!("its arguments are wrong: {error}"))
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !["", "none", "n/a", "null"].contains(&text.trim().to_lowercase().as_str()))
}

impl Session {
    pub fn intent(&self, index: usize, call: &Call, site: &Site, redactor: &Redactor) -> Intent {
        let shown = |words: &str| text::clip(&text::one_line(&redactor.redact(words)), MAX_SENTENCE).into_owned();
        let record = |event| Intent::Record(Box::new(event));
        let intent = match call.name.as_str() {
            _ if index >= MAX_CALLS => Err(format!("one turn may make at most {MAX_CALLS} calls")),
            "ssh_execute" => arguments(call).and_then(|Execute { command, reason, verify, undo }| {
                let reason = shown(&reason.unwrap_or_default());
                let judged = site.judge(&command);
                let draft = Draft { run: command, verify: given(verify), undo: given(undo), settle: DEFAULT_SETTLE };
                match judged.verdict.level {
                    Level::Allow => Ok(Intent::Read { command: judged.command, reason }),
                    Level::Ask | Level::Deny => {
                        self.model_proposal(index, site.plan(&draft)?, reason, None).map(Event::Proposed).map(record)
                    }
                }
            }),
            "run_remedy" => arguments(call).and_then(|RunRemedy { name, reason }| {
                let (case, plan) = self.remedy(&name)?;
                let reason = shown(&reason.unwrap_or_default());
                self.model_proposal(index, plan.clone(), reason, Some((case, name))).map(Event::Proposed).map(record)
            }),
            "report" => arguments(call).and_then(|GiveReport { cause, evidence, next }| {
                let lines = evidence.as_array().map_or(std::slice::from_ref(&evidence), Vec::as_slice);
                // A quote that the model was never shown is invented, and is not passed on as evidence.
                let real = lines
                    .iter()
                    .filter_map(Value::as_str)
                    .take(MAX_CALLS)
                    .filter(|line| self.conversation.was_shown(line));
                let evidence = real.take(MAX_EVIDENCE).map(shown).collect();
                let report = Report { cause: shown(&cause), evidence, next: given(next).as_deref().map(shown) };
                if report.cause.is_empty() {
                    Err("`cause` is empty".into())
                } else {
                    Ok(record(Event::Reported { call: index, report }))
                }
            }),
            _ => Err("there is no such tool; use ssh_execute, run_remedy or report".into()),
        };
        intent.unwrap_or_else(|reason| {
            let what = arguments::<Execute>(call).map_or(call.name.clone(), |execute| execute.command);
            record(Event::CallRefused { call: index, what: shown(&what), reason: shown(&reason) })
        })
    }

    /// Alerts of one kind offer remedies of one name. The first that has not been proposed is meant.
    fn remedy(&self, name: &str) -> Result<(usize, &Plan), String> {
        let remedies = self.cases.iter().enumerate().filter(|(_, case)| !case.resolved).flat_map(|(index, case)| {
            case.assessment
                .iter()
                .flat_map(move |assessment| assessment.remedies.iter().map(move |(name, plan)| (index, name, plan)))
        });
        let named = remedies.clone().filter(|(_, known, _)| *known == name);
        let best = named.min_by_key(|(_, _, plan)| {
            self.current_changes().iter().any(|change| change.proposal.plan.command == plan.command)
        });
        best.map(|(case, _, plan)| (case, plan)).ok_or_else(|| {
            format!("there is no remedy `{name}`; {}", text::suggest(name, remedies.map(|(_, name, _)| name.as_str())))
        })
    }

    fn model_proposal(
        &self,
        call: usize,
        plan: Plan,
        reason: String,
        remedy: Option<(usize, String)>,
    ) -> Result<Proposal, String> {
        if self.active_change().is_some() {
            return Err("another change is under way; propose this one when you are told its result".into());
        }
        if reason.is_empty() {
            return Err("a change needs a `reason`, for the person who approves it".into());
        }
        // Trying again makes sense only when some other change has been made since.
        for earlier in self.current_changes().iter().rev() {
            match earlier.ending() {
                Some(ending) if earlier.proposal.plan.command == plan.command => {
                    return Err(format!("this change was already proposed. {ending}"));
                }
                _ if earlier.started_at.is_some() => break,
                _ => {}
            }
        }
        Ok(self.proposal(plan, reason, Proposer::Model { call }, remedy))
    }
}
