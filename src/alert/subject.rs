//! Works out from an alert's labels what it is about. The trap is the exporter, whose own labels look the same.

use super::{Alert, HostName, Kind, Labels, Target};

// Each list holds one label's spellings, the most telling first. OpenTelemetry's dots become `_` in older Prometheus.
const NAMESPACE: &[&str] = &["k8s.namespace.name", "k8s_namespace_name", "namespace", "kubernetes_namespace"];
const POD: &[&str] = &["k8s.pod.name", "k8s_pod_name", "pod", "pod_name", "kubernetes_pod_name"];
const CONTAINER: &[&str] = &["k8s.container.name", "k8s_container_name", "container", "container_name"];
const NODE: &[&str] = &["k8s.node.name", "k8s_node_name", "exported_node", "node", "kubernetes_node"];
const CLUSTER: &[&str] = &["k8s.cluster.name", "k8s_cluster_name"];
/// Beside these, `instance` is a service's id or a collector's address.
const TRUE_HOST: &[&str] = &["host.name", "host_name", "exported_instance"];
const HOST: &[&str] = &["host", "hostname", "nodename"];
/// `job` is a scrape's, so a Job is `job_name`.
const WORKLOADS: [(Kind, &[&str]); 5] = [
    (Kind::Deployment, &["k8s.deployment.name", "k8s_deployment_name", "exported_deployment", "deployment"]),
    (Kind::StatefulSet, &["k8s.statefulset.name", "k8s_statefulset_name", "statefulset"]),
    (Kind::DaemonSet, &["k8s.daemonset.name", "k8s_daemonset_name", "daemonset"]),
    (Kind::Job, &["k8s.job.name", "k8s_job_name", "job_name"]),
    (
        Kind::PersistentVolumeClaim,
        &["k8s.persistentvolumeclaim.name", "k8s_persistentvolumeclaim_name", "persistentvolumeclaim"],
    ),
];
/// On an alert about one of these, `pod` and `instance` are the exporter's.
const OTHER_OBJECTS: &[&str] =
    &["cronjob", "replicaset", "horizontalpodautoscaler", "poddisruptionbudget", "resourcequota", "persistentvolume"];

/// An alert's labels, read for what they say of its target.
#[derive(Clone, Copy)]
pub struct Subject<'a>(pub &'a Labels);

impl<'a> Subject<'a> {
    fn label(self, spellings: &[&str]) -> Option<&'a str> {
        spellings.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    /// Scraped without honor_labels, the plain labels are the exporter's.
    fn scoped(self, exported: &str, plain: &[&str]) -> Option<&'a str> {
        if self.0.contains_key("exported_namespace") { self.label(&[exported]) } else { self.label(plain) }
    }

    pub fn container(self) -> Option<&'a str> {
        self.scoped("exported_container", CONTAINER)
    }

    pub fn node(self) -> Option<&'a str> {
        self.label(NODE)
    }

    pub fn cluster(self, own_label: &str) -> Option<&'a str> {
        self.label(&[own_label]).or(self.label(CLUSTER))
    }

    /// With no cluster. The error says why there is none.
    pub fn target(self) -> Result<Target, &'static str> {
        let name = self.label(&["alertname"]).unwrap_or_default();
        let job = self.label(&["job"]).unwrap_or_default().replace('_', "-");
        let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let (namespace, pod) = (self.scoped("exported_namespace", NAMESPACE), self.scoped("exported_pod", POD));
        let workload = WORKLOADS.iter().find_map(|(kind, spellings)| Some((*kind, self.label(spellings)?)));
        let about_a_pod = ["Pod", "Container", "CPUThrottling"].iter().any(|word| name.contains(word));
        let exporter = pod.filter(|pod| {
            !about_a_pod
                && !self.0.contains_key("exported_pod")
                && (pod.contains("exporter") || pod.contains("kube-state-metrics"))
        });
        let from_node_exporter = job.contains("node-exporter")
            || (!job.contains("kube") && exporter.is_some_and(|pod| pod.contains("node-exporter")))
            || (!about_a_pod && workload.is_none() && starts(&["Node", "Host"]));
        let probed = job.contains("blackbox")
            || starts(&["Blackbox"])
            || self.label(&["instance"]).is_some_and(|address| address.contains("://"));
        let in_kubernetes = job.contains("kube") || pod.is_some() || (namespace.is_some() && workload.is_some());

        if starts(&["KubeNode", "KubernetesNode", "Kubelet"]) {
            return host(self.node().ok_or("it is about the cluster, and names no node")?);
        } else if starts(&["Container"]) && !in_kubernetes {
            let machine = self.label(&TRUE_HOST[..2]).or(self.label(HOST)).or(self.node());
            return host(machine.ok_or("it is about a container, and its `instance` is only cAdvisor")?);
        } else if from_node_exporter || (probed && !about_a_pod) || !in_kubernetes {
            return self.machine();
        }
        let own_pod = pod.filter(|_| exporter.is_none() && self.label(OTHER_OBJECTS).is_none());
        let Some((kind, object)) = workload.or(own_pod.map(|pod| (Kind::Pod, pod))) else {
            return match (exporter, self.label(&["server"])) {
                // A database exporter's name for what it watches.
                (Some(_), Some(server)) => host(server),
                (Some(_), None) => Err("its `pod` and `instance` are only an exporter's"),
                (None, _) => Err("it is about Kubernetes, and names no pod, workload or volume claim"),
            };
        };
        Target::object(kind, namespace.ok_or("it names no namespace")?, object, None)
            .ok_or("its labels are not the names of Kubernetes objects")
    }

    fn machine(self) -> Result<Target, &'static str> {
        let (instance, named) = (self.label(&["instance"]), self.label(HOST).or(self.node()));
        // An agent that scrapes its own machine calls it localhost, which from here is another machine.
        let is_loopback = || instance.and_then(HostName::from_address).is_some_and(|host| host.is_loopback());
        let address = self.label(TRUE_HOST).or(named.filter(|_| is_loopback())).or(instance).or(named);
        host(address.ok_or("it has no `instance` or `host` label")?)
    }
}

