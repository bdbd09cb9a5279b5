//! From an alert's labels to its place in the inventory, its rule and its playbook.

use std::sync::Arc;

use super::{
    Catalog, Place, Playbook, Rule, Site,
    config::{Cluster, Reader},
    playbook::TargetKind,
};
use crate::{
    alert::{Kind, Labels, Object, Target},
    text,
};

/// Where an alert goes.
pub struct Route<'a> {
    pub rule: Option<&'a Rule>,
    pub target: Option<Target>,
    /// The playbook to run, or the reason why the alert opens no session.
    pub playbook: Result<&'a Arc<Playbook>, String>,
}

impl Catalog {
    pub fn site<'a>(&'a self, target: &'a Target) -> Result<Site<'a>, String> {
        let place = match target {
            Target::Host(name) => {
                let entry = self.inventory.entry_for(name).and_then(|index| self.config.hosts.get(index));
                Place::Host(name, entry.ok_or_else(|| format!("{name} is not under `hosts` in the config"))?)
            }
            Target::Object(object) => {
                let cluster = self.cluster(object.cluster.as_deref())?;
                if object.kind != Kind::Node && !cluster.namespaces.contains(&object.namespace) {
                    return Err(format!(
                        "the namespace {} is not listed for the cluster {}",
                        object.namespace, cluster.name
                    ));
                }
                Place::Cluster(object, cluster)
            }
        };
        Ok(Site { target, place, policy: &self.policy, redactor: &self.redactor })
    }

    /// Whether this is a workload that names no cluster, and whose namespace one of them lists.
    pub fn knows_in_some_cluster(&self, target: &Target) -> bool {
        let Target::Object(object @ Object { cluster: None, .. }) = target else { return false };
        object.kind != Kind::Pod
            && self.config.clusters.iter().any(|cluster| cluster.namespaces.contains(&object.namespace))
    }

    /// With several, one is never chosen by default.
    fn cluster(&self, name: Option<&str>) -> Result<&Cluster, String> {
        match (name, self.config.clusters.as_slice()) {
            (_, []) => Err("it is about Kubernetes, and the config has no `clusters`".into()),
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(format!("there are several clusters, and no `{}` label says which", self.config.cluster_label))
            }
            (Some(name), all) => all
                .iter()
                .find(|cluster| cluster.name == name)
                .ok_or_else(|| format!("the cluster {} is not under `clusters`", text::clip(name, 80))),
        }
    }

    /// Of a target that has left the inventory, nothing more is shown.
    pub fn withholds(&self, target: &Target, from: Reader) -> bool {
        self.site(target).ok().is_none_or(|site| site.withholds(from))
    }

    /// The target as sessions name it, if it is in the inventory.
    fn locate(&self, named: &Target, labels: &Labels) -> Result<Target, String> {
        let cluster = || self.cluster(labels.get(&self.config.cluster_label).map(String::as_str));
        let target = match (named, labels.get("exported_node").or(labels.get("node"))) {
            (Target::Object(object), _) => {
                let cluster = Some(cluster()?.name.clone()).filter(|_| self.config.clusters.len() > 1);
                Target::Object(Object { cluster, ..object.clone() })
            }
            (Target::Host(_), Some(node)) if self.site(named).is_err() && !self.config.clusters.is_empty() => {
                Target::node(node, &cluster()?.name).unwrap_or_else(|| named.clone())
            }
            (Target::Host(_), _) => named.clone(),
        };
        self.site(&target)?;
        Ok(target)
    }

    pub fn route(&self, labels: &Labels) -> Route<'_> {
        let named = Target::of(labels);
        let located = named.as_ref().map_err(|why| (*why).to_owned()).and_then(|named| self.locate(named, labels));
        let target = located.clone().ok().or(named.ok());
        let kind = target.as_ref().map_or(TargetKind::Host, TargetKind::of);
        let playbook_of = |rule: &Rule| rule.playbook.as_ref().and_then(|name| self.playbooks.get(name));
        // An operator's rule wins even where its playbook cannot run, since a later one may have other approvers.
        let applies = |rule: &&Rule| {
            rule.matches(labels)
                && (!rule.built_in || playbook_of(rule).is_some_and(|playbook| playbook.target == kind))
        };
        let rule = self.rules.iter().find(applies);
        let playbook = rule.ok_or_else(|| "no rule matches it".to_owned()).and_then(|rule| {
            let playbook = playbook_of(rule).ok_or_else(|| format!("the rule `{}` ignores it", rule.name))?;
            let target = located?;
            let misfit = || {
                format!(
                    "the rule `{}` names the playbook `{}`, which is not for a target such as {target}",
                    rule.name, playbook.name
                )
            };
            Some(playbook).filter(|playbook| playbook.target == kind).ok_or_else(misfit)
        });
        Route { rule, target, playbook }
    }
}
