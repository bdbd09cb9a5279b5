//! Reads the config and its secrets, and makes a catalog of it.

use std::path::{Path, PathBuf};

use super::{
    Catalog, Config, Problems, config,
    inventory::Inventory,
    loader::{Loader, Tests, open},
    rule::Index,
    yaml::Document,
};
use crate::{
    policy::{Policy, Redactor},
    text,
};

impl Config {
    /// The config alone, with its secrets unread. That is enough to find the daemon and sign a token.
    pub fn read(file: &Path) -> Result<Self, Problems> {
        let (config, document) = read_config(file)?;
        if document.problems.is_empty() { Ok(config) } else { Err(Problems(document.problems)) }
    }
}

/// The policy as the daemon would have it. It needs none of the secrets.
pub fn load_policy(file: &Path) -> Result<Policy, Problems> {
    let (mut config, config_document) = read_config(file)?;
    let mut policy = Policy::built_in();
    protect_own_files(file, &mut config, &mut policy);
    let mut loader = Loader::new(folder_of(file), &config, config_document);
    loader.policy(&mut policy);
    loader.finish().map(|_| policy)
}

impl Catalog {
    pub fn load(file: &Path) -> Result<Self, Problems> {
        Self::load_whole(file, Tests::Run)
    }

    pub fn load_untested(file: &Path) -> Result<Self, Problems> {
        Self::load_whole(file, Tests::Skip)
    }

    fn load_whole(file: &Path, tests: Tests) -> Result<Self, Problems> {
        let (mut config, mut document) = read_config(file)?;
        let mut policy = Policy::built_in();
        protect_own_files(file, &mut config, &mut policy);
        let redactor = redactor(&mut config, folder_of(file), |_| true, &mut document);
        config::check(&config, &mut document);
        Self::assemble(folder_of(file), config, document, policy, redactor, tests)
    }

    /// Enough to route alerts: it needs none of the secrets, keys or kubeconfigs.
    pub fn load_for_routing(file: &Path) -> Result<Self, Problems> {
        let (mut config, mut document) = read_config(file)?;
        let redactor = redactor(&mut config, folder_of(file), |_| false, &mut document);
        Self::assemble(folder_of(file), config, document, Policy::built_in(), redactor, Tests::Skip)
    }

    /// With no config: the built-in rules, and an empty inventory.
    pub fn built_in() -> Result<Self, Problems> {
        let document = Document::parse(PathBuf::new(), "").map_err(|problem| Problems(vec![problem]))?;
        Self::assemble(Path::new(""), Config::default(), document, Policy::built_in(), Redactor::default(), Tests::Skip)
    }

    fn assemble(
        folder: &Path,
        config: Config,
        mut document: Document,
        mut policy: Policy,
        redactor: Redactor,
        tests: Tests,
    ) -> Result<Self, Problems> {
        let inventory = Inventory::compile(&config.hosts, &mut document);

        let mut loader = Loader::new(folder, &config, document);
        loader.policy(&mut policy);
        let (playbooks, kinds) = loader.playbooks(&policy, &redactor, tests);
        let (rules, warnings) = loader.rules(kinds, &inventory);
        let (index, playbook_files) = (Index::of(&rules), std::mem::take(&mut loader.playbook_files));

        loader.finish().map(|digest| Self {
            config,
            policy,
            redactor,
            rules,
            playbooks,
            playbook_files,
            digest,
            warnings,
            index,
            inventory,
        })
    }

