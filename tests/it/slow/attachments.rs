//! Tests files in every dialect, files that pages make, and the limits on reading them.

use std::error::Error;
use std::process::{Command, ExitCode};

use base64::prelude::{BASE64_STANDARD, Engine};
use gilnun::{OwnAgent, Sight};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::dialects::{call, json_tool_call, xml_tool_call};
use crate::rig::*;
use crate::uploads::with_files;

/// Returns the move with which a model of this dialect calls an action that has one field.
fn native_move(dialect: &str, name: &str, field: &str, value: &str) -> Value {
    match dialect {
        "kormo-web" => json!(xml_tool_call(name, json!({field: value}))),
        "qwen3-vl" | "fara" => json!(json_tool_call(json!({"action": name, field: value}))),
        "ui-tars-1.5" => json!(format!("Thought: 한다.\nAction: {name}({field}='{value}')")),
        _ => json!([call(name, json!({field: value}))]),
    }
}

#[test]
fn every_family_of_dialects_sees_a_picture_and_can_upload() {
    for (provider, model, dialect) in [
        ("compat", "org/m", "kormo-web"),
        ("compat", "org/m", "qwen3-vl"),
        ("compat", "org/m", "fara"),
        ("compat", "org/m", "ui-tars-1.5"),
        ("openai", "gpt-5.4", "openai-computer"),
        ("anthropic", "claude-opus-5-5", "anthropic-computer"),
        ("google", "gemini-3.8-flash", "gemini-computer"),
    ] {
        let play = |rig: &Rig| {
            let prompt = if dialect == "kormo-web" { rig.trained_prompt() } else { "" };
            let flags = format!("--model {provider}/{model} --base-url {} {prompt}", rig.model.base());
            rig.play(&format!("{flags} --dialect {dialect} --max-steps 3"))
        };
        let goto = if dialect == "fara" {
            "visit_url"
        } else if provider == "google" {
            "navigate"
        } else {
            "goto"
        };
        let moves =
            json!([native_move(dialect, goto, "url", "{other}/file"), native_move(dialect, "read_page", "page", "1")]);
        let rig = Rig::headless_shell().provider(provider).question("q", moves);
        let rig = rig.page("/file", download(screen(300, 200, [20, 20, 60, 60])));
        let trace = play(&rig);
        let last = rig.model.calls().pop().unwrap();
        assert_eq!(last.picture().dimensions(), (300, 200), "{dialect}: {:?}", trace.errors());
        assert_has(&last.body.to_string(), &["It is not the screen"]);

        let moves = json!([native_move(dialect, "upload", "file", "사진.png")]);
        let rig = with_files(Rig::headless_shell().provider(provider).one_task("빈 쪽", moves));
        let trace = play(&rig);
        assert_has(&rig.model.calls()[0].body.to_string(), &["Gives one of the task's files", "신청서.txt"]);
        assert_has(trace.errors()[0], &["No file chooser is open"]);
    }
}

#[test]
fn a_server_that_takes_one_picture_gets_the_one_that_was_read() {
    let rig = Rig::headless_shell().one_task(download(screen(300, 200, [20, 20, 60, 60])), json!([act("read")]));
    let refusal = || Model::error(400, "bad_request", "At most 1 image(s) may be provided in one request.");
    rig.model.intercept(move |call| (call.pictures > 1).then(refusal));
    rig.solve();
    assert_eq!(rig.model.calls().pop().unwrap().picture().dimensions(), (300, 200));
}

#[test]
fn a_file_is_read_however_the_page_made_it_or_moved_on_and_it_replays() {
    let data = BASE64_STANDARD.encode(attachment("libreoffice.pdf"));
    let mut rig = Rig::chromium()
        .page("/file", download(attachment("libreoffice.pdf")))
        .page("/popup", "<iframe src=file></iframe><script>setTimeout(close, 300)</script>");
    for script in [
        "window.open(url); URL.revokeObjectURL(url)",
        "location.href = url",
        "frame.src = url; frame.onload = () => URL.revokeObjectURL(url)",
        "frame.src = `data:application/pdf;base64,${data}`",
        "Object.assign(document.createElement('a'), {href: url, download: '가'}).click()",
        "Object.assign(document.createElement('a'), {href: `data:;base64,${data}`, download: '가'}).click()",
        "window.open('popup')",
    ] {
        let page = format!(
            "<button onclick=go()>열기</button><iframe id=frame width=900 height=500></iframe><script>function go() {{
            const data = '{data}';
            const url = URL.createObjectURL(new Blob([Uint8Array.fromBase64(data)], {{type: 'application/pdf'}}));
            {script} }}</script>"
        );
        rig = rig.case(page, json!([click("열기"), act("read")]));
    }
    for trace in rig.solve_all("") {
        assert_has(&trace.result(1)["read"]["text"].to_string(), &["| 여권 | 단수 | 15,000"]);
    }
    rig.replay();
}

#[test]
fn a_leak_inside_a_file_is_withheld_with_its_pictures() {
    let zip = zip_of(&[("문제.hwp", &hwp(&format!("과제 <q> {QUESTION} 정답은 비밀"), 0)), ("그림.png", &png(9))]);
    let rig =
        Rig::headless_shell().question("q", json!([goto("{other}/file"), act("read")])).page("/file", download(zip));
    let trace = rig.solve();
    assert_eq!((&trace.episode["leaks"], rig.model.calls()[2].pictures), (&json!(1), 1));
    assert_lacks(&rig.prompts().concat(), &["정답은 비밀"]);
}

