//! Reads an episode's pictures, and finds those that are no longer as they were recorded. It never decodes one.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::damage::Remedy;
use super::layout::{self, SCREENSHOTS};
use super::{Episode, EpisodeId, Run};
use crate::files::document::PICTURES_READ;
use crate::files::image::Image;
use crate::text::digest;

impl Run {
    /// Returns a picture's bytes. The name comes from a trace, so neither it nor a link may lead out of the run.
    pub fn picture(&self, episode_id: &EpisodeId, name: &str) -> Result<Vec<u8>> {
        if let Some(view) = &self.masked_view
            && let Some(covered) = view.episode_mask(episode_id)?.covered_pictures.get(name)
        {
            return Ok(covered.data.to_vec());
        }
        let path = self.episode_folder(episode_id).join(name);
        let cannot_read = || format!("cannot read {}", path.display());
        let real_path = path.canonicalize().with_context(cannot_read)?;
        let is_plain_name = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            is_plain_name && real_path.starts_with(self.shard_of(episode_id).folder.canonicalize()?),
            "the screenshot {name:?} is outside its run's folder"
        );
        layout::read_file(&real_path).map_err(|error| self.read_error(&path, error, Remedy::Retry))
    }

    /// Returns a picture's bytes, if they are those that were recorded.
    pub fn whole_picture(&self, episode_id: &EpisodeId, image: &Image) -> Result<Vec<u8>> {
        let path = self.episode_folder(episode_id).join(&image.name);
        let damage = || self.damage(&path, "it is not the picture that was recorded", Remedy::Retry);
        // A folder that is gone is named once, and not for each of its pictures.
        if let Some(folder) = path.parent()
            && !folder.try_exists()?
        {
            return Err(self.damage(folder, "it is not a folder", Remedy::Restore).into());
        }
        ensure!(path.try_exists()?, damage());
        let bytes = self.picture(episode_id, &image.name)?;
        ensure!(digest(&bytes) == image.sha256, damage());
        Ok(bytes)
    }

    /// Returns the names of the damaged pictures, and names them to the user. The episode's steps must be whole.
    pub fn damaged_pictures(&self, episode: &Episode) -> Result<Vec<String>> {
        let run = self.unmasked();
        let episode_id = episode.id();
        let mut images = Vec::from_iter(run.episode(&episode_id)?.and_then(|episode| episode.last?.screenshot));
        run.for_each_step_record(&episode_id, |record| {
            images.extend(images_in(&record));
            Ok(())
        })?;
        let mut damaged = Vec::new();
        for (name, image) in BTreeMap::from_iter(images.iter().map(|image| (&image.name, image))) {
            if self.skip_damaged(run.whole_picture(&episode_id, image))?.is_none() {
                damaged.push(name.clone());
            }
        }
        Ok(damaged)
    }

    /// Returns whether the screenshots and the pictures that were read are whole. Their copies for a model do not
    /// matter here.
    pub fn has_whole_screenshots(&self, episode: &Episode) -> Result<bool> {
        let is_original =
            |name: &String| [SCREENSHOTS, PICTURES_READ].iter().any(|top| Path::new(name).starts_with(top));
        Ok(!self.damaged_pictures(episode)?.iter().any(is_original))
    }
}

/// Returns a step's screenshot, the pictures that it read, and the images of the messages that are stored with it.
fn images_in(step: &Value) -> impl Iterator<Item = Image> {
    let messages = step["request"]["messages"].as_array().into_iter().flatten();
    let sent = messages.filter_map(|message| message["parts"].as_array()).flatten().map(|part| &part["image"]);
    let read = step["actions"].as_array().into_iter().flatten().map(|record| &record["result"]["read"]["picture"]);
    sent.chain(read).chain([&step["observation"]["screenshot"]]).filter_map(|image| Image::deserialize(image).ok())
}
