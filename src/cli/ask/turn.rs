//! One task or follow-up, from the person's words to the session's end.

use anyhow::{anyhow, ensure};

use super::targets::Named;
use crate::{
    catalog::Catalog,
    cli::{
        Global,
        client::{Access, Client},
        follow::{self, Manner, Options, Parting, Signals},
        link::Link,
        render::{self, DIM, paint, say},
    },
    engine::Planning,
    policy::Redactor,
    session::{IdPrefix, SessionId, State},
    store::index::Summary,
    web::{
        api::{FollowUp, Me, TaskRequest, Words},
        timeline::Frame,
    },
};

pub const PLAN_NEEDS_A_TASK: &str = "`--plan` needs a task, such as: --plan free some space in /var";

pub struct Asker<'a> {
    global: &'a Global,
    access: &'a Access,
    pub named: Named,
    /// The one that the next task follows up.
    pub session: Option<IdPrefix>,
    /// What that session is on, as a prompt names it.
    pub subject: Option<String>,
}

pub struct Request {
    /// With none, it returns to the session as that stands.
    pub task: Option<String>,
    pub plan: bool,
    pub detach: bool,
}

impl<'a> Asker<'a> {
    pub fn new(global: &'a Global, access: &'a Access, named: Named, session: Option<IdPrefix>) -> Self {
        Self { global, access, named, session, subject: None }
    }

    /// For the history. Where the config cannot be loaded, it knows only what secrets look like.
    pub fn redactor(&self) -> Redactor {
        Catalog::load_untested(&self.global.config_file())
            .map_or_else(|_| Redactor::new([]), |catalog| catalog.redactor)
    }

    /// The link lasts no longer than the work, so that an idle prompt never keeps the store from a daemon.
    pub async fn with_link<T>(&self, work: impl AsyncFnOnce(&Client) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let link = Link::open(self.global, self.access).await?;
        let result = work(&link.client).await;
        link.close().await;
        result
    }

    /// `None` if it was detached.
    pub async fn ask(&mut self, request: &Request, signals: &mut Signals) -> anyhow::Result<Option<Parting>> {
        let mut link = Link::open(self.global, self.access).await?;
        let result = self.ask_through(&mut link, request, signals).await;
        link.close().await;
        result
    }

    async fn ask_through(
        &mut self,
        link: &mut Link,
        request: &Request,
        signals: &mut Signals,
    ) -> anyhow::Result<Option<Parting>> {
        ensure!(
            !(request.detach && link.is_alone()),
            "`--detach` leaves the task to the daemon, and none runs: `stanch serve`"
        );
        let (client, json) = (&link.client, self.access.json);
        let Me { name, .. } = client.get("api/me", &()).await?;
        let earlier = match &self.session {
            Some(prefix) => Some(client.session(prefix).await?),
            None => None,
        };
        let is_watched = follow::has_a_person() && !json && !request.detach;
        let plan = request.plan.then_some(if is_watched { Planning::Stepwise } else { Planning::Unattended });
        let query = request.task.clone().map(Words::try_from).transpose();
        let query = query.map_err(|why| anyhow!(why.replace("`query`", "the task")))?;
        let (summary, after) = match (query, &earlier) {
            (Some(query), Some(Summary { id, .. })) => follow_up(client, id, FollowUp { plan, query }).await?,
            (Some(query), None) => (self.start(client, plan, query).await?, 0),
            (None, earlier) => (earlier.clone().ok_or_else(|| anyhow!("give a task"))?, 0),
        };
        let id = &summary.id;
        (self.session, self.subject) = (Some(id.into()), Some(summary.subject()));
        if request.detach {
            return if json { render::json(&summary) } else { Ok(say(id)?) }.map(|()| None);
        } else if !json && after == 0 {
            say(paint(DIM, format!("Session {id} on {}", summary.subject())))?;
        }
        // Work on an alert, or on someone else's task, is not this person's to stop with a key.
        let has_revived_it = request.task.is_some() && earlier.is_some_and(|earlier| earlier.state == State::Done);
        let manner =
            Manner::Ask { person: &name, interrupt_cancels: has_revived_it || summary.by.as_ref() == Some(&name) };
        let options = Options { manner, after, skips_the_question: request.task.is_some(), json, full: false };
        follow::follow(link, id, &options, signals).await.map(Some)
    }

    async fn start(&self, client: &Client, plan: Option<Planning>, query: Words) -> anyhow::Result<Summary> {
        ensure!(!(self.named.as_a_team && plan.is_some()), "a team's task has no plan");
        let mut targets = self.named.resolve(client).await?;
        let (target, team) = if self.named.as_a_team { (None, Some(targets)) } else { (targets.pop(), None) };
        client
            .post("api/sessions", &TaskRequest { target, container: self.named.container.clone(), team, plan, query })
            .await
    }
}

/// With the number of frames that came before it.
async fn follow_up(client: &Client, id: &SessionId, more: FollowUp) -> anyhow::Result<(Summary, u64)> {
    let earlier: Vec<Frame> = client.get(&format!("api/sessions/{id}/timeline"), &()).await?;
    Ok((client.post(&format!("api/sessions/{id}/continue"), &more).await?, earlier.len() as u64))
}
