//! From an alert to its rule, its target and its playbook.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Catalog, Lull, OpenWindow, Playbook, Rule, playbook::TargetKind};
use crate::alert::{Alert, HostName, Labels, Object, Reason, ReasonKind, Subject, Target};

/// Where an alert goes.
pub struct Route<'a> {
    pub rule: Option<&'a Rule>,
    /// In the inventory or not.
    pub target: Target,
    pub window: Option<OpenWindow<'a>>,
    /// Its rule with the playbook to run, or the reason why the alert opens no session.
    pub work: Result<(&'a Rule, &'a Arc<Playbook>), Reason>,
}

/// A rule that did not take an alert.
#[derive(Serialize)]
pub struct Miss<'a> {
    pub rule: &'a str,
    pub why: String,
}

impl Catalog {
    pub fn route(&self, alert: &Alert, at: Timestamp) -> Route<'_> {
        let (labels, monitoring) = (&alert.labels, alert.is_about_monitoring());
        let usual = self.usual_target(alert);
        let kind = TargetKind::of(&usual.0);
        let mut candidates = self.index.candidates(labels).into_iter().map(|place| &self.rules[place]);
        let rule = candidates.find(|rule| self.fits(rule, kind) && rule.matches(labels));
        let (target, hindrance) = match rule.filter(|_| monitoring.is_none()).and_then(|rule| rule.own_target(labels)) {
            Some(Ok(named)) => self.located(named, labels),
            Some(Err(why)) => (Target::None, Some(ReasonKind::NoPlaybook.because(why))),
            None => usual,
        };
        let window = rule.and_then(|rule| rule.window_at(at));
        let work = match (monitoring, rule) {
            (Some(why), _) => Err(ReasonKind::Monitoring.because(why)),
            (None, None) => Err(ReasonKind::NoPlaybook.because("no rule matches it")),
            (None, Some(rule)) => self.playbook_for(rule, &target, hindrance, window).map(|playbook| (rule, playbook)),
        };
        Route { rule, target, window, work }
    }

    /// Why each rule before the alert's own did not take it.
    pub fn misses<'a>(&'a self, alert: &Alert) -> Vec<Miss<'a>> {
        let kind = TargetKind::of(&self.usual_target(alert).0);
        let miss = |rule: &'a Rule| {
            let why = match rule.first_miss(&alert.labels) {
                Some(_) if rule.schedule.is_some() => "it runs on a schedule".into(),
                Some(matcher) => matcher.explain(&alert.labels),
                None if self.fits(rule, kind) => return None,
                None => "its playbook is for another kind of target".into(),
            };
            Some(Miss { rule: &rule.name, why })
        };
        self.rules.iter().map_while(miss).collect()
    }

    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }

    pub fn playbook_of(&self, rule: &Rule) -> Option<&Arc<Playbook>> {
        self.playbooks.get(rule.playbook.as_ref()?)
    }

    /// An operator's rule wins even where its playbook cannot run, since a later one may have other approvers.
    fn fits(&self, rule: &Rule, kind: TargetKind) -> bool {
        !rule.built_in || self.playbook_of(rule).is_some_and(|playbook| playbook.target == kind)
    }

    fn playbook_for(
        &self,
        rule: &Rule,
        target: &Target,
        hindrance: Option<Reason>,
        window: Option<OpenWindow>,
    ) -> Result<&Arc<Playbook>, Reason> {
        let playbook = self
            .playbook_of(rule)
            .ok_or_else(|| ReasonKind::Ignored.because(format!("the rule `{}` ignores it", rule.name)))?;
        let fits = playbook.target == TargetKind::of(target);
        match (hindrance, window) {
            (Some(reason), _) if *target != Target::None || !fits => Err(reason),
            _ if !fits => Err(ReasonKind::NoPlaybook.because(format!(
                "the rule `{}` names the playbook `{}`, which is not for a target such as {target}",
                rule.name, playbook.name
            ))),
            (_, Some(window)) if window.then == Lull::Ignore => Err(window.reason()),
            _ => Ok(playbook),
        }
    }

    /// By the usual labels; and why there is none, or why it cannot be touched.
    fn usual_target(&self, alert: &Alert) -> (Target, Option<Reason>) {
        let subject = Subject::of(&alert.labels);
        let (target, hindrance) = match alert.is_about_monitoring().map_or_else(|| subject.target(), Err) {
            Ok(named) => self.located(named, &alert.labels),
            Err(why) => return (Target::None, Some(ReasonKind::NoPlaybook.because(why))),
        };
        // An exporter in a pod has the pod's address, so its host may be known only by the node's name.
        let Some(node) = subject.as_a_node().filter(|_| hindrance.is_some() && target.host().is_some()) else {
            return (target, hindrance);
        };
        let as_host = HostName::new(node).map(Target::Host).filter(|host| self.site(host).is_ok());
        match (as_host, self.config.cluster(subject.cluster(&self.config.cluster_label))) {
            (Some(host), _) => (host, None),
            (None, Ok(cluster)) => Target::node(node, &cluster.name).map_or((target, hindrance), |node| (node, None)),
            (None, Err(_)) if self.config.clusters.is_empty() => (target, hindrance),
            (None, Err(why)) => (target, Some(ReasonKind::OutsideInventory.because(why))),
        }
    }

    /// The target as sessions name it; or as it was named, with why it is not in the inventory.
    fn located(&self, named: Target, labels: &Labels) -> (Target, Option<Reason>) {
        let outside = |why| Some(ReasonKind::OutsideInventory.because(why));
        let target = match &named {
            Target::Object(object) if TargetKind::of(&named) != TargetKind::Node => {
                let name = object.cluster.as_deref().or(Subject::of(labels).cluster(&self.config.cluster_label));
                match self.config.cluster(name) {
                    Ok(_) if self.config.clusters.len() == 1 => named.without_cluster(),
                    Ok(cluster) => Target::Object(Object { cluster: Some(cluster.name.clone()), ..object.clone() }),
                    Err(why) => return (named, outside(why)),
                }
            }
            _ => named,
        };
        let hindrance = self.site(&target).err().and_then(outside);
        (target, hindrance)
    }
}