    /// Takes the model, limits and redaction of another config, without needing its other secrets.
    pub fn borrow_model(&mut self, file: &Path) -> Result<(), Problems> {
        let (mut config, mut document) = read_config(file)?;
        protect_own_files(file, &mut config, &mut self.policy);
        self.redactor = redactor(&mut config, folder_of(file), |at| at.starts_with("model."), &mut document);
        let model = config.model.map(|model| config::Model { fallback: None, ..model });
        (self.config.model, self.config.limits, self.config.language) = (model, config.limits, config.language);
        if document.problems.is_empty() { Ok(()) } else { Err(Problems(document.problems)) }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn read_config(file: &Path) -> Result<(Config, Document), Problems> {
    let mut document = open(file, "`stanch init` writes a config, and `--config FILE` names another")
        .map_err(|problem| Problems(vec![problem]))?;
    let Some(mut config) = document.read::<Config>() else { return Err(Problems(document.problems)) };
    let folder = folder_of(file);
    config.data_dir = folder.join(&config.data_dir);
    config.tls.iter_mut().for_each(|tls| tls.certificate = folder.join(&tls.certificate));
    config.hosts.iter_mut().for_each(|host| host.anchor(folder));
    for kubeconfig in config.clusters.iter_mut().filter_map(|cluster| cluster.kubeconfig.as_mut()) {
        *kubeconfig = folder.join(&*kubeconfig);
    }
    for file in config.nats.iter_mut().filter_map(|nats| nats.tls.as_mut()).flat_map(|tls| tls.files_mut()) {
        *file = folder.join(&*file);
    }
    config.mcp.values_mut().for_each(|server| server.folder = folder.into());
    Ok((config, document))
}

/// Keeps commands away from stanch's own files, by their plain paths and by their real ones.
fn protect_own_files(file: &Path, config: &mut Config, policy: &mut Policy) {
    let secrets: Vec<_> = config.secrets_mut().iter().filter_map(|(_, secret)| secret.file(folder_of(file))).collect();
    let kubeconfigs = config.clusters.iter().filter_map(|cluster| cluster.kubeconfig.as_ref());
    let tls_key = config.nats.as_ref().and_then(|nats| nats.tls.as_ref()?.key.as_ref());
    for own in secrets.iter().chain(kubeconfigs).chain(tls_key).map(PathBuf::as_path).chain([file, &config.data_dir]) {
        for path in [std::path::absolute(own), own.canonicalize()].into_iter().flatten() {
            policy.protect(&path.to_string_lossy());
        }
    }
}

/// Fetches the secrets at the places that are `wanted`, and makes a redactor that knows them.
fn redactor(config: &mut Config, folder: &Path, wanted: fn(&str) -> bool, document: &mut Document) -> Redactor {
    let mut patterns = Vec::new();
    for (index, pattern) in config.redact.iter().enumerate() {
        let at = format!("redact[{index}]");
        match regex::Regex::new(pattern) {
            Ok(regex) if regex.is_match("") => {
                document.note(&at, "this pattern matches empty text", "make it match at least one character")
            }
            Ok(regex) => patterns.push(regex),
            Err(error) => document.note(
                &at,
                format!("this is no regular expression: {}", text::regex_fault(&error)),
                "write it like 'ACME-[0-9a-f]{32}'",
            ),
        }
    }
    let mut secrets = config.secrets_mut();
    for (at, secret) in secrets.iter_mut().filter(|(at, _)| wanted(at)) {
        if let Err((message, fix)) = secret.resolve(folder) {
            document.note(at, message, fix);
        } else if goes_in_a_header(at) && !secret.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            document.note(
                at,
                "this secret holds a space or a character that cannot go in a header",
                "give the token alone",
            );
        }
    }
    // Local servers take any key, and people write `ollama` or `not-needed`; hiding that word would garble alerts.
    let is_placeholder =
        |key: &str| key.len() <= 10 && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    // Nor is a tenant's name or an API's version a secret.
    let is_plain = |name: &str| {
        !["key", "token", "secret", "pass", "auth", "cookie", "credential"]
            .iter()
            .any(|word| name.to_lowercase().contains(word))
    };
    secrets.retain(|(at, secret)| match setting_at(at) {
        Some(name) => !(secret.is_inline() && is_plain(name)),
        None => !((at.starts_with("model") || at.starts_with("memory")) && is_placeholder(secret.expose())),
    });
    let without_scheme = secrets
        .iter()
        .filter(|(at, _)| at.contains(".headers."))
        .filter_map(|(_, secret)| Some(secret.expose().split_once(' ')?.1));
    Redactor::new(secrets.iter().map(|(_, secret)| secret.expose()).chain(without_scheme)).with_patterns(patterns)
}

/// The name of the header or variable, if that is what is there.
fn setting_at(at: &str) -> Option<&str> {
    at.split_once(".headers.").or(at.split_once(".env.")).map(|(_, name)| name)
}

fn goes_in_a_header(at: &str) -> bool {
    let is_free_text = ["hosts", "nats", "tls", "oidc"].iter().any(|section| at.starts_with(section));
    !(is_free_text || at.ends_with("password") || setting_at(at).is_some())
}
