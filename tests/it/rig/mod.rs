//! Everything that one test needs: a scratch folder, a site, a scripted model and a search provider.
//!
//! A test builds a [`Rig`], runs the real `gilnun` in it, and reads what was printed and stored:
//!
//! ```text
//! let rig = Rig::chromium().one_task("<a href=done>다음</a>", json!([click("다음")]));
//! assert_eq!(rig.solve().paths(), ["/", "/done"]);
//! rig.exec("report run").exits(0);
//! ```
//!
//! This file builds a rig and reads its folder. `commands.rs` runs gilnun, and `model/` is the stand-in model.

mod attachments;
mod browser;
mod commands;
mod model;
mod moves;
mod output;
mod pictures;
mod ports;
mod process;
mod recording;
mod review;
mod search;
mod server;
mod socket;
mod tab;
mod trace;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use attachments::{attachment, download, endless_pdf, hwp, zip_of};
pub use browser::{Browser, start_browser};
pub use model::{APIS, Call, KEY, Model, NEWER_GPT};
pub use moves::{act, answer, click, goto, press, search, select, submit, type_in};
pub use output::CommandOutput;
pub use pictures::{centre_of, png, screen};
pub use ports::{ClosedPort, ReservedPort, dropping_port};
pub use process::{ChildGuard, StderrLines, signal};
pub use review::Review;
pub use search::{SEARCH_KEY, Search};
pub use server::{HttpRequest, Page, Server};
pub use socket::ScriptedSocket;
pub use tab::Tab;
pub use trace::Trace;

/// The text of every question. It is long enough for the leak filter to recognise it on a page.
pub const QUESTION: &str = "바다가 내려다보이는 언덕에 있고, 큰불을 겪은 뒤 옛 그림을 보고 다시 지은 절의 이름은?";

/// Gives a page the function `show`, which adds a paragraph with a text.
pub const SHOW: &str = "<script>show = text => \
    document.body.append(Object.assign(document.createElement('p'), {textContent: text}))</script>";

/// The tools that take the place of those that KORMo-Web was trained with.
pub const TRAINED_TOOLS: &str = r#"[{"type": "function",
    "function": {"name": "click", "description": "trained", "parameters": {"type": "object"}}}]"#;

/// Pages, moves and arguments may have these placeholders:
///
/// - `{site}` is the address of the task's own server, and `{port}` is its port.
/// - `{other}` is the same server under another name, which the browser treats as another site.
/// - `{outside}` is a private server that no task is allowed to reach.
pub struct Rig {
    pub site: Server,
    pub outside: Server,
    pub model: Model,
    pub search: Search,
    pub folder: TempDir,
    browser: Browser,
    timeouts: Option<&'static str>,
    tasks: Vec<Value>,
}

impl Rig {
    /// For a test of what the browser does.
    pub fn chromium() -> Self {
        Self::new(Browser::Chromium)
    }

    /// For a test that needs episodes, but is about something else than the browser.
    pub fn headless_shell() -> Self {
        Self::new(Browser::HeadlessShell)
    }

    /// For a test that starts no browser. A command that tries to start one fails.
    pub fn without_browser() -> Self {
        Self::new(Browser::None)
    }

    fn new(browser: Browser) -> Self {
        let rig = Self {
            site: Server::start(),
            outside: Server::start(),
            model: Model::start(),
            search: Search::start(),
            folder: tempfile::Builder::new()
                .prefix("t")
                .disable_cleanup(std::env::var_os("KEEP_TEST_FOLDERS").is_some())
                .tempdir()
                .unwrap(),
            browser,
            timeouts: None,
            tasks: Vec::new(),
        };
        rig.page("/done", "<h1>완료</h1>")
    }

    /// Changes the browser of a rig that a shared helper built.
    pub fn browser(self, browser: Browser) -> Self {
        Self { browser, ..self }
    }

    /// Shortens some of the browser's deadlines, so that a test need not wait for the real ones. The form is
    /// `name=seconds,name=seconds`, and the names are in `src/env/browser/timeouts.rs`.
    pub fn timeouts(self, timeouts: &'static str) -> Self {
        Self { timeouts: Some(timeouts), ..self }
    }

    /// Makes the stand-in model speak this provider's API. Call it before adding a task.
    pub fn provider(self, provider: &str) -> Self {
        Self { model: Model::of(provider), ..self }
    }

    /// Serves a page on the site.
    pub fn page(self, path: &str, page: impl Into<Page>) -> Self {
        let page = page.into().map_text(|text| self.expand(text));
        self.site.on(path, move |_| page.clone());
        self
    }

    /// Serves `start` at `/`, and adds the task `t`, which starts there.
    pub fn one_task(self, start: impl Into<Page>, moves: Value) -> Self {
        self.page("/", start).task("t", "{site}/", moves)
    }

    /// Adds a task with a start page of its own. Cases that share a run also share the cost of starting the browser.
    pub fn case(self, start: impl Into<Page>, moves: Value) -> Self {
        let id = format!("case{}", self.tasks.len());
        self.page(&format!("/{id}"), start).task(&id, &format!("{{site}}/{id}"), moves)
    }

