//! Tests the search providers, and how their failures are handled.

use serde_json::{Value, json};

use crate::rig::*;

const HOSTED: [&str; 5] = ["perplexity", "brave", "exa", "tavily", "searxng"];
const DONE: &str = "Exact Answer: 낙산사";

fn asking(queries: Value) -> Rig {
    Rig::without_browser().question("q", json!([queries, DONE])).search_results(&[[
        "절 안내",
        "https://a.example/절",
        "바닷가의 절이다",
    ]])
}

fn flags(rig: &Rig, provider: &str) -> String {
    format!("--mode search-only {}", rig.search.flags(provider))
}

#[test]
fn each_provider_is_asked_as_the_official_harness_asks_it() {
    let highlights = json!({"query": "절 & 암자"});
    for (provider, expected) in [
        (
            "perplexity",
            json!({"query": "절 & 암자", "max_results": 10, "max_tokens": 3000, "max_tokens_per_page": 3000}),
        ),
        (
            "perplexity-long",
            json!({"query": "절 & 암자", "max_results": 10, "max_tokens": 10000, "max_tokens_per_page": 4000}),
        ),
        ("brave", json!({"q": "절 & 암자", "count": "10", "extra_snippets": "true"})),
        (
            "exa",
            json!({
                "query": "절 & 암자", "numResults": 10, "type": "fast",
                "contents": {"text": false, "summary": false, "highlights": highlights},
            }),
        ),
        ("tavily", json!({"query": "절 & 암자", "max_results": 10, "search_depth": "basic"})),
        ("searxng", json!({"q": "절 & 암자", "format": "json"})),
    ] {
        let rig = asking(json!(["절 & 암자"]));
        let searched = rig.solve_with(&flags(&rig, provider)).result(0)["search"].clone();
        assert_eq!(json!(rig.search.requests()), json!([expected]));
        assert_eq!(
            searched["results"],
            json!([{"title": "절 안내", "url": "https://a.example/절", "snippet": "바닷가의 절이다"}])
        );
        assert_has(&searched["raw"].to_string(), &["절 안내"]);
    }
}

#[test]
fn nothing_found_is_an_empty_list_and_more_than_ten_are_cut() {
    for (provider, given, expected) in HOSTED.map(|provider| (provider, 0, 0)).into_iter().chain([("searxng", 25, 10)])
    {
        let rig = asking(json!(["절"])).search_results(&vec![["", "https://a.example/", "가 나"]; given]);
        let trace = rig.solve_with(&flags(&rig, provider));
        assert_eq!(trace.result(0)["search"]["results"].as_array().unwrap().len(), expected, "{provider}");
    }
}

#[test]
fn a_bad_key_stops_the_run_resumably_and_is_never_shown() {
    for provider in &HOSTED[..4] {
        let rig = asking(json!(["절"]));
        let variable = format!("{}_API_KEY", provider.to_uppercase());
        let command = || rig.run_command(&flags(&rig, provider));
        CommandOutput::of(command().env_remove(&variable)).fails(2, &[&variable]);
        let refused = CommandOutput::of(command().env(&variable, "wrong-key-0a1b2c3d"));
        assert_lacks(&refused.stderr, &["wrong-key"]);
        refused.fails(1, &[&variable, "the same command resumes"]);
        assert!(Trace::all(&rig.out()).is_empty());

        assert_eq!(rig.play(&flags(&rig, provider)).episode["searches"], 1);
        for file in files_under(&rig.out()) {
            assert_lacks(&std::fs::read_to_string(file).unwrap(), &["wrong-key", SEARCH_KEY]);
        }
    }
}

#[test]
fn spent_quota_and_a_wrong_set_up_stop_the_run_at_once() {
    let brave =
        json!({"type": "ErrorResponse", "error": {"code": "QUOTA_LIMITED", "status": 429, "detail": "Quota exceeded"}});
    for (provider, status, body, remedy) in [
        ("perplexity", 401, json!({"error": {"type": "insufficient_quota", "message": "No credit"}}), "quota is spent"),
        ("brave", 429, brave, "quota is spent"),
        ("exa", 402, json!({"error": "No credits", "tag": "NO_MORE_CREDITS"}), "credit is spent"),
        ("tavily", 432, json!({"detail": {"error": "Plan limit"}}), "credit is spent"),
        ("tavily", 433, json!({"detail": {"error": "Pay-as-you-go limit"}}), "credit is spent"),
        ("searxng", 403, json!("Forbidden"), "search.formats"),
        ("exa", 307, json!(""), "--search-url"),
    ] {
        let rig = asking(json!(["절"]));
        let reply = Page::json(body).status(status).header("location", &rig.outside.url());
        rig.search.intercept(move |_| Some(reply.clone()));
        rig.run(&flags(&rig, provider)).fails(1, &[remedy]);
        // The refusal may be about the one query, so a plain one is tried too.
        assert_eq!(
            (rig.search.requests().len(), Trace::all(&rig.out()).len(), rig.outside.requests().len()),
            (2, 0, 0)
        );
    }
}

