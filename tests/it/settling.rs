//! A screenshot waits for what the action caused, and for nothing else. These tests look at why a wait ended, not at how long it took.

use serde_json::{Value, json};

use crate::rig::*;

const SHOW: &str = "const show = () => { document.body.insertAdjacentHTML('beforeend', '<div id=m style=width:60px;height:60px;background:#f0f></div>') };";

const ICONS: &str = "<svg xmlns='http://www.w3.org/2000/svg'><rect id='m' width='60' height='60' fill='#f0f'/></svg>";

fn page(on_load: &str, on_click: &str) -> String {
    format!(
        "<button id=go>실행</button><p id=clock>0</p><script>{SHOW} {on_load}; go.onclick = async () => {{ {on_click} }}</script>"
    )
}

fn rig(start: String, moves: Value) -> Rig {
    Rig::new(start, moves)
        .page("/slow", Page::bytes("text/plain", "1").after(700))
        .page("/fast", Page::bytes("text/plain", "1"))
        .page("/late.js", Page::bytes("text/javascript", "show()").after(500))
        .page("/icons.svg", Page::bytes("image/svg+xml", ICONS).after(700))
        .page("/poll", Page::never())
        .page("/drip", Page::bytes("text/plain", "끝").body_after(600))
        .page("/refresh", "<meta http-equiv=refresh content='1;url=script'>")
        .page("/script", "<script>setTimeout(\"location.replace('shown')\", 200)</script>")
        .page(
            "/shown",
            format!("<body><script>{SHOW} addEventListener('load', () => fetch('slow').then(show))</script>"),
        )
}

/// Clicks, and gives how the wait ended and where the result was in the next screenshot.
fn after_click(on_load: &str, on_click: &str) -> (Value, Option<(u32, u32)>) {
    let rig = rig(page(on_load, on_click), json!([click("실행")]));
    (rig.solve().result(0)["settled"].clone(), rig.model.calls()[1].magenta())
}

#[test]
fn requests_timers_and_navigations_that_an_action_causes_are_waited_for() {
    let sleep = "const sleep = ms => new Promise(done => setTimeout(done, ms))";
    for (on_click, reason) in [
        ("await (await fetch('slow')).text(); show()", "request"),
        ("await (await fetch('drip')).text(); show()", "request"),
        ("const x = new XMLHttpRequest(); x.open('GET', 'slow'); x.onload = show; x.send()", "request"),
        ("document.head.append(Object.assign(document.createElement('script'), {src: 'late.js'}))", "request"),
        ("document.body.innerHTML = '<svg><use href=icons.svg#m /></svg>'", "request"),
        ("await sleep(300); await fetch('fast'); await sleep(300); show()", "timer"),
        ("setTimeout(show, 2500)", "timer"),
        ("let n = 0; const t = setInterval(() => ++n == 4 && (clearInterval(t), show()), 200)", "timer"),
        ("location = 'refresh'", "navigation"),
        ("document.body.innerHTML = '<iframe src={other}/shown></iframe>'", "navigation"),
    ] {
        let (settled, shown) = after_click(sleep, on_click);
        assert!(shown.is_some() && settled["quiet"] == true, "{on_click}: {settled}");
        assert!(settled["waited_for"].as_array().unwrap().contains(&json!(reason)), "{on_click}: {settled}");
    }
}

#[test]
fn a_cross_site_frame_that_is_slow_to_paint_is_in_the_screenshot() {
    let shadows = "<div style='position:fixed;inset:0;z-index:-1;box-shadow:inset 0 0 90px #888'></div>".repeat(300);
    let heavy = format!(
        "<body><script>{SHOW} fetch('slow').then(() => {{ document.body.innerHTML = `{shadows}`; show() }})</script>"
    );
    let start = page("", "document.body.innerHTML = '<iframe src={other}/heavy></iframe>'");
    let rig = rig(start, json!([click("실행")])).page("/heavy", heavy);
    rig.solve();
    assert!(rig.model.calls()[1].magenta().is_some());
}

#[test]
fn things_that_move_are_shown_where_they_come_to_rest() {
    let start = "show(); m.style.cssText += 'position:fixed;top:200px;left:-900px'; m.offsetLeft";
    for on_click in [
        "m.style.transition = 'left .7s .2s'; m.style.left = '600px'",
        "m.animate({left: '600px'}, {duration: 700, fill: 'forwards'})",
        "const t = performance.now(), step = () => { const p = Math.min(1, (performance.now() - t) / 600);
            m.style.left = 600 * p + 'px'; p < 1 && requestAnimationFrame(step) }; step()",
    ] {
        let (settled, shown) = after_click(start, on_click);
        assert_eq!(shown, Some((629, 229)), "{on_click}: {settled}");
    }
}

