//! Tests labels that go through a spreadsheet program, and sheets that people fill in themselves.

use serde_json::{Value, json};

use crate::rig::*;

fn import(rig: &Rig, table: &str) -> CommandOutput {
    rig.write("in.csv", table);
    rig.exec("import in.csv --into run").exits(0)
}

fn exported(rig: &Rig, name: &str) -> String {
    _ = std::fs::remove_file(rig.folder.path().join(name));
    rig.exec(&format!("export run --format labels --out {name}")).exits(0);
    String::from_utf8(rig.read(name)).unwrap()
}

/// Returns each label that the run has, the oldest first.
fn history(rig: &Rig) -> Vec<String> {
    let describe = |line: &str| {
        let label: Value = serde_json::from_str(line).unwrap();
        let fields = ["task", "annotator", "outcome", "primary", "note"].map(|field| &label[field]);
        let texts = fields.iter().filter(|field| !field.is_null()).map(|field| field.to_string().replace('"', ""));
        Vec::from_iter(texts).join(" ").trim().to_owned()
    };
    exported(rig, "history.jsonl").lines().map(describe).collect()
}

/// Returns the table as Korean Excel saves CSV: in CP949, with its own forms of dates and of true and false.
fn saved_by_excel(table: &str) -> Vec<u8> {
    let time = regex::Regex::new(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[\d:.]*Z").unwrap();
    let table = time.replace_all(table.trim_start_matches('\u{feff}'), "$1 $2").replace("false", "FALSE");
    encoding_rs::EUC_KR.encode(&table.replace('—', "?").replace(",3-4,", ",03월 04일,")).0.into_owned()
}

#[test]
fn what_a_spreadsheet_changed_is_no_change_and_undoes_no_correction() {
    let rig = Rig::without_browser().imported_run("111");
    import(&rig, "task,annotator,outcome,primary,note\nt0,A,0,F1,느림 — 실패\nt1,A,0,F2,3-4\nt2,A,1,,\n");
    let old = exported(&rig, "old.csv");
    import(&rig, "task,annotator,outcome,adjudicates\nt0,A,1,\nt1,C,1,true\n");
    let before = history(&rig);

    rig.write("saved.csv", saved_by_excel(&old));
    assert_has(&rig.exec("import saved.csv --into run").exits(0).stderr, &["added: 0."]);
    assert_eq!(history(&rig), before);

    rig.write("saved.csv", saved_by_excel(&old.replace("t2,1,A,1,", "t2,1,A,2,")));
    assert_has(&rig.exec("import saved.csv --into run").exits(0).stdout, &["t2, A: changed", "t0, A: left out"]);
    assert_eq!(history(&rig), [before, vec!["t2 A 2".to_owned()]].concat());
    assert_eq!(rig.report()["annotators"]["outcomes"], json!({"success": 2, "not_executable": 1}));
}

#[test]
fn a_label_that_is_changed_back_is_kept() {
    let rig = Rig::without_browser().imported_run("1");
    import(&rig, "task,annotator,outcome\nt0,A,1\n");
    for (from, to) in [("t0,1,A,1,", "t0,1,A,0,"), ("t0,1,A,0,", "t0,1,A,1,")] {
        import(&rig, &exported(&rig, "out.csv").replace(from, to));
    }
    assert_eq!(history(&rig), ["t0 A 1", "t0 A 0", "t0 A 1"]);
}

#[test]
fn imports_at_once_add_each_label_once() {
    let rig = Rig::without_browser().imported_run(&"1".repeat(200));
    rig.write(
        "in.csv",
        format!("task,annotator,outcome\n{}", String::from_iter((0..200).map(|n| format!("t{n},A,1\n")))),
    );
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| rig.exec("import in.csv --into run").exits(0));
        }
    });
    assert_eq!(history(&rig).len(), 200);
}

