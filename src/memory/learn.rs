//! What a journal teaches, by code alone.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Content, Experience, Fact, Kind, Lesson, Memory, Run, Situation, agreement::numbers_of};
use crate::{
    catalog::Assessment,
    output::{Printout, shape},
    policy::Redactor,
    session::{
        self, Case, Change, Ending, Event, Exit, Fix, MemoryId, Outcome, Proposer, Recipe, Record, Session, SessionId,
        Sign, SignSource, Teaching, ToolUse,
    },
    text,
};

const MAX_SENTENCE: usize = 300;
const MAX_COMMAND: usize = 200;
/// So many reads are made again to recognise a repeat.
const MAX_REREADS: usize = 4;
const MAX_CITED: usize = 3;

#[derive(Clone)]
pub struct Learned {
    /// Empty. An experience goes here only if it repeats none that is known.
    pub memory: Memory,
    pub lesson: Lesson,
    /// The same each time that this is learned from its session, whatever it is merged with.
    pub slot: String,
}

/// With its memory, if it came from one, and when its last change ended.
type EndedRun = (Option<MemoryId>, Run, Option<Timestamp>);

/// A session from one opening or reopening to the next.
struct Episode<'a> {
    session: Session,
    /// By the number of the step.
    sources: HashMap<usize, (Option<usize>, SignSource)>,
    /// By the number of the change: its call, and how many steps came before it.
    proposals: HashMap<u32, (Option<ToolUse>, usize)>,
    /// Of each case, when the session last ended. An alert that resolves later changes nothing of that.
    outcomes: Vec<Outcome>,
    learned: Vec<Learned>,
    redactor: &'a Redactor,
}

/// Of the episodes from `first_episode` on. One that is still open gives only what people asked to be remembered.
pub fn lessons_of(id: &SessionId, journal: &[Record], first_episode: u32, redactor: &Redactor) -> Vec<Learned> {
    let Some(session) =
        journal.first().and_then(|first| Session::open(id.clone(), first)).filter(|session| !session.only_reads())
    else {
        return Vec::new();
    };
    let (sources, proposals, outcomes, learned) = Default::default();
    let mut episode = Episode { session, sources, proposals, outcomes, learned, redactor };
    for record in &journal[1..] {
        if let Event::Reopened { case } = &record.event {
            if episode.session.reopenings >= first_episode {
                episode.conclude(episode.session.has_alert(&case.id));
            }
            episode.sources.clear();
        }
        episode.take(record);
    }
    episode.conclude(false);
    episode.learned.retain(|learned| learned.lesson.episode >= first_episode);
    episode.learned
}

