//! Tests files of people's labels, and the figures that the report computes from them.

use serde_json::json;

use crate::rig::*;

/// Each word is one episode's label: 1, 2, or a failure's code.
fn import(rig: &Rig, annotator: &str, words: &str) {
    let row = |(n, word): (usize, &str)| {
        format!("t{n},{annotator},{}\n", if word.starts_with('F') { format!("0,{word}") } else { format!("{word},") })
    };
    let rows = words.split(' ').enumerate().filter(|(_, word)| *word != "-").map(row);
    rig.write("in.csv", format!("task,annotator,outcome,primary\n{}", String::from_iter(rows)));
    rig.exec("import in.csv --into run").exits(0);
}

#[test]
fn agreement_is_by_first_labels_and_the_judge_is_set_against_settled_ones() {
    let rig = Rig::without_browser().imported_run("11110000");
    import(&rig, "A", "1 1 1 F4 F4 F7 1 2");
    import(&rig, "B", "1 1 F7 F4 F7 F7 1 2");
    import(&rig, "B", "- - 1");
    let report = rig.report();
    let people = &report["annotators"];
    let success = &report["annotators"]["agreement"][0];
    // They agreed on 7 of 8, and by chance would on 4.
    assert_eq!(json!([report["rate"], success["episodes"], success["kappa"]]), json!([0.5, 8, 0.75]));
    assert!((success["alpha"].as_f64().unwrap() - (1.0 - 15.0 / 63.0)).abs() < 1e-12);
    assert_eq!(
        json!([people["agreement"][6]["on"], people["agreement"][6]["episodes"], people["disputed"]]),
        json!(["F4", 3, 1])
    );
    assert_eq!(
        people["judge"]["counts"],
        json!({"success": {"pass": 3, "fail": 1}, "failure": {"pass": 1, "fail": 2}, "not_executable": {"fail": 1}})
    );
    assert_eq!(
        json!([people["judge"]["kappa"], people["primary_modes"], people["corrected"]]),
        json!([0.5, {"F4": 1, "F7": 1}, null])
    );
    assert_has(
        &rig.exec("report run").stdout,
        &[
            "Labelled by people (A, B): 8.",
            "Krippendorff's alpha",
            "6 of 8",
            "not made blind: 16",
            "inflate agreement with the judge: 1.",
        ],
    );
}

#[test]
fn only_a_random_sample_corrects_the_rate() {
    let rig = Rig::without_browser().imported_run(&format!("{}{}", "1".repeat(40), "2".repeat(10)));
    import(&rig, "A", &["1", "F0"].repeat(20).join(" "));
    let people = || rig.report()["annotators"].take();
    assert_eq!(json!([people()["corrected"]["rate"], people()["sample"]["false_passes"]]), json!([0.4, 20]));

    // Whatever else is labelled, the sample ends at the first episode that is in dispute.
    import(&rig, "B", &["F0", "-"].repeat(20).join(" "));
    let sample = people()["sample"].take();
    assert!(
        sample["sample"].as_u64() < Some(20)
            && sample["false_passes"] == sample["sample"]
            && people()["corrected"].is_null()
    );
    assert_has(&rig.exec("report run").stdout, &["The sample ends before t"]);
}

#[test]
fn labels_go_out_and_come_back_whole_in_both_formats_and_in_bundles() {
    let rig = Rig::without_browser().imported_run("10");
    rig.exec("export run --format bundle --out csv").exits(0);
    rig.exec("export run --format bundle --out jsonl").exits(0);
    let rows = [
        json!({
            "task": "t0", "annotator": "=가", "outcome": "failure", "primary": "f4", "secondary": ["F8", "F1"],
            "step": 0, "note": "'=1+1, \"둘\"\n셋", "blind": true,
        }),
        json!({"task": "t0", "annotator": "C", "outcome": 2, "adjudicates": true, "note": "-비밀"}),
    ];
    rig.write("in.jsonl", format!("{}\n{}", rows[0], rows[1]));
    rig.exec("import in.jsonl --into run").exits(0);
    assert_has(&rig.exec("import in.jsonl --into run").stderr, &["added: 0. There already: 2."]);
    for format in ["jsonl", "csv"] {
        rig.exec(&format!("export run --format labels --out out.{format}")).exits(0);
        rig.exec(&format!("import out.{format} --into {format}")).exits(0);
        rig.exec(&format!("export {format} --format labels --out {format}.jsonl")).exits(0);
        assert_eq!(rig.read(&format!("{format}.jsonl")), rig.read("out.jsonl"));
    }
    let table = String::from_utf8(rig.read("out.csv")).unwrap();
    assert_has(&table, &["t0,1,'=가,0,F4,F1 F8,0,"]);
    rig.write("edited.csv", table.replace("C,2,", "C,1,"));
    assert_has(&rig.exec("import edited.csv --into run").stderr, &["added: 1. There already: 1."]);
    assert_eq!(rig.report()["annotators"]["outcomes"], json!({"success": 1}));
    rig.write("renamed.csv", table.replace("C,2,", "D,2,"));
    rig.exec("import renamed.csv --into run").fails(2, &["its id for another person"]);

    rig.exec("export run --format bundle --without-content --out shared/run").exits(0);
    assert_eq!(rig.exec("report shared/run --json").json()[0], rig.report());
    assert_lacks(&String::from_utf8_lossy(&rig.read("shared/run/labels.sqlite")), &["비밀"]);
}

