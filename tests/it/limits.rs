//! Tests that input which is far too large is refused before it fills the memory.

use std::io::Write;
use std::process::Command;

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
    for command in ["tasks /dev/zero", "tasks --config /dev/zero", "run practice --model reference --prices /dev/zero"]
    {
        run_with_memory_limit(&rig.gilnun(command)).fails(2, &["over the limit of 32 MB"]);
    }
    for (name, content, limit) in [
        ("rows.csv", format!("task_id,instruction,start_url\n{}", "a,b,c\n".repeat(600_000)), "100000 records"),
        ("rows.json", format!("[{}{{}}]", "{},".repeat(900_000)), "100000 records"),
        ("one.json", format!(r#"[{{"task_id": "a", "checklist": [{}0]}}]"#, "0,".repeat(3_000_000)), "2000000 values"),
    ] {
        rig.write(name, content);
        run_with_memory_limit(&rig.gilnun(&format!("tasks {name}"))).fails(2, &[name, limit]);
    }
}

#[test]
fn a_zip_that_grows_too_much_is_refused_and_leaves_nothing() {
    let rig = Rig::without_browser();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(rig.folder.path().join("large.zip")).unwrap());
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
