//! Tests the dialects of GUI models in a real browser.

use serde_json::{Value, json};

use crate::rig::*;

/// Each click on the magenta square sends it to the next corner. With any wrong scale, a click misses it.
const CORNERS: &str = "<body style='margin:0'>\
    <div id=t style='position:fixed;width:10px;height:10px;background:#f0f'></div>
    <script>let n = 0; \
        const place = () => { t.style.inset = ['0 auto auto 0', '0 0 auto auto', 'auto auto 0 0', 'auto 0 0 auto'][n \
        % 4] };
    place(); t.onclick = () => { fetch('/done?' + n++); place() }</script>";

pub fn call(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

pub fn json_tool_call(arguments: Value) -> String {
    format!("누른다.\n<tool_call>\n{}\n</tool_call>", call("computer_use", arguments))
}

pub fn xml_tool_call(name: &str, fields: Value) -> String {
    let field = |(name, value): (&String, &Value)| {
        format!("<parameter={name}>\n{}\n</parameter>\n", value.as_str().map_or(value.to_string(), str::to_owned))
    };
    format!(
        "생각</think>\n<tool_call>\n<function={name}>\n{}</function>\n</tool_call>",
        String::from_iter(fields.as_object().unwrap().iter().map(field))
    )
}

/// Returns the text and the tool calls with which this dialect's models would click the magenta square.
fn click_on_magenta(dialect: &str, request: &Call) -> (String, Vec<Value>) {
    let (x, y) = request.magenta().unwrap();
    let picture = request.picture();
    let across = x * 1000 / picture.width();
    let down = y * 1000 / picture.height();
    let calls = |name, arguments| (String::new(), vec![call(name, arguments)]);
    let text = match dialect {
        "json" => json!({"action": "click", "x": x, "y": y}).to_string(),
        "kormo-web" => xml_tool_call("click", json!({"x": across, "y": down})),
        "qwen3-vl" | "fara-1.5" => json_tool_call(json!({"action": "left_click", "coordinate": [across, down]})),
        "qwen2.5-vl" | "fara" => json_tool_call(json!({"action": "left_click", "coordinate": [x, y]})),
        "ui-tars-1.5" => format!("Thought: 누른다.\nAction: click(start_box='({x},{y})')"),
        "ui-tars-1.0" => format!("Thought: 누른다.\nAction: click(start_box='({across},{down})')"),
        "openai-computer" => {
            return calls("computer", json!({"actions": [{"type": "click", "button": "left", "x": x, "y": y}]}));
        }
        "anthropic-computer" => return calls("left_click", json!({"coordinate": [x, y]})),
        "anthropic-computer-20251124" => {
            return calls("computer", json!({"action": "left_click", "coordinate": [x, y]}));
        }
        _ => return calls("click", json!({"x": across, "y": down})),
    };
    (text, Vec::new())
}

#[derive(Clone, Copy)]
pub enum Screen {
    Default,
    Large,
}

/// `sizes` are the picture sizes that the model must get on the default screen and on the large one. Its server would
/// resize any others.
fn assert_hits_corners(screen: Screen, provider: &str, model: &str, dialect: &'static str, sizes: [(u32, u32); 2]) {
    let (viewport, size) = match screen {
        Screen::Default => ("1280x720", sizes[0]),
        Screen::Large => ("1920x1080", sizes[1]),
    };
    let rig = Rig::headless_shell().provider(provider).page("/", CORNERS).task("t", "{site}/", json!([]));
    rig.model.intercept(move |request| {
        let (text, calls) = click_on_magenta(dialect, request);
        Some(Page::json(request.reply_body(&text, &calls)))
    });
    let flags = format!("--model {provider}/{model} --base-url {}", rig.model.base());
    let prompt = if dialect == "kormo-web" { rig.trained_prompt() } else { "" };
    let trace = rig.play(&format!("{flags} {prompt} --dialect {dialect} --viewport {viewport} --max-steps 4"));
    assert_eq!(
        (rig.received().concat(), trace.errors()),
        ("0123".to_owned(), vec![]),
        "{dialect} at {viewport}: {}",
        trace.episode["message"]
    );
    assert_eq!(rig.model.calls()[3].picture().dimensions(), size);
    let request = gilnun::RunFolder::open(rig.out()).unwrap().request("t", 1, 3).unwrap();
    let parts = request["messages"].as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap());
    let images = Vec::from_iter(parts.filter_map(|part| part["image"]["name"].as_str()));
    assert_eq!(images.len(), rig.model.calls()[3].pictures);
    assert!(images.iter().all(|name| trace.folder.join(name).exists()));
    let messages = |step: &Value| step["request"]["messages"].as_array().unwrap().clone();
    let is_system = |message: &Value| message["role"] == "system";
    assert_eq!(trace.steps.iter().flat_map(messages).filter(is_system).count(), 1, "{dialect}");
}

