//! The notation for one way of calling a program, and whether given arguments fit it.
//!
//! `docs/policy.md` describes the notation.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use regex::Regex;
use serde::Deserialize;

use super::argument::{Argument, Shape};

/// How a program reads its options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// `-ab` is `-a -b`, and options may follow operands.
    #[default]
    Gnu,
    /// The same, but the first operand ends the options.
    Posix,
    /// `-ab` is one option.
    Words,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Literal(String),
    Pattern(Arc<NamedPattern>),
    Any,
    Text,
    Number,
    /// A file whose name is looked at, not its content.
    Path,
    File,
    Tree,
    Url,
    Host,
    /// The rest of the arguments, run as a command.
    Command,
    /// A string that a shell runs.
    Shell,
    /// A command that gets its standard input as arguments.
    Xargs,
    /// A command up to `;` or `+`, in which `{}` is a file that was found.
    Exec,
    Awk,
    Sed,
    Jq,
    Sql,
    /// Where the command, or the rest of the shell's, will run.
    Folder,
    /// `NAME=VALUE`, for one of the listed variables.
    Setting,
    /// There is no further operand.
    End,
    /// `--`, after which the command comes.
    Separator,
    System,
    Disk,
}

/// Compiled on first use, so that start-up does not pay for every program.
#[derive(Debug)]
pub struct NamedPattern {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl NamedPattern {
    pub fn new(source: &str) -> Self {
        Self { source: source.into(), compiled: OnceLock::new() }
    }

    pub fn regex(&self) -> Result<&Regex, &regex::Error> {
        self.compiled.get_or_init(|| Regex::new(&format!("^(?:{})$", self.source))).as_ref()
    }
}

pub type Patterns = HashMap<String, Arc<NamedPattern>>;

impl Kind {
    fn parse(token: &str, patterns: &Patterns) -> Result<Self, String> {
        Ok(match token {
            "ANY" => Self::Any,
            "TEXT" => Self::Text,
            "NUMBER" => Self::Number,
            "PATH" => Self::Path,
            "FILE" => Self::File,
            "TREE" => Self::Tree,
            "URL" => Self::Url,
            "HOST" => Self::Host,
            "COMMAND" => Self::Command,
            "SHELL" => Self::Shell,
            "XARGS" => Self::Xargs,
            "EXEC" => Self::Exec,
            "AWK" => Self::Awk,
            "SED" => Self::Sed,
            "JQ" => Self::Jq,
            "SQL" => Self::Sql,
            "FOLDER" => Self::Folder,
            "SETTING" => Self::Setting,
            "END" => Self::End,
            "SYSTEM" => Self::System,
            "DISK" => Self::Disk,
            "--" => Self::Separator,
            name if name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_') => Self::Pattern(
                patterns
                    .get(name)
                    .ok_or_else(|| format!("`{name}` is neither a kind of word nor one of `patterns`"))?
                    .clone(),
            ),
            "" => return Err("a kind of word is missing after `=` or `|`".into()),
            slip if slip.starts_with(char::is_uppercase) && slip.ends_with('.') => {
                return Err(format!("in `{slip}`, a repeat is written with three dots"));
            }
            literal => Self::Literal(literal.into()),
        })
    }

    pub fn choices(token: &str, patterns: &Patterns) -> Result<Vec<Self>, String> {
        token.split('|').map(|choice| Self::parse(choice, patterns)).collect()
    }

