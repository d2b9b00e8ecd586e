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
mod figures;
mod items;
mod paired;
mod questions;
mod render;
mod reuse;
mod rivals;
mod sample;
mod scorecard;
mod sections;
mod settings;
#[cfg(test)]
mod simulation;
mod statistics;
mod tally;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use strum::VariantArray;

pub use crate::domain::verdict::JudgeChoice;
pub use entries::{ScoredEpisode, ScoredRun};
pub use render::plain_table;
pub use reuse::Reuse;

use crate::domain::settings::{OWN, REFERENCE};
use crate::domain::task::item::ItemKind;
use crate::domain::task::origin;
use crate::domain::verdict::JudgeId;
use crate::model::prompt::UNTRAINED;
use crate::store::trace::{Run, Shards, Spending, add_folders};
use crate::text::secret::{Mask, Scope};
use analysis::Analysis;
use compare::Comparison;
use items::Items;
use questions::{Calibration, Questions};
use scorecard::Ability;
use settings::Stated;
use tally::{Group, Tally, groups};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumMessage, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Terminal,
    /// An array, one object a run
    Json,

    Markdown,
    /// Tables for booktabs
    Latex,
    /// One row a group, or with --episodes one an episode. Excel opens it as it is
    Csv,
    /// One page with charts, which needs no other file
    Html,
}

impl Format {
    /// By a file name's ending.
    pub fn of_ending(ending: &str) -> Option<Self> {
        match ending.to_lowercase().as_str() {
            "md" => Some(Self::Markdown),
            "tex" => Some(Self::Latex),
            name => Self::VARIANTS.iter().copied().find(|format| format.to_string() == name),
        }
    }
}

/// Runs, ready to be set out in any format.
pub struct Report<'a> {
    runs: Vec<Reported<'a>>,
    pub summaries: Vec<Summary>,
    lists_episodes: bool,
}

struct Reported<'a> {
    run: &'a Run,
    /// Distinct within the report.
    name: String,
    entries: ScoredRun,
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
    /// The name that the model's server gave for it.
    pub served_model: Option<String>,
    /// Absent where no model was shown a screen by gilnun.
    pub dialect: Option<String>,
    pub imported: Option<String>,
    pub settings: Stated,
    /// The judge that counts, if it is a model: its fingerprint and its sampling.
    #[serde(skip)]
    judge_settings: Option<String>,
    /// The models that wrote any of its questions.
    pub written_by: BTreeSet<String>,
    /// The judges whose rulings are in the rate.
    pub ruled_by: Vec<String>,
    pub labeller: Option<String>,
    /// Episodes that were asked for. Those not yet finished are in no other figure.
    pub planned: usize,
    /// All the suite's tasks, where that is known.
    pub suite_size: Option<usize>,
    /// Imported tasks that the suite does not have. They are in the figures.
    pub outside_suite: usize,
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
    pub fn of(runs: &'a [Run], wanted: JudgeChoice) -> Result<Self> {
        Self::new(runs, wanted, false)
    }

    /// One that also lists each episode.
    pub fn with_episodes(runs: &'a [Run], wanted: JudgeChoice) -> Result<Self> {
        Self::new(runs, wanted, true)
    }

    fn new(runs: &'a [Run], wanted: JudgeChoice, lists_episodes: bool) -> Result<Self> {
        let cannot_report = |run: &Run| format!("cannot report on {}", run.folder.display());
        let read = |run| Reported::read(run, runs, lists_episodes).with_context(|| cannot_report(run));
        let mut runs = runs.iter().map(read).collect::<Result<Vec<_>>>()?;
        rivals::fill_in_wordings(&mut runs);
        let judges = Vec::from_iter(runs.iter().map(|run| run.entries.judges()));
        for this in 0..runs.len() {
            let of_rivals = runs.iter().zip(&judges).filter(|(other, _)| other.is_rival(&runs[this]));
            let of_rivals = Vec::from_iter(of_rivals.map(|(_, judges)| BTreeSet::from_iter(judges)));
            let Reported { run, entries, .. } = &mut runs[this];
            entries.choose(&of_rivals, wanted).with_context(|| cannot_report(run))?;
        }
        let summary = |(this, comparisons): (usize, _)| {
            runs[this].summary(comparisons, rivals::warnings(&runs[this], &runs[..this]))
        };
        let summaries = compare::comparisons(&runs).into_iter().enumerate().map(summary).collect();
        Ok(Self { runs, summaries, lists_episodes })
    }

    /// Whether this judge has ruled on a run in which another one counts.
    pub fn passes_over(&self, judge: &JudgeId) -> bool {
        self.runs.iter().any(|Reported { entries, .. }| {
            let counted = [&entries.counting.judge, &entries.counting.labeller];
            entries.judges().contains(judge) && counted.iter().all(|counted| counted.as_ref() != Some(judge))
        })
    }

    /// What a reader must know, and a table of plain numbers has no place for.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        self.summaries.iter().flat_map(|Summary { name, planned, all, warnings, reuse, .. }| {
            let unfinished = document::counted(
                planned.saturating_sub(all.score.episodes),
                "Unfinished episodes, which no figure includes: {}.",
            );
            unfinished
                .into_iter()
                .chain(reuse.iter().map(Reuse::origin))
                .chain(warnings.clone())
                .map(move |text| format!("Warning for {name}: {text}"))
        })
    }

    /// Only the terminal's form, which is for this machine's user, names local folders.
    pub fn render(&self, format: Format) -> Result<String> {
        let blocks = || sections::of(self, self.lists_episodes, format != Format::Terminal);
        let mut text = match format {
            Format::Terminal => return Ok(render::terminal(&blocks())),
            Format::Json => serde_json::to_string_pretty(&self.summaries)?,
            Format::Csv if self.lists_episodes => csv::of_episodes(self)?,
            Format::Csv => csv::of_groups(self)?,
            Format::Markdown => render::markdown(&blocks()),
            Format::Latex => render::latex(&blocks()),
            Format::Html => render::html(&blocks())?,
        };
        for Reported { run, entries, .. } in &self.runs {
            let mut folders = run.own_folders();
            entries.all.iter().for_each(|entry| add_folders(&mut folders, &entry.episode, &entry.verdicts));
            text = Mask::of(&folders)?.text(&text, Scope::Prose);
        }
        Ok(text)
    }
}

