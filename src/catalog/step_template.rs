//! A step as a playbook writes it: a command, or one tool with its arguments.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Operation,
    operation::QUERY_TOOLS,
    template::{Form, Renderer},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "write a command, or a tool and its arguments, like `pod_logs: {tail: 50}`")]
pub enum StepTemplate {
    Command(String),
    Tool(IndexMap<String, IndexMap<String, Value>>),
}

fn form_of(tool: &str, argument: &str) -> Form {
    match argument {
        "command" => Form::Command,
        "query" | "selector" if QUERY_TOOLS.contains(&tool) => Form::Query,
        _ => Form::Text,
    }
}

impl StepTemplate {
    pub(super) fn sources(&self) -> Vec<(&str, Form)> {
        match self {
            Self::Command(source) => vec![(source, Form::Command)],
            Self::Tool(tools) => tools
                .iter()
                .flat_map(|(tool, arguments)| {
                    arguments.iter().filter_map(|(name, value)| Some((value.as_str()?, form_of(tool, name))))
                })
                .collect(),
        }
    }

    /// `Ok(None)` for a command that renders to nothing.
    pub(super) fn render(&self, render: &Renderer) -> Result<Option<Operation>, String> {
        self.with_values(|source, form| match form {
            Form::Command => render.command(source).map_err(|error| error.to_string()),
            Form::Query => render.query(source).map_err(|error| error.to_string()),
            Form::Text | Form::Expression => render.text(source).map_err(|error| error.to_string()),
        })
    }

    pub(super) fn with_values(
        &self,
        fill: impl Fn(&str, Form) -> Result<String, String>,
    ) -> Result<Option<Operation>, String> {
        let (tool, arguments) = match self {
            Self::Command(source) => {
                return Ok(Some(fill(source, Form::Command)?)
                    .filter(|command| !command.is_empty())
                    .map(Operation::Shell));
            }
            Self::Tool(tools) => tools
                .first()
                .filter(|_| tools.len() == 1)
                .ok_or("a step has exactly one tool; one with no arguments is written `kubernetes_get: {}`")?,
        };
        let argument = |(name, value): (&String, &Value)| match value.as_str() {
            // A selector is a query, and the action and kind say what is done to what.
            Some(source)
                if ["selector", "action", "kind"].contains(&name.as_str())
                    && form_of(tool, name) == Form::Text
                    && source.contains('{') =>
            {
                Err(format!("`{name}` cannot be a template"))
            }
            Some(source) => Ok((name.clone(), fill(source, form_of(tool, name))?.into())),
            None => Ok((name.clone(), value.clone())),
        };
        let arguments = arguments.iter().map(argument).collect::<Result<Vec<(_, Value)>, _>>()?;
        if arguments.iter().any(|(name, value)| name == "command" && value == "") {
            return Ok(None);
        }
        Operation::from_tool(tool, arguments).map(Some)
    }
}
