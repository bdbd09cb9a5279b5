//! `stanch ask` on pods.

use serde_json::json;

use super::{Shop, execute};
use crate::{
    fixture::assert_says,
    support::{
        model::{Reply, ScriptedModel},
        terminal::Terminal,
    },
};

#[tokio::test]
#[ignore = "needs the lab"]
async fn in_the_lab_a_task_goes_to_the_pod_that_was_named_and_a_team_to_each() {
    let mut shop = Shop::new().await;
    shop.serving(2).await;
    let model =
        ScriptedModel::start(|request| match (request.turn(), request.tool_names().contains(&"delegate".into())) {
            (0, true) => Reply::call("delegate", json!({"task": "Give the name."})),
            (0, false) => Reply::calls(vec![execute("hostname")]),
            _ => Reply::text(&format!("It is {}.", request.last_text().lines().last().unwrap())),
        })
        .await;
    shop.stanch.use_model(&model);
    let (pods, namespace) = (shop.pods_saying("Running", 2).await, &shop.namespace.name);
    let ask =
        async |arguments: &[&str]| Terminal::open(&shop.stanch, &[&["ask", "Who?"], arguments].concat()).exits().await;
    for pod in &pods {
        assert_says(
            &ask(&["--pod", &format!("{namespace}/{pod}")]).await.1,
            &["deployment/", &format!("It is {pod}.")],
        );
    }
    let (status, screen) = ask(&["--team", "--pod", &format!("{namespace}/web-*")]).await;
    pods.iter().for_each(|pod| assert_says(&screen, &[&format!("{pod}: It is {pod}.")]));
    assert!(
        !model
            .requests()
            .iter()
            .rev()
            .take(5)
            .any(|request| request.tool_names().contains(&"kubernetes_action".into()))
    );
    assert_eq!((status, shop.writes()), (0, 0));

    let (status, screen) = ask(&["--pod", &format!("{namespace}/{}x", pods[0])]).await;
    assert_says(&screen, &["has no pod", &format!("The nearest: {}", pods[0])]);
    assert_eq!(status, 1);
}
