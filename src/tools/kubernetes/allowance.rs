//! The lines of a digest that say how much of a quota, a node or an autoscaler's range is taken, and by whom.

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    digest::pairs,
    json::Fields,
    workload::{Workload, is_live},
};
use crate::{alert::Kind, text};

const MAX_USERS: usize = 3;

pub fn lines(workload: &Workload) -> Vec<String> {
    let (object, pods) = (&workload.object, workload.pods.as_slice());
    match workload.kind {
        Kind::ResourceQuota => quota(object, pods),
        Kind::Node => ["pods", "requests.memory"].into_iter().flat_map(|resource| users(pods, resource)).collect(),
        Kind::HorizontalPodAutoscaler => metrics(object),
        Kind::PersistentVolumeClaim => {
            pods.iter().filter(|pod| is_live(pod)).find_map(|pod| mount(pod, object.name())).into_iter().collect()
        }
        Kind::Pod | Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet | Kind::Job => Vec::new(),
    }
}

/// The fullest resource first.
fn quota(quota: &Value, pods: &[Value]) -> Vec<String> {
    let limits = quota.at("/status/hard").as_object().into_iter().flatten().filter_map(|(resource, hard)| {
        let (used, hard) = (quota["status"]["used"][resource].as_str()?, hard.as_str()?);
        let (taken, all) = (text::quantity(used)?, text::quantity(hard)?);
        // A limit of zero forbids a resource, and is not used up.
        let percent = if taken > 0.0 { (taken * 100.0 / all).min(999.0) as u64 } else { 0 };
        Some((percent, resource, format!("  quota {resource} used={used} hard={hard} {percent}%")))
    });
    let mut limits: Vec<_> = limits.collect();
    limits.sort_by_key(|(percent, ..)| std::cmp::Reverse(*percent));
    // A quota with a scope counts only some pods.
    let is_scoped = ["/spec/scopes", "/spec/scopeSelector"].iter().any(|scope| !quota.at(scope).is_null());
    let pods = if is_scoped { &[] } else { pods };
    limits.into_iter().flat_map(|(_, resource, line)| [line].into_iter().chain(users(pods, resource))).collect()
}

/// The owners whose pods take most of a resource, which is named as in a quota.
fn users(pods: &[Value], resource: &str) -> Vec<String> {
    let (bound, name) = resource.split_once('.').unwrap_or(("requests", resource));
    let taken_by = |pod: &Value| match resource {
        "pods" | "count/pods" => 1.0,
        _ => pod
            .items("/spec/containers")
            .iter()
            .filter_map(|spec| text::quantity(spec["resources"][bound][name].as_str()?))
            .sum(),
    };
    let mut owners = IndexMap::<_, (usize, f64)>::new();
    for pod in pods.iter().filter(|pod| is_live(pod)) {
        let (count, amount) = owners.entry(owner_of(pod)).or_default();
        (*count, *amount) = (*count + 1, *amount + taken_by(pod));
    }
    owners.retain(|_, (_, amount)| *amount > 0.0);
    owners.sort_by(|_, (_, one), _, (_, other)| other.total_cmp(one));
    let line = |(owner, (count, amount)): (String, (usize, f64))| {
        let amount = match name {
            "cpu" => format!("{:.0}m", amount * 1000.0),
            "memory" | "ephemeral-storage" => text::size(amount as u64),
            _ => format!("{amount}"),
        };
        format!("  user of {resource}: {owner} pods={count} takes={amount}")
    };
    owners.into_iter().take(MAX_USERS).map(line).collect()
}

/// With no further request: a Deployment's ReplicaSet has its name, and then the hash that its pods carry.
fn owner_of(pod: &Value) -> String {
    let Some(owner) = pod.controller() else { return format!("pod/{}", pod.name()) };
    let hash = format!("-{}", pod.text("/metadata/labels/pod-template-hash"));
    match owner.text("/name").strip_suffix(&hash) {
        Some(deployment) => format!("deployment/{deployment}"),
        None => format!("{}/{}", owner.text("/kind").to_lowercase(), owner.text("/name")),
    }
}

/// `now` and `target` are a percentage of the pods' requests, or else a quantity.
fn metrics(autoscaler: &Value) -> Vec<String> {
    // A metric keeps its details under the key that is named after its type.
    fn details(metric: &Value) -> &Value {
        metric.as_object().and_then(|keys| keys.values().find(|value| value.is_object())).unwrap_or(&Value::Null)
    }
    let name = |metric: &Value| [metric.text("/name"), metric.text("/metric/name")].concat();
    let figure = |label: &str, figure: &Value| match figure["averageUtilization"].as_u64() {
        Some(percent) => format!(" {label}={percent}%"),
        None => pairs(figure, &[(label, "/averageValue"), (label, "/value")]),
    };
    let line = |wanted: &Value| {
        let seen =
            autoscaler.items("/status/currentMetrics").iter().map(details).find(|seen| name(seen) == name(wanted));
        let now = figure("now", seen.map_or(&Value::Null, |seen| &seen["current"]));
        format!("  metric {}{now}{}", name(wanted), figure("target", &wanted["target"]))
    };
    autoscaler.items("/spec/metrics").iter().map(details).map(line).collect()
}

fn mount(pod: &Value, claim: &str) -> Option<String> {
    let volume =
        pod.items("/spec/volumes").iter().find(|volume| volume.text("/persistentVolumeClaim/claimName") == claim)?;
    pod.items("/spec/containers").iter().find_map(|spec| {
        let mount = spec.items("/volumeMounts").iter().find(|mount| mount["name"] == volume["name"])?;
        Some(format!(
            "  mounted in pod={} container={} path={}",
            pod.name(),
            spec.text("/name"),
            mount.text("/mountPath")
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_metric_is_paired_with_its_target() {
        let autoscaler = json!({
            "spec": {"metrics": [
                {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}},
                {"type": "Pods", "pods": {"metric": {"name": "jobs"}, "target": {"type": "AverageValue", "averageValue": "10"}}},
            ]},
            "status": {"currentMetrics": [
                {"type": "Pods", "pods": {"metric": {"name": "jobs"}, "current": {"averageValue": "45"}}},
                {"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": 12, "averageValue": "60m"}}},
            ]},
        });
        assert_eq!(metrics(&autoscaler), ["  metric cpu now=12% target=70%", "  metric jobs now=45 target=10"]);
    }
}