    /// Whether the word has the right form. What it names is judged later.
    pub fn fits(&self, word: &Argument, ignore_case: bool) -> bool {
        let literal = word.as_literal();
        match self {
            Self::Literal(wanted) => {
                literal.is_some_and(|text| text == wanted || (ignore_case && text.eq_ignore_ascii_case(wanted)))
            }
            Self::Pattern(pattern) => {
                literal.is_some_and(|text| pattern.regex().is_ok_and(|regex| regex.is_match(text)))
            }
            Self::Number => literal.is_some_and(|text| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())),
            Self::Host | Self::Shell | Self::Awk | Self::Sed | Self::Jq | Self::Sql => literal.is_some(),
            Self::Folder => literal.is_some_and(|text| !text.is_empty() && !text.starts_with('-')),
            Self::Setting => literal.is_some_and(|text| text.contains('=')),
            // A pager takes `+…` for a command.
            Self::File => !word.text.starts_with('+'),
            Self::Any | Self::Text | Self::Path | Self::Tree | Self::Url => true,
            Self::Command | Self::Xargs | Self::Exec | Self::End | Self::Separator | Self::System | Self::Disk => false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Takes {
    Nothing,
    Value(Vec<Kind>),
    /// Only in the same word, as in `--color=never`.
    OptionalValue(Vec<Kind>),
}

#[derive(Clone, Debug, Default)]
pub struct Options(HashMap<String, Takes>);

impl Options {
    pub fn parse(text: &str, patterns: &Patterns) -> Result<Self, String> {
        let mut options = Self::default();
        text.split_whitespace().try_for_each(|token| options.declare(token, patterns).map(drop))?;
        Ok(options)
    }

    /// Adds `-a`, `-n|--lines=NUMBER` or `--color[=TEXT]`, and returns its names.
    fn declare(&mut self, token: &str, patterns: &Patterns) -> Result<Vec<String>, String> {
        let (names, takes) =
            match (token.strip_suffix(']').and_then(|rest| rest.split_once("[=")), token.split_once('=')) {
                (Some((names, kinds)), _) => (names, Takes::OptionalValue(Kind::choices(kinds, patterns)?)),
                (None, Some((names, kinds))) => (names, Takes::Value(Kind::choices(kinds, patterns)?)),
                (None, None) => (token, Takes::Nothing),
            };
        let names: Vec<String> = names.split('|').map(Into::into).collect();
        if let Some(name) = names.iter().find(|name| !name.starts_with('-') || name.ends_with(',')) {
            return Err(format!("`{name}` is not an option; write them like `-v|--verbose -n=NUMBER`"));
        }
        self.0.extend(names.iter().map(|name| (name.clone(), takes.clone())));
        Ok(names)
    }
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub choices: Vec<Kind>,
    pub optional: bool,
    repeats: bool,
    takes_globs: bool,
}

#[derive(Clone, Debug)]
pub struct Usage {
    shared: Arc<Options>,
    own: Options,
    /// One of each must be given.
    pub required: Vec<Vec<String>>,
    pub slots: Vec<Slot>,
    /// `Some` when the last slot is `COMMAND`: whether `--` must come before it.
    command_after_separator: Option<bool>,
    pub feeds_its_input: bool,
    pub style: Style,
    pub ignore_case: bool,
}

/// Arguments sorted into their places.
#[derive(Debug, Default)]
pub struct Call<'a> {
    pub options: Vec<(String, Option<Argument>)>,
    /// The values of options, and then the operands.
    pub words: Vec<(&'a Kind, Argument)>,
    pub first_operand: usize,
    pub command: Vec<Argument>,
    /// The commands of `-exec` options.
    pub execs: Vec<Vec<Argument>>,
}

/// Why arguments do not fit. A later variant got further, and so explains more.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit {
    Operands,
    Needs(String),
    Option(String),
    Uncertain(String),
}

impl Usage {
    pub fn parse(text: &str, shared: Arc<Options>, mut own: Options, patterns: &Patterns) -> Result<Self, String> {
        let (mut required, mut slots, mut previous) = (Vec::new(), Vec::<Slot>::new(), None);
        for token in text.split_whitespace() {
            if token.starts_with('-') && token != "--" {
                required.push(own.declare(token, patterns)?);
                continue;
            }
            let (repeats, optional) = (token.ends_with("..."), token.ends_with('?'));
            let choices =
                Kind::choices(token.strip_suffix("...").or(token.strip_suffix('?')).unwrap_or(token), patterns)?;
            // `FILE FILE...` is one or more, so its first may be a glob too.
            if repeats
                && previous == token.strip_suffix("...")
                && let Some(first) = slots.last_mut()
            {
                first.takes_globs = true;
            }
            previous = Some(token);
            slots.push(Slot { choices, optional: optional || repeats, repeats, takes_globs: repeats });
        }
        let feeds_its_input = slots.last().is_some_and(|slot| matches!(slot.choices[..], [Kind::Xargs]));
        let command_after_separator = (slots.pop_if(|slot| matches!(slot.choices[..], [Kind::Command | Kind::Xargs])))
            .map(|_| slots.pop_if(|slot| matches!(slot.choices[..], [Kind::Separator])).is_some());
        if slots.iter().flat_map(|slot| &slot.choices).any(|kind| matches!(kind, Kind::Command | Kind::Xargs)) {
            return Err("`COMMAND` takes the rest of the arguments, so it comes last".into());
        }
        if command_after_separator == Some(false) && slots.iter().any(|slot| slot.optional) {
            return Err("the operands before `COMMAND` cannot be optional".into());
        }
        Ok(Self {
            shared,
            own,
            required,
            slots,
            command_after_separator,
            feeds_its_input,
            style: Style::Gnu,
            ignore_case: false,
        })
    }

