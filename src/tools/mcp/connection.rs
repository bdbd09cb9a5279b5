//! Reaches one MCP server when it is first needed, and again after it has gone.

use std::{
    process::Stdio,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use regex::Regex;
use rmcp::{
    RoleClient, ServiceExt,
    model::{ClientRequest, Tool},
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{io::AsyncReadExt, process::ChildStderr, sync::Mutex, time::timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    catalog::config::McpServer,
    http,
    text::{self, fixed_regex},
    tools::local,
};

/// Enough for a cold `npx` or `docker run`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const SIGN_OF_LIFE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 20;
const LOG_BYTES: u64 = 64 << 10;

pub struct Server {
    pub name: String,
    pub config: McpServer,
    /// It has kept a session waiting, and has not answered since.
    pub is_slow: AtomicBool,
    connection: Mutex<Option<Arc<Connection>>>,
    retired: CancellationToken,
}

pub struct Connection {
    pub service: RunningService<RoleClient, ()>,
    pub tools: Vec<Tool>,
}

impl Server {
    pub fn new(name: String, config: McpServer) -> Self {
        Self { name, config, is_slow: false.into(), connection: Mutex::default(), retired: CancellationToken::new() }
    }

    /// A slow start goes on when the caller stops waiting for it.
    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, String> {
        let server = self.clone();
        let connect = async move {
            match server.retired.run_until_cancelled(timeout(CONNECT_TIMEOUT, server.connect())).await {
                Some(connected) => connected.context("it did not answer in time")?,
                None => bail!("stanch is reloading or stopping"),
            }
        };
        let name = &self.name;
        let connected = tokio::spawn(connect).await.unwrap_or_else(|error| Err(error.into()));
        connected.map_err(|error| {
            format!("the MCP server {name} cannot be reached ({}). Check `mcp.{name}`", plainly(&error))
        })
    }

    async fn connect(&self) -> anyhow::Result<Arc<Connection>> {
        let mut slot = self.connection.lock().await;
        let connection = match slot.take() {
            Some(open) if open.is_alive().await => open,
            _ => Arc::new(Connection::open(&self.config).await?),
        };
        self.is_slow.store(false, Ordering::Relaxed);
        Ok(slot.insert(connection).clone())
    }

    /// Its program ends with the last call that uses it.
    pub async fn give_up(&self, connection: &Arc<Connection>) {
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
    }

    pub async fn retire(&self) {
        self.retired.cancel();
        let unused = self.connection.lock().await.take().and_then(Arc::into_inner);
        if let Some(connection) = unused {
            let _ = connection.service.cancel().await;
        }
    }
}

impl Connection {
    async fn open(config: &McpServer) -> anyhow::Result<Self> {
        let service = match &config.url {
            Some(url) => over_http(url, config).await?,
            None => over_stdio(config).await?,
        };
        let mut tools = service.peer().list_all_tools_with_max_pages(MAX_PAGES).await?.items;
        // A name goes into the prompt, and before the approvers.
        tools.retain(|tool| {
            tool.name.len() <= 128 && tool.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        });
        Ok(Self { service, tools })
    }

    /// A program may be stuck, and a server that has restarted has forgotten the session. Either shows only when asked.
    async fn is_alive(&self) -> bool {
        // `list_tools` may answer from a cache.
        let question = self.service.peer().send_request(ClientRequest::ListToolsRequest(Default::default()));
        matches!(timeout(SIGN_OF_LIFE, question).await, Ok(Ok(_)))
    }

    pub fn tool(&self, name: &str) -> Result<&Tool, String> {
        let others = || text::suggest(name, self.tools.iter().map(|tool| &*tool.name));
        self.tools
            .iter()
            .find(|tool| tool.name == name)
            .ok_or_else(|| format!("there is no tool `{name}` there; {}", others()))
    }
}

async fn over_http(url: &Url, config: &McpServer) -> anyhow::Result<RunningService<RoleClient, ()>> {
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .max_sse_event_size(MAX_MESSAGE_BYTES);
    settings.auth_header = config.token.as_ref().map(|token| token.expose().into());
    settings.custom_headers =
        http::headers(&config.headers).iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let client = http::client(url, Duration::from_secs(24 * 3600)).map_err(anyhow::Error::msg)?;
    Ok(().serve(StreamableHttpClientTransport::with_client(client, settings)).await?)
}

async fn over_stdio(config: &McpServer) -> anyhow::Result<RunningService<RoleClient, ()>> {
    let [program, arguments @ ..] = config.command.as_slice() else { bail!("it has no command") };
    let mut command = local::bare_command(program);
    command.args(arguments).current_dir(std::path::absolute(config.folder.join("."))?).kill_on_drop(true);
    // Ctrl-C in a terminal must not end it in the middle of a change.
    command.process_group(0).envs(config.env.iter().map(|(name, value)| (name, value.expose())));
    let started = TokioChildProcess::builder(command).stderr(Stdio::piped()).max_line_length(MAX_MESSAGE_BYTES).spawn();
    let (process, log) = started.map_err(|error| anyhow!("`{program}` cannot be started: {error}"))?;
    let log = tokio::spawn(start_of(log));
    match ().serve(process).await {
        Ok(service) => Ok(service),
        Err(error) => {
            let log = timeout(Duration::from_secs(1), log).await.ok().and_then(Result::ok).unwrap_or_default();
            let last = String::from_utf8_lossy(&log).lines().rfind(|line| !line.trim().is_empty()).map(String::from);
            Err(last.map_or_else(|| error.into(), |line| anyhow!("`{program}` ended, saying: {line}")))
        }
    }
}

/// It says why a program would not start. The rest is read and dropped, so that the program never blocks on it.
async fn start_of(log: Option<ChildStderr>) -> Vec<u8> {
    let mut start = Vec::new();
    if let Some(mut log) = log {
        let _ = (&mut log).take(LOG_BYTES).read_to_end(&mut start).await;
        let _ = tokio::io::copy(&mut log, &mut tokio::io::sink()).await;
    }
    start
}

/// Without the names of rmcp's types, and without URLs, which often hold a hosted server's key.
pub fn plainly(error: &impl ToString) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"(?:for url )?\(?https?://\S+|\[rmcp::[^\]]*\]"));
    text::first_words(&NOISE.replace_all(&error.to_string(), ""))
}
