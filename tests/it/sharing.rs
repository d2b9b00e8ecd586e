//! Tests the export of bundles and animations.

use image::AnimationDecoder;
use serde_json::json;

use crate::rig::*;

fn all_text(rig: &Rig, folder: &str) -> String {
    let files = files_under(&rig.folder.path().join(folder));
    files.iter().map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()).collect()
}

#[test]
fn a_bundle_has_no_cookie_or_authorisation_and_still_replays() {
    let start = "<button onclick=\"fetch('/done', {headers: {'x-pass': atob('c2VjcmV0'), \
        authorization: atob('QmVhcmVyIGhpZGRlbg==')}})\">보내기</button>";
    let rig =
        Rig::headless_shell().one_task(Page::from(start).header("set-cookie", "id=unseen"), json!([click("보내기")]));
    assert_has(&rig.solve().archive(), &["Bearer hidden", "id=unseen"]);
    rig.exec("export run --format bundle --out shared").exits(0);
    assert_lacks(
        &(rig.trace_in("shared").archive() + &all_text(&rig, "shared")),
        &["x-pass: secret", "Bearer hidden", "id=unseen"],
    );
    assert_has(&rig.exec("replay shared").exits(0).stdout, &["2 of 2 steps", "Misses: 0."]);
}

#[test]
fn a_bundle_without_content_or_answers_gives_the_same_report() {
    let moves =
        json!([search("절"), click("절 안내"), {"action": "read", "thought": "비밀글을 읽자"}, answer("낙산사", 80)]);
    let rig = Rig::headless_shell()
        .page("/temple", "<title>비밀글</title><p>비밀글: 낙산사")
        .question("right", moves)
        .with_field("checklist", json!(["양양"]))
        .question("wrong", json!([answer("신흥사", 30)]))
        .question("empty", json!([answer("", 30)]))
        .search_results(&[["절 안내", "{other}/temple", "비밀글"]]);
    rig.run("").exits(0);
    let judge = Model::replying(|call| match call.stage() {
        "grade" => json!({"reasoning": "낙산사가 아니다", "correct": false}).to_string(),
        _ => {
            json!({"reasoning": "비밀글", "step": 0, "quote": "비밀글", "primary": "F5", "confidence": 50}).to_string()
        }
    });
    rig.exec(&format!("judge run {}", judge.flags())).exits(0);
    for (flag, gone) in [("content", &["비밀글", "JFIF"][..]), ("answers", &["비밀글", "낙산사", "양양", "temple"])]
    {
        rig.exec(&format!("export run --format bundle --without-{flag} --out {flag}/run")).exits(0);
        assert_lacks(&all_text(&rig, flag), gone);
        assert_eq!(rig.exec(&format!("report {flag}/run --json")).json()[0], rig.report());
        rig.exec(&format!("judge {flag}/run {}", judge.flags())).fails(2, &["without its content"]);
    }
    rig.exec("export run --format atif --without-answers --out x").fails(2, &["for bundle"]);
}

#[test]
fn an_animation_has_a_frame_for_each_action_with_its_mark() {
    let rig = Rig::headless_shell()
        .one_task("<input aria-label=칸 style='margin:200px'>", json!([type_in("칸", "한글")]))
        .task("u", "{site}/", json!([]));
    let point = rig.solve().result(0)["point"].clone();
    rig.exec("export run --format gif --out one.gif").fails(2, &["--only"]);
    rig.exec("export run --format gif --only t --out one.gif").exits(0);
    let decoder = image::codecs::gif::GifDecoder::new(std::io::Cursor::new(rig.read("one.gif"))).unwrap();
    let frames = decoder.into_frames().collect_frames().unwrap();
    let [x, y] = ["x", "y"].map(|axis| point[axis].as_f64().unwrap() as u32);
    let is_marked =
        |frame: &image::Frame| matches!(frame.buffer().get_pixel(x, y - 22).0, [170..=255, 0..100, 0..130, _]);
    assert_eq!(Vec::from_iter(frames.iter().map(is_marked)), [true, false]);
    rig.exec("export run --format gif --out all").exits(0);
    assert_eq!(files_under(&rig.folder.path().join("all")).len(), 2);
}
