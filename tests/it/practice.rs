//! Tests that the practice suites are ground truth: their solutions pass, and nothing less does.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rig::*;

/// Between them, these tasks use every site and every action. The slow tier plays all tasks.
const SAMPLED_TASKS: [&str; 9] = [
    "gov-garden-fee",
    "news-architect-library",
    "news-blog-lunch",
    "news-second-league",
    "news-weather-tongyeong",
    "rail-cancel-return",
    "shop-cart-tumbler",
    "shop-filter-model",
    "shop-wish-earbuds",
];

fn only(ids: &[&str]) -> String {
    Vec::from_iter(ids.iter().map(|id| format!("--only {id}"))).join(" ")
}

#[test]
fn the_reference_agent_passes_and_replays_and_is_never_called_a_model() {
    assert_reference_agent_passes_and_replays(&Rig::headless_shell(), &only(&SAMPLED_TASKS));
}

pub fn assert_reference_agent_passes_and_replays(rig: &Rig, flags: &str) {
    let output = rig.exec(&format!("run practice --model reference --out run --jobs 2 {flags}")).exits(0);
    let report = rig.report();
    assert_eq!(json!([report["rate"], report["retried"], report["model"]]), json!([1.0, 0, null]), "{}", output.stderr);
    assert_has(&output.stdout, &["the reference agent (a script, not a model"]);
    assert_every_action_is_used(&Trace::all(&rig.out()));

    // A replay starts no practice server, so every page must come from the archive.
    assert_eq!(rig.exec("replay run --jobs 2 --json").json()["replay"]["share"], 1.0);
    assert_eq!(rig.exec("report run-replay --json").json()[0]["rate"], 1.0);
    assert_every_action_is_used(&Trace::all(&rig.folder.path().join("run-replay")));
}

fn assert_every_action_is_used(traces: &[Trace]) {
    let steps = traces.iter().flat_map(|trace| &trace.steps);
    let used: BTreeSet<_> = steps.map(|step| step["actions"][0]["action"].as_str().unwrap()).collect();
    assert_eq!(used.len(), 15, "every action but search and give_up: {used:?}");
}

#[test]
fn an_agent_that_only_answers_scores_nothing() {
    assert_answering_alone_scores_nothing(&only(&["gov-garden-fee", "rail-cancel-return", "shop-cart-tumbler"]));
}

pub fn assert_answering_alone_scores_nothing(flags: &str) {
    let rig = Rig::headless_shell();
    // It claims success, and repeats the task in case the answer is in there.
    rig.model.intercept(|call| {
        let answer = format!("완료했습니다. {}", call.text.lines().nth(2).unwrap());
        Some(Model::completion(&json!({"action": "answer", "text": answer}).to_string(), "stop"))
    });
    rig.exec(&format!("run practice --out run --jobs 2 {flags} {}", rig.model.flags())).exits(0);
    let report = rig.report();
    assert_eq!(json!([report["successes"], report["unjudged"]]), json!([0, 0]));
    assert_eq!(report["outcomes"], json!({"answered": report["planned"]}));
}

#[test]
fn parallel_episodes_of_one_task_share_no_state() {
    let rig = Rig::headless_shell();
    rig.exec("run practice --model reference --out run --only shop-cart-tumbler --repeat 4 --jobs 2").exits(0);
    assert_eq!(rig.report()["successes"], 4);
}

#[test]
fn a_solution_that_does_not_fit_its_site_fails() {
    let mut rig = Rig::headless_shell().page("/", "<p>운임은 100원</p>");
    let answer = |quote| json!([act("read"), {"action": "answer", "text": "끝", "quote": quote}]);
    for (id, solution) in
        [("true", answer("100원")), ("false", answer("200원")), ("missing", json!([click("없는 단추")]))]
    {
        rig = rig.task(id, "{site}/", json!([])).with_field("solution", solution);
    }
    rig.run("--model reference").exits(0);
    let reasons = ["true", "false", "missing"].map(|id| rig.trace(id).episode["reason"].clone());
    assert_eq!(
        reasons,
        [Value::Null, json!("the page does not say \"200원\""), json!("no control is labelled \"없는 단추\"")]
    );
}

#[test]
fn a_question_of_each_type_is_solved_within_the_budget_from_three_pages_or_more() {
    assert_questions_are_solved(&Rig::headless_shell(), &only(&["bridge-waste-day", "rainy-station"]));
}

pub fn assert_questions_are_solved(rig: &Rig, flags: &str) {
    let output = rig.exec(&format!("run practice-questions --model reference --out run --jobs 2 {flags}")).exits(0);
    let report = rig.report();
    assert_eq!(json!([report["rate"], report["unjudged"]]), json!([1.0, 0]), "{}", output.stderr);
    assert_eq!(report["by_type"].as_array().unwrap().len(), 2);
    for Trace { episode, steps, .. } in Trace::all(&rig.out()) {
        let task = &episode["task"];
        let address = |url: &Value| url::Url::parse(url.as_str().unwrap()).unwrap();
        let reading = steps.iter().filter(|step| step["actions"][0]["action"] == "read");
        let read: BTreeSet<_> = reading.map(|step| address(&step["observation"]["url"])).collect();
        let chain: BTreeSet<_> =
            task["expected_chain"].as_array().unwrap().iter().map(|step| address(&step["sources"][0])).collect();
        assert!(read.len() >= 3 && read == chain, "{}: {read:?}", task["id"]);
        assert_lacks(task["instruction"].as_str().unwrap(), &[task["answer"].as_str().unwrap()]);
    }
}
