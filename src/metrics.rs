//! What `/metrics` shows. Every label's values are fixed in the source, so no alert can add a series.

use std::sync::{LazyLock, atomic::AtomicU64};

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

use crate::{
    alert::ReasonKind,
    session::{Outcome, State},
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub received: By<Counter>,
    pub refused: By<Counter>,
    pub truncated: Counter,
    pub routed: By<Counter>,
    pub expired: Counter,
    pub commit_seconds: Histogram,
    pub backlog: Gauge,
    pub held: Gauge,
    pub open_sessions: By<Gauge>,
    pub queue_seconds: Histogram,
    pub finished: By<Counter>,
    pub pending_approvals: Gauge,
    pub decisions: By<Counter>,
    pub changes: Counter,
    pub tokens: Counter,
    pub cost: Counter<f64, AtomicU64>,
    pub tokens_today: Gauge,
    pub token_budget: Gauge,
    pub health_checks: By<Counter>,
    pub pruned: By<Counter>,
    pub store_up: Gauge,
    pub nats_up: Gauge,
    pub reload_ok: Gauge,
    failures: By<Counter>,
    registry: Registry,
}

/// The part that failed.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Store,
    Nats,
    Alertmanager,
    Target,
    Model,
    Chat,
    Change,
    Effect,
    Memory,
}

impl Failure {
    const NAMES: [&str; 9] = ["store", "nats", "alertmanager", "target", "model", "chat", "change", "effect", "memory"];

    pub fn count(self) {
        METRICS.failures.count(Self::NAMES[self as usize]);
    }
}

/// A metric with one label.
pub struct By<M> {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], M>,
}

impl<M: Clone + Default> By<M> {
    pub fn of(&self, value: &'static str) -> M {
        self.family.get_or_create(&[(self.label, value)]).clone()
    }
}

impl By<Counter> {
    pub fn count(&self, value: &'static str) {
        self.of(value).inc();
    }
}

struct Builder(Registry);

impl Builder {
    fn add<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }

    fn plain<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M {
        self.add(name, help, M::default())
    }

    /// `values` start at zero, since Prometheus misses the first rise of a series that it has not seen.
    fn by<M: Clone + Default>(&mut self, name: &str, help: &str, label: &'static str, values: &[&'static str]) -> By<M>
    where
        Family<[(&'static str, &'static str); 1], M>: Metric,
    {
        let by = By { label, family: self.add(name, help, Family::default()) };
        values.iter().for_each(|value| drop(by.of(value)));
        by
    }
}

impl Metrics {
    fn new() -> Self {
        let fates = [&["session"][..], &ReasonKind::ALL.map(ReasonKind::as_str)].concat();
        let mut new = Builder(Registry::with_prefix("stanch"));
        Self {
            received: new.by(
                "alerts_received",
                "Alerts stored, re-sends included",
                "source",
                &["webhook", "push", "nats", "schedule"],
            ),
            refused: new.by(
                "intake_refused",
                "Requests to the intake that were refused",
                "cause",
                &["unauthorized", "invalid", "unavailable"],
            ),
            truncated: new.plain("alerts_truncated", "Alerts that a sender left out of its notifications"),
            routed: new.by("alerts_routed", "New alerts, by whether they got a session or why not", "fate", &fates),
            expired: new.plain("alerts_expired", "Alerts that were neither sent again nor resolved"),
            commit_seconds: new.add(
                "intake_commit_seconds",
                "Time to get a delivery on disk",
                Histogram::new([0.001, 0.005, 0.025, 0.1, 0.5, 2.5]),
            ),
            backlog: new.plain("inbox_backlog", "Deliveries that wait to be routed"),
            held: new.plain("alerts_held", "Alerts that a storm holds back"),
            open_sessions: new.by(
                "sessions_open",
                "Sessions that have not ended",
                "state",
                &State::OPEN.map(State::as_str),
            ),
            queue_seconds: new.add(
                "queue_wait_seconds",
                "Time that sessions spent queued",
                Histogram::new([0.1, 1.0, 10.0, 60.0, 600.0]),
            ),
            finished: new.by("sessions_finished", "Sessions that ended", "outcome", &Outcome::ALL.map(Outcome::as_str)),
            pending_approvals: new.plain("approvals_pending", "Changes that wait for a person"),
            decisions: new.by(
                "approvals",
                "Decisions on changes, and expiries",
                "decision",
                &["approved", "rejected", "expired"],
            ),
            changes: new.plain("changes", "Changes and undos that were started"),
            tokens: new.plain("model_tokens", "Tokens that the model used"),
            cost: new.plain("model_cost", "What those cost, where prices are configured"),
            tokens_today: new.plain("model_tokens_today", "Tokens used since midnight UTC"),
            token_budget: new.plain("model_tokens_per_day", "The limit on those"),
            health_checks: new.by(
                "health_checks",
                "Scheduled checks of one target",
                "result",
                &["healthy", "finding", "failed"],
            ),
            pruned: new.by("pruned", "Old records that were deleted", "kind", &["session", "alert"]),
            store_up: new.plain("store_up", "Whether the store works"),
            nats_up: new.plain("nats_up", "Whether NATS is being read, or is not configured"),
            reload_ok: new
                .plain("config_last_reload_successful", "Whether the files on disk were taken at the last reload"),
            failures: new.by("failures", "Failures, by the part that failed", "part", &Failure::NAMES),
            registry: new.0,
        }
    }

    /// In the OpenMetrics format.
    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
