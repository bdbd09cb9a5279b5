//! Works out from an alert's labels what it is about. The trap is the exporter, whose own labels look the same.

use super::{Alert, HostName, Kind, Labels, Target};

// Each list holds one label's spellings, the most telling first. OpenTelemetry's dots become `_` in older Prometheus.
// Scraped without honor_labels, the target's own labels gain `exported_`, and the plain ones are the exporter's.
const NAMESPACE: &[&str] =
    &["k8s.namespace.name", "k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"];
const TRUE_POD: &[&str] = &["k8s.pod.name", "k8s_pod_name", "exported_pod"];
const POD: &[&str] = &["pod", "pod_name", "kubernetes_pod_name"];
const TRUE_CONTAINER: &[&str] = &["k8s.container.name", "k8s_container_name", "exported_container"];
const CONTAINER: &[&str] = &["container", "container_name"];
const NODE: &[&str] = &["k8s.node.name", "k8s_node_name", "exported_node", "node", "kubernetes_node"];
const CLUSTER: &[&str] = &["k8s.cluster.name", "k8s_cluster_name"];
/// Beside these, `instance` is a service's id.
const TRUE_HOST: &[&str] = &["host.name", "host_name"];
const HOST: &[&str] = &["host", "hostname", "nodename"];
/// Each with the word by which an alert's name would mention it. `job` is a scrape's, so a Job is `job_name`.
const WORKLOADS: [(Kind, &str, &[&str]); 7] = [
    (Kind::StatefulSet, "statefulset", &["k8s.statefulset.name", "k8s_statefulset_name", "statefulset"]),
    (Kind::DaemonSet, "daemonset", &["k8s.daemonset.name", "k8s_daemonset_name", "daemonset"]),
    (Kind::Job, "job", &["k8s.job.name", "k8s_job_name", "job_name"]),
    (
        Kind::PersistentVolumeClaim,
        "volume",
        &["k8s.persistentvolumeclaim.name", "k8s_persistentvolumeclaim_name", "persistentvolumeclaim"],
    ),
    (Kind::HorizontalPodAutoscaler, "hpa", &["k8s.hpa.name", "k8s_hpa_name", "horizontalpodautoscaler"]),
    (Kind::ResourceQuota, "quota", &["k8s.resourcequota.name", "k8s_resourcequota_name", "resourcequota"]),
    // Last, since people also use it for an environment's name.
    (
        Kind::Deployment,
        "deployment",
        &["k8s.deployment.name", "k8s_deployment_name", "exported_deployment", "deployment"],
    ),
];
/// On an alert about one of these, `pod` and `instance` are the exporter's.
const OTHER_OBJECTS: &[&str] =
    &["cronjob", "replicaset", "horizontalpodautoscaler", "poddisruptionbudget", "resourcequota", "persistentvolume"];
/// In a pod's name, these say that it reports on others.
const REPORTERS: [&str; 3] = ["exporter", "kube-state-metrics", "pushgateway"];
/// After `Node` or `Host`, these are node-exporter's alerts whatever its pod is called.
const MACHINE_TOPICS: [&str; 21] = [
    "Bonding",
    "Clock",
    "Conntrack",
    "Cpu",
    "CPU",
    "Disk",
    "File",
    "High",
    "Inodes",
    "Memory",
    "Network",
    "Oom",
    "OutOf",
    "RAID",
    "Software",
    "Swap",
    "System",
    "TextFile",
    "Unusual",
    "Edac",
    "Context",
];
/// Exporters that watch other machines: a word in their job or the alert's name, and the label that names the machine.
const WATCHERS: [(&str, &str); 6] = [
    ("postgres", "server"),
    ("blackbox", "target"),
    ("ping-exporter", "target"),
    ("consul", "node"),
    ("telegraf", "host"),
    ("elasticsearch", "host"),
];

/// An alert's labels, read for what they say of its target.
pub struct Subject<'a> {
    labels: &'a Labels,
    name: &'a str,
    job: String,
}

impl<'a> Subject<'a> {
    pub fn of(labels: &'a Labels) -> Self {
        let label = |name: &str| labels.get(name).map_or("", String::as_str);
        Self { labels, name: label("alertname"), job: label("job").replace('_', "-") }
    }

