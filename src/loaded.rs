//! One loading of the config, with the clients that are made from it. A reload replaces it whole.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    alert::Target,
    catalog::{
        Catalog, Config, Settings,
        config::{DEFAULT_MODEL, Reader},
    },
    memory::Vector,
    metrics::Failure,
    model::{Embedder, Model},
    session::{self, Session, Start},
    store::memories::Memories,
    tools::{Alertmanager, Tools},
};

/// For the vector of one query.
const EMBEDDING_PATIENCE: Duration = Duration::from_secs(2);

pub struct Loaded {
    pub catalog: Arc<Catalog>,
    pub tools: Arc<Tools>,
    /// By the names that rules use.
    pub models: HashMap<String, Model>,
    pub embedder: Option<Embedder>,
    pub alertmanager: Option<Alertmanager>,
    /// The effects that run under it.
    pub work: TaskTracker,
}

impl Loaded {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let config = &catalog.config;
        Self {
            tools: Arc::new(Tools::new(config)),
            models: config
                .all_models()
                .map(|(name, model)| (name.into(), Model::new(name, model.clone(), config.limits.model_timeout)))
                .collect(),
            embedder: config.memory.embeddings.clone().filter(|_| config.memory.size > 0).map(Embedder::new),
            alertmanager: config.alertmanager.clone().map(Alertmanager::new),
            work: TaskTracker::new(),
            catalog,
        }
    }

    /// The name of the model that may work on this target, or why there is none.
    pub fn model_for<'a>(&self, target: &Target, settings: &'a Settings) -> Result<&'a str, &'static str> {
        let name = settings.model.as_deref().unwrap_or(DEFAULT_MODEL);
        if !self.models.contains_key(name) {
            Err("the config has no `model`")
        } else if self.catalog.withholds(target, Reader::Model) {
            Err("this target's output is kept from the model (`withhold`)")
        } else {
            Ok(name)
        }
    }

    /// How a session begins, under this config.
    pub fn start(&self, session: &Session) -> Start {
        let config = &self.catalog.config;
        let mut playbooks = session.cases.iter().map(|case| &case.opening.playbook);
        // With nothing to look at and no advice, a model could only guess.
        let has_work = session.leads()
            || !session::steps_for(&session.target, config, false).is_empty()
            || playbooks.any(|playbook| playbook.prompt.is_some() || playbook.runbook.is_some());
        Start {
            model: self.model_for(&session.target, &session.settings).ok().filter(|_| has_work).map(Into::into),
            prometheus_lag: config
                .prometheus
                .as_ref()
                .filter(|_| session.asked_by().is_none())
                .map(|prometheus| prometheus.lag),
            rounds: config.limits.rounds.get(),
            recalls: config.memory.size > 0 && !session.leads(),
        }
    }

    /// With the cosine from which it counts as close. If there is none to be had soon, the words alone must do.
    pub async fn vector_for(&self, words: &str, memories: &Memories) -> Option<(Vector, f32)> {
        let embedder = self.embedder.as_ref().filter(|embedder| memories.has_vectors_of(embedder.identity()))?;
        let vectors = tokio::time::timeout(EMBEDDING_PATIENCE, embedder.embed(&[words.into()])).await;
        let vector = vectors.ok().and_then(|vectors| vectors.ok()?.pop());
        if vector.is_none() {
            Failure::Memory.count();
        }
        Some((vector?, embedder.config.close))
    }

    /// Ends the programs that it started, once its work is done.
    pub async fn retire(&self) {
        self.work.close();
        self.work.wait().await;
        self.tools.mcp.retire().await;
    }
}

/// Whichever is in force. Each piece of work takes it once, and so sees one config throughout.
#[derive(Clone)]
pub struct InForce(pub watch::Receiver<Arc<Loaded>>);

impl InForce {
    pub fn get(&self) -> Arc<Loaded> {
        self.0.borrow().clone()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.borrow().catalog.clone()
    }

    /// Returns at the next reload.
    pub async fn reloaded(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Runs `serve` on one part of the config, and afresh whenever a reload changes that part. It never returns.
    pub async fn keep_serving<T: Clone + PartialEq, F: Future<Output = ()>>(
        mut self,
        part: fn(&Config) -> &T,
        serve: impl Fn(T) -> F,
    ) {
        loop {
            let served = part(&self.catalog().config).clone();
            let serving = async {
                serve(served.clone()).await;
                std::future::pending().await
            };
            let changed = async {
                while *part(&self.catalog().config) == served {
                    self.reloaded().await;
                }
            };
            tokio::select! {
                () = serving => {}
                () = changed => {}
            }
        }
    }
}
