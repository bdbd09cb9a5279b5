//! The verdict on one program and its arguments.

use super::{Judge, MAX_CALLS, MAX_NESTING, Weighed, too_long, uncertain};
use crate::{
    alert::HostName,
    policy::{
        Level, Verdict,
        argument::{Argument, Printed, SOME_NUMBER, Shape},
        programs::{Prints, Read},
        usage::{Call, Kind, Misfit},
    },
    text,
};

impl Judge<'_> {
    pub(super) fn call(&mut self, arguments: &[Argument], input: &Printed) -> Weighed {
        self.calls += 1;
        if self.calls > MAX_CALLS || self.nesting > MAX_NESTING {
            return too_long().into();
        }
        self.nesting += 1;
        let weighed = match arguments.iter().position(|argument| argument.shape == Shape::Numbers) {
            // None, one or several numbers each shift the other arguments differently.
            Some(index) => Verdict::strictest([1, 0, 2, 3].map(|count| {
                let mut arguments = arguments.to_vec();
                arguments.splice(index..=index, vec![Argument::literal(SOME_NUMBER); count]);
                self.call(&arguments, input).verdict
            }))
            .into(),
            None => {
                let weighed = self.as_read(arguments, input);
                let forbidden = self.forbidden(arguments, weighed.verdict.level == Level::Allow);
                Weighed { verdict: weighed.verdict.and(forbidden), ..weighed }
            }
        };
        self.nesting -= 1;
        weighed
    }

    /// The most lenient verdict among the reads that the arguments fit.
    fn as_read(&mut self, arguments: &[Argument], input: &Printed) -> Weighed {
        let [name, arguments @ ..] = arguments else { return Verdict::allow().into() };
        let Some(name) = name.as_literal() else { return uncertain(&name.text).into() };
        let Some(program) = self.policy.programs.exactly(name).filter(|program| !program.reads.is_empty()) else {
            return Verdict::ask(format!("`{name}` is not known to be a read")).into();
        };
        let (mut best, mut misfit): (Option<Weighed>, _) = (None, Misfit::Operands);
        for read in &program.reads {
            match read.usage.fit(arguments) {
                Ok(call) => {
                    let weighed = self.fitted(read, &call, input);
                    if weighed.verdict.level == Level::Allow {
                        return weighed;
                    }
                    best = best.into_iter().chain([weighed]).min_by_key(|weighed| weighed.verdict.level);
                }
                Err(why) => misfit = misfit.max(why),
            }
        }
        best.unwrap_or_else(|| explain(name, arguments, misfit).into())
    }

    fn fitted(&mut self, read: &Read, call: &Call, input: &Printed) -> Weighed {
        let verdict = Verdict::strictest(call.words.iter().map(|(kind, word)| self.word(kind, word)));
        if !call.command.is_empty() {
            let inner = self.call(&call.command, input);
            return Weighed { verdict: verdict.and(inner.verdict), ..inner };
        }
        let files: Vec<_> = call
            .words
            .iter()
            .filter(|(kind, _)| matches!(kind, Kind::Path | Kind::File))
            .map(|(_, file)| file)
            .collect();
        let printed = match (read.prints, files.as_slice()) {
            (Some(Prints::Numbers), _) => Printed::Numbers,
            (Some(Prints::Lines), []) => input.clone(),
            (Some(Prints::Matches), [glob]) if glob.shape == Shape::Glob => Printed::Paths(glob.text.clone()),
            (Some(Prints::Descendants), [folder]) => Printed::Paths(format!("{}/**", folder.text)),
            _ => Printed::Anything,
        };
        Weighed { verdict, printed }
    }

    fn word(&mut self, kind: &Kind, word: &Argument) -> Verdict {
        match kind {
            Kind::File => self.policy.paths.reading(word),
            Kind::Tree => self.policy.paths.reading_tree(word),
            Kind::Url => self.url(word),
            Kind::Host => self.reaching(&word.text, HostName::from_address(&word.text)),
            Kind::Shell => self.shell_string(&word.text),
            Kind::Literal(_) | Kind::Pattern(_) | Kind::Any | Kind::Text | Kind::Number | Kind::Path => {
                Verdict::allow()
            }
            Kind::Command | Kind::Separator | Kind::System | Kind::Disk => uncertain(&word.text),
        }
    }

    fn url(&self, url: &Argument) -> Verdict {
        let start = url.certain_start();
        let rest = start.strip_prefix("http://").or(start.strip_prefix("https://")).unwrap_or(start);
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // Parsers of URLs disagree about `@` and `\`, and curl expands braces.
        let plain =
            authority.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c)) && !authority.ends_with(':');
        if !plain || (url.shape != Shape::Literal && path.is_empty()) {
            return Verdict::ask(format!("`{}` is not a plain HTTP address", url.text));
        }
        self.reaching(authority, HostName::from_address(authority))
    }

    fn reaching(&self, written: &str, host: Option<HostName>) -> Verdict {
        match host {
            Some(host) if !written.contains(['@', '/', ',']) && (host.is_loopback() || Some(&host) == self.target) => {
                Verdict::allow()
            }
            _ => Verdict::ask(format!("it sends a request to `{written}`, which is neither loopback nor the target")),
        }
    }
}

fn explain(name: &str, arguments: &[Argument], misfit: Misfit) -> Verdict {
    match misfit {
        Misfit::Uncertain(text) => uncertain(&text),
        Misfit::Option(option) => {
            Verdict::ask(format!("`{name}` with `{}` is not known to be a read", text::clip(&option, 40)))
        }
        Misfit::Needs(_) | Misfit::Operands => {
            let words: Vec<_> =
                [name].into_iter().chain(arguments.iter().map(|argument| argument.text.as_str())).collect();
            Verdict::ask(format!("`{}` is not known to be a read", text::clip(&words.join(" "), 60)))
        }
    }
}
