//! A namespace of its own for each test, in the real cluster that `tests/run` starts with `tests/lab/cluster`.
//!
//! The one image is `localhost/busybox:1`, also tagged `:2`. Any other fails to pull. Services work by address:
//! there is no cluster DNS, metrics server or storage provisioner.
//!
//! A crashing pod reports `CrashLoopBackOff`, and has logs for `--previous`, only some 12 s into each back-off.
//! Changing an annotation of the pod makes the kubelet report it at once.

use std::fs;
use std::io::Write;
use std::iter::repeat_with;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::host::Output;
use super::wait::until;

const KUBECTL_DEADLINE: Duration = Duration::from_secs(120);

pub struct Namespace {
    pub name: String,
    dir: TempDir,
}

/// One request, as the API server's audit log has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// As RBAC names it, such as `list` or `patch`.
    pub verb: String,
    /// The path and the query.
    pub uri: String,
    /// As RBAC names it, such as `pods` or `pods/log`. Empty for a path like `/version`.
    pub resource: String,
    /// Empty for a request outside any namespace.
    pub namespace: String,
    /// The HTTP status, or 0 until the answer is logged.
    pub code: u16,
}

impl Namespace {
    pub async fn new() -> Self {
        let suffix: String = repeat_with(fastrand::lowercase).take(10).collect();
        let namespace = Self { name: format!("test-{suffix}"), dir: TempDir::with_prefix("stanch-cluster-").unwrap() };
        namespace.kubectl(&["create", "namespace", &namespace.name]).await;
        // No pod is admitted without the first, and none starts without the second.
        until("the namespace's default service account", async || {
            let found = namespace.try_kubectl(&["get", "serviceaccount/default", "configmap/kube-root-ca.crt"]).await;
            (found.status == 0).then_some(())
        })
        .await;
        namespace
    }

    /// Creates or updates objects, and does not wait for them to be ready.
    pub async fn apply(&self, yaml_or_json: &str) {
        let manifest = self.private_file(yaml_or_json);
        self.kubectl(&["apply", "--filename", manifest.to_str().unwrap()]).await;
    }

    /// One object, such as `deployment/web`, or a list, such as `pods`.
    pub async fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", object, "--output=json"]).await).unwrap()
    }

    /// Like [`Self::try_kubectl`], but panics if it fails. Returns the standard output.
    pub async fn kubectl(&self, args: &[&str]) -> String {
        let output = self.try_kubectl(args).await;
        assert_eq!(output.status, 0, "kubectl {args:?} failed: {output:?}");
        output.stdout
    }

    /// Runs kubectl as the administrator, in this namespace.
    pub async fn try_kubectl(&self, args: &[&str]) -> Output {
        let running = tokio::process::Command::from(self.command(args)).kill_on_drop(true).output();
        Output::within(KUBECTL_DEADLINE, &format!("kubectl {args:?}"), running).await
    }

    /// Runs a bash script on this machine, in which `kubectl` is the administrator's, in this namespace.
    pub async fn sh(&self, script: &str) -> Output {
        let kubectl = r#"kubectl() { "$KUBECTL" --namespace "$NAMESPACE" "$@"; }"#;
        let running = tokio::process::Command::new("bash")
            .args(["-c", &format!("{kubectl}\n{script}")])
            .env_clear()
            .envs([("KUBECTL", path_from("STANCH_TEST_KUBECTL")), ("KUBECONFIG", path_from("STANCH_TEST_KUBECONFIG"))])
            .envs([("NAMESPACE", self.name.as_str()), ("PATH", "/usr/bin")])
            .env("HOME", self.dir.path())
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        Output::within(KUBECTL_DEADLINE, &format!("`{script}`"), running).await
    }

    /// A kubeconfig whose one context, `lab`, holds only a token of that service account, which is made if need be.
    pub async fn service_account_kubeconfig(&self, account: &str) -> PathBuf {
        let made = self.try_kubectl(&["create", "serviceaccount", account]).await;
        assert!(made.status == 0 || made.stderr.contains("already exists"), "{account} was not made: {made:?}");
        let token = self.kubectl(&["create", "token", account]).await;
        let token = token.trim();

        let view = self.kubectl(&["config", "view", "--minify", "--flatten", "--output=json"]).await;
        let administrator: Value = serde_json::from_str(&view).unwrap();
        let cluster = &administrator["clusters"][0]["cluster"];
        let (server, authority) = (text(&cluster["server"]), text(&cluster["certificate-authority-data"]));
        self.private_file(&format!(
            "\
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: {server}
    certificate-authority-data: {authority}
users:
- name: {account}
  user:
    token: {token}
contexts:
- name: lab
  context:
    cluster: lab
    user: {account}
"
        ))
    }

    /// Every request that this namespace's service account has made, to any namespace, in the order of arrival.
    pub fn calls_by(&self, account: &str) -> Vec<Call> {
        let user = format!("system:serviceaccount:{}:{account}", self.name);
        let log = fs::read(path_from("STANCH_TEST_AUDIT_LOG")).expect("the audit log can be read");

        // A request is logged at each of its stages, and the last knows the most.
        let mut calls = IndexMap::new();
        for line in String::from_utf8_lossy(&log).split_inclusive('\n') {
            // The last line may be half written.
            if !line.ends_with('\n') || !line.contains(&user) {
                continue;
            }
            let event: Value = serde_json::from_str(line).unwrap();
            if event["user"]["username"] == user {
                calls.insert(text(&event["auditID"]), Call::from_event(&event));
            }
        }
        calls.into_values().collect()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(path_from("STANCH_TEST_KUBECTL"));
        command
            .args(["--namespace", &self.name])
            .args(args)
            .env_clear()
            .env("KUBECONFIG", path_from("STANCH_TEST_KUBECONFIG"))
            .env("HOME", self.dir.path())
            .stdin(Stdio::null());
        command
    }

    /// A new file that only its owner can read, and that goes with the namespace.
    fn private_file(&self, content: &str) -> PathBuf {
        let (mut file, path) = NamedTempFile::new_in(&self.dir).unwrap().keep().unwrap();
        file.write_all(content.as_bytes()).unwrap();
        path
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // With no cluster named there is nothing to delete, and a second panic would abort every test.
        if ["STANCH_TEST_KUBECTL", "STANCH_TEST_KUBECONFIG"].iter().all(|name| std::env::var_os(name).is_some()) {
            self.command(&["delete", "namespace", &self.name, "--wait=false", "--request-timeout=10s"]).output().ok();
        }
    }
}

impl Call {
    fn from_event(event: &Value) -> Self {
        let object = &event["objectRef"];
        let mut resource = text(&object["resource"]);
        if let Some(subresource) = object["subresource"].as_str() {
            resource = format!("{resource}/{subresource}");
        }
        Self {
            verb: text(&event["verb"]),
            uri: text(&event["requestURI"]),
            resource,
            namespace: text(&object["namespace"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or(0).try_into().unwrap(),
        }
    }
}

fn path_from(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run ./tests/run")).into()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
