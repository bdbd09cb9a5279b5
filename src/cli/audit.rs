//! `stanch audit`

use jiff::Timestamp;

use super::{
    Global,
    client::{Access, Client},
    render::{self, say},
};
use crate::{
    alert::Target,
    period::Period,
    session::IdPrefix,
    store::audit::{Action, Filter, Record},
    web::api::{List, ListQuery, MAX_LIMIT},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this action, such as approved, refused, started or paused
    #[arg(long, value_parser = super::word::<Action>)]
    action: Option<Action>,
    /// Only what this person did; or `model`, `playbook` or `stanch`
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Only this target, such as host/web-1
    #[arg(long, value_parser = Target::from_short)]
    target: Option<Target>,
    /// Only this rule's changes and pauses
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<IdPrefix>,
    /// Only since a time ago, such as 24h; a day, in UTC; or a moment, such as 2027-01-02T03:00:00Z
    #[arg(long, value_parser = since, value_name = "TIME")]
    since: Option<Timestamp>,
    /// How many to list, newest first [default: 50, or all with --json]
    #[arg(long)]
    limit: Option<usize>,
    #[command(flatten)]
    access: Access,
}

fn since(text: &str) -> Result<Timestamp, String> {
    text.parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .or_else(|_| text.parse::<Period>().map(|ago| Timestamp::now().checked_sub(ago.0).unwrap_or(Timestamp::MIN)))
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let client = Client::connect(global, &args.access)?;
    let session = match &args.session {
        Some(prefix) => Some(client.session_id(prefix).await?),
        None => None,
    };
    let filter = Filter {
        q: None,
        action: args.action,
        by: args.by.clone(),
        target: args.target.clone(),
        session,
        rule: args.rule.clone(),
        since: args.since,
    };
    let (mut wanted, mut after, mut rows) =
        (args.limit.unwrap_or(if args.access.json { usize::MAX } else { 50 }), None, Vec::new());
    let mut listed = 0;
    let total = loop {
        let page = ListQuery { limit: Some(wanted.min(MAX_LIMIT)), after };
        let list: List<Record> = client.get_filtered("api/audit", &page, &filter).await?;
        for record in &list.items {
            if args.access.json { render::json_line(&serde_json::json!(record))? } else { rows.push(row(record)) }
        }
        // A filter's total counts from the page on.
        let total = if filter == Filter::default() { list.total } else { listed + list.total };
        (wanted, listed, after) =
            (wanted.saturating_sub(list.items.len()), listed + list.items.len() as u64, list.next);
        if wanted == 0 || after.is_none() {
            break total;
        }
    };
    match (args.access.json, total) {
        (true, _) => Ok(()),
        (false, 0) => Ok(say("No record matches.")?),
        (false, _) => Ok(render::table(["TIME", "BY", "ACTION", "TARGET", "CHANGE", "WHAT"], rows, total)?),
    }
}

fn row(record: &Record) -> [String; 6] {
    let about = &record.about;
    let change = about.approval.as_ref().map(ToString::to_string).or(about.session.as_ref().map(ToString::to_string));
    let command = about
        .command
        .iter()
        .filter(|_| !matches!(record.action, Action::Ended | Action::Ran))
        .map(|command| format!("`{command}`"));
    let what: Vec<_> = command
        .chain(record.outcome.map(|outcome| render::word(outcome) + ":"))
        .chain([record.detail.clone()])
        .collect();
    [
        render::clock(record.at, "%F %T"),
        record.by.clone(),
        render::word(record.action),
        render::word(&about.target),
        change.unwrap_or("-".into()),
        what.join(" "),
    ]
}
