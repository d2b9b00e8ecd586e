//! The review app, worked in Chromium as annotators would.

use serde_json::{Value, json};

use crate::rig::*;

const HOSTILE: &str = "<img src={outside}/seen onerror=document.title='hit'>";

/// Two episodes, whose checks fail them. What the page and the agent say is markup.
fn played() -> Rig {
    let page = format!(
        "<input aria-label=칸><button onclick=\"alert(note.value)\">확인</button><textarea hidden id=note>{HOSTILE}</textarea>"
    );
    let moves =
        json!([type_in("칸", "한글"), {"action": "click", "on": "확인", "thought": HOSTILE}, answer(HOSTILE, 80)]);
    let check = json!({"on": "answer", "contains": "정답"});
    let rig =
        Rig::new(page, moves.clone()).with("check", check.clone()).task("u", "{site}/", moves).with("check", check);
    rig.run("").exits(0);
    rig
}

fn stored(rig: &Rig) -> Vec<Value> {
    _ = std::fs::remove_file(rig.folder.path().join("labels.jsonl"));
    rig.does("export run --format labels --out labels.jsonl").exits(0);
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
    first.sees("form", "withheld from you");
    first.sign_in("A", false).sees(".rows", "withheld").press("KeyQ").sees("#left", "2 left");
    assert_lacks(&first.text("body"), &["stand-in", "own check"]);
    first
        .press("KeyS")
        .sees("#left", "1 left")
        .press("ArrowRight Digit4 Shift+Digit8 KeyW Enter")
        .sees("h1", "Your queue is empty");

    second.sign_in("나", false).press("KeyQ").sees("#left", "2개 남음").sees("#verdicts", "저장한 뒤에");
    second.press("Digit7 KeyN").type_text("조건을 빠뜨").compose("림").press("Enter").type_text("림");
    second
        .sees(".form h2", "저장 안 됨")
        .press("Enter")
        .sees("#left", "1개 남음")
        .press("Digit4 Enter")
        .sees("h1", "남은 작업이 없습니다");
    second.press("KeyZ").sees("#people", "A").sees("#verdicts", "과제 자체 검사");

    first
        .click("header .who + button")
        .sign_in("C", true)
        .click("nav a[href*=disputed]")
        .sees("#count", "1 of 2")
        .press("Enter");
    first
        .sees("#people", "조건을 빠뜨림")
        .sees(".form h2", "Adjudication")
        .click(".modes button:nth-child(8)")
        .click("#save");
    first.sees(".empty", "No disputes").click("nav a[href='/report']").sees("iframe", "");

    let said = |label: Value| {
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
        Vec::from_iter(stored(&rig).into_iter().map(said)),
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
    let review = Review::start(&rig, "run --annotator A");
    let (tab, again) = (Tab::open(&rig, "en", &review.links[0]), format!("run --annotator A --port {}", review.port()));
    tab.sees(".who", "A").press("Enter").sees("h1", "<t>");
    assert_lacks(&tab.url(), &["token"]);
    drop(review);
    tab.press("Digit3 KeyN").type_text("잃으면 안 되는 메모").press("Enter").sees("#banner", "was not saved");

    let _review = Review::start(&rig, &again);
    tab.go(&tab.url());
    tab.sees(".form h2", "not saved").press("Enter").sees("h1", "<u>");
    assert_eq!(
        Vec::from_iter(stored(&rig).iter().map(|label| json!([label["primary"], label["note"]]))),
        [json!(["F3", "잃으면 안 되는 메모"])]
    );
}

#[test]
fn an_episode_shows_its_steps_as_text_and_every_view_has_an_address() {
    let rig = played();
    rig.does("replay run --only t").exits(0);
    let review = Review::start(&rig, "run run-replay");
    let tab = Tab::open(&rig, "en", &review.link_to("/?run=run"));
    tab.sign_in("C", true)
        .sees("#count", "2 of 3")
        .press("Slash")
        .type_text("과 제 <t")
        .sees("#count", "1 of 3")
        .press("Enter Enter");
    tab.sees(".caption", "0 / 2");
    assert_eq!(tab.eval("document.querySelector('.stage text').textContent"), "한글");
    tab.press("ArrowRight KeyP").sees(".prompt", "This is step 2");
    tab.go(&tab.url());
    for part in [".thought", ".caption .dialog", "#answer", ".prompt"] {
        tab.sees(part, "<img src=");
    }
    wait_until("its pictures are there", || {
        tab.eval("[...document.images].every(image => image.naturalWidth == 1280)") == true
    });
    assert_eq!(
        (rig.outside.hits().len(), tab.eval("try { document.body.innerHTML = '' } catch { 'refused' }")),
        (0, json!("refused"))
    );

    tab.press("Space").sees(".caption", "2 / 2").press("KeyC").sees(".side + .side", "Faithful at 3 of 3").press("End");
    tab.go(&tab.url());
    tab.sees(".side .caption", "2 / 2")
        .sees(".side + .side .caption", "2 / 2")
        .click("#language")
        .sees("nav", "에피소드");
    let paper = || tab.eval("getComputedStyle(document.body).backgroundColor");
    let before = paper();
    tab.click("#theme");
    assert_ne!(paper(), before);
}

#[test]
fn the_list_follows_a_run_and_a_question_links_to_its_gold_and_its_judges_steps() {
    let rig = Rig::empty()
        .question("early", json!([]))
        .question("late", json!([act("read"), search("절"), answer("I don't know", 5)]))
        .results(&[["지도", "{other}/done", ""], ["절 안내", "{other}/done", "양양 낙산사"]]);
    rig.run("--only early").exits(0);
    let review = Review::start(&rig, "run --no-blind");
    let tab = Tab::open(&rig, "en", &review.links[0]);
    assert!(!tab.sees("form", "As a lead").text("form").contains("withheld"));
    tab.sign_in("A", false).sees("#count", "1 of 1");
    rig.run("").exits(0);
    let label = json!({"reasoning": "It overlooked a result, and so at step 2 it gave up.", "step": 1, "quote": "", "primary": "F5", "confidence": 50});
    let labeller = Model::saying(move |_| label.to_string());
    rig.does(&format!("judge run --method modes {}", labeller.flags())).exits(0);
    tab.sees(".rows", "fail F5")
        .click("tbody tr:nth-child(2) a")
        .sees("#gold", "result 2 at step 1")
        .click("#gold button");
    tab.sees(".results mark", "낙산사").sees(".details", "10 of 10 searches left").sees("#verdicts", "model-labelled");
    tab.click("#verdicts p button").sees(".caption", "2 / 2");
}

#[test]
fn a_training_round_shows_each_answer_only_afterwards() {
    let rig = Rig::empty();
    let review = Review::start(&rig, "--training=practice");
    let withheld = review.ask("lead.C", "episodes?show=training", None).to_string();
    assert_lacks(&withheld, &["nearly-right-range", "F7"]);
    let tab = Tab::open(&rig, "en", &review.link_to("/training"));
    tab.sign_in("A", false)
        .sees(".card", "next of 41")
        .press("Enter")
        .sees("#left", "41 left")
        .press("KeyS")
        .sees("#truth", "The answer");
    let is_sound = tab.text("#truth h2") == "Right";
    assert_eq!(tab.text("#truth").contains("Failure F"), !is_sound);
    tab.press("Enter")
        .sees("#left", "40 left")
        .press("Escape")
        .sees("#score", &format!("Outcome right: {} of 1.", u8::from(is_sound)));
    assert_eq!(review.ids("annotator.A", "").len(), 0);
}
