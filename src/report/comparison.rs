//! What a report says of runs that are compared.

use super::compare::Paired;
use super::document::{Block, notes, percent, rate, table};
use super::questions::Questions;
use super::sections::{RATES, rate_cells};
use super::tally::Tally;
use super::{Summary, charts, cost};
use crate::settings::flag_value;

pub fn blocks(summaries: &[&Summary]) -> Vec<Block> {
    if summaries.is_empty() {
        return Vec::new();
    }
    let (mut wholes, mut costs) = (Vec::new(), Vec::new());
    for summary @ Summary { name, all, questions, .. } in summaries.iter().copied() {
        // A run's cost stands once, beside its first split.
        costs.resize(wholes.len(), String::new());
        costs.push(cost::cell(cost::of_agent(summary), all));
        match questions {
            None => wholes.push((name.clone(), all)),
            Some(Questions { mode, splits, .. }) => {
                wholes.extend(
                    splits
                        .iter()
                        .map(|split| (format!("{name} ({}, {})", split.name, flag_value(*mode)), &split.tally)),
                );
            }
        }
    }
    costs.resize(wholes.len(), String::new());
    let whole_row = |((name, tally), cost): (&(String, &Tally), String)| {
        [rate_cells(name, tally), vec![rate(&tally.runnable), cost]].concat()
    };
    let pairs =
        || summaries.iter().flat_map(|summary| summary.comparisons.iter().map(move |each| (&summary.name, each)));
    let paired = |caption, pick: fn(&super::compare::Comparison) -> &Paired| {
        let rows = pairs().map(|(name, each)| {
            let split = each.split.as_ref().map(|split| format!(" ({split})")).unwrap_or_default();
            [vec![name.clone(), format!("{}{split}", each.against)], paired_cells(pick(each))].concat()
        });
        table(
            caption,
            "<run, <minus, tasks, unjudged, only first, only second, first, second, points, 95% interval, p, p (Holm)",
            rows,
        )
    };
    let warnings = summaries.iter().flat_map(|summary| {
        summary.warnings.iter().map(|warning| Some(format!("Warning for {}: {warning}", summary.name)))
    });
    let mut blocks =
        vec![Block::Heading("The runs compared".to_owned()), notes(warnings), charts::of_runs(&wholes, summaries)];
    blocks.push(table(
        "Success",
        &format!("<run, {RATES}, rate without the lost, agent's cost"),
        wholes.iter().zip(costs).map(whole_row),
    ));
    blocks.push(paired("Paired differences, on the tasks that both have", |each| &each.all));
    if pairs().any(|(_, each)| each.runnable.tasks != each.all.tasks) {
        blocks.push(paired("Paired differences, on the tasks that all could run", |each| &each.runnable));
    }
    let withheld = pairs().find(|(_, each)| each.all.unjudged > 0);
    blocks.push(notes([
        pairs().next().map(|_| "Each pair is a task's first repeat, and p is from McNemar's exact test.".to_owned()),
        pairs().find(|(_, each)| each.all.rates.is_some() && each.all.p.is_none()).map(|_| {
            "Steps, rotations and questions on one video are not independent pairs, and get no test.".to_owned()
        }),
        summaries.iter().any(|summary| summary.items.as_ref().is_some_and(|items| items.kind.is_judged())).then(|| {
            "A rated answer counts here as a success with 4 of 5, or with as much as its reference.".to_owned()
        }),
        withheld.map(|_| {
            "Runs are not compared while a shared task is unjudged, since the rest are no fair sample.".to_owned()
        }),
    ]));
    blocks
}

fn paired_cells(
    Paired { tasks, unjudged, only_this, only_other, rates, difference, interval, p, p_holm }: &Paired,
) -> Vec<String> {
    let points = |share: f64| format!("{:+.1}", 100.0 * share);
    let interval = interval.map(|[low, high]| format!("{} to {}", points(low), points(high)));
    let p_values = [p, p_holm].map(|p| p.map(|p| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") }));
    let figures = [
        rates.map(|[this, _]| percent(Some(this))),
        rates.map(|[_, other]| percent(Some(other))),
        difference.map(points),
        interval,
    ]
    .into_iter()
    .chain(p_values)
    .map(|cell| cell.unwrap_or("-".to_owned()));
    [tasks, unjudged, only_this, only_other].map(ToString::to_string).into_iter().chain(figures).collect()
}
