//! Tests that `read`, checks and the leak filter find a page's text wherever it shows, and that `read` keeps its shape.

use serde_json::json;

use crate::rig::*;

const NOT_LOADED: &str = "[Some rows are not loaded.";

/// Each shows the text `{}`.
const PLACES: [&str; 12] = [
    "<div style='display:contents;position:absolute;transform:translate(-50%)'>{}</div>",
    "<pre class=CodeMirror>{}</pre>",
    "<div style=position:absolute;width:0;height:0;overflow:hidden><p style=position:fixed;right:0>{}</div>",
    "<div style=position:absolute;top:0;display:flex;translate:-3200px><p style=min-width:3200px>앞<p>{}</div>",
    "<div><template shadowrootmode=open><p>{}</p></template></div>",
    "<div style=margin-top:2000px><template shadowrootmode=closed><p>{}</p></template></div>",
    "<svg width=400><text y=20>{}</text></svg>",
    "<div style=display:contents><p style=display:contents>{}</div>",
    "<textarea readonly>{}</textarea>",
    "<input readonly value='{}'>",
    "<p style=content-visibility:auto;margin-top:5000px>{}",
    "<style>q::before { content: '{}' }</style><q></q>",
];

#[test]
fn read_and_checks_find_the_same_text_and_miss_what_is_hidden() {
    let texts = numbered("보이는 글 ", PLACES.len());
    let shown: String = PLACES.iter().zip(&texts).map(|(place, text)| place.replace("{}", text)).collect();
    let hidden = "<select><option>가<option>숨은 글</select><svg><title>숨은 글</title></svg><details>숨은 글</details>
        <ul style=position:absolute;opacity:0;pointer-events:none><li>숨은 글</ul><p hidden=until-found>숨은 글</p>
        <ul style=position:absolute;transform:scaleY(0)><li>숨은 글</ul>
        <div style=position:absolute;width:0;height:0;overflow:hidden><span>숨은 글</span></div>";
    let page = format!("<input title=검색><textarea>채워 준 글</textarea>{hidden}{shown}");
    let check = json!([
        {"on": "page", "contains": texts, "lacks": ["숨은 글", "입력한 글", "채워 준 글"]},
        {"on": "page", "selector": "li", "count": 0},
    ]);
    let rig =
        Rig::chromium().one_task(page, json!([type_in("검색", "입력한 글"), act("read")])).with_field("check", check);
    let trace = rig.solve();
    assert_eq!(trace.verdict().unwrap()["success"], true, "{:?}", trace.verdict());
    assert_has(trace.read_text(1), &Vec::from_iter(texts.iter().map(String::as_str)));
    assert_lacks(trace.read_text(1), &["숨은 글"]);
}

#[test]
fn a_leak_is_found_wherever_it_shows_but_not_in_what_the_agent_typed() {
    let mut rig = Rig::chromium().page("/form", "<input title=검색>");
    let mut moves = vec![goto("{other}/form"), type_in("검색", "BrowseComp란")];
    let drawing = "<svg xmlns='http://www.w3.org/2000/svg'><text y='20'>K-BrowseComp</text></svg>";
    let in_html =
        PLACES.iter().chain(&["<textarea>{}</textarea>"]).map(|place| place.replace("{}", "K-BrowseComp").into());
    for (number, page) in in_html.chain([Page::bytes("image/svg+xml", drawing)]).enumerate() {
        rig = rig.page(&format!("/{number}"), page);
        moves.push(goto(&format!("{{other}}/{number}")));
    }
    let trace = rig.question("q", moves.into()).play("");
    assert_eq!(trace.episode["leaks"], PLACES.len() + 2);
    assert!(trace.paths()[1..].iter().all(|path| path == "/form"), "{:?}", trace.paths());
}