#[test]
fn a_korean_sheet_is_read_with_its_title_its_words_and_its_unfilled_rows() {
    let rig = Rig::without_browser().imported_run("11111");
    let table = "1차 검수,,,,,\n과제 ID,평가자,결과(O/X),실패 유형,작성일,비고\nt0,가,O,-,2025. 3. 4.,\nt1,가,실패,f4,2025-03-04 오후 3:05,느림\n\
        t2,가, 성공 ,,,\nt3,가,,,,나중에\nt4,가,,,,\n,,,,,\n";
    let output = import(&rig, table);
    assert_has(&output.stdout, &["line 6: left out, since it has no outcome yet"]);
    assert_has(&output.stderr, &["added: 3.", "not filled in yet: 2.", "new to the run: 가."]);
    assert_eq!(history(&rig), ["t0 가 1", "t1 가 0 F4 느림", "t2 가 1"]);
}

#[test]
fn a_column_that_is_not_understood_is_named_and_a_dry_run_stores_nothing() {
    let rig = Rig::without_browser().imported_run("1");
    rig.write("in.csv", "task,annotator,outcome,확신도\nt0,A,1,높음\n");
    rig.exec("import in.csv --into run").fails(2, &["\"확신도\"", "--ignore-column"]);
    let output = rig.exec("import in.csv --into run --ignore-column 확신도 --dry-run").exits(0);
    assert_has(&(output.stdout + &output.stderr), &["line 2: t0, A: new", "would be added: 1.", "new to the run: A."]);
    assert!(!rig.out().join("labels.sqlite").exists());
}

#[test]
fn a_workbook_comes_back_whole() {
    let rig = Rig::without_browser().imported_run("11");
    rig.exec("export run --format bundle --out copy").exits(0);
    import(&rig, "task,annotator,outcome,primary,note\nt0,007,0,F1,3-4\nt1,=가,1,,\"첫째 — 😀\n_x000D_\"\n");
    rig.exec("export run --format labels --out out.xlsx").exits(0);
    assert_has(&rig.exec("import out.xlsx --into run").exits(0).stderr, &["added: 0. There already: 2."]);
    rig.exec("import out.xlsx --into copy").exits(0);
    rig.exec("export copy --format labels --out copy.jsonl").exits(0);
    assert_eq!(rig.read("copy.jsonl"), exported(&rig, "own.jsonl").into_bytes());
}

#[test]
fn a_field_that_an_old_sheet_left_as_it_was_undoes_no_correction() {
    let rig = Rig::without_browser().imported_run("1");
    import(&rig, "task,annotator,outcome,primary\nt0,A,0,F1\n");
    let sent = exported(&rig, "sent.csv");
    for primary in ["F2", "F3"] {
        assert_has(&import(&rig, &sent.replace(",F1,", &format!(",{primary},"))).stdout, &["changed"]);
    }
    import(&rig, &sent.replace("A,0,F1,", "A,1,,"));
    assert_has(&import(&rig, &sent.replace(",F1,", ",F4,")).stdout, &["left out"]);
    assert_eq!(history(&rig), ["t0 A 0 F1", "t0 A 0 F2", "t0 A 0 F3", "t0 A 1"]);
}

#[test]
fn a_sort_changes_nothing_and_loses_no_row() {
    let rig = Rig::without_browser().imported_run("11");
    rig.exec("export run --format bundle --out copy").exits(0);
    let rows = ["task,annotator,outcome", "t0,A,1", "t0,A,0", "t0,A,1", "t0,A,2", "t1,A,1"];
    import(&rig, &rows.join("\n"));
    let reversed = Vec::from_iter(rows.into_iter().rev()).join("\n");
    assert_has(&import(&rig, &reversed).stderr, &["added: 0. There already: 5."]);

    let table = exported(&rig, "out.csv");
    rig.write("sorted.csv", Vec::from_iter(table.trim_start_matches('\u{feff}').lines().rev()).join("\n"));
    rig.exec("import sorted.csv --into copy").exits(0);
    let outcomes = &rig.exec("report copy --json").json()[0]["annotators"]["outcomes"];
    assert_eq!(outcomes, &json!({"success": 1, "not_executable": 1}));
}
