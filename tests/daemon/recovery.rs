//! Stops the engine dead at every event of a session's journal, and starts it again on the same store.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use serde_json::json;
use stanch::{
    alert::payload,
    catalog::Catalog,
    engine::Engine,
    intake::Source,
    session::{Decision, Outcome, Session},
    store::{Entry, Expect, Log, Page, Result, Sequence, SledStore, Store, index},
};
use tokio::{runtime::Runtime, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::{
    fixture::{CHECK, FIX, alert, broken_with},
    model::{change, read, report},
    support::{
        daemon::Stanch,
        model::{Reply, ScriptedModel},
        wait::until,
    },
};

/// From a chosen append on, no write ever returns, as for a process that was killed.
struct Doomed {
    store: SledStore,
    appends_left: AtomicUsize,
    /// Whether the fatal append reaches the disk.
    lands: bool,
    dying: CancellationToken,
    dead: CancellationToken,
}

impl Doomed {
    async fn alive(&self) {
        if self.dying.is_cancelled() {
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Store for Doomed {
    async fn append(&self, log: Log, journal: &str, expect: Expect, data: Vec<u8>) -> Result<Sequence> {
        self.alive().await;
        if log != Log::Sessions || self.appends_left.fetch_sub(1, Ordering::SeqCst) != 0 {
            return self.store.append(log, journal, expect, data).await;
        }
        self.dying.cancel();
        if self.lands {
            let _ = self.store.append(log, journal, expect, data).await;
        }
        self.dead.cancel();
        std::future::pending().await
    }
    async fn read_journal(&self, log: Log, journal: &str, after: Sequence) -> Result<Vec<Entry>> {
        self.store.read_journal(log, journal, after).await
    }
    async fn read_log(&self, log: Log, after: Sequence, limit: usize) -> Result<Vec<Entry>> {
        self.store.read_log(log, after, limit).await
    }
    async fn trim(&self, log: Log, through: Sequence) -> Result<()> {
        self.alive().await;
        self.store.trim(log, through).await
    }
    async fn delete_journal(&self, log: Log, journal: &str, expect: Expect) -> Result<()> {
        self.store.delete_journal(log, journal, expect).await
    }
    fn head(&self, log: Log) -> watch::Receiver<Sequence> {
        self.store.head(log)
    }
    async fn get(&self, table: &'static str, key: &str) -> Result<Option<Entry>> {
        self.store.get(table, key).await
    }
    async fn set(&self, table: &'static str, key: &str, expect: Expect, data: Option<Vec<u8>>) -> Result<Sequence> {
        self.alive().await;
        self.store.set(table, key, expect, data).await
    }
    async fn list(&self, table: &'static str, page: &Page) -> Result<Vec<Entry>> {
        self.store.list(table, page).await
    }
    async fn count(&self, table: &'static str) -> Result<u64> {
        self.store.count(table).await
    }
}

/// Runs until the one session is done, approving all that it asks; `None` if it died first.
fn one_life(stanch: &Stanch, appends: usize, lands: bool, send_alert: bool) -> Option<Arc<Session>> {
    let runtime = Runtime::new().unwrap();
    let session = runtime.block_on(async {
        // A child that is being forked holds a copy of the last life's lock for a moment.
        let store = until("the store", async || SledStore::open(&stanch.path("data")).ok()).await;
        let dead = CancellationToken::new();
        let store = Arc::new(Doomed {
            store,
            appends_left: appends.into(),
            lands,
            dying: CancellationToken::new(),
            dead: dead.clone(),
        });
        let catalog = Arc::new(Catalog::load(&stanch.path("stanch.yaml")).unwrap());
        let engine = Engine::start(catalog, store.clone()).await.unwrap();
        if send_alert {
            engine
                .inbox
                .accept(
                    Source::Webhook,
                    payload::parse(
                        json!({"alerts": [{"labels": alert()}]}).to_string().as_bytes(),
                        jiff::Timestamp::now(),
                    )
                    .unwrap(),
                )
                .await
                .unwrap();
        }
        dead.run_until_cancelled(until("the session to end", async || {
            let page = Page { limit: 9, ..Page::default() };
            let summaries = index::list(&*store, &Default::default(), None, &page).await.unwrap().items;
            assert!(summaries.len() <= 1, "one alert opened two sessions");
            let session = engine.sessions.load(&summaries.first()?.1.id).await.unwrap()?;
            if let Some(change) = session.pending_approval() {
                engine.decide(&session.approval_id(change), "alice", Decision::Approve).await.unwrap();
            }
            session.end.map(|_| session)
        }))
        .await
    });
    runtime.shutdown_timeout(Duration::from_secs(10));
    session
}

fn crash_at_every_event(lands: bool) {
    let servers = Runtime::new().unwrap();
    let mut outcomes = Vec::new();
    for appends in 0.. {
        // The remedy does not help and is undone; the model's own change then works.
        let remedy = json!({"run": "echo remedy >> $WORK/runs", "undo": "echo undo >> $WORK/runs", "settle": "0s"});
        let mut stanch = broken_with(remedy, json!({}));
        let turns = vec![
            read("uptime"),
            Reply::call("run_remedy", json!({"name": "mend", "reason": "Try the remedy."})),
            change(&stanch.expand(FIX), &stanch.expand(CHECK)),
            report("The file was stale."),
        ];
        let model = servers.block_on(ScriptedModel::turns(turns));
        stanch.use_model(&model);
        stanch.write_config();

        let survivor = one_life(&stanch, appends, lands, true);
        let session = survivor.clone().or_else(|| one_life(&stanch, usize::MAX, lands, false)).unwrap();
        let (ran, all) = (stanch.read("work/runs"), "remedy\nundo\nran\n");
        assert!(all.starts_with(&ran), "after {appends} events, these ran:\n{ran}");
        assert_eq!(model.refusals(), Vec::<String>::new());
        match session.outcome().unwrap() {
            Outcome::Fixed => assert_eq!(ran, all),
            _ => assert!(
                session.changes.last().unwrap().ending().unwrap().halts(),
                "after {appends} events: {session:#?}"
            ),
        }
        outcomes.push(session.outcome().unwrap());
        if survivor.is_some() {
            break;
        }
    }
    // Only a crash between an intent and its result leaves anything unknown: two changes and one undo.
    assert_eq!(outcomes.iter().filter(|outcome| **outcome != Outcome::Fixed).count(), 3, "{outcomes:?}");
    assert!(outcomes.len() > 20);
}

#[test]
fn a_crash_just_after_any_event_runs_no_change_twice() {
    crash_at_every_event(true);
}

#[test]
fn a_crash_just_before_any_event_runs_no_change_twice() {
    crash_at_every_event(false);
}
