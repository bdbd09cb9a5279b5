//! `stanch demo`: the main job on a small real fault, through a real daemon.

pub mod shop;

use std::{fs, io::Write, net::TcpListener, path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    Global,
    client::Client,
    render::{self, BOLD, DIM, paint, say},
    serve::{Daemon, StopSignals},
    token,
};
use crate::{
    catalog::Catalog,
    chat, http,
    period::Period,
    session::{ApprovalId, Outcome},
    store::index::Summary,
    web::{
        self, Signer,
        api::{List, SessionDetail},
        random_secret,
    },
};

const POLL: Duration = Duration::from_millis(50);
const PERSON: &str = "on-call";

#[derive(clap::Args)]
pub struct Args {
    /// Approve whatever is proposed, without asking
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let (mut signals, mut hangup) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let has_curl = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join("curl").is_file());
    ensure!(has_curl, "the demo checks its service with curl, which is not on the PATH");
    let scratch = tempfile::Builder::new().prefix("stanch-demo-").tempdir().context("cannot make a scratch folder")?;
    let (catalog, webhook_token) = catalog(global, scratch.path())?;
    let (model, person_token) = (
        catalog.config.model.as_ref().map(|model| model.name.clone()),
        token::sign(&catalog.config, PERSON, Period::minutes(24 * 60))?,
    );
    let way_in = web::sign_in_link(&Signer::load(&catalog.config.data_dir)?, PERSON, Period::minutes(60))?;
    let daemon = Daemon::start(catalog).await?;

    let (folder, port, stop_shop) =
        (scratch.path().join("shop"), TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(), CancellationToken::new());
    fs::create_dir(&folder)?;
    let supervisor = tokio::spawn(shop::supervise(folder.clone(), port, stop_shop.clone()));
    let url = format!("http://{}", daemon.address);
    let demo = Demo {
        webhook: Client::new(&url, webhook_token)?,
        api: Client::new(&url, person_token)?,
        console: format!("{url}/{way_in}"),
        folder: &folder,
        health: format!("http://127.0.0.1:{port}/health"),
        model,
        yes: args.yes,
    };
    let result = tokio::select! {
        result = demo.play() => result,
        _ = hangup.recv() => Ok(()),
        () = signals.next() => say("").map_err(Into::into).and(Err(anyhow!("interrupted; nothing is left behind"))),
    };
    stop_shop.cancel();
    let supervised = supervisor.await;
    daemon.stop().await;
    scratch.close().context("cannot remove the scratch folder")?;
    supervised?.and(result)
}

/// The demo's own config, with the model of the user's config if there is one.
fn catalog(global: &Global, scratch: &Path) -> anyhow::Result<(Catalog, String)> {
    let (token, file) = (random_secret()?, scratch.join("stanch.yaml"));
    let config = json!({
        "listen": "127.0.0.1:0", "webhook": {"token": token}, "rules": ["rules.yaml"], "playbooks": ["playbook.yaml"],
        "hosts": [{"match": ["localhost"], "local": true}], "people": {PERSON: {"role": "admin"}},
    });
    fs::write(&file, config.to_string())?;
    fs::write(
        scratch.join("rules.yaml"),
        "rules: [{name: shop, match: [alertname=ShopDown], playbook: shop-down, hold: 2s}]",
    )?;
    fs::write(scratch.join("playbook.yaml"), include_str!("playbook.yaml"))?;
    let mut catalog = Catalog::load(&file)?;
    if global.config.is_some() || global.config_file().exists() {
        catalog.borrow_model(&global.config_file())?;
    }
    Ok((catalog, token))
}

struct Demo<'a> {
    webhook: Client,
    api: Client,
    console: String,
    folder: &'a Path,
    health: String,
    model: Option<String>,
    yes: bool,
}

