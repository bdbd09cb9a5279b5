//! SQL is a read if each statement only selects or shows, and calls only listed functions.

use std::collections::HashSet;

use serde::Deserialize;

use crate::policy::Verdict;

const FIRST_WORDS: [&str; 7] = ["select", "show", "explain", "describe", "desc", "with", "table"];

/// Each is a list of lower-case words, separated by spaces.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqlLists {
    /// What may come before `(`: functions that only read, and keywords.
    calls: String,
    /// Words that make a statement more than a read, or that may show a secret.
    doubtful: String,
    credentials: String,
}

#[derive(Default)]
pub struct Sql {
    calls: HashSet<String>,
    doubtful: HashSet<String>,
    credentials: HashSet<String>,
}

#[derive(Debug, PartialEq)]
enum Token {
    /// A keyword or a name, quoted or not, in lower case.
    Word(String),
    Text,
    Mark(char),
}

impl Sql {
    pub fn add(&mut self, lists: &SqlLists) {
        for (set, words) in [
            (&mut self.calls, &lists.calls),
            (&mut self.doubtful, &lists.doubtful),
            (&mut self.credentials, &lists.credentials),
        ] {
            set.extend(words.split_whitespace().map(str::to_lowercase));
        }
    }

    pub fn judge(&self, sql: &str) -> Verdict {
        let lower = sql.to_lowercase();
        let mut words = lower.split(|c: char| !(c.is_alphanumeric() || c == '_'));
        let only_reads = !["alter", "update", "create"].iter().any(|verb| lower.trim_start().starts_with(verb));
        if let Some(word) = words.find(|word| only_reads && self.credentials.contains(*word)) {
            return Verdict::deny(format!("`{word}` holds credentials"));
        }
        let Some(tokens) = tokens(lower.trim_end_matches([';', ' ']).trim_end_matches("\\g")) else {
            return Verdict::ask("its SQL has a comment, an escape or a client command, which stanch does not check");
        };
        match tokens
            .split(|token| *token == Token::Mark(';'))
            .filter(|statement| !statement.is_empty())
            .find_map(|statement| self.fault(statement))
        {
            Some(word) => Verdict::ask(format!("`{word}` in its SQL is not known to be a read")),
            None => Verdict::allow(),
        }
    }

    fn fault<'t>(&self, statement: &'t [Token]) -> Option<&'t str> {
        let word =
            |index: usize| if let Some(Token::Word(word)) = statement.get(index) { Some(word.as_str()) } else { None };
        let mark = |index: usize, mark: char| statement.get(index) == Some(&Token::Mark(mark));
        let Some(first) = word(0).filter(|first| FIRST_WORDS.contains(first)) else {
            return word(0).or(Some("its start"));
        };
        let in_catalog = |index: usize| {
            index > 2 && word(index - 2) == Some("pg_catalog") && matches!(word(index - 3), Some("from" | "join"))
        };
        (1..statement.len()).find_map(|index| {
            let qualified = mark(index - 1, '.');
            let Some(name) = word(index) else {
                return (statement[index] == Token::Text && mark(index + 1, '(')).then_some("(");
            };
            let shows_a_definition = first == "show" && index == 1 && name == "create";
            let unlisted_call = mark(index + 1, '(') && (qualified || !self.calls.contains(name));
            // PostgreSQL reads `x.f` as `f(x)`.
            let hidden_call =
                qualified && index > 1 && (mark(index - 2, ')') || (name.starts_with("pg_") && !in_catalog(index)));
            (unlisted_call || hidden_call || (self.doubtful.contains(name) && !shows_a_definition)).then_some(name)
        })
    }
}

/// `None` for anything that PostgreSQL, MySQL and their clients could split in different ways.
fn tokens(sql: &str) -> Option<Vec<Token>> {
    let client_commands = ["system", "source", "tee", "pager", "delimiter", "connect", "edit"];
    let is_client_command =
        |line: &str| line.split_whitespace().next().is_some_and(|first| client_commands.contains(&first));
    if sql.contains('\\') || sql.lines().any(is_client_command) {
        return None;
    }
    let (mut tokens, mut rest) = (Vec::new(), sql.trim_start());
    while let Some(c) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (token, after) = match c {
            '#' | '$' | '[' | '{' => return None,
            _ if !c.is_ascii() || ["--", "//", "/*", ":="].iter().any(|start| rest.starts_with(start)) => return None,
            '\'' => (Token::Text, rest[1..].split_once('\'')?.1),
            // PostgreSQL does not take a backquote as a quote, so only a plain name may stand in one.
            '"' | '`' => rest[1..]
                .split_once(c)
                .filter(|(name, _)| c == '"' || name.chars().all(is_word))
                .map(|(name, after)| (Token::Word(name.into()), after))?,
            // `1into` is a number and a keyword.
            _ if c.is_ascii_digit() => (
                Token::Text,
                Some(rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'))
                    .filter(|after| !after.starts_with(is_word))?,
            ),
            _ if is_word(c) => {
                let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
                (Token::Word(word.into()), after)
            }
            _ => (Token::Mark(c), &rest[1..]),
        };
        tokens.push(token);
        rest = after.trim_start();
    }
    Some(tokens)
}
