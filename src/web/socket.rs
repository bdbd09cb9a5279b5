//! `/ws/agent-cli`. A socket only reads its session's journal, so dropping it stops nothing, and a slow one holds nobody up.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{
        State,
        ws::{Message, WebSocket, WebSocketUpgrade, rejection::WebSocketUpgradeRejection},
    },
    http::StatusCode,
    response::Response,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    sync::Semaphore,
    time::{interval, timeout},
};

use super::{
    ApiError, App, Shared,
    api::{
        MAX_BODY_BYTES, Params,
        sessions::{Words, replay},
    },
    auth::Person,
    timeline::Timeline,
};
use crate::{
    alert::Target,
    engine::{NewTask, Planning, Subject},
    period,
    session::{ApprovalId, Decision, SessionId, Steer},
    store::{Log, Sequence},
    text,
};

const MAX_SOCKETS: usize = 512;
/// One who takes no frame for this long is dropped, and can resume.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// Proxies close a connection that is quiet for a minute.
const PING: Duration = Duration::from_secs(20);

pub struct Seats(Arc<Semaphore>);

impl Default for Seats {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_SOCKETS)))
    }
}

/// One that is empty counts as absent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Opening {
    mode: String,
    id: String,
    cluster: String,
    namespace: String,
    pod: String,
    container: String,
    token: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Request {
    Start {
        query: Words,
        plan: Option<Planning>,
    },
    Continue {
        query: Words,
        plan: Option<Planning>,
        session: Option<SessionId>,
    },
    Resume {
        session: SessionId,
        #[serde(default)]
        after: u64,
    },
    Steer {
        pause: Option<u32>,
        steer: Steer,
    },
    Confirm {
        approval: ApprovalId,
    },
    Reject {
        approval: ApprovalId,
        reason: Option<String>,
    },
}

impl Opening {
    /// With no `mode`, the socket can do all but start a task.
    fn target(&self) -> Result<Option<Target>, ApiError> {
        let cluster = if self.cluster.is_empty() { String::new() } else { format!("@{}", self.cluster) };
        let (written, needs) = match self.mode.as_str() {
            "" => return Ok(None),
            "host" => (format!("host/{}", self.id), "`id`, the name of a host"),
            "kubernetes" => (format!("pod/{}/{}{cluster}", self.namespace, self.pod), "`namespace` and `pod`"),
            _ => return Err(ApiError::bad_request("`mode` is `host` or `kubernetes`")),
        };
        written.parse().map(Some).map_err(|_| ApiError::bad_request(format!("this mode needs {needs}")))
    }
}

pub async fn upgrade(
    State(app): Shared,
    by_headers: Result<Person, ApiError>,
    Params(opening): Params<Opening>,
    socket: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ApiError> {
    let person = if opening.token.is_empty() { by_headers? } else { Person::with_token(&app, &opening.token).await? };
    let (target, socket) =
        (opening.target()?, socket.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?);
    let full = |_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_SOCKETS} sockets are already open"));
    let seat = app.sockets.0.clone().try_acquire_owned().map_err(full)?;
    let container = Some(opening.container).filter(|name| !name.is_empty() && opening.mode == "kubernetes");
    Ok(socket.max_message_size(MAX_BODY_BYTES).max_frame_size(MAX_BODY_BYTES).on_upgrade(async move |socket| {
        Connection { app, person, target, container, socket, following: None }.serve().await;
        drop(seat);
    }))
}

struct Connection {
    app: Arc<App>,
    person: Person,
    target: Option<Target>,
    container: Option<String>,
    socket: WebSocket,
    following: Option<Following>,
}

struct Following {
    timeline: Timeline,
    read_through: Sequence,
    /// The client has had so many frames already.
    skip: u64,
}

impl Connection {
    /// Returns when the socket is gone.
    async fn serve(mut self) -> Option<()> {
        let (mut head, mut in_force, mut pings) =
            (self.app.engine.store.head(Log::Sessions), self.app.engine.in_force.clone(), interval(PING));
        pings.reset();
        loop {
            let message = tokio::select! {
                message = self.socket.recv() => Some(message?.ok()?),
                Ok(()) = head.changed(), if self.following.is_some() => None,
                () = in_force.reloaded() => None,
                () = period::sleep_until(self.person.until()) => None,
                _ = pings.tick() => self.send_message(Message::Ping(Default::default())).await.map(|()| None)?,
            };
            match self.person.refreshed(&self.app).await {
                Ok(person) => self.person = person,
                Err(error) => {
                    self.complain(&error).await?;
                    return self.send_message(Message::Close(None)).await;
                }
            }
            let handled = match message {
                Some(Message::Text(text)) => self.handle(&text).await,
                Some(Message::Binary(_)) => Err(ApiError::bad_request("a frame is JSON, as text")),
                Some(Message::Close(_) | Message::Ping(_) | Message::Pong(_)) | None => Ok(()),
            };
            if let Err(error) = handled {
                self.complain(&error).await?;
            }
            self.catch_up().await?;
        }
    }

