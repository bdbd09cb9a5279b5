//! The tools of MCP servers, by stdio and HTTP.

mod connection;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::future::join_all;
use indexmap::IndexMap;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, EmbeddedResource, ResourceContents, Tool},
};
use tokio::time::timeout;

use self::connection::{Connection, Server, plainly};
use super::{Job, capture::Capture};
use crate::{
    catalog::{config::McpServer, operation::McpCall},
    policy::Redactor,
    session::Exit,
    text,
};

/// Of all names, in every request to the model.
const NAME_BYTES: usize = 700;
/// How long a session waits for a server's names, and how long once that server has let one down.
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_millis(100)];

pub struct Mcp(Vec<Arc<Server>>);

impl Mcp {
    pub fn new(servers: &IndexMap<String, McpServer>) -> Self {
        Self(servers.iter().map(|(name, config)| Server::new(name.clone(), config.clone()).into()).collect())
    }

    /// Ends the servers' programs. A call in flight finishes first.
    pub async fn retire(&self) {
        join_all(self.0.iter().map(|server| server.retire())).await;
    }

    /// For the model. A server that is down, or has too many, is named alone.
    pub async fn names(&self, redactor: &Redactor) -> String {
        let answers = self.0.iter().map(|server| async move {
            let patience = PATIENCE[usize::from(server.is_slow.load(Ordering::Relaxed))];
            let answer = timeout(patience, self.tools_of(&server.name)).await.unwrap_or_else(|_| {
                server.is_slow.store(true, Ordering::Relaxed);
                Err(format!("the MCP server {} has not answered yet", server.name))
            });
            (&server.name, answer.inspect_err(|why| tracing::warn!("{}", text::visible(&redactor.redact(why)))))
        });
        let (mut room, mut listed) = (NAME_BYTES, Vec::new());
        for (server, tools) in join_all(answers.collect::<Vec<_>>()).await {
            let names = tools.ok().map(|tools| tools.join(" "));
            let names = names.filter(|names| names.len() <= room).inspect(|names| room -= names.len());
            listed.push(format!("{server}.({})", names.as_deref().unwrap_or("mcp_describe lists them")));
        }
        listed.join(", ")
    }

    pub async fn tools_of(&self, server: &str) -> Result<Vec<String>, String> {
        Ok(self.server(server)?.connection().await?.tools.iter().map(|tool| tool.name.to_string()).collect())
    }

    /// `name` is a server, or one of its tools.
    pub async fn describe(&self, name: &str) -> Result<String, String> {
        let Some((server, tool)) = name.split_once('.') else { return Ok(self.tools_of(name).await?.join("\n")) };
        let server = self.server(server)?;
        let connection = server.connection().await?;
        let Tool { description, input_schema, .. } = connection.tool(tool)?;
        let kind = if server.config.is_a_read(tool) { "It runs at once." } else { "It waits for a person's approval." };
        Ok(format!(
            "{}\n{kind} Its arguments: {}",
            text::clip(description.as_deref().unwrap_or_default(), 1500),
            serde_json::json!(input_schema)
        ))
    }

    /// So that nobody is asked to approve a call that cannot work.
    pub async fn has(&self, call: &McpCall) -> Result<(), String> {
        self.connection_for(call).await.map(drop)
    }

    async fn connection_for(&self, McpCall { server, tool, arguments }: &McpCall) -> Result<Arc<Connection>, String> {
        let connection = self.server(server)?.connection().await?;
        let required = connection
            .tool(tool)?
            .input_schema
            .get("required")
            .and_then(|names| names.as_array())
            .into_iter()
            .flatten();
        let missing = required.filter_map(|name| name.as_str()).find(|name| !arguments.contains_key(*name));
        missing.map_or(Ok(connection.clone()), |name| {
            Err(format!("it needs the argument `{name}`; mcp_describe has the rest"))
        })
    }

    pub async fn call(&self, call: &McpCall, job: &Job<'_>, output: &mut Capture<'_>) -> Exit {
        let connection = match timeout(job.timeout.0, self.connection_for(call)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(why)) => return Exit::Refused(why),
            Err(_) => return Exit::Refused(format!("the MCP server {} has not answered yet", call.server)),
        };
        let mut request = CallToolRequestParams::new(call.tool.clone());
        request.arguments = Some(call.arguments.clone());
        let exit = match timeout(job.timeout.0, connection.service.peer().call_tool(request)).await {
            Ok(Ok(result)) => {
                output.push(words_of(&result).as_bytes());
                return Exit::Status((result.is_error == Some(true)).into());
            }
            Ok(Err(ServiceError::McpError(error))) => {
                output.push(error.message.as_bytes());
                return Exit::Status(1);
            }
            Ok(Err(error)) => Exit::Lost(format!("the MCP server {} gave no result: {}", call.server, plainly(&error))),
            Err(_) => Exit::TimedOut(job.timeout),
        };
        // Or the call could still run, long after it was given up.
        if let Ok(server) = self.server(&call.server) {
            server.give_up(&connection).await;
        }
        exit
    }

    fn server(&self, name: &str) -> Result<&Arc<Server>, String> {
        let others = || text::suggest(name, self.0.iter().map(|server| server.name.as_str()));
        self.0
            .iter()
            .find(|server| server.name == name)
            .ok_or_else(|| format!("there is no MCP server `{name}`; {}", others()))
    }
}

fn words_of(result: &CallToolResult) -> String {
    let words = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Resource(EmbeddedResource {
            resource: ResourceContents::TextResourceContents { text, .. },
            ..
        }) => text.clone(),
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        _ => "[something that is not text]".into(),
    };
    match &result.structured_content {
        Some(structured) if result.content.is_empty() => format!("{structured:#}"),
        _ => result.content.iter().map(words).collect::<Vec<_>>().join("\n"),
    }
}
