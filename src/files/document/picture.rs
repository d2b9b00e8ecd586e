//! Prepares pictures for a model: upright, of a size that every provider takes, and in strips if they are tall.

use std::io::{self, Cursor};
use std::path::Path;

use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader};

use super::content::{PictureSource, Piece, Unreadable};
use crate::files::canvas::Canvas;
use crate::files::image::size_within_limits;

/// The longest side of a picture that a model is sent. Print of 9 points on an A4 page is still clear at this size.
pub const MAX_SIDE: u32 = 1568;
/// Strips overlap by this share of their height, so that each line of text is whole in one of them.
const OVERLAP_DIVISOR: u32 = 20;
/// A picture inside a document is shown only if it has this many pixels. Smaller ones are logos, seals and bullets.
const MIN_EMBEDDED_PIXELS: u32 = 100_000;

/// Returns the width and the height that the picture has when it is upright.
pub fn size(bytes: &[u8]) -> Result<(u32, u32), Unreadable> {
    let orientation = orientation(bytes).ok_or(Unreadable::Damaged)?;
    let (width, height) = size_within_limits(bytes).or(Err(Unreadable::TooLarge))?;
    let mut probe = DynamicImage::new_luma8(2, 1);
    probe.apply_orientation(orientation);
    Ok(if probe.width() == 1 { (height, width) } else { (width, height) })
}

pub fn decode(bytes: &[u8]) -> Result<DynamicImage, Unreadable> {
    let mut picture = DynamicImage::from(Canvas::decode(bytes).or(Err(Unreadable::Damaged))?.0);
    picture.apply_orientation(orientation(bytes).ok_or(Unreadable::Damaged)?);
    Ok(picture)
}

/// A phone stores a photo as its sensor lay, with a note on how to turn it.
fn orientation(bytes: &[u8]) -> Option<Orientation> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?.into_decoder().ok()?;
    Some(decoder.orientation().unwrap_or(Orientation::NoTransforms))
}

/// Returns a caption and a picture for each strip. `label` is a name such as "page 3".
pub fn pieces(label: &str, size: (u32, u32), file: &Path, page: Option<usize>) -> Vec<Piece> {
    let count = strips(size).len();
    let mut pieces = Vec::new();
    for strip in 0..count {
        let place = if count > 1 { format!(", strip {} of {count} from the top", strip + 1) } else { String::new() };
        pieces.push(Piece::Text(format!("[{label}{place}: see the attached picture]")));
        pieces.push(Piece::Picture(PictureSource { file: file.to_owned(), page, strip: strip as u32 }));
    }
    pieces
}

pub fn strip_as_jpeg(whole: &DynamicImage, strip: u32) -> Result<Vec<u8>, Unreadable> {
    let (top, height) = *strips((whole.width(), whole.height())).get(strip as usize).ok_or(Unreadable::Damaged)?;
    let mut picture = whole.crop_imm(0, top, whole.width(), height);
    if picture.width().max(picture.height()) > MAX_SIDE {
        picture = picture.resize(MAX_SIDE, MAX_SIDE, FilterType::Triangle);
    }
    Ok(Canvas(picture.into_rgb8()).into_jpeg(String::new()).or(Err(Unreadable::Damaged))?.data.to_vec())
}

/// Returns the top and the height of each strip. A page of any usual paper size is one strip.
fn strips((width, height): (u32, u32)) -> Vec<(u32, u32)> {
    let max_height = MAX_SIDE.max(width * 7 / 4);
    let step = max_height - max_height / OVERLAP_DIVISOR;
    let count = 1 + height.saturating_sub(max_height).div_ceil(step);
    (0..count).map(|index| (index * step, max_height.min(height - index * step))).collect()
}

/// The pictures inside a document. They are given after its text, so that they split no table.
#[derive(Default)]
pub struct EmbeddedPictures {
    shown: Vec<(Vec<u8>, (u32, u32))>,
}

impl EmbeddedPictures {
    /// Returns the text that stands in the picture's place.
    pub fn add(&mut self, bytes: &[u8]) -> String {
        let Some(size) = size(bytes).ok().filter(|(width, height)| width * height >= MIN_EMBEDDED_PIXELS) else {
            return "[picture, not shown]".to_owned();
        };
        let index = self.shown.iter().position(|(earlier, _)| earlier == bytes).unwrap_or(self.shown.len());
        if index == self.shown.len() {
            self.shown.push((bytes.to_vec(), size));
        }
        format!("[picture {}, given after the text]", index + 1)
    }

    pub fn into_pieces(self, folder: &Path) -> io::Result<Vec<Piece>> {
        let mut all = Vec::from_iter((!self.shown.is_empty()).then(|| Piece::Title("Its pictures".to_owned())));
        for ((bytes, size), number) in self.shown.into_iter().zip(1..) {
            let file = folder.join(format!("picture-{number}"));
            std::fs::write(&file, bytes)?;
            all.extend(pieces(&format!("picture {number}"), size, &file, None));
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_overlap_and_cover_the_whole_picture() {
        assert_eq!(strips((2480, 3508)), [(0, 3508)]);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let height = rng.u32(1..60_000);
            let strips = strips((rng.u32(1..3000), height));
            assert!(strips.windows(2).all(|pair| pair[1].0 < pair[0].0 + pair[0].1));
            assert_eq!((strips[0].0, strips.last().map(|(top, height)| top + height)), (0, Some(height)));
        }
    }
}
