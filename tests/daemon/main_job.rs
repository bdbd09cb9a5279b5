//! The whole job: a real fault, real Prometheus, Alertmanager, sshd and systemd, a scripted model and a fake Slack.

use serde_json::json;

use crate::{
    fixture::{assert_says, card_saying, thread_saying},
    support::{
        daemon::{ALICE, BOB, Stanch, WEBHOOK_TOKEN},
        host::LabHost,
        inventory::on_host,
        model::{Reply, ScriptedModel},
        monitoring::{Alertmanager, Prometheus},
        slack::FakeSlack,
        wait::until,
    },
};

const UNIT: &str = "[Unit]\nDefaultDependencies=no\nAfter=systemd-journald.socket\n[Service]\n\
    ExecStart=/bin/sh -c 'echo start >> /run/shop.starts; echo shop is listening; exec sleep infinity'\n";
const RULES: &str = "groups:\n- name: host\n  rules:\n  - alert: HostSystemdServiceCrashed\n    \
    expr: node_systemd_unit_state{state=\"failed\",name=\"shop.service\"} == 1\n";

struct Incident {
    host: LabHost,
    slack: FakeSlack,
    model: ScriptedModel,
    stanch: Stanch,
    _monitoring: (Prometheus, Alertmanager),
}

async fn shop_is_killed() -> Incident {
    let (host, slack) = (LabHost::boot().await, FakeSlack::start().await);
    let model = ScriptedModel::turns(vec![
        Reply::call(
            "ssh_execute",
            json!({"command": "systemctl status shop.service --no-pager", "reason": "See how it ended"}),
        ),
        Reply::call(
            "run_remedy",
            json!({"name": "restart", "reason": "It was killed from outside, so a restart is enough."}),
        ),
    ])
    .await;
    let mut stanch = on_host(&host, "stanch");
    stanch.use_slack(&slack);
    stanch.use_model(&model);
    stanch.config["defaults"]["hold"] = json!("1s");
    stanch.start().await;

    host.install_unit("shop.service", UNIT).await;
    host.must("systemctl start shop; until [ -s /run/shop.starts ]; do sleep 0.05; done").await;
    let exporter = format!("127.0.0.1:{}", host.start_node_exporter().await);
    let alertmanager = Alertmanager::start(&stanch.url("/webhook"), WEBHOOK_TOKEN).await;
    let prometheus = Prometheus::start(&exporter, RULES, &alertmanager).await;
    host.must("systemctl kill -s KILL shop").await;
    Incident { host, slack, model, stanch, _monitoring: (prometheus, alertmanager) }
}

impl Incident {
    async fn is_fixed_by_one_restart(&self) {
        card_saying(&self.slack, "fixed").await;
        assert_eq!(self.host.must("systemctl is-active shop; wc -l < /run/shop.starts").await, "active\n2\n");
        let resolved =
            async || (self.stanch.get("/api/alerts").await["items"][0]["status"] == "resolved").then_some(());
        until("Alertmanager to report the resolution", resolved).await;
        assert_eq!(self.stanch.get("/api/sessions").await["total"], 1);
        assert_eq!(self.slack.messages().iter().filter(|message| message.thread_ts.is_none()).count(), 1);
        assert_eq!((self.slack.refusals(), self.model.refusals()), (vec![], vec![]));
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_killed_unit_is_diagnosed_approved_and_fixed() {
    let incident = shop_is_killed().await;
    let card = card_saying(&incident.slack, "waiting for approval").await;
    assert_says(
        &card.all_text(),
        &[
            "shop.service is down",
            "killed by SIGKILL",
            "sudo -n systemctl restart shop.service",
            "systemctl is-active shop.service",
            "cannot be undone",
        ],
    );
    thread_saying(&incident.slack, "See how it ended").await;
    assert_says(
        &incident.model.requests()[0].all_text(),
        &["Find why the unit stopped", "Result=signal", "shop is listening"],
    );
    assert_says(&incident.model.requests()[1].last_text(), &["Active: failed"]);
    assert_eq!(incident.host.sh("systemctl is-active shop").await.stdout, "failed\n");

    incident.slack.click(ALICE, &card, "Approve").await;
    incident.is_fixed_by_one_restart().await;
    assert_eq!(incident.host.ssh_logins().await, 1);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn the_approval_survives_kill_9_and_two_clicks_run_it_once() {
    let mut incident = shop_is_killed().await;
    let card = card_saying(&incident.slack, "waiting for approval").await;
    thread_saying(&incident.slack, "Approval needed").await;
    incident.stanch.kill_9().await;
    incident.slack.drop_sockets();
    incident.stanch.start().await;
    incident.slack.connected().await;

    tokio::join!(incident.slack.click(ALICE, &card, "Approve"), incident.slack.click(BOB, &card, "Approve"));
    incident.is_fixed_by_one_restart().await;
    assert_eq!(incident.model.requests().len(), 2);
    assert_says(&incident.slack.ephemerals()[0].1, &["no longer waits"]);
}
