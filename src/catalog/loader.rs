//! Reads the files that the config names, and collects every mistake in them.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use aws_lc_rs::digest;
use indexmap::IndexMap;

use super::{
    Config, Playbook, Problem, Problems, Rule, built_in,
    config::{DEFAULT_MODEL, SMALLEST_CONTEXT},
    inventory::Inventory,
    playbook::{Runbook, TargetKind},
    playbook_check, playbook_test,
    rule::{self, Known, RuleFile, WrittenRule},
    yaml::Document,
};
use crate::{
    policy::{Mistake, Policy, PolicyFile, Redactor},
    text,
};

/// It goes to the model whole.
const MAX_RUNBOOK_BYTES: u64 = 32 << 10;
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Every playbook's name, with its kind of target unless it is too faulty to tell.
type Kinds = IndexMap<String, Option<TargetKind>>;

/// Whether playbooks' tests run. A failing one must not keep its author from the tools to mend it.
#[derive(Clone, Copy, PartialEq)]
pub enum Tests {
    Run,
    Skip,
}

pub struct Loader<'a> {
    folder: &'a Path,
    config: &'a Config,
    config_document: Document,
    problems: Vec<Problem>,
    digest: digest::Context,
    pub playbook_files: IndexMap<String, PathBuf>,
    /// By playbook.
    runbook_bytes: HashMap<String, usize>,
}

impl<'a> Loader<'a> {
    pub fn new(folder: &'a Path, config: &'a Config, config_document: Document) -> Self {
        let mut digest = digest::Context::new(&digest::SHA256);
        digest.update(config_document.to_json().to_string().as_bytes());
        Self {
            folder,
            config,
            config_document,
            problems: Vec::new(),
            digest,
            playbook_files: IndexMap::new(),
            runbook_bytes: HashMap::new(),
        }
    }

    /// The files that `key` lists, and the YAML files in the folders that it lists, by name.
    fn documents(&mut self, key: &str, listed: &[String]) -> Vec<Document> {
        let mut files = Vec::new();
        for (index, path) in listed.iter().map(|path| self.folder.join(path)).enumerate() {
            match yaml_files(&path) {
                Ok(found) => files.extend(found),
                Err(error) => {
                    let fix = "make it, or take it off the list; paths start at the config file's folder";
                    self.config_document.note(
                        &format!("{key}[{index}]"),
                        format!("cannot read {}: {error}", path.display()),
                        fix,
                    );
                }
            }
        }
        files
            .iter()
            .filter_map(|file| open(file, "check its permissions").map_err(|problem| self.problems.push(problem)).ok())
            .inspect(|document| self.digest.update(document.to_json().to_string().as_bytes()))
            .collect()
    }

    /// Examples are run once every file is in, since one file's may lean on another's programs.
    pub fn policy(&mut self, policy: &mut Policy) {
        let mut files = Vec::new();
        for mut document in self.documents("policy", &self.config.policy) {
            let file = document.read::<PolicyFile>().unwrap_or_default();
            files.push((policy.add(&file), file, document));
        }
        for (faults, file, mut document) in files {
            for Mistake { at, message } in if faults.is_empty() { file.test(policy) } else { faults } {
                document.note(&at, message, "docs/policy.md describes the notation");
            }
            self.problems.append(&mut document.problems);
        }
    }

    /// The config's mistakes first, and each file's by line; or else a digest of all the files.
    pub fn finish(mut self) -> Result<String, Problems> {
        let mut problems = self.config_document.problems;
        problems.sort();
        self.problems.sort();
        problems.append(&mut self.problems);
        if problems.is_empty() { Ok(hex::encode(&self.digest.finish().as_ref()[..6])) } else { Err(Problems(problems)) }
    }

