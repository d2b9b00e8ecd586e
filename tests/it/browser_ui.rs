//! Tests that pages get a person's browser, and that the agent learns of what that browser shows outside the page.

use serde_json::json;

use crate::rig::*;

#[test]
fn both_browsers_have_a_mouse_and_bring_a_page_back_as_it_was_left() {
    for browser in [Browser::Chromium, Browser::HeadlessShell] {
        let list = "<style>@media not ((hover: hover) and (pointer: fine)) { button { display: none } }</style>
            <button onclick=\"this.outerHTML = '<a href=item>둘째 쪽의 글</a>'\">더 보기</button>
            <iframe src={other}/frame></iframe>";
        let cached = |html: &str| Page::from(html).header("cache-control", "private");
        let moves =
            json!([click("더 보기"), click("둘째 쪽의 글"), act("back"), click("틀"), act("forward"), act("read")]);
        let rig = Rig::chromium().browser(browser).one_task(cached(list), moves).page("/item", cached("본문"));
        let rig = rig.page("/frame", cached("<button onclick=\"fetch('done?frame')\">틀</button>"));
        let trace = rig.solve();
        assert_eq!(trace.labels(3), ["둘째 쪽의 글", "틀"]);
        assert_eq!((rig.received(), trace.read_text(5)), (vec!["frame".to_owned()], "본문"));
        rig.replay();
    }
}

#[test]
fn a_prompt_waits_for_the_agents_answer() {
    let page = "<script>const ask = text => fetch('done?' + prompt(text, '1')); ask('처음')</script>
        <button onclick=\"ask('수량')\">담기</button> <iframe src={other}/frame></iframe><p>안내
        <button onclick=\"prompt('하나'); if (prompt('둘', '1')) document.body.innerHTML = ''\">조르기</button>";
    let type_text = |text| json!({"action": "type", "text": text});
    let moves = json!([
        press("Escape"),
        click("담기"), act("read"), {"action": "wait", "seconds": 0.1}, type_text("세 개"),
        click("틀"), type_text("둘"),
        click("조르기"),
    ]);
    let rig = Rig::chromium().one_task(page, moves).with_field("check", json!({"on": "page", "contains": "안내"}));
    let rig = rig.page("/frame", "<button onclick=\"fetch('done?' + prompt('인원'))\">틀</button>");
    let trace = rig.play("");
    assert_eq!(trace.errors(), ["A prompt is open, so this was not done."]);
    assert_eq!(rig.received(), ["null", "세 개", "둘"]);
    assert_has(&rig.prompts()[0], &["A prompt is open", "\"처음\"", "Enter to answer \"1\""]);
    assert_eq!(trace.verdict().unwrap()["success"], true);
    rig.replay();
}

#[test]
fn pickers_suggestions_bubbles_and_tooltips_are_told() {
    let page = "<form action=done><input type=date name=d id=d title=날짜><input name=s list=l title=역>
        <datalist id=l><option value=경주역><option value=경산역 label=경북><option value=서울역></datalist>
        <input name=n required title=이름><button>조회</button></form>
        <button onclick=d.showPicker()>달력</button> <a href=# title='서울특별시 중구 세종대로 110'>서울특별시 중…</a>";
    let moves = json!([
        click("달력"), type_in("날짜", "2027년 3월 1일"), type_in("역", "경"), select("역", "경산역"), click("조회"),
        {"action": "hover", "on": "서울특별시 중…"}, submit("이름", "홍"),
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    let trace = rig.solve();
    let notices = |step| &trace.result(step)["notices"];
    assert_eq!(notices(0), &json!([{"kind": "picker", "field_type": "date"}]));
    assert_eq!(notices(2), &json!([{"kind": "suggestions", "options": ["경주역", "경산역 (경북)"]}]));
    assert_eq!([&notices(4)[0]["kind"], &notices(4)[0]["label"]], ["invalid_field", "이름"]);
    assert_eq!(notices(5), &json!([{"kind": "tooltip", "text": "서울특별시 중구 세종대로 110"}]));
    assert_eq!(rig.received(), ["d=2027-03-01&s=경산역&n=홍"]);
}

#[test]
fn a_click_on_a_checkbox_tells_its_new_state() {
    let page = "<label><input type=checkbox>동의</label> <input type=checkbox title=잠김 onclick='return false'>
        <p id=p><script>const draw = on => p.innerHTML = `<b role=switch aria-checked=${on} onclick=draw(${!on})>알림</b>`;
        draw(true)</script>";
    let rig = Rig::chromium().one_task(page, json!([click("동의"), click("잠김"), click("알림")]));
    rig.solve();
    let results =
        ["\"동의\"\nResult: The checkbox is now checked.", "\"잠김\"\nResult: The checkbox is now unchecked."];
    assert_has(&rig.prompts()[3], &results);
    assert_has(&rig.prompts()[3], &["\"알림\"\nResult: The switch is now unchecked."]);
}

#[test]
fn a_drag_is_held_for_a_library_that_waits() {
    let page = "<button id=a>짐</button><button id=b style=margin-left:400px>상자</button><script>let timer, isHeld;
        a.onpointerdown = () => timer = setTimeout(() => isHeld = true, 900);
        onpointermove = () => clearTimeout(timer);
        b.onpointerup = () => fetch('done?' + isHeld)</script>";
    let rig = Rig::chromium().one_task(page, json!([{"action": "drag", "on": "짐", "to": "상자"}]));
    rig.solve();
    assert_eq!(rig.received(), ["true"]);
}

#[test]
fn a_redirect_in_raw_euc_kr_keeps_its_bytes_and_its_cookie_in_a_replay() {
    let redirect =
        Page::redirect("").raw_header("location", b"/list?city=\xbc\xad\xbf\xef#top").header("set-cookie", "seen=1");
    let rig = Rig::chromium().one_task("<a href=go>목록</a>", json!([click("목록")])).page("/go", redirect);
    let rig = rig.page("/list", "<script>document.write(document.cookie)</script>");
    rig.solve();
    let replayed = rig.replay();
    assert_eq!(replayed.steps[1]["observation"]["url"], rig.expand("{site}/list?city=%BC%AD%BF%EF#top"));
    assert_eq!(replayed.visible_text(1), "seen=1");
}

#[test]
fn a_click_that_does_not_reach_a_stalled_frame_is_recorded_as_failed() {
    let frame = "<button onclick=\"fetch('done')\">틀</button><script>onmessage = () => {
        const request = new XMLHttpRequest(); request.open('GET', 'stall', false); request.send() }</script>";
    let page = "<iframe src={other}/frame></iframe><button onclick=\"setTimeout(() => frames[0].postMessage(1, '*'), 3100)\">멈춤</button>";
    let rig = Rig::chromium().timeouts("frame_call=1,liveness=1");
    let rig = rig.one_task(page, json!([click("멈춤"), {"action": "click", "ref_of": "틀"}])).page("/frame", frame);
    let rig = rig.page("/stall", Page::never_answering());
    let site = rig.site.clone();
    rig.model.intercept(move |call| {
        wait_until("the frame stalls", || {
            call.step != 1 || site.requests().iter().any(|request| request.path == "/stall")
        });
        None
    });
    let trace = rig.play("");
    assert!(trace.result(1)["error"].is_string() && rig.received().is_empty(), "{}", trace.result(1));
}
