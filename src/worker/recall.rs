//! Gives a session what memory has for one of its cases. Whatever goes wrong here, the session goes on.

use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;
use jiff::Timestamp;
use tokio::time::timeout;

use super::{Workers, autonomy};
use crate::{
    alert::Target,
    catalog::{Autonomy, Plan, Site, config::Reader},
    memory::{Kind, Memory, Query, Run, Situation},
    metrics::Failure,
    session::{
        BYTES_PER_TOKEN, Case, Effect, Event, Fix, Intent, Read, Recollection, Repeat, Seen, Session, Sign, SignSource,
        Step,
    },
    store::Result,
    text,
    tools::Purpose,
};

/// For the index to be built, and the store to answer.
const PATIENCE: Duration = Duration::from_secs(4);
const MOST_RECALLED: usize = 5;
/// So many of the latest memories of an alert are read.
const MOST_READ: usize = 20;
const MOST_STEPS: usize = 3;
/// So many procedures have their reads made again.
const MOST_TRIED: usize = 4;

impl Workers {
    pub(super) async fn recall(&self, session: &Session, index: usize) -> Result<()> {
        let Some(case) = session.cases.get(index) else { return Ok(()) };
        let found = timeout(PATIENCE, self.look_up(session, case)).await;
        let recollection = match found
            .map_err(|_| "it did not answer in time".to_owned())
            .and_then(|found| found.map_err(|error| error.to_string()))
        {
            Ok((recollection, procedures)) => {
                Recollection { repeat: self.first_repeat(session, case, &procedures).await, ..recollection }
            }
            Err(why) => {
                Failure::Memory.count();
                Recollection { fault: Some(self.catalog.redactor.redact(&why).into()), ..Recollection::default() }
            }
        };
        self.record(session, Effect::Recall { case: index }, Event::Recalled { case: index, recollection })
            .await
            .map(drop)
    }

    /// With the procedures that stand for this alert and these findings.
    async fn look_up(&self, session: &Session, case: &Case) -> Result<(Recollection, Vec<Memory>)> {
        let (target, subject) = (&session.target, &*text::clip(case.opening.alert.name(), 120));
        let may_carry = |_, origin: Option<&Target>| origin.is_none_or(|origin| self.catalog.may_carry(origin, target));
        let about = async |kind, target| match case.is_a_task() {
            true => Ok(Vec::new()),
            false => {
                self.memories
                    .get_all(
                        &self.memories.look(|index| index.about(kind, subject, target, &may_carry, MOST_READ)).await?,
                    )
                    .await
            }
        };
        let (situation, mut procedures) = (Situation::of(case), about(Kind::Procedure, Some(target)).await?);
        procedures.retain(|memory| memory.standing_run().is_some_and(|run| run.situation == situation));
        let nearly_earned = procedures
            .iter()
            .filter(|memory| memory.earns_an_offer(Some(&session.id)) && session.settings.autonomy != Autonomy::Auto);
        let mut recollection = Recollection {
            seen: seen(&about(Kind::Experience, Some(target)).await?),
            nearly_earned: nearly_earned
                .filter_map(|memory| Some((memory.id.clone(), memory.standing_run()?.recipe.fixes.first()?.clone())))
                .next(),
            ..Recollection::default()
        };
        if session.has_model() && !self.catalog.withholds(target, Reader::Model) {
            let budget = self.catalog.config.memory.tokens.saturating_mul(BYTES_PER_TOKEN);
            let mut room = budget;
            let mut fits = |line: &String| room.checked_sub(line.len()).map(|left| room = left).is_some();
            let similar = self.similar(session, case, &may_carry).await?;
            let redacted = |line: String| self.catalog.redactor.redact(&line).into_owned();
            let within = |line: String| {
                if line.len() > budget {
                    format!("{}…", &line[..line.floor_char_boundary(budget.saturating_sub(3))])
                } else {
                    line
                }
            };
            recollection.memories =
                similar.iter().map(|memory| within(redacted(memory.recalled()))).filter(&mut fits).collect();
            recollection.telling_steps =
                telling_steps(&about(Kind::Experience, None).await?).into_iter().map(redacted).filter(fits).collect();
        }
        Ok((recollection, procedures))
    }

    async fn similar(
        &self,
        session: &Session,
        case: &Case,
        may_carry: &(impl Fn(Kind, Option<&Target>) -> bool + Send + Sync),
    ) -> Result<Vec<Memory>> {
        let findings =
            case.assessment.iter().flat_map(|assessment| &assessment.findings).take(2).map(|finding| &finding.say);
        let words = match &case.opening.task {
            Some(task) => task.text.clone(),
            None => (case.opening.alert.annotations.get("summary").into_iter().chain(findings))
                .fold(format!("{} {}", case.opening.alert.name(), case.opening.title), |all, more| {
                    format!("{all} {}", text::clip(more, 300))
                }),
        };
        let vector = self.loaded.vector_for(&words, &self.memories).await;
        let vector = vector.as_ref().map(|(vector, close)| (vector, *close));
        let query =
            Query { text: &words, vector, target: Some(&session.target), is_a_persons: false, now: Timestamp::now() };
        // An experience tells of its procedure's fix already.
        let wanted = |kind, origin: Option<&Target>| kind != Kind::Procedure && may_carry(kind, origin);
        let hits = self.memories.look(|index| index.search(&query, &wanted, MOST_RECALLED)).await?;
        self.memories.get_all(&Vec::from_iter(hits.into_iter().map(|hit| hit.id))).await
    }

