//! Renders cards and notes as Slack blocks.
//!
//! Outside text goes only into rich-text elements, where Slack parses no markup and no mention.

use serde_json::{Value, json};

use crate::{
    catalog::Config,
    chat::{Ask, Card, Note, Row, Tone, digest::Digest},
    session::AlertId,
    text,
};

pub const APPROVE: &str = "approve";
pub const REJECT: &str = "reject";
pub const OPEN: &str = "open";
pub const TAKE_OVER: &str = "take_over";
pub const OPEN_LAST: &str = "open_last";
pub const INVESTIGATE: &str = "investigate";
pub const RIGHT: &str = "right";
pub const WRONG: &str = "wrong";
pub const SILENCE: &str = "silence";
pub const START_ONE: &str = "start_one";
pub const START_MORE: &str = "start_more";

/// Slack refuses a message whose blocks pass about 13,000 characters.
const REPLY_BYTES: usize = 9000;
const CARD_BYTES: usize = 11_000;
/// What other text is cut to, so that the commands fit.
const SHORT_TEXT: usize = 100;
const OUTPUT_BYTES: usize = 1200;
const DIGEST_LINE: usize = 1500;
const MAX_MENTIONS: usize = 20;
/// Slack folds a longer block behind "see more", where it could be approved unread.
const COMMAND_CHARS: usize = 1200;
const COMMAND_LINES: usize = 12;

fn plain(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn styled(text: &str, style: &str) -> Value {
    json!({"type": "text", "text": text, "style": {style: true}})
}

fn part(kind: &str, elements: Vec<Value>) -> Value {
    json!({"type": format!("rich_text_{kind}"), "elements": elements})
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn fits_chat(command: &str) -> bool {
    command.chars().count() <= COMMAND_CHARS && command.lines().count() <= COMMAND_LINES
}

pub fn shows_whole(card: &Card, config: &Config) -> bool {
    card.rows.iter().filter_map(|row| row.command.as_deref()).all(fits_chat)
        && fits_message(&card_blocks(card, config, true, SHORT_TEXT))
}

fn fits_message(blocks: &Value) -> bool {
    blocks.to_string().len() <= CARD_BYTES
}

pub fn card(card: &Card, config: &Config) -> Value {
    let whole = shows_whole(card, config);
    let blocks = Some(card_blocks(card, config, whole, usize::MAX))
        .filter(fits_message)
        .unwrap_or_else(|| card_blocks(card, config, whole, SHORT_TEXT));
    message(card.tone, &card.title, &card.status, &blocks)
}

pub fn digest(Digest { storm, tone, title, status, lines, choices, more }: &Digest) -> Value {
    let lines = lines.iter().map(|line| part("section", vec![plain(&text::clip(line, DIGEST_LINE))]));
    let parts: Vec<_> = [heading(*tone, title, status)].into_iter().chain(lines).collect();
    let option =
        |(name, alert): &(String, AlertId)| json!({"text": label(&text::clip(name, 75)), "value": alert.as_str()});
    let blocks = |choices: &[_]| {
        let text = json!({"type": "rich_text", "elements": parts});
        if choices.is_empty() {
            return json!([text]);
        }
        let options: Vec<_> = choices.iter().map(option).collect();
        let menu = json!({"type": "static_select", "action_id": START_ONE, "placeholder": label("Start one"), "options": options});
        let more = button(START_MORE, &format!("Start {more} more"), storm.as_str().into());
        let footer = json!({"type": "mrkdwn", "verbatim": true, "text": "Reply `start NAME` for any of them · `stanch storms` lists all"});
        json!([text, {"type": "actions", "elements": [menu, more]}, {"type": "context", "elements": [footer]}])
    };
    let shorter = std::iter::successors(Some(choices.len()), |count| (*count > 1).then_some(count / 2));
    let fitting = shorter.map(|count| blocks(&choices[..count])).find(fits_message);
    message(*tone, title, status, &fitting.unwrap_or_else(|| blocks(&[])))
}

fn message(tone: Tone, title: &str, status: &str, blocks: &Value) -> Value {
    json!({"text": escape(&format!("{} {title} · {status}", tone.icon())), "blocks": blocks})
}

fn heading(tone: Tone, title: &str, status: &str) -> Value {
    part(
        "section",
        vec![plain(&format!("{} ", tone.icon())), styled(title, "bold"), plain("  ·  "), styled(status, "italic")],
    )
}

fn label(text: &str) -> Value {
    json!({"type": "plain_text", "text": text})
}

fn button(action: &str, text: &str, value: String) -> Value {
    json!({"type": "button", "action_id": action, "value": value, "text": label(text)})
}

/// Unless the commands are shown `whole`, there is no Approve button. Other text is cut to `limit`.
fn card_blocks(card: &Card, config: &Config, whole: bool, limit: usize) -> Value {
    let mut parts = vec![heading(card.tone, &card.title, &card.status)];
    parts.extend(card.cause.iter().map(|cause| part("section", vec![plain(&text::clip(cause, limit))])));
    parts.extend(card.quote.iter().map(|quote| part("quote", vec![plain(&text::clip(quote, limit))])));
    for Row { label, command, text } in &card.rows {
        parts.push(part("section", vec![styled(label, "bold"), plain(&format!("  {}", text::clip(text, limit)))]));
        let shown = |command: &String| {
            if whole { command.clone() } else { text::clip(&text::one_line(command), limit.min(300)).into() }
        };
        parts.extend(command.iter().map(|command| part("preformatted", vec![plain(&shown(command))])));
    }
    let mut blocks = vec![json!({"type": "rich_text", "elements": parts})];
    let (mut buttons, mut footer) = (Vec::new(), format!("`stanch show {}`", card.session));
    if let Some(ask) = &card.ask {
        for (action, label, style) in
            [(APPROVE, "Approve", "primary"), (REJECT, "Reject", "danger")].into_iter().skip(usize::from(!whole))
        {
            let mut button = button(action, label, ask.id.to_string());
            button["style"] = json!(style);
            buttons.push(button);
        }
        let too_long = if whole {
            String::new()
        } else {
            format!("Too long to show whole here: read it, then `stanch approve {}` · ", ask.id)
        };
        footer = format!("{too_long}{} · {footer}", who_and_when(ask, config));
    }
    buttons.extend(card.held.iter().map(|id| button(REJECT, "Reject", id.to_string())));
    for (action, words, is_offered) in [
        (INVESTIGATE, "Investigate", card.can_investigate),
        (RIGHT, "Right", card.can_judge),
        (WRONG, "Wrong", card.can_judge),
    ] {
        buttons.extend(is_offered.then(|| button(action, words, card.session.to_string())));
    }
    for (action, words, link) in [(OPEN, "Open", &card.link), (OPEN_LAST, "Last time", &card.last_time_link)] {
        buttons.extend(
            link.iter().map(|url| json!({"type": "button", "action_id": action, "url": url, "text": label(words)})),
        );
    }
    buttons.extend(card.can_take_over.then(|| button(TAKE_OVER, "Take over", card.session.to_string())));
    buttons
        .extend(card.can_silence.map(|length| button(SILENCE, &format!("Silence {length}"), card.session.to_string())));
    blocks.extend((!buttons.is_empty()).then(|| json!({"type": "actions", "elements": buttons})));
    blocks.push(json!({"type": "context", "elements": [{"type": "mrkdwn", "verbatim": true, "text": footer}]}));
    json!(blocks)
}

fn who_and_when(ask: &Ask, config: &Config) -> String {
    let mention =
        |name: &String| slack_id(name, config).map_or_else(|| escape(&text::clip(name, 40)), |id| format!("<@{id}>"));
    let people: Vec<_> = ask.approvers.iter().take(MAX_MENTIONS).map(mention).collect();
    let who = if people.is_empty() {
        "nobody under `people` may approve".into()
    } else {
        format!("needs {} of {}", ask.needs, people.join(" "))
    };
    format!("{who} · expires <!date^{}^{{time}}|{}>", ask.expires_at.as_second(), ask.expires_at.strftime("%H:%M UTC"))
}

fn slack_id<'c>(name: &str, config: &'c Config) -> Option<&'c str> {
    config.people.get(name)?.slack.as_deref()
}

