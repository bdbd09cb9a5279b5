//! Where the talk with the model stands. A transcript only grows, since providers refuse an edited history.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Call, CallResult, Input, LastTurn, Opening, Report, Request, Turn, TurnEnd, progress::Progress, prompt};

/// Of notes in one request. Any beyond this go in their short form.
const NOTE_BYTES: usize = 6500;

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// The name of the model that has taken over from the session's own.
    pub fallback: Option<String>,
    opening: Option<Arc<Opening>>,
    history: Vec<Arc<(Input, Turn)>>,
    /// In this transcript and those before it.
    rounds: usize,
    /// One for each call of the last turn.
    answers: Vec<Option<CallResult>>,
    /// What the model has not been told yet.
    notes: Vec<Note>,
    /// It has called tools, and expects their results.
    mid_thought: bool,
    /// That thought began with a person's question.
    answering: bool,
    pub(super) progress: Progress,
    /// The last thing that it said beside its calls.
    pub last_words: Option<String>,
    /// Its last plain answer, unless it has reported since.
    pub answer: Option<String>,
    /// The last person to address it may see only some targets.
    pub confined: bool,
    pub stopped: Option<Stop>,
    pub report: Option<Report>,
    /// The number of the change that the model proposed in the turn of that report.
    pub reported_with: Option<u32>,
    /// A report that went back to it, without the quotes that were not found.
    pub(super) draft: Option<Report>,
    /// That draft, or one before it, had an invented quote.
    pub(super) has_misquoted: bool,
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: String,
    /// It worked, and met a limit.
    pub at_a_limit: bool,
}

#[derive(Clone, Debug)]
struct Note {
    text: String,
    short: Option<String>,
    urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Goes along with the next request, if there is one.
    Background,
    /// Worth a turn, once no change is under way.
    News,
    /// Worth a turn at once.
    Question,
}

impl Conversation {
    pub fn rounds(&self) -> usize {
        self.rounds
    }

    pub fn opening(&self) -> Option<&Arc<Opening>> {
        self.opening.as_ref()
    }

