//! Follows a session from the terminal: prints its frames as they come, and puts its questions to the person.

mod keyboard;
mod question;
mod signals;
mod view;

use std::time::Duration;

use anyhow::bail;
use backon::{ConstantBuilder, Retryable};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

pub use keyboard::has_a_person;
pub use signals::Signals;

use self::{
    keyboard::{Keyboard, Typed},
    question::{Asked, Question, Standing},
    signals::Told,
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

enum Happening {
    Frame(Box<Frame>),
    Lull,
    Typed(Typed),
    Told(Told),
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
    // With no daemon, nothing would go on with it until one starts, when nobody may want it any more.
    if matches!(parting, Err(_) | Ok(Parting::Terminated)) && follower.link.is_alone() && follower.may_cancel() {
        let _ = follower.cancel().await;
    }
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
                    told = signals.next() => match told {
                        Told::CtrlC => return self.leave(),
                        told => Happening::Told(told),
                    },
                },
            };
            let parting = match happening {
                Happening::Frame(frame) => self.take(&frame).await?,
                Happening::Lull => self.look().await?,
                Happening::Typed(line) => self.reply(line).await?,
                Happening::Told(Told::CtrlC) => self.interrupt().await?,
                Happening::Told(Told::ToEnd) => Some(Parting::Terminated),
                Happening::Told(Told::ToGoOn) => {
                    self.withdraw()?;
                    self.asked.forget_what_was_shown();
                    self.must_look = true;
                    None
                }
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

    async fn next(&mut self, socket: &mut Socket, signals: &mut Signals) -> anyhow::Result<Happening> {
        let typed = async {
            match self.keyboard.as_mut().filter(|_| self.prompting.is_some()) {
                Some(keyboard) => keyboard.reply().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            told = signals.next() => Ok(Happening::Told(told)),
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
        if let Ok(detail) = self.detail().await {
            self.view.ending(&detail)?;
        }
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
            Manner::Ask { person, .. } => self.keyboard.as_ref().filter(|_| has_a_person()).map(|_| person),
            Manner::Watch => None,
        };
        let (standing, is_news) = self.asked.standing(&detail, person);
        if is_news && standing != Standing::Working && detail.card.ask.is_some() {
            self.view.change(&detail.card)?;
        }
        match (standing, &mut self.keyboard) {
            (Standing::Question(question), Some(keyboard)) => {
                self.view.stop_spinning();
                keyboard.settle(question.quiet_before()).await?;
                self.view.prompt(&question.prompt(&detail.summary.subject(), is_news))?;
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

    async fn reply(&mut self, typed: Typed) -> anyhow::Result<Option<Parting>> {
        let request = match typed {
            Typed::CtrlD => return self.leave().map(|_| Some(Parting::Waits)),
            Typed::Stray => Err("That line began before the question, so it decides nothing."),
            Typed::Reply(line) => self.prompting.as_ref().map_or(Err(""), |question| question.request(self.id, &line)),
        };
        (self.prompting, self.must_look) = (None, true);
        let sent = match request {
            Ok((path, query, body)) => self.link.client.post_with::<Value>(&path, &query, &body).await.map(drop),
            Err(why) => Err(anyhow::anyhow!(why)),
        };
        sent.or_else(|error| self.view.aside(&format!("{error:#}")))?;
        Ok(None)
    }

    async fn interrupt(&mut self) -> anyhow::Result<Option<Parting>> {
        self.withdraw()?;
        if !self.may_cancel() || (self.has_cancelled && !self.link.is_alone()) {
            return self.leave().map(Some);
        }
        if !std::mem::replace(&mut self.has_cancelled, true) {
            self.cancel().await.or_else(|error| self.view.aside(&format!("{error:#}")))?;
        }
        if self.detail().await.is_ok_and(|detail| is_changing(&detail)) {
            self.view.aside("A change that has started runs to its end, with its check and undo.")?;
        }
        Ok(None)
    }

    fn may_cancel(&self) -> bool {
        matches!(self.options.manner, Manner::Ask { interrupt_cancels: true, .. })
    }

    async fn cancel(&self) -> anyhow::Result<()> {
        self.link.client.post::<Value>(&format!("api/sessions/{}/cancel", self.id), &json!({})).await.map(drop)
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
