//! `stanch sessions`

use super::{
    Global,
    client::{Access, Client},
    render,
};
use crate::{
    session::{Outcome, State},
    store::index::Summary,
    web::api::{List, ListQuery},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only those that are queued, running, waiting, verifying or done
    #[arg(long, value_parser = super::word::<State>)]
    state: Option<State>,
    /// How many to list, newest first
    #[arg(long, default_value_t = 30)]
    limit: usize,
    #[command(flatten)]
    access: Access,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let query = ListQuery { limit: Some(args.limit), after: None };
    let client = Client::connect(global, &args.access)?;
    let list: List<Summary> = client
        .get_filtered("api/sessions", &query, &crate::store::index::Filter { state: args.state, ..Default::default() })
        .await?;
    if args.access.json {
        return render::json(&list);
    }
    super::pause::warn_of_pauses(&client).await?;
    if list.items.is_empty() {
        return Ok(render::say(match args.state {
            Some(state) => format!("No session is {}.", render::word(state)),
            None => "There is no session yet. `stanch alerts` shows what has arrived.".into(),
        })?);
    }
    Ok(table(&list.items, list.total)?)
}

pub fn table(sessions: &[Summary], total: u64) -> std::io::Result<()> {
    let row = |session: &Summary| {
        let state = match session.outcome {
            Some(Outcome::Diagnosed) if session.by.is_some() => "answered".into(),
            outcome => outcome.map_or_else(|| render::word(session.state), render::word),
        };
        [
            session.id.to_string(),
            render::age(session.opened_at),
            state,
            if session.led().is_empty() { session.target.to_string() } else { session.subject() },
            session.title.clone(),
        ]
    };
    render::table(["SESSION", "OPENED", "STATE", "TARGET", "ABOUT"], sessions.iter().map(row).collect(), total)
}
