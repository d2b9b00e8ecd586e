//! Tests that elements which only scripts make clickable are listed, under the labels that a person would use.

use serde_json::json;

use crate::rig::*;

#[test]
fn the_items_that_one_listener_serves_are_listed_and_other_text_is_not() {
    let days: String = (1..=7).map(|day| format!("<td>{day}")).collect();
    let page = format!(
        "<style>.seat:hover {{ cursor: pointer }}</style>
        <div id=calendar style=width:300px><button>이전 달</button><table><tr><th>일<th>월<tr>{days}</table></div>
        <table id=board><tr><td>12<td>휴관 안내<tr><td>11<td>채용 공고</table>
        <ul id=tabs><li style=float:left>전체<li style=float:left>공지</ul><br>
        <p><span class=tag>서울</span> <span class=seat>A1</span> <i data-city=26>부산</i></p>
        <ul><li data-id=1>첫 글<li data-id=2>둘째 글</ul><ul><li>그냥 글<li>또 그냥 글</ul>
        <script>for (const list of [calendar, board, tabs]) list.addEventListener('click', Function());
        document.addEventListener('click', event => event.target.closest('.tag'));
        window.addEventListener('click', event => event.target.dataset.city)</script>"
    );
    let trace = Rig::chromium().one_task(page, json!([])).solve();
    assert_eq!(
        trace.labels(0).join(", "),
        "이전 달, 1, 2, 3, 4, 5, 6, 7, 12 휴관 안내, 11 채용 공고, 전체, 공지, 서울, A1, 부산, 첫 글, 둘째 글"
    );
}

#[test]
fn a_control_is_called_by_what_it_shows_and_also_by_its_markup() {
    let page = "<a href=# aria-label='3 / 5'>카드 혜택</a> <button aria-label=닫기>×</button>
        <div style=cursor:grab;width:200px><img role=button alt=Marker title=신촌점 width=20 height=20>
            <div style=cursor:pointer>강남점</div></div>
        <button title='역사 고치기'>편집</button><button title='교통 고치기'>편집</button><button class=btn-prev style=width:30px></button>
        <table><tr><td><input type=checkbox name=c><td>사과<td>1,000원</table>";
    let rig = Rig::chromium().one_task(page, json!([]));
    rig.solve();
    let controls = [
        "link \"카드 혜택\" (also \"3 / 5\")",
        "button \"닫기\" (",
        "button \"신촌점\" (also \"Marker\")",
        "clickable \"강남점\"",
        "button \"편집\" (also \"교통 고치기\")",
        "button \"prev icon\"",
        "checkbox \"사과 1,000원\"",
    ];
    assert_has(&rig.prompts()[0], &controls);
}

/// The page has a field, a picture and a form for every name that a form, the document or the window has a member by.
#[test]
fn no_name_that_a_page_uses_breaks_an_action() {
    let page = "<form id=f action=done style=height:200px;overflow:auto onclick=''>안내 글
            <input name=q title=검색어><select name=s title=지역><option>서울<option>부산</select>
            <label><input type=checkbox>동의</label><ul><li>하나<li>둘</ul><button>찾기</button><p style=height:900px>끝</form>
        <script>const namesOf = object => { const names = []; for (const name in object) names.push(name); return names };
        const fields = namesOf(f).map(name => `<input type=hidden disabled name=${name}>`).join('');
        const others = [...namesOf(document), ...namesOf(window)].map(name => `<img hidden id=${name} name=${name}>`);
        const body = document.body;
        f.insertAdjacentHTML('beforeend', fields);
        body.insertAdjacentHTML('beforeend', others.join(''))</script>";
    let moves = json!([
        type_in("검색어", "도서관"), click("지역"), press("ArrowDown Enter"), click("동의"), act("read"),
        {"action": "click", "x": 900, "y": 30}, {"action": "scroll", "direction": "down"},
        {"action": "scroll", "x": 900, "y": 30, "direction": "up"}, click("찾기"),
    ]);
    let rig = Rig::chromium().page("/", page).task("t", "http://shop.example:{port}/", moves);
    let trace = rig.solve_with("--pace 0 --resolve shop.example=127.0.0.1");
    assert_has(trace.read_text(4), &["안내 글 [도서관] [부산] [x] 동의"]);
    assert_eq!(rig.received(), ["q=도서관&s=부산"]);
}

#[test]
fn controls_without_a_name_do_not_crowd_out_the_others() {
    let cells = "<i style=display:inline-block;width:12px;height:12px;cursor:pointer></i>".repeat(365);
    let page = format!(
        "{cells}<a href=#>최근 활동</a>
        <div onclick=file.click()>파일 올리기<input id=file type=file style=opacity:0.01;pointer-events:none></div>"
    );
    let rig = Rig::chromium().one_task(page, json!([]));
    rig.solve();
    assert_has(&rig.prompts()[0], &["link \"최근 활동\"", "clickable \"파일 올리기\"", "127 more are not listed"]);
}

#[test]
fn a_checkbox_whose_markup_has_no_state_is_given_none() {
    let page = "<b role=checkbox onclick='classList.toggle(\"on\")'>총무과</b>
        <b role=checkbox aria-checked=false onclick='ariaChecked = true'>교통과</b>";
    let rig = Rig::chromium().one_task(page, json!([click("총무과"), click("교통과")]));
    rig.solve();
    let prompts = rig.prompts();
    assert_lacks(&prompts[1], &["is now"]);
    assert_has(&prompts[2], &["is now checked"]);
}
