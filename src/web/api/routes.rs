//! Every route of the API, once. The router and the OpenAPI document are both made from this list.

use std::sync::Arc;

use axum::{Json, Router, http::Method};
use serde_json::{Map, Value};

use super::{
    Approval, Done, List, ListQuery, Rejection, SessionDetail, alerts, approvals,
    control::{self, PauseRequest, ResumeRequest},
    inventory::{self, Inventory, Me, Wanted},
    memory::{self, MemoryFilter, NewFact, NewText, Remembered},
    noise::{self, SilenceRequest, StartRequest},
    openapi::{self, Route},
    overview::{self, Now, Span},
    rules::{self, RuleSummary, Trial},
    sessions::{self, AtPause, FollowUp, TaskRequest},
};
use crate::{
    catalog::Role::{Admin, Approver, Operator},
    engine::Started,
    evolver::Offer,
    session::{Silence, Steer, Teaching},
    store::{
        self, Output,
        alerts::AlertRecord,
        audit,
        index::{self, Summary},
        overview::Trends,
        pauses::Pause,
        storms::Overview,
    },
    tools::PodChoice,
    web::{App, auth::Person, timeline::Frame},
};

pub(in crate::web) fn router() -> Router<Arc<App>> {
    all().into_iter().fold(Router::new(), |router, route| router.route(route.path, route.handler))
}

