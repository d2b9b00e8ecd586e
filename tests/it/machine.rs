//! Tests that trouble on the machine is charged to neither the site nor the agent, and that the episode starts again.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::rig::*;

const NETWORK_PROCESS: &str = "network.mojom.NetworkService";

/// The agent puts a thing in the cart, which is kept in a cookie and in local storage, and then opens the cart.
fn shopping(rig: Rig, last_moves: &[serde_json::Value]) -> Rig {
    let add = "<button onclick=\"document.cookie = 'a=1'; localStorage.b = 2\">담기</button> <a href=cart>장바구니</a>";
    rig.one_task(add, json!([&[click("담기")], last_moves].concat()))
        .page("/cart", "<script>document.write(document.cookie, ' b=', localStorage.b)</script>")
        .with_field("check", json!({"on": "page", "open": "{site}/cart", "contains": "a=1 b=2"}))
}

fn stall_for_four_seconds(process: i32) {
    signal(process, Signal::STOP);
    std::thread::sleep(Duration::from_secs(4));
    signal(process, Signal::CONT);
}

#[track_caller]
fn assert_passed_when_started_again(rig: &Rig, cause: &str) {
    let trace = rig.trace("t");
    assert_eq!(json!([trace.episode["attempt"], trace.verdict().unwrap()["success"]]), json!([2, true]));
    let abandoned = rig.read_json("run/attempts/t/1/abandoned.json");
    assert_eq!(abandoned["culprit"], "machine");
    assert_has(abandoned["message"].as_str().unwrap(), &[cause]);
}

#[test]
fn a_dead_helper_process_loses_the_cart_so_the_episode_starts_again() {
    // In the second case the agent answers next, so only the check would have met the empty cart.
    for (process, cause, last_moves) in [
        (NETWORK_PROCESS, "network process died", vec![click("장바구니")]),
        ("storage.mojom.StorageService", "storage process died", vec![]),
    ] {
        let rig = shopping(Rig::chromium(), &last_moves);
        rig.run_striking_at(1, "", |_| assert_eq!(rig.kill_processes(|line| line.contains(process)), 1)).exits(0);
        assert_passed_when_started_again(&rig, cause);
    }
}

#[test]
fn an_agent_that_has_failed_anyway_gets_no_second_try_from_a_dead_process() {
    let rig = shopping(Rig::headless_shell(), &[act("give_up")]);
    rig.run_striking_at(1, "", |_| assert_eq!(rig.kill_processes(|line| line.contains(NETWORK_PROCESS)), 1)).exits(0);
    assert_eq!(json!([rig.trace("t").status(), rig.trace("t").episode["attempt"]]), json!(["gave_up", 1]));
}

#[test]
fn a_stall_while_a_page_loads_is_not_the_sites_silence() {
    for stalls_gilnun in [true, false] {
        let rig = shopping(Rig::headless_shell().timeouts("navigation=3,stall=3"), &[goto("/slow")]);
        rig.site.on_sequence("/slow", [Page::from("느림").delayed(1000), Page::from("빠름")]);
        let child = rig.spawn("");
        wait_until("the page is asked for", || rig.site.requests().iter().any(|request| request.path == "/slow"));
        let network = rig.processes().into_iter().find(|process| process.command_line.contains(NETWORK_PROCESS));
        let victim = if stalls_gilnun { child.id() as i32 } else { network.unwrap().id };
        stall_for_four_seconds(victim);
        CommandOutput::from(child.wait_with_output().unwrap()).exits(0);
        assert_passed_when_started_again(&rig, "stalled");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_stall_of_the_pages_own_process_is_not_a_frozen_script() {
    let rig = shopping(Rig::headless_shell().timeouts("call=6,stall=3"), &[]);
    let stop_renderers = |_| {
        for renderer in rig.processes().iter().filter(|process| process.command_line.contains("--type=renderer")) {
            let id = renderer.id;
            signal(id, Signal::STOP);
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_secs(9));
                signal(id, Signal::CONT);
            });
        }
    };
    rig.run_striking_at(0, "", stop_renderers).exits(0);
    assert_passed_when_started_again(&rig, "stalled");
    assert_lacks(&rig.prompts().concat(), &["froze"]);
}

#[test]
fn a_page_that_blocks_itself_is_no_stall() {
    let page = "<button onclick='for (const end = Date.now() + 4500; Date.now() < end;);'>계산</button>\
        <button onclick=\"const call = new XMLHttpRequest; call.open('GET', 'slow', false); call.send()\">조회</button>";
    let rig = Rig::headless_shell()
        .one_task(page, json!([click("계산"), click("조회")]))
        .page("/slow", Page::from("느림").delayed(4500))
        .timeouts("stall=3");
    rig.run("").exits(0);
    assert_eq!(json!([rig.trace("t").status(), rig.trace("t").episode["attempt"]]), json!(["answered", 1]));
}

#[test]
fn a_stall_during_a_search_is_not_the_agents_time() {
    let rig = Rig::without_browser().question("q", json!([["절"], "Exact Answer: 낙산사"]));
    let (arrive, arrival) = std::sync::mpsc::channel();
    rig.search.intercept(move |_| {
        arrive.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(500));
        None
    });
    let child = rig.spawn("--mode search-only --max-seconds 3");
    arrival.recv().unwrap();
    stall_for_four_seconds(child.id() as i32);
    CommandOutput::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(json!([rig.trace("q").status(), rig.trace("q").episode["attempt"]]), json!(["answered", 1]));
}

#[test]
fn a_short_stall_while_the_model_thinks_costs_nothing() {
    let rig = shopping(Rig::headless_shell().timeouts("stall=3"), &[]);
    rig.run_striking_at(1, "", stall_for_four_seconds).exits(0);
    let trace = rig.trace("t");
    assert_eq!(json!([trace.episode["attempt"], trace.verdict().unwrap()["success"]]), json!([1, true]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_without_file_descriptors_waits_for_some_and_starts_the_episode_again() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let rig = shopping(Rig::headless_shell(), &[goto("{other}/done")]);
    let rig = rig.page("/done", "다른 곳");
    let mut child = rig.spawn(&rig.expand("--allow-host localhost:{port}"));
    let gilnun = Some(Pid::from_child(&child));
    let usual = getrlimit(Resource::Nofile);
    wait_until("the episode has begun", || !rig.model.calls().is_empty());
    prlimit(gilnun, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    let mut stderr = StderrLines::of(&mut child);
    assert_has(&stderr.wait_for("trying again in"), &["Too many open files", "ulimit -n"]);
    prlimit(gilnun, Resource::Nofile, usual).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(rig.trace("t").verdict().unwrap()["success"], true);
}

#[test]
fn the_calls_of_a_killed_command_are_counted_as_unanswered() {
    let rig = Rig::without_browser().question("q", json!([["절"], "Exact Answer: 낙산사"]));
    let killed = rig.run_striking_at(1, "--mode search-only", |gilnun| signal(gilnun, Signal::KILL));
    assert_eq!(killed.code, None);
    rig.run("--mode search-only").exits(0);
    let spending = &rig.report()["spending"];
    assert_eq!(json!([spending["calls"], spending["timed_out"], rig.model.calls().len()]), json!([3, 1, 4]));
}
