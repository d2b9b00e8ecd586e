//! Tests questions in the browser: the results page, and the budget that every way of searching spends.

use serde_json::{Value, json};

use crate::rig::*;

/// Naver's and Daum's names lead to the rig's own site, and nothing else is in reach.
const ENGINES: &str = "--named-hosts-only --pace 0 --resolve search.naver.com=127.0.0.1 --allow-host search.naver.com \
    --resolve search.daum.net=127.0.0.1 --allow-host search.daum.net";

fn with_engines(rig: Rig) -> Rig {
    let form = "<form action=/search.naver><input name=query aria-label=검색어></form><a href='{other}/done'>결과</a>";
    rig.page("/search.naver", form).page("/", form)
}

fn naver(fields: &str) -> Value {
    goto(&format!("http://search.naver.com:{{port}}/search.naver?{fields}"))
}

fn searches_left(trace: &Trace) -> Vec<u64> {
    trace.steps.iter().map(|step| step["searches_left"].as_u64().unwrap()).collect()
}

#[test]
fn results_are_a_page_and_a_text_and_can_be_opened_and_returned_to() {
    let moves = json!([
        search("속초 절"),
        click("절 안내"),
        act("read"),
        act("back"),
        goto("http://results.test/1"),
        answer("낙산사", 70)
    ]);
    let rig = Rig::headless_shell().question("q", moves).search_results(&[["절 안내", "{other}/done", "바닷가의 절"]]);
    let trace = rig.solve();
    assert_eq!(trace.paths(), ["blank", "/1", "/done", "/done", "/1", "/1"]);
    assert_eq!(searches_left(&trace), [10, 9, 9, 9, 9, 9]);
    let calls = rig.model.calls();
    let prompts = rig.prompts();
    assert!(calls.iter().all(|call| !call.jpeg.is_empty()) && calls[0].jpeg != calls[1].jpeg);
    assert_has(&prompts[0], &[QUESTION, "Searches left: 10."]);
    assert_has(&prompts[1], &["Searches left: 9.", "1. 절 안내", "바닷가의 절", "Result: 1 found."]);
    assert_has(&prompts[4], &["<search_results>"]);
    assert_lacks(&prompts[2], &["<search_results>"]);
    assert_lacks(&calls.iter().map(|call| call.body.to_string()).collect::<String>(), &["낙산사"]);
    assert_eq!(json!([rig.report()["rate"], rig.report()["questions"]["mode"]]), json!([1.0, "browse"]));
}

#[test]
fn what_a_result_says_stays_text() {
    let rig =
        Rig::headless_shell().question("q", json!([search("<img src={other}/done>"), act("read")])).search_results(&[
            [
                "<script>fetch('{other}/done')</script>",
                "javascript:fetch('{other}/done')",
                "<기생충> &amp; <strong>절</strong>",
            ],
            [
                "대기열",
                "{other}/\"onfocus=\"alert(1)\" autofocus=\"",
                "접속 대기 중입니다. 현재 대기 인원 30명. 접근이 차단되었습니다.",
            ],
        ]);
    let trace = rig.solve();
    assert_has(trace.result(1)["read"]["text"].as_str().unwrap(), &["<script>", "<기생충> & 절"]);
    assert_eq!((trace.labels(1), rig.site.requests().len()), (vec!["대기열"], 0));
    assert!(trace.steps[1]["observation"]["trouble"].is_null());
}

#[test]
fn a_spent_budget_is_feedback_and_browsing_goes_on() {
    let rig = Rig::headless_shell().question("q", json!([search("1"), search("2"), search("3"), click("절 안내")]));
    let rig = rig.search_results(&[["절 안내", "{other}/done", ""]]);
    let trace = rig.play("--search-budget 2");
    assert_eq!((trace.status(), trace.errors()), ("answered", vec!["No searches are left."]));
    assert_eq!(
        (rig.search.queries().concat().as_str(), rig.received().len(), trace.episode["searches"].as_u64()),
        ("12", 1, Some(2))
    );
}

