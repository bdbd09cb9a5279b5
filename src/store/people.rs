//! Who has been under `people`, so that listing someone again does not bring their old tokens back.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Result, Store, Table};
use crate::catalog::Config;

const PEOPLE: Table<Listing> = Table::new("person");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Listing {
    is_listed: bool,
    removed_at: Option<Timestamp>,
}

/// For each config that comes into force.
pub async fn note(store: &dyn Store, config: &Config) -> Result<()> {
    let mut known: BTreeMap<_, _> = PEOPLE.all(store).await?.into_iter().collect();
    config.people.keys().for_each(|name| _ = known.entry(name.clone()).or_default());
    let changed = known.iter().filter(|(name, listing)| listing.is_listed != config.people.contains_key(*name));
    let writes = changed.map(|(name, before)| async move {
        let removed_at = before.is_listed.then(Timestamp::now).or(before.removed_at);
        PEOPLE.put(store, name, &Listing { is_listed: !before.is_listed, removed_at }).await
    });
    try_join_all(writes.collect::<Vec<_>>()).await.map(drop)
}

pub async fn was_removed_since(store: &dyn Store, name: &str, since: Timestamp) -> Result<bool> {
    Ok(PEOPLE.get(store, name).await?.and_then(|listing| listing.removed_at).is_some_and(|at| at >= since))
}
