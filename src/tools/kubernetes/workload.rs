//! An object together with its pods and revisions, and how healthy they are.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    api::{Api, Failure, PODS, REPLICA_SETS, REVISIONS, Resource},
    json::Fields,
};
use crate::{
    alert::{Kind, Object},
    period::Period,
};

/// The kubelet waits at most five minutes between restarts.
const JUST_NOW: Period = Period::minutes(10);

pub struct Workload {
    pub kind: Kind,
    pub object: Value,
    /// The least healthy first.
    pub pods: Vec<Value>,
    /// The newest first.
    pub revisions: Vec<Revision>,
}

/// A ReplicaSet or a ControllerRevision.
pub struct Revision {
    pub name: String,
    pub number: u64,
    pub created: Option<Timestamp>,
    pub template: Value,
    /// It was current before, and has been rolled back to.
    pub reused: bool,
    uid: String,
    hash: String,
}

impl Workload {
    pub async fn load(api: &Api<'_>, target: &Object) -> Result<Self, Failure> {
        let (kind, object) = (target.kind, api.get(Resource::of(target.kind), &target.name).await?);
        let selector = selector_of(&object);
        let by_selector = [("labelSelector", selector.as_str())];
        let is_owned = |item: &Value| item.controller().is_some_and(|owner| owner["uid"] == object.uid());
        let mut revisions = Vec::new();
        if kind.has_rollouts() {
            let listed =
                api.list(if kind == Kind::Deployment { REPLICA_SETS } else { REVISIONS }, &by_selector).await?;
            revisions = listed.iter().filter(|item| is_owned(item)).map(Revision::of).collect();
            revisions.sort_by_key(|revision| std::cmp::Reverse(revision.number));
        }
        let mut pods = match kind {
            Kind::Pod => vec![object.clone()],
            Kind::Node => pods_on_node(api, &target.name).await?,
            Kind::PersistentVolumeClaim => {
                let mounts = |pod: &Value| {
                    pod.items("/spec/volumes")
                        .iter()
                        .any(|volume| volume.text("/persistentVolumeClaim/claimName") == target.name)
                };
                api.list(PODS, &[]).await?.into_iter().filter(mounts).collect()
            }
            Kind::ResourceQuota => api.list(PODS, &[]).await?,
            Kind::HorizontalPodAutoscaler => match referred_to(&object["spec"]["scaleTargetRef"], target)
                .filter(|scaled| scaled.kind.has_rollouts())
            {
                Some(scaled) => match Box::pin(Self::load(api, &scaled)).await {
                    // The autoscaler's own conditions say so.
                    Err(Failure::NotFound(_)) => Vec::new(),
                    loaded => loaded?.pods,
                },
                None => Vec::new(),
            },
            // Selectors can overlap, so ownership decides.
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet | Kind::Job => {
                let ours = |pod: &Value| {
                    is_owned(pod)
                        || pod
                            .controller()
                            .is_some_and(|owner| revisions.iter().any(|revision| owner["uid"] == revision.uid))
                };
                api.list(PODS, &by_selector).await?.into_iter().filter(ours).collect()
            }
        };
        sort_by_health(&mut pods);
        let mut workload = Self { kind, object, pods: Vec::new(), revisions };
        // What ails the newest revision matters more than what ailed one that is on its way out.
        pods.sort_by_cached_key(|pod| {
            let is_newest = workload.revision_of(pod).is_some_and(|its| its.name == workload.revisions[0].name);
            !(is_newest && is_live(pod) && !is_well(pod))
        });
        workload.pods = pods;
        Ok(workload)
    }

    pub fn revision_of(&self, pod: &Value) -> Option<&Revision> {
        let hash = pod.text("/metadata/labels/controller-revision-hash");
        let made = |revision: &&Revision| {
            pod.controller().is_some_and(|owner| owner["uid"] == revision.uid)
                || (!hash.is_empty() && (hash == revision.name || hash == revision.hash))
        };
        self.revisions.iter().find(made)
    }

    /// The one named, which must be among its pods; or else the least healthy of those that are `suitable`.
    pub fn pod(&self, name: Option<&str>, suitable: impl Fn(&Value) -> bool) -> Result<&Value, Failure> {
        let found = match name {
            Some(name) => self.pods.iter().find(|pod| pod.name() == name),
            None => self.pods.iter().find(|pod| suitable(pod)).or(self.pods.first()),
        };
        found.ok_or_else(|| {
            let names: Vec<_> = self.pods.iter().take(5).map(Fields::name).collect();
            let others = if names.is_empty() { "it has none".into() } else { format!("it has {}", names.join(", ")) };
            Failure::NotFound(format!("{}/{} has no such pod; {others}", self.kind.as_str(), self.object.name()))
        })
    }

    pub fn pods_of<'a>(&'a self, revision: &'a Revision) -> impl Iterator<Item = &'a Value> {
        self.pods
            .iter()
            .filter(|pod| is_live(pod) && self.revision_of(pod).is_some_and(|its| its.name == revision.name))
    }

    /// The place in `revisions` of the newest earlier one that still serves; or else of the one before the current.
    pub fn last_good(&self) -> usize {
        let serves = |revision: &Revision| self.pods_of(revision).any(is_well);
        self.revisions.iter().skip(1).position(serves).unwrap_or(0) + 1
    }
}

impl Revision {
    /// Whether only a restart lies between the two.
    pub fn is_like(&self, other: &Self) -> bool {
        let bare = |template: &Value| {
            let annotations = template.at("/metadata/annotations").as_object().into_iter().flatten();
            let kept: Vec<_> = annotations.filter(|(name, _)| !name.ends_with("/restartedAt")).collect();
            serde_json::json!([template["spec"], template.at("/metadata/labels"), kept])
        };
        bare(&self.template) == bare(&other.template)
    }