#[test]
fn an_engine_in_the_browser_spends_the_same_budget_once_for_each_page_of_results() {
    let moves = json!([
        goto("http://search.naver.com:{port}/"),
        submit("검색어", "절"),
        click("결과"),
        act("back"),
        goto("http://search.daum.net:{port}/search?q=암자"),
        search("셋째"),
        naver("query=넷째"),
        naver("query=절&start=11"),
        naver("query=절"),
    ]);
    let rig = with_engines(Rig::headless_shell()).question("q", moves);
    rig.site.on("/search", |request| {
        if request.query.contains("w=") {
            Page::from("다음")
        } else {
            Page::redirect("/search?w=fusion&q=%EC%95%94%EC%9E%90")
        }
    });
    let trace = rig.solve_with(&format!("{ENGINES} --search-budget 3"));
    assert_eq!(searches_left(&trace), [3, 3, 2, 2, 2, 1, 0, 0, 0, 0]);
    assert_eq!(trace.paths()[6..], ["/3", "/3", "/3", "/search.naver"]);
    assert!(
        rig.site
            .requests()
            .iter()
            .all(|request| !request.fields().contains("넷째") && !request.query.contains("start"))
    );
    assert_has(&rig.prompts()[7], &["cost one of your searches", "it is a search engine, and no searches are left"]);
    assert_eq!(json!([trace.episode["searches"], trace.episode["browser_searches"]]), json!([3, 2]));
}

#[test]
fn an_engine_is_charged_in_a_new_window_by_post_and_without_a_page_load() {
    let page = "<form method=post action=/search.naver target=_blank><input name=query aria-label=새창></form>
        <button onclick=\"history.pushState(0, '', '?query=' + ++n); out.textContent = '결과' + n\">제자리</button>
        <a id=out href=#></a><script>n = 0</script>";
    let moves = json!([
        goto("http://search.naver.com:{port}/app"),
        submit("새창", "절"),
        act("close_tab"),
        click("제자리"),
        click("제자리")
    ]);
    let rig = with_engines(Rig::headless_shell()).page("/app", page).question("q", moves);
    let trace = rig.solve_with(&format!("{ENGINES} --search-budget 2"));
    assert_eq!(searches_left(&trace), [2, 2, 1, 1, 0, 0]);
    assert_has(&rig.prompts()[4], &["결과1"]);
    assert_lacks(&rig.prompts()[5], &["결과2"]);
    assert_has(&rig.prompts()[5], &["no searches are left"]);
}

#[test]
fn a_site_task_has_no_search_unless_it_is_given_a_budget_and_its_engines_are_free() {
    let moves = json!([submit("검색어", "browsecomp"), search("절"), naver("query=둘째")]);
    let task = || {
        with_engines(Rig::headless_shell())
            .task("t", "http://search.naver.com:{port}/", moves.clone())
            .search_results(&[["Benchmark", "{other}/done", ""]])
    };
    let rig = task();
    let trace = rig.play(&format!("{ENGINES} {}", rig.search.flags("searxng")));
    assert_has(trace.errors()[0], &["\"search\" is not an action"]);
    assert_lacks(&rig.model.calls()[0].body.to_string(), &["Searches left", "query"]);
    assert_eq!((rig.search.queries().len(), trace.episode["searches"].as_u64()), (0, Some(0)));

    let rig = task();
    let trace = rig.solve_with(&format!("{ENGINES} --search-budget 1"));
    assert_eq!((searches_left(&trace), trace.labels(2)), (vec![1, 1, 0, 0], vec!["Benchmark"]));
    assert_eq!(trace.paths()[3], "/search.naver");
}

#[test]
fn a_site_that_blocks_is_only_feedback_for_a_question() {
    let blocked = Page::from("비정상적인 접근이 감지되어 차단되었습니다.").status(403);
    let rig = Rig::headless_shell()
        .page("/no", blocked)
        .question("q", json!([search("절"), click("절 안내"), act("give_up")]));
    assert_eq!(rig.search_results(&[["절 안내", "{other}/no", ""]]).play("").status(), "gave_up");
}

#[test]
fn questions_need_a_search_or_a_budget_of_nothing() {
    let rig = Rig::headless_shell().question("q", json!([answer("낙산사", 50)]));
    rig.write_tasks();
    let run = |flags| rig.exec(&format!("run tasks.json --out run {} {flags}", rig.model.flags()));
    run("").fails(2, &["--search with perplexity"]);
    run("--search searxng").fails(2, &["--search-url"]);
    assert_has(&run("--search-budget 0").exits(0).stdout, &["Search: no search", "100.0%"]);
}
