//! Tests that a browser that dies or freezes costs at most the episode in it.

use std::sync::mpsc;

use serde_json::json;

use crate::rig::*;

/// Runs two tasks. On each of the first `kills` times that the model is asked for a second step, it kills the test's
/// own processes that match.
fn with_kills(kills: usize, is_victim: fn(&str) -> bool) -> Rig {
    let moves = || json!([click("다음"), act("back")]);
    let rig = Rig::chromium().one_task("<a href=done>다음</a>", moves()).task("next", "{site}/", moves());
    let (request_kill, kill_requests) = mpsc::channel();
    let (confirm_kill, kill_confirmations) = mpsc::channel();
    let mut left = kills;
    rig.model.intercept(move |call| {
        if call.step == 1 && left > 0 {
            left -= 1;
            request_kill.send(()).unwrap();
            kill_confirmations.recv().unwrap()
        }
        None
    });
    let child = rig.spawn("");
    for () in kill_requests.iter().take(kills) {
        assert!(rig.kill_processes(is_victim) > 0);
        confirm_kill.send(()).unwrap();
    }
    CommandOutput::from(child.wait_with_output().unwrap()).exits(0);
    wait_until("no browser is left", || rig.processes().is_empty());
    assert_eq!((rig.trace("next").status(), rig.profiles().len()), ("answered", 0));
    rig
}

fn is_browser(line: &str) -> bool {
    !line.contains("--type=")
}

#[test]
fn a_dead_browser_or_page_is_replaced_and_its_episode_done_again() {
    for is_victim in [is_browser, |line: &str| line.contains("--type=renderer")] {
        let rig = with_kills(1, is_victim);
        let episode = rig.trace("t").episode;
        assert_eq!(json!([episode["status"], episode["attempt"]]), json!(["answered", 2]));
        assert_has(&std::fs::read_to_string(rig.out().join("attempts/t/1/abandoned.json")).unwrap(), &["\"browser\""]);
    }
}

#[test]
fn a_browser_that_keeps_dying_is_the_harnesss_error() {
    let episode = with_kills(3, is_browser).trace("t").episode;
    assert_eq!(json!([episode["status"], episode["culprit"], episode["attempt"]]), json!(["error", "browser", 3]));
}

#[test]
fn a_script_that_never_ends_is_stopped() {
    let rig = Rig::chromium()
        .one_task(
            "<button onclick='for (;;);'>멈춤</button><a href=done>다음</a>",
            json!([click("멈춤"), click("다음")]),
        )
        .timeouts("call=6");
    assert_eq!(rig.solve().paths(), ["/", "/", "/done"]);
    assert_has(&rig.prompts()[1], &["The page froze"]);
}

#[test]
fn a_style_that_never_comes_is_given_up() {
    let rig = Rig::chromium()
        .one_task("<link rel=stylesheet href={other}/style><a href=done>다음</a>", json!([click("다음")]))
        .page("/style", Page::never_answering())
        .timeouts("call=6,request=2");
    assert_eq!(rig.solve().paths(), ["/", "/done"]);
}

#[test]
fn an_advert_that_hangs_does_not_hold_up_the_page() {
    let rig = Rig::chromium()
        .one_task("<a href=done>다음</a><p><iframe src={other}/advert></iframe>", json!([act("read"), click("다음")]))
        .page("/advert", "<script>setTimeout(() => { for (;;); })</script>");
    assert_eq!(rig.solve().paths(), ["/", "/", "/done"]);
}

#[test]
fn the_page_is_still_there_after_a_model_has_thought_for_long() {
    let rig = Rig::chromium().one_task("<a href=done>다음</a>", json!([]));
    rig.model.intercept(|call| {
        (call.step == 0).then(|| Model::completion(r#"{"action": "click", "ref": 1}"#, "stop").delayed(15_000))
    });
    assert_eq!(rig.solve().paths(), ["/", "/done"]);
}
