//! A session's one message: its state, the cause, and what is asked of the reader.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::progress;
use crate::{
    alert::Target,
    catalog::{Assessment, Config},
    period::Period,
    session::{
        ApprovalId, Case, Change, Ending, Exit, Outcome, Phase, Proposer, Report, Seen, Session, SessionId, State,
        without_twins,
    },
    text,
};

const MAX_CAUSE: usize = 700;
const MAX_OTHER_ALERTS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    pub session: SessionId,
    /// Its page in the console, where `public_url` says how to reach that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    pub tone: Tone,
    pub title: String,
    pub status: String,
    pub cause: Option<String>,
    pub quote: Option<String>,
    pub rows: Vec<Row>,
    pub ask: Option<Ask>,
    /// A change that needs no more approval, and has not started; it can still be rejected.
    pub held: Option<ApprovalId>,
    pub can_take_over: bool,
    /// A fix from memory waits, and the model could look instead.
    pub can_investigate: bool,
    /// It has ended with a diagnosis that nobody has called right or wrong.
    pub can_judge: bool,
    /// The last session for the same alert on this target, and its page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_time: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_time_link: Option<String>,
    /// For how long its button would silence the alerts.
    pub can_silence: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    NeedsYou,
    Working,
    Good,
    Quiet,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub label: String,
    /// Whole, with nothing in it hidden from the eye.
    pub command: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ask {
    pub id: ApprovalId,
    /// How many more of `approvers` must say yes.
    pub needs: usize,
    pub approvers: Vec<String>,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl Tone {
    pub fn icon(self) -> &'static str {
        match self {
            Self::NeedsYou => "🔴",
            Self::Working => "🟡",
            Self::Good => "🟢",
            Self::Quiet => "⚪",
        }
    }
}

impl Row {
    fn text(label: &str, words: &str) -> Self {
        Self { label: label.into(), command: None, text: text::clip(&text::visible(words), MAX_CAUSE).into() }
    }

    fn command(label: &str, command: &impl ToString, text: String) -> Self {
        Self { label: label.into(), command: Some(text::visible(&command.to_string()).into()), text }
    }
}

