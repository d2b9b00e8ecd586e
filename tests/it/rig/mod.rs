//! A site, a scripted model and a scratch folder, for one test.

mod browser;
#[cfg(feature = "temporal")]
pub mod fleet;
mod model;
mod review;
mod search;
mod server;
mod trace;

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use browser::{Tab, running_browser};
pub use model::{APIS, Call, KEY, Model, NEWER_GPT};
pub use review::Review;
pub use search::{SEARCH_KEY, Search};
pub use server::{ClosedPort, Hit, Page, Server};
pub use trace::{Ran, Trace};

pub const QUESTION: &str = "바다가 내려다보이는 언덕에 있고, 큰불을 겪은 뒤 옛 그림을 보고 다시 지은 절의 이름은?";

pub const TRAINED_TOOLS: &str = r#"[{"type": "function", "function": {"name": "click", "description": "trained", "parameters": {"type": "object"}}}]"#;

/// In pages and moves, `{site}` is the task's own server, `{other}` is the same one as another site, and `{outside}` is a
/// private server that nothing allows.
pub struct Rig {
    pub site: Server,
    pub outside: Server,
    pub model: Model,
    pub search: Search,
    pub folder: TempDir,
    tasks: Vec<Value>,
}

impl Rig {
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("t").tempdir().unwrap();
        let (site, outside) = (Server::start(), Server::start());
        let rig = Self { site, outside, model: Model::start(), search: Search::start(), folder, tasks: Vec::new() };
        rig.page("/done", "<h1>완료</h1>")
    }

    /// With that provider's stand-in, and no task yet.
    pub fn at(provider: &str) -> Self {
        Self { model: Model::of(provider), ..Self::empty() }
    }

    /// One task, which starts at this page.
    pub fn new(start: impl Into<Page>, moves: Value) -> Self {
        Self::empty().page("/", start).task("t", "{site}/", moves)
    }

    pub fn page(self, path: &str, page: impl Into<Page>) -> Self {
        let page = page.into().map_text(|text| self.fill(text));
        self.site.on(path, move |_| page.clone());
        self
    }

    /// After its moves, the model answers.
    pub fn task(mut self, id: &str, start: &str, moves: Value) -> Self {
        self.model.script(id, serde_json::from_str(&self.fill(&moves.to_string())).unwrap());
        self.tasks.push(json!({"task_id": id, "instruction": format!("과제 <{id}>"), "start_url": self.fill(start)}));
        self
    }

    /// A question whose gold answer is 낙산사. Its text is long enough to be known in a leak.
    pub fn question(mut self, id: &str, moves: Value) -> Self {
        self.model.script(id, serde_json::from_str(&self.fill(&moves.to_string())).unwrap());
        self.tasks.push(json!({"task_id": id, "problem": format!("과제 <{id}>\n{QUESTION}"), "answer": "낙산사"}));
        self
    }

    /// Every search gives these, as title, address and snippet.
    pub fn results(self, results: &[[&str; 3]]) -> Self {
        self.search.give(results.iter().map(|result| result.map(|text| self.fill(text))).collect());
        self
    }

    /// Sets a field of the latest task.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        let value = serde_json::from_str(&self.fill(&value.to_string())).unwrap();
        self.tasks.last_mut().unwrap()[field] = value;
        self
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("{site}", &self.site.url())
            .replace("{other}", &format!("http://localhost:{}", self.site.port))
            .replace("{outside}", &self.outside.url())
            .replace("{port}", &self.site.port.to_string())
    }

    pub fn out(&self) -> PathBuf {
        self.folder.path().join("run")
    }

    /// `gilnun run` over the tasks. Flags are split at spaces.
    pub fn command(&self, flags: &str) -> Command {
        std::fs::write(self.folder.path().join("tasks.json"), json!(self.tasks).to_string()).unwrap();
        let model = if flags.contains("--model") { String::new() } else { self.model.flags() };
        let is_searching =
            self.tasks.iter().any(|task| task["problem"].is_string()) || flags.contains("--search-budget");
        let has_own = ["--search ", "--search-pages"].iter().any(|flag| flags.contains(flag));
        let search = if is_searching && !has_own { self.search.flags("searxng") } else { String::new() };
        let out = if flags.contains("--out") { "" } else { "--out run" };
        self.gilnun(&format!("run tasks.json {out} --allow-host localhost:{{port}} {model} {search} {flags}"))
    }

    pub fn gilnun(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gilnun"));
        command.args(self.fill(arguments).split_whitespace()).current_dir(&self.folder);
        command.envs(
            ["COMPAT", "OPENAI", "ANTHROPIC", "GOOGLE", "OPENROUTER"].map(|name| (format!("{name}_API_KEY"), KEY)),
        );
        command.env("TMPDIR", self.folder.path()).env("GILNUN_CACHE", "cache");
        command.envs(browser::quicker().map(|program| ("CHROME", program)));
        command.envs(["PERPLEXITY", "BRAVE", "EXA", "TAVILY"].map(|name| (format!("{name}_API_KEY"), SEARCH_KEY)));
        command
            .env_remove("JUDGE_API_KEY")
            .env_remove("HF_TOKEN")
            .env_remove("HF_TOKEN_PATH")
            .env_remove("HF_HUB_OFFLINE")
            .env("HF_HOME", "hf")
            .env_remove("GILNUN_LOG")
            .env("HF_ENDPOINT", self.site.url());
        command
    }

    pub fn run(&self, flags: &str) -> Ran {
        Ran::of(&mut self.command(flags))
    }

    pub fn spawn(&self, flags: &str) -> Child {
        self.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs to the end, and gives the first task's trace.
    #[track_caller]
    pub fn play(&self, flags: &str) -> Trace {
        self.run(flags).exits(0);
        self.trace(self.tasks[0]["task_id"].as_str().unwrap())
    }

    /// Plays, and requires that every move found its control and was carried out.
    #[track_caller]
    pub fn solve(&self) -> Trace {
        self.solve_with("")
    }

    #[track_caller]
    pub fn solve_with(&self, flags: &str) -> Trace {
        let trace = self.play(flags);
        let last_prompt = self.model.calls().pop().map(|call| call.text).unwrap_or_default();
        assert_eq!(
            (trace.status(), trace.errors()),
            ("answered", vec![]),
            "{}\n{last_prompt}",
            trace.episode["reason"]
        );
        assert_eq!(trace.episode["attempt"], 1);
        trace
    }

    /// Replays the run into `again`, and requires that all was faithful and that no server heard of it.
    #[track_caller]
    pub fn replay(&self) -> Trace {
        let traffic = || [self.site.hits().len(), self.outside.hits().len(), self.model.calls().len()];
        let before = traffic();
        assert_eq!(self.does("replay run --out again --json").json()["replay"]["share"], 1.0);
        assert_eq!(traffic(), before);
        self.trace_in("again")
    }

    /// The first task's, in another run.
    pub fn trace_in(&self, run: &str) -> Trace {
        Trace::find(&self.folder.path().join(run), self.tasks[0]["task_id"].as_str().unwrap()).unwrap()
    }

    pub fn trace(&self, id: &str) -> Trace {
        Trace::find(&self.out(), id).unwrap_or_else(|| panic!("{id} has no final episode"))
    }

    /// The query or body of each request for `/done`, unescaped.
    pub fn received(&self) -> Vec<String> {
        self.site.hits().iter().filter(|hit| hit.path == "/done").map(Hit::fields).collect()
    }

    /// What the model was told at each step of all tasks.
    pub fn prompts(&self) -> Vec<String> {
        self.model.calls().into_iter().map(|call| call.text).collect()
    }

    /// Any command, in the scratch folder.
    pub fn does(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.gilnun(arguments))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn write_lines(&self, path: &str, records: Value) {
        self.write(path, String::from_iter(records.as_array().unwrap().iter().map(|record| format!("{record}\n"))));
    }

    /// The flag that gives KORMo-Web a prompt in place of its published one.
    pub fn trained_prompt(&self) -> &'static str {
        self.write("trained/system_prompt.md", "Trained");
        self.write("trained/tools.json", TRAINED_TOOLS);
        "--prompts trained"
    }

    /// `gilnun run` over a file or a suite of items.
    pub fn examine(&self, items: &str) -> Ran {
        self.does(&format!("run {items} --out run {}", self.model.flags()))
    }

    /// Each of the run's overall figures as its name, its value to six places, and what it is over.
    pub fn figures(&self) -> Vec<String> {
        let told = |figure: &Value| {
            let (name, value) = (figure["name"].as_str().unwrap(), figure["value"].as_f64().unwrap_or(f64::NAN));
            format!("{name} {} of {}", (value * 1e6).round() / 1e6, figure["over"])
        };
        self.report()["items"]["figures"].as_array().unwrap().iter().map(told).collect()
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.folder.path().join(path)).unwrap()
    }

    pub fn read_json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.read(path)).unwrap()
    }

    pub fn report(&self) -> Value {
        Ran::of(&mut self.gilnun("report run --json")).json()[0].take()
    }

    /// The id and command line of each live process that names the scratch folder, as a browser does, or is in its group.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let listed = Command::new("ps").args(["-A", "-ww", "-o", "pid=,pgid=,stat=,args="]).output().unwrap().stdout;
        let (listed, folder) = (String::from_utf8_lossy(&listed), self.folder.path().to_str().unwrap());
        let rows: Vec<Vec<_>> = listed.lines().map(|line| line.split_whitespace().collect()).collect();
        let leads = |row: &&Vec<&str>| row.iter().any(|word| word.contains(folder));
        let groups: Vec<_> = rows.iter().filter(leads).map(|row| row[1]).collect();
        let ours = rows.iter().filter(|row| groups.contains(&row[1]) && !row[2].starts_with('Z'));
        ours.map(|row| (row[0].parse().unwrap(), row[3..].join(" "))).collect()
    }

    pub fn profiles(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.to_string_lossy().contains("gilnun-profile-")).collect()
    }
}

