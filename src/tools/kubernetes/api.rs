//! Requests to one cluster's API server, and what to tell a person when they fail.

use std::time::Duration;

use http::{Method, Request};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::Value;

use crate::{
    alert::{Kind, is_object_name},
    catalog::config::Cluster,
    session::Exit,
    text,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PAGE: &str = "500";
const MAX_LIST: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub group: &'static str,
    pub plural: &'static str,
    short: &'static str,
}

const fn resource(group: &'static str, plural: &'static str, short: &'static str) -> Resource {
    Resource { group, plural, short }
}

pub const PODS: Resource = resource("", "pods", "po");
pub const EVENTS: Resource = resource("", "events", "ev");
pub const NODES: Resource = resource("", "nodes", "no");
pub const CLAIMS: Resource = resource("", "persistentvolumeclaims", "pvc");
pub const DEPLOYMENTS: Resource = resource("apps", "deployments", "deploy");
pub const STATEFUL_SETS: Resource = resource("apps", "statefulsets", "sts");
pub const DAEMON_SETS: Resource = resource("apps", "daemonsets", "ds");
pub const REPLICA_SETS: Resource = resource("apps", "replicasets", "rs");
pub const REVISIONS: Resource = resource("apps", "controllerrevisions", "controllerrevision");
pub const JOBS: Resource = resource("batch", "jobs", "job");
pub const AUTOSCALERS: Resource = resource("autoscaling", "horizontalpodautoscalers", "hpa");
const QUOTAS: Resource = resource("", "resourcequotas", "quota");

/// All that stanch reads. Secrets and ConfigMaps are not among them.
pub const READABLE: [Resource; 15] = [
    PODS,
    EVENTS,
    NODES,
    CLAIMS,
    DEPLOYMENTS,
    STATEFUL_SETS,
    DAEMON_SETS,
    REPLICA_SETS,
    REVISIONS,
    JOBS,
    AUTOSCALERS,
    resource("", "services", "svc"),
    QUOTAS,
    resource("batch", "cronjobs", "cj"),
    resource("policy", "poddisruptionbudgets", "pdb"),
];

impl Resource {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Pod => PODS,
            Kind::Deployment => DEPLOYMENTS,
            Kind::StatefulSet => STATEFUL_SETS,
            Kind::DaemonSet => DAEMON_SETS,
            Kind::Job => JOBS,
            Kind::PersistentVolumeClaim => CLAIMS,
            Kind::HorizontalPodAutoscaler => AUTOSCALERS,
            Kind::ResourceQuota => QUOTAS,
            Kind::Node => NODES,
        }
    }

    pub fn named(name: &str) -> Result<Self, Failure> {
        let name = name.to_lowercase();
        READABLE
            .into_iter()
            .find(|known| [known.plural, known.singular(), known.short].contains(&name.as_str()))
            .ok_or_else(|| {
                Failure::Refused(format!(
                    "stanch does not read `{}`; it reads {}",
                    text::clip(&name, 60),
                    READABLE.map(|known| known.plural).join(", ")
                ))
            })
    }

    pub fn singular(self) -> &'static str {
        self.plural.trim_end_matches('s')
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotFound(String),
    #[error("it was changed at the same moment")]
    Conflict,
    /// stanch or the server said no, and nothing happened.
    #[error("{0}")]
    Refused(String),
    /// There is no way in: no connection, or no permission.
    #[error("{0}")]
    Closed(String),
    /// The request may have been carried out.
    #[error("{0}")]
    NoAnswer(String),
}

impl From<Failure> for Exit {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Closed(advice) => Self::Unreachable(advice),
            Failure::NoAnswer(why) => Self::Lost(why),
            Failure::NotFound(_) | Failure::Conflict | Failure::Refused(_) => Self::Refused(failure.to_string()),
        }
    }
}

pub async fn connect(cluster: &Cluster) -> Result<Client, Failure> {
    let config = match &cluster.kubeconfig {
        Some(file) => {
            let options = KubeConfigOptions { context: cluster.context.clone(), ..KubeConfigOptions::default() };
            // The reader's own error can quote the file, and with it a token.
            match Kubeconfig::read_from(file) {
                Ok(kubeconfig) => {
                    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| error.to_string())
                }
                Err(_) => Err(format!("{} cannot be read as a kubeconfig", file.display())),
            }
        }
        None => Config::incluster().map_err(|error| error.to_string()),
    };
    // A request that is sent again by itself could make a change twice.
    let client = config.and_then(|mut config| {
        (config.connect_timeout, config.default_retry) = (Some(CONNECT_TIMEOUT), false);
        Client::try_from(config).map_err(|error| error.to_string())
    });
    client.map_err(|why| {
        Failure::Closed(format!(
            "Cannot sign in to the cluster {} ({why}). Check its `kubeconfig` and `context`.",
            cluster.name
        ))
    })
}

