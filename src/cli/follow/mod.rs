//! Follows a session from the terminal: prints its frames as they come, and puts its questions to the person.

mod keyboard;
mod question;
mod view;

use std::time::Duration;

use anyhow::bail;
use backon::{ConstantBuilder, Retryable};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::Message;

pub use keyboard::has_a_person;

use self::{
    keyboard::Keyboard,
    question::{Asked, Question, Standing},
    view::View,
};
use super::{
    client::{Socket, Unreachable},
    link::Link,
};
use crate::{
    session::{Outcome, Session, SessionId},
    web::{
        api::SessionDetail,
        timeline::{Content, Frame},
    },
};

/// Frames come in bursts. A question waits for the end of one, so that it is the last thing on the screen.
const LULL: Duration = Duration::from_millis(30);
/// The daemon pings three times as often.
const SILENCE: Duration = Duration::from_secs(60);
/// Together, long enough for a daemon to restart.
const RECONNECT: (Duration, usize) = (Duration::from_millis(250), 240);

pub enum Manner<'a> {
    /// It asks this person, where there is a terminal; and otherwise leaves rather than wait unseen.
    Ask { person: &'a str, interrupt_cancels: bool },
    /// It only prints, until the session ends.
    Watch,
}

pub struct Options<'a> {
    pub manner: Manner<'a>,
    /// So many frames are old news.
    pub after: u64,
    /// The person has just typed the first question, and need not read it.
    pub skips_the_question: bool,
    pub json: bool,
    pub full: bool,
}

pub enum Parting {
    Ended(Outcome),
    /// It waits for a decision that could not be had here.
    Waits,
    /// The person stopped following it.
    Left,
    /// This process was told to end.
    Terminated,
}

pub struct Signals {
    interrupt: Signal,
    ends: [Signal; 2],
}

impl Signals {
    /// It hears only those that come from now on.
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            ends: [signal(SignalKind::terminate())?, signal(SignalKind::hangup())?],
        })
    }

    /// One that came before a task must not stop it.
    pub fn forget_interrupts(&mut self) -> std::io::Result<()> {
        signal(SignalKind::interrupt()).map(|fresh| self.interrupt = fresh)
    }

    pub async fn terminated(&mut self) {
        while self.next().await {}
    }

    /// Returns whether it was only Ctrl-C.
    async fn next(&mut self) -> bool {
        let [terminate, hangup] = &mut self.ends;
        tokio::select! {
            _ = self.interrupt.recv() => true,
            _ = terminate.recv() => false,
            _ = hangup.recv() => false,
        }
    }
}

enum Happening {
    Frame(Box<Frame>),
    Lull,
    Typed(Option<String>),
    Interrupted,
    Terminated,
    Disconnected,
    DaemonStarted,
}

struct Follower<'a> {
    link: &'a mut Link,
    id: &'a SessionId,
    options: &'a Options<'a>,
    view: View,
    keyboard: Option<Keyboard>,
    /// The last frame that it has had.
    seq: u64,
    asked: Asked,
    /// What may have changed since it last looked at the session as a whole.
    must_look: bool,
    prompting: Option<Question>,
    has_cancelled: bool,
}

pub async fn follow(
    link: &mut Link,
    id: &SessionId,
    options: &Options<'_>,
    signals: &mut Signals,
) -> anyhow::Result<Parting> {
    link.attend(id).await?;
    let asks = matches!(options.manner, Manner::Ask { .. }) && !options.json && has_a_person();
    let (view, keyboard) = (View::new(options), asks.then(Keyboard::open).transpose()?);
    let (seq, asked, must_look, prompting, has_cancelled) = Default::default();
    let mut follower = Follower { link, id, options, view, keyboard, seq, asked, must_look, prompting, has_cancelled };
    let parting = follower.run(signals).await;
    follower.withdraw()?;
    parting
}

