//! The runs under review, in memory: enough of each episode to list it, kept up with the disk.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::datasets::flaws::{self, Truth};
use crate::domain::label::Label;
use crate::eval::report::{JudgeChoice, ScoredEpisode, ScoredRun};
use crate::store::trace::{EpisodeId, Labels, Run};
use crate::text;

pub struct Catalog {
    runs: Vec<Held>,
    /// Each episode's run and its place there, in the list's order.
    order: Vec<(usize, usize)>,
    /// By id: the place in that order.
    ids: HashMap<String, usize>,
    truths: BTreeMap<String, Truth>,
}

struct Held {
    run: Arc<Run>,
    name: String,
    is_training: bool,
    entries: ScoredRun,
    /// One for each entry.
    cards: Vec<Card>,
    /// Absent until someone labels, so that looking changes nothing.
    store: Option<Labels>,
    /// With their row numbers.
    labels: Vec<(i64, Label)>,
}

/// What is worked out once for an episode.
pub struct Card {
    /// Tells nothing of the run, whose name may be its model's.
    pub id: String,
    pub site: Option<String>,
    /// What a search looks in.
    pub words: String,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub run: &'a Arc<Run>,
    pub run_name: &'a str,
    pub entry: &'a ScoredEpisode,
    pub card: &'a Card,
    /// Only a training episode has one.
    pub truth: Option<&'a Truth>,
}

/// Finds what has changed in one run's folder.
pub struct Watch {
    folder: PathBuf,
    stamps: HashMap<EpisodeId, [Option<SystemTime>; 2]>,
}

pub struct News {
    run: Run,
    /// Nothing for one that has no final episode now.
    changed: HashMap<EpisodeId, Option<(Card, ScoredEpisode)>>,
}

impl Watch {
    pub fn look(&mut self) -> Result<Option<News>> {
        let (run, mut changed) = (Run::open(&self.folder)?, HashMap::new());
        let identity = run.identity();
        for episode_id in &run.manifest.planned {
            let stamp = run.stamp(episode_id);
            if self.stamps.insert(episode_id.clone(), stamp) != Some(stamp) {
                let entry = ScoredEpisode::read(&run, episode_id)
                    .inspect_err(|error| tracing::warn!("{error:#}"))
                    .ok()
                    .flatten();
                changed.insert(episode_id.clone(), entry.map(|entry| (Card::of(&identity, &entry), entry)));
            }
        }
        Ok((!changed.is_empty()).then_some(News { run, changed }))
    }
}

impl Card {
    fn of(run: &str, ScoredEpisode { episode, .. }: &ScoredEpisode) -> Self {
        let (task, answer) = (&episode.task, episode.answer.as_deref().unwrap_or_default());
        Self {
            id: text::digest(format!("{run} {}", episode.id().name()))[..16].to_owned(),
            site: task.brief.site().map(|site| site.name),
            words: [&task.id, &task.brief.instruction, answer].map(text::fold).join("\n"),
        }
    }
}

impl Catalog {
    pub fn new(runs: Vec<Run>, training: Vec<Run>) -> Result<Self> {
        let all = training.into_iter().map(|run| (run, true)).chain(runs.into_iter().map(|run| (run, false)));
        let (mut runs, mut seen) = (Vec::new(), HashMap::new());
        for (run, is_training) in all {
            let folder = run.folder.canonicalize()?;
            match seen.insert(run.identity(), folder.clone()) {
                Some(other) if other == folder => continue,
                Some(other) => {
                    anyhow::bail!("{} is a copy of {}; review one of them", folder.display(), other.display())
                }
                None => {}
            }
            let (entries, cards, store, labels) = Default::default();
            runs.push(Held { name: run.name(), run: Arc::new(run), is_training, entries, cards, store, labels });
        }
        Ok(Self { runs, order: Vec::new(), ids: HashMap::new(), truths: flaws::truths()? })
    }