#[test]
fn what_was_already_ticking_is_not_waited_for() {
    let ticking =
        "setInterval(() => clock.textContent = Date.now(), 100); setInterval(() => fetch('slow?' + Date.now()), 600);
        fetch('poll'); (function tick() { setTimeout(tick, 300) })();
        (function spin() { go.style.marginLeft = Math.random() + 'px'; requestAnimationFrame(spin) })();
        clock.animate({opacity: 0}, {duration: 500, iterations: Infinity})";
    // A request that starts in the very moment of a click is taken for the click's, so there are several clicks.
    let moves = std::iter::once(act("wait")).chain(std::iter::repeat_n(click("실행"), 6)).collect();
    let rig = rig(
        page(ticking, "show(); const message = document.body.lastChild; setTimeout(() => message.remove(), 2900)"),
        moves,
    );
    let trace = rig.solve();
    let waits: Vec<_> = (1..=6).map(|step| &trace.result(step)["settled"]).collect();
    assert!(
        waits.iter().all(|wait| wait["quiet"] == true) && waits.iter().any(|wait| wait["waited_for"] == json!([])),
        "{waits:?}"
    );
    assert!(rig.model.calls()[2].magenta().is_some(), "a message that goes away later is seen");
}

#[test]
fn a_request_that_the_action_makes_is_waited_for_among_those_that_tick() {
    let ticking = "const get = url => fetch(url), load = async () => { await 0; await get('slow') };
        setInterval(() => get('slow?t=' + Date.now()), 400); setInterval(load, 400)";
    for on_click in ["setTimeout(() => get('slow?t=' + Date.now()).then(show), 200)", "await load(); show()"] {
        let rig = rig(page(ticking, on_click), json!([act("wait"), click("실행")]));
        rig.solve();
        assert!(rig.model.calls()[2].magenta().is_some(), "{on_click}");
    }
}

#[test]
fn the_reply_on_a_websocket_is_waited_for() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut socket = async_tungstenite::tungstenite::accept(listener.accept().unwrap().0).unwrap();
        while let Ok(message) = socket.read() {
            std::thread::sleep(std::time::Duration::from_millis(600));
            _ = socket.send(message);
        }
    });
    let connect = format!("const socket = new WebSocket('ws://{address}'); socket.onmessage = show");
    let rig = rig(page(&connect, "socket.send('조회')"), json!([act("wait"), click("실행")]));
    rig.solve_with(&format!("--allow-host {address}"));
    assert!(rig.model.calls()[2].magenta().is_some());
}

#[test]
fn a_debounced_search_is_waited_for_each_time() {
    let page = "<input id=q title=검색><p id=r></p><script>let t; q.oninput = () => { clearTimeout(t);
        t = setTimeout(() => fetch('slow').then(() => r.innerHTML = `<a href=#>${q.value}역</a>`), 400) }</script>";
    let trace = rig(page.to_owned(), json!([type_in("검색", "서울"), type_in("검색", "부산")])).solve();
    assert_eq!([trace.labels(1)[1], trace.labels(2)[1]], ["서울역", "부산역"]);
}

#[test]
fn a_wait_gives_up_on_what_never_ends_and_says_so() {
    for on_click in ["show(); fetch('poll')", "show(); new Image().src = 'poll'", "location = 'endless'"] {
        let endless = Page::from(format!("<body>{}<script>{SHOW} show()</script>", " ".repeat(2000))).never_ending();
        let rig = rig(page("", on_click), json!([click("실행")])).page("/endless", endless);
        assert_eq!(rig.solve().result(0)["settled"]["quiet"], false, "{on_click}");
        assert!(rig.model.calls()[1].magenta().is_some(), "{on_click}");
        assert_has(&rig.prompts()[1], &["still loading"]);
    }
}

#[test]
fn the_shim_leaves_timers_as_they_were_and_can_be_left_out() {
    let page = "<script>const log = [setTimeout.name, Object.keys(window).filter(name => /gilnun/i.test(name)).length];
        clearTimeout(setTimeout(() => log.push('cleared')));
        setTimeout(function (a, b) { 'use strict'; log.push(this === window, a + b) }, 0, 1, 2); setTimeout('log.push(`text`)', '20');
        setTimeout(() => fetch('done?' + log), 50);
        fetch('done?shim=' + !String(setTimeout).includes('setTimeout'))</script>";
    for (flags, shim) in [("", "shim=true"), ("--no-shim", "shim=false")] {
        let rig = Rig::new(page, json!([{"action": "wait", "seconds": 1}]));
        rig.solve_with(flags);
        assert_eq!(rig.received(), [shim, "setTimeout,0,true,3,text"]);
    }
}
