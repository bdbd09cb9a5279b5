//! Rules as operators write them, and their mistakes.

use std::num::NonZeroU8;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Autonomy, Rule, Schedule, Settings, TargetTemplate, Window, example::Example};
use crate::{
    alert::Matcher,
    catalog::{
        Config, Role,
        config::DEFAULT_MODEL,
        inventory::Inventory,
        playbook::TargetKind,
        yaml::{Document, OneOrMany, one_or_many},
    },
    period::Period,
    text,
};

/// stanch's rules. The first that matches an alert wins.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    #[serde(default)]
    pub rules: Vec<WrittenRule>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenRule {
    pub name: String,
    /// Matchers in Alertmanager's syntax, which must all hold, such as `severity="page"`.
    #[serde(rename = "match", default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    matchers: Option<Vec<String>>,
    /// Instead of `match`: run the playbook as a health check.
    schedule: Option<Schedule>,
    /// It is tried just before the rule of this name, wherever it is written.
    pub before: Option<String>,
    playbook: Option<String>,
    /// Instead of `playbook`: open no session.
    #[serde(default)]
    ignore: bool,
    /// The target, where the usual labels do not give it: `host/{{ labels.db_host }}`.
    target: Option<String>,
    /// Where its sessions are posted.
    channel: Option<String>,
    /// Who may decide. By default, everyone whose role may approve.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    approvers: Option<Vec<String>>,
    /// One of `models`, instead of `model`.
    model: Option<String>,
    /// How many approvers must say yes.
    quorum: Option<NonZeroU8>,
    autonomy: Option<Autonomy>,
    /// How long a check must keep passing to count as fixed.
    hold: Option<Period>,
    /// How long a change may wait to start.
    expiry: Option<Period>,
    /// When approvers are called a second time.
    remind: Option<Period>,
    /// Windows in which it only observes, or ignores.
    maintenance: Option<Vec<Window>>,
    /// `stanch check` runs them.
    #[serde(default)]
    pub tests: Vec<Example>,
}

/// What a rule gets for each key that it leaves out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    model: Option<String>,
    channel: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    approvers: Option<Vec<String>>,
    quorum: Option<NonZeroU8>,
    autonomy: Option<Autonomy>,
    hold: Option<Period>,
    expiry: Option<Period>,
    remind: Option<Period>,
    maintenance: Option<Vec<Window>>,
}

/// What a rule may refer to. A list with a mistake of its own is not held against the rules.
pub struct Known<'a> {
    pub config: &'a Config,
    pub inventory: &'a Inventory,
    /// With its kind of target, unless it is too faulty to tell.
    pub playbooks: IndexMap<String, Option<TargetKind>>,
    pub people_complete: bool,
    pub channels_complete: bool,
    pub models_complete: bool,
}

impl WrittenRule {
    /// `None` when its matchers have a mistake, and it would match more than was meant.
    pub fn compile(&self, at: &str, known: &Known, document: &mut Document) -> Option<Rule> {
        let matchers = self.matchers(at, document);
        let kind = self.playbook_kind(at, known, document);
        let target = self.target.as_ref().and_then(|source| self.target(source, kind, at, document));
        self.schedule.iter().for_each(|schedule| self.check_schedule(schedule, kind, at, known, document));
        let Self { model, channel, approvers, quorum, autonomy, hold, expiry, remind, maintenance, .. } = self;
        let own = Defaults {
            model: model.clone(),
            channel: channel.clone(),
            approvers: approvers.clone(),
            quorum: *quorum,
            autonomy: *autonomy,
            hold: *hold,
            expiry: *expiry,
            remind: *remind,
            maintenance: maintenance.clone(),
        };
        own.check(at, known, document);
        let defaults = &known.config.defaults;
        Some(Rule {
            name: self.name.clone(),
            matchers: matchers?,
            playbook: self.playbook.clone(),
            target,
            schedule: self.schedule.clone(),
            maintenance: maintenance.as_ref().or(defaults.maintenance.as_ref()).cloned().unwrap_or_default(),
            settings: own.settings(known.config),
            hold: hold.unwrap_or(defaults.hold()),
            built_in: false,
            written: Default::default(),
        })
    }

