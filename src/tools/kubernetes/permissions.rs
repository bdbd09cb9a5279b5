//! Asks a cluster which of the permissions that stanch needs it lacks.

use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use indexmap::IndexMap;
use serde_json::json;

use super::api::{Api, DAEMON_SETS, DEPLOYMENTS, Failure, NODES, PODS, READABLE, Resource, STATEFUL_SETS};

/// What one role would grant in one namespace, or across the cluster.
#[derive(PartialEq, Eq, Hash)]
pub struct Binding {
    pub role: &'static str,
    pub namespace: Option<String>,
}

/// For each binding of a role in `deploy/kubernetes/`, the permissions that are missing, each as "VERB RESOURCE".
pub type Missing = IndexMap<Binding, Vec<String>>;

pub async fn missing(api: &Api<'_>) -> Result<Missing, Failure> {
    let cluster = api.cluster;
    let reads = READABLE
        .into_iter()
        .flat_map(|resource| [("get", resource, ""), ("list", resource, "")])
        .chain([("get", PODS, "log")]);
    let edits = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS].map(|resource| ("update", resource, ""));
    let changes =
        edits.into_iter().chain([("get", PODS, "exec"), ("create", PODS, "exec"), ("create", PODS, "eviction")]);
    let needs = (reads.map(|need| (need, if need.1 == NODES { "stanch-read-nodes" } else { "stanch-read" })))
        .chain(changes.filter(|_| cluster.changes).map(|need| (need, "stanch-change")))
        .chain((cluster.changes && cluster.change_nodes).then_some((("update", NODES, ""), "stanch-change-nodes")));
    let mut reviews = Vec::new();
    for ((verb, resource, part), role) in needs {
        let namespaces =
            if resource == NODES { vec![""] } else { cluster.namespaces.iter().map(String::as_str).collect() };
        reviews.extend(namespaces.into_iter().map(|namespace| review(api, verb, resource, part, namespace, role)));
    }
    let mut missing = Missing::new();
    for (binding, what) in stream::iter(reviews).buffered(8).try_collect::<Vec<_>>().await?.into_iter().flatten() {
        missing.entry(binding).or_default().push(what);
    }
    Ok(missing)
}

async fn review(
    api: &Api<'_>,
    verb: &str,
    resource: Resource,
    part: &str,
    namespace: &str,
    role: &'static str,
) -> Result<Option<(Binding, String)>, Failure> {
    let attributes = json!({"verb": verb, "group": resource.group, "resource": resource.plural, "subresource": part, "namespace": namespace});
    let question = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
    let answer =
        api.send(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &[], &question).await?;
    let binding = Binding { role, namespace: (!namespace.is_empty()).then(|| namespace.into()) };
    let what = format!("{verb} {}", format!("{}/{part}", resource.plural).trim_end_matches('/'));
    Ok((answer["status"]["allowed"] != true).then_some((binding, what)))
}
