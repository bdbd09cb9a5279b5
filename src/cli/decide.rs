//! `stanch approve` and `stanch reject`

use anyhow::bail;

use super::{
    Global,
    client::{Access, Client},
    render::{self, say},
};
use crate::{
    session::{ApprovalId, IdPrefix, SessionId},
    text,
    web::api::{Approval, Rejection, SessionDetail},
};

/// A session's id or an approval's, perhaps with the session's part cut short.
#[derive(Clone)]
pub struct TypedId {
    pub session: IdPrefix,
    change: Option<u32>,
}

impl std::str::FromStr for TypedId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once('-').map(|(session, change)| (session, change.parse())) {
            Some((session, Ok(change))) => Ok(Self { session: session.parse()?, change: Some(change) }),
            _ => Ok(Self { session: text.parse()?, change: None }),
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// The approval's id, as `stanch show` prints it, or the id of a session that has had only one. `7k2m-1` will do for `7k2m9x4q1b-1`
    id: TypedId,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct RejectArgs {
    #[command(flatten)]
    args: Args,
    /// Why. The model is told, and may propose something else
    #[arg(long)]
    reason: Option<String>,
}

pub async fn approve(global: &Global, args: &Args) -> anyhow::Result<()> {
    let Some(approval) = decide(global, args, "approve", &Rejection::default()).await? else { return Ok(()) };
    say(format!("Approved on {}: {}", approval.target, text::visible(&approval.command)))?;
    Ok(say(match (approval.needs, approval.paused) {
        (0, Some(pause)) => format!("It is held for now: {}.", text::visible(&pause)),
        (0, None) => format!("`stanch show {}` shows what comes of it.", approval.session),
        (more, _) => format!("It runs after {}.", text::count(more, "more approval")),
    })?)
}

pub async fn reject(global: &Global, RejectArgs { args, reason }: &RejectArgs) -> anyhow::Result<()> {
    let Some(approval) = decide(global, args, "reject", &Rejection { reason: reason.clone() }).await? else {
        return Ok(());
    };
    Ok(say(format!("Rejected on {}: {}", approval.target, text::visible(&approval.command)))?)
}

/// `None` once the answer has been printed as JSON.
async fn decide(global: &Global, args: &Args, verb: &str, body: &Rejection) -> anyhow::Result<Option<Approval>> {
    let client = Client::connect(global, &args.access)?;
    let id = match (client.session_id(&args.id.session).await?, args.id.change) {
        (session, Some(change)) => ApprovalId { session, change },
        (session, None) => only_approval(&client, session).await?,
    };
    let approval: Approval = client.post(&format!("api/approvals/{id}/{verb}"), body).await?;
    if args.access.json { render::json(&approval).map(|()| None) } else { Ok(Some(approval)) }
}

/// A later change may not be the one that the person saw, so it must be named.
async fn only_approval(client: &Client, session: SessionId) -> anyhow::Result<ApprovalId> {
    let detail: SessionDetail = client.get(&format!("api/sessions/{session}"), &()).await?;
    match detail.summary.approval.or(detail.card.held) {
        Some(id) if id.change == 1 => Ok(id),
        Some(id) => bail!(
            "this session has proposed several changes. Read the latest with `stanch show {session}`, and name it: {id}"
        ),
        None => bail!("nothing in this session waits for a decision: it is {}", detail.card.status),
    }
}
