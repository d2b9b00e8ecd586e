//! Tests that a screenshot waits for what the action caused, and for nothing else.
//!
//! The tests look at why a wait ended, and not at how long it took.

use serde_json::{Value, json};

use crate::rig::*;

const SHOW: &str = "const show = () => { document.body.insertAdjacentHTML('beforeend', \
    '<div id=m style=width:60px;height:60px;background:#f0f></div>') };";

const ICONS: &str = "<svg xmlns='http://www.w3.org/2000/svg'><rect id='m' width='60' height='60' fill='#f0f'/></svg>";

fn page(on_load: &str, on_click: &str) -> String {
    format!(
        "<button id=go>실행</button><p id=clock>0</p>\
            <script>{SHOW} {on_load}; go.onclick = async () => {{ {on_click} }}</script>"
    )
}

/// Returns a rig whose site has everything that these tests' pages load.
fn site() -> Rig {
    let endless = format!("<body>{}<script>{SHOW} show()</script>", " ".repeat(2000));
    Rig::chromium()
        .page("/endless", Page::from(endless).never_ending())
        .page("/slow", Page::bytes("text/plain", "1").delayed(700))
        .page("/fast", Page::bytes("text/plain", "1"))
        .page("/late.js", Page::bytes("text/javascript", "show()").delayed(500))
        .page("/icons.svg", Page::bytes("image/svg+xml", ICONS).delayed(700))
        .page("/poll", Page::never_answering())
        .page("/drip", Page::bytes("text/plain", "끝").body_delayed(600))
        .page("/refresh", "<meta http-equiv=refresh content='1;url=script'>")
        .page("/header", Page::from("잠시만").header("refresh", "1; url=script"))
        .page("/script", "<script>setTimeout(\"location.replace('shown')\", 200)</script>")
        .page(
            "/shown",
            format!("<body><script>{SHOW} addEventListener('load', () => fetch('slow').then(show))</script>"),
        )
}

/// What became of one click.
struct AfterClick {
    /// The trace's account of how the wait ended.
    settled: Value,
    /// The call to the model that followed.
    call: Call,
}

/// Plays one episode for each click handler, all in one run.
fn click_each<const N: usize>(on_load: &str, handlers: [&str; N]) -> [AfterClick; N] {
    let mut rig = site();
    for on_click in handlers {
        rig = rig.case(page(on_load, on_click), json!([click("실행")]));
    }
    let traces = rig.solve_all("");
    std::array::from_fn(|case| AfterClick {
        settled: traces[case].result(0)["settled"].clone(),
        call: rig.calls_for(&traces[case]).remove(1),
    })
}