    fn matchers(&self, at: &str, document: &mut Document) -> Option<Vec<Matcher>> {
        let written = match (&self.matchers, &self.schedule) {
            (_, Some(schedule)) => return Some(schedule.matchers(&self.name)),
            (Some(written), None) => written,
            (None, None) if document.is_damaged(at) => return None,
            (None, None) => {
                document.note(
                    at,
                    format!("the rule `{}` has no `match`", self.name),
                    "add `match: …`, or `match: []` for every alert",
                );
                return None;
            }
        };
        let parse = |(index, text): (usize, &String)| {
            let fix = r#"write it like 'severity="page"' or 'job=~"web|api"'"#;
            let note = |error| {
                document.note(&format!("{at}.match[{index}]"), format!("in the matcher `{text}`, {error}"), fix)
            };
            Matcher::parse_list(text).map_err(note).ok()
        };
        let parsed: Vec<_> = written.iter().enumerate().map(parse).collect();
        parsed.into_iter().collect::<Option<Vec<_>>>().map(|lists| lists.concat())
    }

    fn playbook_kind(&self, at: &str, known: &Known, document: &mut Document) -> Option<TargetKind> {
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
            Some(name) if !known.playbooks.contains_key(name) => {
                let fix = text::suggest(name, known.playbooks.keys().map(String::as_str));
                document.note(&format!("{at}.playbook"), format!("there is no playbook `{name}`"), fix);
            }
            Some(_) | None => {}
        }
        *known.playbooks.get(self.playbook.as_ref()?)?
    }

    fn target(
        &self,
        source: &str,
        kind: Option<TargetKind>,
        at: &str,
        document: &mut Document,
    ) -> Option<TargetTemplate> {
        let (at, fix) = (format!("{at}.target"), r#"write it like "host/{{ labels.db_host }}""#);
        let template = TargetTemplate::new(source)
            .map_err(|why| document.note(&at, format!("`target` is wrong: {why}"), fix))
            .ok()?;
        if kind.is_some_and(|kind| kind != template.kind) {
            document.note(&at, "the rule's playbook is for another kind of target", "change one of them");
        }
        Some(template)
    }

    fn check_schedule(
        &self,
        schedule: &Schedule,
        kind: Option<TargetKind>,
        at: &str,
        known: &Known,
        document: &mut Document,
    ) {
        if self.matchers.is_some() || self.target.is_some() || self.ignore {
            document.note(at, "a rule with a `schedule` has no `match`, `target` or `ignore`", "make it two rules");
        }
        if schedule.targets.is_empty() && !document.is_damaged(at) {
            document.note(&format!("{at}.schedule"), "`targets` is empty", "list them, like host/web-1.example.com");
        }
        for (index, target) in schedule.targets.iter().enumerate() {
            let at = format!("{at}.schedule.targets[{index}]");
            if let Err(why) = known.inventory.place(known.config, target) {
                document.note(
                    &at,
                    format!("{target} is not in the inventory: {why}"),
                    "add it there, or take it off this list",
                );
            } else if kind.is_some_and(|kind| kind != TargetKind::of(target)) {
                document.note(
                    &at,
                    format!("the rule's playbook is not for a target such as {target}"),
                    "change one of them",
                );
            }
        }
    }
}

impl Defaults {
    pub fn hold(&self) -> Period {
        self.hold.unwrap_or(Period::seconds(30))
    }

    pub fn settings(&self, config: &Config) -> Settings {
        let defaults = &config.defaults;
        let only_channel = config.channels.keys().next().filter(|_| config.channels.len() == 1);
        let expiry = self.expiry.or(defaults.expiry).unwrap_or(Period::minutes(60));
        let mut approvers = self.approvers.as_ref().or(defaults.approvers.as_ref()).cloned();
        approvers.iter_mut().for_each(|names| names.sort());
        Settings {
            channel: self.channel.as_ref().or(defaults.channel.as_ref()).or(only_channel).cloned(),
            approvers,
            model: self.model.as_ref().or(defaults.model.as_ref()).filter(|name| *name != DEFAULT_MODEL).cloned(),
            quorum: self.quorum.or(defaults.quorum).map_or(1, NonZeroU8::get),
            autonomy: self.autonomy.or(defaults.autonomy).unwrap_or_default(),
            expiry,
            remind: self.remind.or(defaults.remind).unwrap_or(Period(expiry.0 / 4)),
        }
    }

    pub(in crate::catalog) fn check_as_defaults(&self, known: &Known, document: &mut Document) {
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
        if let Some(model) = self.model.as_ref().filter(|_| known.models_complete) {
            config.require_model(model, &format!("{at}.model"), document);
        }
        if self.expiry == Some(Period::default()) {
            document.note(&format!("{at}.expiry"), "an approval would expire at once", "write a time such as 1h");
        }
        for (index, _) in self.maintenance.iter().flatten().enumerate().filter(|(_, window)| window.length.0.is_zero())
        {
            document.note(
                &format!("{at}.maintenance[{index}].for"),
                "this window is never open",
                "write a time such as 2h",
            );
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
