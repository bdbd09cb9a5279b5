//! Who someone is, and what they can give a task on.

use std::collections::BTreeSet;

use axum::{Json, extract::State, http::StatusCode};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Id, List};
use crate::{
    alert::{HostName, Target},
    catalog::Role,
    store::{Page, index},
    tools::PodChoice,
    web::{ApiError, Shared, auth::Person},
};

const RECENT_SESSIONS: usize = 500;

#[derive(Serialize, JsonSchema)]
pub struct Me {
    name: String,
    role: Role,
    /// Whether they may see only some hosts and namespaces.
    confined: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Inventory {
    /// Those that the config names, and those of recent sessions.
    pub hosts: BTreeSet<String>,
    /// The config's globs and ranges. A confined person is shown none.
    pub patterns: Vec<String>,
    pub clusters: Vec<ClusterChoice>,
}

#[derive(Serialize, JsonSchema)]
pub struct ClusterChoice {
    pub name: String,
    pub namespaces: Vec<String>,
}

pub(super) async fn me(person: Person) -> Json<Me> {
    Json(Me { name: person.name().into(), role: person.role, confined: person.is_confined() })
}

pub(in crate::web) async fn list(State(app): Shared, person: Person) -> Answer<Inventory> {
    let (config, page) = (&person.catalog.config, Page { after: None, descending: true, limit: RECENT_SESSIONS });
    let (names, patterns): (Vec<_>, Vec<_>) =
        config.hosts.iter().flat_map(|host| &host.patterns).partition(|pattern| HostName::new(pattern).is_some());
    let recent = index::list(&*app.engine.store, &index::Filter::default(), None, &page).await?.items;
    let hosts = (names.into_iter().filter_map(|name| HostName::new(name)).map(Target::Host))
        .chain(recent.into_iter().map(|(_, summary)| summary.target))
        .filter(|target| person.sees(target) && person.catalog.site(target).is_ok());
    let clusters = config.clusters.iter().map(|cluster| {
        let seen = cluster.namespaces.iter().filter(|name| config.sees_namespace(person.name(), &cluster.name, name));
        ClusterChoice { name: cluster.name.clone(), namespaces: seen.cloned().collect() }
    });
    Ok(Json(Inventory {
        hosts: hosts.filter_map(|target| target.host().map(ToString::to_string)).collect(),
        patterns: patterns.into_iter().filter(|_| !person.is_confined()).cloned().collect(),
        clusters: clusters.filter(|cluster| !cluster.namespaces.is_empty()).collect(),
    }))
}

pub(super) async fn pods(
    State(app): Shared,
    person: Person,
    Id((name, namespace)): Id<(String, String)>,
) -> Answer<List<PodChoice>> {
    app.engine.require(person.name(), Role::Operator, "list pods").await?;
    let loaded = app.engine.in_force.get();
    let config = &loaded.catalog.config;
    let cluster = config.cluster(Some(&name)).ok().filter(|cluster| {
        cluster.namespaces.contains(&namespace) && config.sees_namespace(person.name(), &name, &namespace)
    });
    let cluster = cluster.ok_or_else(|| ApiError::not_found("that namespace is not in the inventory"))?;
    let pods = loaded.tools.clusters.pods(cluster, &namespace).await;
    Ok(Json(List::whole(
        pods.map_err(|why| ApiError::new(StatusCode::BAD_GATEWAY, loaded.catalog.redactor.redact(&why)))?,
    )))
}
