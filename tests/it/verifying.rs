//! Tests `gilnun verify`: what it confirms, what it catches, and what it says that it could not check.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::*;

/// Exports a run in which the task `right` passes its check, and `wrong` fails it.
fn bundle() -> Rig {
    Rig::headless_shell().with_recording("verified-bundle", |rig| {
        let check = json!([{"on": "page", "contains": "완료"}, {"on": "answer", "contains": "1200"}]);
        let rig = rig
            .page("/", "<p id=lot></p><a href=done>신청</a><script>lot.append(Math.random())</script>")
            .task("right", "{site}/", json!([click("신청"), answer("1200원", 90)]))
            .with_field("check", check.clone())
            .task("wrong", "{site}/", json!([answer("1200원", 90)]))
            .with_field("check", check);
        rig.solve_all("");
        let said = rig.exec("export run --format bundle --out shared").exits(0).stderr;
        rig.write("said", said);
        rig.exec("export run --format bundle --out shared.zip").exits(0);
        rig
    })
}

fn verify(rig: &Rig, folder: &str, code: i32) -> Value {
    serde_json::from_str(&rig.exec(&format!("verify {folder} --json")).exits(code).stdout).unwrap()
}

fn figure<'a>(verification: &'a Value, name: &str) -> &'a Value {
    verification["figures"].as_array().unwrap().iter().find(|figure| figure["name"] == name).unwrap()
}

fn replace(rig: &Rig, path: &str, old: &str, new: &str) {
    let text = String::from_utf8(rig.read(path)).unwrap();
    assert_has(&text, &[old]);
    rig.write(path, text.replace(old, new));
}

/// Does what a careful forger would: makes the stated report and the list of hashes fit the changed files.
fn cover_tracks(rig: &Rig) {
    rig.write("shared/report.json", rig.exec("report shared --json").exits(0).stdout);
    let listed = String::from_utf8(rig.read("shared/SHA256SUMS")).unwrap();
    let rehash = |line: &str| {
        let path = &line[66..];
        format!("{}  {path}\n", hex::encode(Sha256::digest(rig.read(&format!("shared/{path}")))))
    };
    rig.write("shared/SHA256SUMS", String::from_iter(listed.lines().map(rehash)));
}

#[test]
fn an_untouched_bundle_is_confirmed_and_stays_untouched() {
    let rig = bundle();
    let files = files_under(&rig.folder.path().join("shared")).len();
    let verification = verify(&rig, "shared", 0);
    assert_eq!(
        *figure(&verification, "rate"),
        json!({"name": "rate", "status": "confirmed", "stated": 0.5, "found": 0.5})
    );
    assert_has(&String::from_utf8(rig.read("said")).unwrap(), &[verification["digest"].as_str().unwrap()]);
    assert_eq!(verification["digest"], hex::encode(Sha256::digest(rig.read("shared/SHA256SUMS"))));
    assert_eq!(files_under(&rig.folder.path().join("shared")).len(), files);
    let printed = rig.exec("verify shared.zip").exits(0).stdout;
    assert_has(
        &printed,
        &["match their hashes", "Replays: 2 confirmed, 0 different", "Checks and matched answers: 2 confirmed"],
    );
}

#[test]
fn a_changed_added_or_removed_file_is_named() {
    let rig = bundle();
    rig.write("shared/episodes/right/screenshots/000.jpg", rig.read("shared/episodes/right/screenshots/001.jpg"));
    rig.write("shared/episodes/wrong/verdicts/mine.txt", "x");
    std::fs::remove_file(rig.folder.path().join("shared/spending.jsonl")).unwrap();
    let printed = rig.exec("verify shared").exits(1).stdout;
    assert_has(
        &printed,
        &["right/screenshots/000.jpg was changed", "mine.txt was added", "spending.jsonl was removed"],
    );
    rig.write("shared/spending.jsonl", "");
    cover_tracks(&rig);
    let verification = verify(&rig, "shared", 1);
    assert_has(&verification["episodes"][0]["trace"].to_string(), &["000.jpg is not the picture that its step names"]);
    assert_eq!(
        [&figure(&verification, "rate")["status"], &figure(&verification, "steps")["status"]],
        ["not_checked", "confirmed"]
    );
}

