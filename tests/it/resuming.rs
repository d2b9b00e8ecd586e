//! Tests that a run can be resumed after it was stopped or killed.

use std::process::Child;

use rustix::process::Signal;
use serde_json::json;

use crate::rig::*;

fn three_tasks() -> Rig {
    let rig = Rig::chromium().page("/", "<a href=done>다음</a>");
    rig.tasks(["a", "b", "c"], "{site}/", json!([click("다음")]))
}

/// Starts a run, and returns when it is waiting for the model in the second step of its second task.
fn stall(rig: &Rig) -> Child {
    rig.model.intercept(|call| (call.task == "b" && call.step == 1).then(Page::never_answering));
    let child = rig.spawn("");
    wait_until("the run stalls", || rig.model.calls().len() == 4);
    rig.model.intercept(|_| None);
    child
}

fn assert_resumes(rig: &Rig) {
    wait_until("no browser is left", || rig.processes().is_empty());
    assert_eq!(json!([rig.report()["episodes"], rig.report()["planned"]]), json!([1, 3]));
    assert_has(&rig.run("--jobs 2").exits(0).stderr, &["Resuming run: 2 of 3"]);
    assert_eq!(["a", "b", "c"].map(|id| rig.trace(id).episode["attempt"].clone()), [1, 2, 1]);
    assert_eq!(rig.model.calls().iter().filter(|call| call.task == "a").count(), 2);
    assert_eq!(std::fs::read_to_string(rig.out().join("attempts/b/1/steps.jsonl")).unwrap().lines().count(), 1);
    assert_eq!(rig.profiles().len(), 0);
}

#[test]
fn ctrl_c_stops_cleanly_and_the_same_command_resumes() {
    let rig = three_tasks();
    let child = stall(&rig);
    signal(child.id() as i32, Signal::INT);
    CommandOutput::from(child.wait_with_output().unwrap()).fails(1, &["interrupted", "the same command resumes"]);
    assert_eq!(rig.profiles().len(), 0);
    assert_resumes(&rig);
}

#[test]
fn sigkill_leaves_no_browser_and_the_same_command_resumes() {
    let rig = three_tasks();
    let mut child = stall(&rig);
    assert!(!rig.processes().is_empty());
    rig.run("").fails(2, &["another gilnun is writing"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_resumes(&rig);
}

#[test]
fn a_run_may_grow_but_takes_no_other_settings_or_tasks() {
    let rig = three_tasks();
    rig.run("--limit 1").exits(0);
    rig.run("--max-steps 9 --observe marks").fails(2, &["--max-steps was 50, and is now 9", "--observe was", "--out"]);
    rig.run("--model reference").fails(2, &["no solution"]);
    let moved = rig.model.flags().replace("127.0.0.1", "localhost");
    rig.run(&moved).fails(2, &["--endpoint-moved"]);

    rig.run(&format!("{moved} --endpoint-moved --limit 2 --repeat 2")).exits(0);
    assert_eq!((Trace::all(&rig.out()).len(), rig.model.calls().len()), (4, 8));
    assert_has(&rig.run(&format!("{moved} --limit 2")).exits(0).stderr, &["played already"]);
    rig.with_field("instruction", json!("다른 과제")).run(&moved).fails(2, &["the tasks differ"]);
}

#[test]
fn jobs_run_side_by_side() {
    let rig = three_tasks();
    rig.model.intercept(|_| Some(Page::never_answering()));
    let mut child = rig.spawn("--jobs 3");
    wait_until("all three wait for the model at once", || rig.model.calls().len() == 3);
    signal(child.id() as i32, Signal::TERM);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn ids_never_lead_out_of_the_run_folder() {
    let ids = ["../../밖", "A/b", "a/b", "/etc"];
    let rig = Rig::chromium().tasks(ids, "{site}/done", json!([]));
    rig.run("").exits(0);
    assert!(ids.iter().all(|id| rig.trace(id).folder.parent() == Some(&rig.out().join("episodes"))));
}
