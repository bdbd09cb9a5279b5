//! `stanch silence`

use serde_json::Value;

use super::{
    Global,
    client::{Access, Client},
    render,
};
use crate::{
    period::Period,
    session::{IdPrefix, Silence},
    text,
    web::api::noise::SilenceRequest,
};

#[derive(clap::Args)]
pub struct Args {
    /// The session whose alerts to silence
    id: IdPrefix,
    /// For how long [default: `silence_for` in the config]
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Period>,
    /// End the silence instead, if stanch keeps it and not Alertmanager
    #[arg(long, conflicts_with = "length")]
    lift: bool,
    #[command(flatten)]
    access: Access,
}

pub async fn run(global: &Global, Args { id, length, lift, access }: &Args) -> anyhow::Result<()> {
    let client = Client::connect(global, access)?;
    let id = client.session_id(id).await?;
    if *lift {
        let answer: Value = client.post(&format!("api/sessions/{id}/unsilence"), &()).await?;
        return if access.json { render::json(&answer) } else { Ok(render::say("The silence is lifted.")?) };
    }
    let silence: Silence =
        client.post(&format!("api/sessions/{id}/silence"), &SilenceRequest { length: *length }).await?;
    if access.json {
        return render::json(&silence);
    }
    Ok(render::say(text::visible(&format!("The alerts of {id} are silenced {silence}.")))?)
}
