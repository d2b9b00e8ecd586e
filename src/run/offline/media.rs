//! Loads an item's picture, or the frames of its video. It does not know what the item asks.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use image::imageops::{self, FilterType};
use image::{ImageFormat, Rgb, RgbImage};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use crate::datasets::items::MediaStore;
use crate::domain::task::item::Media;
use crate::files::canvas::Canvas;
use crate::files::draft::Draft;
use crate::files::image::{Image, size_within_limits};
use crate::files::limit;
use crate::files::video::{self, FrameSelection};
use crate::text;

/// A larger picture is compressed again. In Base64, this size is just under the 5 MB that the strictest provider takes.
const MAX_UNCHANGED_BYTES: usize = 3_500_000;
const SHEET_FILE: &str = "sheet.jpg";
const HASH_FILE: &str = "sha256";
const SHEET_WIDTH: u32 = 1920;
/// The space between two frames on a contact sheet, in pixels.
const GAP: u32 = 8;

/// Loads the media of a run's items. It caches the frames of a video on disk.
pub struct MediaLoader {
    store: MediaStore,
    frame_choice: FrameSelection,
    /// The questions about one video run at the same time. With a lock for each folder of frames, only the first of
    /// them runs ffmpeg.
    extraction_locks: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

/// The pictures of one item.
pub struct ItemPictures {
    /// The item's picture. For a video it is a contact sheet of the frames, which is for people and not for the model.
    pub screen: Image,
    /// A video's frames, each with its file in the cache.
    pub frames: Vec<(Image, PathBuf)>,
}

impl ItemPictures {
    /// Returns the pictures that the model gets. There is at least one.
    pub fn for_model(&self) -> Vec<&Image> {
        if self.frames.is_empty() { vec![&self.screen] } else { self.frames.iter().map(|(frame, _)| frame).collect() }
    }
}

impl MediaLoader {
    pub fn new(store: MediaStore, frame_choice: FrameSelection) -> Self {
        Self { store, frame_choice, extraction_locks: Mutex::default() }
    }

    /// The outer error must stop the run. The inner error affects only this item.
    pub async fn load(&self, media: &Media) -> Result<Result<ItemPictures>> {
        let path = self.store.path(media)?;
        let shown = match media {
            Media::Video { keyframes, .. } => {
                let cache = self.store.cache_folder("frames")?;
                fs::create_dir_all(&cache)
                    .with_context(|| format!("cannot write to {}; set GILNUN_CACHE", cache.display()))?;
                self.frames(&path, keyframes, &cache).await
            }
            _ => load(&path, "screenshots/000").map(|screen| ItemPictures { screen, frames: Vec::new() }),
        };
        Ok(shown.with_context(|| format!("{} cannot be shown", path.file_name().unwrap_or_default().display())))
    }

    async fn frames(&self, video: &Path, keyframes: &[usize], cache: &Path) -> Result<ItemPictures> {
        let file = limit::open_regular(video)?.metadata()?;
        let version = format!("{video:?} {} {:?} {} {keyframes:?}", file.len(), file.modified()?, self.frame_choice);
        let folder = cache.join(&text::digest(version)[..32]);
        let lock = self.extraction_locks.lock().entry(folder.clone()).or_default().clone();
        let _guard = lock.lock().await;
        if !has_whole_pictures(&folder) {
            _ = fs::remove_dir_all(&folder);
            let unfinished = Draft::folder_in(cache)?;
            video::extract(video, self.frame_choice, keyframes, unfinished.path()).await?;
            let sheet = block_in_place(|| contact_sheet(&frames_in(unfinished.path())?))?;
            fs::write(unfinished.path().join(SHEET_FILE), sheet.data)?;
            fs::write(unfinished.path().join(HASH_FILE), text::digest_of_files(&pictures_in(unfinished.path())?)?)?;
            // The renaming fails if another process has just extracted the same frames, and those serve as well.
            if let Err(error) = unfinished.persist(&folder)
                && !folder.exists()
            {
                return Err(error.into());
            }
        }
        Ok(ItemPictures { screen: load(&folder.join(SHEET_FILE), "screenshots/000")?, frames: frames_in(&folder)? })
    }
}

/// Returns whether a video's frames and contact sheet are in the cache, and are as they were written.
fn has_whole_pictures(folder: &Path) -> bool {
    let Ok(recorded) = fs::read_to_string(folder.join(HASH_FILE)) else { return false };
    pictures_in(folder).and_then(|paths| text::digest_of_files(&paths)).is_ok_and(|hash| hash == recorded)
}

fn pictures_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = files.filter(|path| !path.ends_with(HASH_FILE)).collect();
    paths.sort();
    Ok(paths)
}

fn frames_in(folder: &Path) -> Result<Vec<(Image, PathBuf)>> {
    let mut frames = Vec::new();
    for path in pictures_in(folder)?.into_iter().filter(|path| !path.ends_with(SHEET_FILE)) {
        let name = format!("frames/{}", path.file_stem().unwrap_or_default().display());
        frames.push((load(&path, &name)?, path));
    }
    Ok(frames)
}

/// Loads a picture unchanged if providers accept it so, because a second compression would blur small text. Any other
/// picture is converted to JPEG.
fn load(path: &Path, name: &str) -> Result<Image> {
    let bytes = limit::read(path)?;
    let format = image::guess_format(&bytes).context("it is not a picture")?;
    let size = size_within_limits(&bytes)?;
    let extension = match format {
        ImageFormat::Png if bytes.len() <= MAX_UNCHANGED_BYTES => "png",
        ImageFormat::Jpeg if bytes.len() <= MAX_UNCHANGED_BYTES => "jpg",
        _ => return block_in_place(|| Canvas::decode(&bytes)?.into_jpeg(format!("{name}.jpg"))),
    };
    Ok(Image::new(format!("{name}.{extension}"), size, bytes))
}

/// Lays small copies of the frames out in a grid.
fn contact_sheet(frames: &[(Image, PathBuf)]) -> Result<Image> {
    let (first, _) = frames.first().context("no frame was chosen")?;
    let count = frames.len() as u32;
    let columns = if first.width < first.height { count.min(5) } else { f64::from(count).sqrt().ceil() as u32 };
    let width = SHEET_WIDTH / columns;
    let height = (width * first.height / first.width).clamp(2 * GAP, SHEET_WIDTH);
    let mut sheet = RgbImage::from_pixel(columns * width, count.div_ceil(columns) * height, Rgb([128; 3]));
    for ((frame, _), index) in frames.iter().zip(0..) {
        let small = imageops::resize(&Canvas::decode(&frame.data)?.0, width - GAP, height - GAP, FilterType::Triangle);
        let x = index % columns * width + GAP / 2;
        let y = index / columns * height + GAP / 2;
        imageops::replace(&mut sheet, &small, x.into(), y.into());
    }
    Canvas(sheet).into_jpeg(SHEET_FILE.to_owned())
}
