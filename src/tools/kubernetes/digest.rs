//! Objects as a few lines of text. Only chosen fields are shown, so annotations and secrets are not.
//!
//! Playbooks match on these lines: `docs/kubernetes.md` describes them.

use std::collections::HashSet;

use jiff::Timestamp;

use serde_json::Value;

use super::{
    allowance,
    api::{NODES, PODS, Resource},
    json::{Fields, ago},
    variable::variable,
    workload::{Workload, containers, is_crashing, is_ready, is_well, last_failure, ran_well_at_first, spec_of, specs},
};
use crate::{alert::Kind, period::Period, text};

const MAX_PODS: usize = 4;
const MAX_REVISIONS: usize = 3;
const MAX_EVENTS: usize = 10;
/// Every healthy pod has these, so they say nothing.
const ROUTINE_EVENTS: [&str; 7] =
    ["Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "SuccessfulDelete"];
const MAX_MESSAGE: usize = 300;
/// A failure or a rollout older than this is not today's.
const RECENT: Period = Period::minutes(120);

fn message(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {}", text::first_words(text)) }
}

/// ` name=value` for each of the fields that is there.
pub fn pairs(object: &Value, fields: &[(&str, &str)]) -> String {
    let value = |value: &Value| match value.as_object() {
        Some(map) => {
            map.iter().map(|(name, value)| format!("{name}:{}", text::plain(value))).collect::<Vec<_>>().join(",")
        }
        None => text::plain(value),
    };
    let present = fields.iter().filter_map(|(name, pointer)| Some((name, value(object.pointer(pointer)?))));
    present
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!(" {name}={}", text::words_within(&value, MAX_MESSAGE)))
        .collect()
}

/// The one line that a list shows.
pub fn headline(resource: Resource, object: &Value) -> String {
    let fields: &[_] = match resource.plural {
        "pods" => &[
            ("phase", "/status/phase"),
            ("reason", "/status/reason"),
            ("node", "/spec/nodeName"),
            ("terminating", "/metadata/deletionTimestamp"),
        ],
        "deployments" | "statefulsets" | "replicasets" => &[
            ("wants", "/spec/replicas"),
            ("ready", "/status/readyReplicas"),
            ("updated", "/status/updatedReplicas"),
            ("paused", "/spec/paused"),
        ],
        "daemonsets" => &[
            ("wants", "/status/desiredNumberScheduled"),
            ("ready", "/status/numberReady"),
            ("updated", "/status/updatedNumberScheduled"),
            ("misscheduled", "/status/numberMisscheduled"),
        ],
        "jobs" => &[
            ("active", "/status/active"),
            ("succeeded", "/status/succeeded"),
            ("failed", "/status/failed"),
            ("backoff_limit", "/spec/backoffLimit"),
            ("suspended", "/spec/suspend"),
        ],
        "cronjobs" => &[
            ("schedule", "/spec/schedule"),
            ("suspended", "/spec/suspend"),
            ("last_success", "/status/lastSuccessfulTime"),
        ],
        "persistentvolumeclaims" => &[
            ("phase", "/status/phase"),
            ("class", "/spec/storageClassName"),
            ("wants", "/spec/resources/requests"),
            ("has", "/status/capacity"),
        ],
        "nodes" => &[
            ("cordoned", "/spec/unschedulable"),
            ("cpu", "/status/allocatable/cpu"),
            ("memory", "/status/allocatable/memory"),
            ("max_pods", "/status/allocatable/pods"),
            ("taints", "/spec/taints"),
        ],
        "services" => &[
            ("type", "/spec/type"),
            ("address", "/spec/clusterIP"),
            ("selector", "/spec/selector"),
            ("ports", "/spec/ports"),
        ],
        "horizontalpodautoscalers" => &[
            ("scales", "/spec/scaleTargetRef/name"),
            ("min", "/spec/minReplicas"),
            ("max", "/spec/maxReplicas"),
            ("now", "/status/currentReplicas"),
            ("wants", "/status/desiredReplicas"),
        ],
        "poddisruptionbudgets" => &[
            ("healthy", "/status/currentHealthy"),
            ("needs", "/status/desiredHealthy"),
            ("may_disrupt", "/status/disruptionsAllowed"),
        ],
        "resourcequotas" => &[("used", "/status/used"), ("hard", "/status/hard")],
        _ => &[("revision", "/revision")],
    };
    let ready = if [PODS, NODES].contains(&resource) { format!(" ready={}", is_ready(object)) } else { String::new() };
    format!(
        "{}/{}{ready}{}, made {}",
        resource.singular(),
        object.name(),
        pairs(object, fields),
        ago(object.time("/metadata/creationTimestamp"))
    )
}

