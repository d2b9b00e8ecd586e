//! A picture in memory, with the facts that a trace keeps about it. It never decodes the picture.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::limit::{MAX_PICTURE_PIXELS, MAX_PICTURE_SIDE};
use crate::text::digest;

/// A picture that a trace stores beside its steps. It is a JPEG, unless it was imported or belongs to an item.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    /// The picture's path in the episode's folder.
    pub name: String,
    pub width: u32,
    pub height: u32,
    pub sha256: String,
    #[serde(skip)]
    pub data: Arc<[u8]>,
}

impl Image {
    pub fn new(name: String, (width, height): (u32, u32), data: Vec<u8>) -> Self {
        Self { name, width, height, sha256: digest(&data), data: data.into() }
    }

    /// Returns the media type of a picture that is sent to a model, which is always a PNG or a JPEG.
    pub fn media_type(&self) -> &'static str {
        if self.data.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" }
    }
}

/// Returns the width and the height that a picture states. It fails if the picture is too large to decode, which even
/// a small file can be.
pub fn size_within_limits(picture: &[u8]) -> Result<(u32, u32)> {
    let imagesize::ImageSize { width, height } = imagesize::blob_size(picture)?;
    ensure!(width > 0 && height > 0, "it has no pixels");
    ensure!(
        width.max(height) <= MAX_PICTURE_SIDE && width * height <= MAX_PICTURE_PIXELS,
        "it is {width} by {height} pixels, and the limits are {MAX_PICTURE_SIDE} for a side and {MAX_PICTURE_PIXELS} \
        in all; make it smaller"
    );
    Ok((width as u32, height as u32))
}
