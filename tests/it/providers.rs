//! Tests each provider's API, against a stand-in that refuses what the real one would refuse.

use serde_json::{Value, json};

use crate::rig::*;

fn providers() -> impl Iterator<Item = &'static str> {
    APIS.into_iter().map(|api| api.provider)
}

#[test]
fn each_plays_a_practice_task_and_counts_its_tokens_and_cost() {
    // Each of three calls has 400 fresh tokens (Anthropic writes 100 of them to its cache), 600 cached and 20 out.
    let costs = [None, Some(4350.0), Some(6660.0), Some(1260.0), Some(6000.0), None];
    for (provider, millionths) in providers().zip(costs) {
        let rig = Rig::headless_shell().provider(provider);
        rig.model.script("", vec![click("나의 예약"), click("5월 24일 (일) 누리 310 예약 취소")]);
        rig.exec(&format!("run practice --only rail-cancel-return --out run --effort high {}", rig.model.flags()))
            .exits(0);
        let report = rig.report();
        let calls = rig.model.calls();
        assert_eq!(
            json!([report["successes"], report["steps"], report["dialect"]]),
            json!([1, 3, "json"]),
            "{provider}"
        );
        assert!(
            calls.iter().all(|call| call.pictures == 1 && call.body.to_string().to_lowercase().contains(":\"high\""))
        );
        assert_eq!(rig.trace("rail-cancel-return").steps[0]["reply"]["structured"], true, "{provider}");

        let usage = &report["usage"];
        let is_hosted = millionths.is_some();
        let counts =
            ["input", "cached", "output", "reasoning"].map(|kind| usage[format!("{kind}_tokens")].as_u64().unwrap());
        assert_eq!(counts, if is_hosted { [3000, 1800, 60, 15] } else { [3000, 0, 60, 0] }, "{provider}");
        for cost in [&usage["cost"], &report["spending"]["cost"]] {
            assert_eq!(cost.as_f64().map(|cost| (cost * 1e6).round()), millionths, "{provider}");
        }
        assert_has(&rig.exec("report run").stdout, &[if is_hosted { "Cost: $0.00" } else { "Cost: unknown" }]);
    }
}

#[test]
fn each_searches_by_tool_calls_gets_its_reasoning_back_and_grades() {
    for provider in providers() {
        let moves = json!([["속초 절", "양양 절"], ["큰불"], "Exact Answer: 그 절\nConfidence: 70%"]);
        let rig = Rig::without_browser().provider(provider).question("q", moves).search_results(&[[
            "낙산사",
            "https://a.example/1",
            "바닷가의 절",
        ]]);
        let ruling = json!({"final_answer": "그 절", "reasoning": "같다", "correct": true}).to_string();
        rig.model.intercept(move |call| (call.stage() == "grade").then(|| Page::json(call.reply_body(&ruling, &[]))));
        let judge = format!("{provider}/{}", rig.model.api.model);
        let trace = rig.play(&format!("--mode search-only --judge {judge} --method grader"));
        assert_eq!(json!([trace.episode["answer"], trace.episode["searches"]]), json!(["그 절", 3]), "{provider}");
        assert_has(&rig.prompts()[2], &["바닷가의 절"]);
        let report = rig.report();
        assert_eq!(json!([report["successes"], report["spending"]["calls"]]), json!([1, 4]), "{provider}");
    }
}

#[test]
fn a_parameter_that_the_model_refuses_is_dropped_once_and_reported() {
    for provider in ["openai", "anthropic", "google"] {
        let rig = Rig::headless_shell().provider(provider).task("t", "{site}/done", json!([act("wait")]));
        let output = rig.run("--temperature 0.2").exits(0);
        assert_has(&output.stderr, &["going on without a temperature"]);
        assert_has(
            &output.stdout,
            &["Requests sent without a temperature or a forced tool call, because the model rejects it: 2."],
        );
        assert_eq!(rig.model.server.requests().iter().filter(|request| request.method == "POST").count(), 3);
        assert_eq!(rig.trace("t").steps[1]["reply"]["dropped"], json!(["temperature"]));
    }
}

