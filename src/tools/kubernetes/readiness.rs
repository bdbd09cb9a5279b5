//! The check of an action: whether a workload is whole, and stays so.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    json::Fields,
    workload::{Workload, containers, is_crashing, is_live, is_ready, last_failure},
};
use crate::{alert::Kind, period::Period, tools::Watch};

/// A change holds its target while it is watched.
pub const LONGEST_HOLD: Period = Period::minutes(15);

pub enum Readiness {
    Ready,
    Short(String),
    /// It proves nothing either way, so it is no ground for an undo.
    Unclear(String),
}

pub fn of(workload: &Workload, watch: Watch) -> Readiness {
    let is_unwell = |pod: &&Value| match watch {
        Watch::Before => containers(pod).any(is_crashing),
        Watch::Settling => false,
        Watch::PassedAt(since) => {
            // Kubernetes keeps whole seconds.
            let was_there =
                pod.time("/metadata/creationTimestamp").is_some_and(|made| made < since - SignedDuration::from_secs(1));
            let stopped = |status: &Value| {
                last_failure(status).is_some_and(|at| at >= since) || status.number("/state/terminated/exitCode") != 0
            };
            (was_there && !is_ready(pod)) || containers(pod).any(stopped)
        }
    };
    if let Some(pod) = workload.pods.iter().filter(|pod| workload.kind != Kind::Node && is_live(pod)).find(is_unwell) {
        return Readiness::Short(format!("pod/{} is not staying up", pod.name()));
    }
    match (shortfall(workload), watch) {
        // After a recovery, an autoscaler or a drain starts pods that are no part of the change.
        (Some(why), Watch::PassedAt(_)) if workload.kind.has_rollouts() => Readiness::Unclear(why),
        (Some(why), _) => Readiness::Short(why),
        (None, _) if workload.kind.has_rollouts() && !workload.pods.iter().any(is_live) => {
            Readiness::Unclear("it has no pods".into())
        }
        (None, _) => Readiness::Ready,
    }
}

fn shortfall(workload: &Workload) -> Option<String> {
    let (object, pods) = (&workload.object, &workload.pods);
    let (wanted, counts): (_, &[_]) = match workload.kind {
        Kind::Deployment => (
            "/spec/replicas",
            &[("updated", "updatedReplicas"), ("in all", "replicas"), ("available", "availableReplicas")],
        ),
        Kind::StatefulSet => {
            ("/spec/replicas", &[("updated", "updatedReplicas"), ("in all", "replicas"), ("ready", "readyReplicas")])
        }
        Kind::DaemonSet => (
            "/status/desiredNumberScheduled",
            &[("updated", "updatedNumberScheduled"), ("available", "numberAvailable")],
        ),
        Kind::Job => return (object.condition("Complete")["status"] != "True").then(|| "it has not completed".into()),
        Kind::Node => {
            return (!is_ready(object) || object["spec"]["unschedulable"] == true)
                .then(|| "it is not ready for pods".into());
        }
        Kind::Pod | Kind::PersistentVolumeClaim | Kind::HorizontalPodAutoscaler | Kind::ResourceQuota => {
            return (pods.is_empty() || !pods.iter().all(is_ready)).then(|| "a pod is not ready".into());
        }
    };
    if !is_observed(object) {
        return Some("its controller has not seen the latest change".into());
    }
    let wanted = object.number(wanted);
    let mut counts = counts.iter().map(|(what, field)| (what, object.number(&format!("/status/{field}"))));
    let short = counts
        .find(|(_, count)| *count != wanted)
        .map(|(what, count)| format!("it wants {wanted} pods, and has {count} {what}"));
    // The controller's counts can lag behind its pods.
    short.or_else(|| {
        pods.iter().find(|pod| is_live(pod) && !is_ready(pod)).map(|pod| format!("pod/{} is not ready", pod.name()))
    })
}

pub fn is_observed(object: &Value) -> bool {
    object.number("/status/observedGeneration") >= object.number("/metadata/generation")
}

/// How long its crashing containers last ran. A check that ends sooner has not seen the fault gone.
pub fn time_to_crash(workload: &Workload) -> Option<Period> {
    let run = |status: &Value| {
        let ended = status.pointer("/state/terminated").or(status.pointer("/lastState/terminated"))?;
        // A container that never started has the epoch here.
        let began = ended.time("/startedAt").filter(|began| *began > Timestamp::UNIX_EPOCH)?;
        Some(Period::between(began, ended.time("/finishedAt")?))
    };
    workload.pods.iter().flat_map(containers).filter(|status| is_crashing(status)).filter_map(run).max()
}