    fn label(&self, spellings: &[&str]) -> Option<&'a str> {
        spellings.iter().find_map(|name| self.labels.get(*name)).map(String::as_str)
    }

    /// Once the namespace is exported, the plain label can only be the exporter's.
    fn unless_exported(&self, spellings: &[&str]) -> Option<&'a str> {
        self.label(spellings).filter(|_| !self.labels.contains_key("exported_namespace"))
    }

    pub fn container(&self) -> Option<&'a str> {
        self.label(TRUE_CONTAINER).or(self.unless_exported(CONTAINER))
    }

    pub fn cluster(&self, own_label: &str) -> Option<&'a str> {
        self.label(&[own_label]).or(self.label(CLUSTER))
    }

    /// The node that its host is. On any other alert, `node` is only where the exporter runs.
    pub fn as_a_node(&self) -> Option<&'a str> {
        let has_no_other_name =
            self.label(&["instance", "exported_instance"]).or(self.label(TRUE_HOST)).or(self.label(HOST)).is_none();
        self.label(NODE).filter(|_| self.is_about_a_node() || self.is_node_exporters() || has_no_other_name)
    }

    /// With no cluster. The error says why there is none.
    pub fn target(&self) -> Result<Target, &'static str> {
        if self.is_about_a_node() {
            host(self.label(NODE).ok_or("it is about the cluster, and names no node")?)
        } else if self.is_node_exporters() || self.is_a_probe() {
            self.machine()
        } else if self.is_in_kubernetes() {
            self.object()
        } else if self.starts_with_word(&["Container"]) {
            let machine = self.label(TRUE_HOST).or(self.label(HOST)).or(self.label(NODE));
            host(machine.ok_or("it is about a container, and its `instance` is only cAdvisor")?)
        } else {
            self.machine()
        }
    }

    /// `Node` starts `NodeDown`, and neither `Nodejs` nor `NodeJsLag`.
    fn starts_with_word(&self, words: &[&str]) -> bool {
        let is_whole =
            |rest: &str| !rest.starts_with(char::is_lowercase) && !["Js", "JS"].iter().any(|js| rest.starts_with(js));
        words.iter().any(|word| self.name.strip_prefix(word).is_some_and(is_whole))
    }

    fn is_about_a_pod(&self) -> bool {
        let is_whole = |rest: &str| !rest.strip_prefix('s').unwrap_or(rest).starts_with(char::is_lowercase);
        ["Pod", "Container", "CPUThrottling"].iter().any(|word| self.name.split(word).skip(1).any(is_whole))
    }

    fn is_about_a_node(&self) -> bool {
        ["KubeNode", "KubernetesNode", "Kubelet"].iter().any(|start| self.name.starts_with(start))
            || (self.starts_with_word(&["Node"]) && !self.is_about_a_pod() && self.job.contains("kube-state-metrics"))
    }

    fn is_node_exporters(&self) -> bool {
        let is_a_machines =
            || self.name.get(4..).is_some_and(|rest| MACHINE_TOPICS.iter().any(|topic| rest.starts_with(topic)));
        let in_its_pod =
            || !self.job.contains("kube") && self.reporter().is_some_and(|pod| pod.contains("node-exporter"));
        self.job.contains("node-exporter")
            || in_its_pod()
            || (!self.is_about_a_pod()
                && self.starts_with_word(&["Node", "Host"])
                && (is_a_machines() || self.label(POD) == self.reporter()))
    }

    fn is_a_probe(&self) -> bool {
        let of_a_url = self.label(&["instance"]).is_some_and(|address| address.contains("://"));
        !self.is_about_a_pod() && (of_a_url || self.job.contains("blackbox") || self.name.starts_with("Blackbox"))
    }

    fn is_in_kubernetes(&self) -> bool {
        let names_an_object = || self.workloads().next().is_some() || self.label(OTHER_OBJECTS).is_some();
        self.job.contains("kube")
            || self.label(TRUE_POD).or(self.label(POD)).or(self.label(&["exported_namespace"])).is_some()
            || (self.label(NAMESPACE).is_some() && names_an_object())
    }

    fn workloads(&self) -> impl Iterator<Item = (Kind, &'static str, &'a str)> {
        WORKLOADS.iter().filter_map(|(kind, word, spellings)| Some((*kind, *word, self.label(spellings)?)))
    }

    /// The pod, if it only passes on what others are doing.
    fn reporter(&self) -> Option<&'a str> {
        self.label(POD).filter(|pod| !self.is_about_a_pod() && REPORTERS.iter().any(|word| pod.contains(word)))
    }

    /// The other machine that an exporter says it is watching.
    fn watched(&self) -> Option<HostName> {
        let is_its =
            |(word, _): &&(&str, &str)| self.job.contains(word) || self.name.to_ascii_lowercase().starts_with(word);
        let label = WATCHERS.iter().filter(|(_, label)| self.labels.contains_key(*label)).find(is_its);
        // A prober's `instance` is usually what it probes, and `target` then only a name for people.
        let is_the_prober = || {
            self.label(&["instance"])
                .is_none_or(|instance| [":9115", ":9427"].iter().any(|port| instance.ends_with(port)))
        };
        let (_, label) = label.filter(|(_, label)| *label != "target" || is_the_prober())?;
        HostName::from_address(self.label(&[label])?).filter(|host| !host.is_loopback())
    }

    fn object(&self) -> Result<Target, &'static str> {
        let (name, of_another_kind) = (self.name.to_ascii_lowercase(), self.label(OTHER_OBJECTS).is_some());
        let plain_pod = self.unless_exported(POD).filter(|_| self.reporter().is_none() && !of_another_kind);
        let pod = self.label(TRUE_POD).or(plain_pod).map(|pod| (Kind::Pod, pod));
        let mentioned = self.workloads().find(|(_, word, _)| name.contains(word)).map(|(kind, _, name)| (kind, name));
        let any = self
            .workloads()
            .map(|(kind, _, name)| (kind, name))
            .find(|(kind, _)| !(of_another_kind && *kind == Kind::Deployment));
        let Some((kind, object)) = mentioned.or(pod.filter(|_| self.is_about_a_pod())).or(any).or(pod) else {
            let pushed =
                self.label(&["exported_instance"]).and_then(HostName::from_address).filter(|host| !host.is_loopback());
            return match self.reporter() {
                Some(pod) if !pod.contains("kube-state-metrics") => {
                    self.watched().or(pushed).map(Target::Host).ok_or("its `pod` and `instance` are only an exporter's")
                }
                Some(_) | None => Err("it is about Kubernetes, and names no pod, workload or volume claim"),
            };
        };
        Target::object(kind, self.label(NAMESPACE).ok_or("it names no namespace")?, object, None)
            .ok_or("its labels are not the names of Kubernetes objects")
    }

    fn machine(&self) -> Result<Target, &'static str> {
        let (instance, named) = (self.label(&["exported_instance", "instance"]), self.label(HOST).or(self.label(NODE)));
        let is_loopback = instance.and_then(HostName::from_address).is_some_and(|host| host.is_loopback());
        if let Some(watched) = self.watched().filter(|_| !self.is_node_exporters() && self.label(TRUE_HOST).is_none()) {
            return Ok(Target::Host(watched));
        } else if is_loopback && self.is_a_probe() && self.label(POD).is_some() {
            return Err("its `instance` is a pod's own loopback");
        }
        // An agent that scrapes its own machine calls it localhost, which from here is another machine.
        let address = self.label(TRUE_HOST).or(named.filter(|_| is_loopback)).or(instance).or(named);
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
            (
                format!("{exporter} pod=ksm-1 horizontalpodautoscaler=web"),
                Some("horizontalpodautoscaler/monitoring/web"),
            ),
            (format!("{exporter} pod=ksm-1 cronjob=export"), None),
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
            (
                "job=postgres instance=192.0.2.1:9187 pod=pg-exporter-5d namespace=db server=db-1:5432".into(),
                Some("host/db-1"),
            ),
            ("job=postgres pod=pg-exporter-5d namespace=db server=localhost:5432".into(), None),
            ("alertname=PostgresqlDown instance=web-1:9187 server=db-1:5432".into(), Some("host/db-1")),
            ("alertname=PostgresqlDown instance=db-2:9187 server=/var/run/postgresql:5432".into(), Some("host/db-2")),
            (
                "alertname=HostOutOfDiskSpace job=consul-node-exporter instance=db-1:9100 node=web-1".into(),
                Some("host/db-1"),
            ),
            ("job=blackbox instance=db-1:5432 target=primary".into(), Some("host/db-1")),
            (
                "alertname=NodeDown job=elasticsearch instance=192.0.2.1:9200 namespace=logs pod=es-0 node=a".into(),
                Some("pod/logs/es-0"),
            ),
            (
                "alertname=PodmanErrors namespace=monitoring pod=pushgateway-1 exported_instance=db-1".into(),
                Some("host/db-1"),
            ),
            ("alertname=ContainerdDown instance=db-1:1338".into(), Some("host/db-1")),
            ("job=consul instance=web-1:9107 node=db-1".into(), Some("host/db-1")),
            ("job=blackbox instance=web-1:9115 target=db-1:22".into(), Some("host/db-1")),
            ("job=blackbox instance=http://localhost:8080/ pod=prober-1".into(), None),
            (
                "alertname=NodeJsLag instance=192.0.2.1:80 namespace=shop pod=cart-0 node=a".into(),
                Some("pod/shop/cart-0"),
            ),
            (
                "alertname=HostedZoneErrors instance=192.0.2.1:80 namespace=shop pod=dns-0".into(),
                Some("pod/shop/dns-0"),
            ),
            (format!("{exporter} alertname=NodeNotReady node=worker-9"), Some("host/worker-9")),
            (
                format!("{exporter} alertname=KubePodCrashLooping namespace=shop exported_pod=cart-0"),
                Some("pod/shop/cart-0"),
            ),
            ("instance=192.0.2.1:9402 namespace=certs pod=cert-manager-1 exported_namespace=shop".into(), None),
            ("namespace=monitoring pod=pushgateway-1 exported_instance=db-1".into(), Some("host/db-1")),
            ("alertname=KubePodNotReady namespace=shop pod=cart-0 deployment=prod".into(), Some("pod/shop/cart-0")),
            ("alertname=KubeJobFailed namespace=shop job_name=export deployment=prod".into(), Some("job/shop/export")),
            (
                "job=ksm instance=web-1:8080 namespace=shop resourcequota=team deployment=prod".into(),
                Some("resourcequota/shop/team"),
            ),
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
            let target = Subject::of(&pairs.fold(Labels::new(), |mut all, (name, value)| {
                all.insert(name.into(), value.into());
                all
            }))
            .target();
            assert_eq!(target.ok(), expected.map(|text| text.parse().unwrap()), "{labels}");
        }
    }
}
