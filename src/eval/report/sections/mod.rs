//! Chooses the tables, notes and charts of a report, and their wording. It does not know the output format.

mod analysis;
mod annotators;
mod charts;
mod cost;
mod episodes;
mod heading;
mod items;
mod replay;
mod runs_compared;
mod scorecard;
mod success;

use super::Report;
use super::document::{Block, add_to_captions, notes, remove_empty};
use super::figures::summary::Summary;
use super::numbers::count_note_with;
use super::pairing::are_comparable;

const JUDGE_COMMAND: &str = "gilnun judge RUN --model PROVIDER/NAME";

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// People read a terminal from its end, so the comparison comes last. The long table of sites is left out.
    Terminal,
    /// People read a document from its start, so the comparison comes first.
    Document,
}

pub fn blocks(report: &Report, layout: Layout) -> Vec<Block> {
    let mut of_each_run = Vec::new();
    let mut compared = Vec::new();
    let mut not_replayed = Vec::new();
    for (run, summary) in report.runs.iter().zip(&report.summaries) {
        let is_compared = report.runs.iter().any(|other| are_comparable(other, run));
        if is_compared {
            compared.push(summary);
        }
        if !run.is_replay() {
            not_replayed.push(summary);
        }
        let mut blocks = run_blocks(summary, layout, is_compared);
        if report.lists_episodes {
            blocks.push(episodes::episode_table(&run.scored.episodes));
        }
        if layout == Layout::Document && report.runs.len() > 1 {
            add_to_captions(&mut blocks, &summary.name_with_coverage());
        } else if let Some(coverage) = summary.suite_coverage() {
            add_to_captions(&mut blocks, &coverage);
        }
        of_each_run.extend(blocks);
    }

    let mut across_runs = scorecard::blocks(&not_replayed);
    across_runs.extend(runs_compared::blocks(&compared));
    let parts = match layout {
        Layout::Terminal => [of_each_run, across_runs],
        Layout::Document => [across_runs, of_each_run],
    };
    let mut blocks = parts.into_iter().flatten().collect();
    remove_empty(&mut blocks);
    blocks
}

fn run_blocks(summary: &Summary, layout: Layout, is_compared: bool) -> Vec<Block> {
    let mut blocks = heading::blocks(summary);
    if let Some(reuse) = &summary.reuse {
        blocks.extend(reuse.blocks());
    }
    if let Some(results) = &summary.items {
        blocks.extend(items::blocks(summary, results));
    } else if let Some(questions) = &summary.questions {
        for split in &questions.splits {
            blocks.extend(success::split_blocks(split, questions));
        }
    } else {
        blocks.extend(success::site_task_blocks(summary, layout));
    }

    let unfinished = count_note_with(
        "Unfinished episodes, which no figure includes",
        summary.unfinished(),
        "To resume the run, repeat its command.",
    );
    let mut last_notes = vec![cost::note(summary), unfinished];
    // The warnings of a compared run are shown with the comparison.
    if !is_compared {
        last_notes.extend(summary.warnings.iter().map(|warning| Some(format!("Warning: {warning}"))));
    }
    blocks.push(notes(last_notes));
    blocks
}
