//! The minijinja behind playbooks.

use std::{collections::BTreeMap, sync::LazyLock};

use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, value::Serde};
use regex::Regex;
use serde::Serialize;

use super::query;
use crate::{alert::Labels, policy::shell, text};

/// Enough for a loop over every line of the longest output that is kept.
const FUEL: u64 = 20_000_000;

/// What a template can use.
#[derive(Serialize)]
pub struct Context<'a, 'b> {
    pub labels: &'a Labels,
    pub annotations: &'a Labels,
    pub host: &'b str,
    /// Its `kind` and `name`; and in a cluster, its `namespace` and `cluster`.
    pub target: &'b Labels,
    pub probes: &'b BTreeMap<String, ProbeOutput>,
    /// Whether an earlier finding applied.
    pub found: bool,
}

pub const VARIABLES: [&str; 6] = ["labels", "annotations", "host", "target", "probes", "found"];

/// A probe that ran to its end.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ProbeOutput {
    pub stdout: String,
    pub stderr: String,
    pub status: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Command,
    /// PromQL or LogQL.
    Query,
    Condition,
}

static TEXT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    environment.add_filter("extract", |text: &str, pattern: &str| -> Result<String, Error> {
        let found = regex(pattern)?.captures(text).and_then(|found| found.get(1).or(found.get(0)));
        Ok(found.map_or("", |found| found.as_str()).into())
    });
    environment.add_filter("grep", |text: &str, pattern: &str, keep: Option<bool>| -> Result<Vec<String>, Error> {
        let regex = regex(pattern)?;
        Ok(text.lines().filter(|line| regex.is_match(line) == keep.unwrap_or(true)).map(Into::into).collect())
    });
    environment.add_filter("last_run", |journal: &str| last_run(journal).to_owned());
    environment.add_filter("bytes", |quantity: &str| {
        bytes_of(quantity).ok_or_else(|| Error::new(ErrorKind::InvalidOperation, "it is not a quantity such as 512Mi"))
    });
    environment.add_filter("size", |bytes: f64| text::size(bytes as u64));
    environment
});

static COMMAND: LazyLock<Environment<'static>> =
    LazyLock::new(|| marking(|value| shell::mark_value(value).map_err(|error| error.to_string())));
static QUERY: LazyLock<Environment<'static>> = LazyLock::new(|| marking(|value| Ok(query::mark(value))));

/// Writes each value in a marked form, for it to be placed once its surroundings are known.
fn marking(mark: fn(&str) -> Result<String, String>) -> Environment<'static> {
    let mut environment = TEXT.clone();
    environment.set_formatter(move |output, _, value| {
        let text = if value.is_undefined() || value.is_none() { String::new() } else { value.to_string() };
        Ok(output.write_str(&mark(&text).map_err(|why| Error::new(ErrorKind::InvalidOperation, why))?)?)
    });
    environment
}

/// An error from an earlier run of a unit is not the cause of this failure. A service's first lines can reach the
/// journal before systemd's "Started", so the cut is made where the run before it ended.
fn last_run(journal: &str) -> &str {
    let last = |text: &str, marks: &[&str]| marks.iter().filter_map(|mark| text.rfind(mark)).max();
    let started = last(journal, &["systemd[1]: Starting ", "systemd[1]: Started "]).unwrap_or(0);
    let ends =
        [": Failed with result ", ": Deactivated successfully.", ": Succeeded.", "systemd[1]: Stopped ", "-- Boot "];
    last(&journal[..started], &ends).and_then(|end| journal[end..].split_once('\n')).map_or(journal, |(_, run)| run)
}

/// Of a Kubernetes quantity.
fn bytes_of(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|known| unit.trim_end_matches('i').replace('k', "K") == *known)?;
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    Some((number.parse::<f64>().ok()? * base.powi(power as i32)) as u64)
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    Regex::new(&format!("(?m){pattern}")).map_err(|error| Error::new(ErrorKind::SyntaxError, text::regex_fault(&error)))
}

