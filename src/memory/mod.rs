//! What has been learned. This is a stored format. Pure.
//!
//! A memory is a few lessons, each from one session or person. All that it says is worked out from those, so learning
//! one twice changes nothing, and taking one away leaves no trace of it.

mod agreement;
mod concepts;
mod index;
mod learn;
mod terms;
mod wording;

use std::collections::HashSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use agreement::Situation;
pub use index::{Hit, Index, Query, Vector};
pub use learn::{Learned, lessons_of};

use crate::{
    alert::Target,
    output,
    session::{AlertId, Judgement, MemoryId, Outcome, RUNS_FOR_AN_OFFER, Recipe, SessionId},
    text,
};

/// Older ones are only counted.
const MAX_LESSONS: usize = 8;
const MAX_TOPIC_WORDS: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: MemoryId,
    pub kind: Kind,
    /// `none` for an alert with no target, and for a person's fact that holds everywhere.
    pub target: Target,
    /// It is such a fact, which everyone may see.
    #[serde(default)]
    pub is_general: bool,
    /// An alert's name, or a fact's topic.
    pub subject: String,
    /// The oldest first.
    pub lessons: Vec<Lesson>,
    /// Of those that are no longer kept.
    pub earlier: Tally,
    /// A person's words, which stand for all else.
    pub correction: Option<Correction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MemoryKind")]
pub enum Kind {
    Experience,
    Fact,
    Procedure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub times: u32,
    pub successes: u32,
    pub failures: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub by: String,
    pub at: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub at: Timestamp,
    pub session: Option<SessionId>,
    /// How often that session had reopened.
    pub episode: u32,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Experience(Experience),
    Fact(Fact),
    Run(Run),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    pub situation: Situation,
    pub symptoms: String,
    pub cause: Option<String>,
    /// The session that worked it out, if this one only repeated it.
    pub cause_from: Option<SessionId>,
    /// A model's, written later.
    pub summary: Option<Summary>,
    pub fix: Option<String>,
    /// The other changes, each with what came of it.
    pub tried: Vec<String>,
    /// The changes that people rejected with a reason.
    pub objections: Vec<String>,
    pub outcome: Outcome,
    /// The model's reads that its report quoted.
    pub cited: Vec<String>,
    pub judgement: Option<Judgement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    /// Other words for it, so that a search by words finds a rewording.
    pub keywords: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub text: String,
    /// `None` if a model inferred it.
    pub by: Option<String>,
    /// Words that it is also found by: what the session was about, and a model's keywords.
    pub context: String,
}

/// One use of a procedure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub situation: Situation,
    pub alert: AlertId,
    pub recipe: Recipe,
    pub commands: Vec<String>,
    pub was_approved: bool,
    /// Why it does not count as a success.
    pub failure: Option<String>,
}

impl Lesson {
    fn experience(&self) -> Option<&Experience> {
        if let Content::Experience(experience) = &self.content { Some(experience) } else { None }
    }

    pub fn run(&self) -> Option<&Run> {
        if let Content::Run(run) = &self.content { Some(run) } else { None }
    }

    /// The person whose word it holds.
    fn teacher(&self) -> Option<&str> {
        match &self.content {
            Content::Experience(experience) => Some(&experience.judgement.as_ref()?.by),
            Content::Fact(fact) => fact.by.as_deref(),
            Content::Run(_) => None,
        }
    }

    /// When a person said what is to outweigh the rest: a fact, or that a diagnosis was wrong.
    pub fn corrected_at(&self) -> Option<Timestamp> {
        match &self.content {
            Content::Experience(experience) => {
                experience.judgement.as_ref().filter(|word| !word.is_right).map(|word| word.at)
            }
            Content::Fact(fact) => fact.by.is_some().then_some(self.at),
            Content::Run(_) => None,
        }
    }

    pub fn judged_at(&self) -> Option<Timestamp> {
        Some(self.experience()?.judgement.as_ref()?.at)
    }

    pub fn is_from(&self, other: &Self) -> bool {
        self.session.is_some() && (&self.session, self.episode) == (&other.session, other.episode)
    }

    fn tally(&self) -> Tally {
        let failed = self.run().map(|run| run.failure.is_some());
        Tally { times: 1, successes: (failed == Some(false)).into(), failures: (failed == Some(true)).into() }
    }
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            times: self.times + more.times,
            successes: self.successes + more.successes,
            failures: self.failures + more.failures,
        }
    }
}

