//! Tests the import and export of leaderboard submissions, and the export of Harbor's trajectories.

use regex::Regex;
use serde_json::{Value, json};

use crate::rig::*;

/// Checks every rule of the v2 format, and returns the content of `result.json`.
#[track_caller]
fn assert_valid_v2(rig: &Rig, folder: &str) -> Value {
    let result = rig.read_json(&format!("{folder}/result.json"));
    let fits = |pattern: &str, text: &Value| Regex::new(pattern).unwrap().is_match(text.as_str().unwrap());
    let keys = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(keys(&result), "schema_version task task_id agent_final_answer reference_length action_history");
    assert!(result["schema_version"] == "online-mind2web-v2" && fits(r"\S", &result["task"]));
    assert!(fits(r"^[A-Za-z0-9_\-]+$", &result["task_id"]) && folder.ends_with(result["task_id"].as_str().unwrap()));
    assert!(result["reference_length"].as_u64().unwrap() >= 1);
    let steps = result["action_history"].as_array().unwrap();
    assert!(steps.is_sorted_by(|a, b| a["screenshot"].as_str() < b["screenshot"].as_str()));
    for (index, step) in steps.iter().enumerate() {
        assert_eq!(
            (keys(step).as_str(), step["step"].as_u64()),
            ("step screenshot url action action_status thought", Some(index as u64))
        );
        assert!(fits(r"^\d{4}\.(png|jpg|jpeg|webp)$", &step["screenshot"]));
        image::open(rig.folder.path().join(folder).join("trajectory").join(step["screenshot"].as_str().unwrap()))
            .unwrap();
        let head = concat!(
            r"page -> (NAVIGATE|GO_BACK|GO_FORWARD|REFRESH)|",
            r"(CLICK|TYPE|SCROLL|HOVER|WAIT|PRESS_KEY|SELECT) (page|coords\(\d+, \d+\))"
        );
        let shape = match step["action_status"].as_str() {
            Some(status) => format!(r"^({head}) -> [^|\n]+ \| {status}$"),
            None if index + 1 < steps.len() => format!(r"^({head}) -> [^\n]+$"),
            None => format!(
                "^TASK_COMPLETE -> ANSWER: ?{}$",
                regex::escape(result["agent_final_answer"].as_str().unwrap_or_default())
            ),
        };
        assert!(fits(&shape, &step["action"]), "{step}");
    }
    result
}

fn played() -> Rig {
    let moves = json!([
        {"action": "type", "on": "검색어", "text": "a -> b | c", "thought": "먼저 입력"},
        "읽을 수 없는 답",
        {"action": "click", "ref": 99},
        goto("{site}/done"),
        act("back"),
        answer("끝 -> 났다", 80),
    ]);
    let rig =
        Rig::headless_shell().one_task("<input aria-label=검색어>", moves).with_field("task_level", json!("medium"));
    let rig = rig.task("한도/1", "{site}/done", json!(vec![act("read"); 6])).with_field("reference_length", json!(4));
    let rig = rig.task("refused", "{site}/", json!([])).with_field("start_url", json!("http://nowhere.invalid/"));
    rig.run("--max-steps 6").exits(0);
    rig
}

#[test]
fn a_run_becomes_a_submission_that_keeps_every_rule_and_every_episode() {
    let rig = played();
    let printed = rig.exec("export run --format online-mind2web-v2 --out v2").exits(0).stderr;
    assert_has(&printed, &["Tasks written: 3.", "With no reference_length: 2.", "format forbids"]);
    let folders = std::fs::read_dir(rig.folder.path().join("v2")).unwrap().map(|entry| entry.unwrap().file_name());
    let results = Vec::from_iter(folders.map(|name| assert_valid_v2(&rig, &format!("v2/{}", name.display()))));
    assert_eq!(results.iter().filter(|result| result["agent_final_answer"].is_null()).count(), 2);
    assert!(results.iter().any(|result| result["reference_length"] == 4));

    let result = assert_valid_v2(&rig, "v2/t");
    let steps = result["action_history"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(steps.iter().filter_map(|step| step["action_status"].as_str())),
        ["SUCCESS", "FAILED", "FAILED", "SUCCESS", "SUCCESS"]
    );
    assert_eq!(
        json!([result["reference_length"], steps[0]["thought"], steps[3]["url"]]),
        json!([6, "먼저 입력", rig.expand("{site}/done")])
    );
    assert_eq!(rig.read("v2/t/trajectory/0004.jpg"), rig.read("run/episodes/t/screenshots/004.jpg"));
    rig.exec("export run --format online-mind2web-v2 --out v2").fails(2, &["there already"]);

    rig.exec("export run --format online-mind2web-v2 --out v2.zip").exits(0);
    rig.exec("import v2.zip --out again").exits(0);
    rig.exec("export again --format online-mind2web-v2 --out v2-again").exits(0);
    assert_eq!(assert_valid_v2(&rig, "v2-again/t"), result);

    rig.exec("export run --format online-mind2web-v1 --out v1").exits(0);
    let result = rig.read_json("v1/t/result.json");
    assert_eq!(
        (result["action_history"].as_array().unwrap().len(), result["final_result_response"].as_str()),
        (5, Some("끝 -> 났다"))
    );
    assert_eq!(
        image::guess_format(&rig.read("v1/t/trajectory/5_full_screenshot.png")).unwrap(),
        image::ImageFormat::Png
    );
}

