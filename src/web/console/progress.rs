//! A session's plan, or its team.

use maud::{Markup, html};

use super::parts;
use crate::{
    catalog::Role,
    chat::Tone,
    engine::MAX_WORDS,
    session::{Member, Session, StepState, TaskPlan, Word},
    text,
};

pub fn of(session: &Session, role: Role) -> Markup {
    html! {
        @if let Some(plan) = session.plan.as_ref().filter(|plan| plan.steps().next().is_some()) {
            h2 { "Plan" }
            ul.rows { (steps(plan)) }
            @if role >= Role::Operator && session.plan_waits_until().is_some() { (steering(session, plan)) }
        }
        @if !session.team.members.is_empty() {
            h2 { "Team" }
            ul.rows { @for member in &session.team.members { (report(member)) } }
        }
    }
}

fn steps(plan: &TaskPlan) -> Markup {
    html! {
        @for (number, step, state) in plan.steps() {
            @let tone = match state {
                StepState::Done => Tone::Good,
                StepState::Running => Tone::Working,
                StepState::Failed => Tone::NeedsYou,
                StepState::Pending | StepState::Answered | StepState::Skipped => Tone::Quiet,
            };
            li { div.row {
                span.state { (parts::badge(tone, &parts::word(state))) }
                span.what { strong { (number) ". " (text::visible(&step.text)) } span.dim { (step.remarks().unwrap_or_default()) } }
            } }
        }
    }
}

fn steering(session: &Session, plan: &TaskPlan) -> Markup {
    let path = format!("api/sessions/{}/plan?pause={}", session.id, session.plan_pauses);
    let button = |word, label| parts::action(&path, &[("do", word)], label);
    html! {
        div.buttons.steering {
            (button("go_on", if plan.has_begun() { "Go on" } else { "Start" }))
            (button("run_all", "Run all"))
            @if plan.has_begun() { (button("retry", "Retry")) (button("skip_rest", "Skip the rest")) }
            span.dim { "Each change still waits for its own approval." }
        }
        form.ask data-post=(path) {
            input type="hidden" name="do" value="advise";
            input name="text" required maxlength=(MAX_WORDS) aria-label="Advice" placeholder="Advice, to reshape what is left";
            button { "Advise" }
            output {}
        }
    }
}

fn report(Member { assignment, word }: &Member) -> Markup {
    let (tone, state, words) = match word {
        None => (Tone::Working, "at work", &assignment.brief),
        Some(Word::Answered(answer)) => (Tone::Quiet, "reported", answer),
        Some(Word::Failed(why)) => (Tone::NeedsYou, "failed", why),
    };
    html! {
        li { a.row href={ "sessions/" (assignment.session) } {
            span.state { (parts::badge(tone, state)) }
            span.what { strong { (assignment.target.short()) } span.dim { (text::visible(&text::clip(words, 300))) } }
        } }
    }
}
