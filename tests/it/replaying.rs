//! Tests what a replay repeats, what it tolerates, and what it reports.

use flate2::bufread::GzDecoder;
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::*;

fn first_divergence(rig: &Rig, flags: &str) -> Value {
    let output = rig.exec(&format!("replay run --json {flags}")).exits(1);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["replay"]["diverged"][0].take()
}

/// Changes the recording, as a different browser or a lost request would make a replay differ from it.
fn edit(rig: &Rig, file: &str, change: impl Fn(String) -> String) {
    let path = format!("run/episodes/t/{file}");
    rig.write(&path, change(String::from_utf8(rig.read(&path)).unwrap()));
}

fn delay_model(rig: &Rig, milliseconds: u64) {
    rig.model.intercept(move |_| {
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        None
    });
}

#[test]
fn a_cart_that_is_polled_gives_each_steps_answer_past_timestamps_and_callbacks() {
    let page = "<p id=cart></p><p id=jsonp></p><button onclick=\"add()\">담기</button><script>
        const read = () => fetch('/cart?_=' + performance.now()).then(reply => reply.text())\
            .then(text => cart.textContent == text || (cart.textContent = text));
        function add() {
            const form = new FormData, name = 'f' + performance.now().toFixed(); form.set('item', '우산');
            fetch('/add?at=' + Date.now(), {method: 'POST', body: form}).then(read);
            window[name] = text => jsonp.append(text);
            document.head.append(Object.assign(document.createElement('script'), {src: '/jsonp?callback=' + name}));
        }
        read(); setInterval(read, 700)</script>";
    let rig = Rig::chromium().one_task(page, json!([click("담기"), click("담기")])).page("/add", "");
    let site = rig.site.clone();
    rig.site.on("/cart", move |_| {
        Page::bytes(
            "text/plain",
            format!("{}개", site.requests().iter().filter(|request| request.path == "/add").count()),
        )
    });
    rig.site.on("/jsonp", |request| Page::bytes("text/javascript", format!("{}('ok')", &request.query[9..])));
    delay_model(&rig, 1500);
    rig.solve();
    let again = rig.replay();
    assert_eq!([0, 1, 2].map(|step| again.visible_text(step)), ["0개\n담기", "1개\nok\n담기", "2개\nok\nok\n담기"]);
    assert!(again.episode["archive"]["loose"].as_u64() >= Some(4) && again.episode["archive"]["misses"] == 0);
    assert_eq!(rig.exec("report again --json").json()[0]["usage"]["input_tokens"], 0);
}

#[test]
fn chance_is_the_same_again_and_differs_between_loads_and_episodes() {
    let page = "<p id=out></p><button onclick=\"draw()\">뽑기</button><script>
        const draw = () => out.textContent = \
            [Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(1))];
        draw(); setInterval(() => Math.random(), 30)</script><iframe src=id></iframe><iframe src=id></iframe>";
    let rig = Rig::chromium().one_task(page, json!([click("뽑기"), click("뽑기"), press("F5")])).task(
        "u",
        "{site}/",
        json!([]),
    );
    let rig = rig.page("/id", "<script>document.write(Math.random())</script>");
    let trace = rig.solve();
    assert_eq!(std::collections::HashSet::<_>::from_iter(trace.visible_text(0).lines()).len(), 4);
    let drawn = Vec::from_iter((0..4).map(|step| trace.visible_text(step)).chain([rig.trace("u").visible_text(0)]));
    let shape = regex::Regex::new(r"^0\.\d+,[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12},\d+\n")
        .unwrap();
    assert!(drawn.iter().all(|text| shape.is_match(text)), "{drawn:?}");
    assert_eq!(std::collections::HashSet::<_>::from_iter(&drawn).len(), 5);
    let again = rig.replay();
    assert_eq!(Vec::from_iter((0..4).map(|step| again.visible_text(step))), drawn[..4]);
}

#[test]
fn the_clock_is_the_recorded_one_and_cookies_outlive_the_real_date() {
    let page = "<script>document.cookie = 'hide=1; expires=' + new Date(Date.now() + 864e5).toUTCString();
        document.write([new Date().getFullYear(), Date().split(' ')[3], new Date(0).getFullYear(), \
        new Date() instanceof Date, document.cookie])</script>";
    let rig = Rig::chromium().one_task(page, json!([press("F5")]));
    let year = rig.solve().episode["started"].as_str().unwrap()[..4].to_owned();
    for file in ["episode.json", "steps.jsonl"] {
        edit(&rig, file, |text| text.replace(&format!("\"{year}-"), "\"2020-"));
    }
    assert_eq!(first_divergence(&rig, "--out again")["aspect"], "text");
    assert_eq!([0, 1].map(|step| rig.trace_in("again").visible_text(step)), ["2020,2020,1970,true,hide=1"; 2]);
    rig.exec("replay again").exits(0);
}

