//! The tools for pods, workloads and nodes.

mod action;
mod allowance;
mod api;
mod digest;
mod edit;
mod exec;
mod json;
mod owner;
mod permissions;
mod preview;
mod read;
mod readiness;
mod variable;
mod workload;

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use kube::Client;
use tokio::time::timeout;

use self::{
    api::{Api, Failure},
    edit::Mode,
    json::Fields,
    readiness::Readiness,
    workload::Workload,
};
use super::{Job, Lookup, Purpose, Watch, capture::Capture};
use crate::{
    alert::{Kind, Object},
    catalog::{Operation, Plan, config::Cluster},
    policy::Policy,
    session::Exit,
};

/// Routing waits on this, for every alert behind it too.
const OWNER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long routing does not ask again, after a cluster has failed to answer.
const OWNER_RESPITE: Duration = Duration::from_secs(30);
/// So that a storm from one Deployment costs one lookup.
const OWNER_MEMORY: Duration = Duration::from_secs(60);
const PREPARE_TIMEOUT: Duration = Duration::from_secs(30);
/// A kubeconfig is read again this often, so that a renewed token needs no restart.
const CLIENT_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct PodChoice {
    pub name: String,
    pub ready: bool,
    pub containers: Vec<String>,
}

#[derive(Default)]
pub struct Clusters {
    clients: Mutex<HashMap<String, (Client, Instant)>>,
    /// The Deployments that lately turned out to own a pod which is named after them.
    confirmed: Mutex<HashMap<Object, Instant>>,
    last_failures: Mutex<HashMap<String, Instant>>,
}

impl Clusters {
    async fn client(&self, cluster: &Cluster) -> Result<Client, Failure> {
        let clients = || self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let known = clients().get(&cluster.name).filter(|(_, made)| made.elapsed() < CLIENT_LIFETIME).cloned();
        if let Some((client, _)) = known {
            return Ok(client);
        }
        let client = api::connect(cluster).await?;
        clients().insert(cluster.name.clone(), (client.clone(), Instant::now()));
        Ok(client)
    }