impl Memory {
    /// Of what a person gives it, and of what a model is given of it.
    pub const MOST_CHARS: usize = 600;

    /// `identity` is what tells it from the others of its kind, target and subject.
    pub fn new(kind: Kind, target: &Target, subject: &str, identity: &str) -> Self {
        Self {
            id: MemoryId::from_seed(&format!("{kind:?} {target} {subject} {identity}")),
            kind,
            target: target.clone(),
            is_general: false,
            subject: subject.into(),
            lessons: Vec::new(),
            earlier: Tally::default(),
            correction: None,
        }
    }

    /// The memory for a fact. One that starts with `TOPIC:` shares it with the others on that topic.
    pub fn for_a_fact(target: &Target, words: &str) -> Self {
        let topic = words.split_once(": ").or(words.split_once('：')).map(|(topic, _)| topic);
        match topic.filter(|topic| topic.split_whitespace().count() <= MAX_TOPIC_WORDS) {
            Some(topic) => {
                Self::new(Kind::Fact, target, &text::one_line(&topic.replace(['-', '_'], " ")).to_lowercase(), "")
            }
            None => Self::new(Kind::Fact, target, "", &text::one_line(words).to_lowercase()),
        }
    }

    /// For a fact that comes from no session. With no target, it shares no memory with one that an alert's session gave.
    pub fn for_a_persons_fact(target: &Target, words: &str) -> Self {
        let memory = Self::for_a_fact(target, words);
        let id = if *target == Target::None { MemoryId::from_seed(memory.id.as_str()) } else { memory.id };
        Self { id, is_general: *target == Target::None, ..memory }
    }

    /// It replaces a lesson from the same source; but a model's word never replaces a person's.
    pub fn learn(&mut self, mut lesson: Lesson) {
        if self.kind == Kind::Fact && self.teacher().is_some() && lesson.teacher().is_none() {
            return;
        }
        let old = self.lessons.extract_if(.., |known| known.is_from(&lesson)).next();
        if let (Some(Content::Experience(old)), Content::Experience(new)) =
            (old.map(|old| old.content), &mut lesson.content)
        {
            new.summary = new.summary.take().or(old.summary.filter(|_| old.cause == new.cause));
        }
        if self.kind == Kind::Fact && lesson.teacher().is_some() {
            self.correction.take_if(|correction| correction.at < lesson.at);
        }
        self.lessons.insert(self.lessons.partition_point(|known| known.at <= lesson.at), lesson);
        if self.lessons.len() > MAX_LESSONS {
            let is_worth_keeping = |lesson: &Lesson| {
                let has_more =
                    |experience: &Experience| !experience.objections.is_empty() || experience.summary.is_some();
                lesson.teacher().is_some() || lesson.experience().is_some_and(has_more)
            };
            let oldest = self.lessons[..MAX_LESSONS].iter().position(|lesson| !is_worth_keeping(lesson)).unwrap_or(0);
            self.earlier = self.earlier + self.lessons.remove(oldest).tally();
        }
    }

    /// Takes out the `given` lessons of a session, and what repeats have copied from it. Says whether anything is left.
    pub fn unlearn(&mut self, session: &SessionId, given: u32) -> bool {
        let kept = self.lessons.extract_if(.., |lesson| lesson.session.as_ref() == Some(session)).count();
        self.uncount(given.saturating_sub(kept as u32));
        // Another session's rejection still counts against what is left.
        let left = self.lessons.iter().filter_map(Lesson::run).rfind(|run| run.recipe.session != *session).cloned();
        for lesson in &mut self.lessons {
            if let (Content::Run(run), Some(left)) = (&mut lesson.content, &left)
                && run.failure.is_some()
            {
                run.recipe = left.recipe.clone();
            }
        }
        self.lessons.retain(|lesson| lesson.run().is_none_or(|run| run.recipe.session != *session));
        for lesson in &mut self.lessons {
            if let Content::Experience(experience) = &mut lesson.content
                && experience.cause_from.take_if(|from| from == session).is_some()
            {
                experience.cause = None;
            }
        }
        !self.lessons.is_empty() || (self.correction.is_some() && self.kind != Kind::Procedure)
    }

