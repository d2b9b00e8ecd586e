//! The flags that name and narrow a suite, shared by `run` and `tasks`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::progress::downloading;
use super::{Done, Failure, variable};
use crate::cli::values::choice;
use crate::datasets::items::{self, Reading};
use crate::datasets::{Filter, Suite, catalog};
use crate::domain::settings::BoxForm;
use crate::domain::task::Task;
use crate::net::hub::Hub;

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing tasks")]
pub struct Selection {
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
    /// Only the first N of those
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Download a named suite again, even if it is in the cache
    #[arg(long)]
    refresh: bool,
    /// What the four numbers of an item's box are [default: the only form that fits the whole file]
    #[arg(long, value_name = "FORM", value_parser = choice::<BoxForm>())]
    bbox: Option<BoxForm>,
}

impl Selection {
    pub async fn open(&self, name: &Path) -> Done<Suite> {
        open(name, self.refresh, self.bbox).await
    }

    pub fn of(&self, suite: &Suite) -> Done<Vec<Task>> {
        let (ids, levels, types) = (self.only.clone(), self.level.clone(), self.types.clone());
        let (categories, splits, limit) = (self.category.clone(), self.split.clone(), self.limit.map(usize::from));
        Filter { ids, levels, types, categories, splits, limit }.apply(&suite.tasks).map_err(Failure::Input)
    }
}

/// A name in the catalog wins over a file of that name, which `./` reaches.
pub async fn open(name: &Path, refresh: bool, bbox: Option<BoxForm>) -> Done<Suite> {
    let (entries, cache) = (catalog::entries()?, cache());
    let reading = Reading { cache: cache.as_deref(), bbox };
    if let Some(entry) = entries.iter().find(|entry| name.as_os_str() == entry.name.as_str()) {
        return Ok(entry.open(&hub()?, refresh, reading).await?);
    }
    if !name.exists() {
        let names = entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Failure::Input(anyhow!("{} is neither a file nor one of the suites: {names}", name.display())));
    }
    items::open(name, reading).and_then(|items| items.map_or_else(|| Suite::read(name), Ok)).map_err(Failure::Input)
}

pub fn hub() -> anyhow::Result<Hub> {
    let cache = cache().context("there is no home folder for the cache; set GILNUN_CACHE")?;
    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let is_offline =
        variable("HF_HUB_OFFLINE").is_some_and(|word| ["1", "on", "yes", "true"].contains(&&*word.to_lowercase()));
    Hub::new(endpoint, variable("HF_TOKEN").or_else(saved_token), is_offline, cache, downloading)
}

/// The one that `hf auth login` saved.
fn saved_token() -> Option<String> {
    let home = || variable("HF_HOME").map(PathBuf::from).or_else(|| Some(users_cache()?.join("huggingface")));
    let path = variable("HF_TOKEN_PATH").map(PathBuf::from).or_else(|| Some(home()?.join("token")))?;
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
}

pub fn cache() -> Option<PathBuf> {
    variable("GILNUN_CACHE").map(PathBuf::from).or_else(|| Some(users_cache()?.join("gilnun")))
}

fn users_cache() -> Option<PathBuf> {
    variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))
}
