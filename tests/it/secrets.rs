//! Tests that passwords, sessions, logins, gold answers and local paths are protected in a run and in its exports.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::rig::*;

const PASSWORD: &str = "Hun+ter2&비밀 77";
const SESSION: &str = "9F2C4E7A1B8D6035CAFE";
const TOKEN: &str = "tk_Zx81Qm40Lp92Vb57";
/// These parts of the secrets look the same however the secrets are escaped.
const SECRET_FRAGMENTS: [&str; 3] = ["ter2", SESSION, "Zx81Qm40Lp92Vb57"];

/// The site repeats its secrets in an address, a page, a script and the body of a request.
fn signed_in() -> Rig {
    let form = "<form method=post action=login><input type=password name=p title=암구호></form>";
    let home = format!(
        "<h1>내 정보</h1><p>세션 {SESSION}</p><button onclick=\"send()\">조회</button><script>async function send() {{
        const {{access_token}} = await (await fetch('/token')).json();
        const reply = await fetch('/done?s={SESSION}', {{method: 'POST', body: btoa('v1:' + access_token)}});
        document.querySelector('h1').innerHTML = await reply.text() }}</script>"
    );
    let moves = json!([
        {"action": "type", "on": "암구호", "text": PASSWORD, "enter": true, "thought": format!("{PASSWORD}를 넣는다")},
        click("조회"),
        answer(&format!("세션은 {SESSION}"), 90),
    ]);
    let login =
        Page::redirect(&format!("/home?from={SESSION}")).header("set-cookie", &format!("x={SESSION}; HttpOnly"));
    let rig = Rig::chromium().one_task(form, moves).page("/login", login).page("/home", home);
    let rig = rig.page("/token", Page::json(json!({"access_token": TOKEN})));
    rig.solve();
    rig
}

/// Returns the text of every file at or under this path, with archives unzipped.
fn all_text(rig: &Rig, path: &str) -> String {
    let path = rig.folder.path().join(path);
    let read = |path: &std::path::PathBuf| {
        let bytes = std::fs::read(path).unwrap();
        let mut plain = Vec::new();
        let is_gzip = flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut plain).is_ok();
        String::from_utf8_lossy(if is_gzip { &plain } else { &bytes }).into_owned()
    };
    if path.is_dir() { files_under(&path).iter().map(read).collect() } else { read(&path) }
}

fn assert_no_export_has_a_secret(rig: &Rig) {
    rig.write(
        "in.jsonl",
        json!({"task": "t", "annotator": "A", "outcome": 0, "note": format!("{PASSWORD}가 틀림")}).to_string(),
    );
    rig.exec("import in.jsonl --into run").exits(0);
    let encoded = BASE64_STANDARD.encode(format!("v1:{TOKEN}"));
    assert_has(&all_text(rig, "run"), &[&SECRET_FRAGMENTS[..], &[&encoded]].concat());
    for (command, out) in [
        ("export run --format bundle", "bundle"),
        ("export run --format bundle --without-content", "bare"),
        ("export run --format har", "har"),
        ("export run --format atif", "atif"),
        ("export run --format online-mind2web-v1", "v1"),
        ("export run --format online-mind2web-v2", "v2"),
        ("export run --format labels", "labels.csv"),
        ("report run --episodes", "report.html"),
        ("report run --episodes", "report.json"),
    ] {
        rig.exec(&format!("{command} --out {out}")).exits(0);
        assert_lacks(
            &all_text(rig, out),
            &[&SECRET_FRAGMENTS[..], &[&encoded, rig.folder.path().to_str().unwrap()]].concat(),
        );
    }
}

#[test]
fn no_export_has_a_secret_and_the_bundle_still_replays() {
    let rig = signed_in();
    assert_no_export_has_a_secret(&rig);
    assert_has(&rig.exec("replay bundle --out again").exits(0).stdout, &["3 of 3 steps", "Misses: 0."]);
    assert_has(&rig.trace_in("again").visible_text(2), &["완료"]);
    assert_eq!(rig.exec("report bundle --json").json()[0]["annotators"], rig.report()["annotators"]);
}

#[test]
fn a_run_with_no_list_of_secrets_is_masked_from_its_trace() {
    let rig = signed_in();
    let Trace { folder, mut episode, .. } = rig.trace("t");
    std::fs::remove_file(folder.join("secrets.json")).unwrap();
    // The list of this episode is lost. Only one that never had a list is searched.
    assert_has(
        &rig.exec("export run --format bundle --out none").exits(0).stderr,
        &["secrets.json is missing", "0 of 1"],
    );
    assert_lacks(&all_text(&rig, "none"), &SECRET_FRAGMENTS);
    episode["inventory"] = json!({});
    rig.write("run/episodes/t/episode.json", episode.to_string());
    assert_no_export_has_a_secret(&rig);
}

#[test]
fn a_secret_on_the_screen_is_covered_in_the_screenshot() {
    let rig = signed_in();
    rig.exec("export run --format bundle --out bundle").exits(0);
    let lines = rig.trace("t").steps[1]["observation"]["scene"]["lines"].take();
    let line = lines.as_array().unwrap().iter().find(|line| line["text"].as_str().unwrap().contains(SESSION)).unwrap();
    let [x, y, width, height] = ["x", "y", "width", "height"].map(|side| line["rect"][side].as_f64().unwrap() as u32);
    let contrast = |run: &str| {
        let picture = image::load_from_memory(&rig.read(&format!("{run}/episodes/t/screenshots/001.jpg"))).unwrap();
        let shades = picture.crop_imm(x + 2, y + 2, width - 4, height - 4).into_luma8().into_raw();
        shades.iter().max().unwrap() - shades.iter().min().unwrap()
    };
    assert!(contrast("run") > 150 && contrast("bundle") < 40);
    assert_eq!(rig.read("run/episodes/t/screenshots/000.jpg"), rig.read("bundle/episodes/t/screenshots/000.jpg"));
}

