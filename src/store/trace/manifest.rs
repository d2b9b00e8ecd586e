//! `run.json`: what a run is, and what may change when it resumes.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shards;
use crate::datasets::{Suite, SuiteSource};
use crate::domain::settings::Settings;

/// Raised when older code would misread a run. `Manifest::upgrade` then gains a migration.
const FORMAT: u64 = 1;
/// The same with sealed values, which only a bundle has.
const SEALED_FORMAT: u64 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    /// The version of gilnun that began the run.
    pub gilnun: String,
    pub created: Timestamp,
    pub settings: Settings,
    pub suite: SuiteSource,
    /// SHA-256 of all the suite's tasks as they were read, selected or not.
    pub tasks_sha256: String,
    /// How many those are, with any that could not be understood. Absent where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite_size: Option<usize>,
    /// Imported tasks that the suite does not have, as when it has been revised since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside_suite: Vec<String>,
    /// SHA-256 of each prompt template.
    pub prompts: BTreeMap<String, String>,
    /// By path, the start of the SHA-256 of each picture or video file that a planned item shows.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub media: BTreeMap<String, String>,
    /// Addresses that the model's server or the search provider had earlier in the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_base_urls: Vec<String>,
    /// The format that it was imported from. Its settings then mean nothing, apart from the model's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<String>,
    /// It is a bundle from which the pages' content was taken out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// It is a bundle, whose secrets are stand-ins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// By episode, in a bundle whose model's name had a local path: the `Run::draw` that the whole name gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub draws: BTreeMap<String, String>,
    /// Present if it has only some of a run's shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    /// Every episode that was asked for, so that a report knows which are missing.
    pub planned: Vec<EpisodeId>,
}

/// A place for one final episode.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EpisodeId {
    pub task: String,
    /// Counted from 1.
    pub repeat: u32,
}

impl EpisodeId {
    /// The name of its folder.
    pub fn name(&self) -> String {
        let name = super::file_name(&self.task);
        if self.repeat == 1 { name } else { format!("{name}.{}", self.repeat) }
    }
}

impl Manifest {
    pub fn new(
        settings: Settings,
        suite: &Suite,
        prompts: BTreeMap<String, String>,
        planned: Vec<EpisodeId>,
    ) -> Result<Self> {
        Ok(Self {
            format: FORMAT,
            gilnun: env!("CARGO_PKG_VERSION").to_owned(),
            created: Timestamp::now(),
            settings,
            suite: suite.source.clone(),
            tasks_sha256: suite.digest()?,
            suite_size: Some(suite.tasks.len() + suite.items.as_ref().map_or(0, |items| items.left_out))
                .filter(|size| *size > 0),
            prompts,
            outside_suite: Vec::new(),
            media: BTreeMap::new(),
            earlier_base_urls: Vec::new(),
            imported: None,
            withheld: false,
            masked: false,
            draws: BTreeMap::new(),
            shards: None,
            planned,
        })
    }

    /// For a run that repeats this one's actions.
    pub fn repeated(&self, settings: Settings, planned: Vec<EpisodeId>) -> Self {
        let (gilnun, created) = (env!("CARGO_PKG_VERSION").to_owned(), Timestamp::now());
        Self { format: FORMAT, gilnun, created, settings, planned, masked: false, ..self.clone() }
    }

    /// For a bundle of this run.
    pub fn shared(&self, withheld: bool) -> Self {
        Self { format: SEALED_FORMAT, masked: true, withheld, ..self.clone() }
    }

    pub fn is_sealed(&self) -> bool {
        self.format == SEALED_FORMAT
    }

    pub fn repeats(&self) -> usize {
        self.planned.iter().map(|episode_id| episode_id.repeat as usize).max().unwrap_or(1)
    }

    pub(super) fn upgrade(stored: Value) -> Result<Self> {
        let format = stored["format"].as_u64().unwrap_or_default();
        ensure!(
            format <= SEALED_FORMAT,
            "it has format {format}, and this gilnun reads up to {SEALED_FORMAT}; install a newer one"
        );
        Ok(serde_json::from_value(stored)?)
    }

    /// The selection of tasks may grow. Nothing that could change an episode may differ.
    pub(super) fn resume(mut self, wanted: Self, endpoint_moved: bool) -> Result<Self> {
        let (old, new) = (&mut self.settings, &wanted.settings);
        let addresses =
            [(&mut old.agent.base_url, &new.agent.base_url), (&mut old.search.search_url, &new.search.search_url)];
        for (old, new) in addresses.into_iter().filter(|(old, new)| endpoint_moved && old != new) {
            self.earlier_base_urls.extend(std::mem::replace(old, new.clone()));
        }
        // It follows from the task file, and only decides how replies are scored.
        self.settings.items.types_at_focus = wanted.settings.items.types_at_focus;
        let mut differences = self.differences(&wanted);
        differences.extend(
            (self.shards != wanted.shards)
                .then(|| "--shard differs, and each shard needs a folder of its own".to_owned()),
        );
        if !differences.is_empty() {
            let list = differences.join("\n  ");
            bail!(
                "its results would be mixed:\n  {list}\nGive the earlier settings to go on, or a new folder with --out"
            );
        }
        self.media.extend(wanted.media);
        let known: HashSet<_> = self.planned.iter().cloned().collect();
        self.planned.extend(wanted.planned.into_iter().filter(|episode_id| !known.contains(episode_id)));
        Ok(self)
    }

    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        let shown = |value: &Value| if value.is_null() { "not given".to_owned() } else { value.to_string() };
        for (name, [was, is]) in self.settings.differences(&wanted.settings) {
            let hint =
                if name.ends_with("_url") { " (add --endpoint-moved if only its address has changed)" } else { "" };
            differences.push(format!(
                "--{} was {}, and is now {}{hint}",
                name.replace('_', "-"),
                shown(&was),
                shown(&is)
            ));
        }
        if self.tasks_sha256 != wanted.tasks_sha256 {
            differences.push(format!("the tasks differ from those of {}", self.suite.name));
        }
        let changed = self.prompts.iter().filter(|(name, digest)| wanted.prompts.get(*name) != Some(digest));
        differences.extend(changed.map(|(name, _)| format!("the prompt {name} differs")));
        differences.extend(self.replaced_media(wanted).map(|path| format!("the file {path} has been replaced")));
        differences
    }

    /// A picture or video that both show, and that is not the same file.
    pub fn replaced_media(&self, other: &Self) -> Option<String> {
        let is_replaced =
            |(path, digest): &(&String, &String)| other.media.get(*path).is_some_and(|theirs| theirs != *digest);
        self.media.iter().find(is_replaced).map(|(path, _)| crate::text::printable(path, 200))
    }
}
