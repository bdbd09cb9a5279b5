//! What is known of a word once the shell has expanded it.

/// Stands for any id, such as a process's.
pub const SOME_NUMBER: &str = "4242";
/// Stands for a plain word that a command prints, or for nothing, should that command fail.
pub const SOME_WORD: &str = "\u{1}";

/// Stands for `<(…)`.
pub const STREAM: &str = "/dev/fd/63";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// With `*` for each part that is not known.
    pub text: String,
    pub shape: Shape,
}

/// From the best known to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Literal,
    /// One word that matches `text`.
    Match,
    /// One or more words that match `text`.
    Glob,
    /// Any number of numbers.
    Numbers,
    /// Any number of words of any kind, options included.
    Unknown,
}

impl Argument {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), shape: Shape::Literal }
    }

    pub fn numbers() -> Self {
        Self { text: SOME_NUMBER.into(), shape: Shape::Numbers }
    }

    pub fn unknown() -> Self {
        Self { text: "*".into(), shape: Shape::Unknown }
    }

    pub fn as_literal(&self) -> Option<&str> {
        (self.shape == Shape::Literal).then_some(&self.text)
    }

    /// What every expansion starts with.
    pub fn certain_start(&self) -> &str {
        match self.shape {
            Shape::Literal => &self.text,
            Shape::Match | Shape::Glob => self.text.split(['*', '?', '[']).next().unwrap_or_default(),
            Shape::Numbers | Shape::Unknown => "",
        }
    }

    /// One word made of `parts`.
    pub fn join(parts: &[Self]) -> Self {
        match parts {
            [only] => only.clone(),
            // `/proc/$(pidof nginx)/limits`
            [before, Self { shape: Shape::Numbers, .. }, after @ ..]
                if before.as_literal() == Some("/proc/")
                    && after.first().is_none_or(|next| next.text.starts_with('/')) =>
            {
                Self::join(&[&[Self { text: "/proc/[0-9]*".into(), shape: Shape::Glob }], after].concat())
            }
            _ => {
                let shape = parts.iter().map(|part| part.shape).max().unwrap_or(Shape::Literal);
                let text = parts.iter().map(|part| part.text.as_str()).collect();
                Self { text, shape: if shape == Shape::Numbers { Shape::Unknown } else { shape } }
            }
        }
    }

    /// Whether it could name text that the command itself supplies, rather than a file that was there before.
    pub fn could_be_supplied(&self) -> bool {
        self.text == "-" || self.text.split('/').any(|name| ["stdin", "fd", "proc"].contains(&name))
    }

    /// With each `placeholder` in it replaced by `value`.
    pub fn replacing(&self, placeholder: &str, value: &Self) -> Self {
        let shape = if self.text.contains(placeholder) { self.shape.max(value.shape) } else { self.shape };
        Self { text: self.text.replace(placeholder, &value.text), shape }
    }

    /// As a program sees it when the shell splits it at blanks and expands wildcards in it.
    pub fn unquoted(&self) -> Self {
        match self.shape {
            Shape::Numbers => self.clone(),
            Shape::Literal if !self.text.is_empty() && !self.text.contains([' ', '\t', '\n', '*', '?', '[']) => {
                self.clone()
            }
            // Numbered folders under /proc, and what the kernel puts in /sys, have no blanks in their names.
            Shape::Match | Shape::Glob if self.is_named_by_the_kernel() => Self { shape: Shape::Glob, ..self.clone() },
            Shape::Literal | Shape::Match | Shape::Glob | Shape::Unknown => {
                Self { shape: Shape::Unknown, ..self.clone() }
            }
        }
    }

    fn is_named_by_the_kernel(&self) -> bool {
        let in_proc = self.text.strip_prefix("/proc/[0-9]*").is_some_and(|rest| !rest.contains(['*', '?', '[']));
        let in_sys = ["/sys/class/", "/sys/block/", "/sys/devices/"].iter().any(|root| self.text.starts_with(root));
        (in_proc || in_sys) && !self.text.contains(char::is_whitespace) && !self.text.contains("..")
    }
}

/// What a command is known to print.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Printed {
    #[default]
    Anything,
    Numbers,
    /// Names that match this pattern, one to a line.
    Paths(String),
    Text(String),
}

impl Printed {
    pub const NOTHING: Self = Self::Text(String::new());

    /// One line of it, taken whole.
    pub fn as_argument(&self) -> Argument {
        match self {
            Self::Anything => Argument::unknown(),
            Self::Numbers => Argument::numbers(),
            Self::Text(text) => Argument::literal(text),
            Self::Paths(pattern) => Argument { text: pattern.clone(), shape: Shape::Match },
        }
    }
}
