//! `stanch check --live`: tries each server that the config names.

use std::path::Path;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::timeout;

use crate::{
    catalog::{
        Catalog, Problem, Problems, config,
        operation::{QueryLogs, QueryMetrics},
    },
    intake::nats,
    model::{Embedder, Model},
    period::Period,
    session::{Input, Opening, Request, Tool},
    text::{self, count},
    tools::{Alertmanager, Clusters, Loki, Mcp, Prometheus},
};

/// What was found, a line for each.
pub async fn try_services(catalog: &Catalog, file: &Path) -> Result<Vec<String>, Problems> {
    let (clusters, configured) = (Clusters::default(), &catalog.config.clusters);
    let answers = join_all(configured.iter().map(|cluster| clusters.missing_permissions(cluster))).await;
    let problem = |message: String, fix| Problem {
        file: file.into(),
        line: None,
        message: catalog.redactor.redact(&message).into(),
        fix,
    };
    let mut problems = Vec::new();
    for (cluster, answer) in configured.iter().zip(answers) {
        let missing = answer
            .map_err(|why| problems.push(problem(why, "correct that, and check again".into())))
            .unwrap_or_default();
        for (binding, missing) in missing {
            let (place, fix) = match binding.namespace {
                Some(name) => (
                    format!(", namespace {name}"),
                    format!("check that the namespace exists, and bind the role {} there", binding.role),
                ),
                None => (String::new(), format!("bind the role {} across the cluster", binding.role)),
            };
            let message = format!("in the cluster {}{place}, stanch may not {}", cluster.name, missing.join(", "));
            problems.push(problem(message, format!("{fix}; docs/kubernetes.md has the commands")));
        }
    }
    let mut found: Vec<_> = configured
        .iter()
        .map(|cluster| format!("The cluster {} answers, and grants all that stanch needs.", cluster.name))
        .collect();
    let mut note = |answer| match answer {
        Ok(line) => found.push(line),
        Err(why) => problems.push(problem(why, "correct that, and check again".into())),
    };
    if let Some(config) = catalog.config.alertmanager.clone() {
        let silences =
            Alertmanager::new(config).silences().await.map_err(|why| format!("Alertmanager cannot be asked: {why}"));
        note(
            silences
                .map(|silences| format!("Alertmanager answers, with {} in force.", count(silences.len(), "silence"))),
        );
    }
    if let Some(config) = catalog.config.prometheus.clone() {
        let answer = Prometheus::new(config).show(&QueryMetrics { query: "vector(1)".into(), range: None }).await;
        note(answer.map(|_| "Prometheus answers.".into()).map_err(|why| format!("Prometheus cannot be asked: {why}")));
    }
    if let Some(config) = catalog.config.loki.clone() {
        let query = QueryLogs { query: r#"{app="stanch"}"#.into(), since: Some(Period::minutes(1)), limit: Some(1) };
        let answer = timeout(catalog.config.limits.read_timeout.0, Loki::new(config).show(&query)).await;
        let answer = answer.unwrap_or_else(|_| Err("it did not answer in time".into()));
        note(answer.map(|_| "Loki answers.".into()).map_err(|why| format!("Loki cannot be asked: {why}")));
    }
    let models =
        catalog.config.all_models().map(|(name, model)| try_model(name, model, catalog.config.limits.model_timeout));
    join_all(models).await.into_iter().for_each(&mut note);
    if let Some(config) = catalog.config.memory.embeddings.clone() {
        let answer = Embedder::new(config).embed(&["ready".into()]).await;
        note(
            answer
                .map(|_| "The embeddings answer.".into())
                .map_err(|why| format!("the embeddings cannot be had: {why}")),
        );
    }
    let mcp = Mcp::new(&catalog.config.mcp);
    for (name, server) in &catalog.config.mcp {
        note(mcp.tools_of(name).await.and_then(|tools| describe_mcp(name, server, &tools)));
    }
    mcp.retire().await;
    if let Some(config) = &catalog.config.nats {
        note(nats::try_out(config).await.map_err(|why| format!("NATS cannot be read: {why}")));
    }
    if problems.is_empty() { Ok(found) } else { Err(Problems(problems)) }
}

/// With one request of about a hundred tokens. A server that drops tools still answers, so it is asked to call one.
async fn try_model(name: &str, config: &config::Model, patience: Period) -> Result<String, String> {
    let model = Model::new(name, config.clone(), patience);
    let parameters = json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]});
    let tools = vec![Tool { name: "say".into(), description: "Say a word.".into(), parameters }];
    let request = Request {
        opening: Opening { model: model.identity(), system: "Answer only by calling a tool.".into(), tools }.into(),
        history: Vec::new(),
        input: Input { notes: vec!["Call say with the word ready.".into()], ..Input::default() },
    };
    match model.ask(&request).await {
        Ok(turn) if turn.calls.is_empty() => Err(format!(
            "the model {name} answers, but called no tool. Check that it can, and that its server has tool calls turned on"
        )),
        Ok(_) => Ok(format!("The model {name} answers, and calls tools.")),
        Err(error) => Err(format!("the model {name} cannot be asked: {error}")),
    }
}

fn describe_mcp(name: &str, server: &config::McpServer, tools: &[String]) -> Result<String, String> {
    let names = || tools.iter().map(String::as_str);
    if let Some(idle) = server.reads.iter().find(|pattern| !names().any(|tool| config::McpServer::names(pattern, tool)))
    {
        return Err(format!(
            "`{idle}` in `mcp.{name}.reads` names none of its tools; {}",
            text::suggest(idle, names())
        ));
    }
    let reads = names().filter(|tool| server.is_a_read(tool)).collect::<Vec<_>>().join(", ");
    let reads = if reads.is_empty() { "none" } else { &reads };
    Ok(format!("The MCP server {name} has {}. These run unasked: {reads}", count(tools.len(), "tool")))
}