#[test]
fn a_faulty_file_imports_nothing_and_says_where() {
    let rig = Rig::without_browser().imported_run("10");
    for (row, cause) in [
        ("t9,A,1,,", "no finished episode of t9"),
        ("t1,A,yes,,", "1, 성공 or O"),
        ("t1,A,0,F9,", "F0 to F8"),
        ("t1,A,1,F1,", "only a failure"),
        ("t1,,1,,", "annotator is missing"),
        ("t1,A,1,,2020-01-01T00:00:00Z", "another run"),
    ] {
        rig.write("in.csv", format!("task,annotator,outcome,primary,run\nt0,A,1,,\n{row}\n"));
        rig.exec("import in.csv --into run").fails(2, &["line 3", cause]);
    }
    rig.write("in.csv", "task,annotator,outcome,made\nt0,A,1,2999-01-01T00:00:00Z\n");
    rig.exec("import in.csv --into run").fails(2, &["in the future"]);
    assert!(rig.report()["annotators"].is_null());
}

#[test]
fn an_old_sheet_undoes_no_correction() {
    let rig = Rig::without_browser().imported_run("10");
    import(&rig, "A", "F1");
    import(&rig, "A", "1");
    rig.write("old.csv", "task,annotator,outcome,primary\nt0,A,0,F1\nt1,A,1,\n");
    let output = rig.exec("import old.csv --into run").exits(0);
    assert_has(
        &(output.stdout + &output.stderr),
        &["added: 1.", "line 2: t0, A: left out", "a later label stands: 1."],
    );
    assert_eq!(rig.report()["annotators"]["outcomes"], json!({"success": 2}));
}

#[test]
fn an_episode_that_was_deleted_and_done_again_has_none_of_its_labels() {
    let rig = Rig::without_browser().question("t0", json!([]));
    rig.run("--mode search-only").exits(0);
    import(&rig, "A", "1");
    assert_eq!(rig.report()["annotators"]["labelled"], 1);
    std::fs::remove_dir_all(rig.out().join("episodes/t0")).unwrap();
    rig.run("--mode search-only").exits(0);
    assert_eq!(json!([rig.report()["episodes"], rig.report()["annotators"]]), json!([1, null]));
}

#[test]
fn there_is_no_corrected_rate_while_a_skipped_episode_ends_the_sample() {
    let rig = Rig::without_browser().imported_run(&"1".repeat(30));
    let label = |task: &str| {
        rig.write("in.csv", format!("task,annotator,outcome\n{task},A,1\n"));
        rig.exec("import in.csv --into run").exits(0);
    };
    let people = || rig.report()["annotators"].take();
    let next = || people()["sample_ends_at"].as_str().unwrap_or("t0").to_owned();
    let mut done = Vec::new();
    while people()["sample"]["sample"].as_u64() < Some(20) {
        let task = next();
        label(&task);
        done.push(task);
    }
    assert_eq!(people()["corrected"]["rate"], 1.0);

    let skipped = next();
    for task in numbered("t", 30) {
        if task != skipped && !done.contains(&task) {
            label(&task);
        }
    }
    assert_eq!(json!([people()["corrected"], people()["sample_is_biased"]]), json!([null, true]));
    label(&skipped);
    assert_eq!(json!([people()["corrected"]["rate"], people()["sample"]["sample"]]), json!([1.0, 30]));
}

#[test]
fn an_id_with_leading_zeros_comes_back_from_a_spreadsheet() {
    let rig = Rig::without_browser().question("007", json!(["Exact Answer: 낙산사"]));
    rig.play("--mode search-only");
    for (annotator, saved) in [("model.A", "7"), ("model.B", "'007")] {
        rig.write("saved.csv", format!("task,annotator,outcome\n{saved},{annotator},1\n"));
        rig.exec("import saved.csv --into run").exits(0);
    }
    rig.exec("export run --format labels --out labels.csv").exits(0);
    assert_eq!(String::from_utf8(rig.read("labels.csv")).unwrap().matches("'007,").count(), 2);
}
