//! Tests that WebSockets, server-sent events and other streams are replayed, each message after what caused it.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::rig::*;

fn socket_page(url: &str, buttons: &[(&str, &str)]) -> String {
    let buttons =
        String::from_iter(buttons.iter().map(|(label, code)| format!("<button onclick=\"{code}\">{label}</button>")));
    format!(
        "{SHOW}{buttons}<script>
        const socket = new WebSocket('{url}');
        socket.binaryType = 'arraybuffer';
        socket.onopen = () => socket.send('0:환영#');
        socket.onmessage = ({{data}}) => show(typeof data == 'string' ? data : new Uint8Array(data).join('-'));
        socket.onclose = event => show('닫힘 ' + event.wasClean);
        </script>"
    )
}

fn texts(trace: &Trace) -> Vec<String> {
    (0..trace.steps.len()).map(|step| trace.visible_text(step)).collect()
}

#[test]
fn a_websocket_gives_each_actions_replies_with_or_without_tls() {
    let socket = ScriptedSocket::start();
    let buttons = [
        ("글", "socket.send('0:접수# 400:완료#')"),
        ("이진", "socket.send(new Uint8Array([0, 200, 255]))"),
        ("끝", "socket.send('0:close')"),
    ];
    let moves = json!([click("글"), click("이진"), click("글"), click("끝")]);
    let mut rig = Rig::chromium();
    for scheme in ["ws", "wss"] {
        rig = rig.case(socket_page(&format!("{scheme}://{}/chat?room=1", socket.address), &buttons), moves.clone());
    }
    let recorded = rig.solve_all(&format!("--allow-host {} --ignore-certificate-errors", socket.address));
    // The replay must not depend on that flag.
    let mut manifest = rig.read_json("run/run.json");
    manifest["settings"]["ignore_certificate_errors"] = json!(false);
    rig.write("run/run.json", manifest.to_string());
    let connections = socket.connection_count();
    rig.replay();
    for (trace, again) in recorded.iter().zip(rig.traces_in("again")) {
        assert_has(&trace.visible_text(4), &["환영", "완료", "255-200-0", "닫힘 true"]);
        assert_eq!(texts(&again), texts(trace));
        assert_eq!(json!([again.episode["attempt"], again.episode["archive"]["misses"]]), json!([1, 0]));
    }
    rig.exec("replay again").exits(0);
    assert_eq!(socket.connection_count(), connections);
}

#[test]
fn a_message_that_was_not_recorded_gets_no_reply() {
    let socket = ScriptedSocket::start();
    let buttons = [("사과", "socket.send('0:사과값#')"), ("배", "socket.send('0:배값#')")];
    let rig = Rig::chromium()
        .one_task(socket_page(&format!("ws://{}/", socket.address), &buttons), json!([click("사과")]))
        .with_field("check", json!({"on": "page", "contains": "사과값"}));
    assert_eq!(rig.solve_with(&format!("--allow-host {}", socket.address)).verdict().unwrap()["success"], true);

    let other_agent = |moves: Value, out: &str| {
        rig.model.script("t", serde_json::from_value(moves).unwrap());
        rig.run(&format!("--archive run --out {out}")).exits(0);
        let trace = rig.trace_in(out);
        json!([
            trace.visible_text(trace.steps.len() - 1).contains("사과값"),
            trace.episode["archive"]["misses"],
            trace.verdict().unwrap()["success"]
        ])
    };
    assert_eq!(other_agent(json!([act("read"), click("사과")]), "same"), json!([true, 0, true]));
    assert_eq!(other_agent(json!([{"action": "wait", "seconds": 2}]), "idle"), json!([false, 0, false]));
    assert_eq!(other_agent(json!([click("배")]), "other")[1], 1);
    assert_ne!(rig.trace_in("other").verdict().unwrap()["success"], true);
    assert_lacks(&rig.trace_in("other").visible_text(1), &["사과값", "배값"]);
}