    async fn handle(&mut self, text: &str) -> Result<(), ApiError> {
        let request = serde_json::from_str(text)
            .map_err(|error| ApiError::bad_request(format!("the frame is wrong: {error}")))?;
        let (app, person) = (self.app.clone(), self.person.clone());
        let (engine, name) = (&app.engine, person.name());
        match request {
            Request::Start { query, plan } => {
                let target =
                    self.target.clone().ok_or_else(|| ApiError::bad_request("to start a task, connect with `mode`"))?;
                let on = Subject::One { target, container: self.container.clone(), planning: plan };
                let session = engine.start_task(name, NewTask { on, text: query.0 }).await?;
                self.follow(&session.id, 0);
            }
            Request::Resume { session, after } => {
                let last = replay(&app, &person, &session).await?.1.len() as u64;
                if after > last {
                    return Err(ApiError::bad_request(format!("`after` is {after}, and the last frame is {last}")));
                }
                self.follow(&session, after);
            }
            Request::Continue { query, plan, session } => {
                let id = session.or(self.session().cloned());
                let id = id.ok_or_else(|| ApiError::bad_request("`start` or `resume` first, or give `session`"))?;
                let (_, earlier) = replay(&app, &person, &id).await?;
                engine.follow_up(&id, name, &query.0, plan).await?;
                if self.session() != Some(&id) {
                    self.follow(&id, earlier.len() as u64);
                }
            }
            Request::Steer { pause, steer } => {
                let id = self.session().ok_or_else(|| ApiError::bad_request("`start` or `resume` first"))?;
                engine.steer(id, name, pause, steer).await?;
            }
            Request::Confirm { approval } => drop(engine.decide(&approval, name, Decision::Approve).await?),
            Request::Reject { approval, reason } => {
                drop(engine.decide(&approval, name, Decision::Reject { reason }).await?)
            }
        }
        Ok(())
    }

    fn session(&self) -> Option<&SessionId> {
        self.following.as_ref().map(|following| following.timeline.id())
    }

    fn follow(&mut self, id: &SessionId, skip: u64) {
        self.following = Some(Following { timeline: Timeline::new(id), read_through: 0, skip });
    }

    async fn catch_up(&mut self) -> Option<()> {
        let Some(Following { timeline, read_through, skip }) = &mut self.following else { return Some(()) };
        let (engine, id) = (&self.app.engine, timeline.id().clone());
        let news = async {
            engine.session_for(&id, self.person.name()).await?;
            Ok::<_, ApiError>(engine.sessions.read(&id, *read_through).await?)
        };
        let (sequences, records): (Vec<_>, Vec<_>) = match news.await {
            Ok(news) => news.into_iter().unzip(),
            Err(error) => return self.complain(&error).await.map(|()| self.following = None),
        };
        *read_through = sequences.last().copied().unwrap_or(*read_through);
        let (frames, skip) = (timeline.advance(&records, &self.person.catalog), *skip);
        for frame in frames.iter().filter(|frame| frame.seq > skip) {
            self.send(frame).await?;
        }
        Some(())
    }

    async fn complain(&mut self, error: &ApiError) -> Option<()> {
        let message =
            text::visible(&text::clip(&self.person.catalog.redactor.redact(&error.message), 600)).into_owned();
        self.send(
            &json!({"type": "error", "session": self.session(), "status": error.status.as_u16(), "message": message}),
        )
        .await
    }

    async fn send(&mut self, frame: &(impl Serialize + Sync)) -> Option<()> {
        self.send_message(Message::text(serde_json::to_string(frame).ok()?)).await
    }

    async fn send_message(&mut self, message: Message) -> Option<()> {
        timeout(SEND_TIMEOUT, self.socket.send(message)).await.ok()?.ok()
    }
}
