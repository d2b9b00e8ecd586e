//! Tests that input which is far too large is refused before it fills the memory, and that large input from real use is
//! read.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::*;

/// Runs the command with at most 600 MB of memory, where the system enforces that.
fn run_with_memory_limit(command: &Command) -> CommandOutput {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 600000; exec "$0" "$@""#]).arg(command.get_program()).args(command.get_args());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TOKIO_WORKER_THREADS", "2");
    CommandOutput::of(shell.current_dir(command.get_current_dir().unwrap()))
}

#[test]
fn a_file_that_is_too_large_is_refused() {
    let rig = Rig::without_browser();
    run_with_memory_limit(&rig.gilnun("tasks /dev/zero")).fails(2, &["over the limit of 32 MB"]);
    for command in ["tasks --config /dev/zero", "run practice --model reference --prices /dev/zero"] {
        run_with_memory_limit(&rig.gilnun(command)).fails(2, &["over the limit of 4 MB"]);
    }
    for (name, content, limit) in [
        ("rows.csv", format!("task_id,instruction,start_url\n{}", "a,b,c\n".repeat(100_001)), "100000 records"),
        ("rows.json", format!("[{}{{}}]", "{},".repeat(900_000)), "100000 records"),
        ("one.json", format!(r#"[{{"task_id": "a", "checklist": [{}0]}}]"#, "0,".repeat(3_000_000)), "2000000 values"),
    ] {
        rig.write(name, content);
        run_with_memory_limit(&rig.gilnun(&format!("tasks {name}"))).fails(2, &[name, limit]);
    }
}

/// Makes a file of zeros that takes no room on the disk.
fn write_sparse(rig: &Rig, name: &str, megabytes: u64) {
    rig.write(name, "");
    File::create(rig.folder.path().join(name)).unwrap().set_len(megabytes << 20).unwrap();
}

fn make_pipe(rig: &Rig, name: &str) {
    assert!(Command::new("mkfifo").arg(rig.folder.path().join(name)).status().unwrap().success());
}

#[test]
fn a_pipe_is_read_only_if_a_program_writes_to_it() {
    let rig = Rig::without_browser();
    make_pipe(&rig, "pipe.zip");
    for command in ["tasks pipe.zip", "tasks --config pipe.zip", "import pipe.zip --out run"] {
        rig.exec(command).fails(2, &["pipe.zip", "a pipe"]);
    }
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut command = rig.gilnun("tasks /dev/stdin --json");
    let child = command.stdin(reader).stdout(Stdio::piped()).spawn().unwrap();
    writer.write_all("problem,answer\n어느 절?,낙산사\n".as_bytes()).unwrap();
    drop(writer);
    assert_has(&String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), &["낙산사"]);
}

#[test]
fn a_template_that_is_too_large_or_does_too_much_is_refused() {
    let rig = Rig::without_browser().question("q", json!([]));
    for (template, limit) in [
        ("x".repeat(2 << 20).as_str(), "limit of 1 MB"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "units of work"),
        (
            "{% set n = namespace(s='x') %}{% for a in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "units of work",
        ),
        ("{{ 'x' * 40000000 }}", "limit of 32 MB"),
    ] {
        rig.write("prompts/search-only-system.md", template);
        let refused = run_with_memory_limit(&rig.run_command("--mode search-only --prompts prompts"));
        refused.fails(2, &["search-only-system.md", limit]);
    }
}

#[test]
fn search_pages_that_are_too_large_are_refused() {
    let rig = Rig::without_browser();
    rig.write("q.csv", "problem,answer\n어느 절?,낙산사\n");
    write_sparse(&rig, "one/dump.txt", 33);
    for number in 0..17 {
        write_sparse(&rig, &format!("all/{number}.txt"), 31);
    }
    rig.write("frames/a.html", "<iframe src=a.html></iframe>".repeat(20));
    rig.write("deep/a.html", "<span>".repeat(6000));
    for (folder, cause) in [
        ("one", "dump.txt: it is over the limit of 32 MB"),
        ("all", "512 MB of text"),
        ("frames", "a.html: it is over the limit of 200 frames"),
        ("deep", "5000 deep"),
    ] {
        let command = format!("run q.csv --model reference --mode search-only --search-pages {folder}");
        run_with_memory_limit(&rig.gilnun(&command)).fails(2, &[cause, "--search-pages"]);
    }
}

#[test]
fn flags_that_ask_for_too_much_are_refused() {
    let rig = Rig::without_browser();
    rig.write("q.csv", format!("problem,answer\n{}", String::from_iter((0..1001).map(|n| format!("q{n},a\n")))));
    rig.write("extra.toml", format!("[run]\nextra = '{}'", json!({"stop": "x".repeat(1 << 20)})));
    for (flags, cause) in [
        ("--repeat 1000", "1001000 episodes are over the limit"),
        ("--jobs 10001", "--jobs must be from 1 to 10000"),
        ("--config extra.toml", "--extra goes into every request"),
    ] {
        rig.exec(&format!("run q.csv --model compat/m {flags}")).fails(2, &[cause]);
    }
}

#[test]
fn a_picture_with_too_many_pixels_loses_only_its_item() {
    let rig = Rig::without_browser();
    let mut huge = png(0);
    // A PNG states its width and its height here.
    huge[16..24].copy_from_slice(&[20_000_u32.to_be_bytes(); 2].concat());
    rig.write("huge.png", huge);
    rig.write("small.png", png(0));
    let item =
        |id| json!({"id": id, "image": format!("{id}.png"), "question": "?", "A": "가", "B": "나", "answer": "A"});
    rig.write_lines("items.jsonl", json!([item("huge"), item("small")]));
    rig.exec("run items.jsonl --model reference --out run").exits(0);
    assert_has(&rig.trace("huge").episode["message"].to_string(), &["20000 by 20000 pixels", "make it smaller"]);
    assert_eq!(rig.trace("small").episode["status"], "answered");
}

#[test]
fn empty_rows_and_columns_count_towards_no_limit() {
    let rig = Rig::without_browser();
    let rows = ["task_id,instruction,start_url".to_owned()].into_iter();
    let rows = Vec::from_iter(rows.chain((0..130).map(|n| format!("t{n},찾아 줘,a.test"))));
    let listed = |table: String| {
        rig.write("tasks.csv", table);
        run_with_memory_limit(&rig.gilnun("tasks tasks.csv --json")).json()
    };
    let clean = listed(rows.join("\n"));
    assert_eq!(listed(",,\r\n".repeat(60) + &rows.join("\r\n") + &"\r\n,,".repeat(110_000)), clean);
    assert_eq!(listed(String::from_iter(rows.iter().map(|row| row.clone() + &",".repeat(16_381) + "\n"))), clean);
}

#[test]
fn a_workbooks_formatted_cells_and_a_far_away_one_change_no_label() {
    let rig = Rig::without_browser().imported_run("1");
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row_matrix(0, 0, [["task", "annotator", "note", "outcome"], ["t0", "김", "", "0"]]).unwrap();
    let bold = rust_xlsxwriter::Format::new().set_bold();
    for (row, column) in (2..9000).map(|row| (row, 1)).chain((4..16_384).map(|column| (1, column))).chain([(1, 2)]) {
        sheet.write_blank(row, column, &bold).unwrap();
    }
    sheet.write(1_048_575, 16_383, " ").unwrap();
    rig.write("labels.xlsx", workbook.save_to_buffer().unwrap());
    let imported = run_with_memory_limit(&rig.gilnun("import labels.xlsx --into run")).exits(0);
    assert_eq!(imported.stdout.trim(), "sheet \"Sheet1\", row 2: t0, 김: new: failure");
}

#[test]
fn a_table_of_items_may_be_larger_than_a_file_of_tasks() {
    let rig = Rig::without_browser();
    let row = |n| format!("{n}\t\"첫 줄\r\n둘째 줄\"\t가\t나\tA\ta.png\t{}\r\n", "x".repeat(1 << 20));
    let header = "\u{feff}index\tquestion\tA\tB\tanswer\timage\tsource\r\n".to_owned();
    rig.write("items.tsv", header + &String::from_iter((0..33).map(row)));
    let items = rig.exec("tasks items.tsv --json").json();
    assert_eq!(items[32]["id"], "32");
    assert_has(items[32]["instruction"].as_str().unwrap(), &["첫 줄\n둘째 줄"]);
}

#[test]
fn the_steps_of_a_long_task_share_their_history() {
    let rig = Rig::without_browser();
    rig.write("a.png", png(0));
    let steps = |count: usize| {
        let step = |n| format!("t,여기,a.png,CLICK,\"1,1,2,2\",{n} {}\n", "x".repeat(60));
        let header = "task_id,instruction,image,operation,bbox,action_repr\n".to_owned();
        rig.write("steps.csv", header + &String::from_iter((0..count).map(step)));
        run_with_memory_limit(&rig.gilnun("tasks steps.csv --bbox xyxy --only t-4999 --json"))
    };
    let history = steps(5000).json()[0]["exhibit"]["before"].take();
    assert_eq!(history.as_array().unwrap().len(), 4999);
    assert_has(history[4998].as_str().unwrap(), &["4998 x"]);
    steps(10_001).fails(2, &["the task t is over the limit of 10000 steps"]);
}

#[test]
fn a_zip_that_grows_too_much_is_refused_and_leaves_nothing() {
    let rig = Rig::without_browser();
    let mut zip = zip::ZipWriter::new(File::create(rig.folder.path().join("large.zip")).unwrap());
    zip.start_file("0", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&vec![0; 4 << 20]).unwrap();
    for n in 1..1000 {
        zip.shallow_copy_file("0", &n.to_string()).unwrap();
    }
    zip.finish().unwrap();
    run_with_memory_limit(&rig.gilnun("import large.zip --out run")).fails(2, &["over the limit of 256 MB"]);
    assert_eq!(files_under(rig.folder.path()).len(), 1);
}

#[test]
fn a_reply_that_is_too_large_loses_its_episode_and_one_with_too_many_actions_its_step() {
    let rig = Rig::without_browser().question("large", json!([])).question("many", json!([vec!["절"; 101]]));
    rig.model.intercept(|call| {
        (call.task == "large").then(|| Page::bytes("application/json", vec![b' '; 17 << 20]).never_ending())
    });
    run_with_memory_limit(&rig.run_command("--mode search-only --max-steps 2")).exits(0);
    assert_has(&rig.trace("large").episode["message"].to_string(), &["over the limit of 16 MB"]);
    assert_has(rig.trace("many").errors()[0], &["over 100 actions"]);
}

#[test]
fn a_pages_text_is_cut_before_it_leaves_the_browser() {
    let page = "<script>document.write(`<pre>${('가'.repeat(99) + '\\n').repeat(30000)}`)</script>";
    let rig = Rig::chromium().one_task(page, json!([{"action": "read", "page": 170}]));
    let read = rig.solve().result(0)["read"].clone();
    assert_eq!(read["pages"], 170);
    assert_has(read["text"].as_str().unwrap(), &["over the limit of 1,000,000 characters"]);
}
