//! One session: the conclusion first, then its timeline.

use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{View, Visit, approval, parts, progress};
use crate::{
    alert::Target,
    catalog::Role,
    chat::{self, Card},
    engine::MAX_WORDS,
    period::Period,
    policy::Level,
    session::{self, Session, SessionId, State},
    text,
    web::{
        ApiError,
        api::{Approval, Id, sessions},
        timeline::{Content, Frame, StepResult, Topic},
    },
};

pub async fn page(visit: Visit, id: Result<Id<SessionId>, ApiError>) -> Response {
    let view = async {
        let (session, frames) = sessions::replay(&visit.app, &visit.person, &id?.0).await?;
        let (card, config) = (Card::of(&session, &visit.person.catalog.config), &visit.person.catalog.config);
        let asking = match session.pending_approval() {
            Some(change) => {
                let paused = Approval::of(&visit.app, &session, change).await?.paused;
                Some(approval::asking(&session, change, &card, paused.as_deref(), &visit.person))
            }
            None => None,
        };
        // Whoever gave the task is watching its timeline, and must not miss the question.
        let is_mine = session.task.as_ref().is_some_and(|task| task.by == visit.person.name());
        let in_a_dialog =
            card.ask.as_ref().filter(|_| is_mine && session.awaits(visit.person.name(), config)).zip(asking.clone());
        let content = html! {
            article.session data-session=(session.id) data-seq=(frames.len()) {
                header #summary data-live { (heading(&visit, &session, &card)) }
                section #conclusion data-live { (conclusion(&card, asking)) }
                section #progress data-live { (progress::of(&session, visit.person.role)) }
                section {
                    h2 { "Timeline" button.quiet #replay type="button" { "Replay" } }
                    ol.timeline #timeline { (timeline(&session, &frames)) }
                    div #activity data-live role="status" { (activity(&session, &card, &frames)) }
                }
                (follow_up(&visit, &session))
            }
            div #question data-live {
                @if let Some((ask, asking)) = in_a_dialog { (parts::dialog(&format!("confirm-{}", ask.id), "Run this change?", html! { @if let Some(cause) = &card.cause { p.said { (cause) } } (asking) })) }
            }
            (dialogs(&session))
        };
        Ok(View { title: card.title, content })
    };
    visit.show(view).await
}

fn heading(visit: &Visit, session: &Session, card: &Card) -> Markup {
    let (role, api) = (visit.person.role, format!("api/sessions/{}", session.id));
    let config = &visit.person.catalog.config;
    let was_asked = session.conversation.rounds() > 0 || session.task.is_some();
    let model =
        session.model().filter(|_| was_asked).map(|name| config.model_named(name).map_or(name, |model| &model.name));
    html! {
        div.heading { h1 { (card.title) } (parts::badge(card.tone, &card.status)) }
        dl.meta {
            div { dt { "Target" } dd { code { @if session.leads() { (session::subject(&session.target, session.team_targets())) } @else { (session.target) } } } }
            @if let Some(lead) = session.lead() { div { dt { "Lead" } dd { a href={ "sessions/" (lead) } { (lead) } } } }
            @match (session.asked_by(), session.leading_case()) {
                (Some(person), _) => div { dt { "Person" } dd { (person) } },
                (None, Some(case)) => div { dt { "Rule" } dd { (case.opening.rule) } },
                (None, None) => {}
            }
            @if let Some(last) = &card.last_time { div { dt { "Last time" } dd { a href={ "sessions/" (last) } { (last) } } } }
            @if let Some(id) = session.earned_offer() { div { dt { "Offer" } dd { a href={ "memory/" (id) } { (id) } } } }
            div { dt { "Opened" } dd { (parts::when(session.opened_at)) } }
            @if let Some((_, ended)) = session.end {
                div { dt { "Duration" } dd { (parts::seconds(Period::between(session.opened_at, ended).0.as_secs_f64())) } }
            }
            div { dt { "Model" } dd { (model.unwrap_or("not asked")) } }
            @if model.is_some() {
                div { dt { "Rounds" } dd { (session.conversation.rounds()) } }
                div { dt { "Tokens" } dd title=(session.spent()) { (parts::number(session.spent().tokens())) } }
            }
        }
        div.buttons {
            a.button href={ (api) "/markdown" } download { "Export" }
            @if role >= Role::Operator {
                @if card.can_investigate { (parts::action(&format!("{api}/investigate"), &[], "Investigate afresh")) }
                @if card.can_judge {
                    (parts::action(&format!("{api}/teach"), &[("say", "right")], "Right"))
                    button type="button" data-opens="wrong" { "Wrong" }
                }
                @if let Some(length) = card.can_silence { (parts::action(&format!("{api}/silence"), &[], &format!("Silence {length}"))) }
                @if session.silence.as_ref().is_some_and(|silence| Timestamp::now() < silence.until) {
                    (parts::action(&format!("{api}/unsilence"), &[], "Lift the silence"))
                }
                @if session.target != Target::None { button type="button" data-opens="pause" { "Pause target" } }
                @if session.end.is_none() && session.cancelled_by.is_none() { (parts::action(&format!("{api}/cancel"), &[], "Cancel session")) }
            }
            @if role >= Role::Admin && session.end.is_some() { button.danger type="button" data-opens="delete" { "Delete" } }
        }
    }
}