    /// Of the lessons that are only counted.
    pub fn uncount(&mut self, lessons: u32) {
        let Tally { times, successes, failures } = self.earlier;
        let times = times.saturating_sub(lessons);
        self.earlier =
            Tally { times, successes: successes.min(times.saturating_sub(failures)), failures: failures.min(times) };
    }

    /// The fact that its latest has taken the place of.
    pub fn replaced(&self) -> Option<&str> {
        let mut facts = self.lessons.iter().rev().filter_map(|lesson| {
            if let Content::Fact(fact) = &lesson.content { Some(fact.text.as_str()) } else { None }
        });
        let latest = facts.next()?;
        facts.find(|text| *text != latest)
    }

    pub fn tally(&self) -> Tally {
        self.lessons.iter().fold(self.earlier, |tally, lesson| tally + lesson.tally())
    }

    pub fn last_at(&self) -> Timestamp {
        let corrected = self.correction.iter().map(|correction| correction.at);
        self.lessons.iter().map(|lesson| lesson.at).chain(corrected).max().unwrap_or_default()
    }

    /// The one that speaks for it: a person's latest, or else the latest.
    pub fn leading(&self) -> Option<&Lesson> {
        self.lessons.iter().rfind(|lesson| lesson.teacher().is_some()).or(self.lessons.last())
    }

    pub fn teacher(&self) -> Option<&str> {
        self.correction.as_ref().map(|correction| correction.by.as_str()).or_else(|| self.leading()?.teacher())
    }

    pub fn experiences(&self) -> impl DoubleEndedIterator<Item = (&Lesson, &Experience)> {
        self.lessons.iter().filter_map(|lesson| Some((lesson, lesson.experience()?)))
    }

    /// From 0 to 1.
    pub fn importance(&self) -> f32 {
        let any = |holds: fn(&Experience) -> bool| self.experiences().any(|(_, experience)| holds(experience));
        if self.teacher().is_some() || any(|experience| !experience.objections.is_empty()) {
            return 1.0;
        }
        let of_its_kind = match self.kind {
            Kind::Procedure if self.standing_run().is_some() => 0.7,
            Kind::Experience if any(|experience| experience.fix.is_some()) => 0.6,
            Kind::Experience if any(|experience| !experience.tried.is_empty()) => 0.5,
            Kind::Fact => 0.4,
            Kind::Experience | Kind::Procedure => 0.2,
        };
        of_its_kind + 0.2 * (1.0 - 1.0 / self.tally().times.max(1) as f32)
    }

    /// Its last run, unless a failure, a rejection or a correction has withdrawn it.
    pub fn standing_run(&self) -> Option<&Run> {
        self.lessons.last()?.run().filter(|run| run.failure.is_none() && self.correction.is_none())
    }

    /// Its approved and verified runs since it last failed, the latest first.
    pub fn streak(&self) -> impl Iterator<Item = (&Lesson, &Run)> {
        let runs = self.lessons.iter().rev().filter_map(|lesson| Some((lesson, lesson.run()?)));
        // A remedy keeps its name when its command is edited.
        let latest = self.standing_run().map(|run| run.commands.concat());
        let is_the_same = move |run: &Run| {
            latest.as_ref().is_some_and(|latest| output::command_pattern([&**latest, &run.commands.concat()]).is_some())
        };
        runs.take_while(move |(_, run)| run.failure.is_none() && is_the_same(run)).filter(|(_, run)| run.was_approved)
    }

    /// With one more such run in the session `next`. A fix that is needed again within one session has not held, so that
    /// counts once. And a playbook's remedy is one step.
    pub fn earns_an_offer(&self, next: Option<&SessionId>) -> bool {
        let sessions: HashSet<_> =
            self.streak().filter_map(|(lesson, _)| lesson.session.as_ref()).chain(next).collect();
        sessions.len() >= RUNS_FOR_AN_OFFER as usize
            && self.standing_run().is_some_and(|run| run.recipe.fixes.len() == 1 && run.recipe.can_tell(&run.situation))
    }

    /// Whether this is one more of the same: the same findings, and the same fix or much the same cause.
    pub fn is_repeated_by(&self, new: &Experience) -> bool {
        self.experiences().any(|(_, old)| {
            let (old_cause, new_cause) =
                (old.cause.as_deref().unwrap_or_default(), new.cause.as_deref().unwrap_or_default());
            old.situation == new.situation
                && ((old.fix.is_some() && old.fix == new.fix) || terms::are_alike(old_cause, new_cause))
        })
    }
}
