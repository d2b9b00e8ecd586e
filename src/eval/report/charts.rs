//! What the page's charts show, with every position as a share from 0 to 1. `report.html` draws them.

use serde::Serialize;

use super::Summary;
use super::analysis::Analysis;
use super::document::{Block, counted, percent, rate};
use super::questions::Calibration;
use super::tally::{Group, Tally};
use crate::text::printable;

const MOST_BARS: usize = 14;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Chart {
    Bars {
        title: String,
        bars: Vec<Bar>,
    },
    Lines {
        title: String,
        x_name: &'static str,
        y_name: &'static str,
        x_ticks: Vec<String>,
        diagonal: bool,
        lines: Vec<Line>,
    },
}

#[derive(Serialize)]
pub struct Bar {
    label: String,
    share: f64,
    interval: Option<[f64; 2]>,
    text: String,
}

#[derive(Serialize)]
pub struct Line {
    name: String,
    points: Vec<(f64, f64)>,
}

pub fn of(groups: &[(&str, &Vec<Group>)], analysis: &Analysis, calibration: Option<&Calibration>) -> Block {
    let mut charts = Vec::from_iter(groups.iter().filter_map(|(kind, groups)| by_group(kind, groups)));
    charts.extend(modes(analysis));
    charts.extend(calibration.map(reliability));
    charts.extend(efforts(&[("", analysis)]));
    Block::Charts(charts)
}

pub fn of_runs(wholes: &[(String, &Tally)], summaries: &[&Summary]) -> Block {
    let headline = |summary: &&Summary| {
        let figure = summary.items.as_ref()?.figures.first().filter(|figure| figure.is_share())?;
        let text = format!("{} of {}", figure.shown(), figure.over);
        Some(Bar { label: printable(&summary.label(), 60), share: figure.value?, interval: figure.interval, text })
    };
    let bars = wholes.iter().filter_map(|(name, tally)| success_bar(name, tally));
    let bars = Vec::from_iter(bars.chain(summaries.iter().filter_map(headline)));
    let played = summaries.iter().filter(|summary| summary.items.is_none());
    let analyses = Vec::from_iter(played.map(|summary| (summary.name.as_str(), &summary.analysis)));
    let success = (!bars.is_empty()).then(|| Chart::Bars { title: "Success, with 95% intervals".to_owned(), bars });
    Block::Charts(success.into_iter().chain(efforts(&analyses)).collect())
}

fn success_bar(label: &str, Tally { score, .. }: &Tally) -> Option<Bar> {
    let text = format!("{} of {}", rate(score), score.tasks);
    Some(Bar { label: printable(label, 60), share: score.rate?, interval: score.interval, text })
}

fn by_group(kind: &str, groups: &[Group]) -> Option<Chart> {
    let (mut groups, mut title) = (Vec::from_iter(groups), format!("Success by {kind}"));
    if groups.len() > MOST_BARS {
        groups.sort_by_key(|group| std::cmp::Reverse(group.tally.score.episodes));
        title += &format!(": the {MOST_BARS} largest of {}", groups.len());
    }
    let bars = groups
        .iter()
        .take(MOST_BARS)
        .filter_map(|group| success_bar(group.name.as_deref().unwrap_or("(none)"), &group.tally));
    Some(bars.collect()).filter(|bars: &Vec<_>| !bars.is_empty()).map(|bars| Chart::Bars { title, bars })
}

fn modes(Analysis { modes, .. }: &Analysis) -> Option<Chart> {
    let bars = modes.counts.iter().map(|mode| {
        let share = mode.primary as f64 / modes.failures as f64;
        let text = format!("{} ({})", percent(Some(share)), mode.primary);
        Bar { label: format!("{} {}", mode.code, mode.english), share, interval: None, text }
    });
    let rest = counted(modes.unlabelled, "; {} not labelled").unwrap_or_default();
    let title = format!("Primary failure modes of {} failures (model-labelled, or F0 by rule{rest})", modes.failures);
    (modes.failures > modes.unlabelled).then(|| Chart::Bars { title, bars: bars.collect() })
}

fn reliability(Calibration { error, bins, .. }: &Calibration) -> Chart {
    let points = bins.iter().filter_map(|bin| bin.confidence.zip(bin.accuracy)).collect();
    Chart::Lines {
        title: format!(
            "Calibration: an error of {:.2}% over {} episodes",
            100.0 * error,
            bins.iter().map(|bin| bin.episodes).sum::<usize>()
        ),
        x_name: "stated confidence",
        y_name: "success",
        x_ticks: (0..=4).map(|quarter| format!("{}%", 25 * quarter)).collect(),
        diagonal: true,
        lines: vec![Line { name: String::new(), points }],
    }
}

fn efforts(analyses: &[(&str, &Analysis)]) -> Vec<Chart> {
    let steps = Vec::from_iter(analyses.iter().map(|(name, analysis)| (*name, &analysis.by_steps[..])));
    let tokens = Vec::from_iter(analyses.iter().map(|(name, analysis)| (*name, &analysis.by_tokens[..])));
    let charts =
        [staircases("Success against steps", "steps", &steps), staircases("Success against cost", "tokens", &tokens)];
    charts.into_iter().flatten().collect()
}

fn staircases(title: &str, x_name: &'static str, curves: &[(&str, &[(u64, f64)])]) -> Option<Chart> {
    let most = curves.iter().filter_map(|(_, curve)| Some(curve.last()?.0)).max()?;
    let round = (0..18).flat_map(|power| [1, 2, 3, 5].map(|digit| digit * 10_u64.pow(power)));
    let tick = round.into_iter().find(|tick| 4 * tick >= most)?;
    let line = |(name, curve): &(&str, &[(u64, f64)])| {
        let (mut points, mut reached) = (vec![(0.0, 0.0)], 0.0);
        for (effort, share) in *curve {
            let across = *effort as f64 / (4 * tick) as f64;
            points.extend([(across, std::mem::replace(&mut reached, *share)), (across, *share)]);
        }
        points.push((1.0, reached));
        Line { name: printable(name, 60), points }
    };
    let label = |count: u64| if tick >= 1000 && count > 0 { format!("{}k", count / 1000) } else { count.to_string() };
    Some(Chart::Lines {
        title: title.to_owned(),
        x_name,
        y_name: "success rate within the limit",
        x_ticks: (0..=4).map(|quarter| label(quarter * tick)).collect(),
        diagonal: false,
        lines: curves.iter().filter(|(_, curve)| !curve.is_empty()).map(line).collect(),
    })
}
