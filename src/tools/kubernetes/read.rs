//! `kubernetes_get` and `pod_logs`.

use futures_util::{AsyncReadExt, future::try_join_all};
use http::Method;
use serde_json::Value;

use super::{
    api::{self, Api, EVENTS, Failure, NODES, PODS, Resource},
    digest,
    json::Fields,
    workload::{Workload, containers, has_just_restarted, is_crashing, is_running, last_failure, sort_by_health},
};
use crate::{
    alert::{Kind, Object},
    catalog::operation::{Get, Logs},
    text,
    tools::capture::Capture,
};

const MAX_LISTED: usize = 60;
const PODS_WITH_EVENTS: usize = 3;
const DEFAULT_TAIL: u32 = 100;
const MAX_TAIL: u32 = 5000;
const MAX_LOG_BYTES: usize = 16 << 20;
/// What the kubelet sends, as if it were the log, when the runtime has already dropped a run.
const LOG_IS_GONE: &[u8] = b"unable to retrieve container logs for ";

pub async fn get(api: &Api<'_>, target: &Object, get: &Get) -> Result<Vec<String>, Failure> {
    let resource = get.kind.as_deref().map_or(Ok(Resource::of(target.kind)), Resource::named)?;
    let name = get.name.as_deref().or((get.kind.is_none() && get.selector.is_none()).then_some(&target.name));
    let Some(name) = name else { return list(api, resource, get.selector.as_deref().unwrap_or_default()).await };
    let kind = Kind::NAMESPACED.into_iter().find(|kind| Resource::of(*kind) == resource);
    // A node's pods are from every listed namespace, so only its own session sees them.
    let kind = kind.or((resource == NODES && target.kind == Kind::Node).then_some(Kind::Node));
    let (mut lines, mut about) = (Vec::new(), vec![name.to_owned()]);
    match kind {
        None => lines.extend(digest::object(resource, &api.get(resource, name).await?)),
        Some(kind) => {
            let workload = Workload::load(api, &target.sibling(kind, name)).await?;
            lines.extend(digest::workload(&workload));
            about.extend(workload.revisions.first().map(|revision| revision.name.clone()));
            about.extend(
                workload
                    .pods
                    .iter()
                    .filter(|_| !matches!(kind, Kind::Pod | Kind::ResourceQuota))
                    .take(PODS_WITH_EVENTS)
                    .map(|pod| pod.name().to_owned()),
            );
        }
    }
    // A node's events are kept in the namespace `default`, which may not be listed.
    if resource != NODES {
        let events = about
            .iter()
            .map(async |name| api.list(EVENTS, &[("fieldSelector", &format!("involvedObject.name={name}"))]).await);
        lines.extend(digest::events(try_join_all(events).await?.concat()));
    }
    Ok(lines)
}

async fn list(api: &Api<'_>, resource: Resource, selector: &str) -> Result<Vec<String>, Failure> {
    let mut objects = api.list(resource, &[("labelSelector", selector)]).await?;
    match resource {
        _ if objects.is_empty() => return Ok(vec![format!("there are no such {}", resource.plural)]),
        EVENTS => return Ok(digest::events(objects)),
        PODS => sort_by_health(&mut objects),
        _ => {}
    }
    let more = (objects.len() > MAX_LISTED)
        .then(|| format!("and at least {} more; narrow it with a selector", objects.len() - MAX_LISTED));
    Ok(objects.iter().take(MAX_LISTED).map(|object| digest::headline(resource, object)).chain(more).collect())
}

