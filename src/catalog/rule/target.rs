//! A target that a rule builds from an alert's labels.

use crate::{
    alert::{HostName, Kind, Labels, Target},
    catalog::{
        playbook::TargetKind,
        template::{self, Form, Renderer},
    },
    text,
};

#[derive(Debug)]
pub(super) struct TargetTemplate {
    source: String,
    pub kind: TargetKind,
}

impl TargetTemplate {
    /// Its kind is written out, so that no label can choose one.
    pub fn new(source: &str) -> Result<Self, String> {
        let names = template::names(source, Form::Text).map_err(|error| template::describe(&error))?;
        if let Some(name) = names.iter().find(|name| name.split('.').next() != Some("labels")) {
            return Err(format!("it can use only `labels`, and not `{name}`"));
        }
        let kind = match source.split('/').next().unwrap_or_default() {
            "none" => TargetKind::None,
            "host" if source.contains('@') => TargetKind::Node,
            "host" => TargetKind::Host,
            kind if Kind::NAMESPACED.iter().any(|known| known.as_str() == kind) => TargetKind::Kubernetes,
            _ => return Err("it must start with its kind, such as `host/` or `deployment/`".into()),
        };
        let template = Self { source: source.into(), kind };
        if names.is_empty() {
            template.render(&Labels::new())?;
        }
        Ok(template)
    }

    fn is_one_value(&self) -> bool {
        self.source
            .strip_prefix("host/{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .is_some_and(|inner| !inner.contains("{{"))
    }

    /// If it uses no label.
    pub fn fixed(&self) -> Option<Target> {
        self.render(&Labels::new()).ok().filter(|_| !self.source.contains('{'))
    }

    pub fn render(&self, labels: &Labels) -> Result<Target, String> {
        let written = Renderer::of_labels(labels).text(&self.source).map_err(|error| error.to_string())?;
        let target = match written.strip_prefix("host/") {
            // Read as a URL, a value among fixed text could cut that text off.
            Some(address) if self.kind == TargetKind::Host && self.is_one_value() => {
                HostName::from_address(address).map(Target::Host)
            }
            // Nor can a label add a cluster.
            _ => written.parse().ok().filter(|_| written.contains('@') == self.source.contains('@')),
        };
        target.ok_or_else(|| format!("`{}` is not a target", text::clip(&written, 120)))
    }
}