fn conclusion(card: &Card, asking: Option<Markup>) -> Markup {
    let rows: Vec<_> = card.rows.iter().filter(|row| row.label != "Asked").cloned().collect();
    html! {
        @if card.cause.is_some() || !rows.is_empty() {
            div.card.asks[asking.is_some()] {
                @if let Some(cause) = &card.cause { p.cause { (cause) } }
                @if let Some(quote) = &card.quote { blockquote { (quote) } }
                @if let Some(asking) = asking { (asking) } @else {
                    dl.facts { (approval::rows(&rows)) }
                }
            }
        }
    }
}

fn timeline(session: &Session, frames: &[Frame]) -> Markup {
    let mut charts = 0..;
    let has_a_line = |frame: &&Frame| match &frame.content {
        Content::ToolCall { .. } | Content::PlanPause { .. } => false,
        Content::PlanStep { of, step } => step.news(*of).is_some(),
        _ => true,
    };
    html! {
        @for frame in frames.iter().filter(has_a_line) {
            li data-seq=(frame.seq) {
                (clock(frame.at))
                @match &frame.content {
                    Content::Progress { about: Topic::Chart, text } => figure {
                        img src={ "api/sessions/" (session.id) "/charts/" (charts.next().unwrap_or(0)) } alt=(text) width="1200" height="480";
                        figcaption.dim { (text) }
                    },
                    Content::Progress { about, text } => p class={ "said " (parts::word(about)) } { (text) },
                    Content::Thought { text } => p.said.thought { (text) },
                    Content::ToolResult(result) => (step(result)),
                    Content::Confirm { command, .. } => div.step { p { span.verdict.ask { "ask" } "Approval needed" } pre.command { (command) } },
                    Content::Done { outcome, .. } => p {
                        (parts::badge(parts::tone_of(*outcome), if session.asked_by().is_some() && *outcome == session::Outcome::Diagnosed { "answered" } else { chat::outcome_words(*outcome) }))
                    },
                    Content::Plan { steps, .. } => p.said { "The plan:" @for step in steps { "\n" (step.line()) } },
                    Content::PlanStep { of, step } => p.said { strong { (step.news(*of).unwrap_or_default()) } },
                    Content::Team { text, .. } => p.said { (text) },
                    Content::Member { member, target, failed, text } => p.said {
                        a href={ "sessions/" (member) } { (target.short()) } @if *failed { " failed: " } @else { " reports: " } (text)
                    },
                    Content::ToolCall { .. } | Content::PlanPause { .. } => {}
                }
            }
        }
    }
}

