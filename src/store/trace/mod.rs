//! The run folder, which `docs/run-folder.md` describes. It knows no browser and no model.

mod account;
mod episode;
mod fidelity;
mod labels;
mod ledger;
mod manifest;
mod masking;
#[cfg(feature = "temporal")]
mod merge;
mod sealing;
mod secrets;
mod shards;
mod step;
mod writer;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use episode::{Episode, ErrorSource, FaultOwner, Limit, Outcome, Recorder, SearchUsage, Status, Totals};
pub use fidelity::{Aspect, Divergence, Fidelity};
pub use labels::Labels;
pub use ledger::{Ledger, Spenders, Spending, spent_towards_cap};
pub use manifest::{EpisodeId, Manifest};
pub use masking::masked;
pub use sealing::Spoilers;
pub use secrets::{Masks, add_folders};
pub use shards::Shards;
pub use step::{ActionRecord, Step, Timings, Turn};
pub use writer::{RunWriter, Work, require_no_run_file};

use crate::domain::verdict::{JudgeCall, JudgeId, Verdict};
use crate::files::{self, Readers};
use crate::text;

const MANIFEST: &str = "run.json";
pub const EPISODE: &str = "episode.json";
pub const STEPS: &str = "steps.jsonl";
pub const ARCHIVE: &str = "network.warc.gz";
const SECRETS: &str = "secrets.json";
const VERDICTS: &str = "verdicts";
pub const SPENDING: &str = "spending.jsonl";
pub const LABELS: &str = "labels.sqlite";
const EPISODES: &str = "episodes";
const ATTEMPTS: &str = "attempts";

/// A run folder, open for reading.
#[derive(Debug, Clone)]
pub struct Run {
    pub folder: PathBuf,
    pub manifest: Manifest,
    parts: Arc<shards::Parts>,
    /// Present if it is read with its secrets masked.
    view: Option<Arc<secrets::View>>,
}

impl Run {
    pub fn new(folder: &Path, manifest: Manifest) -> Self {
        Self { folder: folder.to_owned(), manifest, parts: Arc::default(), view: None }
    }