/// Bound to one namespace, so that no call can reach another.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub client: &'a Client,
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
}

impl Api<'_> {
    pub fn path(&self, resource: Resource, name: Option<&str>) -> Result<String, Failure> {
        if let Some(name) = name.filter(|name| !is_object_name(name)) {
            return Err(Failure::Refused(format!("`{}` is not the name of an object", text::clip(name, 80))));
        }
        let root = match resource.group {
            "" => "/api/v1".into(),
            "autoscaling" => "/apis/autoscaling/v2".into(),
            group => format!("/apis/{group}/v1"),
        };
        let scope = match resource {
            NODES => String::new(),
            _ if self.cluster.namespaces.iter().any(|listed| listed == self.namespace) => {
                format!("/namespaces/{}", self.namespace)
            }
            _ => {
                return Err(Failure::Refused(format!(
                    "a node's session reads only nodes, and not {}",
                    resource.plural
                )));
            }
        };
        Ok(format!("{root}{scope}/{}{}", resource.plural, name.map(|name| format!("/{name}")).unwrap_or_default()))
    }

    pub async fn get(&self, resource: Resource, name: &str) -> Result<Value, Failure> {
        self.send(Method::GET, &self.path(resource, Some(name))?, &[], &Value::Null).await
    }

    pub async fn find(&self, resource: Resource, name: &str) -> Result<Option<Value>, Failure> {
        match self.get(resource, name).await {
            Err(Failure::NotFound(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn list(&self, resource: Resource, query: &[(&str, &str)]) -> Result<Vec<Value>, Failure> {
        let (path, mut items, mut from) = (self.path(resource, None)?, Vec::new(), String::new());
        while items.len() < MAX_LIST {
            let query = [query, &[("limit", PAGE), ("continue", &from)]].concat();
            let mut page = self.send(Method::GET, &path, &query, &Value::Null).await?;
            for mut item in page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
            {
                // Half of an object's size, and of no use here.
                item.pointer_mut("/metadata/managedFields").map(Value::take);
                items.push(item);
            }
            match page.pointer("/metadata/continue").and_then(Value::as_str) {
                None | Some("") => return Ok(items),
                Some(next) => from = next.into(),
            }
        }
        Err(Failure::Refused(format!("there are more than {MAX_LIST} such {}", resource.plural)))
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: &Value,
    ) -> Result<Value, Failure> {
        let writes = method != Method::GET;
        self.client.request(request(method, path, query, body)?).await.map_err(|error| self.explain(&error, writes))
    }

    pub fn explain(&self, error: &kube::Error, writes: bool) -> Failure {
        let cluster = &self.cluster.name;
        let kube::Error::Api(status) = error else {
            let cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
                .last()
                .map(ToString::to_string);
            let advice = format!(
                "The API server of {cluster} gave no answer ({}). Check that it is up, and that stanch may reach it.",
                cause.unwrap_or_default()
            );
            let never_sent = error.to_string().contains("(Connect)");
            return if writes && !never_sent { Failure::NoAnswer(advice) } else { Failure::Closed(advice) };
        };
        let said = text::first_words(&status.message);
        match status.code {
            401 => Failure::Closed(format!(
                "The cluster {cluster} does not accept stanch's credentials. Renew those in its `kubeconfig`."
            )),
            403 if said.contains(" cannot ") => {
                Failure::Closed(format!("In {cluster}, {said}. `stanch check --live` names each missing permission."))
            }
            404 => Failure::NotFound(format!("in {cluster}, {said}")),
            409 => Failure::Conflict,
            500.. if writes => Failure::NoAnswer(format!("the API server of {cluster} failed: {said}")),
            500.. => Failure::Closed(format!("The API server of {cluster} failed ({said}). Check its health.")),
            _ => Failure::Refused(format!("{cluster} refused it: {said}")),
        }
    }
}

pub fn request(method: Method, path: &str, query: &[(&str, &str)], body: &Value) -> Result<Request<Vec<u8>>, Failure> {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    let request =
        Request::builder().method(method).uri(format!("{path}?{query}")).header("content-type", "application/json");
    request.body(body).map_err(|error| Failure::Refused(error.to_string()))
}