impl Follower<'_> {
    async fn run(&mut self, signals: &mut Signals) -> anyhow::Result<Parting> {
        let mut socket = None;
        loop {
            let happening = match &mut socket {
                Some(socket) => self.next(socket, signals).await?,
                None => tokio::select! {
                    connected = self.connect() => {
                        (socket, self.must_look) = (Some(connected?), true);
                        self.view.note_status(None);
                        continue;
                    }
                    is_ctrl_c = signals.next() => return if is_ctrl_c { self.leave() } else { Ok(Parting::Terminated) },
                },
            };
            let parting = match happening {
                Happening::Frame(frame) => self.take(&frame).await?,
                Happening::Lull => self.look().await?,
                Happening::Typed(line) => self.reply(line).await?,
                Happening::Interrupted => self.interrupt().await?,
                Happening::Terminated => Some(Parting::Terminated),
                Happening::Disconnected => {
                    socket = None;
                    self.withdraw()?;
                    self.view.note_status(Some("reconnecting to the daemon"));
                    None
                }
                Happening::DaemonStarted => {
                    socket = None;
                    self.withdraw()?;
                    self.view.aside("A daemon has started, and takes this session over.")?;
                    self.link.hand_over().await;
                    None
                }
            };
            if let Some(parting) = parting {
                return Ok(parting);
            }
        }
    }

    async fn connect(&self) -> anyhow::Result<Socket> {
        let patience = ConstantBuilder::new().with_delay(RECONNECT.0).with_max_times(RECONNECT.1);
        let connecting = (|| self.link.client.socket()).retry(patience).when(anyhow::Error::is::<Unreachable>);
        let mut socket = connecting.await.map_err(|error| error.context(format!("lost the session {}", self.id)))?;
        socket
            .send(Message::text(json!({"type": "resume", "session": self.id, "after": self.seq}).to_string()))
            .await?;
        Ok(socket)
    }

    async fn next(&self, socket: &mut Socket, signals: &mut Signals) -> anyhow::Result<Happening> {
        let typed = async {
            match self.keyboard.as_ref().filter(|_| self.prompting.is_some()) {
                Some(keyboard) => keyboard.line().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            is_ctrl_c = signals.next() => Ok(if is_ctrl_c { Happening::Interrupted } else { Happening::Terminated }),
            happening = next_frame(socket) => happening,
            () = sleep(LULL), if self.must_look => Ok(Happening::Lull),
            line = typed => Ok(Happening::Typed(line)),
            () = self.link.is_wanted() => Ok(Happening::DaemonStarted),
        }
    }

    async fn detail(&self) -> anyhow::Result<SessionDetail> {
        self.link.client.get(&format!("api/sessions/{}", self.id), &()).await
    }

    async fn take(&mut self, frame: &Frame) -> anyhow::Result<Option<Parting>> {
        self.seq = frame.seq;
        self.asked.note(&frame.content);
        self.must_look |= self.prompting.is_some() || self.asked.is_anything();
        if frame.seq <= self.options.after {
            return Ok(None);
        }
        self.withdraw()?;
        self.view.frame(frame, &self.link.client).await?;
        let Content::Done { outcome, last: true, .. } = frame.content else { return Ok(None) };
        let detail = self.detail().await?;
        self.view.ending(&detail)?;
        Ok(Some(Parting::Ended(outcome)))
    }

    /// Frames say what has happened. Only the session as it stands says who must decide now.
    async fn look(&mut self) -> anyhow::Result<Option<Parting>> {
        self.must_look = false;
        let detail = match self.detail().await {
            Err(error) if error.is::<Unreachable>() => return Ok(None),
            detail => detail?,
        };
        let person = match self.options.manner {
            Manner::Ask { person, .. } => self.keyboard.as_ref().map(|_| person),
            Manner::Watch => None,
        };
        let (standing, is_news) = self.asked.standing(&detail, person);
        if is_news && detail.card.ask.is_some() {
            self.view.change(&detail.card)?;
        }
        match (standing, &self.keyboard) {
            (Standing::Question(question), Some(keyboard)) => {
                keyboard.forget_what_was_typed();
                self.view.prompt(&question.prompt(is_news))?;
                self.prompting = Some(question);
            }
            (Standing::Elsewhere(wait), _) => {
                let stays = matches!(self.options.manner, Manner::Watch) || (person.is_some() && !self.link.is_alone());
                if is_news || !stays {
                    self.view.aside(&wait.advice(self.id, self.link.is_alone()))?;
                }
                self.view.note_status(Some(&detail.card.status));
                return Ok((!stays).then_some(Parting::Waits));
            }
            _ => self.view.note_status(Some(detail.card.status.as_str()).filter(|_| is_changing(&detail))),
        }
        Ok(None)
    }

    /// `None` is Ctrl-D.
    async fn reply(&mut self, line: Option<String>) -> anyhow::Result<Option<Parting>> {
        let Some(line) = line else { return self.leave().map(|_| Some(Parting::Waits)) };
        let Some(question) = self.prompting.take() else { return Ok(None) };
        let sent = match question.request(self.id, &line) {
            Some((path, query, body)) => self.link.client.post_with::<Value>(&path, &query, &body).await.map(drop),
            None => Ok(()),
        };
        if let Err(error) = sent {
            self.view.aside(&format!("{error:#}"))?;
        }
        self.must_look = true;
        Ok(None)
    }

    async fn interrupt(&mut self) -> anyhow::Result<Option<Parting>> {
        self.withdraw()?;
        let cancels = matches!(self.options.manner, Manner::Ask { interrupt_cancels: true, .. });
        if !cancels || (self.has_cancelled && !self.link.is_alone()) {
            return self.leave().map(Some);
        }
        if !std::mem::replace(&mut self.has_cancelled, true) {
            let path = format!("api/sessions/{}/cancel", self.id);
            if let Err(error) = self.link.client.post::<Value>(&path, &json!({})).await {
                self.view.aside(&format!("{error:#}"))?;
            }
        }
        if is_changing(&self.detail().await?) {
            self.view.aside("A change that has started runs to its end, with its check and undo.")?;
        }
        Ok(None)
    }

    fn leave(&mut self) -> anyhow::Result<Parting> {
        self.withdraw()?;
        self.view.aside(&format!("The session stays open. `stanch ask --resume {}` returns to it.", self.id))?;
        Ok(Parting::Left)
    }

    fn withdraw(&mut self) -> std::io::Result<()> {
        self.prompting.take().map_or(Ok(()), |_| self.view.withdraw_prompt())
    }
}

async fn next_frame(socket: &mut Socket) -> anyhow::Result<Happening> {
    loop {
        let text = match timeout(SILENCE, socket.next()).await {
            Ok(Some(Ok(Message::Text(text)))) => text,
            Ok(Some(Ok(Message::Close(_)) | Err(_)) | None) | Err(_) => return Ok(Happening::Disconnected),
            Ok(Some(Ok(_))) => continue,
        };
        let frame: Value = serde_json::from_str(&text)?;
        match (frame["type"].as_str(), frame["status"].as_u64()) {
            // The token has run out, and a new socket has a new one.
            (Some("error"), Some(401)) => return Ok(Happening::Disconnected),
            (Some("error"), _) => bail!("{}", crate::text::plain(&frame["message"])),
            _ => return Ok(Happening::Frame(serde_json::from_value(frame)?)),
        }
    }
}

fn is_changing(detail: &SessionDetail) -> bool {
    Session::fold(&detail.summary.id, &detail.events)
        .is_some_and(|session| session.active_change().is_some_and(|change| change.started_at.is_some()))
}
