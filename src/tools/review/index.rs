//! Keeps enough of each episode in memory to list it, and follows changes on the disk. It does not know who is asking.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use crate::datasets::flaws::{self, GroundTruth};
use crate::domain::label::Label;
use crate::eval::report::{JudgeChoice, ScoredEpisode, ScoredRun};
use crate::files::FileAccess;
use crate::store::trace::{EpisodeId, LabelStore, Run};
use crate::text;

pub struct EpisodeIndex {
    runs: Vec<IndexedRun>,
    /// Every episode, in the order of the list.
    order: Vec<EpisodePosition>,
    /// The same episodes, by their public ids.
    by_id: HashMap<String, EpisodePosition>,
    /// The true result of each training task.
    truths: BTreeMap<String, GroundTruth>,
}

#[derive(Clone, Copy)]
struct EpisodePosition {
    run: usize,
    episode: usize,
}

struct IndexedRun {
    run: Arc<Run>,
    name: String,
    is_training: bool,
    scored: ScoredRun,
    /// One for each scored episode, in the same order.
    keys: Vec<EpisodeKeys>,
    /// `None` until someone saves a label, so that viewing a run does not change it.
    label_store: Option<LabelStore>,
    /// The labels that have been read, with their row numbers in the store.
    labels: Vec<(i64, Label)>,
}

/// The values by which an episode is found. They are computed only once.
pub struct EpisodeKeys {
    /// The public id. It reveals nothing about the run, whose name may be its model's name.
    pub id: String,
    pub site: Option<String>,
    /// The text that the search box looks in.
    pub search_text: String,
}

#[derive(Clone, Copy)]
pub struct IndexedEpisode<'a> {
    pub run: &'a Arc<Run>,
    pub run_name: &'a str,
    pub scored: &'a ScoredEpisode,
    pub keys: &'a EpisodeKeys,
    /// Only a training episode has a known true result.
    pub truth: Option<&'a GroundTruth>,
}

/// Finds what has changed in one run's folder.
pub struct RunWatcher {
    folder: PathBuf,
    modified: HashMap<EpisodeId, [Option<SystemTime>; 2]>,
}

pub struct RunChanges {
    run: Run,
    /// The value is `None` for an episode that is not finished now, or that cannot be read.
    episodes: HashMap<EpisodeId, Option<(EpisodeKeys, ScoredEpisode)>>,
}

impl IndexedEpisode<'_> {
    pub fn is_training(&self) -> bool {
        self.truth.is_some()
    }

    pub fn is_replay(&self) -> bool {
        self.run.manifest.settings.archive.replay
    }
}

impl RunWatcher {
    /// Reads the episodes that have changed since the last call. Returns `None` if there are none.
    pub fn poll(&mut self) -> Result<Option<RunChanges>> {
        let run = Run::open(&self.folder)?;
        let run_identity = run.identity();
        let mut episodes = HashMap::new();
        for episode_id in &run.manifest.planned {
            let modified = run.modification_times(episode_id);
            if self.modified.insert(episode_id.clone(), modified) == Some(modified) {
                continue;
            }
            let scored = read_whole(&run, episode_id).unwrap_or_else(|error| {
                tracing::warn!("{error:#}");
                None
            });
            episodes.insert(episode_id.clone(), scored.map(|scored| (EpisodeKeys::of(&run_identity, &scored), scored)));
        }
        Ok((!episodes.is_empty()).then_some(RunChanges { run, episodes }))
    }
}

/// Nobody could label an episode that has lost steps, so it is not listed.
fn read_whole(run: &Run, episode_id: &EpisodeId) -> Result<Option<ScoredEpisode>> {
    let Some(scored) = ScoredEpisode::read(run, episode_id)? else { return Ok(None) };
    Ok(run.has_last_step(&scored.episode)?.then_some(scored))
}

impl EpisodeKeys {
    fn of(run_identity: &str, ScoredEpisode { episode, .. }: &ScoredEpisode) -> Self {
        let task = &episode.task;
        let answer = episode.answer.as_deref().unwrap_or_default();
        Self {
            id: text::digest(format!("{run_identity} {}", episode.id().name()))[..16].to_owned(),
            site: task.brief.site().map(|site| site.name),
            search_text: [&task.id, &task.brief.instruction, answer].map(text::fold).join("\n"),
        }
    }
}

impl IndexedRun {
    fn new(run: Run, is_training: bool) -> Self {
        Self {
            name: run.name(),
            run: Arc::new(run),
            is_training,
            scored: ScoredRun::default(),
            keys: Vec::new(),
            label_store: None,
            labels: Vec::new(),
        }
    }

