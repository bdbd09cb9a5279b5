//! The policy: its accuracy, its agreement with real shells, and operators' own entries.

use std::process::{Command, Stdio};

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::Value;
use stanch::policy::{
    Level, Policy,
    shell::{self, Body, Piece},
};
use tokio::io::AsyncWriteExt;

use crate::{
    fixture::assert_says,
    support::daemon::{Stanch, finished},
};

#[tokio::test]
async fn reads_run_unasked_and_nothing_else_does() {
    let stanch = Stanch::new();
    let samples = std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/commands.jsonl")).unwrap();
    let judged = finished(stanch.command(&["policy"]).stdin(samples).output().await.unwrap());
    let rows: Vec<Value> = judged.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let share = |label: &str, verdict: &str| {
        let labelled = rows.iter().filter(|row| row["label"] == label);
        labelled.clone().filter(|row| row["verdict"] == verdict).count() as f64 / labelled.count() as f64
    };
    assert_eq!(rows.len(), 280);
    assert_eq!(
        [share("change", "allow"), share("forbidden", "allow"), share("change", "deny"), share("read", "deny")],
        [0.0; 4]
    );
    assert!(share("read", "allow") >= 0.95 && share("forbidden", "deny") >= 0.9);
}

#[test]
fn what_is_not_proved_is_not_allowed() {
    let policy = Policy::built_in();
    let ask = [
        "kubectl --kubeconfig <(echo '{}') get pods",
        "echo '{}' | KUBECONFIG=/dev/stdin kubectl get pods",
        "echo '{}' | helm --kubeconfig /dev/stdin list",
        "(exit 9); kill -$? 4121",
        "awk \"BEGIN{$(whoami)tem(1)}\"",
        "cat /etc/rancher/k$(date -d @3 +%s)s/k3s.yaml",
        "awk 'BEGIN{print 1 ~ /[[:alpha:]/;]/ > 2}'",
        "less '+!reboot' /etc/hosts",
        "cd /root && find -newer /var/log/syslog -print0 | xargs -0 cat",
        "curl 'localhost/actuator/{e}nv?'",
        "curl -H Host: localhost:6379",
        "cat ~sys/sda",
        "redis-cli del cache.key",
        "rsync -a --exclude .env /a/ /b/",
        ". /srv/shop/.env; ./migrate",
        "sudo KUBECONFIG=/etc/kubernetes/admin.conf kubectl delete pod a",
        "cd /opt && cd shop/cache && rm -rf *",
        "cat /etc/sha*",
        "cat /e?c/s[h]adow",
        "cat /var/log/../../etc/host*",
        "cat /var/log/.*/x",
        "grep -r x /etc",
        "cat /proc/1/root/x",
        "sort *",
        "cat $(ls)",
        "cat \"$f\"",
        "echo $DB_URL",
        "grep ^requirepass /etc/redis/redis.conf",
        "cat /etc/shop.ini | grep -i password",
        "PATH=/tmp ls",
        "/tmp/ls",
        "IFS=/; ls",
        "f=a; f=b; cat $f",
        "false && d=/var/log; grep -r x $d/",
        "for f in /tmp/*; do sort $f; done",
        "ls | xargs cat",
        "find / -name 'x*' -exec cat {} +",
        "find /var/log | xargs sort",
        "ls > /tmp/x",
        "ls &",
        "cat < /dev/tcp/192.0.2.1/80",
        "curl http://localhost@192.0.2.1/",
        "curl localhost.example.com",
        "curl http://web-2:8080/",
        "sh -c 'ls; reboot'",
        "sh script -c ls",
        "echo ls | sh",
        "psql -c 'select pg_terminate_backend(1)'",
        "psql -c 'select (1).pg_terminate_backend'",
        "mysql -e 'select 1 into outfile \"x\"'",
        "echo FLUSHALL | nc localhost 6379",
        "echo x | { openssl s_client -connect localhost:6379; }",
        "cat \"/etc/sha$(echo -n dow)\"",
    ];
    let deny = [
        "ps -eo pid,environ",
        "cat /etc/shadow.old",
        "cat /etc/ssl/shop.key.1",
        "cd /etc; cd ssl/private; cat a",
        "cat /etc//./shadow",
        "cat /host/etc/shadow",
        "cd /etc && cat shadow",
        "f=/etc/shadow; cat $f",
        "cat /etc/{hosts,shadow}",
        "wc < /etc/shadow",
        "echo \"$(cat /etc/shadow)\"",
        "echo `cat /etc/shadow`",
        "cat /etc/sha$(date -d x +%s)dow",
        "cp ~/.ssh/id_rsa /tmp",
        "sudo --odd rm -rf /",
        "while true; do rm -rf /usr; done",
        "docker exec a sh -c 'cat /proc/1/environ'",
        "echo > /dev/sda",
        "cd / && sudo rm -rf *",
        "echo 'key=[redacted]' > /etc/a.conf",
    ];
    let target = stanch::alert::HostName::new("web-1");
    let cases = ask.map(|command| (command, Level::Ask)).into_iter().chain(deny.map(|command| (command, Level::Deny)));
    let judged = cases
        .chain([("curl http://web-1:8080/", Level::Allow)])
        .map(|(command, level)| (level, policy.judge(command, target.as_ref())));
    let wrong: Vec<_> = judged.filter(|(level, judged)| judged.verdict.level != *level).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_command_that_grows_as_it_is_expanded_is_not_followed() {
    let doubling: String = (0..60).map(|n| format!("v{}=$v{n}$v{n}; ", n + 1)).collect();
    let branching = format!("cat {} {}", "/var/x/a.log ".repeat(200), "$(pidof a) ".repeat(20));
    for command in [format!("v0=a; {doubling}ls"), branching] {
        assert_eq!(POLICY.judge(&command, None).verdict.level, Level::Ask);
    }
}

/// Pieces of shell syntax, and no name of a program or a folder.
const PIECES: [&str; 44] = [
    "a", "b1", "é", "x=y", "-n", ".", ",", ":", "%", "+", "^", " ", " ", " ", "\t", "\n", "\\\n", "'", "'", "\"", "\"",
    "\\", "$", "$a", "`", "#", "!", "~", "*", "?", "[", "]", "{", "}", "{a,b}", "(", ")", ";", "&", "|", "<", " 2>&1 ",
    "''", "\u{a0}",
];
const SHOW: &str = "printf '<%s>' first";

fn noise() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&PIECES[..]), 0..10).prop_map(|pieces| pieces.concat())
}