#[test]
fn a_forged_verdict_is_found_by_applying_the_check_again() {
    for (task, old, new, true_successes) in [("wrong", "false", "true", 1), ("right", "true", "false", 1)] {
        let rig = bundle();
        let path = format!("shared/episodes/{task}/verdicts/check.json");
        replace(&rig, &path, &format!("\"success\": {old}"), &format!("\"success\": {new}"));
        cover_tracks(&rig);
        let verification = verify(&rig, "shared", 1);
        assert_eq!(verification["files"]["status"], "confirmed");
        let successes = figure(&verification, "successes");
        assert_eq!(json!([successes["status"], successes["found"]]), json!(["differs", true_successes]), "{task}");
    }
}

#[test]
fn a_forged_answer_or_figure_is_found() {
    let rig = bundle();
    let mut episode = rig.read_json("shared/episodes/wrong/episode.json");
    episode["answer"] = json!("900원");
    rig.write("shared/episodes/wrong/episode.json", episode.to_string());
    cover_tracks(&rig);
    assert_has(
        &rig.exec("verify shared").exits(1).stdout,
        &["wrong differs: its answer is not the one that its last step gave"],
    );

    let rig = bundle();
    replace(&rig, "shared/report.json", "\"rate\": 0.5", "\"rate\": 0.9");
    assert_eq!(
        *figure(&verify(&rig, "shared", 1), "rate"),
        json!({"name": "rate", "status": "differs", "stated": 0.9, "found": 0.5})
    );
}

#[test]
fn what_cannot_be_checked_is_never_confirmed() {
    let rig = bundle();
    rig.exec("export run --format bundle --without-content --out bare").exits(0);
    let verification = verify(&rig, "bare", 3);
    assert_eq!(
        [&figure(&verification, "rate")["status"], &verification["files"]["status"]],
        ["not_checked", "confirmed"]
    );
    assert_has(&verification["episodes"][0].to_string(), &["without its content"]);

    assert_has(&rig.exec("verify run").exits(3).stdout, &["it has no SHA256SUMS", "Figures: 0 confirmed"]);
    let rig = rig.browser(Browser::None);
    assert_eq!(figure(&verify(&rig, "shared", 3), "rate")["status"], "not_checked");
    rig.exec("verify tasks.json").fails(2, &["give a bundle's folder or zip file"]);
    rig.exec("verify shared --out run").fails(2, &["is not empty"]);
}

#[test]
fn answers_are_matched_again_and_a_models_rulings_are_used_as_stored() {
    let rig = Rig::without_browser()
        .question("same", json!(["Exact Answer: 낙산사"]))
        .question("other", json!(["Exact Answer: 신흥사"]));
    rig.run("--mode search-only").exits(0);
    let judge = Model::replying(|_| json!({"reasoning": "다르다", "correct": false}).to_string());
    rig.exec(&format!("judge run --method grader {}", judge.flags())).exits(0);
    rig.exec("export run --format bundle --out shared").exits(0);
    let calls = judge.calls().len();
    assert_has(
        &rig.exec("verify shared").exits(0).stdout,
        &["matched answers: 1 confirmed", "grader:", "as they are stored"],
    );
    assert_eq!(judge.calls().len(), calls);

    replace(&rig, "shared/episodes/other/verdicts/match.json", "\"success\": null", "\"success\": true");
    cover_tracks(&rig);
    assert_has(
        &rig.exec("verify shared").exits(1).stdout,
        &["other differs: its ruling is unjudged, and the bundle says pass"],
    );
}
