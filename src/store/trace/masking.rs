//! Masks the secrets in the records and pictures of one episode. It does not decide what is a secret.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use image::{Rgb, RgbImage, imageops};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{EpisodeId, Run};
use crate::domain::observation::{Observation, Rect};
use crate::files::canvas::Canvas;
use crate::files::image::Image;
use crate::text::secret::{MaskScope, SecretMask};

/// These fields hold a site's words, or words that gilnun itself reads. They are masked with [`MaskScope::Page`].
const PAGE_FIELDS: [&str; 14] = [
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
const COVER_COLOUR: Rgb<u8> = Rgb([70; 3]);

pub struct EpisodeMask {
    mask: SecretMask,
    /// The pictures that showed a secret, by name, with the secret covered.
    pub covered_pictures: HashMap<String, Image>,
}

impl EpisodeMask {
    /// `run` must not be masked.
    pub fn new(run: &Run, episode_id: &EpisodeId, mask: SecretMask) -> Result<Self> {
        let mut covered_pictures = HashMap::new();
        let episode = run.episode(episode_id)?;
        let Some(episode) = episode.filter(|episode| episode.browser.is_some() && !mask.is_empty()) else {
            return Ok(Self { mask, covered_pictures });
        };
        let steps = run.steps(episode_id)?;
        for observation in steps.iter().map(|step| &step.observation).chain(&episode.last) {
            let Some(screenshot) = &observation.screenshot else { continue };
            let rects = rects_with_secrets(observation, &mask);
            if rects.is_empty() {
                continue;
            }
            for name in screenshot_copies(run, episode_id, &screenshot.name) {
                // A picture that cannot be read is hidden whole.
                let covered = run.picture(episode_id, &name).and_then(|bytes| cover(&bytes, &rects, screenshot));
                let picture = covered.unwrap_or_else(|_| blank());
                covered_pictures.insert(name.clone(), picture.into_exact_jpeg(name)?);
            }
        }
        // A replay's picture has two screens side by side, so the rectangles do not fit it. All of it is hidden.
        if !covered_pictures.is_empty()
            && let Some(name) = episode.replay.and_then(|replay| replay.picture)
        {
            covered_pictures.insert(name.clone(), blank().into_jpeg(name)?);
        }
        Ok(Self { mask, covered_pictures })
    }

    /// Masks any of the episode's records.
    pub fn apply(&self, record: &mut Value) {
        for key in ["observation", "last"] {
            if let Some(observation) = record.get_mut(key) {
                self.exempt_covered_rows(observation);
            }
        }
        // The task's id must stay as it is, because it names the episode's folder.
        let task_id = record.pointer("/task/id").cloned();
        self.mask_value(record, MaskScope::Prose);
        if let Some(task_id) = task_id {
            record["task"]["id"] = task_id;
        }
    }

    /// Marks the covered rows of a screen as moving, so that a replay does not compare them. A replay shows the
    /// secret's placeholder there.
    fn exempt_covered_rows(&self, stored: &mut Value) {
        if self.covered_pictures.is_empty() {
            return;
        }
        let Ok(observation) = Observation::deserialize(&*stored) else { return };
        let width = observation.screenshot.as_ref().map_or(0.0, |screenshot| screenshot.width.into());
        let rows = rects_with_secrets(&observation, &self.mask).into_iter().map(|rect| Rect { x: 0.0, width, ..rect });
        let moving: Vec<_> = observation.scene.moving.iter().copied().chain(rows).collect();
        stored["scene"]["moving"] = json!(moving);
    }

    fn mask_value(&self, value: &mut Value, scope: MaskScope) {
        match value {
            Value::String(text) => *text = self.mask.text(text, scope),
            Value::Array(items) => {
                for item in items {
                    self.mask_value(item, scope);
                }
            }
            Value::Object(fields) => self.mask_object(fields, scope),
            _ => {}
        }
    }

    fn mask_object(&self, fields: &mut Map<String, Value>, scope: MaskScope) {
        let covered_picture = fields.get("name").and_then(|name| self.covered_pictures.get(name.as_str()?));
        let is_picture = ["name", "width", "height"].iter().all(|key| fields.contains_key(*key));
        for (key, mut field) in std::mem::take(fields) {
            match (key.as_str(), covered_picture) {
                ("sha256", Some(picture)) => field = json!(picture.sha256),
                // The digits of a PIN may be in a hash by chance.
                ("sha256", None) if is_picture => {}
                // A model may write a PIN as a number.
                ("text", _) if field.is_number() => field = json!(self.mask.text(&field.to_string(), scope)),
                // The value of a form field is what the agent typed.
                ("value", _) => self.mask_value(&mut field, MaskScope::Prose),
                (key, _) if PAGE_FIELDS.contains(&key) => self.mask_value(&mut field, MaskScope::Page),
                _ => self.mask_value(&mut field, scope),
            }
            fields.insert(self.mask.text(&key, MaskScope::Page), field);
        }
    }
}

/// Returns a masked copy of a record that has no pictures.
pub fn masked<T: Serialize + DeserializeOwned>(record: &T, mask: &SecretMask) -> Result<T> {
    let mut value = serde_json::to_value(record)?;
    EpisodeMask { mask: mask.clone(), covered_pictures: HashMap::new() }.apply(&mut value);
    Ok(serde_json::from_value(value)?)
}

/// Returns the rectangles of the lines and form fields that show a secret.
fn rects_with_secrets(observation: &Observation, mask: &SecretMask) -> Vec<Rect> {
    let has_secret = |text: &str, scope| mask.text(text, scope) != text;
    let lines = observation.scene.lines.iter().filter(|line| has_secret(&line.text, MaskScope::Page));
    let fields = observation
        .controls
        .iter()
        .filter(|field| field.element.value.as_ref().is_some_and(|value| has_secret(value, MaskScope::Prose)));
    lines.map(|line| line.rect).chain(fields.map(|field| field.rect)).collect()
}

/// Returns the names of a screenshot and of the copies that were made of it for a model.
fn screenshot_copies(run: &Run, episode_id: &EpisodeId, screenshot: &str) -> impl Iterator<Item = String> {
    let folder = run.episode_folder(episode_id);
    let file = Path::new(screenshot).file_name().unwrap_or_default().to_string_lossy();
    let names = ["screenshots", "marked", "resized"].map(|subfolder| format!("{subfolder}/{file}"));
    names.into_iter().filter(move |name| folder.join(name).exists())
}

fn blank() -> Canvas {
    Canvas(RgbImage::from_pixel(64, 36, COVER_COLOUR))
}

/// Paints over `rects`, which are in the pixels of `screenshot`. The picture may be a resized copy of it.
fn cover(picture: &[u8], rects: &[Rect], screenshot: &Image) -> Result<Canvas> {
    let mut canvas = Canvas::decode(picture)?;
    let width = f64::from(canvas.0.width());
    let height = f64::from(canvas.0.height());
    let x_scale = width / f64::from(screenshot.width);
    let y_scale = height / f64::from(screenshot.height);
    for rect in rects {
        let left = (rect.x * x_scale).clamp(0.0, width);
        let top = (rect.y * y_scale).clamp(0.0, height);
        let bottom = ((rect.y + rect.height) * y_scale).clamp(0.0, height);
        // A long token overflows its element's box, so the cover reaches the right edge.
        let patch = RgbImage::from_pixel((width - left).ceil() as u32, (bottom - top).ceil() as u32, COVER_COLOUR);
        imageops::replace(&mut canvas.0, &patch, left as i64, top as i64);
    }
    Ok(canvas)
}
