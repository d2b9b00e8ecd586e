//! Tests that `read` gives the text, the tables and the pictures of files.

use serde_json::json;

use crate::rig::*;

const FEES: &str =
    "| 구분 | 종류 | 수수료 |\n| --- | --- | --- |\n| 여권 | 복수 | 50,000원 |\n| 여권 | 단수 | 15,000원 |";

#[test]
fn every_format_gives_its_table_and_no_bad_file_in_a_zip_hides_another() {
    let html =
        "<table><tr><td>구분<td>종류<td>수수료<tr><td rowspan=2>여권<td>복수<td>50,000원<tr><td>단수<td>15,000원";
    let workbook = attachment("openpyxl.xlsx");
    let zip = zip_of(&[
        ("느린 것.pdf", &endless_pdf()),
        ("잘린 것.xlsx", &workbook[..3000]),
        ("잠긴 것.hwp", &hwp("비밀", 2)),
        ("배포용.hwp", &hwp("상위 버전", 4)),
        ("공고문.hwp", &hwp("접수는 3월 2일까지", 0)),
        ("사실은 HWPX.hwp", &attachment("python-hwpx.hwpx")),
        ("사실은 HTML.xls", &encoding_rs::EUC_KR.encode(html).0),
        ("안내.docx", &attachment("libreoffice.docx")),
        ("발표.pptx", &attachment("python-pptx.pptx")),
        ("요금표.zip", &zip_of(&[("새 요금", &workbook), ("옛 요금", &attachment("xlwt.xls"))])),
    ]);
    let rig = Rig::headless_shell().timeouts("file=1").one_task(download(zip), json!([act("read")]));
    let trace = rig.solve();
    let text = trace.result(0)["read"]["text"].as_str().unwrap();
    assert_eq!(text.matches(FEES).count(), 6, "{text}");
    assert_eq!(text.matches("# Sheet: 이력 (hidden)\n\n2025년 1월 1일").count(), 2, "{text}");
    assert_has(
        text,
        &[
            "느린 것.pdf\n\nThis cannot be read: reading it takes too long",
            "잘린 것.xlsx\n\nThis cannot be read: it is damaged",
            "잠긴 것.hwp\n\nThis cannot be read: it is locked",
            "배포용.hwp\n\nThis cannot be read: it is a distribution-only",
            "공고문.hwp\n\n접수는 3월 2일까지",
            "# In the zip: 요금표.zip/옛 요금",
            "[note: 시행일]",
            "Speaker's notes: 수수료 안내",
        ],
    );
}

#[test]
fn a_scanned_page_reaches_the_model_the_judge_the_review_app_and_a_bundle() {
    let rig =
        Rig::headless_shell().one_task(download(attachment("libreoffice.pdf")), json!([act("read"), act("back")]));
    let trace = rig.play("");
    let calls = rig.model.calls();
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.pictures)), [1, 2, 1]);
    assert_has(&calls[1].text, &["| 여권 | 단수 | 15,000", "[page 2: see the attached picture]"]);
    let name = trace.result(0)["read"]["picture"]["name"].as_str().unwrap();
    let picture = image::open(trace.folder.join(name)).unwrap().into_rgb8();
    let (x, y) = centre_of(&picture, |pixel| pixel[0] > 200 && pixel[1] < 60).unwrap();
    assert_eq!([x, y].map(|place| (place * 620.0 / f64::from(picture.width()) / 10.0).round()), [20.0, 15.0]);

    let judge = Model::replying(|_| "Key points:\n1. 읽는다\nDescription: 그림\nScore: 4\nStatus: success".to_owned());
    rig.exec(&format!("judge run --retries 0 {}", judge.flags()));
    assert!(judge.calls().iter().any(|call| call.pictures == 1 && call.magenta().is_some()));

    rig.exec("export run --format bundle --out shared").exits(0);
    assert_has(&rig.exec("replay shared").exits(0).stdout, &["3 of 3 steps"]);
    let review = Review::start(&rig, "shared");
    let path = format!("/api/episodes/{}/steps/0/actions/0/picture", review.ids("annotator.A", "")[0]);
    assert_eq!(review.status("annotator.A", &path, None), 200);
}

#[test]
fn a_download_keeps_its_name_in_euc_kr_also_in_a_replay() {
    let raw = [b"attachment; filename=\"", &*encoding_rs::EUC_KR.encode("똠 공고.txt").0, b"\""].concat();
    let escaped = b"attachment; filename=%8C%63%20%B0%F8%B0%ED.txt";
    let file =
        |header: &[u8]| Page::bytes("application/octet-stream", "본문").raw_header("content-disposition", header);
    let page = "<a href=raw>하나</a> <a href=raw target=_blank>둘</a>
        <a href=escaped>셋</a> <a href=%8C%63%20%B0%F8%B0%ED.txt>넷</a>";
    let rig = Rig::chromium()
        .one_task(page, json!([click("하나"), click("둘"), click("셋"), click("넷")]))
        .page("/raw", file(&raw))
        .page("/escaped", file(escaped))
        .page("/%8C%63%20%B0%F8%B0%ED.txt", Page::bytes("application/octet-stream", "본문"));
    for trace in [rig.solve(), rig.replay()] {
        assert_eq!([0, 1, 2, 3].map(|step| trace.result(step)["notices"][0]["name"].clone()), ["똠 공고.txt"; 4]);
    }
}