#[test]
fn requests_timers_and_navigations_that_an_action_causes_are_waited_for() {
    let sleep = "const sleep = ms => new Promise(done => setTimeout(done, ms))";
    let cases = [
        ("await (await fetch('slow')).text(); show()", "request"),
        ("await (await fetch('drip')).text(); show()", "request"),
        ("const x = new XMLHttpRequest(); x.open('GET', 'slow'); x.onload = show; x.send()", "request"),
        ("document.head.append(Object.assign(document.createElement('script'), {src: 'late.js'}))", "request"),
        ("document.body.innerHTML = '<svg><use href=icons.svg#m /></svg>'", "request"),
        ("await sleep(300); await fetch('fast'); await sleep(300); show()", "timer"),
        ("setTimeout(show, 2500)", "timer"),
        ("let n = 0; const t = setInterval(() => ++n == 4 && (clearInterval(t), show()), 200)", "timer"),
        ("location = 'refresh'", "navigation"),
        ("location = 'header'", "navigation"),
        ("document.body.innerHTML = '<iframe src={other}/shown></iframe>'", "navigation"),
    ];
    let results = click_each(sleep, cases.map(|(on_click, _)| on_click));
    for ((on_click, reason), AfterClick { settled, call }) in cases.into_iter().zip(results) {
        assert!(call.magenta().is_some() && settled["quiet"] == true, "{on_click}: {settled}");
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
    let rig = site().one_task(start, json!([click("실행")])).page("/heavy", heavy);
    rig.solve();
    assert!(rig.model.calls()[1].magenta().is_some());
}

#[test]
fn things_that_move_are_shown_where_they_come_to_rest() {
    let start = "show(); m.style.cssText += 'position:fixed;top:200px;left:-900px'; m.offsetLeft";
    let handlers = [
        "m.style.transition = 'left .7s .2s'; m.style.left = '600px'",
        "m.animate({left: '600px'}, {duration: 700, fill: 'forwards'})",
        "const t = performance.now(), step = () => { const p = Math.min(1, (performance.now() - t) / 600);
            m.style.left = 600 * p + 'px'; p < 1 && requestAnimationFrame(step) }; step()",
    ];
    for (on_click, AfterClick { settled, call }) in handlers.into_iter().zip(click_each(start, handlers)) {
        assert_eq!(call.magenta(), Some((629, 229)), "{on_click}: {settled}");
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
    let rig = site().one_task(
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
    let handlers = ["setTimeout(() => get('slow?t=' + Date.now()).then(show), 200)", "await load(); show()"];
    let mut rig = site();
    for on_click in handlers {
        rig = rig.case(page(ticking, on_click), json!([act("wait"), click("실행")]));
    }
    for (on_click, trace) in handlers.into_iter().zip(rig.solve_all("")) {
        assert!(rig.calls_for(&trace)[2].magenta().is_some(), "{on_click}");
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
    let rig = site().one_task(page(&connect, "socket.send('조회')"), json!([act("wait"), click("실행")]));
    rig.solve_with(&format!("--allow-host {address}"));
    assert!(rig.model.calls()[2].magenta().is_some());
}

#[test]
fn a_debounced_search_is_waited_for_each_time() {
    let page = "<input id=q title=검색><p id=r></p><script>let t; q.oninput = () => { clearTimeout(t);
        t = setTimeout(() => fetch('slow').then(() => r.innerHTML = `<a href=#>${q.value}역</a>`), 400) }</script>";
    let trace = site().one_task(page.to_owned(), json!([type_in("검색", "서울"), type_in("검색", "부산")])).solve();
    assert_eq!([trace.labels(1)[1], trace.labels(2)[1]], ["서울역", "부산역"]);
}

#[test]
fn a_wait_gives_up_on_what_never_ends_and_says_so() {
    let handlers = ["show(); fetch('poll')", "show(); new Image().src = 'poll'", "location = 'endless'"];
    for (on_click, AfterClick { settled, call }) in handlers.into_iter().zip(click_each("", handlers)) {
        assert_eq!(settled["quiet"], false, "{on_click}");
        assert!(call.magenta().is_some(), "{on_click}");
        assert_has(&call.text, &["still loading"]);
    }
}

#[test]
fn the_shim_leaves_timers_as_they_were_and_can_be_left_out() {
    let page = "<script>const log = [setTimeout.name, Object.keys(window).filter(name => /gilnun/i.test(name)).length];
        clearTimeout(setTimeout(() => log.push('cleared')));
        setTimeout(function (a, b) { 'use strict'; log.push(this === window, a + b) }, 0, 1, 2); \
        setTimeout('log.push(`text`)', '20');
        setTimeout(() => fetch('done?' + log), 50);
        fetch('done?shim=' + !String(setTimeout).includes('setTimeout'))</script>";
    for (flags, shim) in [("", "shim=true"), ("--no-shim", "shim=false")] {
        let rig = Rig::chromium().one_task(page, json!([{"action": "wait", "seconds": 1}]));
        rig.solve_with(flags);
        assert_eq!(rig.received(), [shim, "setTimeout,0,true,3,text"]);
    }
}
