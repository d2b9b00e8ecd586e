//! This module downloads a published suite of items, and later its videos, from the Hugging Face Hub into the cache. It
//! does not know the fields of an item.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::{ItemReadOptions, load};
use crate::datasets::suite::Suite;
use crate::domain::task::Task;
use crate::files::write_in_folder;
use crate::files::{self, unpack};
use crate::net::hub::{self, Hub};
use crate::text;

/// This subfolder of a suite's cache folder holds the complete copy.
const COMPLETE_FOLDER: &str = "files";
/// This subfolder holds a download in progress. Its name is fixed, so that a later command can resume the download.
const DOWNLOAD_FOLDER: &str = "download";
/// This subfolder holds an unpacked archive until it becomes the complete copy. Its name is fixed, so that a later
/// command removes what a killed one left there.
const UNPACKED_FOLDER: &str = "unpacked";
/// This file holds the commit of the files beside it, or is empty if that is unknown. In the complete copy, its
/// presence also shows that no file is missing.
const REVISION_FILE: &str = ".revision";
const MAX_RESTARTS: usize = 3;
const CONCURRENT_VIDEO_DOWNLOADS: usize = 4;
const ESCAPED_IN_PATHS: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');

/// Says how a data set on the Hub holds its items.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Packaging {
    /// The path of a tar.gz that holds the items and their pictures.
    Archive(String),
    /// A table named as `CONFIG/SPLIT`, which the Hub serves as one or more Parquet files.
    Parts(String),
    /// The paths of item files. Their videos are downloaded only when they are needed.
    Files(Vec<String>),
}

/// The download of one named suite of items.
pub struct ItemDownload<'a> {
    pub hub: &'a Hub,
    pub name: &'a str,
    pub repository: &'a str,
    pub packaging: &'a Packaging,
}

struct HubFile {
    hub_path: String,
    local_name: String,
}

impl ItemDownload<'_> {
    /// Downloads the suite, unless it is in the cache and `refresh` is off. An old copy stays until the new one is
    /// complete.
    pub async fn fetch(&self, refresh: bool) -> Result<()> {
        let _lock = hub::lock(&self.folder("")).await?;
        let complete = self.folder(COMPLETE_FOLDER);
        if complete.join(REVISION_FILE).exists() && !refresh {
            return Ok(());
        }
        let downloads = self.folder(DOWNLOAD_FOLDER);
        let files = self.list_files().await?;
        let revision = self.download_all(&files, &downloads).await?;
        let new_copy = match (self.packaging, files.as_slice()) {
            (Packaging::Archive(_), [archive]) => self.unpack(&downloads, &archive.local_name)?,
            _ => downloads,
        };
        fs::write(new_copy.join(REVISION_FILE), revision)?;
        _ = fs::remove_dir_all(&complete);
        Ok(fs::rename(new_copy, complete)?)
    }

    /// Reads the suite that [`Self::fetch`] has put in the cache.
    pub fn open(&self, options: ItemReadOptions) -> Result<Suite> {
        let folder = self.folder(COMPLETE_FOLDER);
        let mut suite = load::folder(self.name, &folder, options)?;
        suite.source.revision = Some(read_revision(&folder)).filter(|revision| !revision.is_empty());
        if let Packaging::Files(_) = self.packaging
            && let Some(items) = &mut suite.items
        {
            items.media.folder = folder.join("videos");
            items.media.repository = Some(self.repository.to_owned());
        }
        Ok(suite)
    }

    fn folder(&self, subfolder: &str) -> PathBuf {
        self.hub.cache.join("suites").join(self.name).join(subfolder)
    }

    async fn list_files(&self) -> Result<Vec<HubFile>> {
        let file_at = |path: &String| HubFile {
            hub_path: hub_path(self.repository, "main", path),
            local_name: path.rsplit('/').next().unwrap_or(path).to_owned(),
        };
        match self.packaging {
            Packaging::Archive(path) => Ok(vec![file_at(path)]),
            Packaging::Files(paths) => Ok(paths.iter().map(file_at).collect()),
            Packaging::Parts(table) => self.list_parquet_parts(table).await,
        }
    }

    async fn list_parquet_parts(&self, table: &str) -> Result<Vec<HubFile>> {
        let list_path = format!("api/datasets/{}/parquet/{table}", self.repository);
        let (list, _) = self.hub.get(&hub_page(self.repository), &list_path).await?;
        let count = serde_json::from_slice::<Vec<String>>(&list).map_or(0, |parts| parts.len());
        ensure!(count > 0, "the Hub lists no Parquet files at {list_path}");
        // The addresses in the list are not used, because they lead to the public Hub even when a mirror serves it.
        let part = |index: usize| HubFile {
            hub_path: format!("{list_path}/{index}.parquet"),
            local_name: format!("{index:04}.parquet"),
        };
        Ok((0..count).map(part).collect())
    }

    /// Downloads the files that the folder still lacks. Returns the commit that all the files are from, or an empty
    /// string if the Hub states none.
    async fn download_all(&self, files: &[HubFile], folder: &Path) -> Result<String> {
        let page = hub_page(self.repository);
        let mut revision = read_revision(folder);
        let mut restarts = 0;
        while let Some(file) = files.iter().find(|file| !folder.join(&file.local_name).exists()) {
            let destination = folder.join(&file.local_name);
            let file_revision = self.hub.download(&page, &file.hub_path, &destination).await?.unwrap_or_default();
            if file_revision != revision {
                // The publisher has revised the suite since the other files were downloaded.
                restarts += 1;
                ensure!(restarts <= MAX_RESTARTS, "its files are from different revisions. Try again later");
                for other in files.iter().filter(|other| other.local_name != file.local_name) {
                    _ = fs::remove_file(folder.join(&other.local_name));
                }
                write_in_folder(folder, REVISION_FILE, file_revision.as_bytes())?;
                revision = file_revision;
            }
        }
        Ok(revision)
    }

    /// Unpacks a downloaded archive, and returns the folder with its content.
    fn unpack(&self, downloads: &Path, archive_name: &str) -> Result<PathBuf> {
        tracing::info!("unpacking {archive_name}");
        let folder = self.folder(UNPACKED_FOLDER);
        _ = fs::remove_dir_all(&folder);
        let result = unpack::tar_gz(&downloads.join(archive_name), &folder);
        // A full disk is no fault of the archive, so in that case it is kept for the next try.
        if !result.as_ref().is_err_and(is_disk_full) {
            fs::remove_dir_all(downloads)?;
        }
        result.with_context(|| format!("cannot unpack {archive_name} in {}", self.folder("").display()))?;
        Ok(folder)
    }
}

