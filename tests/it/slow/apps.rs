//! Plays tasks on web applications and widget libraries that other people wrote.
//!
//! `tests/apps` has the pages and the tasks, and `scripts/test --slow` installs the software in `target/apps`. Each
//! task's solution does what a model would do, and its check asks the software itself what it has received.

use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::rig::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Starts Python with these arguments, in which `{port}` is its port, and requires that every task of the file passes
/// without a wait that gave up.
fn play(rig: &Rig, tasks: &str, arguments: &[&str]) {
    let python = in_repository("target/apps/python/bin/python");
    assert!(python.exists(), "{} is missing; run scripts/test --slow, which installs it", python.display());
    let reserved = ReservedPort::reserve();
    let port = reserved.port;
    let mut server = Command::new(python);
    server.args(arguments.iter().map(|argument| argument.replace("{port}", &port.to_string())));
    let _server = ChildGuard::new(server.current_dir(&rig.folder).env("HOME", rig.folder.path()).stdout(Stdio::null()));
    wait_until("the application serves", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let text = std::fs::read_to_string(in_repository(&format!("tests/apps/tasks/{tasks}.json"))).unwrap();
    rig.write("tasks.json", text.replace("{site}", &format!("http://127.0.0.1:{port}")));
    rig.exec("run tasks.json --model reference --named-hosts-only --jobs 1 --out run").exits(0);
    let traces = Trace::all(&rig.out());
    assert_eq!(traces.len(), text.matches("\"start_url\"").count());
    let faults: Vec<_> = traces.iter().filter_map(fault_of).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Requires that every step is faithful. The application has stopped by now.
fn replay(rig: &Rig) {
    let replay = rig.exec("replay run --out again --jobs 1 --json").json()["replay"].take();
    assert!(replay["share"] == 1.0 && replay["masked"].as_f64() < Some(0.1), "{replay}");
}

fn fault_of(trace: &Trace) -> Option<String> {
    let id = &trace.episode["task"]["id"];
    let verdict = trace.verdict().unwrap_or_default();
    if verdict["success"] != true {
        return Some(format!("{id}: {} {}", trace.episode["reason"], verdict["reasons"]));
    }
    let restless = (0..trace.steps.len()).find(|step| trace.result(*step)["settled"]["quiet"] == false)?;
    Some(format!("{id}: the wait of step {restless} gave up: {}", trace.result(restless)))
}

fn play_on_widgets(tasks: &str) {
    let rig = Rig::chromium();
    let site = rig.folder.path().join("site");
    std::fs::create_dir(&site).unwrap();
    for page in files_under(&in_repository("tests/apps/pages")) {
        symlink(&page, site.join(page.file_name().unwrap())).unwrap();
    }
    symlink(in_repository("target/apps/node_modules"), site.join("lib")).unwrap();
    play(&rig, tasks, &["-m", "http.server", "--bind", "127.0.0.1", "--directory", "site", "{port}"]);
}

#[test]
fn selects_masks_and_calendars_take_their_values() {
    play_on_widgets("forms");
}

#[test]
fn grids_are_read_and_edited() {
    play_on_widgets("grids");
}

#[test]
fn editors_carousels_maps_and_trees_can_be_used() {
    play_on_widgets("others");
}

#[test]
fn djangos_admin_site_can_be_used() {
    let script = in_repository("tests/apps/django_shop.py");
    play(&Rig::chromium(), "django", &[script.to_str().unwrap(), "{port}"]);
}

#[test]
fn a_streamlit_dashboard_shows_its_late_results_and_is_replayed() {
    let script = in_repository("tests/apps/streamlit_sales.py");
    let flags = "--server.address 127.0.0.1 --server.port {port} --server.headless true --server.fileWatcherType none \
        --browser.serverAddress 127.0.0.1 --browser.gatherUsageStats false";
    let arguments = ["-m", "streamlit", "run", script.to_str().unwrap()].into_iter().chain(flags.split(' '));
    let rig = Rig::chromium();
    play(&rig, "streamlit", &Vec::from_iter(arguments));
    replay(&rig);
}

#[test]
fn a_shiny_task_button_is_waited_for_only_while_it_works_and_is_replayed() {
    let script = in_repository("tests/apps/shiny_orders.py");
    let arguments = ["-B", "-m", "shiny", "run", "--host", "127.0.0.1", "--port", "{port}", script.to_str().unwrap()];
    let rig = Rig::chromium();
    play(&rig, "shiny", &arguments);
    replay(&rig);
}
