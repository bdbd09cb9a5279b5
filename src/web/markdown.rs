//! A session or memory as Markdown. Outside text is escaped or fenced, so it makes no link, image or tag.

use super::api::Remembered;
use super::timeline::{Content, Frame, StandingStep, Topic};
use crate::{
    catalog::Config,
    chat::{self, Card},
    period::Period,
    session::Session,
    text,
};

pub fn of(session: &Session, frames: &[Frame], config: &Config) -> String {
    let card = Card::of(session, config);
    let facts = [
        Some(format!(
            "Target: {}",
            if session.leads() { text::listed(session.team_targets()) } else { session.target.to_string() }
        )),
        Some(format!("State: {}", card.status)),
        Some(format!("Opened: {}", text::utc(session.opened_at))),
        session.end.map(|(_, at)| format!("Lasted: {}", Period::between(session.opened_at, at).rounded())),
        session.model().map(|name| {
            format!("Model: {name}, {}, {}", text::count(session.conversation.rounds(), "round"), session.spent())
        }),
        Some(format!("Session: {}", session.id)),
    ];
    let mut blocks = vec![format!("# {}", plain(&card.title))];
    blocks.extend(card.cause.as_deref().map(plain));
    blocks.extend(card.quote.as_deref().map(fenced));
    blocks.push(facts.iter().flatten().map(|fact| format!("- {}", plain(fact))).collect::<Vec<_>>().join("\n"));
    for row in &card.rows {
        blocks.push(format!("**{}** {}", row.label, plain(&row.text)).trim_end().into());
        blocks.extend(row.command.as_deref().map(fenced));
    }
    blocks.push("## Timeline (UTC)".into());
    for frame in frames {
        let (heading, code) = match &frame.content {
            Content::Progress { about: Topic::Finding, text } => (format!("Finding: {text}"), None),
            Content::Progress { text, .. } => (text.clone(), None),
            Content::Thought { text } => (format!("The model: {text}"), None),
            Content::ToolCall { .. } | Content::PlanPause { .. } => continue,
            Content::Plan { steps, .. } => {
                ("The plan".into(), Some(Vec::from_iter(steps.iter().map(StandingStep::line)).join("\n")))
            }
            Content::PlanStep { of, step } => match step.news(*of) {
                Some(news) => (news, None),
                None => continue,
            },
            Content::Team { text, .. } => (text.clone(), None),
            Content::Member { target, failed, text, .. } => {
                (format!("{} {}", target.short(), if *failed { "failed" } else { "reports" }), Some(text.clone()))
            }
            Content::ToolResult(step) => {
                (format!("{} ({})", step.label, step.exit), Some(format!("$ {}\n{}", step.command, step.output)))
            }
            Content::Confirm { reason, command, preview, .. } => {
                (format!("Proposed: {reason}"), Some([std::slice::from_ref(command), preview].concat().join("\n")))
            }
            Content::Done { outcome, .. } => (format!("Ended: {}", chat::outcome_words(*outcome)), None),
        };
        blocks.push(format!("**{}** {}", frame.at.strftime("%F %T"), plain(&heading)));
        blocks.extend(code.as_deref().map(fenced));
    }
    blocks.join("\n\n") + "\n"
}

/// By target, and within one by kind.
pub fn of_memory(mut memories: Vec<Remembered>) -> String {
    memories.sort_by_cached_key(|memory| (memory.target.is_some(), memory.place(), memory.kind as u8));
    let mut blocks = vec!["# What stanch remembers".to_owned()];
    for of_a_target in memories.chunk_by(|one, other| one.target == other.target) {
        blocks.extend(of_a_target.first().map(|first| format!("## {}", plain(&first.place()))));
        let item = |memory: &Remembered| {
            let (source, times) =
                (memory.by.as_deref().unwrap_or("inferred"), text::count(memory.times as usize, "time"));
            let about = format!("{}, {source}, {times}, last on {}", memory.id, memory.last_at.strftime("%F"));
            format!("- **{:?}** {} ({})", memory.kind, plain(&text::visible(&memory.text)), plain(&about))
        };
        blocks.push(of_a_target.iter().map(item).collect::<Vec<_>>().join("\n"));
    }
    blocks.join("\n\n") + "\n"
}

/// On one line. The escapes in `://`, `www.` and `@` keep a renderer from making links of its own.
fn plain(words: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>#|~&!@$".contains(c).then_some('\\').into_iter().chain([c]);
    text::one_line(words)
        .chars()
        .flat_map(escaped)
        .collect::<String>()
        .replace("://", "\\://")
        .replace("www.", "www\\.")
}

fn fenced(code: &str) -> String {
    let fence = "`".repeat(code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}", code.trim_end())
}
