//! MCP servers, by stdio and HTTP. Each is connected to when first needed, and again after it has gone.

use std::{process::Stdio, sync::Arc, time::Duration};

use futures_util::future::join_all;
use indexmap::IndexMap;
use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, EmbeddedResource, ResourceContents, Tool,
    },
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{sync::Mutex, time::timeout};

use super::{Job, capture::Capture, local};
use crate::{
    catalog::{config::McpServer, operation::McpCall},
    http,
    session::Exit,
    text,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 20;
/// Of all names, in every request to the model.
const NAME_BYTES: usize = 700;

pub struct Mcp(IndexMap<String, Server>);

struct Server {
    config: McpServer,
    connection: Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    service: RunningService<RoleClient, ()>,
    tools: Vec<Tool>,
}

impl Mcp {
    pub fn new(servers: &IndexMap<String, McpServer>) -> Self {
        Self(
            servers
                .iter()
                .map(|(name, config)| (name.clone(), Server { config: config.clone(), connection: Mutex::default() }))
                .collect(),
        )
    }

    /// For the model. A server that is down, or has too many, is named alone.
    pub async fn names(&self) -> String {
        let (mut room, mut listed) = (NAME_BYTES, Vec::new());
        for (server, tools) in self.0.keys().zip(join_all(self.0.keys().map(|server| self.tools_of(server))).await) {
            let names =
                tools.inspect_err(|why| tracing::warn!("{}", text::visible(why))).ok().map(|tools| tools.join(" "));
            let names = names.filter(|names| names.len() <= room).inspect(|names| room -= names.len());
            listed.push(format!("{server}.({})", names.as_deref().unwrap_or("mcp_describe lists them")));
        }
        listed.join(", ")
    }

    pub async fn tools_of(&self, server: &str) -> Result<Vec<String>, String> {
        Ok(self.connection(server).await?.tools.iter().map(|tool| tool.name.to_string()).collect())
    }

    /// `name` is a server, or one of its tools.
    pub async fn describe(&self, name: &str) -> Result<String, String> {
        let Some((server, tool)) = name.split_once('.') else { return Ok(self.tools_of(name).await?.join("\n")) };
        let connection = self.connection(server).await?;
        let Tool { description, input_schema, .. } = connection.tool(tool)?;
        let kind = if self.0[server].config.is_a_read(tool) {
            "It runs at once."
        } else {
            "It waits for a person's approval."
        };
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
        let connection = self.connection(server).await?;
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
        let connection = match self.connection_for(call).await {
            Ok(connection) => connection,
            Err(why) => return Exit::Refused(why),
        };
        let mut request = CallToolRequestParams::new(call.tool.clone());
        request.arguments = Some(call.arguments.clone());
        match timeout(job.timeout.0, connection.service.peer().call_tool(request)).await {
            Err(_) => Exit::TimedOut(job.timeout),
            Ok(Ok(result)) => {
                output.push(words_of(&result).as_bytes());
                Exit::Status((result.is_error == Some(true)).into())
            }
            Ok(Err(ServiceError::McpError(error))) => {
                output.push(error.message.as_bytes());
                Exit::Status(1)
            }
            Ok(Err(error)) => {
                self.0[&call.server].connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
                Exit::Lost(format!(
                    "the MCP server {} gave no result: {}",
                    call.server,
                    text::clip(&error.to_string(), 300)
                ))
            }
        }
    }

    async fn connection(&self, name: &str) -> Result<Arc<Connection>, String> {
        let unknown =
            || format!("there is no MCP server `{name}`; {}", text::suggest(name, self.0.keys().map(String::as_str)));
        let server = self.0.get(name).ok_or_else(unknown)?;
        let connect = async {
            let mut connection = server.connection.lock().await;
            match connection.as_ref() {
                Some(open) if open.is_alive(&server.config).await => Ok(open.clone()),
                _ => Ok(connection.insert(Arc::new(Connection::open(&server.config).await?)).clone()),
            }
        };
        let connected: anyhow::Result<_> = timeout(CONNECT_TIMEOUT, connect)
            .await
            .unwrap_or_else(|_| Err(anyhow::anyhow!("it did not answer in time")));
        connected.map_err(|error| {
            format!(
                "the MCP server {name} cannot be reached ({}). Check `mcp.{name}`",
                text::clip(&error.to_string(), 300)
            )
        })
    }
}

impl Connection {
    async fn open(config: &McpServer) -> anyhow::Result<Self> {
        let service = if let Some(url) = &config.url {
            let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .max_json_response_size(MAX_MESSAGE_BYTES)
                .max_sse_event_size(MAX_MESSAGE_BYTES);
            settings.auth_header = config.token.as_ref().map(|token| token.expose().into());
            settings.custom_headers =
                http::headers(&config.headers).iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            let client = http::client(url, Duration::from_secs(24 * 3600)).map_err(anyhow::Error::msg)?;
            ().serve(StreamableHttpClientTransport::with_client(client, settings)).await?
        } else {
            let [program, arguments @ ..] = config.command.as_slice() else { anyhow::bail!("it has no command") };
            let mut command = local::bare_command(program);
            command
                .args(arguments)
                .current_dir(std::path::absolute(config.folder.join("."))?)
                .kill_on_drop(true)
                .process_group(0);
            command.envs(config.env.iter().map(|(name, value)| (name, value.expose())));
            // What it logs has not been through redaction.
            ().serve(
                TokioChildProcess::builder(command).stderr(Stdio::null()).max_line_length(MAX_MESSAGE_BYTES).spawn()?.0,
            )
            .await?
        };
        let mut tools = service.peer().list_all_tools_with_max_pages(MAX_PAGES).await?.items;
        // A name goes into the prompt, and before the approvers.
        tools.retain(|tool| {
            tool.name.len() <= 128 && tool.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        });
        Ok(Self { service, tools })
    }

    /// A server at a URL that has restarted has forgotten the session, and says so only when it is asked something.
    async fn is_alive(&self, config: &McpServer) -> bool {
        // `list_tools` may answer from a cache.
        let (peer, question) = (self.service.peer(), ClientRequest::ListToolsRequest(Default::default()));
        !peer.is_transport_closed() && (config.url.is_none() || peer.send_request(question).await.is_ok())
    }

    fn tool(&self, name: &str) -> Result<&Tool, String> {
        let unknown = || {
            format!(
                "there is no tool `{name}` there; {}",
                text::suggest(name, self.tools.iter().map(|tool| &*tool.name))
            )
        };
        self.tools.iter().find(|tool| tool.name == name).ok_or_else(unknown)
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
