//! Computes the figures of one or more runs, and writes them as a report. It reads traces and never opens a browser.
//!
//! The data moves through the modules in this order:
//!
//! 1. `loaded` reads a run, and `scored` chooses the verdict that counts for each episode.
//! 2. `figures` computes a [`Summary`] of each run, with the formulas in `stats`. The JSON report is this summary.
//! 3. `sections` turns the summaries into a `document` of tables and notes, which `render` writes in each format.
//!    `csv` writes the summaries as rows.

mod ability;
pub mod audit;
mod csv;
mod document;
mod figures;
mod loaded;
mod numbers;
mod pairing;
mod render;
mod scored;
mod sections;
mod stats;

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use strum::{Display, EnumMessage, VariantArray};

pub use crate::domain::verdict::JudgeChoice;
pub use figures::replay::ReplaySummary;
pub use render::plain_table;
pub use scored::{ScoredEpisode, ScoredRun, verdict_ruling};

use crate::domain::verdict::JudgeId;
use crate::store::trace::{EpisodeId, Run, add_local_folders};
use crate::text::escape_controls;
use crate::text::secret::{MaskScope, SecretMask};
use figures::comparison::compare_runs;
use figures::summary::Summary;
use loaded::LoadedRun;
use numbers::count_note;
use sections::Layout;

/// The format of a report.
#[derive(Debug, Clone, Copy, PartialEq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// Plain tables for a terminal
    Terminal,
    /// An array with one object for each run
    Json,
    /// Tables for a README or an issue
    Markdown,
    /// Tables for the booktabs package
    Latex,
    /// One row for each group, or for each episode with --episodes. Excel opens it directly
    Csv,
    /// One page with charts, which needs no other file
    Html,
}

impl Format {
    /// Returns the format for a file name's extension.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_lowercase().as_str() {
            "md" => Some(Self::Markdown),
            "tex" => Some(Self::Latex),
            name => Self::VARIANTS.iter().copied().find(|format| format.to_string() == name),
        }
    }
}

/// The figures of some runs, ready to be written in any format.
pub struct Report<'a> {
    runs: Vec<LoadedRun<'a>>,
    /// One summary for each run, in the same order.
    pub summaries: Vec<Summary>,
    lists_episodes: bool,
}

impl<'a> Report<'a> {
    pub fn of(runs: &'a [Run], choice: JudgeChoice) -> Result<Self> {
        Self::new(runs, choice, false, &HashMap::new())
    }

    /// Returns a report that also lists each episode.
    pub fn with_episodes(runs: &'a [Run], choice: JudgeChoice) -> Result<Self> {
        Self::new(runs, choice, true, &HashMap::new())
    }

    /// Returns the report that the runs would have if these episodes had these rulings.
    pub fn with_rulings(runs: &'a [Run], rulings: &HashMap<EpisodeId, bool>) -> Result<Self> {
        Self::new(runs, JudgeChoice::default(), false, rulings)
    }

    fn new(
        runs: &'a [Run],
        choice: JudgeChoice,
        lists_episodes: bool,
        rulings: &HashMap<EpisodeId, bool>,
    ) -> Result<Self> {
        let load = |run| LoadedRun::read(run, runs, lists_episodes).with_context(|| cannot_report(run));
        let mut runs = runs.iter().map(load).collect::<Result<Vec<_>>>()?;
        for scored in runs.iter_mut().flat_map(|run| &mut run.scored.episodes) {
            if let Some(success) = rulings.get(&scored.episode.id()) {
                scored.replace_rulings(*success);
            }
        }
        pairing::fill_in_instructions(&mut runs);
        choose_verdicts(&mut runs, choice)?;

        let mut summaries = Vec::new();
        for (index, comparisons) in compare_runs(&runs).into_iter().enumerate() {
            let warnings = pairing::warnings(&runs[index], &runs[..index]);
            summaries.push(Summary::of(&runs[index], comparisons, warnings));
        }
        Ok(Self { runs, summaries, lists_episodes })
    }

    /// Whether this judge has judged a run for which the report uses another judge.
    pub fn ignores_judge(&self, judge: &JudgeId) -> bool {
        self.runs.iter().any(|LoadedRun { scored, .. }| {
            let used = [&scored.selector.judge, &scored.selector.labeller];
            scored.judges().contains(judge) && used.iter().all(|used| used.as_ref() != Some(judge))
        })
    }

    /// Returns the warnings that a reader needs, for formats such as CSV that have no place for them. Damaged
    /// files are left out, because they were named when they were read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.summaries.iter().zip(&self.runs).flat_map(|(summary, run)| {
            let unfinished = count_note("Unfinished episodes, which no figure includes", summary.unfinished());
            let source = summary.reuse.as_ref().map(ReplaySummary::source_note);
            let others = summary.warnings.iter().filter(|warning| !run.damage.contains(warning)).cloned();
            let warnings = [unfinished, source].into_iter().flatten().chain(others);
            warnings.map(|text| format!("Warning for {}: {text}", summary.name))
        })
    }

    /// Writes the report. Only the terminal format names local folders, because the other formats may be shared.
    pub fn render(&self, format: Format) -> Result<String> {
        let document = || sections::blocks(self, Layout::Document);
        let text = match format {
            Format::Terminal => render::terminal(&sections::blocks(self, Layout::Terminal)),
            Format::Json => serde_json::to_string_pretty(&self.summaries)?,
            Format::Csv if self.lists_episodes => csv::of_episodes(self)?,
            Format::Csv => csv::of_groups(self)?,
            Format::Markdown => render::markdown(&document()),
            Format::Latex => render::latex(&document()),
            Format::Html => render::html(&document())?,
        };
        let text = if format == Format::Terminal { text } else { self.mask_local_folders(text)? };
        Ok(escape_controls(&text))
    }

    fn mask_local_folders(&self, mut text: String) -> Result<String> {
        for loaded in &self.runs {
            let mut folders = loaded.run.local_folders();
            for scored in &loaded.scored.episodes {
                add_local_folders(&mut folders, &scored.episode, &scored.verdicts);
            }
            text = SecretMask::of(&folders)?.text(&text, MaskScope::Prose);
        }
        Ok(text)
    }
}

/// Chooses the verdicts that count in each run. A judge that comparable runs share is preferred.
fn choose_verdicts(runs: &mut [LoadedRun], choice: JudgeChoice) -> Result<()> {
    let judges = Vec::from_iter(runs.iter().map(|run| run.scored.judges()));
    for index in 0..runs.len() {
        let comparable = runs.iter().zip(&judges).filter(|(other, _)| pairing::are_comparable(other, &runs[index]));
        let their_judges = Vec::from_iter(comparable.map(|(_, judges)| BTreeSet::from_iter(judges)));
        let LoadedRun { run, scored, .. } = &mut runs[index];
        scored.choose_verdicts(&their_judges, choice).with_context(|| cannot_report(run))?;
    }
    Ok(())
}

fn cannot_report(run: &Run) -> String {
    format!("cannot report on {}", run.folder.display())
}
