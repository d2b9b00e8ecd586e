//! Chooses what a report says, and in which words.

use super::analysis::{Analysis, JudgeFigures, Modes};
use super::annotators::Annotators;
use super::document::{Block, at_least, counted, notes, percent, rate, span, table, tokens};
use super::entries::ScoredEpisode;
use super::questions::{Calibration, MeanSearches, Questions, Split};
use super::tally::{Group, Tally};
use super::{Report, Reuse, Summary, charts, comparison, cost, scorecard};
use crate::domain::verdict::{CHECK, MATCH, NO_RESULT, PEOPLE};
use crate::text::printable;

pub const RATES: &str = "episodes, successes, rate, 95% interval, unjudged, lost";
const JUDGE: &str = "gilnun judge RUN --model PROVIDER/NAME";

/// A suite may have a hundred sites, so they are listed only `in_full`.
pub fn of(report: &Report, episodes: bool, in_full: bool) -> Vec<Block> {
    let (mut blocks, mut compared) = (Vec::new(), Vec::new());
    for (summary, run) in report.summaries.iter().zip(&report.runs) {
        let has_rival = report.runs.iter().any(|other| other.is_rival(run));
        compared.extend(has_rival.then_some(summary));
        let entries = &run.entries.all;
        let first = blocks.len();
        blocks.extend(heading(summary));
        blocks.extend(summary.reuse.iter().flat_map(Reuse::blocks));
        match (&summary.items, &summary.questions) {
            (Some(items), _) => blocks.extend(items.blocks().into_iter().chain(item_notes(summary))),
            (_, None) => blocks.extend(site_tasks(summary, in_full)),
            (_, Some(questions)) => {
                blocks.extend(questions.splits.iter().flat_map(|split| self::split(split, questions)))
            }
        }
        let unfinished = summary.planned.saturating_sub(summary.all.score.episodes);
        let unfinished = counted(
            unfinished,
            "Unfinished episodes, which no figure includes: {}. To resume the run, repeat its command.",
        );
        // A compared run's warnings stand beside the comparison.
        let warnings =
            summary.warnings.iter().filter(|_| !has_rival).map(|warning| Some(format!("Warning: {warning}")));
        blocks.push(notes([cost::note(summary), unfinished].into_iter().chain(warnings)));
        blocks.extend(episodes.then(|| episode_table(entries)));
        if in_full && report.runs.len() > 1 {
            name_tables(&mut blocks[first..], &summary.label());
        } else if let Some(part) = summary.part() {
            name_tables(&mut blocks[first..], &part);
        }
    }
    let runs = report.summaries.iter().zip(&report.runs);
    let played =
        Vec::from_iter(runs.filter(|(_, run)| !run.run.manifest.settings.archive.replay).map(|(summary, _)| summary));
    // A terminal is read from its end, and a document from its start.
    let at = if in_full { 0 } else { blocks.len() };
    blocks.splice(at..at, scorecard::blocks(&played).into_iter().chain(comparison::blocks(&compared)));
    blocks.retain(|block| match block {
        Block::Notes(lines) => !lines.is_empty(),
        Block::Table(table) => !table.rows.is_empty(),
        _ => true,
    });
    blocks
}

/// A table in a paper drifts away from its heading.
fn name_tables(blocks: &mut [Block], name: &str) {
    for block in blocks {
        if let Block::Table(table) = block {
            table.caption += &format!(" ({})", printable(name, 100));
        }
    }
}

