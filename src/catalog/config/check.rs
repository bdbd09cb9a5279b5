//! The config's mistakes that its types alone do not catch.

use std::{collections::HashSet, fs, path::Path};

use indexmap::IndexMap;
use url::Url;

use super::Config;
use crate::{
    alert::is_object_name,
    catalog::{Secret, yaml::Document},
    text,
};

pub fn check(config: &Config, document: &mut Document) {
    config.webhook.check(document);
    config.alertmanager.iter().for_each(|alertmanager| alertmanager.check(document));
    config.nats.iter().for_each(|nats| nats.check(document));
    config.alertmanager.iter().for_each(|alertmanager| check_http("alertmanager.url", &alertmanager.url, document));
    super::access::check(config, document);
    super::model::check(config, document);
    super::memory::check(config, document);
    super::evidence::check(config, document);
    let limits = &config.limits;
    for (name, limit) in [
        ("limits.read_timeout", limits.read_timeout),
        ("limits.change_timeout", limits.change_timeout),
        ("limits.model_timeout", limits.model_timeout),
        ("limits.alert_expiry", limits.alert_expiry),
        ("silence_for", config.silence_for),
    ] {
        if limit.0.is_zero() {
            document.note(name, format!("`{name}` cannot be zero"), "write a time such as 30s");
        }
    }
    for (key, _) in [("cost_per_day", limits.cost_per_day), ("cost_per_session", limits.cost_per_session)]
        .into_iter()
        .filter(|(_, limit)| limit.is_some_and(|limit| limit <= 0.0))
    {
        document.note(
            &format!("limits.{key}"),
            "a limit on cost must be above zero",
            "to use no model, remove `model`",
        );
    }
    super::host_check::check(&config.hosts, document);
    check_clusters(config, document);
    check_slack(config, document);
}

pub(super) fn check_http(at: &str, url: &Url, document: &mut Document) {
    if !["http", "https"].contains(&url.scheme()) {
        document.note(at, format!("`{at}` is not an HTTP URL"), "start it with http:// or https://");
    }
}

pub(super) fn check_headers(at: &str, headers: &IndexMap<String, Secret>, document: &mut Document) {
    for (name, value) in headers {
        if http::HeaderName::try_from(name).is_err() || http::HeaderValue::try_from(value.expose()).is_err() {
            document.note(
                &format!("{at}.{name}"),
                "this cannot go in a header",
                "write a name like api-key, and a value of one line",
            );
        }
    }
}

/// The cause, and its fix.
pub(super) fn why_unreadable(file: &Path) -> Option<(String, &'static str)> {
    let error = fs::File::open(file).err()?;
    Some((format!("cannot read {}: {error}", file.display()), "paths start at the config file's folder"))
}

fn check_clusters(config: &Config, document: &mut Document) {
    let mut names = HashSet::new();
    for (index, cluster) in config.clusters.iter().enumerate() {
        let at = format!("clusters[{index}]");
        let damaged = document.is_damaged(&at);
        let mut note = |key: &str, message: String, fix: &str| document.note(&format!("{at}.{key}"), message, fix);
        if cluster.name.is_empty() || cluster.name.contains(char::is_whitespace) {
            note("name", "a cluster's name is one word".into(), "write it as its alerts' label has it");
        } else if !names.insert(&cluster.name) {
            note("name", format!("two clusters are called {}", cluster.name), "rename one of them");
        }
        if cluster.in_cluster == cluster.kubeconfig.is_some() && !damaged {
            note(
                "name",
                "a cluster is reached in exactly one way".into(),
                "give it either `kubeconfig: FILE` or `in_cluster: true`",
            );
        } else if cluster.in_cluster && cluster.context.is_some() {
            note("context", "only a kubeconfig has contexts".into(), "remove it");
        }
        if let Some((message, fix)) = cluster.kubeconfig.as_deref().and_then(why_unreadable) {
            note("kubeconfig", message, fix);
        }
        if cluster.namespaces.is_empty() {
            note("namespaces", "`namespaces` is empty".into(), "list each namespace that stanch may look at");
        }
        for name in cluster.namespaces.iter().filter(|name| !is_object_name(name)) {
            note(
                "namespaces",
                format!("`{name}` is not the name of a namespace"),
                "list each by its name, in lower case and with no wildcard",
            );
        }
        for name in cluster.withhold.keys().filter(|name| !cluster.namespaces.contains(name)) {
            let fix = text::suggest(name, cluster.namespaces.iter().map(String::as_str));
            note(&format!("withhold.{name}"), format!("`{name}` is not under `namespaces`"), &fix);
        }
    }
}

fn check_slack(config: &Config, document: &mut Document) {
    let is_slack_id = |id: &str, starts: &[char]| {
        id.starts_with(starts) && id.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
    };
    let mut slack_ids = HashSet::new();
    for (name, id) in config.people.iter().filter_map(|(name, person)| Some((name, person.slack.as_ref()?))) {
        let at = format!("people.{name}.slack");
        if !is_slack_id(id, &['U', 'W']) {
            document.note(
                &at,
                format!("`{id}` is not a Slack member id"),
                "open their profile, then ⋮, then Copy member ID",
            );
        } else if !slack_ids.insert(id) {
            document.note(&at, format!("two people have the Slack id {id}"), "list each person once");
        }
    }
    for (name, channel) in &config.channels {
        let (at, slack) = (format!("channels.{name}.slack"), &channel.slack);
        if !is_slack_id(&slack.channel, &['C', 'G', 'D']) {
            let fix = "it is at the foot of the channel's details, like C0123456789";
            document.note(&format!("{at}.channel"), format!("`{}` is not a Slack channel id", slack.channel), fix);
        }
        for (key, token, start) in [("bot_token", &slack.bot_token, "xoxb-"), ("app_token", &slack.app_token, "xapp-")]
        {
            if !token.expose().is_empty() && !token.expose().starts_with(start) {
                document.note(
                    &format!("{at}.{key}"),
                    format!("`{key}` must start with {start}"),
                    "check that the two tokens are not swapped",
                );
            }
        }
    }
}