/// The container that is named, or else the least healthy of those that are `suitable`; and its status.
pub fn container<'p>(
    pod: &'p Value,
    name: Option<&str>,
    suitable: impl Fn(&Value) -> bool,
) -> Result<(&'p str, &'p Value), Failure> {
    let specs = pod.items("/spec/containers").iter().chain(pod.items("/spec/initContainers"));
    let all = specs.map(|spec| {
        (spec.text("/name"), containers(pod).find(|status| status["name"] == spec["name"]).unwrap_or(&Value::Null))
    });
    let found = match name {
        Some(name) => all.clone().find(|(known, _)| *known == name),
        None => all.clone().min_by_key(|(_, status)| {
            let is_well = status["ready"] == true || status.at("/state/terminated/exitCode") == 0;
            (!suitable(status), !is_crashing(status), is_well)
        }),
    };
    found.ok_or_else(|| {
        let name = text::clip(name.unwrap_or_default(), 80);
        Failure::NotFound(format!(
            "pod/{} has no container `{name}`; {}",
            pod.name(),
            text::suggest(&name, all.map(|(known, _)| known))
        ))
    })
}

/// Returns which log it was.
pub async fn logs(api: &Api<'_>, target: &Object, logs: &Logs, out: &mut Capture<'_>) -> Result<String, Failure> {
    let has_run = |status: &Value| status.at("/state/waiting").is_null() || last_failure(status).is_some();
    let pod = match &logs.pod {
        Some(name) => api.get(PODS, name).await?,
        None if target.kind == Kind::Node => {
            return Err(Failure::Refused("a node's session reads no pod's log".into()));
        }
        None => Workload::load(api, target).await?.pod(None, |pod| containers(pod).any(has_run))?.clone(),
    };
    let (name, status) = container(&pod, logs.container.as_deref(), has_run)?;
    if status.is_null() || !has_run(status) {
        return Err(Failure::NotFound(format!(
            "the container {name} of pod/{} has never started, so it has no log",
            pod.name()
        )));
    }
    // While a container waits to restart, its current log already is the one that ended.
    let just_restarted = is_running(status) && has_just_restarted(status);
    // The runtime keeps one ended run. If that is not the one asked for, a container has just stopped, and it is the other.
    let wanted = logs.previous.unwrap_or(just_restarted);
    for previous in [wanted, !wanted] {
        if copy_log(api, pod.name(), name, previous, logs, out).await? {
            return Ok(format!(
                "(from pod/{}, container {name}{})",
                pod.name(),
                if previous { ", before its last restart" } else { "" }
            ));
        }
    }
    Err(Failure::NotFound(format!("the node no longer has the log of {name} in pod/{}", pod.name())))
}

/// False, with nothing copied, if the node no longer has it.
async fn copy_log(
    api: &Api<'_>,
    pod: &str,
    container: &str,
    previous: bool,
    logs: &Logs,
    out: &mut Capture<'_>,
) -> Result<bool, Failure> {
    let (tail, since) = (
        logs.tail.unwrap_or(DEFAULT_TAIL).clamp(1, MAX_TAIL).to_string(),
        logs.since.map(|since| since.0.as_secs().max(1).to_string()),
    );
    let limit = MAX_LOG_BYTES.to_string();
    let mut query = vec![
        ("container", container),
        ("previous", if previous { "true" } else { "false" }),
        ("tailLines", &tail),
        ("limitBytes", &limit),
    ];
    query.extend(since.as_deref().map(|since| ("sinceSeconds", since)));
    let request = api::request(Method::GET, &format!("{}/log", api.path(PODS, Some(pod))?), &query, &Value::Null)?;
    let stream = api.client.request_stream(request).await.map_err(|error| api.explain(&error, false))?;
    let (mut stream, mut buffer, mut is_first) = (std::pin::pin!(stream), vec![0; 64 << 10], true);
    loop {
        match stream.read(&mut buffer).await {
            Ok(0) => return Ok(true),
            Ok(length) if is_first && buffer[..length].starts_with(LOG_IS_GONE) => return Ok(false),
            Ok(length) => out.push(&buffer[..length]),
            Err(error) => return Err(Failure::NoAnswer(format!("the log broke off: {error}"))),
        }
        is_first = false;
    }
}