fn heading(summary: &Summary) -> [Block; 2] {
    let agent =
        summary.model.as_deref().unwrap_or("the reference agent (a script, not a model, so its score is not a result)");
    let protocol = summary.questions.as_ref().map(|Questions { mode, search, search_budget, grader, .. }| {
        let search =
            search.map_or("no search".to_owned(), |search| format!("{}, {search_budget} per question", search));
        format!("Mode: {}. Search: {search}. Grader: {}.", mode, grader.as_deref().unwrap_or("none"))
    });
    let judges = summary.ruled_by.iter().map(|judge| match judge.as_str() {
        CHECK => "the tasks' own checks",
        MATCH => "matching the gold answer",
        NO_RESULT => "the rule that a task with no result has failed",
        PEOPLE => "the human labels published with Online-Mind2Web (OSU NLP Group)",
        model => model,
    });
    let judges = Some(Vec::from_iter(judges).join(", and ")).filter(|judges| !judges.is_empty() && protocol.is_none());
    let imported = summary.imported.as_ref().map(|format| format!("Imported from {format}."));
    let labeller = summary.labeller.as_ref().map(|labeller| format!("Failures are model-labelled by {labeller}."));
    let served = summary.served_model.as_ref().filter(|served| !agent.ends_with(&format!("/{served}")));
    let served = served.map(|served| format!("The server reports the model's name as {served}."));
    let settings =
        Some(summary.settings.text()).filter(|text| !text.is_empty()).map(|text| format!("Settings: {text}."));
    let judge_settings = summary.judge_settings.as_ref().map(|text| format!("The judge's settings: {text}."));
    let writers = Vec::from_iter(summary.written_by.iter().map(String::as_str));
    let written =
        (!writers.is_empty()).then(|| format!("The suite has model-written questions, by {}.", writers.join(", ")));
    let part = summary.part().map(|part| format!(" ({part})")).unwrap_or_default();
    let title = printable(&format!("{}: {}{part} by {agent}", summary.name, summary.suite), 300);
    [
        Block::Heading(title),
        notes([
            imported,
            served,
            written,
            protocol,
            settings,
            judges.map(|judges| format!("Judged by {judges}.")),
            judge_settings,
            labeller,
        ]),
    ]
}

fn site_tasks(summary: &Summary, in_full: bool) -> Vec<Block> {
    let Summary { all, by_level, by_type, by_site, analysis, calibration, .. } = summary;
    let unjudged = format!("Unjudged episodes, which do not count as successes yet: {{}}. To judge them: {JUDGE}");

    let groups = [("level", by_level), ("type", by_type), ("site", by_site)];
    let mut blocks = vec![
        charts::of(&groups, analysis, calibration.as_ref()),
        success_table("all", all, &groups[..2]),
        notes(
            tally_notes(all, by_site.len() > 1, &unjudged)
                .into_iter()
                .chain([calibration.as_ref().map(calibration_note)]),
        ),
    ];
    blocks.extend(analysis_blocks(analysis, all));
    let site_rows = by_site
        .iter()
        .filter(|_| in_full)
        .map(|site| rate_cells(site.name.as_deref().unwrap_or("(none)"), &site.tally));
    blocks.push(table("By site", &format!("<site, {RATES}"), site_rows));
    blocks
}

fn item_notes(Summary { all, analysis, .. }: &Summary) -> impl Iterator<Item = Block> {
    let lost = "Lost to the provider or a damaged file: {}. The figures are therefore lower bounds.";
    let own = [
        counted(all.score.episodes - all.runnable.episodes, lost),
        counted(all.score.unjudged, &format!("Not rated: {{}}. To rate them: {JUDGE}")),
    ];
    [notes(own.into_iter().chain(call_notes(all)))]
        .into_iter()
        .chain(analysis.annotators.iter().flat_map(Annotators::blocks))
}

fn split(split: &Split, questions: &Questions) -> Vec<Block> {
    let Split { tally, searching, analysis, .. } = split;
    let ungraded =
        format!("Ungraded (unjudged) answers, which make the rate a lower bound: {{}}. To grade them: {JUDGE}");
    let mut lines = tally_notes(tally, false, &ungraded);
    lines.extend(match (&split.calibration, &split.mean_searches) {
        (Some(calibration), Some(means)) => [Some(calibration_note(calibration)), Some(effort_note(means))],
        _ => [Some("Calibration and mean searches are shown only when every answer has been graded.".to_owned()), None],
    });
    lines.extend([
        counted(
            tally.score.successes - split.matched,
            "Successes that the grader decided, because the answer did not match the gold answer as text: {}.",
        ),
        counted(split.unsearched, "Episodes that ended without any search: {}.")
            .filter(|_| questions.search_budget > 0),
        counted(searching.browser_searches, "Searches made on search engines in the browser: {}."),
        counted(searching.reused_searches, "Searches answered from an earlier run: {}."),
        counted(searching.failed_searches, "Searches charged for a query that could not be used: {}."),
        counted(searching.leaks, "Results and pages withheld as possible leaks: {}."),
    ]);
    let groups = [("type", &split.by_type), ("category", &split.by_category)];
    let first = [
        charts::of(&groups, analysis, split.calibration.as_ref()),
        success_table(&split.name, tally, &groups),
        notes(lines),
    ];
    let mut blocks = Vec::from_iter(first.into_iter().chain(analysis_blocks(analysis, tally)));
    if questions.splits.len() > 1 {
        name_tables(&mut blocks, &split.name);
    }
    blocks
}

