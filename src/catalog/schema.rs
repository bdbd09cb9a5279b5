//! JSON Schemas for the files that operators write, made from the types that read them.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};

use super::{Config, Playbook, rule::RuleFile};

pub fn config() -> Schema {
    of::<Config>()
}

pub fn rules() -> Schema {
    of::<RuleFile>()
}

pub fn playbook() -> Schema {
    of::<Playbook>()
}

/// Draft 7 is the one that every editor reads.
fn of<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}
