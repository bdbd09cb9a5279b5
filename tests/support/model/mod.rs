//! A chat-completions server that answers from a script, and refuses the requests that OpenAI refuses.

mod checks;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use self::checks::ApiError;
use super::json::items;
use super::server::{Server, bearer_token, is_json};

pub const KEY: &str = "sk-scripted-model-key";

pub struct ScriptedModel {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    refusals: Mutex<Vec<String>>,
    sent_turns: Mutex<Vec<Value>>,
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
        let router = Router::new().route("/v1/chat/completions", post(complete)).with_state(Arc::clone(&shared));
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
}

impl Request {
    /// How many assistant turns the transcript already holds.
    pub fn turn(&self) -> usize {
        self.messages().filter(|message| message["role"] == "assistant").count()
    }

    /// The content of the last message.
    pub fn last_text(&self) -> String {
        self.messages().last().map(content).unwrap_or_default()
    }

    /// The content of every message, and the arguments of every tool call.
    pub fn all_text(&self) -> String {
        let mut pieces = Vec::new();
        for message in self.messages() {
            pieces.push(content(message));
            let arguments = items(&message["tool_calls"]).filter_map(|call| call["function"]["arguments"].as_str());
            pieces.extend(arguments.map(str::to_owned));
        }
        pieces.join("\n")
    }

    pub fn tool_names(&self) -> Vec<String> {
        items(&self.body["tools"]).filter_map(|tool| tool["function"]["name"].as_str()).map(str::to_owned).collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["messages"])
    }
}

fn content(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        parts => items(parts).filter_map(|part| part["text"].as_str()).collect(),
    }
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
        Self::new(Err(ApiError { status, code: Some(code.to_owned()), param: None, message: message.to_owned() }))
    }

    /// Holds the reply back for this long.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    fn new(answer: Result<Turn, ApiError>) -> Self {
        Self { answer, delay: Duration::ZERO }
    }
}

impl Turn {
    fn message(&self, number: usize) -> Value {
        // Some providers sign their turns in a field that no client knows, and need it back.
        let signature = format!("signed-turn-{number}");
        let mut message = json!({"role": "assistant", "content": self.text, "refusal": null, "x_signature": signature});
        if !self.calls.is_empty() {
            let calls = self.calls.iter().enumerate().map(|(index, (name, arguments))| {
                let function = json!({"name": name, "arguments": arguments});
                json!({"id": format!("call_{number}_{index}"), "type": "function", "function": function})
            });
            message["tool_calls"] = calls.collect();
        }
        message
    }
}

async fn complete(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: String) -> Response {
    let request = Request { body: serde_json::from_str(&body).unwrap_or_default() };
    shared.requests.lock().unwrap().push(request.clone());
    if let Err(error) = admit(&shared, &headers, &request) {
        shared.refusals.lock().unwrap().push(error.message.clone());
        return error_response(&error);
    }

    let reply = (shared.script)(&request);
    tokio::time::sleep(reply.delay).await;
    let turn = match reply.answer {
        Ok(turn) => turn,
        Err(error) => return error_response(&error),
    };
    let message = turn.message(request.turn());
    shared.sent_turns.lock().unwrap().push(message.clone());

    let (read, written) = (body.len().div_ceil(4), message.to_string().len().div_ceil(4));
    Json(json!({
        "id": format!("chatcmpl-{}", request.turn()),
        "object": "chat.completion",
        "created": SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs(),
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": turn.finish_reason}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": 0},
        },
    }))
    .into_response()
}

fn admit(shared: &Shared, headers: &HeaderMap, request: &Request) -> Result<(), ApiError> {
    if bearer_token(headers) != Some(KEY) {
        let message = "Incorrect API key provided.".to_owned();
        return Err(ApiError { status: 401, code: Some("invalid_api_key".to_owned()), param: None, message });
    }
    if !is_json(headers) || !request.body.is_object() {
        let message = "The body must be a JSON object, sent as application/json.".to_owned();
        return Err(ApiError { status: 400, code: None, param: None, message });
    }
    checks::check(&request.body, &shared.sent_turns.lock().unwrap())
}

fn error_response(error: &ApiError) -> Response {
    let kind = match (error.status, error.code.as_deref()) {
        (_, Some("insufficient_quota")) => "insufficient_quota",
        (429, _) => "requests",
        (500.., _) => "server_error",
        _ => "invalid_request_error",
    };
    let body = json!({"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}});
    (StatusCode::from_u16(error.status).unwrap(), Json(body)).into_response()
}
