//! Tests the review app in a real browser, used as annotators would use it.

use serde_json::{Value, json};

use crate::rig::*;

const HOSTILE: &str = "<img src={outside}/seen onerror=document.title='hit'>";

/// Plays two episodes that fail their checks. Both the page and the agent write HTML markup.
fn played() -> Rig {
    let page = format!(
        "<input aria-label=칸><button onclick=\"alert(note.value)\">확인</button>\
            <textarea hidden id=note>{HOSTILE}</textarea>"
    );
    let moves =
        json!([type_in("칸", "한글"), {"action": "click", "on": "확인", "thought": HOSTILE}, answer(HOSTILE, 80)]);
    let check = json!({"on": "answer", "contains": "정답"});
    let rig = Rig::headless_shell()
        .one_task(page, moves.clone())
        .with_field("check", check.clone())
        .task("u", "{site}/", moves)
        .with_field("check", check);
    rig.run("").exits(0);
    rig
}

fn stored_labels(rig: &Rig) -> Vec<Value> {
    _ = std::fs::remove_file(rig.folder.path().join("labels.jsonl"));
    rig.exec("export run --format labels --out labels.jsonl").exits(0);
    String::from_utf8(rig.read("labels.jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn two_annotators_label_and_disagree_and_a_lead_adjudicates() {
    let rig = played();
    let review = Review::start(&rig, "run --per-episode 2");
    let [first, second] = ["en", "ko"].map(|language| Tab::open(&rig, language, &review.links[0]));
    first.wait_for("form", "withheld from you");
    first.sign_in("A", false).wait_for(".rows", "withheld").press("KeyQ").wait_for("#left", "2 left");
    assert_lacks(&first.text("body"), &["stand-in", "own check"]);
    first
        .press("KeyS")
        .wait_for("#left", "1 left")
        .press("ArrowRight Digit4 Shift+Digit8 KeyW Enter")
        .wait_for("h1", "Your queue is empty");

    second.sign_in("나", false).press("KeyQ").wait_for("#left", "2개 남음").wait_for("#verdicts", "저장한 뒤에");
    second.press("Digit7 KeyN").type_text("조건을 빠뜨").compose("림").press("Enter").type_text("림");
    second
        .wait_for(".form h2", "저장 안 됨")
        .press("Enter")
        .wait_for("#left", "1개 남음")
        .press("Digit4 Enter")
        .wait_for("h1", "남은 작업이 없습니다");
    second.press("KeyZ").wait_for("#people", "A").wait_for("#verdicts", "과제 자체 검사");

    first
        .click("header .who + button")
        .sign_in("C", true)
        .click("nav a[href*=disputed]")
        .wait_for("#count", "1 of 2")
        .press("Enter");
    first
        .wait_for("#people", "조건을 빠뜨림")
        .wait_for(".form h2", "Adjudication")
        .click(".modes button:nth-child(8)")
        .click("#save");
    first.wait_for(".empty", "No disputes").click("nav a[href='/report']").wait_for("iframe", "");

    let summarise = |label: Value| {
        json!([
            label["annotator"],
            label["outcome"],
            label["primary"],
            label["secondary"],
            label["step"],
            label["blind"]
        ])
    };
    assert_eq!(
        Vec::from_iter(stored_labels(&rig).into_iter().map(summarise)),
        [
            json!(["A", 1, null, [], null, true]),
            json!(["A", 0, "F4", ["F8"], 1, true]),
            json!(["나", 0, "F7", [], null, true]),
            json!(["나", 0, "F4", [], null, true]),
            json!(["C", 0, "F7", [], null, false]),
        ]
    );
    let people = rig.report()["annotators"].take();
    assert_eq!(
        json!([people["disputed"], people["adjudicated"], people["primary_modes"]]),
        json!([0, 1, {"F4": 1, "F7": 1}])
    );
}

#[test]
fn a_save_that_fails_is_shown_and_kept_until_the_server_is_back() {
    let rig = played();
    // The server comes back on the same port, which no other test may take meanwhile.
    let reserved = ReservedPort::reserve();
    let arguments = format!("run --annotator A --port {}", reserved.port);
    let review = Review::start(&rig, &arguments);
    let tab = Tab::open(&rig, "en", &review.links[0]);

    tab.wait_for(".who", "A").press("Enter").wait_for("h1", "<t>");
    assert_lacks(&tab.url(), &["token"]);
    drop(review);
    tab.press("Digit3 KeyN").type_text("잃으면 안 되는 메모").press("Enter").wait_for("#banner", "was not saved");

    let _review = Review::start(&rig, &arguments);
    tab.go(&tab.url());
    tab.wait_for(".form h2", "not saved").press("Enter").wait_for("h1", "<u>");
    assert_eq!(
        Vec::from_iter(stored_labels(&rig).iter().map(|label| json!([label["primary"], label["note"]]))),
        [json!(["F3", "잃으면 안 되는 메모"])]
    );
}

#[test]
fn an_episode_shows_its_steps_as_text_and_every_view_has_an_address() {
    let rig = played();
    rig.exec("replay run --only t").exits(0);
    let review = Review::start(&rig, "run run-replay");
    let tab = Tab::open(&rig, "en", &review.link_to("/?run=run"));
    tab.sign_in("C", true)
        .wait_for("#count", "2 of 3")
        .press("Slash")
        .type_text("과 제 <t")
        .wait_for("#count", "1 of 3")
        .press("Enter Enter");
    tab.wait_for(".caption", "0 / 2");
    assert_eq!(tab.eval("document.querySelector('.stage text').textContent"), "한글");
    tab.press("ArrowRight KeyP").wait_for(".prompt", "This is step 2");
    tab.go(&tab.url());
    for part in [".thought", ".caption .dialog", "#answer", ".prompt"] {
        tab.wait_for(part, "<img src=");
    }
    wait_until("its pictures are there", || {
        tab.eval("[...document.images].every(image => image.naturalWidth == 1280)") == true
    });
    assert_eq!(
        (rig.outside.requests().len(), tab.eval("try { document.body.innerHTML = '' } catch { 'refused' }")),
        (0, json!("refused"))
    );

    tab.press("Space")
        .wait_for(".caption", "2 / 2")
        .press("KeyC")
        .wait_for(".side + .side", "Faithful at 3 of 3")
        .press("End");
    tab.go(&tab.url());
    tab.wait_for(".side .caption", "2 / 2")
        .wait_for(".side + .side .caption", "2 / 2")
        .click("#language")
        .wait_for("nav", "에피소드");
    let background = || tab.eval("getComputedStyle(document.body).backgroundColor");
    let before = background();
    tab.click("#theme");
    assert_ne!(background(), before);
}

#[test]
fn the_list_follows_a_run_and_a_question_links_to_its_gold_and_its_judges_steps() {
    let rig = Rig::headless_shell()
        .question("early", json!([]))
        .question("late", json!([act("read"), search("절"), answer("I don't know", 5)]))
        .search_results(&[["지도", "{other}/done", ""], ["절 안내", "{other}/done", "양양 낙산사"]]);
    rig.run("--only early").exits(0);
    let review = Review::start(&rig, "run --no-blind");
    let tab = Tab::open(&rig, "en", &review.links[0]);
    assert!(!tab.wait_for("form", "As a lead").text("form").contains("withheld"));
    tab.sign_in("A", false).wait_for("#count", "1 of 1");
    rig.run("").exits(0);
    let label = json!({
        "reasoning": "It overlooked a result, and so at step 2 it gave up.", "step": 1, "quote": "",
        "primary": "F5", "confidence": 50,
    });
    let labeller = Model::replying(move |_| label.to_string());
    rig.exec(&format!("judge run --method modes {}", labeller.flags())).exits(0);
    tab.wait_for(".rows", "fail F5")
        .click("tbody tr:nth-child(2) a")
        .wait_for("#gold", "result 2 at step 1")
        .click("#gold button");
    tab.wait_for(".results mark", "낙산사")
        .wait_for(".details", "10 of 10 searches left")
        .wait_for("#verdicts", "model-labelled");
    tab.click("#verdicts p button").wait_for(".caption", "2 / 2");
}
