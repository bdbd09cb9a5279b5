//! Finds or makes the stream and its consumer. There is one consumer, so that all subjects keep one order.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use async_nats::jetstream::{
    Context, ErrorCode,
    consumer::{self, AckPolicy, PullConsumer, pull},
    context::GetStreamErrorKind,
    stream::{self, RetentionPolicy, Stream},
};
use futures_util::TryStreamExt;

use crate::{catalog::config::Nats, period::Period};

/// Short, since a message is held only until it is on disk.
const ACK_WAIT: Duration = Duration::from_secs(5);
/// Of a stream that stanch makes.
const STREAM_AGE: Period = Period::days(7);

/// `None` if it is missing, and can be made. The error also says why one that is there cannot be read as configured.
pub async fn find(context: &Context, name: &str, config: &Nats) -> anyhow::Result<Option<Stream>> {
    let stream = match context.get_stream(name).await.map_err(|error| (error.kind(), error)) {
        Ok(stream) => stream,
        Err((GetStreamErrorKind::JetStream(refusal), _)) if refusal.error_code() == ErrorCode::STREAM_NOT_FOUND => {
            ensure!(
                !config.subjects.is_empty(),
                "there is no stream {name}; make it, or list `subjects` for stanch to"
            );
            return Ok(None);
        }
        Err((_, error)) => bail!("cannot look up the stream {name}; is JetStream on? ({error})"),
    };
    let stream::Config { subjects, retention, .. } = &stream.cached_info().config;
    // A mirror has no subjects of its own.
    let is_outside = |wanted: &&String| !subjects.is_empty() && !subjects.iter().any(|held| overlap(held, wanted));
    if let Some(subject) = config.subjects.iter().find(is_outside) {
        bail!("the stream {name} holds {}, and not {subject}", subjects.join(", "));
    }
    let consumers: Vec<consumer::Info> = stream.consumers().try_collect().await.unwrap_or_default();
    let own = consumers
        .iter()
        .find(|consumer| consumer.name == config.consumer)
        .map(|own| own.config.filter_subject.as_str());
    if let Some(filter) =
        own.filter(|filter| !filter.is_empty() && config.subjects.iter().any(|wanted| wanted != filter))
    {
        bail!("the consumer {} takes only {filter}; list that subject alone, or delete the consumer", config.consumer);
    }
    if *retention == RetentionPolicy::WorkQueue {
        // There, to pass over a message is to delete it.
        let filter = own.unwrap_or(filter(&stream, config));
        let takes_others = filter.is_empty()
            && !config.subjects.is_empty()
            && (subjects.is_empty() || !subjects.iter().all(|held| config.subjects.contains(held)));
        ensure!(!takes_others, "{name} is a work queue, so a new consumer takes one subject of it, or all");
        let whole = |filter: &str| if filter.is_empty() { ">".to_owned() } else { filter.into() };
        let is_a_rival = |other: &&consumer::Info| {
            other.name != config.consumer && overlap(&whole(&other.config.filter_subject), &whole(filter))
        };
        if let Some(rival) = consumers.iter().find(is_a_rival) {
            bail!("{name} is a work queue, and its consumer {} already takes these subjects", rival.name);
        }
    }
    Ok(Some(stream))
}

pub async fn consumer(context: &Context, name: &str, config: &Nats) -> anyhow::Result<PullConsumer> {
    let stream = match find(context, name, config).await? {
        Some(stream) => stream,
        None => {
            let new = stream::Config {
                name: name.into(),
                subjects: config.subjects.clone(),
                max_age: STREAM_AGE.0,
                ..Default::default()
            };
            context.create_stream(new).await.map_err(|error| anyhow!("cannot make the stream {name}: {error}"))?
        }
    };
    let durable = &config.consumer;
    let new = pull::Config {
        durable_name: Some(durable.clone()),
        filter_subject: filter(&stream, config).into(),
        ack_policy: AckPolicy::Explicit,
        ack_wait: ACK_WAIT,
        ..Default::default()
    };
    stream
        .get_or_create_consumer(durable, new)
        .await
        .map_err(|error| anyhow!("cannot make the consumer {durable} on {name}: {error}"))
}

/// None, except on a work queue: NATS 2.9 takes one filter at most, and skips messages once it has been changed.
fn filter<'c>(stream: &Stream, config: &'c Nats) -> &'c str {
    match (stream.cached_info().config.retention, config.subjects.as_slice()) {
        (RetentionPolicy::WorkQueue, [only]) => only,
        _ => "",
    }
}

pub fn is_wanted(subject: &str, config: &Nats) -> bool {
    config.subjects.is_empty() || config.subjects.iter().any(|wanted| overlap(wanted, subject))
}

/// Whether some subject fits both patterns.
fn overlap(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split('.'), other.split('.'));
    loop {
        match (one.next(), other.next()) {
            (Some(">"), Some(_)) | (Some(_), Some(">")) | (None, None) => return true,
            (Some(one), Some(other)) if one == other || one == "*" || other == "*" => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_cover_what_they_do_in_nats() {
        let covered = |pattern| ["a", "a.b", "a.b.c", "b.*"].map(|subject| overlap(pattern, subject));
        assert_eq!(covered("a.>"), [false, true, true, false]);
        assert_eq!(covered("*.b"), [false, true, false, true]);
        assert_eq!(covered("a"), [true, false, false, false]);
    }
}
