//! Counts runs' episodes, and sets the figures out. It reads traces and never opens a browser.

mod agreement;
mod analysis;
mod annotators;
pub mod audit;
mod charts;
mod compare;
mod comparison;
mod correction;
mod cost;
mod csv;
mod document;
mod entries;
mod items;
mod questions;
mod render;
mod reuse;
mod scorecard;
mod sections;
mod statistics;
mod tally;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

pub use entries::{Choice, Entries, Entry};
pub use render::plain_table;
pub use reuse::Reuse;

use crate::settings::{OWN, REFERENCE};
use crate::task::item::ItemKind;
use crate::task::origin;
use crate::trace::{Run, Shards, Spending};
use analysis::Analysis;
use compare::Comparison;
use items::Items;
use questions::{Calibration, Questions};
use scorecard::Ability;
use tally::{Group, Tally, groups};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Terminal,
    /// An array, one object a run
    Json,
    #[value(alias = "md")]
    Markdown,
    /// Tables for booktabs
    #[value(alias = "tex")]
    Latex,
    /// One row a group, or with --episodes one an episode. Excel opens it as it is
    Csv,
    /// One page with charts, which needs no other file
    Html,
}

/// Runs, ready to be set out in any format.
pub struct Report<'a> {
    runs: Vec<Reported<'a>>,
    pub summaries: Vec<Summary>,
}

struct Reported<'a> {
    run: &'a Run,
    /// Distinct within the report.
    name: String,
    entries: Entries,
    spending: Spending,
}

/// One run's figures, as `report --json` prints them.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub name: String,
    pub suite: String,
    pub ability: Ability,
    /// Absent for the reference agent, which is not one.
    pub model: Option<String>,
    /// Absent where no model was shown a screen by gilnun.
    pub dialect: Option<String>,
    pub imported: Option<String>,
    /// The models that wrote any of its questions.
    pub written_by: BTreeSet<String>,
    /// The judges whose rulings are in the rate.
    pub ruled_by: Vec<String>,
    pub labeller: Option<String>,
    /// Episodes that were asked for. Those not yet finished are in no other figure.
    pub planned: usize,
    /// The suite's tasks that the run was not asked to do, where that is known.
    pub unchosen: Option<usize>,
    #[serde(flatten)]
    pub all: Tally,
    /// Unlike `usage`, it counts failed calls, earlier attempts and judges.
    pub spending: Spending,
    pub by_level: Vec<Group>,
    /// A task counts under each of its types.
    pub by_type: Vec<Group>,
    pub by_site: Vec<Group>,
    #[serde(flatten)]
    pub analysis: Analysis,
    /// For site tasks, over the answers that stated a confidence. Absent while one of those is unjudged.
    pub calibration: Option<Calibration>,
    /// Absent for site tasks.
    pub questions: Option<Questions>,
    /// Present for items, whose benchmarks' own figures it has.
    pub items: Option<Items>,
    /// For a run that stands on an earlier one.
    pub reuse: Option<Reuse>,
    /// With each of its rivals before it in the report.
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn of(runs: &'a [Run], choice: Choice) -> Result<Self> {
        let read = |run: &'a Run| {
            let is_shared = runs.iter().filter(|other| other.name() == run.name()).count() > 1;
            let (name, folder) = (run.name(), run.folder.display().to_string());
            let entries = Entries::of(run, choice).with_context(|| format!("cannot report on {folder}"))?;
            Ok(Reported { run, name: if is_shared { folder } else { name }, entries, spending: run.spending()? })
        };
        let runs = runs.iter().map(read).collect::<Result<Vec<_>>>()?;
        let compared = runs.iter().zip(compare::comparisons(&runs));
        let first_rival = |run| runs.iter().find(|other| other.is_rival(run)).unwrap_or(run);
        let summaries = compared
            .map(|(run, comparisons)| run.summary(comparisons, compare::warnings(run, first_rival(run))))
            .collect();
        Ok(Self { runs, summaries })
    }

    /// What a reader must know, and a table of plain numbers has no place for.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        self.summaries.iter().flat_map(|Summary { name, planned, all, warnings, reuse, .. }| {
            let unfinished =
                document::counted(planned.saturating_sub(all.score.episodes), "Not finished, and in no figure: {}.");
            unfinished
                .into_iter()
                .chain(reuse.iter().map(Reuse::origin))
                .chain(warnings.clone())
                .map(move |text| format!("Warning for {name}: {text}"))
        })
    }

    /// With `episodes`, each of them is listed too.
    pub fn render(&self, format: Format, episodes: bool) -> Result<String> {
        let blocks = || sections::of(self, episodes, format != Format::Terminal);
        match format {
            Format::Json => Ok(serde_json::to_string_pretty(&self.summaries)?),
            Format::Csv if episodes => csv::of_episodes(self),
            Format::Csv => csv::of_groups(self),
            Format::Terminal => Ok(render::terminal(&blocks())),
            Format::Markdown => Ok(render::markdown(&blocks())),
            Format::Latex => Ok(render::latex(&blocks())),
            Format::Html => render::html(&blocks()),
        }
    }
}

