//! Times `stanch ask` against a model of fixed delay. `docs/performance.md` has the method and the figures.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{
    agent::{following, in_a_team, plan},
    daemon::Stanch,
    model::{Reply, Request, ScriptedModel},
};

const DELAY: Duration = Duration::from_millis(500);
const RUNS: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for (steps, is_a_chain) in [(8, false), (12, false), (8, true)] {
        let texts: Vec<_> = (0..steps)
            .map(|step| (format!("echo {step}"), Vec::from_iter((is_a_chain && step > 0).then_some(step))))
            .collect();
        let plan = plan(&Vec::from_iter(texts.iter().map(|(text, needs)| (text.as_str(), needs.as_slice()))));
        let name = format!("a plan of {steps} {} steps", if is_a_chain { "dependent" } else { "independent" });
        compare(&name, steps, &["--host", "web-1", "--plan"], move |request| following(&plan, request)).await;
    }
    for hosts in [8, 64] {
        let name = format!("a team on {hosts} hosts");
        compare(&name, hosts, &["--host", "web-*", "--team"], |request| in_a_team("echo HOST", request)).await;
    }
    let (mut stanch, _model) = set_up(1, |_| Reply::text("Fine.")).await;
    println!("an instant answer with no daemon: {:.0?}", median(&stanch, &[]).await);
    stanch.start().await;
    println!("an instant answer through the daemon: {:.0?}", median(&stanch, &[]).await);
}

async fn set_up(hosts: usize, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (Stanch, ScriptedModel) {
    let (mut stanch, model) = (Stanch::new(), ScriptedModel::start(script).await);
    stanch.use_model(&model);
    stanch.config["hosts"][0]["match"] = (1..=hosts).map(|number| format!("web-{number}")).collect();
    // One run of eight is within the default rates. Five in a minute are not.
    stanch.config["limits"] = json!({"sessions_per_minute": 1000, "model_requests_per_minute": 1000});
    stanch.write_config();
    (stanch, model)
}

async fn median(stanch: &Stanch, arguments: &[&str]) -> Duration {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        let asked = stanch.cli(&[&["ask", "Compare."], arguments].concat()).await;
        times.push(began.elapsed());
        assert_eq!(asked.status, 0, "{}{}", asked.stdout, asked.stderr);
    }
    times.sort();
    times[RUNS / 2]
}

async fn compare(
    name: &str,
    size: usize,
    arguments: &[&str],
    script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) {
    let (mut stanch, model) = set_up(size, move |request| script(request).after(DELAY)).await;
    stanch.start().await;
    let (ours, calls) = (median(&stanch, arguments).await, model.requests().len() / RUNS);
    let usual = 3 * size + 1;
    let in_a_row = DELAY * usual as u32;
    let ratio = in_a_row.div_duration_f64(ours);
    println!("{name}: {calls} calls in {ours:.2?}; {usual} calls in a row take {in_a_row:.1?}; {ratio:.1}× sooner");
}
