//! Tests that a damaged file costs only itself or its episode, is named once, and can be made again.

use serde_json::{Value, json};

use crate::rig::*;

const MODE: &str = "--mode search-only";

/// The ways in which a file is damaged. `None` stands for a missing file.
fn damaged_forms(whole: &[u8]) -> Vec<Option<Vec<u8>>> {
    let first_line = whole.split_inclusive(|byte| *byte == b'\n').next().unwrap();
    let mut with_hole = whole.to_vec();
    with_hole[..whole.len() / 4].fill(0);
    let forms = [Vec::new(), whole[..whole.len() / 2].to_vec(), first_line.to_vec(), vec![0; whole.len()], with_hole];
    forms.into_iter().map(Some).chain([None]).collect()
}

fn put(rig: &Rig, path: &str, content: Option<&[u8]>) {
    match content {
        Some(content) => rig.write(path, content),
        None => std::fs::remove_file(rig.folder.path().join(path)).unwrap(),
    }
}

#[track_caller]
fn assert_named_once(output: CommandOutput, path: &str) -> CommandOutput {
    let output = output.exits(0);
    assert_eq!(output.stderr.matches(path).count(), 1, "{}", output.stderr);
    output
}

/// Plays the questions `a` and `b`, whose answers need a grader.
fn played() -> Rig {
    let rig = Rig::without_browser().questions(["a", "b"], json!([["절"], "Exact Answer: 양양 낙산사"]));
    rig.play(MODE);
    rig
}

fn grader(is_correct: bool) -> Model {
    let grader = Model::start();
    let ruling = json!({"final_answer": "…", "explanation": "견주어 봄", "correct": is_correct}).to_string();
    grader.intercept(move |_| Some(Model::completion(&ruling, "stop")));
    grader
}

fn judge(rig: &Rig, grader: &Model) -> CommandOutput {
    rig.exec(&format!("judge run --method grader {}", grader.flags()))
}

fn counts(report: &Value) -> Value {
    json!([report["episodes"], report["successes"], report["unjudged"]])
}

#[test]
fn a_damaged_verdict_is_unknown_until_it_is_made_again_and_no_other_judge_takes_its_place() {
    let rig = played();
    judge(&rig, &grader(false)).exits(0);
    let earlier = files_under(&rig.out().join("episodes/a/verdicts"));
    let counted = grader(true);
    judge(&rig, &counted).exits(0);
    let mut files = files_under(&rig.out().join("episodes/a/verdicts")).into_iter();
    let file = files.find(|file| !earlier.contains(file) && file.extension().unwrap() == "json").unwrap();
    let path = file.strip_prefix(&rig.folder).unwrap().to_str().unwrap();

    for form in damaged_forms(&rig.read(path)) {
        put(&rig, path, form.as_deref());
        let report = assert_named_once(rig.exec("report run --json"), path).json()[0].take();
        assert_eq!(counts(&report), json!([2, 1, 1]));
        assert_has(&report["warnings"].to_string(), &["episodes/a/verdicts/grader"]);
        judge(&rig, &counted).exits(0);
    }
    assert_eq!((counts(&rig.report()), counted.calls().len()), (json!([2, 2, 0]), 2));

    rig.write(path, "");
    assert_named_once(rig.exec("export run --format bundle --out bundle"), path);
    assert_eq!(counts(&rig.exec("report bundle --json").json()[0]), json!([2, 1, 1]));

    let calls = path.replace(".json", ".calls.jsonl");
    rig.write(&calls, "\0\0\0\n{\"request\"");
    rig.write("run/episodes/a/verdicts/match.json", "");
    assert_named_once(judge(&rig, &counted), &calls);
    let report = rig.report();
    assert_eq!((counts(&report), &report["warnings"], counted.calls().len()), (json!([2, 2, 0]), &json!([]), 3));
}

