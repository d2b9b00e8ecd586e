//! Tests a suite that is split among machines, and its shards read as one run.

use serde_json::{Value, json};

use crate::rig::*;

fn figures(report: &Value) -> Value {
    json!([
        report["planned"],
        report["episodes"],
        report["successes"],
        report["usage"],
        report["spending"]["calls"],
        report["interval"]
    ])
}

#[test]
fn the_shards_together_are_the_whole_run() {
    let rig = Rig::without_browser();
    let other = Model::start();
    let run = |model: &Model, flags: &str| {
        rig.exec(&format!("run practice-questions --mode search-only --limit 7 {} {flags}", model.flags()))
    };
    run(&rig.model, "--out whole").exits(0);
    let folder = "traces/practice-questions-stand-in-search-only";
    let report = |runs: &str| rig.exec(&format!("report {runs} --json")).json();
    assert_has(&run(&rig.model, "--shard 1/3").exits(0).stdout, &["only part of a run: of 3 shards it has 1"]);
    run(&other, "--shard 3/3").exits(0);
    assert_has(&report(folder)[0]["warnings"].to_string(), &["it has 1, 3"]);
    run(&rig.model, "--shard 2/3").exits(0);
    for runs in
        [folder.to_owned(), "traces".to_owned(), [3, 1, 2].map(|n| format!("{folder}/shard-{n}-of-3")).join(" ")]
    {
        let [joined] = <[Value; 1]>::try_from(report(&runs).as_array().unwrap().clone()).unwrap();
        assert_eq!((figures(&joined), &joined["warnings"]), (figures(&report("whole")[0]), &json!([])));
        assert_eq!(joined["name"], folder[7..]);
    }

    let grader = Model::replying(|_| json!({"final_answer": "", "reasoning": "", "correct": true}).to_string());
    rig.exec(&format!("judge {folder} {}", grader.flags())).exits(0);
    let tasks = rig.exec("tasks practice-questions --limit 6 --json").json();
    let label = |task: &Value| json!({"task": task["id"], "annotator": "A", "outcome": 1});
    rig.write_lines("labels.jsonl", tasks.as_array().unwrap().iter().map(label).collect());
    rig.exec(&format!("import labels.jsonl --into {folder}")).exits(0);
    assert_eq!(report(&format!("{folder}/shard-2-of-3"))[0]["annotators"]["labelled"], 2);
    rig.exec(&format!("export {folder} --format bundle --out shared")).exits(0);
    assert_eq!(report("shared")[0]["annotators"], report(folder)[0]["annotators"]);
    assert_eq!(figures(&report("shared")[0]), figures(&report(folder)[0]));
    assert_eq!(json!([report("shared")[0]["successes"], report("shared")[0]["spending"]["calls"]]), json!([7, 14]));
}

#[test]
fn shards_of_different_runs_are_never_joined_or_mixed() {
    let rig = Rig::without_browser().questions(["a", "b"], json!([]));
    let shard = |flags: &str| rig.run(&format!("--mode search-only --shard {flags}"));
    for flags in ["1/2 --out one", "2/2 --out two", "2/2 --out other --max-steps 9", "3/3 --out empty"] {
        shard(flags).exits(0);
    }
    shard("2/2 --out one").fails(2, &["each shard needs a folder"]);
    shard("0/2").fails(2, &["counted from 1"]);
    let episodes = |runs: &str| {
        Value::from_iter(
            rig.exec(&format!("report {runs} --json"))
                .json()
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["episodes"].clone()),
        )
    };
    assert_eq!(
        ["one two", "one other", "one one two empty"].map(episodes),
        [json!([2]), json!([1, 1]), json!([2, 1, 0])]
    );
}

#[test]
fn a_run_that_lacks_a_shard_takes_none_of_its_twins() {
    let rig = Rig::without_browser().questions(["a", "b"], json!([]));
    let shard = |whole: &str, n: u32, flags: &str| {
        rig.run(&format!("--mode search-only --shard {n}/2 --out all/{whole}/shard-{n}-of-2 {flags}"))
    };
    for (whole, n, flags) in [("base", 2, ""), ("tuned", 1, ""), ("tuned", 2, "--repeat 2")] {
        shard(whole, n, flags).exits(0);
    }
    let report = rig.exec("report all --json").json();
    assert_eq!(json!([report[0]["episodes"], report[1]["episodes"]]), json!([1, 3]));
    assert_eq!(report[1]["tasks"], 2);
    let apart = rig.exec("report all/base/shard-2-of-2 all/tuned/shard-1-of-2 --json").json();
    assert_eq!(json!([apart[0]["name"], apart[1]["name"]]), json!(["base", "tuned"]));
    assert_eq!(Review::start(&rig, "all").ids("lead.A", "").len(), 4);

    rig.run("--mode search-only --out all/trial").exits(0);
    shard("trial", 1, "").fails(2, &["a run without shards"]);
}
