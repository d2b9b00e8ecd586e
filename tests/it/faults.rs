//! Tests that a run ends with every episode accounted for, whatever dies on the way.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use crate::rig::*;

const TASKS: usize = 12;
const FLAGS: &str = "--jobs 2 --retry --request-timeout 2 --retries 2";

/// One call in four hangs, fails, breaks off in its body, or is cut off at the output limit.
fn unreliable(seed: u64) -> Rig {
    let moves = json!([goto("/done?1"), goto("/done?2"), goto("/done?3")]);
    let rig = Rig::chromium().tasks(numbered("t", TASKS), "{site}/done", moves);
    let mut rng = Rng::with_seed(seed);
    rig.model.intercept(move |_| match rng.u8(..16) {
        0 => Some(Page::never_answering()),
        1 => Some(Model::error(503, "overloaded", "busy")),
        2 => Some(Page::bytes("application/json", r#"{"choices": [{"message": {"cont"#)),
        3 => Some(Model::completion(r#"{"action": "go"#, "length")),
        _ => None,
    });
    rig
}

/// Returns the finished work: every whole line of steps, wherever it now is, and every answered episode with its path.
fn finished(rig: &Rig) -> HashMap<String, Option<PathBuf>> {
    let mut found = HashMap::new();
    for file in walkdir::WalkDir::new(rig.out()).into_iter().flatten().map(walkdir::DirEntry::into_path) {
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        if file.ends_with("steps.jsonl") {
            found.extend(
                text.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| (line.to_owned(), None)),
            );
        } else if file.ends_with("episode.json") && text.contains(r#""status": "answered""#) {
            found.insert(text, Some(file));
        }
    }
    found
}

fn start(rig: &Rig) -> Child {
    rig.run_command(FLAGS).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn nothing_finished_is_lost_when_browsers_pages_the_model_and_gilnun_die_at_random() {
    let seed = std::env::var("GILNUN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let rig = unreliable(seed);
    let mut rng = Rng::with_seed(seed);
    let mut victims = ["gilnun", "browser", "renderer"].repeat(3);
    rng.shuffle(&mut victims);
    let mut child = start(&rig);
    let mut before = HashMap::new();
    for (round, victim) in victims.into_iter().enumerate() {
        let calls = rig.model.calls().len() + rng.usize(1..4);
        // Without the second condition, every fault would fall on the first two tasks, with no episode yet to lose.
        while rig.model.calls().len() < calls || finished(&rig).values().flatten().count() < round / 2 {
            if let Some(ended) = child.try_wait().unwrap() {
                assert!(!ended.success(), "the run ended before its faults did");
                child = start(&rig);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::sleep(Duration::from_millis(rng.u64(..300)));
        before.extend(finished(&rig));
        if victim == "gilnun" {
            child.kill().unwrap();
            child.wait().unwrap();
            child = start(&rig);
        } else {
            let is_victim = |line: &str| {
                if victim == "browser" { !line.contains("--type=") } else { line.contains("--type=renderer") }
            };
            rig.kill_processes(is_victim);
        }
    }
    child.wait().unwrap();
    rig.model.intercept(|_| None);
    rig.run(FLAGS).exits(0);

    let report = rig.report();
    let after = finished(&rig);
    assert_eq!(json!([report["planned"], report["outcomes"]]), json!([TASKS, {"answered": TASKS}]));
    let attempts = Vec::from_iter(Trace::all(&rig.out()).iter().flat_map(|trace| trace.episode["attempt"].as_u64()));
    let retried = attempts.iter().filter(|attempt| **attempt > 1).count();
    assert_eq!(json!([attempts.len(), report["retried"]]), json!([TASKS, retried]));
    assert!(attempts.iter().sum::<u64>() > TASKS as u64 + 2, "the faults struck too little: {attempts:?}");
    assert!(before.len() > 5 && before.iter().all(|(text, place)| after.get(text) == Some(place)));
    wait_until("no browser is left", || rig.processes().is_empty());
    assert_eq!(rig.profiles(), Vec::<PathBuf>::new());
}

/// The kernel answers every write to `/dev/full` as it does on a full disk.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_the_run_and_it_resumes() {
    for file in ["episodes/b/screenshots/001.jpg", "episodes/b/screenshots/002.jpg", "spending.jsonl"] {
        let rig = Rig::headless_shell().tasks(["a", "b"], "{site}/done", json!([goto("/done?1")]));
        let full = rig.out().join(file);
        let place = full.clone();
        rig.model.intercept(move |call| {
            if call.task == "b" && call.step == 1 {
                _ = std::fs::remove_file(&place);
                std::os::unix::fs::symlink("/dev/full", &place).unwrap();
            }
            None
        });
        rig.run("").fails(1, &["No space left", "free space", "the same command resumes"]);
        assert_eq!((Trace::all(&rig.out()).len(), rig.profiles().len()), (1, 0));

        std::fs::remove_file(full).unwrap();
        rig.model.intercept(|_| None);
        rig.run("").exits(0);
        assert_eq!(["a", "b"].map(|id| rig.trace(id).episode["attempt"].clone()), [1, 2]);
    }
}
