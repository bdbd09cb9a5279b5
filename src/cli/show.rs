//! `stanch show`

use super::{
    Global,
    client::{Access, Client},
    render::{self, DIM, paint, say},
};
use crate::{
    chat,
    session::{ApprovalId, SessionId},
    store::Output,
    text,
    web::api::SessionDetail,
};

pub const OUTPUT_BYTES: usize = 1200;

#[derive(clap::Args)]
pub struct Args {
    /// A session's id, or an approval's
    #[arg(value_parser = session_id)]
    id: SessionId,
    /// Print all the output that was kept
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    access: Access,
}

fn session_id(text: &str) -> Result<SessionId, String> {
    text.parse::<ApprovalId>().map(|approval| approval.session).or_else(|_| text.parse())
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let client = Client::connect(global, &args.access)?;
    let detail: SessionDetail = client.get(&format!("api/sessions/{}", args.id), &()).await?;
    if args.access.json {
        return render::json(&detail);
    }
    say(paint(
        DIM,
        format!(
            "Session {} on {}, opened {}",
            args.id,
            detail.summary.target,
            render::clock(detail.summary.opened_at, "%F %T %Z")
        ),
    ))?;
    for mut note in chat::replay(&args.id, &detail.events).into_iter().flat_map(|(_, thread)| thread) {
        if let Some((key, step)) =
            note.step.as_mut().filter(|_| args.full).and_then(|step| Some((step.output.clone()?, step)))
        {
            let Output { stdout, stderr } = client.get(&format!("api/outputs/{key}"), &()).await?;
            step.excerpt = text::visible(&(stdout + &stderr)).into();
        }
        say(render::note(&note, if args.full { usize::MAX } else { OUTPUT_BYTES }))?;
    }
    if let Some(model) = detail.model.as_ref().filter(|_| detail.usage.tokens() > 0) {
        say(paint(DIM, format!("The model `{model}`: {}, {}", text::count(detail.rounds, "round"), detail.usage)))?;
    }
    // Last, so that it is what stays on the screen.
    say(format!("\n{}", render::card(&detail.card)))?;
    if let Some(ask) = &detail.card.ask {
        say(format!("\n  stanch approve {0}\n  stanch reject {0} --reason '…'", ask.id))?;
    }
    Ok(())
}
