//! `stanch pause` and `stanch resume`

use super::{
    Global,
    client::{Access, Client},
    render::{self, BAD, paint, say},
};
use crate::{
    alert::Target,
    period::Period,
    store::{
        index::Summary,
        pauses::{Pause, Scope},
    },
    text,
    web::{
        api::control::{PauseRequest, ResumeRequest},
        api::{List, ListQuery, MAX_LIMIT},
    },
};

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Only this target, such as host/web-1 [default: everywhere]
    #[arg(long, value_parser = Target::from_short, conflicts_with = "rule")]
    target: Option<Target>,
    /// Only this rule's changes
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ResumeArgs,
    /// For how long [default: until `stanch resume`]
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Period>,
    /// Why, for whoever meets the pause
    #[arg(long)]
    reason: Option<String>,
    /// Pause nothing, and list the pauses in force
    #[arg(long, conflicts_with_all = ["target", "rule", "length", "reason"])]
    list: bool,
}

impl ResumeArgs {
    fn scope(&self) -> Scope {
        self.target.clone().map(Scope::Target).or(self.rule.clone().map(Scope::Rule)).unwrap_or_default()
    }
}

pub async fn pause(global: &Global, args: &Args) -> anyhow::Result<()> {
    let (client, json) = (Client::connect(global, &args.scope.access)?, args.scope.access.json);
    if args.list && json {
        return render::json(&client.get::<List<Pause>>("api/pauses", &()).await?);
    } else if args.list {
        if warn_of_pauses(&client).await? == 0 {
            say("Nothing is paused.")?;
        }
        return Ok(());
    }
    let pause: Pause = client
        .post(
            "api/pause",
            &PauseRequest { scope: args.scope.scope(), length: args.length, reason: args.reason.clone() },
        )
        .await?;
    if json {
        return render::json(&pause);
    }
    if let Scope::Target(target) = &pause.scope {
        warn_if_unseen(&client, target).await?;
    }
    Ok(say(format!(
        "{}.\nDiagnosis goes on, and a change that is already running finishes. `{}` lifts it.",
        text::visible(&pause.to_string()),
        how_to_lift(&pause)
    ))?)
}

pub async fn resume(global: &Global, args: &ResumeArgs) -> anyhow::Result<()> {
    let client = Client::connect(global, &args.access)?;
    let lifted = client.post::<Pause>("api/resume", &ResumeRequest { scope: args.scope() }).await;
    if args.access.json {
        return render::json(&lifted?);
    }
    if let Ok(pause) = &lifted {
        say(format!("Lifted the pause {}.", pause.scope.in_words()))?;
    }
    warn_of_pauses(&client).await?;
    lifted.map(drop)
}

/// A glob in the inventory takes many spellings of a name, and a pause covers only one.
async fn warn_if_unseen(client: &Client, target: &Target) -> anyhow::Result<()> {
    let recent: List<Summary> =
        client.get("api/sessions", &ListQuery { limit: Some(MAX_LIMIT), ..ListQuery::default() }).await?;
    let (name, seen): (_, Vec<_>) =
        (target.to_string(), recent.items.iter().map(|session| session.target.to_string()).collect());
    if !seen.iter().any(|seen| seen == &name || seen.starts_with(&format!("{name}@"))) {
        let near = seen
            .iter()
            .map(String::as_str)
            .find(|seen| seen.starts_with(&name))
            .or_else(|| text::nearest(&name, seen.iter().map(String::as_str)));
        let near = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        say(format!(
            "{} no recent session is on {name}, and a pause covers only that exact name.{near}",
            paint(BAD, "Check the name:")
        ))?;
    }
    Ok(())
}

/// Prints the pauses in force, and says how many there are.
pub async fn warn_of_pauses(client: &Client) -> anyhow::Result<usize> {
    let pauses: List<Pause> = client.get("api/pauses", &()).await?;
    for pause in &pauses.items {
        say(format!(
            "{} {}, {}. To lift it: {}",
            paint(BAD, "Paused:"),
            text::visible(&pause.to_string()),
            render::age(pause.since),
            how_to_lift(pause)
        ))?;
    }
    Ok(pauses.items.len())
}

fn how_to_lift(pause: &Pause) -> String {
    match &pause.scope {
        Scope::All => "stanch resume".into(),
        Scope::Target(target) => format!("stanch resume --target {target}"),
        Scope::Rule(name) => format!("stanch resume --rule {}", text::visible(name)),
    }
}
