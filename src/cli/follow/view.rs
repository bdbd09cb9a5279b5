//! A session's frames on a terminal, with a spinner below them; or as lines of JSON.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};

use super::Options;
use crate::{
    chat::{self, Card},
    cli::{
        client::Client,
        render::{self, BAD, BOLD, COMMAND, DIM, paint, say},
        show::OUTPUT_BYTES,
    },
    policy::Level,
    session::StepState,
    store::Output,
    text,
    web::{
        api::SessionDetail,
        timeline::{Content, Frame, StepResult, Topic},
    },
};

const TICK: Duration = Duration::from_millis(100);

pub struct View {
    json: bool,
    full: bool,
    skips_a_question: bool,
    /// There is none while a prompt is shown.
    spinner: Option<ProgressBar>,
    /// By id, the calls that have no result yet.
    calls: IndexMap<String, String>,
    /// How many sub-agents have been heard from, and of how many.
    team: (usize, usize),
    status: Option<String>,
    has_answered: bool,
}

impl View {
    pub fn new(options: &Options) -> Self {
        let (spinner, calls, team, status, has_answered) = Default::default();
        let (json, full, skips_a_question) = (options.json, options.full, options.skips_the_question);
        let mut view = Self { json, full, skips_a_question, spinner, calls, team, status, has_answered };
        view.spin();
        view
    }