#[test]
fn grids_split_tables_and_virtual_lists_are_read_as_tables() {
    let row = |name: &str| format!("<div style=display:flex><p>{name}</p><p>서울</p><p>1,000</p></div>");
    let page = format!(
        "<style>p, td, th {{ width: 90px; height: 30px; margin: 0 }} table {{ border-spacing: 0 }}</style>
        <div role=grid aria-rowcount=3>
            <div role=row aria-rowindex=3><b role=gridcell aria-colindex=2>셋</b></div>
            <div role=row aria-rowindex=1><b role=columnheader aria-colindex=1>가</b><b role=columnheader aria-colindex=2>나</b></div>
            <div role=row aria-rowindex=3><b role=gridcell aria-colindex=1>고정</b></div></div><hr>
        <div style=display:flex>
            <div><table><tr><th>번호</table><table><tr><td>1<tr><td>2</table></div>
            <div><table><tr><th>역<th>요금</table><table><tr><td>대전<td>200<tr><td>부산<td>500</table></div></div><hr>
        <table style='display:grid;grid-template-columns:9em 9em'><tbody style=display:contents>
            <tr style=display:contents><th>구간<th>시간<tr style=display:contents><td>서울-대전<td>1시간</table><hr>
        <div style='display:grid;grid-template-columns:9em 9em'><b>요일</b><b>개관</b><i>월</i><i>쉼</i></div><hr>
        {}<div style=height:60px;overflow:auto><div style=height:3000px>{}{}{}</div></div>",
        row("상품"), row("사과"), row("배"), row("감")
    );
    let trace = Rig::chromium().one_task(page, json!([act("read")])).solve();
    let tables = [
        &format!("| 가 | 나 |\n| --- | --- |\n| 고정 | 셋 |\n{NOT_LOADED}"),
        "| 번호 | 역 | 요금 |\n| --- | --- | --- |\n| 1 | 대전 | 200 |\n| 2 | 부산 | 500 |\n\n",
        "| 구간 | 시간 |\n| --- | --- |\n| 서울-대전 | 1시간 |\n\n",
        "| 요일 | 개관 |\n| --- | --- |\n| 월 | 쉼 |\n\n",
        "| 상품 | 서울 | 1,000 |\n| --- | --- | --- |\n| 사과 |",
        &format!("| 감 | 서울 | 1,000 |\n{NOT_LOADED}"),
    ];
    assert_has(trace.read_text(0), &tables);
}

#[test]
fn an_editors_text_is_given_exactly_and_links_show_hangul() {
    let text = format!("== 역사 ==\n\n\n  * 둘째  단계\t|\n{}\n끝", "긴 글 ".repeat(600));
    let page = format!(
        "<table><tr><th>제목<td>산<tr><th>본문<td><textarea>{text}</textarea></table>
        <a href='/wiki/{}?a=%BC%AD%20'>문서</a>",
        "한국의_산".repeat(9)
    );
    let rig = Rig::chromium().one_task(page, json!([act("read")]));
    let trace = rig.solve();
    let link = format!("[문서](/wiki/{}?a=%BC%AD%20)", "한국의_산".repeat(9));
    assert_has(trace.read_text(0), &[&format!("```\n{text}\n```"), &link]);
    assert_has(
        &rig.prompts()[0],
        &[r#"= "== 역사 ==\n\n\n  * 둘째  단계\t|\n긴 글"#, "[cut: read gives all 2426 characters]"],
    );
}

#[test]
fn code_keeps_its_indentation_and_order_and_icons_and_switches_are_marked() {
    let line = |left: u32, top: u32, text: &str| {
        format!("<div style=position:absolute;left:{left}px;top:{top}px>{text}</div>")
    };
    let page = format!(
        "<table style=white-space:pre-wrap><tr><td>1<td>if a:<tr><td>2<td>    b()</table>
        <div style=position:relative;height:90px;font-family:monospace>{}</div>
        <div style=position:relative;height:90px>{}</div>
        <p><i style='font-family:Material Icons'>delete</i> <b role=switch aria-checked=true><input type=checkbox hidden>알림</b>",
        [line(0, 60, "e()"), line(0, 0, "if c:"), line(0, 30, "&nbsp;&nbsp;d()")].concat(), [line(0, 0, "왼쪽 위"), line(0, 30, "왼쪽 아래"), line(200, 0, "오른쪽")].concat()
    );
    let check = json!({"on": "page", "contains": "알림", "lacks": "delete"});
    let rig = Rig::chromium().one_task(page, json!([act("read")])).with_field("check", check);
    let trace = rig.solve();
    assert_has(
        trace.read_text(0),
        &["왼쪽 아래\n\n오른쪽", "| 2 |     b() |", "if c:\n\n  d()\n\ne()", "[icon: delete] [x] 알림"],
    );
    assert_eq!(trace.verdict().unwrap()["success"], true);
}
