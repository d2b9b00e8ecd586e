//! Tests that what a release stored opens in every later release.
//!
//! gilnun 0.1.0 wrote `fixtures/format-1`. Never write it again: a new format gets a new folder. A stand-in played and
//! judged these runs, so their scores say nothing about any model.

use std::path::Path;

use serde_json::{Value, json};

use crate::rig::*;

const SITE: &str = "inputs/site.jsonl --viewport 400x240";
const QUESTIONS: &str = "inputs/questions.jsonl --mode search-only --search-pages inputs/pages";

fn stored_runs() -> Rig {
    let rig = Rig::headless_shell();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fixtures/format-1");
    for file in files_under(&fixture) {
        rig.write(file.strip_prefix(&fixture).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    rig
}

fn report(rig: &Rig, arguments: &str) -> Value {
    rig.exec(&format!("report {arguments} --json")).json()[0].take()
}

#[test]
fn each_kind_of_run_reports_the_figures_that_the_release_gave() {
    let rig = stored_runs();
    let site_judges = ["check", "webjudge:compat/org/stand-in"];
    let question_judges = ["grader:compat/org/stand-in", "match"];
    // The figures are episodes, successes, steps, charged calls, failures labelled F4, and the judges.
    for (run, expected) in [
        ("site", json!([3, 2, 6, 20, 1, site_judges])),
        ("bundle", json!([3, 2, 6, 20, 1, site_judges])),
        ("bundle-without-answers", json!([3, 2, 6, 20, 1, site_judges])),
        ("browse", json!([2, 1, 4, 6, 1, question_judges])),
        ("search-only", json!([2, 1, 4, 6, 1, question_judges])),
        ("shards", json!([2, 1, 4, 6, 1, question_judges])),
        ("choices", json!([3, 1, 3, 3, 0, ["match"]])),
        ("steps", json!([2, 1, 2, 2, 0, ["match"]])),
        ("import", json!([2, 1, 2, 7, 1, ["webjudge:compat/org/stand-in"]])),
        ("synth/drafts", json!([1, 1, 1, 1, 0, ["check"]])),
    ] {
        let summary = report(&rig, run);
        let figures = ["/episodes", "/successes", "/steps", "/spending/calls", "/modes/counts/4/primary", "/ruled_by"];
        assert_eq!(json!(figures.map(|figure| summary.pointer(figure))), expected, "{run}");
        assert_eq!(summary["rate"], expected[1].as_f64().unwrap() / expected[0].as_f64().unwrap(), "{run}");
        assert_has(&rig.exec(&format!("report {run} --format html")).exits(0).stdout, &["95% interval"]);
    }
}

#[test]
fn the_labels_are_kept_and_can_be_added_to() {
    let rig = stored_runs();
    let annotators = &report(&rig, "site")["annotators"];
    assert_eq!(
        (&annotators["names"], &annotators["primary_modes"]),
        (&json!(["model.A", "model.B"]), &json!({"F4": 1}))
    );
    rig.write("more.csv", "task,annotator,outcome\nc,model.A,1\n");
    rig.exec("import more.csv --into site").exits(0);
    assert_has(&rig.exec("export site --format labels --out labels.csv").exits(0).stderr, &["Labels written: 4"]);
    assert_has(&String::from_utf8(rig.read("labels.csv")).unwrap(), &["칸을 잘못 읽었다"]);
    let review = Review::start(&rig, "site browse");
    for id in review.ids("annotator.A", "") {
        assert_has(&review.call_api("annotator.A", &format!("episodes/{id}/steps/1"), None).to_string(), &["과제 <"]);
    }
}

#[test]
fn the_recorded_runs_replay() {
    let rig = stored_runs();
    for (run, steps) in [("site", 6), ("bundle", 6), ("browse", 4), ("search-only", 4), ("shards", 4)] {
        let replay = rig.exec(&format!("replay {run} --json")).json()["replay"].take();
        assert_eq!([&replay["steps"], &replay["faithful"]], [steps, steps], "{run}");
    }
}

#[test]
fn the_runs_take_a_new_judge_and_keep_the_old_one() {
    let rig = stored_runs();
    let judge = Model::replying(|call| match call.stage() {
        "points" => "Key points:\n1. 찾는다".to_owned(),
        "screen" => "보인다.\nScore: 4".to_owned(),
        "verdict" => "됐다.\nStatus: success".to_owned(),
        _ => json!({"correct": true}).to_string(),
    });
    for (run, method, old, new) in [
        ("site", "webjudge", 1, 3),
        ("bundle", "webjudge", 1, 3),
        ("import", "webjudge", 1, 2),
        ("browse", "grader", 1, 2),
        ("search-only", "grader", 1, 2),
        ("shards", "grader", 1, 2),
    ] {
        rig.exec(&format!("judge {run} --method {method} --model compat/org/new --base-url {}", judge.base())).exits(0);
        let successes = |model: &str| report(&rig, &format!("{run} --judge {method}:{model}"))["successes"].take();
        assert_eq!([successes("compat/org/stand-in"), successes("compat/org/new")], [old, new], "{run}");
    }
}

#[test]
fn the_runs_export() {
    let rig = stored_runs();
    let runs = ["site", "bundle", "browse", "search-only", "shards", "choices", "steps", "import", "synth/drafts"];
    for (number, run) in runs.iter().enumerate() {
        rig.exec(&format!("export {run} --format atif --out atif-{number}")).exits(0);
        rig.exec(&format!("export {run} --format bundle --out bundle-{number}")).exits(0);
        let original = report(&rig, run);
        assert_eq!(report(&rig, &format!("bundle-{number}"))["rate"], original["rate"], "{run}");
        let trajectories = std::fs::read_dir(rig.folder.path().join(format!("atif-{number}"))).unwrap();
        assert_eq!(original["episodes"], trajectories.count(), "{run}");
    }
    rig.exec("export site --format online-mind2web-v2 --out submission").exits(0);
    assert_eq!(rig.read_json("submission/b/result.json")["agent_final_answer"], "99104");
}

#[test]
fn an_unfinished_run_resumes_with_the_releases_prompts() {
    let rig = stored_runs();
    for (run, tasks, left) in [
        ("unfinished-site", SITE, "2 of 3"),
        ("unfinished-questions", QUESTIONS, "1 of 2"),
        ("unfinished-choices", "inputs/choices.jsonl", "2 of 3"),
    ] {
        let output =
            rig.exec(&format!("run {tasks} --out {run} --prompts prompts --endpoint-moved {}", rig.model.flags()));
        assert_has(&output.exits(0).stderr, &[&format!("Resuming {run}: {left}")]);
        let summary = report(&rig, run);
        assert_eq!(summary["episodes"], summary["planned"]);
    }
}

#[test]
fn the_releases_verdicts_by_matching_are_flagged_and_can_be_scored_again() {
    let rig = stored_runs();
    assert_has(&report(&rig, "choices")["warnings"].to_string(), &["earlier gilnun", "gilnun judge RUN"]);
    rig.exec(&format!("run inputs/choices.jsonl --out new {}", rig.model.flags())).exits(0);
    let comparisons = || rig.exec("report choices new --json").json()[1]["comparisons"].as_array().unwrap().len();
    assert_eq!(comparisons(), 0);

    // The release read no letter in "정답은 B로 보입니다."
    assert_has(&rig.exec("judge choices").exits(0).stderr, &["changed 1 of the verdicts"]);
    let summary = report(&rig, "choices");
    assert_eq!((json!([summary["successes"], summary["warnings"]]), comparisons()), (json!([2, []]), 1));
    rig.exec("judge choices").fails(2, &["need no judge"]);
    rig.exec("judge site").fails(2, &["--model"]);
}

#[test]
fn an_unfinished_run_does_not_resume_with_other_prompts() {
    let rig = stored_runs();
    let output = rig.exec(&format!("run {SITE} --out unfinished-site --endpoint-moved {}", rig.model.flags()));
    output.fails(2, &["the prompt json-system.md differs"]);
}

#[test]
fn the_releases_folder_of_written_questions_resumes() {
    let rig = stored_runs();
    let synth = "synth http://nurirail.test/fares --out synth --viewport 400x240 --json \
        --queries 2 --target compat/org/stand-in";
    let summary = rig.exec(&format!("{synth} --prompts prompts --endpoint-moved {}", rig.model.flags())).json();
    assert_eq!((&summary["drafts"]["passed"], rig.model.calls().len()), (&json!(1), 0));
}

#[test]
fn the_sample_run_opens() {
    let rig = Rig::without_browser();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("traces/sample");
    assert_eq!(CommandOutput::of(rig.gilnun("report --json").arg(sample)).json()[0]["successes"], 1);
}
