//! One model's runs side by side, from reading a screen to browsing the web.

use serde::Serialize;

use super::Summary;
use super::document::{Block, notes, rate, span, table};
use super::tally::Tally;
use crate::domain::settings::Settings;
use crate::domain::task::item::ItemKind;

/// What a run measures.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ability {
    Reading,
    Pointing,
    NextAction,
    Sequences,
    LiveTasks,
    Questions,
}

const NAMES: [(Ability, &str); 6] = [
    (Ability::Reading, "reading"),
    (Ability::Pointing, "pointing"),
    (Ability::NextAction, "next action"),
    (Ability::Sequences, "sequences"),
    (Ability::LiveTasks, "live tasks"),
    (Ability::Questions, "questions"),
];

impl Ability {
    pub fn of(settings: &Settings) -> Self {
        match settings.items.kind {
            Some(ItemKind::Choice | ItemKind::Open) => Self::Reading,
            Some(ItemKind::Pointing) => Self::Pointing,
            Some(ItemKind::NextAction) => Self::NextAction,
            Some(ItemKind::Video) => Self::Sequences,
            None if settings.search.mode.is_some() => Self::Questions,
            None => Self::LiveTasks,
        }
    }
}

/// One for each model whose runs measure more than one thing.
pub fn blocks(summaries: &[&Summary]) -> Vec<Block> {
    let firsts = summaries
        .iter()
        .enumerate()
        .filter(|(nth, first)| summaries[..*nth].iter().all(|other| other.model != first.model));
    let card = |(_, first): (usize, &&Summary)| {
        let own = Vec::from_iter(summaries.iter().filter(|summary| summary.model == first.model));
        let rows = NAMES.iter().flat_map(|(ability, name)| {
            let mut rows = Vec::from_iter(
                own.iter().filter(|summary| summary.ability == *ability).flat_map(|summary| rows(summary)),
            );
            rows.resize(rows.len().max(1), ["(not run)", "", "", "", "", ""].map(str::to_owned));
            rows.into_iter().map(|cells| [vec![(*name).to_owned()], cells.to_vec()].concat())
        });
        let agent = first.model.as_deref().unwrap_or("the reference agent (a script, so its scores are not results)");
        let card =
            table(&format!("Scorecard of {agent}"), "<ability, <run, <figure, value, 95% interval, n, <caveats", rows);
        own.iter().any(|summary| summary.ability != first.ability).then_some(card)
    };
    let cards = Vec::from_iter(firsts.filter_map(card));
    if cards.is_empty() {
        return cards;
    }
    let note = notes([Some("The figures have different scales and chance levels, so there is no total.".to_owned())]);
    [Block::Heading("Scorecard".to_owned())].into_iter().chain(cards).chain([note]).collect()
}

fn rows(summary: &Summary) -> Vec<[String; 6]> {
    let caveats = |tally: &Tally, open: (usize, &str)| {
        let unfinished = summary.planned.saturating_sub(summary.all.score.episodes);
        let counts = [
            (summary.unchosen.unwrap_or(0), "not chosen"),
            (unfinished, "unfinished"),
            (tally.score.episodes - tally.runnable.episodes, "lost"),
            open,
        ];
        Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")))
            .join(", ")
    };
    let row = |name: String, tally @ Tally { score, .. }: &Tally| {
        let caveats = caveats(tally, (score.unjudged, "unjudged"));
        [summary.name.clone(), name, rate(score), span(score.interval), score.tasks.to_string(), caveats]
    };
    match (&summary.items, &summary.questions) {
        (Some(items), _) => {
            let count = if items.kind == ItemKind::Open { 1 } else { 2 };
            let rows = items.figures.iter().take(count).map(|figure| {
                let (name, caveats) =
                    (figure.name.replace('_', " "), caveats(&summary.all, (figure.left_out, "left out")));
                [summary.name.clone(), name, figure.shown(), span(figure.interval), figure.over.to_string(), caveats]
            });
            rows.collect()
        }
        (_, Some(questions)) => {
            questions.splits.iter().map(|split| row(format!("accuracy ({})", split.name), &split.tally)).collect()
        }
        _ => vec![row("success".to_owned(), &summary.all)],
    }
}
