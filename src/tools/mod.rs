//! Runs steps on hosts, in clusters and at the sources of evidence, with a deadline, through redaction, keeping a bounded part of the output.

pub mod alertmanager;
mod capture;
mod kubernetes;
mod local;
mod mcp;
mod probes;
mod ssh;
mod telemetry;

use std::time::{Duration, Instant};

pub use alertmanager::Alertmanager;
use jiff::Timestamp;
pub use kubernetes::{Clusters, PodChoice};
pub use mcp::Mcp;
pub use probes::ProbeRun;
pub use ssh::names_on_file;
pub use telemetry::{Loki, Prometheus};

use self::capture::Capture;
use crate::{
    alert::{HostName, Kind, Target},
    catalog::{Catalog, Config, NOWHERE, Operation, Place, Plan, Site, config::Host, operation::Query},
    output,
    period::Period,
    policy::Redactor,
    session::{Exit, Step},
    store::Output,
};

/// The same surroundings on every host: administrators' programs on the path, English messages, and no pager.
const PREAMBLE: &str =
    r#"export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin" LANG=C.UTF-8 LANGUAGE= PAGER=cat; unset LC_ALL;"#;
/// Of a step's output, in the journal and for the model.
pub const EXCERPT_BYTES: usize = 4500;
/// How long output may lag behind the exit. A daemon that the command started may hold the pipe open for ever.
const OUTPUT_LAG: Duration = Duration::from_millis(500);

/// How long a change that was asked to stop has, before it is killed.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Killed at its deadline, or when nobody waits for it any more.
    Read,
    /// Asked to stop at its deadline, so that it can tidy up.
    Change,
}

pub struct Job<'a> {
    pub operation: &'a Operation,
    pub purpose: Purpose,
    pub timeout: Period,
    pub watch: Watch,
}

/// Where a check stands in the life of its change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Before,
    Settling,
    PassedAt(Timestamp),
}

/// How far to go in finding a pod's workload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Thorough,
    /// A name that looks like a Deployment's pod is taken at its word.
    Hurried,
}

pub struct Ran {
    pub exit: Exit,
    pub output: Output,
    /// All of it, or else its digest; with stderr last.
    pub excerpt: String,
    pub elapsed: Duration,
}

pub struct Tools {
    pub prometheus: Option<Prometheus>,
    pub mcp: Mcp,
    loki: Option<Loki>,
    pub clusters: Clusters,
    ssh: ssh::Connections,
}

impl Ran {
    /// Without the output beyond its excerpt.
    pub fn as_step(&self, command: &str, redactor: &Redactor) -> Step {
        let (excerpt, millis) = (self.excerpt.clone(), self.elapsed.as_millis() as u64);
        Step { excerpt, millis, ..Step::without_result(redactor.redact(command), self.exit.clone()) }
    }

    pub fn not_at_all(exit: Exit) -> Self {
        Self { exit, output: Output::default(), excerpt: String::new(), elapsed: Duration::ZERO }
    }
}

impl Tools {
    pub fn new(config: &Config) -> Self {
        Self {
            prometheus: config.prometheus.clone().map(Prometheus::new),
            mcp: Mcp::new(&config.mcp),
            loki: config.loki.clone().map(Loki::new),
            clusters: Clusters::default(),
            ssh: ssh::Connections::default(),
        }
    }

    pub async fn run(&self, site: &Site<'_>, job: &Job<'_>) -> Ran {
        let (began, redactor) = (Instant::now(), site.redactor);
        let (mut stdout, mut stderr) = (Capture::new(redactor), Capture::new(redactor));
        let (script, captures) = (|| format!("{PREAMBLE} {}", job.operation), [&mut stdout, &mut stderr]);
        let mut exit = match (site.place, job.operation) {
            (_, Operation::Mcp(call)) => Box::pin(self.mcp.call(call, job, captures[0])).await,
            (_, Operation::Query(query)) => {
                match tokio::time::timeout(job.timeout.0, Box::pin(self.query(query))).await {
                    Ok(Ok(text)) => {
                        captures[0].push(text.as_bytes());
                        Exit::Status(0)
                    }
                    // As an exit status, a playbook would take the empty output for data.
                    Ok(Err(why)) => Exit::Refused(why),
                    Err(_) => Exit::TimedOut(job.timeout),
                }
            }
            (Place::Cluster(target, cluster), _) => {
                Box::pin(self.clusters.run(target, cluster, site.policy, job, captures)).await
            }
            (Place::Host(name, host @ Host { ssh: Some(ssh), .. }), Operation::Shell(_)) => {
                self.ssh.run(name, host, ssh, &script(), job, captures).await
            }
            (Place::Host(..), Operation::Shell(_)) => local::run(&script(), job, captures).await,
            (Place::Nowhere, _) => Exit::Refused(NOWHERE.into()),
            (Place::Host(..), _) => Exit::Refused("Kubernetes tools do not work on a host".into()),
        };
        let cut = !matches!(exit, Exit::Status(_));
        let ((stdout, of_stdout), (stderr, of_stderr)) = (stdout.finish(cut), stderr.finish(cut));
        let shares = output::share_out(&[stdout.len(), stderr.len()], EXCERPT_BYTES);
        let excerpts = [of_stdout.render(shares[0]), of_stderr.render(shares[1])];
        let (excerpt, output) = (excerpts.join("\n").trim_matches('\n').into(), Output { stdout, stderr });
        if let (Place::Host(name, host), Operation::Shell(command)) = (site.place, job.operation) {
            exit = sudo_refusal(name, host, command, job.purpose, &exit, &output).unwrap_or(exit);
        }
        Ran { exit: redacted(exit, redactor), output, excerpt, elapsed: began.elapsed() }
    }

