//! The model's conclusion. Each quote in it is checked against the output of a step.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, Session, Step, calls::given, prompt, toolbox::EXAMPLE};
use crate::{output, text};

const MAX_EVIDENCE: usize = 5;
/// Less would be found in any output.
const SHORTEST_QUOTE: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub cause: String,
    /// `None` for an answer in plain words.
    pub confidence: Option<Confidence>,
    pub evidence: Vec<Evidence>,
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The number of the step whose output holds it.
    pub step: usize,
    pub quote: String,
}

#[derive(Deserialize)]
pub(super) struct Written {
    cause: String,
    #[serde(default)]
    confidence: Value,
    #[serde(default)]
    evidence: Value,
    next: Option<String>,
}

impl Confidence {
    /// Models also give a share, or a percentage.
    fn from_written(written: &Value) -> Self {
        let word = written.as_str().map_or_else(|| written.to_string(), str::to_lowercase);
        match (
            word.trim(),
            word.trim_end_matches('%').parse::<f64>().map(|share| if share > 1.0 { share / 100.0 } else { share }),
        ) {
            ("high" | "certain", _) | (_, Ok(0.85..)) => Self::High,
            ("medium" | "moderate", _) | (_, Ok(0.5..)) => Self::Medium,
            _ => Self::Low,
        }
    }
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        })
    }
}

impl Session {
    /// A report with an invented quote goes back once. After that, or with no turn to come, it stands without the quote.
    pub(super) fn report(
        &self,
        call: usize,
        written: Written,
        shown: impl Fn(&str) -> String,
    ) -> Result<Event, String> {
        let Written { cause, confidence, evidence, next } = written;
        if cause.contains(EXAMPLE)
            || self.conversation.was_told(&cause)
            || [prompt::NOT_REPORTED, prompt::NOT_RUN].iter().any(|ours| cause.starts_with(ours))
        {
            return Err("`cause` must say, in your own words, what is wrong with the target".into());
        }
        let next = next.filter(|next| !next.contains(EXAMPLE));
        let evidence = evidence
            .as_str()
            .and_then(|json| serde_json::from_str(json).ok())
            .filter(Value::is_array)
            .unwrap_or(evidence);
        let items = evidence.as_array().map_or(std::slice::from_ref(&evidence), Vec::as_slice).iter();
        let items = items.filter(|item| !item.is_null() && *item != "").take(2 * MAX_EVIDENCE);
        let found: Vec<_> =
            items.map(|item| self.find(item).map(|found| Evidence { quote: shown(&found.quote), ..found })).collect();
        let invented: Vec<_> =
            (1..).zip(&found).filter(|(_, found)| found.is_none()).map(|(number, _)| number.to_string()).collect();
        let evidence: Vec<_> = found.into_iter().flatten().take(MAX_EVIDENCE).collect();
        let is_blind = self.conversation.has_unread_answers();
        let is_borne_out = !is_blind && invented.is_empty() && !evidence.is_empty();
        let confidence = (!confidence.is_null() || !is_borne_out)
            .then(|| if is_borne_out { Confidence::from_written(&confidence) } else { Confidence::Low });
        let report = Report { cause: shown(&cause), confidence, evidence, next: given(next).as_deref().map(&shown) };
        if report.cause.is_empty() {
            Err("`cause` is empty".into())
        } else if is_blind && self.conversation.gets_another_turn() {
            let reason = "read the results of this turn's other calls first, and then report".into();
            Ok(Event::ReportReturned { call, draft: report, reason, misquoted: false })
        } else if !invented.is_empty() && !self.conversation.has_misquoted && self.conversation.gets_another_turn() {
            let reason = format!(
                "evidence {} is not in the output of any step. Copy a line exactly, or leave it out, and call report again",
                invented.join(" and ")
            );
            Ok(Event::ReportReturned { call, draft: report, reason, misquoted: true })
        } else {
            Ok(Event::Reported { call, report })
        }
    }

    pub fn has_printed(&self, quote: &str) -> bool {
        self.find(&quote.into()).is_some()
    }

    /// In the step that it names, or else in the latest that has it.
    fn find(&self, item: &Value) -> Option<Evidence> {
        let written = item.as_str().or(item["quote"].as_str())?;
        let bare =
            |line: &str| text::one_line(output::without_count(line.trim()).trim_matches(['`', '"', '“', '”', '…']));
        let parts: Vec<_> = written.lines().map(bare).filter(|part| !part.is_empty()).take(MAX_EVIDENCE).collect();
        let has_it = |(_, step): &(usize, &Step)| !parts.is_empty() && parts.iter().all(|part| printed(step, part));
        let named = item["step"].as_u64().and_then(|number| Some((number as usize, self.steps.get(number as usize)?)));
        let (step, _) = named.into_iter().chain(self.steps.all().rev()).find(has_it)?;
        Some(Evidence { step, quote: parts.join(" … ") })
    }
}

/// Within one line, since words from two can say what neither does.
fn printed(step: &Step, words: &str) -> bool {
    let command = text::one_line(&step.command);
    let has = |marks: &[&str]| marks.iter().any(|mark| command.contains(mark));
    let is_dictated = command.contains(words) && has(&["echo ", "printf "]) && !has(&["&&", "||", "if "]);
    let holds_them = |line: String| line == words || (words.len() >= SHORTEST_QUOTE && line.contains(words));
    !is_dictated && step.excerpt.lines().map(text::one_line).any(holds_them)
}
