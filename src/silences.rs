//! Whether an alert is silenced or inhibited: in Alertmanager, or by a silence that stanch keeps for want of one.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    alert::{Alert, Fingerprint, Reason, ReasonKind},
    loaded::Loaded,
    metrics::Failure,
    session::SessionId,
    store::{Result, Store, Table},
    text,
    tools::alertmanager::{Alertmanager, Silence, Suppression},
};

/// By fingerprint.
pub const OWN_SILENCES: Table<OwnSilence> = Table::new("silence");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnSilence {
    pub by: String,
    pub until: Timestamp,
    pub session: SessionId,
}

/// Questions about any number of alerts at one moment. Alertmanager is asked each thing once.
pub struct Inquiry<'a> {
    loaded: &'a Loaded,
    store: &'a dyn Store,
    silences: Option<Vec<Silence>>,
    /// By alert name.
    suppressed: HashMap<String, HashMap<Fingerprint, Suppression>>,
    /// Each name costs a request. Once they have taken this long, only the silences that are already known count.
    pub budget: Duration,
    /// Off once it has failed.
    pub asks_alertmanager: bool,
    /// Why it could not be asked.
    pub failure: Option<String>,
}

impl<'a> Inquiry<'a> {
    pub fn new(loaded: &'a Loaded, store: &'a dyn Store) -> Self {
        Self {
            loaded,
            store,
            silences: None,
            suppressed: HashMap::new(),
            budget: Duration::MAX,
            asks_alertmanager: true,
            failure: None,
        }
    }

    /// `None` is also the answer when Alertmanager gives none; `failure` tells the two apart.
    pub async fn muted(&mut self, alert: &Alert) -> Result<Option<Reason>> {
        let own = OWN_SILENCES.get(self.store, alert.fingerprint.as_str()).await?;
        if let Some(OwnSilence { by, until, .. }) = own.filter(|own| Timestamp::now() < own.until) {
            let words = format!("{by} silenced the alert until {}", text::utc(until));
            return Ok(Some(Reason { until: Some(until), ..ReasonKind::Silenced.because(words) }));
        }
        let Some(alertmanager) = self.loaded.alertmanager.as_ref().filter(|_| self.asks_alertmanager) else {
            return Ok(None);
        };
        let redactor = &self.loaded.catalog.redactor;
        Ok(match self.ask(alertmanager, alert).await {
            Ok(words) => words.map(|words| ReasonKind::Silenced.because(text::clip(&redactor.redact(&words), 300))),
            Err(why) => {
                let failure = format!("Alertmanager could not be asked about silences ({})", redactor.redact(&why));
                tracing::warn!("{}", text::visible(&failure));
                Failure::Alertmanager.count();
                (self.failure, self.asks_alertmanager) = (Some(failure), false);
                None
            }
        })
    }

    /// Its silences are matched here too, since it may never have been sent this alert, or have just restarted.
    async fn ask(&mut self, alertmanager: &Alertmanager, alert: &Alert) -> Result<Option<String>, String> {
        let name = alert.labels.get("alertname").map_or("", String::as_str);
        let silences = match &mut self.silences {
            Some(silences) => silences,
            unasked => unasked.insert(alertmanager.silences().await?),
        };
        let words = |silence: &Silence| {
            format!("{} silenced the alert in Alertmanager until {}", silence.by, text::utc(silence.until))
        };
        if let Some(silence) = silences.iter().find(|silence| silence.covers(&alert.labels)) {
            return Ok(Some(words(silence)));
        } else if !self.suppressed.contains_key(name) {
            if self.budget.is_zero() {
                return Ok(None);
            }
            let began = Instant::now();
            self.suppressed.insert(name.into(), alertmanager.suppressed(name).await?);
            self.budget = self.budget.saturating_sub(began.elapsed());
        }
        let Some(Suppression { silenced_by, inhibited_by }) = self.suppressed[name].get(&alert.fingerprint) else {
            return Ok(None);
        };
        let silenced = silenced_by.iter().flatten().next().map(|id| {
            silences
                .iter()
                .find(|silence| silence.id == *id)
                .map_or_else(|| "the alert is silenced in Alertmanager".into(), words)
        });
        Ok(silenced.or(inhibited_by
            .iter()
            .flatten()
            .next()
            .map(|_| "another alert inhibits the alert in Alertmanager".into())))
    }
}
