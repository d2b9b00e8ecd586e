//! The flags that choose tasks from a suite.

use std::num::NonZeroUsize;

use super::choice::choice;
use crate::run::spec::{BoxFormat, TaskSource, TaskSpec};

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing tasks")]
pub struct SelectionFlags {
    /// Only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Only tasks of this level (may be repeated)
    #[arg(long)]
    level: Vec<String>,
    /// Only tasks that have this type (may be repeated)
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Only questions or items of this category (may be repeated)
    #[arg(long)]
    category: Vec<String>,
    /// Only questions of this split, from a file that has several
    #[arg(long)]
    split: Vec<String>,
    /// Only the first N of the chosen tasks
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Download a named suite again, even if it is in the cache
    #[arg(long)]
    refresh: bool,
    /// What the four numbers of an item's box mean [default: the only form that fits the whole file]
    #[arg(long, value_name = "FORM", value_parser = choice::<BoxFormat>())]
    bbox: Option<BoxFormat>,
}

impl SelectionFlags {
    pub fn spec(&self, source: TaskSource) -> TaskSpec {
        TaskSpec {
            source,
            only: self.only.clone(),
            levels: self.level.clone(),
            types: self.types.clone(),
            categories: self.category.clone(),
            splits: self.split.clone(),
            limit: self.limit.map(usize::from),
            refresh: self.refresh,
            bbox: self.bbox,
            ..TaskSpec::default()
        }
    }
}
