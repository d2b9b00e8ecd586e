//! The ways to run gilnun in a rig's scratch folder. Arguments and flags are split at spaces.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{CommandOutput, KEY, Rig, SEARCH_KEY, Trace};

const MODEL_PROVIDERS: [&str; 5] = ["COMPAT", "OPENAI", "ANTHROPIC", "GOOGLE", "OPENROUTER"];
const SEARCH_PROVIDERS: [&str; 4] = ["PERPLEXITY", "BRAVE", "EXA", "TAVILY"];
/// A developer's own values of these variables would change what a test sees.
const UNSET_VARIABLES: [&str; 6] =
    ["JUDGE_API_KEY", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "GILNUN_LOG", "GILNUN_TEST_TIMEOUTS"];

impl Rig {
    /// Runs any gilnun command to its end.
    pub fn exec(&self, arguments: &str) -> CommandOutput {
        CommandOutput::of(&mut self.gilnun(arguments))
    }

    /// Builds any gilnun command. It has the stand-ins' keys, and its Hugging Face Hub is the rig's site.
    pub fn gilnun(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gilnun"));
        command.args(self.expand(arguments).split_whitespace()).current_dir(&self.folder);
        for variable in UNSET_VARIABLES {
            command.env_remove(variable);
        }
        for provider in MODEL_PROVIDERS {
            command.env(format!("{provider}_API_KEY"), KEY);
        }
        for provider in SEARCH_PROVIDERS {
            command.env(format!("{provider}_API_KEY"), SEARCH_KEY);
        }
        if let Some(program) = self.browser.program() {
            command.env("CHROME", program);
        }
        if let Some(timeouts) = self.timeouts {
            command.env("GILNUN_TEST_TIMEOUTS", timeouts);
        }
        command.env("TMPDIR", self.folder.path()).env("GILNUN_CACHE", "cache");
        command.env("HF_HOME", "hf").env("HF_ENDPOINT", self.site.url());
        command
    }

    /// Writes the rig's tasks to `tasks.json`.
    pub fn write_tasks(&self) {
        self.write("tasks.json", json!(self.tasks).to_string());
    }

    /// Builds `gilnun run` over the rig's tasks. It uses the stand-ins and the folder `run`, unless `flags` name
    /// others.
    pub fn run_command(&self, flags: &str) -> Command {
        self.write_tasks();
        let has_question = self.tasks.iter().any(|task| task["problem"].is_string());
        let needs_search = has_question || flags.contains("--search-budget");
        let names_search = flags.contains("--search ") || flags.contains("--search-pages");
        let search = if needs_search && !names_search { self.search.flags("searxng") } else { String::new() };
        let model = if flags.contains("--model") { String::new() } else { self.model.flags() };
        let out = if flags.contains("--out") { "" } else { "--out run" };
        self.gilnun(&format!("run tasks.json {out} --allow-host localhost:{{port}} {model} {search} {flags}"))
    }

    /// Runs the rig's tasks to the end.
    pub fn run(&self, flags: &str) -> CommandOutput {
        CommandOutput::of(&mut self.run_command(flags))
    }

    /// Starts a run of the rig's tasks, and does not wait for it.
    pub fn spawn(&self, flags: &str) -> Child {
        self.run_command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs the rig's tasks, requires exit code 0, and returns the first task's trace.
    #[track_caller]
    pub fn play(&self, flags: &str) -> Trace {
        self.run(flags).exits(0);
        self.trace(self.task_ids()[0])
    }

    /// Plays, and also requires that every move of the first task found its control and was carried out.
    #[track_caller]
    pub fn solve(&self) -> Trace {
        self.solve_with("")
    }

    #[track_caller]
    pub fn solve_with(&self, flags: &str) -> Trace {
        let trace = self.play(flags);
        self.assert_solved(&trace);
        trace
    }

    /// Requires of every task what `solve` requires of the first, and returns the traces in the tasks' order.
    #[track_caller]
    pub fn solve_all(&self, flags: &str) -> Vec<Trace> {
        self.run(flags).exits(0);
        let traces = self.traces();
        for trace in &traces {
            self.assert_solved(trace);
        }
        traces
    }

    #[track_caller]
    fn assert_solved(&self, trace: &Trace) {
        let last_prompt = self.calls_for(trace).pop().map(|call| call.text).unwrap_or_default();
        let reason = &trace.episode["reason"];
        assert_eq!((trace.status(), trace.errors()), ("answered", vec![]), "{reason}\n{last_prompt}");
        assert_eq!(trace.episode["attempt"], 1);
    }

    /// Replays the run into `again`. Requires that every step was faithful, and that no server got a request.
    #[track_caller]
    pub fn replay(&self) -> Trace {
        let traffic = || [self.site.requests().len(), self.outside.requests().len(), self.model.calls().len()];
        let before = traffic();
        assert_eq!(self.exec("replay run --out again --json").json()["replay"]["share"], 1.0);
        assert_eq!(traffic(), before);
        self.trace_in("again")
    }

    /// Runs the stand-in model on a file or a suite of offline items.
    pub fn run_items(&self, items: &str) -> CommandOutput {
        self.exec(&format!("run {items} --out run {}", self.model.flags()))
    }

    /// Returns the JSON report of the folder `run`.
    pub fn report(&self) -> Value {
        self.exec("report run --json").json()[0].take()
    }

    /// Returns each overall figure of a run of items as "NAME VALUE of COUNT", with the value rounded to six places.
    pub fn figures(&self) -> Vec<String> {
        let describe = |figure: &Value| {
            let name = figure["name"].as_str().unwrap();
            let value = figure["value"].as_f64().unwrap_or(f64::NAN);
            format!("{name} {} of {}", (value * 1e6).round() / 1e6, figure["over"])
        };
        self.report()["items"]["figures"].as_array().unwrap().iter().map(describe).collect()
    }

    /// Imports a run with no steps. Each character is one episode's ruling: 1 is a pass, 0 a failure and 2 a lost one.
    pub fn imported_run(self, rulings: &str) -> Self {
        let row =
            |(n, ruling)| json!({"task_id": format!("t{n}"), "confirmed_task": "과제", "run_human_label": ruling});
        self.write("rulings.json", Value::from_iter(rulings.chars().enumerate().map(row)).to_string());
        self.exec("import rulings.json --out runs").exits(0);
        std::fs::rename(self.folder.path().join("runs/run"), self.out()).unwrap();
        self
    }
}
