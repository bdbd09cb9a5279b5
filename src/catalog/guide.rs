//! The playbook that best fits the words of a task, as advice for its plan.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Catalog, Playbook, TargetKind, playbook::Runbook};
use crate::{alert::Target, text};

const MAX_CHARS: usize = 1500;
/// A longer step is too tied to an alert's labels and to other probes to be of use by itself.
const MAX_STEP_CHARS: usize = 140;
/// So `fills` and `filling` are one word.
const STEM_CHARS: usize = 4;
/// A word of a playbook's name counts as so many of its sentences' words.
const NAME_WEIGHT: f64 = 4.0;
/// A word that one playbook alone has scores 1.
const LEAST_SCORE: f64 = 2.0;
const FILLERS: [&str; 24] = [
    "and", "are", "but", "can", "does", "find", "for", "from", "has", "have", "host", "how", "its", "look", "not",
    "out", "that", "the", "this", "was", "what", "whic", "why", "with",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guide {
    pub playbook: String,
    pub text: String,
}

fn stems(words: &str) -> BTreeSet<String> {
    let stem = |word: &str| word.to_lowercase().chars().take(STEM_CHARS).collect::<String>();
    let all = words.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).map(stem);
    all.filter(|stem| !FILLERS.contains(&stem.as_str())).collect()
}

impl Catalog {
    /// `None` when none comes close.
    pub fn guide_for(&self, target: &Target, task: &str) -> Option<Guide> {
        let candidates: Vec<_> = (self.playbooks.values().filter(|playbook| playbook.target == TargetKind::of(target)))
            .map(|playbook| {
                let sentences = playbook.title.iter().chain(&playbook.prompt).map(String::as_str);
                (playbook, stems(&playbook.name), stems(&sentences.collect::<Vec<_>>().join(" ")))
            })
            .collect();
        let asked = stems(task);
        let score = |name: &BTreeSet<String>, sentences: &BTreeSet<String>| -> f64 {
            let in_names = |stem: &String| candidates.iter().filter(|(_, name, _)| name.contains(stem)).count();
            let in_sentences = |stem: &String| candidates.iter().filter(|(.., words)| words.contains(stem)).count();
            let of_name = asked.intersection(name).map(|stem| NAME_WEIGHT / in_names(stem) as f64);
            of_name.chain(asked.intersection(sentences).map(|stem| 1.0 / in_sentences(stem) as f64)).sum()
        };
        let scored = candidates.iter().map(|(playbook, name, sentences)| (score(name, sentences), playbook));
        let (_, playbook) = scored.filter(|(score, _)| *score >= LEAST_SCORE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Guide { playbook: playbook.name.clone(), text: text::clip(&advice(playbook), MAX_CHARS).into() })
    }
}

fn advice(playbook: &Playbook) -> String {
    let runbook = playbook.runbook.iter().filter_map(|runbook| match runbook {
        Runbook::Read { text } => Some(text.clone()),
        Runbook::File(_) => None,
    });
    let probes = playbook.probes.values().map(|probe| ("It reads", probe));
    let remedies = playbook.remedies.values().map(|remedy| ("It may propose", &remedy.run));
    let steps =
        probes.chain(remedies).map(|(verb, step)| (verb, text::one_line(&text::plain(&serde_json::json!(step)))));
    let plain = steps.filter(|(_, step)| step.len() <= MAX_STEP_CHARS && !step.contains("{%"));
    let lines = playbook.prompt.iter().cloned().chain(plain.map(|(verb, step)| format!("{verb}: {step}")));
    lines.chain(runbook).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gets_the_playbook_that_is_about_it_or_none() {
        let (catalog, host) = (Catalog::built_in().unwrap(), "host/web-1".parse().unwrap());
        for (task, playbook) in [
            ("The disk is full, clean it up", Some("disk-full")),
            ("why does NGINX answer 502?", Some("nginx")),
            ("what is eating the memory", Some("memory")),
            ("is postgresql's replica behind?", Some("postgres")),
            ("who logged in today?", None),
            ("say hello", None),
        ] {
            assert_eq!(catalog.guide_for(&host, task).map(|guide| guide.playbook).as_deref(), playbook, "{task}");
        }
    }
}
