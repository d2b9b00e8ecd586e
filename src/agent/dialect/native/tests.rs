//! Tests each dialect's replies against the actions that its makers' own code gives for them on a 1280x720 page.

use super::*;
use crate::agent::dialect::read_json;
use crate::domain::settings::{DialectName, QuestionMode};
use crate::domain::task::Brief;
use crate::env::Screen;
use crate::text::{fuzz, pattern};

fn dialect(name: &str, mode: Option<QuestionMode>) -> NativeDialect {
    let mut settings = Settings::default();
    settings.agent.dialect = DialectName(name.to_owned());
    settings.search.mode = mode;
    settings.search.search_budget = mode.map_or(0, |_| 10);
    NativeDialect::new(DialectSpec::named(name).unwrap(), &settings, Arc::new(Prompts::load(None).unwrap()), false)
        .unwrap()
}

/// Returns what a reply means, as one line with the values of each action's fields.
fn meaning(dialect: &NativeDialect, reply: ChatReply) -> String {
    fn words(value: &Value) -> Vec<String> {
        match value {
            Value::Object(fields) => fields.values().flat_map(words).collect(),
            Value::Null | Value::Bool(false) => Vec::new(),
            Value::Number(number) => vec![number.as_f64().unwrap().to_string()],
            other => vec![other.as_str().unwrap_or("enter").to_owned()],
        }
    }
    let brief = Brief::default();
    let screen = Screen::default();
    let view =
        View { brief: &brief, date: jiff::civil::date(2027, 1, 1), steps: &[], screen: &screen, searches_left: None };
    match dialect.parse(view, &reply).actions {
        Ok(actions) => Vec::from_iter(actions.iter().map(|action| words(&json!(action)).join(" "))).join("; "),
        Err(problem) => format!("! {problem}"),
    }
}

/// Each line has a reply, then `=>`, then its meaning. The meaning of an unreadable reply is `!` and the beginning of
/// the error. `⏎` stands for a line break, and a line that ends in a backslash continues on the next.
#[track_caller]
fn check(dialect: NativeDialect, reply: fn(&str) -> ChatReply, lines: &str) {
    for line in pattern(r"\\\n\s*").replace_all(lines.trim(), "").lines() {
        let (reply_text, expected) = line.trim().split_once(" => ").unwrap();
        let found = meaning(&dialect, reply(&reply_text.replace('⏎', "\n")));
        let expected = expected.replace('⏎', "\n");
        assert!(
            found == expected || (expected.starts_with('!') && found.starts_with(&expected)),
            "{reply_text}\n{found}\n{expected}"
        );
    }
}

fn text(reply_text: &str) -> ChatReply {
    ChatReply { text: reply_text.to_owned(), ..ChatReply::default() }
}

fn qwen_reply(arguments: &str) -> ChatReply {
    text(&format!("생각.\n<tool_call>\n{{\"name\": \"computer_use\", \"arguments\": {{{arguments}}}}}\n</tool_call>"))
}

/// Builds a reply from `name "field": value, …`, with ` & ` between calls.
fn reply_with_calls(calls: &str) -> ChatReply {
    let call = |call: &str| {
        let (name, fields) = call.split_once(' ').unwrap_or((call, ""));
        call_format::new_call(name, serde_json::from_str(&format!("{{{fields}}}")).unwrap())
    };
    ChatReply { calls: calls.split(" & ").map(call).collect(), ..ChatReply::default() }
}

/// Builds a reply from `name field=value|field=value`.
fn kormo_reply(call: &str) -> ChatReply {
    let (name, fields) = call.split_once(' ').unwrap_or((call, ""));
    let fields = fields.split('|').filter_map(|field| field.split_once('='));
    let fields = String::from_iter(fields.map(|(name, value)| format!("<parameter={name}>\n{value}\n</parameter>\n")));
    text(&format!(
        "<function=fail></function>?</think>\n<tool_call>\n<function={name}>\n{fields}</function>\n</tool_call>"
    ))
}

