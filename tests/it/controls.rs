//! Tests which controls an observation lists, and that each listed control can be used.

use serde_json::json;

use crate::rig::*;

const DOT: &str = "data:image/gif;base64,R0lGODlhAQABAAAAACw=";

#[test]
fn both_frames_of_a_frameset_are_listed_and_used() {
    let frameset = "<frameset cols=30%,*><frame src=menu><frame name=main src=done?first></frameset>";
    let form = "<form name=f method=post action=done><input type=hidden name=v value=1></form>\
        <a href='javascript:f.submit()'>신청</a>";
    let rig = Rig::chromium()
        .one_task(frameset, json!([click("민원"), act("read"), click("신청")]))
        .page("/menu", "<a href=form target=main>민원</a>")
        .page("/form", Page::from(form).delayed(300));
    assert_eq!(rig.solve().labels(1), ["민원", "신청"]);
    assert_has(&rig.prompts()[2], &[&rig.expand("Showing in a frame: {site}/form"), "신청\n</page_text>"]);
    assert_eq!(rig.received(), ["first", "v=1"]);
}

#[test]
fn controls_in_nested_scrolled_and_scaled_cross_site_frames_have_their_true_place() {
    let outer = "<div style=height:900px></div><iframe src={other}/middle width=700 height=500
        style='margin-left:150px;border:9px solid;padding:14px'></iframe>\
            <script>onload = () => scrollTo(0, 800)</script>";
    let middle = "<iframe src={site}/inner width=500 height=300 style='margin:60px;transform:scale(.8)'></iframe>";
    let inner = "<div style=height:600px></div><form action=done>\
        <input name=v title=주소 style='background:#f0f;border:0;height:30px'></form>
        <script>scrollTo(0, 999)</script>";
    let moves = json!([{"action": "type", "ref_of": "주소", "text": "판교역로 166", "enter": true}]);
    let rig = Rig::chromium().one_task(outer, moves).page("/middle", middle).page("/inner", inner);
    let trace = rig.solve();
    let listed = &trace.steps[0]["observation"]["controls"][0]["point"];
    let (x, y) = rig.model.calls()[0].magenta().unwrap();
    assert!(
        (listed["x"].as_f64().unwrap() - f64::from(x)).abs() < 3.0
            && (listed["y"].as_f64().unwrap() - f64::from(y)).abs() < 3.0
    );
    assert_eq!(rig.received(), ["v=판교역로 166"]);
}

#[test]
fn open_and_closed_shadow_roots_are_seen_into() {
    let page = "<open-box id=a><b>끼운 글</b></open-box><div id=b></div><script>
        a.attachShadow({mode: 'open'}).innerHTML = `<button onclick=\"fetch('done?open')\"><slot></slot></button>`;
        b.attachShadow({mode: 'closed'}).innerHTML = '<p>닫힌 글</p>\
            <form action=done><input name=v title=안쪽></form>'</script>";
    let rig = Rig::chromium().one_task(page, json!([click("끼운 글"), act("read"), submit("안쪽", "가")]));
    rig.solve();
    assert_has(&rig.prompts()[2], &["닫힌 글"]);
    assert_eq!(rig.received(), ["open", "v=가"]);
}

