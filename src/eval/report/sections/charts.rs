//! Chooses what the charts of the HTML report show. `report.html` draws them.

use std::cmp::Reverse;

use crate::eval::report::document::{Bar, Block, Chart, ChartLine};
use crate::eval::report::figures::analysis::{Analysis, EffortCurve, FailureModes};
use crate::eval::report::figures::calibration::Calibration;
use crate::eval::report::figures::metrics::{Grouping, Metrics};
use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::percent;
use crate::text::printable;

const MAX_BARS: usize = 14;
const MAX_LABEL_CHARS: usize = 60;
/// `report.html` divides each axis into this many parts.
const AXIS_PARTS: u64 = 4;

pub fn of_one_run(groupings: &[Grouping], analysis: &Analysis, calibration: Option<&Calibration>) -> Block {
    let mut charts = Vec::from_iter(groupings.iter().filter_map(group_chart));
    if analysis.modes.has_labels() {
        charts.push(failure_mode_chart(&analysis.modes));
    }
    if let Some(calibration) = calibration {
        charts.push(calibration_chart(calibration));
    }
    charts.extend(effort_charts(&[("", analysis)]));
    Block::Charts(charts)
}

/// `totals` has the name and the metrics of each run or split that has a success rate.
pub fn of_several_runs(totals: &[(String, &Metrics)], summaries: &[&Summary]) -> Block {
    let mut bars = Vec::from_iter(totals.iter().filter_map(|(name, metrics)| success_bar(name, metrics)));
    bars.extend(summaries.iter().filter_map(|summary| headline_bar(summary)));
    let mut charts = Vec::new();
    if !bars.is_empty() {
        charts.push(Chart::Bars { title: "Success, with 95% intervals".to_owned(), bars });
    }
    let with_steps = summaries.iter().filter(|summary| summary.items.is_none());
    let analyses = Vec::from_iter(with_steps.map(|summary| (summary.name.as_str(), &summary.analysis)));
    charts.extend(effort_charts(&analyses));
    Block::Charts(charts)
}

fn success_bar(label: &str, Metrics { score, .. }: &Metrics) -> Option<Bar> {
    Some(Bar {
        label: printable(label, MAX_LABEL_CHARS),
        share: score.rate?,
        interval: score.interval,
        text: format!("{} of {}", score.rate_text(), score.tasks),
    })
}

fn headline_bar(summary: &Summary) -> Option<Bar> {
    let figure = summary.items.as_ref()?.figures.first().filter(|figure| figure.is_share())?;
    Some(Bar {
        label: printable(&summary.name_with_coverage(), MAX_LABEL_CHARS),
        share: figure.value?,
        interval: figure.interval,
        text: format!("{} of {}", figure.value_text(), figure.sample_size),
    })
}

fn group_chart(grouping: &Grouping) -> Option<Chart> {
    let mut groups = Vec::from_iter(grouping.groups);
    let mut title = format!("Success by {}", grouping.by);
    if groups.len() > MAX_BARS {
        title += &format!(": the {MAX_BARS} largest of {}", groups.len());
        groups.sort_by_key(|group| Reverse(group.metrics.score.episodes));
        groups.truncate(MAX_BARS);
    }
    let bars = Vec::from_iter(groups.iter().filter_map(|group| success_bar(group.name_text(), &group.metrics)));
    (!bars.is_empty()).then_some(Chart::Bars { title, bars })
}

fn failure_mode_chart(modes: &FailureModes) -> Chart {
    let bars = modes.counts.iter().map(|mode| {
        let share = modes.primary_share(mode);
        let text = format!("{} ({})", percent(share), mode.primary);
        Bar { label: format!("{} {}", mode.code, mode.english), share, interval: None, text }
    });
    let mut sources = "model-labelled, or F0 by rule".to_owned();
    if modes.unlabelled > 0 {
        sources += &format!("; {} not labelled", modes.unlabelled);
    }
    let title = format!("Primary failure modes of {} failures ({sources})", modes.failures);
    Chart::Bars { title, bars: bars.collect() }
}

fn calibration_chart(Calibration { error, bins, .. }: &Calibration) -> Chart {
    let episodes: usize = bins.iter().map(|bin| bin.episodes).sum();
    let points = bins.iter().filter_map(|bin| bin.confidence.zip(bin.accuracy)).collect();
    Chart::Lines {
        title: format!("Calibration: an error of {:.2}% over {episodes} episodes", 100.0 * error),
        x_name: "stated confidence",
        y_name: "success",
        x_ticks: (0..=AXIS_PARTS).map(|part| format!("{}%", 100 * part / AXIS_PARTS)).collect(),
        diagonal: true,
        lines: vec![ChartLine { name: String::new(), points }],
    }
}

fn effort_charts(analyses: &[(&str, &Analysis)]) -> Vec<Chart> {
    let by_steps = Vec::from_iter(analyses.iter().map(|(name, analysis)| (*name, &analysis.by_steps)));
    let by_tokens = Vec::from_iter(analyses.iter().map(|(name, analysis)| (*name, &analysis.by_tokens)));
    let charts = [
        effort_chart("Success against steps", "steps", &by_steps),
        effort_chart("Success against cost", "tokens", &by_tokens),
    ];
    charts.into_iter().flatten().collect()
}

/// Returns `None` if every curve is empty.
fn effort_chart(title: &str, x_name: &'static str, curves: &[(&str, &EffortCurve)]) -> Option<Chart> {
    let max_effort = curves.iter().filter_map(|(_, curve)| curve.last()).map(|(effort, _)| *effort).max()?;
    let mut round_numbers = (0..18).flat_map(|power| [1, 2, 3, 5].map(|digit| digit * 10_u64.pow(power)));
    let tick = round_numbers.find(|tick| AXIS_PARTS * tick >= max_effort)?;
    let tick_label = |effort: u64| {
        if tick >= 1000 && effort > 0 { format!("{}k", effort / 1000) } else { effort.to_string() }
    };
    let drawn = curves.iter().filter(|(_, curve)| !curve.is_empty());
    Some(Chart::Lines {
        title: title.to_owned(),
        x_name,
        y_name: "success rate within the limit",
        x_ticks: (0..=AXIS_PARTS).map(|part| tick_label(part * tick)).collect(),
        diagonal: false,
        lines: drawn.map(|(name, curve)| step_line(name, curve, AXIS_PARTS * tick)).collect(),
    })
}

/// Returns a line that stays flat between the points of the curve, and rises at each point.
fn step_line(name: &str, curve: &EffortCurve, axis_end: u64) -> ChartLine {
    let mut points = vec![(0.0, 0.0)];
    let mut previous_rate = 0.0;
    for &(effort, rate) in curve {
        let x = effort as f64 / axis_end as f64;
        points.extend([(x, previous_rate), (x, rate)]);
        previous_rate = rate;
    }
    points.push((1.0, previous_rate));
    ChartLine { name: printable(name, MAX_LABEL_CHARS), points }
}
