//! Just enough reading of PromQL to find what an alerting rule is about.

use std::sync::LazyLock;

use regex::Regex;

use crate::{period::Period, text::fixed_regex};

/// What a rule compares, and the number that it compares it with. Of several conditions, the first is taken.
pub fn without_comparison(expression: &str) -> (&str, Option<f64>) {
    static JOIN: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"(?i)\b(?:and|or|unless)\b"));
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| fixed_regex("[<>=!]=|[<>]"));
    let (expression, top) = (expression.trim(), top_level(expression.trim()));
    if let Some(join) = JOIN.find(&top) {
        without_comparison(&expression[..join.start()])
    } else if let Some(comparison) = COMPARISON.find(&top) {
        let (left, right) = (expression[..comparison.start()].trim(), expression[comparison.end()..].trim());
        left.parse().map_or((left, right.parse().ok()), |threshold| (right, Some(threshold)))
    } else {
        // `(a > 1) * on (instance) group_left (name) info` only adds labels.
        let first_group = top.strip_prefix('(').and_then(|rest| expression.get(1..=rest.find(')')?));
        first_group
            .map(without_comparison)
            .filter(|(inner, _)| Some(*inner) != first_group.map(str::trim))
            .unwrap_or((expression, None))
    }
}

/// The expression, with a `_` for each byte within brackets or quotes.
fn top_level(expression: &str) -> String {
    let (mut depth, mut quote, mut escaped) = (0_usize, None, false);
    let blank = |byte: u8| {
        let was_outside = depth == 0 && quote.is_none();
        match (quote, byte) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(b'"' | b'\''), b'\\') => escaped = true,
            (Some(end), _) => quote = quote.filter(|_| byte != end),
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, b'(' | b'{' | b'[') => depth += 1,
            (None, b')' | b'}' | b']') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
        if byte.is_ascii() && (was_outside || (depth == 0 && quote.is_none())) { char::from(byte) } else { '_' }
    };
    expression.bytes().map(blank).collect()
}

/// The leftmost series selector, which is the one whose values the alert is about.
pub fn first_selector(expression: &str) -> Option<&str> {
    selectors(expression).next()
}

fn selectors(expression: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let (text, name) = (r#""(?:[^"\\]|\\.)*""#, "[A-Za-z_:][A-Za-z0-9_:]*");
        let (grouping, matchers) =
            (r"(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)", format!(r#"\{{(?:{text}|[^}}"])*\}}"#));
        fixed_regex(&format!(
            r"{text}|\[[^\]]*\]|[0-9][0-9A-Za-z.]*|{grouping}|{name}\s*(?:\(|{grouping})|((?:{name})?{matchers}|{name})"
        ))
    });
    let words = ["and", "or", "unless", "bool", "offset", "atan2", "Inf", "NaN"];
    TOKEN
        .captures_iter(expression)
        .filter_map(|token| Some(token.get(1)?.as_str()))
        .filter(move |selector| !words.contains(selector))
}

/// `None` when it uses a recording rule, which by convention has a `:` in its name.
pub fn longest_window(expression: &str) -> Option<Period> {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"\[([0-9]+[a-z][0-9a-z]*)[:\]]"));
    let recorded =
        selectors(expression).any(|selector| selector.split('{').next().is_some_and(|name| name.contains(':')));
    (!recorded)
        .then(|| RANGE.captures_iter(expression).filter_map(|range| range[1].parse().ok()).max().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_selector_and_the_longest_window_are_found() {
        for (expression, selector, minutes) in [
            (r#"node_systemd_unit_state{state="failed"} == 1"#, Some(r#"node_systemd_unit_state{state="failed"}"#), 0),
            (r#"100 - (avg by (instance) (rate(cpu{mode=~"a}|b"}[5m])) * 1e2) > 80"#, Some(r#"cpu{mode=~"a}|b"}"#), 5),
            ("time() - max_over_time(last_run[1h30m:1m]) > bool 3 and on () up[2m]", Some("last_run"), 90),
            (r#"absent({job="shop"})"#, Some(r#"{job="shop"}"#), 0),
            ("vector(1)", None, 0),
        ] {
            assert_eq!(
                (first_selector(expression), longest_window(expression)),
                (selector, Some(Period::minutes(minutes)))
            );
        }
        assert_eq!(longest_window("instance:errors:rate30m > 1"), None);
    }

    #[test]
    fn the_comparison_comes_off() {
        for (expression, query, threshold) in [
            (r#"errors{path=~"a>b|or"} >= 1e3"#, r#"errors{path=~"a>b|or"}"#, Some(1000.0)),
            ("(free / size * 100 < 5 and readonly == 0)", "free / size * 100", Some(5.0)),
            ("(avail / total < 0.1) * on (instance) group_left (nodename) info", "avail / total", Some(0.1)),
            ("(a - b) / (c) > 0.9", "(a - b) / (c)", Some(0.9)),
            ("3 < load", "load", Some(3.0)),
            ("used > limit", "used", None),
            ("(a + b) * 2", "(a + b) * 2", None),
        ] {
            assert_eq!(without_comparison(expression), (query, threshold));
        }
    }
}