    fn spin(&mut self) {
        if self.json || !io::stdout().is_terminal() {
            return;
        }
        let message = match (&self.status, self.calls.first(), self.team) {
            (Some(status), ..) => status.clone(),
            (_, Some((_, call)), _) if self.calls.len() == 1 => format!("at {call}"),
            (_, Some(_), _) => format!("at {} steps", self.calls.len()),
            (.., (heard, all)) if heard < all => format!("{heard} of {all} have reported"),
            _ => "thinking".into(),
        };
        let spinner = self.spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
            let spinner =
                ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(TICK);
            spinner
        });
        spinner.set_message(message);
    }

    pub fn stop_spinning(&mut self) {
        self.spinner.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    fn print(&self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        match &self.spinner {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }

    /// What it waits for, where the frames do not say.
    pub fn note_status(&mut self, status: Option<&str>) {
        self.status = status.map(Into::into);
        self.spin();
    }

    /// Words of this program's own. They stay out of JSON's way.
    pub fn aside(&self, words: &str) -> io::Result<()> {
        let words = text::visible(words);
        self.print(|| if self.json { writeln!(anstream::stderr(), "{words}") } else { say(words) })
    }

    pub async fn frame(&mut self, frame: &Frame, client: &Client) -> anyhow::Result<()> {
        if self.json {
            return Ok(render::json_line(&serde_json::json!(frame))?);
        }
        let lines = match &frame.content {
            Content::ToolResult(step @ StepResult { output_key: Some(key), .. }) if self.full => {
                let Output { stdout, stderr } = client.get(&format!("api/outputs/{key}"), &()).await?;
                Some(self.step(&StepResult { output: text::visible(&(stdout + &stderr)).into(), ..step.clone() }))
            }
            content => self.lines(content),
        };
        lines.iter().try_for_each(|lines| self.print(|| say(lines)))?;
        self.note_status(None);
        Ok(())
    }

    fn lines(&mut self, content: &Content) -> Option<String> {
        Some(match content {
            Content::Progress { about: Topic::Question, text } => {
                self.has_answered = false;
                (!std::mem::take(&mut self.skips_a_question)).then(|| format!("\n{}", paint(BOLD, text)))?
            }
            Content::Progress { about: Topic::Answer, text } => {
                self.has_answered = true;
                format!("\n{text}\n")
            }
            Content::Progress { about: Topic::Finding, text } => format!("{} {text}", paint(BOLD, "Finding:")),
            Content::Progress { about: Topic::Chart, .. } | Content::PlanPause { .. } => return None,
            Content::Progress { about: Topic::Memory, text } => paint(DIM, text),
            Content::Progress { text, .. } => text.clone(),
            Content::Thought { text } => paint(DIM.italic(), text),
            Content::ToolCall { call, tool, arguments } => {
                let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
                let what = text::one_line(arguments["command"].as_str().unwrap_or(tool));
                self.calls.insert(call.clone(), text::visible(&what).into());
                return None;
            }
            Content::ToolResult(step) => self.step(step),
            // One that still waits is shown whole, as the session then stands.
            Content::Confirm { pending, command, .. } => {
                self.calls.clear();
                (!pending).then(|| format!("Proposed: {}", paint(COMMAND, command)))?
            }
            Content::Plan { steps, playbook } => {
                let guide = playbook.as_ref().map(|name| paint(DIM, format!("  with the playbook {name} as a guide")));
                let lines: String = steps.iter().map(|step| format!("\n  {}", step.line())).collect();
                format!("\n{}{}{lines}", paint(BOLD, "The plan"), guide.unwrap_or_default())
            }
            Content::PlanStep { of, step } => {
                paint(if step.state == StepState::Running { BOLD } else { BAD }, step.news(*of)?)
            }
            Content::Team { text, members } => {
                self.team = (0, members.len());
                text.replace('\n', "\n  ")
            }
            Content::Member { target, failed, text, .. } => {
                self.team.0 += 1;
                let name = if *failed {
                    paint(BAD, format!("{} failed", target.short()))
                } else {
                    paint(BOLD, target.short())
                };
                format!("{name}: {}", text.replace('\n', "\n  "))
            }
            Content::Done { last, outcome, .. } => {
                self.calls.clear();
                (!last).then(|| paint(DIM, format!("Ended: {}", chat::outcome_words(*outcome))))?
            }
        })
    }

    fn step(&mut self, step: &StepResult) -> String {
        step.call.iter().for_each(|call| drop(self.calls.shift_remove(call)));
        let label = if step.label.is_empty() { String::new() } else { paint(DIM, format!("  # {}", step.label)) };
        let output = text::both_ends(&step.output, if self.full { usize::MAX } else { OUTPUT_BYTES });
        let exit = (!step.succeeded).then(|| paint(if step.verdict == Level::Allow { DIM } else { BAD }, &step.exit));
        let below: String =
            output.lines().map(|line| paint(DIM, line)).chain(exit).map(|line| format!("\n  {line}")).collect();
        format!("{}{label}{below}", paint(COMMAND, format!("$ {}", step.command)))
    }

    pub fn change(&self, card: &Card) -> io::Result<()> {
        if self.json {
            return Ok(());
        }
        let cause: String = card.cause.iter().map(|cause| format!("\n{cause}")).collect();
        let rows = card.rows.iter().filter(|row| !["Asked", "Plan"].contains(&row.label.as_str())).cloned().collect();
        let rows = render::rows(&Card { rows, ..card.clone() });
        let warning = render::lines_beyond_the_screen(&rows).map(|lines| {
            paint(BAD, format!("This takes {lines} lines, so its start is off the screen. Scroll up to read it.\n"))
        });
        self.print(|| say(format!("{cause}{rows}\n{}", warning.unwrap_or_default())))
    }

    pub fn prompt(&mut self, words: &str) -> io::Result<()> {
        write!(anstream::stdout(), "{words}")?;
        io::stdout().flush()
    }

    pub fn withdraw_prompt(&mut self) -> io::Result<()> {
        say("")
    }

    pub fn ending(&mut self, SessionDetail { card, summary, rounds, usage, .. }: &SessionDetail) -> io::Result<()> {
        self.stop_spinning();
        if self.json {
            return Ok(());
        } else if summary.by.is_none() && !self.has_answered {
            return say(format!("\n{}", render::card(card)));
        }
        let rows = card.rows.iter().filter(|row| ["Plan", "Team", "Failed"].contains(&row.label.as_str()));
        let facts = rows.map(|row| match row.label.as_str() {
            "Failed" => format!(" · {}", paint(BAD, format!("failed: {}", row.text))),
            _ => format!(" · {}", row.text),
        });
        let cost = format!(" · {} · {} tokens · {}", text::count(*rounds, "round"), usage.tokens(), summary.id);
        say(format!(
            "{} {}{}{}",
            card.tone.icon(),
            paint(BOLD, &card.status),
            facts.collect::<String>(),
            paint(DIM, cost)
        ))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.stop_spinning();
    }
}
