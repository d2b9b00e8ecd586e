//! Tests the report's figures over several runs and repeats, and its formats.

use serde_json::{Value, json};

use crate::rig::*;

const HOSTILE: &str = "=1+1 <script>fetch('{outside}/x')</script> a|b_c% \\input{x} 한글";

/// Imports a run for each agent into `runs/`. A character is a task's label, and each two tasks share a site.
fn labelled(agents: &[(&str, &str)]) -> Rig {
    let rig = Rig::headless_shell();
    let count = agents[0].1.len();
    let row = |n: usize| {
        let mut row = json!({
            "task_id": format!("t{n}"), "confirmed_task": "과제", "website": format!("site{}.kr", n / 2),
            "type": [rig.expand(HOSTILE)],
        });
        for (agent, labels) in agents {
            row[format!("{agent}_human_label")] = json!(labels[n..=n]);
        }
        row
    };
    rig.write("labels.json", Value::from_iter((0..count).map(row)).to_string());
    rig.exec("import labels.json --tasks labels.json --out runs").exits(0);
    rig
}

#[test]
fn human_labels_give_both_denominators_and_paired_differences() {
    let rig = labelled(&[("A", "1111111120"), ("B", "0000001011"), ("C_3.5", "2000000 11")]);
    let report = rig.exec("report runs --json").json();
    let a = &report[0];
    let b = &report[1];
    let c = &report[2];
    assert_eq!(
        json!([a["rate"], a["runnable"]["episodes"], a["ruled_by"], c["name"], c["unjudged"]]),
        json!([0.8, 9, ["people"], "C_3.5", 1])
    );
    assert!(a["clustered_interval"][0].as_f64() < a["interval"][0].as_f64());
    let figures =
        |paired: &Value| json!([paired["tasks"], paired["only_this"], paired["only_other"], paired["unjudged"]]);
    let against_a = &b["comparisons"][0];
    assert_eq!(
        [figures(&against_a["all"]), figures(&against_a["runnable"])],
        [json!([10, 2, 7, 0]), json!([8, 1, 6, 0])]
    );
    assert_eq!(json!([against_a["against"], against_a["all"]["difference"]]), json!(["A", -0.5]));
    // The sites' sums are -2, -2, -2, -1 and 2. Of the 32 ways to give them signs, 12 are as far from zero.
    assert_eq!(json!([against_a["all"]["clusters"], against_a["all"]["p"]]), json!([5, 12.0 / 32.0]));
    assert!(against_a["all"]["p_holm"].as_f64() > against_a["all"]["p"].as_f64());
    assert_eq!((figures(&c["comparisons"][1]["all"]), &b["warnings"]), (json!([9, 0, 1, 1]), &json!([])));
    assert!(c["comparisons"][1]["all"]["p"].is_null() && against_a["all"]["rates"] == json!([0.3, 0.8]));
    assert_has(
        &rig.exec("report runs").stdout,
        &["OSU NLP Group", "tasks that all could run", "-50.0", "Clustered by site"],
    );

    rig.write("bad.json", r#"[{"task_id": "t", "confirmed_task": "가", "A_human_label": "yes"}]"#);
    rig.exec("import bad.json --out bad").fails(2, &["A's label for t is yes"]);
}

#[test]
fn repeats_give_pass_at_k_and_unlike_runs_a_warning() {
    let rig = Rig::without_browser().question("sometimes", json!([])).question("never", json!([]));
    let mut tries = 0;
    rig.model.intercept(move |call| {
        tries += usize::from(call.task == "sometimes");
        Some(Model::completion(
            if call.task == "sometimes" && tries == 2 { "Exact Answer: 낙산사" } else { "" },
            "stop",
        ))
    });
    assert_has(&rig.run("--mode search-only --repeat 3").exits(0).stdout, &["pass@k", "over 2 tasks"]);
    let report = rig.report();
    let any = report["pass_at_k"].as_array().unwrap().iter().map(|at| (at["any"].as_f64().unwrap() * 6.0).round());
    assert_eq!((Vec::from_iter(any), report["pass_at_k"][1]["all"].as_f64()), (vec![1.0, 2.0, 3.0], Some(0.0)));

    rig.write("prompts/search-only-tool.md", "찾는다");
    rig.run("--mode search-only --out other --only never --search-budget 3 --prompts prompts").exits(0);
    let printed = rig.exec("report run other").exits(0).stdout;
    assert_has(
        &printed,
        &["they have 1 and 2, and share 1", "prompts differ", "settings differ from those of run: --search-budget."],
    );
}

#[test]
fn a_hostile_name_stays_text_in_every_format() {
    let rig = labelled(&[("A", "1101"), ("B", "0100")]);
    let written = |name: &str, flags: &str| {
        rig.exec(&format!("report runs --out {name} {flags}")).exits(0);
        String::from_utf8(rig.read(name)).unwrap()
    };
    assert_has(&written("r.md", ""), &[r"type =1+1 \<script\>", "| --: |"]);
    assert_has(&written("r.tex", ""), &[r"\toprule", r"75.0\%", r"$<$script$>$"]);
    for (flags, column, rows) in [("", "group", 8), ("--episodes", "types", 8)] {
        let text = written("r.csv", flags);
        let mut table = csv::Reader::from_reader(text.strip_prefix('\u{feff}').unwrap().as_bytes());
        let at = table.headers().unwrap().iter().position(|name| name == column).unwrap();
        let cells = Vec::from_iter(table.records().map(|row| row.unwrap()[at].to_owned()));
        assert!(cells.len() == rows && cells.contains(&format!("'{}", rig.expand(HOSTILE))), "{text}");
    }

    let page = Page::bytes("text/html", written("r.html", "--episodes"));
    let rig = rig.page("/", page).task("t", "{site}/", json!([act("read")]));
    let trace = rig.solve_with("--allow-host 127.0.0.1");
    assert_has(
        trace.result(0)["read"]["text"].as_str().unwrap(),
        &["The runs compared", "Success by site", "<script>"],
    );
    assert_eq!((rig.site.requests().len(), rig.outside.requests().len()), (1, 0));
}
