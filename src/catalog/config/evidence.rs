//! Sources of evidence beside the target itself: Prometheus, Loki and MCP servers.

use globset::Glob;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{
    Config,
    check::{check_headers, check_http},
};
use crate::{
    catalog::{
        Secret,
        yaml::{Document, OneOrMany, one_or_many},
    },
    period::Period,
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prometheus {
    pub url: Url,
    /// A bearer token.
    pub token: Option<Secret>,
    /// Added to each request, such as `X-Scope-OrgID`.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// How long a change may take to show there: a scrape, and some slack.
    #[serde(default = "prometheus_lag")]
    pub lag: Period,
}

fn prometheus_lag() -> Period {
    Period::minutes(2)
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loki {
    pub url: Url,
    /// A bearer token.
    pub token: Option<Secret>,
    /// Added to each request, such as `X-Scope-OrgID`.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// A program and its arguments, run from the config file's folder. Give this or `url`.
    #[serde(default)]
    pub command: Vec<String>,
    /// Its variables. It inherits only `PATH`, `HOME`, `USER` and `TZ`.
    #[serde(default)]
    pub env: IndexMap<String, Secret>,
    /// A server that speaks streamable HTTP.
    pub url: Option<Url>,
    /// A bearer token.
    pub token: Option<Secret>,
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The tools that only read, and so run unasked: names or globs.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub reads: Vec<String>,
    #[serde(skip)]
    pub folder: std::path::PathBuf,
}

impl McpServer {
    /// What the server says of its own tools counts for nothing.
    pub fn is_a_read(&self, tool: &str) -> bool {
        self.reads.iter().any(|pattern| Self::names(pattern, tool))
    }

    pub fn names(pattern: &str, tool: &str) -> bool {
        Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(tool))
    }
}

impl Config {
    /// A log query can name any target, so the model gets none while some target's output is withheld.
    pub fn model_may_query_logs(&self) -> bool {
        let withheld = self
            .hosts
            .iter()
            .map(|host| &host.withhold)
            .chain(self.clusters.iter().flat_map(|cluster| cluster.withhold.values()));
        self.loki.is_some() && withheld.flatten().next().is_none()
    }
}

pub(super) fn check(config: &Config, document: &mut Document) {
    let prometheus = config.prometheus.iter().map(|own| ("prometheus", &own.url, &own.headers));
    for (at, url, headers) in prometheus.chain(config.loki.iter().map(|own| ("loki", &own.url, &own.headers))) {
        check_http(&format!("{at}.url"), url, document);
        check_headers(&format!("{at}.headers"), headers, document);
    }
    for (name, server) in &config.mcp {
        let at = format!("mcp.{name}");
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            document.note(&at, format!("an MCP server cannot be called `{name}`"), "use letters, digits, `-` and `_`");
        }
        let (runs, is_reached) = (!server.command.is_empty(), server.url.is_some());
        if runs == is_reached && !document.is_damaged(&at) {
            document.note(
                &at,
                "an MCP server is reached in exactly one way",
                "give it either `command: [PROGRAM, …]` or `url`",
            );
        } else if (runs && (server.token.is_some() || !server.headers.is_empty()))
            || (is_reached && !server.env.is_empty())
        {
            document.note(
                &at,
                "`env` goes with `command`, and `token` and `headers` with `url`",
                "remove the one that does not fit",
            );
        }
        server.url.iter().for_each(|url| check_http(&format!("{at}.url"), url, document));
        check_headers(&format!("{at}.headers"), &server.headers, document);
        for pattern in server.reads.iter().filter(|pattern| Glob::new(pattern).is_err()) {
            document.note(
                &format!("{at}.reads"),
                format!("`{pattern}` is no name or glob"),
                "write it like get_issue or list_*",
            );
        }
    }
}
