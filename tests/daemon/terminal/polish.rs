//! What holds for every command.

use std::process::Stdio;

use serde_json::json;

use super::{APPROVE, MEND, scripted};
use crate::{
    fixture::{assert_says, broken, started},
    support::{
        daemon::{Stanch, finished},
        model::{Reply, Request},
        terminal::Terminal,
    },
};

#[tokio::test]
async fn every_commands_help_has_an_example() {
    let stanch = Stanch::new();
    let help = stanch.cli(&["--help"]).await.stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let commands: Vec<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.len() > 20, "{commands:?}");
    for command in commands {
        let help = stanch.cli(&[command, "--help"]).await.stdout;
        assert_says(help.split_once("\nExample").unwrap_or_default().1, &[&format!("\n  stanch {command}")]);
    }
}

#[tokio::test]
async fn bash_completes_commands_and_options() {
    let stanch = Stanch::new();
    stanch.write("work/complete", &stanch.cli(&["completions", "bash"]).await.stdout);
    let script = "source work/complete; COMP_WORDS=(stanch ask --te); COMP_CWORD=2; _stanch stanch --te ask; echo ${COMPREPLY[@]}";
    let bash = tokio::process::Command::new("bash").args(["-c", script]).current_dir(stanch.path("")).output().await;
    assert_eq!(finished(bash.unwrap()).stdout, "--team\n");
    for shell in ["zsh", "fish"] {
        assert_says(&stanch.cli(&["completions", shell]).await.stdout, &["detach"]);
    }
}

/// Text that would set the title, clear the screen, and write to the clipboard, the last two in their 8-bit form too.
const HOSTILE: &str = "a\x1b]0;title\x07\x1b[2J\x1b]52;c;eA==\x07\u{9b}2J\u{9d}52;c;eA==\u{9c}\rz";

#[tokio::test]
async fn no_escape_code_from_outside_reaches_the_terminal_and_no_color_is_obeyed() {
    let (mut stanch, _model) = scripted(|stanch| {
        stanch.write("work/state", HOSTILE);
        let look = json!({"command": stanch.expand("cat $WORK/state"), "reason": HOSTILE});
        let change = json!({"command": stanch.expand("touch $WORK/x"), "reason": HOSTILE});
        move |request: &Request| match request.turn() {
            0 if request.tool_names().contains(&"plan".into()) => {
                Reply::call("plan", json!({"steps": [{"do": HOSTILE}]}))
            }
            0 if request.tool_names().contains(&"delegate".into()) => Reply::call("delegate", json!({"task": HOSTILE})),
            0 => Reply::calls(vec![("ssh_execute", look.clone()), (HOSTILE, json!({"command": HOSTILE}))]),
            1 if request.all_text().contains("Mend it.") => Reply::call("ssh_execute", change.clone()),
            _ => Reply::text(HOSTILE),
        }
    })
    .await;
    stanch.start().await;
    let alerts = stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "note": HOSTILE})).await;
    stanch.wait_for(&alerts, "done").await;
    stanch.send(json!([{"status": "firing", "labels": {"alertname": HOSTILE}}])).await;
    stanch.cli(&["pause", "--rule", "mend", "--reason", HOSTILE]).await;
    let mut asking = Terminal::open(&stanch, &MEND);
    asking.answer(APPROVE, "y").await;
    asking.exits().await;
    assert!(asking.raw().contains("\x1b[1m"), "by default it has colours");
    let id = asking.session();
    let mut outputs = vec![asking.raw()];
    for command in [
        "ask --team Look.",
        "ask --plan --json Look.",
        &format!("show {id} --full"),
        &format!("show {id} --follow --full"),
        &format!("show {alerts} --follow"),
        &format!("show {id} --json"),
        "sessions",
        "sessions --json",
        "alerts",
        "alerts --json",
        "audit",
        "audit --json",
        "pause --list",
        "pause --list --json",
        "try mend localhost",
        "try mend localhost --json",
    ] {
        let mut terminal = Terminal::open_with(&stanch, &Vec::from_iter(command.split(' ')), 200, &[("NO_COLOR", "1")]);
        terminal.exits().await;
        let is_a_style =
            |code: &str| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m');
        assert!(!terminal.raw().split("\x1b[").skip(1).any(is_a_style), "{command}: {:?}", terminal.raw());
        assert_says(&terminal.raw(), &["title"]);
        outputs.push(terminal.raw());
    }
    for output in outputs {
        let obeyed = ["\x1b]", "\x1b[2J", "\x07", "\u{9b}", "\u{9c}", "\u{9d}", "\rz"];
        assert!(!obeyed.iter().any(|code| output.contains(code)), "{output:?}");
    }
}

#[tokio::test]
async fn a_table_keeps_its_columns_on_a_narrow_terminal() {
    let stanch = started(broken()).await;
    for name in ["磁盘已满".repeat(20), "Short".into()] {
        stanch.wait_for(&stanch.fire(json!({"alertname": name})).await, "done").await;
    }
    let (_, screen) = Terminal::open_with(&stanch, &["sessions"], 70, &[]).exits().await;
    let lines: Vec<_> = screen.lines().collect();
    let starts: Vec<_> = lines.iter().zip(["ABOUT", "Short", "磁"]).map(|(line, first)| line.find(first)).collect();
    assert!(lines.len() == 3 && lines[2].ends_with('…') && starts.iter().all(|start| *start == starts[0]), "{screen}");
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let (mut stanch, _model) = scripted(|_| |_: &Request| Reply::text("Fine.")).await;
    stanch.start().await;
    let id = stanch.cli(&["ask", "--detach", "Why?"]).await.stdout;
    let (show, follow) = (format!("show {}", id.trim()), format!("show -f {}", id.trim()));
    for command in [
        "ask Why?",
        "ask --json Why?",
        &show,
        &follow,
        "sessions",
        "audit --json",
        "playbooks",
        "schema config",
        "completions zsh",
        "policy ls",
        "check",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut running = stanch.command(&Vec::from_iter(command.split(' ')));
        let ran =
            finished(running.stdout(writer).stderr(Stdio::piped()).spawn().unwrap().wait_with_output().await.unwrap());
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""), "{command}");
    }
}
