//! What a reply in a session's or a storm's thread means.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    alert::Target,
    engine::{ControlError, Engine, Pick},
    period::Period,
    session::{ApprovalId, Decision, Ending, Refusal, Teaching},
    store::posted::{DIGESTS, POSTED, Shown, THREADS, Thread},
};

/// A quick reply can overtake the record of the message that it answers.
const RECORD_LAG: Duration = Duration::from_secs(1);

const TYPING: Period = Period::seconds(10);

pub struct Reply<'a> {
    /// As [`super::delivery::Chat::address`] gives it.
    pub thread: String,
    pub id: &'a str,
    /// By the chat's own clock.
    pub written_at: Timestamp,
    /// A name from the config, or else the chat's id for a stranger.
    pub person: Result<&'a str, &'a str>,
    pub text: &'a str,
}

/// Only a reply that says nothing else is a yes. "approve?" and "approve if…" are talk.
fn decision_in(text: &str) -> Option<Decision> {
    let text = text.trim();
    let (word, rest) =
        text.split_at(text.find(|c: char| c.is_whitespace() || ":,.!".contains(c)).unwrap_or(text.len()));
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ":,.!-–—".contains(c));
    match word.trim_matches('`').to_lowercase().as_str() {
        "approve" if rest.is_empty() => Some(Decision::Approve),
        "reject" if !rest.ends_with('?') => Some(Decision::Reject { reason: Some(rest.into()) }),
        _ => None,
    }
}

fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "`.!".contains(c))
}

/// The word stands alone, or before a colon. "Right, let me look" and "wrong host?" are talk.
fn teaching_in(text: &str) -> Option<Teaching> {
    let (word, rest) =
        text.split_once([':', '：']).map_or((text, None), |(word, rest)| (word, Some(rest.trim().to_owned())));
    match (bare(word).to_lowercase().as_str(), rest) {
        ("right", None) => Some(Teaching::Right),
        ("wrong", cause) => Some(Teaching::Wrong { cause }),
        ("remember", Some(text)) => Some(Teaching::Remember { text }),
        _ => None,
    }
}

pub async fn hear(engine: &Engine, reply: &Reply<'_>) -> Result<(), ControlError> {
    let Some(thread) = THREADS.get(&*engine.store, &reply.thread).await? else {
        return hear_under_digest(engine, reply).await;
    };
    let Some(decision) = decision_in(reply.text) else {
        let (Ok(person), id) = (reply.person, &thread.session) else { return Ok(()) };
        return match teaching_in(reply.text) {
            Some(teaching) => engine.teach(id, person, teaching, Some(reply.id)).await.map(drop),
            None if bare(reply.text).eq_ignore_ascii_case("investigate") => {
                engine.investigate(id, person).await.map(drop)
            }
            None => engine.say(id, person, reply.text, reply.id).await,
        };
    };
    let shown = shown_at(engine, &thread, reply.written_at).await?;
    let approval = shown.as_ref().map(|shown| ApprovalId { session: thread.session.clone(), change: shown.change });
    let (who, refusal) = match (reply.person, shown.zip(approval.as_ref())) {
        (Err(stranger), _) => (stranger, Refusal::Stranger(stranger.into())),
        (Ok(person), None) => {
            (person, Refusal::Unseen("No change was on show when you wrote that, so it decides nothing.".into()))
        }
        (Ok(person), Some((Shown { whole: false, .. }, id))) if decision == Decision::Approve => (
            person,
            Refusal::Unseen(format!(
                "This change is too long to show whole here. Read it with `stanch show {id}`, then `stanch approve {id}`."
            )),
        ),
        (Ok(person), Some((_, id)))
            if decision == Decision::Approve && was_just_swapped(engine, id, person).await? =>
        {
            (
                person,
                Refusal::Unseen("The change was replaced a moment ago. Read the new one, and answer again.".into()),
            )
        }
        (Ok(person), Some((_, id))) => return engine.decide(id, person, decision).await.map(drop),
    };
    Err(engine.refuse(who, "decide by a reply", approval.as_ref(), refusal).await)
}

/// There, `start TARGET` works on a target that the storm holds back.
async fn hear_under_digest(engine: &Engine, reply: &Reply<'_>) -> Result<(), ControlError> {
    let words: Vec<_> = reply.text.split_whitespace().map(|word| word.trim_matches('`')).collect();
    let [verb, name] = words[..] else { return Ok(()) };
    if !verb.eq_ignore_ascii_case("start")
        || !DIGESTS.all(&*engine.store).await?.iter().any(|(_, posted)| posted.addresses.contains(&reply.thread))
    {
        return Ok(());
    }
    match reply.person {
        Ok(person) => {
            engine.start_held(person, Pick::Target(Target::from_short(name).map_err(Refusal::Unknown)?)).await.map(drop)
        }
        Err(stranger) => {
            Err(engine.refuse(stranger, "start a session", None, Refusal::Stranger(stranger.into())).await)
        }
    }
}

/// Whether the change before this one was still waiting when `person` could have begun to type.
async fn was_just_swapped(engine: &Engine, id: &ApprovalId, person: &str) -> Result<bool, ControlError> {
    let session = engine.sessions.load(&id.session).await?;
    Ok(session.as_ref().and_then(|session| session.change(id.change - 1)).is_some_and(|before| {
        let by_them = matches!(before.ending(), Some(Ending::Rejected { by, .. }) if by == person);
        before.started_at.is_none()
            && !by_them
            && before.ended_at.is_some_and(|ended| Timestamp::now() < TYPING.after(ended))
    }))
}

/// The change that was on show at `time`.
async fn shown_at(engine: &Engine, thread: &Thread, time: Timestamp) -> Result<Option<Shown>, ControlError> {
    let pending =
        engine.sessions.load(&thread.session).await?.and_then(|session| Some(session.pending_approval()?.number));
    let began = tokio::time::Instant::now();
    loop {
        let shown = POSTED.get(&*engine.store, &thread.key()).await?.unwrap_or_default().shown;
        if pending.is_none_or(|pending| shown.iter().any(|shown| shown.change == pending))
            || began.elapsed() > RECORD_LAG
        {
            return Ok(shown.into_iter().rfind(|shown| shown.since < time));
        }
        tokio::time::sleep(RECORD_LAG / 20).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_word_teaches() {
        assert_eq!(teaching_in(" Right. "), Some(Teaching::Right));
        assert_eq!(teaching_in("WRONG: it was: DNS"), Some(Teaching::Wrong { cause: Some("it was: DNS".into()) }));
        assert_eq!(teaching_in("remember：日志在 /srv"), Some(Teaching::Remember { text: "日志在 /srv".into() }));
        for text in ["right, let me look", "right?", "wrong host?", "remember that one?", "right: so", "remember"] {
            assert_eq!(teaching_in(text), None, "{text}");
        }
    }

    #[test]
    fn only_a_plain_yes_approves() {
        for text in ["approve", " Approve. ", "APPROVE!", "`approve`"] {
            assert_eq!(decision_in(text), Some(Decision::Approve), "{text}");
        }
        assert_eq!(decision_in("Reject: not now"), Some(Decision::Reject { reason: Some("not now".into()) }));
        for text in [
            "approve?",
            "approve if it is safe",
            "do not approve",
            "approved by whom",
            "reject rate is up, why?",
            "rejected calls",
        ] {
            assert_eq!(decision_in(text), None, "{text}");
        }
    }
}
