//! Cards, threads and tables for a terminal. Outside text reaches it with its escapes spelled out.

use std::{
    borrow::Cow,
    fmt::{Display, Write as _},
    io::{self, Write},
    sync::LazyLock,
};

use anstyle::{AnsiColor, Style};
use jiff::{Timestamp, tz::TimeZone};
use regex::{Captures, Regex};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{
    chat::{Card, Note, Row},
    period::Period,
    text,
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

const LEAST_LAST_COLUMN: usize = 20;

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Unlike `println!`, a closed pipe is an error and not a panic.
pub fn say(text: impl Display) -> io::Result<()> {
    writeln!(anstream::stdout(), "{text}")
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", inert(&serde_json::to_string_pretty(value)?))?)
}

pub fn json_line(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(&value.to_string()))
}

/// JSON need not escape the controls above ASCII's, and some terminals obey them.
pub fn inert(json: &str) -> Cow<'_, str> {
    static CONTROLS: LazyLock<Regex> = LazyLock::new(|| text::fixed_regex(r"[\x7f-\x9f]"));
    CONTROLS.replace_all(json, |found: &Captures| {
        found[0].chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect::<String>()
    })
}

pub fn clock(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

pub fn age(time: Timestamp) -> String {
    format!("{} ago", Period::between(time, Timestamp::now()).rounded())
}

fn indented(text: &str, width: usize) -> String {
    text.replace('\n', &format!("\n{:width$}", ""))
}

pub fn card(card: &Card) -> String {
    let mut out = format!("{} {}  ·  {}", card.tone.icon(), paint(BOLD, &card.title), card.status);
    out.extend(card.cause.iter().map(|cause| format!("\n{cause}")));
    out.extend(card.quote.iter().map(|quote| format!("\n{}", paint(DIM, format!("> {quote}")))));
    out.push_str(if card.rows.is_empty() { "" } else { "\n" });
    out + &rows(card)
}

/// Each on a new line.
pub fn rows(card: &Card) -> String {
    let mut out = String::new();
    for Row { label, command, text } in &card.rows {
        let lines =
            command.iter().map(|command| paint(COMMAND, command)).chain((!text.is_empty()).then(|| text.clone()));
        let _ = write!(
            out,
            "\n{}{}",
            paint(BOLD, format!("{label:11}")),
            indented(&lines.collect::<Vec<_>>().join("\n"), 11)
        );
    }
    if let Some(ask) = &card.ask {
        let who = if ask.approvers.is_empty() {
            "nobody under `people` may approve".into()
        } else {
            format!("{} of {}", ask.needs, ask.approvers.join(", "))
        };
        let _ = write!(
            out,
            "\n{}{who} · expires {}",
            paint(BOLD, format!("{:11}", "Needs")),
            clock(ask.expires_at, "%H:%M")
        );
    }
    out
}

/// With about `output_bytes` of what its command printed.
pub fn note(note: &Note, output_bytes: usize) -> String {
    let mut body = note.text.clone();
    if let Some(step) = &note.step {
        let output = text::both_ends(&step.excerpt, output_bytes);
        let lines = [body, paint(COMMAND, format!("$ {}", step.command))]
            .into_iter()
            .chain(output.lines().map(|line| paint(DIM, line)));
        body = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    }
    format!("{}  {}", paint(DIM, clock(note.at, "%H:%M:%S")), indented(&body, 10))
}

/// Aligned columns, and a last line when `total` says that there are more.
pub fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>, total: u64) -> io::Result<()> {
    let shown = rows.len();
    let cell = |text: String| text::clip(&text::visible(&text::one_line(&text)), 120).into_owned();
    let rows: Vec<_> =
        [headings.map(String::from)].into_iter().chain(rows.into_iter().map(|row| row.map(cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    // A row that wrapped would break the columns, so on a terminal the last one gives way, down to a point.
    let least = widths.iter().rev().skip(1).map(|width| width + 2).sum::<usize>() + LEAST_LAST_COLUMN;
    let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_col));
    let room = if columns < least { usize::MAX } else { columns };
    for (index, row) in rows.iter().enumerate() {
        let line: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())))
            .collect();
        say(paint(if index == 0 { DIM } else { Style::new() }, within(line.trim_end(), room)))?;
    }
    if total > shown as u64 {
        say(paint(DIM, format!("The newest {shown} of {total}; --limit shows more.")))
    } else {
        Ok(())
    }
}

/// How many lines it fills, if the terminal could not show them all above a question.
pub fn lines_beyond_the_screen(painted: &str) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    let plain = anstream::adapter::strip_str(painted).to_string().replace('\t', "        ");
    let lines = plain.lines().map(|line| line.width().div_ceil(size.ws_col.into()).max(1)).sum();
    (lines + 2 > usize::from(size.ws_row)).then_some(lines)
}

fn within(line: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    if line.width() <= columns { line.into() } else { line.chars().take_while(fits).chain(['…']).collect() }
}

/// The word that the API uses for a state or status.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or("-").into()
}
