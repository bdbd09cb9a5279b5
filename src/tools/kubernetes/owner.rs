//! The workload that a pod belongs to, even when the pod is gone.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    api::{Api, Failure, PODS, REPLICA_SETS, Resource},
    json::Fields,
    workload::referred_to,
};
use crate::{
    alert::{Kind, Object},
    text::fixed_regex,
};

/// The pod itself, if nothing that stanch knows manages it.
pub async fn of(api: &Api<'_>, pod: &Object) -> Result<Object, Failure> {
    let managed_by = |owner: Option<&Value>| referred_to(owner?, pod);
    let found = match api.find(PODS, &pod.name).await? {
        Some(live) => match live.controller() {
            Some(set) if set["kind"] == "ReplicaSet" => {
                api.find(REPLICA_SETS, set.text("/name")).await?.and_then(|set| managed_by(set.controller()))
            }
            owner => managed_by(owner),
        },
        None => by_name(api, pod).await?,
    };
    Ok(found.unwrap_or_else(|| pod.clone()))
}

/// Each controller names its pods after itself.
async fn by_name(api: &Api<'_>, pod: &Object) -> Result<Option<Object>, Failure> {
    let Some((stem, suffix)) = pod.name.rsplit_once('-') else { return Ok(None) };
    let kinds: &[_] = if suffix.len() == 5 { &[Kind::DaemonSet, Kind::Job] } else { &[Kind::StatefulSet] };
    for candidate in likely_deployment(pod).into_iter().chain(kinds.iter().map(|kind| pod.sibling(*kind, stem))) {
        if api.find(Resource::of(candidate.kind), &candidate.name).await?.is_some() {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// From its name alone: Kubernetes makes the two suffixes without vowels.
pub fn likely_deployment(pod: &Object) -> Option<Object> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| fixed_regex("^(.+)-[bcdf4-9]{6,10}-[b-df-hj-np-tv-xz24-9]{5}$"));
    NAME.captures(&pod.name).map(|found| pod.sibling(Kind::Deployment, &found[1]))
}
