//! The little languages that a read may be written in. Each check accepts a small part, and names what is outside it.

pub mod awk;
pub mod sed;
pub mod sql;

use std::sync::LazyLock;

use regex::Regex;

use crate::text::fixed_regex;

/// jq cannot write or run anything, but it can show its environment and load files.
pub fn check_jq(filter: &str) -> Result<(), &'static str> {
    static REACHES_OUT: LazyLock<Regex> =
        LazyLock::new(|| fixed_regex(r"(?:^|[^.A-Za-z0-9_])(?:env|ENV|import|include|modulemeta)(?-u:\b)"));
    if REACHES_OUT.is_match(filter) { Err("reads the environment or other files") } else { Ok(()) }
}
