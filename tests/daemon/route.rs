//! What an operator can learn before deploying: `route`, `check` and the schemas.

use std::fs;

use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken_with},
    support::daemon::Stanch,
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each sample's path, with what is expected of its alerts.
pub fn payloads() -> Vec<(String, Vec<Value>)> {
    let expected = fs::read_to_string(format!("{ROOT}/tests/data/payloads/expected.json")).unwrap();
    let expected: indexmap::IndexMap<String, Vec<Value>> = serde_json::from_str(&expected).unwrap();
    expected.into_iter().map(|(name, alerts)| (format!("{ROOT}/tests/data/payloads/{name}"), alerts)).collect()
}

async fn route(stanch: &Stanch, arguments: &[&str]) -> Vec<Value> {
    let output = stanch.cli(&[&["route"], arguments].concat()).await;
    assert_eq!(output.status, 0, "{output:?}");
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn as_windows_saves_it(text: &str) -> String {
    format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n\r\n"))
}

#[tokio::test]
async fn each_sample_gets_its_targets_with_no_config_however_it_was_saved() {
    let stanch = Stanch::new();
    for (file, expected) in payloads() {
        let at = expected[0]["as_of"].as_str().unwrap_or("2027-01-01T00:00:00Z");
        let lines = route(&stanch, &[&file, "--at", at]).await;
        let gist = |lines: &[Value]| {
            lines.iter().map(|line| json!([line["alertname"], line["status"], line["target"]])).collect::<Vec<_>>()
        };
        assert_eq!(gist(&lines), gist(&expected), "{file}");
        stanch.write("saved.json", &as_windows_saves_it(&fs::read_to_string(&file).unwrap()));
        assert_eq!(route(&stanch, &["saved.json", "--at", at]).await, lines);
    }
}

#[tokio::test]
async fn every_well_known_alert_gets_a_rule_and_never_its_exporter() {
    let rows = fs::read_to_string(format!("{ROOT}/tests/data/alerts.jsonl")).unwrap();
    let rows: Vec<Value> = rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let alert = |row: &Value| {
        let mut labels = json!({"alertname": row["alertname"], "severity": row["severity"]});
        for name in row["labels"].as_array().unwrap() {
            // Nothing in the value gives the exporter away.
            let whose = if row["exporter_labels"].as_array().unwrap().contains(name) { "bystander" } else { "victim" };
            labels[name.as_str().unwrap()] = json!(format!("{whose}-{}", name.as_str().unwrap().replace('_', "-")));
        }
        json!({"labels": labels})
    };
    let stanch = Stanch::new();
    stanch.write("all.json", &rows.iter().map(alert).collect::<Value>().to_string());
    let lines = route(&stanch, &["all.json"]).await;
    assert_eq!(lines.len(), rows.len());
    for (line, row) in lines.iter().zip(&rows) {
        assert!(line["rule"].is_string() && !line["target"].to_string().contains("bystander"), "{line}");
        let is_a_victims =
            |name: &str| alert(row)["labels"][name].as_str().is_some_and(|value| value.starts_with("victim"));
        let names_one =
            is_a_victims("instance") || is_a_victims("node") || (is_a_victims("pod") && is_a_victims("namespace"));
        assert!(!names_one || line["target"]["kind"] != "none", "{line}");
    }
    let targeted: Vec<_> = lines.iter().filter(|line| line["target"]["kind"] != "none").collect();
    let catch_alls = ["built-in-host", "built-in-workload", "built-in-node", "built-in-no-target"];
    let own = targeted.iter().filter(|line| !catch_alls.iter().any(|rule| line["rule"] == *rule)).count();
    assert!(own * 100 >= targeted.len() * 90, "only {own} of {} get a playbook of their own", targeted.len());
}

const RULES: &str = r#"rules:
  - name: pages
    match: ['severity="page"']
    ignore: true
  - name: databases
    match: ['alertname=~"Postgres.*"']
    playbook: host
  - name: nightly-work
    match: ['alertname="Broken"']
    playbook: host
    maintenance:
      - {cron: "0 2 * * 1-5", zone: Europe/Berlin, for: 2h}
      - {cron: "0 3 * * 1", zone: Europe/Berlin, for: 30m, then: ignore}
"#;

#[tokio::test]
async fn route_explains_each_earlier_rule_and_needs_no_secret() {
    let mut stanch = Stanch::new();
    stanch.config["webhook"]["token"] = json!({"env": "A_VARIABLE_THAT_IS_NOT_SET"});
    stanch.write_config();
    stanch.write("alerts.json", &json!({"alerts": [{"labels": alert()}]}).to_string());
    for rules in [RULES.into(), as_windows_saves_it(RULES)] {
        stanch.write("rules/own.yaml", &rules);
        let line = &route(&stanch, &["alerts.json", "--explain"]).await[0];
        assert_eq!((&line["rule"], &line["playbook"]), (&json!("nightly-work"), &json!("host")));
        let expected = json!([
            {"rule": "pages", "why": "it wants severity=\"page\", and there is no `severity`"},
            {"rule": "databases", "why": "it wants alertname=~\"Postgres.*\", and `alertname` is \"Broken\""},
        ]);
        assert_eq!(line["explain"], expected);
    }
}

#[tokio::test]
async fn route_shows_maintenance_windows_in_their_own_zone() {
    let stanch = Stanch::new();
    stanch.write_config();
    stanch.write("rules/own.yaml", RULES);
    stanch.write("alerts.json", &json!([{"labels": alert()}]).to_string());
    for (at, autonomy) in [
        ("2027-01-04T00:59:59Z", json!("ask")),
        ("2027-01-04T01:00:00Z", json!("observe")),
        ("2027-01-04T02:10:00Z", Value::Null),
        ("2027-01-04T03:00:00Z", json!("ask")),
        ("2027-01-03T01:30:00Z", json!("ask")),
        ("2027-07-05T00:30:00Z", json!("observe")),
    ] {
        let line = &route(&stanch, &["alerts.json", "--at", at]).await[0];
        assert_eq!((&line["autonomy"], line["reason"].is_string()), (&autonomy, autonomy.is_null()), "{at}");
    }
}

#[tokio::test]
async fn check_warns_of_a_rule_that_can_never_match() {
    let stanch = Stanch::new();
    stanch.write_config();
    let never = "  - {name: late, match: [severity=page, team=db], ignore: true}\n  - {name: both, match: [team=a, team=b], ignore: true}\n  - {name: beat, match: [alertname=Watchdog], playbook: host}\n";
    stanch.write("rules/own.yaml", &format!("{RULES}{never}"));
    let checked = stanch.cli(&["check"]).await;
    assert_eq!((checked.status, checked.stdout.matches("warning").count()), (0, 3));
    assert_says(
        &checked.stdout,
        &[
            "own.yaml:14: the rule `late` can never match: the earlier rule `pages`",
            "own.yaml:15",
            "no value of `team`",
        ],
    );
}

#[tokio::test]
async fn check_names_the_mistakes_of_times_targets_and_sources() {
    let schedule = |schedule: Value| json!({"match": null, "schedule": schedule});
    for (rule, config, words) in [
        (json!({"maintenance": [{"cron": "0 25 * * *", "for": "1h"}]}), json!({}), "the hour is `25`"),
        (
            json!({"maintenance": [{"cron": "@daily", "zone": "Mars/Base", "for": "1h"}]}),
            json!({}),
            "no time zone Mars/Base",
        ),
        (json!({"target": "{{ labels.kind }}/x"}), json!({}), "must start with its kind"),
        (json!({"target": "host/{{ lables.x }}"}), json!({}), "can use only `labels`"),
        (json!({"target": "deployment/shop/web"}), json!({}), "another kind of target"),
        (
            json!({"target": "host/{{ labels.a }}", "tests": [{"labels": {"alertname": "Broken", "a": "x"}, "target": "host/y"}]}),
            json!({}),
            "is host/x",
        ),
        (schedule(json!({"cron": "@daily", "targets": ["host/db-9"]})), json!({}), "host/db-9 is not in the inventory"),
        (json!({"match": null}), json!({}), "has no `match`"),
        (json!({}), json!({"nats": {"url": "nats://me:word@127.0.0.1", "stream": "A"}}), "not a plain NATS address"),
        (json!({}), json!({"nats": {"url": "nats://127.0.0.1", "subjects": "a.>.b"}}), "not a subject"),
        (json!({}), json!({"alertmanager": {"url": "http://127.0.0.1", "user": "me"}}), "go together"),
    ] {
        let mut stanch = broken_with(json!({}), rule);
        stanch.config.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        stanch.write_config();
        assert_says(&stanch.cli(&["check"]).await.stderr, &["1 mistake", words]);
    }
}

#[tokio::test]
async fn the_schemas_take_every_shipped_file_and_refuse_a_misspelt_key() {
    let stanch = Stanch::new();
    let folder = |name: &str| {
        let files = fs::read_dir(format!("{ROOT}/{name}")).unwrap().map(|file| file.unwrap().path());
        files.filter(|file| file.is_file()).map(|file| fs::read_to_string(file).unwrap())
    };
    let configs = [fs::read_to_string(format!("{ROOT}/config/stanch.yaml")).unwrap(), stanch.config.to_string()];
    for (kind, sound, wrong) in [
        ("config", configs.to_vec(), "hosts: [{match: a, locl: true}]"),
        ("rules", folder("rules").chain([RULES.into()]).collect(), "rules: [{name: a, autonomy: always}]"),
        (
            "playbook",
            ["", "hosts", "services", "kubernetes"]
                .iter()
                .flat_map(|kind| folder(&format!("playbooks/{kind}")))
                .chain(["{name: a, target: pod}".into()])
                .collect(),
            "{name: a, target: host, probe: {}}",
        ),
    ] {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler
            .add_resource("schema.json", serde_json::from_str(&stanch.cli(&["schema", kind]).await.stdout).unwrap())
            .unwrap();
        let schema = compiler.compile("schema.json", &mut schemas).unwrap();
        let fault = |text: &str| {
            schemas.validate(&serde_saphyr::from_str(text).unwrap(), schema).err().map(|error| format!("{error:#}"))
        };
        sound.iter().for_each(|text| assert_eq!(fault(text), None));
        assert!(fault(wrong).is_some(), "{wrong}");
    }
}

#[tokio::test]
async fn a_listed_bystander_never_stands_in_for_an_unlisted_victim() {
    let mut stanch = Stanch::new();
    stanch.config["hosts"][0]["match"] = json!(["*.test"]);
    stanch.write_config();
    stanch.write(
        "rules/own.yaml",
        "rules: [{name: db, match: ['n!=\"\"'], playbook: host, target: 'host/db-{{ labels.n }}.test'}]",
    );
    let alerts = [
        json!({"alertname": "NodeClockSkew", "instance": "192.0.2.1:9100", "node": "worker.test"}),
        json!({"alertname": "BlackboxProbeFailed", "instance": "https://shop.invalid/", "node": "worker.test"}),
        json!({"alertname": "DiskFull", "exported_instance": "batch.invalid", "node": "worker.test"}),
        json!({"n": "1@web"}),
    ];
    stanch.write(
        "alerts.json",
        &alerts.map(|labels| json!({"labels": labels})).into_iter().collect::<Value>().to_string(),
    );
    let hosts: Value =
        route(&stanch, &["alerts.json"]).await.iter().map(|line| line["target"]["host"].clone()).collect();
    assert_eq!(hosts, json!(["worker.test", "shop.invalid", "batch.invalid", null]));
}
