//! Who someone is, and what they can give a task on.

use std::collections::BTreeSet;

use axum::{Json, extract::State, http::StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Done, Id, List, Params};
use crate::{
    alert::{HostName, Target},
    catalog::Role,
    tools::PodChoice,
    web::{ApiError, Shared, auth::Person},
};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub name: String,
    role: Role,
    /// Whether they may see only some hosts and namespaces.
    confined: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// Those that the config or its `known_hosts` names, and those of recent sessions.
    pub hosts: BTreeSet<String>,
    /// The config's globs and ranges. A confined person is shown none.
    pub patterns: Vec<String>,
    pub clusters: Vec<ClusterChoice>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClusterChoice {
    pub name: String,
    pub namespaces: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wanted {
    target: Target,
}

impl Inventory {
    /// If there is nothing else that a task could be for.
    pub fn only_host(&self) -> Option<&str> {
        let is_alone = self.hosts.len() == 1 && self.patterns.is_empty() && self.clusters.is_empty();
        self.hosts.first().filter(|_| is_alone).map(String::as_str)
    }
}

pub(super) async fn check(
    State(app): Shared,
    person: Person,
    Params(Wanted { target }): Params<Wanted>,
) -> Answer<Done> {
    app.engine.require_workable(person.name(), &target).await?;
    Ok(Json(Done {}))
}

pub(super) async fn me(person: Person) -> Json<Me> {
    Json(Me { name: person.name().into(), role: person.role, confined: person.is_confined() })
}

pub(in crate::web) async fn list(State(app): Shared, person: Person) -> Answer<Inventory> {
    let config = &person.catalog.config;
    let patterns =
        config.hosts.iter().flat_map(|host| &host.patterns).filter(|pattern| HostName::new(pattern).is_none());
    let clusters = config.clusters.iter().map(|cluster| {
        let seen = cluster.namespaces.iter().filter(|name| config.sees_namespace(person.name(), &cluster.name, name));
        ClusterChoice { name: cluster.name.clone(), namespaces: seen.cloned().collect() }
    });
    Ok(Json(Inventory {
        hosts: app.engine.hosts_of(person.name()).await?,
        patterns: patterns.filter(|_| !person.is_confined()).cloned().collect(),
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
