//! Brings a named suite of items into the cache: from its publisher, or out of the binary.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rust_embed::Embed;
use serde::{Deserialize, Serialize};

use super::{Reading, Store, read, tables_in};
use crate::datasets::Suite;
use crate::domain::task::Task;
use crate::domain::task::item::Media;
use crate::files::unpack;
use crate::net::hub::{self, Hub};
use crate::text;

#[derive(Embed)]
#[folder = "tasks/practice/items"]
struct Practice;

/// It has the commit of the files beside it, if that is known. In the folder `files` it says that they are all there.
const REVISION: &str = ".revision";
const MOST_RESTARTS: usize = 3;
const VIDEOS_AT_ONCE: usize = 4;
const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');

/// Where in a data set the items are.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Packing {
    /// A tar.gz, with their pictures.
    Archive(String),
    /// `CONFIG/SPLIT`, in as many Parquet files as the Hub makes of it.
    Parts(String),
    /// Their videos are fetched as they are needed.
    Files(Vec<String>),
}

pub fn practice(name: &str, file: &str, reading: Reading) -> Result<Suite> {
    let files = Vec::from_iter(Practice::iter().filter_map(|name| Some((Practice::get(&name)?, name))));
    let version = text::digest(Vec::from_iter(files.iter().flat_map(|(file, _)| file.metadata.sha256_hash())));
    let folder = super::store::cache(reading.cache)?.join("practice").join(&version[..16]);
    for (content, name) in files.iter().filter(|(_, name)| !folder.join(&**name).exists()) {
        let (inner, name) = name.rsplit_once('/').unwrap_or(("", name));
        hub::keep(&folder.join(inner), name, &content.data)
            .with_context(|| format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display()))?;
    }
    read(name, &[folder.join(file)], reading)
}

pub struct Download<'a> {
    pub hub: &'a Hub,
    pub name: &'a str,
    pub repository: &'a str,
    pub packing: &'a Packing,
}