#[test]
fn a_reply_repeats_the_id_that_the_page_has_made_up_anew() {
    let socket = ScriptedSocket::start();
    let page = format!(
        "{SHOW}<button onclick=\"socket.send('0:' + (asked = crypto.randomUUID()))\">묻기</button><script>
        const socket = new WebSocket('ws://{}/');
        let asked;
        socket.onmessage = ({{data}}) => show(data == asked ? '내 답' : '남의 답');
        </script>",
        socket.address
    );
    let rig = Rig::chromium().one_task(page, json!([click("묻기"), click("묻기")]));
    rig.solve_with(&format!("--allow-host {}", socket.address));
    assert_eq!(rig.replay().episode["archive"]["loose"], 0);
    rig.exec("export run --format bundle --out shared").exits(0);
    rig.exec("replay shared --out from-bundle").exits(0);
    let again = rig.trace_in("from-bundle");
    assert_eq!((again.visible_text(2).matches("내 답").count(), &again.episode["archive"]["loose"]), (2, &json!(2)));
}

#[test]
fn short_ids_may_differ_in_a_sockets_address_and_in_its_messages() {
    let socket = ScriptedSocket::start();
    let page = format!(
        "{SHOW}<button onclick=\"socket.send('0:' + (asked = newId()))\">묻기</button><script>
        const newId = () => String.fromCharCode(...crypto.getRandomValues(new Uint8Array(7)).map(n => 97 + n % 26));
        const socket = new WebSocket('ws://{}/?tab=' + newId());
        let asked;
        socket.onmessage = ({{data}}) => show(data == asked ? '내 답' : '남의 답');
        </script>",
        socket.address
    );
    let rig = Rig::chromium().one_task(page, json!([click("묻기"), click("묻기")]));
    rig.solve_with(&format!("--allow-host {}", socket.address));
    rig.exec("export run --format bundle --out shared").exits(0);
    rig.exec("replay shared --out from-bundle").exits(0);
    let again = rig.trace_in("from-bundle");
    assert_eq!((again.visible_text(2).matches("내 답").count(), &again.episode["archive"]["loose"]), (2, &json!(3)));
}

#[test]
fn pushed_events_and_long_polls_wait_for_the_action_that_caused_them() {
    let page = format!(
        "{SHOW}<button>가만히</button><button onclick=\"fetch('order', {{method: 'POST'}})\">주문</button><script>
        new EventSource('events').onmessage = event => show(event.data);
        fetch('poll').then(reply => reply.text()).then(show);
        </script>"
    );
    let rig = Rig::chromium().timeouts("request=1").one_task(page, json!([click("가만히"), click("주문")]));
    let signals = [Arc::new(Notify::new()), Arc::new(Notify::new())];
    let events = Page::bytes("text/event-stream", "data: 알림\n\n").body_after(signals[0].clone()).never_ending();
    let rig = rig.page("/events", events).page("/poll", Page::bytes("text/plain", "변경").after(signals[1].clone()));
    rig.site.on("/order", move |_| {
        signals.iter().for_each(|signal| signal.notify_one());
        Page::from("").delayed(300)
    });
    rig.solve();
    let again = rig.replay();
    assert_eq!(again.visible_text(1), "가만히\n주문");
    assert_has(&again.visible_text(2), &["알림", "변경"]);
    assert_eq!(again.episode["attempt"], 1);
}

#[test]
fn what_came_while_the_model_thought_is_there_before_its_action() {
    let page = format!(
        "{SHOW}<button onclick=\"show('그때 ' + latest)\">지금</button><script>
        let latest = '없음';
        new EventSource('events').onmessage = event => latest = event.data;
        </script>"
    );
    let events = Page::bytes("text/event-stream", ": open\n\n").then_after(4000, "data: 도착\n\n").never_ending();
    let rig = Rig::chromium().one_task(page, json!([click("지금")])).page("/events", events);
    rig.model.delay_first_call(5000);
    assert_has(&rig.solve().visible_text(1), &["그때 도착"]);
    let again = rig.replay();
    assert_eq!(again.episode["attempt"], 1);
}

