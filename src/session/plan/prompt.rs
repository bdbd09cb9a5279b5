//! What the model is told about its plan.

use super::{MAX_STEPS, StepState, TaskPlan};
use crate::{catalog::Guide, text};

pub const PLANNED: &str = "Planned. You will be told which items are due.";
pub const UNPLANNED: &str = "That plan cannot be used either. Do the task without one.";
pub const STOPPED: &str = "The plan has been stopped, and its other items are skipped.";
const ANSWER: &str = "Answer the task briefly in plain text, from what you have seen.";

/// `asked` is the task.
pub fn request(asked: &str, guide: Option<&Guide>) -> String {
    let guide = guide.map(|Guide { playbook, text }| {
        format!("\n\nThe playbook `{playbook}` may help. Take from it only what fits the task.\n{text}")
    });
    format!(
        "{asked}\n\nRun nothing yet. Call plan with as few items as will do, at most {MAX_STEPS}, each about one tool call. \
         List in `needs` only the items whose results it uses: the others run side by side. \
         Plan a change only if the task asks for one. Add no item for the final answer.\n\
         For \"why is it slow?\": 1. Read the load; 2. List the busiest processes; 3. Read free memory; none needs another.\n\
         For \"reload NAME if its config is sound\": 1. Test the config; 2. Reload it, which needs 1 and changes.{}",
        guide.unwrap_or_default()
    )
}

pub fn repair(reason: &str) -> String {
    format!("There is no plan yet: {reason}. Call plan, with that mended.")
}

pub fn due(plan: &TaskPlan) -> String {
    let running: Vec<_> = plan.steps().filter(|(.., state)| *state == StepState::Running).collect();
    let items: String = running.iter().map(|(number, step, _)| format!("\nItem {number}: {}", step.text)).collect();
    let how = match running.len() {
        1 => "Do this item of the plan now, and no later one.",
        _ => "Do these items of the plan now, all in this turn, and no later one.",
    };
    format!("{how} Give each call its `item`. If one needs no tool, or no more of one, say so in words.{items}")
}

pub fn retry(person: &str, items: &[usize]) -> String {
    format!("{person} wants these items done again: {}.", text::listed(items))
}

pub fn advice(person: &str, words: &str, plan: &TaskPlan) -> String {
    format!(
        "{person} says of the plan: {words}{}\nCall plan again, with only the items that are still to do, as they advise. Their ids start at {}.",
        summary(plan),
        plan.numbers_of(StepState::has_run).len() + 1
    )
}

pub fn skipped(person: &str) -> String {
    format!("{person} has skipped the rest of the plan, so do none of it. {ANSWER}")
}

pub fn completed(undone: &[usize]) -> String {
    match undone {
        [] => format!("The plan is done. {ANSWER}"),
        _ => format!("The plan is over, and these items were not done: {}. Say so. {ANSWER}", text::listed(undone)),
    }
}

pub fn summary(plan: &TaskPlan) -> String {
    plan.steps().map(|(number, step, state)| format!("\nItem {number}, {state}: {}", step.text)).collect()
}
