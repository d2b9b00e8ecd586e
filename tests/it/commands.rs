//! Tests the command line as a new user meets it.

use std::process::Command;

use serde_json::json;

use crate::rig::*;

#[test]
fn a_one_off_task_needs_no_file_and_resumes_like_any_other() {
    let rig = Rig::chromium();
    let command =
        || rig.gilnun(&format!("run --task 날씨를_알려줘 --url 127.0.0.1:{{port}}/done {}", rig.model.flags()));
    assert_has(&CommandOutput::of(&mut command()).exits(0).stderr, &["Writing traces/task-", "answered: 끝"]);
    assert_has(&CommandOutput::of(&mut command()).exits(0).stderr, &["played already"]);
    assert_has(&rig.prompts().concat(), &["날씨를_알려줘"]);
}

#[test]
fn bad_input_exits_2_before_a_browser_starts() {
    let rig = Rig::chromium().one_task("", json!([]));
    std::fs::write(rig.folder.path().join("bad.csv"), "task_id,instruction,start_url\na,가,a.test\na,나,a.test\n")
        .unwrap();
    for (arguments, cause) in [
        ("run bad.csv --model reference", "bad.csv, line 3: the id \"a\" is also on line 2"),
        ("run practise --model reference", "neither a file nor one of the suites: practice"),
        ("run practice --model reference --only nope", "--only nope matches no task"),
        ("run practice --model gpt", "write compat/gpt"),
        ("run practice --model compat/a", "needs --base-url"),
        ("run practice --model reference --out .", "holds other files"),
        ("run practice --model reference --allow-host http://a/", "write HOST or HOST:PORT"),
        ("run practice --model reference --browser ./none", "give a Chromium with --browser"),
        ("run --task 가 --url file:///a --model reference", "not an http or https address"),
        ("run --task 가 --model reference", "--url"),
        ("report .", "is not a run"),
    ] {
        // A browser that did start would fail with another code.
        CommandOutput::of(rig.gilnun(arguments).env("CHROME", "false")).fails(2, &[cause]);
    }
    assert!(!rig.folder.path().join("traces").exists());
}

#[test]
fn tasks_lists_the_catalog_and_filters_a_suite() {
    let rig = Rig::without_browser();
    assert_has(&rig.exec("tasks").exits(0).stdout, &["practice", "ko-online-mind2web", "CC BY 4.0"]);
    let tasks = rig.exec("tasks practice --level hard --limit 2 --json").json();
    let shape =
        |task: &serde_json::Value| (task["level"] == "hard", task["id"].is_string(), task["instruction"].is_string());
    assert_eq!(tasks.as_array().unwrap().iter().map(shape).collect::<Vec<_>>(), [(true, true, true); 2]);
}

#[test]
fn doctor_tries_each_part_and_names_the_remedy() {
    let rig = Rig::chromium();
    let doctor = || rig.gilnun(&format!("doctor {}", rig.model.flags()));
    assert_has(
        &CommandOutput::of(&mut doctor()).stdout,
        &["ok    browser", "ok    Hangul", "free for", "ok    model    takes a schema"],
    );
    let failing = CommandOutput::of(doctor().env("CHROME", "false").env("COMPAT_API_KEY", "")).exits(1).stdout;
    assert_has(
        &failing,
        &["FAIL  browser", "--browser", "not tried: it needs the browser", "FAIL  model", "COMPAT_API_KEY"],
    );
}

/// Other systems have Korean fonts that cannot be hidden.
#[cfg(target_os = "linux")]
#[test]
fn without_a_korean_font_nothing_runs() {
    let rig = Rig::chromium().one_task("한글", json!([]));
    let listed = |pattern| {
        String::from_utf8(Command::new("fc-list").args(["-f", "%{file}\n", pattern]).output().unwrap().stdout).unwrap()
    };
    let latin = listed(":lang=en");
    let korean = listed(":charset=ac00");
    let fonts = rig.folder.path().join("fonts");
    std::fs::create_dir(&fonts).unwrap();
    std::fs::copy(
        latin.lines().find(|file| !korean.contains(file) && file.ends_with(".ttf")).unwrap(),
        fonts.join("latin.ttf"),
    )
    .unwrap();
    let config = rig.folder.path().join("fonts.conf");
    std::fs::write(
        &config,
        format!("<fontconfig><dir>{0}</dir><cachedir>{0}</cachedir></fontconfig>", fonts.display()),
    )
    .unwrap();

    CommandOutput::of(rig.run_command("").env("FONTCONFIG_FILE", &config))
        .fails(1, &["no Korean font", "fonts-noto-cjk"]);
    assert_has(
        &CommandOutput::of(rig.gilnun("doctor").env("FONTCONFIG_FILE", &config)).exits(1).stdout,
        &["FAIL  Hangul"],
    );
    assert_eq!(rig.model.calls().len(), 0);
}

#[test]
fn the_log_can_be_json_from_its_first_line_to_an_error() {
    let rig = Rig::without_browser().question("q", json!(["Exact Answer: 낙산사"]));
    let mut busy = Some(Model::error(503, "busy", "바쁨"));
    rig.model.intercept(move |_| busy.take());
    let log = |output: CommandOutput| {
        Vec::from_iter(output.stderr.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()))
    };
    let lines = log(rig.run("--mode search-only --log-format json").exits(0));
    assert!(lines.iter().any(|line| line["level"] == "WARN") && lines.iter().all(|line| line["timestamp"].is_string()));
    let episode = lines.iter().find(|line| line["event"] == "episode").unwrap();
    assert_eq!(
        json!([episode["task"], episode["status"], episode["success"], episode["total"]]),
        json!(["q", "answered", true, 1])
    );
    assert_eq!(log(rig.exec("--log-format json report nowhere").exits(2))[0]["level"], "ERROR");
}

#[test]
fn bash_completes_commands_and_dialects() {
    let rig = Rig::without_browser();
    let script = rig.exec("completions bash").exits(0).stdout;
    let complete =
        r#"COMP_WORDS=(gilnun run --dialect kor); COMP_CWORD=3; _gilnun gilnun kor --dialect; echo "${COMPREPLY[@]}""#;
    rig.write("complete.bash", format!("{script}\n{complete}"));
    let mut bash = std::process::Command::new("bash");
    assert_eq!(CommandOutput::of(bash.arg(rig.folder.path().join("complete.bash"))).stdout, "kormo-web\n");
}
