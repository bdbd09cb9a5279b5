//! An awk program is a read unless it can run a command, open a file, or redirect what it prints.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::fixed_regex;

/// These are looked for even inside strings, so no disagreement about where a string ends can hide one.
static REACHES_OUT: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"system\s*\(|extension\s*\(|getline|ENVIRON|ARGV|ARGC|SYMTAB|PROCINFO|@\s*[A-Za-z_]|\\\n")
});
static PRINT: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"(?:^|[^A-Za-z_])printf?(?-u:\b)"));

pub fn check(program: &str) -> Result<(), &'static str> {
    if REACHES_OUT.is_match(program) {
        return Err("can run a command, or read the environment or another file");
    }
    let stays_on_stdout = |print: regex::Match| is_unredirected(&program[print.end()..]) == Some(true);
    if PRINT.find_iter(program).all(stays_on_stdout) { Ok(()) } else { Err("may print to a file or a command") }
}

/// Reads from just after `print` to the end of that statement. `None` where awks could read it differently.
fn is_unredirected(statement: &str) -> Option<bool> {
    let (mut rest, mut depth) = (statement, 0_u32);
    while let Some(c) = rest.chars().next() {
        let before = statement[..statement.len() - rest.len()].trim_end();
        rest = &rest[c.len_utf8()..];
        match c {
            ';' | '}' if depth == 0 => break,
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.checked_sub(1)?,
            '"' => rest = after_closing(rest, '"')?,
            '>' if depth == 0 => return Some(false),
            '|' => rest = rest.strip_prefix('|')?,
            '#' | '\\' => return None,
            '/' if before.ends_with(['(', ',', '~', '!']) => {
                let after = after_closing(rest, '/')?;
                // Awks disagree on where a pattern with brackets ends.
                rest = Some(after).filter(|_| !rest[..rest.len() - after.len()].contains('['))?;
            }
            '/' if !divides(before) => return None,
            _ => {}
        }
    }
    Some(true)
}

/// After a value, `/` is a division. After a keyword or an operator it may start a pattern.
fn divides(before: &str) -> bool {
    let word = before.rsplit(|c: char| !(c.is_ascii_alphanumeric() || c == '_')).next().unwrap_or_default();
    let keywords = ["length", "in", "print", "printf", "return", "else", "do", "case", "exit"];
    !before.contains('\n') && (before.ends_with([')', ']']) || (!word.is_empty() && !keywords.contains(&word)))
}

fn after_closing(text: &str, quote: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '\\' => drop(chars.next()),
            '\n' => return None,
            c if c == quote => return Some(chars.as_str()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn comparing_and_dividing_are_reads() {
        for program in [
            "$9 >= 500 {print $7}",
            r#"{s+=$1} END {print s/1024 " MB > limit"}"#,
            r#"/error|filesystem/ && $2 > 3 {printf "%s;%d\n", $1, ($2 > 9 ? 1 : 0); n++} n > 5 {exit}"#,
            r#"{print ($1 ~ /a|b"/), a[$2]/2}"#,
        ] {
            assert_eq!(check(program), Ok(()), "{program}");
        }
    }

    #[test]
    fn every_way_out_is_refused() {
        for program in [
            r#"BEGIN {system ("id")}"#,
            r#"{print > "f"}"#,
            r#"{printf("x") >> $1}"#,
            r#"{print ";}" | "sh"}"#,
            r#"{print a,
                b > "f"}"#,
            r#"{print /;/ > "f"}"#,
            r#"{print (a ~ /[/]";/) > "f"}"#,
            r#"{print a++ / 1 > "f"; b = 1 / 2}"#,
            r#"BEGIN {"id" | getline}"#,
            r#"BEGIN {ARGV[1] = "/etc/shadow"; ARGC = 2} 1"#,
            r#"BEGIN {f = "sys" "tem"; @f("id")}"#,
        ] {
            assert!(check(program).is_err(), "{program}");
        }
    }
}
