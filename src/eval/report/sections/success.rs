//! Writes the success table and its notes, for a run of site tasks or for one split of questions.

use super::{JUDGE_COMMAND, Layout, analysis, charts};
use crate::eval::report::document::{Block, TableRow, add_to_captions, notes, table};
use crate::eval::report::figures::calibration::Calibration;
use crate::eval::report::figures::metrics::{Grouping, Metrics};
use crate::eval::report::figures::questions::{QuestionResults, SplitResults};
use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::{count_note, count_note_with, percent_range, token_count, two_decimals};
use crate::text::printable;

pub fn site_task_blocks(summary: &Summary, layout: Layout) -> Vec<Block> {
    let Summary { all, by_site, analysis, calibration, .. } = summary;
    let mut lines = rate_notes(all, by_site.len() > 1);
    lines.push(count_note_with(
        "Unjudged episodes, which do not count as successes yet",
        all.score.unjudged,
        &format!("To judge them: {JUDGE_COMMAND}"),
    ));
    lines.extend(model_call_notes(all));
    lines.push(calibration.as_ref().map(calibration_note));

    // A suite may have a hundred sites, so they get a table of their own.
    let [levels, types, _] = summary.groupings();
    let mut blocks = vec![
        charts::of_one_run(&summary.groupings(), analysis, calibration.as_ref()),
        success_table("all", all, &[levels, types]),
        notes(lines),
    ];
    blocks.extend(analysis::blocks(analysis, all));
    if layout == Layout::Document {
        blocks.push(table("By site", by_site.iter().map(|site| rate_row("site", site.name_text(), &site.metrics))));
    }
    blocks
}

pub fn split_blocks(split: &SplitResults, questions: &QuestionResults) -> Vec<Block> {
    let SplitResults { metrics, analysis, .. } = split;
    let mut lines = rate_notes(metrics, false);
    lines.push(count_note_with(
        "Ungraded (unjudged) answers, which make the rate a lower bound",
        metrics.score.unjudged,
        &format!("To grade them: {JUDGE_COMMAND}"),
    ));
    lines.extend(model_call_notes(metrics));
    lines.extend(question_notes(split, questions));

    let mut blocks = vec![
        charts::of_one_run(&split.groupings(), analysis, split.calibration.as_ref()),
        success_table(&split.name, metrics, &split.groupings()),
        notes(lines),
    ];
    blocks.extend(analysis::blocks(analysis, metrics));
    if questions.splits.len() > 1 {
        add_to_captions(&mut blocks, &split.name);
    }
    blocks
}

fn success_table(total_name: &str, total: &Metrics, groupings: &[Grouping]) -> Block {
    let mut rows = vec![success_row(total_name, total)];
    for Grouping { by, groups } in groupings {
        for group in *groups {
            rows.push(success_row(&format!("{by} {}", printable(group.name_text(), 30)), &group.metrics));
        }
    }
    table("Success", rows)
}

/// Returns one row of the success table. A new column needs one more line here.
fn success_row(name: &str, metrics: &Metrics) -> TableRow {
    let is_usage_partial = metrics.unmetered > 0;
    rate_row("", name, metrics)
        .number("steps", metrics.steps)
        .number("input tokens", token_count(metrics.usage.input_tokens, is_usage_partial))
        .number("output tokens", token_count(metrics.usage.output_tokens, is_usage_partial))
}

/// Starts a row with the columns that every table of success rates has. `title` is the first column's title.
pub fn rate_row(title: &str, name: &str, metrics: &Metrics) -> TableRow {
    let score = &metrics.score;
    TableRow::new()
        .text(title, name)
        .number("episodes", score.episodes)
        .number("successes", score.successes)
        .number("rate", score.rate_text())
        .number("95% interval", percent_range(score.interval))
        .number("unjudged", score.unjudged)
        .number("lost", metrics.not_runnable())
}

