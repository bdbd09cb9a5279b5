//! Alertmanager's matcher syntax, in both its classic and its UTF-8 form.

use regex::Regex;

use super::Labels;

#[derive(Clone, Debug)]
pub struct Matcher {
    name: String,
    test: Test,
    negated: bool,
}

#[derive(Clone, Debug)]
enum Test {
    Equals(String),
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
        let test = if operator.ends_with('~') { Test::Matches(anchored(&value)?) } else { Test::Equals(value) };
        Ok((Self { name, test, negated: operator.starts_with('!') }, rest))
    }

    /// A missing label reads as the empty string.
    pub fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.name).map_or("", String::as_str);
        let hit = match &self.test {
            Test::Equals(wanted) => value == wanted,
            Test::Matches(regex) => regex.is_match(value),
        };
        hit != self.negated
    }
}

fn anchored(pattern: &str) -> Result<Regex, MatcherError> {
    Regex::new(&format!("^(?:{pattern})$")).map_err(|error| MatcherError::Regex(crate::text::regex_fault(&error)))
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