    pub(super) async fn run(
        &self,
        target: &Object,
        cluster: &Cluster,
        policy: &Policy,
        job: &Job<'_>,
        [stdout, stderr]: [&mut Capture<'_>; 2],
    ) -> Exit {
        let work = async {
            let api = &Api { client: &self.client(cluster).await?, cluster, namespace: &target.namespace };
            let (lines, status) = match job.operation {
                Operation::Exec(exec) => {
                    return exec::run(
                        api,
                        &exec::pin(api, target, exec, policy, job.purpose).await?,
                        job,
                        [stdout, stderr],
                    )
                    .await;
                }
                Operation::Logs(logs) => {
                    stderr.push(read::logs(api, target, logs, stdout).await?.as_bytes());
                    return Ok(Exit::Status(0));
                }
                Operation::Get(get) => (read::get(api, target, get).await?, 0),
                Operation::Edit(edit) => {
                    edit::apply(api, edit, Mode::Real).await?;
                    edit::evict_stuck(api, edit).await.map_or_else(
                        |failure| (vec![format!("it was edited, but a stuck pod was not evicted: {failure}")], 1),
                        |lines| (lines, 0),
                    )
                }
                Operation::Evict { pod, uid } => {
                    edit::evict(api, pod, uid, Mode::Real).await.map(|()| (Vec::new(), 0))?
                }
                Operation::Ready { object, without, edited } => {
                    let workload = Workload::load(api, object).await?;
                    if job.watch != Watch::Before && !edited.iter().all(|field| edit::stands(field, &workload.object)) {
                        return Err(Failure::Refused(format!("someone else has changed {object} since")));
                    }
                    let lingers = workload.pods.iter().any(|pod| Some(pod.uid()) == without.as_deref());
                    match readiness::of(&workload, job.watch) {
                        Readiness::Unclear(why) => return Ok(Exit::Lost(why)),
                        Readiness::Short(why) => (vec![why], 1),
                        // Before an eviction the pod is always there, which says nothing of the alert.
                        Readiness::Ready if lingers && job.watch != Watch::Before => {
                            (vec!["the pod is still there".into()], 1)
                        }
                        Readiness::Ready => (vec![format!("{object} is ready")], 0),
                    }
                }
                Operation::Action(_) | Operation::Shell(_) | Operation::Query(_) | Operation::Mcp(_) => {
                    return Err(Failure::Refused("it has not been prepared for this cluster".into()));
                }
            };
            stdout.push(lines.join("\n").as_bytes());
            Ok(Exit::Status(status))
        };
        let is_a_look = matches!(job.operation, Operation::Get(_) | Operation::Logs(_) | Operation::Ready { .. });
        match timeout(job.timeout.0, work).await {
            Err(_) if is_a_look => silent(cluster).into(),
            Err(_) => Exit::TimedOut(job.timeout),
            Ok(Ok(exit)) => exit,
            // To a read, that something is not there is an answer.
            Ok(Err(Failure::NotFound(what))) if is_a_look => {
                stderr.push(format!("not found: {what}").as_bytes());
                Exit::Status(1)
            }
            Ok(Err(failure)) => failure.into(),
        }
    }

    /// The plan with its actions tried on the server, and its commands tied to one pod.
    pub(super) async fn prepare(
        &self,
        target: &Object,
        cluster: &Cluster,
        policy: &Policy,
        draft: &Plan,
    ) -> Result<Plan, Failure> {
        in_time(cluster, async {
            let api = &Api { client: &self.client(cluster).await?, cluster, namespace: &target.namespace };
            let exec = match &draft.command {
                Operation::Action(action) => return action::prepare(api, target, action, draft).await,
                Operation::Exec(exec) => exec::pin(api, target, exec, policy, Purpose::Change).await?,
                _ => {
                    return Err(Failure::Refused(
                        "a change in a cluster is a `kubernetes_action` or a `pod_execute`".into(),
                    ));
                }
            };
            let command = Operation::Exec(exec);
            let in_that_pod = |step: &Option<Operation>| match step {
                Some(Operation::Exec(own)) if own.pod.is_none() => Some(command.alongside(own.command.clone())),
                other => other.clone(),
            };
            Ok(Plan::new(command.clone(), in_that_pod(&draft.verify), in_that_pod(&draft.undo), draft.settle))
        })
        .await
    }

    /// Whether an edit or eviction could still be made as it was approved. The exit says why not.
    pub(super) async fn rehearse(
        &self,
        target: &Object,
        cluster: &Cluster,
        policy: &Policy,
        operation: &Operation,
    ) -> Result<(), Exit> {
        let rehearsal = async {
            let api = &Api { client: &self.client(cluster).await?, cluster, namespace: &target.namespace };
            match operation {
                Operation::Edit(edit) => edit::apply(api, edit, Mode::DryRun).await,
                Operation::Evict { pod, uid } => edit::evict(api, pod, uid, Mode::DryRun).await,
                Operation::Exec(exec) => exec::pin(api, target, exec, policy, Purpose::Change).await.map(drop),
                _ => Ok(()),
            }
        };
        in_time(cluster, rehearsal).await.map_err(|failure| edit::never_made(failure).into())
    }

    /// A pod counts as its workload. While the cluster does not answer, the pod's name has to do.
    pub async fn owner(&self, pod: &Object, cluster: &Cluster, lookup: Lookup) -> Object {
        let failures = || self.last_failures.lock().unwrap_or_else(PoisonError::into_inner);
        if pod.kind != Kind::Pod {
            return pod.clone();
        }
        let (likely, confirmed) =
            (owner::likely_deployment(pod), || self.confirmed.lock().unwrap_or_else(PoisonError::into_inner));
        confirmed().retain(|_, at| at.elapsed() < OWNER_MEMORY);
        let is_known =
            likely.as_ref().is_some_and(|likely| lookup == Lookup::Hurried || confirmed().contains_key(likely));
        let worth_asking =
            !is_known && failures().get(&cluster.name).is_none_or(|failed| failed.elapsed() > OWNER_RESPITE);
        if worth_asking {
            let lookup = async {
                owner::of(&Api { client: &self.client(cluster).await?, cluster, namespace: &pod.namespace }, pod).await
            };
            match timeout(OWNER_TIMEOUT, lookup).await {
                Ok(Ok(owner)) => {
                    confirmed().extend(likely.filter(|likely| *likely == owner).map(|likely| (likely, Instant::now())));
                    return owner;
                }
                Ok(Err(_)) => {}
                Err(_) => drop(failures().insert(cluster.name.clone(), Instant::now())),
            }
        }
        likely.unwrap_or_else(|| pod.clone())
    }

    /// Those that could be given a task. The error is not yet redacted.
    pub async fn pods(&self, cluster: &Cluster, namespace: &str) -> Result<Vec<PodChoice>, String> {
        let listing =
            async { Api { client: &self.client(cluster).await?, cluster, namespace }.list(api::PODS, &[]).await };
        let pods = timeout(PREPARE_TIMEOUT, listing).await.map_err(|_| "the cluster did not answer in time")?;
        let choice = |pod: &serde_json::Value| PodChoice {
            name: pod.name().into(),
            ready: workload::is_ready(pod),
            containers: pod.items("/spec/containers").iter().map(|spec| spec.text("/name").into()).collect(),
        };
        Ok(pods.map_err(|failure| failure.to_string())?.iter().map(choice).collect())
    }

    pub async fn missing_permissions(&self, cluster: &Cluster) -> Result<permissions::Missing, String> {
        let reviews =
            async { permissions::missing(&Api { client: &self.client(cluster).await?, cluster, namespace: "" }).await };
        in_time(cluster, reviews).await.map_err(|failure| failure.to_string())
    }
}

async fn in_time<T>(cluster: &Cluster, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(PREPARE_TIMEOUT, work).await.unwrap_or_else(|_| Err(silent(cluster)))
}

fn silent(cluster: &Cluster) -> Failure {
    Failure::Closed(format!("The API server of {} did not answer in time. Check its health.", cluster.name))
}