impl Summary {
    /// Such as "4 of 12 tasks", if the figures are of only a part of the suite.
    fn part(&self) -> Option<String> {
        let own = self.all.score.tasks.saturating_sub(self.outside_suite);
        let size = self.suite_size.filter(|size| *size > own || self.outside_suite > 0)?;
        let others = document::counted(self.outside_suite, " and {} outside the suite").unwrap_or_default();
        Some(format!("{own} of {size} tasks{others}"))
    }

    /// Its name, for a row or a caption that may be read by itself.
    fn label(&self) -> String {
        self.part().map_or(self.name.clone(), |part| format!("{}, {part}", self.name))
    }
}

/// Its folder's name, after as much of its path as tells it from the other runs of that name.
fn distinct_name(run: &Run, all: &[Run]) -> String {
    let namesakes = Vec::from_iter(all.iter().filter(|other| other.name() == run.name()));
    if namesakes.len() < 2 {
        return run.name();
    }
    let place = |run: &Run| run.folder.canonicalize().unwrap_or(run.folder.clone());
    let own = place(run);
    let shared = own.ancestors().skip(1).find(|folder| namesakes.iter().all(|other| place(other).starts_with(folder)));
    shared.and_then(|shared| own.strip_prefix(shared).ok()).unwrap_or(&own).display().to_string()
}

impl<'a> Reported<'a> {
    fn read(run: &'a Run, all: &[Run], lists_episodes: bool) -> Result<Self> {
        let mut entries = ScoredRun::of(run)?;
        // Only a list of episodes and a replay's divergences quote a trace.
        if lists_episodes || run.manifest.settings.archive.archive.is_some() {
            entries.mask(run)?;
        }
        let reported = Self { run, name: distinct_name(run, all), entries, spending: run.spending()? };
        let served = Vec::from_iter(reported.served_models());
        ensure!(
            served.len() < 2,
            "several models played it ({}), so it has no single success rate. Report on each shard separately, or run it again",
            crate::text::printable(&served.join(", "), 300)
        );
        Ok(reported)
    }

    fn served_models(&self) -> BTreeSet<&str> {
        self.entries.all.iter().filter_map(|entry| entry.episode.served_model.as_deref()).collect()
    }

    /// As short as tells it from the run's other judges.
    fn judge_name(&self, id: &JudgeId) -> String {
        id.name_among(&self.entries.judges())
    }

    fn has_model(&self) -> bool {
        let manifest = &self.run.manifest;
        let model = &manifest.settings.agent.model;
        manifest.imported.is_none() && model != REFERENCE && !model.starts_with(OWN)
    }