const UNRESIZED: [(u32, u32); 2] = [(1280, 720), (1920, 1080)];

#[test]
fn open_models_hit_the_corners() {
    assert_open_models_hit_the_corners(Screen::Default);
}

pub fn assert_open_models_hit_the_corners(screen: Screen) {
    // These count in thousandths of the picture.
    assert_hits_corners(screen, "compat", "org/m", "kormo-web", UNRESIZED);
    assert_hits_corners(screen, "compat", "org/m", "ui-tars-1.0", [(1288, 728), (1932, 1092)]);
    assert_hits_corners(screen, "ollama", "org/m", "qwen3-vl", [(1280, 704), (1920, 1088)]);
    assert_hits_corners(screen, "compat", "org/m", "fara-1.5", [(1280, 704), (1920, 1088)]);

    // These count the pixels of the resized picture.
    for (provider, dialect) in [("compat", "qwen2.5-vl"), ("compat", "fara"), ("openrouter", "ui-tars-1.5")] {
        assert_hits_corners(screen, provider, "org/m", dialect, [(1288, 728), (1932, 1092)]);
    }
}

#[test]
fn providers_computer_tools_hit_the_corners() {
    assert_computer_tools_hit_the_corners(Screen::Default);
}

pub fn assert_computer_tools_hit_the_corners(screen: Screen) {
    assert_hits_corners(screen, "openai", "gpt-5.4", "openai-computer", UNRESIZED);
    assert_hits_corners(screen, "anthropic", "claude-opus-5-5", "anthropic-computer", UNRESIZED);
    assert_hits_corners(screen, "google", "gemini-3.8-flash", "gemini-computer", UNRESIZED);
}

#[test]
fn a_claude_that_would_get_a_smaller_picture_hits_the_corners_in_any_dialect() {
    for dialect in ["json", "anthropic-computer-20251124"] {
        for screen in [Screen::Default, Screen::Large] {
            assert_hits_corners(screen, "anthropic", "org/claude-sonnet-4-6", dialect, [(1280, 720), (1456, 819)]);
        }
    }
}

#[test]
fn a_batch_is_done_in_order_up_to_its_first_failure_and_replays() {
    let page = "<form action=done><input name=q style='width:300px;height:60px'></form>
        <p style='height:3000px' onclick='fetch(`done?shift=${event.shiftKey}&y=${scrollY}`)'>긴 글";
    let first = [
        call("scroll", json!({"coordinate": [600, 400], "scroll_direction": "down", "scroll_amount": 2})),
        call("left_click", json!({"text": "shift"})),
        call("key", json!({"text": "Hyper"})),
        call("type", json!({"text": "안 됨"})),
    ];
    let second = [
        call("scroll", json!({"scroll_direction": "up", "scroll_amount": 9})),
        call("left_click", json!({"coordinate": [100, 30]})),
        call("type", json!({"text": "한글"})),
        call("key", json!({"text": "Return"})),
    ];
    let moves = json!([first, [call("zoom", json!({})), call("screenshot", json!({}))], second, "다 했습니다."]);
    let rig = Rig::headless_shell().provider("anthropic").page("/", page).task("t", "{site}/", moves);
    let trace = rig.play("--dialect anthropic-computer");
    assert_eq!(rig.received(), ["shift=true&y=200", "q=한글"]);
    assert_eq!(trace.episode["answer"], "다 했습니다.");
    let results = &rig.model.calls()[1].body["messages"][2]["content"];
    assert_eq!([0, 1, 2, 3].map(|nth| results[nth]["is_error"] == true), [false, false, true, true]);
    assert_has(
        &rig.prompts()[2],
        &["\"Hyper\" is not a key", "Not done, since an action before", "\"zoom\" is not an action"],
    );
    rig.replay();
}

