//! What to say of a plan or a team.

use crate::{
    session::{Assignment, PlanEnding, PlanStep, Session, Steer, StepState, TaskPlan, Word},
    text,
};

/// Such as `step 2/5` or `steps 1, 2/5`.
pub fn place(steps: &[usize], of: usize) -> String {
    format!("step{} {}/{of}", if steps.len() == 1 { "" } else { "s" }, text::listed(steps))
}

pub(super) fn planned(session: &Session, steps: &[PlanStep]) -> String {
    let first = session.plan.as_ref().map_or(0, |plan| plan.numbers_of(StepState::has_run).len()) + 1;
    let line = |(number, step): (usize, &PlanStep)| {
        format!(
            "\n{number}. {}{}",
            step.text,
            step.remarks().map(|remarks| format!(" ({remarks})")).unwrap_or_default()
        )
    };
    let heading = if first == 1 { "The plan:" } else { "What is left of the plan:" };
    format!("{heading}{}", (first..).zip(steps).map(line).collect::<String>())
}

pub(super) fn step(plan: &TaskPlan, number: usize, state: StepState) -> Option<String> {
    let (step, place) = (plan.step(number)?.0, place(&[number], plan.steps().count()));
    match state {
        StepState::Running => Some(format!("Plan, {place}: {}", step.text)),
        StepState::Failed | StepState::Skipped => Some(format!("Plan, {place} {state}.")),
        StepState::Pending | StepState::Done | StepState::Answered => None,
    }
}

pub(super) fn steered(by: &str, steer: &Steer) -> Option<String> {
    Some(match steer {
        Steer::GoOn | Steer::RunAll => return None,
        Steer::Retry { step: None } => format!("{by} asks for another try."),
        Steer::Retry { step: Some(step) } => format!("{by} asks for another try at step {step}."),
        Steer::Advise { text } => format!("{by} advises: {text}"),
        Steer::SkipRest => format!("{by} has skipped the rest of the plan."),
    })
}

pub(super) fn plan_ended(plan: &TaskPlan, ending: &PlanEnding) -> Option<String> {
    let left = plan.numbers_of(|state| state == StepState::Pending);
    Some(match ending {
        PlanEnding::Completed if left.is_empty() => return None,
        PlanEnding::Completed => {
            format!("Skipped {}, for want of a step that was not done.", place(&left, plan.steps().count()))
        }
        PlanEnding::Unplanned { reason } => {
            format!("The model wrote no usable plan in two tries ({reason}), so the task goes on unplanned.")
        }
        PlanEnding::Stopped { .. } if left.is_empty() => return None,
        PlanEnding::Stopped { reason } => format!("The plan stops here, since {reason}."),
        PlanEnding::Expired => "Nobody said how to go on, so the plan has expired.".into(),
    })
}

/// Such as `3 of 5 steps done, 1 failed`.
pub(super) fn plan_standing(plan: &TaskPlan) -> Option<String> {
    let count = |wanted| plan.numbers_of(|state| state == wanted).len();
    let others =
        [StepState::Answered, StepState::Failed, StepState::Skipped].into_iter().filter(|state| count(*state) > 0);
    let all = plan.steps().count();
    let done = format!("{} of {} done", count(StepState::Done), text::count(all, "step"));
    (all > 0).then(|| others.fold(done, |words, state| format!("{words}, {} {state}", count(state))))
}

pub(super) fn delegated(assignments: &[Assignment], by_the_lead: bool) -> String {
    let mut briefs = indexmap::IndexMap::<_, Vec<_>>::new();
    assignments.iter().for_each(|own| briefs.entry(own.brief.as_str()).or_default().push(own.target.short()));
    let line = |(brief, targets): (&&str, &Vec<String>)| {
        format!("\n{}: {}", targets.join(", "), if brief.is_empty() { "the task as it was asked" } else { brief })
    };
    let why = if by_the_lead { "" } else { ", which the lead did not brief" };
    format!("{}{why}:{}", text::count(assignments.len(), "sub-agent"), briefs.iter().map(line).collect::<String>())
}

pub(super) fn heard(member: &Assignment, word: &Word) -> String {
    match word {
        Word::Answered(answer) => format!("{} reports: {answer}", member.target.short()),
        Word::Failed(why) => format!("{} failed: {why}", member.target.short()),
    }
}
