//! Tests search-only mode, which is K-BrowseComp's own protocol, rule by rule.

use serde_json::{Value, json};

use crate::rig::*;

const MODE: &str = "--mode search-only";
const DONE: &str = "Explanation: 찾았다.\nExact Answer: 낙산사\nConfidence: 85%";

fn one_question(moves: Value) -> Rig {
    Rig::without_browser().question("q", moves).search_results(&[["절 안내", "https://a.example/", "바닷가의 절"]])
}

fn choices(rig: &Rig) -> Vec<Value> {
    rig.model.calls().iter().map(|call| call.body["tool_choice"].clone()).collect()
}

#[test]
fn it_is_text_alone_and_needs_no_browser() {
    let rig = one_question(json!([["속초 절"], DONE]))
        .with_field("checklist", json!(["중간값"]))
        .with_field("expected_chain", json!([{"step": "숨은 길"}]));
    let output = CommandOutput::of(rig.run_command(MODE).env("CHROME", "/no/such/browser")).exits(0);
    assert_has(&output.stdout, &["Mode: search-only. Search: searxng, 10 per question. Grader: none."]);
    let Trace { episode, folder, .. } = rig.trace("q");
    let recorded =
        json!([episode["answer"], episode["confidence"], episode["response"], episode["browser"], episode["searches"]]);
    assert_eq!(recorded, json!(["낙산사", 85.0, DONE, null, 1]));
    assert!(!folder.join("screenshots").exists());

    let last = rig.model.calls().pop().unwrap().body;
    let roles =
        Vec::from_iter(last["messages"].as_array().unwrap().iter().map(|message| message["role"].as_str().unwrap()));
    assert_eq!(roles, ["system", "user", "assistant", "tool"]);
    assert_eq!(last["messages"][1]["content"], format!("과제 <q>\n{QUESTION}"));
    assert_eq!(
        json!([last["tools"][0]["function"]["name"], last["max_tokens"], last["response_format"]]),
        json!(["search_web", null, null])
    );
    let output = json!({
        "results": [{"title": "절 안내", "url": "https://a.example/", "snippet": "바닷가의 절"}], "searches_left": 9,
    });
    assert_eq!(last["messages"][3]["content"], output.to_string());
    assert_lacks(&last.to_string(), &["낙산사", "중간값", "숨은 길"]);
}

#[test]
fn each_message_is_stored_once_and_every_request_can_be_restored() {
    let rig = one_question(json!([["1"], ["2"], ["3"], DONE]));
    rig.play(MODE);
    let stored = String::from_utf8(rig.read("run/episodes/q/steps.jsonl")).unwrap();
    for once in [QUESTION, r#""role":"system""#, r#"searches_left\":9"#] {
        assert_eq!(stored.matches(once).count(), 1, "{once}");
    }
    rig.exec("export run --format bundle --out bundle").exits(0);
    let bundle = gilnun::RunFolder::open(rig.folder.path().join("bundle")).unwrap();
    let review = Review::start(&rig, "run");
    let id = &review.ids("lead.C", "")[0];
    for (step, call) in rig.model.calls().iter().enumerate() {
        let request = review.call_api("lead.C", &format!("episodes/{id}/steps/{step}"), None)["request"].take();
        assert_eq!(request, bundle.request("q", 1, step).unwrap());
        let content = |message: &Value| {
            let part = &message["parts"][0];
            json!([message["role"], part["text"].as_str().or(part["output"]["text"].as_str())])
        };
        let restored = request["messages"].as_array().unwrap().iter().map(content);
        let sent = call.body["messages"].as_array().unwrap().iter();
        let text =
            |message: &Value| json!([message["role"], message["content"].as_str().filter(|text| !text.is_empty())]);
        assert_eq!(Vec::from_iter(restored), Vec::from_iter(sent.map(text)));
        assert_eq!(request["tools"]["choice"], call.body["tool_choice"]);
    }
}

#[test]
fn the_first_turn_must_search_and_the_last_must_answer() {
    let rig = one_question(json!([["1"], ["2", "3", "4", "5"], DONE]));
    let trace = rig.play(&format!("{MODE} --search-budget 3"));
    assert_eq!(choices(&rig), ["required", "auto", "none"]);
    assert_eq!((rig.search.queries().concat().as_str(), trace.episode["searches"].as_u64()), ("123", Some(3)));
    let last = rig.model.calls().pop().unwrap();
    assert_eq!(
        last.body["messages"][4]["tool_calls"].as_array().unwrap().len(),
        2,
        "the calls over the budget are dropped"
    );
    assert_has(&last.text, &[r#""searches_left":2"#, r#""searches_left":1"#, r#""searches_left":0"#]);
}

#[test]
fn a_model_that_will_not_stop_searching_has_given_up() {
    let rig = one_question(json!(vec![["절"]; 12]));
    let trace = rig.play(MODE);
    assert_eq!((trace.status(), trace.steps.len(), rig.search.queries().len()), ("gave_up", 11, 10));
    assert_eq!(json!([rig.report()["rate"], rig.report()["unjudged"]]), json!([0.0, 0]));
}

#[test]
fn malformed_calls_count_and_a_call_in_the_text_is_made() {
    let broken = json!([
        {"name": "search_web", "arguments": "{\"query\": "},
        {"name": "open_url", "arguments": "{\"query\": \"a\"}"}, "절",
    ]);
    let rig = one_question(json!([
        broken,
        r#"<tool_call>{"name": "search_web", "arguments": {"query": "암자"}}</tool_call>"#,
        DONE
    ]));
    let episode = rig.play(MODE).episode;
    assert_eq!(rig.search.queries(), ["절", "암자"]);
    assert_eq!(json!([episode["status"], episode["searches"], episode["failed_searches"]]), json!(["answered", 4, 2]));
}

#[test]
fn a_server_that_ignores_the_tools_is_shown_up_in_the_report() {
    let rig = one_question(json!([DONE]));
    assert_has(&rig.run(MODE).exits(0).stdout, &["ended without any search: 1."]);
}

#[test]
fn a_conversation_that_outgrows_the_context_keeps_its_question() {
    let rig =
        one_question(json!([["절"], DONE])).search_results(&[["긴 글", "https://a.example/", &"가".repeat(8000)]]);
    rig.model.intercept(|call| {
        (call.text.chars().count() > 3000).then(|| Model::error(400, "context_length_exceeded", "too long"))
    });
    rig.solve_with(MODE);
    assert_has(&rig.prompts().pop().unwrap(), &[QUESTION, "긴 글"]);
}

#[test]
fn the_modes_are_never_mixed_nor_put_to_site_tasks() {
    let rig = one_question(json!([["절"], DONE])).browser(Browser::HeadlessShell);
    rig.play(MODE);
    rig.run("").fails(2, &["--mode was \"search-only\", and is now \"browse\""]);
    rig.run(&format!("{MODE} --search-budget 5")).fails(2, &["--search-budget was 10"]);
    Rig::without_browser().one_task("", json!([])).run(MODE).fails(2, &["is for questions"]);
}

#[test]
fn a_budget_of_nothing_is_closed_book() {
    let rig = one_question(json!([DONE]));
    rig.solve_with(&format!("{MODE} --search-budget 0"));
    assert_lacks(&rig.model.calls()[0].body.to_string(), &["search_web", "tool_choice"]);
}