#[test]
fn script_only_controls_and_bare_pictures_are_listed_once_each() {
    let page = format!(
        "<div id=app><p>그냥 글</p><span id=heard>듣는 글</span><div style=cursor:pointer><b>손 모양</b></div>
        <li onclick=0><a href=#>목록 링크</a></li><img src=img/btn_close.gif width=20 height=20 onclick=0>
        <a href=#><img src={DOT} alt=로고 width=40 height=40 style=float:right></a>\
        <input type=image src={DOT} alt=검색 width=20 height=20>
        <input type=checkbox id=c hidden><label for=c>동의</label>\
            <label><input type=radio style=position:absolute;top:-9999px>택배</label>\
            <table><tr><th>성명<td><input></table>
        <img src={DOT} usemap=#m width=99 height=99>\
            <map name=m><area href=done?map coords=50,50,90,90 alt=제주></map></div>
        <script>app.addEventListener('click', () => 0); \
            heard.addEventListener('click', () => fetch('done?heard'))</script>"
    );
    let rig =
        Rig::chromium().one_task(page, json!([click("듣는 글"), {"action": "click", "ref_of": "동의"}, click("제주")]));
    assert_eq!(
        rig.solve().labels(0),
        ["듣는 글", "손 모양", "목록 링크", "btn_close.gif", "로고", "검색", "동의", "택배", "성명", "제주"]
    );
    assert_has(&rig.prompts()[2], &[r#"checkbox "동의" [checked]"#]);
    assert_eq!(rig.received(), ["heard", "map"]);
}

#[test]
fn covered_and_hidden_controls_are_left_out_and_a_popup_is_not_closed_for_the_model() {
    let page = "<a href=done?under>아래</a><iframe src={other}/inner></iframe><a href=# style=opacity:0>투명</a>\
        <a href=# style=visibility:hidden>숨김</a>
        <div id=layer style='position:fixed;inset:0;background:#0008'><div style='margin:300px;background:#fff'>
        <label><input type=checkbox>오늘 하루 이 창을 열지 않음</label>\
            <a href='javascript:layer.remove()' title=닫기 style=padding:9px></a></div></div>";
    let rig = Rig::chromium()
        .one_task(page, json!([{"action": "click", "x": 20, "y": 155}, click("닫기")]))
        .page("/inner", "<a href=#>틀 안</a>");
    let trace = rig.solve();
    assert_eq!([trace.labels(1), trace.labels(2)], [["오늘 하루 이 창을 열지 않음", "닫기"], ["아래", "틀 안"]]);
    assert_has(&rig.prompts()[1], &["on a layer that covers the page", "The screen did not change."]);
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn a_ref_follows_a_control_that_moved_and_fails_on_one_that_left() {
    let page = "<button id=a onclick=\"fetch('done?a')\">가</button><button id=b>나</button><script>
        const go = (n, then) => fetch('gate' + n)\
            .then(r => r.ok ? (then(), fetch('did' + n)) : setTimeout(go, 50, n, then));
        go(0, () => a.style.margin = '200px').then(() => go(1, () => b.remove()))</script>";
    let rig = Rig::chromium().one_task(page, json!([]));
    let site = rig.site.clone();
    rig.model.intercept(move |call| {
        let step = Some(call.step).filter(|step| *step < 2)?;
        site.on(&format!("/gate{step}"), |_| "".into());
        wait_until("the page has changed", || {
            site.requests().iter().any(|request| request.path == format!("/did{step}"))
        });
        Some(Model::completion(&json!({"action": "click", "ref": step + 1}).to_string(), "stop"))
    });
    assert_eq!(rig.play("").errors(), [r#"Control 2, button "나", is now gone or covered."#]);
    assert_eq!(rig.received(), ["a"]);
}

#[test]
fn replaced_built_ins_strict_policies_and_sandboxes_break_nothing() {
    let form = "<form action=done><input name=v title=검색></form>";
    let old = format!(
        "<script>Array.from = JSON.stringify = Array.prototype.map = \
            Element.prototype.getBoundingClientRect = () => {{ throw 1 }};
        Object.prototype.toJSON = Function.prototype.apply = \
            Function.prototype.call = Function.prototype.toString = null;
        Object.prototype.get = Map.prototype.set = Map.prototype.forEach = 1; requestAnimationFrame(() => 0); setTimeout.name;
        Map = Promise = Event = Symbol = Reflect = Proxy = {{}}; \
        document.querySelectorAll = document.elementFromPoint = null;
        setTimeout(() => document.body.insertAdjacentHTML('beforeend', '{form}'), 200)</script><body>"
    );
    let policy = |policy| Page::from(form).header("content-security-policy", policy);
    let mut rig = Rig::chromium();
    for page in
        [old.into(), policy("default-src 'none'; require-trusted-types-for 'script'"), policy("sandbox allow-forms")]
    {
        rig = rig.case(page, json!([act("read"), submit("검색", "민원")]));
    }
    rig.solve_all("");
    assert_eq!(rig.received(), ["v=민원"; 3]);
}

#[test]
fn elements_with_the_browsers_own_insides_do_not_crash_the_page() {
    let page = "<svg width=20 height=20><use href=#none /></svg><video controls></video><marquee>공지</marquee>\
        <img src=none alt=깨짐>
        <details><summary>더 보기</summary>속</details><meter></meter><progress></progress>\
            <input type=file><object></object>
        <select size=3><optgroup label=무리><option>가</select>\
            <script>document.body.addEventListener('click', () => 0)</script>";
    let rig = Rig::chromium().one_task(page, json!([click("더 보기"), act("read"), click("가"), click("더 보기")]));
    assert_eq!(rig.solve().steps.len(), 5);
}

fn provinces(style: &str) -> String {
    let names = "전체 서울 부산 대구 인천 광주 대전 울산 세종 경기 강원 충북 충남 전북 전남 경북 경남 제주 독도 해외 기타 미정 끝";
    let option = |name| format!("<option{}>{name}", if name == "대구" { " style=background:#f0f" } else { "" });
    format!(
        "<select title=지역 style='{style}' onchange=\"fetch('done?' + value)\">{}</select>",
        names.split(' ').map(option).collect::<String>()
    )
}

#[test]
fn a_select_works_by_clicking_it_and_then_an_option_in_the_picture() {
    let in_small_frame = "<iframe src={other}/inner height=40 style=margin:200px></iframe>".to_owned();
    let mut rig = Rig::chromium().page("/inner", provinces(""));
    for page in [provinces(""), provinces("position:fixed;bottom:0;right:0"), in_small_frame] {
        rig = rig.case(page, json!([click("지역"), {"action": "click", "at": "magenta"}]));
    }
    for trace in rig.solve_all("") {
        assert_eq!(trace.labels(2), ["지역"]);
        assert_has(&rig.calls_for(&trace)[2].text, &[r#"on option "대구""#, r#"select "지역" = "대구""#]);
    }
    assert_eq!(rig.received(), ["대구"; 3]);
}

#[test]
fn an_open_list_scrolls_takes_keys_and_closes_like_the_browsers_own() {
    let moves = json!([
        click("지역"), press("Escape"), click("지역"), click("지역"), click("지역"), {"action": "click", "x": 900, "y": 600},
        click("지역"), press("ArrowDown ArrowDown"), press("Enter"),
        click("지역"), {"action": "scroll", "on": "서울", "direction": "down"}, click("끝"),
        click("지역"), {"action": "select", "on": "끝", "option": "서울"},
    ]);
    let rig = Rig::chromium().one_task(provinces(""), moves);
    let trace = rig.solve();
    assert_eq!([2, 4, 6, 9, 12, 14].map(|step| trace.labels(step).len()), [1; 6]);
    assert_eq!(rig.received(), ["부산", "끝", "서울"]);
}

#[test]
fn a_post_in_a_frame_is_what_scrolls_and_what_is_read() {
    let page = "<body style='margin:0;overflow:hidden'>\
        <iframe id=mainFrame src={other}/post style='width:100vw;height:100vh;border:0'></iframe>";
    let rig = Rig::chromium()
        .one_task(page, json!([{"action": "scroll", "direction": "down"}, act("read")]))
        .page("/post", "<p>여행 첫날</p><div style=height:1000px></div><a href=#>공감</a>");
    assert_eq!(rig.solve().labels(1), ["공감"]);
    assert_has(&rig.prompts()[2], &["여행 첫날"]);
}

#[test]
fn scrolling_moves_a_dialog_before_the_page_and_never_zooms_a_map() {
    let map = "<div style=height:700px onwheel=\"fetch('done?zoom'); return false\"></div>\
        <div style=height:400px></div><a href=#>끝</a>";
    let dialog = "<body style=height:3000px><div style='position:fixed;inset:200px;overflow:auto'>\
        <div style=height:450px></div><a href=#>끝</a></div>";
    let moves = json!([{"action": "scroll", "direction": "down"}]);
    let rig = Rig::chromium().case(map, moves.clone()).case(dialog, moves);
    for trace in rig.solve_all("") {
        assert_eq!(trace.labels(1), ["끝"]);
    }
    assert_eq!(rig.received(), [""; 0]);
}
