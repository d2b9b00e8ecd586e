//! Reads the episodes that a run left on disk.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The last attempt at one episode.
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

    /// Returns the result of the step's first action.
    pub fn result(&self, step: usize) -> &Value {
        &self.steps[step]["actions"][0]["result"]
    }

    /// Returns the text that this step's `read` gave.
    pub fn read_text(&self, step: usize) -> &str {
        self.result(step)["read"]["text"].as_str().unwrap()
    }

    /// Returns the errors of the actions that failed, and then those of the replies that could not be read.
    pub fn errors(&self) -> Vec<&str> {
        let failed = (0..self.steps.len()).filter_map(|step| self.result(step)["error"].as_str());
        failed.chain(self.steps.iter().filter_map(|step| step["unreadable"].as_str())).collect()
    }

    /// Returns the path of the page that each step saw.
    pub fn paths(&self) -> Vec<String> {
        let path =
            |step: &Value| url::Url::parse(step["observation"]["url"].as_str().unwrap()).unwrap().path().to_owned();
        self.steps.iter().map(path).collect()
    }

    /// Returns the labels of the controls that the step saw.
    pub fn labels(&self, step: usize) -> Vec<&str> {
        let controls = self.steps[step]["observation"]["controls"].as_array().unwrap();
        controls.iter().map(|control| control["label"].as_str().unwrap()).collect()
    }

    /// Returns each body that the network archive names and then the archive itself, unzipped. Each byte becomes one character.
    pub fn archive(&self) -> String {
        let unzip = |path: &Path| {
            let mut bytes = Vec::new();
            flate2::read::MultiGzDecoder::new(std::fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
            String::from_iter(bytes.into_iter().map(char::from))
        };
        let records = unzip(&self.folder.join("network.warc.gz"));
        let digests = records.lines().filter_map(|line| line.strip_prefix("WARC-Payload-Digest: sha256:"));
        let bodies = digests.map(|digest| self.folder.join(format!("../../bodies/{digest}.gz")));
        String::from_iter(bodies.filter(|body| body.exists()).map(|body| unzip(&body))) + &records
    }

    /// Returns the text that was on the screen before this step.
    pub fn visible_text(&self, step: usize) -> String {
        let lines = self.steps[step]["observation"]["scene"]["lines"].as_array().unwrap();
        Vec::from_iter(lines.iter().map(|line| line["text"].as_str().unwrap())).join("\n")
    }

    /// Returns the verdict of the task's own check.
    pub fn verdict(&self) -> Option<Value> {
        Some(serde_json::from_slice(&std::fs::read(self.folder.join("verdicts/check.json")).ok()?).unwrap())
    }
}
