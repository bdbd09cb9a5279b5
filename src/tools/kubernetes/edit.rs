//! Makes an edit or an eviction, or tries it on the server without making it.

use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use http::Method;
use serde_json::{Value, json};

use super::{
    api::{Api, Failure, PODS, REPLICA_SETS, REVISIONS, Resource},
    json::Fields,
    readiness::is_observed,
    workload::{Revision, Workload, is_live, is_ready},
};
use crate::{
    alert::{Kind, Object},
    catalog::operation::{Content, Edit, Field},
};

/// Controllers write an object's status all the time. A write that loses to one has certainly not happened.
const MAX_CONFLICTS: usize = 8;

const CONTROLLER_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    DryRun,
    Real,
}

impl Mode {
    fn query(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::DryRun => &[("fieldManager", "stanch"), ("dryRun", "All")],
            Self::Real => &[("fieldManager", "stanch")],
        }
    }
}

pub fn value_at<'v>(object: &'v Value, path: &[String]) -> &'v Value {
    path.iter().fold(object, |value, key| match value.as_array() {
        Some(items) => items.iter().find(|item| item["name"] == *key).unwrap_or(&Value::Null),
        None => &value[key],
    })
}

fn set_at(value: &mut Value, path: &[String], new: Value) -> Option<()> {
    let (key, rest) = path.split_first()?;
    if value.is_null() {
        *value = json!({});
    }
    match value {
        Value::Array(items) => set_at(items.iter_mut().find(|item| item["name"] == *key)?, rest, new),
        Value::Object(fields) if !rest.is_empty() => set_at(fields.entry(key).or_insert(Value::Null), rest, new),
        Value::Object(fields) => {
            if new.is_null() {
                fields.shift_remove(key)
            } else {
                fields.insert(key.clone(), new)
            };
            Some(())
        }
        _ => None,
    }
}

pub fn digest_of(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    hex::encode(&digest(&SHA256, value.to_string().as_bytes()).as_ref()[..12])
}

/// Sends `current` with new contents, and returns the object as the server would have it.
pub async fn write(
    api: &Api<'_>,
    object: &Object,
    current: &Value,
    contents: &[(&[String], &Content)],
    mode: Mode,
) -> Result<Value, Failure> {
    let mut changed = current.clone();
    for (path, content) in contents {
        let value = match content {
            Content::Kept => continue,
            Content::Value(value) => value.clone(),
            Content::TemplateOf(name) => {
                Revision::of(
                    &api.get(if object.kind == Kind::Deployment { REPLICA_SETS } else { REVISIONS }, name).await?,
                )
                .template
            }
        };
        set_at(&mut changed, path, value)
            .ok_or_else(|| Failure::Refused(format!("{object} has no {}", path.join("."))))?;
    }
    // It carries the version that was read, so the server refuses it if anything has been written since.
    api.send(Method::PUT, &api.path(Resource::of(object.kind), Some(&object.name))?, mode.query(), &changed).await
}

/// Refused unless it is still the same object, with the same values, and would end up as the approver saw it.
pub async fn apply(api: &Api<'_>, edit: &Edit, mode: Mode) -> Result<(), Failure> {
    let (object, contents): (_, Vec<_>) =
        (&edit.object, edit.fields.iter().map(|field| (field.path.as_slice(), &field.content)).collect());
    retrying(async || {
        let current = api.get(Resource::of(object.kind), &object.name).await?;
        if current.uid() != edit.uid {
            return Err(Failure::Refused(format!("{object} has been replaced since the change was proposed")));
        }
        if let Some(field) =
            edit.fields.iter().find(|field| digest_of(value_at(&current, &field.path)) != field.digest_before)
        {
            return Err(Failure::Refused(format!(
                "{} of {object} has been edited since the change was proposed",
                field.path.join(".")
            )));
        }
        let tried = write(api, object, &current, &contents, Mode::DryRun).await.map_err(never_made)?;
        if !edit.fields.iter().all(|field| stands(field, &tried)) {
            return Err(Failure::Refused(format!("{object} would no longer end up as it was shown")));
        }
        if mode == Mode::Real {
            write(api, object, &current, &contents, mode).await?;
        }
        Ok(())
    })
    .await
}

pub fn stands(field: &Field, object: &Value) -> bool {
    digest_of(value_at(object, &field.path)) == field.digest_after
}

/// A StatefulSet never replaces a pod that is not ready. Such a pod serves nothing, so nothing is lost with it.
pub async fn evict_stuck(api: &Api<'_>, edit: &Edit) -> Result<Vec<String>, Failure> {
    let mut lines = Vec::new();
    if !edit.evicts_stuck_pods {
        return Ok(lines);
    }
    // A controller that has not seen the edit would make the pod again from the old template.
    let (mut workload, began) = (Workload::load(api, &edit.object).await?, Instant::now());
    while !is_observed(&workload.object) {
        if began.elapsed() > CONTROLLER_WAIT {
            return Err(Failure::Refused("its controller has not seen the edit".into()));
        }
        tokio::time::sleep(CONTROLLER_WAIT / 100).await;
        workload = Workload::load(api, &edit.object).await?;
    }
    let is_old = |pod: &Value| {
        pod.text("/metadata/labels/controller-revision-hash") != workload.object.text("/status/updateRevision")
    };
    for pod in workload.pods.iter().filter(|pod| is_live(pod) && !is_ready(pod) && is_old(pod)) {
        match evict(api, pod.name(), pod.uid(), Mode::Real).await {
            Ok(()) | Err(Failure::NotFound(_)) => lines.push(format!("evicted pod/{}", pod.name())),
            Err(failure) => return Err(failure),
        }
    }
    Ok(lines)
}

pub async fn retrying<T, F: Future<Output = Result<T, Failure>>>(attempt: impl Fn() -> F) -> Result<T, Failure> {
    for _ in 0..MAX_CONFLICTS {
        match attempt().await {
            Err(Failure::Conflict) => {}
            ended => return ended,
        }
    }
    Err(Failure::Conflict)
}

/// A dry run that got no answer has changed nothing.
pub fn never_made(failure: Failure) -> Failure {
    if let Failure::NoAnswer(why) = failure { Failure::Closed(why) } else { failure }
}

/// Unlike a deletion, an eviction is refused where it would break a disruption budget.
pub async fn evict(api: &Api<'_>, pod: &str, uid: &str, mode: Mode) -> Result<(), Failure> {
    let dry_run = (mode == Mode::DryRun).then_some(["All"]);
    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod, "namespace": api.namespace},
        "deleteOptions": {"preconditions": {"uid": uid}, "dryRun": dry_run},
    });
    match api.send(Method::POST, &format!("{}/eviction", api.path(PODS, Some(pod))?), mode.query(), &eviction).await {
        Err(Failure::Conflict) => {
            Err(Failure::Refused(format!("pod/{pod} has been replaced since the change was proposed")))
        }
        sent => sent.map(drop),
    }
}