/// A process that a test started, ended with all its helpers when the test is.
pub struct Started(pub Child);

impl Started {
    /// What it says on stderr is shown only if the test fails.
    pub fn new(command: &mut Command) -> Self {
        let mut child = command.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).split(b'\n').map_while(Result::ok);
        std::thread::spawn(|| lines.for_each(|line| eprintln!("{}", String::from_utf8_lossy(&line))));
        Self(child)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        _ = self.0.wait();
    }
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(process: i32, signal: rustix::process::Signal) {
    // It may have ended by itself.
    _ = rustix::process::kill_process(rustix::process::Pid::from_raw(process).unwrap(), signal);
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Clicks where the list says that the control with this label is.
pub fn click(label: &str) -> Value {
    json!({"action": "click", "on": label})
}

pub fn type_in(label: &str, text: &str) -> Value {
    json!({"action": "type", "on": label, "text": text})
}

pub fn submit(label: &str, text: &str) -> Value {
    json!({"action": "type", "on": label, "text": text, "enter": true})
}

pub fn press(keys: &str) -> Value {
    json!({"action": "press", "keys": keys})
}

pub fn goto(url: &str) -> Value {
    json!({"action": "goto", "url": url})
}

pub fn search(query: &str) -> Value {
    json!({"action": "search", "query": query})
}

pub fn answer(text: &str, confidence: u32) -> Value {
    json!({"action": "answer", "text": text, "confidence": confidence})
}

/// A small picture of one shade of grey.
pub fn png(shade: u8) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbaImage::from_pixel(32, 16, image::Rgba([shade, shade, shade, 255]))
        .write_to(&mut bytes, image::ImageFormat::Png)
        .unwrap();
    bytes.into_inner()
}

/// A white picture with a magenta box, given by its corners.
pub fn screen(width: u32, height: u32, [left, top, right, bottom]: [u32; 4]) -> Vec<u8> {
    let green = |x, y| if (left..right).contains(&x) && (top..bottom).contains(&y) { 0 } else { 255 };
    let (picture, mut bytes) =
        (image::RgbImage::from_fn(width, height, |x, y| [255, green(x, y), 255].into()), Vec::new());
    picture.write_to(&mut std::io::Cursor::new(&mut bytes), image::ImageFormat::Png).unwrap();
    bytes
}

pub fn act(name: &str) -> Value {
    json!({"action": name})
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