impl Card {
    pub fn of(session: &Session, config: &Config) -> Self {
        let case = session.leading_case();
        let finding = case.and_then(|case| case.assessment.as_ref()).and_then(Assessment::leading);
        let change = session.current_changes().last();
        // A report may be about another alert than a change that came after it, or that a finding chose.
        let stands = change.is_none_or(|change| {
            session.conversation.reported_with == Some(change.number)
                || (change.ending().is_some() && change.proposal.by != Proposer::Finding)
        });
        let report = session.conversation.report.as_ref().filter(|_| stands);
        let model_reason = change
            .filter(|change| {
                change.proposal.by != Proposer::Finding
                    && !(change.proposal.by == Proposer::Memory && session.investigated_for.is_some())
            })
            .map(|change| &change.proposal.reason);
        let annotation = case.and_then(|case| {
            ["summary", "description"].iter().find_map(|name| case.opening.alert.annotations.get(*name))
        });
        let answer =
            session.conversation.answer.as_ref().filter(|_| session.asked_by().is_some() && session.end.is_some());
        let report = report.filter(|_| answer.is_none());
        let cause = (answer.or(report.map(|report| &report.cause)))
            .or(case.and_then(|case| case.unreachable.as_ref()))
            .or(finding.map(|finding| &finding.say))
            .or(model_reason);
        let quote = report.map_or(finding.and_then(|finding| finding.quote.as_ref()), |report| {
            report.evidence.first().map(|first| &first.quote)
        });

        let mut rows = Vec::new();
        rows.extend(session.asked_by().map(|name| Row::text("Asked", &format!("by {name}"))));
        rows.extend(report.map(confidence));
        rows.extend(annotation.filter(|_| cause.is_none()).map(|summary| Row::text("Alert", summary)));
        rows.extend(
            model_reason
                .filter(|reason| Some(*reason) != cause && session.end.is_none())
                .map(|reason| Row::text("Why", reason)),
        );
        rows.extend(change.into_iter().flat_map(|change| change_rows(change, change.ending())));
        let next = report.map_or(finding.and_then(|finding| finding.next.as_ref()), |report| report.next.as_ref());
        rows.extend(next.filter(|_| session.end.is_some()).map(|next| Row::text("Next", next)));
        rows.extend(
            session.conversation.stopped.iter().map(|stop| Row::text("Model", &format!("Stopped: {}.", stop.reason))),
        );
        let last_words = session
            .conversation
            .last_words
            .as_ref()
            .filter(|_| cause.is_none() && session.conversation.stopped.is_some());
        rows.extend(last_words.map(|words| Row::text("It last said", words)));
        rows.extend(standing_rows(session));
        rows.extend(session.judgement.iter().map(|judgement| Row::text("Judged", &judgement.to_string())));
        rows.extend(team_rows(session));
        rows.extend(other_alerts(session));

        let nothing_found = (cause.is_none()
            && session.silence.is_none()
            && session.outcome() == Some(Outcome::Diagnosed))
        .then(|| if session.conversation.stopped.is_some() { COULD_NOT_TELL } else { NOTHING_FOUND }.to_owned());
        let shown = |words: &String| text::clip(&text::visible(words), MAX_CAUSE).into_owned();
        let (tone, status) = status(session);
        let link = |id: &SessionId| config.public_url.as_ref().map(|_| config.console_url(&format!("sessions/{id}")));
        let last_time = seen(session).and_then(|seen| seen.session.clone()).filter(|last| *last != session.id);
        Self {
            session: session.id.clone(),
            link: link(&session.id),
            tone,
            title: text::visible(session.title()).into(),
            status: if nothing_found.is_some() { "no cause found".into() } else { status.into() },
            cause: cause.map(shown).or(nothing_found),
            quote: quote.map(shown),
            rows,
            held: change
                .filter(|change| matches!(change.phase, Phase::Held(_)))
                .map(|change| session.approval_id(change)),
            can_investigate: session.can_be_investigated(),
            can_judge: config.memory.size > 0
                && session.end.is_some()
                && session.can_be_judged()
                && session.judgement.is_none(),
            last_time_link: last_time.as_ref().and_then(link),
            last_time,
            can_take_over: session.end.is_none() && session.taken_over_by.is_none() && session.target != Target::None,
            can_silence: (session.silence.is_none()
                && session.asked_by().is_none()
                && session.outcome() != Some(Outcome::Fixed))
            .then_some(config.silence_for),
            ask: session.pending_approval().map(|change| Ask {
                id: session.approval_id(change),
                needs: session.approvals_needed(change),
                approvers: session
                    .approvers(config)
                    .into_iter()
                    .map(String::from)
                    .filter(|name| !change.approvals.contains(name))
                    .collect(),
                expires_at: change.expires_at,
            }),
        }
    }

    /// For a target whose output is kept from chat. A finding or a model's words could repeat it, so they go too.
    pub fn without_output(session: &Session, config: &Config) -> Self {
        let change = session.current_changes().last();
        let ending = change.and_then(Change::ending).map(Ending::without_output);
        let rows = change
            .into_iter()
            .flat_map(|change| change_rows(change, ending.as_ref()))
            .chain(standing_rows(session))
            .collect();
        let cause = format!("This target's output is kept out of chat. `stanch show {}` has the evidence.", session.id);
        Self { cause: Some(cause), quote: None, rows, ..Self::of(session, config) }
    }
}

fn seen(session: &Session) -> Option<&Seen> {
    session.leading_case()?.recollection.as_ref()?.seen.as_ref()
}

/// What holds for the session as a whole. None of it quotes the target.
fn standing_rows(session: &Session) -> impl Iterator<Item = Row> {
    let taken_over = session
        .taken_over_by
        .iter()
        .map(|name| Row::text("Taken over", &format!("by {name}, who paused changes on this target")));
    let silenced = session.silence.iter().map(|silence| Row::text("Silenced", &silence.to_string()));
    let reopened =
        (session.reopenings > 0).then(|| Row::text("Reopened", &text::count(session.reopenings as usize, "time")));
    let cancelled = session.cancelled_by.iter().map(|name| Row::text("Cancelled", &format!("by {name}")));
    let plan = session.plan.iter().filter_map(progress::plan_standing).map(|words| Row::text("Plan", &words));
    let seen = seen(session).map(|seen| {
        let last = seen.session.as_ref().filter(|last| **last != session.id).map(|id| format!(" (session {id})"));
        Row::text("Seen", &format!("{seen}{}", last.unwrap_or_default()))
    });
    let offer = session.earned_offer().map(|id| {
        Row::text("Offer", &format!("This fix keeps working, and has earned a playbook: `stanch memory offer {id}`"))
    });
    plan.chain(seen).chain(offer).chain(taken_over).chain(cancelled).chain(silenced).chain(reopened)
}

