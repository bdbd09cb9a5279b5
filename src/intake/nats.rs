//! Takes alerts from NATS: through durable JetStream consumers, or from plain subjects.

use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail};
use async_nats::{
    Client, Event, Message, ServerAddr,
    jetstream::{
        self, ErrorCode,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
        context::GetStreamErrorKind,
        stream::{self, Stream},
    },
};
use futures_util::{StreamExt, future::join_all};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Inbox, Source};
use crate::{
    alert::payload::{self, Entry, MAX_ALERTS, Payload},
    catalog::config::Nats,
    metrics::{Failure, METRICS},
    store, text,
};

/// Messages that share one commit.
const BATCH: usize = 256;
/// Short, since a message is held only until it is on disk.
const ACK_WAIT: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Of a stream that stanch makes.
const STREAM_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

struct Reader<'a> {
    config: &'a Nats,
    inbox: &'a Inbox,
    client: Client,
    /// Changes whenever the connection is lost.
    losses: watch::Receiver<()>,
    /// Which subjects are being read.
    reading: watch::Sender<Vec<bool>>,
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
    // Before NATS 2.10 a consumer has one filter, so each subject gets its own. An empty one is the whole stream.
    let subjects: Vec<_> =
        config.subjects.iter().map(String::as_str).chain(config.subjects.is_empty().then_some("")).collect();
    let reader =
        Reader { config, inbox: &inbox, client, losses, reading: watch::Sender::new(vec![false; subjects.len()]) };
    join_all(subjects.iter().enumerate().map(|(place, subject)| reader.keep_reading(place, subject))).await;
}