    pub fn runs_a_command(&self) -> bool {
        self.command_after_separator.is_some()
    }

    pub fn fit(&self, arguments: &[Argument]) -> Result<Call<'_>, Misfit> {
        let mut call = Call::default();
        if matches!(&self.slots[..], [Slot { choices, repeats: true, .. }] if matches!(choices[..], [Kind::Any]))
            && self.required.is_empty()
        {
            call.words.extend(arguments.iter().map(|argument| (&Kind::Any, argument.clone())));
            return Ok(call);
        }
        let (mut operands, mut options_ended, mut unlisted) = (Vec::new(), false, None);
        let mut rest = arguments;
        while let [argument, after @ ..] = rest {
            let start = argument.certain_start();
            let is_option = !options_ended && start.starts_with('-') && argument.text != "-";
            if !is_option && self.command_after_separator == Some(false) && operands.len() == self.slots.len() {
                call.command = rest.to_vec();
                break;
            }
            rest = after;
            if argument.shape > Shape::Glob || (argument.shape > Shape::Literal && start.is_empty() && !options_ended) {
                return Err(Misfit::Uncertain(argument.text.clone()));
            } else if !is_option {
                operands.push(argument);
                options_ended |= self.style == Style::Posix;
            } else if argument.as_literal() == Some("--") && self.command_after_separator == Some(true) {
                call.command = rest.to_vec();
                break;
            } else if argument.as_literal() == Some("--") && self.style != Style::Words {
                options_ended = true;
            } else if self.read_option(argument, &mut rest, &mut call).is_none() {
                unlisted.get_or_insert(Misfit::Option(argument.text.clone()));
            }
        }
        call.first_operand = call.words.len();
        if !self.place(&operands, &self.slots, &mut call) || (self.runs_a_command() && call.command.is_empty()) {
            return Err(Misfit::Operands);
        }
        let missing = self.required.iter().find(|names| !call.options.iter().any(|(name, _)| names.contains(name)));
        match missing.map(|names| Misfit::Needs(names.join("` or `"))).or(unlisted) {
            Some(misfit) => Err(misfit),
            None => Ok(call),
        }
    }

    /// Whether the option `name` seems to be among the arguments, with a value that fits if it takes one.
    pub fn likely_has(&self, name: &str, arguments: &[Argument]) -> bool {
        let short = self.style != Style::Words && name.len() == 2;
        arguments.iter().enumerate().any(|(index, Argument { text, .. })| {
            let after_name = match text.strip_prefix('-').filter(|cluster| short && !cluster.starts_with('-')) {
                Some(cluster) => cluster.split_once(&name[1..]).map(|(_, after)| after),
                None => text.strip_prefix(name).filter(|after| after.is_empty() || after.starts_with('=')),
            };
            let Some((after_name, Some(Takes::Value(kinds)))) = after_name.map(|after| (after, self.takes(name)))
            else {
                return after_name.is_some();
            };
            let next = arguments.get(index + 1).map_or("", |next| &next.text);
            let value = if after_name.is_empty() { next } else { after_name.strip_prefix('=').unwrap_or(after_name) };
            kinds.iter().any(|kind| kind.fits(&Argument::literal(value), self.ignore_case))
        })
    }