    /// A run's folder, or one that has its shards.
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, shards) = (folder.join(MANIFEST), shards::folders_in(folder));
        if !path.exists() && !shards.is_empty() {
            return Self::of_shards(folder, &shards);
        }
        ensure!(
            !folder.is_file(),
            "{} is not a run's folder. If it is a zipped bundle, unzip it first",
            folder.display()
        );
        ensure!(
            path.exists(),
            "{} is not a run: it has no {MANIFEST}. Give the folder that `run` wrote",
            folder.display()
        );
        let manifest =
            Manifest::upgrade(read_json(&path)?).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::new(folder, manifest))
    }

    /// A run, or else the runs directly inside a folder. Shards are not joined.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let runs_at = |path: PathBuf| if path.join(MANIFEST).exists() { vec![path] } else { shards::folders_in(&path) };
        let mut inner = Vec::from_iter(inside(folder.to_owned()).flat_map(runs_at));
        inner.sort();
        if inner.is_empty() || folder.join(MANIFEST).exists() {
            inner = vec![folder.to_owned()];
        }
        inner.iter().map(|path| Self::open(path)).collect()
    }

    /// The slot's final episode, if it has one yet.
    pub fn episode(&self, episode_id: &EpisodeId) -> Result<Option<Episode>> {
        let path = self.episode_folder(episode_id).join(EPISODE);
        let remedy = "delete that episode's folder, and the run's command will do it again";
        path.exists()
            .then(|| self.record(episode_id, &path).map_err(|error| anyhow::anyhow!("{error:#}; {remedy}")))
            .transpose()
    }

    /// The final episodes of these tasks, or of all if none is named.
    pub fn episodes(&self, only: &[String]) -> Result<Vec<Episode>> {
        let episode_ids =
            self.manifest.planned.iter().filter(|episode_id| only.is_empty() || only.contains(&episode_id.task));
        let episodes =
            episode_ids.filter_map(|episode_id| self.episode(episode_id).transpose()).collect::<Result<Vec<_>>>()?;
        match only.iter().find(|id| episodes.iter().all(|episode| episode.task.id != **id)) {
            Some(id) => bail!("{} has no finished episode of the task {id}", self.folder.display()),
            None => Ok(episodes),
        }
    }

    /// All of the slot's verdicts, in the order of their judges' names.
    pub fn verdicts(&self, episode_id: &EpisodeId) -> Result<Vec<Verdict>> {
        Ok(self.verdicts_with_paths(episode_id)?.into_iter().map(|(verdict, _)| verdict).collect())
    }

    pub fn verdicts_with_paths(&self, episode_id: &EpisodeId) -> Result<Vec<(Verdict, PathBuf)>> {
        let files = inside(self.episode_folder(episode_id).join(VERDICTS));
        let files = files.filter(|path| path.extension().is_some_and(|kind| kind == "json") && !is_hidden(path));
        let mut verdicts =
            files.map(|path| Ok((self.record(episode_id, &path)?, path))).collect::<Result<Vec<(Verdict, _)>>>()?;
        verdicts.sort_by(|(a, _), (b, _)| a.judge.cmp(&b.judge));
        Ok(verdicts)
    }

    pub fn add_verdict(&self, episode_id: &EpisodeId, verdict: &Verdict) -> Result<()> {
        let folder = self.episode_folder(episode_id);
        let record = self.sealed_if_shared(episode_id, verdict)?;
        write_verdict(&folder, &verdict.judge, &record)
            .with_context(|| format!("cannot write a verdict to {}", folder.display()))
    }

    /// The steps of the slot's latest attempt, without the requests, which are large and repeat each other.
    pub fn steps(&self, episode_id: &EpisodeId) -> Result<Vec<Step>> {
        let mut steps: Vec<Step> = self.records(episode_id, &self.episode_folder(episode_id).join(STEPS))?;
        steps.iter_mut().for_each(|step| step.turn.request = None);
        Ok(steps)
    }

    /// One step, with its request.
    pub fn step(&self, episode_id: &EpisodeId, index: usize) -> Result<Option<Step>> {
        let path = self.episode_folder(episode_id).join(STEPS);
        let mut lines = io::BufReader::new(File::open(&path)?).split(b'\n');
        let step = lines.nth(index).map(|line| self.parse(episode_id, &line?));
        step.transpose().with_context(|| format!("{} is damaged", path.display()))
    }

    /// The model that the server said had answered, by the first finished episode that has a reply.
    pub fn served_model(&self) -> Result<Option<String>> {
        for episode_id in
            self.manifest.planned.iter().filter(|episode_id| self.episode_folder(episode_id).join(EPISODE).exists())
        {
            if let Some(step) = self.steps(episode_id)?.iter().find(|step| step.turn.own_reply().is_some()) {
                return Ok(step.turn.served_model());
            }
        }
        Ok(None)
    }

    /// Changes whenever the slot gets a final episode or a verdict.
    pub fn stamp(&self, episode_id: &EpisodeId) -> [Option<SystemTime>; 2] {
        [EPISODE, VERDICTS]
            .map(|name| fs::metadata(self.episode_folder(episode_id).join(name)).and_then(|file| file.modified()).ok())
    }

    /// The calls that a judge has made on the slot.
    pub fn calls(&self, episode_id: &EpisodeId, judge: &JudgeId) -> Result<Vec<JudgeCall>> {
        self.records(episode_id, &self.calls_path(episode_id, judge))
    }

    pub fn add_call(&self, episode_id: &EpisodeId, judge: &JudgeId, call: &JudgeCall) -> Result<()> {
        let path = self.calls_path(episode_id, judge);
        let call = self.sealed_if_shared(episode_id, call)?;
        let append = || {
            fs::create_dir_all(self.episode_folder(episode_id).join(VERDICTS))?;
            // A line that a killed process left unfinished would run into this one.
            let whole =
                fs::read(&path).unwrap_or_default().iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let mut file = files::private().append(true).open(&path)?;
            file.set_len(whole as u64)?;
            file.write_all(format!("{call}\n").as_bytes())
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The picture's bytes. Its name is data, so neither it nor a link may lead out of the run's folder.
    pub fn picture(&self, episode_id: &EpisodeId, name: &str) -> Result<Vec<u8>> {
        if let Some(view) = &self.view
            && let Some(covered) = view.of_episode(episode_id)?.covered.get(name)
        {
            return Ok(covered.data.to_vec());
        }
        let path = self.episode_folder(episode_id).join(name);
        let cannot_read = || format!("cannot read {}", path.display());
        let real = path.canonicalize().with_context(cannot_read)?;
        let is_plain = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        ensure!(
            is_plain && real.starts_with(self.home(episode_id).folder.canonicalize()?),
            "the screenshot {name:?} is outside its run's folder"
        );
        fs::read(real).with_context(cannot_read)
    }

    pub fn archive_path(&self, episode_id: &EpisodeId) -> PathBuf {
        self.episode_folder(episode_id).join(ARCHIVE)
    }

    /// For work that needs more of a run than its figures.
    pub fn open_whole(folder: &Path) -> Result<Self> {
        let run = Self::open(folder)?;
        ensure!(
            !run.manifest.withheld,
            "{} was shared without its content, so it can only be reported on",
            folder.display()
        );
        Ok(run)
    }

    /// The one that is there, if a new command would have to resume it.
    pub fn with_results(folder: &Path) -> Option<Self> {
        Self::open(folder).ok().filter(|_| has_results(folder))
    }

    /// One of the slot's JSON files.
    fn record<T: DeserializeOwned>(&self, episode_id: &EpisodeId, path: &Path) -> Result<T> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.parse(episode_id, &bytes).with_context(|| format!("{} is damaged", path.display()))
    }

    /// One of its JSON Lines files, without a last line that was cut short. A missing file has none.
    pub fn records<T: DeserializeOwned>(&self, episode_id: &EpisodeId, path: &Path) -> Result<Vec<T>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines
            .map(|line| self.parse(episode_id, line).with_context(|| format!("{} is damaged", path.display())))
            .collect()
    }

    /// Every record of an episode is read here, so none escapes unsealing or masking.
    fn parse<T: DeserializeOwned>(&self, episode_id: &EpisodeId, json: &[u8]) -> Result<T> {
        if !self.manifest.is_sealed() && self.view.is_none() {
            return Ok(serde_json::from_slice(json)?);
        }
        let mut record = serde_json::from_slice(json)?;
        if self.manifest.is_sealed() {
            sealing::unseal(&mut record);
        }
        if let Some(view) = &self.view {
            view.of_episode(episode_id)?.apply(&mut record);
        }
        Ok(serde_json::from_value(record)?)
    }

    /// A bundle stays fit to pass on after it has been judged.
    fn sealed_if_shared(&self, episode_id: &EpisodeId, record: &impl Serialize) -> Result<Value> {
        let mut record = serde_json::to_value(record)?;
        if self.manifest.is_sealed()
            && let Some(episode) = self.episode(episode_id)?
        {
            Spoilers::of(&episode).seal(&mut record);
        }
        Ok(record)
    }

    pub fn verdict_path(&self, episode_id: &EpisodeId, judge: &JudgeId) -> PathBuf {
        verdict_path(&self.episode_folder(episode_id), judge)
    }

    pub fn calls_path(&self, episode_id: &EpisodeId, judge: &JudgeId) -> PathBuf {
        self.verdict_path(episode_id, judge).with_extension("calls.jsonl")
    }

    /// Its folder's own name, and before a shard's that of the whole.
    pub fn name(&self) -> String {
        let folder = self.folder.canonicalize().unwrap_or_default();
        Vec::from_iter(shards::whole_of(&folder).into_iter().chain([&*folder]).map(folder_name)).join("-")
    }

    /// Tells it from another run of the same name.
    pub fn identity(&self) -> String {
        format!("{}@{:.0}", self.name(), self.manifest.created)
    }

    pub fn episode_folder(&self, episode_id: &EpisodeId) -> PathBuf {
        self.home(episode_id).folder.join(EPISODES).join(episode_id.name())
    }

    fn attempts_folder(&self, episode_id: &EpisodeId) -> PathBuf {
        self.folder.join(ATTEMPTS).join(episode_id.name())
    }

    /// A file may be replaced if no model has answered about it, as when it was damaged.
    fn manifest_for(mut self, wanted: &Manifest) -> Result<Manifest> {
        if self.manifest.replaced_media(wanted).is_some() {
            let episodes = self.episodes(&[])?;
            let answered = episodes.iter().filter(|episode| !episode.outcome.is_lost());
            let shown = HashSet::<_>::from_iter(
                answered.filter_map(|episode| episode.task.brief.exhibit.as_ref()?.media.path()),
            );
            self.manifest.media.retain(|path, _| shown.contains(path));
        }
        Ok(self.manifest)
    }

    /// Whether the slot has no final episode, or with `retry` one that a site or the harness lost.
    pub fn needs(&self, episode_id: &EpisodeId, retry: bool) -> Result<bool> {
        Ok(self.episode(episode_id)?.is_none_or(|episode| retry && episode.outcome.is_lost()))
    }
}

