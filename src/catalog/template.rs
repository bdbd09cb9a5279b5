//! The minijinja behind playbooks.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock},
};

use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior, Value,
    value::{Object, ObjectRepr, Serde},
};
use regex::Regex;
use serde::Serialize;

use super::{filters, query};
use crate::{alert::Labels, policy::shell, text::fixed_regex};

/// Enough for a loop over every line of the longest output that is kept.
const FUEL: u64 = 20_000_000;

/// What every template of a playbook can use, beside its values.
pub const VARIABLES: [&str; 7] = ["labels", "annotations", "host", "target", "probes", "found", "sudo"];

/// `sudo -n` where a read may use it, and otherwise nothing. It is the one value that is not placed as a word.
#[derive(Debug)]
pub struct Sudo(pub bool);

impl Object for Sudo {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0 { "sudo -n" } else { "" })
    }
}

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
    Expression,
}

static TEXT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    filters::add_to(&mut environment);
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
        if value.downcast_object_ref::<Sudo>().is_some() {
            return Ok(output.write_str(&text)?);
        }
        Ok(output.write_str(&mark(&text).map_err(|why| Error::new(ErrorKind::InvalidOperation, why))?)?)
    });
    environment
}

/// The dotted names that a template uses, such as `probes.log.stdout`.
pub fn names(source: &str, form: Form) -> Result<Vec<String>, Error> {
    // minijinja overlooks the names in front of a slice, and sees those in front of an index.
    static SLICE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"\[([\w .+-]*):([\w .+-]*)(?::[\w -]*)?\]"));
    let source = &*SLICE.replace_all(source, "[(0, $1)][(0, $2)]");
    let names = match form {
        Form::Expression => TEXT.compile_expression_owned(source.to_owned())?.undeclared_variables(true),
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
    context: BTreeMap<String, Value>,
}

impl<'a> Renderer<'a> {
    pub fn of_labels(labels: &'a Labels) -> Self {
        Self { labels, context: BTreeMap::from([("labels".into(), Serde(labels).into())]) }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.context.insert(name.into(), value.into());
    }

    pub fn has(&self, name: &str) -> bool {
        self.context.contains_key(name)
    }

    pub fn text(&self, source: &str) -> Result<String, RenderError> {
        let rendered = TEXT.render_str(source, Value::from(self.context.clone()));
        rendered.map(|text| text.trim().into()).map_err(|error| self.explain(&error, source, Form::Text))
    }

    pub fn command(&self, source: &str) -> Result<String, RenderError> {
        let rendered = COMMAND
            .render_str(source, Value::from(self.context.clone()))
            .map_err(|error| self.explain(&error, source, Form::Command))?;
        shell::fill(rendered.trim()).map_err(|error| RenderError { message: error.to_string(), always: false })
    }

    pub fn query(&self, source: &str) -> Result<String, RenderError> {
        let rendered = QUERY
            .render_str(source, Value::from(self.context.clone()))
            .map_err(|error| self.explain(&error, source, Form::Query))?;
        query::fill(rendered.trim()).map_err(|message| RenderError { message, always: false })
    }

    pub fn expression(&self, source: &str) -> Result<Value, RenderError> {
        TEXT.compile_expression_owned(source.to_owned())
            .and_then(|expression| expression.eval(Value::from(self.context.clone())))
            .map_err(|error| self.explain(&error, source, Form::Expression))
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
    fn what_is_sliced_is_among_the_names() {
        let names = names("(probes.log.stdout | lines)[-3:] + rest[:last]", Form::Expression).unwrap();
        assert_eq!(names, ["last", "probes.log.stdout", "rest"]);
    }
}
