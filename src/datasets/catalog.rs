//! This module lists the suites that have a name, and opens them. A suite is either built in, or downloaded from its
//! publisher into the cache.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::flaws;
use super::items::published::{ItemDownload, Packaging};
use super::items::{ItemReadOptions, practice};
use super::media::cannot_write_cache;
use super::suite::{Suite, SuiteSource};
use crate::domain::task::item::ItemKind;
use crate::files::write_in_folder;
use crate::net::hub::{Hub, HubFileNotFound};

/// This file in a suite's cache folder says which of the downloaded versions is the current one.
const SOURCE_FILE: &str = "source.json";

/// A suite that has a name.
#[derive(Debug, Serialize, Deserialize)]
pub struct CatalogEntry {
    pub name: String,
    pub about: String,
    pub publisher: String,
    pub licence: String,
    /// The split of its benchmark that this suite is.
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<ItemKind>,
    /// Where the suite is published, or `None` for a built-in suite.
    pub hub: Option<HubLocation>,
}

/// A place in a data set on the Hugging Face Hub.
#[derive(Debug, Serialize, Deserialize)]
pub struct HubLocation {
    repository: String,
    #[serde(flatten)]
    content: HubContent,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum HubContent {
    /// The path of one task file.
    Path(String),
    /// Tables named as `CONFIG/SPLIT`, of which the first that exists is used. The Hub serves a table as Parquet,
    /// however it is stored.
    Tables(Vec<String>),
    Items(Packaging),
}

pub fn entries() -> Result<Vec<CatalogEntry>> {
    #[derive(Deserialize)]
    struct CatalogFile {
        suite: Vec<CatalogEntry>,
    }
    Ok(toml::from_str::<CatalogFile>(include_str!("../../tasks/catalog.toml"))?.suite)
}

impl CatalogEntry {
    /// Returns the suite, from the cache if it is there and `refresh` is off. Publishers revise their tasks, so a
    /// cached suite is never updated unless the user asks.
    pub async fn open(&self, hub: &Hub, refresh: bool, options: ItemReadOptions<'_>) -> Result<Suite> {
        if let Some(HubLocation { repository, content: HubContent::Items(packaging) }) = &self.hub {
            let name = &self.name;
            let download = ItemDownload { hub, name, repository, packaging };
            tracing::info!("{name} is from {} (licence: {})", self.publisher, self.licence);
            download.fetch(refresh).await.with_context(|| format!("cannot download {name}"))?;
            let suite = download.open(options);
            return suite.with_context(|| format!("cannot read {name} (--refresh downloads it again)"));
        }
        if let Some(kind) = self.items {
            return practice::open(&self.name, kind, options);
        }
        let mut suite = match &self.hub {
            Some(location) => self.fetch(hub, location, refresh).await?,
            None => self.built_in()?,
        };
        if self.name.ends_with("-flawed") {
            flaws::add_variants(&mut suite)?;
        }
        for task in &mut suite.tasks {
            task.split.clone_from(&self.split);
        }
        Ok(suite)
    }

    fn built_in(&self) -> Result<Suite> {
        let bytes: &[u8] = if self.name.contains("questions") {
            include_bytes!("../../tasks/practice/questions.json")
        } else {
            include_bytes!("../../tasks/practice/tasks.json")
        };
        Suite::parse(&self.name, &self.name, bytes)
    }

    async fn fetch(&self, hub: &Hub, location: &HubLocation, refresh: bool) -> Result<Suite> {
        let folder = hub.cache.join("suites").join(&self.name);
        if !refresh && let Some(suite) = self.read_cached(&folder) {
            return Ok(suite);
        }
        tracing::info!("downloading {} from {} (licence: {})", self.name, self.publisher, self.licence);
        let (bytes, revision) =
            location.download(hub).await.with_context(|| format!("cannot download {}", self.name))?;
        let mut suite = Suite::parse(&self.name, &format!("the downloaded {}", self.name), &bytes)?;
        suite.source.revision = revision;
        write_cached(&folder, &suite.source, &bytes).with_context(|| cannot_write_cache(&folder))?;
        Ok(suite)
    }

    /// Returns the cached suite. A copy that no longer has its recorded hash counts as absent.
    fn read_cached(&self, folder: &Path) -> Option<Suite> {
        let source: SuiteSource = serde_json::from_slice(&fs::read(folder.join(SOURCE_FILE)).ok()?).ok()?;
        let bytes = fs::read(folder.join(&source.sha256)).ok()?;
        let suite = Suite::parse(&self.name, &self.name, &bytes).ok()?;
        (suite.source.sha256 == source.sha256).then_some(Suite { source, ..suite })
    }
}

/// Each version gets its own file, so a refresh does not remove the version that an unfinished run needs.
fn write_cached(folder: &Path, source: &SuiteSource, bytes: &[u8]) -> Result<()> {
    write_in_folder(folder, &source.sha256, bytes)?;
    write_in_folder(folder, SOURCE_FILE, &serde_json::to_vec_pretty(source)?)
}

impl HubLocation {
    /// Returns the task file, and the commit that it is from.
    async fn download(&self, hub: &Hub) -> Result<(Vec<u8>, Option<String>)> {
        let repository = &self.repository;
        let paths = match &self.content {
            HubContent::Path(path) => vec![format!("datasets/{repository}/resolve/main/{path}")],
            HubContent::Items(_) => Vec::new(),
            HubContent::Tables(tables) => {
                tables.iter().map(|table| format!("api/datasets/{repository}/parquet/{table}/0.parquet")).collect()
            }
        };
        let mut last_error = anyhow!("the catalog names no file");
        for path in paths {
            match hub.get(&format!("datasets/{repository}"), &path).await {
                Ok(downloaded) => return Ok(downloaded),
                Err(error) => last_error = error,
            }
            // The next table has fewer columns, so it must not replace a table that exists but could not be reached.
            if !last_error.is::<HubFileNotFound>() {
                break;
            }
        }
        Err(anyhow!("{last_error}, or download the file yourself and give its path"))
    }
}
