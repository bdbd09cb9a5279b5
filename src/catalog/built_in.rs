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
const PLAYBOOKS: [&str; 12] = [
    include_str!("../../playbooks/service-down.yaml"),
    include_str!("../../playbooks/disk-full.yaml"),
    include_str!("../../playbooks/host.yaml"),
    include_str!("../../playbooks/workload.yaml"),
    include_str!("../../playbooks/crash-loop.yaml"),
    include_str!("../../playbooks/out-of-memory.yaml"),
    include_str!("../../playbooks/image-pull.yaml"),
    include_str!("../../playbooks/pending-pod.yaml"),
    include_str!("../../playbooks/stuck-rollout.yaml"),
    include_str!("../../playbooks/failed-job.yaml"),
    include_str!("../../playbooks/node.yaml"),
    include_str!("../../playbooks/no-target.yaml"),
];

fn parse(text: &str) -> Playbook {
    serde_saphyr::from_str(text).expect("a built-in playbook is valid")
}

/// As it is written, with its comments and tests.
pub fn source(name: &str) -> Option<&'static str> {
    PLAYBOOKS.into_iter().find(|text| parse(text).name == name)
}

pub fn playbooks() -> IndexMap<String, Arc<Playbook>> {
    let mut playbooks = IndexMap::<_, Arc<_>>::new();
    for text in PLAYBOOKS {
        let mut playbook = Playbook { tests: Vec::new(), ..parse(text) };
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
        for (text, playbook) in PLAYBOOKS.into_iter().zip(playbooks().values()) {
            let mut document = Document::parse("built-in".into(), text).unwrap();
            playbook_check::check(playbook, &Policy::built_in(), &Redactor::default(), &mut document);
            let mut playbook = Playbook { tests: parse(text).tests, ..Playbook::clone(playbook) };
            playbook_test::run_all(&mut playbook, &Policy::built_in(), &Redactor::default(), &mut document);
            assert_eq!(document.problems, []);
        }
    }
}