#[test]
fn a_model_is_told_how_far_its_batch_got_and_where_the_screen_ends() {
    let at = |x| json!({"type": "click", "button": "left", "x": x, "y": 9});
    let moves = json!([[call("computer", json!({"actions": [at(9), at(1300), at(9), at(9)]}))], "끝"]);
    let rig = Rig::headless_shell().provider("openai").task("t", "{site}/done", moves);
    rig.play("--dialect openai-computer");
    assert_has(
        &rig.prompts()[1],
        &["x runs from 0 to 1280", "the 1 before this one were done, and the 2 after it were not"],
    );
}

#[test]
fn a_request_for_consent_ends_the_episode_and_nothing_is_done_or_acknowledged() {
    for (provider, dialect) in [("openai", "openai-computer"), ("google", "gemini-computer")] {
        let rig = Rig::headless_shell().provider(provider).page("/", CORNERS).task("t", "{site}/", json!([]));
        rig.model.intercept(move |request| {
            let mut body = request.reply_body("", &click_on_magenta(dialect, request).1);
            match provider {
                "openai" => body["output"][1]["pending_safety_checks"] = json!([{"id": "1", "message": "a purchase"}]),
                _ => {
                    let decision = json!({"decision": "require_confirmation", "explanation": "a purchase"});
                    body["candidates"][0]["content"]["parts"][1]["functionCall"]["args"]["safety_decision"] = decision;
                }
            }
            Some(Page::json(body))
        });
        let trace = rig.play(&format!("--dialect {dialect}"));
        assert_eq!(trace.episode["reason"], "the provider asked for a person's consent: a purchase");
        assert_eq!((rig.received().len(), rig.model.calls().len()), (0, 1));
    }
}

#[test]
fn a_long_conversation_loses_old_screenshots_in_lots_and_old_steps_when_it_overflows() {
    let look = |provider| match provider {
        "openai" => call("computer", json!({"actions": [{"type": "screenshot"}]})),
        _ => call("screenshot", json!({})),
    };
    for provider in ["anthropic", "openai"] {
        let moves = [vec![json!([look(provider)]); 14], vec![json!("끝")]].concat();
        let rig = Rig::headless_shell().provider(provider).task("t", "{site}/done", json!(moves));
        let is_too_long = |request: &Call| request.step == 14 && request.text.contains("Step 1 of");
        rig.model.intercept(move |request| {
            is_too_long(request).then(|| Model::error(400, "context_length_exceeded", "too long"))
        });
        assert_eq!(rig.solve_with(&format!("--dialect {provider}-computer")).steps.len(), 15);
        let shown = |request: &Call| {
            request.text.matches(" of at most").count() - request.text.matches("no longer shown").count()
        };
        // Anthropic's server clears old screenshots itself. If gilnun removed one, the later thinking would be dropped.
        let (expected, field) = match provider {
            "anthropic" => ([11, 12, 13, 14, 15, 1, 1], "/context_management/edits/0"),
            _ => ([11, 12, 3, 4, 5, 1, 1], "/reasoning/context"),
        };
        assert_eq!(Vec::from_iter(rig.model.calls()[10..].iter().map(shown)), expected);
        assert!(rig.model.calls().iter().all(|request| request.body.pointer(field).is_some()));
        assert_has(&rig.prompts()[16], &["과제 <t>", "Your first 7 steps are left out"]);
        assert_eq!(rig.report()["trimmed"], 1);
    }
}

#[test]
fn a_hosted_tool_and_a_written_one_search_read_and_answer_a_question() {
    let answer = "Exact Answer: 낙산사\nConfidence: 80%";
    let hosted = json!([
        [call("web_search", json!({"query": "절"}))],
        [call("navigate", json!({"url": "{site}/p"})), call("read_page", json!({}))],
        answer
    ]);
    let written =
        ["web_search(query='절')", "goto(url='{site}/p')\n\nread_page()", &format!("finished(content='{answer}')")];
    let written = json!(written.map(|action| format!("Thought: 찾는다.\nAction: {action}")));
    for (provider, dialect, moves) in [("google", "gemini-computer", hosted), ("compat", "ui-tars-1.5", written)] {
        let rig = Rig::headless_shell()
            .provider(provider)
            .page("/p", "<p>본문에만 있는 말")
            .question("q", moves)
            .search_results(&[["절", "{site}/p", "바닷가"]]);
        let trace = rig.solve_with(&format!("--dialect {dialect} --allow-host 127.0.0.1:{{port}}"));
        assert_eq!(
            json!([trace.episode["answer"], trace.episode["confidence"], trace.episode["searches"]]),
            json!(["낙산사", 80.0, 1])
        );
        assert_has(&rig.prompts()[2], &["바닷가", "Searches left: 9", "본문에만 있는 말"]);
    }
}

