//! Tests the `upload` action, and the files that a task names.

use serde_json::{Value, json};

use crate::rig::*;

/// Each input sends the names and the contents of its files to `/done`.
const SEND: &str = "<script>async function send(input) {
    const files = await Promise.all([...input.files].map(async file => `${file.name}:${await file.text()}`));
    fetch('/done', {method: 'POST', body: files.join()}) }</script>";

fn upload(file: Value, label: &str) -> Value {
    json!({"action": "upload", "on": label, "file": file})
}

pub fn with_files(rig: Rig) -> Rig {
    rig.write("서류/신청서.txt", "가");
    rig.write("사진.png", "나");
    rig.write("other.txt", "다");
    rig.with_field("files", json!(["서류/신청서.txt", "사진.png"]))
}

#[test]
fn every_kind_of_chooser_gets_the_tasks_files_and_no_other() {
    let page = format!(
        "<form method=post action=/done enctype=multipart/form-data><input type=file name=f title=보이는칸>
        <button>제출</button></form>
        <label for=a style=cursor:pointer>라벨</label><input id=a type=file multiple hidden onchange=send(this)>
        <button onclick=\"setTimeout(() => Object.assign(document.createElement('input'), \
            {{type: 'file', onchange: event => send(event.target)}}).click(), 100)\">늦은단추</button>
        <input type=file webkitdirectory title=폴더칸>
        <iframe src={{other}}/frame></iframe>{SEND}"
    );
    let frame =
        format!("<button onclick=a.click()>틀안</button><input id=a type=file hidden onchange=send(this)>{SEND}");
    let moves = json!([
        {"action": "upload", "file": "사진.png"},
        upload(json!(["신청서.txt", "사진.png"]), "라벨"),
        click("늦은단추"),
        {"action": "upload", "file": "../other.txt"},
        {"action": "upload", "file": ["신청서.txt", "사진.png"]},
        {"action": "upload", "file": "사진.png"},
        upload(json!("신청서.txt"), "폴더칸"),
        upload(json!("신청서.txt"), "틀안"),
        upload(json!("신청서.txt"), "보이는칸"),
        click("제출"),
    ]);
    let rig = with_files(Rig::chromium().one_task(page, moves).page("/frame", frame));
    let rig = rig.task("plain", "{site}/frame", json!([click("틀안"), {"action": "upload", "file": "사진.png"}]));
    let trace = rig.play("");
    let received = rig.received();
    assert_eq!(received[..3], ["신청서.txt:가,사진.png:나", "사진.png:나", "신청서.txt:가"]);
    assert_has(&received[3], &["filename=\"신청서.txt\"", "\r\n\r\n가\r\n"]);
    assert_eq!(trace.errors().len(), 4);
    assert_has(trace.errors()[3], &["takes a folder"]);
    assert_has(&trace.errors().concat(), &["No file chooser is open", "no file \"../other.txt\"", "only one file"]);

    let prompts = |trace: &Trace| String::from_iter(rig.calls_for(trace).iter().map(|call| call.body.to_string()));
    assert_has(&prompts(&trace), &["- upload:", "신청서.txt", "A file chooser is open"]);
    assert_lacks(&prompts(&trace), &["서류"]);
    assert_has(&prompts(&rig.trace("plain")), &["There is none to give", "is not an action"]);
    assert_lacks(&prompts(&rig.trace("plain")), &["- upload:", "can upload"]);

    rig.write("사진.png", "바뀜");
    rig.run("").fails(2, &["the tasks differ"]);
    rig.exec("export run --format bundle --out shared").exits(0);
    assert_has(&rig.exec("replay shared --only t").exits(0).stdout, &["11 of 11 steps"]);
    std::fs::remove_dir_all(trace.folder.join("uploads")).unwrap();
    rig.exec("replay run").fails(2, &["uploaded a file that the run no longer has"]);
}

#[test]
fn a_task_file_can_name_only_what_lies_in_its_folder() {
    let rig = Rig::without_browser();
    for path in ["outside.txt", "suite/a.txt", "suite/b/a.txt", "suite/.env"] {
        rig.write(path, "가");
    }
    let folder = rig.folder.path();
    std::os::unix::fs::symlink(folder.join("outside.txt"), folder.join("suite/link.txt")).unwrap();
    std::os::unix::fs::symlink(".env", folder.join("suite/env.txt")).unwrap();
    let list = |files: Value| {
        let task = json!({"id": "t", "instruction": "낸다", "start_url": "a.test", "files": files});
        rig.write("suite/tasks.json", task.to_string());
        rig.exec("tasks suite/tasks.json --json")
    };
    for (files, cause) in [
        (json!(["../outside.txt"]), "outside its folder"),
        (json!([folder.join("outside.txt")]), "outside its folder"),
        (json!(["link.txt"]), "a link that leads out"),
        (json!([".env"]), "hidden files"),
        (json!(["env.txt"]), "hidden files"),
        (json!(["b"]), "it is a folder"),
        (json!(["c.txt"]), "cannot find it"),
        (json!(["a.txt", "b/a.txt"]), "two are named a.txt"),
        (json!([7]), "a list of paths"),
    ] {
        list(files).fails(2, &["line 1", cause]);
    }
    let written = list(json!("b/a.txt")).json();
    assert_eq!(written[0]["files"][0]["path"], "b/a.txt");
    assert_eq!(list(written[0]["files"].clone()).json(), written);
}

#[test]
fn a_decomposed_name_is_found_and_a_misnamed_field_is_pointed_out() {
    let rig = Rig::without_browser();
    rig.write("\u{1100}\u{1161}/\u{1102}\u{1161}.txt", "다");
    let list = |field: &str, path: &str| {
        let task = json!({"id": "t", "instruction": "낸다", "start_url": "a.test", field: path});
        rig.write("tasks.json", task.to_string());
        rig.exec("tasks tasks.json --json")
    };
    assert_eq!(list("files", "가/나.txt").json()[0]["files"][0]["path"], "가/나.txt");
    list("attachments", "가/나.txt").fails(2, &["attachments names a file", "Rename it files"]);
    list("file", "elsewhere.txt").exits(0);
}
