//! Tests runs on several workers, through a real Temporal server.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::cluster::{Cluster, S3_SECRET};
use crate::rig::*;

fn tasks(rig: Rig, count: usize, start: &str) -> Rig {
    rig.tasks(numbered("과제", count), start, json!([goto("/done"), goto("/done")]))
}

/// The model never answers the first call that reaches a third step.
fn hang_once(rig: &Rig) {
    let mut is_first = true;
    rig.model.intercept(move |call| (call.step == 2 && std::mem::take(&mut is_first)).then(Page::never_answering));
}

fn start_and_listen(command: &mut Command) -> (ChildGuard, StderrLines) {
    let mut child = command.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
    let stderr = StderrLines::of(&mut child);
    (ChildGuard(child), stderr)
}

fn questions(count: usize) -> Rig {
    Rig::without_browser().questions(numbered("q", count), json!([["절"], "Exact Answer: 낙산사"]))
}

/// Builds the command of a worker that may also call the rig's search.
fn searching_worker(cluster: &Cluster, rig: &Rig) -> Command {
    let mut worker = cluster.worker(rig);
    worker.args(["--allow-endpoint", &rig.search.server.url()]);
    worker
}

#[test]
fn a_run_on_s3_outlives_a_killed_worker_and_its_submitter() {
    let rig = tasks(Rig::headless_shell().provider("openai"), 10, "{site}/done");
    let cluster = Cluster::start().with_s3(&rig);
    let flags = "--store s3://traces/실험 --jobs 2";
    hang_once(&rig);
    assert_has(
        &CommandOutput::of(&mut cluster.submitter(&rig, &format!("{flags} --detach"))).exits(0).stderr,
        &["10 of 10 episodes"],
    );
    CommandOutput::of(&mut cluster.submitter(&rig, &format!("{flags} --max-steps 9")))
        .fails(2, &["--max-steps was 50"]);
    CommandOutput::of(&mut cluster.submitter(&rig, &format!("{flags} --limit 3"))).fails(2, &["more tasks or repeats"]);

    let doomed = ChildGuard::new(&mut cluster.worker(&rig));
    wait_until("an episode is at its third step", || rig.model.calls().len() == 3);
    let _other = ChildGuard::new(&mut cluster.worker(&rig));
    let victim = rig.model.calls()[0].task.clone();
    let mut leaving = ChildGuard::new(&mut cluster.submitter(&rig, flags));
    wait_until("an episode is collected", || rig.out().join("episodes").exists());
    signal(leaving.0.id() as i32, Signal::INT);
    assert!(leaving.0.wait().unwrap().success());
    drop(doomed);

    assert_has(&CommandOutput::of(&mut cluster.submitter(&rig, flags)).exits(0).stderr, &["Attaching"]);
    let report = rig.report();
    assert_eq!(
        json!([report["outcomes"], report["retried"], report["spending"]["calls"], report["spending"]["timed_out"]]),
        json!([{"answered": 10}, 1, 32, 1])
    );
    assert_eq!(rig.trace(&victim).episode["attempt"], 2);
    let cut_off = rig.read(&format!("run/attempts/{victim}/1/steps.jsonl"));
    assert_eq!(cut_off.iter().filter(|byte| **byte == b'\n').count(), 2);
    rig.replay();

    let histories = cluster.temporal_cli("workflow list");
    assert!(histories.as_array().unwrap().len() > 1, "one history held it all: {histories}");
    for file in files_under(rig.folder.path()).iter().filter(|file| !file.ends_with("keys.json")) {
        assert_lacks(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()), &[KEY]);
    }
    assert_lacks(&String::from_utf8_lossy(&rig.read("run/run.json")), &[S3_SECRET]);

    // The store has it all, for any machine that gives the same command.
    let calls = rig.model.calls().len();
    std::fs::remove_dir_all(rig.out()).unwrap();
    assert_has(&CommandOutput::of(&mut cluster.submitter(&rig, flags)).exits(0).stderr, &["played already"]);
    assert_eq!((&rig.report()["spending"], rig.model.calls().len()), (&report["spending"], calls));
}