    fn dialect(&self) -> Option<&str> {
        let settings = &self.run.manifest.settings;
        let sees_screens = settings.search.needs_browser() && settings.items.kind.is_none_or(ItemKind::is_acted);
        (self.has_model() && sees_screens).then_some(&settings.agent.dialect.0)
    }

    /// Those that need no other run.
    fn warnings(&self) -> Vec<String> {
        let manifest = &self.run.manifest;
        let mut warnings = Vec::new();
        if self.dialect().is_some() && manifest.prompts.contains_key(UNTRAINED) {
            warnings.push("Its model did not get the prompt that it was trained with.".to_owned());
        }
        warnings.extend(origin::bias(
            &manifest.settings.agent.model,
            self.entries.all.iter().map(|entry| &entry.episode.task),
        ));
        if let Some(Shards { has, of }) = &manifest.shards {
            let has = Vec::from_iter(has.iter().map(u32::to_string)).join(", ");
            warnings
                .push(format!("It is only part of a run: of {of} shards it has {has}. Report on them all together."));
        }
        if self.run.has_shards_on_different_servers() {
            warnings.push(
                "Its shards had different servers, and are joined because their models have one name.".to_owned(),
            );
        }
        if self.entries.rulings().any(|verdict| verdict.is_by_earlier_rules()) {
            warnings.push(format!(
                "An earlier gilnun scored it, by rules that have since been corrected: {}.",
                rivals::RESCORE
            ));
        }
        warnings
    }

    fn summary(&self, comparisons: Vec<Comparison>, warnings: Vec<String>) -> Summary {
        let manifest = &self.run.manifest;
        let questions = Questions::of(manifest, &self.entries);
        let mut entries = Vec::from_iter(&self.entries.all);
        let mut all = Tally::of(&entries);
        if questions.as_ref().is_some_and(|questions| questions.splits.len() > 1) {
            // Splits are counted together, and never rated together.
            all.score = all.score.without_rates();
            all.runnable = all.runnable.without_rates();
            entries.clear();
        }
        let mut by_level = groups(&entries, |task| task.level.clone());
        let rank = |level: &str| ["easy", "medium", "hard"].iter().position(|known| *known == level);
        by_level.sort_by_key(|group| group.name.as_deref().and_then(rank).unwrap_or(usize::MAX));
        let answered = entries.iter().copied().filter(|entry| entry.is_runnable() && entry.episode.answer.is_some());
        let confident = answered.filter(|entry| questions.is_none() && entry.episode.confidence.is_some());
        let origins = self.entries.all.iter().filter_map(|entry| entry.episode.task.model_written.as_ref());
        let judges = BTreeSet::from_iter(self.entries.rulings().map(|verdict| &verdict.judge));
        let chosen = manifest
            .planned
            .iter()
            .filter(|episode_id| episode_id.repeat == 1 && !manifest.outside_suite.contains(&episode_id.task))
            .count();
        Summary {
            name: self.name.clone(),
            suite: manifest.suite.name.clone(),
            ability: Ability::of(&manifest.settings),
            model: Some(manifest.settings.agent.model.clone()).filter(|model| model != REFERENCE),
            served_model: self.served_models().pop_first().map(str::to_owned),
            dialect: self.dialect().map(str::to_owned),
            imported: manifest.imported.clone(),
            settings: Stated::of(manifest, self.has_model(), self.dialect().is_some()),
            judge_settings: self.entries.rulings().find_map(settings::of_judge),
            written_by: origins.map(|origin| origin.by.clone()).collect(),
            ruled_by: judges.into_iter().map(|id| self.judge_name(id)).collect(),
            labeller: self.entries.counting.labeller.as_ref().map(|id| self.judge_name(id)),
            planned: manifest.planned.len(),
            suite_size: manifest.suite_size,
            outside_suite: manifest.outside_suite.len(),
            unchosen: manifest.suite_size.map(|size| size.saturating_sub(chosen)),
            spending: self.spending.clone(),
            all,
            by_level,
            by_type: groups(&entries, |task| task.types.clone()),
            by_site: groups(&entries, |task| task.brief.site().map(|site| site.name)),
            analysis: Analysis::of(&entries),
            calibration: Calibration::of(confident),
            questions,
            items: Items::of(&manifest.settings.items, &entries),
            reuse: Reuse::of(self.run, self.entries.all.iter().map(|entry| &entry.episode)),
            comparisons,
            warnings: [warnings, self.warnings()].concat(),
        }
    }
}
