//! Turns an action into the exact edit that an approver sees, with its check, its undo and its warnings.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    api::{AUTOSCALERS, Api, Failure},
    edit::{self, Mode, digest_of, value_at},
    json::Fields,
    preview,
    readiness::{self, LONGEST_HOLD},
    workload::{Workload, is_live, is_ready},
};
use crate::{
    alert::{Kind, Object},
    catalog::{
        Operation, Plan,
        operation::{Action, Content, Edit, Field},
    },
    period::Period,
    text,
};

const GITOPS_MARKS: [(&str, &str); 4] = [
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
];

/// An edit before the server has been asked about it.
struct Sketch {
    what: String,
    contents: Vec<(Vec<String>, Content)>,
    undo: Undo,
}

enum Undo {
    None,
    /// Put each value back; these words say so.
    Values(String),
    Template {
        what: String,
        revision: String,
    },
}

fn refuse<T>(why: String) -> Result<T, Failure> {
    Err(Failure::Refused(why))
}

fn path(keys: &[&str]) -> Vec<String> {
    keys.iter().map(ToString::to_string).collect()
}

/// What the playbook gave as its check is kept; the rest is derived.
pub async fn prepare(api: &Api<'_>, target: &Object, action: &Action, draft: &Plan) -> Result<Plan, Failure> {
    let derived = edit::retrying(async || {
        let workload = Workload::load(api, target).await?;
        let plan = match action {
            Action::DeletePod { pod } => eviction(api, target, &workload, pod.as_deref(), draft).await?,
            _ => edited(api, target, &workload, action, draft).await?,
        };
        Ok(outlasting_crashes(plan, &workload))
    });
    let derived = derived.await.map_err(edit::never_made)?;
    Ok(Plan { verify: draft.verify.clone().or(derived.verify), ..derived })
}

fn outlasting_crashes(mut plan: Plan, workload: &Workload) -> Plan {
    let Some(run) = readiness::time_to_crash(workload) else { return plan };
    if run >= LONGEST_HOLD {
        plan.warnings.push(format!(
            "It last ran for {} before it failed, which is longer than the check watches.",
            run.rounded()
        ));
    }
    Plan { least_hold: Period(run.0 * 2).min(LONGEST_HOLD), ..plan }
}

async fn eviction(
    api: &Api<'_>,
    target: &Object,
    workload: &Workload,
    pod: Option<&str>,
    draft: &Plan,
) -> Result<Plan, Failure> {
    if matches!(target.kind, Kind::Node | Kind::PersistentVolumeClaim) {
        return refuse(format!("the pods of {target} belong to their workloads, so its session removes none"));
    }
    let pod = workload.pod(pod, |_| true)?;
    edit::evict(api, pod.name(), pod.uid(), Mode::DryRun).await?;
    let comes_back = pod.controller().is_some();
    let verify = comes_back.then(|| Operation::Ready {
        object: target.clone(),
        without: Some(pod.uid().into()),
        edited: Vec::new(),
    });
    let warnings = Vec::from_iter((!comes_back).then(|| "Nothing manages this pod, so it will not come back.".into()));
    Ok(Plan {
        warnings,
        ..Plan::new(Operation::Evict { pod: pod.name().into(), uid: pod.uid().into() }, verify, None, draft.settle)
    })
}