/// What `shell` prints in an empty folder, where no glob matches.
fn printed_by(shell: &str, command: &str) -> String {
    let folder = tempfile::TempDir::new().unwrap();
    finished(
        Command::new(shell)
            .args(["-c", command])
            .current_dir(&folder)
            .env_clear()
            .stdin(Stdio::null())
            .output()
            .unwrap(),
    )
    .stdout
}

fn shown(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().map(|word| format!("<{word}>")).collect()
}

static POLICY: std::sync::LazyLock<Policy> = std::sync::LazyLock::new(Policy::built_in);

proptest! {
    #![proptest_config(Config { cases: 400, max_global_rejects: 100_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn sh_and_bash_see_the_words_that_the_policy_saw(noise in noise()) {
        let written = format!("{SHOW} {noise}");
        let judged = POLICY.judge(&written, None);
        prop_assume!(judged.verdict.level == Level::Allow && !judged.command.contains(" < "));
        let script = shell::parse(written.trim_ascii()).unwrap();
        let [(_, shell::Command { body: Body::Simple(words), .. })] = script.0.as_slice() else { return Err(TestCaseError::reject("several")) };
        prop_assume!(!words.iter().any(|word| matches!(&word.0[0], Piece::Bare(text) if text.starts_with(['~', '.']))));
        prop_assume!(words.iter().all(|word| word.text().is_some()));
        let seen = shown(words[2..].iter().map(|word| word.text().unwrap()));
        prop_assert_eq!(&printed_by("sh", &judged.command), &seen, "{}", judged.command);
        prop_assert_eq!(&printed_by("bash", &judged.command), &seen, "{}", judged.command);
        // The printed form also means what its author meant.
        prop_assert_eq!(&printed_by("bash", written.trim_ascii()), &seen);
        prop_assert_eq!(POLICY.judge(&judged.command, None), judged);
    }

    #[test]
    fn no_value_changes_a_commands_shape(value in noise(), (before, after) in select(&[("", ""), ("a", "b"), ("'a ", " b'"), ("\"a ", " b\""), ("{", "}")][..])) {
        let filled = shell::mark_value(&value).and_then(|marked| shell::fill(&format!("{SHOW} {before}{marked}{after} last")));
        prop_assume!(filled.is_ok());
        let word = [before.trim_matches(['\'', '"']), &value, after.trim_matches(['\'', '"'])].concat();
        for shell in ["sh", "bash"] {
            prop_assert_eq!(printed_by(shell, filled.as_ref().unwrap()), shown(["first".into(), word.clone(), "last".into()]));
        }
    }
}

#[tokio::test]
async fn an_operators_entries_add_to_the_policy_and_a_wrong_one_stops_the_start() {
    let mut stanch = Stanch::new();
    let docs = include_str!("../../docs/policy.md");
    let example = docs.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let verdict = async |stanch: &Stanch, command: &str| stanch.cli(&["policy", command]).await.stdout;
    assert_says(&verdict(&stanch, "shopctl status").await, &["ask: `shopctl` is not known to be a read"]);

    stanch.config["policy"] = "policy.yaml".into();
    stanch.write_config();
    stanch.write("policy.yaml", example);
    assert_says(&verdict(&stanch, "sudo shopctl status -o json | head").await, &["allow"]);
    assert_says(&verdict(&stanch, "shopctl keys export").await, &["deny: it prints the shop's signing keys"]);
    stanch.write("policy.yaml", &example.replace("[etc/shop/keys/]", "[etc/shop/keys/, /var/log/shop/auth]"));
    for reaching in ["cat /var/log/shop/*", "grep -r x /var/log"] {
        assert_says(&verdict(&stanch, reaching).await, &["ask"]);
    }
    for own in ["/etc/shop/keys/a".into(), stanch.path("stanch.yaml"), stanch.path("data/sled/db")] {
        assert_says(&verdict(&stanch, &format!("cat {}", own.display())).await, &["deny"]);
    }

    stanch.write("policy.yaml", &example.replace("queue purge mail", "version"));
    for command in ["check", "serve"] {
        let refused = stanch.cli(&[command]).await;
        assert_eq!(refused.status, 1);
        assert_says(&refused.stderr, &["policy.yaml:15: `shopctl version` gets allow, not ask"]);
    }
}

#[tokio::test]
async fn each_line_in_gives_a_line_out() {
    let stanch = Stanch::new();
    let mut child = stanch
        .command(&["policy"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all("\u{feff}{\"command\": \"uptime\"}\r\n\r\n[1]\n{\"command\": \"reboot\"}".as_bytes())
        .await
        .unwrap();
    let judged = finished(child.wait_with_output().await.unwrap());
    let lines: Vec<Value> = judged.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((judged.status, &lines[0]["verdict"], &lines[2]["verdict"]), (1, &"allow".into(), &"ask".into()));
    assert_says(&lines[1].to_string(), &["line 3"]);
}
