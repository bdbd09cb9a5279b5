//! Prints a parsed command, in a form that sh and bash read alike.

use std::fmt::{self, Display, Formatter, Write as _};

use super::{Body, Command, Joiner, Piece, Redirect, Script, Word, is_name_char};

/// `text` as one word that no shell expands.
pub fn quote(text: &str) -> String {
    if text.contains('\'') && !text.contains(['"', '$', '`', '\\', '!']) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

impl Display for Script {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, (joiner, command)) in self.0.iter().enumerate() {
            let operator = match joiner {
                Joiner::Then if index == 0 => "",
                Joiner::Then => "; ",
                Joiner::And => " && ",
                Joiner::Or => " || ",
                Joiner::Pipe => " | ",
            };
            write!(f, "{operator}{command}")?;
        }
        Ok(())
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let spaced = |words: &[Word]| words.iter().map(Word::to_string).collect::<Vec<_>>().join(" ");
        f.write_str(if self.negated { "! " } else { "" })?;
        match &self.body {
            Body::Simple(words) => f.write_str(&spaced(words)),
            Body::Group(script) => write!(f, "{{ {script}; }}"),
            Body::Subshell(script) => write!(f, "( {script} )"),
            Body::If { condition, then, otherwise: None } => write!(f, "if {condition}; then {then}; fi"),
            Body::If { condition, then, otherwise: Some(otherwise) } => {
                write!(f, "if {condition}; then {then}; else {otherwise}; fi")
            }
            Body::For { variable, words, body } => write!(f, "for {variable} in {}; do {body}; done", spaced(words)),
        }?;
        self.redirects.iter().try_for_each(|redirect| write!(f, " {redirect}"))
    }
}

impl Display for Redirect {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let descriptor = |from: &u8| if *from == 2 { "2" } else { "" };
        match self {
            Self::Read(file) => write!(f, "< {file}"),
            Self::Write { from, append, to } => {
                let gap = if to.text().is_some_and(|to| to == "/dev/null") { "" } else { " " };
                write!(f, "{}{}{gap}{to}", descriptor(from), if *append { ">>" } else { ">" })
            }
            Self::Duplicate { from, to } => write!(f, "{}>&{to}", descriptor(from)),
        }
    }
}

impl Display for Word {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let in_quotes = |piece: &Piece| {
            matches!(
                piece,
                Piece::Quoted(_) | Piece::Variable { quoted: true, .. } | Piece::Output { quoted: true, .. }
            )
        };
        for run in self.0.chunk_by(|a, b| in_quotes(a) == in_quotes(b)) {
            match run {
                [Piece::Quoted(text)] => f.write_str(&quote(text))?,
                [first, ..] if in_quotes(first) => write!(f, "\"{}\"", Run(run))?,
                _ => Run(run).fmt(f)?,
            }
        }
        Ok(())
    }
}

/// Neighbouring pieces that are all within double quotes, or all outside.
struct Run<'a>(&'a [Piece]);

impl Display for Run<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, piece) in self.0.iter().enumerate() {
            let runs_on = matches!(self.0.get(index + 1), Some(Piece::Bare(next) | Piece::Quoted(next)) if next.starts_with(is_name_char));
            match piece {
                Piece::Bare(text) => f.write_str(text),
                Piece::Quoted(text) => text.chars().try_for_each(|c| match c {
                    '"' | '\\' | '$' | '`' => write!(f, "\\{c}"),
                    _ => f.write_char(c),
                }),
                Piece::Variable { name, .. } if runs_on && name != "?" => write!(f, "${{{name}}}"),
                Piece::Variable { name, .. } => write!(f, "${name}"),
                Piece::Output { script, .. } => {
                    // The gap keeps `$( (a) )` from reading as arithmetic.
                    let script = script.to_string();
                    write!(f, "$({}{script})", if script.starts_with('(') { " " } else { "" })
                }
                Piece::Stream(script) => write!(f, "<({script})"),
            }?;
        }
        Ok(())
    }
}