async fn edited(
    api: &Api<'_>,
    target: &Object,
    workload: &Workload,
    action: &Action,
    draft: &Plan,
) -> Result<Plan, Failure> {
    let Sketch { what, mut contents, undo } = sketch(target, workload, action)?;
    let borrowed: Vec<_> = contents.iter().map(|(path, content)| (path.as_slice(), content)).collect();
    let (before, after) =
        (&workload.object, edit::write(api, target, &workload.object, &borrowed, Mode::DryRun).await?);
    let preview = preview::lines(&before["spec"], &after["spec"]);
    if preview.is_empty() {
        return refuse(format!("to {what} would change nothing"));
    }
    let new_template = before["spec"]["template"] != after["spec"]["template"];
    let by_hand = new_template
        && (before.text("/spec/updateStrategy/type") == "OnDelete"
            || before.number("/spec/updateStrategy/rollingUpdate/partition") > 0);
    let evicts_stuck_pods = new_template && !by_hand && before.text("/spec/podManagementPolicy") == "OrderedReady";
    // The pods come from the whole template, so the approval, the check and the undo are about all of it.
    let template = path(&["spec", "template"]);
    if new_template && contents.iter().all(|(path, _)| *path != template) {
        contents.push((template, Content::Kept));
    }
    let edit = |what: String, from: &Value, to: &Value, content: &dyn Fn(&[String], &Content) -> Content| {
        let field = |(path, forward): &(Vec<String>, Content)| Field {
            path: path.clone(),
            digest_before: digest_of(value_at(from, path)),
            content: if *forward == Content::Kept { Content::Kept } else { content(path, forward) },
            digest_after: digest_of(value_at(to, path)),
        };
        let what = if evicts_stuck_pods { format!("{what}, and evict its old pods that are not ready") } else { what };
        Edit {
            what,
            object: target.clone(),
            uid: before.uid().into(),
            fields: contents.iter().map(field).collect(),
            evicts_stuck_pods,
        }
    };
    let undo = match undo {
        Undo::None => None,
        Undo::Values(what) => {
            Some(edit(what, &after, before, &|path, _| Content::Value(value_at(before, path).clone())))
        }
        Undo::Template { what, revision } => {
            Some(edit(what, &after, before, &|_, _| Content::TemplateOf(revision.clone())))
        }
    };
    let (command, mut warnings) =
        (edit(what, before, &after, &|_, forward| forward.clone()), warnings(api, target, before, action).await?);
    // A workload with no pods, or a cordoned node, is ready in no sense that would show an alert fixed.
    let checkable = !by_hand && !matches!(action, Action::Cordon {} | Action::Scale { replicas: 0 });
    let verify =
        checkable.then(|| Operation::Ready { object: target.clone(), without: None, edited: command.fields.clone() });
    warnings.extend(
        by_hand.then(|| "Its update strategy leaves some pods as they are, until someone removes them.".into()),
    );
    if let Some(pod) = workload.pods.iter().find(|pod| evicts_stuck_pods && is_live(pod) && !is_ready(pod)) {
        let refusal = edit::evict(api, pod.name(), pod.uid(), Mode::DryRun).await.err();
        warnings
            .extend(refusal.map(|why| format!("pod/{} will hold this up until someone deletes it: {why}", pod.name())));
    }
    Ok(Plan {
        preview,
        warnings,
        ..Plan::new(Operation::Edit(command), verify, undo.map(Operation::Edit), draft.settle)
    })
}

