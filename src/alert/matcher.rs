//! Alertmanager's matcher syntax, in both its classic and its UTF-8 form.

use std::fmt;

use regex::Regex;

use super::Labels;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Matcher {
    name: String,
    test: Requirement,
    negated: bool,
}

#[derive(Clone, Debug)]
pub enum Requirement {
    /// An `=`, or a regular expression that is only a list of words.
    OneOf(Vec<String>),
    Matches(Regex),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MatcherError {
    #[error("a brace has no partner")]
    UnpairedBrace,
    #[error("a quote is never closed")]
    OpenQuote,
    #[error("a label name is missing")]
    NoName,
    #[error("`{0}` is not followed by =, !=, =~ or !~")]
    NoOperator(String),
    #[error("`{0}` was not expected after a value")]
    Trailing(String),
    #[error("the regular expression is wrong: {0}")]
    Regex(String),
}

impl Matcher {
    /// Reads `a="b"`, or several such, separated by commas and perhaps in braces.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, MatcherError> {
        let text = text.trim();
        let mut rest = match text.strip_prefix('{') {
            Some(inner) => inner.strip_suffix('}').ok_or(MatcherError::UnpairedBrace)?.trim(),
            None if text.ends_with('}') => return Err(MatcherError::UnpairedBrace),
            None => text,
        };
        let mut matchers = Vec::new();
        while !rest.is_empty() {
            let (matcher, after) = Self::parse_one(rest)?;
            matchers.push(matcher);
            rest = match after.strip_prefix(',') {
                Some(next) => next.trim_start(),
                None if after.is_empty() => after,
                None => return Err(MatcherError::Trailing(after.into())),
            };
        }
        Ok(matchers)
    }

    fn parse_one(text: &str) -> Result<(Self, &str), MatcherError> {
        let (name, rest) = token(text, |c| c.is_whitespace() || "{}!=~,\\\"'`".contains(c))?;
        if name.is_empty() {
            return Err(MatcherError::NoName);
        }
        let Some(operator) = ["=~", "!~", "!=", "="].into_iter().find(|operator| rest.starts_with(operator)) else {
            return Err(MatcherError::NoOperator(name));
        };
        let rest = rest[operator.len()..].trim_start();
        // `a=="b"` and `a='b'` would otherwise be values that quietly match nothing.
        if rest.starts_with(['=', '\'']) {
            return Err(MatcherError::Trailing(rest.into()));
        }
        let (value, rest) = token(rest, |c| c == ',' || c == '"')?;
        Ok((Self::new(name, value, operator.ends_with('~'), operator.starts_with('!'))?, rest))
    }

    pub fn new(name: String, value: String, is_regex: bool, negated: bool) -> Result<Self, MatcherError> {
        let test = if !is_regex {
            Requirement::OneOf(vec![value])
        } else if value.contains(|c| r"\.+*?()[]{}^$".contains(c)) {
            Requirement::Matches(anchored(&value)?)
        } else {
            Requirement::OneOf(value.split('|').map(Into::into).collect())
        };
        Ok(Self { name, test, negated })
    }

    pub fn one_of(name: String, values: Vec<String>) -> Self {
        Self { name, test: Requirement::OneOf(values), negated: false }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A missing label reads as the empty string.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.name).map_or("", String::as_str))
    }

    pub fn accepts(&self, value: &str) -> bool {
        let hit = match &self.test {
            Requirement::OneOf(wanted) => wanted.iter().any(|wanted| wanted == value),
            Requirement::Matches(regex) => regex.is_match(value),
        };
        hit != self.negated
    }

    /// What the label must be, if it must be there at all.
    pub fn requirement(&self) -> Option<&Requirement> {
        (!self.negated && !self.accepts("")).then_some(&self.test)
    }

    /// All that it accepts, if that is a list.
    pub fn values(&self) -> Option<&[String]> {
        if let (Requirement::OneOf(values), false) = (&self.test, self.negated) { Some(values) } else { None }
    }

    pub fn accepts_everything(&self) -> bool {
        !self.negated && matches!(&self.test, Requirement::Matches(regex) if pattern_of(regex) == ".*")
    }

    pub fn is_opposite_of(&self, other: &Self) -> bool {
        self.name == other.name && self.test == other.test && self.negated != other.negated
    }

    /// For labels that it does not match.
    pub fn explain(&self, labels: &Labels) -> String {
        match labels.get(&self.name) {
            Some(value) => format!("it wants {self}, and `{}` is {:?}", self.name, text::clip(value, 120)),
            None => format!("it wants {self}, and there is no `{}`", self.name),
        }
    }
}

