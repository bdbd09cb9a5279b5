//! The three APIs, each against a fake that refuses what its provider refuses; fallbacks; and budgets.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::{
    fixture::{CHECK, FIX, alert, assert_says, broken, broken_with, runs},
    model::{read, report},
    support::{
        daemon::Stanch,
        model::{APIS, Reply, Request, ScriptedModel},
        wait::until,
    },
};

fn entry(api: &str, model: &ScriptedModel) -> Value {
    json!({"api": api, "url": model.url(), "name": "scripted", "key": ScriptedModel::KEY})
}

async fn run(mut stanch: Stanch, model: Value) -> (Stanch, String) {
    stanch.config["model"] = model;
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    (stanch, id)
}

#[tokio::test]
async fn each_api_gets_through_a_restart_and_an_approval_in_the_middle_of_a_turn() {
    for api in APIS {
        let stanch = broken();
        // It blocks until the test writes to it, and is a read.
        rustix::fs::mkfifoat(rustix::fs::CWD, stanch.path("work/pipe"), rustix::fs::Mode::RWXU).unwrap();
        let execute = |command: &str| ("ssh_execute", json!({"command": stanch.expand(command), "reason": "Look"}));
        let change = (
            "ssh_execute",
            json!({"command": stanch.expand(FIX), "reason": "Mend it.", "verify": stanch.expand(CHECK)}),
        );
        let turn =
            Reply::calls(vec![execute("echo first"), execute("cat $WORK/pipe"), change, ("nonsense", json!({}))]);
        let model = ScriptedModel::turns(vec![turn, report("It was stale.")]).await;
        let (mut stanch, id) = run(stanch, entry(api, &model)).await;
        until("the first read", async || {
            stanch.session(&id).await["events"].to_string().contains(r#""type":"read""#).then_some(())
        })
        .await;
        stanch.kill_9().await;
        // The read that the dead daemon left behind ends here.
        std::fs::write(stanch.path("work/pipe"), "").unwrap();
        std::fs::remove_file(stanch.path("work/pipe")).unwrap();
        stanch.write("work/pipe", "second\n");
        stanch.start().await;
        stanch.approval(&id).await;
        stanch.kill_9().await;
        stanch.start().await;
        stanch.approve(&id).await;
        assert_says(&stanch.ends(&id, "fixed").await, &["It was stale.", "(100 from the cache)"]);
        assert_says(
            &model.requests()[1].all_text(),
            &["first", "second", "awaiting approval", "no such tool", "The check passed"],
        );
        assert_eq!((runs(&stanch), model.requests().len(), model.refusals()), (1, 2, vec![]), "{api}");
    }
}

#[tokio::test]
async fn on_each_api_a_turn_that_was_cut_short_runs_nothing_and_is_no_diagnosis() {
    for api in APIS {
        let cut = Reply::cut_short("ssh_execute", json!({"command": "echo ran-after-all", "reason": "Look"}));
        let model =
            ScriptedModel::turns(vec![cut, Reply::ending("The cause is prob", "length"), report("Found.")]).await;
        let (stanch, id) = run(broken(), entry(api, &model)).await;
        let shown = stanch.ends(&id, "diagnosed").await;
        assert!(
            shown.contains("Found.") && !shown.contains("ran-after-all") && !shown.contains("is prob\n"),
            "{shown}"
        );
        model.requests()[1..].iter().for_each(|request| assert_says(&request.last_text(), &["cut off"]));
        assert_eq!(model.refusals(), [""; 0], "{api}");
    }
}

#[tokio::test]
async fn on_each_api_a_refusal_or_an_unpaid_bill_is_not_retried() {
    for api in APIS {
        for (reply, words) in [
            (Reply::ending("", "content_filter"), "refused to answer"),
            (Reply::error(429, "insufficient_quota", "No"), "billing"),
        ] {
            let model = ScriptedModel::turns(vec![reply]).await;
            let (stanch, id) = run(broken(), entry(api, &model)).await;
            assert_says(&stanch.wait_for(&id, "waiting").await["card"].to_string(), &[words]);
            assert_eq!(model.requests().len(), 1, "{api}");
        }
    }
}

#[tokio::test]
async fn anthropic_gets_a_paused_turn_back_and_is_told_which_results_are_errors() {
    let model = ScriptedModel::turns(vec![
        Reply::ending("One moment.", "pause_turn"),
        Reply::call("nonsense", json!({})),
        report("Found."),
    ])
    .await;
    let (stanch, id) = run(broken(), entry("anthropic", &model)).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["Found."]);
    assert_eq!(
        (&model.requests()[2].body["messages"][3]["content"][0]["is_error"], model.refusals()),
        (&json!(true), vec![])
    );
}