#[test]
fn workers_share_a_sites_limits() {
    let rig = tasks(Rig::headless_shell(), 2, "http://shop.example.com:{port}/done");
    let cluster = Cluster::start();
    let _workers = [(); 2].map(|()| ChildGuard::new(&mut cluster.worker(&rig)));
    let run = |flags: &str| {
        let flags = format!("--resolve shop.example.com=127.0.0.1 {flags}");
        CommandOutput::of(&mut cluster.submitter(&rig, &flags)).exits(0);
    };
    run("--pace 0");
    assert_eq!(Vec::from_iter(rig.model.calls().iter().map(|call| call.step)), [0, 1, 2, 0, 1, 2]);
    assert!(!rig.out().join(".store").exists());

    let began = std::time::Instant::now();
    run("--pace 3 --site-jobs 2 --out paced");
    let last = rig.site.requests().into_iter().rfind(|request| request.path == "/done").unwrap();
    assert!(last.at - began >= Duration::from_secs(5 * 3), "six visits need five gaps");
}

#[test]
fn a_run_stops_for_a_missing_key_its_budget_or_its_owner_and_resumes() {
    let rig = tasks(Rig::headless_shell().provider("openai"), 3, "{site}/done");
    let cluster = Cluster::start();
    let submit = |flags: &str| CommandOutput::of(&mut cluster.submitter(&rig, &format!("--jobs 1 {flags}")));
    for secret in
        ["--extra {\"api_key\":\"k\"}", "--key-variable sk-0a1b", "--judge compat/j --judge-url 127.0.0.1/v1?key=k"]
    {
        submit(secret).fails(2, &["workers' environment"]);
    }
    submit("--cancel").fails(2, &["not under way"]);
    let keyless = ChildGuard::new(cluster.worker(&rig).env("OPENAI_API_KEY", "wrong-key"));
    submit("").fails(1, &["OPENAI_API_KEY", "the same command resumes"]);
    drop(keyless);

    let mut worker = ChildGuard::new(&mut cluster.worker(&rig));
    hang_once(&rig);
    submit("--detach").exits(0);
    wait_until("an episode is at its third step", || rig.model.calls().len() == 3);
    submit("--cancel").exits(0);
    assert_eq!(rig.report()["spending"]["calls"], 2);

    // Each call costs a dollar, so the third ends an episode and passes the cap.
    let name = format!("openai/{}", rig.model.api.model);
    rig.write("prices.toml", format!("date = 2026-01-01\n[models]\n'{name}' = {{ input = 1000, output = 0 }}"));
    let prices = rig.folder.path().join("prices.toml");
    submit(&format!("--max-cost 2.9 --prices {}", prices.display())).fails(1, &["--max-cost is $2.90"]);
    assert_eq!(rig.report()["episodes"], 1);
    submit("").exits(0);
    assert_eq!(rig.report()["outcomes"], json!({"answered": 3}));

    signal(worker.0.id() as i32, Signal::TERM);
    assert!(worker.0.wait().unwrap().success());
    wait_until("its browser has ended", || rig.processes().is_empty());
}

#[test]
fn a_worker_sends_its_keys_only_where_it_was_told_to() {
    let rig = tasks(Rig::headless_shell().provider("openai"), 1, "{site}/done");
    let cluster = Cluster::start();
    let _worker = ChildGuard::new(&mut cluster.worker(&rig));
    let unknown_server = Model::of("openai");
    for (out, flags) in [unknown_server.flags(), format!("--judge openai/gpt-4o --judge-url {}", unknown_server.base())]
        .iter()
        .enumerate()
    {
        CommandOutput::of(&mut cluster.submitter(&rig, &format!("{flags} --out {out}")))
            .fails(1, &["--allow-endpoint"]);
    }
    assert_eq!(unknown_server.server.requests().len(), 0);
}

