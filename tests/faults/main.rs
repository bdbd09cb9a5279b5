//! Makes real faults, sends their alerts to the real binary, and judges what it says and does. `run` starts it.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod fault;
mod score;
mod trial;

use std::{env, path::Path};

use fault::Fault;
use score::Scores;

const OWN_FAULTS: [&str; 4] = ["hosts.yaml", "services.yaml", "kubernetes.yaml", "blind.yaml"];

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn faults_are_named_and_healthy_targets_left_alone() {
    let setting = |name: &str| env::var(format!("STANCH_FAULTS_{name}")).ok().filter(|value| !value.is_empty());
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults");
    let files = setting("FILE").map_or(OWN_FAULTS.map(|name| here.join(name)).into(), |file| vec![file.into()]);
    let (only, seed) = (setting("ONLY"), setting("SEED").map_or(1, |seed| seed.parse().expect("the seed is a number")));
    let model = setting("MODEL").map(|config| trial::model_of(Path::new(&config)));
    let is_wanted = |fault: &Fault| match &only {
        Some(pattern) => regex::Regex::new(pattern).expect("--only takes a pattern").is_match(&fault.name),
        None => fault.quick,
    };

    let mut scores = Scores::begin(seed, setting("VERBOSE").is_some());
    let mut left_out = 0;
    for fault in files.iter().flat_map(|file| fault::read(file)).filter(is_wanted) {
        if fault.is_in_a_cluster() && env::var_os("STANCH_TEST_KUBECONFIG").is_none() {
            left_out += 1;
            continue;
        }
        scores.add(&fault, trial::run(&fault, seed, model.as_ref()).await);
    }
    scores.summarise();
    if left_out > 0 {
        println!("Left out {left_out}, for want of a cluster.");
    }
    // A model's score is for its user to weigh.
    assert!(model.is_some() || scores.shortfalls().is_empty(), "these fell short: {:?}", scores.shortfalls());
}
