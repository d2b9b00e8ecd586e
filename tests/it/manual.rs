//! Tests the manual: the tutorial's commands run and print what it shows, and every link leads somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use crate::rig::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The fenced blocks of a page, each with its language.
fn code_blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let block = Regex::new(r"(?ms)^```(\w*)\n(.*?)^```").unwrap();
    block.captures_iter(&text).map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

/// Runs the commands in the rig's folder, with `gilnun` on the path and the tutorial's variables set.
fn run_in_shell(rig: &Rig, commands: &str) -> String {
    let gilnun = rig.gilnun("");
    let folder = Path::new(gilnun.get_program()).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-ec", commands]).current_dir(&rig.folder);
    for (name, value) in gilnun.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    shell.env("MODEL", "compat/org/stand-in").env("BASE_URL", rig.model.base());
    let output = CommandOutput::of(&mut shell).exits(0);
    output.stdout + &output.stderr
}

/// A block in `sh` is run, and one in `text` is the output of the block before it. A block in `bash` installs or
/// serves something, or sets the variables.
#[test]
fn the_tutorials_commands_lead_to_a_judged_report() {
    let rig = Rig::headless_shell();
    rig.model.intercept(|call| {
        let reply = match call.stage() {
            "points" => "Key points:\n1. 찾는다".to_owned(),
            "screen" => "Description: 첫 화면\nScore: 1".to_owned(),
            "verdict" => "Thoughts: 아무것도 하지 않았다\nStatus: failure".to_owned(),
            "modes" => json!({"reasoning": "찾지 않았다", "primary": "F1", "secondary": [], "step": 0, "quote": "끝", "confidence": 80}).to_string(),
            _ => return None,
        };
        Some(Model::completion(&reply, "stop"))
    });
    let mut output = String::new();
    for (language, block) in code_blocks("docs/tutorial.md") {
        match language.as_str() {
            "sh" => output = run_in_shell(&rig, &block),
            "text" => {
                // These two lines of `gilnun doctor` describe the machine.
                let is_same_everywhere =
                    |line: &&str| !line.starts_with("ok    browser") && !line.starts_with("ok    disk");
                assert_has(&output, &block.lines().filter(is_same_everywhere).collect::<Vec<_>>());
            }
            other => assert_eq!(other, "bash"),
        }
    }
    let report = rig.exec("report traces/first --json").json()[0].take();
    assert_eq!(json!([report["episodes"], report["unjudged"]]), json!([3, 0]));
    assert_has(&report["judges"].to_string(), &["webjudge:compat/org/stand-in"]);
    assert_has(&String::from_utf8(rig.read("report.html")).unwrap(), &["F1"]);
}

/// A conversation repeats messages and tools, and the json dialect repeats a long text of notes.
#[test]
fn the_manuals_function_restores_every_request() {
    let blocks = code_blocks("docs/reference/run-folder.md");
    let (_, function) = blocks.iter().find(|(language, _)| language == "python").unwrap();
    let take_notes = |step| json!({"notes": format!("{step}{}", "메모".repeat(590)), "action": "wait", "seconds": 0});
    let asking = Rig::without_browser().question("t", json!([["1"], ["2"], "Exact Answer: 낙산사"]));
    let browsing = Rig::headless_shell().task("t", "{site}/done", (0..7).map(take_notes).collect());
    for (rig, flags, form) in [(asking, "--mode search-only", r#""repeats":true"#), (browsing, "", r#""at":"#)] {
        let trace = rig.play(flags);
        assert_has(&json!(trace.steps).to_string(), &[form]);
        rig.write("restore.py", format!("{function}print(json.dumps(list(requests('run/episodes/t/steps.jsonl'))))"));
        let restored = CommandOutput::of(Command::new("python3").arg("restore.py").current_dir(&rig.folder)).json();
        let run = gilnun::RunFolder::open(rig.out()).unwrap();
        let expected = (0..trace.steps.len()).map(|step| json!([step, run.request("t", 1, step).unwrap()]));
        assert_eq!(restored, Value::from_iter(expected));
    }
}

#[test]
fn the_korean_tutorial_has_the_same_commands_and_output() {
    assert_eq!(code_blocks("docs/ko/tutorial.md"), code_blocks("docs/tutorial.md"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let top_pages = ["README.md", "README.ko.md", "CHANGELOG.md"].map(in_repository);
    let pages = files_under(&in_repository("docs")).into_iter().chain(top_pages);
    let mut links = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor = found
                .get(2)
                .is_none_or(|anchor| target.exists() && anchors(&target).contains(&anchor.as_str().to_owned()));
            assert!(target.exists() && has_anchor, "{} has the broken link {}", page.display(), &found[0]);
            links += 1;
        }
    }
    assert!(links > 100, "only {links} links were found");
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !['-', '_'].contains(&c), "")
    };
    std::fs::read_to_string(page).unwrap().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}