#[test]
fn lost_steps_are_not_judged_or_exported_and_the_run_plays_them_again_and_says_so() {
    let rig = played();
    let grader = grader(true);
    let path = "run/episodes/a/steps.jsonl";
    for (index, form) in damaged_forms(&rig.read(path)).into_iter().enumerate() {
        put(&rig, path, form.as_deref());
        assert_named_once(judge(&rig, &grader), path);
        let format = ["atif", "bundle"][index % 2];
        let export = assert_named_once(rig.exec(&format!("export run --format {format} --out out{index}")), path);
        assert_has(&export.stderr, &["Episodes written: 1 of 2.", "left out"]);
    }
    assert_eq!(Vec::from_iter(grader.calls().into_iter().map(|call| call.task)), ["b"]);
    rig.write(path, "damaged");
    assert_has(&rig.report()["warnings"].to_string(), &["episodes/a/steps.jsonl is damaged"]);
    assert_eq!(Review::start(&rig, "run").ids("lead.C", "").len(), 1);

    assert_has(&assert_named_once(rig.run(MODE), path).stderr, &["a will be played again", "second try"]);
    assert_eq!(rig.read("run/attempts/a/1/steps.jsonl"), b"damaged");
    let report = rig.report();
    assert_eq!(json!([report["retried"], report["warnings"], rig.trace("b").episode["attempt"]]), json!([1, [], 1]));
}

#[test]
fn an_episode_with_a_damaged_result_is_unfinished_and_a_damaged_manifest_costs_nothing() {
    let rig = played();
    for (path, finished) in [("run/episodes/a/episode.json", 1), ("run/run.json", 2)] {
        for form in damaged_forms(&rig.read(path)) {
            put(&rig, path, form.as_deref());
            assert_eq!(assert_named_once(rig.exec("report run --json"), path).json()[0]["episodes"], finished);
        }
        assert_named_once(rig.run(MODE), path);
        assert_eq!(rig.exec("report run").exits(0).stderr, "");
    }
    assert_eq!(["a", "b"].map(|id| rig.trace(id).episode["attempt"].clone()), [2, 1]);
}

#[test]
fn a_ledger_that_has_lost_lines_gives_no_cost() {
    let rig = Rig::without_browser().provider("openai").questions(["a", "b"], json!(["Exact Answer: 낙산사"]));
    rig.run("--mode search-only").exits(0);
    assert!(rig.report()["spending"]["cost"].is_f64());
    let ledger = rig.read("run/spending.jsonl");
    rig.write("run/spending.jsonl", ledger.split_inclusive(|byte| *byte == b'\n').next().unwrap());
    let report = rig.report();
    assert_eq!(json!([report["spending"]["cost"], report["successes"]]), json!([null, 2]));
    assert_has(&report["warnings"].to_string(), &["spending.jsonl is damaged"]);

    rig.write("run/spending.jsonl", "");
    rig.run("--mode search-only --repeat 2 --max-cost 0.0001").fails(1, &["spending.jsonl is damaged", "--max-cost"]);
    assert_eq!(rig.model.calls().len(), 2);
}

#[test]
fn a_pipe_or_a_huge_file_in_a_run_counts_as_damaged() {
    let rig = played();
    let [pipe, huge] = ["run/episodes/a/steps.jsonl", "run/episodes/b/verdicts/match.json"];
    put(&rig, pipe, None);
    CommandOutput::of(std::process::Command::new("mkfifo").arg(pipe).current_dir(&rig.folder)).exits(0);
    std::fs::File::create(rig.folder.path().join(huge)).unwrap().set_len(1 << 30).unwrap();
    let warnings = rig.report()["warnings"].to_string();
    assert_has(
        &warnings,
        &["steps.jsonl is damaged: it is not an ordinary", "match.json is damaged: it is over the size"],
    );
}

#[test]
fn a_ledger_or_labels_without_end_count_as_damaged() {
    let rig = played();
    let warnings = || rig.report()["warnings"].to_string();
    for name in ["spending.jsonl", "labels.sqlite"] {
        let path = rig.out().join(name);
        std::fs::File::create(&path).unwrap().set_len(2 << 30).unwrap();
        assert_has(&warnings(), &[&format!("{name} is damaged: it is over the")]);
        std::fs::remove_file(&path).unwrap();
        CommandOutput::of(std::process::Command::new("mkfifo").arg(&path)).exits(0);
        assert_has(&warnings(), &[&format!("{name} is damaged: it is not an ordinary file")]);
        std::fs::remove_file(&path).unwrap();
    }
    let endless_view = "PRAGMA user_version = 1; CREATE VIEW labels AS \
        WITH RECURSIVE rows(number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM rows) SELECT * FROM rows";
    rusqlite::Connection::open(rig.out().join("labels.sqlite")).unwrap().execute_batch(endless_view).unwrap();
    assert_has(&warnings(), &["labels.sqlite is damaged: it has no table"]);
}