#[rustfmt::skip]
fn all() -> Vec<Route> {
    let (get, post) = (Method::GET, Method::POST);
    vec![
        Route::new::<Me, _>(&get, "/api/me", inventory::me, "Who the token is for"),
        Route::new::<Now, _>(&get, "/api/now", overview::now, "What waits, runs, needs a person, and keeps coming back"),
        Route::new::<Trends, _>(&get, "/api/trends", overview::trends, "Outcomes, times, noisy alerts and tokens")
            .query::<Span>(),

        Route::new::<List<AlertRecord>, _>(&get, "/api/alerts", alerts::list, "Alerts, each with its session or reason")
            .query::<ListQuery>().query::<store::alerts::Filter>(),
        Route::new::<AlertRecord, _>(&get, "/api/alerts/find", alerts::find,
            "The latest alert that has the labels given as parameters, such as ?alertname=DiskFull"),
        Route::new::<List<RuleSummary>, _>(&get, "/api/rules", rules::list, "The rules, in the order in which they are tried"),
        Route::new::<List<Map<String, Value>>, _>(&post, "/api/route", rules::route, "Where an alert would go. It stores nothing")
            .body::<Trial>(),

        Route::new::<List<Summary>, _>(&get, "/api/sessions", sessions::list, "Sessions")
            .query::<ListQuery>().query::<index::Filter>(),
        Route::new::<Summary, _>(&post, "/api/sessions", sessions::start, "Start a task")
            .body::<TaskRequest>().role(Operator),
        Route::new::<SessionDetail, _>(&get, "/api/sessions/{id}", sessions::one, "A session, with its journal"),
        Route::new::<Done, _>(&Method::DELETE, "/api/sessions/{id}", sessions::delete,
            "Delete a finished session's conversation and output. The audit keeps its changes")
            .role(Admin),
        Route::new::<Vec<Frame>, _>(&get, "/api/sessions/{id}/timeline", sessions::timeline, "Its frames, as the WebSocket sends them"),
        Route::new::<String, _>(&get, "/api/sessions/{id}/markdown", sessions::export, "It, for a post-mortem")
            .gives("text/markdown"),
        Route::new::<String, _>(&get, "/api/sessions/{id}/charts/{number}", sessions::chart, "One of its charts, from 0")
            .gives("image/png"),
        Route::new::<Output, _>(&get, "/api/outputs/{key}", sessions::output, "All that was kept of a step's output"),
        Route::new::<Summary, _>(&post, "/api/sessions/{id}/continue", sessions::follow_up, "Ask a follow-up")
            .body::<FollowUp>().role(Operator),
        Route::new::<Summary, _>(&post, "/api/sessions/{id}/plan", sessions::steer, "Answer a plan that waits. It approves no change")
            .query::<AtPause>().body::<Steer>().role(Operator),
        Route::new::<Summary, _>(&post, "/api/sessions/{id}/cancel", sessions::cancel, "Cancel it. A running change is not interrupted")
            .role(Operator),
        Route::new::<Silence, _>(&post, "/api/sessions/{id}/silence", noise::silence, "Silence its alerts")
            .body::<SilenceRequest>().role(Operator),
        Route::new::<Done, _>(&post, "/api/sessions/{id}/unsilence", noise::unsilence, "Lift a silence that stanch keeps")
            .role(Operator),

        Route::new::<Summary, _>(&post, "/api/sessions/{id}/teach", memory::teach, "Call its diagnosis right or wrong, or give a fact about its target")
            .body::<Teaching>().role(Operator),
        Route::new::<Summary, _>(&post, "/api/sessions/{id}/investigate", memory::investigate, "Have the model look, in place of a fix from memory")
            .role(Operator),

        Route::new::<List<Remembered>, _>(&get, "/api/memory", memory::list, "What has been learned")
            .query::<ListQuery>().query::<MemoryFilter>(),
        Route::new::<Remembered, _>(&post, "/api/memory", memory::add, "Add a fact")
            .body::<NewFact>().role(Operator),
        Route::new::<String, _>(&get, "/api/memory/markdown", memory::export, "All of it, as a document")
            .query::<MemoryFilter>().gives("text/markdown"),
        Route::new::<Remembered, _>(&get, "/api/memory/{id}", memory::one, "One memory. The start of its id will do"),
        Route::new::<Remembered, _>(&Method::DELETE, "/api/memory/{id}", memory::forget, "Forget it")
            .role(Operator),
        Route::new::<Remembered, _>(&post, "/api/memory/{id}/correct", memory::correct, "Put a person's words in its place")
            .body::<NewText>().role(Operator),
        Route::new::<Offer, _>(&get, "/api/memory/{id}/offer", memory::offer, "The playbook and rule that a procedure has earned"),

        Route::new::<List<Approval>, _>(&get, "/api/approvals", approvals::list, "The changes that wait for a decision")
            .query::<ListQuery>(),
        Route::new::<Approval, _>(&post, "/api/approvals/{id}/approve", approvals::approve, "Approve a change")
            .role(Approver),
        Route::new::<Approval, _>(&post, "/api/approvals/{id}/reject", approvals::reject, "Reject a change")
            .body::<Rejection>().role(Approver),

        Route::new::<List<Overview>, _>(&get, "/api/storms", noise::storms, "The storms that hold alerts back"),
        Route::new::<Started, _>(&post, "/api/storms/start", noise::start, "Work on a target that a storm holds back")
            .body::<StartRequest>().role(Operator),
        Route::new::<List<Pause>, _>(&get, "/api/pauses", control::pauses, "The pauses in force"),
        Route::new::<Pause, _>(&post, "/api/pause", control::pause, "Stop changes")
            .body::<PauseRequest>().role(Operator),
        Route::new::<Pause, _>(&post, "/api/resume", control::resume, "Lift a pause")
            .body::<ResumeRequest>().role(Approver),
        Route::new::<List<audit::Record>, _>(&get, "/api/audit", control::audit, "Who asked, who approved, and what ran where")
            .query::<ListQuery>().query::<audit::Filter>(),

        Route::new::<Inventory, _>(&get, "/api/inventory", inventory::list, "The hosts and namespaces that a task can be for"),
        Route::new::<Done, _>(&get, "/api/inventory/check", inventory::check, "Whether a task could start on a target, or why not")
            .query::<Wanted>().role(Operator),
        Route::new::<List<PodChoice>, _>(&get, "/api/inventory/{cluster}/{namespace}/pods", inventory::pods, "A namespace's pods")
            .role(Operator),
        Route::new::<Map<String, Value>, _>(&get, "/api/openapi.json", document, "This document"),
    ]
}

async fn document(_: Person) -> Json<Value> {
    Json(openapi::document(&all()))
}