    async fn query(&self, query: &Query) -> Result<String, String> {
        let prometheus = || self.prometheus.as_ref().ok_or("the config has no `prometheus`");
        let said_by = |server| move |why| format!("{server}: {why}");
        match query {
            Query::Metrics(query) => prometheus()?.show(query).await.map_err(said_by("Prometheus")),
            Query::MetricNames(list) => prometheus()?.list(list).await.map_err(said_by("Prometheus")),
            Query::Logs(query) => {
                self.loki.as_ref().ok_or("the config has no `loki`")?.show(query).await.map_err(said_by("Loki"))
            }
            Query::McpTool { tool } => self.mcp.describe(tool).await,
        }
    }

    /// The plan in the exact form that people approve. In a cluster, that takes a dry run.
    pub async fn prepare(&self, site: &Site<'_>, draft: &Plan) -> Result<Plan, String> {
        if let Operation::Mcp(call) = &draft.command {
            return self.mcp.has(call).await.map(|()| draft.clone()).map_err(|why| site.redactor.redact(&why).into());
        }
        let Place::Cluster(target, cluster) = site.place else { return Ok(draft.clone()) };
        let mut plan = self
            .clusters
            .prepare(target, cluster, site.policy, draft)
            .await
            .map_err(|failure| site.redactor.redact(&failure.to_string()).into_owned())?;
        plan.preview.iter_mut().chain(&mut plan.warnings).for_each(|line| site.redactor.redact_in_place(line));
        Ok(plan)
    }

    /// Whether a change could still be made as it was approved. The exit says why not.
    pub async fn rehearse(&self, site: &Site<'_>, operation: &Operation) -> Result<(), Exit> {
        let Place::Cluster(target, cluster) = site.place else { return Ok(()) };
        self.clusters
            .rehearse(target, cluster, site.policy, operation)
            .await
            .map_err(|exit| redacted(exit, site.redactor))
    }

    /// The target as sessions name it: a pod counts as its workload, and the only cluster goes unnamed.
    pub async fn session_target(&self, catalog: &Catalog, named: Target, lookup: Lookup) -> Target {
        let Ok(Site { place: Place::Cluster(object, cluster), .. }) = catalog.site(&named) else { return named };
        let owner = Target::Object(Box::pin(self.clusters.owner(object, cluster, lookup)).await);
        if catalog.config.clusters.len() == 1 && object.kind != Kind::Node { owner.without_cluster() } else { owner }
    }

    pub fn close_idle(&self) {
        self.ssh.close_idle();
    }
}

/// Its words can quote the server.
fn redacted(mut exit: Exit, redactor: &Redactor) -> Exit {
    if let Exit::Lost(text) | Exit::Unreachable(text) | Exit::Refused(text) | Exit::Signal(text) = &mut exit {
        redactor.redact_in_place(text);
    }
    exit
}

/// The line in which sudo refused.
fn words_of_sudo(output: &Output) -> Option<&str> {
    const SIGNS: [&str; 7] = [
        "a password is required",
        "a terminal is required",
        "is not in the sudoers",
        "is not allowed to",
        "sudo: not found",
        "sudo: command not found",
        "no new privileges",
    ];
    output.stderr.lines().find(|line| {
        (line.contains("sudo") || line.starts_with("Sorry, user")) && SIGNS.iter().any(|sign| line.contains(sign))
    })
}

fn sudo_refusal(
    name: &HostName,
    host: &Host,
    command: &str,
    purpose: Purpose,
    exit: &Exit,
    output: &Output,
) -> Option<Exit> {
    let said =
        words_of_sudo(output).filter(|_| command.starts_with("sudo ") && matches!(exit, Exit::Status(1 | 127)))?;
    let user = host.ssh.as_ref().map_or("stanch's user", |ssh| ssh::user(ssh, purpose));
    let advice = format!(
        "sudo on {name} refused ({said}). Give {user} a NOPASSWD line for this command in sudoers, or run it yourself."
    );
    // Of several commands, an earlier one may have been let through.
    let several = purpose == Purpose::Change && command.matches("sudo ").count() > 1;
    Some(if several { Exit::Lost(advice) } else { Exit::Refused(advice) })
        .filter(|_| several || output.stdout.is_empty())
}
