//! Tests what goes into an episode's network archive, by replaying it.

use std::io::Write;

use serde_json::json;

use crate::rig::*;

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
        &["WARC/1.1", "who=%C8%AB%B1%E6%B5%BF", "\u{be}\u{c8}\u{b3}\u{e7}", "X-Archive-Orig-content-encoding"],
    );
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
        new EventSource('/events').onmessage = event => show(event.data);
        fetch('/chunks').then(reply => reply.body.getReader().read()).then(chunk => show(new TextDecoder().decode(chunk.value)));
        fetch('/large').then(reply => reply.arrayBuffer()).then(all => show(all.byteLength));
        fetch('/silent');
        </script>"
    );
    let endless = Page::from(format!("<p>첫머리{}", " ".repeat(2000))).header("content-length", "3000").never_ending();
    let rig = Rig::chromium()
        .one_task(start, json!([act("read"), click("끝없는 쪽")]))
        .page("/events", Page::bytes("text/event-stream", "data: 사건\n\n").never_ending())
        .page("/chunks", Page::bytes("application/json", "조각").never_ending())
        .page("/large", Page::bytes("video/mp4", vec![255; 21_000_000]))
        .page("/silent", Page::never_answering())
        .page("/endless", endless);
    let trace = rig.solve();
    assert_has(&(trace.visible_text(1) + &trace.visible_text(2)), &["사건", "조각", "21000000", "첫머리"]);
    let notes = ["WARC-Truncated: time", "not-recorded: large", "not-recorded: unanswered"];
    assert_eq!(notes.map(|note| trace.archive().matches(note).count()), [3, 1, 1]);
    rig.exec("replay run --out again").exits(1);
    let again = rig.trace_in("again");
    assert_has(&(again.visible_text(1) + &again.visible_text(2)), &["사건", "조각", "첫머리"]);
    assert_eq!(again.episode["archive"]["misses"], 1);
}

#[test]
fn an_image_that_is_still_arriving_is_not_held_back() {
    let mut half = png(0);
    half.truncate(half.len() - 12);
    let page = format!(
        "{SHOW}<img id=photo src=photo><script>
        const timer = setInterval(() => photo.naturalWidth && (clearInterval(timer), show(photo.naturalWidth)), 20)</script>"
    );
    let rig = Rig::chromium()
        .one_task(page, json!([act("read")]))
        .page("/photo", Page::bytes("image/png", half).never_ending());
    assert_eq!(rig.solve().visible_text(1), "32");
}

