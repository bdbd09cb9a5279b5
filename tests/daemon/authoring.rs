//! What an author of playbooks uses: `playbooks`, `try`, and a playbook's own tests.

use serde_json::{Value, json};

use crate::{
    fixture::{assert_says, broken},
    support::daemon::Stanch,
};

fn with_the_manuals_playbook() -> (Stanch, &'static str) {
    let (stanch, page) = (broken(), include_str!("../../docs/writing.md"));
    let playbook = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    stanch.write("playbooks/full-spool.yaml", playbook);
    stanch.write_config();
    (stanch, playbook)
}

#[tokio::test]
async fn a_trial_names_the_culprit_changes_nothing_and_gives_a_test_that_passes() {
    let (stanch, playbook) = with_the_manuals_playbook();
    stanch.write("work/it's $(big).tmp", &"x".repeat(12 << 20));
    let folder = stanch.expand("folder=$WORK");
    let tried = stanch.cli(&["try", "full-spool", "localhost", &folder]).await;
    assert_says(&tried.stdout, &["$ find ", "it's $(big).tmp takes 12 MiB", "a trial", "gunzip"]);
    assert!(tried.status == 0 && stanch.path("work/it's $(big).tmp").exists());

    let printed = stanch.cli(&["try", "full-spool", "localhost", &folder, "--json"]).await.stdout;
    let test = &serde_json::from_str::<Value>(&printed).unwrap()["test"];
    assert_eq!(test["remedy"], json!("compress"));
    stanch.write("playbooks/full-spool.yaml", &format!("{playbook}  - {test}\n"));
    assert_says(&stanch.cli(&["check"]).await.stdout, &["is sound"]);
}

#[tokio::test]
async fn a_trial_that_cannot_run_says_why() {
    let (stanch, _) = with_the_manuals_playbook();
    for (arguments, words) in [
        (["full-spol", "localhost"], "full-spool"),
        (["full-spool", "web-9.invalid"], "web-9.invalid"),
        (["full-spool", "none"], "is not for none"),
        (["full-spool", "localhost"], "as NAME=VALUE"),
    ] {
        let tried = stanch.cli(&[&["try"], &arguments[..]].concat()).await;
        assert!(tried.status == 1 && tried.stderr.contains(words), "{arguments:?}: {}", tried.stderr);
    }
}

#[tokio::test]
async fn a_failing_test_is_named_with_what_happened_instead() {
    let (stanch, playbook) = with_the_manuals_playbook();
    for (right, wrong, words) in [
        ("takes 50 MiB", "takes 5 MiB", "test 1 of `full-spool` fails: it finds “The unfinished export"),
        (
            "    remedy: compress\n    runs: gzip '/srv/spool/orders 7.tmp'\n",
            "",
            "it proposes `compress`, which runs `gzip",
        ),
        ("/srv/spool/orders 7.tmp takes 50 MiB", "0 MiB", "test 1 of `full-spool` fails"),
        ("    probes: {largest: 900 /srv/spool/orders.tmp}\n", "", "it tests nothing"),
        ("runs: gzip", "runs: xz", "it proposes `compress`"),
        ("findings: No one export", "findings: []", "test 2 of `full-spool` fails: it finds “No one"),
        ("findings: No one export", "findings: No one\n    remedy: compress", "it proposes nothing"),
        ("{largest: 900", "{larges: 900", "there is no probe `larges`"),
        ("{folder: /srv/spool}", "{}", "the probe `largest` would not run"),
    ] {
        stanch.write("playbooks/full-spool.yaml", &playbook.replace(right, wrong));
        assert_says(&stanch.cli(&["check"]).await.stderr, &["full-spool.yaml:", words]);
        assert_eq!(stanch.cli(&["try", "full-spool", "localhost", &stanch.expand("folder=$WORK")]).await.status, 0);
    }
}

#[tokio::test]
async fn each_listed_playbook_prints_as_a_file_that_passes_the_check() {
    let (stanch, playbook) = with_the_manuals_playbook();
    assert_says(
        &stanch.cli(&["playbooks"]).await.stdout,
        &["built-in-disk-full", "playbooks/full-spool.yaml", "compress"],
    );
    assert_eq!(stanch.cli(&["playbooks", "full-spool"]).await.stdout, playbook);
    let listed: Vec<Value> = serde_json::from_str(&stanch.cli(&["playbooks", "--json"]).await.stdout).unwrap();
    for name in listed.iter().filter(|row| row["file"].is_null()).map(|row| row["name"].as_str().unwrap()) {
        stanch.write(&format!("playbooks/{name}.yaml"), "");
        let source = stanch.cli(&["playbooks", name]).await.stdout;
        assert_says(&source, &[&format!("name: {name}\n")]);
        stanch.write(&format!("playbooks/{name}.yaml"), &source);
    }
    assert_says(&stanch.cli(&["check"]).await.stdout, &["is sound"]);
}

