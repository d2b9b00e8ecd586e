//! The figures of offline benchmarks, each as its own authors count it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Block, counted, notes, span, table};
use super::entries::Entry;
use super::statistics::{clustered, mean, wilson};
use crate::settings::{BoxForm, Frames, ItemSettings, flag_value};
use crate::task::item::{Gold, ItemKind};
use crate::verdict::Measures;

#[derive(Debug, Serialize)]
pub struct Items {
    pub kind: ItemKind,
    pub bbox: Option<BoxForm>,
    pub frames: Option<Frames>,
    /// Replies that gave no action, no answer or no one letter. They count as wrong.
    pub unread: usize,
    /// Over all items. The first is the benchmark's headline.
    pub figures: Vec<Figure>,
    pub groups: Vec<Group>,
}

#[derive(Debug, Serialize)]
pub struct Group {
    /// `category` or `type`.
    pub by: &'static str,
    pub name: String,
    pub figures: Vec<Figure>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Figure {
    pub name: &'static str,
    /// A share is from 0 to 1. Absent while there is nothing to count.
    pub value: Option<f64>,
    #[serde(skip)]
    scale: Scale,
    /// Items, or for a figure of sets the sets.
    pub over: usize,
    /// Answers without a rating, or sets of which the run has only part.
    pub left_out: usize,
    /// 95%, for a share of successes. It is clustered where items are alike: in one set, or repeated.
    pub interval: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    Percent,
    /// 100 is the reference's.
    Ratio,
    Rating,
}

impl Items {
    pub fn of(settings: &ItemSettings, entries: &[&Entry]) -> Option<Self> {
        let (kind, mut groups) = (settings.kind?, BTreeMap::<_, Vec<&Entry>>::new());
        for entry in entries {
            let task = &entry.episode.task;
            let names =
                task.category.iter().map(|name| ("category", name)).chain(task.types.iter().map(|name| ("type", name)));
            names.for_each(|name| groups.entry(name).or_default().push(entry));
        }
        let group = |((by, name), entries): ((_, &String), Vec<_>)| {
            // A type cuts across the sets.
            Group { by, name: name.clone(), figures: figures(kind, &entries, by == "category") }
        };
        let mut whole = figures(kind, entries, true);
        whole.extend(mean_of_cells(entries).filter(|_| kind == ItemKind::Pointing));
        let unread = entries.iter().filter(|entry| measures(entry).unread).count();
        Some(Self {
            kind,
            bbox: settings.bbox,
            frames: settings.frames,
            unread,
            figures: whole,
            groups: groups.into_iter().map(group).collect(),
        })
    }

    pub fn blocks(&self) -> Vec<Block> {
        let rows = self.figures.iter().map(|figure| {
            vec![
                figure.name.replace('_', " "),
                figure.shown(),
                span(figure.interval),
                figure.over.to_string(),
                figure.left_out.to_string(),
            ]
        });
        let mut blocks = vec![table("Figures", "<figure, value, 95% interval, over, left out", rows)];
        for by in ["category", "type"] {
            let groups = Vec::from_iter(self.groups.iter().filter(|group| group.by == by));
            let has = |name: &&str| groups.iter().flat_map(|group| &group.figures).any(|figure| figure.name == *name);
            let names = Vec::from_iter(
                self.figures.iter().map(|figure| figure.name).filter(has).filter(|name| !name.starts_with("macro")),
            );
            let cell = |group: &Group, name: &str| {
                let figure = group.figures.iter().find(|figure| figure.name == name && figure.over > 0);
                figure.map_or("-".to_owned(), |figure| format!("{} of {}", figure.shown(), figure.over))
            };
            let rows = groups.iter().map(|group| {
                [group.name.clone()].into_iter().chain(names.iter().map(|name| cell(group, name))).collect()
            });
            blocks.push(table(&format!("By {by}"), &format!("<{by}, {}", names.join(", ").replace('_', " ")), rows));
        }
        let is_partial = self.figures.iter().any(|figure| figure.left_out > 0);
        blocks.push(notes([
            self.bbox.map(|form| format!("Boxes were read as {}.", flag_value(form))),
            self.frames.map(|way| format!("Frames: {}.", flag_value(way))),
            counted(self.unread, "Replies with no action, no answer or no one letter, counted as wrong: {}."),
            is_partial.then(|| {
                "Left out are answers with no rating, and tasks or rotations that the run has only part of.".to_owned()
            }),
        ]));
        blocks
    }
}

impl Figure {
    pub fn shown(&self) -> String {
        self.value.map_or("-".to_owned(), |value| match self.scale {
            Scale::Percent => format!("{:.1}%", 100.0 * value),
            Scale::Ratio => format!("{value:.1}"),
            Scale::Rating => format!("{value:.2}"),
        })
    }

    fn mean(name: &'static str, scale: Scale, values: impl IntoIterator<Item = Option<f64>>) -> Self {
        let values = Vec::from_iter(values);
        let over = values.iter().flatten().count();
        Self {
            name,
            value: mean(values.iter().flatten().copied()),
            scale,
            over,
            left_out: values.len() - over,
            interval: None,
        }
    }

