//! Takes alerts from NATS: through a durable JetStream consumer, or from plain subjects.

mod stream;

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use async_nats::{Client, Event, Message, ServerAddr, connection::State, jetstream};
use futures_util::{StreamExt, future::try_join_all, stream::select_all};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Inbox, Source};
use crate::{
    alert::{
        Alert, Status,
        payload::{self, Entry, MAX_ALERTS, Payload},
    },
    catalog::config::Nats,
    metrics::{Failure, METRICS},
    period::Period,
    store, text,
};

/// Messages that share one commit.
const BATCH: usize = 256;
const HEARTBEAT: Duration = Duration::from_secs(5);
const PULL_LIFETIME: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_REDELIVERY: Duration = Duration::from_secs(60);

struct Reader<'a> {
    config: &'a Nats,
    inbox: &'a Inbox,
    client: Client,
    /// Changes whenever the connection is lost.
    losses: watch::Receiver<()>,
}

/// Reads until it is dropped.
pub async fn listen(config: Option<Nats>, inbox: Inbox) {
    METRICS.nats_up.set(config.is_none().into());
    let Some(config) = &config else { return };
    let (lost, losses) = watch::channel(());
    let mut retry = Retry::default();
    let client = loop {
        match connect(config, lost.clone()).await {
            Ok(client) => break client,
            Err(error) => retry.after(&error, &inbox).await,
        }
    };
    let reader = Reader { config, inbox: &inbox, client, losses };
    loop {
        let began = tokio::time::Instant::now();
        let result = match &config.stream {
            Some(stream) => reader.consume(stream).await,
            None => reader.subscribe().await,
        };
        METRICS.nats_up.set(0);
        if began.elapsed() > LONGEST_PAUSE {
            retry = Retry::default();
        }
        retry.after(&result.err().unwrap_or_else(|| anyhow!("the server ended the subscription")), &inbox).await;
    }
}

/// For `check --live`. It makes nothing, and says what it found.
pub async fn try_out(config: &Nats) -> anyhow::Result<String> {
    let client = connect(config, watch::Sender::new(())).await?;
    let Some(name) = &config.stream else { return Ok("NATS answers.".into()) };
    Ok(match stream::find(&jetstream::new(client), name, config).await? {
        Some(_) => format!("NATS answers, and has the stream {name}."),
        None => format!("NATS answers. It has no stream {name}, so stanch will make one."),
    })
}

async fn connect(config: &Nats, lost: watch::Sender<()>) -> anyhow::Result<Client> {
    let on_event = move |event| {
        match event {
            Event::Disconnected => lost.send_replace(()),
            Event::SlowConsumer(_) | Event::ServerError(_) => {
                Failure::Nats.count();
                tracing::warn!("NATS reports: {}", text::visible(&event.to_string()));
            }
            _ => {}
        }
        async {}
    };
    let options = config.signed_in_by_file().transpose()?.unwrap_or_default();
    let mut options = options.name("stanch").ping_interval(HEARTBEAT * 2).event_callback(on_event);
    if let Some(token) = &config.token {
        options = options.token(token.expose().into());
    } else if let Some((user, password)) = config.user.as_ref().zip(config.password.as_ref()) {
        options = options.user_and_password(user.clone(), password.expose().into());
    } else if let Some(seed) = &config.nkey {
        options = options.nkey(seed.expose().into());
    }
    if let Some(tls) = &config.tls {
        options =
            tls.ca.iter().fold(options.require_tls(true), |options, ca| options.add_root_certificates(ca.clone()));
        if let Some((certificate, key)) = tls.certificate.clone().zip(tls.key.clone()) {
            options = options.add_client_certificate(certificate, key);
        }
    }
    let servers: Vec<ServerAddr> = config.url.iter().map(|url| url.parse()).collect::<Result<_, _>>()?;
    options.connect(servers).await.map_err(|error| anyhow!("cannot connect to {}: {error}", config.url.join(", ")))
}

