//! What a tool call from the model asks for, and whether it may.

use std::fmt;

use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{Call, Case, Change, Ending, Event, Exit, Outcome, Proposal, Proposer, Session, Task, TaskPlan};
use crate::{
    catalog::{
        Operation, Place, Plan, Site,
        operation::{McpCall, Query, maybe_in_quotes},
    },
    output::Analysis,
    policy::Redactor,
    text,
};

/// More in one turn is a model that has lost its way.
const MAX_CALLS: usize = 16;
const MAX_SENTENCE: usize = 600;

pub enum Intent {
    Read {
        read: Read,
        reason: String,
    },
    /// Once it is prepared, [`Session::propose`] gives the event.
    Change(Box<Wish>),
    /// It needs no I/O, only this in the journal.
    Record(Box<Event>),
}

pub enum Read {
    Run(Operation),
    Analyze(Analysis),
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(operation) => operation.fmt(f),
            Self::Analyze(analysis) => analysis.fmt(f),
        }
    }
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
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    alert: Option<usize>,
    /// A plan reads this. It is none of the tool's own.
    #[serde(default, rename = "item")]
    _item: IgnoredAny,
}

#[derive(Deserialize)]
struct RunRemedy {
    name: String,
    reason: Option<String>,
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    alert: Option<usize>,
}

#[derive(Deserialize)]
struct Mcp {
    tool: String,
    #[serde(default)]
    arguments: Value,
}

/// An argument that is null or empty counts as absent.
pub(super) fn arguments<T: DeserializeOwned>(call: &Call) -> Result<T, String> {
    let mut given = object_in(call.arguments.clone().into())?;
    given.retain(|_, value| !value.is_null() && *value != "");
    serde_path_to_error::deserialize(Value::Object(given)).map_err(|error| format!("its arguments are wrong: {error}"))
}

/// Models give an object as JSON in a string, sometimes twice over, and nothing for an empty one.
fn object_in(value: Value) -> Result<Map<String, Value>, String> {
    match value {
        Value::Object(object) => Ok(object),
        Value::Null => Ok(Map::new()),
        Value::String(json) if json.trim().is_empty() => Ok(Map::new()),
        Value::String(json) => object_in(
            serde_json::from_str(&json)
                .map_err(|error| format!("its arguments are wrong, since they are not JSON: {error}"))?,
        ),
        _ => Err("its arguments are wrong: they must be a JSON object".into()),
    }
}

fn mcp_call(call: &Call) -> Result<McpCall, String> {
    let Mcp { tool, arguments } = arguments(call)?;
    let (server, tool) = tool.split_once('.').ok_or("write `tool` as SERVER.TOOL")?;
    Ok(McpCall { server: server.into(), tool: tool.into(), arguments: object_in(arguments)? })
}

pub(super) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !["", "none", "n/a", "null"].contains(&text.trim().to_lowercase().as_str()))
}

fn fit_to_show(words: &str, redactor: &Redactor) -> String {
    text::clip(&text::one_line(&redactor.redact(words)), MAX_SENTENCE).into_owned()
}

fn refusal(index: usize, call: &Call, reason: &str, redactor: &Redactor) -> Event {
    let what = arguments::<Execute>(call).map_or(call.name.clone(), |execute| execute.command);
    Event::CallRefused { call: index, what: fit_to_show(&what, redactor), reason: fit_to_show(reason, redactor) }
}

