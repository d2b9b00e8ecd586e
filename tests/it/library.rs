//! Tests the library: a spec that is played, an episode that is stepped by hand, and a run that is read.

use gilnun::spec::{ModelSpec, PageSource};
use gilnun::{Decision, Env, Host, InputError, ManualRun, ReportFormat, RunFolder, RunSpec};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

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
fn step(runtime: &Runtime, env: &mut Env, action: Value) -> bool {
    let decision = Decision::from_json(&action, env.view().unwrap());
    runtime.block_on(env.step(decision)).unwrap().is_some()
}

#[test]
fn a_spec_gives_the_same_run_as_the_command_and_can_be_replayed() {
    let rig = two_tasks();
    let runtime = Runtime::new().unwrap();
    let mut spec = model_spec(&rig);
    spec.shared.tasks.only = vec!["a".to_owned()];
    // A spec survives being written to a file, and a run can be a task of its own.
    let spec: RunSpec = toml::from_str(&toml::to_string(&spec).unwrap()).unwrap();
    let machine = host(&rig);
    let task = runtime.spawn(async move { gilnun::run(&spec, &machine).await });
    let runs = runtime.block_on(task).unwrap().unwrap();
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
    let replays = runtime.block_on(gilnun::run(&RunSpec::replay(rig.out()), &host(&rig))).unwrap();
    let fidelity: Vec<Value> =
        replays[0].episodes().unwrap().iter().map(|episode| episode["replay"]["divergences"].clone()).collect();
    assert_eq!(fidelity, [json!([]), json!([])]);
    assert_eq!(rig.model.calls().len(), calls);
}

#[test]
fn an_env_that_is_stepped_by_hand_has_the_limits_the_check_and_the_trace_of_any_episode() {
    let rig = two_tasks();
    let runtime = Runtime::new().unwrap();
    let mut spec = spec(&rig, "own/hand");
    spec.shared.limits.max_steps = 3;
    let run = runtime.block_on(ManualRun::open(&spec, &host(&rig))).unwrap();

    // Each Env owns its browser, so two can be open at once.
    let mut passing = runtime.block_on(run.start("a")).unwrap();
    let mut stuck = runtime.block_on(run.start("b")).unwrap();
    let first = passing.view().unwrap().sight();
    assert_eq!((first.step, &first.observation["controls"][0]["label"]), (0, &json!("다음")));
    assert_lacks(&format!("{first:?}"), &["contains"]);
    assert!(step(&runtime, &mut passing, act("fly")));
    assert_has(&passing.view().unwrap().sight().last.to_string(), &["is not an action"]);
    assert!(step(&runtime, &mut passing, json!({"action": "click", "ref": 1})));
    assert!(!step(&runtime, &mut passing, answer("끝", 90)));
    assert_has(&runtime.block_on(passing.step(Decision::default())).err().unwrap().to_string(), &["is over"]);
    assert_eq!(runtime.block_on(run.finish(passing)).unwrap(), Some(true));

    while step(&runtime, &mut stuck, act("read")) {}
    assert_eq!(runtime.block_on(run.finish(stuck)).unwrap(), Some(false));
    assert_eq!((rig.trace("b").status(), rig.trace("b").steps.len()), ("limit", 3));

    for (task, cause) in [("a", "finished"), ("c", "no such task")] {
        assert_has(&runtime.block_on(run.start(task)).err().unwrap().to_string(), &[cause]);
    }
    assert_eq!(json!([rig.report()["model"], rig.report()["successes"]]), json!(["own/hand", 1]));
    drop(run);
    rig.replay();
}

#[test]
fn a_faulty_spec_is_refused_before_anything_is_written_or_sent() {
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
    let runtime = Runtime::new().unwrap();
    for (change, fault) in faults {
        let mut spec = model_spec(&rig);
        change(&mut spec);
        let error = runtime.block_on(gilnun::run(&spec, &host(&rig))).err().unwrap();
        assert!(error.is::<InputError>(), "{error:#}");
        assert_has(&format!("{error:#}"), &[fault]);
    }
    let error = runtime.block_on(ManualRun::open(&model_spec(&rig), &host(&rig))).err().unwrap();
    assert_has(&error.to_string(), &["own/NAME"]);
    let single_threaded = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let error = single_threaded.block_on(gilnun::run(&model_spec(&rig), &host(&rig))).err().unwrap();
    assert_has(&error.to_string(), &["multi-threaded"]);
    assert!(!rig.out().exists());
    assert!(rig.model.server.requests().is_empty());
}

/// If `key_variable` were dropped, the provider's usual key would go to this server.
#[test]
fn a_misspelt_field_of_a_stored_spec_is_refused() {
    let model = json!({"name": "openai/gpt-5.4", "base-url": "http://127.0.0.1:1/v1", "key_variable": "OTHER"});
    for (spec, field) in [
        (json!({"agents": [{"model": model}]}), "key_variable"),
        (json!({"execution": {"judging": {"models": [model]}}}), "key_variable"),
        (json!({"agents": [{"history_chars": 1}]}), "history_chars"),
        (json!({"shared": {"limits": {"max_steps": 1}}}), "max_steps"),
        (json!({"shared": {"pages": {"archive": {"run": "a", "from_step": 1, "live": false}}}}), "from_step"),
    ] {
        assert_has(&serde_json::from_value::<RunSpec>(spec).unwrap_err().to_string(), &["unknown field", field]);
    }
}
