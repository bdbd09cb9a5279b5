//! Rules: which playbook an alert gets, where it is discussed, and who decides.

use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    config::{Config, Role},
    yaml::{Document, OneOrMany, one_or_many},
};
use crate::{
    alert::{Labels, Matcher, Target},
    period::Period,
    text,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    #[serde(default)]
    pub rules: Vec<WrittenRule>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenRule {
    name: String,
    #[serde(rename = "match", deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    matchers: Vec<String>,
    playbook: Option<String>,
    #[serde(default)]
    ignore: bool,
    channel: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    approvers: Option<Vec<String>>,
    quorum: Option<NonZeroU8>,
    autonomy: Option<Autonomy>,
    hold: Option<Period>,
    expiry: Option<Period>,
    remind: Option<Period>,
    #[serde(default)]
    pub tests: Vec<RuleTest>,
}

/// What a rule gets for each key that it leaves out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    channel: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    approvers: Option<Vec<String>>,
    quorum: Option<NonZeroU8>,
    autonomy: Option<Autonomy>,
    hold: Option<Period>,
    expiry: Option<Period>,
    remind: Option<Period>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleTest {
    labels: Labels,
    #[schemars(with = "Option<String>")]
    target: Option<Target>,
    /// `false` for labels that the rule must leave alone.
    matches: Option<bool>,
}

impl RuleTest {
    /// The error is what went wrong, and its fix.
    pub fn run(&self, rule: &Rule, earlier: &[Rule]) -> Result<(), (String, &'static str)> {
        let earlier = earlier.iter().find(|earlier| earlier.matches(&self.labels));
        let target = Target::of(&self.labels);
        match (self.matches.unwrap_or(true), rule.matches(&self.labels), earlier) {
            (true, false, _) => Err(("the rule does not match these labels".into(), "correct `match`, or the labels")),
            (true, true, Some(earlier)) => Err((
                format!("the earlier rule `{}` takes this alert", earlier.name),
                "move this rule up, or narrow that one",
            )),
            (false, true, _) => Err(("the rule matches these labels, and should not".into(), "narrow `match`")),
            _ if self.target.is_some() && self.target.as_ref().map(Target::without_cluster) != target.clone().ok() => {
                let found = target.map_or_else(|why| format!("none: {why}"), |target| target.to_string());
                Err((format!("the target of these labels is {found}"), "correct `target`, or the labels"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    Observe,
    #[default]
    Ask,
    Auto,
}

/// Alerts on one target share a session when these are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub channel: Option<String>,
    /// `None` is everyone whose role may approve.
    pub approvers: Option<Vec<String>>,
    pub quorum: u8,
    pub autonomy: Autonomy,
    pub expiry: Period,
    /// How long an approval waits before its approvers are called once more.
    pub remind: Period,
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub(super) matchers: Vec<Matcher>,
    /// `None` ignores the alert.
    pub playbook: Option<String>,
    pub settings: Settings,
    pub hold: Period,
    /// It applies only to targets that its playbook is for.
    pub built_in: bool,
}

impl Rule {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matchers.iter().all(|matcher| matcher.matches(labels))
    }
}

/// What a rule may refer to. A list with a mistake of its own is not held against the rules.
pub(super) struct Known<'a> {
    pub config: &'a Config,
    pub playbooks: Vec<&'a str>,
    pub people_complete: bool,
    pub channels_complete: bool,
}

impl WrittenRule {
    /// `None` when its matchers have a mistake, and it would match more than was meant.
    pub fn compile(&self, at: &str, known: &Known, document: &mut Document) -> Option<Rule> {
        let mut sound = true;
        let mut matchers = Vec::new();
        for (index, text) in self.matchers.iter().enumerate() {
            match Matcher::parse_list(text) {
                Ok(parsed) => matchers.extend(parsed),
                Err(error) => {
                    sound = false;
                    let fix = r#"write it like 'severity="page"' or 'job=~"web|api"'"#;
                    document.note(&format!("{at}.match[{index}]"), format!("in the matcher `{text}`, {error}"), fix);
                }
            }
        }
        match &self.playbook {
            Some(_) if self.ignore => {
                document.note(at, "a rule cannot both ignore an alert and name a playbook", "remove one of them")
            }
            None if !self.ignore && !document.is_damaged(at) => {
                document.note(
                    at,
                    format!("the rule `{}` does nothing", self.name),
                    "add `playbook: NAME` or `ignore: true`",
                );
            }
            Some(name) if !known.playbooks.contains(&name.as_str()) => {
                let fix = text::suggest(name, known.playbooks.iter().copied());
                document.note(&format!("{at}.playbook"), format!("there is no playbook `{name}`"), fix);
            }
            Some(_) | None => {}
        }
        let Self { channel, approvers, quorum, autonomy, hold, expiry, remind, .. } = self;
        let own = Defaults {
            channel: channel.clone(),
            approvers: approvers.clone(),
            quorum: *quorum,
            autonomy: *autonomy,
            hold: *hold,
            expiry: *expiry,
            remind: *remind,
        };
        own.check(at, known, document);
        let hold = hold.or(known.config.defaults.hold).unwrap_or(Period::seconds(30));
        sound.then(|| Rule {
            name: self.name.clone(),
            matchers,
            playbook: self.playbook.clone(),
            settings: own.settings(known.config),
            hold,
            built_in: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Defaults {
    fn settings(&self, config: &Config) -> Settings {
        let defaults = &config.defaults;
        let only_channel = config.channels.keys().next().filter(|_| config.channels.len() == 1);
        let expiry = self.expiry.or(defaults.expiry).unwrap_or(Period::minutes(60));
        let mut approvers = self.approvers.as_ref().or(defaults.approvers.as_ref()).cloned();
        approvers.iter_mut().for_each(|names| names.sort());
        Settings {
            channel: self.channel.as_ref().or(defaults.channel.as_ref()).or(only_channel).cloned(),
            approvers,
            quorum: self.quorum.or(defaults.quorum).map_or(1, NonZeroU8::get),
            autonomy: self.autonomy.or(defaults.autonomy).unwrap_or_default(),
            expiry,
            remind: self.remind.or(defaults.remind).unwrap_or(Period(expiry.0 / 4)),
        }
    }

    pub(super) fn check_as_defaults(&self, known: &Known, document: &mut Document) {
        self.check("defaults", known, document);
        if self.autonomy == Some(Autonomy::Auto) {
            document.note(
                "defaults.autonomy",
                "`auto` cannot be a default",
                "set it on each rule whose remedies may run unasked",
            );
        }
        if self.channel.is_none() && known.config.channels.len() > 1 {
            document.note(
                "channels",
                "with several channels, the built-in rules need a default",
                "add `defaults: {channel: NAME}`",
            );
        }
    }

    fn check(&self, at: &str, known: &Known, document: &mut Document) {
        let config = known.config;
        if let Some(channel) =
            self.channel.as_ref().filter(|name| known.channels_complete && !config.channels.contains_key(*name))
        {
            let fix = text::suggest(channel, config.channels.keys().map(String::as_str));
            document.note(&format!("{at}.channel"), format!("there is no channel `{channel}`"), fix);
        }
        if self.expiry == Some(Period::default()) {
            document.note(&format!("{at}.expiry"), "an approval would expire at once", "write a time such as 1h");
        }
        if !known.people_complete {
            return;
        }
        let before = document.problems.len();
        for (index, name) in self.approvers.iter().flatten().enumerate() {
            let at = format!("{at}.approvers[{index}]");
            match config.people.get(name) {
                None => document.note(
                    &at,
                    format!("`{name}` is not under `people`"),
                    text::suggest(name, config.people.keys().map(String::as_str)),
                ),
                Some(person) if person.role < Role::Approver => {
                    document.note(
                        &at,
                        format!("the role of `{name}` may not approve"),
                        "give them the role `approver` or `admin`",
                    );
                }
                Some(_) => {}
            }
        }
        let settings = self.settings(config);
        let able = config.approvers(settings.approvers.as_deref()).len();
        if (self.quorum.is_some() || self.approvers.is_some())
            && usize::from(settings.quorum) > able
            && document.problems.len() == before
        {
            let message = format!("a quorum of {} cannot be met by {}", settings.quorum, text::count(able, "approver"));
            document.note(&format!("{at}.quorum"), message, "lower the quorum, or add approvers");
        }
    }
}
