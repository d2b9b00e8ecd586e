//! The named suites, and their download from the publishers into a cache.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::items::Reading;
use super::items::published::{self, Download, Packing};
use super::{Suite, SuiteSource, flaws};
use crate::domain::task::item::ItemKind;
use crate::net::hub::{Hub, NotFound, keep};

/// A suite that has a name.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub about: String,
    pub publisher: String,
    pub licence: String,
    /// The part of its benchmark that it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<ItemKind>,
    /// Absent for a built-in suite.
    pub hub: Option<Location>,
}

/// A place in a data set on the Hugging Face Hub.
#[derive(Debug, Serialize, Deserialize)]
pub struct Location {
    repository: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Path(String),
    /// The first of these that exists, as `CONFIG/SPLIT`. The Hub serves each as Parquet, however it is stored.
    Tables(Vec<String>),
    Items(Packing),
}

pub fn entries() -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Catalog {
        suite: Vec<Entry>,
    }
    Ok(toml::from_str::<Catalog>(include_str!("../../tasks/catalog.toml"))?.suite)
}

impl Entry {
    /// Nothing unless it is a published suite of items.
    fn download<'a>(&'a self, hub: &'a Hub) -> Option<Download<'a>> {
        let Some(Location { repository, content: Content::Items(packing) }) = &self.hub else { return None };
        Some(Download { hub, name: &self.name, repository, packing })
    }

    /// The suite, from the cache if it is there and `refresh` is off. Publishers revise their tasks, so it never updates unasked.
    pub async fn open(&self, hub: &Hub, refresh: bool, reading: Reading<'_>) -> Result<Suite> {
        if let Some(download) = self.download(hub) {
            tracing::info!("{} is from {} (licence: {})", self.name, self.publisher, self.licence);
            download.fetch(refresh).await.with_context(|| format!("cannot download {}", self.name))?;
            return download
                .open(reading)
                .with_context(|| format!("cannot read {} (--refresh downloads it again)", self.name));
        }
        if let Some(kind) = self.items {
            return published::practice(&self.name, &format!("{}.jsonl", kind.name()), reading);
        }
        let mut suite = match &self.hub {
            Some(location) => self.fetch(hub, location, refresh).await?,
            None if self.name.contains("questions") => {
                Suite::parse(&self.name, &self.name, include_bytes!("../../tasks/practice/questions.json"))?
            }
            None => Suite::parse(&self.name, &self.name, include_bytes!("../../tasks/practice/tasks.json"))?,
        };
        if self.name.ends_with("-flawed") {
            flaws::apply(&mut suite)?;
        }
        suite.tasks.iter_mut().for_each(|task| task.split.clone_from(&self.split));
        Ok(suite)
    }

    async fn fetch(&self, hub: &Hub, location: &Location, refresh: bool) -> Result<Suite> {
        let folder = hub.cache.join("suites").join(&self.name);
        if let Some(suite) = self.cached(&folder).filter(|_| !refresh) {
            return Ok(suite);
        }
        tracing::info!("downloading {} from {} (licence: {})", self.name, self.publisher, self.licence);
        let (bytes, revision) =
            download(hub, location).await.with_context(|| format!("cannot download {}", self.name))?;
        let mut suite = Suite::parse(&self.name, &format!("the downloaded {}", self.name), &bytes)?;
        suite.source.revision = revision;
        store(&folder, &suite.source, &bytes)
            .with_context(|| format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display()))?;
        Ok(suite)
    }

    /// A copy that no longer has its recorded hash counts as absent.
    fn cached(&self, folder: &Path) -> Option<Suite> {
        let source: SuiteSource = serde_json::from_slice(&std::fs::read(folder.join("source.json")).ok()?).ok()?;
        let bytes = std::fs::read(folder.join(&source.sha256)).ok()?;
        let suite = Suite::parse(&self.name, &self.name, &bytes).ok()?;
        (suite.source.sha256 == source.sha256).then_some(Suite { source, ..suite })
    }
}

/// Each version keeps its own file, so a refresh does not take away the one that an unfinished run needs.
fn store(folder: &Path, source: &SuiteSource, bytes: &[u8]) -> Result<()> {
    keep(folder, &source.sha256, bytes)?;
    keep(folder, "source.json", &serde_json::to_vec_pretty(source)?)
}

/// The file, and the commit that it is from.
async fn download(hub: &Hub, Location { repository, content }: &Location) -> Result<(Vec<u8>, Option<String>)> {
    let paths = match content {
        Content::Path(path) => vec![format!("datasets/{repository}/resolve/main/{path}")],
        Content::Items(_) => Vec::new(),
        Content::Tables(tables) => {
            tables.iter().map(|table| format!("api/datasets/{repository}/parquet/{table}/0.parquet")).collect()
        }
    };
    let mut failure = anyhow!("the catalog names no file");
    for path in paths {
        match hub.get(&format!("datasets/{repository}"), &path).await {
            Ok(found) => return Ok(found),
            Err(error) => failure = error,
        }
        // The next table has fewer columns, so it must not stand in for one that is only out of reach.
        if !failure.is::<NotFound>() {
            break;
        }
    }
    Err(anyhow!("{failure}, or download the file yourself and give its path"))
}