    /// The usable playbooks, and the names of all, so that a faulty one is not also reported as missing.
    pub fn playbooks(
        &mut self,
        policy: &Policy,
        redactor: &Redactor,
        tests: Tests,
    ) -> (IndexMap<String, Arc<Playbook>>, Kinds) {
        let built_in = built_in::playbooks();
        let mut playbooks = built_in.clone();
        let mut names = Vec::new();
        for mut document in self.documents("playbooks", &self.config.playbooks) {
            // As it is while `stanch playbooks NAME > FILE` runs.
            let content = document.to_json();
            if content.as_object().map_or(content.is_null(), |keys| keys.is_empty()) {
                continue;
            }
            if let Some(mut playbook) =
                document.read::<Playbook>().and_then(|own| built_in::with_its_base(own, &built_in, &mut document))
            {
                if names.contains(&playbook.name) {
                    document.note(
                        "name",
                        format!("another file also defines the playbook `{}`", playbook.name),
                        "rename one of them",
                    );
                }
                self.read_runbook(&mut playbook, redactor, &mut document);
                playbook_check::check(&playbook, policy, redactor, &mut document);
                // A mistake would show again in each of them.
                if tests == Tests::Run && document.problems.is_empty() {
                    playbook_test::run_all(&mut playbook, policy, redactor, &mut document);
                }
                self.playbook_files.insert(playbook.name.clone(), document.file().into());
                playbooks.insert(playbook.name.clone(), Arc::new(playbook));
            }
            names.extend(document.text_at("name").map(String::from));
            self.problems.append(&mut document.problems);
        }
        let usable = playbooks.values().map(|playbook| (playbook.name.clone(), Some(playbook.target)));
        let kinds = names.into_iter().map(|name| (name, None)).chain(usable).collect();
        (playbooks, kinds)
    }

    fn read_runbook(&mut self, playbook: &mut Playbook, redactor: &Redactor, document: &mut Document) {
        let Some(Runbook::File(path)) = &playbook.runbook else { return };
        match read_text(&document.folder().join(path), MAX_RUNBOOK_BYTES, "its path starts at the playbook's folder") {
            Ok(text) => {
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                self.digest.update(text.as_bytes());
                self.runbook_bytes.insert(playbook.name.clone(), text.len());
                playbook.runbook = Some(Runbook::Read { text: redactor.redact(text.trim()).into() });
            }
            Err(Problem { file, message, fix, .. }) => {
                document.note("runbook", format!("{}: {message}", file.display()), fix)
            }
        }
    }

    /// A local server would cut such a request in silence.
    fn why_too_long(&self, rule: &Rule) -> Option<String> {
        let (playbook, bytes) = self.runbook_bytes.get_key_value(rule.playbook.as_ref()?)?;
        let name = rule.settings.model.as_deref().unwrap_or(DEFAULT_MODEL);
        let (context, needed) = (self.config.model_named(name)?.context.get(), SMALLEST_CONTEXT + *bytes as u32 / 3);
        (needed > context).then(|| {
            format!(
                "the runbook of `{playbook}` needs a context of {needed} tokens, and the model `{name}` has {context}"
            )
        })
    }

