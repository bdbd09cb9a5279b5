//! `stanch memory` and `stanch investigate`

use serde_json::json;

use super::{
    Global,
    client::{Access, Client},
    decide::TypedId,
    examples,
    render::{self, DIM, paint, say},
};
use crate::{
    alert::Target,
    evolver::Offer,
    memory::Kind,
    session::Teaching,
    store::index::Summary,
    text,
    web::api::{List, ListQuery, MemoryFilter, NewFact, NewText, Remembered},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args, Default)]
struct Among {
    /// Only experience, fact or procedure
    #[arg(long, value_parser = super::word::<Kind>)]
    kind: Option<Kind>,
    /// Only this target's, and what holds everywhere
    #[arg(long, value_parser = Target::from_short)]
    target: Option<Target>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List memories, the latest first. This is the default
    #[command(after_help = examples(&["memory list --kind procedure"]))]
    List {
        #[command(flatten)]
        among: Among,
        /// How many to list
        #[arg(long, default_value_t = LISTED)]
        limit: usize,
    },
    /// Find the closest
    #[command(after_help = examples(&["memory search disk keeps filling up"]))]
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        among: Among,
        /// How many to list
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
    /// Print one, whole
    #[command(after_help = examples(&["memory show 4xq9"]))]
    Show { id: String },
    /// Add a fact. One that starts with `TOPIC:` replaces the last on that topic
    #[command(after_help = examples(&["memory add --target web-1 'shop logs: /srv/shop/log'"]))]
    Add {
        #[arg(required = true)]
        fact: Vec<String>,
        /// What it is about [default: everything]
        #[arg(long)]
        target: Option<String>,
    },
    /// Put your words in its place. A procedure is then no longer proposed
    #[command(after_help = examples(&["memory correct 4xq9 'the leak was in the exporter'"]))]
    Correct {
        id: String,
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Remove one for good
    #[command(after_help = examples(&["memory forget 4xq9"]))]
    Forget { id: String },
    /// Say that a session's diagnosis was right
    #[command(after_help = examples(&["memory right 7k2m"]))]
    Right { session: TypedId },
    /// Say that it was wrong, and perhaps what the cause was
    #[command(after_help = examples(&["memory wrong 7k2m 'it was the backup job'"]))]
    Wrong { session: TypedId, cause: Vec<String> },
    /// Print the track record of a fix that keeps working, or the playbook or rule that it has earned
    #[command(after_help = examples(&["memory offer 4xq9 playbook > playbooks/earned.yaml"]))]
    Offer { id: String, part: Option<Part> },
    /// Print memory as Markdown
    #[command(after_help = examples(&["memory export > memory.md"]))]
    Export {
        #[command(flatten)]
        among: Among,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Playbook,
    Rule,
}

#[derive(clap::Args)]
pub struct InvestigateArgs {
    /// The session's id, or the approval's
    id: TypedId,
    #[command(flatten)]
    access: Access,
}

const LISTED: usize = 30;

fn path(id: &str) -> String {
    format!("api/memory/{}", url::form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>())
}

pub async fn run(global: &Global, Args { command, access }: &Args) -> anyhow::Result<()> {
    let (client, json) = (Client::connect(global, access)?, access.json);
    let filter = |among: &Among, q| MemoryFilter { q, kind: among.kind, target: among.target.clone() };
    let told = |verb: &str, memory: Remembered| match json {
        true => render::json(&memory),
        false => {
            let old = memory.replaced.as_ref().map(|old| format!("\nIt took the place of: {old}")).unwrap_or_default();
            Ok(say(text::visible(&format!("{verb} {} ({}): {}{old}", memory.id, memory.place(), memory.text)))?)
        }
    };
    let teach = async |session: &TypedId, teaching: Teaching| {
        let id = client.session_id(&session.session).await?;
        let summary: Summary = client.post(&format!("api/sessions/{id}/teach"), &teaching).await?;
        if json { render::json(&summary) } else { Ok(say("Noted. It outweighs what stanch inferred.")?) }
    };
    match command {
        None => list(&client, &MemoryFilter::default(), LISTED, json).await,
        Some(Command::List { among, limit }) => list(&client, &filter(among, None), *limit, json).await,
        Some(Command::Search { words, among, limit }) => {
            list(&client, &filter(among, Some(words.join(" "))), *limit, json).await
        }
        Some(Command::Show { id }) => show(&client.get(&path(id), &()).await?, json),
        Some(Command::Add { fact, target }) => told(
            "Remembered as",
            client.post("api/memory", &NewFact { target: target.clone(), text: fact.join(" ") }).await?,
        ),
        Some(Command::Correct { id, words }) => {
            told("Corrected", client.post(&(path(id) + "/correct"), &NewText { text: words.join(" ") }).await?)
        }
        Some(Command::Forget { id }) => told("Forgot", client.delete(&path(id)).await?),
        Some(Command::Right { session }) => teach(session, Teaching::Right).await,
        Some(Command::Wrong { session, cause }) => {
            teach(session, Teaching::Wrong { cause: Some(cause.join(" ")) }).await
        }
        Some(Command::Offer { id, part }) => offer(id, &client.get(&(path(id) + "/offer"), &()).await?, *part, json),
        Some(Command::Export { among }) => {
            Ok(say(text::visible(client.text("api/memory/markdown", &filter(among, None)).await?.trim_end()))?)
        }
    }
}

async fn list(client: &Client, filter: &MemoryFilter, limit: usize, json: bool) -> anyhow::Result<()> {
    let list: List<Remembered> =
        client.get_filtered("api/memory", &ListQuery { limit: Some(limit), after: None }, filter).await?;
    if json {
        return render::json(&list);
    } else if list.items.is_empty() {
        return Ok(say(match filter {
            MemoryFilter { q: Some(_), .. } => "Nothing is close.",
            MemoryFilter { kind: None, target: None, .. } => "Nothing is remembered yet.",
            MemoryFilter { .. } => "No memory matches.",
        })?);
    }
    let row = |memory: &Remembered| {
        let kind = if memory.has_an_offer { "offer".into() } else { render::word(memory.kind) };
        [memory.id.to_string(), render::age(memory.last_at), kind, memory.place(), memory.text.clone()]
    };
    Ok(render::table(["MEMORY", "LAST", "KIND", "TARGET", "ABOUT"], list.items.iter().map(row).collect(), list.total)?)
}

fn show(memory: &Remembered, json: bool) -> anyhow::Result<()> {
    if json {
        return render::json(memory);
    }
    let (kind, last) = (render::word(memory.kind), render::clock(memory.last_at, "%F %T %Z"));
    let source = memory.by.as_ref().map_or("inferred".into(), |name| format!("from {name}"));
    say(paint(
        DIM,
        format!(
            "{} · {kind} · {} · {source} · {}, last {last}",
            memory.id,
            memory.place(),
            text::count(memory.times as usize, "time")
        ),
    ))?;
    say(text::visible(&memory.text))?;
    if !memory.sessions.is_empty() {
        say(paint(DIM, format!("Sessions: {}", text::listed(&memory.sessions))))?;
    }
    Ok(if memory.has_an_offer {
        say(format!("It has earned a playbook: stanch memory offer {}", memory.id))
    } else {
        Ok(())
    }?)
}

fn offer(id: &str, offer: &Offer, part: Option<Part>, json: bool) -> anyhow::Result<()> {
    let (name, saving) =
        (&offer.name, |part| format!("  stanch memory offer {id} {part} > {part}s/{}.yaml", offer.name));
    let words = match part {
        _ if json => return render::json(offer),
        Some(Part::Playbook) => offer.playbook.clone(),
        Some(Part::Rule) => offer.rule.clone(),
        None => format!(
            "{}\n\nTo adopt {name}, save both, read them, and reload:\n{}\n{}\n  stanch check",
            offer.record,
            saving("playbook"),
            saving("rule")
        ),
    };
    Ok(say(render::inert(words.trim_end()))?)
}

pub async fn investigate(global: &Global, InvestigateArgs { id, access }: &InvestigateArgs) -> anyhow::Result<()> {
    let client = Client::connect(global, access)?;
    let id = client.session_id(&id.session).await?;
    let summary: Summary = client.post(&format!("api/sessions/{id}/investigate"), &json!({})).await?;
    if access.json {
        render::json(&summary)
    } else {
        Ok(say(format!("The model is looking: stanch show --follow {id}"))?)
    }
}