fn calibration_note(Calibration { error, bins, unstated, error_of_stated }: &Calibration) -> String {
    let without = error_of_stated.map(|error| format!(". Without them, the error is {:.2}%", 100.0 * error));
    let note =
        format!(" Episodes that stated no confidence count as 100% confident: {{}}{}.", without.unwrap_or_default());
    format!(
        "Calibration error over {} bins: {:.2}%.{}",
        bins.len(),
        100.0 * error,
        counted(*unstated, &note).unwrap_or_default()
    )
}

fn effort_note(MeanSearches { right, wrong }: &MeanSearches) -> String {
    let [right, wrong] = [right, wrong].map(|mean| mean.map_or("-".to_owned(), |mean| format!("{mean:.2}")));
    format!("Mean searches: {right} when right, {wrong} when wrong.")
}

fn success_table(name: &str, whole: &Tally, groups: &[(&str, &Vec<Group>)]) -> Block {
    let row = |name: &str, tally: &Tally| {
        let used =
            [tally.usage.input_tokens, tally.usage.output_tokens].map(|count| tokens(count, tally.unmetered > 0));
        [rate_cells(name, tally), vec![tally.steps.to_string()], used.to_vec()].concat()
    };
    let named = groups.iter().flat_map(|(kind, groups)| groups.iter().map(move |group| (kind, group)));
    let rows = named.map(|(kind, Group { name, tally })| {
        row(&format!("{kind} {}", printable(name.as_deref().unwrap_or("(none)"), 30)), tally)
    });
    table(
        "Success",
        &format!("<, {RATES}, steps, input tokens, output tokens"),
        [row(name, whole)].into_iter().chain(rows),
    )
}

pub fn rate_cells(name: &str, Tally { score, runnable, .. }: &Tally) -> Vec<String> {
    let [episodes, successes, unjudged, lost] =
        [score.episodes, score.successes, score.unjudged, score.episodes - runnable.episodes]
            .map(|count| count.to_string());
    vec![name.to_owned(), episodes, successes, rate(score), span(score.interval), unjudged, lost]
}

fn tally_notes(all: &Tally, has_sites: bool, unjudged: &str) -> Vec<Option<String>> {
    let outcomes =
        Vec::from_iter(all.outcomes.iter().map(|(status, count)| format!("{count} {}", status.name()))).join(", ");
    let Tally { score, runnable, .. } = all;
    let over = runnable.episodes;
    let own = [
        (!outcomes.is_empty()).then(|| format!("Outcomes: {outcomes}.")),
        (score.episodes > score.tasks).then(|| {
            format!(
                "The rate and its interval are over {} tasks. Each task has the same weight, whatever its number of repeats.",
                score.tasks
            )
        }),
        score
            .clustered_interval
            .filter(|_| has_sites)
            .map(|ends| format!("Clustered by site, the 95% interval is {}.", span(Some(ends)))),
        counted(score.episodes - over - score.errors, "Episodes lost to a site, which count as failures: {}."),
        counted(all.site_faults, "Of those, episodes where the judge found the site at fault: {}."),
        counted(score.errors, "Episodes lost to a provider or the harness, which makes the rate a lower bound: {}."),
        (over < score.episodes && runnable.rate.is_some())
            .then(|| format!("Over the other {over}, the rate is {} ({}).", rate(runnable), span(runnable.interval))),
        counted(all.score.unjudged, unjudged),
    ];
    own.into_iter().chain(call_notes(all)).collect()
}

fn call_notes(all: &Tally) -> Vec<Option<String>> {
    vec![
        counted(
            all.retried,
            "Episodes that were run again after an interruption or a fault: {}. No figure includes the earlier attempts.",
        ),
        counted(
            all.commits_reached,
            "Episodes stopped just before a payment or an order, which a judge treats as completed: {}.",
        ),
        counted(all.cut_short, "Replies cut off at the output limit: {}. Use --max-tokens to raise the limit."),
        counted(
            all.adjusted,
            "Requests sent without a temperature or a forced tool call, because the model rejects it: {}.",
        ),
        counted(all.trimmed, "Steps with less history or fewer screenshots than usual, to fit the server's limit: {}."),
        counted(
            all.stopped,
            "Ended by the provider's refusal or its request for consent, and counted as given up: {}.",
        ),
        counted(all.unmetered, "Replies that stated no token usage: {}."),
    ]
}

