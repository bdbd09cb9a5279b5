//! Runs commands over SSH, on one checked and reused connection per host and account.

mod command;
mod connect;
mod failure;
mod hop;
mod known_hosts;
mod link;
mod sign_in;
mod validity;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

pub use hop::user;
use tokio::time::{Instant, timeout};

pub use known_hosts::names_on_file;

use self::{
    hop::Route,
    link::{CHANNELS_PER_HOST, Link},
};
use super::{Job, capture::Capture};
use crate::{
    alert::HostName,
    catalog::config::{Host, Ssh},
    session::Exit,
};

/// For each of reaching a port, exchanging keys and signing in.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For one answer on a connection that is open.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// Each link, and when it was last used. Entries share one only if they would connect and sign in alike.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<Route, (Arc<Link>, Instant)>>);

impl Connections {
    pub async fn run(
        &self,
        name: &HostName,
        host: &Host,
        ssh: &Ssh,
        script: &str,
        job: &Job<'_>,
        captures: [&mut Capture<'_>; 2],
    ) -> Exit {
        let (link, asked) = match Route::new(name, host, ssh, job.purpose) {
            Ok(route) => (self.link(route), Instant::now()),
            Err(advice) => return Exit::Unreachable(advice),
        };
        let Ok(_permit) = timeout(job.timeout.0, link.channels.acquire()).await else {
            return Exit::Unreachable(format!(
                "{name} is still busy with {CHANNELS_PER_HOST} earlier commands after {}.",
                job.timeout
            ));
        };
        match link.open_session(asked, job.timeout.0).await {
            Ok(channel) => command::run(channel, script, job, captures).await,
            Err(advice) => Exit::Unreachable(advice),
        }
    }

    fn link(&self, route: Route) -> Arc<Link> {
        let jump = route.jump.clone().map(|jump| self.link(Route { end: jump, jump: None }));
        let mut links = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (link, last_used) = links
            .entry(route)
            .or_insert_with_key(|route| (Arc::new(Link::new(route.end.clone(), jump)), Instant::now()));
        *last_used = Instant::now();
        link.clone()
    }

    /// A jump host's link is in use while that of any host behind it exists.
    pub fn close_idle(&self) {
        let mut links = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        links.retain(|_, (link, last_used)| Arc::strong_count(link) > 1 || last_used.elapsed() < IDLE_TIMEOUT);
    }
}
