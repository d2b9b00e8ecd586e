//! Names the ability that a run measures. It depends only on the run's settings.

use serde::Serialize;

use crate::domain::settings::Settings;
use crate::domain::task::item::ItemKind;

/// The abilities, in the order in which a scorecard lists them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ability {
    Reading,
    Pointing,
    #[strum(to_string = "next action")]
    NextAction,
    Sequences,
    #[strum(to_string = "live tasks")]
    LiveTasks,
    Questions,
}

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