#[test]
fn what_was_cut_off_is_cut_off_again() {
    let page = format!(
        "{SHOW}<iframe src=page></iframe><a href=file>받기</a><script src=cut.js onerror=\"show('스크립트 실패')\"></script><script>
        for (const path of ['stated', 'chunked']) fetch(path).then(async reply => {{
            await reply.text().then(show, () => document.title += path + reply.status);
        }});
        </script>"
    );
    let cut = |page: Page| page.header("content-length", "5000").cut_off();
    let file =
        Page::bytes("text/plain", "앞부분".repeat(300)).header("content-disposition", "attachment; filename=a.txt");
    let rig = Rig::chromium()
        .one_task(page, json!([click("받기")]))
        .page("/page", cut(Page::from(format!("<p>반쪽{}", " ".repeat(2000)))))
        .page("/cut.js", cut(script("show('실행됨')")))
        .page("/stated", cut(Page::bytes("text/plain", "온전함")))
        .page("/chunked", Page::bytes("text/plain", "온전함").cut_off())
        .page("/file", cut(file));
    let trace = rig.solve();
    assert!(trace.archive().matches("WARC-Truncated: disconnect").count() >= 5, "{}", trace.archive());
    for trace in [trace, rig.replay()] {
        assert_has(&trace.visible_text(1), &["스크립트 실패", "반쪽"]);
        assert_lacks(&trace.visible_text(1), &["온전함", "실행됨"]);
        assert_has(trace.steps[1]["observation"]["title"].as_str().unwrap(), &["stated200", "chunked200"]);
        assert_has(&trace.result(0)["notices"].to_string(), &[r#""name":"a.txt","bytes":null"#]);
    }
}

#[test]
fn headers_keep_their_bytes() {
    let name = encoding_rs::EUC_KR.encode("공고").0.into_owned();
    let with_name = |before: &str, after: &str| [before.as_bytes(), &name, after.as_bytes()].concat();
    let page = format!(
        "{SHOW}<a href=moved>이동</a> <a href=later>새로 고침</a> <a href=file>받기</a> <a href=file download>저장</a><script>
        show(document.cookie);
        fetch('data').then(reply => show(escape(reply.headers.get('x-name'))));
        </script>"
    );
    let moves = json!([click("받기"), click("저장"), click("이동"), act("back"), click("새로 고침")]);
    let rig = Rig::chromium()
        .one_task(Page::from(page).header("set-cookie", "name=홍길동"), moves)
        .page("/data", Page::from("").raw_header("x-name", &name))
        .page("/moved", Page::from("").status(302).raw_header("location", &with_name("/done?q=", "")))
        .page("/later", Page::from("잠시만").raw_header("refresh", &with_name("0; url=/done?r=", "")))
        .page(
            "/file",
            Page::bytes("text/plain", "글")
                .raw_header("content-disposition", &with_name("attachment; filename=", ".txt")),
        );
    for trace in [rig.solve(), rig.replay()] {
        assert_has(&trace.visible_text(0), &["name=홍길동", "%B0%F8%B0%ED"]);
        assert_has(&trace.result(0).to_string(), &["공고.txt"]);
        assert_has(trace.steps[3]["observation"]["url"].as_str().unwrap(), &["/done?q=%B0%F8%B0%ED"]);
        assert_has(&trace.visible_text(5), &["완료"]);
    }
}

#[test]
fn each_request_gets_the_response_that_its_headers_chose() {
    let page = format!(
        "{SHOW}<button onclick=\"ask()\">묻기</button><script>
        const asked = [{{range: 'bytes=0-1'}}, {{range: 'bytes=2-3'}}, {{'x-page': '1'}}, {{'x-page': '2'}}, {{accept: 'text/csv'}}];
        async function ask() {{
            // The real time differs in a replay, and so does the order.
            const order = [0, 1, 2, 3, 4].sort((a, b) => (a * performance.timeOrigin) % 7 - (b * performance.timeOrigin) % 7);
            const texts = [];
            for (const index of order) texts[index] = await (await fetch('data', {{headers: asked[index]}})).text();
            show(texts.join(' '));
        }}</script>"
    );
    let rig = Rig::chromium().one_task(page, json!([click("묻기")]));
    rig.site.on("/data", |request| {
        Page::bytes("text/plain", ["range", "x-page", "accept"].map(|name| request.header(name)).concat())
    });
    assert_has(&rig.solve().visible_text(1), &["bytes=0-1*/* bytes=2-3*/* 1*/* 2*/* text/csv"]);
    assert_eq!(rig.replay().episode["archive"]["loose"], 0);
    rig.exec("export run --format bundle --out shared").exits(0);
    rig.exec("replay shared").exits(0);
}

#[test]
fn large_bodies_that_arrive_at_once_are_all_kept() {
    let images = String::from_iter((0..6).map(|number| format!("<img src=large?{number}>")));
    let rig = Rig::chromium().timeouts("image=20,settle=20").one_task(images, json!([]));
    rig.site.on("/large", |request| {
        let mut image = png(0);
        image.extend(request.query.bytes().cycle().take(12 << 20));
        Page::bytes("image/png", image)
    });
    rig.solve();
    assert_eq!(files_under(&rig.out().join("bodies")).len(), 6);
}

#[test]
fn what_the_browser_caches_blocks_or_would_fetch_in_advance_is_replayed() {
    let page = format!(
        "{SHOW}<script type=speculationrules>{{\"prefetch\": [{{\"urls\": [\"/done\"]}}]}}</script>
        <script src=cached.js></script><a href=done>끝</a><script>(async () => {{
            for (const round of [1, 2]) show(await (await fetch('confirmed')).text());
            show((await fetch('{{other}}/secret', {{mode: 'no-cors'}})).type);
            await fetch('{{other}}/secret').catch(() => show('막힘'));
        }})()</script>"
    );
    let rig = Rig::chromium()
        .one_task(page, json!([press("F5"), click("끝")]))
        .page("/secret", Page::json(json!({"a": 1})))
        .page("/cached.js", script("document.write('담아 둠')").header("cache-control", "max-age=600"));
    rig.site.on("/confirmed", |request| {
        let page = Page::bytes("text/plain", "그대로").header("etag", "\"1\"").header("cache-control", "no-cache");
        if request.header("if-none-match").is_empty() { page } else { page.status(304) }
    });
    rig.solve();
    let again = rig.replay();
    assert_eq!(again.visible_text(1), "담아 둠\n끝\n그대로\n그대로\nopaque\n막힘");
    assert_eq!(again.episode["archive"]["misses"], 0);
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
