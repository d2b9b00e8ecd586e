//! Stores each picture of a run once. Every episode that has it gets a hard link, under the picture's usual name.
//!
//! An episode's folder therefore stays complete when it is moved. On a file system without hard links, it gets a copy.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use walkdir::WalkDir;

use super::layout;
use crate::files;
use crate::text::digest;

/// The list starts afresh beyond this length, so that a long run's memory does not grow.
const MAX_KNOWN_PICTURES: usize = 20_000;

/// Knows one file for each picture's SHA-256. That file may since have moved or been damaged.
#[derive(Debug, Default)]
pub struct SharedPictures(Mutex<HashMap<String, PathBuf>>);

impl SharedPictures {
    /// Writes a picture that only its owner can read, or links it to an equal one.
    pub fn save(&self, path: &Path, picture: &[u8]) -> io::Result<()> {
        layout::create_parent_folder(path)?;
        // Writing into a file that is there already would change the episodes that share it.
        if path.is_file() {
            fs::remove_file(path)?;
        }
        if !self.link(path, picture) {
            files::create_private(path)?.write_all(picture)?;
            self.add(path, picture);
        }
        Ok(())
    }

    /// Lets later pictures link to those in another episode's folder, which is not changed.
    pub fn offer(&self, episode_folder: &Path) {
        for (path, picture) in pictures_in(episode_folder) {
            self.add(&path, &picture);
        }
    }

    /// Replaces each picture in the folder with a link to an equal one, if there is one.
    pub fn deduplicate(&self, episode_folder: &Path) {
        for (path, picture) in pictures_in(episode_folder) {
            let link = path.with_file_name(".link");
            if !self.link(&link, &picture) || fs::rename(&link, &path).is_err() {
                self.add(&path, &picture);
            }
            _ = fs::remove_file(link);
        }
    }

    fn link(&self, path: &Path, picture: &[u8]) -> bool {
        let Some(known) = self.0.lock().get(&digest(picture)).cloned() else { return false };
        // The link is what is compared, because a new attempt may take the known file's place at any time.
        if fs::hard_link(known, path).is_err() {
            return false;
        }
        let is_equal = !path.is_symlink() && layout::read_file(path).is_ok_and(|linked| linked == picture);
        if !is_equal {
            _ = fs::remove_file(path);
        }
        is_equal
    }

    fn add(&self, path: &Path, picture: &[u8]) {
        let mut known = self.0.lock();
        if known.len() >= MAX_KNOWN_PICTURES {
            known.clear();
        }
        known.insert(digest(picture), path.to_owned());
    }
}

fn pictures_in(folder: &Path) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let pictures = files.map(|entry| entry.into_path()).filter(|path| image::ImageFormat::from_path(path).is_ok());
    pictures.filter_map(|path| Some((path.clone(), layout::read_file(&path).ok()?)))
}
