//! A memory in words.

use indexmap::IndexSet;
use jiff::Timestamp;

use super::{Content, Experience, Kind, Memory, Summary, Tally};
use crate::{alert::Target, session::Judgement, text};

fn sentence(words: &str) -> String {
    let words = words.trim();
    if words.ends_with(['.', '!', '?', '。', '…']) { words.into() } else { format!("{words}.") }
}

impl Experience {
    /// A person has judged the cause as it was shown to them, and not a summary that came later.
    fn diagnosis(&self, summary: Option<&Summary>) -> Option<String> {
        let cause = self.cause.as_deref().map(sentence);
        match &self.judgement {
            None => summary.map(|summary| sentence(&summary.text)).or(cause),
            Some(Judgement { by, is_right: true, .. }) => Some(format!("{} {by} confirmed that.", cause?)),
            Some(Judgement { by, .. }) => Some(format!("{by} judged this diagnosis wrong: {}", cause?)),
        }
    }

    fn ending(&self) -> String {
        match &self.fix {
            Some(fix) => format!("Fixed by `{fix}`."),
            None => format!("It ended as {}.", self.outcome.as_str().replace('_', " ")),
        }
    }
}

impl Memory {
    pub fn text(&self) -> String {
        let words = match (&self.correction, self.leading().map(|lesson| &lesson.content)) {
            (Some(correction), _) => [correction.text.clone()]
                .into_iter()
                .chain(self.said_since(correction.at))
                .collect::<Vec<_>>()
                .join(" "),
            (_, Some(Content::Fact(fact))) => fact.text.clone(),
            (_, Some(Content::Experience(leading))) => self.story(leading),
            (_, Some(Content::Run(run))) => {
                let Tally { successes, failures, .. } = self.tally();
                let withdrawn =
                    run.failure.as_ref().map(|why| format!(" Withdrawn: {}", sentence(why))).unwrap_or_default();
                let (cause, commands) = (sentence(&run.recipe.cause), run.commands.join("`, then `"));
                format!(
                    "{cause} Run `{commands}`. It worked {}, and failed {failures}.{withdrawn}",
                    text::count(successes as usize, "time")
                )
            }
            (None, None) => String::new(),
        };
        text::one_line(&words)
    }

    /// Only the first of its kind is summed up.
    fn summary(&self) -> Option<&Summary> {
        self.experiences().rev().find_map(|(_, experience)| experience.summary.as_ref())
    }

    /// What people said comes before what merely happened, since the end may be cut.
    fn story(&self, leading: &Experience) -> String {
        let all = || self.experiences().rev().map(|(_, experience)| experience);
        let ending = all().next().filter(|latest| latest.fix.is_some() || all().all(|other| other.fix.is_none()));
        let ending = ending.or_else(|| all().find(|experience| experience.fix.is_some())).map(Experience::ending);
        let tried: IndexSet<_> =
            all().flat_map(|experience| &experience.tried).take(2).map(|attempt| sentence(attempt)).collect();
        let (symptoms, said) = (sentence(&leading.symptoms), self.said_since(Timestamp::MIN));
        let parts =
            [symptoms].into_iter().chain(said).chain(leading.diagnosis(self.summary())).chain(ending).chain(tried);
        parts.collect::<Vec<_>>().join(" ")
    }

    /// The causes that people gave, and their reasons for rejecting a change; the latest first.
    fn said_since(&self, since: Timestamp) -> IndexSet<String> {
        let all = || self.experiences().rev();
        let judgements =
            all().filter_map(|(_, experience)| experience.judgement.as_ref()).filter(|word| word.at > since);
        let causes = judgements.filter_map(|word| Some(format!("{} says: {}", word.by, word.cause.as_ref()?)));
        let objections =
            all().filter(|(lesson, _)| lesson.at > since).flat_map(|(_, experience)| experience.objections.clone());
        causes.chain(objections).map(|words| sentence(&words)).collect()
    }

    /// What it is found by.
    pub fn searchable(&self) -> String {
        let context = match self.leading().map(|lesson| &lesson.content) {
            Some(Content::Fact(fact)) => fact.context.as_str(),
            _ => self.summary().filter(|_| self.correction.is_none()).map_or("", |summary| &summary.keywords),
        };
        let target = if self.target == Target::None { String::new() } else { self.target.short() };
        format!("{} {target} {} {context}", self.subject, self.text()).trim().into()
    }

    /// Such as `web-1, 3 times, last on 2027-01-02, from alice`.
    pub fn provenance(&self) -> String {
        let place = match &self.target {
            Target::None if self.is_general => "everywhere".into(),
            Target::None => "no target".into(),
            target => target.short(),
        };
        let (times, date) = (self.tally().times, self.last_at().strftime("%F"));
        let when = if times > 1 && self.kind != Kind::Fact {
            format!("{times} times, last on {date}")
        } else {
            date.to_string()
        };
        format!("{place}, {when}, {}", self.teacher().map_or("inferred".into(), |name| format!("from {name}")))
    }

    /// As the model gets it.
    pub fn recalled(&self) -> String {
        format!("({}) {}", self.provenance(), text::clip(&self.text(), Self::MOST_CHARS))
    }
}