/// Returns the notes that explain what the success rate counts.
fn rate_notes(metrics: &Metrics, has_several_sites: bool) -> Vec<Option<String>> {
    let Metrics { score, runnable, .. } = metrics;
    let outcomes = Vec::from_iter(metrics.outcomes.iter().map(|(status, count)| format!("{count} {}", status.name())));
    let clustered_interval = score.clustered_interval.filter(|_| has_several_sites);
    vec![
        (!outcomes.is_empty()).then(|| format!("Outcomes: {}.", outcomes.join(", "))),
        (score.episodes > score.tasks).then(|| {
            format!(
                "The rate and its interval are over {} tasks. \
                 Each task has the same weight, whatever its number of repeats.",
                score.tasks
            )
        }),
        clustered_interval.map(|ends| format!("Clustered by site, the 95% interval is {}.", percent_range(Some(ends)))),
        count_note("Episodes lost to a site, which count as failures", metrics.not_runnable() - score.errors),
        count_note("Of those, episodes where the judge found the site at fault", metrics.site_faults),
        count_note("Episodes lost to a provider or the harness, which makes the rate a lower bound", score.errors),
        (metrics.not_runnable() > 0 && runnable.rate.is_some()).then(|| {
            let interval = percent_range(runnable.interval);
            format!("Over the other {}, the rate is {} ({interval}).", runnable.episodes, runnable.rate_text())
        }),
    ]
}

/// Returns the notes about unusual attempts and model calls.
pub fn model_call_notes(metrics: &Metrics) -> Vec<Option<String>> {
    vec![
        count_note_with(
            "Episodes that were run again after an interruption or a fault",
            metrics.retried,
            "No figure includes the earlier attempts.",
        ),
        count_note(
            "Episodes stopped just before a payment or an order, which a judge treats as completed",
            metrics.commits_reached,
        ),
        count_note_with(
            "Replies cut off at the output limit",
            metrics.cut_short,
            "Use --max-tokens to raise the limit.",
        ),
        count_note(
            "Requests sent without a temperature or a forced tool call, because the model rejects it",
            metrics.adjusted,
        ),
        count_note(
            "Steps with less history or fewer screenshots than usual, to fit the server's limit",
            metrics.trimmed,
        ),
        count_note(
            "Ended by the provider's refusal or its request for consent, and counted as given up",
            metrics.stopped,
        ),
        count_note("Replies that stated no token usage", metrics.unmetered),
    ]
}

fn question_notes(split: &SplitResults, questions: &QuestionResults) -> Vec<Option<String>> {
    let mut lines = Vec::new();
    if let Some(calibration) = &split.calibration
        && let Some(searches) = &split.mean_searches
    {
        let right = two_decimals(searches.right);
        let wrong = two_decimals(searches.wrong);
        lines.push(Some(calibration_note(calibration)));
        lines.push(Some(format!("Mean searches: {right} when right, {wrong} when wrong.")));
    } else {
        lines.push(Some("Calibration and mean searches are shown only when every answer has been graded.".to_owned()));
    }
    lines.push(count_note(
        "Successes that the grader decided, because the answer did not match the gold answer as text",
        split.metrics.score.successes - split.matched,
    ));
    if questions.search_budget > 0 {
        lines.push(count_note("Episodes that ended without any search", split.unsearched));
    }
    let searching = &split.searching;
    lines.extend([
        count_note("Searches made on search engines in the browser", searching.browser_searches),
        count_note("Searches answered from an earlier run", searching.reused_searches),
        count_note("Searches charged for a query that could not be used", searching.failed_searches),
        count_note("Results and pages withheld as possible leaks", searching.leaks),
    ]);
    lines
}

fn calibration_note(Calibration { error, bins, unstated, error_of_stated }: &Calibration) -> String {
    let mut note = format!("Calibration error over {} bins: {:.2}%.", bins.len(), 100.0 * error);
    if *unstated > 0 {
        note += &format!(" Episodes that stated no confidence count as 100% confident: {unstated}.");
        if let Some(error) = error_of_stated {
            note += &format!(" Without them, the error is {:.2}%.", 100.0 * error);
        }
    }
    note
}
