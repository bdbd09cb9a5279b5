//! The rules and playbooks that are compiled into the binary.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Playbook, yaml::Document};
use crate::text;

pub const RULES: [&str; 3] = [
    include_str!("../../rules/hosts.yaml"),
    include_str!("../../rules/kubernetes.yaml"),
    include_str!("../../rules/no-target.yaml"),
];
/// Each comes after the one that it extends.
const PLAYBOOKS: [&str; 42] = [
    include_str!("../../playbooks/hosts/process.yaml"),
    include_str!("../../playbooks/hosts/kernel-log.yaml"),
    include_str!("../../playbooks/hosts/service-down.yaml"),
    include_str!("../../playbooks/hosts/disk-full.yaml"),
    include_str!("../../playbooks/hosts/inodes.yaml"),
    include_str!("../../playbooks/hosts/read-only-disk.yaml"),
    include_str!("../../playbooks/hosts/memory.yaml"),
    include_str!("../../playbooks/hosts/cpu.yaml"),
    include_str!("../../playbooks/hosts/disk-io.yaml"),
    include_str!("../../playbooks/hosts/file-descriptors.yaml"),
    include_str!("../../playbooks/hosts/network.yaml"),
    include_str!("../../playbooks/hosts/conntrack.yaml"),
    include_str!("../../playbooks/hosts/raid.yaml"),
    include_str!("../../playbooks/hosts/hardware.yaml"),
    include_str!("../../playbooks/hosts/host.yaml"),
    include_str!("../../playbooks/services/service.yaml"),
    include_str!("../../playbooks/services/clock.yaml"),
    include_str!("../../playbooks/services/exporter-down.yaml"),
    include_str!("../../playbooks/services/nginx.yaml"),
    include_str!("../../playbooks/services/http-probe.yaml"),
    include_str!("../../playbooks/services/certificate.yaml"),
    include_str!("../../playbooks/services/postgres.yaml"),
    include_str!("../../playbooks/services/mysql.yaml"),
    include_str!("../../playbooks/services/redis.yaml"),
    include_str!("../../playbooks/services/container.yaml"),
    include_str!("../../playbooks/services/jvm.yaml"),
    include_str!("../../playbooks/services/kubelet.yaml"),
    include_str!("../../playbooks/kubernetes/workload.yaml"),
    include_str!("../../playbooks/kubernetes/crash-loop.yaml"),
    include_str!("../../playbooks/kubernetes/out-of-memory.yaml"),
    include_str!("../../playbooks/kubernetes/image-pull.yaml"),
    include_str!("../../playbooks/kubernetes/pending-pod.yaml"),
    include_str!("../../playbooks/kubernetes/stuck-rollout.yaml"),
    include_str!("../../playbooks/kubernetes/failed-job.yaml"),
    include_str!("../../playbooks/kubernetes/slow-job.yaml"),
    include_str!("../../playbooks/kubernetes/cpu-throttling.yaml"),
    include_str!("../../playbooks/kubernetes/monitoring.yaml"),
    include_str!("../../playbooks/kubernetes/volume-full.yaml"),
    include_str!("../../playbooks/kubernetes/autoscaler.yaml"),
    include_str!("../../playbooks/kubernetes/quota.yaml"),
    include_str!("../../playbooks/kubernetes/node.yaml"),
    include_str!("../../playbooks/no-target.yaml"),
];

/// The tests come last, and are half of what there would be to read at each start.
fn without_tests(text: &str) -> &str {
    text.split_once("\ntests:\n").map_or(text, |(playbook, _)| playbook)
}

fn parse(text: &str) -> Playbook {
    serde_saphyr::from_str(text).expect("a built-in playbook is valid")
}

/// As it is written, with its comments and tests.
pub fn source(name: &str) -> Option<&'static str> {
    PLAYBOOKS.into_iter().find(|text| parse(without_tests(text)).name == name)
}

pub fn playbooks() -> IndexMap<String, Arc<Playbook>> {
    let mut playbooks = IndexMap::<_, Arc<_>>::new();
    for text in PLAYBOOKS {
        let mut playbook = parse(without_tests(text));
        if let Some(base) = playbook.extends.as_ref().and_then(|name| playbooks.get(name)) {
            playbook = playbook.extending(base);
        }
        playbooks.insert(playbook.name.clone(), Arc::new(playbook));
    }
    playbooks
}

pub fn with_its_base(
    own: Playbook,
    built_in: &IndexMap<String, Arc<Playbook>>,
    document: &mut Document,
) -> Option<Playbook> {
    let Some(name) = &own.extends else { return Some(own) };
    let fitting = || built_in.values().filter(|base| base.target == own.target);
    let Some(base) = fitting().find(|base| base.name == *name) else {
        let fix = text::suggest(name, fitting().map(|base| base.name.as_str()));
        document.note("extends", format!("there is no built-in playbook `{name}` for this kind of target"), fix);
        return None;
    };
    for name in own.values.keys().filter(|name| base.values.contains_key(*name) && !own.replaces.contains(name)) {
        let fix = format!("rename it; or, to change what `{}` does, list it under `replaces`", base.name);
        document.note(&format!("values.{name}"), format!("`{}` has a value called `{name}` too", base.name), fix);
    }
    Some(own.extending(base))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        catalog::{playbook_check, playbook_test},
        policy::{Policy, Redactor},
    };

    #[test]
    fn playbooks_pass_the_check_and_their_tests() {
        let mut problems = String::new();
        let built_in = playbooks();
        for text in PLAYBOOKS {
            let mut document = Document::parse("built-in".into(), text).unwrap();
            let mut playbook = with_its_base(parse(text), &built_in, &mut document).unwrap();
            playbook_check::check(&playbook, &Policy::built_in(), &Redactor::default(), &mut document);

            playbook_test::run_all(&mut playbook, &Policy::built_in(), &Redactor::default(), &mut document);
            problems.extend(document.problems.iter().map(|problem| format!("{}: {problem}\n", playbook.name)));
        }
        assert!(problems.is_empty(), "{problems}");
    }
}
