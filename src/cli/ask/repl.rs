//! The prompt of `stanch ask`.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::{anyhow, bail, ensure};
use rustix::termios;

use super::{
    editor::{Choices, Editor},
    targets::Named,
    turn::{Asker, PLAN_NEEDS_A_TASK, Request},
};
use crate::{
    cli::{
        self, Exit,
        client::Client,
        decide::TypedId,
        follow::{Parting, Signals},
        render::{DIM, paint, say},
        sessions,
    },
    store::index::Summary,
    text,
    web::api::{Inventory, List, ListQuery},
};

/// Each with what follows it, and what it does.
pub const COMMANDS: [(&str, &str, &str); 9] = [
    ("--plan", "TASK", "Split the task into steps first"),
    ("/host", "NAME", "Work on that host, in a new session"),
    ("/pod", "NAMESPACE/NAME", "Work on that pod, in a new session"),
    ("/team", "NAMES", "Read several at once, such as web-* or shop/cart-*"),
    ("/new", "", "Start a new session on the same target"),
    ("/sessions", "", "List the latest sessions"),
    ("/resume", "ID", "Return to a session"),
    ("/help", "", "Show this"),
    ("quit", "", "Leave. So do exit, q and Ctrl-D"),
];
const END_BRACKETED_PASTE: &str = "\x1b[?2004l";
const SESSIONS_LISTED: usize = 15;

struct Repl<'a> {
    asker: Asker<'a>,
    choices: Choices,
}

enum Next {
    Prompt,
    Leave,
    Fail,
}

pub async fn run(asker: Asker<'_>) -> anyhow::Result<()> {
    let (mut repl, mut editor, mode) =
        (Repl { asker, choices: Choices::default() }, Editor::new()?, termios::tcgetattr(io::stdin())?);
    let (redactor, mut signals) = (Arc::new(repl.asker.redactor()), Signals::new()?);
    repl.begin(&mut signals).await?;
    loop {
        let (prompt, choices, redactor) = (repl.prompt(), repl.choices.clone(), redactor.clone());
        let reading = tokio::task::spawn_blocking(move || (editor.line(&prompt, choices, &redactor), editor));
        let line;
        (line, editor) = tokio::select! {
            read = reading => read?,
            () = signals.terminated() => {
                let _ = termios::tcsetattr(io::stdin(), termios::OptionalActions::Now, &mode);
                let _ = writeln!(io::stdout(), "{END_BRACKETED_PASTE}");
                bail!(Exit::FAILED);
            }
        };
        let Some(line) = line? else { return Ok(()) };
        signals.forget_interrupts()?;
        match repl.take(&line, &mut signals).await {
            Ok(Next::Leave) => return Ok(()),
            Ok(Next::Fail) => bail!(Exit::FAILED),
            Ok(Next::Prompt) => {}
            Err(error) => cli::complain(&error),
        }
    }
}

