//! Runs that an earlier gilnun wrote must always open. `fixtures/format-N` is never written again: a new format gets a
//! new folder. A stand-in played and judged these, so their scores are no results.

use std::path::Path;

use serde_json::json;

use crate::rig::*;

fn format_1() -> Rig {
    let (rig, fixture) = (Rig::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fixtures/format-1"));
    for file in files_under(&fixture) {
        rig.write(file.strip_prefix(&fixture).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    rig
}

#[test]
fn format_1_is_reported_exported_and_reviewed_whole() {
    let rig = format_1();
    for (run, figures) in [("site", json!([2, 1, 4, 4000, "F4"])), ("questions", json!([2, 1, 4, 4000, "F4"]))] {
        let report = rig.does(&format!("report {run} --json")).json()[0].take();
        let mode = report["modes"]["counts"].as_array().unwrap().iter().find(|mode| mode["primary"] == 1).unwrap();
        assert_eq!(
            json!([
                report["episodes"],
                report["successes"],
                report["steps"],
                report["usage"]["input_tokens"],
                mode["code"]
            ]),
            figures
        );
        assert_has(&rig.does(&format!("report {run}")).stdout, &["Cost: unknown"]);
        rig.does(&format!("export {run} --format atif --out {run}-atif")).exits(0);
        let review = Review::start(&rig, run);
        for id in review.ids("annotator.A", "") {
            assert_has(&review.ask("annotator.A", &format!("episodes/{id}/steps/1"), None).to_string(), &["과제 <"]);
        }
    }
}

#[test]
fn format_1_resumes() {
    let rig = format_1();
    let more = format!("{} --endpoint-moved --repeat 2", rig.model.flags());
    let ran = rig
        .does(&format!("run questions.json --out questions --mode search-only {} {more}", rig.search.flags("searxng")));
    assert_has(&ran.exits(0).stderr, &["Resuming questions: 2 of 4"]);
}