#[test]
fn harbors_trajectory_names_each_call_and_picture() {
    let rig = played();
    rig.exec("export run --format atif --out atif").exits(0);
    let trajectory = rig.read_json("atif/t/trajectory.json");
    let steps = trajectory["steps"].as_array().unwrap();
    assert_eq!(Vec::from_iter(steps.iter().map(|step| step["step_id"].as_u64().unwrap())), Vec::from_iter(1..=7));
    let call = &steps[1]["tool_calls"][0];
    let result = &steps[1]["observation"]["results"][0];
    assert_eq!(
        json!([call["function_name"], call["arguments"]["text"], call["tool_call_id"]]),
        json!(["type", "a -> b | c", result["source_call_id"]])
    );
    assert_eq!(
        rig.read(&format!("atif/t/{}", result["content"][0]["source"]["path"].as_str().unwrap())),
        rig.read("run/episodes/t/screenshots/001.jpg")
    );
    assert_eq!(json!([steps[0]["source"], trajectory["final_metrics"]["total_prompt_tokens"]]), json!(["user", 6000]));
}

#[test]
fn a_v1_submission_comes_back_whole() {
    let rig = Rig::without_browser();
    let actions = Vec::from_iter((0..11).map(|n| format!("<a id={n}> -> CLICK")));
    let result = json!({
        "task_id": "t_1", "task": "과제", "final_result_response": "답", "action_history": actions,
        "thoughts": ["가", "나"],
    });
    rig.write("in/t_1/result.json", format!("\u{feff}{result}"));
    for n in 1..=12 {
        rig.write(&format!("in/t_1/trajectory/{n}_full_screenshot.png"), png(n));
    }
    rig.write("in/t_1/trajectory/._1_full_screenshot.png", "macOS");
    rig.write(
        "tasks.json",
        json!([{
            "task_id": "t_1", "confirmed_task": "옛 문구", "website": "a.kr", "level": "hard", "reference_length": 12,
        }])
        .to_string(),
    );
    rig.exec("import in --out run --agent 다른에이전트 --tasks tasks.json").exits(0);
    let report = rig.report();
    assert_eq!(
        json!([report["model"], report["unjudged"], report["by_site"][0]["name"]]),
        json!(["다른에이전트", 1, "a.kr"])
    );

    rig.exec("export run --format online-mind2web-v1 --out out").exits(0);
    assert_eq!(rig.read_json("out/t_1/result.json"), result);
    assert!((0..12).all(|n| rig.read(&format!("out/t_1/trajectory/{n}_full_screenshot.png")) == png(n + 1)));
    rig.exec("export run --format online-mind2web-v2 --out v2").exits(0);
    let result = assert_valid_v2(&rig, "v2/t_1");
    assert_eq!(
        json!([result["action_history"][0]["action"], result["reference_length"]]),
        json!(["CLICK page -> <a id=0> -> CLICK", 12])
    );
}

#[test]
fn a_faulty_submission_is_refused_with_its_cause_and_leaves_nothing() {
    let rig = Rig::without_browser();
    let step = |screenshot| {
        json!({
            "step": 0, "screenshot": screenshot, "action": "TASK_COMPLETE -> ANSWER: 가", "thought": null,
        })
    };
    let result = |screenshot| {
        json!({
            "schema_version": "online-mind2web-v2", "task": "가", "task_id": "../t",
            "action_history": [step(screenshot)],
        })
    };
    rig.write("outside.png", png(1));
    rig.write("in/t/trajectory/0001.png", "not a picture");
    for (content, cause) in [
        (result("0000.png").to_string(), "lacks 0000.png"),
        (result("../../../outside.png").to_string(), "screenshots are missing"),
        (result("0001.png").to_string(), "not a PNG"),
        ("{\"task\": \"가\"}".to_owned(), "action_history"),
        ("{".to_owned(), "in/t/result.json"),
    ] {
        rig.write("in/t/result.json", content);
        rig.exec("import in --out run").fails(2, &[cause]);
        assert!(!rig.out().exists());
    }
    rig.write("in/t/result.json", result("0000.png").to_string());
    assert_has(&rig.exec("import in --out run --without-screenshots").exits(0).stderr, &["lacks 0000.png"]);
    let judge = Model::replying(|_| "Status: success".to_owned());
    assert_has(&rig.exec(&format!("judge run {}", judge.flags())).exits(0).stderr, &["no screenshots"]);
    assert_eq!((rig.report()["unjudged"].as_u64(), judge.calls().len()), (Some(1), 0));
}

