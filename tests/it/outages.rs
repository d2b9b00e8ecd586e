//! Tests that a run waits for a provider that is down, and that one refused request costs only its own episode.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::rig::*;

const FLAGS: &str = "--mode search-only --retries 1";
const DONE: &str = "Exact Answer: 낙산사";

fn questions(count: usize) -> Rig {
    Rig::without_browser().questions(numbered("q", count), json!([["절"], DONE]))
}

fn statuses(rig: &Rig) -> Vec<String> {
    rig.traces().iter().map(|trace| trace.status().to_owned()).collect()
}

/// An outage that begins with the first call to `strikes` whose argument is true, and lasts until the test ends it.
#[derive(Clone, Default)]
struct Outage {
    has_begun: Arc<AtomicBool>,
    has_ended: Arc<AtomicBool>,
}

impl Outage {
    fn strikes(&self, begins: bool) -> bool {
        let has_begun = self.has_begun.fetch_or(begins, Ordering::SeqCst) || begins;
        has_begun && !self.has_ended.load(Ordering::SeqCst)
    }

    /// Runs the command, and ends the outage once the command says that it waits. Returns that line.
    fn outlast(&self, command: &mut std::process::Command) -> String {
        let mut child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
        let mut stderr = StderrLines::of(&mut child);
        let told = stderr.wait_for("The run waits");
        self.has_ended.store(true, Ordering::SeqCst);
        stderr.wait_for("the outage is over");
        assert!(child.wait().unwrap().success());
        told
    }
}

#[test]
fn the_whole_run_waits_for_the_models_server_and_goes_on_by_itself() {
    for failure in [Model::error(503, "overloaded", "busy"), Page::from("<h1>The tunnel is offline").status(404)] {
        let rig = questions(6);
        let outage = Outage::default();
        let server = outage.clone();
        rig.model.intercept(move |call| server.strikes(call.task == "q3").then(|| failure.clone()));
        let told = outage.outlast(&mut rig.run_command(&format!("{FLAGS} --jobs 3")));
        assert_has(&told, &[" at the latest; trying again in 2s, at "]);
        assert_eq!(statuses(&rig), ["answered"; 6]);
        assert!(rig.traces().iter().all(|trace| trace.episode["attempt"] == 1));
        assert!(rig.trace("q3").steps[0]["timings"]["retry_ms"].as_u64().unwrap() >= 3000);
    }
}

#[test]
fn an_outage_of_the_search_or_of_a_judge_is_waited_for_too() {
    let rig = questions(2).question("last", json!([["암자"], "Exact Answer: 다른 절"]));
    let outage = Outage::default();
    let server = outage.clone();
    rig.search.intercept(move |query| server.strikes(query == "암자").then(|| Page::from("<h1>Blocked").status(403)));
    outage.outlast(&mut rig.run_command(FLAGS));
    let episode = rig.trace("last").episode;
    assert_eq!(json!([episode["status"], episode["searches"], episode["failed_searches"]]), json!(["answered", 1, 0]));

    let judge = Model::start();
    let outage = Outage::default();
    let server = outage.clone();
    let grade = json!({"extracted_final_answer": "다른 절", "explanation": "다름", "correct": "no"}).to_string();
    judge.intercept(move |_| {
        Some(if server.strikes(true) {
            Model::error(503, "loading", "wait")
        } else {
            Model::completion(&grade, "stop")
        })
    });
    outage.outlast(&mut rig.gilnun(&format!("judge run --method grader --retries 1 {}", judge.flags())));
    assert_eq!(json!([rig.report()["successes"], rig.report()["unjudged"]]), json!([2, 0]));
}

