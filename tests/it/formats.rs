//! What a release stored must open in every later one. `fixtures/format-1` was written by gilnun 0.1.0, and is never
//! written again: a new format gets a new folder. A stand-in played and judged these runs, so their scores are no results.

use std::path::Path;

use serde_json::{Value, json};

use crate::rig::*;

const SITE: &str = "inputs/site.jsonl --viewport 400x240";
const QUESTIONS: &str = "inputs/questions.jsonl --mode search-only --search-pages inputs/pages";

fn release() -> Rig {
    let rig = Rig::empty();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fixtures/format-1");
    for file in files_under(&fixture) {
        rig.write(file.strip_prefix(&fixture).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    rig
}

fn report(rig: &Rig, arguments: &str) -> Value {
    rig.does(&format!("report {arguments} --json")).json()[0].take()
}

#[test]
fn each_kind_of_run_reports_the_figures_that_the_release_gave() {
    let rig = release();
    let site_judges = ["check", "webjudge:compat/org/stand-in"];
    let question_judges = ["grader:compat/org/stand-in", "match"];
    // Episodes, successes, steps, charged calls, failures labelled F4, and the judges.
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
        assert_has(&rig.does(&format!("report {run} --format html")).exits(0).stdout, &["95% interval"]);
    }
}

#[test]
fn the_labels_are_kept_and_can_be_added_to() {
    let rig = release();
    let annotators = &report(&rig, "site")["annotators"];
    assert_eq!(
        (&annotators["names"], &annotators["primary_modes"]),
        (&json!(["model.A", "model.B"]), &json!({"F4": 1}))
    );
    rig.write("more.csv", "task,annotator,outcome\nc,model.A,1\n");
    rig.does("import more.csv --into site").exits(0);
    assert_has(&rig.does("export site --format labels --out labels.csv").exits(0).stderr, &["Labels written: 4"]);
    assert_has(&String::from_utf8(rig.read("labels.csv")).unwrap(), &["칸을 잘못 읽었다"]);
    let review = Review::start(&rig, "site browse");
    for id in review.ids("annotator.A", "") {
        assert_has(&review.ask("annotator.A", &format!("episodes/{id}/steps/1"), None).to_string(), &["과제 <"]);
    }
}

#[test]
fn the_recorded_runs_replay() {
    let rig = release();
    for (run, steps) in [("site", 6), ("bundle", 6), ("browse", 4), ("search-only", 4), ("shards", 4)] {
        let replay = rig.does(&format!("replay {run} --json")).json()["replay"].take();
        assert_eq!([&replay["steps"], &replay["faithful"]], [steps, steps], "{run}");
    }
}

#[test]
fn the_runs_take_a_new_judge_and_keep_the_old_one() {
    let rig = release();
    let judge = Model::saying(|call| match call.stage() {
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
        rig.does(&format!("judge {run} --method {method} --model compat/org/new --base-url {}", judge.base())).exits(0);
        let successes = |model: &str| report(&rig, &format!("{run} --judge {method}:{model}"))["successes"].take();
        assert_eq!([successes("compat/org/stand-in"), successes("compat/org/new")], [old, new], "{run}");
    }
}

#[test]
fn the_runs_export() {
    let rig = release();
    let runs = ["site", "bundle", "browse", "search-only", "shards", "choices", "steps", "import", "synth/drafts"];
    for (number, run) in runs.iter().enumerate() {
        rig.does(&format!("export {run} --format atif --out atif-{number}")).exits(0);
        rig.does(&format!("export {run} --format bundle --out bundle-{number}")).exits(0);
        let original = report(&rig, run);
        assert_eq!(report(&rig, &format!("bundle-{number}"))["rate"], original["rate"], "{run}");
        let trajectories = std::fs::read_dir(rig.folder.path().join(format!("atif-{number}"))).unwrap();
        assert_eq!(original["episodes"], trajectories.count(), "{run}");
    }
    rig.does("export site --format online-mind2web-v2 --out submission").exits(0);
    assert_eq!(rig.read_json("submission/b/result.json")["agent_final_answer"], "99104");
}

#[test]
fn an_unfinished_run_resumes_with_the_releases_prompts() {
    let rig = release();
    for (run, tasks, left) in [
        ("unfinished-site", SITE, "2 of 3"),
        ("unfinished-questions", QUESTIONS, "1 of 2"),
        ("unfinished-choices", "inputs/choices.jsonl", "2 of 3"),
    ] {
        let ran =
            rig.does(&format!("run {tasks} --out {run} --prompts prompts --endpoint-moved {}", rig.model.flags()));
        assert_has(&ran.exits(0).stderr, &[&format!("Resuming {run}: {left}")]);
        let summary = report(&rig, run);
        assert_eq!(summary["episodes"], summary["planned"]);
    }
}

#[test]
fn the_releases_verdicts_by_matching_are_flagged_and_can_be_scored_again() {
    let rig = release();
    assert_has(&report(&rig, "choices")["warnings"].to_string(), &["earlier gilnun", "gilnun judge RUN"]);
    rig.does(&format!("run inputs/choices.jsonl --out new {}", rig.model.flags())).exits(0);
    let comparisons = || rig.does("report choices new --json").json()[1]["comparisons"].as_array().unwrap().len();
    assert_eq!(comparisons(), 0);

    // The release read no letter in "정답은 B로 보입니다."
    assert_has(&rig.does("judge choices").exits(0).stderr, &["changed 1 of the verdicts"]);
    let summary = report(&rig, "choices");
    assert_eq!((json!([summary["successes"], summary["warnings"]]), comparisons()), (json!([2, []]), 1));
    rig.does("judge choices").fails(2, &["need no judge"]);
    rig.does("judge site").fails(2, &["--model"]);
}

#[test]
fn an_unfinished_run_does_not_resume_with_other_prompts() {
    let rig = release();
    let ran = rig.does(&format!("run {SITE} --out unfinished-site --endpoint-moved {}", rig.model.flags()));
    ran.fails(2, &["the prompt json-system.md differs"]);
}

#[test]
fn the_releases_folder_of_written_questions_resumes() {
    let rig = release();
    let synth = "synth http://nurirail.test/fares --out synth --viewport 400x240 --json --queries 2 --target compat/org/stand-in";
    let summary = rig.does(&format!("{synth} --prompts prompts --endpoint-moved {}", rig.model.flags())).json();
    assert_eq!((&summary["drafts"]["passed"], rig.model.calls().len()), (&json!(1), 0));
}

#[test]
fn the_sample_run_opens() {
    let rig = Rig::empty();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("traces/sample");
    assert_eq!(Ran::of(rig.gilnun("report --json").arg(sample)).json()[0]["successes"], 1);
}
