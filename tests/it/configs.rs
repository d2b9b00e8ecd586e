//! Tests the settings file, and commands that run several models.

use serde_json::json;

use crate::rig::*;

fn table(name: &str, model: &Model, more: &str) -> String {
    format!(
        "[models.{name}]\nmodel = '{}/{}'\nbase_url = '{}'\n{more}\n",
        model.api.provider,
        model.api.model,
        model.base()
    )
}

#[test]
fn flags_win_over_a_models_table_and_that_over_the_commands() {
    let rig = Rig::headless_shell();
    let run = "[run]\ntasks = 'practice'\nonly = ['rail-fare-mokpo']\nmodel = 'mine'\nno-record = true\n\
        max-steps = 7\ntemperature = 0.1\nmax-tokens = 50\n";
    let mine =
        table("mine", &rig.model, "temperature = 0.2\nmax-tokens = 60\nkey-variable = 'MINE'\nextra = { top_p = 0.5 }");
    rig.write("gilnun.toml", format!("\u{feff}{run}{mine}"));
    rig.exec("run").fails(2, &["--key-variable"]);
    let output =
        CommandOutput::of(rig.gilnun("run --max-tokens 70").env("MINE", KEY).env("COMPAT_API_KEY", "other")).exits(0);
    assert_has(&output.stderr, &["Using the settings in gilnun.toml"]);
    let settings = &rig.read_json("traces/practice-mine/run.json")["settings"];
    let chosen = ["model", "no_record", "max_steps", "temperature", "max_tokens"].map(|name| &settings[name]);
    assert_eq!(json!(chosen), json!(["compat/org/stand-in", true, 7, 0.2, 70]));
    assert_eq!(rig.model.calls()[0].body["top_p"], 0.5);
    rig.exec("run --no-config").fails(2, &["--model"]);
    assert_has(&rig.exec("run --help").exits(0).stdout, &["--config"]);
}

#[test]
fn several_models_take_each_task_in_turn_and_are_compared() {
    let check = json!([{"on": "answer", "contains": ["끝"]}]);
    let other = Model::of("anthropic");
    let judge = Model::of("openai");
    let mut rig = Rig::headless_shell();
    for (id, other_answer) in [("a", "끝"), ("b", "모름"), ("c", "모름")] {
        rig = rig.task(id, "{site}/done", json!([])).with_field("check", check.clone());
        other.script(id, vec![json!(other_answer)]);
    }
    let tables = [
        table("one", &rig.model, ""),
        table("two", &other, "dialect = 'anthropic-computer'\nviewport = '800x600'"),
        table("j", &judge, "effort = 'low'"),
    ];
    rig.write("my.toml", tables.concat());
    let flags = "--config my.toml --model one --model two --judge j --method modes";
    assert_has(&rig.run(flags).exits(0).stdout, &["The runs compared", "permutation test", "unknown", "$0.0067"]);

    let named = |name, model: &Model| {
        Vec::from_iter(model.calls().into_iter().map(move |call| (call.at, format!("{name}{}", call.task))))
    };
    let mut order = [named(1, &rig.model), named(2, &other)].concat();
    order.sort();
    assert_eq!(Vec::from_iter(order.into_iter().map(|(_, turn)| turn)), ["1a", "2a", "2b", "1b", "1c", "2c"]);
    assert_eq!([&rig.model, &other].map(|model| model.calls()[2].picture().width()), [1280, 800]);
    assert_eq!(judge.calls()[0].body["reasoning"]["effort"], "low");
    let reports = rig.exec("report run/one run/two --json").json();
    assert_eq!(json!([reports[0]["successes"], reports[1]["successes"]]), json!([3, 1]));
    assert_has(&rig.run(flags).exits(0).stderr, &["All 6 episodes"]);
}

#[test]
fn a_server_in_the_file_gets_no_key_that_is_anothers() {
    let rig = Rig::without_browser().provider("anthropic").question("q", json!(["그 절"]));
    let judge = Model::start();
    let own = Model::start();
    rig.write(
        "gilnun.toml",
        format!("[run]\nmode = 'search-only'\nbase-url = '{}'\n{}", own.base(), table("j", &judge, "")),
    );
    CommandOutput::of(rig.run_command("--model anthropic/claude-opus-5-5").env("ANTHROPIC_BASE_URL", rig.model.base()))
        .exits(0);
    assert!(own.server.requests().is_empty());
    rig.run("--model compat/org/stand-in --judge j --out other")
        .fails(1, &["the judge's server answered 401", "JUDGE_API_KEY"]);
    assert!(judge.server.requests().iter().all(|request| request.header("authorization").is_empty()));
}

#[test]
fn a_faulty_file_is_refused_without_quoting_a_secret() {
    let rig = Rig::headless_shell().one_task("빈 화면", json!([]));
    for (text, fault) in [
        ("[run]\nmax-step = 3", "max-step, which is not one of"),
        ("jobs = 2", "put it under a command"),
        ("[runs]", "[runs] is not a command"),
        ("[run]\nheaded = 'yes'", "headed must be true or false"),
        ("[run]\njobs = 0", "--jobs"),
        ("[models.gpt-5.5]\nmodel = 'openai/gpt-5.5'", "needs quotes"),
        ("[models.a]\nmodel = 'compat/a'\njobs = 2", "jobs, which is not one of"),
        ("[models.a]\nmodel = 'compat/a'\napi_key = 'sk-hidden'", "keys stay in the environment"),
        ("[models.a]\nmodel = 'compat/a'\nmax-tokens = true", "max-tokens is not valid"),
        ("[models.a]\nmodel = 'compat/a'\ntemperature = nan", "not a finite number"),
        ("[run]\nbase-url = 'a'\nbase_url = 'b'", "both base_url and base-url"),
        ("[models.a]\napi_key = sk-hidden", "line 2"),
    ] {
        rig.write("gilnun.toml", text);
        let output = rig.run("");
        assert_lacks(&output.stderr, &["sk-hidden"]);
        output.fails(2, &["gilnun.toml", fault]);
    }
    rig.run("--config missing.toml").fails(2, &["missing.toml"]);
}

#[test]
fn models_that_cannot_share_a_command_are_refused() {
    let rig = Rig::headless_shell().one_task("빈 화면", json!([]));
    rig.run(&format!("{} --model openai/gpt-5.4", rig.model.flags())).fails(2, &["one provider for all"]);
    rig.run(&format!("{} --model compat/other/stand-in", rig.model.flags())).fails(2, &["would share a folder"]);
    rig.run("--model mine").fails(2, &["names no provider", "settings file"]);
    assert!(rig.model.server.requests().is_empty());
}
