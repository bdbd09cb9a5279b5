//! Parses the listed grammar, and refuses everything else.

use super::{Body, Command, Joiner, Piece, Redirect, Script, Word, is_name, is_name_char};
use crate::text;

pub const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 8;
const MAX_WORDS: usize = 256;

const JOINERS: [(&str, Joiner); 6] = [
    ("&&", Joiner::And),
    ("||", Joiner::Or),
    ("|&", Joiner::Pipe),
    ("|", Joiner::Pipe),
    (";", Joiner::Then),
    ("\n", Joiner::Then),
];
/// Words that end a list where a program's name could stand.
const CLOSERS: [&str; 6] = ["then", "else", "fi", "do", "done", "}"];
const OTHER_KEYWORDS: [&str; 11] =
    ["while", "until", "case", "esac", "elif", "in", "select", "function", "coproc", "[[", "!"];

/// Names what was not understood, as in "it uses …".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(String);

type Parsed<T> = Result<T, Unsupported>;

fn unsupported<T>(what: impl Into<String>) -> Parsed<T> {
    Err(Unsupported(what.into()))
}

pub fn parse(command: &str) -> Parsed<Script> {
    if command.len() > MAX_COMMAND_BYTES {
        return unsupported(format!("more than {}", text::size(MAX_COMMAND_BYTES as u64)));
    }
    if command.contains(|c: char| c.is_control() && !"\n\t".contains(c)) {
        return unsupported("a control character");
    }
    let mut parser = Parser { rest: command, depth: 0 };
    let script = parser.script()?;
    if parser.rest.is_empty() { Ok(script) } else { parser.unexpected() }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn script(&mut self) -> Parsed<Script> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return unsupported("deep nesting");
        }
        let mut commands = Vec::new();
        let mut joiner = Joiner::Then;
        loop {
            self.skip_lines();
            let closed = self.rest.is_empty() || self.rest.starts_with(')') || CLOSERS.contains(&self.keyword());
            if closed && joiner == Joiner::Then && !commands.is_empty() {
                break;
            }
            let mut command = self.command(joiner)?;
            if self.rest.starts_with("|&") {
                command.redirects.push(Redirect::Duplicate { from: 2, to: 1 });
            }
            commands.push((joiner, command));
            match JOINERS.into_iter().find(|(operator, _)| self.eat(operator)) {
                Some((_, next)) => joiner = next,
                None => break,
            }
        }
        self.depth -= 1;
        Ok(Script(commands))
    }

    fn command(&mut self, joiner: Joiner) -> Parsed<Command> {
        let negated = joiner != Joiner::Pipe && self.eat_keyword("!");
        let mut redirects = Vec::new();
        let body = if self.rest.starts_with("((") {
            return unsupported("arithmetic");
        } else if self.eat("(") {
            Body::Subshell(self.until_parenthesis()?)
        } else if self.eat_keyword("{") {
            Body::Group(self.until("}")?)
        } else if self.eat_keyword("if") {
            self.conditional()?
        } else if self.eat_keyword("for") {
            self.for_loop()?
        } else if OTHER_KEYWORDS.contains(&self.keyword()) || CLOSERS.contains(&self.keyword()) {
            return self.unexpected();
        } else {
            let mut words = Vec::new();
            // A redirection before the program would move behind it in print, and could turn its name into a keyword.
            while (!words.is_empty() && self.redirect(&mut redirects)?) || self.words_into(&mut words)? {}
            // Braces or a continued line can spell a keyword that was not written as one.
            let keyword = |word: &Word| match word.0.as_slice() {
                [Piece::Bare(text)] => {
                    [&CLOSERS[..], &OTHER_KEYWORDS, &["if", "for", "{"]].concat().contains(&text.as_str())
                }
                _ => false,
            };
            if words.first().is_none_or(keyword) {
                return self.unexpected();
            }
            Body::Simple(words)
        };
        while self.redirect(&mut redirects)? {}
        Ok(Command { negated, body, redirects })
    }

    fn conditional(&mut self) -> Parsed<Body> {
        let condition = self.until("then")?;
        let then = self.script()?;
        let otherwise = if self.eat_keyword("else") { Some(self.script()?) } else { None };
        if self.eat_keyword("fi") { Ok(Body::If { condition, then, otherwise }) } else { self.unexpected() }
    }

    fn for_loop(&mut self) -> Parsed<Body> {
        let variable = self.keyword();
        if !(is_name(variable) && self.eat_keyword(variable) && self.eat_keyword("in")) {
            return self.unexpected();
        }
        let mut words = Vec::new();
        while self.words_into(&mut words)? {}
        let separated = self.eat(";") || self.eat("\n");
        self.skip_lines();
        if !(separated && self.eat_keyword("do")) {
            return self.unexpected();
        }
        Ok(Body::For { variable: variable.into(), words, body: self.until("done")? })
    }

    fn until(&mut self, closer: &str) -> Parsed<Script> {
        let script = self.script()?;
        if self.eat_keyword(closer) { Ok(script) } else { self.unexpected() }
    }

    fn until_parenthesis(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        if self.eat(")") { Ok(script) } else { self.unexpected() }
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        self.skip_blanks();
        let both = self.rest.starts_with("&>");
        let digits = self.rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(0);
        let (descriptor, rest) = self.rest.split_at(if both { 1 } else { digits });
        if !rest.starts_with(['<', '>']) || self.rest.starts_with("<(") {
            return Ok(false);
        }
        let from = match descriptor {
            "" | "1" | "&" => 1,
            "2" => 2,
            _ => return self.unexpected(),
        };
        self.rest = rest;
        if self.rest.starts_with("<<") {
            return unsupported("a here-document");
        } else if descriptor.is_empty() && self.eat("<") {
            redirects.push(Redirect::Read(self.file()?));
        } else if !both && self.eat(">&") {
            let Some(to) = [1, 2].into_iter().find(|to| self.eat_keyword(&to.to_string())) else {
                return self.unexpected();
            };
            redirects.push(Redirect::Duplicate { from, to });
        } else if self.eat(">") {
            redirects.push(Redirect::Write { from, append: self.eat(">"), to: self.file()? });
            // Plain sh would read bash's `&>` as "run in the background".
            redirects.extend(both.then_some(Redirect::Duplicate { from: 2, to: 1 }));
        } else {
            return self.unexpected();
        }
        Ok(true)
    }

    fn file(&mut self) -> Parsed<Word> {
        let mut words = Vec::new();
        self.words_into(&mut words)?;
        words.pop().filter(|_| words.is_empty()).map_or_else(|| self.unexpected(), Ok)
    }

    /// Reads one word as written, which braces may make several.
    fn words_into(&mut self, words: &mut Vec<Word>) -> Parsed<bool> {
        self.skip_blanks();
        let word = if self.eat("<(") { Word(vec![Piece::Stream(self.until_parenthesis()?)]) } else { self.word()? };
        if word.0.is_empty() {
            return Ok(false);
        }
        if self.rest.starts_with(['<', '>']) && word.text().is_none_or(|text| text.bytes().all(|b| b.is_ascii_digit()))
        {
            return self.unexpected();
        }
        words.extend(expand_braces(word)?);
        if words.len() > MAX_WORDS { unsupported(format!("more than {MAX_WORDS} words")) } else { Ok(true) }
    }

    fn word(&mut self) -> Parsed<Word> {
        let mut word = Word::default();
        while let Some(c) = self.rest.chars().next().filter(|c| !ends_word(*c)) {
            self.rest = &self.rest[c.len_utf8()..];
            match c {
                '\'' => {
                    let Some((quoted, rest)) = self.rest.split_once('\'') else {
                        return unsupported("an unclosed quote");
                    };
                    word.push(Piece::Quoted(quoted.into()));
                    self.rest = rest;
                }
                '"' => self.double_quoted(&mut word)?,
                '\\' => match self.next_char("a backslash at its end")? {
                    '\n' => {}
                    escaped => word.push(Piece::Quoted(escaped.into())),
                },
                '$' => word.push(self.after_dollar(false)?),
                '`' => return unsupported("backquotes"),
                // Shells differ on `~` anywhere but at the start.
                '~' if !word.0.is_empty() => word.push(Piece::Quoted(c.into())),
                _ => word.push(Piece::Bare(c.into())),
            }
        }
        Ok(word)
    }

    fn double_quoted(&mut self, word: &mut Word) -> Parsed<()> {
        if self.rest.starts_with('"') {
            word.push(Piece::Quoted(String::new()));
        }
        loop {
            match self.next_char("an unclosed quote")? {
                '"' => return Ok(()),
                '\\' => match self.next_char("an unclosed quote")? {
                    '\n' => word.push(Piece::Quoted(String::new())),
                    escaped @ ('"' | '\\' | '$' | '`') => word.push(Piece::Quoted(escaped.into())),
                    other => word.push(Piece::Quoted(format!("\\{other}"))),
                },
                '$' => word.push(self.after_dollar(true)?),
                '`' => return unsupported("backquotes"),
                other => word.push(Piece::Quoted(other.into())),
            }
        }
    }

    fn after_dollar(&mut self, quoted: bool) -> Parsed<Piece> {
        if self.rest.starts_with("((") {
            return unsupported("arithmetic");
        } else if self.eat("(") {
            return Ok(Piece::Output { script: self.until_parenthesis()?, quoted });
        } else if self.eat("?") {
            return Ok(Piece::Variable { name: "?".into(), quoted });
        }
        let braced = self.eat("{");
        let (name, rest) = self.rest.split_at(self.rest.find(|c| !is_name_char(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        if is_name(name) && (!braced || self.eat("}")) {
            Ok(Piece::Variable { name: name.into(), quoted })
        } else if !braced && name.is_empty() && rest.chars().next().is_none_or(|c| ends_word(c) || (quoted && c == '"'))
        {
            Ok(Piece::Quoted("$".into()))
        } else {
            unsupported("a `$` expansion other than a plain variable")
        }
    }

    fn next_char(&mut self, otherwise: &str) -> Parsed<char> {
        let mut chars = self.rest.chars();
        let next = chars.next().map_or_else(|| unsupported(otherwise), Ok);
        self.rest = chars.as_str();
        next
    }

    /// The next word as written, without taking it.
    fn keyword(&self) -> &'a str {
        self.rest.split(ends_word).next().unwrap_or_default()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let found = self.keyword() == keyword && self.eat(keyword);
        self.skip_blanks();
        found
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            self.skip_blanks();
        }
    }

    fn unexpected<T>(&self) -> Parsed<T> {
        match self.rest.split_whitespace().next() {
            Some(next) if next.starts_with('&') => unsupported("`&`, which leaves a command running"),
            Some(next) => unsupported(format!("`{}` there", text::clip(next, 20))),
            None => unsupported("an unfinished command"),
        }
    }
}

