//! Tests that typed text arrives whole in the field that it was meant for, whatever the page's scripts do meanwhile.

use serde_json::json;

use crate::rig::*;

#[test]
fn masks_caret_timers_and_moving_focus_get_every_key() {
    let page = "<form action=done><input name=card title=카드><input name=price title=금액 value=1,000>
        <input name=a title=앞 maxlength=3><input name=b maxlength=4><input name=c maxlength=4><button>확인</button></form>
        <script>const {card, price, a, b, c} = document.forms[0];
        const mask = (field, format, later) => field.oninput = () => {
            field.value = format(field.value.replace(/\\D/g, ''));
            const end = field.value.length;
            later(() => field.setSelectionRange(end, end));
        };
        mask(card, digits => digits.replace(/(\\d{4})(?=\\d)/g, '$1-'), move => setTimeout(move, 30));
        mask(price, digits => Number(digits).toLocaleString(), requestAnimationFrame);
        price.onfocus = () => setTimeout(() => price.setSelectionRange(0, 0), 50);
        a.onkeyup = () => a.value.length == 3 && setTimeout(() => b.focus(), 20);
        b.oninput = () => b.value.length == 4 && c.focus()</script>";
    let moves = json!([type_in("카드", "123456789012"), type_in("금액", "2345678"), submit("앞", "01012345678")]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["card=1234-5678-9012&price=2,345,678&a=010&b=1234&c=5678"]);
    assert_has(&rig.prompts()[3], &["holds \"2,345,678\".\n", "holds \"010\". The page moved the focus away"]);
}

#[test]
fn a_field_that_is_replaced_after_the_click_is_typed_in_as_after_a_click_of_its_own() {
    let page = "<form action=plain id=f><input name=q title=검색 onfocus=\"import('/search.js')\"></form>";
    let script = "f.outerHTML = '<form action=done><input name=q id=q></form>'; q.focus()";
    let rig = Rig::chromium().one_task(page, json!([submit("검색", "한국의 산")]));
    let rig = rig.page("/search.js", Page::bytes("text/javascript", script).delayed(400));
    rig.solve();
    assert_eq!(rig.received(), ["q=한국의 산"]);
}

#[test]
fn dates_and_times_are_taken_as_people_write_them_and_enter_goes_to_their_form() {
    let page = "<form action=other><input autofocus></form><form action=done><input type=time name=t title=시각>
        <input type=month name=m title=달 value=2026-01><input type=datetime-local name=d title=출발><button>조회</button></form>";
    let moves = json!([
        type_in("시각", "내일"),
        type_in("시각", "오후 2시 반"),
        type_in("달", ""),
        submit("출발", "2027. 3. 1. 9:05 PM")
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    assert_eq!(rig.play("").errors(), ["The field did not take that. Write it like 14:30."]);
    assert_eq!(rig.received(), ["t=14:30&m=&d=2027-03-01T21:05"]);
}

#[test]
fn editors_that_are_no_plain_field_get_their_text() {
    let page = "<textarea id=wiki title=본문 onkeydown=\"if (event.key == 'Enter') value += '* '\">옛 글</textarea>
        <div id=code onmousedown='return false' onclick=keys.focus()>코드<p id=shown>old</p>
            <textarea id=keys style=opacity:0;position:absolute></textarea></div>
        <div id=drawn title=캔버스 style=height:40px></div>
        <div id=pin tabindex=0 onclick='' onkeydown='textContent += event.key'>PIN</div>
        <button onclick=\"fetch('done?' + encodeURIComponent([wiki.value, shown.textContent, drawn.editContext.text, pin.textContent]))\">저장</button>
        <script>drawn.editContext = new EditContext({text: ''});
        keys.onkeydown = event => { if (event.ctrlKey && event.key == 'a') shown.textContent = '' };
        keys.oninput = () => { shown.textContent += keys.value; keys.value = '' }</script>";
    let moves = json!([
        type_in("본문", "* 하나\n\n  * 둘"),
        type_in("코드 old", "f(1)"),
        type_in("캔버스", "안녕"),
        type_in("PIN", "42"),
        click("저장"),
    ]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["* 하나\n\n  * 둘,f(1),안녕,PIN42"]);
}

#[test]
fn text_that_a_field_refuses_or_changes_is_reported() {
    let page =
        "<input type=number title=인원><input maxlength=2 title=이름><input type=password maxlength=2 title=암호>
        <input title=잠김 value=10 onkeydown='return false'><p contenteditable title=본문 onbeforeinput='return false'>글</p>
        <input title=묻기 onclick=prompt()>";
    let rig = Rig::chromium().one_task(
        page,
        json!([
            type_in("인원", "two"),
            type_in("이름", "abcd"),
            type_in("암호", "wxyz"),
            type_in("잠김", "1"),
            type_in("본문", "abc"),
            type_in("묻기", "가")
        ]),
    );
    let trace = rig.play("");
    for step in [0, 3, 4] {
        assert_has(trace.result(step)["error"].as_str().unwrap(), &["The field did not take the text"]);
    }
    assert_eq!(trace.result(5)["error"], "A prompt opened before all the text was typed.");
    assert_eq!(trace.result(1)["notices"], json!([{"kind": "field_differs", "value": "ab", "lost_focus": false}]));
    assert!(trace.result(2)["notices"].is_null());
}

#[test]
fn several_lines_reach_an_editor_as_a_paste_unless_it_forbids_that() {
    let page = "<div contenteditable id=blocks title=문단 onbeforeinput='return !event.data'>옛 글</div>
        <div contenteditable id=guarded title=보호 onpaste='return false'>옛 글</div>
        <button onclick=\"fetch('done?' + encodeURIComponent([blocks.innerText, guarded.innerText]))\">저장</button>
        <script>blocks.onpaste = event => { blocks.textContent += event.clipboardData.getData('text').replace('\\n', '/'); return false }</script>";
    let moves = json!([type_in("문단", "하나\n둘"), type_in("보호", "셋\n넷"), click("저장")]);
    let rig = Rig::chromium().one_task(page, moves);
    rig.solve();
    assert_eq!(rig.received(), ["하나/둘,셋\n넷"]);
}
