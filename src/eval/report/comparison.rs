//! What a report says of runs that are compared.

use super::compare::{Comparison, SUCCESS};
use super::document::{Block, at_least, notes, percent, rate, span, table};
use super::paired::{LEAST_CLUSTERS, Paired};
use super::questions::Questions;
use super::sections::{RATES, rate_cells};
use super::tally::Tally;
use super::{Summary, charts, cost};

const PAIRED: &str = "<run A, <run B, tasks, unjudged, A better, B better, rate of A, rate of B, difference (pp), 95% interval, p, p (Holm)";

pub fn blocks(summaries: &[&Summary]) -> Vec<Block> {
    if summaries.is_empty() {
        return Vec::new();
    }
    let warnings = summaries.iter().flat_map(|summary| {
        summary.warnings.iter().map(|warning| Some(format!("Warning for {}: {warning}", summary.name)))
    });
    let wholes = Vec::from_iter(summaries.iter().flat_map(|summary| wholes(summary)));
    let pairs = Vec::from_iter(
        summaries.iter().flat_map(|summary| summary.comparisons.iter().map(move |each| (&summary.name, each))),
    );
    let paired = |caption, pick: fn(&Comparison) -> &Paired| {
        let rows = pairs.iter().map(|(name, each)| {
            let figure = (each.figure != SUCCESS).then(|| each.figure.replace('_', " "));
            let detail = each.split.clone().or(figure).map(|detail| format!(" ({detail})")).unwrap_or_default();
            [vec![name.to_string(), format!("{}{detail}", each.against)], paired_cells(pick(each))].concat()
        });
        table(caption, PAIRED, rows)
    };
    let mut blocks = vec![
        Block::Heading("The runs compared".to_owned()),
        notes(warnings),
        charts::of_runs(&wholes, summaries),
        table(
            "Success",
            &format!("<run, {RATES}, rate without lost episodes, agent's cost"),
            summaries.iter().flat_map(|summary| success_rows(summary)),
        ),
        table(
            "Headline figures",
            "<run, <figure, value, 95% interval, n, lost, agent's cost",
            summaries.iter().filter_map(|summary| headline_row(summary)),
        ),
        paired("Paired differences, on the tasks that both runs finished", |each| &each.all),
    ];
    if pairs.iter().any(|(_, each)| each.runnable.tasks != each.all.tasks || each.runnable.rates != each.all.rates) {
        blocks.push(paired("Paired differences, on the tasks that all could run", |each| &each.runnable));
    }
    let note = |applies: fn(&Paired) -> bool, text: &str| {
        pairs.iter().any(|(_, each)| applies(&each.all)).then(|| text.to_owned())
    };
    let is_rated = summaries.iter().any(|summary| summary.items.as_ref().is_some_and(|items| items.kind.is_judged()));
    blocks.push(notes([
        note(|paired| paired.p.is_some(), "Each task counts once, with the mean of its repeats. The p-value is from a sign-flip permutation test."),
        note(|paired| paired.clusters < paired.tasks, "The test treats the tasks of one site, or the items of one set, as one cluster."),
        note(|paired| paired.p.is_some() && paired.clusters < LEAST_CLUSTERS, &format!("A difference cannot be significant with fewer than {LEAST_CLUSTERS} sites, sets or tasks.")),
        note(|paired| paired.bounds.is_some(), "If a provider or the harness lost episodes, the difference is a range. The p-value is then for the end that is closest to zero."),
        note(|paired| paired.unjudged > 0, "Two runs are not compared while a shared task is unjudged, because the judged tasks may be a biased sample."),
        (is_rated && pairs.iter().any(|(_, each)| each.figure == SUCCESS)).then(|| "In this comparison, a rated answer is a success if its rating is at least 4 of 5.".to_owned()),
    ]));
    blocks
}

/// Each split of questions, or the whole of a run of site tasks. Items have their benchmark's own figure instead.
fn wholes(summary: &Summary) -> Vec<(String, &Tally)> {
    match (&summary.items, &summary.questions) {
        (Some(_), _) => Vec::new(),
        (_, None) => vec![(summary.label(), &summary.all)],
        (_, Some(Questions { mode, splits, .. })) => {
            let name = |split: &str| format!("{} ({split}, {})", summary.label(), mode);
            splits.iter().map(|split| (name(&split.name), &split.tally)).collect()
        }
    }
}

fn success_rows(summary: &Summary) -> Vec<Vec<String>> {
    // A run's cost stands once, beside its first split.
    let mut cost = cost::cell(cost::of_agent(summary), &summary.all);
    let row = |(name, tally): (String, &Tally)| {
        [rate_cells(&name, tally), vec![rate(&tally.runnable), std::mem::take(&mut cost)]].concat()
    };
    wholes(summary).into_iter().map(row).collect()
}

fn headline_row(summary: &Summary) -> Option<Vec<String>> {
    let figure = summary.items.as_ref()?.figures.first()?;
    Some(vec![
        summary.label(),
        figure.name.replace('_', " "),
        figure.shown(),
        span(figure.interval),
        figure.over.to_string(),
        summary.all.score.errors.to_string(),
        cost::cell(cost::of_agent(summary), &summary.all),
    ])
}

fn paired_cells(paired: &Paired) -> Vec<String> {
    let points = |share: f64| format!("{:+.1}", 100.0 * share);
    let range = |[low, high]: [f64; 2]| format!("{} to {}", points(low), points(high));
    let p_value = |p: f64| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") };
    let rate_of = |side: usize| paired.rates.map(|rates| at_least(paired.are_bounds[side], percent(Some(rates[side]))));
    let counts = [paired.tasks, paired.unjudged, paired.only_this, paired.only_other].map(|count| count.to_string());
    let figures = [
        rate_of(0),
        rate_of(1),
        paired.difference.map(points).or(paired.bounds.map(range)),
        paired.interval.map(range),
        paired.p.map(p_value),
        paired.p_holm.map(p_value),
    ];
    counts.into_iter().chain(figures.map(|cell| cell.unwrap_or("-".to_owned()))).collect()
}
