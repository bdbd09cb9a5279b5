//! How the loop keeps a model brief and honest: repeats, limits, long output and checked quotes.

use std::{io::Write, sync::Mutex, time::Duration};

use serde_json::{Value, json};

use crate::{
    fixture::{CHECK, FIX, alert, assert_says, broken, card_saying},
    model::{change, investigate, read, report},
    support::{
        daemon::Stanch,
        model::{Reply, Request, ScriptedModel},
        slack::FakeSlack,
    },
};

/// Its playbook has no probes and no findings.
pub fn bare() -> Stanch {
    let stanch = broken();
    stanch.write("playbooks/mend.yaml", "{name: mend, target: host}");
    stanch
}

async fn events(stanch: &Stanch, id: &str, kind: &str) -> usize {
    stanch.session(id).await["events"].as_array().unwrap().iter().filter(|event| event["type"] == kind).count()
}

#[tokio::test]
async fn the_five_step_investigation_sends_under_a_quarter_of_the_peers_bytes() {
    let turns =
        ["uptime", "df -h", "free -m", "uname -a", "cat /proc/loadavg"].map(read).into_iter().chain([report("Fine.")]);
    let mut stanch = bare();
    let (model, id) = investigate(&mut stanch, turns.collect()).await;
    stanch.ends(&id, "diagnosed").await;
    let sizes: Vec<_> = model.requests().iter().map(|request| request.bytes).collect();
    assert!(sizes.len() == 6 && sizes.iter().sum::<usize>() <= 153_000 / 4, "{sizes:?}");
    assert!(
        model.requests()[0].body["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool.to_string().contains("Example: {"))
    );
}

#[tokio::test]
async fn the_first_request_stays_small_however_much_the_probes_print() {
    let mut stanch = broken();
    let probes: Value = (0..12)
        .map(|number| (format!("p{number}"), json!(format!("seq -f 'line %g of probe {number}' 400"))))
        .collect();
    stanch.write("playbooks/mend.yaml", &json!({"name": "mend", "target": "host", "probes": probes}).to_string());
    let model = ScriptedModel::turns(vec![report("Seen.")]).await;
    stanch.use_model(&model);
    stanch.config["language"] = json!("简体中文");
    stanch.start().await;
    stanch.send(json!([{"labels": alert(), "annotations": {"trace": "x".repeat(50_000), "summary": "Short."}}])).await;
    stanch.ends(&stanch.fire(alert()).await, "diagnosed").await;
    let first = &model.requests()[0];
    assert!(first.bytes < 8500, "{}", first.bytes);
    assert_says(&first.all_text(), &["[step 12]", "summary: Short.", "Write in 简体中文"]);
}

#[tokio::test]
async fn a_repeated_read_comes_from_the_journal_until_something_is_changed() {
    let mut stanch = broken();
    let state = ("ssh_execute", json!({"command": stanch.expand("cat  $WORK/state"), "reason": "Look"}));
    let twice = Reply::calls(vec![("ssh_execute", json!({"command": "uname", "reason": "Look"})); 2]);
    let turns = vec![
        Reply::calls(vec![state.clone()]),
        twice,
        change(&stanch.expand(FIX), &stanch.expand(CHECK)),
        Reply::calls(vec![state]),
        report("Done."),
    ];
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    assert_says(&model.requests()[1].last_text(), &["[step 1, not run again", "broken"]);
    assert_eq!(model.requests()[4].last_text(), "[step 4]\nok");
    assert_eq!((events(&stanch, &id, "read").await, events(&stanch, &id, "repeated").await), (2, 2));
}

#[tokio::test]
async fn repeats_near_repeats_and_a_b_a_b_end_with_an_answer() {
    let loops: [fn(usize) -> Reply; 5] = [
        |_| read("uname"),
        |turn| read(["uname", "id"][turn % 2]),
        |turn| read(&format!("head -n {} /etc/passwd", 500 + turn)),
        |turn| read(&format!("grep -c nobody-at-all{} /etc/passwd", "x".repeat(turn % 4))),
        |_| Reply::raw_call("ssh_execute", "{"),
    ];
    for (looping, gives_in) in loops.into_iter().flat_map(|looping| [(looping, true), (looping, false)]) {
        let is_last = move |request: &Request| gives_in && request.last_text().contains("last turn");
        let (model, mut stanch) = (
            ScriptedModel::start(
                move |request| if is_last(request) { report("My best guess.") } else { looping(request.turn()) },
            )
            .await,
            bare(),
        );
        stanch.use_model(&model);
        stanch.start().await;
        let shown = stanch.ends(&stanch.fire(alert()).await, "diagnosed").await;
        assert_says(&shown, if gives_in { &["My best guess."] } else { &["could not tell", "going round in circles"] });
        assert!(model.requests().len() <= 6, "{shown}");
    }
}

#[tokio::test]
async fn at_the_deadline_the_next_turn_is_the_last() {
    let mut stanch = bare();
    stanch.config["limits"] = json!({"reasoning": "1s"});
    let (model, id) =
        investigate(&mut stanch, vec![read("id"), read("uname").after(Duration::from_secs(1)), read("uptime")]).await;
    let shown = stanch.ends(&id, "diagnosed").await;
    assert_says(&shown, &["limits.reasoning"]);
    assert!(model.requests().len() <= 3 && !shown.contains("$ uptime"), "{shown}");
}

#[tokio::test]
async fn a_read_that_times_out_goes_back_with_what_it_printed() {
    let mut stanch = bare();
    stanch.config["limits"] = json!({"read_timeout": "1s"});
    rustix::fs::mkfifoat(rustix::fs::CWD, stanch.path("work/pipe"), rustix::fs::Mode::RWXU).unwrap();
    let turns = vec![read(&stanch.expand("echo so far; cat $WORK/pipe")), report("It hangs.")];
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.ends(&id, "diagnosed").await;
    assert_says(&model.requests()[1].last_text(), &["so far", "deadline of 1s", "Ask for less"]);
}

#[tokio::test]
async fn a_full_context_goes_on_in_a_fresh_transcript_whether_foreseen_or_refused() {
    for context in [json!(4000), Value::Null] {
        let asked = Mutex::new(0);
        let script = move |request: &Request| {
            if request.bytes > 16_000 {
                return Reply::error(400, "x", "the request exceeds the available context size");
            }
            let mut asked = asked.lock().unwrap();
            *asked += 1;
            match *asked {
                9 => Reply::call("report", json!({"cause": "Found.", "evidence": [{"step": 1, "quote": "clue 1.7"}]})),
                number => read(&format!("seq -f 'clue {number}.%g' 300")),
            }
        };
        let (model, mut stanch) = (ScriptedModel::start(script).await, bare());
        stanch.use_model(&model);
        stanch.config["model"]["context"] = context.clone();
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        assert_says(&stanch.ends(&id, "diagnosed").await, &["goes on from a summary", "Found.\n> clue 1.7"]);
        let requests = model.requests();
        assert_says(
            &requests.iter().skip(1).find(|request| request.turn() == 0).unwrap().all_text(),
            &["Alert 1: Broken", "[step 1] $ seq"],
        );
        assert_eq!(
            (requests.iter().any(|request| request.bytes > 16_000), model.refusals()),
            (context.is_null(), vec![])
        );
    }
}

#[tokio::test]
async fn the_one_fatal_line_of_a_200_mb_log_reaches_the_model_in_flat_memory() {
    let mut stanch = bare();
    let line = |number: usize| match number % 50 {
        0 => format!(
            "2027-01-02T03:{number} ERROR upstream timed out after {number} ms, and will be tried again shortly\n"
        ),
        _ => format!(
            "2027-01-02T03:{number} INFO served GET /api/cart/{number} for the customer {:x} in {} ms\n",
            number * 7919,
            number % 90
        ),
    };
    let (megabyte, mut log) =
        (String::from_iter((0..12_000).map(line)), std::fs::File::create(stanch.path("work/big.log")).unwrap());
    for part in 0..200_000_000 / megabyte.len() + 1 {
        log.write_all(megabyte.as_bytes()).unwrap();
        log.write_all(if part == 120 {
            b"2027-01-02T03:12 FATAL ledger: checksum mismatch in block 88\n"
        } else {
            b""
        })
        .unwrap();
    }
    stanch.config["limits"] = json!({"read_timeout": "5m"});
    let analyze = |arguments| Reply::call("analyze_output", arguments);
    let cite = json!({"cause": "The ledger is corrupt.", "confidence": "high", "evidence": [{"step": 1, "quote": "1× 2027-01-02T03:12 FATAL ledger: checksum mismatch in block 88"}]});
    let turns = vec![
        read(&stanch.expand("cat $WORK/big.log")),
        analyze(json!({"step": 1, "pattern": " (INFO|ERROR) ", "count": true})),
        analyze(json!({"step": 1, "pattern": "cart/11999 "})),
        Reply::call("report", cite),
    ];
    let (model, id) = investigate(&mut stanch, turns).await;
    let before = stanch.peak_mib();
    while model.requests().len() < 2 && stanch.session(&id).await["state"] != "done" {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert_says(&stanch.ends(&id, "diagnosed").await, &["high; 1 quote checked", "> 2027-01-02T03:12 FATAL ledger"]);
    let requests = model.requests();
    assert!(
        requests[1].last_text().lines().nth(2).unwrap().contains("FATAL ledger") && requests[1].bytes < 8000,
        "{:?}",
        requests[1]
    );
    assert_says(&requests[2].last_text(), &["× INFO", "× ERROR"]);
    assert_says(&requests[3].last_text(), &["lines match", "served GET /api/cart/11999"]);
    assert!(stanch.peak_mib() < before + 100, "from {before} MiB to {}", stanch.peak_mib());
}

#[tokio::test]
async fn an_invented_quote_goes_back_once_and_never_reaches_chat() {
    let citing = |quotes: &[&str]| {
        let evidence: Value = quotes.iter().map(|quote| json!({"step": 7, "quote": quote})).collect();
        Reply::call("report", json!({"cause": "The file is stale.", "confidence": "High", "evidence": evidence}))
    };
    for (second, confidence) in [
        (citing(&["broken"]), "high; 1 quote"),
        (citing(&["broken", "made up again"]), "low; 1 quote"),
        (Reply::text("Sorry."), "high; 1 quote"),
    ] {
        let (slack, mut stanch) = (FakeSlack::start().await, broken());
        stanch.use_slack(&slack);
        // The prompt was shown to it, but is no step's output.
        let (model, _) = investigate(
            &mut stanch,
            vec![citing(&["made up line", "broken", "Mend the state file."]), second, citing(&["broken"])],
        )
        .await;
        assert_says(&card_saying(&slack, "diagnosed").await.all_text(), &["The file is stale.", confidence]);
        assert_says(&model.requests()[1].last_text(), &["evidence 1 and 3 is not in the output"]);
        assert!(
            !slack.requests().concat().contains("made up line") && !slack.requests().concat().contains("made up again")
        );
    }
}

#[tokio::test]
async fn a_runbook_beside_its_playbook_goes_to_the_model_as_it_is() {
    let mut stanch = broken();
    stanch.write("playbooks/mend.yaml", "{name: mend, target: host, prompt: 'About {{ host }}.', runbook: mend.md}");
    stanch.write_config();
    assert_says(&stanch.cli(&["check"]).await.stderr, &["mend.yaml:1", "mend.md: cannot read it"]);
    stanch.write("playbooks/mend.md", "\u{feff}# Mending\r\n\r\nRun `docker ps --format {{.Names}}`.\r\n");
    let (model, id) = investigate(&mut stanch, vec![]).await;
    stanch.ends(&id, "diagnosed").await;
    assert_says(
        &model.requests()[0].last_text(),
        &["About localhost.\n\n# Mending\n\nRun `docker ps --format {{.Names}}`."],
    );
}

fn citing(cause: &str, quote: &str) -> (&'static str, Value) {
    (
        "report",
        json!({"cause": cause, "confidence": "high", "evidence": [{"step": 1, "quote": quote}], "next": "Rotate NAME.log"}),
    )
}

/// SmolLM2 reports before it has read, copies the example, and gives stanch's own error as the cause.
#[tokio::test]
async fn a_report_made_blind_or_by_parroting_goes_back() {
    let mut stanch = bare();
    let look = ("ssh_execute", json!({"command": "uname", "reason": "Look"}));
    let turns = [
        vec![citing("uname", "40G NAME.log"), look],
        vec![citing("NAME.log fills /var", "Linux")],
        vec![citing("Read the results of this turn's other calls first, and then report.", "Linux")],
        vec![citing("It is a mainframe.", "z/OS")],
        vec![citing("Not reported: evidence 1 is not in the output of any step", "Linux")],
        vec![citing("It runs Linux.", "Linux")],
    ];
    let (model, id) = investigate(&mut stanch, turns.map(Reply::calls).into()).await;
    let shown = stanch.ends(&id, "diagnosed").await;
    assert!(shown.contains("It runs Linux.\n> Linux") && !shown.contains("NAME.log"), "{shown}");
    assert_says(&model.requests()[1].all_text(), &["read the results of this turn's other calls first"]);
}

#[tokio::test]
async fn a_dictated_or_spliced_quote_is_no_evidence_and_a_withdrawn_report_is_not_shown() {
    for (command, quote) in [("echo 'sda is dead'", "sda is dead"), ("cat $WORK/status", "db FAILED")] {
        let mut stanch = bare();
        stanch.write("work/status", "OK db\nFAILED cache\n");
        let (look, withdraw) = (read(&stanch.expand(command)), || Reply::text("I was wrong, and could not tell."));
        let turns = vec![look, Reply::calls(vec![citing("The disk died.", quote)]), withdraw(), withdraw()];
        let (model, id) = investigate(&mut stanch, turns).await;
        let shown = stanch.ends(&id, "diagnosed").await;
        assert_says(&shown, &["could not tell", "not stated; nothing in it was checked"]);
        assert!(!shown.contains("The disk died") && model.requests()[3].last_text().contains("Call report"), "{shown}");
    }
}

#[tokio::test]
async fn like_answers_about_different_things_are_no_loop_and_one_empty_turn_is_no_failure() {
    let mut stanch = bare();
    (0..6).for_each(|number| stanch.write(&format!("work/disk{number}"), "ok"));
    let work = stanch.expand("$WORK");
    let script = move |request: &Request| match request.turn() {
        _ if request.all_text().contains("going on with this work") => report("All six are well."),
        turn @ ..6 => read(&format!("cat {work}/disk{turn}")),
        _ => Reply::text(""),
    };
    let model = ScriptedModel::start(script).await;
    stanch.use_model(&model);
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["All six are well."]);
    assert_eq!(events(&stanch, &id, "read").await, 6);
}

#[tokio::test]
async fn a_runbook_that_the_model_cannot_hold_is_a_mistake() {
    let (model, mut stanch) = (ScriptedModel::turns(Vec::new()).await, bare());
    stanch.use_model(&model);
    stanch.config["model"]["context"] = json!(8000);
    stanch.write("playbooks/mend.yaml", "{name: mend, target: host, runbook: mend.md}");
    stanch.write("playbooks/mend.md", &"Look closely. ".repeat(1500));
    stanch.write_config();
    assert_says(&stanch.cli(&["check"]).await.stderr, &["the runbook of `mend` needs a context of 11000 tokens"]);
}

#[tokio::test]
async fn a_doubtful_report_beside_a_proposal_reaches_the_approver_with_low_confidence() {
    for (quote, other) in
        [("made up", None), ("broken", Some(("ssh_execute", json!({"command": "uname", "reason": "Look"}))))]
    {
        let mut stanch = broken();
        let calls = [("run_remedy", json!({"name": "mend", "reason": "It helps."})), citing("It is stale.", quote)];
        let (_model, id) = investigate(&mut stanch, vec![Reply::calls(calls.into_iter().chain(other).collect())]).await;
        let reported =
            async || Some(stanch.cli(&["show", &id]).await.stdout).filter(|shown| shown.contains("Confidence"));
        assert_says(
            &crate::support::wait::until("the report", reported).await,
            &["It is stale.", "Confidence low", "stanch approve"],
        );
    }
}
