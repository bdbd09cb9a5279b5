//! A server of all three model APIs that answers from a script, and refuses the requests that each provider refuses.

mod anthropic;
mod chat;
mod checks;
mod responses;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

use self::checks::ApiError;
use super::json::{items, string};
use super::server::{Server, bearer_token, is_json};

pub const KEY: &str = "sk-scripted-model-key";
pub const APIS: [&str; 3] = ["openai-chat", "openai-responses", "anthropic"];

pub struct ScriptedModel {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    refusals: Mutex<Vec<String>>,
    /// Each turn that it gave, and the request that it answered.
    sent_turns: Mutex<Vec<(Value, Value)>>,
}

impl ScriptedModel {
    pub const KEY: &str = KEY;

    /// `script` sees only valid requests.
    pub async fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            refusals: Mutex::default(),
            sent_turns: Mutex::default(),
        });
        let router = Router::new().fallback(complete).with_state(Arc::clone(&shared));
        Self { server: Server::start(router).await, shared }
    }

    /// Picks the reply by [`Request::turn`], so a repeated request gets the same one, even if that is an error.
    pub async fn turns(replies: Vec<Reply>) -> Self {
        let past_the_end = Reply::text("I have nothing to add.");
        Self::start(move |request| replies.get(request.turn()).unwrap_or(&past_the_end).clone()).await
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.address)
    }

    /// Every request so far, refused or not. One is listed as soon as it arrives.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Why each invalid request was refused. Scripted errors are not listed.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.refusals.lock().unwrap().clone()
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// `null` if the body was not JSON.
    pub body: Value,
    pub bytes: usize,
    pub headers: HeaderMap,
    pub uri: Uri,
}

impl Request {
    /// How many assistant turns the transcript already holds.
    pub fn turn(&self) -> usize {
        self.messages()
            .filter(|message| {
                message["type"] == "reasoning" || (message["role"] == "assistant" && message["type"].is_null())
            })
            .count()
    }

    /// The content of the last message.
    pub fn last_text(&self) -> String {
        self.messages().last().map(words).unwrap_or_default()
    }

    /// The system prompt, the content of every message, and the arguments of every tool call.
    pub fn all_text(&self) -> String {
        [&self.body["system"], &self.body["instructions"]]
            .into_iter()
            .chain(self.messages())
            .map(words)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn tool_names(&self) -> Vec<String> {
        items(&self.body["tools"])
            .map(|tool| string(&tool.get("function").unwrap_or(tool)["name"]).to_owned())
            .collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["messages"]).chain(items(&self.body["input"]))
    }
}

fn words(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect(),
        Value::Object(_) => {
            ["content", "text", "output", "tool_calls", "function", "arguments"].map(|key| words(&value[key])).into()
        }
        _ => Vec::new(),
    };
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Debug)]
pub struct Reply {
    answer: Result<Turn, ApiError>,
    delay: Duration,
}

#[derive(Clone, Debug)]
struct Turn {
    text: Option<String>,
    /// Each call's name and arguments.
    calls: Vec<(String, String)>,
    finish_reason: &'static str,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::new(Ok(Turn { text: Some(text.to_owned()), calls: Vec::new(), finish_reason: "stop" }))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls(vec![(name, arguments)])
    }

    /// Several calls in one turn.
    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string())).collect();
        Self::new(Ok(Turn { text: None, calls, finish_reason: "tool_calls" }))
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        let calls = vec![(name.to_owned(), arguments.to_owned())];
        Self::new(Ok(Turn { text: None, calls, finish_reason: "tool_calls" }))
    }

    /// A call in a turn that ran into the token limit. The arguments are JSON, or a string to send as it is.
    pub fn cut_short(name: &str, arguments: impl ToString) -> Self {
        let calls = vec![(name.to_owned(), arguments.to_string())];
        Self::new(Ok(Turn { text: None, calls, finish_reason: "length" }))
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(Err(ApiError::new(status, code, message)))
    }

    pub fn rate_limited(retry_after: u64) -> Self {
        Self::new(Err(ApiError {
            retry_after: Some(retry_after),
            ..ApiError::new(429, "rate_limit_exceeded", "Slow down")
        }))
    }

    /// Words that end for this reason: `length`, `content_filter`, or on Anthropic `pause_turn`.
    pub fn ending(text: &str, finish_reason: &'static str) -> Self {
        Self::new(Ok(Turn { text: Some(text.to_owned()), calls: Vec::new(), finish_reason }))
    }

    /// Holds the reply back for this long.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    fn new(answer: Result<Turn, ApiError>) -> Self {
        Self { answer, delay: Duration::ZERO }
    }
}

