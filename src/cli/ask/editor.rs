//! The prompt's line: editing, completion, and a history that lasts.

use std::{collections::BTreeSet, fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf};

use rustyline::{
    CompletionType, Config, Context, completion::Completer, error::ReadlineError, highlight::Highlighter, hint::Hinter,
    history::FileHistory, validate::Validator,
};

use super::repl::COMMANDS;
use crate::policy::Redactor;

const HISTORY_LINES: usize = 1000;

pub struct Editor {
    inner: rustyline::Editor<Choices, FileHistory>,
    history: Option<PathBuf>,
}

/// What can follow a command.
#[derive(Clone, Default)]
pub struct Choices {
    pub hosts: Vec<String>,
    pub pods: Vec<String>,
    pub sessions: BTreeSet<String>,
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("stanch");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok().map(|()| folder.join("history"))
}

impl Editor {
    pub fn new() -> anyhow::Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LINES)?;
        let (mut inner, history) = (rustyline::Editor::with_config(config.build())?, history_file());
        // A prompt with no history still works.
        history.iter().for_each(|file| drop(inner.load_history(file)));
        Ok(Self { inner, history })
    }

    /// `None` at Ctrl-D. Ctrl-C drops what was typed. It blocks.
    pub fn line(&mut self, prompt: &str, choices: Choices, redactor: &Redactor) -> anyhow::Result<Option<String>> {
        self.inner.set_helper(Some(choices));
        let line = match self.inner.readline(prompt) {
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            line => line?,
        };
        if self.inner.add_history_entry(redactor.redact(line.trim()))? {
            self.history.iter().for_each(|file| drop(self.inner.append_history(file)));
        }
        Ok(Some(line.trim().into()))
    }
}

impl Completer for Choices {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let before = &line[..cursor];
        let start = before.rfind([' ', ',']).map_or(0, |space| space + 1);
        let all: Vec<_> = match before[..start].split_whitespace().next() {
            None => COMMANDS.iter().map(|(name, ..)| format!("{name} ")).collect(),
            Some("/host") => self.hosts.clone(),
            Some("/pod") => self.pods.clone(),
            Some("/team") => [&self.hosts[..], &self.pods].concat(),
            Some("/resume") => self.sessions.iter().cloned().collect(),
            Some(_) => Vec::new(),
        };
        Ok((start, all.into_iter().filter(|choice| choice.starts_with(&before[start..])).collect()))
    }
}

impl Hinter for Choices {
    type Hint = String;
}

impl Highlighter for Choices {}

impl Validator for Choices {}

impl rustyline::Helper for Choices {}
