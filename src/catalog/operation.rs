//! What a step does: a shell command on a host, or a typed call to a cluster or a source of evidence.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::{Map, Value};

use crate::{alert::Object, period::Period, text};

pub const QUERY_TOOLS: [&str; 3] = ["query_metrics", "list_metrics", "query_logs"];
pub const KUBERNETES_TOOLS: [&str; 4] = ["kubernetes_get", "pod_logs", "pod_execute", "kubernetes_action"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Get(Get),
    Logs(Logs),
    Exec(Exec),
    /// As it was asked for. It never runs: the cluster first turns it into an `Edit` or an `Evict`.
    Action(Action),
    Edit(Edit),
    Evict {
        pod: String,
        uid: String,
    },
    /// Passes when the object is whole and ready, and the pod with the uid `without`, if any, is gone.
    Ready {
        object: Object,
        without: Option<String>,
        /// Once one of these is no longer as the change left it, the check says nothing of that change.
        edited: Vec<Field>,
    },
    Query(Query),
    Mcp(McpCall),
    #[serde(untagged)]
    Shell(String),
}

/// Always a read, on any target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Metrics(QueryMetrics),
    MetricNames(ListMetrics),
    Logs(QueryLogs),
    McpTool { tool: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryMetrics {
    pub query: String,
    /// Up to now. Without it, the present value.
    pub range: Option<Period>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListMetrics {
    pub selector: Option<String>,
    pub label: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryLogs {
    pub query: String,
    pub since: Option<Period>,
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpCall {
    pub server: String,
    pub tool: String,
    pub arguments: Map<String, Value>,
}

/// With nothing given, the target and its pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Get {
    pub kind: Option<String>,
    pub name: Option<String>,
    pub selector: Option<String>,
}

/// Without a pod or container, the target's least healthy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logs {
    pub pod: Option<String>,
    pub container: Option<String>,
    /// By default, the run that last ended badly, if that was recent.
    #[serde(deserialize_with = "maybe_in_quotes")]
    pub previous: Option<bool>,
    pub since: Option<Period>,
    #[serde(deserialize_with = "maybe_in_quotes")]
    pub tail: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    pub command: String,
    pub pod: Option<String>,
    pub container: Option<String>,
    /// Set for a change, so that it does not run in a later pod of the same name.
    pub uid: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Restart {},
    Rollback {
        #[serde(default, deserialize_with = "maybe_in_quotes")]
        revision: Option<u64>,
    },
    Scale {
        #[serde(deserialize_with = "maybe_in_quotes")]
        replicas: u32,
    },
    SetImage {
        container: Option<String>,
        image: String,
    },
    SetResources {
        container: Option<String>,
        memory_limit: Option<String>,
        cpu_limit: Option<String>,
        memory_request: Option<String>,
        cpu_request: Option<String>,
    },
    DeletePod {
        pod: Option<String>,
    },
    Cordon {},
    Uncordon {},
}

/// New values for some fields of one object, valid only while it is that object and they are what they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub what: String,
    pub object: Object,
    pub uid: String,
    pub fields: Vec<Field>,
    /// Afterwards, its pods of earlier revisions that are not ready.
    pub evicts_stuck_pods: bool,
}

/// A pod template can hold literal secrets, so it is stored by reference, and every value is compared by digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The keys down to it. In a list, a key is the `name` of an item.
    pub path: Vec<String>,
    pub digest_before: String,
    pub content: Content,
    pub digest_after: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// It is only compared.
    Kept,
    /// Null removes the field.
    Value(Value),
    /// The pod template of the ReplicaSet or ControllerRevision with this name.
    TemplateOf(String),
}

/// Templates, and some models, give a number or a switch as text.
pub(crate) fn maybe_in_quotes<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let unquoted = value.as_str().and_then(|text| serde_json::from_str(&text.to_lowercase()).ok());
    serde_json::from_value(unquoted.unwrap_or(value)).map_err(D::Error::custom)
}

impl Operation {
    /// An argument that is null or empty counts as absent.
    pub fn from_tool(tool: &str, arguments: impl IntoIterator<Item = (String, Value)>) -> Result<Self, String> {
        let arguments =
            Value::Object(arguments.into_iter().filter(|(_, value)| !value.is_null() && *value != "").collect());
        let operation = match tool {
            "kubernetes_get" => serde_json::from_value(arguments).map(Self::Get),
            "pod_logs" => serde_json::from_value(arguments).map(Self::Logs),
            "pod_execute" => serde_json::from_value(arguments).map(Self::Exec),
            "kubernetes_action" => serde_json::from_value(arguments).map(Self::Action),
            "query_metrics" => serde_json::from_value(arguments).map(Query::Metrics).map(Self::Query),
            "list_metrics" => serde_json::from_value(arguments).map(Query::MetricNames).map(Self::Query),
            "query_logs" => serde_json::from_value(arguments).map(Query::Logs).map(Self::Query),
            _ => {
                return Err(format!(
                    "there is no tool `{tool}`; {}",
                    text::suggest(tool, KUBERNETES_TOOLS.into_iter().chain(QUERY_TOOLS))
                ));
            }
        };
        operation.map_err(|error| format!("its arguments are wrong: {error}"))
    }

    /// The shell command within it, for the policy to judge.
    pub fn command_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Shell(command) | Self::Exec(Exec { command, .. }) => Some(command),
            Self::Get(_)
            | Self::Logs(_)
            | Self::Action(_)
            | Self::Edit(_)
            | Self::Evict { .. }
            | Self::Ready { .. }
            | Self::Query(_)
            | Self::Mcp(_) => None,
        }
    }

    /// `command`, run in the same place as this.
    pub fn alongside(&self, command: String) -> Self {
        match self {
            Self::Exec(exec) => Self::Exec(Exec { command, ..exec.clone() }),
            _ => Self::Shell(command),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = |tool: &str, arguments: Value| {
            let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            let given: String = given.map(|(name, value)| format!(" {name}={}", text::plain(value))).collect();
            write!(f, "{tool}{given}")
        };
        match self {
            Self::Get(get) => call("kubernetes_get", serde_json::json!(get)),
            Self::Logs(logs) => call("pod_logs", serde_json::json!(logs)),
            Self::Action(action) => call("kubernetes_action", serde_json::json!(action)),
            Self::Query(Query::Metrics(query)) => call("query_metrics", serde_json::json!(query)),
            Self::Query(Query::MetricNames(list)) => call("list_metrics", serde_json::json!(list)),
            Self::Query(Query::Logs(query)) => call("query_logs", serde_json::json!(query)),
            Self::Query(Query::McpTool { tool }) => write!(f, "mcp_describe {tool}"),
            Self::Mcp(McpCall { server, tool, arguments }) => {
                write!(f, "mcp_call {server}.{tool} {}", serde_json::json!(arguments))
            }
            Self::Shell(command) | Self::Edit(Edit { what: command, .. }) => f.write_str(command),
            Self::Exec(Exec { command, pod, container, .. }) => {
                let container = container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
                write!(
                    f,
                    "in {}{container}: {command}",
                    pod.as_ref().map_or("the pod".into(), |pod| format!("pod/{pod}"))
                )
            }
            Self::Evict { pod, .. } => write!(f, "evict pod/{pod}"),
            Self::Ready { object, without: None, .. } => write!(f, "{object} is ready"),
            Self::Ready { object, without: Some(_), .. } => write!(f, "{object} is ready without that pod"),
        }
    }
}