    pub fn calls(&self) -> &[Call] {
        self.history.last().map_or(&[], |exchange| &exchange.1.calls)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = (usize, &Call)> {
        self.calls().iter().enumerate().filter(|(index, _)| self.answers.get(*index).is_some_and(Option::is_none))
    }

    /// This turn has had results that the model is still to see.
    pub(super) fn has_unread_answers(&self) -> bool {
        let is_new =
            |text: &str| ![prompt::AWAITING, prompt::REPORTED].contains(&text) && !text.ends_with(prompt::NO_NEWS);
        self.answers.iter().flatten().any(|answer| is_new(&answer.text))
    }

    /// Whether these are the words with which one of its reports went back.
    pub(super) fn was_told(&self, words: &str) -> bool {
        let words = words.trim().trim_end_matches('.').to_lowercase();
        let mut results = self.history.iter().flat_map(|exchange| &exchange.0.results);
        words.contains(' ')
            && results.any(|result| {
                result.text.starts_with(prompt::NOT_REPORTED) && result.text.to_lowercase().contains(&words)
            })
    }

    pub(super) fn has_just_proposed(&self) -> bool {
        self.answers.iter().flatten().any(|answer| answer.text == prompt::AWAITING)
    }

    /// Not after its last turn, nor while a change that it has just proposed waits.
    pub(super) fn gets_another_turn(&self) -> bool {
        self.mid_thought && self.overstayed().is_none()
    }

    pub(super) fn was_cut_short(&self) -> bool {
        self.history.last().is_some_and(|exchange| exchange.1.end == TurnEnd::CutShort)
    }

    /// While a change is under way, only a person's question is worth one.
    pub(super) fn wants_turn(&self, change_under_way: bool) -> bool {
        let enough = if change_under_way { Urgency::Question } else { Urgency::News };
        let goes_on = self.mid_thought && (self.answering || !change_under_way);
        self.unanswered().next().is_none() && (goes_on || self.notes.iter().any(|note| note.urgency >= enough))
    }

    /// Why the turn that it has just taken was to be its last, if it has not come to an end with it.
    pub(super) fn overstayed(&self) -> Option<&str> {
        self.reason_for_last_turn().filter(|_| self.mid_thought)
    }

    pub(super) fn reason_for_last_turn(&self) -> Option<&str> {
        self.history.last()?.0.last_turn.as_ref().map(|last| last.reason.as_str())
    }

    /// Its last turn was for a person's question.
    pub(super) fn is_answering(&self) -> bool {
        self.answering
    }

    /// Its next turn is.
    pub(super) fn has_a_question(&self) -> bool {
        (self.answering && self.mid_thought) || self.notes.iter().any(|note| note.urgency == Urgency::Question)
    }

    /// Its last turn ended in an answer or a report, and that was for no person's question.
    pub(super) fn has_concluded(&self) -> bool {
        let has_reported = self.answers.iter().flatten().any(|answer| answer.text == prompt::REPORTED);
        let has_answered = self.history.last().is_some_and(|exchange| exchange.1.is_an_answer());
        !self.answering && (has_answered || (has_reported && !self.has_just_proposed()))
    }

    /// `None` between thoughts, and when there is news that starts it afresh.
    pub(super) fn thought(&self) -> Option<&Progress> {
        (self.mid_thought && self.notes.iter().all(|note| note.urgency == Urgency::Background))
            .then_some(&self.progress)
    }

    pub fn request(&self, opening: Arc<Opening>, last_turn: Option<String>) -> Request {
        let mut room = NOTE_BYTES;
        let fit = |(index, note): (usize, &Note)| {
            let text = note.short.as_ref().filter(|_| index > 0 && note.text.len() > room).unwrap_or(&note.text);
            room = room.saturating_sub(text.len());
            text.clone()
        };
        let input = Input {
            results: self.answers.iter().flatten().cloned().collect(),
            notes: self.notes.iter().enumerate().map(fit).collect(),
            last_turn: last_turn.map(|reason| LastTurn { warning: prompt::LAST_TURN.into(), reason }),
        };
        Request { opening, history: self.history.clone(), input }
    }

    pub(super) fn note(&mut self, text: String, urgency: Urgency) {
        self.notes.push(Note { text, short: None, urgency });
    }

    /// What it has said so far was on the way, and is not its answer.
    pub(super) fn ask_more(&mut self, text: String) {
        self.answer = None;
        self.report.take_if(|report| report.confidence.is_none());
        self.note(text, Urgency::News);
    }

    pub(super) fn long_note(&mut self, text: String, short: String, urgency: Urgency) {
        self.notes.push(Note { text, short: Some(short), urgency });
    }

    pub(super) fn take_turn(
        &mut self,
        opening: Option<&Opening>,
        input: &Input,
        turn: &Turn,
        is_diagnosis: bool,
        at: Timestamp,
    ) {
        self.opening = self.opening.take().or_else(|| opening.cloned().map(Arc::new));
        // Notes that came while the request was in flight stay for the next one.
        let urgency = self.notes.drain(..input.notes.len().min(self.notes.len())).map(|note| note.urgency).max();
        self.answering = urgency == Some(Urgency::Question) || (self.answering && self.mid_thought);
        self.progress.next_turn(!self.mid_thought || urgency > Some(Urgency::Background), at);
        (self.answers, self.mid_thought) = (vec![None; turn.calls.len()], !turn.is_an_answer());
        self.history.push(Arc::new((input.clone(), turn.clone())));
        self.rounds += 1;
        if turn.is_an_answer() {
            self.answer = Some(turn.text.clone());
        }
        match turn.end {
            TurnEnd::CutShort if turn.calls.is_empty() => self.note(prompt::CUT_SHORT.into(), Urgency::Background),
            TurnEnd::CutShort => (0..turn.calls.len()).for_each(|call| self.refuse(call, prompt::CUT_SHORT)),
            _ if turn.has_a_call_in_its_text() => self.note(prompt::CALL_IN_TEXT.into(), Urgency::Background),
            _ if turn.is_an_answer() && is_diagnosis && !self.answering => {
                let answer = Some(Report { cause: turn.text.clone(), ..Report::default() });
                // After a returned report, plain words may withdraw it, or be only an apology.
                if self.draft.take().is_some_and(|draft| draft.confidence.is_some()) && input.last_turn.is_none() {
                    (self.draft, self.mid_thought) = (answer, true);
                    self.note(prompt::REPORT_AGAIN.into(), Urgency::Background);
                } else {
                    self.report = answer;
                }
            }
            _ => self.last_words = Some(turn.text.clone()).filter(|text| !text.is_empty()).or(self.last_words.take()),
        }
    }

    /// Starts a transcript that has none of the old one's turns. `summary` stands for them.
    pub(super) fn start_afresh(&mut self, summary: String) {
        if !std::mem::take(&mut self.history).is_empty() {
            self.notes.retain(|note| note.short.is_none() || note.urgency > Urgency::Background);
            self.notes.insert(0, Note { text: summary, short: None, urgency: Urgency::Background });
        }
        (self.opening, self.answers) = (None, Vec::new());
    }

    pub(super) fn answer(&mut self, call: usize, text: String, is_error: bool) {
        let id = self.calls().get(call).map(|call| call.id.clone());
        if let Some((answer, call)) = self.answers.get_mut(call).zip(id) {
            *answer = Some(CallResult { call, text, is_error });
        }
    }

    pub(super) fn refuse(&mut self, call: usize, reason: &str) {
        self.answer(call, format!("{} {reason}", prompt::NOT_RUN), true);
    }

    /// The model has reported or proposed, and has no more to say until there is news.
    pub(super) fn rest(&mut self) {
        self.mid_thought = false;
    }

    /// No call is left without a result, so that the talk can go on later.
    pub(super) fn break_off(&mut self) {
        for call in self.unanswered().map(|(call, _)| call).collect::<Vec<_>>() {
            self.refuse(call, prompt::CANCELLED);
        }
        self.rest();
    }

    /// A report that went back to it is its best answer so far.
    pub(super) fn stop(&mut self, stop: Stop) {
        (self.stopped, self.report) = (Some(stop), self.draft.take().or(self.report.take()));
    }
}
