//! `stanch check`: every mistake at once, each with its place and a fix.

use crate::{fixture::assert_says, support::daemon::Stanch};

const CONFIG: &str = "\
webhook: {token: {env: STANCH_TEST_UNSET}}
lissen: 127.0.0.1:0
rules: [rules, absent]
playbooks: playbooks
hosts:
  - match: [web-1:22, 192.0.2.*]
  - {match: localhost, local: true, sudo: maybe}
people:
  alice: {role: admn}
  vera: {role: viewer, slack: vera}
defaults: {autonomy: auto}
limits: {workers: 0, read_timeout: 30}
";

const RULES: &str = "\
rules:
  - name: one
    match: ['severity: page']
    playbook: service-dwn
    approvers: [alise, vera]
    channel: oncall
  - name: two
    match: alertname=A
    playbook: host
    quorum: 3
    tests:
      - labels: {alertname: B}
      - {labels: {alertname: A, instance: 'db:9100'}, target: host/web}
  - match: []
";

const PLAYBOOK: &str = "\
name: mine
target: host
probes:
  a: systemctl restart {{ labels.name }}
  b: cat {{ label.name }}
findings:
  - when: probes.c.stdout
    say: '{{ host | shout }}'
    remedy: restrat
remedies:
  restart: {run: cat /etc/shadow, verify: '{{ oops', setle: 1m}
";

#[tokio::test]
async fn every_mistake_is_listed_at_once_and_stops_the_daemon() {
    let stanch = Stanch::new();
    stanch.write("stanch.yaml", CONFIG);
    stanch.write("rules/a.yaml", RULES);
    stanch.write("rules/b.YML", "rules:\n  - name: x\n\tmatch: []\n");
    stanch.write("playbooks/mine.yaml", PLAYBOOK);
    let expected = [
        ("stanch.yaml", 1, "STANCH_TEST_UNSET is not set"),
        ("stanch.yaml", 2, "did you mean `listen`"),
        ("stanch.yaml", 3, "cannot read absent"),
        ("stanch.yaml", 6, "with no port"),
        ("stanch.yaml", 6, "CIDR form"),
        ("stanch.yaml", 6, "exactly one way"),
        ("stanch.yaml", 7, "true or false"),
        ("stanch.yaml", 9, "did you mean `admin`"),
        ("stanch.yaml", 10, "member ID"),
        ("stanch.yaml", 11, "`auto` cannot be a default"),
        ("stanch.yaml", 12, "above 0"),
        ("stanch.yaml", 12, "such as 30s"),
        ("playbooks/mine.yaml", 4, "must be a read"),
        ("playbooks/mine.yaml", 5, "did you mean `labels`"),
        ("playbooks/mine.yaml", 7, "`c` is not known"),
        ("playbooks/mine.yaml", 8, "shout"),
        ("playbooks/mine.yaml", 9, "did you mean `restart`"),
        ("playbooks/mine.yaml", 11, "may never run"),
        ("playbooks/mine.yaml", 11, "template is wrong"),
        ("playbooks/mine.yaml", 11, "did you mean `settle`"),
        ("rules/a.yaml", 3, "is not followed by ="),
        ("rules/a.yaml", 4, "did you mean `service-down`"),
        ("rules/a.yaml", 5, "did you mean `alice`"),
        ("rules/a.yaml", 5, "`vera` may not approve"),
        ("rules/a.yaml", 6, "no channel `oncall`"),
        ("rules/a.yaml", 10, "quorum of 3"),
        ("rules/a.yaml", 12, "does not match"),
        ("rules/a.yaml", 13, "is host/db"),
        ("rules/a.yaml", 14, "has no `name`"),
        ("rules/b.YML", 2, "not valid YAML"),
    ];
    let checked = stanch.cli(&["check", "--json"]).await;
    let report: serde_json::Value = serde_json::from_str(&checked.stdout).unwrap();
    let problems = report["problems"].as_array().unwrap();
    for (file, line, words) in expected {
        let found = problems
            .iter()
            .any(|problem| problem["file"] == file && problem["line"] == line && problem.to_string().contains(words));
        assert!(found, "{file}:{line}: {words} is not in\n{}", checked.stderr);
    }
    assert_eq!((checked.status, problems.len()), (1, expected.len()), "{}", checked.stderr);

    let served = stanch.cli(&["serve"]).await;
    assert_eq!(served.status, 1);
    assert_says(&served.stderr, &["30 mistakes", "stanch.yaml:2: unknown key `lissen`"]);
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let stanch = Stanch::new();
    let config = "\u{feff}---\n\nWebhook: {token: {file: token}}\nmodel:\nrules: rules\nhosts:\n  - match: LocalHost\n    local: Yes\npeople:\n  alice: {role: Admin}\n";
    stanch.write("stanch.yaml", &config.replace('\n', "\r\n"));
    stanch.write("token", "\u{feff}a-token-from-notepad\r\n");
    stanch.write("rules/empty.yaml", "# nothing yet\n");
    let checked = stanch.cli(&["check"]).await;
    assert_eq!(checked.status, 0, "{}", checked.stderr);
}

#[tokio::test]
async fn only_the_webhooks_token_is_required() {
    let stanch = Stanch::new();
    stanch.write("stanch.yaml", "webhook: {token: long-enough}");
    assert_says(&stanch.cli(&["check"]).await.stdout, &["is sound", "No `hosts`"]);
    stanch.write("stanch.yaml", "");
    assert_says(&stanch.cli(&["check"]).await.stderr, &["`webhook.token` is required"]);
    assert_says(
        &stanch.cli(&["check", "--config", "other.yaml"]).await.stderr,
        &["other.yaml: cannot read it", "stanch init"],
    );
}
