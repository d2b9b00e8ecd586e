//! Tests popups, dialogs, downloads and the browser's own shortcuts.

use serde_json::json;

use crate::rig::*;

#[test]
fn a_window_takes_the_focus_only_if_the_action_opened_it() {
    let with_notice = |rest: &str| format!("<script>open('notice', '', 'width=300,height=300')</script>{rest}");
    let second = "<a href={other}/slow target=_blank>새 창</a>\
        <button onclick=\"fetch('slow').then(() => window.open('done'))\">늦은 창</button>";
    let moves = json!([click("다음"), click("새 창"), act("close_tab"), click("늦은 창")]);
    let rig = Rig::chromium()
        .one_task(with_notice("<a href=second>다음</a>"), moves)
        .page("/second", with_notice(second))
        .page("/slow", Page::from("<a href=#>도착</a>").delayed(400))
        .page("/notice", "공지");
    let trace = rig.solve();
    assert_eq!(
        (trace.paths(), trace.labels(2)),
        (["/", "/second", "/slow", "/second", "/done"].map(String::from).into(), vec!["도착"])
    );
    assert_has(&rig.prompts()[0], &["Tab 1 opened by itself"]);
    assert_has(&rig.prompts()[1], &["Tab 2 opened by itself"]);
}

#[test]
fn a_notice_window_from_a_page_that_a_click_loaded_into_a_frame_is_only_listed() {
    let rig = Rig::chromium()
        .one_task("<a href=inner target=main>민원</a><iframe name=main src=done></iframe>", json!([click("민원")]))
        .page("/inner", "<script>window.open('done', '', 'width=300,height=300')</script>");
    assert_eq!(rig.solve().paths(), ["/", "/"]);
    assert_has(&rig.prompts()[1], &["Tab 1 opened by itself"]);
}

#[test]
fn a_window_that_a_select_opens_or_a_link_uses_again_takes_the_focus() {
    let page = "<select title=관련 onchange=window.open(value,'side')><option>선택<option value=done>구청</select>\
        <a href=again target=side>다시</a>";
    let moves = json!([
        {"action": "select", "on": "관련", "option": "구청"}, {"action": "switch_tab", "tab": 0}, click("다시"),
    ]);
    let rig = Rig::chromium().one_task(page, moves).page("/again", Page::from("다시").delayed(300));
    assert_eq!(rig.solve().paths(), ["/", "/done", "/", "/again"]);
}

