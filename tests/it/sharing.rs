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

#[test]
fn no_key_that_a_page_drew_can_be_worked_out_from_a_bundle() {
    let page = "<p>쪽<script>
        const key = crypto.getRandomValues(new Uint8Array(16));
        const hex = [...key].map(byte => byte.toString(16).padStart(2, 0)).join('');
        fetch('done?' + [hex, crypto.randomUUID(), btoa(String.fromCharCode(...key)).replace(/[+/]/g, c => c == '+' ? '-' : '_').slice(0, 22)]);
        document.title = Math.random()</script>";
    let rig = Rig::headless_shell().one_task(page, json!([]));
    let title = |trace: &Trace| trace.steps[0]["observation"]["title"].clone();
    let trace = rig.solve();
    let sent = rig.received().remove(0);
    let drawn = Vec::from_iter(sent.split(','));
    assert_has(&rig.replay().archive(), &drawn);
    assert_has(&String::from_utf8(rig.read("run/episodes/t/secrets.json")).unwrap(), &drawn[..1]);

    rig.exec("replay run --live --out live").exits(0);
    assert_lacks(&rig.received()[1], &drawn);
    rig.exec("export run --format bundle --out shared").exits(0);
    rig.exec("replay shared --out from-bundle").exits(0);
    let again = rig.trace_in("from-bundle");
    assert_lacks(&(rig.trace_in("shared").archive() + &all_text(&rig, "shared") + &again.archive()), &drawn);
    assert_eq!((title(&again), &again.episode["archive"]["misses"]), (title(&trace), &json!(0)));
}

#[test]
fn a_bundle_has_no_seed_from_which_a_secret_might_follow() {
    let token = "Math.random().toString(36).slice(2) + 'a1b2'";
    let issued = Page::from("<script>fetch('done?session_id=k3j4h5g6f7d8s9a0')</script>");
    let rig = Rig::headless_shell()
        .case(format!("<script>fetch('done?session_id=' + {token})</script>"), json!([]))
        .case("<input type=password aria-label=비밀번호>", json!([type_in("비밀번호", "x9!kq2-zzpl")]))
        .case(format!("<script>document.cookie = '_visitor=' + {token}; fetch('done')</script>"), json!([]))
        .case(issued, json!([]));
    rig.solve_all("");
    assert_has(&rig.exec("export run --format bundle --out shared").exits(0).stderr, &["seed is withheld", ": 2."]);
    let has_seed = rig.traces_in("shared").into_iter().map(|trace| trace.episode["seed"].is_string());
    assert_eq!(Vec::from_iter(has_seed), [false, false, true, true]);
    rig.exec("replay shared").exits(0);
}