#[test]
fn kormo_web() {
    let lines = r#"
        click x=500|y=500 => click 640 360 left 1
        double_click x=235|y=512 => click 300.8 368.64 left 2
        right_click x=999|y=999 => click 1278.72 719.28 right 1
        drag x=0|y=0|x2=1000|y2=1000 => drag 0 0 1279 719
        type text=007 => type 007
        type text=첫 줄⏎"둘째" <b> => type 첫 줄⏎"둘째" <b>
        clear => press Control+a Backspace
        hotkey keys=["Control", "f"] => press Control+f
        scroll scroll_dy=500 => scroll down 500
        scroll scroll_dy=-20|scroll_dx=30 => scroll up 20; scroll right 30
        switch_tab index=0 => switch_tab 0
        finished answer=3만 원 => answer 3만 원
        click x=500 => ! in click, "y" is missing
        web_search query=절 => ! "web_search" is not an action here
    "#;
    check(dialect("kormo-web", None), kormo_reply, lines);
    let lines =
        "<tool_call><function=hover><parameter=x>1</parameter><parameter=y>0</parameter></function></tool_call> \
            => hover 1.28 0
        못 한다.<tool_call><function=EXIT></function></tool_call> => give_up 못 한다.
        <function=finished><parameter=answer>5,000원</function> => answer 5,000원
        <function=hover><parameter=x>0⏎<parameter=y>0</parameter></function> => hover 0 0
        <think><tool_call><function=go_back></function></tool_call> => ! it has no action";
    check(dialect("kormo-web", None), text, lines);
}

#[test]
fn qwen() {
    let lines = r#"
        "action": "left_click", "coordinate": [500, 500] => click 640 360 left 1
        "action": "triple_click", "coordinate": [235, 512] => click 300.8 368.64 left 3
        "action": "mouse_move", "coordinate": [999, 999] => hover 1278.72 719.28
        "action": "key", "keys": ["ctrl", "a"] => press ctrl+a
        "action": "scroll", "pixels": 300 => scroll up 300
        "action": "scroll", "pixels": -5, "coordinate": [500, 500] => scroll 640 360 down 500
        "action": "terminate", "status": "success" => answer 생각.
        "action": "terminate", "status": "failure" => give_up 생각.
        "action": "answer", "text": "끝" => answer 끝
        "action": "left_click_drag", "coordinate": [1, 1] => ! in left_click_drag, the pointer is nowhere
        "action": "left_click", "coordinate": [1e308, 1] => ! in left_click, "coordinate" must be [x, y]
    "#;
    check(dialect("qwen3-vl", None), qwen_reply, lines);
    let lines = r#"computer_use "action": "mouse_move", "coordinate": [0, 0] & \
            computer_use "action": "left_click_drag", "coordinate": [500, 500] => hover 0 0; drag 0 0 640 360"#;
    check(dialect("qwen3-vl", None), reply_with_calls, lines);
    let lines = r#"
        <tool_call>{"name": "computer_use", "arguments": {"action": "terminate"}}</tool_call> 5,000원 => answer 5,000원
        {"name": "back", "arguments": {"action": "go_back"}} {"name": "back", "arguments": {"action": "go_back"}} \
            => back; back
        "1⏎<tool_call>⏎{"name": "computer_use", "arguments": {"action": "answer", "text": "\"가⏎나"}}⏎</tool_call> \
            => answer "가⏎나
    "#;
    check(dialect("qwen3-vl", None), text, lines);
    let resized = r#"
        "action": "left_click", "coordinate": [644, 364] => click 640 360 left 1
        "action": "left_click", "coordinate": [100, 200] => click 99.379 197.802 left 1
        "action": "left_click", "coordinate": [1200, 700] => click 1192.547 692.308 left 1
    "#;
    check(dialect("qwen2.5-vl", None), qwen_reply, resized);
    check(dialect("fara", None), qwen_reply, resized);
}

#[test]
fn fara() {
    let lines = r#"
        "action": "type", "text": "가", "coordinate": [644, 364] => click 640 360 left 1; type 가 enter
        "action": "type", "text": "가", "coordinate": [644, 364], "press_enter": false, "delete_existing_text": true \
            => type 640 360 가
        "action": "scroll", "pixels": -7 => scroll down
        "action": "pause_and_memorize_fact", "fact": "가" => wait 0
        "action": "history_back" => back
        "action": "terminate", "status": "success" => answer 생각.
    "#;
    check(dialect("fara", None), qwen_reply, lines);
    let lines = r#"
        "action": "left_click", "coordinate": [235, 512] => click 300.8 368.64 left 1
        "action": "type", "text": "가" => type 가
        "action": "scroll", "pixels": -500 => scroll down 360
        "action": "read_page_answer_question", "question": "값은?" => read 1
        "action": "terminate", "answer": "끝" => answer 끝
        "action": "ask_user_question", "question": "할까요?" => ! in ask_user_question, nobody is there
    "#;
    check(dialect("fara-1.5", None), qwen_reply, lines);
}

