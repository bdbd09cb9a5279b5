//! `stanch schema`

use clap::ValueEnum;

use super::render;
use crate::catalog::schema;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Config,
    Rules,
    #[value(alias = "playbooks")]
    Playbook,
}

impl Kind {
    pub fn schema(self) -> schemars::Schema {
        match self {
            Self::Config => schema::config(),
            Self::Rules => schema::rules(),
            Self::Playbook => schema::playbook(),
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    render::json(&args.kind.schema())
}
