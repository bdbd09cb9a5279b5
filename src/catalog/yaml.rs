//! Reads a YAML file into a type, and finds every mistake in it rather than the first.
//!
//! serde stops at its first error. So the file is held as a tree with line numbers; each error is noted, its place
//! is mended or cut out, and serde tries again.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, MapAccess, SeqAccess},
};
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::Spanned;

use super::Problem;
use crate::text;

const MAX_PROBLEMS: usize = 200;

pub struct Document {
    file: PathBuf,
    root: Node,
    pub problems: Vec<Problem>,
}

#[derive(Default)]
struct Node {
    line: u64,
    /// Its name, within a map.
    key: String,
    shape: Shape,
    /// A child was cut out, so whatever it now lacks has been reported.
    damaged: bool,
}

enum Shape {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<Node>),
}

impl Document {
    pub fn parse(file: PathBuf, text: &str) -> Result<Self, Problem> {
        // A snippet in an error could show a secret.
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        match serde_saphyr::from_str_with_options::<Option<Shape>>(text, options) {
            Ok(shape) => {
                let root = Node { line: 1, shape: shape.unwrap_or_default(), ..Node::default() };
                Ok(Self { file, root, problems: Vec::new() })
            }
            Err(error) => {
                let line = error.location().map(|location| location.line());
                let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let fix =
                    "indent with spaces, write each key once, and quote text that holds `: ` or starts with `{` or `*`";
                Err(Problem {
                    file,
                    line,
                    message: format!("this is not valid YAML: {}", text::one_line(&message)),
                    fix: fix.into(),
                })
            }
        }
    }

    /// `None` when too little is left to make a `T`.
    pub fn read<T: DeserializeOwned>(&mut self) -> Option<T> {
        while self.problems.len() < MAX_PROBLEMS {
            let error = match serde_path_to_error::deserialize(self.root.to_json()) {
                Ok(value) => return Some(value),
                Err(error) => error,
            };
            let path: Vec<_> = error.path().iter().cloned().collect();
            self.mend(&path, &error.inner().to_string())?;
        }
        None
    }

    fn mend(&mut self, path: &[Segment], error: &str) -> Option<()> {
        let indexes = self.root.locate(path);
        let siblings: Vec<String> = self.root.at(&indexes[..indexes.len().saturating_sub(1)]).keys();
        let node = self.root.at(&indexes);
        let (line, quoted) = (node.line, error.split('`').skip(1).step_by(2).collect::<Vec<_>>());
        let (wrong, choices) = quoted.split_first().map_or(("", &[][..]), |(wrong, choices)| (*wrong, choices));
        let near = text::nearest(wrong, choices.iter().copied());
        let only_the_case = near.is_some_and(|near| near.eq_ignore_ascii_case(wrong));
        let subject = if node.key.is_empty() { "this entry".into() } else { format!("`{}`", node.key) };

        let (problem, mended) = if error.starts_with("unknown field") && node.key == wrong {
            let free = near.filter(|near| !siblings.iter().any(|key| key == near));
            let mended = free.map(|near| node.key = near.into()).is_some();
            let problem = (format!("unknown key `{wrong}`"), text::suggest(wrong, choices.iter().copied()));
            ((!(mended && only_the_case)).then_some(problem), mended)
        } else if error.starts_with("unknown variant") {
            let scalar = matches!(&node.shape, Shape::Scalar(value) if value == wrong);
            let mended = near.filter(|_| scalar).map(|near| node.shape = Shape::Scalar(near.into())).is_some();
            let problem = (format!("{subject} cannot be `{wrong}`"), text::suggest(wrong, choices.iter().copied()));
            ((!(mended && only_the_case)).then_some(problem), mended)
        } else if error.starts_with("missing field") {
            ((!node.damaged).then(|| (format!("{subject} has no `{wrong}`"), format!("add `{wrong}: …`"))), false)
        } else if let Some(answer) = node.as_yes_or_no().filter(|_| error.ends_with("expected a boolean")) {
            node.shape = Shape::Scalar(answer.into());
            (None, true)
        } else if let Some((_, expected)) = error.rsplit_once(", expected ") {
            (Some((format!("{subject} cannot have this value"), format!("write {}", in_plain_words(expected)))), false)
        } else {
            (Some((format!("{subject} cannot have this value"), error.into())), false)
        };
        self.problems.extend(problem.map(|(message, fix)| Problem {
            file: self.file.clone(),
            line: Some(line),
            message,
            fix,
        }));
        if !mended {
            let (last, parents) = indexes.split_last()?;
            let parent = self.root.at(parents);
            parent.damaged = true;
            parent.children_mut()?.remove(*last);
        }
        Some(())
    }

    /// Notes a mistake at a path such as `rules[2].match[0]`, or at as much of it as exists.
    pub fn note(&mut self, path: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.problems.push(self.problem(path, message, fix));
    }

