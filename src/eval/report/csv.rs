//! A report's figures as plain numbers in rows, for a spreadsheet.

use anyhow::Result;
use serde_json::{Value, json};

use super::entries::ScoredEpisode;
use super::items::Items;
use super::tally::Tally;
use super::{Report, Summary};
use crate::files::spreadsheet;

pub fn of_groups(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for summary in &report.summaries {
        if let Some(items) = &summary.items {
            rows.extend(item_rows(summary, items));
            continue;
        }
        let mut parts = vec![(
            None,
            &summary.all,
            vec![("level", &summary.by_level), ("type", &summary.by_type), ("site", &summary.by_site)],
        )];
        if let Some(questions) = &summary.questions {
            let splits = questions.splits.iter();
            parts = splits
                .map(|split| {
                    (Some(&split.name), &split.tally, vec![("type", &split.by_type), ("category", &split.by_category)])
                })
                .collect();
        }
        for (split, whole, groups) in parts {
            let named = groups
                .into_iter()
                .flat_map(|(kind, groups)| groups.iter().map(move |group| (kind, group.name.as_deref(), &group.tally)));
            for (kind, name, Tally { score, runnable, steps, usage, unmetered, .. }) in
                [("all", None, whole)].into_iter().chain(named)
            {
                let end = |interval: Option<[f64; 2]>, end: usize| interval.map(|ends| ends[end]);
                rows.push(with_scope(summary, json!({
                    "run": summary.name, "agent": agent(summary),
                    "ruled_by": summary.ruled_by.join(" "), "mode": summary.questions.as_ref().map(|questions| questions.mode),
                    "split": split, "by": kind, "group": name,
                    "episodes": score.episodes, "successes": score.successes, "unjudged": score.unjudged,
                    "rate": score.rate, "low": end(score.interval, 0), "high": end(score.interval, 1),
                    "clustered_low": end(score.clustered_interval, 0), "clustered_high": end(score.clustered_interval, 1),
                    "runnable_episodes": runnable.episodes, "runnable_rate": runnable.rate,
                    "steps": steps, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens,
                    "unmetered": unmetered, "run_unfinished": summary.planned.saturating_sub(summary.all.score.episodes),
                    "cached_tokens": usage.cached_tokens, "reasoning_tokens": usage.reasoning_tokens, "counted_cost": usage.cost,
                    "run_agent_cost": super::cost::of_agent(summary), "run_cost": summary.spending.cost,
                    "tasks": score.tasks, "errors": score.errors, "rate_at_most": score.rate_at_most,
                })));
            }
        }
    }
    spreadsheet::write(&rows)
}

/// One for each figure. Its `value` has a column of its own, since it need not be a rate of successes.
fn item_rows<'a>(summary: &'a Summary, items: &'a Items) -> impl Iterator<Item = Value> {
    let groups = items.groups.iter().map(|group| (group.by, Some(&group.name), &group.figures));
    [("all", None, &items.figures)].into_iter().chain(groups).flat_map(move |(by, group, figures)| {
        figures.iter().map(move |figure| {
            let [low, high] = [0, 1].map(|end| figure.interval.map(|ends| ends[end]));
            with_scope(summary, json!({
                "run": summary.name, "agent": agent(summary), "ruled_by": summary.ruled_by.join(" "), "by": by, "group": group,
                "figure": figure.name, "value": figure.value, "low": low, "high": high, "over": figure.over,
                "left_out": figure.left_out, "run_unfinished": summary.planned.saturating_sub(summary.all.score.episodes),
                "at_most": figure.at_most,
            }))
        })
    })
}

/// Adds how much of its suite the run has, and its settings, so that a row can be read by itself.
fn with_scope(summary: &Summary, mut row: Value) -> Value {
    row["run_tasks"] = json!(summary.all.score.tasks.saturating_sub(summary.outside_suite));
    row["suite_tasks"] = json!(summary.suite_size);
    row["settings"] = json!(summary.settings.text());
    row["judge_settings"] = json!(summary.judge_settings);
    row
}

fn agent(summary: &Summary) -> &str {
    summary.model.as_deref().unwrap_or("reference agent (no model)")
}

pub fn of_episodes(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for (run, summary) in report.runs.iter().zip(&report.summaries) {
        for entry @ ScoredEpisode { episode, verdict, failure, .. } in &run.entries.all {
            let (task, totals, settled) = (&episode.task, &episode.totals, entry.labels.settled());
            let labeller = if episode.plain_failure().is_some() { Some("rule") } else { summary.labeller.as_deref() };
            let measures = verdict.as_ref().and_then(|verdict| verdict.measures).unwrap_or_default();
            let secondary = failure.iter().flat_map(|failure| &failure.secondary).map(ToString::to_string);
            rows.push(with_scope(summary, json!({
                "run": run.name, "mode": run.run.manifest.settings.search.mode, "task": task.id, "repeat": episode.repeat,
                "split": task.split, "level": task.level, "types": task.types.join(", "), "category": task.category,
                "site": task.brief.site().map(|site| site.name), "status": episode.outcome.status(),
                "runnable": u8::from(entry.is_runnable()), "success": entry.success().map(u8::from),
                "judge": verdict.as_ref().map(|verdict| &verdict.judge.name),
                "primary": failure.as_ref().map(|failure| failure.primary), "secondary": Vec::from_iter(secondary).join(" "),
                "labeller": failure.as_ref().and(labeller),
                "people_outcome": settled.map(|settled| settled.outcome as u8), "people_primary": settled.and_then(|settled| settled.primary),
                "steps": totals.steps, "searches": totals.searching.searches, "confidence": episode.confidence,
                "input_tokens": totals.usage.input_tokens, "output_tokens": totals.usage.output_tokens,
                "instruction": task.brief.instruction, "answer": episode.answer, "gold": task.gold_answer(),
                "cached_tokens": totals.usage.cached_tokens, "reasoning_tokens": totals.usage.reasoning_tokens,
                "counted_cost": totals.usage.cost,
                "set": task.set().map(|set| &set.name), "element": measures.element.map(u8::from),
                "operation_f1": measures.operation_f1, "rating": measures.rating, "reference_rating": measures.reference_rating,
            })));
        }
    }
    spreadsheet::write(&rows)
}