    /// Adds a task. The model makes these moves, and then answers.
    pub fn task(mut self, id: &str, start: &str, moves: Value) -> Self {
        self.script(id, &moves);
        self.tasks.push(json!({"task_id": id, "instruction": format!("과제 <{id}>"), "start_url": self.expand(start)}));
        self
    }

    /// Adds tasks that differ only in their ids.
    pub fn tasks(mut self, ids: impl IntoIterator<Item: AsRef<str>>, start: &str, moves: Value) -> Self {
        for id in ids {
            self = self.task(id.as_ref(), start, moves.clone());
        }
        self
    }

    /// Adds one task on each of this many public sites, which are all at this port. Also returns the flags that lead there.
    pub fn tasks_on_broken_sites(mut self, count: usize, port: u16) -> (Self, String) {
        let mut flags = "--pace 0".to_owned();
        for number in 0..count {
            let host = format!("site{number}.example");
            self = self.task(&host, &format!("http://{host}:{port}/"), json!([]));
            flags += &format!(" --resolve {host}=127.0.0.1");
        }
        (self, flags)
    }

    /// Adds a question whose gold answer is 낙산사.
    pub fn question(mut self, id: &str, moves: Value) -> Self {
        self.script(id, &moves);
        self.tasks.push(json!({"task_id": id, "problem": format!("과제 <{id}>\n{QUESTION}"), "answer": "낙산사"}));
        self
    }

    /// Adds questions that differ only in their ids.
    pub fn questions(mut self, ids: impl IntoIterator<Item: AsRef<str>>, moves: Value) -> Self {
        for id in ids {
            self = self.question(id.as_ref(), moves.clone());
        }
        self
    }

    /// Sets a field of the latest task.
    pub fn with_field(mut self, field: &str, value: Value) -> Self {
        let value = serde_json::from_str(&self.expand(&value.to_string())).unwrap();
        self.tasks.last_mut().unwrap()[field] = value;
        self
    }

    /// Makes every search return these results. Each is a title, an address and a snippet.
    pub fn search_results(self, results: &[[&str; 3]]) -> Self {
        self.search.set_results(results.iter().map(|result| result.map(|text| self.expand(text))).collect());
        self
    }

    /// Fills in the placeholders.
    pub fn expand(&self, text: &str) -> String {
        text.replace("{site}", &self.site.url())
            .replace("{other}", &format!("http://localhost:{}", self.site.port))
            .replace("{outside}", &self.outside.url())
            .replace("{port}", &self.site.port.to_string())
    }

    fn script(&self, id: &str, moves: &Value) {
        self.model.script(id, serde_json::from_str(&self.expand(&moves.to_string())).unwrap());
    }

    fn task_ids(&self) -> Vec<&str> {
        self.tasks.iter().map(|task| task["task_id"].as_str().unwrap()).collect()
    }
}

/// These methods read what the servers received, and read and write files in the scratch folder.
impl Rig {
    /// Returns the folder that a run is written to, unless its flags name another.
    pub fn out(&self) -> PathBuf {
        self.folder.path().join("run")
    }

    pub fn trace(&self, id: &str) -> Trace {
        Trace::find(&self.out(), id).unwrap_or_else(|| panic!("{id} has no final episode"))
    }

    /// Returns each task's trace, in the order in which the tasks were added.
    pub fn traces(&self) -> Vec<Trace> {
        self.task_ids().into_iter().map(|id| self.trace(id)).collect()
    }

    pub fn traces_in(&self, run: &str) -> Vec<Trace> {
        self.task_ids().into_iter().map(|id| Trace::find(&self.folder.path().join(run), id).unwrap()).collect()
    }

    /// Returns the first task's trace in another run.
    pub fn trace_in(&self, run: &str) -> Trace {
        Trace::find(&self.folder.path().join(run), self.task_ids()[0]).unwrap()
    }

    /// Returns the query or body of each request for `/done`, unescaped.
    pub fn received(&self) -> Vec<String> {
        self.site.requests().iter().filter(|request| request.path == "/done").map(HttpRequest::fields).collect()
    }

    /// Returns what the model was told at each step of all tasks.
    pub fn prompts(&self) -> Vec<String> {
        self.model.calls().into_iter().map(|call| call.text).collect()
    }

    /// Returns the calls that the model got for this trace's task.
    pub fn calls_for(&self, trace: &Trace) -> Vec<Call> {
        self.model.calls().into_iter().filter(|call| trace.episode["task"]["id"] == call.task).collect()
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.folder.path().join(path)).unwrap()
    }

    pub fn read_json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.read(path)).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        // The file may be a link to a picture that other episodes share.
        _ = std::fs::remove_file(&path);
        std::fs::write(path, content).unwrap();
    }

    /// Writes a list of records as JSON Lines.
    pub fn write_lines(&self, path: &str, records: Value) {
        let lines: String = records.as_array().unwrap().iter().map(|record| format!("{record}\n")).collect();
        self.write(path, lines);
    }

    /// Writes a prompt that takes the place of KORMo-Web's published one, and returns the flag that selects it.
    pub fn trained_prompt(&self) -> &'static str {
        self.write("trained/system_prompt.md", "Trained");
        self.write("trained/tools.json", TRAINED_TOOLS);
        "--prompts trained"
    }
}

/// Returns the ids `{prefix}0`, `{prefix}1` and so on.
pub fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Polls until the condition holds. The time limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