#[test]
fn keys_and_addresses_come_from_the_usual_variables_and_reach_no_trace() {
    for (provider, address, key) in [
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ("google", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"),
        ("openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"),
    ] {
        let rig = Rig::without_browser().provider(provider).question("q", json!(["Exact Answer: 낙산사"]));
        let flags = format!("--mode search-only --model {provider}/{}", rig.model.api.model);
        let with_key =
            |value| CommandOutput::of(rig.run_command(&flags).env(address, rig.model.base()).env(key, value));
        let refused = with_key("sk-wrong-0a1b2c3d");
        assert_lacks(&refused.stderr, &["sk-wrong"]);
        refused.fails(1, &[key]);
        with_key(KEY).exits(0);
        for file in files_under(&rig.out()) {
            assert_lacks(&String::from_utf8_lossy(&std::fs::read(file).unwrap()), &[KEY]);
        }
    }
    let rig = Rig::without_browser().provider("ollama").question("q", json!(["Exact Answer: 낙산사"]));
    let host = format!("0.0.0.0:{}", rig.model.server.port);
    CommandOutput::of(rig.run_command("--mode search-only --model ollama/gemma4:12b").env("OLLAMA_HOST", host))
        .exits(0);
}

#[test]
fn a_prompt_that_ollama_may_have_cut_stops_the_run() {
    for (context, code) in [(1000, 1), (32_768, 0)] {
        let rig = Rig::without_browser().provider("ollama").question("q", json!(["Exact Answer: 낙산사"]));
        rig.model
            .server
            .on("/api/ps", move |_| Page::json(json!({"models": [{"name": "gemma4:12b", "context_length": context}]})));
        let output = rig.run("--mode search-only").exits(code);
        assert_eq!(
            (output.stderr.contains("OLLAMA_CONTEXT_LENGTH"), Trace::all(&rig.out()).is_empty()),
            (code == 1, code == 1)
        );
    }
}

#[test]
fn a_placeholder_key_leaves_replies_as_they_are() {
    let rig = Rig::without_browser().provider("ollama").question("q", json!(["Exact Answer: anything goes"]));
    let flags = format!("--mode search-only --search-budget 0 --model compat/org/m --base-url {}/v1", rig.model.base());
    CommandOutput::of(rig.run_command(&flags).env("COMPAT_API_KEY", "anything")).exits(0);
    assert_eq!(rig.trace("q").episode["answer"], "anything goes");
}

#[test]
fn a_prompt_that_asks_claude_for_its_reasoning_stops_the_run() {
    let rig = Rig::headless_shell().provider("anthropic").task("t", "{site}/done", json!([]));
    rig.write("prompts/json-system.md", r#"Reply with "thought" and "action"."#);
    rig.run("--prompts prompts").fails(1, &["will not write out its reasoning"]);
    assert!(Trace::all(&rig.out()).is_empty());
}

#[test]
fn a_request_that_is_sent_once_writes_only_its_instructions_to_a_paid_cache() {
    let rig = Rig::headless_shell().provider("openai").task("t", "{site}/done", json!([]));
    rig.solve_with(&format!("--model openai/{NEWER_GPT} --base-url {}", rig.model.base()));
    let body = &rig.model.calls()[0].body;
    assert_eq!(body["prompt_cache_options"]["mode"], "explicit");
    assert_eq!(
        (body.to_string().matches("prompt_cache_breakpoint").count(), &body["input"][0]["role"]),
        (1, &json!("developer"))
    );
}

/// Plays a question. The fields of `change` replace those of the model's first reply.
fn first_reply_with(provider: &str, change: Value) -> (Rig, CommandOutput) {
    let rig = Rig::without_browser().provider(provider).question("q", json!(["Exact Answer: 낙산사"]));
    let mut change = Some(change);
    rig.model.intercept(move |call| {
        let mut body = call.reply_body("Exact Answer: 초안", &[]);
        body.as_object_mut().unwrap().extend(change.take()?.as_object().unwrap().clone());
        Some(Page::json(body))
    });
    let output = rig.run("--mode search-only");
    (rig, output)
}

#[test]
fn a_refusal_ends_the_episode_with_its_reason() {
    for (provider, change) in [
        ("openai", json!({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "SAFETY"}]}]})),
        ("anthropic", json!({"stop_reason": "refusal", "stop_details": {"explanation": "SAFETY"}})),
        ("google", json!({"candidates": null, "promptFeedback": {"blockReason": "SAFETY"}})),
        ("google", json!({"candidates": [{"finishReason": "SAFETY"}]})),
        (
            "openrouter",
            json!({"choices": null, "error": {"code": 403, "message": "SAFETY", "metadata": {"flagged_input": "…"}}}),
        ),
    ] {
        let (rig, output) = first_reply_with(provider, change);
        assert_has(&output.exits(0).stdout, &["Ended by the provider's refusal"]);
        assert_eq!(rig.trace("q").episode["reason"], "the model or its provider refused: SAFETY", "{provider}");
    }
}