#[test]
fn the_chunks_of_a_body_come_one_by_one_also_if_the_page_stops_reading() {
    let read = |path: &str, limit: usize| {
        format!(
            "{SHOW}<button onclick=\"read()\">읽기</button><script>async function read() {{
                const reader = (await fetch('{path}')).body.getReader();
                for (let count = 0, chunk; count < {limit} && !(chunk = await reader.read()).done; count++)
                    show(JSON.parse(new TextDecoder().decode(chunk.value)));
                reader.cancel();
            }}</script>"
        )
    };
    let chunks = Page::bytes("application/json", "\"하나\"").then_after(400, "\"둘\"").then_after(400, "\"셋\"");
    let rig = Rig::chromium()
        .page("/whole", chunks.clone())
        .page("/endless", chunks.never_ending())
        .case(read("whole", 9), json!([click("읽기")]))
        .case(read("endless", 9), json!([click("읽기"), goto("{site}/done")]))
        .case(read("endless", 1), json!([click("읽기")]));
    rig.solve_all("--jobs 1");
    rig.replay();
    let shown = Vec::from_iter(rig.traces_in("again").iter().map(|trace| trace.visible_text(1).replace('\n', " ")));
    assert_eq!(shown, ["읽기 하나 둘 셋", "읽기 하나 둘 셋", "읽기 하나"]);
}

#[test]
fn a_worker_has_its_socket_its_random_numbers_and_the_recorded_clock() {
    let socket = ScriptedSocket::start();
    let worker = format!(
        "const facts = () => [Math.random(), crypto.randomUUID(), new Date().getFullYear()].join('_');
        const answer = port => {{
            const socket = new WebSocket('wss://{}/');
            socket.onopen = () => socket.send('0:받음#');
            socket.onmessage = ({{data}}) => port.postMessage(data + '_' + facts());
        }};
        onmessage = event => answer(event.source ?? self);
        onconnect = ({{ports: [port]}}) => port.onmessage = () => answer(port);",
        socket.address
    );
    let page = |start: &str| {
        format!(
            "{SHOW}<button onclick=\"target.postMessage(0)\">일</button><script>
            let target; const receive = event => show(event.data); {start}</script>"
        )
    };
    let moves = json!([{"action": "wait", "seconds": 1}, click("일"), {"action": "wait", "seconds": 2}]);
    let rig = Rig::chromium()
        .page("/worker.js", Page::bytes("text/javascript", worker))
        .case(page("(target = new Worker('worker.js')).onmessage = receive"), moves.clone())
        .case(page("(target = new SharedWorker('worker.js').port).onmessage = receive"), moves.clone())
        .case(
            page(
                "navigator.serviceWorker.onmessage = receive; navigator.serviceWorker.register('worker.js');
                navigator.serviceWorker.ready.then(ready => target = ready.active)",
            ),
            moves,
        );
    let recorded = rig.solve_all(&format!("--allow-host {} --ignore-certificate-errors", socket.address));
    let year = &recorded[0].episode["started"].as_str().unwrap()[..4];
    for trace in &recorded {
        for file in ["episode.json", "steps.jsonl"].map(|name| trace.folder.join(name)) {
            let moved = std::fs::read_to_string(&file).unwrap().replace(&format!("\"{year}-"), "\"2020-");
            std::fs::write(file, moved).unwrap();
        }
    }
    rig.exec("replay run --out again").exits(1);
    for (trace, again) in recorded.iter().zip(rig.traces_in("again")) {
        let shown = trace.visible_text(3);
        assert_has(&shown, &["받음", &format!("_{year}")]);
        assert_eq!(again.visible_text(3), shown.replace(&format!("_{year}"), "_2020"));
    }
}
