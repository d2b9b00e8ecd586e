//! What a report says of a run of items.

use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Block, counted, notes, span, table};
use super::entries::ScoredEpisode;
use super::figures::{self, Figure};
use crate::domain::settings::{BoxForm, ItemSettings};
use crate::domain::task::item::ItemKind;
use crate::files::video::Frames;

#[derive(Debug, Serialize)]
pub struct Items {
    pub kind: ItemKind,
    pub bbox: Option<BoxForm>,
    pub frames: Option<Frames>,
    /// Replies that gave no action, no answer or no one letter. They count as wrong.
    pub unread: usize,
    /// Steps of its tasks that the file does not have. They count as wrong.
    pub absent_steps: usize,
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

impl Items {
    pub fn of(settings: &ItemSettings, entries: &[&ScoredEpisode]) -> Option<Self> {
        let kind = settings.kind?;
        let mut groups = BTreeMap::<_, Vec<&ScoredEpisode>>::new();
        for entry in entries {
            let task = &entry.episode.task;
            let names =
                task.category.iter().map(|name| ("category", name)).chain(task.types.iter().map(|name| ("type", name)));
            names.for_each(|name| groups.entry(name).or_default().push(entry));
        }
        let group = |((by, name), entries): ((_, &String), Vec<_>)| {
            // A type cuts across the sets.
            Group { by, name: name.clone(), figures: figures::of(settings, &entries, by == "category") }
        };
        let unread = entries.iter().filter(|entry| figures::measures(entry).unread).count();
        Some(Self {
            kind,
            bbox: settings.bbox,
            frames: settings.frames,
            unread,
            absent_steps: figures::absent_steps(entries),
            figures: figures::of(settings, entries, true),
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
        let mut blocks = vec![table("Figures", "<figure, value, 95% interval, n, left out", rows)];
        for by in ["category", "type"] {
            let groups = Vec::from_iter(self.groups.iter().filter(|group| group.by == by));
            let has = |name: &&str| groups.iter().flat_map(|group| &group.figures).any(|figure| figure.name == *name);
            let names = Vec::from_iter(
                self.figures
                    .iter()
                    .map(|figure| figure.name)
                    .filter(has)
                    .filter(|name| !name.starts_with("macro") && *name != figures::MEAN_OF_CELLS),
            );
            let cell = |group: &Group, name: &str| {
                let figure = group.figures.iter().find(|figure| figure.name == name && figure.over > 0);
                figure.map_or("-".to_owned(), |figure| format!("{} (n={})", figure.shown(), figure.over))
            };
            let rows = groups.iter().map(|group| {
                [group.name.clone()].into_iter().chain(names.iter().map(|name| cell(group, name))).collect()
            });
            blocks.push(table(&format!("By {by}"), &format!("<{by}, {}", names.join(", ").replace('_', " ")), rows));
        }
        let is_partial = self.figures.iter().any(|figure| figure.left_out > 0);
        blocks.push(notes([
            self.bbox.map(|form| format!("Boxes were read as {}.", form)),
            self.frames.map(|way| format!("Frames: {}.", way)),
            counted(self.unread, "Replies without an action, an answer or a single choice letter, counted as wrong: {}."),
            counted(self.absent_steps, "Steps that the file lacks, counted as wrong (as in Mind2Web's scorer): {}."),
            is_partial.then(|| {
                "The figures leave out answers without a rating, and tasks or option rotations that the run has only in part.".to_owned()
            }),
        ]));
        blocks
    }
}
