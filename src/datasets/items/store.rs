//! Where a suite's pictures and videos are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::row::{PICTURE, Row};
use super::videos;
use crate::domain::task::Task;
use crate::domain::task::item::Media;
use crate::files::unpack;
use crate::net::hub;
use crate::text;

#[derive(Debug, Clone)]
pub struct Store {
    /// What the file's paths start from.
    pub folder: PathBuf,
    cache: Option<PathBuf>,
    /// The data set on the Hub from which a missing file comes.
    pub repository: Option<String>,
}

pub fn cache(folder: Option<&Path>) -> Result<&Path> {
    folder.context("there is no home folder for the cache; set GILNUN_CACHE")
}

impl Store {
    /// Benchmarks' paths start from the file's folder, or from one or two above it. The first row shows which.
    pub fn beside(file: &Path, first: &Row, cache: Option<&Path>) -> Self {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let path = first.text(PICTURE).or(first.text(videos::PATH)).and_then(|path| unpack::inside(&path).ok());
        let has_it = |folder: &&Path| path.as_ref().is_some_and(|path| folder.join(path).exists());
        let folder = file.ancestors().skip(1).take(3).find(has_it).or(file.parent()).unwrap_or(&file);
        Self { folder: folder.to_owned(), cache: cache.map(Path::to_owned), repository: None }
    }

    pub fn path(&self, media: &Media) -> Result<PathBuf> {
        Ok(match media {
            Media::Picture(path) | Media::Video { path, .. } => self.folder.join(unpack::inside(path)?),
            Media::Embedded(sha256) => self.cached("pictures")?.join(sha256),
        })
    }

    /// By path, the start of the SHA-256 of each file that these tasks show. One that cannot be read loses its own items.
    pub fn digests<'a>(&self, tasks: impl Iterator<Item = &'a Task>) -> BTreeMap<String, String> {
        let files = tasks
            .flat_map(|task| &task.brief.exhibit)
            .filter_map(|exhibit| Some((exhibit.media.path()?, self.path(&exhibit.media).ok()?)));
        let digest = |(name, path): (&String, PathBuf)| {
            Some((name.clone(), text::digest_of_files(&[path]).ok()?[..16].to_owned()))
        };
        BTreeMap::from_iter(files).into_iter().filter_map(digest).collect()
    }

    pub fn cached(&self, folder: &str) -> Result<PathBuf> {
        Ok(cache(self.cache.as_deref())?.join(folder))
    }

    /// The row's picture. One that is inside the row goes to the cache.
    pub(super) fn picture(&self, row: &Row) -> Result<Media> {
        let value = row.get(PICTURE).ok_or_else(|| row.lacks(PICTURE[0]))?;
        let index = value.as_u64().map(|index| index.to_string());
        let written = index.as_deref().or(value.as_str()).or(value["bytes"].as_str()).or(value["path"].as_str());
        let written = written.context("image is neither a path nor a picture")?.trim();
        let decoded = BASE64_STANDARD.decode(written.rsplit_once(";base64,").map_or(written, |(_, data)| data));
        let Some(bytes) = decoded.ok().filter(|bytes| value["bytes"].is_string() || image::guess_format(bytes).is_ok())
        else {
            return unpack::inside(written).map(|_| Media::Picture(written.to_owned()));
        };
        let (folder, sha256) = (self.cached("pictures")?, text::digest(&bytes));
        if std::fs::metadata(folder.join(&sha256)).map_or(true, |file| file.len() != bytes.len() as u64) {
            hub::keep(&folder, &sha256, &bytes)
                .with_context(|| format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display()))?;
        }
        Ok(Media::Embedded(sha256))
    }

    /// Width and height.
    pub(super) fn size(&self, media: &Media) -> Result<[f64; 2]> {
        let path = self.path(media)?;
        let size = imagesize::size(&path).with_context(|| {
            format!(
                "cannot read the picture {}. It must be there, as PNG, JPEG, WebP or GIF",
                text::printable(&path.to_string_lossy(), 300)
            )
        })?;
        Ok([size.width as f64, size.height as f64])
    }
}