impl Demo<'_> {
    async fn play(&self) -> anyhow::Result<()> {
        let step = |number: u8, words: String| say(format!("{} {words}", paint(BOLD, format!("{number}."))));
        say(format!(
            "{}\n{}\n",
            paint(DIM, "While this runs, you can watch and approve in the console:"),
            self.console
        ))?;
        wait_for("start", async || self.is_healthy().await).await?;
        step(1, format!("A small web service, shop, is up at {}.", self.health))?;

        let pid = fs::read_to_string(self.folder.join("shop.pid"))?
            .trim()
            .parse()
            .ok()
            .and_then(Pid::from_raw)
            .context("shop wrote no pid")?;
        kill_process(pid, Signal::KILL)?;
        let log = || fs::read_to_string(self.folder.join("shop.log")).unwrap_or_default();
        wait_for("break", async || log().contains("FATAL") && !self.is_healthy().await).await?;
        step(
            2,
            format!(
                "It is killed with `kill -9 {}`. Its supervisor restarts it, but it does not come back.",
                pid.as_raw_nonzero()
            ),
        )?;

        let labels = json!({"alertname": "ShopDown", "instance": "localhost", "service": "shop", "folder": self.folder, "url": self.health});
        let _: Value =
            self.webhook.post("webhook", &json!({"alerts": [{"status": "firing", "labels": labels}]})).await?;
        let brain = self.model.as_ref().map_or("its playbook alone".into(), |model| format!("the model {model}"));
        step(
            3,
            format!(
                "The alert ShopDown reaches stanch, which looks into it with {brain}. This is what chat would show:\n"
            ),
        )?;

        match (self.follow().await?, self.is_healthy().await) {
            (Outcome::Fixed, true) => say("\nshop is back. For your own hosts, start with `stanch init`.")?,
            (Outcome::Rejected, false) => say("\nYou said no, so nothing was changed, and shop is still down.")?,
            (outcome, up) => bail!(
                "the session ended as {}, and shop is {}",
                chat::outcome_words(outcome),
                if up { "up" } else { "down" }
            ),
        }
        Ok(())
    }

    async fn is_healthy(&self) -> bool {
        let Some(client) = self.health.parse().ok().and_then(|url| http::client(&url, Duration::from_secs(2)).ok())
        else {
            return false;
        };
        client.get(&self.health).send().await.is_ok_and(|response| response.status().is_success())
    }

    /// Prints the session's thread as it grows, and its message whenever it asks or ends.
    async fn follow(&self) -> anyhow::Result<Outcome> {
        let (mut printed, mut answers) = (0, BufReader::new(tokio::io::stdin()).lines());
        loop {
            tokio::time::sleep(POLL).await;
            let sessions: List<Summary> = self.api.get("api/sessions", &()).await?;
            let Some(Summary { id, .. }) = sessions.items.first() else { continue };
            let detail: SessionDetail = self.api.get(&format!("api/sessions/{id}"), &()).await?;
            let (session, thread) = chat::replay(id, &detail.events).context("the session has no journal")?;
            thread.iter().skip(printed).try_for_each(|note| say(render::note(note, 1200)))?;
            printed = thread.len();
            if detail.card.ask.is_some() || session.end.is_some() {
                say(format!("\n{}", render::card(&detail.card)))?;
            }
            if let Some(outcome) = session.outcome() {
                return Ok(outcome);
            } else if let Some(change) = session.pending_approval() {
                let approval = session.approval_id(change);
                tokio::select! {
                    approves = self.ask(&mut answers) => {
                        let verb = if approves? { "approve" } else { "reject" };
                        self.api.post::<Value>(&format!("api/approvals/{approval}/{verb}"), &json!({})).await?;
                    }
                    decided = self.decided_elsewhere(&approval) => say(paint(DIM, decided.map(|()| "(decided in the console)\n")?))?,
                }
            }
        }
    }

    async fn decided_elsewhere(&self, id: &ApprovalId) -> anyhow::Result<()> {
        let path = format!("api/sessions/{}", id.session);
        while self.api.get::<Summary>(&path, &()).await?.approval.as_ref() == Some(id) {
            tokio::time::sleep(5 * POLL).await;
        }
        Ok(())
    }

    /// Whether the person at the terminal says yes.
    async fn ask(&self, answers: &mut Lines<BufReader<Stdin>>) -> anyhow::Result<bool> {
        write!(anstream::stdout(), "\n{} [y/N] ", paint(BOLD, "Approve?"))?;
        std::io::stdout().flush()?;
        let answer = if self.yes { Some("yes".into()) } else { answers.next_line().await? };
        match &answer {
            Some(_) if self.yes => say(format!("yes {}\n", paint(DIM, "(--yes)")))?,
            Some(_) => say("")?,
            None => say(format!("no {}\n", paint(DIM, "(there is no input; --yes approves)")))?,
        }
        Ok(answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
    }
}

async fn wait_for(what: &str, condition: impl AsyncFn() -> bool) -> anyhow::Result<()> {
    let met = async {
        while !condition().await {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), met).await.map_err(|_| anyhow!("the demo's service did not {what}"))
}