#[test]
fn a_postcode_popup_is_posted_to_writes_to_its_opener_and_gives_the_focus_back() {
    let form = "<form action=zip method=post target=zip onsubmit=\"open('', 'zip', 'width=500,height=400')\">
        <button name=from value=신청서>우편번호 찾기</button></form><input id=address title=주소 readonly>";
    let popup = "<iframe src={other}/search></iframe>\
        <script>onmessage = e => { opener.address.value = e.data; close() }</script>";
    let search = "<input id=q title=도로명><button onclick=\"parent.postMessage(q.value, '*')\">선택</button>";
    let rig = Rig::chromium()
        .one_task(form, json!([click("우편번호 찾기"), type_in("도로명", "판교역로 166"), click("선택")]))
        .page("/zip", Page::from(popup).delayed(300))
        .page("/search", search);
    assert_eq!(rig.solve().paths(), ["/", "/zip", "/zip", "/"]);
    assert_eq!(rig.site.requests().iter().find(|request| request.path == "/zip").unwrap().fields(), "from=신청서");
    assert_eq!(rig.model.calls()[1].picture().dimensions(), (1280, 720));
    assert_has(&rig.prompts()[3], &["/zip closed.", r#"textbox "주소" = "판교역로 166""#]);
}

#[test]
fn no_dialog_hangs_a_step_and_each_one_is_told() {
    let page = "<script>alert('불러올 때'); onbeforeunload = e => e.preventDefault()</script><iframe src=inner></iframe>
        <button onclick=\"fetch('done?' + prompt('이름은?', '홍길동'))\">묻기</button>\
            <button onclick='for (let n = 0; n < 99; n++) alert(n)'>연발</button>
        <form action=done method=post onsubmit=\"return confirm('신청할까요?')\"><button name=v value=1>신청</button></form>";
    let rig = Rig::chromium()
        .one_task(page, json!([click("틀"), click("묻기"), press("Enter"), click("연발"), click("신청")]))
        .page("/inner", "<button onclick=\"alert('필수 항목입니다')\">틀</button>");
    rig.solve();
    assert_has(&rig.prompts()[0], &["불러올 때"]);
    assert_has(&rig.prompts()[5], &["필수 항목입니다", "이름은?", "신청할까요?", "(beforeunload)"]);
    assert_eq!(rig.received(), ["홍길동", "v=1"]);
}

#[test]
fn pickers_printing_logins_and_other_programs_hang_nothing() {
    let page = "<input type=file title=첨부><button onclick=print()>인쇄</button><a href=mailto:a@b.test>메일</a>\
        <a href=ispmobile://pay>앱</a>
        <button onclick=\"after(Object.assign(document.createElement('iframe'), \
            {src: 'nxkey://start', hidden: true}))\">보안</button>
        <input type=date title=날짜><a href=empty>빈 응답</a><a href=private>관리</a>\
        <button onclick=\"fetch('done?alive')\">확인</button>";
    let moves = ["첨부", "인쇄", "메일", "앱", "보안", "날짜", "빈 응답", "확인", "관리"].map(click);
    let rig = Rig::chromium()
        .one_task(page, json!(moves))
        .page("/empty", Page::bytes("text/html", "").status(204))
        .page("/private", Page::from("로그인이 필요합니다").status(401).header("www-authenticate", "Basic realm=a"));
    rig.solve();
    assert_has(
        &rig.prompts()[9],
        &["asked for a file to upload", "asked to be printed", "it is for another program", "HTTP 401"],
    );
    assert_lacks(&rig.prompts()[9], &["froze"]);
    assert_eq!(rig.received(), ["alive"]);
}

/// Returns a PDF with a magenta box and the text 공고 제7호. As in older Korean PDFs, its font is not embedded.
fn pdf() -> Page {
    let text: String = "공고 제7호".encode_utf16().map(|unit| format!("{unit:04X}")).collect();
    let content = format!("q 1 0 1 rg 72 740 200 60 re f Q BT /F 24 Tf 72 700 Td <{text}> Tj ET");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
        "<</Type/Font/Subtype/Type0/BaseFont/HYSMyeongJo-Medium/Encoding/UniKS-UCS2-H/DescendantFonts[6 0 R]>>",
        "<</Type/Font/Subtype/CIDFontType0/BaseFont/HYSMyeongJo-Medium\
            /CIDSystemInfo<</Registry(Adobe)/Ordering(Korea1)/Supplement 1>>
            /FontDescriptor<</Type/FontDescriptor/FontName/HYSMyeongJo-Medium/Flags 6>>>>",
    ];
    let body: String =
        objects.iter().zip(1..).map(|(object, number)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    Page::bytes("application/pdf", format!("%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF"))
}

#[test]
fn read_gives_the_text_of_a_pdf_however_it_is_served() {
    let attached = pdf().header("content-disposition", "attachment; filename=a.pdf");
    let cases = [
        ("<a href={file}>열기</a>", pdf()),
        ("<form action={file} method=post target=_blank><button>열기</button></form>", pdf()),
        ("<a href={file} target=view>열기</a><iframe name=view width=900 height=600></iframe>", pdf()),
        ("<a href={file} target=_blank>열기</a>", attached),
    ];
    let mut rig = Rig::chromium();
    for (number, (page, file)) in cases.into_iter().enumerate() {
        let path = format!("/file{number}");
        rig = rig.case(page.replace("{file}", &path), json!([click("열기"), act("read")])).page(&path, file);
    }
    for (number, trace) in rig.solve_all("").iter().enumerate() {
        assert_eq!(trace.steps[1]["observation"]["trouble"], json!(null));
        // If CHROME names the headless shell, there is no viewer, and every PDF is downloaded.
        let calls = rig.calls_for(trace);
        let is_downloaded = trace.result(0)["notices"].to_string().contains("download");
        assert!(calls[1].magenta().is_some() || is_downloaded, "case {number}");
        assert_has(&calls[2].text, &["[page 1]\n공고 제7호"]);
        assert_eq!(rig.site.requests().iter().filter(|request| request.path == format!("/file{number}")).count(), 1);
    }
}

#[test]
fn a_start_address_that_is_a_download_is_no_failure_of_the_site() {
    let rig = Rig::chromium()
        .one_task(pdf().header("content-disposition", "attachment; filename=a.pdf"), json!([act("read")]));
    rig.solve();
    assert_has(&rig.prompts()[1], &["공고 제7호"]);
}

#[test]
fn an_attachment_is_told_once_and_named_when_it_cannot_be_read() {
    let file = |name, bytes: &[u8]| {
        Page::bytes("application/octet-stream", bytes)
            .header("content-disposition", &format!("attachment; filename*=UTF-8''{name}"))
    };
    let page = "<a href=hwp target=_blank>공고문</a><a href=csv>표</a><a href=pdf>깨짐</a>";
    let rig = Rig::chromium()
        .one_task(page, json!([click("공고문"), click("표"), click("깨짐"), act("read")]))
        .page("/hwp", file("%EA%B3%B5%EA%B3%A0%EB%AC%B8.hwp", b"\0\0 DRM file\0"))
        .page("/csv", file("a.csv", &encoding_rs::EUC_KR.encode("품목,수수료").0))
        .page("/pdf", file("b.pdf", b"%PDF-1.7 cut short"));
    let trace = rig.solve();
    assert_eq!(trace.result(0)["notices"], json!([{"kind": "download", "name": "공고문.hwp", "bytes": 12}]));
    assert_eq!(trace.paths(), ["/"; 5]);
    assert_has(
        &rig.prompts()[4],
        &["공고문.hwp cannot be read: it is not an HWP, Office", "품목,수수료", "b.pdf cannot be read"],
    );
}

#[test]
fn documents_that_a_page_makes_itself_still_open() {
    let page = "<iframe srcdoc='<a href=#>하나</a>'></iframe><iframe src='data:text/html,<a href=a>two</a>'></iframe>
        <a id=a download=a.txt>받기</a><a id=b target=_blank>보기</a>
        <script>a.href = b.href = URL.createObjectURL(new Blob(['<a href=#>made</a>'], {type: 'text/html'}))</script>";
    let trace = Rig::chromium().one_task(page, json!([click("받기"), click("보기")])).solve();
    assert_eq!((trace.labels(0), trace.labels(2)), (vec!["하나", "two", "받기", "보기"], vec!["made"]));
    assert_eq!(trace.result(0)["notices"][0]["name"], "a.txt");
}

#[test]
fn shortcuts_for_history_and_tabs_have_their_effect() {
    let moves = json!([
        click("다음"), press("Alt+Left"), press("Alt+ArrowRight"), press("ctrl+r"),
        press("Control+t"), {"action": "type", "text": "{site}/third", "enter": true},
        press("Control+Tab"), press("Control+2"), press("Control+w"),
        press("Control+l"), {"action": "type", "text": "{site}/"}, press("Enter"),
    ]);
    let rig = Rig::chromium().one_task("<a href=done>다음</a>", moves).page("/third", "셋째");
    let paths = "/ /done / /done /done blank /third /done /third /done /done /done /";
    assert_eq!(rig.solve().paths().join(" "), paths);
    assert_eq!(rig.received().len(), 3);
}

#[test]
fn find_in_page_goes_from_match_to_match_and_into_frames() {
    let gap = "<div style=height:2000px></div>";
    let page = format!(
        "<input title=칸 autofocus>{gap}환불 규정 <a href=#>하나</a>{gap}<iframe src={{other}}/inner></iframe>{gap}"
    );
    let moves = json!([
        press("Control+f"), {"action": "type", "text": "환불"}, press("Enter"), press("Enter"),
        {"action": "type", "text": "없는 말"},
    ]);
    let rig = Rig::chromium().one_task(page, moves).page("/inner", "환불 신청 <a href=#>둘</a>");
    let trace = rig.solve();
    assert_eq!([2, 3, 4].map(|step| trace.labels(step)), [["하나"], ["둘"], ["하나"]]);
    assert_has(&rig.prompts()[5], &[r#"does not have the text "없는 말""#]);
}

#[test]
fn a_page_that_opens_tabs_without_end_is_stopped_at_a_limit_that_leaves_room_for_the_agent() {
    let flood = "<script>for (let n = 0; n < 36; n++) open('')</script><a href=done target=_blank>새 창</a>";
    let rig = Rig::headless_shell().one_task(flood, json!([click("새 창")]));
    let trace = rig.solve();
    let tabs = trace.steps.iter().map(|step| step["observation"]["tabs"].as_array().unwrap().len());
    assert_eq!((tabs.collect::<Vec<_>>(), trace.paths()), (vec![30, 31], vec!["/".to_owned(), "/done".to_owned()]));
    assert_has(&trace.steps[0]["observation"]["notices"].to_string(), &["too many tabs are open"]);
}