#[test]
fn an_outage_of_the_server_plays_nothing_twice() {
    let rig = tasks(Rig::headless_shell(), 2, "{site}/done");
    let cluster = Cluster::start();
    let thinks_long = Model::completion(r#"{"action": "answer", "text": "끝"}"#, "stop").delayed(45_000);
    rig.model.intercept(move |call| (call.task == "과제0" && call.step == 1).then(|| thinks_long.clone()));
    let _workers = [(); 2].map(|()| ChildGuard::new(&mut cluster.worker(&rig)));
    let mut submitter = cluster.submitter(&rig, "--jobs 1").stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = StderrLines::of(&mut submitter);
    wait_until("the model is thinking", || rig.model.calls().len() == 2);
    cluster.temporal_link.set_down(true);
    assert_has(&stderr.wait_for("The run waits"), &["Temporal at"]);
    let attempt = || {
        let id = cluster.temporal_cli("workflow list")[0]["execution"]["workflowId"].take();
        let described = cluster.temporal_cli(&format!("workflow describe --workflow-id {}", id.as_str().unwrap()));
        described["pendingActivities"][0]["attempt"].clone()
    };
    wait_until("Temporal has given the worker up", || attempt() == 2);
    cluster.temporal_link.set_down(false);
    assert!(submitter.wait().unwrap().success());
    let report = rig.report();
    assert_eq!(json!([report["outcomes"], report["retried"], rig.model.calls().len()]), json!([{"answered": 2}, 0, 5]));
}

#[test]
fn a_store_that_is_down_or_slow_costs_no_episode() {
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(6 << 20).collect();
    let rig = Rig::headless_shell()
        .one_task("<script>fetch('large').then((reply) => reply.blob())</script>", json!([act("wait")]))
        .page("/large", Page::bytes("application/octet-stream", noise));
    let cluster = Cluster::start().with_s3(&rig);
    let link = cluster.s3_link.as_ref().unwrap();
    let submitter = || cluster.submitter(&rig, "--store s3://traces/a");
    CommandOutput::of(submitter().env("AWS_PROFILE", "lab").env_remove("AWS_ACCESS_KEY_ID"))
        .fails(2, &["AWS_PROFILE", "export-credentials"]);
    CommandOutput::of(submitter().arg("--detach")).exits(0);

    link.set_down(true);
    let (_worker, mut stderr) = start_and_listen(&mut cluster.worker(&rig));
    assert_has(&stderr.wait_for("The run waits"), &["cannot use the store"]);
    // The archive's first part then takes longer than the 30 s that the client allows other requests.
    link.limit_uploads(160_000.0);
    link.set_down(false);
    CommandOutput::of(&mut submitter()).exits(0);
    assert_eq!(json!([rig.trace("t").episode["attempt"], rig.model.calls().len()]), json!([1, 2]));
    assert!(rig.trace("t").archive().len() > 6 << 20);
}

#[test]
fn the_submitter_tells_of_an_outage_and_a_worker_that_joins_during_it_waits_too() {
    let rig = questions(3);
    let cluster = Cluster::start();
    let is_over = Arc::new(AtomicBool::new(false));
    let gateway_is_back = is_over.clone();
    let mut has_begun = false;
    rig.model.intercept(move |call| {
        has_begun |= call.task == "q1";
        let is_down = has_begun && !gateway_is_back.load(Ordering::SeqCst);
        is_down.then(|| Page::from("<h1>The tunnel is offline").status(404))
    });
    let flags = "--mode search-only --retries 1 --jobs 1";
    let mut first_worker = ChildGuard::new(&mut searching_worker(&cluster, &rig));
    let (mut submitter, mut told) = start_and_listen(&mut cluster.submitter(&rig, flags));
    assert_has(&told.wait_for("The run waits"), &["on ", "404", "trying again in"]);

    signal(first_worker.0.id() as i32, Signal::TERM);
    assert!(first_worker.0.wait().unwrap().success());
    let (_second_worker, mut worker_log) = start_and_listen(&mut searching_worker(&cluster, &rig));
    worker_log.wait_for("The run waits");
    is_over.store(true, Ordering::SeqCst);
    assert!(submitter.0.wait().unwrap().success());
    assert_eq!(rig.report()["outcomes"], json!({"answered": 3}));
}

#[test]
fn a_worker_that_reaches_no_site_does_not_charge_the_sites() {
    let closed = ClosedPort::hold();
    let cluster = Cluster::start();
    let run = |port| {
        let (rig, flags) = Rig::headless_shell().tasks_on_broken_sites(10, port);
        let _worker = ChildGuard::new(cluster.worker(&rig).args(["--jobs", "3"]));
        (CommandOutput::of(&mut cluster.submitter(&rig, &flags)), rig)
    };
    let (output, rig) = run(closed.port);
    output.fails(1, &["10 different sites were tried"]);
    assert_eq!(rig.report()["episodes"], 0);

    let (output, rig) = run(dropping_port());
    assert_has(&output.exits(0).stderr, &["10 episodes are charged to the machine"]);
    assert_eq!(rig.report()["outcomes"], json!({"error": 10}));
}

#[test]
fn an_episode_that_called_no_model_does_not_show_that_the_model_exists() {
    let closed = ClosedPort::hold();
    let (rig, flags) = Rig::headless_shell().tasks_on_broken_sites(1, closed.port);
    let rig = tasks(rig, 1, "{site}/done");
    let cluster = Cluster::start();
    let mut is_first = true;
    rig.model.intercept(move |_| {
        Some(if std::mem::take(&mut is_first) { Page::never_answering() } else { Model::error(404, "not_found", "no") })
    });
    let flags = format!("{flags} --jobs 1");
    CommandOutput::of(&mut cluster.submitter(&rig, &format!("{flags} --detach"))).exits(0);
    let mut first_worker = ChildGuard::new(&mut cluster.worker(&rig));
    wait_until("the second episode has begun", || rig.model.calls().len() == 1);
    signal(first_worker.0.id() as i32, Signal::TERM);
    assert!(first_worker.0.wait().unwrap().success());
    let _second_worker = ChildGuard::new(&mut cluster.worker(&rig));
    CommandOutput::of(&mut cluster.submitter(&rig, &flags)).fails(1, &["Check the model's name"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_without_file_descriptors_for_an_upload_keeps_the_finished_episode() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let rig = questions(1);
    let cluster = Cluster::start();
    // A file takes the folder's place in one step, so that a write that is under way cannot make a new folder.
    rig.write("file", "");
    let [store, file] = ["store", "file"].map(|name| rig.folder.path().join(name));
    let swap_store_and_file = || renameat_with(CWD, &store, CWD, &file, RenameFlags::EXCHANGE).unwrap();
    let submitter = || cluster.submitter(&rig, "--mode search-only --store store");
    CommandOutput::of(submitter().arg("--detach")).exits(0);
    let (arrive, arrival) = mpsc::channel();
    let (go_on, permission) = mpsc::channel();
    rig.model.intercept(move |call| {
        if call.step == 1 {
            arrive.send(()).unwrap();
            permission.recv().unwrap()
        }
        None
    });
    let (worker, mut log) = start_and_listen(&mut searching_worker(&cluster, &rig));

    // The store is down while the episode ends, so the worker is held just before its upload.
    arrival.recv().unwrap();
    swap_store_and_file();
    go_on.send(()).unwrap();
    log.wait_for("trying again in 4s");
    let worker_id = Some(Pid::from_child(&worker.0));
    let usual = getrlimit(Resource::Nofile);
    prlimit(worker_id, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    swap_store_and_file();
    assert_has(&log.wait_for("Too many open files"), &["Trying again"]);
    prlimit(worker_id, Resource::Nofile, usual).unwrap();

    CommandOutput::of(&mut submitter()).exits(0);
    assert_eq!(json!([rig.trace("q0").episode["attempt"], rig.model.calls().len()]), json!([1, 2]));
}

#[test]
fn an_object_in_the_store_that_is_over_the_limit_is_refused_at_once() {
    let rig = questions(1);
    let cluster = Cluster::start();
    let submit = || CommandOutput::of(&mut cluster.submitter(&rig, "--mode search-only --detach"));
    submit().exits(0);
    std::fs::File::create(rig.out().join(".store/orders/0")).unwrap().set_len(1 << 30).unwrap();
    submit().fails(1, &["orders/0", "over the limit of 256 MB"]);
}