    /// With a warning for each that can never match.
    pub fn rules(&mut self, playbooks: Kinds, inventory: &Inventory) -> (Vec<Rule>, Vec<Problem>) {
        let complete = |key| !self.config_document.is_damaged(key);
        let known = Known {
            config: self.config,
            inventory,
            playbooks,
            people_complete: complete("people"),
            channels_complete: complete("channels"),
            models_complete: complete("models"),
        };
        self.config.defaults.check_as_defaults(&known, &mut self.config_document);
        let (mut rules, mut names, mut warnings) = (Vec::new(), HashSet::new(), Vec::new());
        let built_in = built_in::RULES
            .map(|text| Document::parse("built-in rules".into(), text).expect("the built-in rules are valid"));
        let own = self.documents("rules", &self.config.rules);
        let own_files = own.len();
        let mut documents: Vec<_> = own.into_iter().chain(built_in).collect();
        let mut contents: Vec<_> = documents.iter().map(Document::to_json).collect();
        for (number, index, written) in in_their_order(&mut documents) {
            let (document, content) = (&mut documents[number], &mut contents[number]);
            let at = format!("rules[{index}]");
            if !names.insert(written.name.clone()) && number < own_files {
                document.note(&at, format!("another rule is also called `{}`", written.name), "rename one of them");
            }
            let Some(mut rule) = written.compile(&at, &known, document) else { continue };
            // A built-in rule takes only the alerts whose target its playbook is for.
            let kind_of = |rule: &Rule| rule.playbook.as_ref().and_then(|name| *known.playbooks.get(name)?);
            let earlier = rules.iter().filter(|other: &&Rule| !other.built_in || kind_of(other) == kind_of(&rule));
            for (test_index, test) in written.tests.iter().enumerate() {
                if let Err((message, fix)) = test.run(&rule, earlier.clone()) {
                    document.note(
                        &format!("{at}.tests[{test_index}]"),
                        format!("a test of `{}` fails: {message}", rule.name),
                        fix,
                    );
                }
            }
            if number < own_files && rule.schedule.is_none() {
                let never = rule::why_never(&rule, earlier).map(|found| ("match", found));
                let found =
                    never.or_else(|| rule::why_no_session(&rule, &known).map(|found| ("open a session", found)));
                warnings.extend(found.map(|(verb, (cause, fix))| {
                    document.problem(&at, format!("the rule `{}` can never {verb}: {cause}", rule.name), fix)
                }));
            }
            if let Some(message) = self.why_too_long(&rule) {
                self.config_document.note("playbooks", message, "shorten it, or use a model with a larger `context`");
            }
            rule.built_in = number >= own_files;
            if let Some(serde_json::Value::Object(keys)) = content.pointer_mut(&format!("/rules/{index}")) {
                let is_a_setting = |(key, _): &(String, _)| {
                    !["name", "before", "match", "playbook", "tests", "autonomy"].contains(&key.as_str())
                };
                rule.written = std::mem::take(keys).into_iter().filter(is_a_setting).collect();
            }
            rules.push(rule);
        }
        documents.iter_mut().for_each(|document| self.problems.append(&mut document.problems));
        // So that no other rule takes the alerts of a schedule.
        rules.sort_by_key(|rule| rule.schedule.is_none());
        (rules, warnings)
    }
}

/// Each rule, with the place of its file and its place in that. They are tried as written, unless they say `before`.
fn in_their_order(documents: &mut [Document]) -> Vec<(usize, usize, WrittenRule)> {
    let mut all = Vec::new();
    for (number, document) in documents.iter_mut().enumerate() {
        let written = document.read::<RuleFile>().into_iter().flat_map(|file| file.rules);
        all.extend(written.enumerate().map(|(index, rule)| (number, index, rule)));
    }
    let (mut placed, mut waiting): (Vec<_>, Vec<_>) = all.into_iter().partition(|(.., rule)| rule.before.is_none());
    while let Some((from, to)) = waiting.iter().enumerate().find_map(|(from, (.., rule))| {
        Some((from, placed.iter().position(|(.., other)| Some(&other.name) == rule.before.as_ref())?))
    }) {
        placed.insert(to, waiting.remove(from));
    }
    for (number, index, rule) in waiting {
        let wanted = rule.before.unwrap_or_default();
        let fix = text::suggest(&wanted, placed.iter().map(|(.., other)| other.name.as_str()));
        documents[number].note(
            &format!("rules[{index}].before"),
            format!("there is no rule `{wanted}` to come before"),
            fix,
        );
    }
    placed
}

fn yaml_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') {
            // Editors keep drafts in such files, and Kubernetes a second copy of a mounted folder.
        } else if entry.file_type()?.is_dir() {
            files.extend(yaml_files(&entry.path())?);
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

pub fn open(file: &Path, if_missing: &str) -> Result<Document, Problem> {
    Document::parse(file.into(), &read_text(file, MAX_FILE_BYTES, if_missing)?)
}

fn read_text(file: &Path, limit: u64, if_missing: &str) -> Result<String, Problem> {
    let problem = |message: String, fix: &str| Problem { file: file.into(), line: None, message, fix: fix.into() };
    let mut text = String::new();
    match fs::File::open(file).and_then(|opened| opened.take(limit + 1).read_to_string(&mut text)) {
        Ok(size) if size as u64 > limit => Err(problem(format!("it is larger than {}", text::size(limit)), "split it")),
        Ok(_) => Ok(text),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(problem("it is not UTF-8 text".into(), "save it as UTF-8"))
        }
        Err(error) => Err(problem(format!("cannot read it: {error}"), if_missing)),
    }
}