    pub fn watches(&self) -> Vec<Watch> {
        self.runs.iter().map(|held| Watch { folder: held.run.folder.clone(), stamps: HashMap::new() }).collect()
    }

    pub fn take_in(&mut self, index: usize, News { run, mut changed }: News) -> Result<()> {
        let Held { entries, cards, labels, .. } = &mut self.runs[index];
        let old = entries.all.drain(..).zip(cards.drain(..)).map(|(entry, card)| (entry.episode.id(), (card, entry)));
        let mut old = HashMap::<_, _>::from_iter(old);
        let fresh = HashSet::<_>::from_iter(changed.keys().map(|episode_id| episode_id.task.clone()));
        let relevant =
            Vec::from_iter(labels.iter().map(|(_, label)| label).filter(|label| fresh.contains(&label.task)));
        let current = run.manifest.planned.iter().filter_map(|episode_id| {
            let Some(news) = changed.remove(episode_id) else { return old.remove(episode_id) };
            let (card, mut entry) = news?;
            let key = (episode_id.clone(), entry.episode.attempt);
            relevant.iter().filter(|label| label.episode() == key).for_each(|label| entry.labels.add((*label).clone()));
            Some((card, entry))
        });
        (*cards, entries.all) = current.unzip();
        entries.choose(&[], JudgeChoice::default())?;
        self.runs[index].run = Arc::new(run);

        // Runs are interleaved in no order of their own, so that a place in the list tells nothing of the model.
        let places =
            self.runs.iter().enumerate().flat_map(|(run, held)| (0..held.cards.len()).map(move |place| (run, place)));
        self.order = places.collect();
        self.order.sort_by_key(|&(run, place)| (place, &self.runs[run].cards[place].id));
        let ids = self.order.iter().map(|&(run, place)| self.runs[run].cards[place].id.clone());
        self.ids = ids.zip(0..).collect();
        Ok(())
    }

    /// Reads the labels that have been stored since, by this process or another.
    pub fn catch_up(&mut self) -> Result<()> {
        for Held { run, entries, store, labels, .. } in &mut self.runs {
            if store.is_none() {
                *store = Labels::of(run)?;
            }
            let last = labels.last().map_or(0, |(row, _)| *row);
            let new = store.as_ref().map(|store| store.after(last)).transpose()?.unwrap_or_default();
            if new.is_empty() {
                continue;
            }
            let histories =
                entries.all.iter_mut().map(|entry| ((entry.episode.id(), entry.episode.attempt), &mut entry.labels));
            let mut histories = HashMap::<_, _>::from_iter(histories);
            new.iter().for_each(|(_, label)| {
                _ = histories.get_mut(&label.episode()).map(|history| history.add(label.clone()))
            });
            labels.extend(new);
        }
        Ok(())
    }

    pub fn save(&mut self, id: &str, label: Label) -> Result<()> {
        let (run, _) = self.order[*self.ids.get(id).context("the episode no longer exists")?];
        let Held { run, store, .. } = &mut self.runs[run];
        let store = match store {
            Some(store) => store,
            None => store.insert(Labels::create(run)?),
        };
        store.add(&[label])?;
        self.catch_up()
    }

    /// In the list's order.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = Item<'_>> {
        self.order.iter().map(|place| self.item(*place))
    }

    pub fn find(&self, id: &str) -> Option<Item<'_>> {
        Some(self.item(self.order[*self.ids.get(id)?]))
    }

    /// Without the training ones.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|held| !held.is_training).map(|held| &*held.run)
    }

    fn item(&self, (run, place): (usize, usize)) -> Item<'_> {
        let (held, entry) = (&self.runs[run], &self.runs[run].entries.all[place]);
        let truth = held.is_training.then(|| self.truths.get(&entry.episode.task.id)).flatten();
        Item { run: &held.run, run_name: &held.name, entry, card: &held.cards[place], truth }
    }
}
