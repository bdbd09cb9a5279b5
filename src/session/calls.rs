//! What a tool call from the model asks for, and whether it may.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Call, Case, Ending, Event, Outcome, Proposal, Proposer, Report, Session, toolbox};
use crate::{
    catalog::{Operation, Place, Plan, Site},
    policy::Redactor,
    text,
};

/// More in one turn is a model that has lost its way.
const MAX_CALLS: usize = 16;
const MAX_SENTENCE: usize = 600;
const MAX_EVIDENCE: usize = 5;

pub enum Intent {
    Read {
        command: Operation,
        reason: String,
    },
    /// Once it is prepared, [`Session::propose`] gives the event.
    Change(Box<Wish>),
    /// It needs no I/O, only this in the journal.
    Record(Box<Event>),
}

/// A change as the model asked for it.
pub struct Wish {
    pub draft: Plan,
    reason: String,
    alert: Option<usize>,
}

#[derive(Deserialize)]
struct Execute {
    command: String,
}

/// What any step may come with, and the tool's own arguments.
#[derive(Deserialize)]
struct StepCall {
    namespace: Option<String>,
    #[serde(flatten)]
    own: Map<String, Value>,
    reason: Option<String>,
    verify: Option<String>,
    undo: Option<String>,
    alert: Option<usize>,
}

#[derive(Deserialize)]
struct RunRemedy {
    name: String,
    reason: Option<String>,
    alert: Option<usize>,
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

fn fit_to_show(words: &str, redactor: &Redactor) -> String {
    text::clip(&text::one_line(&redactor.redact(words)), MAX_SENTENCE).into_owned()
}

fn refusal(index: usize, call: &Call, reason: &str, redactor: &Redactor) -> Event {
    let what = arguments::<Execute>(call).map_or(call.name.clone(), |execute| execute.command);
    Event::CallRefused { call: index, what: fit_to_show(&what, redactor), reason: fit_to_show(reason, redactor) }
}

fn step(call: &Call, site: &Site) -> Result<Intent, String> {
    let StepCall { namespace, own, reason, verify, undo, alert } = arguments(call)?;
    let command = match site.place {
        Place::Host(..) | Place::Nowhere => Operation::Shell(arguments::<Execute>(call)?.command),
        Place::Cluster(object, _) if given(namespace).is_some_and(|named| named != object.namespace) => {
            return Err("a session cannot leave its target's namespace".into());
        }
        Place::Cluster(..) => Operation::from_tool(&call.name, own)?,
    };
    let reason = fit_to_show(&reason.unwrap_or_default(), site.redactor);
    if let Ok(command) = site.read(&command) {
        return Ok(Intent::Read { command, reason });
    }
    // An action's check and undo are derived.
    let beside =
        |text| given(text).filter(|_| !matches!(command, Operation::Action(_))).map(|text| command.alongside(text));
    let draft = site.plan(&Plan::new(command.clone(), beside(verify), beside(undo), site.settle()))?;
    Ok(Intent::Change(Box::new(Wish { draft, reason, alert })))
}

impl Session {
    pub fn propose(
        &self,
        index: usize,
        call: &Call,
        wish: &Wish,
        prepared: Result<Plan, String>,
        redactor: &Redactor,
    ) -> Event {
        let proposal = prepared.and_then(|plan| {
            let case = self.meant(wish.alert, self.distinct().filter(|(_, case)| case.assessment.is_some()))?;
            self.model_proposal(index, plan, wish.reason.clone(), case, None)
        });
        proposal.map_or_else(|reason| refusal(index, call, &reason, redactor), Event::Proposed)
    }

    pub fn intent(&self, index: usize, call: &Call, site: &Site) -> Intent {
        let shown = |words: &str| fit_to_show(words, site.redactor);
        let steps = toolbox::steps_for(&self.target);
        let record = |event| Intent::Record(Box::new(event));
        let intent = match call.name.as_str() {
            _ if index >= MAX_CALLS => Err(format!("one turn may make at most {MAX_CALLS} calls")),
            name if steps.contains(&name) => step(call, site),
            "run_remedy" => arguments(call).and_then(|RunRemedy { name, reason, alert }| {
                let (case, plan) = self.remedy(&name, alert)?;
                let reason = shown(&reason.unwrap_or_default());
                self.model_proposal(index, plan.clone(), reason, case, Some(name)).map(Event::Proposed).map(record)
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
            _ => Err(format!("there is no such tool; use {}, run_remedy or report", steps.join(", "))),
        };
        intent.unwrap_or_else(|reason| record(refusal(index, call, &reason, site.redactor)))
    }

    /// The case that a change is for: the one numbered `alert`, or else the only one of `candidates` that it can mean.
    fn meant<'a>(
        &self,
        alert: Option<usize>,
        candidates: impl Iterator<Item = (usize, &'a Case)>,
    ) -> Result<usize, String> {
        let candidates: Vec<_> = candidates.collect();
        let unfixed: Vec<_> =
            candidates.iter().filter(|(index, _)| self.outcome_of(*index) != Outcome::Fixed).collect();
        let meant = match (alert, unfixed.as_slice()) {
            _ if candidates.len() == 1 => candidates.first(),
            (Some(number), _) => candidates.iter().find(|(index, _)| index + 1 == number),
            (None, [only]) => Some(*only),
            (None, _) => None,
        };
        let numbers = || candidates.iter().map(|(index, _)| (index + 1).to_string()).collect::<Vec<_>>().join(", ");
        meant
            .map(|(index, _)| *index)
            .ok_or_else(|| format!("say which alert this change is for, with `alert`: one of {}", numbers()))
    }

    fn remedy(&self, name: &str, alert: Option<usize>) -> Result<(usize, &Plan), String> {
        let remedies =
            || self.firing().flat_map(|(_, case)| &case.assessment).flat_map(|assessment| &assessment.remedies);
        let unknown = || {
            format!("there is no remedy `{name}`; {}", text::suggest(name, remedies().map(|(name, _)| name.as_str())))
        };
        let plan_of = |index: usize| self.cases.get(index)?.assessment.as_ref()?.remedies.get(name);
        let offering = self.distinct().filter(|(index, _)| plan_of(*index).is_some());
        let (first, _) = offering.clone().next().ok_or_else(unknown)?;
        let all_alike = offering.clone().all(|(index, _)| plan_of(index) == plan_of(first));
        let index = if all_alike { first } else { self.meant(alert, offering)? };
        Ok((index, plan_of(index).ok_or_else(unknown)?))
    }

    fn model_proposal(
        &self,
        call: usize,
        plan: Plan,
        reason: String,
        case: usize,
        remedy: Option<String>,
    ) -> Result<Box<Proposal>, String> {
        if self.active_change().is_some() {
            return Err("another change is under way; a person can reject it, and you will be told its result".into());
        }
        if reason.is_empty() {
            return Err("a change needs a `reason`, for the person who approves it".into());
        }
        // Trying again makes sense only when some other change has been made since.
        for earlier in self.current_changes().iter().rev() {
            match earlier.ending() {
                // The playbook no longer stands behind it, but the model may still ask in its own name.
                Some(Ending::CalledOff { .. }) if remedy.is_none() && earlier.proposal.remedy.is_some() => {}
                Some(ending) if earlier.proposal.plan.is_like(&plan) => {
                    return Err(format!("this change was already proposed. {ending}"));
                }
                _ if earlier.started_at.is_some() => break,
                _ => {}
            }
        }
        Ok(self.proposal(plan, reason, Proposer::Model { call }, case, remedy).into())
    }
}
