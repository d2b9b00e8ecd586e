//! Tests the `select` action on the lists that pages draw themselves, and on options that share a label.

use serde_json::json;

use crate::rig::*;

#[test]
fn a_list_that_the_page_draws_is_opened_and_clicked() {
    let page = "<label for=s>지역</label><select id=s hidden><option>서울<option>부산</select>
        <div class=nice-select style='width:200px' onclick='list.hidden = !list.hidden'><span id=now>서울</span><ul id=list hidden
            onclick=\"fetch('done?' + (now.textContent = event.target.textContent))\"><li>서울<li>부산<li>대구</ul></div>
        <div><a href=# onclick='sorts.hidden = !sorts.hidden'>정렬</a><ul id=sorts hidden>
            <li><a href=# onclick=\"fetch('done?낮은')\">낮은 가격순</a><li><a href=#>높은 가격순</a></ul></div>";
    let moves = json!([
        select("지역", "부산"),
        click("부산"),
        select("지역", "대구"),
        select("정렬", "가격"),
        select("정렬", "낮은"),
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    let trace = rig.play("");
    assert_eq!(
        trace.errors(),
        ["The list is open now. No single option is labelled \"가격\". There are: 낮은 가격순 | 높은 가격순"]
    );
    assert_eq!(rig.received(), ["부산", "대구", "낮은"]);
}

#[test]
fn an_option_that_is_not_loaded_is_reached_by_searching_or_by_scrolling() {
    let page = "<input role=combobox title=역 oninput=search(value)><div id=found></div>
        <button aria-haspopup=listbox onclick='years.hidden = false; draw()'>연도</button>
        <div id=years hidden onscroll=draw() style=height:100px;overflow:auto><div id=rows style=box-sizing:border-box;height:1000px></div></div>
        <script>const option = text => `<div role=option style=height:20px onclick=\"fetch('done?${text}')\">${text}</div>`;
        const search = async text => { await fetch('slow'); found.innerHTML = option(text + '역') + option('신' + text + '역') };
        const draw = () => { const first = Math.floor(years.scrollTop / 20); rows.style.paddingTop = first * 20 + 'px';
            rows.innerHTML = [0, 1, 2, 3, 4].map(n => option(1980 + first + n + '년')).join('') }</script>";
    let rig = Rig::chromium().one_task(page, json!([select("역", "경주"), select("연도", "1997")]));
    let rig = rig.page("/slow", Page::from("").delayed(100));
    rig.solve();
    assert_eq!(rig.received(), ["경주역", "1997년"]);
}

#[test]
fn a_label_that_fits_two_options_chooses_neither() {
    let page = "<select title=구 onchange=\"fetch('done?' + value)\"><option>선택<optgroup label=서울><option value=11>중구</optgroup>
        <optgroup label=부산><option value=26>중구</optgroup></select>";
    let rig = Rig::chromium().one_task(page, json!([select("구", "중구"), select("구", "중구 (부산)")]));
    assert_has(&rig.play("").errors().concat(), &["2 options are labelled \"중구\": 중구 (서울) | 중구 (부산)"]);
    assert_has(&rig.prompts()[0], &["options: 선택 | 중구 (서울) | 중구 (부산)"]);
    assert_eq!(rig.received(), ["26"]);
}

#[test]
fn a_selects_list_works_in_a_modal_dialog_on_a_zoomed_page() {
    let page = "<html style=zoom:1.5><style>:not(:defined), [popover] { display: none !important }</style>
        <dialog id=d style=overflow:hidden;transform:scale(1)><select title=지역 onchange=\"fetch('done?' + value)\">
        <option>서울<option style=background:#f0f;color:#f0f>부산</select></dialog><script>d.showModal()</script>";
    let rig = Rig::chromium().one_task(page, json!([click("지역"), {"action": "click", "at": "magenta"}]));
    let trace = rig.solve();
    assert_eq!(rig.received(), ["부산"]);
    let x_of = |step: usize| trace.result(step)["point"]["x"].as_f64().unwrap();
    assert!((x_of(0) - x_of(1)).abs() < 20.0, "the list is under its select");
}

#[test]
fn a_list_that_a_key_or_a_script_opens_takes_a_click() {
    let select = |name: &str| {
        format!(
            "<select id={name} autofocus onchange=\"fetch('done?{name}')\">
            <option>서울<option style=background:#f0f;color:#f0f>부산</select>"
        )
    };
    let page = format!("{}{}<button onclick=b.showPicker()>열기</button>", select("a"), select("b"));
    let choose = json!({"action": "click", "at": "magenta"});
    let rig = Rig::chromium().one_task(page, json!([press("Space"), choose, click("열기"), choose]));
    rig.solve();
    assert_eq!(rig.received(), ["a", "b"]);
}

#[test]
fn nothing_but_an_option_of_that_select_is_clicked() {
    let page = "<div><button class=select onclick='menu.hidden = false'>정렬</button>
            <ul><li><a href=done?안내>최신순 안내</a><li>공지</ul></div>
        <div id=menu hidden><p role=option class='data-[disabled]:opacity-50' onclick=\"fetch('done?정렬')\">최신순</div>
        <div><button onclick=\"fetch('done?삭제')\">삭제</button><div hidden><p>가<p>나</div></div>
        <input role=combobox title=역 oninput='found.innerHTML = value && `<li>${value} 검색 결과가 없습니다`'><ol id=found></ol>";
    let rig =
        Rig::chromium().one_task(page, json!([select("정렬", "최신순"), select("삭제", "가"), select("역", "부산")]));
    assert_eq!(rig.play("").errors().len(), 2);
    assert_eq!(rig.received(), ["정렬"]);
}

#[test]
fn an_option_that_is_chosen_among_several_is_not_clicked_away() {
    let marks = ["<li class=checked>서울", "<li><input type=checkbox checked>서울", "<li>서울"];
    let hidden_selects = ["", "", "<select multiple hidden><option selected>서울<option>부산</select>"];
    let mut rig = Rig::chromium();
    for (chosen, hidden_select) in marks.into_iter().zip(hidden_selects) {
        let page = format!(
            "<div>{hidden_select}<div class=dropdown style=width:200px><b onclick='list.hidden = false'>지역</b><ul id=list hidden
            onclick=\"fetch('done?' + event.target.textContent)\">{chosen}<li>부산</ul></div></div>"
        );
        rig = rig.case(page, json!([select("지역", "서울"), select("지역", "부산")]));
    }
    rig.solve_all("");
    assert_eq!(rig.received(), ["부산"; 3]);
}

#[test]
fn a_select_in_a_popup_leaves_the_popup_open() {
    let page = "<input title=날짜 onfocus='popup.hidden = false' onblur='popup.hidden = !window.pressed'>
        <div id=popup hidden onmousedown='pressed = true'><select title=달><option>5월<option>6월</select>
        <button onclick=\"fetch('done?' + previousElementSibling.value)\">15</button></div>";
    let rig = Rig::chromium().one_task(page, json!([click("날짜"), select("달", "6월"), click("15")]));
    rig.solve();
    assert_eq!(rig.received(), ["6월"]);
}