#[test]
fn a_rough_submission_keeps_its_denominator_and_its_order() {
    let rig = Rig::without_browser();
    let actions = ["<input> -> TYPE select comfort", "PRESS ENTER", "goto a.kr", "TASK_COMPLETE -> ANSWER: 다 했다"];
    let result = json!({
        "task": "과제", "final_result_response": "다 했다", "action_history": actions, "thoughts": vec!["음"; 6],
    });
    rig.write("elsewhere/result.json", result.to_string());
    for n in [0, 1, 3, 4] {
        rig.write(&format!("elsewhere/trajectory/{n}.png"), png(n + 1));
    }
    rig.write("in/crashed/trajectory/0.png", png(1));
    std::os::unix::fs::symlink("../elsewhere", rig.folder.path().join("in/t")).unwrap();
    assert_has(
        &rig.exec("import in --out run").exits(0).stderr,
        &["judged on those that are there: 1.", "and so failed: 1."],
    );

    let judge = Model::replying(|_| "Score: 5.\nStatus: success".to_owned());
    rig.exec(&format!("judge run {}", judge.flags())).exits(0);
    assert_eq!(rig.report()["rate"], 0.5);
    assert_lacks(&judge.calls().pop().unwrap().text, &["다 했다"]);

    rig.exec("export run --format online-mind2web-v2 --out v2").exits(0);
    let steps = assert_valid_v2(&rig, "v2/t")["action_history"].clone();
    assert_valid_v2(&rig, "v2/crashed");
    let heads = steps.as_array().unwrap().iter().map(|step| step["action"].as_str().unwrap().split(' ').next());
    assert_eq!(Vec::from_iter(heads.flatten()), ["TYPE", "PRESS_KEY", "page", "TASK_COMPLETE"]);
    assert_eq!(rig.read("v2/t/trajectory/0003.png"), png(5));
}

#[test]
fn a_part_of_a_suite_is_not_exported_as_a_submission() {
    let rig = Rig::headless_shell().task("a", "{site}/done", json!([])).task("b", "{site}/done", json!([]));
    rig.run("--limit 1").exits(0);
    let export = "export run --format online-mind2web-v2 --out v2";
    rig.exec(export).fails(2, &["1 of its suite's 2 tasks", "--partial"]);
    assert_has(&rig.exec(&format!("{export} --partial")).exits(0).stderr, &["do not submit it"]);
}

#[test]
fn an_import_is_ruled_by_its_task_files_checks_and_knows_what_it_lacks() {
    let rig = Rig::without_browser();
    for (id, answer) in [("right", "32,900원"), ("wrong", "3,290원")] {
        let result =
            json!({"task_id": id, "task": "값은?", "final_result_response": answer, "action_history": [{"click": 3}]});
        rig.write(&format!("in/{id}/result.json"), result.to_string());
        rig.write(&format!("in/{id}/trajectory/0.png"), png(1));
        rig.write(&format!("in/{id}/earlier-try/result.json"), result.to_string());
    }
    let task = |id| {
        json!({
            "id": id, "instruction": "값은?", "start_url": "a.kr", "check": [{"on": "answer", "contains": "32,900"}],
        })
    };
    rig.write_lines("tasks.jsonl", json!(["right", "wrong", "missing"].map(task)));
    rig.exec("import in --tasks tasks.jsonl --out run").exits(0);
    let report = rig.report();
    assert_eq!(
        json!([report["rate"], report["ruled_by"], report["tasks"], report["suite_size"]]),
        json!([0.5, ["check"], 2, 3])
    );

    rig.write_lines("revised.jsonl", json!(["right", "new"].map(task)));
    rig.exec("import in --tasks revised.jsonl --out earlier").exits(0);
    assert_has(&rig.exec("report earlier").stdout, &["1 of 2 tasks and 1 outside the suite"]);
    rig.exec("export earlier --format online-mind2web-v1 --out v1").fails(2, &["1 of its suite's 2 tasks"]);
}

#[test]
fn a_task_with_no_result_stays_in_a_pair_as_a_failure() {
    let rig = Rig::without_browser();
    let judge = Model::replying(|_| "Score: 5.\nStatus: success".to_owned());
    for run in ["whole", "crashed"] {
        for id in ["a", "b"] {
            rig.write(&format!("in-{run}/{id}/trajectory/0.png"), png(1));
            if (run, id) != ("crashed", "b") {
                rig.write(
                    &format!("in-{run}/{id}/result.json"),
                    json!({"task": id, "action_history": ["CLICK"]}).to_string(),
                );
            }
        }
        rig.exec(&format!("import in-{run} --out {run}")).exits(0);
        rig.exec(&format!("judge {run} --method webjudge {}", judge.flags())).exits(0);
    }
    for flags in ["", "--judge webjudge"] {
        let paired = &rig.exec(&format!("report whole crashed --json {flags}")).json()[1]["comparisons"][0]["all"];
        assert_eq!(json!([paired["tasks"], paired["difference"]]), json!([2, -0.5]));
    }
}
