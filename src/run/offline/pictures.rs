//! Loads an item's picture, or its video's frames.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{ImageFormat, Rgb, RgbImage};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use crate::datasets::items::Store;
use crate::domain::task::item::Media;
use crate::files::canvas::Canvas;
use crate::files::image::Image;
use crate::files::limit;
use crate::files::video;
use crate::files::video::Frames;
use crate::text;

/// As Base64 this is just under the 5 MB that the strictest provider takes.
const MOST_SENT_BYTES: usize = 3_500_000;
const LONGEST_SIDE: usize = 60_000;
const SHEET: &str = "sheet.jpg";
const SHEET_WIDTH: u32 = 1920;
const GAP: u32 = 8;

pub struct Projector {
    store: Store,
    way: Frames,
    /// A video's questions come together, and only the first has ffmpeg read it.
    turns: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

pub struct Shown {
    /// The picture, or for people a sheet of the frames.
    pub screen: Image,
    /// Each with its file in the cache.
    pub frames: Vec<(Image, PathBuf)>,
}

impl Shown {
    /// At least one.
    pub fn for_model(&self) -> Vec<&Image> {
        if self.frames.is_empty() { vec![&self.screen] } else { self.frames.iter().map(|(frame, _)| frame).collect() }
    }
}

impl Projector {
    pub fn new(store: Store, way: Frames) -> Self {
        Self { store, way, turns: Mutex::default() }
    }

    /// The inner error is this item's alone.
    pub async fn show(&self, media: &Media) -> Result<Result<Shown>> {
        let path = self.store.path(media)?;
        let shown = match media {
            Media::Video { keyframes, .. } => {
                let cache = self.store.cached("frames")?;
                fs::create_dir_all(&cache)
                    .with_context(|| format!("cannot write to {}; set GILNUN_CACHE", cache.display()))?;
                self.frames(&path, keyframes, &cache).await
            }
            _ => load(&path, "screenshots/000").map(|screen| Shown { screen, frames: Vec::new() }),
        };
        Ok(shown.with_context(|| format!("{} cannot be shown", path.file_name().unwrap_or_default().display())))
    }

    async fn frames(&self, video: &Path, keyframes: &[usize], cache: &Path) -> Result<Shown> {
        let file = fs::metadata(video)?;
        let version = format!("{video:?} {} {:?} {} {keyframes:?}", file.len(), file.modified()?, self.way);
        let folder = cache.join(&text::digest(version)[..32]);
        let turn = self.turns.lock().entry(folder.clone()).or_default().clone();
        let _turn = turn.lock().await;
        if !folder.exists() {
            let draft = tempfile::tempdir_in(cache)?;
            video::extract(video, self.way, keyframes, draft.path()).await?;
            fs::write(draft.path().join(SHEET), block_in_place(|| sheet(&frames_in(draft.path())?))?.data)?;
            fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(Shown { screen: load(&folder.join(SHEET), "screenshots/000")?, frames: frames_in(&folder)? })
    }
}

fn frames_in(folder: &Path) -> Result<Vec<(Image, PathBuf)>> {
    let mut paths =
        Vec::from_iter(fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with(SHEET)));
    paths.sort();
    let frame =
        |path: PathBuf| Ok((load(&path, &format!("frames/{}", path.file_stem().unwrap_or_default().display()))?, path));
    paths.into_iter().map(frame).collect()
}

/// As it is, if providers take it so, since a second compression would blur small text.
fn load(path: &Path, name: &str) -> Result<Image> {
    let bytes = limit::read(path)?;
    let (format, size) = (image::guess_format(&bytes).context("it is not a picture")?, imagesize::blob_size(&bytes)?);
    let is_usable = [size.width, size.height].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
    ensure!(is_usable, "a side is 0, or over {LONGEST_SIDE} pixels");
    let ending = match format {
        ImageFormat::Png if bytes.len() <= MOST_SENT_BYTES => "png",
        ImageFormat::Jpeg if bytes.len() <= MOST_SENT_BYTES => "jpg",
        _ => return block_in_place(|| Canvas::of(&bytes)?.into_jpeg(format!("{name}.jpg"))),
    };
    Ok(Image::new(format!("{name}.{ending}"), (size.width as u32, size.height as u32), bytes))
}

fn sheet(frames: &[(Image, PathBuf)]) -> Result<Image> {
    let (first, count) = (&frames.first().context("no frame was chosen")?.0, frames.len() as u32);
    let columns = if first.width < first.height { count.min(5) } else { f64::from(count).sqrt().ceil() as u32 };
    let width = SHEET_WIDTH / columns;
    let height = (width * first.height / first.width).clamp(2 * GAP, SHEET_WIDTH);
    let mut sheet = RgbImage::from_pixel(columns * width, count.div_ceil(columns) * height, Rgb([128; 3]));
    for ((frame, _), place) in frames.iter().zip(0..) {
        let small = imageops::resize(&Canvas::of(&frame.data)?.0, width - GAP, height - GAP, FilterType::Triangle);
        let (x, y) = (place % columns * width + GAP / 2, place / columns * height + GAP / 2);
        imageops::replace(&mut sheet, &small, x.into(), y.into());
    }
    Canvas(sheet).into_jpeg(SHEET.to_owned())
}
