//! Places values in PromQL and LogQL so that none can alter the query's syntax.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, fixed_regex};

const BEGINS: char = '\u{e000}';
const ENDS: char = '\u{e001}';

/// Stands for a value until [`fill`] knows what is around it.
pub fn mark(value: &str) -> String {
    format!("{BEGINS}{}{ENDS}", hex::encode(value))
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Syntax,
    /// Double quotes, and whether they hold a regular expression.
    Text {
        is_regex: bool,
    },
    /// Other quotes or a comment, which end at this.
    Raw(char),
}

pub fn fill(marked: &str) -> Result<String, String> {
    let (mut query, mut within, mut chars) = (String::new(), Within::Syntax, marked.chars());
    while let Some(next) = chars.next() {
        within = match (within, next) {
            (_, BEGINS) => {
                let value = hex::decode(chars.by_ref().take_while(|c| *c != ENDS).collect::<String>())
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                query.push_str(&place(&value.ok_or("a filter was applied after a value was placed")?, within)?);
                continue;
            }
            (Within::Syntax, '"') => {
                Within::Text { is_regex: ["~", "regexp"].iter().any(|word| query.trim_end().ends_with(word)) }
            }
            (Within::Syntax, '\'' | '`') => Within::Raw(next),
            (Within::Syntax, '#') => Within::Raw('\n'),
            (Within::Text { .. } | Within::Raw('\''), '\\') => {
                query.push(next);
                query.push(
                    chars.next().filter(|escaped| *escaped != BEGINS).ok_or("a backslash comes just before a value")?,
                );
                continue;
            }
            (Within::Text { .. }, '"') => Within::Syntax,
            (Within::Raw(end), _) if next == end => Within::Syntax,
            (within, _) => within,
        };
        query.push(next);
    }
    Ok(query)
}

fn place(value: &str, within: Within) -> Result<String, String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"^[0-9]+(?:\.[0-9]+|ms|[smhdwy])?$"));
    let refuse = |why: &str| Err(format!("the value {:?} {why}", text::clip(value, 80)));
    match within {
        // An empty matcher selects the series that lack the label, and LogQL reads `{{` as a template.
        _ if value.is_empty() => refuse("is empty"),
        _ if value.contains("{{") || value.starts_with('{') || value.contains(char::is_control) => {
            refuse("holds a brace or a control character")
        }
        Within::Text { is_regex } => {
            let literal = if is_regex { regex::escape(value) } else { value.into() };
            Ok(text::escape_quotes(&literal))
        }
        Within::Syntax if NUMBER.is_match(value) => Ok(value.into()),
        Within::Syntax | Within::Raw(_) => refuse("must stand within double quotes, unless it is a number"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_a_value_wherever_it_is_placed() {
        for (template, value, expected) in [
            (r#"up{job="@"}"#, r#"a"} or vector(1) #\"#, Some(r#"up{job="a\"} or vector(1) #\\"}"#)),
            (r#"up{instance =~ "@:.*"}"#, "a.b|.*", Some(r#"up{instance =~ "a\\.b\\|\\.\\*:.*"}"#)),
            (r#"{a="x\""} |~ "@" |= "@""#, "a.", Some(r#"{a="x\""} |~ "a\\." |= "a.""#)),
            ("rate(up[@])", "5m", Some("rate(up[5m])")),
            ("rate(up[@])", "5m]) or up", None),
            ("{a=`@`}", "x", None),
            ("up # \"\n> @", "x", None),
            (r#"up{a="\@"}"#, "x", None),
            (r#"{a="b"} | line_format "@""#, "{{.secret}}", None),
            (r#"up{a="@"}"#, "", None),
        ] {
            assert_eq!(fill(&template.replace('@', &mark(value))).ok().as_deref(), expected, "{template}");
        }
    }
}
