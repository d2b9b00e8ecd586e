//! Tests that each benchmark's own protocol is the default.

use serde_json::{Value, json};

use crate::rig::*;

#[test]
fn tasks_browse_in_their_own_language_and_time_zone_unless_flags_say_otherwise() {
    let page =
        "<script>fetch(`done?${navigator.language} ${Intl.DateTimeFormat().resolvedOptions().timeZone}`)</script>";
    for (instruction, flags, language, zone) in [
        ("찾아 줘", "", "ko-KR", "Asia/Seoul"),
        ("Find it", "", "en-US", "America/New_York"),
        ("Find it", "--locale ja_JP --timezone asia/tokyo", "ja-JP", "Asia/Tokyo"),
    ] {
        let rig = Rig::chromium().one_task(page, json!([])).with_field("instruction", json!(instruction));
        rig.solve_with(flags);
        assert_eq!(rig.received(), [format!("{language} {zone}")]);
        assert!(rig.site.requests()[0].header("accept-language").starts_with(language));
        assert_eq!(rig.report()["settings"]["timezone"], zone);
        rig.replay();
    }
    Rig::chromium().one_task(page, json!([])).run("--timezone KST").fails(2, &["IANA name"]);
}

#[test]
fn questions_are_asked_with_k_browsecomps_effort() {
    for (flags, effort) in [("", "medium"), ("--effort low", "low")] {
        let rig = Rig::without_browser().provider("openai").question("q", json!(["Exact Answer: 낙산사"]));
        rig.play(&format!("--mode search-only {flags}"));
        assert_eq!(rig.model.calls()[0].body["reasoning"]["effort"], effort);
    }
}

fn step(index: u32, operation: &str, value: &str, boxes: Value) -> Value {
    json!({
        "annotation_id": "a", "step": index, "total_steps": 4, "image": "s.png", "task": format!("과제 <{index}>"),
        "operation": operation, "value": value, "bbox": boxes,
    })
}

/// UGround's `get_metrics_with_prediction` gives these figures for these records.
#[test]
fn a_step_with_no_box_and_one_that_the_file_lacks_are_wrong() {
    let rig = Rig::without_browser();
    rig.write("s.png", screen(100, 100, [60, 10, 90, 30]));
    let steps = [
        step(0, "CLICK", "", json!([[60, 10, 30, 20]])),
        step(1, "CLICK", "", json!([])),
        step(2, "TYPE", "서울", json!([])),
    ];
    rig.write_lines("steps.jsonl", json!(steps));
    let click = json!({"action": "click", "x": 70, "y": 20});
    rig.model.script("0", vec![click.clone()]);
    rig.model.script("1", vec![click]);
    rig.model.script("2", vec![json!({"action": "type", "x": 70, "y": 20, "text": "서울"})]);
    assert_has(&rig.run_items("steps.jsonl --bbox xywh").exits(0).stdout, &["Steps that the file lacks"]);
    assert_eq!(
        rig.figures()[..4],
        ["step_success 0.25 of 4", "element_accuracy 0.25 of 4", "operation_f1 0.75 of 4", "task_success 0 of 1"]
    );
}

#[test]
fn a_step_that_was_not_understood_is_left_out_and_never_passed() {
    let rig = Rig::without_browser();
    rig.write("s.png", screen(100, 100, [60, 10, 90, 30]));
    let steps = [
        step(0, "CLICK", "", json!([[60, 10, 30, 20]])),
        step(1, "SCROLL", "아래로", json!([])),
        step(2, "SCROLL", "조금", json!([])),
    ];
    rig.write_lines("steps.jsonl", json!(steps));
    rig.model.intercept(|_| Some(Model::completion(r#"{"action": "scroll", "direction": "up"}"#, "stop")));
    let output = rig.run_items("steps.jsonl --bbox xywh").exits(0);
    assert_has(&(output.stderr + &output.stdout), &["not understood: 1", "(2 of 3 tasks)"]);
    assert_eq!(rig.report()["successes"], 0);
}

#[test]
fn rotated_choices_are_compared_by_circular_accuracy_and_none_is_an_option() {
    let rig = Rig::without_browser();
    rig.write("p.png", png(0));
    let row = |index: u32| {
        json!({
            "index": index, "question": format!("과제 <{index}>"), "A": "하나", "B": "None", "answer": "A",
            "image": "p.png",
        })
    };
    let indexes = [1, 1_000_001, 2_000_001, 2, 1_000_002, 2_000_002];
    rig.write_lines("dev.jsonl", json!(indexes.map(row)));
    // The first has more rows right, and the second more questions.
    for (run, letters) in [("lucky", "AABAAB"), ("steady", "AAABBB")] {
        for (index, letter) in indexes.iter().zip(letters.chars()) {
            rig.model.script(&index.to_string(), vec![json!(letter)]);
        }
        rig.exec(&format!("run dev.jsonl --out {run} {}", rig.model.flags())).exits(0);
    }
    let comparison = &rig.exec("report lucky steady --json").json()[1]["comparisons"][0];
    assert_eq!(json!([comparison["figure"], comparison["all"]["difference"]]), json!(["circular_accuracy", 0.5]));
    assert_has(&rig.prompts()[0], &["B. None"]);
}

#[test]
fn open_answers_are_compared_by_their_score_ratio_which_a_lost_one_makes_a_bound() {
    let rig = Rig::without_browser();
    rig.write("p.png", png(9));
    let item =
        |n| json!({"question": format!("과제 <{n}>"), "caption": "네모", "gpt_answer": "모범", "image": "p.png"});
    rig.write_lines("open.jsonl", json!([item(0), item(1)]));
    let judge = Model::replying(|call| {
        let rating = (1..=10).find(|rating| call.text.contains(&format!("<점수 {rating}>"))).unwrap();
        json!({"first": 8, "second": rating}).to_string()
    });
    // The uneven run has more answers as good as the reference, and the lower ratio.
    for (run, ratings) in [("uneven", [8, 2]), ("even", [7, 7]), ("lost", [8, 0])] {
        rig.model.intercept(move |call| {
            let rating = ratings[call.task.parse::<usize>().unwrap()];
            Some(if rating == 0 {
                Page::from("").status(502)
            } else {
                Model::completion(&format!("<점수 {rating}>"), "stop")
            })
        });
        rig.exec(&format!("run open.jsonl --out {run} --retries 0 {}", rig.model.flags())).exits(0);
        rig.exec(&format!("judge {run} {}", judge.flags())).exits(0);
    }
    let report = rig.exec("report uneven even lost --json").json();
    let comparison = &report[1]["comparisons"][0];
    assert_eq!(json!([comparison["figure"], comparison["all"]["difference"]]), json!(["score_ratio", 0.25]));
    let headline = &report[2]["items"]["figures"][0];
    assert_eq!(json!([headline["value"], headline["at_most"]]), json!([56.25, 112.5]));
}