fn kormo() -> (Rig, String) {
    let moves = json!([
        xml_tool_call("click", json!({"x": 500, "y": 500})),
        xml_tool_call("finished", json!({"answer": "끝"}))
    ]);
    let rig = Rig::headless_shell()
        .one_task("<a href='done?q=한' style='position:absolute;left:600px;top:340px;padding:20px'>다음</a>", moves);
    let flags = format!("--model compat/org/KORMo-Web-9B-AWQ --base-url {}", rig.model.base());
    (rig, flags)
}

#[test]
fn kormo_is_known_by_its_name_and_gets_the_conversation_that_it_was_trained_on() {
    let (mut rig, flags) = kormo();
    let files = [("system_prompt.md", "Trained {{ prompt }}\n"), ("tools.json", TRAINED_TOOLS)];
    for (name, text) in files {
        rig = rig.page(&format!("/KORMo-VL/KORMo-Web-9B/resolve/main/{name}"), Page::bytes("text/plain", text));
    }
    let output = rig.run(&flags).exits(0);
    assert_has(&output.stderr, &["dialect kormo-web", "coordinates in thousandths"]);
    assert_has(&output.stdout, &["dialect kormo-web"]);
    assert_lacks(&(output.stdout + &output.stderr), &["Warning"]);

    let mut body = rig.model.calls()[1].body.clone();
    body["messages"][3]["content"][1].take();
    let observation = |url: &str| {
        format!(
            "<observation>\nscreen size: 1280 x 720\nCurrent tab: 0\nAvailable tabs:\n- Tab 0 (active): {url}\n\n\
                url: {url}\n"
        )
    };
    let start = rig.expand("{site}/");
    let next = rig.expand("{site}/done?q=한");
    let result = format!(
        "Succeed: `click` on link \"다음\" at (500, 500) executed. Page navigated to {next}.\n{}screenshot:\n",
        observation(&next)
    );
    let request = format!("<user_request>\n과제 <t>\n</user_request>\n{}</observation>", observation(&start));
    let expected = json!([
        {"role": "system", "content": files[0].1},
        {"role": "user", "content": request},
        {"role": "assistant", "content": xml_tool_call("click", json!({"x": 500, "y": 500}))},
        {"role": "tool", "content": [
            {"type": "text", "text": result}, null, {"type": "text", "text": "\n</observation>"},
        ]},
    ]);
    assert_eq!(body["messages"], expected);
    assert_eq!(body["tools"], serde_json::from_str::<Value>(TRAINED_TOOLS).unwrap());
    let sampling =
        ["temperature", "top_p", "top_k", "max_tokens", "tool_choice", "chat_template_kwargs"].map(|name| &body[name]);
    assert_eq!(json!(sampling), json!([0.6, 0.95, 20, 8192, "auto", {"enable_thinking": true}]));
    assert!(rig.read_json("run/run.json")["prompts"]["tools.json"].is_string());
}

#[test]
fn kormo_plays_without_its_trained_prompt_only_on_one_that_the_user_gives() {
    let (rig, flags) = kormo();
    rig.run(&flags).fails(2, &["must be scored on the prompt that it was trained with", "--prompts"]);
    rig.write("own/kormo-system.md", "Use the browser.");
    let output = rig.run(&format!("{flags} --prompts own")).exits(0);
    assert_has(&output.stdout, &["Warning: Its model did not get the prompt that it was trained with"]);
    rig.write("trained/system_prompt.md", "Trained");
    rig.run(&format!("{flags} --prompts trained")).fails(2, &["tools.json"]);
    let flags = format!("{flags} {}", rig.trained_prompt());
    rig.run(&flags).fails(2, &["the prompt kormo-system.md differs"]);
    rig.run(&format!("{flags} --out other")).exits(0);
    assert_eq!(rig.model.calls()[2].body["messages"][0]["content"], "Trained");
}

