//! New task: pick a host or a pod, and say what to do.

use axum::response::Response;
use maud::{Markup, html};

use super::{View, Visit};
use crate::{
    catalog::{Role, config::DEFAULT_MODEL},
    engine::MAX_WORDS,
    web::{
        ApiError,
        api::inventory::{self, Inventory},
    },
};

pub async fn page(visit: Visit) -> Response {
    let view = async {
        let (app, person) = visit.asks();
        if person.role < Role::Operator {
            return Err(ApiError::forbidden("A viewer reads. Starting a task needs the role operator."));
        }
        let (inventory, config) = (inventory::list(app, person).await?.0, &visit.person.catalog.config);
        let has_model =
            config.model_named(config.defaults.settings(config).model.as_deref().unwrap_or(DEFAULT_MODEL)).is_some();
        let has_hosts = !inventory.hosts.is_empty() || !inventory.patterns.is_empty() || visit.person.is_confined();
        let content = html! {
            div.narrow {
                div.heading { h1 { "New task" } }
                @if !has_model {
                    p.card { "A task needs a model. Add " code { "model" } " to the config, and send the daemon a SIGHUP. Alerts are diagnosed without one." }
                } @else if !has_hosts && inventory.clusters.is_empty() {
                    p.card { "There is nothing to work on. List your " code { "hosts" } " or " code { "clusters" } " in the config." }
                } @else {
                    (form(&inventory, has_hosts))
                }
            }
        };
        Ok(View { title: "New task".into(), content })
    };
    visit.show(view).await
}

fn form(Inventory { hosts, patterns, clusters }: &Inventory, has_hosts: bool) -> Markup {
    let only_host = hosts.first().filter(|_| hosts.len() == 1 && patterns.is_empty());
    html! {
        form.card #task {
            div.switch role="radiogroup" aria-label="Where" {
                label { input type="radio" name="mode" value="host" checked[has_hosts] disabled[!has_hosts]; "Host" }
                label { input type="radio" name="mode" value="kubernetes" checked[!has_hosts] disabled[clusters.is_empty()]; "Kubernetes" }
            }
            fieldset #on-host {
                label { "Host" input name="host" list="hosts" value=[only_host] required autofocus[only_host.is_none() && has_hosts] autocomplete="off" autocapitalize="none" spellcheck="false"; }
                datalist #hosts { @for host in hosts { option value=(host) {} } }
                @if !patterns.is_empty() { p.dim { "Or any that fits " code { (patterns[..patterns.len().min(8)].join(", ")) } } }
            }
            fieldset.pair #in-cluster hidden disabled {
                label { "Cluster" select name="cluster" {
                    @for cluster in clusters { option value=(cluster.name) data-namespaces=(cluster.namespaces.join(" ")) { (cluster.name) } }
                } }
                label { "Namespace" select name="namespace" required {} }
                label { "Pod" select name="pod" required {} }
                label { "Container" select name="container" required {} }
            }
            label { "Task" textarea name="query" rows="4" required autofocus maxlength=(MAX_WORDS) placeholder="Why is it slow? What fills /var?" {} }
            label.tick { input type="checkbox" name="plan" value="stepwise"; "Plan it first, and wait after each step" }
            div.buttons {
                button.primary title="Ctrl+Enter" { "Start" }
                span.dim { "Reads run at once. A change waits for approval." }
            }
            output {}
        }
    }
}