#[test]
fn a_ticking_banner_is_tolerated_and_a_late_popup_is_waited_for() {
    let page =
        "<div id=banner style=\"height:100px\">광고</div><button onclick=\"note.textContent = '눌림'\">단추</button>\
        <p id=note></p><script>
        setInterval(() => { banner.textContent = performance.now(); \
        banner.style.background = `hsl(${performance.now() % 360} 90% 50%)` }, 40)</script>";
    let rig = Rig::chromium()
        .one_task(page, json!([click("단추"), act("read"), goto("{site}/late"), act("read")]))
        .page("/late", "<p>본문<script>setTimeout(() => document.body.append('뒤늦은 알림'), 4000)</script>");
    rig.model.intercept(|call| {
        std::thread::sleep(std::time::Duration::from_secs(
            if call.text.contains("/late") && !call.text.contains("뒤늦은") { 5 } else { 0 },
        ));
        None
    });
    assert_has(&rig.solve().visible_text(4), &["뒤늦은 알림"]);
    assert_has(&rig.replay().visible_text(4), &["뒤늦은 알림"]);
}

#[test]
fn one_changed_digit_or_colour_is_named_with_its_step_and_pictured() {
    let rig = Rig::chromium()
        .one_task("<a href=fare>운임</a>", json!([click("운임"), act("back")]))
        .page("/fare", "<p>운임은 100원");
    rig.solve();
    edit(&rig, "steps.jsonl", |text| text.replace("100원", "700원"));
    let output = rig.exec("replay run").exits(1);
    assert_has(
        &output.stdout,
        &[
            "2 of 3 steps (66.7%)",
            r#"t diverged at step 1: the text "운임은 700원" is gone"#,
            "Episodes that took more than one attempt: 1.",
            "run-replay/episodes/t/difference.jpg",
        ],
    );
    assert!(image::load_from_memory(&rig.read("run-replay/episodes/t/difference.jpg")).unwrap().width() > 2 * 1280);
    assert_eq!(rig.exec("report run-replay --json").json()[0]["reuse"]["replay"]["faithful"], 2);

    let mut picture = image::load_from_memory(&rig.read("run/episodes/t/screenshots/000.jpg")).unwrap().into_rgb8();
    image::imageops::replace(&mut picture, &image::RgbImage::new(120, 80), 600, 300);
    let hash = || hex::encode(Sha256::digest(rig.read("run/episodes/t/screenshots/000.jpg")));
    let recorded = hash();
    rig.write("run/episodes/t/screenshots/000.jpg", "");
    picture.save(rig.out().join("episodes/t/screenshots/000.jpg")).unwrap();
    let named = |hash: &str| format!(r#"000.jpg","width":1280,"height":720,"sha256":"{hash}"#);
    edit(&rig, "steps.jsonl", |text| text.replace(&named(&recorded), &named(&hash())));
    let found = first_divergence(&rig, "--out again");
    assert_eq!(json!([found["step"], found["aspect"]]), json!([0, "picture"]));
}

/// Moves the records of `path` to the end, and cuts the last one short. An archive's own order varies from run to run.
fn torn_at(path: &str, mut archive: &[u8]) -> Vec<u8> {
    let target = Regex::new(&format!(r"WARC-Target-URI: \S+{path}\r")).unwrap();
    let mut records = Vec::new();
    while !archive.is_empty() {
        let start = archive;
        let text = std::io::read_to_string(GzDecoder::new(&mut archive)).unwrap();
        records.push((target.is_match(&text), &start[..start.len() - archive.len()]));
    }
    records.sort_by_key(|(is_of_path, _)| *is_of_path);
    let whole = Vec::from_iter(records.into_iter().flat_map(|(_, bytes)| bytes).copied());
    whole[..whole.len() - 20].to_vec()
}

#[test]
fn a_torn_archive_serves_up_to_the_tear_and_nothing_goes_live() {
    let start =
        "<link rel=icon href=data:,><a href=done>끝</a><script>new WebSocket('ws://127.0.0.1:{port}/socket')</script>";
    let rig = Rig::chromium()
        .one_task(start, json!([click("끝")]))
        .page("/done", format!("<link rel=icon href=data:,>{}", "완료 ".repeat(50)));
    rig.solve();
    let path = "run/episodes/t/network.warc.gz";
    let requests = rig.site.requests().len();
    assert!(rig.site.requests().iter().any(|request| request.path == "/socket"));
    rig.write(path, torn_at("/done", &rig.read(path)));
    let output = rig.exec("replay run --out again").exits(1);
    assert_has(&output.stderr, &["is torn"]);
    assert_has(&output.stdout, &["diverged at step 1: it is at", "Misses: 1"]);
    assert_has(&rig.trace_in("again").archive(), &["not-recorded: missed", "/socket"]);
    assert_eq!(rig.site.requests().len(), requests);
}

#[test]
fn a_replay_that_diverged_does_not_show_the_originals_pass() {
    let rig = Rig::headless_shell()
        .one_task("<p>운임은 100원", json!([answer("100원", 90)]))
        .with_field("check", json!({"on": "answer", "contains": "100원"}));
    assert_eq!(rig.solve().verdict().unwrap()["success"], true);
    edit(&rig, "steps.jsonl", |text| text.replace("운임은", "요금은"));
    rig.exec("replay run --out again").exits(1);
    let verdict = rig.trace_in("again").verdict().unwrap();
    assert!(verdict["success"].is_null() && verdict["reasons"].to_string().contains("diverged at step 0"), "{verdict}");

    let judge = Model::replying(|_| "Status: success".to_owned());
    rig.exec(&format!("judge again --method webjudge {}", judge.flags()));
    assert!(judge.calls().is_empty());
    // An earlier release stored the pass.
    rig.write("again/episodes/t/verdicts/check.json", rig.read("run/episodes/t/verdicts/check.json"));
    let report = &rig.exec("report again --json").json()[0];
    assert_eq!(json!([report["successes"], report["unjudged"]]), json!([0, 1]));
}

#[test]
fn a_live_replay_finds_a_moved_control_and_stops_at_one_that_is_gone() {
    let link = "<h1>안내</h1><a href=done>신청</a>";
    let rig = Rig::chromium().one_task(link, json!([click("신청")]));
    rig.solve();
    let rig = rig.page("/", format!("<a href=trap style='display:block;height:1500px'>행사</a>{link}"));
    assert_has(&rig.exec("replay run --live --out moved").exits(0).stdout, &["2 of 2 steps"]);
    assert_eq!(rig.received().len(), 2);

    let rig = rig.page("/", "<h1>안내</h1><a href=trap>탈퇴</a>");
    assert_has(&first_divergence(&rig, "--live --out moved").to_string(), &["is gone"]);
    assert_has(&first_divergence(&rig, "--live --out gone").to_string(), &["신청", "is gone"]);
    assert!(rig.site.requests().iter().all(|request| request.path != "/trap"));
    let rig = rig.page("/", link).page("/done", "<h1>미완료</h1>");
    assert_eq!(first_divergence(&rig, "--live --out closed")["step"], 1);
}

#[test]
fn a_live_replay_presses_the_button_of_the_same_row_or_none() {
    let rows = |items: &[&str]| {
        String::from_iter(
            items.iter().map(|item| format!("<p>{item} <button onclick=\"fetch('done?{item}')\">삭제</button>")),
        )
    };
    let rig = Rig::chromium().one_task(rows(&["사과", "배"]), json!([{"action": "click", "ref": 2}]));
    rig.solve();
    let rig = rig.page("/", rows(&["배", "감", "사과"]));
    rig.exec("replay run --live --out shuffled").exits(0);
    let rig = rig.page("/", rows(&["사과", "감"]));
    rig.exec("replay run --live --out gone").exits(1);
    assert_eq!(rig.received(), ["배", "배"]);
}

#[test]
fn a_live_replay_of_a_public_site_needs_consent() {
    let rig = Rig::chromium().page("/", "<p>쪽").task("t", "http://shop.example.com:{port}/", json!([]));
    rig.solve_with("--resolve shop.example.com=127.0.0.1 --named-hosts-only --pace 0");
    let requests = rig.site.requests().len();
    rig.exec("replay run --live").fails(2, &["public sites", "--yes"]);
    assert_eq!(rig.site.requests().len(), requests);
    rig.exec("replay run --live --yes --pace 0").exits(0);
    assert!(rig.site.requests().len() > requests);
}

#[test]
fn questions_and_limits_replay_with_no_provider() {
    let rig = Rig::chromium()
        .question("q", json!([search("절"), search(""), click("절 안내"), answer("낙산사", 80)]))
        .question("endless", json!([search("절"), "읽을 수 없는 답", act("read"), act("read"), act("read")]))
        .search_results(&[["절 안내", "{other}/done", ""], ["browsecomp", "{other}/leak", ""]]);
    rig.run("--max-steps 4").exits(0);
    let asked = rig.search.queries().len();
    rig.replay();
    let figures = |run: &str| {
        let report = &rig.exec(&format!("report {run} --json")).json()[0];
        json!([
            report["rate"],
            report["outcomes"],
            report["questions"]["splits"][0]["searches"],
            report["questions"]["splits"][0]["leaks"]
        ])
    };
    assert_eq!((figures("again"), rig.search.queries().len()), (figures("run"), asked));
}