#[test]
fn kormo_plays_on_a_vllm_that_has_no_parser_for_its_calls() {
    let (rig, flags) = kormo();
    rig.model.intercept(|request| {
        let refusal = r#""auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"#;
        let written =
            [xml_tool_call("scroll", json!({"scroll_dy": 300})), xml_tool_call("finished", json!({"answer": "끝"}))];
        Some(if request.body["tool_choice"] == "auto" {
            Model::error(400, "BadRequestError", refusal)
        } else {
            Model::completion(&written[request.step], "stop")
        })
    });
    rig.solve_with(&format!("{flags} {}", rig.trained_prompt()));
    assert_has(
        rig.prompts().last().unwrap(),
        &["`scroll` by (dx=0, dy=300) executed. Note: page scroll position did not change"],
    );
}

#[test]
fn a_run_keeps_its_dialect_and_another_dialect_is_told_of_the_steps_done_for_it() {
    let rig = Rig::headless_shell().one_task("<a href=done>다음</a>", json!([click("다음")]));
    let flags = format!("--model compat/org/Qwen3-VL-8B --base-url {}", rig.model.base());
    rig.solve_with(&format!("{flags} --dialect json"));
    assert_has(&rig.run(&flags).exits(0).stderr, &["dialect json", "played already"]);

    rig.model.script("t", vec![Value::Null, json!(json_tool_call(json!({"action": "answer", "text": "이어서"})))]);
    rig.run(&format!("{flags} --archive run --from-step 1 --out on")).exits(0);
    assert_eq!(rig.trace_in("on").episode["answer"], "이어서");
    assert_has(&rig.prompts()[2], &["This was done for you: click link \"다음\"."]);
}

#[test]
fn a_hosted_tool_goes_on_after_anothers_steps_and_after_a_reply_that_is_empty_or_cut_off() {
    let mut rig = Rig::headless_shell().provider("anthropic").task(
        "t",
        "{site}/done",
        json!([[call("screenshot", json!({}))], "끝"]),
    );
    rig.solve_with("--dialect anthropic-computer");
    for provider in ["openai", "anthropic", "google"] {
        rig.model = Model::of(provider);
        rig.model.intercept(|request| {
            let body = request.reply_body(["", "", "아직", "끝"][request.step], &[]).to_string();
            let cut = body.replace("end_turn", "max_tokens").replace("STOP", "MAX_TOKENS").replacen(
                r#""completed""#,
                r#""incomplete", "incomplete_details": {"reason": "max_output_tokens"}"#,
                1,
            );
            Some(Page::bytes("application/json", if request.step == 2 { cut } else { body }))
        });
        let dialect = provider.replace("google", "gemini");
        rig.run(&format!("--dialect {dialect}-computer --archive run --from-step 1 --out {provider}")).exits(0);
        assert_eq!(rig.trace_in(provider).episode["answer"], "끝", "{provider}");
        assert_has(&rig.prompts()[2], &["This was done for you: wait", "it has no action", "cut off"]);
    }
}

#[test]
fn json_can_count_in_other_units() {
    let page = "<a href=done style='position:fixed;left:960px;top:540px;width:128px;height:72px'>다음</a>";
    let rig = Rig::headless_shell().one_task(page, json!([click("다음")]));
    rig.solve_with("--coordinates thousandths --max-pixels 230400");
    assert_eq!((rig.received().len(), rig.model.calls()[0].picture().dimensions()), (1, (640, 360)));
    assert_has(&rig.prompts().concat(), &["\"다음\" (800, 800)", r#"{"action":"click","x":800,"y":800}"#]);
}

#[test]
fn flags_that_do_not_suit_the_dialect_are_refused() {
    let rig = Rig::headless_shell().one_task("빈 화면", json!([]));
    rig.run("--dialect gemini-computer").fails(2, &["needs --model google/NAME"]);
    rig.run("--dialect fara --observe marks").fails(2, &["shows only screenshots"]);
    rig.run("--screenshots 3").fails(2, &["only the current screenshot"]);
    rig.run("--dialect qwen").fails(2, &["qwen3-vl", "kormo-web"]);
}