    pub fn problem(&self, path: &str, message: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem {
            file: self.file.clone(),
            line: Some(self.root.find(path).line),
            message: message.into(),
            fix: fix.into(),
        }
    }

    /// Whether a part of `path` was cut out, so that its absence is no news.
    pub fn is_damaged(&self, path: &str) -> bool {
        self.root.find(path).damaged
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Its content, whatever the layout and comments.
    pub fn to_json(&self) -> Value {
        self.root.to_json()
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        if let Shape::Scalar(value) = &self.root.find(path).shape { value.as_str() } else { None }
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a string" | "path string" => "text, in quotes if it looks like a number or starts with `{`",
        "a boolean" => "true or false",
        "socket address" => "an address and a port, like 127.0.0.1:8470",
        "a sequence" => "a list",
        _ if expected.starts_with("a nonzero") => "a whole number above 0",
        _ if expected.starts_with(['u', 'i']) => "a whole number in range",
        _ if expected.starts_with("struct") || expected == "a map" => "keys and values, as `key: value`",
        _ if expected.starts_with("string or map") => "one word",
        other => other,
    }
}

impl Node {
    /// A key with nothing after it counts as absent.
    fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(entries) => Value::Object(
                entries
                    .iter()
                    .map(|entry| (entry.key.clone(), entry.to_json()))
                    .filter(|(_, value)| !value.is_null())
                    .collect(),
            ),
        }
    }

    fn children(&self) -> &[Self] {
        match &self.shape {
            Shape::List(children) | Shape::Map(children) => children,
            Shape::Scalar(_) => &[],
        }
    }

    fn children_mut(&mut self) -> Option<&mut Vec<Self>> {
        match &mut self.shape {
            Shape::List(children) | Shape::Map(children) => Some(children),
            Shape::Scalar(_) => None,
        }
    }

    fn keys(&self) -> Vec<String> {
        self.children().iter().map(|child| child.key.clone()).collect()
    }

    /// The index of each child along as much of `path` as exists.
    fn locate(&self, path: &[Segment]) -> Vec<usize> {
        let mut node = self;
        let step = |segment: &Segment| {
            let index = match segment {
                Segment::Seq { index } => *index,
                Segment::Map { key } | Segment::Enum { variant: key } => {
                    node.children().iter().position(|child| child.key == *key)?
                }
                Segment::Unknown => return None,
            };
            node = node.children().get(index)?;
            Some(index)
        };
        path.iter().map_while(step).collect()
    }

    fn at(&mut self, indexes: &[usize]) -> &mut Self {
        match indexes.split_first().filter(|(first, _)| **first < self.children().len()) {
            Some((first, rest)) => self.children_mut().expect("it has a child at this index")[*first].at(rest),
            None => self,
        }
    }

    fn find(&self, path: &str) -> &Self {
        let path = path.trim_start_matches('.');
        let next = match path.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index, rest)) => {
                index.parse().ok().and_then(|index: usize| self.children().get(index)).zip(Some(rest))
            }
            None => self.children().iter().filter(|child| !child.key.is_empty()).find_map(|child| {
                Some(child)
                    .zip(path.strip_prefix(&child.key).filter(|rest| rest.is_empty() || rest.starts_with(['.', '['])))
            }),
        };
        next.map_or(self, |(child, rest)| child.find(rest))
    }

    fn as_yes_or_no(&self) -> Option<bool> {
        let Shape::Scalar(Value::String(text)) = &self.shape else { return None };
        match text.to_lowercase().as_str() {
            "yes" | "on" | "true" => Some(true),
            "no" | "off" | "false" => Some(false),
            _ => None,
        }
    }
}

impl Default for Shape {
    fn default() -> Self {
        Self::Map(Vec::new())
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("YAML")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let mut nodes = Vec::new();
        while let Some(item) = items.next_element::<Spanned<Shape>>()? {
            nodes.push(Node { line: item.referenced.line(), shape: item.value, ..Node::default() });
        }
        Ok(Shape::List(nodes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
        let mut nodes = Vec::new();
        while let Some((key, shape)) = entries.next_entry::<Spanned<String>, Shape>()? {
            nodes.push(Node { line: key.referenced.line(), key: key.value, shape, damaged: false });
        }
        Ok(Shape::Map(nodes))
    }
}

/// What [`one_or_many`] takes, for schemas.
pub struct OneOrMany;

impl schemars::JsonSchema for OneOrMany {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "OneOrMany".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}

/// For `#[serde(deserialize_with)]`: a list of one may be written without its brackets.
pub fn one_or_many<'de, D: Deserializer<'de>, T: From<Vec<String>>>(deserializer: D) -> Result<T, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one].into()),
        many => Vec::deserialize(many).map(T::from).map_err(de::Error::custom),
    }
}