impl Download<'_> {
    /// Does nothing if it is in the cache and `refresh` is off. The copy that is there stays until the new one is whole.
    pub async fn fetch(&self, refresh: bool) -> Result<()> {
        let (folder, _lock) = (self.folder("files"), hub::lock(&self.folder("")).await?);
        if folder.join(REVISION).exists() && !refresh {
            return Ok(());
        }
        let mut draft = self.folder("download");
        let paths = self.paths().await?;
        let revision = self.download_all(&paths, &draft).await?;
        if let (Packing::Archive(_), [(_, name)]) = (self.packing, &paths[..]) {
            tracing::info!("unpacking {name}");
            _ = fs::remove_dir_all(self.folder("unpacked"));
            let unpacked = unpack::tar_gz(&draft.join(name), &self.folder("unpacked"));
            let is_full = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::StorageFull;
            if !unpacked.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(is_full)) {
                fs::remove_dir_all(&draft)?;
            }
            unpacked.with_context(|| format!("cannot unpack {name} in {}", self.folder("").display()))?;
            draft = self.folder("unpacked");
        }
        fs::write(draft.join(REVISION), revision)?;
        _ = fs::remove_dir_all(&folder);
        Ok(fs::rename(draft, folder)?)
    }

    /// Gives the commit that they are all from, or an empty text where the Hub states none.
    async fn download_all(&self, paths: &[(String, String)], draft: &Path) -> Result<String> {
        let mut revision = fs::read_to_string(draft.join(REVISION)).unwrap_or_default();
        let mut restarts = 0;
        while let Some((path, name)) = paths.iter().find(|(_, name)| !draft.join(name).exists()) {
            let page = format!("datasets/{}", self.repository);
            let own = self.hub.download(&page, path, &draft.join(name)).await?.unwrap_or_default();
            if own != revision {
                // The publisher has revised the suite since the other files came.
                restarts += 1;
                ensure!(restarts <= MOST_RESTARTS, "its files are of different revisions. Try again later");
                for (_, other) in paths.iter().filter(|(_, other)| other != name) {
                    _ = fs::remove_file(draft.join(other));
                }
                hub::keep(draft, REVISION, own.as_bytes())?;
                revision = own;
            }
        }
        Ok(revision)
    }

    pub fn open(&self, reading: Reading) -> Result<Suite> {
        let folder = self.folder("files");
        let mut suite = read(self.name, &tables_in(&folder), reading)?;
        suite.source.revision = fs::read_to_string(folder.join(REVISION)).ok().filter(|revision| !revision.is_empty());
        if let (Packing::Files(_), Some(items)) = (self.packing, &mut suite.items) {
            (items.store.folder, items.store.repository) = (folder.join("videos"), Some(self.repository.to_owned()));
        }
        Ok(suite)
    }

    fn folder(&self, inner: &str) -> PathBuf {
        self.hub.cache.join("suites").join(self.name).join(inner)
    }

    /// Each file's path on the Hub, and its name here.
    async fn paths(&self) -> Result<Vec<(String, String)>> {
        let repository = self.repository;
        let file =
            |path: &String| (resolved(repository, "main", path), path.rsplit('/').next().unwrap_or(path).to_owned());
        let table = match self.packing {
            Packing::Archive(path) => return Ok(vec![file(path)]),
            Packing::Files(paths) => return Ok(paths.iter().map(file).collect()),
            Packing::Parts(table) => format!("api/datasets/{repository}/parquet/{table}"),
        };
        let (listed, _) = self.hub.get(&format!("datasets/{repository}"), &table).await?;
        let count = serde_json::from_slice::<Vec<String>>(&listed).map_or(0, |parts| parts.len());
        ensure!(count > 0, "the Hub lists no Parquet files at {table}");
        // The list's own addresses are the public Hub's, even when a mirror serves it.
        Ok((0..count).map(|part| (format!("{table}/{part}.parquet"), format!("{part:04}.parquet"))).collect())
    }
}

fn resolved(repository: &str, revision: &str, path: &str) -> String {
    format!("datasets/{repository}/resolve/{revision}/{}", utf8_percent_encode(path, NOT_IN_PATHS))
}

/// Sees to it that these tasks' pictures and videos are on this machine.
pub async fn gather<'a>(
    suite: &Suite,
    tasks: impl Iterator<Item = &'a Task>,
    hub: impl FnOnce() -> Result<Hub>,
) -> Result<()> {
    let Some(store @ Store { repository, folder, .. }) = suite.items.as_ref().map(|items| &items.store) else {
        return Ok(());
    };
    let media = tasks.flat_map(|task| &task.brief.exhibit).map(|exhibit| &exhibit.media);
    let paths = media.map(|media: &Media| store.path(media)).collect::<Result<BTreeSet<_>>>()?;
    let missing = Vec::from_iter(paths.iter().filter(|path| !path.is_file()));
    let Some(first) = missing.first() else { return Ok(()) };
    let Some(repository) = repository else {
        let (count, first) = (missing.len(), text::printable(&first.to_string_lossy(), 300));
        bail!("pictures or videos that are missing: {count}, such as {first}. Keep the file in its benchmark's folder")
    };
    let (hub, _lock) = (&hub()?, hub::lock(folder).await?);
    tracing::info!("downloading {} videos of {}", missing.len(), suite.source.name);
    let fetch = async |path: &Path| {
        let name = path.strip_prefix(folder)?.to_string_lossy();
        let source = resolved(repository, suite.source.revision.as_deref().unwrap_or("main"), &name);
        hub.download(&format!("datasets/{repository}"), &source, path).await
    };
    let fetched = stream::iter(missing.iter().filter(|path| !path.is_file())).map(|path| fetch(path));
    fetched.buffer_unordered(VIDEOS_AT_ONCE).try_for_each(async |_| Ok(())).await
}