    /// Each trial comes with its cluster's name.
    fn share<'a>(name: &'static str, trials: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let mut clusters = BTreeMap::<_, (usize, usize)>::new();
        for (cluster, won) in trials {
            let (wins, size) = clusters.entry(cluster).or_default();
            (*wins, *size) = (*wins + usize::from(won), *size + 1);
        }
        let (wins, over) = clusters.values().fold((0, 0), |(wins, over), (own, size)| (wins + own, over + size));
        let interval = if clusters.len() == over {
            wilson(wins, over)
        } else {
            clustered(&Vec::from_iter(clusters.into_values()))
        };
        Self {
            name,
            value: (over > 0).then(|| wins as f64 / over as f64),
            scale: Scale::Percent,
            over,
            left_out: 0,
            interval,
        }
    }
}

/// Those that have anything to count. A lost item is wrong, and has no rating.
fn figures(kind: ItemKind, entries: &[&Entry], with_sets: bool) -> Vec<Figure> {
    let (judged, ruled): (Vec<&Entry>, Vec<_>) =
        entries.iter().partition(|entry| entry.episode.task.gold().is_some_and(Gold::is_judged));
    let share = |name, won: fn(&Entry) -> Option<bool>| {
        Figure::share(name, ruled.iter().filter_map(|entry| Some((cluster(entry), won(entry)?))))
    };
    let ratings = |name, pick: fn(Measures) -> Option<f64>| {
        Figure::mean(name, Scale::Rating, judged.iter().map(|entry| pick(measures(entry))))
    };
    let sets = Sets::of(if with_sets { entries } else { &[] });
    let mut figures = match kind {
        ItemKind::Pointing => vec![share("accuracy", passed)],
        ItemKind::Choice => vec![share("accuracy", passed), sets.whole("circular_accuracy")],
        ItemKind::NextAction => vec![
            share("step_success", passed),
            share("element_accuracy", element),
            Figure::mean("operation_f1", Scale::Percent, ruled.iter().map(|entry| f1(entry))),
            sets.whole("task_success"),
            sets.mean("macro_step_success", |entry| passed(entry).map(f64::from)),
            sets.mean("macro_element_accuracy", |entry| element(entry).map(f64::from)),
            sets.mean("macro_operation_f1", f1),
        ],
        ItemKind::Open => {
            let (own, reference) =
                (ratings("rating", |each| each.rating), ratings("reference_rating", |each| each.reference_rating));
            let value = own.value.zip(reference.value).map(|(own, reference)| 100.0 * own / reference);
            vec![Figure { name: "score_ratio", value, scale: Scale::Ratio, ..own }, own, reference]
        }
        ItemKind::Video => vec![share("accuracy", passed), ratings("rating", |each| each.rating)],
    };
    figures.retain(|figure| figure.over + figure.left_out > 0);
    figures
}

fn measures(entry: &Entry) -> Measures {
    entry.verdict.as_ref().and_then(|verdict| verdict.measures).unwrap_or_default()
}

fn passed(entry: &Entry) -> Option<bool> {
    Some(entry.success() == Some(true))
}

/// Nothing for a step that has no box.
fn element(entry: &Entry) -> Option<bool> {
    (!entry.episode.task.gold()?.boxes().is_empty()).then(|| measures(entry).element == Some(true))
}

fn f1(entry: &Entry) -> Option<f64> {
    measures(entry).operation_f1.or(Some(0.0))
}

fn cluster(entry: &Entry) -> &str {
    entry.episode.task.set().map_or(&entry.episode.task.id, |set| &set.name)
}

/// ScreenSpot's headline, in which each pair of platform and type weighs the same.
fn mean_of_cells(entries: &[&Entry]) -> Option<Figure> {
    let mut cells = BTreeMap::<_, Vec<f64>>::new();
    for entry in entries {
        let task = &entry.episode.task;
        let platform = task.category.as_deref().filter(|name| ["mobile", "desktop", "web"].contains(name))?;
        cells.entry((platform, task.types.first()?)).or_default().extend(passed(entry).map(f64::from));
    }
    (cells.len() > 1).then(|| Figure::mean("mean_of_cells", Scale::Percent, cells.into_values().map(mean)))
}

/// Each repeat of a task's steps or of a question's rotations.
struct Sets<'a> {
    whole: Vec<Vec<&'a Entry>>,
    partial: usize,
}

impl<'a> Sets<'a> {
    fn of(entries: &[&'a Entry]) -> Self {
        let mut sets = BTreeMap::<_, Vec<&Entry>>::new();
        for (entry, set) in entries.iter().filter_map(|entry| Some((entry, entry.episode.task.set()?))) {
            sets.entry((&set.name, entry.episode.repeat, set.size)).or_default().push(entry);
        }
        let count = sets.len();
        let whole = Vec::from_iter(
            sets.into_iter().filter(|((.., size), members)| members.len() == *size).map(|(_, members)| members),
        );
        Self { partial: count - whole.len(), whole }
    }

    /// The share in which every item passed.
    fn whole(&self, name: &'static str) -> Figure {
        let trials =
            self.whole.iter().map(|set| (cluster(set[0]), set.iter().all(|entry| passed(entry) == Some(true))));
        Figure { left_out: self.partial, ..Figure::share(name, trials) }
    }

    /// The mean of each one's mean.
    fn mean(&self, name: &'static str, value: fn(&Entry) -> Option<f64>) -> Figure {
        let means = self.whole.iter().filter_map(|set| mean(set.iter().filter_map(|entry| value(entry))));
        Figure { left_out: self.partial, ..Figure::mean(name, Scale::Percent, means.map(Some)) }
    }
}