fn host(address: &str) -> Result<Target, &'static str> {
    HostName::from_address(address)
        .map(Target::Host)
        .ok_or("its `instance` or `host` label is not a host name or address")
}

impl Alert {
    /// Such an alert can carry the labels of a real rule, and says nothing of the target that they name.
    pub fn is_about_monitoring(&self) -> Option<&'static str> {
        let no_data = self.state_reason().any(|reason| ["NoData", "Error"].contains(&reason));
        match self.name() {
            "DatasourceNoData" | "DatasourceError" => {
                Some("it is about the monitoring itself, whose query failed or gave no data")
            }
            "TestAlert" => Some("it is a test of the monitoring itself"),
            "Watchdog" | "DeadMansSwitch" | "PrometheusAlertmanagerE2eDeadManSwitch" | "InfoInhibitor" => {
                Some("it is a signal of the monitoring itself, and reports no fault")
            }
            _ => no_data.then_some("it is about the monitoring itself: Grafana raised it for want of data"),
        }
    }

    /// Why its resolution is no recovery, if Grafana says so.
    pub fn doubt(&self) -> Option<String> {
        let odd = ["MissingSeries", "Paused", "RuleDeleted", "Updated", "NoData", "Error"];
        self.state_reason().find(|reason| odd.contains(reason)).map(|reason| format!("Grafana ended it with {reason}"))
    }

    fn state_reason(&self) -> impl Iterator<Item = &str> {
        self.annotations.get("grafana_state_reason").into_iter().flat_map(|reasons| reasons.split(',')).map(str::trim)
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
            ("instance=[2001:DB8::1]:9100".into(), Some("host/2001:db8::1")),
            ("instance=pushgateway:9091 exported_instance=batch-1".into(), Some("host/batch-1")),
            ("instance=localhost:9100 hostname=web-2".into(), Some("host/web-2")),
            ("instance=shop.example.com:443/health".into(), Some("host/shop.example.com")),
            (
                "instance=https://shop.example.com/ pod=prober-1 namespace=monitoring".into(),
                Some("host/shop.example.com"),
            ),
            ("instance=192.0.2.1:9121 pod=redis-exporter-5d namespace=monitoring".into(), None),
            ("instance=192.0.2.1:9121 pod=redis-0 container=exporter namespace=db".into(), Some("pod/db/redis-0")),
            ("instance=192.0.2.1:9187 pod=pg-exporter-5d namespace=db server=db-1:5432".into(), Some("host/db-1")),
            ("alertname=ContainerKilled instance=cadvisor:8080 name=shop".into(), None),
            ("instance=627cc493-f310 host.name=web-3".into(), Some("host/web-3")),
            (
                "instance=627cc493-f310 k8s.namespace.name=shop k8s.pod.name=cart-0 host.name=a".into(),
                Some("pod/shop/cart-0"),
            ),
            (
                "pod=collector-0 namespace=otel k8s_namespace_name=shop k8s_deployment_name=web".into(),
                Some("deployment/shop/web"),
            ),
        ] {
            let pairs = labels.split(' ').filter_map(|pair| pair.split_once('='));
            let target = Subject(&pairs.fold(Labels::new(), |mut all, (name, value)| {
                all.insert(name.into(), value.into());
                all
            }))
            .target();
            assert_eq!(target.ok(), expected.map(|text| text.parse().unwrap()), "{labels}");
        }
    }
}
