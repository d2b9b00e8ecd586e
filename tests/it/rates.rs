//! Tests what a success rate covers, and which runs may be paired.

use serde_json::{Value, json};

use crate::rig::*;

const RIGHT: &str = "Exact Answer: 낙산사";
const WRONG: &str = "Exact Answer: I don't know";
const UNSURE: &str = "Exact Answer: 그 절";

/// Adds the questions `q0`, `q1` and so on, with the model's reply to each.
fn answering(replies: &[&str]) -> Rig {
    let mut rig = Rig::without_browser();
    for (n, reply) in replies.iter().enumerate() {
        rig = rig.question(&format!("q{n}"), json!([reply]));
    }
    rig
}

fn run(rig: &Rig, flags: &str) -> CommandOutput {
    rig.run(&format!("--mode search-only --search-budget 0 {flags}"))
}

fn grader(is_correct: bool) -> Model {
    Model::replying(move |_| json!({"correct": is_correct}).to_string())
}

fn grade(rig: &Rig, run: &str, grader: &Model, flags: &str) -> CommandOutput {
    rig.exec(&format!("judge {run} --method grader {} {flags}", grader.flags())).exits(0)
}

/// Compares the runs, and returns the last one's summary.
fn compared(rig: &Rig, runs: &str) -> Value {
    rig.exec(&format!("report {runs} --json")).json().as_array_mut().unwrap().pop().unwrap()
}

#[track_caller]
fn assert_unpaired(rig: &Rig, runs: &str, reason: &str) {
    let summary = compared(rig, runs);
    assert_eq!(summary["comparisons"], json!([]));
    assert_has(&summary["warnings"].to_string(), &["not paired", reason]);
}

#[test]
fn a_trials_repeats_weigh_no_more_and_narrow_no_interval() {
    let rig = answering(&[RIGHT, WRONG, WRONG, WRONG, WRONG]);
    run(&rig, "--out once").exits(0);
    run(&rig, "--limit 1 --repeat 5").exits(0);
    run(&rig, "").exits(0);
    let [once, report] = ["once", "run"].map(|run| compared(&rig, run));
    assert_eq!(json!([report["rate"], report["tasks"], report["episodes"]]), json!([0.2, 5, 9]));
    assert_eq!(
        json!([report["interval"], report["by_steps"], report["pass_at_k"]]),
        json!([once["interval"], [[1, 0.2]], []])
    );
    let error = |summary: &Value| summary["questions"]["splits"][0]["calibration"]["error"].as_f64().unwrap();
    assert!((error(&report) - error(&once)).abs() < 1e-9);
}

#[test]
fn the_paired_test_uses_every_repeat() {
    let rig = answering(&[RIGHT; 6]);
    run(&rig, "--repeat 2 --out always").exits(0);
    let mut seen = std::collections::HashSet::new();
    rig.model.intercept(move |call| (!seen.insert(call.task.clone())).then(|| Model::completion(WRONG, "stop")));
    run(&rig, "--repeat 2 --out first-only").exits(0);
    let paired = &compared(&rig, "always first-only")["comparisons"][0]["all"];
    assert_eq!(json!([paired["tasks"], paired["difference"], paired["p"]]), json!([6, -0.5, 2.0 / 64.0]));
}

#[test]
fn an_outage_makes_the_rate_a_bound_and_no_difference() {
    let rig = answering(&[RIGHT; 16]);
    run(&rig, "--out whole").exits(0);
    rig.model.intercept(|call| call.task.ends_with(['1', '3', '5', '7', '9']).then(|| Page::from("").status(502)));
    assert_has(&run(&rig, "--retries 0").exits(0).stdout, &["≥ 50.0%", "makes the rate a lower bound: 8"]);
    let report = compared(&rig, "whole run");
    assert_eq!(
        json!([report["rate"], report["rate_at_most"], report["errors"], report["interval"][1]]),
        json!([0.5, 1.0, 8, 1.0])
    );
    let paired = &report["comparisons"][0]["all"];
    assert_eq!(json!([paired["difference"], paired["bounds"], paired["p"]]), json!([null, [-0.5, 0.0], 1.0]));
}

#[test]
fn runs_are_paired_by_the_judge_that_they_share_or_not_at_all() {
    let rig = answering(&[UNSURE; 3]);
    let [strict, lenient] = [false, true].map(grader);
    for (name, judge) in [("a", &strict), ("b", &lenient)] {
        run(&rig, &format!("--out {name}")).exits(0);
        grade(&rig, name, judge, "");
    }
    assert_unpaired(&rig, "a b", "Let one judge rule on both");

    grade(&rig, "a", &lenient, "");
    for runs in ["a b", "b a"] {
        assert_eq!(compared(&rig, runs)["comparisons"][0]["all"]["rates"], json!([1.0, 1.0]));
    }
}

