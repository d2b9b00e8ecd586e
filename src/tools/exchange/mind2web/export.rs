//! This module writes a run as an Online-Mind2Web submission. It chooses the episodes and reports what it had to
//! assume, but it does not know the content of a task's folder.

use std::path::Path;

use anyhow::{Result, ensure};

use super::HUMAN_LABELS_FORMAT;
use super::write_task::TaskWriter;
use crate::domain::task::Task;
use crate::store::trace::{EpisodeId, Run};
use crate::text;
use crate::tools::exchange::{ExportFormat, ExportOptions, notes};

/// The numbers of tasks that the notes of an export report.
#[derive(Default)]
struct ExportCounts {
    written: usize,
    missing: usize,
    assumed_length: usize,
    renamed: usize,
    with_blank_picture: usize,
}

/// Writes the episodes of one repeat. Lost episodes are written too, because a leaderboard divides by the number of
/// folders.
pub fn write(run: &Run, options: &ExportOptions, out: &Path) -> Result<Vec<String>> {
    let manifest = &run.manifest;
    ensure!(
        manifest.settings.search.mode.is_none() && manifest.settings.items.kind.is_none(),
        "this format is for site tasks, and the run has questions or items; use --format atif"
    );
    ensure!(
        manifest.imported.as_deref() != Some(HUMAN_LABELS_FORMAT),
        "the run has only labels, and no trajectories to export"
    );
    let episode_ids: Vec<&EpisodeId> = manifest.planned.iter().filter(|id| id.repeat == options.repeat).collect();
    let mut counts = ExportCounts { missing: count_missing(run, &episode_ids, options)?, ..ExportCounts::default() };

    for episode_id in episode_ids {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let steps = run.steps(episode_id)?;
        let task_id = safe_id(&episode_id.task);
        let writer = TaskWriter::new(run, &episode, &steps, &task_id, out);
        let has_blank_picture = if options.format == ExportFormat::Mind2WebV1 {
            writer.write_v1()?
        } else {
            let own_length = episode.task.rubric.reference_length.filter(|length| *length > 0);
            let length = own_length.or(options.reference_length);
            counts.assumed_length += usize::from(length.is_none());
            writer.write_v2(length.unwrap_or(min_reference_length(&episode.task)))?
        };
        counts.written += 1;
        counts.renamed += usize::from(task_id != episode_id.task);
        counts.with_blank_picture += usize::from(has_blank_picture);
    }
    Ok(counts.notes(manifest.repeats() - 1))
}

/// Returns how many of the suite's tasks have no finished episode. That is an error unless `--partial` was given.
fn count_missing(run: &Run, episode_ids: &[&EpisodeId], options: &ExportOptions) -> Result<usize> {
    let is_finished = |episode_id: &EpisodeId| run.has_episode(episode_id);
    ensure!(
        episode_ids.iter().any(|episode_id| is_finished(episode_id)),
        "the run has no finished episode of repeat {}",
        options.repeat
    );
    let in_suite: Vec<_> = episode_ids.iter().filter(|id| !run.manifest.outside_suite.contains(&id.task)).collect();
    let suite_size = run.manifest.suite_size.unwrap_or_default().max(in_suite.len());
    let finished = in_suite.iter().filter(|episode_id| is_finished(episode_id)).count();
    ensure!(
        finished == suite_size || options.partial,
        "the run has finished {finished} of its suite's {suite_size} tasks, and a leaderboard would treat those as the \
        whole suite. Run the rest, or add --partial for a folder that is not to be submitted"
    );
    Ok(suite_size - finished)
}

impl ExportCounts {
    fn notes(self, other_repeats: usize) -> Vec<String> {
        let Self { written, missing, assumed_length, renamed, with_blank_picture } = self;
        notes::nonzero([
            (written, format!("Tasks written: {written}.")),
            (missing, format!("Missing from the suite: {missing}. This export is incomplete, so do not submit it.")),
            (
                other_repeats,
                format!("Other repeats: {other_repeats}. Each is a submission of its own; choose it with --repeat."),
            ),
            (
                assumed_length,
                format!(
                    "With no reference_length: {assumed_length}. They get the minimum for their level \
                    (easy 1, medium 6, hard 11; with no level 1), which no person measured."
                ),
            ),
            (renamed, format!("With an id that the format forbids, now a safe form and a hash: {renamed}.")),
            (
                with_blank_picture,
                format!("With a white picture for a screenshot that was never taken: {with_blank_picture}."),
            ),
        ])
    }
}

/// Returns the number of steps, as a person does the task, at which Online-Mind2Web's level of this task begins.
fn min_reference_length(task: &Task) -> u32 {
    match task.level.as_deref() {
        Some("hard") => 11,
        Some("medium") => 6,
        _ => 1,
    }
}

/// Returns the id if the format allows it. Otherwise it returns the allowed characters, followed by a hash of the id.
fn safe_id(id: &str) -> String {
    let safe: String = id.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(200).collect();
    if safe == id && !id.is_empty() { safe } else { format!("{safe}_{}", &text::digest(id)[..10]) }
}
