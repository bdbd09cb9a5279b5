//! Alerts over a real NATS server.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use async_nats::{ConnectOptions, jetstream};
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken},
    support::{daemon::Stanch, nats::Nats, programs, wait::until},
};

fn reading(nats: &Nats, more: Value) -> Stanch {
    let mut stanch = broken();
    stanch.config["nats"] = json!({"url": nats.url(), "stream": "ALERTS", "subjects": ["alerts.>"]});
    stanch.config["nats"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    stanch
}

fn body(labels: Value) -> bytes::Bytes {
    json!({"alerts": [{"labels": labels}]}).to_string().into()
}

fn numbered(number: usize) -> Value {
    json!({"alertname": "Numbered", "instance": "elsewhere.invalid", "number": number.to_string()})
}

async fn all_acknowledged(context: &jetstream::Context) {
    until("every message to be acknowledged", async || {
        let all: Vec<_> = context.get_stream("ALERTS").await.ok()?.consumers().try_collect().await.ok()?;
        (all.len() == 1 && all.iter().all(|info| info.num_pending == 0 && info.num_ack_pending == 0)).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn it_waits_for_the_server_and_an_alert_on_three_paths_is_one() {
    let mut nats = Nats::new();
    let mut stanch = reading(&nats, json!({}));
    stanch.start().await;
    stanch.logs("alerts from NATS must wait: cannot connect").await;
    assert_eq!(stanch.metric("stanch_nats_up").await, 0.0);

    nats.start("").await;
    stanch.logs("reading the NATS stream ALERTS").await;
    let context = jetstream::new(nats.client().await);
    for message in [body(alert()), json!([{"labels": alert()}]).to_string().into()] {
        context.publish("alerts.prod", message).await.unwrap().await.unwrap();
    }
    all_acknowledged(&context).await;
    let id = stanch.alerts().await[0]["session"].as_str().unwrap().to_owned();
    stanch.push(json!([{"labels": alert()}])).await;
    assert_eq!(stanch.fire(alert()).await, id);
    stanch.approval(&id).await;
    assert_eq!((stanch.alerts().await.len(), stanch.metric("stanch_nats_up").await), (1, 1.0));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn an_unreadable_message_is_kept_with_its_reason_and_other_subjects_are_left() {
    let mut nats = Nats::new();
    nats.start("").await;
    let context = nats.make_stream("ALERTS", "alerts.>").await;
    let unreadable = "disk full, password=hunter2hunter2".into();
    for (subject, message) in
        [("alerts.a", unreadable), ("alerts.b", body(numbered(1))), ("alerts.c", body(numbered(2)))]
    {
        context.publish(subject, message).await.unwrap().await.unwrap();
    }
    let mut stanch = reading(&nats, json!({"subjects": ["alerts.a", "alerts.b"]}));
    stanch.start().await;
    all_acknowledged(&context).await;
    let alerts = stanch.alerts().await;
    assert_eq!(alerts.len(), 2);
    assert_says(
        &json!(alerts).to_string(),
        &["a message on alerts.a: ", "does not start with", "disk full, password=[redacted]"],
    );
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn nothing_acknowledged_is_lost_when_either_side_is_killed() {
    let mut nats = Nats::new();
    nats.start("").await;
    let (mut context, mut stanch) = (nats.make_stream("ALERTS", "alerts.>").await, reading(&nats, json!({})));
    context.set_timeout(Duration::from_millis(500));
    stanch.start().await;
    let acknowledged = RefCell::new(BTreeSet::new());
    let publish = async {
        for number in 0.. {
            if let Ok(ack) = context.publish("alerts.prod", body(numbered(number))).await
                && ack.await.is_ok()
            {
                acknowledged.borrow_mut().insert(number.to_string());
            }
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    };
    let faults = async {
        for round in 0..4 {
            let taken = async |stanch: &Stanch| stanch.metric("stanch_alerts_received_total{source=\"nats\"}").await;
            let before = taken(&stanch).await;
            until("messages to flow", async || (taken(&stanch).await > before + 50.0).then_some(())).await;
            if round % 2 == 0 {
                stanch.kill_9().await;
                stanch.start().await;
            } else {
                nats.kill_9();
                nats.start("").await;
            }
        }
    };
    tokio::select! {
        () = publish => {}
        () = faults => {}
    }
    all_acknowledged(&context).await;
    let stored: Vec<_> =
        stanch.alerts().await.iter().map(|alert| alert["labels"]["number"].as_str().unwrap().to_owned()).collect();
    let distinct = BTreeSet::from_iter(stored.iter().cloned());
    assert_eq!(acknowledged.borrow().difference(&distinct).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(stored.len(), distinct.len());
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn plain_subjects_are_read_again_after_a_restart_of_the_server() {
    let mut nats = Nats::new();
    let mut stanch = reading(&nats, json!({"stream": null}));
    stanch.start().await;
    for number in 1..=2 {
        nats.start("").await;
        let client = nats.client().await;
        until("the alert to arrive", async || {
            client.publish("alerts.prod", body(numbered(number))).await.unwrap();
            (stanch.alerts().await.len() == number).then_some(())
        })
        .await;
        nats.kill_9();
    }
    stanch.logs("the connection to NATS was lost").await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn each_way_to_sign_in_works_and_a_wrong_secret_is_named() {
    let (user, stranger) = (nkeys::KeyPair::new_user(), nkeys::KeyPair::new_user());
    for (server, right, wrong) in [
        ("token: the-right-word".to_owned(), json!({"token": "the-right-word"}), json!({"token": "the-wrong-word"})),
        (
            "user: stanch, password: 'the right word'".into(),
            json!({"user": "stanch", "password": "the right word"}),
            json!({"user": "stanch", "password": "the-wrong-word"}),
        ),
        (
            format!("users: [{{nkey: {}}}]", user.public_key()),
            json!({"nkey": user.seed().unwrap()}),
            json!({"nkey": stranger.seed().unwrap()}),
        ),
    ] {
        let mut nats = Nats::new();
        nats.start(&format!("authorization {{{server}}}")).await;
        for (secrets, status, words) in [(right, 0, "stanch will make one"), (wrong, 1, "authorization violation")] {
            let stanch = reading(&nats, secrets);
            stanch.write_config();
            let checked = stanch.cli(&["check", "--live"]).await;
            assert_eq!(checked.status, status, "{checked:?}");
            assert_says(&(checked.stdout + &checked.stderr), &[words]);
        }
    }
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_credentials_file_signs_in_under_an_operator() {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
    use nkeys::KeyPair;

    let jwt = |issuer: &KeyPair, subject: &KeyPair, nats: Value| {
        let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "name": "test", "nats": nats});
        let signed =
            format!("{}.{}", BASE64.encode(r#"{"typ":"JWT","alg":"ed25519-nkey"}"#), BASE64.encode(claims.to_string()));
        format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
    };
    let (operator, system, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true});
    let preload = |key| {
        format!(
            "{}: \"{}\"",
            KeyPair::public_key(key),
            jwt(&operator, key, json!({"type": "account", "version": 2, "limits": limits}))
        )
    };
    let mut nats = Nats::new();
    nats.start(&format!(
        "operator: \"{}\"\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{}\n{}\n}}",
        jwt(&operator, &operator, json!({"type": "operator", "version": 2})),
        system.public_key(),
        preload(&system),
        preload(&account),
    ))
    .await;
    let credentials = format!(
        "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
        jwt(&account, &user, json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1})),
        user.seed().unwrap(),
    );
    let mut stanch = reading(&nats, json!({"stream": null, "credentials": {"file": "stanch.creds"}}));
    stanch.write("stanch.creds", &credentials.replace('\n', "\r\n"));
    stanch.start().await;
    stanch.logs("reading alerts.> from NATS").await;
    let client = ConnectOptions::with_credentials(&credentials).unwrap().connect(nats.url()).await.unwrap();
    until("the alert to arrive", async || {
        client.publish("alerts.prod", body(numbered(1))).await.unwrap();
        stanch.alerts().await.pop()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn tls_checks_the_server_and_shows_a_certificate() {
    let mut nats = Nats::new();
    let script = r#"set -e
        new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"; }
        new ca; new other
        for name in server client; do new $name -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1; done"#;
    let made = programs::command("sh").args(["-c", script]).current_dir(nats.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    nats.start("tls {cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true}").await;
    let tls = |ca: &str| json!({"tls": {"ca": nats.path(ca), "certificate": nats.path("client.pem"), "key": nats.path("client.key")}});
    for (config, words) in [
        (tls("ca.pem"), "reading the NATS stream"),
        (tls("other.pem"), "invalid peer certificate"),
        (json!({"tls": {"ca": nats.path("ca.pem")}}), "must wait: cannot connect"),
    ] {
        let mut stanch = reading(&nats, config);
        stanch.start().await;
        stanch.logs(words).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_backlog_keeps_its_order_across_subjects_and_new_subjects_replay_nothing() {
    let mut nats = Nats::new();
    nats.start("").await;
    let context = nats.make_stream("ALERTS", "alerts.>").await;
    let publish = async |subject: &'static str, body: Value| {
        context.publish(subject, body.to_string().into()).await.unwrap().await.unwrap()
    };
    for (number, (status, subject)) in
        (0..300).flat_map(|number| [("firing", "alerts.on"), ("resolved", "alerts.off")].map(|sent| (number, sent)))
    {
        publish(subject, json!({"alerts": [{"status": status, "labels": numbered(number)}]})).await;
    }
    // It fired when it was published, and its end passes before stanch starts.
    let end = stanch::period::Period::seconds(1).after(jiff::Timestamp::now());
    publish("alerts.on", json!([{"labels": alert(), "endsAt": end}])).await;
    publish("alerts.on", json!([{"labels": alert()}])).await;
    stanch::period::sleep_until(end).await;
    let mut stanch = reading(&nats, json!({"subjects": ["alerts.on", "alerts.off"]}));
    stanch.start().await;
    all_acknowledged(&context).await;

    stanch.config["nats"]["subjects"] = json!(["alerts.*"]);
    stanch.reload().await;
    until("a new reader", async || (stanch.read("log").matches("reading the NATS stream").count() == 2).then_some(()))
        .await;
    publish("alerts.new", json!([{"labels": numbered(300)}])).await;
    let alerts = until("the last alert", async || {
        Some(stanch.alerts().await).filter(|alerts| alerts[0]["labels"] == numbered(300))
    })
    .await;
    assert_eq!((alerts.len(), alerts.iter().filter(|alert| alert["status"] == "firing").count()), (302, 2));

    stanch.config["nats"]["subjects"] = json!(["other.>"]);
    stanch.write_config();
    assert_says(&stanch.cli(&["check", "--live"]).await.stderr, &["holds alerts.>, and not other.>"]);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn of_a_work_queue_it_takes_only_its_own_subject() {
    let mut nats = Nats::new();
    nats.start("").await;
    let (context, retention) = (jetstream::new(nats.client().await), jetstream::stream::RetentionPolicy::WorkQueue);
    let queue = jetstream::stream::Config {
        name: "ALERTS".into(),
        subjects: vec!["work.>".into()],
        retention,
        ..Default::default()
    };
    let queue = context.create_stream(queue).await.unwrap();
    for subject in ["work.alerts", "work.others"] {
        context.publish(subject, body(numbered(1))).await.unwrap().await.unwrap();
    }
    let mut stanch = reading(&nats, json!({"subjects": ["work.alerts", "work.more"]}));
    stanch.start().await;
    stanch.logs("is a work queue").await;
    stanch.config["nats"]["subjects"] = json!(["work.alerts"]);
    stanch.reload().await;
    all_acknowledged(&context).await;
    assert_eq!(
        (stanch.alerts().await.len(), queue.get_raw_message(2).await.unwrap().subject.as_str()),
        (1, "work.others")
    );
}
