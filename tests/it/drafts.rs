//! Tests that an interrupted command leaves no draft behind, and that no command removes another's.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::rig::*;

fn names_in_out(rig: &Rig) -> Vec<String> {
    let entries = std::fs::read_dir(rig.folder.path().join("out")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Starts an import of a pipe that stays empty, so it waits with its draft until it gets a signal.
fn start_waiting_import(rig: &Rig) -> ChildGuard {
    let earlier = names_in_out(rig);
    let import = ChildGuard::new(rig.gilnun("import /dev/stdin --out out/waiting").stdin(Stdio::piped()));
    let is_new_draft =
        |name: &String| !earlier.contains(name) && rig.folder.path().join(format!("out/{name}/draft")).exists();
    wait_until("it has a draft", || names_in_out(rig).iter().any(is_new_draft));
    import
}

#[test]
fn a_signal_removes_the_draft_at_once_and_the_next_command_removes_what_a_kill_left() {
    let rig = Rig::without_browser();
    rig.write("out/.gilnun-draft-notes", "a user's file");
    rig.write("rulings.json", json!([{"task_id": "t", "confirmed_task": "과제", "a_human_label": "1"}]).to_string());
    for sent in [Signal::INT, Signal::TERM] {
        let mut import = start_waiting_import(&rig);
        // `wait` would close the pipe, and so end the import in another way.
        let _open_pipe = import.0.stdin.take();
        signal(import.0.id() as i32, sent);
        assert_eq!(import.0.wait().unwrap().signal(), Some(sent.as_raw()));
        assert_eq!(names_in_out(&rig), [".gilnun-draft-notes"]);
    }

    let import = start_waiting_import(&rig);
    rig.exec("import rulings.json --out out/runs").exits(0);
    assert_eq!(names_in_out(&rig).len(), 3, "the draft of a running command stays");
    drop(import);
    rig.exec("report out/runs --out out/report.md").exits(0);
    let mut names = names_in_out(&rig);
    names.sort();
    assert_eq!(names, [".gilnun-draft-notes", "report.md", "runs"]);
}