#[tokio::test]
async fn a_value_carries_one_probes_result_to_the_next_and_its_mistakes_are_named() {
    let stanch = Stanch::new();
    stanch.write("work/first", "$WORK/second");
    stanch.write("work/second", "7\n");
    stanch.write_config();
    let run = async |more: serde_json::Value, arguments: &[&str]| {
        let mut playbook = serde_json::json!({
            "name": "chain", "target": "host",
            "probes": {"second": "cat {{ path }}", "first": "cat $WORK/first", "unused": "{% if false %}id{% endif %}"},
            "values": {"size": "probes.second.stdout | int", "path": "probes.first.stdout", "broken": "path | json"},
            "findings": [{"when": "size > 5 and not probes.unused.stdout", "say": "It is {{ size }}."}],
        });
        for (pointer, value) in more.as_object().unwrap() {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            playbook.pointer_mut(parent).unwrap()[key] = value.clone();
        }
        stanch.write("playbooks/chain.yaml", &playbook.to_string());
        let output = stanch.cli(arguments).await;
        (output.status, output.stdout + &output.stderr)
    };
    let (status, said) = run(serde_json::json!({}), &["try", "chain", "localhost"]).await;
    assert!(status == 0 && said.contains("It is 7."), "{said}");
    for (pointer, value, command, expected) in [
        (
            "/findings/0/quote",
            "{{ broken }}",
            "try",
            "the `quote` of finding 1 was skipped: in the value `broken`: it is not JSON",
        ),
        ("/title", "{{ labels.app }}", "try", "the title was skipped: the alert has no label `app`"),
        ("/title", "{{ size }}", "check", "the title is written before the probe"),
        ("/values/path", "size", "check", "wait for each other"),
        ("/values/broken", "broken ~ 1", "check", "`broken` is worked out from itself"),
        ("/values/broken", "not found", "check", "`found` changes"),
        ("/values/broken", "probes['first']", "check", "which probe this waits for"),
        ("/values/broken", "path | grep('(')", "check", "unclosed group"),
        ("/values/broken", r"path | grep('\boom')", "check", "is a backspace"),
        ("/values/host", "1", "check", "`host` already means something"),
        ("/findings/0/say", "{{ sise }}", "check", "did you mean `size`?"),
        ("/probes/second", "rm {{ path.name }}", "check", "it must be a read"),
    ] {
        let arguments = if command == "try" { &["try", "chain", "localhost"][..] } else { &["check"] };
        let (status, said) = run(serde_json::json!({pointer: value}), arguments).await;
        assert!(status == 1 && said.contains(expected), "{pointer}: {said}");
    }
}

#[tokio::test]
async fn a_value_of_the_base_is_replaced_only_on_purpose() {
    let stanch = Stanch::new();
    stanch.write_config();
    stanch.write("playbooks/own.yaml", "{name: own, target: host, extends: service-down, values: {unit: labels.app}}");
    assert_says(&stanch.cli(&["check"]).await.stderr, &["`service-down` has a value called `unit` too", "`replaces`"]);
    stanch.write(
        "playbooks/own.yaml",
        "{name: own, target: host, extends: service-down, replaces: [unit], values: {unit: labels.app}}",
    );
    assert_eq!(stanch.cli(&["check"]).await.status, 0);
}

#[tokio::test]
async fn a_rule_can_come_before_a_built_in_one_but_not_before_one_that_is_unknown() {
    let stanch = broken();
    stanch.write_config();
    let labels = json!({"alertname": "KubePodCrashLooping", "namespace": "shop", "pod": "web-1"});
    for (before, words) in [("built-in-crash-loop", "is sound"), ("built-in-crash-lop", "built-in-crash-loop")] {
        let rule = json!({"name": "own", "match": ["namespace=shop"], "before": before, "playbook": "crash-loop", "tests": [{"labels": labels}]});
        stanch.write("rules/own.yaml", &json!({"rules": [rule]}).to_string());
        let checked = stanch.cli(&["check"]).await;
        assert_eq!(checked.status == 0, words == "is sound", "{}", checked.stderr);
        assert!(!checked.stdout.contains("can never"), "{}", checked.stdout);
        assert_says(&(checked.stdout + &checked.stderr), &[words]);
    }
}