#[test]
fn an_outage_that_outlasts_the_limit_stops_the_run_and_loses_no_episode() {
    let rig = questions(2);
    rig.model.intercept(|_| Some(Model::error(503, "overloaded", "busy")));
    rig.run(&format!("{FLAGS} --max-outage-seconds 1")).fails(1, &["waits at most 1s", "the same command resumes"]);
    rig.model.intercept(|_| Some(Model::error(429, "rate_limit_exceeded", "later").header("retry-after", "86400")));
    rig.run(FLAGS).fails(1, &["It asks for a pause of 24h, until ", "waits at most 6h"]);
    assert!(Trace::all(&rig.out()).is_empty());

    rig.model.intercept(|_| Some(Model::error(429, "rate_limit_exceeded", "later").header("retry-after", "3600")));
    let mut child = rig.spawn(FLAGS);
    assert_has(&StderrLines::of(&mut child).wait_for("The run waits"), &["trying again in 1h, at "]);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_request_that_is_always_refused_costs_its_own_episode_even_as_the_first_of_a_command() {
    let refusals = [
        Page::from("<title>Attention Required!</title>").status(403),
        Model::error(401, "invalid_api_key", "an upstream's key is wrong"),
        Model::error(402, "billing_error", "this route has no credit"),
        Model::error(404, "not_found", "no host takes this request"),
        Model::error(429, "rate_limit_exceeded", "this request is too large").header("retry-after", "86400"),
        Model::error(500, "server_error", "this prompt breaks the template"),
    ];
    std::thread::scope(|scope| {
        for refusal in refusals {
            scope.spawn(|| {
                let rig = questions(3);
                rig.model.intercept(move |call| (call.task == "q1").then(|| refusal.clone()));
                for flags in ["", "--retry"] {
                    rig.run(&format!("{FLAGS} {flags}")).exits(0);
                    assert_eq!(statuses(&rig), ["answered", "error", "answered"]);
                }
                assert_eq!(rig.trace("q1").episode["culprit"], "provider");
                let served = rig.model.calls().iter().filter(|call| call.task != "q1").count();
                assert_eq!(rig.report()["spending"]["calls"], served, "the probes are charged too");
            });
        }
    });
}

#[test]
fn a_probe_that_fails_by_chance_does_not_turn_one_refusal_into_a_bad_key() {
    let rig = questions(2);
    let mut busy = Some(Model::error(503, "overloaded", "busy"));
    rig.model.intercept(move |call| match call.task.as_str() {
        "q0" => Some(Page::from("<title>Attention Required!</title>").status(403)),
        "" => busy.take(),
        _ => None,
    });
    rig.run(FLAGS).exits(0);
    assert_eq!(statuses(&rig), ["error", "answered"]);
}

#[test]
fn a_server_that_fails_without_a_picture_is_not_taken_to_be_down() {
    let rig = Rig::headless_shell().tasks(["a", "b"], "{site}/done", json!([]));
    rig.model.intercept(|call| (call.pictures == 0 || call.task == "b").then(|| Model::error(500, "bug", "KeyError")));
    rig.run("--retries 1").exits(0);
    assert_eq!(statuses(&rig), ["answered", "error"]);
}

#[test]
fn an_outage_that_spares_the_plain_probe_or_looks_like_a_rejection_costs_one_episode_at_most() {
    for status in [503, 400] {
        let rig = questions(4);
        let outage = Outage::default();
        let server = outage.clone();
        rig.model.intercept(move |call| {
            (!call.task.is_empty() && server.strikes(call.task == "q1")).then(|| Model::error(status, "fault", "고장"))
        });
        outage.outlast(&mut rig.run_command(FLAGS));
        assert_eq!(statuses(&rig), ["answered", "error", "answered", "answered"]);
    }
}

#[test]
fn a_long_outage_starts_an_episode_on_a_live_site_again() {
    let rig = Rig::headless_shell().timeouts("idle=1").one_task("<a href=done>다음</a>", json!([click("다음")]));
    let outage = Outage::default();
    let server = outage.clone();
    rig.model.intercept(move |call| server.strikes(call.step == 1).then(|| Model::error(503, "overloaded", "busy")));
    outage.outlast(&mut rig.run_command("--retries 1"));
    assert_eq!(json!([rig.trace("t").status(), rig.trace("t").episode["attempt"]]), json!(["answered", 2]));
    assert_eq!(rig.read_json("run/attempts/t/1/abandoned.json")["culprit"], "provider");
}

#[test]
fn a_context_that_the_model_fills_with_its_own_words_is_its_own_failure() {
    let long = "아주 긴 글 ".repeat(4000);
    let ending = |query: &str, result_title: &str| -> Value {
        let rig = Rig::without_browser().question("q", json!([[query], DONE]));
        let rig = rig.search_results(&[[result_title, "https://a.example/", "절"]]);
        rig.model.intercept(|call| {
            (call.body.to_string().len() > 20_000).then(|| Model::error(400, "context_length_exceeded", "too long"))
        });
        let episode = rig.play(&format!("{FLAGS} {}", rig.search.flags("tavily"))).episode;
        json!([episode["status"], episode["limit"], episode["culprit"], rig.report()["runnable"]["episodes"]])
    };
    assert_eq!(ending(&long, "절"), json!(["limit", "context", null, 1]));
    assert_eq!(ending("절", &long), json!(["error", null, "provider", 0]));
}
