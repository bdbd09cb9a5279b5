//! `/ws/agent-cli`.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite::Message};

use super::mending;
use crate::{
    fixture::{assert_says, runs},
    support::daemon::Stanch,
};

struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    async fn open(stanch: &Stanch, token: &str) -> Self {
        let url = stanch.url(&format!("/ws/agent-cli?mode=host&id=localhost&token={token}")).replacen("http", "ws", 1);
        Self(connect_async(url).await.unwrap().0)
    }

    async fn send(&mut self, frame: Value) {
        self.0.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// The frames up to the next of this type, with it.
    async fn through(&mut self, kind: &str) -> Vec<Value> {
        let mut frames: Vec<Value> = Vec::new();
        while frames.last().is_none_or(|last| last["type"] != kind) {
            let next = timeout(Duration::from_secs(15), self.0.next()).await;
            if let Message::Text(text) =
                next.unwrap_or_else(|_| panic!("no {kind} after {frames:#?}")).unwrap().unwrap()
            {
                frames.push(serde_json::from_str(&text).unwrap());
            }
        }
        frames
    }
}

#[tokio::test]
async fn a_dropped_socket_stops_nothing_and_resumes_with_no_gap_or_repeat() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let token = stanch.token("bob");
    let mut socket = Socket::open(&stanch, &token).await;
    socket.send(json!({"type": "start", "query": "Mend it."})).await;
    let mut frames = socket.through("confirm").await;
    let asked = frames.last().unwrap().clone();
    let id = asked["session"].as_str().unwrap();
    socket.send(json!({"type": "confirm", "approval": asked["approval"]})).await;
    frames.extend(socket.through("progress").await);
    drop(socket);
    stanch.ends(id, "fixed").await;

    let mut socket = Socket::open(&stanch, &token).await;
    socket.send(json!({"type": "resume", "session": id, "after": frames.len()})).await;
    frames.extend(socket.through("done").await);
    socket.send(json!({"type": "continue", "query": "And now?"})).await;
    frames.extend(socket.through("done").await);
    assert_eq!((frames.last().unwrap()["answer"].as_str(), runs(&stanch)), (Some("Second answer."), 1));
    assert!(frames.iter().zip(1..).all(|(frame, number)| frame["seq"] == number && frame["session"] == id));
    frames.iter_mut().filter_map(|frame| frame.get_mut("pending")).for_each(|pending| *pending = json!(false));
    frames.iter_mut().find(|frame| frame["type"] == "done").unwrap()["last"] = json!(false);
    assert_eq!(json!(frames), stanch.get(&format!("/api/sessions/{id}/timeline")).await);
    let calls = |kind: &str| {
        frames
            .iter()
            .filter(|frame| frame["type"] == kind)
            .filter_map(|frame| frame["call"].as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!((calls("tool_call"), calls("tool_result")), (vec!["1.0", "2.0"], vec!["1.0", "2.0"]));
    assert!(!stanch.read("log").contains(&token));
}

#[tokio::test]
async fn a_bad_frame_gets_an_error_and_removing_the_person_closes_the_socket() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let token = stanch.token("otto");
    let mut socket = Socket::open(&stanch, &token).await;
    for (frame, says) in [
        (json!("hello"), "the frame is wrong"),
        (json!({"type": "start", "query": " "}), "`query` is empty"),
        (json!({"type": "continue", "query": "More."}), "`start` or `resume` first"),
    ] {
        socket.send(frame).await;
        assert_says(&socket.through("error").await[0].to_string(), &[says]);
    }
    socket.send(json!({"type": "start", "query": "Mend it."})).await;
    let approval = socket.through("confirm").await.pop().unwrap()["approval"].take();
    socket.send(json!({"type": "confirm", "approval": approval})).await;
    assert_eq!(socket.through("error").await[0]["status"], 403);

    socket.send(json!({"type": "resume", "session": approval.as_str().unwrap().split('-').next(), "after": 99})).await;
    assert_eq!(socket.through("error").await[0]["status"], 400);

    let mut bobs = Socket::open(&stanch, &stanch.token("bob")).await;
    bobs.send(json!({"type": "reject", "approval": approval, "reason": "Not at noon."})).await;
    assert_says(&json!(socket.through("done").await).to_string(), &["Not at noon."]);
    stanch.config["people"].as_object_mut().unwrap().remove("otto");
    stanch.reload().await;
    assert_eq!((socket.through("error").await[0]["status"].as_u64(), runs(&stanch)), (Some(401), 0));
    assert!(socket.0.next().await.unwrap().unwrap().is_close());
    stanch.config["people"]["otto"] = json!({"role": "operator"});
    stanch.reload().await;
    assert_eq!(
        (stanch.get_as(&token, "/api/me").await.0, stanch.get_as(&stanch.token("otto"), "/api/me").await.0),
        (401, 200)
    );
}
