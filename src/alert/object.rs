//! The Kubernetes objects that can be targets.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub kind: Kind,
    /// Empty for a node.
    pub namespace: String,
    pub name: String,
    /// `None` is the only cluster. A node always names its own, to tell it from a host of the inventory.
    pub cluster: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Pod,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    PersistentVolumeClaim,
    HorizontalPodAutoscaler,
    ResourceQuota,
    Node,
}

impl Kind {
    pub const NAMESPACED: [Self; 8] = [
        Self::Pod,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::PersistentVolumeClaim,
        Self::HorizontalPodAutoscaler,
        Self::ResourceQuota,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pod => "pod",
            Self::Deployment => "deployment",
            Self::StatefulSet => "statefulset",
            Self::DaemonSet => "daemonset",
            Self::Job => "job",
            Self::PersistentVolumeClaim => "persistentvolumeclaim",
            Self::HorizontalPodAutoscaler => "horizontalpodautoscaler",
            Self::ResourceQuota => "resourcequota",
            Self::Node => "node",
        }
    }

    /// The pods that it is about belong to other targets, which have their own locks and pauses.
    pub fn is_only_read(self) -> bool {
        matches!(self, Self::HorizontalPodAutoscaler | Self::ResourceQuota)
    }

    pub fn has_rollouts(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet)
    }
}

/// Nothing that passes can change the path of a request that it is placed in.
pub fn is_object_name(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.len() <= 253
        && name.bytes().next().is_some_and(plain)
        && name.bytes().all(|byte| plain(byte) || b"-.".contains(&byte))
}

impl Object {
    /// Another object of the same namespace and cluster.
    pub fn sibling(&self, kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into(), ..self.clone() }
    }
}

/// As kubectl writes it: `deployment/web`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.as_str(), self.name)
    }
}
