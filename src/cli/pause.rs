//! `stanch pause` and `stanch resume`

use super::{
    Global,
    client::{Access, Client},
    render::{self, BAD, paint, say},
};
use crate::{
    alert::Target,
    period::Period,
    store::pauses::{Pause, Scope},
    text,
    web::{
        api::List,
        control::{PauseRequest, ResumeRequest},
    },
};

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Only this target, such as host/web-1 [default: everywhere]
    #[arg(long, value_parser = super::target, conflicts_with = "rule")]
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