fn step(call: &Call, site: &Site, session: &Session) -> Result<Intent, String> {
    let StepCall { namespace, own, reason, verify, undo, alert, .. } = arguments(call)?;
    let command = match (call.name.as_str(), site.place) {
        ("ssh_execute", _) => Operation::Shell(arguments::<Execute>(call)?.command),
        ("mcp_describe", _) => Operation::Query(Query::McpTool { tool: arguments::<Mcp>(call)?.tool }),
        ("mcp_call", _) => Operation::Mcp(mcp_call(call)?),
        (_, Place::Cluster(object, _)) if given(namespace).is_some_and(|named| named != object.namespace) => {
            return Err("a session cannot leave its target's namespace".into());
        }
        _ => Task::aim(session.task.as_ref(), Operation::from_tool(&call.name, own)?),
    };
    let reason = fit_to_show(&reason.unwrap_or_default(), site.redactor);
    match site.read(&command) {
        Ok(command) => return Ok(Intent::Read { read: Read::Run(command), reason }),
        Err(why) if session.only_reads() => return Err(format!("a team only reads, and {why}")),
        Err(_) => {}
    }
    // An action's check and undo are derived.
    let beside = |text| {
        given(text)
            .filter(|_| matches!(command, Operation::Shell(_) | Operation::Exec(_)))
            .map(|text| command.alongside(text))
    };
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

    /// Of a call that the model made in another session.
    pub fn intent_of_step(&self, call: &Call, site: &Site) -> Result<Intent, String> {
        let is_offered = self.step_tools(site.config).contains(&call.name.as_str());
        if is_offered { step(call, site, self) } else { Err("there is no such tool".into()) }
    }

    pub fn intent(&self, index: usize, call: &Call, site: &Site) -> Intent {
        let shown = |words: &str| fit_to_show(words, site.redactor);
        let steps = self.step_tools(site.config);
        let record = |event| Intent::Record(Box::new(event));
        let intent = match call.name.as_str() {
            _ if index >= MAX_CALLS => Err(format!("one turn may make at most {MAX_CALLS} calls")),
            _ if let Some(why) = self.against_the_plan(call) => Err(why),
            name if steps.contains(&name) => step(call, site, self),
            "plan" if self.plan.is_some() => self.take_plan(index, call, shown).map(record),
            "delegate" if self.leads() => self.take_delegation(index, call, shown).map(record),
            "report" if self.is_yet_to_delegate() || self.awaits_its_team() => {
                Err("the team has not reported yet".into())
            }
            "run_remedy" => arguments(call).and_then(|RunRemedy { name, reason, alert }| {
                let (case, plan) = self.remedy(&name, alert)?;
                let reason = shown(&reason.unwrap_or_default());
                self.model_proposal(index, plan.clone(), reason, case, Some(name)).map(Event::Proposed).map(record)
            }),
            "analyze_output" => arguments::<StepCall>(call).and_then(|StepCall { own, reason, .. }| {
                let analysis: Analysis =
                    serde_json::from_value(own.into()).map_err(|error| format!("its arguments are wrong: {error}"))?;
                self.steps.get(analysis.step).ok_or_else(|| {
                    format!("there is no step {}; there are {}", analysis.step, self.steps.all().len())
                })?;
                Ok(Intent::Read { read: Read::Analyze(analysis), reason: shown(&reason.unwrap_or_default()) })
            }),
            "report" => arguments(call).and_then(|written| self.report(index, written, shown)).map(record),
            _ => Err(format!("there is no such tool; use {}", self.tool_names(site.config).join(", "))),
        };
        let intent = intent.and_then(|intent| match &intent {
            Intent::Read { .. } if self.conversation.overstayed().is_some() => Err("that was the last turn".into()),
            Intent::Read { read, .. } => {
                Ok(self.made_before(read, site).map_or(intent, |step| record(Event::Repeated { call: index, step })))
            }
            Intent::Change(_) | Intent::Record(_) => Ok(intent),
        });
        intent.unwrap_or_else(|reason| record(refusal(index, call, &reason, site.redactor)))
    }

    /// The number of a step that made the same read, if it ran to its end and nothing has happened since.
    fn made_before(&self, read: &Read, site: &Site) -> Option<usize> {
        let (command, is_changing) =
            (read.to_string(), self.active_change().is_some_and(|change| change.started_at.is_some()));
        // Two reads that differ only in a secret are stored alike.
        let is_exact = site.redactor.redact(&command) == command;
        let same =
            self.steps.fresh().rfind(|(_, step)| step.command == command && matches!(step.exit, Exit::Status(_)));
        same.filter(|_| is_exact && !is_changing).map(|(number, _)| number)
    }

    /// The case that a change is for: the one numbered `alert`, or else the only one of `candidates` that it can mean.
    fn meant<'a>(
        &self,
        alert: Option<usize>,
        candidates: impl Iterator<Item = (usize, &'a Case)>,
    ) -> Result<usize, String> {
        let (tasks, candidates): (Vec<_>, Vec<_>) = candidates.partition(|(_, case)| case.is_a_task());
        let unfixed: Vec<_> =
            candidates.iter().filter(|(index, _)| self.outcome_of(*index) != Outcome::Fixed).collect();
        // What a person asked for proves nothing about an alert, unless the model names that alert.
        if let Some((task, _)) =
            tasks.first().filter(|_| alert.is_none() || unfixed.is_empty() || self.silence.is_some())
        {
            return Ok(*task);
        }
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
        if self.plan.as_ref().is_some_and(TaskPlan::rest_was_skipped) {
            return Err("the rest of the plan was skipped".into());
        }
        if reason.is_empty() {
            return Err("a change needs a `reason`, for the person who approves it".into());
        }
        if self.has_a_stricter_rule() && !self.cases.get(case).is_some_and(Case::is_a_task) {
            return Err("this alert's rule is stricter than a task, so a follow-up may not act on the alert".into());
        }
        // Trying again makes sense only when some other change has been made since.
        // Or when a person has asked for another try at a plan's step.
        let retried = self.plan.as_ref().map_or(0, |_| self.tried_afresh_after);
        let stands = |change: &&Change| !self.is_bygone(change) && change.number as usize > retried;
        for earlier in self.current_changes().iter().rev().filter(stands) {
            match earlier.ending() {
                // The playbook no longer stands behind it, but the model may still ask in its own name.
                Some(Ending::CalledOff { .. }) if remedy.is_none() && earlier.proposal.remedy.is_some() => {}
                Some(Ending::CalledOff { .. }) if earlier.proposal.by == Proposer::Memory => {}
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