/// Code names those that failed, whatever the lead says.
fn team_rows(session: &Session) -> Vec<Row> {
    let (team, all) = (&session.team, session.team.members.len());
    let failed: Vec<_> = team.failures().map(|(target, _)| target.short()).collect();
    let reported = format!("{} of {all} reported", all - team.awaited().count() - failed.len());
    let failed = (!failed.is_empty()).then(|| Row::text("Failed", &failed.join(", ")));
    (all > 0).then(|| Row::text("Team", &reported)).into_iter().chain(failed).collect()
}

fn confidence(report: &Report) -> Row {
    let basis = if report.evidence.is_empty() {
        "nothing in it was checked against the output".into()
    } else {
        format!("{} checked against the output", text::count(report.evidence.len(), "quote"))
    };
    let confidence = report.confidence.map_or("not stated".into(), |confidence| confidence.to_string());
    Row::text("Confidence", &format!("{confidence}; {basis}"))
}

const COULD_NOT_TELL: &str = "The model could not tell in time. The thread shows what it looked at.";
const NOTHING_FOUND: &str =
    "The playbook found no cause that it knows. The thread shows what its probes saw, and any that failed.";

fn change_rows(change: &Change, ending: Option<&Ending>) -> Vec<Row> {
    let (plan, hold) = (&change.proposal.plan, change.proposal.hold);
    let label = match (&change.phase, change.started_at) {
        (Phase::Ended(Ending::Observed), _) => "Would run",
        (Phase::Running, _) => "Running",
        (Phase::Ended(Ending::NotRun { .. }), _) | (_, None) => "Proposed",
        (_, Some(_)) => "Ran",
    };
    let exit =
        change.result.as_ref().filter(|step| matches!(step.exit, Exit::Status(1..))).map(|step| step.exit.to_string());
    let mut rows = vec![Row::command(label, &plan.command, exit.unwrap_or_default())];
    if !plan.preview.is_empty() {
        rows.push(Row::command("Fields", &plan.preview.join("\n"), String::new()));
    }
    rows.extend(plan.warnings.iter().map(|warning| Row::text("Warning", warning)));
    let holding = if hold.0.is_zero() { String::new() } else { format!(", and keep passing for {hold}") };
    let and_prometheus =
        if change.proposal.prometheus_lag.is_some() { "; then the alert must clear in Prometheus" } else { "" };
    match &plan.verify {
        Some(verify) if ending.is_some() => {
            rows.extend(change.started_at.map(|_| Row::command("Check", verify, String::new())))
        }
        Some(verify) => rows.push(Row::command(
            "Check",
            verify,
            format!("must pass within {}{holding}{and_prometheus}", plan.settle),
        )),
        None if ending.is_none() && change.proposal.prometheus_lag.is_some() => {
            rows.push(Row::text("Check", "the alert must clear in Prometheus"))
        }
        None if ending.is_none() => rows.push(Row::text("Check", "none: stanch cannot tell whether it worked")),
        None => {}
    }
    match (&plan.undo, ending) {
        (Some(undo), None) => rows.push(Row::command("Undo", undo, "runs if the check fails".into())),
        (Some(undo), Some(Ending::Undone { .. } | Ending::UndoFailed { .. })) => {
            rows.push(Row::command("Undo", undo, String::new()))
        }
        (None, None) => rows.push(Row::text("Undo", "none: it cannot be undone")),
        _ => {}
    }
    if !change.approvals.is_empty() {
        rows.push(Row::text("Approved", &format!("by {}", change.approvals.join(", "))));
    }
    if let Phase::Held(reason) = &change.phase {
        rows.push(Row::text("Held", reason));
    }
    rows.extend(ending.map(|ending| Row::text("Result", &ending.to_string())));
    rows
}

