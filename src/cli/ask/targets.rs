//! From the names and globs that a person gives, to targets.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail, ensure};
use globset::Glob;
use indexmap::IndexSet;

use crate::{
    alert::Target,
    cli::{Exit, client::Client},
    engine::nearest,
    store::index::Summary,
    text,
    tools::PodChoice,
    web::api::{Inventory, List},
};

#[derive(Clone, Default)]
pub struct Named {
    pub hosts: Vec<String>,
    pub pods: Vec<String>,
    pub container: Option<String>,
    pub as_a_team: bool,
}

fn is_a_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{']) && !name.contains(':')
}

/// In the order of their numbers, so that `web-2` comes before `web-10`.
fn matching(glob: &str, known: &BTreeSet<String>, noun: &str) -> anyhow::Result<Vec<String>> {
    let matcher = Glob::new(&glob.to_lowercase())?.compile_matcher();
    let mut names: Vec<_> = known.iter().filter(|name| matcher.is_match(name)).cloned().collect();
    ensure!(!names.is_empty(), "no {noun} fits `{glob}`.{}", nearest(glob, known));
    names.sort_by_key(String::len);
    Ok(names)
}

impl Named {
    /// What a session is on, for a new one on the same. A workload has none, since its pods come and go.
    pub fn of(summary: &Summary) -> Self {
        let own = Some(&summary.target).filter(|_| summary.led().is_empty());
        let (hosts, others): (Vec<_>, Vec<_>) =
            own.into_iter().chain(summary.led()).partition(|target| target.host().is_some());
        let pods =
            others.iter().filter_map(|target| Some(target.to_string().strip_prefix("pod/")?.to_owned())).collect();
        Self {
            hosts: hosts.into_iter().map(Target::short).collect(),
            pods,
            container: None,
            as_a_team: !summary.led().is_empty(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.pods.is_empty()
    }

    pub fn label(&self) -> String {
        text::listed(self.hosts.iter().chain(&self.pods))
    }

    /// Exactly one, unless it is for a team. With none named, the inventory's only host will do.
    pub async fn resolve(&self, client: &Client) -> anyhow::Result<Vec<Target>> {
        let needs_it = self.is_empty() || self.hosts.iter().chain(&self.pods).any(|name| is_a_glob(name));
        let inventory: Inventory =
            if needs_it { client.get("api/inventory", &()).await? } else { Inventory::default() };
        let mut written = Vec::new();
        if self.is_empty() {
            let some = inventory.hosts.first().map_or("NAME", String::as_str);
            ensure!(
                inventory.only_host().is_some(),
                Exit::usage(format!("say where, such as --host {some} or --pod NAMESPACE/NAME"))
            );
            written.push(format!("host/{some}"));
        }
        for host in self.hosts.iter().map(|host| host.trim().trim_start_matches("host/")) {
            let noun = "host that the config, its `known_hosts` or a recent session names";
            let names = if is_a_glob(host) { matching(host, &inventory.hosts, noun)? } else { vec![host.into()] };
            written.extend(names.iter().map(|name| format!("host/{name}")));
        }
        for pod in &self.pods {
            written.extend(pods(pod.trim(), &inventory, client).await?);
        }
        let parse = |written: &String| {
            let wrong = |_| {
                anyhow!("`{}` is not the name of a host or a pod", written.split_once('/').map_or("", |(_, name)| name))
            };
            written.parse().map_err(wrong)
        };
        let targets = written.iter().map(parse).collect::<anyhow::Result<IndexSet<Target>>>()?;
        ensure!(
            self.as_a_team || targets.len() == 1,
            Exit::usage(format!(
                "that is {} targets, which takes a team: `--team`, or at the prompt `/team`",
                targets.len()
            ))
        );
        Ok(targets.into_iter().collect())
    }
}

async fn pods(named: &str, inventory: &Inventory, client: &Client) -> anyhow::Result<Vec<String>> {
    let (path, cluster) = named.split_once('@').map_or((named, None), |(path, cluster)| (path, Some(cluster)));
    let (["pod", namespace, name] | [namespace, name]) = path.split('/').collect::<Vec<_>>()[..] else {
        bail!(Exit::usage(format!("`{named}` is no pod: write NAMESPACE/NAME")));
    };
    let at = cluster.map(|cluster| format!("@{cluster}")).unwrap_or_default();
    if !is_a_glob(name) {
        return Ok(vec![format!("pod/{namespace}/{name}{at}")]);
    }
    let cluster = match (cluster, inventory.clusters.as_slice()) {
        (Some(cluster), _) => cluster,
        (None, [only]) => &only.name,
        (None, []) => bail!("the config has no `clusters`"),
        (None, _) => bail!(Exit::usage(format!("there are several clusters: write {named}@CLUSTER"))),
    };
    let segment = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let listed: List<PodChoice> =
        client.get(&format!("api/inventory/{}/{}/pods", segment(cluster), segment(namespace)), &()).await?;
    let names =
        matching(name, &listed.items.into_iter().map(|pod| pod.name).collect(), &format!("pod of {namespace}"))?;
    Ok(names.iter().map(|name| format!("pod/{namespace}/{name}{at}")).collect())
}
