//! Policy files: the descriptions of programs, as written and as compiled.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    Level, Policy,
    language::sql::SqlLists,
    paths::PathLists,
    usage::{Kind, NamedPattern, Options, Patterns, Style, Usage},
};

/// Where a program found by its full path is the system's own.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub(super) paths: PathLists,
    pub(super) sql: SqlLists,
    /// Variables that may be set for a read, as in `LC_ALL=C sort`.
    variables: Vec<String>,
    /// Programs that may be given `<(…)`.
    stream_readers: Vec<String>,
    patterns: IndexMap<String, String>,
    programs: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Several, separated by spaces, share the entry.
    name: String,
    #[serde(default)]
    style: Style,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    options: String,
    #[serde(default)]
    reads: Vec<ReadEntry>,
    #[serde(default)]
    forbids: Vec<ForbidEntry>,
    /// Its arguments can be a command, so they are searched for what is forbidden.
    #[serde(default)]
    runs_commands: bool,
    /// It never shows a file's content, so naming a credential is no leak.
    #[serde(default)]
    blind: bool,
    /// The same, when it has one of these options.
    #[serde(default)]
    blind_with: String,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    ask: Vec<String>,
    #[serde(default)]
    deny: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a usage, or a map of `usage`, `options`, `prints` and `input`")]
enum ReadEntry {
    Short(String),
    Long(LongRead),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongRead {
    usage: String,
    #[serde(default)]
    options: String,
    prints: Option<Prints>,
    /// The name of a pattern that its standard input must match.
    input: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ForbidEntry {
    usage: String,
    because: String,
    /// Words, separated by spaces, any of which makes it harmless.
    #[serde(default)]
    unless: String,
}

/// What a read prints, where that is narrow enough to feed another command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prints {
    /// Numbers or names that can be neither options nor paths to credentials.
    Ids,
    /// One such word.
    Word,
    /// Several such words on one line.
    Words,
    /// Its operands, as `echo` does.
    Operands,
    /// Some of the lines that it was given.
    Lines,
    /// The names that its glob matched.
    Matches,
    /// The names under its one folder.
    Descendants,
}

/// A fault in a policy file, at a path such as `programs[2].allow[0]`.
#[derive(Debug)]
pub struct Mistake {
    pub at: String,
    pub message: String,
}

pub struct Read {
    pub usage: Usage,
    pub prints: Option<Prints>,
    pub input: Option<Vec<Kind>>,
}

pub struct Forbidden {
    pub usage: Usage,
    pub because: String,
    pub unless: Vec<String>,
}

#[derive(Default)]
pub struct Program {
    pub reads: Vec<Arc<Read>>,
    pub forbids: Vec<Arc<Forbidden>>,
    pub runs_commands: bool,
    pub blind: bool,
    pub blind_with: Vec<String>,
    /// Some read of it shows a file.
    pub shows_files: bool,
}

#[derive(Default)]
pub struct Programs {
    by_name: HashMap<String, Program>,
    variables: Vec<String>,
    stream_readers: Vec<String>,
}

impl Programs {
    pub fn add(&mut self, file: &PolicyFile) -> Vec<Mistake> {
        self.variables.extend(file.variables.iter().cloned());
        self.stream_readers.extend(file.stream_readers.iter().cloned());
        let patterns =
            file.patterns.iter().map(|(name, source)| (name.clone(), Arc::new(NamedPattern::new(source)))).collect();
        let mut mistakes = Vec::new();
        for (index, entry) in file.programs.iter().enumerate() {
            match entry.compile(&patterns) {
                Ok(compiled) => entry.name.split_whitespace().for_each(|name| {
                    let program = self.by_name.entry(name.into()).or_default();
                    program.reads.extend(compiled.reads.iter().cloned());
                    program.forbids.extend(compiled.forbids.iter().cloned());
                    program.runs_commands |= compiled.runs_commands;
                    program.blind |= compiled.blind;
                    program.blind_with.extend(entry.blind_with.split_whitespace().map(String::from));
                    program.shows_files |= compiled.shows_files;
                }),
                Err(message) => mistakes.push(Mistake { at: format!("programs[{index}]"), message }),
            }
        }
        mistakes
    }