fn analysis_blocks(Analysis { judges, modes, pass_at_k, annotators, .. }: &Analysis, tally: &Tally) -> Vec<Block> {
    let judge_row = |JudgeFigures { name, score, compared, agreed, usage, .. }: &JudgeFigures| {
        let agreement = if *compared > 0 { format!("{agreed} of {compared}") } else { "-".to_owned() };
        let used = [usage.input_tokens, usage.output_tokens].map(|count| tokens(count, false));
        [vec![name.clone(), rate(score), span(score.interval), score.unjudged.to_string(), agreement], used.to_vec()]
            .concat()
    };
    let judges = judges.iter().filter(|judge| judges.len() > 1 || judge.name.contains(':')).map(judge_row);
    let bound = |share: f64| at_least(tally.score.rate_at_most.is_some(), percent(Some(share)));
    let repeats = pass_at_k.iter().map(|at| vec![at.k.to_string(), at.tasks.to_string(), bound(at.any), bound(at.all)]);
    let mut blocks = vec![
        table(
            "Results by judge",
            "<judge, rate, 95% interval, unjudged, agreement with the report's verdict, input tokens, output tokens",
            judges,
        ),
        table("Repeats", "k, tasks, pass@k (any of k), pass^k (all of k)", repeats),
    ];
    blocks.extend(mode_blocks(modes));
    blocks.extend(annotators.iter().flat_map(Annotators::blocks));
    blocks
}

fn mode_blocks(Modes { failures, by_rule, unlabelled, counts }: &Modes) -> [Block; 2] {
    let rows = counts.iter().filter(|_| failures > unlabelled).map(|mode| {
        let share = percent(Some(mode.primary as f64 / *failures as f64));
        vec![
            format!("{} {}", mode.code, mode.english),
            mode.korean.to_owned(),
            mode.primary.to_string(),
            share,
            mode.secondary.to_string(),
        ]
    });
    let by_model = failures - unlabelled - by_rule;
    let note = format!(
        "The agent's failures: {{}}. Model-labelled: {by_model}. Given F0 by rule: {by_rule}. Not labelled: {unlabelled}."
    );
    [
        table("Failure modes", "<mode, <Korean name, primary, share of failures, secondary", rows),
        notes([counted(*failures, &note)]),
    ]
}

/// One line an episode, with why it failed or else what it answered.
fn episode_table(entries: &[ScoredEpisode]) -> Block {
    let has_questions = entries.iter().any(|entry| entry.episode.task.is_question());
    let row = |entry @ ScoredEpisode { episode, verdict, failure, .. }: &ScoredEpisode| {
        let ruling = entry
            .success()
            .filter(|_| entry.is_runnable())
            .map_or("-", |success| if success { "pass" } else { "fail" });
        let mode =
            failure.as_ref().map(|failure| format!("{} at step {}", failure.primary, failure.step)).unwrap_or_default();
        let status = episode.outcome.status().name().to_owned();
        let mut cells = vec![episode.id().name(), status, ruling.to_owned(), mode, episode.totals.steps.to_string()];
        if has_questions {
            cells.push(episode.totals.searching.searches.to_string());
            cells.push(episode.confidence.map_or("-".to_owned(), |percent| format!("{percent}%")));
            cells.extend(
                [&episode.task.rubric.answer, &episode.answer]
                    .map(|text| printable(text.as_deref().unwrap_or("-"), 24)),
            );
        }
        let reason = verdict.as_ref().and_then(|verdict| verdict.reasons.first()).map(String::as_str);
        cells
            .push(printable(episode.outcome.detail().or(reason).or(episode.answer.as_deref()).unwrap_or_default(), 70));
        cells
    };
    let own = if has_questions { "searches, confidence, <gold, <answer, " } else { "" };
    table(
        "Episodes",
        &format!("<episode, <outcome, <verdict, <failure mode, steps, {own}<detail"),
        entries.iter().map(row),
    )
}
