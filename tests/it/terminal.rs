//! Tests that no text from outside can send a command to the terminal.

use serde_json::json;

use crate::rig::*;

/// It has no space, so that it can be one argument.
const HOSTILE: &str = "악\x1b[2J\x1b]0;t\x07\u{9b}31m\u{9d}\x7f\x08\u{202e}\u{2066}성";

#[track_caller]
fn assert_harmless(output: &CommandOutput) {
    let text = format!("{}{}", output.stdout, output.stderr).replace("\r\n", "\n");
    let acts = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{2066}');
    assert!(text.contains('악') && !text.contains(acts), "{text:?}");
}

#[test]
fn a_hostile_text_is_harmless_in_the_output_of_every_command_and_json_keeps_it() {
    let text = format!("{HOSTILE}\r끝");
    let rig = Rig::without_browser()
        .question("a", json!([["절"], format!("Exact Answer: {HOSTILE}")]))
        .with_field("category", json!(text))
        .question("b", json!([]));
    let error = json!({"error": {"message": text}});
    let refuse = move || Some(Page::json(error.clone()).status(400));
    let refuse_b = refuse.clone();
    rig.model.intercept(move |call| if call.task == "b" { refuse_b() } else { None });
    let broken = Model::start();
    broken.intercept(move |_| refuse());

    assert_harmless(&rig.run(&format!("--mode search-only --out {HOSTILE}")));
    assert_harmless(&rig.run(&format!("--mode search-only --out {HOSTILE} --retry --log-format json")));
    rig.write(&format!("{HOSTILE}/episodes/b/episode.json"), "");
    rig.write_lines("labels.jsonl", json!([{"task": "a", "annotator": "kim", "outcome": 0, text.clone(): text}]));
    rig.write("rulings.json", json!([{"task_id": text, "confirmed_task": text, "a_human_label": text}]).to_string());
    let reports = ["terminal", "markdown", "latex", "csv", "html"];
    let reports = reports.map(|format| format!("report {HOSTILE} --episodes --format {format}"));
    let others = [
        "tasks tasks.json".to_owned(),
        format!("report {HOSTILE} --format csv --episodes --out /dev/stdout"),
        format!("judge {HOSTILE} {}", broken.flags()),
        format!("replay {HOSTILE} --only {HOSTILE}"),
        format!("export {HOSTILE} --format atif --out {HOSTILE}.zip --log-format json"),
        format!("import labels.jsonl --into {HOSTILE}"),
        "import rulings.json --out imported".to_owned(),
        format!("doctor {}", broken.flags()),
        format!("synth {HOSTILE} --target compat/org/target {}", broken.flags()),
        format!("tasks --limit {HOSTILE}"),
    ];
    for command in reports.iter().chain(&others) {
        println!("{command:?}");
        assert_harmless(&rig.exec(command));
    }

    let [tasks, report] = ["tasks tasks.json --json", &format!("report {HOSTILE} --json")].map(|line| rig.exec(line));
    assert_harmless(&tasks);
    assert_harmless(&report);
    assert_eq!(report.json()[0]["name"], HOSTILE);
}
