//! Tests Hangul in fields, labels and old encodings, and text that breaks careless code.

use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use crate::rig::*;

#[test]
fn each_syllable_is_composed_once_between_key_events() {
    let page = "<input id=q title=역><button onclick=\"fetch('done?' + log)\">보내기</button><script>let log = [];
        for (const kind of ['keydown', 'compositionstart', 'input', 'compositionend', 'keyup'])
            q.addEventListener(kind, e => log.at(-1)?.startsWith(kind) || \
                log.push(kind + ':' + (e.keyCode ?? e.data)))</script>";
    let rig = Rig::chromium().one_task(page, json!([type_in("역", "서울1"), click("보내기")]));
    rig.solve();
    let syllable = |s| format!("keydown:229,compositionstart:,input:{s},compositionend:{s},keyup:229");
    assert_eq!(rig.received(), [format!("{},{},keydown:49,input:1,keyup:49", syllable("서"), syllable("울"))]);
}

#[test]
fn hangul_arrives_whole_in_controlled_inputs_and_editable_areas() {
    // The first field keeps its value in a variable and writes it back later, and the page swallows Control+A.
    let page = "<input id=a title=주소 value=예전><textarea id=b title=내용>예전</textarea>
        <div id=c contenteditable aria-label=본문><p>예전</p><p>글</p></div><iframe id=d src=editor></iframe>
        <button onclick=\"fetch('done?' + \
            encodeURI([state, b.value, c.innerText, d.contentDocument.body.innerText]))\">보내기</button>
        <script>let state; \
            a.oninput = () => { state = a.value; queueMicrotask(() => a.value == state || (a.value = state)) };
        onkeydown = e => !e.ctrlKey</script>";
    let decomposed: String = "테헤란로 152".nfd().collect();
    let moves = json!([
        type_in("주소", &decomposed),
        type_in("내용", "첫 줄\nㅋㅋ 둘째"),
        type_in("본문", "새 글"),
        type_in("편집기", "똠방각하"),
        click("보내기")
    ]);
    let rig = Rig::chromium()
        .one_task(page, moves)
        .page("/editor", "<body title=편집기><script>document.designMode = 'on'</script>");
    rig.solve();
    assert_eq!(rig.received(), ["테헤란로 152,첫 줄\nㅋㅋ 둘째,새 글,똠방각하"]);
}

#[test]
fn a_box_that_only_looks_like_a_field_leads_to_the_real_one() {
    let page = "<div onclick='setTimeout(() => { f.hidden = false; f.q.focus() }, 300)'>검색어를 입력하세요</div>
        <form id=f action=done hidden><input name=q></form>";
    let rig = Rig::chromium().one_task(page, json!([submit("검색어를 입력하세요", "강릉")]));
    rig.solve();
    assert_eq!(rig.received(), ["q=강릉"]);
}

#[test]
fn a_target_that_takes_no_focus_leaves_the_last_field_alone() {
    let page = "<input title=이름><p><span onmousedown='return false'>가짜 칸</span>";
    let rig = Rig::chromium()
        .one_task(page, json!([type_in("이름", "처음"), type_in("이름", "다시"), type_in("가짜 칸", "나중")]));
    assert_eq!(
        rig.play("").errors(),
        ["That spot was clicked, but no text field took the focus, so nothing was typed."]
    );
    assert_has(&rig.prompts()[3], &[r#"textbox "이름" = "다시""#]);
}

#[test]
fn labels_match_across_forms_and_stray_spaces() {
    let page = "<form action=done><select name=v title=지역 onchange=form.submit()>\
        <option>전체<option value=11>&nbsp;서울  특별시</select></form>";
    let rig = Rig::chromium()
        .one_task(page.nfd().collect::<String>(), json!([{"action": "select", "on": "지역", "option": "서울특별시"}]));
    rig.solve();
    assert_eq!(rig.received(), ["v=11"]);
}

#[test]
fn a_cp949_page_named_only_in_its_meta_is_read_and_answered_in_kind() {
    let page = "<meta charset=euc-kr><p>똠방각하 뷁</p><form action=done method=post><input name=v title=이름></form>";
    let rig = Rig::chromium().one_task(
        Page::bytes("text/html", encoding_rs::EUC_KR.encode(page).0),
        json!([act("read"), submit("이름", "등본")]),
    );
    rig.solve();
    assert_has(&rig.prompts()[1], &["똠방각하 뷁"]);
    assert_eq!(rig.site.requests().iter().find(|request| request.path == "/done").unwrap().body, "v=%B5%EE%BA%BB");
}

#[test]
fn very_long_hangul_is_cut_between_characters_everywhere() {
    // A syllable has three bytes, so one of these texts has any given byte in the middle of a syllable.
    let texts = ["", "a", "ab"].map(|lead| format!("{lead}{}", "가".repeat(20_000)));
    let mut rig = Rig::chromium();
    for long in &texts {
        let page =
            format!("<title>{long}</title><button onclick=alert(document.title)>단추</button><a href=#>{long}</a>");
        rig = rig.case(page, json!([click("단추"), act("read"), long, goto(long), {"action": "answer", "text": long}]));
    }
    rig.run("").exits(0);
    for (trace, long) in rig.traces().iter().zip(texts) {
        assert_eq!(trace.episode["answer"], long);
    }
    assert!(rig.prompts().iter().all(|prompt| prompt.chars().count() < 15_000));
}

#[test]
fn half_an_emoji_hangs_nothing() {
    let page = "<button id=b onclick=\"alert('\\ud83c'); fetch('done?ok')\"></button>\
        <a href=# style='display:block;width:9px'>🇰🇷🇰🇷</a>
        <script>document.title = b.textContent = '특가 \\ud83c'</script>";
    let rig = Rig::chromium().one_task(page, json!([click("특가 \u{fffd}"), act("read")]));
    rig.solve();
    assert_eq!(rig.received(), ["ok"]);
}

#[test]
fn a_sign_and_a_raised_digit_are_part_of_a_value_in_read_and_in_checks() {
    let page = "<p>세균 10<sup>6</sup>마리, 이진수 101<sub>2</sub>, 인원 4,500<sup>2)</sup>, 기온 -7도";
    let cases = [("10⁶마리", true), ("4,500", true), ("−7도", true), ("106마리", false), ("7도", false)];
    let mut rig = Rig::chromium();
    for (wanted, _) in cases {
        rig = rig.case(page, json!([act("read")])).with_field("check", json!([{"on": "page", "contains": wanted}]));
    }
    for (trace, (wanted, holds)) in rig.solve_all("").iter().zip(cases) {
        assert_has(trace.result(0)["read"]["text"].as_str().unwrap(), &["10⁶마리", "101₂", "4,500²⁾"]);
        assert_eq!(trace.verdict().unwrap()["success"], holds, "{wanted}");
    }
}
