//! What a command printed, and what it left on disk.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &[&str]) {
        super::assert_has(&self.exits(code).stderr, saying);
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }
}

/// One final episode.
pub struct Trace {
    pub folder: PathBuf,
    pub episode: Value,
    pub steps: Vec<Value>,
}

impl Trace {
    pub fn all(run: &Path) -> Vec<Self> {
        let folders = std::fs::read_dir(run.join("episodes")).into_iter().flatten().map(|entry| entry.unwrap().path());
        let read = |folder: PathBuf| {
            let episode = serde_json::from_slice(&std::fs::read(folder.join("episode.json")).ok()?).unwrap();
            let lines = std::fs::read_to_string(folder.join("steps.jsonl")).unwrap();
            Some(Self {
                folder,
                episode,
                steps: lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
            })
        };
        folders.filter_map(read).collect()
    }

    pub fn find(run: &Path, id: &str) -> Option<Self> {
        Self::all(run).into_iter().find(|trace| trace.episode["task"]["id"] == id)
    }

    pub fn status(&self) -> &str {
        self.episode["status"].as_str().unwrap()
    }

    /// Of the step's first action.
    pub fn result(&self, step: usize) -> &Value {
        &self.steps[step]["actions"][0]["result"]
    }

    pub fn errors(&self) -> Vec<&str> {
        let failed = (0..self.steps.len()).filter_map(|step| self.result(step)["error"].as_str());
        failed.chain(self.steps.iter().filter_map(|step| step["unreadable"].as_str())).collect()
    }

    /// The path of the page that each step saw.
    pub fn paths(&self) -> Vec<String> {
        let path =
            |step: &Value| url::Url::parse(step["observation"]["url"].as_str().unwrap()).unwrap().path().to_owned();
        self.steps.iter().map(path).collect()
    }

    /// The labels of the controls that the step saw.
    pub fn labels(&self, step: usize) -> Vec<&str> {
        let controls = self.steps[step]["observation"]["controls"].as_array().unwrap();
        controls.iter().map(|control| control["label"].as_str().unwrap()).collect()
    }

    /// Its archive, unzipped. Each byte is one character.
    pub fn archive(&self) -> String {
        let (file, mut bytes) = (std::fs::File::open(self.folder.join("network.warc.gz")).unwrap(), Vec::new());
        std::io::Read::read_to_end(&mut flate2::read::MultiGzDecoder::new(file), &mut bytes).unwrap();
        bytes.into_iter().map(char::from).collect()
    }

    /// The text in sight before this step.
    pub fn sight(&self, step: usize) -> String {
        let lines = self.steps[step]["observation"]["scene"]["lines"].as_array().unwrap();
        Vec::from_iter(lines.iter().map(|line| line["text"].as_str().unwrap())).join("\n")
    }

    pub fn verdict(&self) -> Option<Value> {
        Some(serde_json::from_slice(&std::fs::read(self.folder.join("verdicts/check.json")).ok()?).unwrap())
    }
}
