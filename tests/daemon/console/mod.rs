//! The console, its REST API and its WebSocket.

mod access;
mod pages;
mod sign_in;
mod socket;
mod tasks;

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::{
    fixture::{CHECK, FIX, broken},
    model::{change, read},
    support::{
        daemon::Stanch,
        model::{Reply, ScriptedModel},
    },
};

/// A daemon whose model reads the state file, proposes the fix, and then answers twice. Otto is an operator.
async fn mending() -> (Stanch, ScriptedModel) {
    let mut stanch = broken();
    let (look, fix) = (read(&stanch.expand("cat $WORK/state")), change(&stanch.expand(FIX), &stanch.expand(CHECK)));
    let model =
        ScriptedModel::turns(vec![look, fix, Reply::text("First answer."), Reply::text("Second answer.")]).await;
    stanch.use_model(&model);
    stanch.config["people"]["otto"] = json!({"role": "operator"});
    (stanch, model)
}

async fn task(stanch: &Stanch, person: &str) -> String {
    let body = json!({"target": "host/localhost", "query": "Mend it."}).to_string();
    let (status, session) = stanch.post_as(&stanch.token(person), "/api/sessions", body).await;
    assert_eq!(status, 200, "{session}");
    session["id"].as_str().unwrap().into()
}

/// It follows no redirect.
fn request(stanch: &Stanch, method: Method, path: &str) -> RequestBuilder {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
    http.build().unwrap().request(method, stanch.url(path))
}

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

pub async fn ask(stanch: &Stanch, person: &str, method: Method, path: &str) -> (u16, String) {
    answer(request(stanch, method, path).bearer_auth(stanch.token(person))).await
}

const PAGES: [&str; 8] = ["/", "/new", "/history", "/alerts", "/memory", "/rules", "/audit", "/trends"];