#[test]
fn ui_tars() {
    let lines = r#"
        Thought: 누른다.⏎Action: click(start_box='<|box_start|>(644,364)<|box_end|>') => click 640 360 left 1
        Action: left_double(point='<point>100 200</point>') => click 99.379 197.802 left 2
        Action: right_single(start_box='[1190, 690, 1210, 710]') => click 1192.547 692.308 right 1
        Action: drag(start_point='<point>0 0</point>', end_point='<point>644 364</point>') => drag 0 0 640 360
        Action: scroll(start_box='(644,364)', direction='down') => scroll 640 360 down
        Action: hotkey(key='ctrl page down') => press ctrl+pagedown
        Action: type(content='it\'s (가), 나\n') => type it's (가), 나⏎
        Action: type(content='it's "가"') => type it's "가"
        Action: type(content='가')⏎⏎wait()⏎ => type 가; wait 5
        Thought: 끝. Action: finished(content='첫 줄⏎⏎둘째 (줄)') => answer 첫 줄⏎⏎둘째 (줄)
        Action: finished(content='소형=3000, 대형=5000') => answer 소형=3000, 대형=5000
        Action: finished(content='１, a=2 (5000)⏎⏎2) 끝') => answer １, a=2 (5000)⏎⏎2) 끝
        Action: click(point='(0,0)')⏎type(content='가')⏎hotkey(key='enter')⏎``` \
            => click 0 0 left 1; type 가; press enter
        Action: click(start_box=(644,364))⏎이제 기다린다. => click 640 360 left 1
        Action: type(content='가')⏎이제 기다린다. => type 가
        Thought: click(point='<point>1 1</point>') 할까 => ! it has no action
    "#;
    check(dialect("ui-tars-1.5", None), text, lines);
    check(dialect("ui-tars-1.0", None), text, "Action: click(start_box='(235,512)') => click 300.8 368.64 left 1");
}

#[test]
fn openai() {
    let lines = r#"
        computer "actions": [{"type": "click", "x": 100, "y": 200, "button": "wheel"}, {"type": "type", \
            "text": "가"}] => click 100 200 middle 1; type 가
        computer "actions": [{"type": "click", "x": 640, "y": 360, "button": "left", "keys": ["CTRL"]}] \
            => click 640 360 left 1 CTRL
        computer "actions": [{"type": "click", "x": 0, "y": 0, "button": "back"}, {"type": "screenshot"}] => back
        computer "actions": [{"type": "scroll", "x": 5, "y": 6, "scroll_x": 0, "scroll_y": 400}] => scroll 5 6 down 400
        computer "actions": [{"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 9, "y": 9}, {"x": 3, "y": 4}]}] \
            => drag 1 2 3 4
        computer "actions": [{"type": "keypress", "keys": ["CTRL", "L"]}] & goto "url": "a.kr" \
            => press CTRL+L; goto a.kr
        computer "actions": [{"type": "screenshot"}] => wait 0
        give_up "reason": "없다" => give_up 없다
    "#;
    check(dialect("openai-computer", None), reply_with_calls, lines);
    check(dialect("openai-computer", None), text, "3만 원입니다. => answer 3만 원입니다.\n⏎ => ! it has no action");
}

#[test]
fn anthropic() {
    let lines = r#"
        left_click "coordinate": [100, 200], "text": "shift" => click 100 200 left 1 shift
        mouse_move "coordinate": [640, 360] & double_click => hover 640 360; click 640 360 left 2
        computer "action": "scroll", "coordinate": [5, 6], "scroll_direction": "up", "scroll_amount": 3 \
            => scroll 5 6 up 300
        left_click_drag "start_coordinate": [1, 2], "coordinate": [3, 4] => drag 1 2 3 4
        key "text": "Page_Down", "repeat": 2 => press Page_Down Page_Down
        wait "duration": 1.5 => wait 1.5
        zoom "region": [0, 0, 9, 9] => ! "zoom" is not an action here
    "#;
    check(dialect("anthropic-computer", None), reply_with_calls, lines);
}

#[test]
fn gemini() {
    let lines = r#"
        click "x": 500, "y": 500, "intent": "누른다" => click 640 360 left 1
        click_at "x": 235, "y": 512 => click 300 368 left 1
        move "x": 999, "y": 999 => hover 1278 719
        scroll_at "x": 500, "y": 500, "direction": "down" => scroll 640 360 down 576
        scroll "x": 500, "y": 500, "direction": "right", "magnitude": 800 => scroll 640 360 right 1024
        scroll "x": 500, "y": 500, "direction": "up", "magnitude_in_pixels": 300 => scroll 640 360 up 300
        drag_and_drop "start_x": 0, "start_y": 0, "end_x": 500, "end_y": 500 => drag 0 0 640 360
        drag_and_drop "x": 0, "y": 0, "destination_x": 500, "destination_y": 500 => drag 0 0 640 360
        type_text_at "x": 500, "y": 500, "text": "가" => type 640 360 가
        type "text": "가", "press_enter": true & hotkey "keys": ["control", "a"] => type 가 enter; press control+a
    "#;
    check(dialect("gemini-computer", None), reply_with_calls, lines);
}

#[test]
fn each_dialect_can_search_and_answer_a_question_with_a_confidence() {
    let answer = "Exact Answer: 낙산사\nConfidence: 85%";
    for DialectSpec { name, .. } in DIALECTS {
        let dialect = dialect(name, Some(QuestionMode::Browse));
        assert!(format!("{}{}", dialect.system_prompt, json!(dialect.tools)).contains("web_search"), "{name}");
        assert_eq!(meaning(&dialect, reply_with_calls(r#"web_search "query": "절""#)), "search 절");
        let ending = ["answer", "finished", "terminate"]
            .into_iter()
            .find(|ending| dialect.actions.iter().any(|action| action.name == *ending));
        let reply = ChatReply {
            calls: ending.map(|ending| reply_with_calls(ending).calls).unwrap_or_default(),
            ..text(answer)
        };
        assert_eq!(meaning(&dialect, reply), "answer 낙산사 85", "{name}");
    }
}

#[test]
fn only_the_name_of_a_gui_model_selects_a_dialect() {
    for (model, dialect) in [
        ("compat/KORMo-VL/KORMo-Web-9B", Some("kormo-web")),
        ("ollama/qwen3-vl:8b", Some("qwen3-vl")),
        ("ollama/qwen2.5vl", Some("qwen2.5-vl")),
        ("openrouter/bytedance/ui-tars-1.5-7b", Some("ui-tars-1.5")),
        ("compat/microsoft/Fara-7B", Some("fara")),
        ("compat/microsoft/Fara1.5-9B", Some("fara-1.5")),
        ("google/gemini-2.5-computer-use-preview", Some("gemini-computer")),
        ("compat/gemini-2.5-computer-use-preview", None),
        ("compat/faraday", None),
        ("compat/UI-TARS-7B-DPO", Some("ui-tars-1.0")),
        ("anthropic/claude-opus-5-5", None),
    ] {
        assert_eq!(DialectSpec::of_model(model).map(|spec| spec.name), dialect, "{model}");
    }
}

#[test]
fn a_damaged_reply_is_unreadable_or_gives_actions_that_a_trace_can_hold() {
    let samples = [
        &kormo_reply("drag x=1|y=2|x2=3|y2=4").text,
        &kormo_reply("scroll scroll_dy=300").text,
        &qwen_reply(r#""action": "scroll", "pixels": -5, "coordinate": [500, 500]"#).text,
        "Thought: 가\nAction: scroll(start_box='(6,3)', direction='down')\n\n\
         finished(content='Exact Answer: 가\\nConfidence: 8/10')",
        r#"{"thought": "가", "action": "drag", "x": 1, "y": 2, "to_x": 3, "to_y": 4}"#,
    ];
    let dialects =
        ["kormo-web", "qwen3-vl", "fara-1.5", "ui-tars-1.5"].map(|name| dialect(name, Some(QuestionMode::Browse)));
    let mut count = 0;
    for damaged in fuzz::damaged(&samples, 5000) {
        let mut actions = read_json(&damaged, true, true).actions.unwrap_or_default();
        for dialect in &dialects {
            let split = dialect.spec.call_format.read(&text(&damaged));
            actions.extend(dialect.actions_by_call(&split, MouseState::default()).unwrap_or_default().concat());
        }
        for action in actions {
            assert!(serde_json::from_str::<Action>(&json!(action).to_string()).is_ok(), "{damaged:?}");
            count += 1;
        }
    }
    assert!(count > 500, "{count}");
}

#[test]
fn any_text_is_typed_as_it_was_written() {
    let [kormo, qwen, ui_tars] = ["kormo-web", "qwen3-vl", "ui-tars-1.5"].map(|name| dialect(name, None));
    for typed in fuzz::texts(3000) {
        let python = typed.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
        for (dialect, reply) in [
            (&kormo, kormo_reply(&format!("type text={typed}"))),
            (&qwen, qwen_reply(&format!(r#""action": "type", "text": {}"#, json!(typed)))),
            (&ui_tars, text(&format!("Action: type(content='{python}')"))),
        ] {
            assert_eq!(meaning(dialect, reply), format!("type {typed}"), "{}", dialect.spec.name);
        }
    }
}
