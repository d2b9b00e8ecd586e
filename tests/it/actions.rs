//! Tests that each action of the `json` dialect has its effect on a real page.

use serde_json::json;

use crate::rig::*;

#[test]
fn clicks_land_by_point_and_by_ref_with_their_button_and_count() {
    let page = r#"<button ondblclick="fetch('done?double')" oncontextmenu="fetch('done?right')">단추</button>
        <a href="done?link" style="display:block;margin:300px">다음</a>"#;
    let moves = json!([
        {"action": "click", "on": "단추", "count": 2},
        {"action": "click", "on": "단추", "button": "right"},
        {"action": "click", "ref_of": "다음"},
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    let trace = rig.solve();
    assert_eq!(rig.received(), ["double", "right", "link"]);
    assert_eq!(trace.result(2)["hit"], json!({"role": "link", "label": "다음"}));
}

#[test]
fn typing_replaces_with_a_target_and_goes_on_without_one() {
    let page = "<form action=done><input name=q title=검색어 value=지울말><input name=memo title=메모 value=지울말>\
        <button>찾기</button></form>";
    let moves = json!([
        type_in("메모", ""), type_in("검색어", "서울역 Top-3"), {"action": "type", "text": " 맛집 😀", "enter": true},
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["q=서울역 Top-3 맛집 😀&memo="]);
}

#[test]
fn keys_select_and_dates_fill_a_form() {
    let page = "<form action=done><input name=a title=이름 value=홍길동><input type=date name=d title=날짜>
        <select name=s title=지역><option>선택<option value=26>부산광역시</select><button>보내기</button></form>";
    let moves = json!([
        type_in("날짜", "2027.3.1"),
        {"action": "select", "on": "지역", "option": "부산 광역시"},
        click("이름"), press("Control+a"), press("Backspace x"), press("Enter"),
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["a=x&d=2027-03-01&s=26"]);
}

#[test]
fn scrolling_moves_the_page_or_what_is_under_the_target() {
    let page = "<div style='height:200px;overflow:auto'><a href=#>목록</a><div style=height:250px></div>\
        <a href=#>목록 끝</a></div>
        <div style=height:900px></div><a href=done?>바닥</a><div style=height:900px></div>";
    let moves =
        json!([{"action": "scroll", "on": "목록", "direction": "down"}, {"action": "scroll", "direction": "down"}]);
    let trace = Rig::chromium().one_task(page, moves).solve();
    assert_eq!([0, 1, 2].map(|step| trace.labels(step)), [["목록"], ["목록 끝"], ["바닥"]]);
    assert_eq!(trace.steps[2]["observation"]["scroll"]["above"], 576);
}

#[test]
fn hovering_opens_a_menu_and_dragging_moves_things() {
    let page = r#"<style>nav a{display:none} nav:hover a{display:block} div{width:99px;padding:20px}</style>
        <div draggable=true ondragstart="event.dataTransfer.setData('text', '짐')">짐</div>
        <div role=button ondragover="return false" ondrop="fetch('done?' + event.dataTransfer.getData('text'))">상자</div>
        <input type=range title=가격 max=2 value=1 onchange="fetch('done?' + value)"><button>오른쪽</button>
        <nav><button>메뉴</button><a href=done?menu>하위</a></nav>"#;
    let moves = json!([
        {"action": "drag", "on": "짐", "to": "상자"},
        {"action": "drag", "on": "가격", "to": "오른쪽"},
        {"action": "hover", "on": "메뉴"},
        click("하위"),
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["짐", "2", "menu"]);
}

#[test]
fn history_and_tabs_can_be_walked() {
    let moves = json!([
        goto("{site}/b"), act("back"), act("forward"), click("새 창"),
        {"action": "switch_tab", "tab": 0}, {"action": "switch_tab", "tab": 1},
        act("close_tab"), {"action": "wait", "seconds": 0.1},
    ]);
    let rig =
        Rig::chromium().one_task("처음", moves).page("/b", "<title>둘째</title><a href=done target=_blank>새 창</a>");
    assert_eq!(rig.solve().paths(), ["/", "/b", "/", "/b", "/done", "/b", "/done", "/b", "/b"]);
    assert_has(&rig.prompts()[4], &["- 0: 둘째 (http", "/done (current)", "Tab 1 opened and is now the current tab."]);
}

#[test]
fn read_gives_frames_and_tables_as_markdown_in_parts() {
    let page = format!(
        "<h1>운임 안내</h1><p hidden>숨은 글</p><a href=/more>더 보기</a><iframe src={{other}}/inner></iframe>
        <table><tr><th>구간<th>등급<th>운임<tr><td rowspan=2>서울<td>일반<td>100<tr><td>특실<td>200</table>{}<p>맨 끝</p>",
        "<p>긴 본문입니다.</p>".repeat(700)
    );
    let rig = Rig::chromium()
        .one_task(page, json!([act("read"), {"action": "read", "page": 2}, "답은 맨 끝에 있습니다"]))
        .page("/inner", "<ul><li>틀 안의 글</ul>");
    rig.play("");
    let prompts = rig.prompts();
    assert_has(
        &prompts[1],
        &[
            "part 1 of 2",
            "# 운임 안내",
            "[더 보기](/more)\n\n- 틀 안의 글",
            "| 서울 | 일반 | 100 |\n| 서울 | 특실 | 200 |",
        ],
    );
    assert_lacks(&prompts[1], &["숨은 글", "맨 끝"]);
    assert_has(&prompts[3], &["You replied: 답은 맨 끝에 있습니다", "맨 끝\n</page_text>"]);
}

#[test]
fn an_action_that_cannot_be_done_is_feedback_and_the_loop_goes_on() {
    let failing = [
        (json!({"action": "click", "x": 5000, "y": 10}), "outside the screenshot"),
        (json!({"action": "click", "ref": 99}), "There is no control 99"),
        (json!({"action": "type", "text": "가"}), "No text field has the focus"),
        (json!({"action": "select", "on": "지역", "option": "대구"}), "There are: 서울 | 부산"),
        (json!({"action": "select", "on": "단추", "option": "대구"}), "not a select"),
        (type_in("단추", "가"), "not a text field, so nothing was done"),
        (type_in("주소", "가"), "read-only"),
        (press("Hyper+q"), "is not a key"),
        (goto("서울 날씨"), "not a web address"),
        (act("back"), "no earlier page"),
        (json!({"action": "switch_tab", "tab": 3}), "There is no tab 3"),
        (act("close_tab"), "only tab"),
        (json!({"action": "wait", "seconds": -1}), "cannot be negative"),
        (json!({"action": "read", "page": 9}), "There is no part 9"),
    ];
    let moves = failing.iter().map(|(action, _)| action.clone()).collect();
    let rig = Rig::chromium().one_task(
        "<select title=지역><option>서울<option>부산</select><p><button onclick=fetch(`done?${++name}`)>단추</button>\
            <input title=주소 readonly>",
        moves,
    );
    assert_eq!(rig.play("").status(), "answered");
    for (prompt, (_, feedback)) in rig.prompts()[1..].iter().zip(failing) {
        assert_has(prompt, &[feedback]);
    }
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn each_episode_is_korean_and_starts_with_nothing_stored() {
    let page = "<script>fetch('done?' + [navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone,
        Intl.NumberFormat().resolvedOptions().locale, innerWidth, innerHeight, document.cookie, localStorage.seen]);
        document.cookie = localStorage.seen = 'seen'</script>";
    let rig = Rig::chromium().one_task(page, json!([])).task("second", "{site}/", json!([]));
    rig.solve();
    assert_eq!(rig.received(), ["ko-KR,Asia/Seoul,ko-KR,1280,720,,"; 2]);
    assert!(rig.site.requests()[0].header("accept-language").starts_with("ko-KR"));
}