fn other_alerts(session: &Session) -> Vec<Row> {
    let Some(leading) = session.leading_case().map(|case| &case.opening) else { return Vec::new() };
    let twins = session.cases.iter().filter(|case| case.opening.is_twin_of(leading)).count();
    let is_news = |(_, case): &(usize, &Case)| {
        !case.is_a_task() && case.opening.id != leading.id && !leading.is_twin_of(&case.opening)
    };
    let others: Vec<_> = without_twins(session.cases.iter().enumerate()).filter(is_news).collect();
    let mut rows: Vec<_> = (others.iter().take(MAX_OTHER_ALERTS))
        .map(|(index, case)| {
            let finding = case.assessment.as_ref().and_then(Assessment::leading).map(|finding| finding.say.as_str());
            let state = match session.outcome_of(*index) {
                Outcome::Diagnosed => finding,
                outcome => Some(outcome_words(outcome)),
            };
            let state = state.map(|state| format!(": {state}")).unwrap_or_default();
            Row::text("Also", &text::clip(&format!("{}{state}", case.opening.title), 240))
        })
        .collect();
    if others.len() > MAX_OTHER_ALERTS {
        rows.push(Row::text("Also", &text::count(others.len() - MAX_OTHER_ALERTS, "more alert")));
    }
    rows.extend(
        (twins > 0).then(|| Row::text("Also", &format!("the same alert for {}", text::count(twins, "more pod")))),
    );
    rows
}

fn status(session: &Session) -> (Tone, &'static str) {
    match (session.outcome(), session.active_change().map(|change| &change.phase)) {
        (Some(outcome @ Outcome::Fixed), _) => (Tone::Good, outcome_words(outcome)),
        (Some(Outcome::Diagnosed), _) if session.asked_by().is_some() => (Tone::Quiet, "answered"),
        (Some(Outcome::Cancelled), _) if session.cancelled_by.is_some() => (Tone::Quiet, "cancelled"),
        (Some(Outcome::Cancelled | Outcome::Diagnosed), _) if session.silence.is_some() => (Tone::Quiet, "silenced"),
        (Some(Outcome::Resolved), _) if session.cases.iter().any(|case| case.doubt.is_some()) => {
            (Tone::Quiet, "no longer reported")
        }
        (Some(Outcome::Diagnosed), _) if session.target == Target::None && session.steps.all().len() == 0 => {
            (Tone::NeedsYou, "not looked into")
        }
        (Some(outcome @ (Outcome::Resolved | Outcome::Rejected)), _) => (Tone::Quiet, outcome_words(outcome)),
        (Some(outcome), _) => (Tone::NeedsYou, outcome_words(outcome)),
        (None, Some(Phase::Waiting)) => (Tone::NeedsYou, "waiting for approval"),
        (None, Some(Phase::Held(_))) => (Tone::Working, "held"),
        (None, Some(Phase::Verifying(_))) => (Tone::Working, "checking that it worked"),
        (None, Some(Phase::Undoing { .. })) => (Tone::Working, "undoing the change"),
        (None, Some(Phase::Approved | Phase::Running)) => (Tone::Working, "making the change"),
        (None, _) if session.plan_waits_until().is_some() => (Tone::NeedsYou, "its plan waits"),
        (None, _) if session.is_planning() => (Tone::Working, "planning"),
        (None, _) if session.awaits_its_team() => (Tone::Working, "waiting for its team"),
        (None, _) if session.state() == State::Queued => (Tone::Working, "queued"),
        (None, _) => (Tone::Working, "looking into it"),
    }
}

pub fn outcome_words(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Resolved => "resolved by itself",
        Outcome::Fixed => "fixed",
        Outcome::Diagnosed => "diagnosed",
        Outcome::Cancelled => "cancelled",
        Outcome::Expired => "expired",
        Outcome::Rejected => "rejected",
        Outcome::Unverified => "unverified",
        Outcome::Undone => "undone",
        Outcome::NotFixed => "not fixed",
        Outcome::Failed => "failed",
    }
}