    pub fn of(item: &Value) -> Self {
        let annotations = item.at("/metadata/annotations");
        let mut template = item.pointer("/spec/template").unwrap_or(item.at("/data/spec/template")).clone();
        // What the controllers add is no part of the workload's own template.
        template.as_object_mut().map(|fields| fields.shift_remove("$patch"));
        template
            .pointer_mut("/metadata/labels")
            .and_then(Value::as_object_mut)
            .map(|labels| labels.shift_remove("pod-template-hash"));
        Self {
            name: item.name().into(),
            number: annotations["deployment.kubernetes.io/revision"]
                .as_str()
                .and_then(|number| number.parse().ok())
                .unwrap_or(item.number("/revision")),
            created: item.time("/metadata/creationTimestamp"),
            template,
            reused: annotations["deployment.kubernetes.io/revision-history"].is_string(),
            uid: item.uid().into(),
            hash: item.text("/metadata/labels/controller-revision-hash").into(),
        }
    }
}

/// Only from listed namespaces, and of those not from any whose output is withheld.
async fn pods_on_node(api: &Api<'_>, node: &str) -> Result<Vec<Value>, Failure> {
    let (mut pods, on_node) = (Vec::new(), format!("spec.nodeName={node}"));
    for namespace in api.cluster.namespaces.iter().filter(|namespace| !api.cluster.withhold.contains_key(*namespace)) {
        pods.extend(Api { namespace, ..*api }.list(PODS, &[("fieldSelector", &on_node)]).await?);
    }
    Ok(pods)
}

/// What a reference with a `kind` and a `name` means, in the namespace of `from`.
pub fn referred_to(reference: &Value, from: &Object) -> Option<Object> {
    let kind = Kind::NAMESPACED.into_iter().find(|kind| reference.text("/kind").eq_ignore_ascii_case(kind.as_str()))?;
    Some(from.sibling(kind, reference.text("/name")))
}

fn selector_of(object: &Value) -> String {
    let labels = object.at("/spec/selector/matchLabels").as_object().into_iter().flatten();
    labels.map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or_default())).collect::<Vec<_>>().join(",")
}

pub fn is_ready(object: &Value) -> bool {
    object.condition("Ready")["status"] == "True"
}

pub fn is_well(pod: &Value) -> bool {
    is_ready(pod) && !containers(pod).any(is_crashing)
}

/// Neither on its way out, nor finished. An evicted pod stays listed as failed.
pub fn is_live(pod: &Value) -> bool {
    pod.at("/metadata/deletionTimestamp").is_null() && !["Succeeded", "Failed"].contains(&pod.text("/status/phase"))
}

/// The status of each, in the order in which they start.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"))
}

/// The spec of each, in the same order.
pub fn specs(pod_spec: &Value) -> impl Iterator<Item = &Value> {
    pod_spec.items("/initContainers").iter().chain(pod_spec.items("/containers"))
}

pub fn spec_of<'p>(pod: &'p Value, container: &str) -> &'p Value {
    specs(&pod["spec"]).find(|spec| spec["name"] == container).unwrap_or(&Value::Null)
}

pub fn is_running(status: &Value) -> bool {
    status.at("/state/running").is_object()
}

/// When a container last stopped, if it was then restarted.
pub fn last_failure(status: &Value) -> Option<Timestamp> {
    status.time("/lastState/terminated/finishedAt")
}

pub fn has_just_restarted(status: &Value) -> bool {
    last_failure(status).is_some_and(|at| Timestamp::now() < JUST_NOW.after(at))
}

/// It holds through every state of a crash loop, running included. One restart that it came back from is no loop.
pub fn is_crashing(status: &Value) -> bool {
    let has_finished = status.at("/state/terminated/exitCode") == 0 && status["ready"] == true;
    let is_over = status["ready"] == true
        && status.number("/restartCount") < 2
        && status.text("/lastState/terminated/reason") != "OOMKilled";
    (has_just_restarted(status) && !has_finished && !is_over)
        || status.number("/state/terminated/exitCode") != 0
        || status.text("/state/waiting/reason") == "CrashLoopBackOff"
}

/// Whether its trouble began long after it was made, and so is not its revision's own.
pub fn ran_well_at_first(pod: &Value) -> bool {
    let Some(made) = pod.time("/metadata/creationTimestamp") else { return false };
    let Some(status) = containers(pod).find(|status| is_crashing(status)) else {
        return pod.condition("Ready").time("/lastTransitionTime").is_some_and(|at| at > JUST_NOW.after(made));
    };
    // Had it crashed from the start, each round would have taken a run, and a wait of five minutes at most.
    let ended = status.at("/lastState/terminated");
    let run = ended.time("/startedAt").zip(ended.time("/finishedAt")).map(|(began, end)| Period::between(began, end));
    let round = run.unwrap_or_default().0.as_secs().min(86_400) + 300;
    Period::between(made, Timestamp::now()) > Period::seconds(round * (status.number("/restartCount") + 2))
}

pub fn sort_by_health(pods: &mut [Value]) {
    pods.sort_by_cached_key(|pod| {
        let restarts: u64 = containers(pod).map(|status| status.number("/restartCount")).sum();
        let well = is_ready(pod) || pod.text("/status/phase") == "Succeeded";
        (
            !pod.at("/metadata/deletionTimestamp").is_null(),
            well && restarts == 0,
            !is_live(pod),
            well,
            std::cmp::Reverse((restarts, pod.time("/metadata/creationTimestamp"))),
        )
    });
}