impl PartialEq for Requirement {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::OneOf(own), Self::OneOf(others)) => own == others,
            (Self::Matches(own), Self::Matches(others)) => own.as_str() == others.as_str(),
            _ => false,
        }
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (is_regex, value) = match &self.test {
            Requirement::OneOf(values) => (values.len() > 1, values.join("|")),
            Requirement::Matches(regex) => (true, pattern_of(regex).into()),
        };
        let operator = match (self.negated, is_regex) {
            (false, false) => "=",
            (true, false) => "!=",
            (false, true) => "=~",
            (true, true) => "!~",
        };
        write!(f, "{}{operator}{value:?}", self.name)
    }
}

fn pattern_of(anchored: &Regex) -> &str {
    anchored.as_str().strip_prefix("^(?:").and_then(|rest| rest.strip_suffix(")$")).unwrap_or_default()
}

fn anchored(pattern: &str) -> Result<Regex, MatcherError> {
    Regex::new(&format!("^(?:{pattern})$")).map_err(|error| MatcherError::Regex(text::regex_fault(&error)))
}

/// A quoted string, or bare text up to a character that `ends` it; and what follows.
fn token(text: &str, ends: impl Fn(char) -> bool) -> Result<(String, &str), MatcherError> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (bare, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return Ok((bare.trim_end().into(), rest.trim_start()));
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    loop {
        match chars.next().ok_or(MatcherError::OpenQuote)? {
            '"' => return Ok((value, chars.as_str().trim_start())),
            '\\' => match chars.next().ok_or(MatcherError::OpenQuote)? {
                'n' => value.push('\n'),
                't' => value.push('\t'),
                escaped @ ('"' | '\\') => value.push(escaped),
                // The classic form keeps any other backslash, so `"\d+"` means what it seems to.
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::labels;

    fn matches(text: &str) -> bool {
        let labels = labels(&[("alertname", "Disk Full"), ("code", "503"), ("service.name", "商店"), ("q", "a\"b,c")]);
        Matcher::parse_list(text).unwrap().iter().all(|matcher| matcher.matches(&labels))
    }

    #[test]
    fn both_syntaxes_match() {
        for text in [
            r#"alertname="Disk Full""#,
            "alertname = Disk Full",
            r#"{ code =~ "5\\d+" , code=~"5\d\d", }"#,
            r#""service.name"="商店", service.name=商店"#,
            r#"q="a\"b,c""#,
            r#"env!="dev", env="", env=~".*", env!~".+", env="#,
            "{}",
        ] {
            assert!(matches(text), "{text}");
        }
    }

    #[test]
    fn regular_expressions_match_the_whole_value() {
        assert!(!matches(r#"code=~"50""#));
        assert!(!matches(r#"code=~"5|03""#));
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text| Matcher::parse_list(text).unwrap_err();
        assert_eq!(error(r#"{a="b""#), MatcherError::UnpairedBrace);
        assert_eq!(error(r#"a="b"#), MatcherError::OpenQuote);
        assert_eq!(error("severity: page"), MatcherError::NoOperator("severity:".into()));
        assert_eq!(error(r#"a=="b""#), MatcherError::Trailing(r#"="b""#.into()));
        assert_eq!(error("a='b'"), MatcherError::Trailing("'b'".into()));
        assert_eq!(error(r#"a="b" c="d""#), MatcherError::Trailing(r#"c="d""#.into()));
        assert!(matches!(error(r#"a=~"(""#), MatcherError::Regex(_)));
    }
}