impl Repl<'_> {
    /// A mistake in the arguments ends it here, before the first prompt.
    async fn begin(&mut self, signals: &mut Signals) -> anyhow::Result<()> {
        let named = self.asker.named.clone();
        self.aim(named).await?;
        say(paint(DIM, "Type a task. Ctrl-C stops one, /help lists the commands, and q leaves."))?;
        if let Some(id) = self.asker.session.clone() {
            ensure!(!matches!(self.take(&format!("/resume {id}"), signals).await?, Next::Fail), Exit::FAILED);
        }
        Ok(())
    }

    fn prompt(&self) -> String {
        let label = self
            .asker
            .subject
            .clone()
            .filter(|_| self.asker.named.is_empty())
            .unwrap_or_else(|| self.asker.named.label());
        format!("{}> ", text::visible(&text::clip(if label.is_empty() { "stanch" } else { &label }, 40)))
    }

    async fn take(&mut self, line: &str, signals: &mut Signals) -> anyhow::Result<Next> {
        let (first, rest) =
            line.split_once(char::is_whitespace).map_or((line, ""), |(first, rest)| (first, rest.trim()));
        let names = || {
            rest.split([' ', ','])
                .map(|name| name.trim_matches(['\'', '"']))
                .filter(|name| !name.is_empty())
                .map(String::from)
        };
        let request = |task: Option<&str>, plan| Request { task: task.map(Into::into), plan, detach: false };
        let request = match (first.to_lowercase().as_str(), rest) {
            ("", _) => return Ok(Next::Prompt),
            ("quit" | "exit" | "q" | "/quit" | "/exit" | "/q", "") => return Ok(Next::Leave),
            ("/help" | "help" | "?", "") => return help().map(|()| Next::Prompt),
            ("/sessions", "") => return self.list_sessions().await.map(|()| Next::Prompt),
            ("/new", "") => {
                self.asker.session = None;
                return Ok(say(paint(DIM, "The next task starts a new session.")).map(|()| Next::Prompt)?);
            }
            ("--plan", "") => bail!(PLAN_NEEDS_A_TASK),
            (command, "") if let Some((_, what, _)) = COMMANDS.iter().find(|(name, ..)| *name == command) => {
                bail!("write {command} {what}")
            }
            (command @ ("/host" | "/pod" | "/team"), _) => {
                let is_a_pod = |name: &String| command == "/pod" || (name.contains('/') && !name.starts_with("host/"));
                let (pods, hosts) = names().partition(is_a_pod);
                self.aim(Named { hosts, pods, container: None, as_a_team: command == "/team" }).await?;
                self.asker.session = None;
                return Ok(Next::Prompt);
            }
            ("/resume", id) => {
                let prefix = id.parse::<TypedId>().map_err(|why| anyhow!(why))?.session;
                let summary = self.asker.with_link(async |client| client.session(&prefix).await).await?;
                (self.asker.named, self.asker.session) = (Named::of(&summary), Some((&summary.id).into()));
                request(None, false)
            }
            ("--plan", task) => request(Some(task), true),
            // A task can start with a path, so only a near miss counts as a mistyped command.
            (word, _)
                if word.starts_with('/')
                    && let Some(near) = near_miss(word) =>
            {
                bail!("did you mean `{near}`?")
            }
            _ => request(Some(line), false),
        };
        ensure!(
            self.asker.session.is_some() || !self.asker.named.is_empty(),
            "say where first, with /host NAME or /pod NAMESPACE/NAME"
        );
        let parting = self.asker.ask(&request, signals).await;
        self.choices.sessions.extend(self.asker.session.iter().map(ToString::to_string));
        Ok(if matches!(parting?, Some(Parting::Terminated)) { Next::Fail } else { Next::Prompt })
    }

    /// It keeps the old target if the new one is wrong.
    async fn aim(&mut self, mut named: Named) -> anyhow::Result<()> {
        let looking = async |client: &Client| {
            let inventory: Inventory = client.get("api/inventory", &()).await?;
            let targets = match inventory.only_host().filter(|_| self.asker.session.is_none()) {
                Some(only) if named.is_empty() => {
                    vec![format!("host/{only}").parse().map_err(|why: String| anyhow!(why))?]
                }
                _ if named.is_empty() => Vec::new(),
                _ => named.resolve(client).await?,
            };
            for target in &targets {
                client.get::<serde_json::Value>("api/inventory/check", &[("target", target.to_string())]).await?;
            }
            Ok((inventory, targets, latest(client).await?))
        };
        let (inventory, targets, latest) = self.asker.with_link(looking).await?;
        if named.is_empty() {
            named.hosts = targets.iter().map(|target| target.short()).collect();
        } else if named.as_a_team {
            say(paint(DIM, format!("A team on {}", text::listed(targets.iter().map(|target| target.short())))))?;
        }
        let namespaces = inventory.clusters.iter().flat_map(|cluster| &cluster.namespaces);
        self.choices = Choices {
            hosts: inventory.hosts.into_iter().collect(),
            pods: namespaces.map(|namespace| format!("{namespace}/")).collect(),
            sessions: latest.items.iter().map(|summary| summary.id.to_string()).collect(),
        };
        self.asker.named = named;
        Ok(())
    }

    async fn list_sessions(&mut self) -> anyhow::Result<()> {
        let list = self.asker.with_link(latest).await?;
        self.choices.sessions = list.items.iter().map(|summary| summary.id.to_string()).collect();
        Ok(if list.items.is_empty() { say("There is no session yet.") } else { sessions::table(&list.items, 0) }?)
    }
}

async fn latest(client: &Client) -> anyhow::Result<List<Summary>> {
    client.get("api/sessions", &ListQuery { limit: Some(SESSIONS_LISTED), after: None }).await
}

fn near_miss(word: &str) -> Option<&'static str> {
    let is_near = |name: &&str| strsim::damerau_levenshtein(name, word) <= 1;
    COMMANDS.iter().map(|(name, ..)| *name).find(is_near)
}

fn help() -> anyhow::Result<()> {
    say("Anything else is a task; and after the first, a follow-up in the same session.")?;
    Ok(COMMANDS.iter().try_for_each(|(name, what, does)| say(format!("  {:22}{does}", format!("{name} {what}"))))?)
}
