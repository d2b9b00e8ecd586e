//! Masks the records and the pictures of one episode.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use image::{Rgb, RgbImage, imageops};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EpisodeId, Run};
use crate::domain::observation::{Observation, Rect};
use crate::files::canvas::Canvas;
use crate::files::image::Image;
use crate::text::secret::{Mask, Scope};

/// Under these keys the words are a site's, or ones that gilnun itself reads.
const NOT_PROSE: [&str; 14] = [
    "observation",
    "last",
    "hit",
    "read",
    "notices",
    "check",
    "url",
    "start_url",
    "action",
    "status",
    "kind",
    "role",
    "name",
    "limit",
];
const COVER: Rgb<u8> = Rgb([70; 3]);

pub struct EpisodeMask {
    mask: Mask,
    /// By name: the pictures that showed a secret, with it covered.
    pub covered: HashMap<String, Image>,
}

impl EpisodeMask {
    /// `run` is not masked.
    pub fn new(run: &Run, episode_id: &EpisodeId, mask: Mask) -> Result<Self> {
        let mut covered = HashMap::new();
        let Some(episode) = run.episode(episode_id)?.filter(|episode| episode.browser.is_some() && !mask.is_empty())
        else {
            return Ok(Self { mask, covered });
        };
        let steps = run.steps(episode_id)?;
        for seen in steps.iter().map(|step| &step.observation).chain(&episode.last) {
            let (Some(screenshot), places) = (&seen.screenshot, showing_secrets(seen, &mask)) else { continue };
            for name in copies_of(run, episode_id, &screenshot.name).filter(|_| !places.is_empty()) {
                let picture = cover(&run.picture(episode_id, &name)?, &places, screenshot)?;
                covered.insert(name.clone(), picture.into_exact_jpeg(name)?);
            }
        }
        // It has two screens side by side, and cannot be covered by either's places.
        if let Some(name) = episode.replay.and_then(|replay| replay.picture).filter(|_| !covered.is_empty()) {
            covered.insert(name.clone(), Canvas(RgbImage::from_pixel(64, 36, COVER)).into_jpeg(name)?);
        }
        Ok(Self { mask, covered })
    }

    /// For any of the episode's records.
    pub fn apply(&self, record: &mut Value) {
        for key in ["observation", "last"] {
            self.exempt_covered_rows(record.get_mut(key));
        }
        // Its id names the episode's folder.
        let id = record.pointer("/task/id").cloned();
        self.walk(record, Scope::Prose);
        if let Some(id) = id {
            record["task"]["id"] = id;
        }
    }

    /// A replay shows the stand-in where the screenshot is covered, so it must not compare there.
    fn exempt_covered_rows(&self, observation: Option<&mut Value>) {
        let Some(observation) = observation.filter(|_| !self.covered.is_empty()) else { return };
        let Ok(seen) = Observation::deserialize(&*observation) else { return };
        let width = seen.screenshot.as_ref().map_or(0.0, |screenshot| screenshot.width.into());
        let rows = showing_secrets(&seen, &self.mask).into_iter().map(|place| Rect { x: 0.0, width, ..place });
        observation["scene"]["moving"] = json!(Vec::from_iter(seen.scene.moving.iter().copied().chain(rows)));
    }

    fn walk(&self, value: &mut Value, scope: Scope) {
        match value {
            Value::String(text) => *text = self.mask.text(text, scope),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, scope)),
            Value::Object(fields) => {
                let covered = fields.get("name").and_then(|name| self.covered.get(name.as_str()?));
                for (key, mut field) in std::mem::take(fields) {
                    match (key.as_str(), covered) {
                        ("sha256", Some(picture)) => field = json!(picture.sha256),
                        // A model may write a PIN as a number.
                        ("text", _) if field.is_number() => field = json!(self.mask.text(&field.to_string(), scope)),
                        // A field holds what the agent typed.
                        ("value", _) => self.walk(&mut field, Scope::Prose),
                        (key, _) if NOT_PROSE.contains(&key) => self.walk(&mut field, Scope::Page),
                        _ => self.walk(&mut field, scope),
                    }
                    fields.insert(self.mask.text(&key, Scope::Page), field);
                }
            }
            _ => {}
        }
    }
}

/// A record that has no picture to be covered.
pub fn masked<T: Serialize + DeserializeOwned>(record: &T, mask: &Mask) -> Result<T> {
    let mut value = serde_json::to_value(record)?;
    EpisodeMask { mask: mask.clone(), covered: HashMap::new() }.apply(&mut value);
    Ok(serde_json::from_value(value)?)
}

fn showing_secrets(seen: &Observation, mask: &Mask) -> Vec<Rect> {
    let has_secret = |text: &str, scope| mask.text(text, scope) != text;
    let lines = seen.scene.lines.iter().filter(|line| has_secret(&line.text, Scope::Page));
    let fields = seen
        .controls
        .iter()
        .filter(|field| field.element.value.as_ref().is_some_and(|value| has_secret(value, Scope::Prose)));
    lines.map(|line| line.rect).chain(fields.map(|field| field.rect)).collect()
}

/// The names of a screenshot and of what was made of it for a model.
fn copies_of(run: &Run, episode_id: &EpisodeId, screenshot: &str) -> impl Iterator<Item = String> {
    let (folder, file) =
        (run.episode_folder(episode_id), Path::new(screenshot).file_name().unwrap_or_default().to_string_lossy());
    let names = ["screenshots", "marked", "resized"].map(|kind| format!("{kind}/{file}"));
    names.into_iter().filter(move |name| folder.join(name).exists())
}

/// The places are in the pixels of `screenshot`, and the picture may be a resized copy.
fn cover(picture: &[u8], places: &[Rect], screenshot: &Image) -> Result<Canvas> {
    let mut canvas = Canvas::of(picture)?;
    let (width, height) = (f64::from(canvas.0.width()), f64::from(canvas.0.height()));
    let (across, down) = (width / f64::from(screenshot.width), height / f64::from(screenshot.height));
    for place in places {
        // A long token runs out of its element's box, so the cover reaches the right edge.
        let left = (place.x * across).clamp(0.0, width);
        let [top, bottom] = [place.y, place.y + place.height].map(|y| (y * down).clamp(0.0, height));
        let patch = RgbImage::from_pixel((width - left).ceil() as u32, (bottom - top).ceil() as u32, COVER);
        imageops::replace(&mut canvas.0, &patch, left as i64, top as i64);
    }
    Ok(canvas)
}