#[test]
fn in_the_run_only_its_owner_can_read_a_secret() {
    let rig = signed_in();
    let files = files_under(&rig.out());
    let holds_one = |file: &&std::path::PathBuf| {
        let text = all_text(&rig, file.to_str().unwrap());
        SECRET_FRAGMENTS.iter().any(|secret| text.contains(secret))
            || file.extension().is_some_and(|ending| ending == "jpg")
    };
    let modes =
        Vec::from_iter(files.iter().filter(holds_one).map(|file| file.metadata().unwrap().permissions().mode()));
    assert!(modes.len() >= 7 && modes.iter().all(|mode| mode & 0o077 == 0), "{modes:?}");
}

#[test]
fn a_login_in_a_start_address_opens_the_site_and_reaches_no_model() {
    let rig = Rig::chromium().task("t", "http://kim:Op3n%40sesame@127.0.0.1:{port}/", json!([click("안쪽")]));
    let expected = format!("Basic {}", BASE64_STANDARD.encode("kim:Op3n@sesame"));
    for path in ["/", "/inner"] {
        let expected = expected.clone();
        rig.site.on(path, move |request| {
            if request.header("authorization") == expected {
                Page::from("<a href=inner>안쪽</a>")
            } else {
                Page::from("거절").status(401).header("www-authenticate", "Basic realm=staging")
            }
        });
    }
    assert_has(&rig.solve().visible_text(1), &["안쪽"]);
    let judge = Model::replying(|_| "{}".to_owned());
    rig.exec(&format!("judge run --retries 0 {}", judge.flags()));
    assert!(!judge.calls().is_empty());
    rig.exec("export run --format bundle --out bundle").exits(0);
    let sent = String::from_iter(rig.model.calls().iter().chain(&judge.calls()).map(|call| call.body.to_string()));
    assert_lacks(&(sent + &all_text(&rig, "bundle")), &["sesame", "kim:", &expected[6..]]);
    assert_has(&rig.exec("replay bundle").exits(0).stdout, &["2 of 2 steps", "Misses: 0."]);
}

#[test]
fn a_bundle_shows_no_gold_answer_and_can_be_judged_again() {
    let rig = Rig::without_browser()
        .question("t", json!(["Exact Answer: 양양의 그 절"]))
        .with_field("checklist", json!(["의상대가 있다"]));
    rig.play("--mode search-only");
    rig.exec("export run --format bundle --out bundle").exits(0);
    assert_lacks(&all_text(&rig, "bundle"), &["낙산사", "의상대", "양양"]);
    let grader = Model::replying(|_| json!({"reasoning": "낙산사와 같다", "correct": true}).to_string());
    rig.exec(&format!("judge bundle {}", grader.flags())).exits(0);
    assert_has(&grader.calls()[0].text, &["낙산사", "양양의 그 절"]);
    assert_eq!(rig.exec("report bundle --json").json()[0]["successes"], 1);
    rig.write("labels.csv", "task,annotator,outcome,note\nt,a,1,낙산사가 맞다\n");
    rig.exec("import labels.csv --into bundle").exits(0);
    assert_lacks(&all_text(&rig, "bundle"), &["낙산사", "의상대", "양양"]);
    rig.exec("export bundle --format labels --out labels.jsonl").exits(0);
    assert_has(&all_text(&rig, "labels.jsonl"), &["낙산사가 맞다"]);
    rig.exec("export bundle --format bundle --out judged").exits(0);
    assert_lacks(&all_text(&rig, "judged"), &["낙산사"]);
}

#[test]
fn no_key_follows_a_redirect() {
    for api in APIS {
        let rig = Rig::without_browser().provider(api.provider).question("t", json!([]));
        let moved = Page::redirect(&format!("{}/taken", rig.outside.url())).status(307);
        rig.model.intercept(move |_| Some(moved.clone()));
        assert_ne!(rig.run("--mode search-only --retries 0").code, Some(0));
        assert_eq!((rig.model.calls().is_empty(), rig.outside.requests().len()), (false, 0), "{}", api.provider);
    }
}

#[test]
fn a_password_that_the_agent_was_told_and_never_typed_is_masked() {
    let rig = Rig::chromium()
        .one_task("<p>로그인", json!([]))
        .with_field("instruction", json!("과제 <t> 비밀번호 open-sesame 로 로그인해 줘"));
    rig.solve();
    for format in ["bundle", "atif"] {
        assert_has(
            &rig.exec(&format!("export run --format {format} --out {format}")).stderr,
            &["Passwords masked: 1."],
        );
        assert_lacks(&all_text(&rig, format), &["sesame"]);
    }
}

#[test]
fn a_colourful_page_still_replays_once_a_line_of_it_is_covered() {
    let links =
        "<a href=/ style='color:#36c'>최근 바뀜</a> <b style='background:#36c;color:#fff'>로그인</b> ".repeat(150);
    let page = Page::from(format!("<p>{SESSION}<p>{links}")).header("set-cookie", &format!("sid={SESSION}"));
    let rig = Rig::chromium().one_task(page, json!([]));
    rig.solve();
    rig.exec("export run --format bundle --out bundle").exits(0);
    assert_ne!(rig.read("run/episodes/t/screenshots/000.jpg"), rig.read("bundle/episodes/t/screenshots/000.jpg"));
    assert_has(&rig.exec("replay bundle").exits(0).stdout, &["1 of 1 steps"]);
}