fn ends_word(c: char) -> bool {
    " \t\n|&;<>()".contains(c)
}

/// Writes out one `{a,b}`, which bash expands and sh does not. Braces without a comma or range mean only themselves.
fn expand_braces(word: Word) -> Parsed<Vec<Word>> {
    let all_bare: String = word
        .0
        .iter()
        .filter_map(|piece| if let Piece::Bare(text) = piece { Some(text.as_str()) } else { None })
        .collect();
    let inside = all_bare.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}')).map_or("", |(inside, _)| inside);
    if inside.contains(',') || inside.contains("..") {
        let simple = word.0.len() == 1 && word.assigns().is_none() && all_bare.matches(['{', '}']).count() == 2;
        let parts = all_bare.split_once('{').zip(all_bare.rsplit_once('}'));
        return match parts.filter(|_| simple && !inside.contains("..") && !inside.split(',').any(str::is_empty)) {
            Some(((before, _), (_, after))) if !inside.contains(['#', '~', '=']) => {
                Ok(inside.split(',').map(|choice| Word::bare(&format!("{before}{choice}{after}"))).collect())
            }
            _ => unsupported("brace expansion"),
        };
    }
    Ok(vec![word])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_prints_in_one_form() {
        for (written, printed) in [
            ("ls   -l\t/tmp/*.log  # look", "ls -l /tmp/*.log"),
            (r#"grep "a b" x\ y|wc -l;"#, "grep 'a b' x' 'y | wc -l"),
            (r#"psql -c "select 'x'""#, r#"psql -c "select 'x'""#),
            ("a &>/dev/null && ! b 2>&1 || c |& d", "a >/dev/null 2>&1 && ! b 2>&1 || c 2>&1 | d"),
            ("cat m.{max,now} ''", "cat m.max m.now ''"),
            ("a\nb \\\n c", "a; b c"),
            ("for d in a b\ndo du \"$d\"/x ${d}y; done", "for d in a b; do du \"$d\"/x ${d}y; done"),
            ("if a; then { b; }; else (c); fi", "if a; then { b; }; else ( c ); fi"),
            (r#"echo "is $(id -u)" <(ls) <in"#, r#"echo "is $(id -u)" <(ls) < in"#),
            (r#"grep "x$" f"#, "grep 'x$' f"),
        ] {
            let script = parse(written).unwrap();
            assert_eq!(script.to_string(), printed);
            assert_eq!(parse(printed).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn the_rest_of_the_shell_is_refused() {
        for command in [
            "",
            "a &",
            "a `b`",
            "a $((1))",
            "a ${b:-c}",
            "a $'b'",
            "a <<E",
            "a 3>b",
            "a >(b)",
            "a {1..3}",
            "a 'b",
            "a |",
            "a;;",
            "while a; do b; done",
            "f() { a; }",
            "a\rb",
            "[[ a ]]",
            "a )",
            ">f if",
            "{if,a}",
            "a >&f",
            "a <>f",
        ] {
            assert!(parse(command).is_err(), "{command:?}");
        }
        assert!(parse(&"$(".repeat(5000)).is_err());
    }
}