fn sketch(target: &Object, workload: &Workload, action: &Action) -> Result<Sketch, Failure> {
    let object = &workload.object;
    let applies = match action {
        Action::Cordon {} | Action::Uncordon {} => target.kind == Kind::Node,
        Action::Scale { .. } => matches!(target.kind, Kind::Deployment | Kind::StatefulSet),
        _ => target.kind.has_rollouts(),
    };
    if !applies {
        return refuse(format!("that action is not for {target}, which is this session's target"));
    } else if object["spec"]["paused"] == true && !matches!(action, Action::Scale { .. }) {
        return refuse(format!("someone has paused the rollout of {target}"));
    }
    let value = |keys: &[&str], value: Value| (path(keys), Content::Value(value));
    let one = |what: String, content, undo| Ok(Sketch { what, contents: vec![content], undo });
    match action {
        Action::Restart {} => {
            let now = Timestamp::now().strftime("%FT%TZ").to_string();
            one(
                format!("restart {target}"),
                value(
                    &["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
                    now.into(),
                ),
                Undo::None,
            )
        }
        Action::Rollback { revision } => {
            let [current, earlier @ ..] = workload.revisions.as_slice() else {
                return refuse(format!("{target} has no revisions"));
            };
            let Some(back) = revision.map_or(workload.revisions.get(workload.last_good()), |number| {
                earlier.iter().find(|known| known.number == number)
            }) else {
                let numbers: Vec<_> = earlier.iter().map(|known| known.number.to_string()).collect();
                return refuse(format!("{target} has no such earlier revision; it has [{}]", numbers.join(", ")));
            };
            let undo = Undo::Template {
                what: format!("return {target} to what is now revision {}", current.number),
                revision: current.name.clone(),
            };
            let what = format!("roll back {target} from revision {} to {}", current.number, back.number);
            one(what, (path(&["spec", "template"]), Content::TemplateOf(back.name.clone())), undo)
        }
        Action::Scale { replicas } => {
            let now = object.number("/spec/replicas");
            one(
                format!("scale {target} from {now} to {replicas}"),
                value(&["spec", "replicas"], json!(replicas)),
                Undo::Values(format!("scale {target} back to {now}")),
            )
        }
        Action::SetImage { container, image } => {
            let (keys, spec) = container_path(object, container.as_deref())?;
            let undo = Undo::Values(format!("set the image back to {}", spec.text("/image")));
            one(
                format!("set the image of {} in {target} to {image}", spec.text("/name")),
                value(&[&keys[..], &["image"]].concat(), json!(image)),
                undo,
            )
        }
        Action::SetResources { container, memory_limit, cpu_limit, memory_request, cpu_request } => {
            let (keys, spec) = container_path(object, container.as_deref())?;
            let amounts = [
                ("limits", "memory", memory_limit),
                ("limits", "cpu", cpu_limit),
                ("requests", "memory", memory_request),
                ("requests", "cpu", cpu_request),
            ];
            let amounts: Vec<_> = amounts
                .into_iter()
                .filter_map(|(bound, resource, amount)| Some((bound, resource, amount.as_ref()?)))
                .collect();
            let in_words = |amount: &dyn Fn(&str, &str, &str) -> String| {
                let each = amounts.iter().map(|(bound, resource, new)| {
                    format!("{resource} {} {}", bound.trim_end_matches('s'), amount(bound, resource, new))
                });
                each.collect::<Vec<_>>().join(", ")
            };
            let before = in_words(&|bound, resource, _| {
                spec["resources"][bound].get(resource).map_or("none".into(), text::plain)
            });
            Ok(Sketch {
                what: format!(
                    "set the resources of {} in {target}: {}",
                    spec.text("/name"),
                    in_words(&|_, _, new| new.into())
                ),
                contents: amounts
                    .iter()
                    .map(|(bound, resource, new)| {
                        value(&[&keys[..], &["resources", bound, resource]].concat(), json!(new))
                    })
                    .collect(),
                undo: Undo::Values(format!("put back: {before}")),
            })
        }
        Action::Cordon {} => one(
            format!("cordon {target}"),
            value(&["spec", "unschedulable"], json!(true)),
            Undo::Values(format!("uncordon {target}")),
        ),
        Action::Uncordon {} => one(
            format!("uncordon {target}"),
            value(&["spec", "unschedulable"], Value::Null),
            Undo::Values(format!("cordon {target}")),
        ),
        Action::DeletePod { .. } => refuse("a pod is evicted, not edited".into()),
    }
}

/// Where a container is in a workload, and its spec. It must be named unless there is only one.
fn container_path<'o>(object: &'o Value, name: Option<&str>) -> Result<([&'o str; 5], &'o Value), Failure> {
    let lists =
        ["containers", "initContainers"].map(|list| (list, object.items(&format!("/spec/template/spec/{list}"))));
    let all = lists.into_iter().flat_map(|(list, specs)| specs.iter().map(move |spec| (list, spec)));
    let found = all.clone().find(|(_, spec)| name.map_or(lists[0].1.len() == 1, |name| spec["name"] == name));
    let advice = || text::suggest(name.unwrap_or_default(), all.map(|(_, spec)| spec.text("/name")));
    let (list, spec) =
        found.ok_or_else(|| Failure::Refused(format!("`container` must name one of its containers; {}", advice())))?;
    Ok((["spec", "template", "spec", list, spec.text("/name")], spec))
}

async fn warnings(api: &Api<'_>, target: &Object, object: &Value, action: &Action) -> Result<Vec<String>, Failure> {
    let mut warnings = Vec::new();
    let marked = |mark: &str| ["labels", "annotations"].iter().any(|map| object["metadata"][map][mark].is_string());
    let operator = object.controller().map(|owner| format!("{}/{}", owner.text("/kind"), owner.text("/name")));
    let manager = GITOPS_MARKS.iter().find(|(mark, _)| marked(mark)).map(|(_, name)| name.to_string()).or(operator);
    warnings.extend(
        manager
            .filter(|_| !matches!(action, Action::Restart {}))
            .map(|name| format!("{name} manages {target}, and may revert this. Change its source too.")),
    );
    if matches!(action, Action::Scale { .. }) {
        let scales_it = |scaler: &&Value| {
            scaler.text("/spec/scaleTargetRef/name") == target.name
                && scaler.text("/spec/scaleTargetRef/kind").eq_ignore_ascii_case(target.kind.as_str())
        };
        let warn = |scaler: &Value| {
            format!("The autoscaler {} sets the replicas of {target}, and will revert this.", scaler.name())
        };
        warnings.extend(api.list(AUTOSCALERS, &[]).await?.iter().filter(scales_it).map(warn));
    }
    Ok(warnings)
}
