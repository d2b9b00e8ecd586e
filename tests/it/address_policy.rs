//! Tests which addresses the agent may reach, and how fast. Every server here is the test's own.

use serde_json::json;

use crate::rig::*;

/// This name counts as public.
const SHOP: &str = "http://shop.example.com:{port}/";

#[test]
fn no_kind_of_request_reaches_a_private_server_that_is_not_named() {
    let page = "<a href=away>이동</a><a href={outside}/link target=_blank>새 창</a><img src={outside}/image>
        <iframe src={outside}/frame></iframe><link rel=prefetch href={outside}/prefetch><script>
        fetch('{outside}/fetch'); navigator.sendBeacon('{outside}/beacon'); open('{outside}/popup');
        new WebSocket('{outside}/socket'.replace('http', 'ws')); new Worker('worker.js');
        navigator.serviceWorker.register('worker.js')</script>";
    let moves = json!([goto("{outside}/typed"), goto("{site}/away"), click("이동"), click("새 창")]);
    let rig = Rig::chromium().one_task(page, moves).page("/away", Page::redirect("{outside}/redirected")).page(
        "/worker.js",
        Page::bytes("text/javascript", "fetch('{outside}/worker').finally(() => fetch('done?tried'))"),
    );
    let trace = rig.play("");
    assert_eq!((trace.status(), rig.outside.requests().len()), ("answered", 0));
    assert_eq!(rig.received(), ["tried"; 2]);
    assert_eq!(trace.paths(), ["/"; 5]);
    assert_eq!(trace.episode["last"]["tabs"].as_array().unwrap().len(), 1);
    assert_eq!(rig.prompts()[4].matches("a private address that the task does not name").count(), 4);
}

#[test]
fn a_name_that_resolves_to_a_private_address_is_refused_until_it_is_allowed() {
    let page = "<script>new WebSocket('ws://inside.example.com:{port}/done?socket')</script>";
    for (flags, expected) in [("", &[][..]), ("--allow-host inside.example.com", &["socket", "page"])] {
        let rig = Rig::chromium()
            .one_task(page, json!([{"action": "wait"}, goto("http://inside.example.com:{port}/done?page")]));
        rig.play(&format!("--resolve inside.example.com=127.0.0.1 {flags}"));
        assert_eq!(rig.received(), expected);
    }
}

#[test]
fn only_http_and_https_can_be_opened() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&secret, "비밀 파일").unwrap();
    let file = format!("file://{}", secret.path().display());
    let addresses = [&file, "chrome://version", "data:text/html,a", "javascript:fetch('done')", "view-source:{site}/"];
    let moves = addresses.map(goto).into_iter().chain([click("파일"), act("read")]).collect();
    let rig = Rig::chromium().one_task(format!("<a href={file}>파일</a>"), moves);
    let trace = rig.play("");
    assert_eq!(trace.errors(), ["The address was refused: only http and https addresses can be opened."; 5]);
    assert_lacks(&rig.prompts().concat(), &["비밀 파일"]);
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn the_debugging_port_is_refused_even_on_an_allowed_host() {
    let rig = Rig::chromium().one_task("빈 화면", json!([]));
    let folder = rig.folder.path().to_owned();
    rig.model.intercept(move |call| {
        // The browser is making and removing files, so entries that cannot be read are skipped.
        let mut entries = walkdir::WalkDir::new(&folder).into_iter().flatten();
        let file = entries.find(|entry| entry.file_name() == "DevToolsActivePort")?.into_path();
        let port = std::fs::read_to_string(file).ok()?.lines().next()?.to_owned();
        (call.step == 0).then(|| Model::completion(&goto(&format!("http://127.0.0.1:{port}/json")).to_string(), "stop"))
    });
    assert_eq!(
        rig.play("--allow-host 127.0.0.1").errors(),
        ["The address was refused: it is the browser's own debugging port."]
    );
}

#[test]
fn dialogs_are_accepted_or_dismissed_and_recorded() {
    for (flags, reply, accepted) in [("", "true", true), ("--dialogs dismiss", "false", false)] {
        let rig = Rig::chromium().one_task(
            "<button onclick=\"fetch('done?' + confirm('삭제할까요?'))\">삭제</button>",
            json!([click("삭제")]),
        );
        let notice = json!({"kind": "dialog", "dialog": "confirm", "message": "삭제할까요?", "accepted": accepted});
        assert_eq!(rig.solve_with(flags).result(0)["notices"], json!([notice]));
        assert_eq!(rig.received(), [reply]);
    }
}

#[test]
fn a_public_site_has_one_episode_at_a_time_at_a_gentle_pace() {
    let moves = || json!([goto("/done"), goto("/done")]);
    let rig = Rig::chromium().page("/", "가게").task("a", SHOP, moves()).task("b", SHOP, moves());
    let first = rig.solve_with("--resolve shop.example.com=127.0.0.1 --jobs 2 --pace 1.5");
    let order: Vec<_> = rig.model.calls().into_iter().map(|call| call.task).collect();
    assert_eq!(order, ["a", "a", "a", "b", "b", "b"]);
    let visits: Vec<_> = rig.site.requests().into_iter().filter(|request| request.path != "/favicon.ico").collect();
    // A request comes some time after its turn, so the first and the last are compared with one gap to spare.
    assert!((visits[5].at - visits[0].at).as_secs_f64() > 4.0 * 1.5);
    let charged = |name: &str| first.steps.iter().map(|step| step["timings"][name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(first.episode["charged_ms"], charged("observe_ms") + charged("act_ms"));
}
