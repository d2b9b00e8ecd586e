//! Tests runs of another model on an earlier run's recorded pages, from the start or from one of its steps.

use serde_json::{Value, json};

use crate::rig::*;

/// Records an episode that puts something in a cart. The task's check looks at that cart.
fn recorded() -> Rig {
    let start =
        "<form method=post action=add><button>담기</button></form><a href=about>소개</a> <a href=cart>장바구니</a>";
    let check = json!({"on": "page", "open": "{site}/cart", "contains": "우산"});
    let rig = Rig::chromium().one_task(start, json!([click("담기"), click("장바구니")])).with_field("check", check);
    let rig = rig.page("/add", Page::redirect("/")).page("/cart", "<p>우산").page("/about", "<p>소개글");
    rig.solve();
    rig
}

fn other_model(rig: &Rig, moves: Value, flags: &str) -> (Trace, Value) {
    rig.model.script("t", serde_json::from_value(moves).unwrap());
    _ = std::fs::remove_dir_all(rig.folder.path().join("other"));
    rig.run(&format!("--archive run --out other {flags}")).exits(0);
    (rig.trace_in("other"), rig.exec("report other --json").json()[0].take())
}

#[test]
fn another_model_works_on_the_recorded_pages_and_its_misses_are_counted() {
    let rig = recorded();
    let requests = rig.site.requests().len();
    let (trace, report) = other_model(&rig, json!([click("소개"), click("담기")]), "");
    assert_eq!(trace.paths(), ["/"; 3]);
    assert_has(rig.prompts().last().unwrap(), &["not among the recorded pages"]);
    assert_eq!(json!([report["rate"], report["reuse"]["archive"]["misses"]]), json!([1.0, 1]));
    assert_has(
        &rig.exec("report other").stdout,
        &["Misses: 1, in 1 of the episodes", "does not compare with a live one"],
    );

    // The only cart in the archive is a full one, and this agent put nothing in it.
    let (_, report) = other_model(&rig, json!([]), "");
    assert_eq!(
        json!([report["successes"], report["unjudged"], report["reuse"]["archive"]["doubtful"]]),
        json!([0, 1, 1])
    );
    assert_eq!(rig.site.requests().len(), requests);
}

#[test]
fn a_model_takes_over_at_a_step_with_the_history_so_far() {
    let rig = recorded();
    let requests = rig.site.requests().len();
    let calls = rig.model.calls().len();
    let (trace, report) = other_model(&rig, json!([null, click("장바구니")]), "--from-step 1");
    assert_eq!(Vec::from_iter(trace.steps.iter().map(|step| step["replays"].as_u64())), [Some(0), None, None]);
    assert_has(&rig.prompts()[calls], &["담기", "loaded again"]);
    assert_eq!(json!([report["rate"], report["reuse"]["replay"]["share"]]), json!([1.0, 1.0]));
    assert_eq!((rig.site.requests().len(), rig.model.calls().len()), (requests, calls + 2));

    let (trace, _) = other_model(&rig, json!([null, click("소개")]), "--from-step 1 --live");
    assert_eq!(trace.visible_text(2), "소개글");
    rig.run("--archive run --out late --from-step 3").fails(2, &["only 3 steps"]);
    rig.run("--archive run --out small --from-step 1 --viewport 800x600").fails(2, &["1280x720"]);
    rig.task("new", "{site}/", json!([])).run("--archive run --out more").fails(2, &["no finished episode of new"]);
}