/// Its headline, and each condition that is not as it should be.
pub fn object(resource: Resource, object: &Value) -> Vec<String> {
    let is_trouble = |condition: &&Value| {
        let (kind, holds) = (condition.text("/type"), condition["status"] == "True");
        let bad_if_true = kind.contains("Pressure")
            || kind.contains("Fail")
            || ["NetworkUnavailable", "ScalingLimited", "Suspended", "DisruptionTarget"].contains(&kind);
        holds == bad_if_true && (resource != PODS || ["PodScheduled", "DisruptionTarget"].contains(&kind))
    };
    let conditions = object.items("/status/conditions").iter().filter(is_trouble).map(|condition| {
        format!(
            "  condition {}={} {}{} (since {})",
            condition.text("/type"),
            condition.text("/status"),
            condition.text("/reason"),
            message(condition.text("/message")),
            ago(condition.time("/lastTransitionTime"))
        )
    });
    let mut lines: Vec<_> =
        [headline(resource, object) + &message(object.text("/status/message"))].into_iter().chain(conditions).collect();
    if resource == PODS {
        lines.extend(containers(object).map(|status| container_state(object, status)));
    }
    lines
}

fn container_state(pod: &Value, status: &Value) -> String {
    let name = status.text("/name");
    let (state, detail) = status["state"]
        .as_object()
        .and_then(|state| state.iter().next())
        .map_or(("unknown", &Value::Null), |(state, detail)| (state, detail));
    let reason = detail["reason"].as_str().map(|reason| format!(":{reason}")).unwrap_or_default();
    let ended = if state == "terminated" { detail } else { status.at("/lastState/terminated") };
    let is_recent = ended.time("/finishedAt").is_some_and(|at| Timestamp::now() < RECENT.after(at));
    let ending = match (ended.is_null(), is_recent || state != "running") {
        (true, _) => String::new(),
        (false, true) => {
            format!(" ended={} exit={} ({})", ended.text("/reason"), ended["exitCode"], ago(ended.time("/finishedAt")))
        }
        (false, false) => format!(" last restarted {}", ago(last_failure(status))),
    };
    let spec = spec_of(pod, name);
    let settings = pairs(
        spec,
        &[("cpu_limit", "/resources/limits/cpu"), ("memory_limit", "/resources/limits/memory"), ("image", "/image")],
    );
    let crashing = if is_crashing(status) { " crashing" } else { "" };
    format!(
        "  container {name}{crashing} state={state}{reason} ready={} restarts={}{ending}{settings}{}",
        status["ready"],
        status["restartCount"],
        message(detail.text("/message"))
    )
}

fn template(pod_spec: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for spec in specs(pod_spec) {
        let settings = [
            ("image", "/image"),
            ("requests", "/resources/requests"),
            ("limits", "/resources/limits"),
            ("ports", "/ports"),
        ];
        lines.push(format!("spec {}{}", spec.text("/name"), pairs(spec, &settings)));
        for probe in
            ["livenessProbe", "readinessProbe", "startupProbe"].into_iter().filter(|probe| spec[probe].is_object())
        {
            let fields = [
                ("path", "/httpGet/path"),
                ("port", "/httpGet/port"),
                ("port", "/tcpSocket/port"),
                ("timeout", "/timeoutSeconds"),
                ("delay", "/initialDelaySeconds"),
                ("period", "/periodSeconds"),
                ("failures", "/failureThreshold"),
            ];
            lines.push(format!("  {probe}{}", pairs(&spec[probe], &fields)));
        }
        let variables: Vec<_> =
            spec.items("/env").iter().map(|each| format!("{} is {}", each.text("/name"), variable(each))).collect();
        lines.extend(
            (!variables.is_empty())
                .then(|| format!("  env {}", text::words_within(&variables.join(", "), 4 * MAX_MESSAGE))),
        );
    }
    lines
}

