//! Tests offline benchmarks, from their files to their figures. A comment works out each expected figure.

use serde_json::{Value, json};

use crate::rig::*;

/// pyarrow wrote this file, in two row groups. It has three invented questions, each in two rotations, with pictures.
pub const CHOICES: &[u8] = include_bytes!("fixtures/choices.parquet");

fn reply(rig: &Rig, replies: &[(&str, Value)]) {
    for (task, reply) in replies {
        rig.model.script(task, vec![reply.clone()]);
    }
}

fn click_at(x: u32, y: u32) -> Value {
    json!({"action": "click", "x": x, "y": y})
}

#[test]
fn each_dialect_points_in_its_own_space_on_a_picture_of_any_size() {
    type Click = fn(f64, f64, f64, f64) -> String;
    fn qwen(x: f64, y: f64) -> String {
        let call = json!({"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [x, y]}});
        format!("<tool_call>{call}</tool_call>")
    }
    let plain: Click = |x, y, _, _| json!({"action": "click", "x": x, "y": y}).to_string();
    let kormo: Click = |x, y, width, height| {
        let x = (1000.0 * x / width).round();
        let y = (1000.0 * y / height).round();
        format!(
            "<tool_call><function=click><parameter=x>{x}</parameter><parameter=y>{y}</parameter></function></tool_call>"
        )
    };
    let cases: [(&str, &str, Click); 6] = [
        ("anthropic", "--dialect json", plain),
        ("google", "--dialect json", plain),
        ("openai", "--dialect json --max-pixels 200000", plain),
        ("compat", "--dialect qwen2.5-vl --max-pixels 200000", |x, y, _, _| qwen(x, y)),
        ("compat", "--dialect qwen3-vl", |x, y, width, height| qwen(1000.0 * x / width, 1000.0 * y / height)),
        ("compat", "--dialect kormo-web", kormo),
    ];
    for (provider, flags, click) in cases {
        let rig = Rig::without_browser().provider(provider);
        rig.write("images/phone.png", screen(390, 844, [350, 800, 380, 830]));
        rig.write("images/desk.png", screen(900, 500, [850, 10, 880, 40]));
        let item = |name, corners| {
            json!({
                "image": format!("images/{name}.png"), "instruction": "분홍 네모", "gold_bbox": corners,
            })
        };
        rig.write_lines(
            "samples.jsonl",
            json!([item("phone", [350, 800, 380, 830]), item("desk", [850, 10, 880, 40])]),
        );
        rig.model.intercept(move |call| {
            let (x, y) = call.magenta()?;
            let (width, height) = call.picture().dimensions();
            Some(Page::json(call.reply_body(&click(x.into(), y.into(), width.into(), height.into()), &[])))
        });
        let prompt = if flags.contains("kormo") { rig.trained_prompt() } else { "" };
        rig.run_items(&format!("samples.jsonl {flags} {prompt}")).exits(0);
        assert_eq!(rig.figures(), ["accuracy 1 of 2"], "{provider} {flags}");
        assert_lacks(&rig.prompts().concat(), &["850", "830"]);
    }
}

fn step(task: &str, index: u32, action: Value, has_box: bool) -> Value {
    json!({
        "task_id": task, "step_index": index, "image": "s.png", "instruction": format!("과제 <{task}{index}>"),
        "action_json": action.to_string(), "gold_bbox": has_box.then_some([60, 10, 30, 20]),
    })
}

#[test]
fn steps_are_scored_micro_and_macro_with_unscored_and_boxless_ones_apart() {
    let rig = Rig::without_browser();
    let op = |name| json!({"op": name});
    rig.write("s.png", screen(100, 100, [60, 10, 90, 30]));
    let steps = json!([
        step("a", 1, op("CLICK"), true),
        step("a", 0, json!({"op": "GOTO", "url": "https://a.example/"}), false),
        step("a", 2, json!({"op": "TYPE", "value": "서울 강남 역"}), true),
        step("a", 3, json!({"op": "SCROLL", "direction": "down"}), false),
        step("a", 4, op("FINISH"), false),
        step("b", 0, op("click"), true),
        step("b", 1, op("WAIT"), false),
        step("c", 0, json!({"op": "SELECT", "value": "부산"}), true),
        step("c", 1, op("CLICK"), true),
    ]);
    rig.write_lines("steps.jsonl", steps);
    reply(
        &rig,
        &[
            ("a1", click_at(90, 30)),
            ("a2", json!({"action": "type", "x": 70, "y": 20, "text": "서울"})),
            ("a3", json!({"action": "scroll", "direction": "down"})),
            ("b0", click_at(60, 10)),
            ("c0", json!({"action": "select", "x": 59, "y": 20, "option": "부산"})),
            ("c1", json!("글쎄요")),
        ],
    );
    rig.run_items("steps.jsonl --limit 2").exits(0);
    assert_eq!(rig.figures()[3], "task_success NaN of 0", "a task that is only begun is neither won nor lost");
    assert_has(&rig.prompts()[1], &["1. GOTO https://a.example/\n2. CLICK\n"]);
    assert_lacks(&rig.prompts()[1], &["강남"]);

    assert_has(&rig.run_items("steps.jsonl").exits(0).stdout, &["Boxes were read as xywh", "counted as wrong: 1"]);
    // Element: a 1 1 -, b 1, c 0 0. F1: a 1 2/3 1, b 1, c 1 0. Step: a 1 0 1, b 1, c 0 0.
    let expected = [
        "step_success 0.5 of 6",
        "element_accuracy 0.6 of 5",
        "operation_f1 0.777778 of 6",
        "task_success 0.333333 of 3",
        "macro_step_success 0.555556 of 3",
        "macro_element_accuracy 0.666667 of 3",
        "macro_operation_f1 0.796296 of 3",
    ];
    assert_eq!((rig.figures(), rig.model.calls().len()), (expected.map(String::from).to_vec(), 6));
    assert_has(&rig.exec("report run --format csv").exits(0).stdout, &["type,CLICK,element_accuracy,0.666"]);

    rig.exec("export run --format bundle --without-answers --out shared").exits(0);
    assert_eq!(rig.exec("report shared --json").json()[0]["items"], rig.report()["items"]);
    let shared =
        files_under(&rig.folder.path().join("shared")).into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    assert_lacks(&String::from_iter(shared), &["강남", "부산"]);
}

#[test]
fn choices_count_by_row_and_in_circles_and_an_unclear_reply_is_wrong() {
    let rig = Rig::without_browser();
    rig.write("dev.parquet", CHOICES);
    let replies = [
        ("1", "정답은 B입니다."),
        ("1000001", "①"),
        ("2", "예"),
        ("1000002", "A"),
        ("3", "B 또는 C"),
        ("1000003", "B"),
    ];
    reply(&rig, &replies.map(|(task, text)| (task, json!(text))));
    rig.run_items("dev.parquet --jobs 3").exits(0);
    assert_eq!(rig.figures(), ["circular_accuracy 0.333333 of 3", "accuracy 0.666667 of 6"]);
    let items = &rig.report()["items"];
    let common = &items["groups"][0];
    assert_eq!(json!([items["unread"], common["name"], common["figures"][1]["value"]]), json!([1, "상식", 0.5]));

    let asked = |task: &str| rig.model.calls().into_iter().find(|call| call.task == task).unwrap();
    assert!(asked("2").text.starts_with("간판을 보세요.\n과제 <2>\nA. 예\nB. 아니요\n\n"));
    assert_lacks(&asked("3").text, &["nan", "D."]);
    assert_eq!(asked("3").picture()[(0, 0)].0, [150; 3]);
    rig.exec(&format!("judge run {}", rig.model.flags())).fails(2, &["need no judge"]);
    rig.exec("replay run").fails(2, &["nothing to replay"]);
}

#[test]
fn open_answers_get_a_ratio_of_means_and_an_unrated_one_is_left_out() {
    let rig = Rig::without_browser();
    rig.write("p.png", png(9));
    let item = |n| json!({"question": format!("과제 <{n}>"), "caption": "회색 네모", "gpt_answer": "모범 답", "image": "p.png"});
    rig.write_lines("w.jsonl", json!([item(1), item(2), item(3)]));
    reply(&rig, &[("1", json!("첫째")), ("2", json!("둘째")), ("3", json!("셋째"))]);
    assert_has(&rig.run_items("w.jsonl").exits(0).stdout, &["Not rated: 3"]);
    assert_lacks(&rig.prompts().concat(), &["회색", "모범"]);

    let judge = Model::replying(|call| match call.task.as_str() {
        "1" => json!({"first": 10, "second": 4}).to_string(),
        "2" => json!({"first": 5, "second": 5}).to_string(),
        _ => "9 9".to_owned(),
    });
    rig.exec(&format!("judge run {}", judge.flags())).exits(0);
    // 100 * 4.5 / 7.5, where the mean of the two ratios would be 70.
    assert_eq!(rig.figures(), ["score_ratio 60 of 2", "rating 4.5 of 2", "reference_rating 7.5 of 2"]);
    assert_eq!(rig.report()["items"]["figures"][0]["left_out"], 1);
    assert!(judge.calls().iter().all(|call| call.pictures == 0 && call.text.contains("회색 네모")));
}

#[test]
fn a_models_runs_make_one_scorecard_and_only_like_runs_are_compared() {
    let rig = Rig::headless_shell();
    for suite in ["choices", "open", "pointing", "steps", "videos"] {
        rig.exec(&format!("run practice-{suite} --model reference")).exits(0);
    }
    rig.exec("run practice --model reference --only rail-fare-mokpo").exits(0);
    let report = rig.exec("report traces").exits(0).stdout;
    let card = report.split_once("Scorecard of the reference agent").unwrap().1;
    let row = |ability: &str| card.lines().find(|line| line.trim().starts_with(ability)).unwrap();
    for ability in ["reading", "pointing", "next action", "sequences", "live tasks"] {
        assert_has(row(ability), &["100.0%"]);
    }
    assert_has(row("questions"), &["(not run)"]);
    assert_has(row("live tasks"), &["30 not chosen"]);
    assert_lacks(&report, &["Warning", "compared"]);

    rig.exec(&format!("run practice-steps {}", rig.model.flags())).exits(0);
    let summaries = rig.exec("report traces --json").json();
    let compared =
        Vec::from_iter(summaries.as_array().unwrap().iter().flat_map(|run| run["comparisons"].as_array().unwrap()));
    let [only] = compared[..] else { panic!("{compared:?}") };
    assert_eq!(
        json!([only["against"], only["all"]["difference"], only["all"]["p"]]),
        json!(["practice-steps-reference", -1.0, 0.25])
    );
}

#[test]
fn the_review_app_draws_the_gold_box_and_the_point() {
    let rig = Rig::headless_shell();
    rig.model.intercept(|_| Some(Model::completion(&click_at(300, 200).to_string(), "stop")));
    rig.run_items("practice-pointing --only close-popup").exits(0);
    let review = Review::start(&rig, "run");
    let tab = Tab::open(&rig, "en", &review.links[0]);
    tab.sign_in("A", false)
        .wait_for(".rows", "쿠폰 안내 창 닫기")
        .press("KeyQ")
        .wait_for("#gold", "x 767-804, y 495-518");
    let drawn = |shape| {
        tab.eval(&format!(
            "(({{x, y, width}}) => [x, y, width].map(Math.round))(document.querySelector('.stage {shape}').getBBox())"
        ))
    };
    assert_eq!([drawn("rect"), drawn("path")], [json!([767, 495, 37]), json!([270, 170, 60])]);
}