    /// The arguments that are neither options nor, as far as is known, their values.
    pub fn likely_operands<'a>(&self, arguments: &'a [Argument]) -> impl Iterator<Item = &'a Argument> {
        let is_value =
            |index: usize| index > 0 && matches!(self.takes(&arguments[index - 1].text), Some(Takes::Value(_)));
        arguments
            .iter()
            .enumerate()
            .filter(move |(index, argument)| !argument.text.starts_with('-') && !is_value(*index))
            .map(|(_, argument)| argument)
    }

    fn takes(&self, name: &str) -> Option<&Takes> {
        self.own.0.get(name).or_else(|| self.shared.0.get(name))
    }

    fn read_option<'a>(&'a self, argument: &Argument, rest: &mut &[Argument], call: &mut Call<'a>) -> Option<()> {
        let text = argument.text.as_str();
        let certain = |end: usize| end <= argument.certain_start().len();
        let attached = |value: &str| Some(Argument { text: value.into(), shape: argument.shape.min(Shape::Match) });
        if certain(text.len()) && self.takes(text).is_some() {
            return self.read_value(text, None, rest, call);
        } else if text[1..].bytes().all(|b| b.is_ascii_digit()) && self.takes("-NUMBER").is_some() {
            return Some(());
        } else if text.starts_with("--") || self.style == Style::Words {
            let (name, value) = text.split_once('=').filter(|(name, _)| certain(name.len() + 1))?;
            return self.read_value(name, attached(value), rest, call);
        }
        for (index, letter) in text.char_indices().skip(1) {
            let (name, after) = (format!("-{letter}"), index + letter.len_utf8());
            if !certain(after) {
                return None;
            } else if after < text.len() && !matches!(self.takes(&name)?, Takes::Nothing) {
                return self.read_value(&name, attached(&text[after..]), rest, call);
            }
            self.read_value(&name, None, rest, call)?;
        }
        Some(())
    }

    fn read_value<'a>(
        &'a self,
        name: &str,
        attached: Option<Argument>,
        rest: &mut &[Argument],
        call: &mut Call<'a>,
    ) -> Option<()> {
        let (choices, value) = match (self.takes(name)?, attached) {
            (Takes::Nothing | Takes::OptionalValue(_), None) => (&[][..], None),
            // `--all=true` is how Go programs spell a switch. `=false` could turn off one that is required.
            (Takes::Nothing, Some(value)) if value.text == "true" => (&[][..], None),
            (Takes::Nothing, Some(_)) => return None,
            (Takes::Value(choices) | Takes::OptionalValue(choices), Some(value)) => (&choices[..], Some(value)),
            (Takes::Value(choices), None) if matches!(choices[..], [Kind::Exec]) => {
                // An argument that is not known could itself be the `;`.
                let ends = |index: usize| {
                    rest[index].text == ";" || (rest[index].text == "+" && index > 0 && rest[index - 1].text == "{}")
                };
                let (command, after) = rest.split_at((0..rest.len()).find(|index| ends(*index))?);
                call.execs
                    .push(Some(command.to_vec()).filter(|_| command.iter().all(|word| word.shape == Shape::Literal))?);
                *rest = &after[1..];
                return Some(());
            }
            (Takes::Value(choices), None) => {
                let value = rest.split_off_first()?;
                // Should the description be wrong about this option, the value must not be another option.
                let like_an_option = |text: &str| {
                    text.strip_prefix('-').is_some_and(|text| text.starts_with(|c: char| c == '-' || c.is_alphabetic()))
                };
                let any = choices.iter().any(|kind| matches!(kind, Kind::Any | Kind::Pattern(_)));
                if value.shape > Shape::Match || (!any && like_an_option(&value.text)) {
                    return None;
                }
                (&choices[..], Some(value.clone()))
            }
        };
        if let Some(value) = &value {
            call.words.push((choices.iter().find(|kind| kind.fits(value, self.ignore_case))?, value.clone()));
        }
        call.options.push((name.into(), value));
        Some(())
    }

    /// Gives each slot as many operands as it can take while the later slots still get theirs.
    fn place<'a>(&self, operands: &[&Argument], slots: &'a [Slot], call: &mut Call<'a>) -> bool {
        let [slot, later @ ..] = slots else { return operands.is_empty() };
        if let [operand, rest @ ..] = operands
            && (slot.takes_globs || operand.shape < Shape::Glob)
            && let Some(kind) = slot.choices.iter().find(|kind| kind.fits(operand, self.ignore_case))
        {
            call.words.push((kind, (*operand).clone()));
            if self.place(rest, if slot.repeats { slots } else { later }, call) {
                return true;
            }
            call.words.pop();
        }
        slot.optional && self.place(operands, later, call)
    }
}