/// For `check --live`. It makes nothing, and says what it found.
pub async fn try_out(config: &Nats) -> anyhow::Result<String> {
    let client = connect(config, watch::Sender::new(())).await?;
    let Some(name) = &config.stream else { return Ok("NATS answers.".into()) };
    Ok(match find_stream(&jetstream::new(client), name, config).await? {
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

/// `None` if it is missing, and can be made.
async fn find_stream(context: &jetstream::Context, name: &str, config: &Nats) -> anyhow::Result<Option<Stream>> {
    match context.get_stream(name).await {
        Ok(stream) => Ok(Some(stream)),
        Err(error) => match error.kind() {
            GetStreamErrorKind::JetStream(refusal) if refusal.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                anyhow::ensure!(
                    !config.subjects.is_empty(),
                    "there is no stream {name}; make it, or list `subjects` for stanch to"
                );
                Ok(None)
            }
            _ => bail!("cannot look up the stream {name}; is JetStream on? ({error})"),
        },
    }
}

impl Reader<'_> {
    async fn keep_reading(&self, place: usize, subject: &str) {
        let mut retry = Retry::default();
        loop {
            let result = match &self.config.stream {
                Some(stream) => self.consume(stream, place, subject).await,
                None => self.subscribe(place, subject).await,
            };
            if self.note(place, false) {
                retry = Retry::default();
            }
            retry
                .after(&result.err().unwrap_or_else(|| anyhow!("the server ended the subscription")), self.inbox)
                .await;
        }
    }

    /// Returns what it was before.
    fn note(&self, place: usize, reading: bool) -> bool {
        let mut before = false;
        self.reading.send_modify(|all| {
            before = std::mem::replace(&mut all[place], reading);
            METRICS.nats_up.set(all.iter().all(|reading| *reading).into());
        });
        before
    }

    async fn consume(&self, stream: &str, place: usize, subject: &str) -> anyhow::Result<()> {
        let mut losses = self.losses.clone();
        losses.mark_unchanged();
        let reading = async {
            let consumer = self.consumer(stream, subject).await?;
            // What an earlier reader left unacknowledged then comes first, so that no firing follows its own resolution.
            if consumer.cached_info().num_ack_pending > 0 {
                tokio::time::sleep(ACK_WAIT + ACK_WAIT / 10).await;
            }
            let messages = consumer.stream().max_messages_per_batch(BATCH).heartbeat(HEARTBEAT).messages().await?;
            let mut batches = messages.ready_chunks(BATCH);
            self.note(place, true);
            tracing::info!(
                "reading {} from the NATS stream {stream}",
                if subject.is_empty() { "everything" } else { subject }
            );
            while let Some(batch) = batches.next().await {
                let batch = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
                self.commit(batch.iter().map(|message| &message.message)).await?;
                for message in &batch {
                    message.ack().await.map_err(|error| anyhow!("cannot acknowledge a message: {error}"))?;
                }
            }
            Ok(())
        };
        tokio::select! {
            result = reading => result,
            _ = losses.changed() => bail!("the connection was lost"),
        }
    }

    async fn consumer(&self, name: &str, subject: &str) -> anyhow::Result<PullConsumer> {
        let context = jetstream::new(self.client.clone());
        let stream = match find_stream(&context, name, self.config).await? {
            Some(stream) => stream,
            None => {
                let config = stream::Config {
                    name: name.into(),
                    subjects: self.config.subjects.clone(),
                    max_age: STREAM_AGE,
                    ..Default::default()
                };
                context
                    .create_stream(config)
                    .await
                    .map_err(|error| anyhow!("cannot make the stream {name}: {error}"))?
            }
        };
        let durable = match subject {
            "" => self.config.consumer.clone(),
            _ => format!("{}-{}", self.config.consumer, &text::digest(subject)[..8]),
        };
        // A new consumer leaves out what would long since have expired.
        let since = SystemTime::now() - self.inbox.in_force.catalog().config.limits.alert_expiry.0;
        let config = pull::Config {
            durable_name: Some(durable.clone()),
            filter_subject: subject.into(),
            deliver_policy: match stream.cached_info().config.retention {
                stream::RetentionPolicy::WorkQueue => DeliverPolicy::All,
                _ => DeliverPolicy::ByStartTime { start_time: since.into() },
            },
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            ..Default::default()
        };
        stream
            .get_or_create_consumer(&durable, config)
            .await
            .map_err(|error| anyhow!("cannot make the consumer {durable} on {name}: {error}"))
    }

    /// The client subscribes again by itself after a lost connection.
    async fn subscribe(&self, place: usize, subject: &str) -> anyhow::Result<()> {
        let subscription = self.client.queue_subscribe(subject.to_owned(), self.config.consumer.clone()).await?;
        self.client.flush().await.context("cannot subscribe")?;
        tracing::info!("reading {subject} from NATS");
        let (mut batches, mut look) = (subscription.ready_chunks(BATCH), tokio::time::interval(HEARTBEAT));
        loop {
            let batch = tokio::select! {
                batch = batches.next() => batch,
                _ = look.tick() => {
                    let connected = self.client.connection_state() == async_nats::connection::State::Connected;
                    if self.note(place, connected) && !connected {
                        tracing::warn!("the connection to NATS was lost; what is sent to {subject} meanwhile is lost too");
                    }
                    continue;
                }
            };
            let (Some(batch), mut retry) = (batch, Retry::default()) else { return Ok(()) };
            // Nobody would send these again.
            while let Err(error) = self.commit(batch.iter()).await {
                retry.after(&error.into(), self.inbox).await;
            }
        }
    }

    /// A message that cannot be read is stored too, with the reason.
    async fn commit(&self, messages: impl Iterator<Item = &Message>) -> store::Result<()> {
        let mut gathered = Payload::default();
        for Message { subject, payload, .. } in messages {
            let Payload { entries, truncated } = payload::parse(payload, Timestamp::now()).unwrap_or_else(|error| {
                Payload::of(vec![Entry::of_unreadable_body(payload, &format!("a message on {subject}"), &error)])
            });
            if gathered.entries.len() + entries.len() > MAX_ALERTS {
                self.inbox.accept(Source::Nats, std::mem::take(&mut gathered)).await?;
            }
            gathered.entries.extend(entries);
            gathered.truncated = gathered.truncated.saturating_add(truncated);
        }
        self.inbox.accept(Source::Nats, gathered).await
    }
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