fn folder_name(folder: &Path) -> String {
    folder.canonicalize().unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn inside(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_results(run: &Path) -> bool {
    let has_steps = |attempt: &Path| fs::metadata(attempt.join(STEPS)).is_ok_and(|steps| steps.len() > 0);
    let mut attempts = inside(run.join(EPISODES)).chain(inside(run.join(ATTEMPTS)).flat_map(inside));
    attempts.any(|attempt| has_steps(&attempt) || attempt.join(EPISODE).exists())
}

/// A name for any text that is safe in a path, and distinct even where the file system ignores case.
pub fn file_name(text: &str) -> String {
    let is_safe = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-' | '가'..='힣');
    let safe: String = text.to_lowercase().chars().map(|c| if is_safe(c) { c } else { '_' }).take(60).collect();
    if safe == text && !safe.is_empty() { safe } else { format!("{safe}~{}", &text::digest(text)[..10]) }
}

fn write_verdict(episode: &Path, judge: &JudgeId, verdict: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(episode.join(VERDICTS))?;
    write_json(&verdict_path(episode, judge), verdict)
}

fn verdict_path(episode: &Path, judge: &JudgeId) -> PathBuf {
    episode.join(VERDICTS).join(format!("{}.json", file_name(&judge.in_full())))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

/// For an episode's files, any of which may hold a secret.
fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    files::write_whole(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes(), Readers::Owner)
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn ids_become_distinct_names_inside_their_folder() {
        let long = "가".repeat(300);
        let ids = ["a", "A", "../a", "__/a", "a/b", "a_b", "a.2", "", ".", "과제-1", &long, &long[3..]];
        let names: std::collections::HashSet<_> = ids.iter().map(|id| file_name(id).to_lowercase()).collect();
        assert_eq!(names.len(), ids.len());
        assert!(names.iter().all(|name| !name.contains(['/', '.']) && name.len() < 200));
        assert!(names.contains("과제-1"));
    }
}
