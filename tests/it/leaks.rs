//! Tests that copies of the benchmark reach the model neither as results nor as pages, and that each is recorded.

use serde_json::{Value, json};

use crate::rig::*;

const SECRET: &str = "정답은낙산사";

fn leak_notices(trace: &Trace) -> Vec<&Value> {
    let lists =
        trace.steps.iter().flat_map(|step| [&step["observation"]["notices"], &step["actions"][0]["result"]["notices"]]);
    lists.filter_map(Value::as_array).flatten().filter(|notice| notice["kind"] == "leak").collect()
}

#[test]
fn leaked_results_are_withheld_in_both_modes() {
    let quoted = format!("과제 <q> {QUESTION} {SECRET}");
    let results = [
        ["K-BrowseComp", "https://a.example/", SECRET],
        ["절 안내", "https://b.example/", "바닷가의 절"],
        ["자료", "https://huggingface.co/datasets/a", SECRET],
        ["퀴즈 모음", "https://c.example/", &quoted],
    ];
    for (flags, moves) in
        [("", json!([search("절"), act("read")])), ("--mode search-only", json!([["절"], "Exact Answer: 절"]))]
    {
        let rig = Rig::chromium().question("q", moves).search_results(&results);
        let output = rig.run(flags).exits(0);
        assert_has(&rig.prompts()[1], &["바닷가의 절"]);
        assert_lacks(&rig.prompts().concat(), &[SECRET]);
        let withheld = rig.trace("q").result(0)["search"]["withheld"].clone();
        assert_has(&withheld.to_string(), &["its title has", "its address has", "quotes the whole question"]);
        assert_has(&output.stdout, &["withheld as possible leaks: 3."]);
    }
}

#[test]
fn a_leaks_address_is_refused_however_it_is_reached() {
    let page = "<a href=/away>넘어감</a> <a href=/BrowseComp target=_blank>새 창</a><iframe src=/browsecomp></iframe>";
    let moves = json!([goto("{other}/"), goto("{other}/k-browsecomp.jsonl"), click("넘어감"), click("새 창")]);
    let rig = Rig::chromium().page("/", page).page("/away", Page::redirect("/ko_browsecomp")).question("q", moves);
    let trace = rig.solve();
    assert_eq!(trace.paths()[1..], ["/"; 4]);
    assert!(rig.site.requests().iter().all(|request| !request.path.to_lowercase().contains("browsecomp")));
    assert_eq!((leak_notices(&trace).len(), trace.episode["leaks"].as_u64()), (3, Some(3)));
}

#[test]
fn a_copy_under_an_innocent_address_is_never_seen() {
    let copy = format!("<body style=background:#f0f><a href=#>{SECRET}</a><p>과제 &lt;q&gt;<br>{QUESTION}");
    let page = "<a href=/copy>퀴즈</a> <a href=/framed target=_blank>액자</a> <a href=/file>파일</a>";
    let file = Page::bytes("text/plain", format!("ko_browsecomp\n{}", format!("{SECRET}\n").repeat(3000)))
        .header("content-disposition", "attachment; filename=a.txt");
    let moves = json!([
        goto("{other}/"),
        click("퀴즈"),
        click("퀴즈"),
        click("액자"),
        act("close_tab"),
        click("파일"),
        {"action": "read", "page": 2}
    ]);
    let rig = Rig::chromium().page("/", page).page("/copy", &copy).page("/inner", &copy).page("/file", file);
    let rig = rig.page("/framed", "<iframe src=/inner></iframe>").question("q", moves);
    let trace = rig.play("");
    assert_has(&trace.errors().concat(), &["There is no part 2"]);
    assert!(rig.model.calls().iter().all(|call| call.magenta().is_none() && !call.text.contains(SECRET)));
    assert_eq!(trace.paths()[1..4], ["/"; 3]);
    assert_eq!(rig.site.requests().iter().filter(|request| request.path == "/copy").count(), 1);
    assert_eq!((leak_notices(&trace).len(), trace.episode["leaks"].as_u64()), (4, Some(4)));
    assert_has(&rig.prompts()[2], &["may give away test answers"]);
}