/// Makes sure that the pictures and videos of these tasks are on this machine. It calls `open_hub` only if a file must
/// be downloaded.
pub async fn fetch_media(suite: &Suite, tasks: &[&Task], open_hub: impl FnOnce() -> Result<Hub>) -> Result<()> {
    let Some(items) = &suite.items else { return Ok(()) };
    let store = &items.media;
    let mut paths = BTreeSet::new();
    for exhibit in tasks.iter().filter_map(|task| task.brief.exhibit.as_ref()) {
        paths.insert(store.path(&exhibit.media)?);
    }
    let missing: Vec<&PathBuf> = paths.iter().filter(|path| !path.is_file()).collect();
    let Some(first) = missing.first() else { return Ok(()) };
    let count = missing.len();
    let Some(repository) = &store.repository else {
        let first = text::printable(&first.to_string_lossy(), 300);
        bail!("pictures or videos that are missing: {count}, such as {first}. Keep the file in its benchmark's folder")
    };

    let hub = open_hub()?;
    let _lock = hub::lock(&store.folder).await?;
    tracing::info!("downloading {count} videos of {}", suite.source.name);
    let revision = suite.source.revision.as_deref().unwrap_or("main");
    let mut downloads = Vec::new();
    // Another process may have downloaded some of them while this one waited for the lock.
    for path in missing.into_iter().filter(|path| !path.is_file()) {
        let file = hub_path(repository, revision, &path.strip_prefix(&store.folder)?.to_string_lossy());
        let hub = &hub;
        downloads.push(async move { hub.download(&hub_page(repository), &file, path).await.map(drop) });
    }
    stream::iter(downloads).buffer_unordered(CONCURRENT_VIDEO_DOWNLOADS).try_collect().await
}

/// Returns the commit of the files in this folder, or an empty string if it is unknown.
fn read_revision(folder: &Path) -> String {
    files::read_text(&folder.join(REVISION_FILE)).unwrap_or_default()
}

fn is_disk_full(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::StorageFull)
}

/// Returns the path of a data set's own page on the Hub.
fn hub_page(repository: &str) -> String {
    format!("datasets/{repository}")
}

/// Returns the path from which the Hub serves one file of a data set.
fn hub_path(repository: &str, revision: &str, path: &str) -> String {
    format!("datasets/{repository}/resolve/{revision}/{}", utf8_percent_encode(path, ESCAPED_IN_PATHS))
}