#[test]
fn a_failure_inside_a_200_is_tried_again_and_still_paid_for() {
    for (provider, change) in [
        ("openai", json!({"status": "failed", "error": {"code": "server_error", "message": "oops"}})),
        ("anthropic", json!({"stop_reason": "model_context_window_exceeded"})),
        ("google", json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
        ("openrouter", json!({"choices": [{"finish_reason": "error", "message": {}, "error": {"code": 502}}]})),
    ] {
        let (rig, output) = first_reply_with(provider, change);
        assert_has(&output.exits(0).stdout, &["without failed calls and earlier attempts"]);
        let report = rig.report();
        assert_eq!(report["successes"], 1, "{provider}");
        assert_eq!(report["spending"]["cost"], 2.0 * report["usage"]["cost"].as_f64().unwrap());
    }
}

#[test]
fn a_reply_that_the_server_broke_off_is_the_providers_and_no_failure_of_the_model() {
    let ended =
        |reason: Value, text: &str| json!({"choices": [{"finish_reason": reason, "message": {"content": text}}]});
    for (provider, body) in [
        ("compat", ended(json!("abort"), "Exact Ans")),
        ("compat", ended(json!("insufficient_system_resource"), "")),
        ("compat", ended(Value::Null, "")),
        ("openai", json!({"status": "cancelled", "output": []})),
        ("anthropic", json!({"content": [], "stop_reason": null})),
        ("google", json!({"candidates": [{}]})),
    ] {
        let rig = Rig::without_browser().provider(provider).question("q", json!([]));
        rig.model.intercept(move |_| Some(Page::json(body.clone())));
        assert_eq!(rig.play("--mode search-only --retries 0").episode["culprit"], "provider", "{provider}");
        assert_eq!(json!([rig.report()["rate"], rig.report()["modes"]["failures"]]), json!([null, 0]));
    }
}

#[test]
fn cached_tokens_are_counted_under_each_servers_name() {
    for cached in [
        json!({"prompt_cache_hit_tokens": 600}),
        json!({"cached_tokens": 600}),
        json!({"cache_read_input_tokens": 600}),
        json!({"prompt_tokens_details": {"cached_tokens": 600}}),
    ] {
        let mut usage = json!({"prompt_tokens": 1000, "completion_tokens": 20});
        usage.as_object_mut().unwrap().extend(cached.as_object().unwrap().clone());
        let (rig, _) = first_reply_with("compat", json!({"usage": usage}));
        assert_eq!(rig.report()["usage"]["cached_tokens"], 600, "{cached}");
    }
}

#[test]
fn a_call_that_stays_malformed_costs_the_model_its_step() {
    let rig = Rig::headless_shell().provider("google").task("t", "{site}/done", json!([]));
    let malformed = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]});
    rig.model.intercept(move |call| (call.step == 0).then(|| Page::json(malformed.clone())));
    let trace = rig.play("--retries 1 --dialect gemini-computer");
    assert_eq!((trace.status(), trace.steps.len(), rig.model.calls().len()), ("answered", 2, 3));
    assert_has(&rig.prompts()[2], &["it was malformed"]);
}

#[test]
fn a_job_that_is_refused_after_another_has_learnt_why_goes_on() {
    let rig = Rig::without_browser().question("a", json!(["끝"])).question("b", json!(["끝"]));
    let mut delay = Some(2000);
    rig.model.intercept(move |call| {
        call.body["temperature"]
            .is_number()
            .then(|| Model::error(400, "bad", "no temperature").delayed(delay.take().unwrap_or(0)))
    });
    rig.play("--mode search-only --temperature 0 --jobs 2");
    assert_eq!(rig.report()["outcomes"], json!({"answered": 2}));
}

#[test]
fn a_passing_429_holds_every_job_back() {
    let rig = Rig::without_browser().provider("google").questions(["a", "b"], json!([["절"], "Exact Answer: 낙산사"]));
    let mut call_count = 0;
    let too_fast =
        json!({"error": {"code": 429, "details": [{"violations": [{"quotaId": "PerMinute"}]}, {"retryDelay": "5s"}]}});
    // The first job's answer is held until well after the second job has been refused.
    rig.model.intercept(move |call| {
        call_count += 1;
        match call_count {
            1 => Some(
                Page::json(call.reply_body("", &[json!({"name": "search_web", "arguments": {"query": "절"}})]))
                    .delayed(3000),
            ),
            2 => Some(Page::json(too_fast.clone()).status(429)),
            _ => None,
        }
    });
    rig.play("--mode search-only --jobs 2");
    let calls = rig.model.calls();
    assert!(calls[2..].iter().all(|call| (call.at - calls[1].at).as_secs() >= 5));
    assert_eq!(rig.report()["successes"], 2);
}

#[test]
fn extra_fields_go_through_and_a_secret_one_is_not_recorded() {
    let rig = Rig::without_browser().provider("openrouter").question("q", json!(["Exact Answer: 낙산사"]));
    rig.play(
        r#"--mode search-only --extra {"provider":{"only":["a"],"api_key":"hidden-in-extra"},"cache_control":null}"#,
    );
    let body = &rig.model.calls()[0].body;
    assert_eq!(
        json!([body["provider"]["api_key"], body.get("cache_control").is_some()]),
        json!(["hidden-in-extra", false])
    );
    assert_eq!(
        rig.read_json("run/run.json")["settings"]["extra"]["provider"],
        json!({"only": ["a"], "api_key": "[key]"})
    );
    rig.run("--extra top_p=1").fails(2, &["--extra is not a JSON object"]);
}