pub fn workload(workload: &Workload) -> Vec<String> {
    let mut lines = object(Resource::of(workload.kind), &workload.object);
    lines.extend(allowance::lines(workload));
    // What is most telling comes first, since chat and the model see only the two ends of a long output.
    lines.extend(if matches!(workload.kind, Kind::Pod | Kind::ResourceQuota) {
        Vec::new()
    } else {
        pods(&workload.pods)
    });
    lines.extend(template(if workload.kind == Kind::Pod {
        &workload.object["spec"]
    } else {
        workload.object.at("/spec/template/spec")
    }));
    for revision in workload.revisions.iter().take(MAX_REVISIONS) {
        let (pods, images) = (
            workload.pods_of(revision).collect::<Vec<_>>(),
            specs(&revision.template["spec"]).map(|spec| spec.text("/image")).collect::<Vec<_>>(),
        );
        let ready = pods.iter().filter(|pod| is_ready(pod)).count();
        lines.push(format!(
            "revision {} ready={ready}/{} images={}, made {}",
            revision.number,
            pods.len(),
            images.join(","),
            ago(revision.created)
        ));
    }
    lines.extend(suspect(workload));
    lines
}

fn suspect(workload: &Workload) -> Option<String> {
    let (since, [good, ..]) = workload.revisions.split_at_checked(workload.last_good())? else { return None };
    let (newest, first_bad) = (since.first()?, since.last()?);
    let serving: Vec<_> = workload.pods_of(good).collect();
    // An older revision with a later number has been rolled back to, and going back again would restore the fault.
    let is_new = !newest.reused
        && newest.created >= good.created
        && newest.created.is_some_and(|made| Timestamp::now() < RECENT.after(made));
    let fails = !workload.pods_of(newest).all(is_well);
    let is_to_blame = match serving.as_slice() {
        [] => is_new && !workload.pods_of(newest).any(ran_well_at_first),
        serving => serving.iter().all(|pod| is_well(pod)),
    };
    (fails && is_to_blame && !newest.is_like(good)).then(|| {
        let older = if serving.is_empty() { "no older pod is left" } else { "only newer pods fail" };
        let (number, made) = (first_bad.number, ago(first_bad.created));
        format!("suspect: revision {number}, made {made}, replaced revision {}, and {older}", good.number)
    })
}

/// One pod for each way of being well or unwell, and a count of the rest.
fn pods(pods: &[Value]) -> Vec<String> {
    let mut seen = HashSet::new();
    let is_new = |pod: &&Value| {
        let states = containers(pod).map(|status| {
            let ended = [status.text("/state/terminated/reason"), status.text("/lastState/terminated/reason")];
            let waiting = if is_crashing(status) { "" } else { status.text("/state/waiting/reason") };
            format!("{} {waiting} {:?}", status["image"], ended.iter().find(|reason| !reason.is_empty()))
        });
        let owner = pod.controller().map(|owner| owner.text("/name").to_owned());
        seen.insert((is_ready(pod), pod.text("/status/phase").to_owned(), owner, states.collect::<Vec<_>>()))
    };
    let shown: Vec<_> = pods.iter().filter(is_new).take(MAX_PODS).collect();
    let unready = pods.iter().filter(|pod| !is_ready(pod)).count() - shown.iter().filter(|pod| !is_ready(pod)).count();
    let rest = (pods.len() > shown.len())
        .then(|| format!("and {}, {unready} not ready", text::count(pods.len() - shown.len(), "more pod")));
    shown.into_iter().flat_map(|pod| object(PODS, pod)).chain(rest).collect()
}

/// Warnings first, then the latest; and each message once.
pub fn events(mut events: Vec<Value>) -> Vec<String> {
    let time = |event: &Value| {
        ["/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"].iter().find_map(|pointer| event.time(pointer))
    };
    events.retain(|event| !ROUTINE_EVENTS.contains(&event.text("/reason")));
    events.sort_by_cached_key(|event| (event["type"] != "Warning", std::cmp::Reverse(time(event))));
    let mut seen = HashSet::new();
    let is_new = |event: &&Value| {
        seen.insert((
            event.text("/reason").to_owned(),
            text::clip(event.text("/message").split(event.text("/involvedObject/name")).next().unwrap_or_default(), 40)
                .into_owned(),
        ))
    };
    let line = |event: &Value| {
        let about =
            format!("{}/{}", event.text("/involvedObject/kind").to_lowercase(), event.text("/involvedObject/name"));
        format!(
            "event {} {} {about} x{} {}{}",
            event.text("/type"),
            event.text("/reason"),
            event.number("/count").max(1),
            ago(time(event)),
            message(event.text("/message"))
        )
    };
    events.iter().filter(is_new).take(MAX_EVENTS).map(line).collect()
}
