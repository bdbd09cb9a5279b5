//! Loki's `query_range`, for one tenant and two streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::get};
use regex::Regex;
use serde_json::{Value, json};

use super::server::Server;

pub struct FakeLoki {
    server: Server,
    queries: Arc<Mutex<Vec<String>>>,
}

impl FakeLoki {
    pub const TENANT: &str = "shop";

    pub async fn start() -> Self {
        let queries = Arc::new(Mutex::new(Vec::new()));
        let asked = queries.clone();
        let handle = async move |headers: HeaderMap, Query(query): Query<HashMap<String, String>>| {
            asked.lock().unwrap().extend(query.get("query").cloned());
            answer(&headers, &query).map(Json)
        };
        Self { server: Server::start(Router::new().route("/loki/api/v1/query_range", get(handle))).await, queries }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn queries(&self) -> Vec<String> {
        self.queries.lock().unwrap().clone()
    }
}

fn answer(headers: &HeaderMap, query: &HashMap<String, String>) -> Result<Value, (StatusCode, &'static str)> {
    let text = r#"(?:"(?:[^"\\]|\\.)*"|`[^`]*`)"#;
    let grammar = Regex::new(&format!(r"^\{{\w+=~?{text}\}}(?: \|[=~] {text})*$")).unwrap();
    let number = |name: &str| query.get(name).and_then(|value| value.parse::<u64>().ok());
    if headers.get("X-Scope-OrgID").is_none_or(|tenant| tenant != FakeLoki::TENANT) {
        return Err((StatusCode::UNAUTHORIZED, "no org id"));
    } else if !query.get("query").is_some_and(|query| grammar.is_match(query)) {
        return Err((StatusCode::BAD_REQUEST, "parse error at line 1, col 1: syntax error"));
    } else if number("limit") > Some(5000) {
        return Err((StatusCode::BAD_REQUEST, "max entries limit per query exceeded"));
    }
    let end = number("end")
        .filter(|end| *end > 10_u64.pow(18) && number("start") < Some(*end))
        .ok_or((StatusCode::BAD_REQUEST, "bad range"))?;
    let ago = |seconds: u64| (end - seconds * 1_000_000_000).to_string();
    Ok(json!({"status": "success", "data": {"resultType": "streams", "stats": {}, "result": [
        {"stream": {"app": "shop", "pod": "a"}, "values": [[ago(1), "third: out of memory"], [ago(3), "first", {"trace": "1"}]]},
        {"stream": {"app": "shop", "pod": "b"}, "values": [[ago(2), "second, password=hunter2hunter2"]]},
    ]}}))
}
