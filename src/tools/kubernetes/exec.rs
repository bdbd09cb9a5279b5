//! `pod_execute`.

use k8s_openapi::api::core::v1::Pod;
use kube::{api::AttachParams, client::UpgradeConnectionError};
use serde_json::{Value, json};

use super::{
    api::{Api, Failure},
    json::Fields,
    read,
    workload::{Workload, containers, is_running, spec_of},
};
use crate::{
    alert::Object,
    catalog::operation::Exec,
    policy::{
        Level, Policy,
        shell::{self, Body},
    },
    session::Exit,
    tools::{Job, Purpose, capture::Capture, local::drain},
};

/// `exec` with its pod, container and uid filled in. Only the target's own pods can be entered.
pub async fn pin(
    api: &Api<'_>,
    target: &Object,
    exec: &Exec,
    policy: &Policy,
    purpose: Purpose,
) -> Result<Exec, Failure> {
    let workload = Workload::load(api, target).await?;
    let pod = workload.pod(exec.pod.as_deref(), |pod| containers(pod).any(is_running))?;
    if exec.uid.as_deref().is_some_and(|uid| uid != pod.uid()) {
        return Err(Failure::Refused(format!("pod/{} has been replaced by another of the same name", pod.name())));
    }
    let (container, status) = read::container(pod, exec.container.as_deref(), is_running)?;
    if !is_running(status) {
        return Err(Failure::Refused(format!(
            "the container {container} of pod/{} is not running; read its log instead",
            pod.name()
        )));
    }
    let spec = spec_of(pod, container);
    let verdict = policy.judge_beside(&exec.command, &secret_mounts(pod, spec), spec["workingDir"].as_str());
    if verdict.level > if purpose == Purpose::Read { Level::Allow } else { Level::Ask } {
        return Err(Failure::Refused(format!("this container mounts a Secret, and {}", verdict.reason)));
    }
    Ok(Exec {
        command: exec.command.clone(),
        pod: Some(pod.name().into()),
        container: Some(container.into()),
        uid: Some(pod.uid().into()),
    })
}

/// The policy already knows where a service account's token is.
fn secret_mounts(pod: &Value, container: &Value) -> Vec<String> {
    let is_secret = |volume: &&Value| {
        let projects_one = volume
            .items("/projected/sources")
            .iter()
            .any(|source| source["secret"].is_object() || source["serviceAccountToken"].is_object());
        volume["secret"].is_object()
            || volume["csi"].is_object()
            || (projects_one && !volume.text("/name").starts_with("kube-api-access-"))
    };
    let mounts = |volume: &Value| {
        container
            .items("/volumeMounts")
            .iter()
            .filter(|mount| mount["name"] == volume["name"])
            .map(|mount| mount.text("/mountPath").to_owned())
            .collect::<Vec<_>>()
    };
    pod.items("/spec/volumes").iter().filter(is_secret).flat_map(mounts).collect()
}

pub async fn run(
    api: &Api<'_>,
    exec: &Exec,
    job: &Job<'_>,
    [stdout, stderr]: [&mut Capture<'_>; 2],
) -> Result<Exit, Failure> {
    // Closing the connection does not end the process, so it is given its own deadline where the image allows.
    let (signal, seconds) = (if job.purpose == Purpose::Read { "KILL" } else { "TERM" }, job.timeout.0.as_secs() + 1);
    let wrapper = format!(
        r#"timeout -s {signal} 9 true 2>/dev/null && exec timeout -s {signal} {seconds} sh -c "$0"; exec sh -c "$0""#
    );
    let mut status =
        attempt(api, exec, vec!["sh".into(), "-c".into(), wrapper, exec.command.clone()], [stdout, stderr]).await?;
    if lacks_the_program(&status) {
        let words = plain_words(&exec.command).ok_or_else(|| {
            Failure::Refused("the image has no shell, so only one plain command can run in it".into())
        })?;
        let program = words[0].clone();
        status = attempt(api, exec, words, [stdout, stderr]).await?;
        if lacks_the_program(&status) {
            return Err(Failure::Refused(format!("the image has no program `{program}`, and no shell")));
        }
    }
    let code = status
        .items("/details/causes")
        .iter()
        .find(|cause| cause["reason"] == "ExitCode")
        .and_then(|cause| cause.text("/message").parse().ok());
    Ok(match (status.text("/status"), code) {
        ("Success", _) => Exit::Status(0),
        // When a container dies, all that runs in it is killed.
        (_, Some(137 | 143)) => Exit::Lost("the command was killed; its container may have died".into()),
        (_, Some(127)) => {
            stderr.push(b"(the image has no such program)\n");
            Exit::Status(127)
        }
        (_, Some(code)) => Exit::Status(code),
        (_, None) => Exit::Lost(
            format!("the connection to the pod ended with no exit status. {}", status.text("/message"))
                .trim_end()
                .into(),
        ),
    })
}

fn lacks_the_program(status: &Value) -> bool {
    let said = status.text("/message");
    said.contains("unable to start container process")
        && (said.contains("executable file not found") || said.contains("no such file"))
}

fn plain_words(command: &str) -> Option<Vec<String>> {
    match shell::parse(command).ok()?.0.as_slice() {
        [(_, shell::Command { negated: false, body: Body::Simple(words), redirects })] if redirects.is_empty() => {
            words.iter().map(|word| word.text().filter(|_| word.is_literal())).collect()
        }
        _ => None,
    }
}

/// The status that the server ends with; null if it sent none.
async fn attempt(
    api: &Api<'_>,
    exec: &Exec,
    words: Vec<String>,
    [stdout, stderr]: [&mut Capture<'_>; 2],
) -> Result<Value, Failure> {
    let pods = kube::Api::<Pod>::namespaced(api.client.clone(), api.namespace);
    let parameters = AttachParams { container: exec.container.clone(), ..AttachParams::default() };
    let opened = pods.exec(exec.pod.as_deref().unwrap_or_default(), words, &parameters).await;
    let mut process = opened.map_err(|error| match error {
        kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(status)) => Failure::Refused(format!(
            "{} answered {status}; the pod or its container may have just ended",
            api.cluster.name
        )),
        error => api.explain(&error, true),
    })?;
    // Its pipes are small, so both are drained at once.
    let status = process.take_status();
    tokio::join!(drain(process.stdout(), stdout), drain(process.stderr(), stderr));
    Ok(match status {
        Some(status) => json!(status.await),
        None => Value::Null,
    })
}
