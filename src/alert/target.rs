//! What an alert is about.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{HostName, Kind, Labels, Object, is_object_name};

/// Written `host/NAME` or `KIND/NAMESPACE/NAME`, with `@CLUSTER` where the cluster must be named.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Target {
    Host(HostName),
    Object(Object),
}

/// The label that names each kind. `job` is a scrape's, so a Job is `job_name`.
const WORKLOAD_LABELS: [(&str, Kind); 5] = [
    ("deployment", Kind::Deployment),
    ("statefulset", Kind::StatefulSet),
    ("daemonset", Kind::DaemonSet),
    ("job_name", Kind::Job),
    ("persistentvolumeclaim", Kind::PersistentVolumeClaim),
];
/// On an alert about one of these, `pod` and `instance` are the exporter's.
const OTHER_OBJECT_LABELS: [&str; 6] =
    ["cronjob", "replicaset", "horizontalpodautoscaler", "poddisruptionbudget", "resourcequota", "persistentvolume"];

impl Target {
    /// From the labels alone, with no cluster. Why there is none, otherwise.
    pub fn of(labels: &Labels) -> Result<Self, &'static str> {
        let label = |name: &str| labels.get(name).map(String::as_str);
        let (name, job) = (label("alertname").unwrap_or_default(), label("job").unwrap_or_default().replace('_', "-"));
        // These carry the labels of a real rule, but say nothing of the target that they name.
        if ["DatasourceNoData", "DatasourceError", "TestAlert", "Watchdog"].contains(&name) {
            return Err("it is about the monitoring itself, not about a host");
        }
        let host = |names: &[&str]| {
            let address = names.iter().find_map(|name| label(name)).ok_or("it has no `instance` or `host` label")?;
            HostName::from_address(address)
                .map(Self::Host)
                .ok_or("its `instance` or `host` label is not a host name or address")
        };
        // Scraped without honor_labels, the plain labels are the exporter's.
        let exported = label("exported_namespace");
        let (namespace, pod) =
            (exported.or(label("namespace")), if exported.is_some() { label("exported_pod") } else { label("pod") });
        let workload = WORKLOAD_LABELS.iter().find_map(|(name, kind)| Some((*kind, label(name)?)));
        let about_a_pod = ["Pod", "Container", "CPUThrottling"].iter().any(|word| name.contains(word));
        let from_node_exporter = job.contains("node-exporter")
            || (!about_a_pod && !job.contains("kube") && pod.is_some_and(|pod| pod.contains("node-exporter")))
            || (!about_a_pod && workload.is_none() && ["Node", "Host"].iter().any(|start| name.starts_with(start)));
        if ["KubeNode", "KubernetesNode", "Kubelet"].iter().any(|start| name.starts_with(start)) {
            return host(&["exported_node", "node"]).map_err(|_| "it is about the cluster, and names no node");
        } else if from_node_exporter
            || !(job.contains("kube") || pod.is_some() || (namespace.is_some() && workload.is_some()))
        {
            return host(&["exported_instance", "instance", "host", "hostname", "node"]);
        }
        let is_the_exporter = |pod: &&str| pod.contains("kube-state-metrics") && !about_a_pod;
        let own_pod =
            pod.filter(|pod| !is_the_exporter(pod) && OTHER_OBJECT_LABELS.iter().all(|name| label(name).is_none()));
        let named = workload.or(own_pod.map(|pod| (Kind::Pod, pod)));
        let (kind, name) = named.ok_or("it is about Kubernetes, and names no pod, workload or volume claim")?;
        Self::object(kind, namespace.ok_or("it names no namespace")?, name, None)
            .ok_or("its labels are not the names of Kubernetes objects")
    }

    fn object(kind: Kind, namespace: &str, name: &str, cluster: Option<&str>) -> Option<Self> {
        let object = Object { kind, namespace: namespace.into(), name: name.into(), cluster: cluster.map(Into::into) };
        ((kind == Kind::Node || is_object_name(namespace)) && is_object_name(name)).then_some(Self::Object(object))
    }

    pub fn node(name: &str, cluster: &str) -> Option<Self> {
        Self::object(Kind::Node, "", name, Some(cluster))
    }

    pub fn host(&self) -> Option<&HostName> {
        if let Self::Host(host) = self { Some(host) } else { None }
    }

    pub fn without_cluster(&self) -> Self {
        match self {
            Self::Object(Object { kind: Kind::Node, name, .. }) => {
                HostName::new(name).map_or_else(|| self.clone(), Self::Host)
            }
            Self::Object(object) => Self::Object(Object { cluster: None, ..object.clone() }),
            Self::Host(_) => self.clone(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = match self {
            Self::Host(host) => return write!(f, "host/{host}"),
            Self::Object(object) => object,
        };
        match object.kind {
            Kind::Node => write!(f, "host/{}", object.name),
            kind => write!(f, "{}/{}/{}", kind.as_str(), object.namespace, object.name),
        }?;
        object.cluster.iter().try_for_each(|cluster| write!(f, "@{cluster}"))
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, cluster) = text.split_once('@').map_or((text, None), |(path, cluster)| (path, Some(cluster)));
        let target = match (path.split('/').collect::<Vec<_>>().as_slice(), cluster) {
            (["host", name], None) => HostName::new(name).map(Self::Host),
            (["host", name], Some(cluster)) => Self::node(name, cluster),
            ([kind, namespace, name], _) => Kind::NAMESPACED
                .into_iter()
                .find(|known| known.as_str() == *kind)
                .and_then(|kind| Self::object(kind, namespace, name, cluster)),
            _ => None,
        };
        target.ok_or_else(|| format!("`{text}` is not a target such as host/web-1.example.com or deployment/shop/web"))
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_the_victim_and_never_the_exporter() {
        let exporter = "job=kube-state-metrics instance=192.0.2.1:8080 pod=kube-state-metrics-5d namespace=monitoring";
        for (labels, expected) in [
            (format!("{exporter} alertname=KubePodCrashLooping namespace=shop pod=cart-0"), Some("pod/shop/cart-0")),
            (format!("{exporter} namespace=shop deployment=web"), Some("deployment/shop/web")),
            (format!("{exporter} namespace=batch job_name=export"), Some("job/batch/export")),
            (format!("{exporter} exported_namespace=pay exported_pod=ledger-0"), Some("pod/pay/ledger-0")),
            (format!("{exporter} exported_namespace=logs daemonset=fluent"), Some("daemonset/logs/fluent")),
            (format!("{exporter} alertname=KubeNodeNotReady node=worker-3"), Some("host/worker-3")),
            (format!("{exporter} pod=ksm-1 horizontalpodautoscaler=web"), None),
            (exporter.into(), None),
            (format!("{exporter} alertname=KubePodNotReady pod=../secrets"), None),
            (
                "job=kubelet instance=192.0.2.1:10250 node=a namespace=db persistentvolumeclaim=data".into(),
                Some("persistentvolumeclaim/db/data"),
            ),
            (
                "job=node-exporter instance=192.0.2.1:9100 pod=node-exporter-x namespace=monitoring".into(),
                Some("host/192.0.2.1"),
            ),
            (
                "alertname=CPUThrottlingHigh instance=192.0.2.1:10250 namespace=monitoring pod=node-exporter-x".into(),
                Some("pod/monitoring/node-exporter-x"),
            ),
            (
                "alertname=HostHighCpuLoad job=kubernetes-service-endpoints instance=192.0.2.1:9100".into(),
                Some("host/192.0.2.1"),
            ),
            ("job=node instance=web-1:9100 deployment=blue".into(), Some("host/web-1")),
        ] {
            let pairs = labels.split(' ').filter_map(|pair| pair.split_once('='));
            let target = Target::of(&pairs.fold(Labels::new(), |mut all, (name, value)| {
                all.insert(name.into(), value.into());
                all
            }));
            assert_eq!(target.ok(), expected.map(|text| text.parse().unwrap()), "{labels}");
        }
    }

    #[test]
    fn a_target_reads_back_as_it_was_written() {
        for text in ["host/web-1", "host/worker-3@prod", "statefulset/db/pg", "pod/shop/cart-0@arn:aws:eks/prod"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
    }
}