fn clock(at: Timestamp) -> Markup {
    html! { time.clock datetime=(at.strftime("%FT%TZ")) { (at.strftime("%T")) } }
}

fn step(step: &StepResult) -> Markup {
    let verdict = parts::word(step.verdict);
    html! {
        details.step open[step.verdict != Level::Allow] {
            summary {
                span class={ "verdict " (verdict) } { (verdict) }
                @if !step.label.is_empty() { span.label { (step.label) } }
                code { (step.command) }
                @if !step.succeeded && step.exit.len() < 20 { span.exit { (step.exit) } }
                @if step.verdict != Level::Deny { span.dim { (parts::seconds(step.millis as f64 / 1000.0)) } }
            }
            pre { span.dim { "$ " (step.command) "\n" } (step.output) @if !step.succeeded { span.exit { "\n" (step.exit) } } }
            @if let Some(key) = &step.output_key { a href={ "outputs/" (key) } { "All the output that was kept" } }
        }
    }
}

/// What is under way, below the timeline's last line.
fn activity(session: &Session, card: &Card, frames: &[Frame]) -> Markup {
    let round = session.conversation.rounds();
    let unanswered: Vec<_> = session.conversation.unanswered().map(|(index, _)| format!("{round}.{index}")).collect();
    html! {
        @if !matches!(session.state(), State::Done | State::Waiting) {
            p.working { (card.status) "…" }
            @for frame in frames {
                @if let Content::ToolCall { call, tool, arguments } = &frame.content {
                    @if unanswered.contains(call) { p.calling { code { (tool) " " (text::clip(arguments, 200)) } } }
                }
            }
        }
    }
}

fn follow_up(visit: &Visit, session: &Session) -> Markup {
    let model = visit.app.engine.in_force.get().model_for(&session.target, &session.settings);
    html! {
        @if visit.person.role >= Role::Operator && session.lead().is_none() {
            @match model {
                Ok(_) => form.ask #follow-up data-post={ "api/sessions/" (session.id) "/continue" } {
                    textarea name="query" rows="2" required maxlength=(MAX_WORDS) aria-label="A follow-up" placeholder="Ask a follow-up, or say what to do next" {}
                    button.primary title="Ctrl+Enter" { "Ask" }
                    output {}
                },
                Err(why) => p.dim { "Follow-ups need a model, and " (why.replace('`', "")) "." },
            }
        }
    }
}

fn dialogs(session: &Session) -> Markup {
    let delete = html! {
        form data-delete={ "api/sessions/" (session.id) } data-then="history" {
            p { "Its conversation and output, and what was learned from it, are removed for good. The audit keeps the record of its changes." }
            div.buttons { button.danger { "Delete this session" } }
            output {}
        }
    };
    let wrong = html! {
        form data-post={ "api/sessions/" (session.id) "/teach" } {
            input type="hidden" name="say" value="wrong";
            label { "What was the cause, if you know?" textarea name="cause" rows="2" maxlength=(MAX_WORDS) {} }
            div.buttons { button.primary { "It was wrong" } }
            output {}
        }
    };
    html! {
        (parts::dialog("wrong", "The diagnosis was wrong", wrong))
        (parts::pause_dialog(&session.target.to_string(), &format!("on {}", session.target.short())))
        (parts::dialog("delete", "Delete this session?", delete))
    }
}

pub async fn output(visit: Visit, key: Result<Id<String>, ApiError>) -> Response {
    let view = async {
        let ((app, person), Id(key)) = (visit.asks(), key?);
        let output = sessions::output(app, person, Id(key.clone())).await?.0;
        let content = html! {
            div.heading { h1 { "Output" } a.button href={ "sessions/" (key.split('-').next().unwrap_or_default()) } { "Back to the session" } }
            @for stream in [&output.stdout, &output.stderr].into_iter().filter(|stream| !stream.is_empty()) {
                pre.whole { (text::visible(&stream.replace("\r\n", "\n"))) }
            }
        };
        Ok(View { title: "Output".into(), content })
    };
    visit.show(view).await
}
