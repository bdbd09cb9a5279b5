//! `stanch show`

use super::{
    Exit, Global,
    client::{Access, Client},
    decide::TypedId,
    follow::{self, Manner, Options, Parting, Signals},
    link::Link,
    render::{self, DIM, paint, say},
};
use crate::{chat, store::Output, text, web::api::SessionDetail};

pub const OUTPUT_BYTES: usize = 1200;

#[derive(clap::Args)]
pub struct Args {
    /// A session's id, or an approval's. Its start will do
    id: TypedId,
    /// Print all the output that was kept
    #[arg(long)]
    full: bool,
    /// Go on printing until the session ends. With --json, it prints events, one to a line
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    access: Access,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let client = Client::connect(global, &args.access)?;
    let id = client.session_id(&args.id.session).await?;
    let detail: SessionDetail = client.get(&format!("api/sessions/{id}"), &()).await?;
    let (summary, json) = (&detail.summary, args.access.json);
    let on = if summary.led().is_empty() { summary.target.to_string() } else { summary.subject() };
    let opened = render::clock(summary.opened_at, "%F %T %Z");
    if !json {
        say(paint(DIM, format!("Session {id} on {on}, opened {opened}")))?;
    }
    if args.follow {
        let options = Options { manner: Manner::Watch, after: 0, skips_the_question: false, json, full: args.full };
        let parting = follow::follow(&mut Link::to_the_daemon(client), &id, &options, &mut Signals::new()?).await?;
        return if matches!(parting, Parting::Terminated) { Err(Exit::FAILED.into()) } else { Ok(()) };
    }
    if json {
        return render::json(&detail);
    }
    for mut note in chat::replay(&id, &detail.events).into_iter().flat_map(|(_, thread)| thread) {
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
        if detail.card.can_investigate {
            say(format!("  stanch investigate {id}"))?;
        }
    }
    Ok(())
}
