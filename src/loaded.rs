//! One loading of the config, with the clients that are made from it. A reload replaces it whole.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    catalog::{Catalog, Config},
    model::Model,
    tools::{Alertmanager, Tools},
};

pub struct Loaded {
    pub catalog: Arc<Catalog>,
    pub tools: Arc<Tools>,
    /// By the names that rules use.
    pub models: HashMap<String, Model>,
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
            alertmanager: config.alertmanager.clone().map(Alertmanager::new),
            work: TaskTracker::new(),
            catalog,
        }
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