#[test]
fn runs_on_other_gold_answers_are_not_paired_and_a_replay_is_no_rival() {
    let rig = answering(&[RIGHT]);
    run(&rig, "").exits(0);
    rig.replay();
    assert_lacks(&rig.exec("report run again").exits(0).stdout, &["compared"]);
    let rig = rig.with_field("answer", json!("신흥사"));
    run(&rig, "--out corrected").exits(0);
    assert_unpaired(&rig, "run corrected", "another gold answer");
}

#[test]
fn another_server_prompt_or_sampling_is_another_judge() {
    let rig = answering(&[UNSURE]);
    run(&rig, "").exits(0);
    rig.write("prompts/grader.md", "Use this as an answer key: {{ gold }} {{ response }}");
    let [first, second] = [true, false].map(grader);
    for (judge, flags, calls) in [
        (&first, "", 1),
        (&first, "", 1),
        (&second, "", 1),
        (&first, "--temperature 0.5", 2),
        (&first, "--prompts prompts", 3),
    ] {
        grade(&rig, "run", judge, flags);
        assert_eq!(judge.calls().len(), calls, "{flags}");
    }
    assert_eq!(first.calls()[0].body["temperature"], 0.0);
    let judges = rig.report()["judges"].take();
    let of_second =
        judges.as_array().unwrap().iter().find(|judge| judge["setup"]["base_url"] == second.base()).unwrap();
    assert_eq!(compared(&rig, &format!("run --judge {}", of_second["name"].as_str().unwrap()))["rate"], 0.0);
    assert_has(&grade(&rig, "run", &second, "").stderr, &["Another judge counts", of_second["name"].as_str().unwrap()]);
}

#[test]
fn a_server_that_answers_as_another_model_stops_the_run() {
    let rig = answering(&[RIGHT; 2]);
    run(&rig, "--limit 1").exits(0);
    rig.model.intercept(|call| {
        let mut body = call.reply_body(WRONG, &[]);
        body["model"] = json!("tiny");
        Some(Page::json(body))
    });
    run(&rig, "").fails(1, &["now answers as tiny", "org/stand-in before"]);
    assert_eq!(rig.report()["episodes"], 1);
    assert_has(&run(&rig, "--out other").exits(0).stdout, &["The server reports the model's name as tiny."]);
}

#[test]
fn a_replaced_picture_neither_resumes_nor_pairs() {
    let rig = Rig::without_browser();
    let item =
        |id| json!({"id": id, "question": "색은?", "options": ["검정", "흰색"], "answer": "A", "image": "p.png"});
    rig.write_lines("items.jsonl", json!([item("a"), item("b")]));
    rig.write("p.png", png(0));
    rig.run_items("items.jsonl --limit 1").exits(0);
    assert_eq!(rig.model.calls()[0].body["temperature"], 0.0);
    rig.write("p.png", png(255));
    rig.run_items("items.jsonl").fails(2, &["p.png has been replaced"]);
    rig.exec(&format!("run items.jsonl --out other {}", rig.model.flags())).exits(0);
    assert_unpaired(&rig, "run other", "p.png");
}

#[test]
fn every_format_shows_a_part_as_a_part_and_states_the_settings() {
    let rig = answering(&[RIGHT; 3]);
    run(&rig, "--limit 2 --temperature 0.37 --effort xhigh").exits(0);
    for format in ["terminal", "markdown", "latex", "html"] {
        let text = rig.exec(&format!("report run --format {format}")).exits(0).stdout;
        assert_has(
            &text,
            &[
                "tasks (2 of 3 tasks) by",
                "Success (2 of 3 tasks)",
                "temperature 0.37",
                "effort xhigh",
                "search-budget 0",
            ],
        );
        assert_lacks(&text, &["127.0.0.1"]);
    }
    for flags in ["", "--episodes"] {
        let text = rig.exec(&format!("report run --format csv {flags}")).exits(0).stdout;
        assert_has(&text, &["run_tasks,suite_tasks,settings", ",2,3,", "temperature 0.37"]);
    }
    let report = rig.report();
    assert_eq!(json!([report["tasks"], report["suite_size"], report["settings"]["effort"]]), json!([2, 3, "xhigh"]));
}

#[test]
fn a_slow_model_does_not_use_up_the_agents_time() {
    let rig = Rig::headless_shell().one_task("<a href=done>다음</a>", json!([]));
    rig.model.intercept(|call| {
        (call.step == 0).then(|| Page::json(call.reply_body(r#"{"action": "read"}"#, &[])).delayed(12_000))
    });
    assert_eq!(rig.solve_with("--max-seconds 10").steps.len(), 2);
}
