//! The hosts that stanch knows by name, and what to say of a target that it does not.

use std::collections::BTreeSet;

use super::{Engine, control::Result};
use crate::{
    alert::{HostName, Kind, Target},
    catalog::Place,
    session::{Outcome, Refusal},
    store::{self, Page, index},
    text, tools,
};

const RECENT_SESSIONS: usize = 500;
const NEAREST: usize = 3;

impl Engine {
    /// A glob or a range lists no names. So these are the config's own, those in its `known_hosts`, and recent sessions'.
    pub async fn hosts_of(&self, person: &str) -> store::Result<BTreeSet<String>> {
        let (catalog, page) = (self.catalog(), Page { after: None, descending: true, limit: RECENT_SESSIONS });
        let entries = &catalog.config.hosts;
        let mut names: Vec<_> = entries.iter().flat_map(|entry| &entry.patterns).cloned().collect();
        for file in BTreeSet::from_iter(entries.iter().flat_map(|entry| &entry.ssh).flat_map(|ssh| &ssh.known_hosts)) {
            let bytes = tokio::fs::read(file).await.unwrap_or_default();
            names.extend(tools::names_on_file(&String::from_utf8_lossy(&bytes)).map(String::from));
        }
        let recent = index::list(&*self.store, &index::Filter::default(), None, &page).await?.items;
        // A name that never answered may have been a slip of the finger.
        let reached = recent.into_iter().filter(|(_, summary)| summary.outcome != Some(Outcome::Failed));
        Ok((names.iter().filter_map(|name| HostName::new(name)).map(Target::Host))
            .chain(reached.map(|(_, summary)| summary.target))
            .filter(|target| catalog.config.sees(person, target) && catalog.site(target).is_ok())
            .filter_map(|target| target.host().map(ToString::to_string))
            .collect())
    }

    /// It must be the person's to see, in the inventory, and, if it is a pod, exist.
    pub(super) async fn require_target(&self, person: &str, target: &Target, verb: &str) -> Result<()> {
        let loaded = self.in_force.get();
        let (catalog, config) = (&loaded.catalog, &loaded.catalog.config);
        if !config.sees(person, target) {
            return Err(self.refuse(person, verb, None, Refusal::Confined(person.into())).await);
        }
        let (why, wrong, known) = match (catalog.site(target).map(|site| site.place), target) {
            (Ok(Place::Cluster(pod, cluster)), _) if pod.kind == Kind::Pod => {
                // If the cluster is down, the session says so.
                let Ok(pods) = loaded.tools.clusters.pods(cluster, &pod.namespace).await else { return Ok(()) };
                if pods.iter().any(|other| other.name == pod.name) {
                    return Ok(());
                }
                let why = format!("the namespace {} has no pod {}", pod.namespace, pod.name);
                (why, pod.name.as_str(), pods.into_iter().map(|pod| pod.name).collect())
            }
            (Ok(_), _) => return Ok(()),
            (Err(why), Target::Host(host)) => (why, host.as_str(), self.hosts_of(person).await?),
            (Err(why), Target::Object(object)) => {
                let listed = config.cluster(object.cluster.as_deref()).into_iter().flat_map(|cluster| {
                    cluster.namespaces.iter().filter(|name| config.sees_namespace(person, &cluster.name, name))
                });
                (why, object.namespace.as_str(), listed.cloned().collect())
            }
            (Err(why), Target::None) => (why, "", BTreeSet::new()),
        };
        Err(Refusal::Unknown(format!("Cannot {verb} there: {why}.{}", nearest(wrong, &known))).into())
    }
}

/// A sentence to follow another, or nothing.
pub fn nearest(wrong: &str, known: &BTreeSet<String>) -> String {
    let mut ranked: Vec<_> = known.iter().map(|name| (strsim::jaro_winkler(wrong, name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    match text::listed(ranked.iter().take(NEAREST).map(|(_, name)| name)) {
        names if names.is_empty() => names,
        names => format!(" The nearest: {names}."),
    }
}
