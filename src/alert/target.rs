//! What an alert is about.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{HostName, Kind, Object, is_object_name};

/// Written `none`, `host/NAME` or `KIND/NAMESPACE/NAME`, with `@CLUSTER` where the cluster must be named.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Target {
    Host(HostName),
    Object(Object),
    None,
}

crate::text::written_as_text!(
    Target,
    "`none`, `host/NAME` or `KIND/NAMESPACE/NAME`, with `@CLUSTER` where there are several."
);

impl Target {
    pub(super) fn object(kind: Kind, namespace: &str, name: &str, cluster: Option<&str>) -> Option<Self> {
        let object = Object { kind, namespace: namespace.into(), name: name.into(), cluster: cluster.map(Into::into) };
        ((kind == Kind::Node || is_object_name(namespace)) && is_object_name(name)).then_some(Self::Object(object))
    }

    pub fn node(name: &str, cluster: &str) -> Option<Self> {
        Self::object(Kind::Node, "", name, Some(cluster))
    }

    pub fn host(&self) -> Option<&HostName> {
        if let Self::Host(host) = self { Some(host) } else { None }
    }

    /// For people: a host goes by its name alone.
    pub fn short(&self) -> String {
        self.host().map_or_else(|| self.to_string(), ToString::to_string)
    }

    /// `web-1` will do for `host/web-1`.
    pub fn from_short(text: &str) -> Result<Self, String> {
        text.parse().or_else(|why| format!("host/{text}").parse().map_err(|_| why))
    }

    pub fn is_in_a_cluster(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    pub fn without_cluster(&self) -> Self {
        match self {
            Self::Object(Object { kind: Kind::Node, name, .. }) => {
                HostName::new(name).map_or_else(|| self.clone(), Self::Host)
            }
            Self::Object(object) => Self::Object(Object { cluster: None, ..object.clone() }),
            Self::Host(_) | Self::None => self.clone(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = match self {
            Self::Host(host) => return write!(f, "host/{host}"),
            Self::None => return f.write_str("none"),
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
            (["none"], None) => Some(Self::None),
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
    fn a_target_reads_back_as_it_was_written() {
        for text in
            ["none", "host/web-1", "host/worker-3@prod", "statefulset/db/pg", "pod/shop/cart-0@arn:aws:eks/prod"]
        {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
    }
}