#[test]
fn our_retries_spend_no_budget_and_their_end_is_not_the_agents_failure() {
    let rig = asking(json!(["절"]));
    let silent = Page::json(json!({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}));
    let mut faults =
        vec![Page::from("느림").status(429).header("retry-after", "1"), silent.clone(), silent.clone()].into_iter();
    rig.search.intercept(move |_| faults.next());
    let trace = rig.solve_with("--mode search-only --search-budget 1");
    assert_eq!((rig.search.requests().len(), trace.episode["searches"].as_u64()), (4, Some(1)));
    assert_has(&trace.result(0)["search"]["failed_calls"].to_string(), &["429", "CAPTCHA"]);
    assert!(trace.steps[0]["timings"]["retry_ms"].as_u64().unwrap() >= 3000);

    let rig = asking(json!(["절"]));
    rig.search.intercept(move |query| (query == "절").then(|| silent.clone()));
    assert_eq!(rig.solve_with("--mode search-only").result(0)["search"]["results"], json!([]), "other engines work");

    let rig = asking(json!(["절"]));
    rig.search.intercept(|_| Some(Page::from("<h1>사내망 로그인</h1>")));
    let lost = rig.play("--mode search-only --retries 0").episode;
    assert_eq!(
        json!([lost["status"], lost["culprit"], rig.report()["runnable"]["episodes"]]),
        json!(["error", "search", 0])
    );
}

#[test]
fn a_refused_query_counts_unless_every_query_is_refused() {
    let long = "절 ".repeat(300);
    let rig = asking(json!([long, "절"]));
    let trace = rig.play(&flags(&rig, "brave"));
    assert_eq!(
        json!([trace.status(), trace.episode["searches"], trace.episode["failed_searches"]]),
        json!(["answered", 2, 1])
    );
    assert_has(&rig.prompts()[1], &["The search failed, and counts", "절 안내"]);

    let rig = asking(json!([long]));
    assert_eq!(rig.solve_with(&flags(&rig, "tavily")).episode["failed_searches"], 0);

    let rig = asking(json!(["절"]));
    rig.search.intercept(|_| Some(Page::json(json!({"error": "numSentences is no longer taken"})).status(400)));
    rig.run(&flags(&rig, "exa")).fails(1, &["numSentences", "even a plain query"]);
    assert!(Trace::all(&rig.out()).is_empty());
}

#[test]
fn a_query_that_is_forbidden_or_redirected_costs_only_its_search() {
    for (provider, query) in [("exa", "금지어"), ("searxng", "!!g 절")] {
        let rig = asking(json!([query, "절"]));
        let episode = rig.play(&flags(&rig, provider)).episode;
        assert_eq!(
            json!([episode["status"], episode["searches"], episode["failed_searches"]]),
            json!(["answered", 2, 1])
        );
    }
}

#[test]
fn a_providers_highlighting_hides_no_leak() {
    let rig = asking(json!(["comp"])).search_results(&[["글", "https://b.example/", "Browsecomp"]]);
    assert_eq!(rig.play(&flags(&rig, "brave")).episode["leaks"], 1);
}

#[test]
fn a_later_run_reuses_an_earlier_ones_replies_and_asks_for_the_rest() {
    let rig = asking(json!(["절"])).browser(Browser::HeadlessShell);
    rig.run("--mode search-only --out first").exits(0);
    let rig = rig.search_results(&[["새 결과", "https://b.example/", ""]]);
    rig.model.script("q", vec![search("절"), search("암자")]);
    let trace = rig.solve_with("--reuse-searches first");
    assert_eq!(rig.search.queries(), ["절", "암자"]);
    let found = [0, 1]
        .map(|step| &trace.result(step)["search"])
        .map(|search| json!([search["results"][0]["title"], search["reused"]]));
    assert_eq!(found, [json!(["절 안내", true]), json!(["새 결과", false])]);
    assert_eq!(json!([trace.episode["searches"], trace.episode["reused_searches"]]), json!([2, 1]));
    rig.run(&format!("--out third --reuse-searches first {}", rig.search.flags("exa"))).fails(2, &["went to searxng"]);
}

#[test]
fn a_folder_of_pages_is_searched_and_opened_however_it_was_saved() {
    let rig = Rig::headless_shell().question(
        "q",
        json!([
            search("양양"),
            click("절 이야기"),
            act("read"),
            goto("http://pages.test/.secret.txt"),
            search("해돋이")
        ]),
    );
    let pages = rig.folder.path().join("pages");
    std::fs::create_dir_all(pages.join("강원 #1")).unwrap();
    let html = "<meta charset=euc-kr><title>절 이야기</title><p>양양에는 낙산사가 있다";
    std::fs::write(pages.join("강원 #1/절.htm"), encoding_rs::EUC_KR.encode(html).0).unwrap();
    std::fs::write(pages.join("memo.md"), "\u{feff}# 메모\r\n동해의 해돋이").unwrap();
    std::fs::write(pages.join(".secret.txt"), "양양 비밀번호").unwrap();
    let trace = rig.solve_with("--search-pages pages");
    assert_has(trace.result(2)["read"]["text"].as_str().unwrap(), &["양양에는 낙산사가 있다"]);
    assert_eq!(trace.result(4)["search"]["results"][0]["title"], "메모");
    assert_lacks(&rig.prompts().concat(), &["비밀번호"]);

    std::fs::write(pages.join("memo.md"), "바뀐 내용").unwrap();
    rig.run("--search-pages pages").fails(2, &["--search-pages was"]);
}

#[test]
fn doctor_tries_a_provider() {
    let rig = asking(json!([])).browser(Browser::HeadlessShell);
    let doctor = || rig.gilnun(&format!("doctor {}", rig.search.flags("brave")));
    assert_has(&CommandOutput::of(&mut doctor()).stdout, &["ok    search   1 results"]);
    assert_has(
        &CommandOutput::of(doctor().env("BRAVE_API_KEY", "wrong")).exits(1).stdout,
        &["FAIL  search", "BRAVE_API_KEY"],
    );
}
