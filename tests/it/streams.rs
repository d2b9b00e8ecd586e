//! Tests that a screenshot waits for a result that comes in parts, on a stream or on a canvas, and not for a stream
//! that only stays open.

use serde_json::json;

use crate::rig::*;

const SCRIPT: &str = "const show = () => { result.style = 'width:60px;height:60px;background:#f0f' };
    const receive = ({data}) => { note.textContent = data; if (data.includes('끝')) show() };";

fn page(on_load: &str, on_click: &str) -> String {
    format!(
        "<button id=go>실행</button><p id=note></p><div id=result></div>
        <script>{SCRIPT} {on_load}; go.onclick = async () => {{ {on_click} }}</script>"
    )
}

fn events(first: &str) -> Page {
    Page::bytes("text/event-stream", format!("{first}\n\n"))
}

#[test]
fn a_result_that_comes_late_or_in_parts_is_waited_for() {
    let socket = ScriptedSocket::start().address;
    let connect = format!("const socket = new WebSocket('ws://{socket}'); socket.onmessage = receive");
    let cases = [
        (
            "",
            "for await (const data of (await fetch('parts')).body.pipeThrough(new TextDecoderStream())) receive({data})",
        ),
        (
            "",
            "const request = new XMLHttpRequest(); request.open('GET', 'paused'); request.onload = show; request.send()",
        ),
        ("", "new EventSource('events').onmessage = receive"),
        (connect.as_str(), "socket.send('0:하나 500:둘 500:끝')"),
        (&connect, "socket.send('0:조회중… 2200:끝')"),
        (&connect, "socket.send('0:끝'); note.insertAdjacentHTML('afterend', '<p>준비됨<i hidden>처리 중…</i></p>')"),
        (&connect, "await fetch('done'); setTimeout(() => socket.send('1800:끝'))"),
        (
            "const pen = document.body.appendChild(document.createElement('canvas')).getContext('2d'); let began;
            (function draw(now) { const share = (now - began) / 1500; pen.fillStyle = share < 1 ? 'gray' : '#f0f';
                pen.fillRect(0, 0, 200 * Math.min(share, 1), 60); requestAnimationFrame(draw) })()",
            "began = performance.now(); note.textContent = 1",
        ),
    ];
    let mut rig = Rig::chromium()
        .page("/paused", Page::bytes("application/json", "[1, ").then_after(2200, "2]"))
        .page("/parts", Page::bytes("text/x-parts", "하나").then_after(900, "둘").then_after(900, "끝"))
        .page(
            "/events",
            events(": open").then_after(900, "data: 하나\n\n").then_after(900, "data: 끝\n\n").never_ending(),
        );
    for (on_load, on_click) in cases {
        rig = rig.case(page(on_load, on_click), json!([click("실행")]));
    }
    for ((_, on_click), trace) in cases.into_iter().zip(rig.solve_all(&format!("--allow-host {socket}"))) {
        let settled = &trace.result(0)["settled"];
        assert!(rig.calls_for(&trace)[1].magenta().is_some() && settled["quiet"] == true, "{on_click}: {settled}");
    }
}

#[test]
fn a_stream_that_stays_open_is_not_waited_for() {
    let socket = ScriptedSocket::start().address;
    let ticks = (0..200).fold(events("data: 0"), |page, tick| page.then_after(200, &format!("data: {tick}\n\n")));
    let on_load = format!(
        "new EventSource('ticks').onmessage = receive; new EventSource('silent'); fetch('silent');
        const socket = new WebSocket('ws://{socket}'); socket.onopen = () => socket.send('200:x '.repeat(200))"
    );
    let endless = Page::from(page(&on_load, "result.append('또')") + &" ".repeat(2000)).never_ending();
    let rig = Rig::chromium().timeouts("settle=3").one_task(endless, json!([click("실행"), click("실행")]));
    let rig = rig.page("/ticks", ticks).page("/silent", events(": open").never_ending());
    let trace = rig.solve_with(&format!("--allow-host {socket}"));
    for step in 0..2 {
        let settled = &trace.result(step)["settled"];
        let waited_for = settled["waited_for"].as_array().unwrap();
        assert!(settled["quiet"] == true && !waited_for.contains(&json!("request")), "{settled}");
    }
}
