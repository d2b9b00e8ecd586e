//! Writes one attempt at an episode while it is played. It does not know the rest of the run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::episode::Inventory;
use super::layout::{self, ABANDONED, ARCHIVE_FILE, EPISODE_FILE, SCREENSHOTS, SECRETS, STEPS_FILE};
use super::requests::RequestEncoder;
use super::{Episode, SharedPictures, Step};
use crate::domain::chat::ChatRequest;
use crate::domain::verdict::{MATCH, Verdict};
use crate::files;
use crate::files::image::Image;
use crate::text::digest_of_files;
use crate::text::secret::Secrets;

/// Writes the files in one attempt's folder.
pub struct Recorder {
    pub folder: PathBuf,
    steps_file: File,
    requests: RequestEncoder,
    pictures: Arc<SharedPictures>,
    /// Attempts are counted from 1.
    pub attempt: u32,
}

impl Recorder {
    pub(super) fn create(folder: PathBuf, attempt: u32, pictures: Arc<SharedPictures>) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        let steps_file = files::create_private(&folder.join(STEPS_FILE))?;
        Ok(Self { folder, steps_file, requests: RequestEncoder::default(), pictures, attempt })
    }

    /// Returns the name of the screenshot that is taken before step `index`.
    pub fn screenshot_name(index: usize) -> String {
        format!("{SCREENSHOTS}/{index:03}.jpg")
    }

    /// Writes a step. Its images are written first, so that no line names a file that is missing.
    pub fn append(&mut self, step: &Step) -> io::Result<()> {
        if let Some(screenshot) = &step.observation.screenshot {
            self.save_image(screenshot)?;
        }
        for image in step.turn.request.iter().flat_map(ChatRequest::images).chain(step.pictures_read()) {
            if !self.folder.join(&image.name).exists() {
                self.save_image(image)?;
            }
        }
        let mut record = serde_json::to_value(step)?;
        if let Some(request) = &step.turn.request {
            record["request"] = self.requests.encode(request)?;
        }
        self.steps_file.write_all(format!("{record}\n").as_bytes())
    }

    /// Marks the attempt as final. `episode.json` is written last, because its presence says that all is complete.
    pub fn finish(&self, episode: &Episode, verdict: Option<&Verdict>) -> io::Result<()> {
        if let Some(screenshot) = episode.last.as_ref().and_then(|last| last.screenshot.as_ref()) {
            self.save_image(screenshot)?;
        }
        if let Some(verdict) = verdict {
            layout::write_verdict(&self.folder, &verdict.judge, verdict)?;
        }
        self.steps_file.sync_all()?;
        let episode = Episode { inventory: self.inventory(verdict)?, ..episode.clone() };
        layout::write_json(&self.folder.join(EPISODE_FILE), &episode)
    }

    fn inventory(&self, verdict: Option<&Verdict>) -> io::Result<Inventory> {
        let archive = self.folder.join(ARCHIVE_FILE);
        Ok(Inventory {
            judge: verdict.map(|verdict| verdict.judge.name.clone()),
            success: verdict.filter(|verdict| verdict.judge != MATCH).and_then(|verdict| verdict.success),
            archive_sha256: archive.is_file().then(|| digest_of_files(&[archive])).transpose()?,
            secrets: self.folder.join(SECRETS).exists(),
        })
    }

    /// Records how the attempt ended without marking it as final, because the episode will be played again.
    pub fn abandon(self, episode: &Episode) -> io::Result<()> {
        layout::write_json(&self.folder.join(ABANDONED), episode)
    }

    /// Writes the list of secrets that the attempt has seen, so that an export can mask them.
    pub fn write_secrets(&self, secrets: &Secrets) -> io::Result<()> {
        layout::write_json(&self.folder.join(SECRETS), secrets)
    }

    /// Hard-links an image that never changes and that many episodes share. If that fails, `append` writes a copy.
    pub fn link_image(&self, image: &Image, original: &Path) {
        let path = self.folder.join(&image.name);
        _ = layout::create_parent_folder(&path).and_then(|()| fs::hard_link(original, &path));
    }

    pub fn save_image(&self, image: &Image) -> io::Result<()> {
        self.pictures.save(&self.folder.join(&image.name), &image.data)
    }
}