/// The dotted names that a template uses, such as `probes.log.stdout`.
pub fn names(source: &str, form: Form) -> Result<Vec<String>, Error> {
    let names = match form {
        Form::Condition => TEXT.compile_expression_owned(source.to_owned())?.undeclared_variables(true),
        Form::Text | Form::Command | Form::Query => TEXT.template_from_str(source)?.undeclared_variables(true),
    };
    let is_global = |name: &String| TEXT.globals().any(|(global, _)| global == name);
    let mut names: Vec<_> = names.into_iter().filter(|name| !is_global(name)).collect();
    names.sort();
    Ok(names)
}

/// The keys of `map` that a template uses: `log`, for `probes.log.stdout`.
pub fn keys_of(map: &str, source: &str, form: Form) -> Vec<String> {
    let key = |name: &String| Some(name.strip_prefix(map)?.strip_prefix('.')?.split('.').next()?.to_owned());
    names(source, form).unwrap_or_default().iter().filter_map(key).collect()
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RenderError {
    message: String,
    /// The template is at fault, whatever the alert.
    pub always: bool,
}

/// A context, converted once for many templates.
pub struct Renderer<'a> {
    labels: &'a Labels,
    context: Value,
}

impl<'a> Renderer<'a> {
    pub fn new(context: &Context<'a, '_>) -> Self {
        Self { labels: context.labels, context: Serde(context).into() }
    }

    pub fn of_labels(labels: &'a Labels) -> Self {
        Self { labels, context: Serde(BTreeMap::from([("labels", labels)])).into() }
    }

    pub fn text(&self, source: &str) -> Result<String, RenderError> {
        let rendered = TEXT.render_str(source, self.context.clone());
        rendered.map(|text| text.trim().into()).map_err(|error| self.explain(&error, source, Form::Text))
    }

    pub fn command(&self, source: &str) -> Result<String, RenderError> {
        let rendered = COMMAND
            .render_str(source, self.context.clone())
            .map_err(|error| self.explain(&error, source, Form::Command))?;
        shell::fill(rendered.trim()).map_err(|error| RenderError { message: error.to_string(), always: false })
    }

    pub fn query(&self, source: &str) -> Result<String, RenderError> {
        let rendered = QUERY
            .render_str(source, self.context.clone())
            .map_err(|error| self.explain(&error, source, Form::Query))?;
        query::fill(rendered.trim()).map_err(|message| RenderError { message, always: false })
    }

    pub fn condition(&self, source: &str) -> Result<bool, RenderError> {
        let value = TEXT
            .compile_expression_owned(source.to_owned())
            .and_then(|expression| expression.eval(self.context.clone()));
        value.map(|value| value.is_true()).map_err(|error| self.explain(&error, source, Form::Condition))
    }

    fn explain(&self, error: &Error, source: &str, form: Form) -> RenderError {
        use ErrorKind::{SyntaxError, UndefinedError, UnknownFilter, UnknownFunction, UnknownTest};
        let missing = keys_of("labels", source, form).into_iter().find(|name| !self.labels.contains_key(name));
        let message = match missing.filter(|_| error.kind() == UndefinedError) {
            Some(name) => format!("the alert has no label `{name}`"),
            None => describe(error),
        };
        RenderError {
            message,
            always: matches!(error.kind(), SyntaxError | UnknownFilter | UnknownFunction | UnknownTest),
        }
    }
}

pub fn describe(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_as_kubernetes_reads_them() {
        let read = ["32Mi", "1.5Gi", "2k", "1G", "64", "100m", ""].map(bytes_of);
        assert_eq!(read, [Some(32 << 20), Some(3 << 29), Some(2000), Some(1_000_000_000), Some(64), None, None]);
    }

    #[test]
    fn the_last_run_keeps_a_line_that_overtook_its_start() {
        let earlier = "a[7]: old error\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        let run = "a[9]: new error\nsystemd[1]: Started a.\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        assert_eq!(last_run(&format!("{earlier}{run}")), run);
        assert_eq!(last_run(run), run);
    }
}