impl Reader<'_> {
    async fn consume(&self, name: &str) -> anyhow::Result<()> {
        let mut losses = self.losses.clone();
        losses.mark_unchanged();
        tokio::select! {
            result = self.consume_while_connected(name) => result,
            _ = losses.changed() => bail!("the connection was lost"),
        }
    }

    async fn consume_while_connected(&self, name: &str) -> anyhow::Result<()> {
        let history = self.inbox.in_force.catalog().config.limits.alert_expiry;
        let consumer = stream::consumer(&jetstream::new(self.client.clone()), name, self.config).await?;
        // What had expired before stanch first looked at the stream is passed over.
        let horizon = Timestamp::from_nanosecond(consumer.cached_info().created.unix_timestamp_nanos())
            .ok()
            .map(|made| history.before(made));
        // What an earlier reader left unacknowledged then comes first, so that no firing follows its own resolution.
        if consumer.cached_info().num_ack_pending > 0 {
            tokio::time::sleep(consumer.cached_info().config.ack_wait.mul_f32(1.1).min(LONGEST_REDELIVERY)).await;
        }
        // A consumer that an operator made may have limits of its own.
        let limits = &consumer.cached_info().config;
        let batch =
            usize::try_from(limits.max_batch).ok().filter(|most| *most > 0).map_or(BATCH, |most| most.min(BATCH));
        let expires = if limits.max_expires.is_zero() { PULL_LIFETIME } else { limits.max_expires.min(PULL_LIFETIME) };
        let messages = consumer
            .stream()
            .max_messages_per_batch(batch)
            .expires(expires)
            .heartbeat(HEARTBEAT.min(expires / 2))
            .messages()
            .await?;
        let mut batches = messages.ready_chunks(BATCH);
        METRICS.nats_up.set(1);
        tracing::info!("reading the NATS stream {name}");
        while let Some(batch) = batches.next().await {
            let batch = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
            let published = |message: &jetstream::Message| {
                Timestamp::from_nanosecond(message.info().ok()?.published.unix_timestamp_nanos()).ok()
            };
            let wanted = batch.iter().filter(|message| {
                stream::is_wanted(&message.subject, self.config)
                    && published(message).is_none_or(|at| Some(at) >= horizon)
            });
            self.commit(&wanted.map(|message| (&message.message, published(message))).collect::<Vec<_>>()).await?;
            for message in &batch {
                message.ack().await.map_err(|error| anyhow!("cannot acknowledge a message: {error}"))?;
            }
        }
        Ok(())
    }

    /// The client subscribes again by itself after a lost connection.
    async fn subscribe(&self) -> anyhow::Result<()> {
        let Nats { subjects, consumer, .. } = self.config;
        let subscriptions =
            try_join_all(subjects.iter().map(|subject| self.client.queue_subscribe(subject.clone(), consumer.clone())))
                .await?;
        self.client.flush().await.context("cannot subscribe")?;
        tracing::info!("reading {} from NATS", subjects.join(", "));
        let (mut batches, mut look) = (select_all(subscriptions).ready_chunks(BATCH), tokio::time::interval(HEARTBEAT));
        loop {
            let batch = tokio::select! {
                batch = batches.next() => batch,
                _ = look.tick() => {
                    self.note_connection();
                    continue;
                }
            };
            let (Some(batch), mut retry) = (batch, Retry::default()) else { return Ok(()) };
            let batch: Vec<_> = batch.iter().map(|message| (message, None)).collect();
            // Nobody would send these again.
            while let Err(error) = self.commit(&batch).await {
                retry.after(&error.into(), self.inbox).await;
            }
        }
    }

    fn note_connection(&self) {
        let connected = self.client.connection_state() == State::Connected;
        if METRICS.nats_up.set(connected.into()) == 1 && !connected {
            tracing::warn!("the connection to NATS was lost, and so is what is sent meanwhile");
        }
    }

    /// Each comes with the time when a stream took it, if one did.
    async fn commit(&self, messages: &[(&Message, Option<Timestamp>)]) -> store::Result<()> {
        let mut gathered = Payload::default();
        for (message, published) in messages {
            let Payload { entries, truncated } = read(message, *published);
            if gathered.entries.len() + entries.len() > MAX_ALERTS {
                self.inbox.accept(Source::Nats, std::mem::take(&mut gathered)).await?;
            }
            gathered.entries.extend(entries);
            gathered.truncated = gathered.truncated.saturating_add(truncated);
        }
        self.inbox.accept(Source::Nats, gathered).await
    }
}

/// A message that cannot be read is stored too, with the reason.
fn read(Message { subject, payload, .. }: &Message, published: Option<Timestamp>) -> Payload {
    let (now, place) = (Timestamp::now(), || format!("a message on {subject}"));
    let sent = published.unwrap_or(now);
    let mut read = payload::parse(payload, sent)
        .unwrap_or_else(|error| Payload::of(vec![Entry::of_unreadable_body(payload, &place(), &error)]));
    // A push that waited in the stream is no resolution. The one that renews it may be just behind.
    for entry in &mut read.entries {
        if let Entry::Alert(Alert { status: Status::Firing, ends_at: Some(end), .. }) = entry {
            *end = Period::between(sent, *end).after(now);
        }
    }
    read
}

/// Pauses that grow. A failure is logged when it differs from the one before.
#[derive(Default)]
struct Retry {
    pause: Duration,
    last: String,
}

impl Retry {
    async fn after(&mut self, error: &anyhow::Error, inbox: &Inbox) {
        Failure::Nats.count();
        let why = inbox.in_force.catalog().redactor.redact(&error.to_string()).into_owned();
        if why != self.last {
            tracing::warn!("alerts from NATS must wait: {}", text::visible(&why));
        }
        (self.pause, self.last) = ((self.pause * 2).clamp(Duration::from_millis(100), LONGEST_PAUSE), why);
        tokio::time::sleep(self.pause).await;
    }
}
