//! Which values and probes a playbook's templates use, directly or through other values.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{
    Playbook,
    template::{self, Form},
};

pub(super) struct Needs<'a> {
    playbook: &'a Playbook,
    /// The dotted names in each template that has been read.
    names: HashMap<&'a str, Vec<String>>,
}

impl<'a> Needs<'a> {
    pub fn of(playbook: &'a Playbook) -> Self {
        Self { playbook, names: HashMap::new() }
    }

    /// Each comes after those that it uses.
    pub fn values(&mut self, sources: impl IntoIterator<Item = (&'a str, Form)>) -> Vec<&'a str> {
        self.walk(sources).values
    }

    pub fn probes(&mut self, sources: impl IntoIterator<Item = (&'a str, Form)>) -> IndexSet<&'a str> {
        self.walk(sources).probes
    }

    /// The probes in groups that can run side by side, each after those that it uses. Any in a circle are missing.
    pub fn waves(&mut self) -> Vec<Vec<&'a str>> {
        let mut waiting: Vec<_> =
            self.playbook.probes.iter().map(|(name, step)| (name.as_str(), self.probes(step.sources()))).collect();
        let mut waves = Vec::new();
        loop {
            let wave: Vec<_> = waiting.extract_if(.., |(_, needs)| needs.is_empty()).map(|(name, _)| name).collect();
            if wave.is_empty() {
                return waves;
            }
            waiting.iter_mut().for_each(|(_, needs)| needs.retain(|need| !wave.contains(need)));
            waves.push(wave);
        }
    }

    fn walk(&mut self, sources: impl IntoIterator<Item = (&'a str, Form)>) -> Walk<'a> {
        let mut walk = Walk::default();
        sources.into_iter().for_each(|(source, form)| self.visit(source, form, &mut walk));
        walk
    }

    fn visit(&mut self, source: &'a str, form: Form, walk: &mut Walk<'a>) {
        let names = self.names.entry(source).or_insert_with(|| template::names(source, form).unwrap_or_default());
        for name in names.clone() {
            let mut parts = name.split('.');
            let (root, field) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            if root == "probes" {
                walk.probes.extend(self.playbook.probes.get_key_value(field).map(|(name, _)| name.as_str()));
            } else if let Some((name, source)) = self.playbook.values.get_key_value(root)
                && walk.entered.insert(name)
            {
                self.visit(source, Form::Expression, walk);
                walk.values.push(name);
            }
        }
    }
}

#[derive(Default)]
struct Walk<'a> {
    entered: IndexSet<&'a str>,
    values: Vec<&'a str>,
    probes: IndexSet<&'a str>,
}
