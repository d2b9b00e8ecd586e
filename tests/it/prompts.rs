//! Tests what the model is sent, and that the trace holds the same.

use serde_json::json;

use crate::rig::*;

const PAGE: &str = "<title>첫 화면</title><body style=height:2000px><input title=검색어 value=부산>
    <input type=password title=암호 value=비밀번호><label><input type=checkbox checked>무료 배송</label>
    <select title=정렬><option>인기순<option>가격순</select><button onclick=alert('품절입니다')>담기</button>
    <script>new MutationObserver(() => fetch('done?touched'))\
        .observe(document.body, {subtree: true, childList: true, attributes: true})</script>";

#[test]
fn the_model_gets_the_task_the_date_its_history_and_the_page() {
    let moves = json!([{"notes": "담아 보자", "action": "click", "on": "담기"}]);
    let rig = Rig::headless_shell()
        .one_task(PAGE, moves)
        .with_field("check", json!({"on": "answer", "contains": "정답누출"}));
    let trace = rig.solve();
    let started: jiff::Timestamp = trace.steps[1]["started"].as_str().unwrap().parse().unwrap();
    let date = (started + jiff::SignedDuration::from_hours(9)).strftime("%Y-%m-%d").to_string();
    let call = &rig.model.calls()[1];
    assert_has(
        &call.text,
        &["과제 <t>", &date, "step 2 of at most 50", &rig.expand("Address: {site}/"), "- 0: 첫 화면 (current)"],
    );
    assert_has(&call.text, &["Notes: 담아 보자", r#"on button "담기""#, r#"said "품절입니다" and was accepted"#]);
    assert_has(
        &call.text,
        &[r#"[1] textbox "검색어" = "부산""#, r#"[3] checkbox "무료 배송" [checked]"#, "options: 인기순 | 가격순"],
    );
    assert_lacks(&call.body.to_string(), &["정답누출", "비밀번호"]);
    assert_eq!(call.picture().dimensions(), (1280, 720));
}

#[test]
fn the_trace_holds_each_request_reply_and_screen() {
    let rig = Rig::headless_shell()
        .one_task("<a href=done>다음</a>", json!([click("다음")]))
        .with_field("today", json!("2026-05-07"));
    let trace = rig.solve();
    assert_has(&rig.prompts()[0], &["Today is 2026-05-07 (Thursday)"]);
    for (step, call) in trace.steps.iter().zip(rig.model.calls()) {
        let parts = &step["request"]["messages"][1]["parts"];
        assert_eq!(parts[0]["text"], call.text);
        assert_eq!(std::fs::read(trace.folder.join(parts[1]["image"]["name"].as_str().unwrap())).unwrap(), call.jpeg);
        assert_eq!(step["reply"]["raw"]["choices"][0]["message"]["content"], step["reply"]["text"]);
    }
    let mut screens = files_under(&trace.folder.join("screenshots"));
    screens.sort();
    assert_eq!(screens, ["000", "001", "002"].map(|name| trace.folder.join(format!("screenshots/{name}.jpg"))));
    let episode = &trace.episode;
    assert_eq!(
        json!([episode["answer"], episode["confidence"], episode["steps"], episode["searches"]]),
        json!(["끝", 90.0, 2, 0])
    );
    let usage = ["input_tokens", "output_tokens", "cached_tokens", "cost"].map(|name| &episode["usage"][name]);
    assert_eq!(json!(usage), json!([2000, 40, 0, null]));
    assert_has(&std::fs::read_to_string(trace.folder.join("steps.jsonl")).unwrap(), &["과제 <t>"]);
}

#[test]
fn screenshot_mode_has_no_list_and_no_refs() {
    let rig = Rig::headless_shell().one_task(PAGE, json!([{"action": "click", "ref": 1}]));
    let trace = rig.play("--observe screenshot --viewport 800x600");
    let call = &rig.model.calls()[0];
    assert_lacks(&call.body.to_string(), &["검색어", "\\\"ref\\\"", "\"ref\""]);
    assert_eq!(call.picture().dimensions(), (800, 600));
    assert_has(trace.errors()[0], &[r#"both "x" and "y""#]);
}

#[test]
fn marks_are_on_the_image_sent_and_nowhere_else() {
    let rig = Rig::headless_shell().one_task(PAGE, json!([]));
    let trace = rig.solve_with("--observe marks");
    let red = |jpeg: &[u8]| {
        let picture = image::load_from_memory(jpeg).unwrap().into_rgb8();
        picture.pixels().filter(|pixel| pixel[0] > 160 && pixel[1] < 60 && pixel[2] < 70).count()
    };
    let sent = &rig.model.calls()[0].jpeg;
    assert!(red(sent) > 40);
    assert_eq!(red(&std::fs::read(trace.folder.join("screenshots/000.jpg")).unwrap()), 0);
    assert_eq!(&std::fs::read(trace.folder.join("marked/000.jpg")).unwrap(), sent);
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn notes_stay_for_a_hundred_steps_and_the_rest_of_the_history_stays_within_its_room() {
    let step = |n: usize| json!({"notes": format!("기록{n}번 {}", "가".repeat(100)), "action": "wait", "seconds": 0});
    let rig = Rig::headless_shell().one_task("빈 화면", (1..100).map(step).collect());
    assert_eq!(rig.solve_with("--max-steps 100 --viewport 200x200").steps.len(), 100);
    let last = &rig.prompts()[99];
    assert!((1..100).all(|n| last.contains(&format!("기록{n}번"))));
    assert!((10..60).contains(&last.matches("\"wait\"").count()), "{last}");
    assert_has(last, &["과제 <t>", "your last"]);
}

#[test]
fn prompts_can_be_replaced_and_are_part_of_the_run() {
    let rig = Rig::headless_shell().one_task("빈 화면", json!([]));
    let system = rig.folder.path().join("json-system.md");
    std::fs::write(&system, "화면은 {{ widht }}").unwrap();
    rig.run("--prompts .").fails(2, &["json-system.md", "undefined"]);
    std::fs::write(&system, "화면은 {{ width }}").unwrap();
    rig.solve_with("--prompts .");
    assert_eq!(rig.model.calls()[0].body["messages"][0]["content"], "화면은 1280");
    rig.run("").fails(2, &["the prompt json-system.md differs"]);
}
