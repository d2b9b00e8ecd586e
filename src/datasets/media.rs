//! This module finds the pictures and videos of a suite of items on this machine. It does not read item files, and it
//! downloads nothing.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::domain::task::Task;
use crate::domain::task::item::Media;
use crate::files::{limit, unpack, write_in_folder};
use crate::text;

/// The folder in the cache for pictures that were embedded in an item file.
const EMBEDDED_PICTURES: &str = "pictures";

/// Says where a suite's pictures and videos are.
#[derive(Debug, Clone)]
pub struct MediaStore {
    /// The folder that the paths in the item file are relative to.
    pub folder: PathBuf,
    cache: Option<PathBuf>,
    /// The data set on the Hugging Face Hub from which a missing file is downloaded.
    pub repository: Option<String>,
}

impl MediaStore {
    /// Returns the store for an item file. A benchmark's paths are relative to the file's folder, or to a folder one
    /// or two levels above it. `example_path`, a path from the file, shows which.
    pub(super) fn near(item_file: &Path, example_path: Option<&str>, cache: Option<&Path>) -> Self {
        let file = std::path::absolute(item_file).unwrap_or_else(|_| item_file.to_owned());
        let example = example_path.and_then(|path| unpack::safe_relative_path(path).ok());
        let has_example = |folder: &&Path| example.as_ref().is_some_and(|path| folder.join(path).exists());
        let folder = file.ancestors().skip(1).take(3).find(has_example).or(file.parent()).unwrap_or(&file);
        Self { folder: folder.to_owned(), cache: cache.map(Path::to_owned), repository: None }
    }

    pub fn path(&self, media: &Media) -> Result<PathBuf> {
        Ok(match media {
            Media::Picture(path) | Media::Video { path, .. } => self.folder.join(unpack::safe_relative_path(path)?),
            Media::Embedded(sha256) => self.cache_folder(EMBEDDED_PICTURES)?.join(sha256),
        })
    }

    /// Returns the start of the SHA-256 of each file that these tasks show, by the file's path. A file that cannot be
    /// read is skipped here, because only the items that show it should be lost.
    pub fn digests<'a>(&self, tasks: impl Iterator<Item = &'a Task>) -> BTreeMap<String, String> {
        let files: BTreeMap<&String, PathBuf> = tasks
            .flat_map(|task| &task.brief.exhibit)
            .filter_map(|exhibit| Some((exhibit.media.path()?, self.path(&exhibit.media).ok()?)))
            .collect();
        let mut digests = BTreeMap::new();
        // A pipe or a device in a picture's place might never end.
        for (name, path) in files.into_iter().filter(|(_, path)| path.is_file()) {
            if let Ok(digest) = text::digest_of_files(&[path]) {
                digests.insert(name.clone(), digest[..16].to_owned());
            }
        }
        digests
    }

    /// Returns the path of this folder in the cache.
    pub fn cache_folder(&self, folder: &str) -> Result<PathBuf> {
        Ok(require_cache(self.cache.as_deref())?.join(folder))
    }

    /// Saves a picture that was embedded in an item file to the cache, unless it is there already.
    pub(super) fn save_embedded(&self, picture: &[u8]) -> Result<Media> {
        let folder = self.cache_folder(EMBEDDED_PICTURES)?;
        let sha256 = text::digest(picture);
        let is_saved = std::fs::read(folder.join(&sha256)).is_ok_and(|saved| saved == picture);
        if !is_saved {
            write_in_folder(&folder, &sha256, picture).with_context(|| cannot_write_cache(&folder))?;
        }
        Ok(Media::Embedded(sha256))
    }

    /// Returns a picture's width and height in pixels.
    pub(super) fn picture_size(&self, media: &Media) -> Result<[f64; 2]> {
        let path = self.path(media)?;
        let read_size = || anyhow::Ok(imagesize::reader_size(BufReader::new(limit::open_regular(&path)?))?);
        let size = read_size().with_context(|| {
            let path = text::printable(&path.to_string_lossy(), 300);
            format!("cannot read the picture {path}. It must exist, and be a PNG, JPEG, WebP or GIF file")
        })?;
        Ok([size.width as f64, size.height as f64])
    }
}

pub fn require_cache(folder: Option<&Path>) -> Result<&Path> {
    folder.context("there is no home folder for the cache; set GILNUN_CACHE")
}

/// Returns the message for a folder of the cache that cannot be written to.
pub fn cannot_write_cache(folder: &Path) -> String {
    format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display())
}
