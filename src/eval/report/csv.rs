//! Writes a report's figures as rows of plain numbers, for a spreadsheet. It computes no figure of its own.
//!
//! The columns appear in the order of the keys. Scripts may read by position, so add a new column at the very end,
//! after those of `with_run_columns`.

use anyhow::Result;
use serde_json::{Value, json};

use super::Report;
use super::figures::item_figures::Figure;
use super::figures::items::ItemResults;
use super::figures::metrics::{Grouping, Metrics};
use super::figures::summary::Summary;
use super::loaded::LoadedRun;
use super::scored::ScoredEpisode;
use crate::files::spreadsheet;

/// Writes one row for each run or split, and one for each of its groups.
pub fn of_groups(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for summary in &report.summaries {
        if let Some(items) = &summary.items {
            rows.extend(item_rows(summary, items));
        } else if let Some(questions) = &summary.questions {
            for split in &questions.splits {
                rows.extend(group_rows(summary, Some(&split.name), &split.metrics, &split.groupings()));
            }
        } else {
            rows.extend(group_rows(summary, None, &summary.all, &summary.groupings()));
        }
    }
    spreadsheet::to_csv(&rows)
}

/// Writes one row for each episode.
pub fn of_episodes(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for (run, summary) in report.runs.iter().zip(&report.summaries) {
        rows.extend(run.scored.episodes.iter().map(|scored| episode_row(run, summary, scored)));
    }
    spreadsheet::to_csv(&rows)
}

fn group_rows(summary: &Summary, split: Option<&str>, total: &Metrics, groupings: &[Grouping]) -> Vec<Value> {
    let mut rows = vec![group_row(summary, split, "all", None, total)];
    for Grouping { by, groups } in groupings {
        rows.extend(groups.iter().map(|group| group_row(summary, split, by, group.name.as_deref(), &group.metrics)));
    }
    rows
}

fn group_row(summary: &Summary, split: Option<&str>, by: &str, group: Option<&str>, metrics: &Metrics) -> Value {
    let Metrics { score, runnable, usage, .. } = metrics;
    let row = json!({
        "run": summary.name,
        "agent": agent_name(summary),
        "ruled_by": summary.ruled_by.join(" "),
        "mode": summary.questions.as_ref().map(|questions| questions.mode),
        "split": split,
        "by": by,
        "group": group,
        "episodes": score.episodes,
        "successes": score.successes,
        "unjudged": score.unjudged,
        "rate": score.rate,
        "low": score.interval.map(|[low, _]| low),
        "high": score.interval.map(|[_, high]| high),
        "clustered_low": score.clustered_interval.map(|[low, _]| low),
        "clustered_high": score.clustered_interval.map(|[_, high]| high),
        "runnable_episodes": runnable.episodes,
        "runnable_rate": runnable.rate,
        "steps": metrics.steps,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "unmetered": metrics.unmetered,
        "run_unfinished": summary.unfinished(),
        "cached_tokens": usage.cached_tokens,
        "reasoning_tokens": usage.reasoning_tokens,
        "counted_cost": usage.cost,
        "run_agent_cost": summary.agent_cost(),
        "run_cost": summary.spending.cost,
        "tasks": score.tasks,
        "errors": score.errors,
        "rate_at_most": score.rate_at_most,
    });
    with_run_columns(summary, row)
}

fn item_rows(summary: &Summary, items: &ItemResults) -> Vec<Value> {
    let mut rows = Vec::from_iter(items.figures.iter().map(|figure| figure_row(summary, "all", None, figure)));
    for group in &items.groups {
        rows.extend(group.figures.iter().map(|figure| figure_row(summary, group.by, Some(&group.name), figure)));
    }
    rows
}

/// The figure goes in a `value` column and not in `rate`, because it need not be a success rate.
fn figure_row(summary: &Summary, by: &str, group: Option<&str>, figure: &Figure) -> Value {
    let row = json!({
        "run": summary.name,
        "agent": agent_name(summary),
        "ruled_by": summary.ruled_by.join(" "),
        "by": by,
        "group": group,
        "figure": figure.name,
        "value": figure.value,
        "low": figure.interval.map(|[low, _]| low),
        "high": figure.interval.map(|[_, high]| high),
        "over": figure.sample_size,
        "left_out": figure.left_out,
        "run_unfinished": summary.unfinished(),
        "at_most": figure.at_most,
    });
    with_run_columns(summary, row)
}

fn episode_row(run: &LoadedRun, summary: &Summary, scored: &ScoredEpisode) -> Value {
    let episode = &scored.episode;
    let task = &episode.task;
    let totals = &episode.totals;
    let failure = scored.failure.as_ref();
    let final_label = scored.labels.consensus();
    let measures = scored.measures().unwrap_or_default();
    let labeller = if episode.obvious_failure().is_some() { Some("rule") } else { summary.labeller.as_deref() };
    let secondary_modes = failure.iter().flat_map(|failure| &failure.secondary).map(ToString::to_string);
    let row = json!({
        "run": run.name,
        "mode": run.run.manifest.settings.search.mode,
        "task": task.id,
        "repeat": episode.repeat,
        "split": task.split,
        "level": task.level,
        "types": task.types.join(", "),
        "category": task.category,
        "site": task.brief.site().map(|site| site.name),
        "status": episode.outcome.status(),
        "runnable": u8::from(scored.is_runnable()),
        "success": scored.success().map(u8::from),
        "judge": scored.verdict.as_ref().map(|verdict| &verdict.judge.name),
        "primary": failure.map(|failure| failure.primary),
        "secondary": Vec::from_iter(secondary_modes).join(" "),
        "labeller": failure.and(labeller),
        "people_outcome": final_label.map(|label| label.outcome as u8),
        "people_primary": final_label.and_then(|label| label.primary),
        "steps": totals.steps,
        "searches": totals.searching.searches,
        "confidence": episode.confidence,
        "input_tokens": totals.usage.input_tokens,
        "output_tokens": totals.usage.output_tokens,
        "instruction": task.brief.instruction,
        "answer": episode.answer,
        "gold": task.gold_answer(),
        "cached_tokens": totals.usage.cached_tokens,
        "reasoning_tokens": totals.usage.reasoning_tokens,
        "counted_cost": totals.usage.cost,
        "set": task.item_set().map(|set| &set.name),
        "element": measures.element.map(u8::from),
        "operation_f1": measures.operation_f1,
        "rating": measures.rating,
        "reference_rating": measures.reference_rating,
    });
    with_run_columns(summary, row)
}

/// Adds the run's settings and how much of its suite it covers, so that each row can be read by itself.
fn with_run_columns(summary: &Summary, mut row: Value) -> Value {
    row["run_tasks"] = json!(summary.tasks_in_suite());
    row["suite_tasks"] = json!(summary.suite_size);
    row["settings"] = json!(summary.settings.text());
    row["judge_settings"] = json!(summary.judge_settings);
    row
}

fn agent_name(summary: &Summary) -> &str {
    summary.model.as_deref().unwrap_or("reference agent (no model)")
}
