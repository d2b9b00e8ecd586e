//! Tests runs against a model's server that is slow, unreliable or wrongly set up.

use serde_json::json;

use crate::rig::*;

fn one_click() -> Rig {
    Rig::headless_shell().one_task("<a href=done>다음</a>", json!([click("다음")]))
}

#[test]
fn failures_that_pass_cost_no_step_and_no_time() {
    let rig = one_click();
    let mut faults = vec![
        Model::error(429, "rate_limit_exceeded", "slow down").header("retry-after", "3"),
        Page::from(format!("a{}", "가".repeat(20_000))).status(502),
        Page::json(json!({"error": {"code": 503, "message": "inside a 200"}})),
    ]
    .into_iter();
    rig.model.intercept(move |_| faults.next());
    let trace = rig.solve_with("--max-seconds 6");
    let calls = rig.model.calls();
    assert!((calls[1].at - calls[0].at).as_secs() >= 3);
    assert_eq!((trace.steps.len(), trace.steps[0]["failed_calls"].as_array().unwrap().len()), (2, 3));
    assert!(trace.steps[0]["timings"]["retry_ms"].as_u64().unwrap() >= 9000);
}

#[test]
fn a_silent_server_loses_the_episode_as_the_providers_and_retry_does_it_again() {
    let rig = one_click();
    rig.model.intercept(|call| (call.step == 1).then(Page::never_answering));
    let lost = rig.play("--request-timeout 1 --retries 1").episode;
    assert_eq!(
        json!([lost["status"], lost["culprit"], lost["usage"]["input_tokens"]]),
        json!(["error", "provider", 1000])
    );

    rig.model.intercept(|_| None);
    assert_eq!(rig.play("").status(), "error");
    let again = rig.play("--retry").episode;
    assert_eq!(json!([again["status"], again["attempt"]]), json!(["answered", 2]));
    assert!(rig.out().join("attempts/t/1/episode.json").exists());
}

#[test]
fn a_server_that_loses_episode_after_episode_stops_the_run() {
    let rig = Rig::headless_shell().tasks(numbered("t", 5), "{site}/done", json!([]));
    rig.model.intercept(|_| Some(Model::error(400, "invalid_request_error", "image input is not supported")));
    rig.run("").fails(1, &["3 episodes in a row", "image input is not supported", "--retry"]);
    assert_eq!(Trace::all(&rig.out()).len(), 3);

    // Episodes that are lost every time do not stop a retry before it reaches the others.
    rig.run("--retry").exits(0);
    assert_eq!(Trace::all(&rig.out()).len(), 5);
}

#[test]
fn a_bad_key_or_spent_quota_stops_the_run_resumably_and_no_key_is_shown() {
    let rig = one_click();
    let refused =
        CommandOutput::of(rig.run_command("").env("COMPAT_API_KEY", "sk-wrong-0a1b2c3d").env("GILNUN_LOG", "debug"));
    assert_lacks(&refused.stderr, &["sk-wrong"]);
    refused.fails(1, &["401", "COMPAT_API_KEY", "the same command resumes"]);

    rig.model.intercept(|call| {
        let is_first_step = call.task == "t" && call.step == 0;
        (!is_first_step).then(|| Model::error(429, "insufficient_quota", "no quota"))
    });
    rig.run("").fails(1, &["quota is spent"]);
    assert_eq!((rig.model.calls().len(), Trace::all(&rig.out()).len()), (3, 0), "two steps and one probe");

    let mut echo = Some(Model::error(500, "server_error", &format!("Bearer {KEY}")));
    rig.model.intercept(move |_| echo.take());
    assert_eq!(rig.play("").status(), "answered");
    for file in files_under(&rig.out()) {
        assert_lacks(&String::from_utf8_lossy(&std::fs::read(file).unwrap()), &[KEY]);
    }
}

#[test]
fn a_wrong_address_fails_before_any_episode_and_can_be_corrected() {
    let rig = one_click();
    let closed = ClosedPort::hold();
    rig.run(&format!("--model compat/a --base-url http://127.0.0.1:{}/v1", closed.port))
        .fails(1, &["no reply from the model's server", "--base-url"]);
    rig.run(&rig.model.flags().replace("/v1", "")).fails(1, &["404", "usually ends in /v1"]);

    rig.play(&rig.model.flags().replace("/v1", "/v1/?token=hidden-in-the-query"));
    assert_lacks(&std::fs::read_to_string(rig.out().join("run.json")).unwrap(), &["hidden-in-the-query"]);
}

#[test]
fn the_schema_is_sent_until_a_server_refuses_it() {
    let with_schema =
        |rig: &Rig| rig.model.calls().iter().map(|call| call.body["response_format"].is_object()).collect::<Vec<_>>();
    let taking = one_click();
    let refusing = one_click();
    let off = one_click();
    refusing
        .model
        .intercept(|call| call.body["response_format"].is_object().then(|| Model::error(400, "bad", "지원하지 않음")));
    assert_eq!([&taking, &refusing].map(|rig| rig.solve().steps[0]["reply"]["structured"].clone()), [true, false]);
    off.solve_with("--structured off");
    assert_eq!(
        [&taking, &refusing, &off].map(with_schema),
        [vec![true, true], vec![true, false, false], vec![false, false]]
    );
}

#[test]
fn a_request_that_is_too_long_is_trimmed_and_sent_again() {
    let links: String = (0..200).map(|n| format!("<a href=done?{n}>소식 {n}</a> ")).collect();
    let rig = Rig::headless_shell().one_task(links, json!([click("소식 3")]));
    rig.model.intercept(|call| {
        (call.text.chars().count() > 3000).then(|| Model::error(400, "context_length_exceeded", "too long"))
    });
    assert!(rig.solve().steps[0]["failed_calls"].is_array());
    assert_has(&rig.prompts().concat(), &["more are not listed"]);
    assert_eq!(rig.received(), ["3"]);
}

#[test]
fn unreadable_replies_are_feedback_until_there_are_too_many_in_a_row() {
    let prose = "음, 잘 모르겠습니다.";
    let rig =
        Rig::headless_shell().one_task("빈 화면", json!([prose, "", act("wait"), prose, prose, prose, prose, prose]));
    rig.model.intercept(|call| (call.step == 1).then(|| Model::completion(r#"{"thought": "길고 긴"#, "length")));
    let trace = rig.play("");
    assert_eq!(
        json!([trace.status(), trace.episode["limit"], trace.steps.len()]),
        json!(["limit", "unreadable_replies", 8])
    );
    assert_has(&rig.prompts()[2], &["no valid JSON object", "cut off at the output limit"]);
}
