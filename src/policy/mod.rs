//! Verdicts on commands, and redaction.
//!
//! Only what is proved to be a read gets `allow`. Programs are described as data, in `config/policy/`.

mod argument;
mod judge;
mod language;
mod paths;
mod programs;
mod redact;
pub mod shell;
mod usage;

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

pub use programs::{Mistake, PolicyFile};
pub use redact::{MARK as REDACTION_MARK, RedactingStream, Redactor};

use crate::alert::HostName;

macro_rules! policy_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../config/policy/", $name, ".yaml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = policy_files!(
    "paths",
    "shell",
    "files",
    "text",
    "processes",
    "disks",
    "network",
    "system",
    "packages",
    "containers",
    "kubernetes",
    "web",
    "databases",
    "queues"
);

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(rename = "verdict")]
    pub level: Level,
    pub reason: String,
}

impl Verdict {
    pub(crate) fn allow() -> Self {
        Self { level: Level::Allow, reason: "it only reads".into() }
    }

    pub(crate) fn ask(reason: impl Into<String>) -> Self {
        Self { level: Level::Ask, reason: reason.into() }
    }

    pub(crate) fn deny(reason: impl Into<String>) -> Self {
        Self { level: Level::Deny, reason: reason.into() }
    }

    /// The stricter of the two, and the earlier of equals.
    fn and(self, other: Self) -> Self {
        if other.level > self.level { other } else { self }
    }

    fn strictest(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().fold(Self::allow(), Self::and)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// A command in the form that is shown, stored and run, with the verdict on that form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Judged {
    pub command: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Policy {
    programs: programs::Programs,
    paths: paths::Paths,
    sql: language::sql::Sql,
}

impl Policy {
    pub fn built_in() -> Self {
        let mut policy = Self::default();
        for (name, text) in BUILT_IN {
            let file = serde_saphyr::from_str(text).expect("the built-in policy is valid YAML");
            let mistakes = policy.add(&file);
            assert!(mistakes.is_empty(), "{name}: {mistakes:?}");
        }
        policy
    }

    pub fn add(&mut self, file: &PolicyFile) -> Vec<Mistake> {
        self.paths.add(&file.paths);
        self.sql.add(&file.sql);
        self.programs.add(file)
    }

    /// Treats a file of stanch's own, or a folder and all in it, as a credential.
    pub fn protect(&mut self, absolute_path: &str) {
        self.paths.protect(absolute_path);
    }

    /// `target` is the one machine, besides loopback, that the command may send a request to.
    pub fn judge(&self, command: &str, target: Option<&HostName>) -> Judged {
        judge::judge(self, &self.paths, command.trim_ascii(), target)
    }

    /// What it adds to the verdict that a container mounts `secrets`. Its image may set any folder above them to work in.
    pub fn judge_beside(&self, command: &str, secrets: &[String], working_folder: Option<&str>) -> Verdict {
        if secrets.is_empty() {
            return Verdict::allow();
        }
        let mut paths = self.paths.clone();
        secrets.iter().for_each(|path| paths.protect(path));
        let above = secrets.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).filter_map(Path::to_str);
        let from = |folder: &str| format!("cd '{}' && {command}", folder.replace('\'', ""));
        let commands = working_folder.map_or_else(|| above.map(from).collect(), |folder| vec![from(folder)]);
        Verdict::strictest(commands.iter().map(|command| judge::judge(self, &paths, command, None).verdict))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mounted_secret_is_a_credential() {
        let (policy, secrets) = (Policy::built_in(), ["/srv/app/conf".into()]);
        for command in
            ["cat /srv/app/conf/db", "cat conf/..data/db", "grep -r x /srv", "head /srv/*/*/*", "cat app/conf/db"]
        {
            assert_ne!(policy.judge_beside(command, &secrets, None).level, Level::Allow, "{command}");
        }
        assert_eq!(policy.judge_beside("cat db", &secrets, Some("/srv/app/conf")).level, Level::Deny);
        for command in ["df -h", "tail /var/log/app/x.log", "cat /srv/app/version", "ps | head"] {
            assert_eq!(policy.judge_beside(command, &secrets, None).level, Level::Allow, "{command}");
        }
    }

    #[test]
    fn every_built_in_example_gets_its_verdict() {
        let policy = Policy::built_in();
        let mut wrong = Vec::new();
        for (name, text) in BUILT_IN {
            let file: PolicyFile = serde_saphyr::from_str(text).unwrap();
            wrong.extend(file.test(&policy).into_iter().map(|mistake| format!("{name}: {}", mistake.message)));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