#[tokio::test]
async fn azure_takes_its_key_in_a_header_and_a_body_field_satisfies_a_fussy_model() {
    let model =
        ScriptedModel::turns(vec![report(&format!("Tenant shop-team has the key {}.", ScriptedModel::KEY))]).await;
    let url = model.url().replace("/v1", "/openai/deployments/scripted?api-version=2024-10-21");
    let mut azure = json!({"url": url, "name": "needs-no-effort", "headers": {"api-key": ScriptedModel::KEY, "x-tenant": "shop-team"}});
    let (stanch, id) = run(broken(), azure.clone()).await;
    assert_says(
        &stanch.wait_for(&id, "waiting").await["card"].to_string(),
        &["`model.body` to {reasoning_effort: none}"],
    );
    azure["body"] = json!({"reasoning_effort": "none"});
    let (stanch, id) = run(broken(), azure).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["Tenant shop-team has the key [redacted]."]);
}

#[tokio::test]
async fn a_retry_comes_when_the_provider_asks_unless_that_is_too_late() {
    for (seconds, requests) in [(1, 2), (3600, 1)] {
        let attempts = AtomicUsize::new(0);
        let script = move |_: &Request| {
            if attempts.fetch_add(1, Ordering::Relaxed) == 0 { Reply::rate_limited(seconds) } else { report("Found.") }
        };
        let model = ScriptedModel::start(script).await;
        let (stanch, id) = run(broken(), entry("openai-chat", &model)).await;
        stanch.wait_for(&id, if requests == 2 { "done" } else { "waiting" }).await;
        assert_eq!(model.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_fallback_on_another_api_goes_on_from_a_summary_and_then_the_findings_stand_in() {
    for (last_resort, state, words) in [
        (report("The spare found it."), "done", "The spare found it."),
        (Reply::error(401, "x", "No"), "waiting", "models.spare.key"),
    ] {
        let first =
            ScriptedModel::turns(vec![read("echo a clue | rev"), Reply::error(529, "overloaded", "Overloaded")]).await;
        let (spare, mut stanch, mut model) =
            (ScriptedModel::turns(vec![last_resort]).await, broken(), entry("anthropic", &first));
        (stanch.config["models"], model["fallback"]) =
            (json!({"spare": entry("openai-responses", &spare)}), json!("spare"));
        let (stanch, id) = run(stanch, model).await;
        stanch.wait_for(&id, state).await;
        assert_says(
            &stanch.cli(&["show", &id]).await.stdout,
            &["Overloaded", "The fallback model `spare` takes over.", words],
        );
        assert_says(&spare.requests()[0].all_text(), &["Alert 1: Broken", "eulc a", "Remedy mend"]);
        assert_eq!((first.requests().len(), spare.refusals()), (4, vec![]));
    }
}

#[tokio::test]
async fn a_rule_picks_its_model_and_a_model_swapped_by_a_reload_gets_no_foreign_turn() {
    let remedy = Reply::call("run_remedy", json!({"name": "mend", "reason": "It is broken."}));
    let (usual, own, next) = (
        ScriptedModel::turns(vec![]).await,
        ScriptedModel::turns(vec![remedy]).await,
        ScriptedModel::turns(vec![report("Left.")]).await,
    );
    let mut stanch = broken_with(json!({}), json!({"model": "own"}));
    stanch.config["models"] = json!({"own": entry("anthropic", &own)});
    let (mut stanch, id) = run(stanch, entry("openai-chat", &usual)).await;
    let approval = stanch.approval(&id).await;
    stanch.config["models"]["own"] = entry("openai-chat", &next);
    stanch.reload().await;
    stanch.decide("alice", &approval, "reject", json!({"reason": "not now"})).await;
    stanch.ends(&id, "rejected").await;
    assert_says(&next.requests()[0].all_text(), &["not now", "Proposed: echo ran"]);
    assert_eq!((usual.requests().len(), next.refusals()), (0, vec![]));
}

#[tokio::test]
async fn cost_is_counted_by_the_prices_and_each_budget_holds_across_a_restart() {
    for limit in ["tokens_per_session", "cost_per_session", "cost_per_day"] {
        let remedy = Reply::call("run_remedy", json!({"name": "mend", "reason": "It is broken."}));
        let (model, mut stanch) = (ScriptedModel::turns(vec![read("echo one"), remedy]).await, broken());
        let mut priced = entry("anthropic", &model);
        priced["prices"] = json!({"input": 1_000_000, "output": 2_000_000, "cache_read": 0});
        stanch.config["model"] = priced;
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        let approval = stanch.approval(&id).await;
        let usage = stanch.session(&id).await["usage"].take();
        let [input, output, cost] = ["input", "output", "cost"].map(|key| usage[key].as_f64().unwrap());
        assert_eq!(
            (input, cost),
            (
                model.requests().iter().map(|request| request.bytes.div_ceil(4) as f64).sum(),
                input - 100.0 + 2.0 * output
            )
        );

        stanch.kill_9().await;
        stanch.config["limits"] = json!({limit: 1000});
        stanch.start().await;
        stanch.decide("alice", &approval, "reject", json!({"reason": "think again"})).await;
        assert_says(&stanch.ends(&id, "rejected").await, &[&format!("is spent (`limits.{limit}`)")]);
        assert_eq!(model.requests().len(), 2);
    }
}

#[tokio::test]
async fn check_names_the_mistakes_of_models_and_sources() {
    let model = |more: Value| {
        let mut model = json!({"url": "http://127.0.0.1:1/v1", "name": "m"});
        model.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        model
    };
    for (config, words) in [
        (json!({"model": model(json!({"fallback": "default"}))}), "lead back"),
        (
            json!({"model": model(json!({"fallback": "sprae"})), "models": {"spare": model(json!({}))}}),
            "did you mean `spare`",
        ),
        (json!({"model": model(json!({"body": {"tools": []}}))}), "sets `tools` itself"),
        (json!({"model": model(json!({"headers": {"a b": "c"}}))}), "cannot go in a header"),
        (json!({"model": model(json!({})), "limits": {"cost_per_day": 5}}), "needs each model's `prices`"),
        (json!({"defaults": {"model": "none"}}), "there is no model `none`"),
        (json!({"mcp": {"git": {"reads": "log"}}}), "exactly one way"),
    ] {
        let mut stanch = Stanch::new();
        stanch.config.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        stanch.write_config();
        assert_says(&stanch.cli(&["check"]).await.stderr, &["1 mistake", words]);
    }
}

#[tokio::test]
async fn a_live_check_tells_a_model_that_calls_tools_from_one_that_cannot() {
    for (reply, status, words) in [
        (Reply::call("say", json!({"word": "ready"})), 0, "The model default answers, and calls tools."),
        (Reply::text("ready"), 1, "called no tool"),
        (Reply::error(401, "invalid_api_key", "Wrong key"), 1, "Check `model.key`"),
    ] {
        let (model, mut stanch) = (ScriptedModel::turns(vec![reply]).await, Stanch::new());
        stanch.use_model(&model);
        stanch.write_config();
        let checked = stanch.cli(&["check", "--live"]).await;
        assert_eq!(checked.status.min(1), status);
        assert_says(&(checked.stdout + &checked.stderr), &[words]);
    }
}
