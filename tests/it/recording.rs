//! Tests what goes into an episode's network archive, by replaying it.

use std::io::Write;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::Notify;

use crate::rig::*;

const SHOW: &str = "<script>show = text => \
    document.body.append(Object.assign(document.createElement('p'), {textContent: text}))</script>";

fn euc_kr(kind: &str, text: &str) -> Page {
    Page::bytes(&format!("{kind}; charset=euc-kr"), encoding_rs::EUC_KR.encode(text).0)
}

fn script(source: &str) -> Page {
    Page::bytes("text/javascript", source)
}

#[test]
fn original_bytes_redirects_forms_and_cookies_come_back() {
    let form = r#"<script src=a.js></script><form method=post action=login><input name=who aria-label=이름></form>"#;
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped
        .write_all(&encoding_rs::EUC_KR.encode("<p>똠방각하<script>document.write(document.cookie)</script>").0)
        .unwrap();
    let home = Page::bytes("text/html; charset=euc-kr", zipped.finish().unwrap()).header("content-encoding", "gzip");
    let rig = Rig::chromium()
        .one_task(euc_kr("text/html", form), json!([submit("이름", "홍길동"), act("back")]))
        .page("/a.js", euc_kr("text/javascript", "document.write('안녕')"))
        .page("/login", Page::redirect("/hop").status(307).header("set-cookie", "first=1"))
        .page("/hop", Page::redirect("/home").header("set-cookie", "second=2"))
        .page("/home", home.header("set-cookie", "third=3").body_delayed(50));
    let archive = rig.solve().archive();
    assert_has(
        &archive,
        &[
            "WARC/1.1",
            "who=%C8%AB%B1%E6%B5%BF",
            "\u{be}\u{c8}\u{b3}\u{e7}",
            "X-Archive-Orig-content-encoding",
            "WARC-Type: revisit",
        ],
    );
    assert_eq!(archive.matches("action=login").count(), 1);
    let again = rig.replay();
    assert_has(&(again.visible_text(0) + &again.visible_text(1)), &["안녕", "똠방각하", "first=1; second=2; third=3"]);
}

#[test]
fn frames_popups_workers_and_requests_to_other_sites_are_recorded() {
    let start = format!(
        "{SHOW}<iframe src=\"{{other}}/frame\"></iframe><button onclick=\"window.open('/popup')\">창</button><script>
        new Worker('/worker.js').onmessage = event => show(event.data);
        navigator.serviceWorker.onmessage = event => show(event.data);
        navigator.serviceWorker.register('/service.js');
        navigator.serviceWorker.ready.then(ready => ready.active.postMessage(0));
        fetch('{{other}}/cors', {{method: 'PUT', headers: {{'x-a': '1'}}, body: new Blob([new Uint8Array([0, 255])])}})\
            .then(reply => reply.text()).then(show);
        const blocking = new XMLHttpRequest; blocking.open('GET', '/data?blocking', false); blocking.send(); \
        show(blocking.responseText);
        </script>"
    );
    let cors = ["access-control-allow-origin", "access-control-allow-methods", "access-control-allow-headers"];
    let rig = Rig::chromium()
        .one_task(start, json!([{"action": "wait", "seconds": 2}, click("창")]))
        .page("/frame", "<iframe src={site}/done></iframe>")
        .page("/popup", "<script>opener.show('창에서'); close()</script>")
        .page("/worker.js", script("fetch('/data?worker').then(reply => reply.text()).then(postMessage)"))
        .page(
            "/service.js",
            script("onmessage = async event => event.source.postMessage(await (await fetch('/data?service')).text())"),
        )
        .page("/cors", cors.into_iter().fold(Page::bytes("text/plain", "건너편"), |page, name| page.header(name, "*")));
    rig.site.on("/data", |request| Page::bytes("text/plain", format!("from {}", request.query)).body_delayed(20));
    rig.solve();
    // What arrives by itself as a page loads is in the first screenshot or not, by chance.
    rig.exec("replay run --out again");
    let again = rig.trace_in("again");
    assert_has(&again.visible_text(2), &["완료", "창에서", "from worker", "from service", "from blocking", "건너편"]);
    assert_eq!(again.episode["archive"]["missed"], json!([]));
}

#[test]
fn streams_and_large_files_reach_the_page_and_are_noted() {
    let start = format!(
        "{SHOW}<a href=endless>끝없는 쪽</a><script>
        const events = new EventSource('/events');
        events.onopen = () => fetch('/events/opened');
        events.onmessage = event => show(event.data);
        fetch('/chunks').then(reply => (fetch('/chunks/opened'), reply.body.getReader().read()))\
            .then(chunk => show(new TextDecoder().decode(chunk.value)));
        fetch('/large').then(reply => reply.arrayBuffer()).then(all => show(all.byteLength));
        fetch('/silent');
        </script>"
    );
    let rig = Rig::chromium()
        .one_task(start, json!([act("read"), click("끝없는 쪽")]))
        .page("/large", Page::bytes("video/mp4", vec![255; 21_000_000]))
        .page("/silent", Page::never_answering())
        .page(
            "/endless",
            Page::from(format!("<p>첫머리{}", " ".repeat(2000))).header("content-length", "3000").never_ending(),
        );
    // Recording can hold back a chunk that arrives before the page has the headers. So each stream sends its first
    // chunk only when the page says that it has them.
    for (path, kind, chunk) in
        [("/events", "text/event-stream", "data: 사건\n\n"), ("/chunks", "application/json", "조각")]
    {
        let opened = Arc::new(Notify::new());
        let stream = Page::bytes(kind, chunk).body_after(opened.clone()).never_ending();
        rig.site.on(path, move |_| stream.clone());
        rig.site.on(&format!("{path}/opened"), move |_| {
            opened.notify_one();
            Page::from("")
        });
    }
    let trace = rig.solve();
    assert_has(&(trace.visible_text(1) + &trace.visible_text(2)), &["사건", "조각", "21000000", "첫머리"]);
    let notes =
        ["stream", "large", "unanswered"].map(|gap| trace.archive().matches(&format!("not-recorded: {gap}")).count());
    assert_eq!(notes, [3, 1, 1]);
}

#[test]
fn downloads_failures_and_refusals_happen_again() {
    let attachment = Page::bytes("text/plain", "공고문").header("content-disposition", "attachment; filename=a.txt");
    let moves =
        json!([click("받기"), act("read"), click("밖"), goto("{site}/missing"), goto("http://nowhere.invalid/")]);
    let rig = Rig::chromium()
        .one_task("<a href=file>받기</a> <a href={outside}/>밖</a>", moves)
        .page("/file", attachment.body_delayed(300));
    rig.solve();
    let again = rig.replay();
    assert_has(&again.result(1).to_string(), &["공고문"]);
    assert_has(&again.result(2).to_string(), &["private address"]);
    assert_eq!(again.episode["archive"]["misses"], 0);
}

#[test]
fn no_record_keeps_no_archive_and_leaves_chance_alone() {
    let rig = Rig::chromium().one_task("<p>쪽", json!([]));
    let trace = rig.solve_with("--no-record");
    assert!(!trace.folder.join("network.warc.gz").exists() && trace.episode["seed"].is_null());
    rig.exec("replay run").fails(2, &["network.warc.gz is missing", "--live"]);
    assert_has(&rig.exec("replay run --live").exits(0).stdout, &["on the real sites", "1 of 1 episodes"]);
}