impl Episode<'_> {
    fn take(&mut self, record: &Record) {
        let (session, steps) = (&self.session, self.session.steps.all().len());
        // One that holds a secret could be neither stored nor run again.
        let tool_use = |call: usize| {
            let call = session
                .conversation
                .calls()
                .get(call)
                .filter(|call| self.redactor.redact(&call.arguments) == call.arguments)?;
            ToolUse::of(call).filter(|used| used.tool != "analyze_output")
        };
        match &record.event {
            Event::Probed { case, probes, .. } => {
                self.sources.extend(
                    (steps + 1..).zip(probes.iter().map(|probe| (Some(*case), SignSource::Probe(probe.name.clone())))),
                );
            }
            Event::Read { call, .. } => {
                self.sources.extend(tool_use(*call).map(|used| (steps + 1, (None, SignSource::Read(used)))))
            }
            Event::Proposed(proposal) => {
                let used = if let Proposer::Model { call } = proposal.by { tool_use(call) } else { None };
                self.proposals.insert(session.changes.len() as u32 + 1, (used, steps));
            }
            Event::Finished { .. } => {
                self.outcomes = (0..session.cases.len()).map(|case| session.outcome_of(case)).collect()
            }
            Event::Taught { by, teaching: Teaching::Remember { text }, .. } => {
                let fact = Fact { text: text.clone(), by: Some(by.clone()), context: session.title().into() };
                let (memory, lesson) =
                    (Memory::for_a_fact(&session.target, text), self.lesson(record.at, Content::Fact(fact)));
                self.learned.push(Learned { slot: memory.id.to_string(), memory, lesson });
            }
            _ => {}
        }
        self.session.apply(record);
    }

    fn lesson(&self, at: Timestamp, content: Content) -> Lesson {
        Lesson { at, session: Some(self.session.id.clone()), episode: self.session.reopenings, content }
    }

    /// `has_relapsed` is whether the same firing went on after this.
    fn conclude(&mut self, has_relapsed: bool) {
        let (session, mut learned) = (&self.session, Vec::new());
        let Some((_, at)) = session.end else { return };
        for (index, case) in session::without_twins(session.cases.iter().enumerate()) {
            let subject = if case.is_a_task() { "" } else { case.opening.alert.name() };
            let subject = text::clip(subject, 120);
            if let Some(experience) = self.experience(index, case, has_relapsed) {
                let identity = format!(
                    "{} {}",
                    experience.situation.key(),
                    shape(experience.cause.as_deref().unwrap_or_default(), &[])
                );
                let memory = Memory::new(Kind::Experience, &session.target, &subject, &identity);
                let slot = experience.situation.alert.clone();
                learned.push(Learned { memory, slot, lesson: self.lesson(at, Content::Experience(experience)) });
            }
            for (known, run, ended_at) in self.runs(index, case, has_relapsed) {
                let identity =
                    format!("{} {} {}", run.situation.key(), run.recipe.fix_key(), serde_json::json!(run.recipe.signs));
                // Without its signs, which a follow-up's report can change.
                let slot = text::digest(&format!("{} {}", run.situation.key(), run.recipe.fix_key()));
                let memory = Memory::new(Kind::Procedure, &session.target, &subject, &identity);
                let memory = Memory { id: known.unwrap_or(memory.id.clone()), ..memory };
                // A "wrong" withdraws it from then on, however many runs there have been since.
                let judged =
                    session.judgement.as_ref().filter(|judgement| !judgement.is_right && run.failure.is_some());
                // Not the session's end, which a follow-up moves past later runs.
                let at = ended_at.unwrap_or(at);
                let lesson = self.lesson(judged.map_or(at, |judgement| judgement.at.max(at)), Content::Run(run));
                learned.push(Learned { slot, memory, lesson });
            }
        }
        self.learned.append(&mut learned);
    }

    fn is_leading(&self, case: &Case) -> bool {
        self.session.leading_case().is_some_and(|leading| leading.opening.id == case.opening.id)
    }

    /// The changes that were proposed for this very case.
    fn changes(&self, index: usize) -> impl DoubleEndedIterator<Item = &Change> + Clone {
        self.session.current_changes().iter().filter(move |change| change.proposal.case == index)
    }

    /// The best that was said of it. A model's plain words may be about anything, so they come last.
    fn cause(&self, index: usize, case: &Case) -> Option<String> {
        let report = self.session.conversation.report.as_ref().filter(|_| self.is_leading(case));
        let (reported, said) =
            (report.filter(|report| report.confidence.is_some()), report.map(|report| &report.cause));
        let is_a_repeat = self.changes(index).all(|change| change.proposal.by == Proposer::Memory);
        let remembered = case.repeat().filter(|_| is_a_repeat).map(|repeat| &repeat.recipe.cause);
        let finding = case.assessment.as_ref().and_then(Assessment::leading).map(|finding| &finding.say);
        let own =
            self.changes(index).rfind(|change| change.proposal.by.is_the_model() && change.proposal.remedy.is_none());
        let cause = (reported.map(|report| &report.cause).or(remembered))
            .or(own.map(|change| &change.proposal.reason))
            .or(finding)
            .or(said);
        cause.map(|cause| text::clip(&text::one_line(cause), MAX_SENTENCE).into())
    }

    fn experience(&self, index: usize, case: &Case, has_relapsed: bool) -> Option<Experience> {
        let (session, is_leading) = (&self.session, self.is_leading(case));
        let command = |change: &Change| {
            text::clip(&text::one_line(&change.proposal.plan.command.to_string()), MAX_COMMAND).into_owned()
        };
        let outcome = match *self.outcomes.get(index)? {
            Outcome::Fixed if has_relapsed => Outcome::NotFixed,
            outcome => outcome,
        };
        let fixing: Vec<_> = session
            .changes_for(index)
            .filter(|change| outcome == Outcome::Fixed && change.ending().is_some_and(Ending::worked))
            .collect();
        let (mut tried, mut objections) = (Vec::new(), Vec::new());
        for change in self.changes(index).filter(|change| fixing.iter().all(|fix| fix.number != change.number)) {
            let list = if matches!(change.ending(), Some(Ending::Rejected { reason: Some(_), .. })) {
                &mut objections
            } else {
                &mut tried
            };
            list.extend(
                failure(change, has_relapsed).map(|why| {
                    text::clip(&format!("Tried `{}`: {why}", command(change)), 2 * MAX_SENTENCE).into_owned()
                }),
            );
        }
        let evidence = session.conversation.report.iter().filter(|_| is_leading).flat_map(|report| &report.evidence);
        let reads =
            evidence.filter(|evidence| matches!(self.sources.get(&evidence.step), Some((_, SignSource::Read(_)))));
        let cited: indexmap::IndexSet<_> =
            reads.filter_map(|evidence| session.steps.get(evidence.step)).map(|step| step.command.clone()).collect();
        let cause = self.cause(index, case);
        let experience = Experience {
            situation: Situation::of(case),
            symptoms: text::clip(&case.opening.title, MAX_SENTENCE).into(),
            cause_from: case
                .repeat()
                .filter(|repeat| cause.as_ref() == Some(&repeat.recipe.cause))
                .map(|repeat| repeat.recipe.session.clone()),
            cause,
            summary: None,
            fix: Some(fixing.into_iter().map(command).collect::<Vec<_>>().join("`, then `"))
                .filter(|fix| !fix.is_empty()),
            tried,
            objections,
            outcome,
            cited: cited.into_iter().filter(|command| command.len() <= MAX_COMMAND).take(MAX_CITED).collect(),
            judgement: session.judgement.clone().filter(|_| is_leading),
        };
        let Experience { fix, tried, objections, judgement, cited, cause, .. } = &experience;
        let has_a_story =
            fix.is_some() || !tried.is_empty() || !objections.is_empty() || judgement.is_some() || !cited.is_empty();
        // A question that merely got its answer is no incident.
        (has_a_story || (cause.is_some() && !case.is_a_task())).then_some(experience)
    }

    /// The fix that was verified, and each that failed or was rejected.
    fn runs(&self, index: usize, case: &Case, has_relapsed: bool) -> Vec<EndedRun> {
        if case.is_a_task() {
            return Vec::new();
        }
        let (worked, others): (Vec<_>, Vec<_>) =
            self.changes(index).partition(|change| change.ending().is_some_and(Ending::worked));
        let judged = self.session.judgement.as_ref().filter(|judgement| !judgement.is_right && self.is_leading(case));
        let doubt = judged.map(|judgement| format!("{} judged its diagnosis wrong", judgement.by));
        let verified = worked
            .last()
            .filter(|last| last.ending() == Some(&Ending::Fixed) && self.session.outcome_of(index) == Outcome::Fixed);
        let of_a_doubted_memory = |change: &Change| doubt.clone().filter(|_| change.proposal.by == Proposer::Memory);
        let failed = others.iter().filter_map(|change| {
            self.run(index, case, &[*change], Some(failure(change, false).or_else(|| of_a_doubted_memory(change))?))
        });
        failed
            .chain(
                verified.and_then(|last| self.run(index, case, &worked, failure(last, has_relapsed).or(doubt.clone()))),
            )
            .collect()
    }

    fn run(&self, index: usize, case: &Case, changes: &[&Change], failure: Option<String>) -> Option<EndedRun> {
        let from_memory = changes.iter().filter(|change| change.proposal.by == Proposer::Memory).count();
        let (known, recipe) = match case.repeat().filter(|_| from_memory > 0) {
            Some(repeat) if from_memory == changes.len() => (Some(repeat.memory.clone()), repeat.recipe.clone()),
            // Half from memory and half the model's: nobody has seen what that whole would need.
            Some(_) => return None,
            None => (None, self.recipe(index, case, changes)?),
        };
        let plans: Vec<_> = match case.repeat().filter(|_| known.is_some()) {
            Some(repeat) => repeat.plans.iter().collect(),
            None => changes.iter().map(|change| &change.proposal.plan).collect(),
        };
        let run = Run {
            situation: Situation::of(case),
            alert: case.opening.id.clone(),
            recipe,
            commands: plans.iter().map(|plan| plan.command.to_string()).collect(),
            was_approved: changes.iter().all(|change| !change.approvals.is_empty()),
            failure: failure.map(|why| text::clip(&why, MAX_SENTENCE).into()),
        };
        Some((known, run, changes.last()?.ended_at))
    }

    fn recipe(&self, index: usize, case: &Case, changes: &[&Change]) -> Option<Recipe> {
        let fix = |change: &&Change| match &change.proposal.remedy {
            Some(name) => Some(Fix::Remedy(name.clone())),
            None => self.proposals.get(&change.number)?.0.clone().map(Fix::Own),
        };
        let (fixes, first) = (changes.iter().map(fix).collect::<Option<Vec<_>>>()?, changes.first()?);
        let signs = match first.proposal.by.is_the_model() {
            true => self.signs(index, case, self.proposals.get(&first.number)?.1, &numbers_of(&fixes))?,
            false => Vec::new(),
        };
        Some(Recipe {
            session: self.session.id.clone(),
            cause: self.cause(index, case).unwrap_or_else(|| first.proposal.reason.clone()),
            signs,
            fixes,
        })
    }

    /// What the model went by, among the first `steps`: what it quoted, or else what it read, or else the probes.
    /// `None` if that is more than can be looked at again.
    fn signs(&self, index: usize, case: &Case, steps: usize, numbers: &[String]) -> Option<Vec<Sign>> {
        let evidence: Vec<_> = self
            .session
            .conversation
            .report
            .iter()
            .flat_map(|report| &report.evidence)
            .filter(|evidence| evidence.step <= steps)
            .collect();
        let known = (1..=steps)
            .filter_map(|number| Some((number, self.sources.get(&number)?, self.session.steps.get(number)?)));
        let known: Vec<_> = known.filter(|(_, (of, _), _)| of.is_none_or(|of| of == index)).collect();
        let quotes = |number: usize| {
            Vec::from_iter(
                evidence.iter().filter(|evidence| evidence.step == number).map(|evidence| evidence.quote.as_str()),
            )
        };
        let (is_any_quoted, has_read) = (
            known.iter().any(|(number, ..)| !quotes(*number).is_empty()),
            known.iter().any(|(_, (of, _), _)| of.is_none()),
        );
        let has_findings = Situation::of(case).has_findings();
        let counts = |(number, (of, _), step): &&(usize, &(Option<usize>, SignSource), &session::Step)| match (
            is_any_quoted,
            has_read,
        ) {
            _ if numbers.iter().any(|number| step.excerpt.contains(number)) => true,
            (true, _) => !quotes(*number).is_empty(),
            (false, true) => of.is_none(),
            (false, false) => !has_findings,
        };
        let signs: Vec<_> = (known.iter().filter(counts))
            .filter_map(|(number, (_, source), step)| {
                let Exit::Status(status) = step.exit else { return None };
                Some(Sign {
                    source: source.clone(),
                    printout: Printout::of(&step.excerpt, status, &quotes(*number), numbers),
                })
            })
            .collect();
        (signs.iter().filter(|sign| matches!(sign.source, SignSource::Read(_))).count() <= MAX_REREADS).then_some(signs)
    }
}

/// What speaks against a change. One that merely expired or was called off says nothing.
fn failure(change: &Change, has_relapsed: bool) -> Option<String> {
    match change.ending()? {
        Ending::Fixed => has_relapsed.then(|| "its check passed, but the alert went on firing".into()),
        ending @ Ending::Rejected { .. } => Some(ending.to_string()),
        Ending::NotRun { .. } => None,
        ending => change.started_at.map(|_| ending.to_string()),
    }
}
