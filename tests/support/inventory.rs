//! Daemons whose inventory is a part of the lab.

use std::fs;

use serde_json::json;
use tokio::sync::OnceCell;

use super::{cluster::Namespace, daemon::Stanch, host::LabHost};

pub fn on_host(host: &LabHost, user: &str) -> Stanch {
    let mut stanch = Stanch::new();
    let ssh = json!({"user": user, "port": host.ssh_port, "key": {"file": host.key_file()}, "known_hosts": host.known_hosts_file()});
    stanch.config["hosts"] = json!([{"match": ["127.0.0.1", "localhost"], "ssh": ssh, "sudo": true}]);
    stanch
}

/// It signs in as an account that has only these of the roles in `deploy/`.
pub async fn in_namespace(namespace: &Namespace, roles: &[&str]) -> Stanch {
    static ROLES: OnceCell<String> = OnceCell::const_new();
    let apply = ["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/kubernetes")];
    ROLES.get_or_init(|| namespace.kubectl(&apply)).await;
    let mut stanch = Stanch::new();
    fs::copy(namespace.service_account_kubeconfig("stanch").await, stanch.path("kubeconfig")).unwrap();
    stanch.config["clusters"] =
        json!([{"name": "prod", "kubeconfig": "kubeconfig", "namespaces": [namespace.name], "settle": "50s"}]);
    for role in roles {
        bind(namespace, role).await;
    }
    stanch
}

pub async fn bind(namespace: &Namespace, role: &str) {
    let (kind, name) = (if role.ends_with("nodes") { "clusterrolebinding" } else { "rolebinding" }, &namespace.name);
    let (role_flag, account) = (format!("--clusterrole={role}"), format!("--serviceaccount={name}:stanch"));
    namespace.kubectl(&["create", kind, &format!("{name}-{role}"), &role_flag, &account]).await;
}