/// One reply, and how many of `notes` it holds.
pub fn reply(notes: &[Note], approvers: &[&str], config: &Config) -> (Value, usize) {
    let (mut parts, mut bytes, mut count) = (Vec::new(), 0, 0);
    for note in notes {
        let rendered = note_parts(note, approvers, config);
        bytes += json!(rendered).to_string().len();
        // A call for help gets a reply of its own, so that it is what the phone shows.
        if count > 0 && (bytes > REPLY_BYTES || note.calls_approvers || notes[0].calls_approvers) {
            break;
        }
        parts.extend(rendered);
        count += 1;
    }
    let lead = notes.first().map_or("", |note| if note.step.is_some() { "Evidence" } else { &note.text });
    let fallback = escape(&text::clip(lead, 200));
    (json!({"text": fallback, "blocks": [{"type": "rich_text", "elements": parts}]}), count)
}

fn note_parts(note: &Note, approvers: &[&str], config: &Config) -> Vec<Value> {
    let called =
        approvers.iter().filter(|_| note.calls_approvers).filter_map(|name| slack_id(name, config)).take(MAX_MENTIONS);
    let mut line: Vec<_> = called.flat_map(|id| [json!({"type": "user", "user_id": id}), plain(" ")]).collect();
    let words = text::both_ends(&note.text, 3 * OUTPUT_BYTES);
    line.extend(
        (!words.is_empty()).then(|| if note.step.is_some() { styled(&words, "italic") } else { plain(&words) }),
    );
    let output = note.step.iter().map(|step| {
        let shown = format!(
            "$ {}\n{}",
            text::both_ends(&step.command, OUTPUT_BYTES / 2),
            text::both_ends(&step.excerpt, OUTPUT_BYTES)
        );
        part("preformatted", vec![plain(shown.trim_end())])
    });
    (!line.is_empty()).then(|| part("section", line)).into_iter().chain(output).collect()
}
