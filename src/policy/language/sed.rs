//! A sed script is a read if it only selects, prints and substitutes: no `w`, `r` or `e`.

pub fn check(script: &str) -> Result<(), &'static str> {
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', ';', '}']);
        if rest.is_empty() {
            return Ok(());
        }
        rest = after_command(rest).ok_or("may write a file, read another, or run a command")?;
    }
}

fn after_command(script: &str) -> Option<&str> {
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "$,+~! ".contains(c));
        let Some(pattern) = rest.strip_prefix('/') else { break };
        rest = after_part(pattern, '/', true)?.trim_start_matches(['I', 'M']);
    }
    let mut chars = rest.chars();
    let rest = match chars.next()? {
        '{' => return Some(chars.as_str()),
        'p' | 'P' | 'd' | 'D' | 'n' | 'N' | 'h' | 'H' | 'g' | 'G' | 'x' | 'l' | 'q' | 'Q' | '=' => chars.as_str(),
        command @ ('s' | 'y') => {
            let delimiter = chars.next().filter(|c| "/|#,:@!%_~".contains(*c))?;
            let replacement = after_part(chars.as_str(), delimiter, command == 's')?;
            after_part(replacement, delimiter, false)?
                .trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM".contains(c))
        }
        _ => return None,
    };
    Some(rest.trim_start_matches(' ')).filter(|rest| rest.is_empty() || rest.starts_with([';', '\n', '}']))
}

/// What follows the next `delimiter`. Seds disagree on one inside brackets, so that is refused.
fn after_part(text: &str, delimiter: char, is_pattern: bool) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '\n' => return None,
            '\\' => drop(chars.next().filter(|c| *c != '\n')?),
            '[' if is_pattern => chars = after_brackets(chars.as_str(), delimiter)?.chars(),
            c if c == delimiter => return Some(chars.as_str()),
            _ => {}
        }
    }
}

fn after_brackets(text: &str, delimiter: char) -> Option<&str> {
    let inside = text.strip_prefix('^').unwrap_or(text);
    let mut rest = inside.strip_prefix(']').unwrap_or(inside);
    while !rest.starts_with(']') {
        rest = match rest.strip_prefix("[:") {
            Some(class) => class.trim_start_matches(|c: char| c.is_ascii_lowercase()).strip_prefix(":]")?,
            None if rest.starts_with("[.") || rest.starts_with("[=") || rest.starts_with("\\]") => return None,
            None => rest.strip_prefix(|c| c != '\n')?,
        };
    }
    Some(&rest[1..]).filter(|_| !text[..text.len() - rest.len()].contains(delimiter))
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn selecting_and_substituting_are_reads() {
        for script in [
            "1,40p",
            "/10:00/,/10:05/p",
            "$!d",
            r"s/.*\[\([^]]*\)\].*/\1/p",
            "s|/a|w|g; /^#/d",
            "/x/{n;p}",
            "s/[[:space:]]+/ /g",
        ] {
            assert_eq!(check(script), Ok(()), "{script}");
        }
    }

    #[test]
    fn every_way_out_is_refused() {
        for script in [
            "w f",
            "1e id",
            "s/a/b/e",
            "s/a/b/gw f",
            "r /etc/shadow",
            "p\nW f",
            "s/[/]/p/;p/w f",
            "/a/ w f",
            "s/a/b",
            "1a x",
        ] {
            assert!(check(script).is_err(), "{script}");
        }
    }
}