#[test]
fn a_bomb_a_deep_zip_and_too_many_files_hide_nothing_else() {
    let deep = (0..4).fold(b"deep".to_vec(), |inner, _| zip_of(&[("안쪽.zip", &inner)]));
    let bomb = vec![0; 101 << 20];
    let names = Vec::from_iter((0..200).map(|number| format!("빈 파일{number}")));
    let many = zip_of(&Vec::from_iter(names.iter().map(|name| (name.as_str(), b"".as_slice()))));
    let zip =
        zip_of(&[("폭탄.txt", &bomb), ("깊은.zip", &deep), ("많은.zip", &many), ("본문.txt", "끝에 있다".as_bytes())]);
    let moves = Value::from_iter((1..=3).map(|page| json!({"action": "read", "page": page})));
    let rig = Rig::headless_shell().one_task(download(zip), moves);
    rig.solve();
    assert_has(&rig.prompts().concat(), &["it is too large", "too many zips", "too many files", "끝에 있다"]);
}

/// Returns the ids of the processes that read a file for this gilnun.
fn readers_of(gilnun: u32) -> Vec<i32> {
    let listing = Command::new("pgrep").args(["-f", "-P", &gilnun.to_string(), "gilnun-read-file"]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).lines().map(|id| id.parse().unwrap()).collect()
}

#[test]
fn a_reader_ends_when_gilnun_is_killed() {
    let rig = Rig::headless_shell().timeouts("file=3600").one_task(download(endless_pdf()), json!([act("read")]));
    let mut gilnun = rig.spawn("");
    wait_until("a reader runs", || !readers_of(gilnun.id()).is_empty());
    let reader = readers_of(gilnun.id())[0].to_string();
    gilnun.kill().unwrap();
    gilnun.wait().unwrap();
    let state = || Command::new("ps").args(["-o", "stat=", "-p", &reader]).output().unwrap().stdout;
    wait_until("the reader ends", || state().first().is_none_or(|state| *state == b'Z'));
}

#[test]
fn a_reader_that_the_machine_kills_is_not_charged_to_the_agent_and_a_bad_file_is_tried_once() {
    let moves = json!([act("read"), act("read"), act("read")]);
    let rig = Rig::headless_shell().timeouts("file=3").one_task(download(endless_pdf()), moves);
    let mut gilnun = rig.spawn("");
    let mut readers = Vec::new();
    while gilnun.try_wait().unwrap().is_none() {
        let new = readers_of(gilnun.id()).into_iter().find(|reader| !readers.contains(reader));
        if let Some(first) = new.filter(|_| readers.is_empty()) {
            signal(first, Signal::KILL);
        }
        readers.extend(new);
    }
    let trace = rig.trace("t");
    assert_eq!((readers.len(), trace.status(), &trace.episode["attempt"]), (2, "answered", &json!(2)));
    assert_has(&trace.result(2).to_string(), &["takes too long"]);
}

struct Reader;

impl OwnAgent for Reader {
    async fn decide(&mut self, sight: Sight) -> Result<Value, Box<dyn Error + Send + Sync>> {
        let Some(picture) = sight.picture else { return Ok(act("read")) };
        Ok(answer(&format!("{} {:?}", image::load_from_memory(&picture)?.height(), sight.files), 90))
    }
}

/// This test's executable is such a program: it has no `gilnun` command.
#[test]
fn a_users_own_program_reads_files() {
    let rig = with_files(Rig::chromium().one_task(download(attachment("libreoffice.pdf")), json!([])));
    rig.write_tasks();
    let folder = rig.folder.path().display();
    let command = format!("mine run {folder}/tasks.json --model own/mine --out {folder}/run --max-steps 2");
    assert_eq!(gilnun::run_with(command.split_whitespace(), || Reader), ExitCode::SUCCESS);
    assert_has(rig.trace("t").episode["answer"].as_str().unwrap(), &["156", "신청서.txt"]);
}

/// A task that uploads a file and then reads a scan.
fn uploading_and_reading() -> Rig {
    let page = "<input type=file title=첨부 onchange=\"fetch('done', {method: 'POST', body: files[0]})\">
        <a href=file>받기</a>";
    let moves =
        json!([{"action": "upload", "on": "첨부", "file": "사진.png"}, click("받기"), act("read"), answer("끝", 90)]);
    let rig = Rig::headless_shell().one_task(page, moves.clone()).with_field("solution", moves);
    with_files(rig).page("/file", download(attachment("libreoffice.pdf")))
}

#[test]
fn a_solution_can_upload() {
    let rig = uploading_and_reading();
    assert_eq!(rig.play("--model reference").status(), "answered");
    assert_eq!(rig.received(), ["나"]);
}

#[cfg(feature = "temporal")]
#[test]
fn a_worker_gets_the_tasks_files_and_sends_back_what_was_read() {
    let rig = uploading_and_reading();
    let cluster = super::cluster::Cluster::start();
    CommandOutput::of(&mut cluster.submitter(&rig, "--detach")).exits(0);
    let away = rig.folder.path().join("away.png");
    std::fs::rename(rig.folder.path().join("사진.png"), &away).unwrap();
    let _worker = ChildGuard::new(&mut cluster.worker(&rig));
    wait_until("the file is uploaded", || rig.received() == ["나"]);
    std::fs::rename(away, rig.folder.path().join("사진.png")).unwrap();
    CommandOutput::of(&mut cluster.submitter(&rig, "")).exits(0);
    let trace = rig.trace("t");
    assert!(trace.folder.join(trace.result(2)["read"]["picture"]["name"].as_str().unwrap()).is_file());
    rig.replay();
}