    async fn first_repeat(&self, session: &Session, case: &Case, procedures: &[Memory]) -> Option<Box<Repeat>> {
        let choice = case.assessment.as_ref()?.choice();
        // A finding's remedy needs no memory. And under `auto`, memory must neither add an approval nor take one away.
        let stands_in = choice.is_some() && (!session.has_model() || session.settings.autonomy == Autonomy::Auto);
        if !self.catalog.config.memory.repeats || session.is_a_relapse() || stands_in || case.is_sure() {
            return None;
        }
        let site = self.catalog.site(&session.target).ok()?;
        for memory in procedures.iter().take(MOST_TRIED) {
            if let Some(repeat) = self.repeat(session, case, memory, &site).await {
                return Some(repeat.into());
            }
        }
        None
    }

    async fn repeat(&self, session: &Session, case: &Case, memory: &Memory, site: &Site<'_>) -> Option<Repeat> {
        let Run { recipe, situation, .. } = memory.standing_run()?;
        recipe.can_tell(situation).then_some(())?;
        let mut checks = Vec::new();
        for (sign, step) in recipe
            .signs
            .iter()
            .zip(join_all(recipe.signs.iter().map(|sign| self.look_again(session, case, sign, site))).await)
        {
            let step = step.filter(|step| sign.is_shown_by(step))?;
            checks.extend(matches!(sign.source, SignSource::Read(_)).then_some(step));
        }
        let mut plans = Vec::new();
        for fix in &recipe.fixes {
            let plan = self.plan_for(session, case, fix, site).await?;
            // The evolver may not have read of that rejection yet.
            let rejected_at = autonomy::rejected_at(&*self.store, session, &plan).await.ok()?;
            rejected_at.is_none_or(|at| at < memory.last_at()).then_some(())?;
            plans.push(plan);
        }
        Some(Repeat {
            memory: memory.id.clone(),
            runs: memory.tally().successes,
            recipe: recipe.clone(),
            plans,
            checks,
        })
    }

    async fn look_again(&self, session: &Session, case: &Case, sign: &Sign, site: &Site<'_>) -> Option<Step> {
        match &sign.source {
            SignSource::Probe(name) => session.steps.get(*case.probes.get(name)?).cloned(),
            SignSource::Read(used) => match session.intent_of_step(&used.as_call(), site).ok()? {
                Intent::Read { read: Read::Run(read), .. } => {
                    Some(self.step(session, &read, &self.execute(site, &read, Purpose::Read).await).await)
                }
                _ => None,
            },
        }
    }

    /// It goes the way that the model's call would, through today's policy.
    async fn plan_for(&self, session: &Session, case: &Case, fix: &Fix, site: &Site<'_>) -> Option<Plan> {
        match fix {
            Fix::Remedy(name) => case.assessment.as_ref()?.remedies.get(name).cloned(),
            Fix::Own(used) => match session.intent_of_step(&used.as_call(), site).ok()? {
                Intent::Change(wish) => self.loaded.tools.prepare(site, &wish.draft).await.ok(),
                _ => None,
            },
        }
    }
}

fn seen(experiences: &[Memory]) -> Option<Seen> {
    let (lesson, last) = experiences.iter().flat_map(Memory::experiences).max_by_key(|(lesson, _)| lesson.at)?;
    let times = experiences.iter().map(|memory| memory.tally().times).sum();
    Some(Seen {
        times,
        last_at: lesson.at,
        session: lesson.session.clone(),
        outcome: last.outcome,
        fix: last.fix.clone(),
    })
}

/// Reads by how often a report has cited them, leaving out reports that a person judged wrong.
fn telling_steps(experiences: &[Memory]) -> Vec<String> {
    let mut scores = IndexMap::<_, usize>::new();
    let all = experiences.iter().flat_map(Memory::experiences).map(|(_, experience)| experience);
    let sound = all.filter(|experience| experience.judgement.as_ref().is_none_or(|judgement| judgement.is_right));
    sound.flat_map(|experience| &experience.cited).for_each(|command| *scores.entry(command).or_default() += 1);
    scores.sort_by(|_, a, _, b| b.cmp(a));
    scores
        .iter()
        .take(MOST_STEPS)
        .map(|(command, times)| format!("`{command}`, cited {}", text::count(*times, "time")))
        .collect()
}
