//! `stanch storms` and `stanch start`

use super::{
    Global,
    client::{Access, Client},
    render,
};
use crate::{
    alert::Target,
    engine::Started,
    store::storms::Overview,
    web::api::{List, noise::StartRequest},
};

#[derive(clap::Args)]
pub struct Args {
    /// How many targets to list
    #[arg(long, default_value_t = 30)]
    limit: usize,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct StartArgs {
    /// As `stanch storms` lists it
    #[arg(value_parser = Target::from_short)]
    target: Target,
    #[command(flatten)]
    access: Access,
}

pub async fn list(global: &Global, args: &Args) -> anyhow::Result<()> {
    let list: List<Overview> = Client::connect(global, &args.access)?.get("api/storms", &()).await?;
    if args.access.json {
        return render::json(&list);
    } else if list.items.is_empty() {
        return Ok(render::say("No storm holds an alert back.")?);
    }
    let rows = list.items.iter().flat_map(|overview| {
        let (began, title) = (render::age(overview.storm.began_at), overview.title());
        overview
            .held
            .iter()
            .map(move |held| [began.clone(), title.clone(), held.target.to_string(), held.alerts.to_string()])
    });
    render::table(
        ["BEGAN", "STORM", "HELD TARGET", "ALERTS"],
        rows.clone().take(args.limit).collect(),
        rows.count() as u64,
    )?;
    Ok(render::say("`stanch start TARGET` works on one.")?)
}

pub async fn start(global: &Global, args: &StartArgs) -> anyhow::Result<()> {
    let request = StartRequest { target: args.target.clone() };
    let started: Started = Client::connect(global, &args.access)?.post("api/storms/start", &request).await?;
    if args.access.json {
        return render::json(&started);
    }
    Ok(render::say(match started {
        Started { session: Some(id), target, .. } => format!("Working on {target}: `stanch show {id}`."),
        Started { reason: Some(reason), target, .. } => anyhow::bail!("{target} gets no session: {reason}"),
        Started { target, .. } => format!("{target} is next; `stanch sessions` will list it."),
    })?)
}
