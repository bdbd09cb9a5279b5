//! A task on a pod, in real Chromium.

use serde_json::json;

use super::{Shop, action, execute};
use crate::support::{
    browser::Browser,
    model::{Reply, ScriptedModel},
};

#[tokio::test]
#[ignore = "needs the lab"]
async fn in_the_lab_a_task_on_a_pod_shows_the_before_and_after() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let scale = action(json!({"action": "scale", "replicas": 2}));
    let model =
        ScriptedModel::turns(vec![Reply::calls(vec![execute("hostname")]), scale, Reply::text("Two serve now.")]).await;
    shop.stanch.use_model(&model);
    shop.stanch.config["people"]["dana"] = json!({"role": "approver", "namespaces": [shop.namespace.name]});
    shop.stanch.start().await;
    let browser = Browser::signed_in(&shop.stanch, "dana").await;
    browser.click("#new-task").await;
    browser.click("label:has([value=kubernetes])").await;
    browser.shows("[name=container]", "app").await;
    browser.type_in("#task textarea", "Add a replica.").await;
    browser.click("#task button").await;
    browser.shows("dialog[open] del", "1").await;
    browser.shows("dialog[open] ins", "2").await;
    assert_eq!(shop.writes(), 0);
    browser.click("dialog[open] .approve").await;
    browser.shows("#conclusion", "Two serve now.").await;
    assert!(model.requests()[1].last_text().contains("web-"));
    assert_eq!(shop.spec().await["replicas"], 2);
}
