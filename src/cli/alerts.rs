//! `stanch alerts`

use super::{
    Global,
    client::{Access, Client},
    render,
};
use crate::{
    store::alerts::AlertRecord,
    web::api::{List, ListQuery},
};

#[derive(clap::Args)]
pub struct Args {
    /// How many to list, newest first
    #[arg(long, default_value_t = 30)]
    limit: usize,
    #[command(flatten)]
    access: Access,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let query = ListQuery { limit: Some(args.limit), ..ListQuery::default() };
    let list: List<AlertRecord> = Client::connect(global, &args.access)?.get("api/alerts", &query).await?;
    if args.access.json {
        return render::json(&list);
    } else if list.items.is_empty() {
        return Ok(render::say("There are no alerts.")?);
    }
    let row = |record: &AlertRecord| {
        let fate = record
            .session
            .as_ref()
            .map_or_else(|| format!("none: {}", record.reason.as_deref().unwrap_or_default()), ToString::to_string);
        [
            render::age(record.received_at),
            record.alert.name().into(),
            render::word(record.alert.status),
            render::word(&record.target),
            fate,
        ]
    };
    Ok(render::table(
        ["RECEIVED", "ALERT", "STATUS", "TARGET", "SESSION"],
        list.items.iter().map(row).collect(),
        list.total,
    )?)
}