    /// The program that `name` certainly runs.
    pub fn exactly(&self, name: &str) -> Option<&Program> {
        let in_system_folder = name.rsplit_once('/').filter(|(folder, _)| SYSTEM_FOLDERS.contains(folder));
        self.by_name.get(name).or_else(|| self.by_name.get(in_system_folder?.1))
    }

    /// The program that `name` seems to run, from any folder, with `mkfs.ext4` as `mkfs`.
    pub fn resembling(&self, name: &str) -> Option<&Program> {
        let base = name.rsplit('/').next()?;
        [name, base, base.split('.').next()?].into_iter().find_map(|name| self.by_name.get(name))
    }

    pub fn reads_streams(&self, name: &str) -> bool {
        self.stream_readers.iter().any(|listed| listed == name)
    }

    pub fn may_set(&self, variable: &str) -> bool {
        self.variables.iter().any(|listed| listed == variable)
    }
}

impl Entry {
    fn compile(&self, patterns: &Patterns) -> Result<Program, String> {
        let shared = Arc::new(Options::parse(&self.options, patterns)?);
        let usage = |text: &str, options: &str| -> Result<Usage, String> {
            let mut usage = Usage::parse(text, shared.clone(), Options::parse(options, patterns)?, patterns)?;
            (usage.style, usage.ignore_case) = (self.style, self.ignore_case);
            Ok(usage)
        };
        let mut program = Program { runs_commands: self.runs_commands, blind: self.blind, ..Program::default() };
        for read in &self.reads {
            let read = match read {
                ReadEntry::Short(text) => Read { usage: usage(text, "")?, prints: None, input: None },
                ReadEntry::Long(long) => Read {
                    usage: usage(&long.usage, &long.options)?,
                    prints: long.prints,
                    input: long.input.as_deref().map(|name| Kind::choices(name, patterns)).transpose()?,
                },
            };
            program.runs_commands |= read.usage.runs_a_command();
            program.shows_files |=
                read.usage.slots.iter().flat_map(|slot| &slot.choices).any(|kind| matches!(kind, Kind::File));
            program.reads.push(Arc::new(read));
        }
        for forbid in &self.forbids {
            if forbid.because.trim().is_empty() {
                return Err(format!("`{}` is forbidden with no reason under `because`", forbid.usage));
            }
            program.forbids.push(Arc::new(Forbidden {
                usage: usage(&forbid.usage, "")?,
                because: forbid.because.clone(),
                unless: forbid.unless.split_whitespace().map(Into::into).collect(),
            }));
        }
        Ok(program)
    }
}

impl PolicyFile {
    /// Checks the file's patterns, and runs its examples against the whole `policy`.
    pub fn test(&self, policy: &Policy) -> Vec<Mistake> {
        let mut mistakes = self.paths.mistakes();
        for (name, source) in &self.patterns {
            // On its own, so that a stray parenthesis cannot escape the anchors around it.
            if let Err(error) = &regex::Regex::new(source) {
                let message = format!("`{name}` is no regular expression: {}", crate::text::regex_fault(error));
                mistakes.push(Mistake { at: format!("patterns.{name}"), message });
            }
        }
        for (index, entry) in self.programs.iter().enumerate() {
            let mut note =
                |at: String, message| mistakes.push(Mistake { at: format!("programs[{index}]{at}"), message });
            if (!entry.reads.is_empty() && entry.allow.is_empty())
                || (!entry.forbids.is_empty() && entry.deny.is_empty())
            {
                note(
                    String::new(),
                    format!(
                        "`{}` needs an example: under `allow` for its reads, under `deny` for what it forbids",
                        entry.name
                    ),
                );
            }
            for (level, examples) in
                [(Level::Allow, &entry.allow), (Level::Ask, &entry.ask), (Level::Deny, &entry.deny)]
            {
                for (number, example) in examples.iter().enumerate() {
                    let verdict = policy.judge(example, None).verdict;
                    if verdict.level != level {
                        note(
                            format!(".{level}[{number}]"),
                            format!("`{example}` gets {}, not {level}: {}", verdict.level, verdict.reason),
                        );
                    }
                }
            }
        }
        mistakes
    }
}