/// A turn that the server gave out, with the request that it answered.
type Given = (Value, Value);

/// What differs from one API to the next.
struct Api {
    check: fn(&Request, &[Given]) -> Result<(), ApiError>,
    /// The turn as it must come back, and the whole answer.
    answer: fn(&Turn, &Request) -> (Value, Value),
    error: fn(&ApiError) -> Value,
}

async fn complete(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let api = match uri.path() {
        "/v1/chat/completions" | "/openai/deployments/scripted/chat/completions" => chat::API,
        "/v1/responses" => responses::API,
        "/v1/messages" => anthropic::API,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let request = Request { body: serde_json::from_str(&body).unwrap_or_default(), bytes: body.len(), headers, uri };
    shared.requests.lock().unwrap().push(request.clone());
    let refuse = |error: &ApiError| {
        let retry_after = error.retry_after.map(|seconds| [("retry-after", seconds.to_string())]);
        (StatusCode::from_u16(error.status).unwrap(), retry_after, Json((api.error)(error))).into_response()
    };
    let admitted = admit(&request).and_then(|()| (api.check)(&request, &shared.sent_turns.lock().unwrap()));
    if let Err(error) = admitted {
        shared.refusals.lock().unwrap().push(error.message.clone());
        return refuse(&error);
    }
    let reply = (shared.script)(&request);
    tokio::time::sleep(reply.delay).await;
    match reply.answer {
        Ok(turn) => {
            let (turn, answer) = (api.answer)(&turn, &request);
            shared.sent_turns.lock().unwrap().push((turn, request.body));
            Json(answer).into_response()
        }
        Err(error) => refuse(&error),
    }
}

fn admit(Request { body, headers, uri, .. }: &Request) -> Result<(), ApiError> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let key = match uri.path() {
        "/v1/messages" => header("x-api-key"),
        azure if azure.starts_with("/openai/") => {
            header("api-key").filter(|_| uri.query().is_some_and(|query| query.contains("api-version=")))
        }
        _ => bearer_token(headers),
    };
    if key != Some(KEY) {
        Err(ApiError::new(401, "invalid_api_key", "Incorrect API key provided."))
    } else if !is_json(headers) || body["stream"] == true {
        Err(ApiError::new(400, "invalid_request", "The body must be a JSON object, and must not stream."))
    } else if string(&body["model"]).is_empty() {
        checks::invalid("model", None, "a model must be named")
    } else if !body["temperature"].is_null() {
        checks::invalid("temperature", Some("unsupported_value"), "this model takes none")
    } else {
        Ok(())
    }
}

/// About four bytes make a token, and all but the first request have 100 of theirs in the cache.
fn usage(request: &Request, turn: &Value) -> (usize, usize, usize) {
    (request.bytes.div_ceil(4), if request.turn() > 0 { 100 } else { 0 }, turn.to_string().len().div_ceil(4))
}

fn openai_error(error: &ApiError) -> Value {
    let kind = match (error.status, error.code.as_deref()) {
        (_, Some("insufficient_quota")) => "insufficient_quota",
        (429, _) => "requests",
        (500.., _) => "server_error",
        _ => "invalid_request_error",
    };
    json!({"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}})
}
