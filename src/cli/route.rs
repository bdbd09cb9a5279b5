//! `stanch route`

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use jiff::Timestamp;

use super::{Global, render};
use crate::{
    alert::payload::{self, MAX_BODY_BYTES, Payload},
    catalog::Detail,
    text,
};

#[derive(clap::Args)]
pub struct Args {
    /// A body as Alertmanager, Grafana or Prometheus sends it; `-` is standard input
    file: PathBuf,
    /// Judge `endsAt` and maintenance windows at this time, such as 2027-01-02T03:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// Add `explain`: why each earlier rule did not match
    #[arg(long)]
    explain: bool,
    /// Print JSON lines, as it always does
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let (catalog, has_config) = (global.catalog_for_routing()?, global.has_config());
    let at = args.at.unwrap_or_else(Timestamp::now);
    let named = || args.file.display().to_string();
    let Payload { entries, truncated } = payload::parse(&read(args).with_context(named)?, at).with_context(named)?;
    if truncated > 0 {
        anstream::eprintln!("Its sender left out {} (`max_alerts`).", text::count(truncated as usize, "more alert"));
    }
    for entry in entries {
        render::json_line(&catalog.route_report(entry, at, Detail { has_config, explain: args.explain }))?;
    }
    Ok(())
}

fn read(args: &Args) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if args.file.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(File::open(&args.file)?) };
    let mut body = Vec::new();
    let size = source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body)?;
    ensure!(size <= MAX_BODY_BYTES, "the body is larger than {}", text::size(MAX_BODY_BYTES as u64));
    Ok(body)
}
