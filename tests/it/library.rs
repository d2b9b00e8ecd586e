//! Tests the library: a spec that is played, an episode that is stepped by hand, and a run that is read.

use gilnun::spec::{ModelSpec, PageSource};
use gilnun::{Decision, Env, Host, InputError, ManualRun, ReportFormat, RunFolder, RunSpec};
use serde_json::{Value, json};

use crate::rig::*;

/// Two tasks that pass if the agent follows the link.
fn two_tasks() -> Rig {
    let check = json!([{"on": "url", "contains": ["/done"]}]);
    let rig = Rig::headless_shell()
        .page("/", "<a href=done>다음</a>")
        .task("a", "{site}/", json!([click("다음")]))
        .with_field("check", check.clone())
        .task("b", "{site}/", json!([]))
        .with_field("check", check);
    rig.write_tasks();
    rig
}

/// It has the variables that the rig gives the command, and none of this process's own.
fn host(rig: &Rig) -> Host {
    let command = rig.gilnun("");
    let given = command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
    let chosen_browser = std::env::var_os("CHROME").map(|program| ("CHROME".into(), program));
    Host::new(chosen_browser.into_iter().chain(given))
}

fn spec(rig: &Rig, model: &str) -> RunSpec {
    let mut spec = RunSpec::new(rig.folder.path().join("tasks.json"), model);
    spec.execution.out = Some(rig.out());
    spec
}

fn model_spec(rig: &Rig) -> RunSpec {
    let mut spec = spec(rig, "compat/org/stand-in");
    spec.agents[0].model.base_url = Some(rig.model.base());
    spec
}

/// Returns whether the episode goes on.
async fn step(env: &mut Env, action: Value) -> bool {
    let decision = Decision::from_json(&action, env.view().unwrap());
    env.step(decision).await.unwrap().is_some()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spec_gives_the_same_run_as_the_command_and_can_be_replayed() {
    let rig = two_tasks();
    let mut spec = model_spec(&rig);
    spec.shared.tasks.only = vec!["a".to_owned()];
    // A spec survives being written to a file, and a run can be a task of its own.
    let spec: RunSpec = toml::from_str(&toml::to_string(&spec).unwrap()).unwrap();
    let machine = host(&rig);
    let runs = tokio::spawn(async move { gilnun::run(&spec, &machine).await }).await.unwrap().unwrap();
    assert_eq!(runs[0].path(), rig.out());
    assert_eq!(runs[0].report().unwrap()["successes"], 1);

    // The command resumes that run only if every setting and default is the same.
    let resumed = rig.exec(&format!("run tasks.json --out run {}", rig.model.flags())).exits(0);
    assert_has(&resumed.stderr, &["1 of 2 episodes to do"]);
    let run = RunFolder::open(rig.out()).unwrap();
    assert_eq!(run.report().unwrap(), rig.report());
    assert_eq!(
        run.render_report(ReportFormat::Markdown).unwrap().trim(),
        rig.exec("report run --format markdown").stdout.trim()
    );
    assert_eq!(run.episodes().unwrap(), [rig.trace("a").episode, rig.trace("b").episode]);
    assert_eq!(run.steps("a", 1).unwrap(), rig.trace("a").steps);
    assert_has(&run.steps("a", 2).unwrap_err().to_string(), &["no episode a.2"]);

    let calls = rig.model.calls().len();
    let replays = gilnun::run(&RunSpec::replay(rig.out()), &host(&rig)).await.unwrap();
    let fidelity: Vec<Value> =
        replays[0].episodes().unwrap().iter().map(|episode| episode["replay"]["divergences"].clone()).collect();
    assert_eq!(fidelity, [json!([]), json!([])]);
    assert_eq!(rig.model.calls().len(), calls);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_env_that_is_stepped_by_hand_has_the_limits_the_check_and_the_trace_of_any_episode() {
    let rig = two_tasks();
    let mut spec = spec(&rig, "own/hand");
    spec.shared.limits.max_steps = 3;
    let run = ManualRun::open(&spec, &host(&rig)).await.unwrap();

    // Each Env owns its browser, so two can be open at once.
    let mut passing = run.start("a").await.unwrap();
    let mut stuck = run.start("b").await.unwrap();
    let first = passing.view().unwrap().sight();
    assert_eq!((first.step, &first.observation["controls"][0]["label"]), (0, &json!("다음")));
    assert_lacks(&format!("{first:?}"), &["contains"]);
    assert!(step(&mut passing, act("fly")).await);
    assert_has(&passing.view().unwrap().sight().last.to_string(), &["is not an action"]);
    assert!(step(&mut passing, json!({"action": "click", "ref": 1})).await);
    assert!(!step(&mut passing, answer("끝", 90)).await);
    assert_has(&passing.step(Decision::default()).await.err().unwrap().to_string(), &["is over"]);
    assert_eq!(run.finish(passing).await.unwrap(), Some(true));

    while step(&mut stuck, act("read")).await {}
    assert_eq!(run.finish(stuck).await.unwrap(), Some(false));
    assert_eq!((rig.trace("b").status(), rig.trace("b").steps.len()), ("limit", 3));

    for (task, cause) in [("a", "finished"), ("c", "no such task")] {
        assert_has(&run.start(task).await.err().unwrap().to_string(), &[cause]);
    }
    assert_eq!(json!([rig.report()["model"], rig.report()["successes"]]), json!(["own/hand", 1]));
    drop(run);
    rig.replay();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_faulty_spec_is_refused_before_anything_is_written_or_sent() {
    type Change = fn(&mut RunSpec);
    let faults: [(Change, &str); 10] = [
        (|spec| spec.agents.clear(), "no agent"),
        (|spec| spec.agents[0].dialect = Some("klingon".to_owned()), "--dialect"),
        (|spec| spec.agents[0].viewport.width = 0, "--viewport"),
        (|spec| spec.agents[0].model.temperature = Some(f64::NAN), "--temperature"),
        (|spec| spec.agents[0].model = ModelSpec::new("own/mine"), "Host::with_agent"),
        (|spec| spec.shared.limits.max_steps = 0, "--max-steps"),
        (|spec| spec.shared.tasks.shard = Some(gilnun::spec::Shard { index: 0, of: 0 }), "--shard"),
        (|spec| spec.shared.pages = PageSource::Replay { run: "run".into(), live: false }, "RunSpec::replay"),
        (|spec| spec.execution.pace = -1.0, "--pace"),
        (|spec| spec.execution.jobs = Some(0), "--jobs"),
    ];
    let rig = two_tasks();
    for (change, fault) in faults {
        let mut spec = model_spec(&rig);
        change(&mut spec);
        let error = gilnun::run(&spec, &host(&rig)).await.err().unwrap();
        assert!(error.is::<InputError>(), "{error:#}");
        assert_has(&format!("{error:#}"), &[fault]);
    }
    let error = ManualRun::open(&model_spec(&rig), &host(&rig)).await.err().unwrap();
    assert_has(&error.to_string(), &["own/NAME"]);
    assert!(!rig.out().exists());
    assert!(rig.model.server.requests().is_empty());
}
