//! Collects the figures of a run of offline items, for the whole run and for each category and type.

use std::collections::BTreeMap;

use serde::Serialize;

use super::item_figures::{self, Figure, SetFigures};
use crate::domain::settings::{BoxFormat, ItemSettings};
use crate::domain::task::item::ItemKind;
use crate::eval::report::scored::ScoredEpisode;
use crate::files::video::FrameSelection;

pub const BY_CATEGORY: &str = "category";
pub const BY_TYPE: &str = "type";

#[derive(Debug, Serialize)]
pub struct ItemResults {
    pub kind: ItemKind,
    pub bbox: Option<BoxFormat>,
    pub frames: Option<FrameSelection>,
    /// Replies without an action, an answer or a single choice letter. They count as wrong.
    pub unread: usize,
    /// Steps that belong to the run's tasks, but that the file does not have. They count as wrong.
    pub absent_steps: usize,
    /// The figures over all items. The first one is the benchmark's headline figure.
    pub figures: Vec<Figure>,
    pub groups: Vec<ItemGroup>,
}

#[derive(Debug, Serialize)]
pub struct ItemGroup {
    /// [`BY_CATEGORY`] or [`BY_TYPE`].
    pub by: &'static str,
    pub name: String,
    pub figures: Vec<Figure>,
}

impl ItemResults {
    /// Returns `None` unless this is a run of items.
    pub fn of(settings: &ItemSettings, episodes: &[&ScoredEpisode]) -> Option<Self> {
        Some(Self {
            kind: settings.kind?,
            bbox: settings.bbox,
            frames: settings.frames,
            unread: episodes.iter().filter_map(|scored| scored.measures()).filter(|measures| measures.unread).count(),
            absent_steps: item_figures::count_absent_steps(episodes),
            figures: item_figures::figures(settings, episodes, SetFigures::Include),
            groups: item_groups(settings, episodes),
        })
    }
}

fn item_groups(settings: &ItemSettings, episodes: &[&ScoredEpisode]) -> Vec<ItemGroup> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for &scored in episodes {
        let task = &scored.episode.task;
        if let Some(category) = &task.category {
            members.entry((BY_CATEGORY, category)).or_default().push(scored);
        }
        for name in &task.types {
            members.entry((BY_TYPE, name)).or_default().push(scored);
        }
    }
    let mut groups = Vec::new();
    for ((by, name), episodes) in members {
        // The items of one set can have different types, so a type has no whole sets.
        let sets = if by == BY_CATEGORY { SetFigures::Include } else { SetFigures::Omit };
        groups.push(ItemGroup { by, name: name.clone(), figures: item_figures::figures(settings, &episodes, sets) });
    }
    groups
}
