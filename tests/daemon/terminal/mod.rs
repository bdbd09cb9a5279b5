//! The agent in the terminal.

mod alone;
mod ask;
mod plans;
mod polish;
mod repl;
mod teams;

use crate::{
    fixture::{CHECK, FIX, broken},
    model::{change, read},
    support::{
        daemon::Stanch,
        model::{Reply, Request, ScriptedModel},
    },
};

const APPROVE: &str = "Run this on localhost? [y, n, or say why not]";
const MEND: [&str; 4] = ["ask", "--host", "localhost", "Mend it."];

/// Not yet started. `$WORK` is expanded in what the script is given.
async fn scripted<S: Fn(&Request) -> Reply + Send + Sync + 'static>(
    script: impl FnOnce(&Stanch) -> S,
) -> (Stanch, ScriptedModel) {
    let mut stanch = broken();
    let model = ScriptedModel::start(script(&stanch)).await;
    stanch.use_model(&model);
    stanch.write_config();
    (stanch, model)
}

/// Its model reads the state file, proposes `fix`, and then answers with what it was last told.
async fn mending_with(fix: &str) -> (Stanch, ScriptedModel) {
    scripted(|stanch| {
        let turns = [read(&stanch.expand("cat $WORK/state")), change(&stanch.expand(fix), &stanch.expand(CHECK))];
        move |request: &Request| turns.get(request.turn()).cloned().unwrap_or_else(|| echo(request))
    })
    .await
}

async fn mending() -> (Stanch, ScriptedModel) {
    mending_with(FIX).await
}

fn echo(request: &Request) -> Reply {
    Reply::text(&format!("Turn {} heard «{}»", request.turn(), request.last_text().lines().next().unwrap()))
}