#[test]
fn files_as_an_editor_saves_them_are_not_damaged() {
    let rig = played();
    for path in ["run/episodes/a/steps.jsonl", "run/episodes/a/episode.json"] {
        let text = String::from_utf8(rig.read(path)).unwrap();
        rig.write(path, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")));
    }
    let output = rig.run(MODE).exits(0);
    assert!(output.stderr.contains("played already") && !output.stderr.contains("damaged"), "{}", output.stderr);
}

#[test]
fn damaged_labels_are_named_and_never_written_to() {
    let rig = played();
    let import = "import labels.csv --into run";
    rig.write("labels.csv", "task,annotator,outcome\na,kim,1\n");
    rig.exec(import).exits(0);
    let path = "run/labels.sqlite";
    let whole = rig.read(path);
    let cut_in_last_page = whole[..whole.len() - 9].to_vec();
    for form in damaged_forms(&whole).into_iter().flatten().chain([cut_in_last_page]) {
        rig.write(path, &form);
        let report = assert_named_once(rig.exec("report run --json"), path).json()[0].take();
        assert_has(&report["warnings"].to_string(), &["labels.sqlite is damaged"]);
        rig.exec(import).fails(2, &[path, "rename it"]);
        assert_eq!(rig.read(path), form);
    }
    assert_named_once(rig.run(MODE), path);
    rig.exec("export run --format labels --out out.csv").fails(2, &[path]);
    Review::start(&rig, "run --lead kim");
    rig.write("run/.review-tokens.json", "");
    let review = Review::start(&rig, "run --lead kim");
    let labels = format!("/api/episodes/{}/labels", review.ids(&review.token, "")[0]);
    assert_eq!(review.status(&review.token, &labels, Some(&Review::label("kim", "success"))), 500);

    std::fs::rename(rig.out().join("labels.sqlite"), rig.out().join("damaged.sqlite")).unwrap();
    rig.exec(import).exits(0);
    assert_has(&rig.report()["annotators"].to_string(), &["kim"]);
}

#[test]
fn a_check_is_restored_without_playing_and_other_evidence_is_made_again_only_on_request() {
    let mut rig = Rig::headless_shell();
    for id in ["check", "picture", "archive", "secrets"] {
        rig = rig.task(id, "{site}/done", json!([])).with_field("check", json!([{"on": "url", "contains": "done"}]));
    }
    rig.play("");
    let [check, picture, archive, secrets] =
        ["check/verdicts/check.json", "picture/screenshots/001.jpg", "archive/network.warc.gz", "secrets/secrets.json"]
            .map(|name| format!("run/episodes/{name}"));
    for path in [&check, &picture, &archive, &secrets] {
        let whole = rig.read(path);
        rig.write(path, &whole[..whole.len() / 2]);
    }
    assert_eq!(counts(&rig.report()), json!([4, 3, 1]));
    assert_named_once(rig.run(""), &check);
    assert_eq!((counts(&rig.report()), rig.model.calls().len()), (json!([4, 4, 0]), 4));

    assert_has(&assert_named_once(rig.exec("export run --format atif --out atif"), &picture).stderr, &["2 of 4"]);
    rig.exec("export run --format online-mind2web-v2 --out v2").fails(2, &["finished 2 of", "--partial"]);
    assert_has(&rig.exec("export run --format bundle --out bundle").exits(0).stderr, &[&picture, &archive, &secrets]);
    let is_in_bundle = |path: &str| rig.folder.path().join(path.replace("run/", "bundle/")).exists();
    assert!(is_in_bundle("run/episodes/archive/episode.json") && !is_in_bundle("run/episodes/secrets"));
    assert!(!is_in_bundle(&picture) && !is_in_bundle(&archive));
    assert_has(&rig.exec("report run --episodes").exits(0).stdout, &["(withheld)"]);

    let judge = Model::start();
    judge.intercept(|_| Some(Model::completion("Key points:\n1. 찾는다", "stop")));
    assert_named_once(rig.exec(&format!("judge run --only picture --method webjudge {}", judge.flags())), &picture);
    assert_eq!(rig.report()["judges"].to_string().matches("webjudge").count(), 0);

    let on_archive = assert_named_once(rig.run("--archive run --only check --only archive --out again"), &archive);
    assert_has(&on_archive.stdout, &["Unfinished episodes, which no figure includes: 1"]);
    assert_eq!(rig.run("--retry").exits(0).stderr.matches("second try").count(), 3);
    assert_eq!(Vec::from_iter(rig.traces().iter().map(|trace| trace.episode["attempt"].clone())), [1, 2, 2, 2]);
}
