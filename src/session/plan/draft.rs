//! A plan as the model writes it, and its checks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{MAX_STEPS, PlanStep, StepState};
use crate::{
    catalog::operation::maybe_in_quotes,
    session::{Call, Event, Session, Tool, calls::arguments, toolbox},
    text,
};

const MAX_STEP_CHARS: usize = 200;
const EXAMPLE: &str = "Find what fills /MOUNT";

#[derive(Deserialize)]
struct Draft {
    #[serde(deserialize_with = "toolbox::maybe_as_text")]
    steps: Vec<DraftStep>,
}

#[derive(Deserialize)]
struct DraftStep {
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    id: Option<usize>,
    #[serde(rename = "do")]
    text: String,
    needs: Option<Vec<Number>>,
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    changes: Option<bool>,
}

#[derive(Deserialize)]
struct Number(#[serde(deserialize_with = "maybe_in_quotes")] usize);

/// To the model, a plan's steps are items: what it knows as a step is one call's output.
pub fn item_of(call: &Call) -> Option<usize> {
    text::plain(&arguments::<Value>(call).ok()?["item"]).parse().ok()
}

pub fn tool() -> Tool {
    let (integer, needs) = (json!({"type": "integer"}), json!({"type": "array", "items": {"type": "integer"}}));
    let properties = json!({"id": integer, "do": {"type": "string"}, "needs": needs, "changes": {"type": "boolean"}});
    let step = json!({"type": "object", "properties": properties, "required": ["id", "do", "needs", "changes"]});
    let example = json!({"steps": [
        {"id": 1, "do": EXAMPLE, "needs": [], "changes": false},
        {"id": 2, "do": "See which of its files are open", "needs": [], "changes": false},
        {"id": 3, "do": "Remove the old logs that nothing has open", "needs": [1, 2], "changes": true},
    ]});
    let properties = json!({"steps": {"type": "array", "items": step}});
    toolbox::tool("plan", "Give the plan, when you are asked for one.", example, properties, &["steps"])
}

impl Session {
    pub(in crate::session) fn take_plan(
        &self,
        index: usize,
        call: &Call,
        shown: impl Fn(&str) -> String,
    ) -> Result<Event, String> {
        let plan = self.plan.as_ref().filter(|plan| plan.is_being_written()).ok_or("no plan is asked for now")?;
        let Draft { steps } = arguments(call)?;
        let steps = checked(steps, plan.numbers_of(StepState::has_run).len())?;
        let fit = |step: PlanStep| PlanStep { text: text::clip(&shown(&step.text), MAX_STEP_CHARS).into(), ..step };
        Ok(Event::Planned { call: index, steps: steps.into_iter().map(fit).collect() })
    }
}

/// They are numbered to follow the `earlier` steps, which have run.
fn checked(drafts: Vec<DraftStep>, earlier: usize) -> Result<Vec<PlanStep>, String> {
    if drafts.len() > MAX_STEPS {
        return Err(format!("it has {} steps, and may have {MAX_STEPS}", drafts.len()));
    } else if drafts.is_empty() && earlier == 0 {
        return Err("it has no steps".into());
    }
    let ids: Vec<_> = (1..).zip(&drafts).map(|(place, draft)| draft.id.unwrap_or(place)).collect();
    let mut steps = Vec::new();
    for (place, (id, draft)) in ids.iter().zip(drafts).enumerate() {
        if ids[..place].contains(id) {
            return Err(format!("two steps have the id {id}"));
        } else if draft.text.trim().is_empty() || draft.text.contains("/MOUNT") {
            return Err(format!("step {id} does not say, in your own words, what to do"));
        }
        let mut needs = Vec::new();
        for Number(need) in draft.needs.unwrap_or_default() {
            let has_run = (1..=earlier).contains(&need);
            match ids.iter().position(|other| *other == need).filter(|_| !(has_run && need == *id)) {
                Some(place) => needs.push(earlier + place + 1),
                None if has_run => needs.push(need),
                None => return Err(format!("step {id} needs step {need}, and there is none")),
            }
        }
        needs.sort_unstable();
        needs.dedup();
        steps.push(PlanStep { text: draft.text, needs, changes: draft.changes.unwrap_or(false) });
    }
    let mut stuck: Vec<_> = (0..steps.len()).collect();
    let waits =
        |place: usize, stuck: &[usize]| stuck.iter().any(|other| steps[place].needs.contains(&(earlier + other + 1)));
    while let Some(free) = stuck.iter().position(|place| !waits(*place, &stuck)) {
        stuck.remove(free);
    }
    match Vec::from_iter(stuck.iter().map(|place| ids[*place])) {
        ids if ids.is_empty() => Ok(steps),
        ids => Err(format!("its `needs` go in a circle, so these steps could never start: {}", text::listed(&ids))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs_of(steps: Value, earlier: usize) -> Result<Vec<Vec<usize>>, String> {
        let Draft { steps } = serde_json::from_value(json!({"steps": steps})).map_err(|error| error.to_string())?;
        Ok(checked(steps, earlier)?.into_iter().map(|step| step.needs).collect())
    }

    #[test]
    fn ids_become_places_however_the_model_writes_them() {
        let wanted = Ok(vec![vec![], vec![1], vec![1, 2]]);
        for steps in [
            json!([{"id": 0, "do": "a"}, {"id": 1, "do": "b", "needs": [0]}, {"id": 2, "do": "c", "needs": [1, 0, 1]}]),
            json!([{"do": "a", "needs": null}, {"do": "b", "needs": ["1"]}, {"do": "c", "needs": [1, 2], "changes": "True"}]),
            json!(
                r#"[{"id": "7", "do": "a"}, {"id": 8, "do": "b", "needs": [7]}, {"id": 9, "do": "c", "needs": [7, 8]}]"#
            ),
        ] {
            assert_eq!(needs_of(steps, 0), wanted);
        }
    }

    #[test]
    fn a_rewritten_plan_follows_the_steps_that_have_run() {
        let going_on = json!([{"id": 3, "do": "a", "needs": [2]}, {"id": 4, "do": "b", "needs": [3]}]);
        let from_one = json!([{"id": 1, "do": "a"}, {"id": 2, "do": "b", "needs": [1]}]);
        assert_eq!(
            [going_on, from_one].map(|steps| needs_of(steps, 2).unwrap()),
            [[vec![2], vec![3]], [vec![], vec![3]]]
        );
        assert_eq!(needs_of(json!([]), 2), Ok(vec![]));
    }

    #[test]
    fn each_fault_is_named() {
        for (steps, words) in [
            (json!([]), "no steps"),
            (json!(vec![json!({"do": "a"}); 13]), "13 steps, and may have 12"),
            (json!([{"id": 1, "do": "a"}, {"id": 1, "do": "b"}]), "two steps have the id 1"),
            (json!([{"do": " "}]), "step 1 does not say"),
            (json!([{"do": EXAMPLE}]), "step 1 does not say"),
            (json!([{"do": "a", "needs": [4]}]), "step 1 needs step 4"),
            (json!([{"do": "a", "needs": [1]}]), "never start: 1"),
            (json!([{"do": "a"}, {"do": "b", "needs": [3]}, {"do": "c", "needs": [2]}]), "never start: 2, 3"),
            (json!([{"needs": []}]), "missing field `do`"),
        ] {
            let fault = needs_of(steps, 0).unwrap_err();
            assert!(fault.contains(words), "{fault}");
        }
    }
}