impl Reported<'_> {
    /// Whether it makes sense to compare them. Every run is its own rival.
    fn is_rival(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.run.manifest, &other.run.manifest);
        let is_alike = Ability::of(&ours.settings) == Ability::of(&theirs.settings);
        match (ours.settings.items.kind, theirs.settings.items.kind) {
            (None, None) => is_alike || ours.settings.agent.model != theirs.settings.agent.model,
            _ => is_alike && (ours.suite.name == theirs.suite.name || ours.tasks_sha256 == theirs.tasks_sha256),
        }
    }

    fn ruled_by(&self) -> Vec<String> {
        let rulings =
            self.entries.all.iter().flat_map(|entry| &entry.verdict).filter(|verdict| verdict.success.is_some());
        Vec::from_iter(BTreeSet::from_iter(rulings.map(|verdict| verdict.judge.clone())))
    }

    fn dialect(&self) -> Option<&str> {
        let (settings, is_ours) = (&self.run.manifest.settings, self.run.manifest.imported.is_none());
        let is_model = settings.agent.model != REFERENCE && !settings.agent.model.starts_with(OWN);
        (is_ours && is_model && settings.search.needs_browser() && settings.items.kind.is_none_or(ItemKind::is_acted))
            .then_some(&settings.agent.dialect.0)
    }

    fn summary(&self, comparisons: Vec<Comparison>, mut warnings: Vec<String>) -> Summary {
        let manifest = &self.run.manifest;
        let (questions, mut entries) = (Questions::of(manifest, &self.entries), Vec::from_iter(&self.entries.all));
        let mut all = Tally::of(&entries);
        if questions.as_ref().is_some_and(|questions| questions.splits.len() > 1) {
            // Splits are counted together, and never rated together.
            for score in [&mut all.score, &mut all.runnable] {
                (score.rate, score.interval, score.clustered_interval) = (None, None, None);
            }
            entries.clear();
        }
        let mut by_level = groups(&entries, |task| task.level.clone());
        let rank = |level: &str| ["easy", "medium", "hard"].iter().position(|known| *known == level);
        by_level.sort_by_key(|group| group.name.as_deref().and_then(rank).unwrap_or(usize::MAX));
        let answered = entries.iter().filter(|entry| entry.is_runnable() && entry.episode.answer.is_some());
        let stated = answered.filter(|entry| questions.is_none() && entry.episode.confidence.is_some());
        let bets: Option<Vec<_>> = stated.map(|entry| Some((entry.episode.confidence, entry.success()?))).collect();
        // Calls from before there was a ledger are in no sum.
        let is_entered = all.usage.cost.is_some() || all.usage.tokens() == 0;
        let spending = Spending { cost: self.spending.cost.filter(|_| is_entered), ..self.spending.clone() };
        let is_untrained = self.dialect().is_some() && manifest.prompts.contains_key("kormo-system.md");
        warnings
            .extend(is_untrained.then(|| {
                "Its model got gilnun's own wording, and not the prompt that it was trained with.".to_owned()
            }));
        let tasks = || self.entries.all.iter().map(|entry| &entry.episode.task);
        warnings.extend(origin::bias(&manifest.settings.agent.model, tasks()));
        let written_by = BTreeSet::from_iter(tasks().filter_map(|task| Some(task.model_written.as_ref()?.by.clone())));
        warnings.extend(manifest.shards.as_ref().map(|Shards { has, of }| {
            let has = Vec::from_iter(has.iter().map(u32::to_string)).join(", ");
            format!("It is only part of a run: of {of} shards it has {has}. Report on them all together.")
        }));
        warnings.extend(self.run.doubts_on_shards());
        Summary {
            name: self.name.clone(),
            suite: manifest.suite.name.clone(),
            ability: Ability::of(&manifest.settings),
            model: Some(manifest.settings.agent.model.clone()).filter(|model| model != REFERENCE),
            dialect: self.dialect().map(str::to_owned),
            imported: manifest.imported.clone(),
            written_by,
            ruled_by: self.ruled_by(),
            labeller: self.entries.labeller.clone(),
            planned: manifest.planned.len(),
            unchosen: manifest
                .suite_size
                .map(|size| size.saturating_sub(manifest.planned.iter().filter(|slot| slot.repeat == 1).count())),
            spending,
            all,
            by_level,
            by_type: groups(&entries, |task| task.types.clone()),
            by_site: groups(&entries, |task| task.brief.site().map(|site| site.name)),
            analysis: Analysis::of(&entries, manifest.repeats()),
            calibration: bets.and_then(|bets| Calibration::of(&bets)),
            questions,
            items: Items::of(&manifest.settings.items, &entries),
            reuse: Reuse::of(self.run, self.entries.all.iter().map(|entry| &entry.episode)),
            comparisons,
            warnings,
        }
    }
}
