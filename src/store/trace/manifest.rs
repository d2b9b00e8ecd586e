//! Defines `run.json`, which says what a run is, and decides what may change when the run is resumed. It reads and
//! writes no files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::EpisodeId;
use super::layout::SHARD_PREFIX;
use crate::datasets::{Suite, SuiteSource};
use crate::domain::settings::Settings;
use crate::domain::task::Shard;
use crate::text;

/// Raise this when older code would misread a run, and add a migration to `Manifest::upgrade`.
///
/// Format 2 stores only what is new in a request, and seals the answers in a bundle.
const FORMAT: u64 = 2;

/// What a run is: its settings, its tasks and its planned episodes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    /// The version of gilnun that began the run.
    pub gilnun: String,
    pub created: Timestamp,
    pub settings: Settings,
    pub suite: SuiteSource,
    /// The SHA-256 of all the suite's tasks as they were read, whether or not they were selected.
    pub tasks_sha256: String,
    /// The number of the suite's tasks, including any that could not be understood. It is absent if unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite_size: Option<usize>,
    /// Imported tasks that the suite does not have, for example because it has been revised since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside_suite: Vec<String>,
    /// The SHA-256 of each prompt template.
    pub prompts: BTreeMap<String, String>,
    /// The start of the SHA-256 of each picture or video that a planned item shows, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub media: BTreeMap<String, String>,
    /// Addresses that the model's server or the search provider had earlier in the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_base_urls: Vec<String>,
    /// The format that the run was imported from. Its settings then mean nothing, apart from the model's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<String>,
    /// The run is a bundle from which the pages' content was removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// The run is a bundle, in which placeholders have replaced the secrets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// Each episode's `Run::review_order_key` from before masking. Only a bundle whose model's name had a local path
    /// has these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub draws: BTreeMap<String, String>,
    /// Present if the folder has only some of the run's shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    /// Every episode that was asked for, so that a report knows which are missing.
    pub planned: Vec<EpisodeId>,
}

/// Which of a run's shards a folder has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shards {
    /// The shards' numbers, counted from 1.
    pub has: BTreeSet<u32>,
    /// The number of shards in the whole run.
    pub of: u32,
}

impl From<Shard> for Shards {
    fn from(Shard { index, of }: Shard) -> Self {
        Self { has: [index].into(), of }
    }
}

impl Shards {
    /// Returns the default name of a shard's folder.
    pub fn folder_name(Shard { index, of }: Shard) -> String {
        format!("{SHARD_PREFIX}{index}-of-{of}")
    }
}

impl Manifest {
    pub fn new(
        settings: Settings,
        suite: &Suite,
        prompts: BTreeMap<String, String>,
        planned: Vec<EpisodeId>,
    ) -> Result<Self> {
        let left_out = suite.items.as_ref().map_or(0, |items| items.left_out);
        let suite_size = suite.tasks.len() + left_out;
        Ok(Self {
            format: FORMAT,
            gilnun: env!("CARGO_PKG_VERSION").to_owned(),
            created: Timestamp::now(),
            settings,
            suite: suite.source.clone(),
            tasks_sha256: suite.digest()?,
            suite_size: (suite_size > 0).then_some(suite_size),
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

    /// Returns the manifest for a run that replays this run's actions.
    pub fn for_replay(&self, settings: Settings, planned: Vec<EpisodeId>) -> Self {
        let gilnun = env!("CARGO_PKG_VERSION").to_owned();
        let created = Timestamp::now();
        Self { format: FORMAT, gilnun, created, settings, planned, masked: false, ..self.clone() }
    }

    /// Returns the manifest for a bundle of this run.
    pub fn for_bundle(&self, withheld: bool) -> Self {
        Self { format: FORMAT, masked: true, withheld, ..self.clone() }
    }

    pub fn is_sealed(&self) -> bool {
        self.masked && self.format >= 2
    }

    pub(super) fn is_from_newer_version(&self) -> bool {
        let numbers =
            |version: &str| Vec::from_iter(version.split(['.', '-']).map_while(|part| part.parse::<u32>().ok()));
        numbers(&self.gilnun) > numbers(env!("CARGO_PKG_VERSION"))
    }

    /// Returns how many times each task is played.
    pub fn repeats(&self) -> usize {
        self.planned.iter().map(|episode_id| episode_id.repeat as usize).max().unwrap_or(1)
    }

    /// Reads a stored manifest of this format or of an earlier one.
    pub(super) fn upgrade(stored: Value) -> Result<Self> {
        let format = stored["format"].as_u64().unwrap_or_default();
        ensure!(format <= FORMAT, "it has format {format}, and this gilnun reads up to {FORMAT}; install a newer one");
        Ok(serde_json::from_value(stored)?)
    }

    /// Returns the manifest of the resumed run. The selection of tasks may grow, but nothing that could change an
    /// episode may differ.
    pub(super) fn resume(mut self, wanted: Self, endpoint_moved: bool) -> Result<Self> {
        if endpoint_moved {
            self.move_endpoints(&wanted.settings);
        }
        // This setting may change: it follows from the task file, and only decides how replies are scored.
        self.settings.items.types_at_focus = wanted.settings.items.types_at_focus;

        let mut differences = self.differences(&wanted);
        if self.shards != wanted.shards {
            differences.push("--shard differs, and each shard needs a folder of its own".to_owned());
        }
        if !differences.is_empty() {
            let list = differences.join("\n  ");
            bail!(
                "its results would be mixed:\n  {list}\nGive the earlier settings to go on, or a new folder with --out"
            );
        }
        self.format = FORMAT;
        self.media.extend(wanted.media);
        let known: HashSet<_> = self.planned.iter().cloned().collect();
        self.planned.extend(wanted.planned.into_iter().filter(|episode_id| !known.contains(episode_id)));
        Ok(self)
    }

    /// Takes the new addresses of the model's server and of the search provider, and remembers the old ones.
    fn move_endpoints(&mut self, wanted: &Settings) {
        let addresses = [
            (&mut self.settings.agent.base_url, &wanted.agent.base_url),
            (&mut self.settings.search.search_url, &wanted.search.search_url),
        ];
        for (stored, new) in addresses {
            if stored != new
                && let Some(old) = std::mem::replace(stored, new.clone())
            {
                self.earlier_base_urls.push(old);
            }
        }
    }

    /// Returns a sentence for each difference that could change an episode.
    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        let show = |value: &Value| if value.is_null() { "not given".to_owned() } else { value.to_string() };
        for (name, [old, new]) in self.settings.differences(&wanted.settings) {
            let flag = name.replace('_', "-");
            let hint =
                if name.ends_with("_url") { " (add --endpoint-moved if only its address has changed)" } else { "" };
            differences.push(format!("--{flag} was {}, and is now {}{hint}", show(&old), show(&new)));
        }
        if self.tasks_sha256 != wanted.tasks_sha256 {
            differences.push(format!("the tasks differ from those of {}", self.suite.name));
        }
        for (name, digest) in &self.prompts {
            if wanted.prompts.get(name) != Some(digest) {
                differences.push(format!("the prompt {name} differs"));
            }
        }
        if let Some(path) = self.replaced_media(wanted) {
            differences.push(format!("the file {path} has been replaced"));
        }
        differences
    }

    /// Returns the path of a picture or video that both runs show, but with different content.
    pub fn replaced_media(&self, other: &Self) -> Option<String> {
        let is_replaced =
            |(path, digest): &(&String, &String)| other.media.get(*path).is_some_and(|theirs| theirs != *digest);
        self.media.iter().find(is_replaced).map(|(path, _)| text::printable(path, 200))
    }
}