    fn apply_changes(&mut self, RunChanges { run, episodes: mut changed }: RunChanges) -> Result<()> {
        let mut unchanged = HashMap::new();
        for (keys, scored) in self.keys.drain(..).zip(self.scored.episodes.drain(..)) {
            unchanged.insert(scored.episode.id(), (keys, scored));
        }
        // An episode that was read again has no labels yet, so it gets those that have been loaded before.
        let changed_tasks = HashSet::<_>::from_iter(changed.keys().map(|episode_id| episode_id.task.clone()));
        let labels = self.labels.iter().map(|(_, label)| label);
        let labels = Vec::from_iter(labels.filter(|label| changed_tasks.contains(&label.task)));
        for (episode_id, episode) in &mut changed {
            let Some((_, scored)) = episode else { continue };
            let attempt = (episode_id.clone(), scored.episode.attempt);
            for label in labels.iter().filter(|label| label.attempt_key() == attempt) {
                scored.labels.add((*label).clone());
            }
        }
        for episode_id in &run.manifest.planned {
            if let Some((keys, scored)) = changed.remove(episode_id).unwrap_or_else(|| unchanged.remove(episode_id)) {
                self.keys.push(keys);
                self.scored.episodes.push(scored);
            }
        }
        self.scored.choose_verdicts(&[], JudgeChoice::default())?;
        self.run = Arc::new(run);
        Ok(())
    }

    fn load_new_labels(&mut self) -> Result<()> {
        if self.label_store.is_none() {
            self.label_store = self.run.skip_damaged(LabelStore::of(&self.run))?.flatten();
        }
        let Some(store) = &self.label_store else { return Ok(()) };
        let last_row = self.labels.last().map_or(0, |(row, _)| *row);
        let new_labels = self.run.skip_damaged(store.after(last_row))?.unwrap_or_default();
        if new_labels.is_empty() {
            return Ok(());
        }
        let mut histories = HashMap::new();
        for scored in &mut self.scored.episodes {
            histories.insert((scored.episode.id(), scored.episode.attempt), &mut scored.labels);
        }
        for (_, label) in &new_labels {
            if let Some(history) = histories.get_mut(&label.attempt_key()) {
                history.add(label.clone());
            }
        }
        self.labels.extend(new_labels);
        Ok(())
    }
}

impl EpisodeIndex {
    /// The index has no episodes until it gets the first changes from its watchers.
    pub fn new(runs: Vec<Run>, training: Vec<Run>) -> Result<Self> {
        let all_runs = training.into_iter().map(|run| (run, true)).chain(runs.into_iter().map(|run| (run, false)));
        let mut runs = Vec::new();
        let mut folders_by_identity = HashMap::new();
        for (run, is_training) in all_runs {
            let folder = run.folder.canonicalize()?;
            match folders_by_identity.insert(run.identity(), folder.clone()) {
                None => runs.push(IndexedRun::new(run, is_training)),
                Some(other) if other == folder => {}
                Some(other) => bail!("{} is a copy of {}; review one of them", folder.display(), other.display()),
            }
        }
        Ok(Self { runs, order: Vec::new(), by_id: HashMap::new(), truths: flaws::ground_truths()? })
    }

    pub fn watchers(&self) -> Vec<RunWatcher> {
        let folders = self.runs.iter().map(|indexed| indexed.run.folder.clone());
        folders.map(|folder| RunWatcher { folder, modified: HashMap::new() }).collect()
    }

    pub fn apply_changes(&mut self, run_number: usize, changes: RunChanges) -> Result<()> {
        self.runs[run_number].apply_changes(changes)?;

        self.order.clear();
        for (run, indexed) in self.runs.iter().enumerate() {
            self.order.extend((0..indexed.keys.len()).map(|episode| EpisodePosition { run, episode }));
        }
        // The runs are interleaved by id, so that an episode's place in the list reveals nothing about its model.
        let id_at = |position: &EpisodePosition| &self.runs[position.run].keys[position.episode].id;
        self.order.sort_by_key(|position| (position.episode, id_at(position)));
        self.by_id = self.order.iter().map(|position| (id_at(position).clone(), *position)).collect();
        Ok(())
    }

    /// Reads the labels that this process or another one has stored since the last call.
    pub fn load_new_labels(&mut self) -> Result<()> {
        self.runs.iter_mut().try_for_each(IndexedRun::load_new_labels)
    }

    pub fn save_label(&mut self, id: &str, label: Label) -> Result<()> {
        let position = self.by_id.get(id).context("the episode no longer exists")?;
        let IndexedRun { run, label_store, .. } = &mut self.runs[position.run];
        let store = match label_store {
            Some(store) => store,
            None => label_store.insert(LabelStore::create(run, FileAccess::Owner)?),
        };
        store.add(&[label])?;
        self.load_new_labels()
    }

    /// Returns the episodes in the order of the list.
    pub fn episodes(&self) -> impl DoubleEndedIterator<Item = IndexedEpisode<'_>> {
        self.order.iter().map(|position| self.episode_at(*position))
    }

    pub fn find(&self, id: &str) -> Option<IndexedEpisode<'_>> {
        Some(self.episode_at(*self.by_id.get(id)?))
    }

    /// Returns the runs under review, without the training runs.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|indexed| !indexed.is_training).map(|indexed| &*indexed.run)
    }

    fn episode_at(&self, position: EpisodePosition) -> IndexedEpisode<'_> {
        let indexed = &self.runs[position.run];
        let scored = &indexed.scored.episodes[position.episode];
        IndexedEpisode {
            run: &indexed.run,
            run_name: &indexed.name,
            scored,
            keys: &indexed.keys[position.episode],
            truth: if indexed.is_training { self.truths.get(&scored.episode.task.id) } else { None },
        }
    }
}
