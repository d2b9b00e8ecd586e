//! Turns a PDF, as `hayro` interprets it, into Markdown. A page that has no text to give becomes a picture.

mod glyphs;
mod marks;
mod tables;

use std::path::Path;

use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::{InterpreterCache, InterpreterSettings};
use image::{DynamicImage, RgbaImage};
use memchr::memmem;

use super::blocks;
use super::content::{Piece, Unreadable};
use super::picture::{self, MAX_SIDE};
use crate::files::limit::MAX_DOCUMENT_CHARS;
use marks::PageMarks;

/// A page with fewer letters than this may be a scan with a stamp or a page number on it.
const FEW_LETTERS: usize = 200;
/// Such a page is also given as a picture if pictures cover this share of it.
const LARGE_PICTURE_SHARE: f64 = 0.25;
/// Pictures that cover this share of a page of text may be a table or a map, and not only a logo.
const FIGURE_SHARE: f64 = 0.08;
/// Letters that were turned into outlines are many shapes, and a frame or a background is few.
const MANY_SHAPES: usize = 200;
/// The height of the tallest page that is drawn, in pixels.
const MAX_HEIGHT: f32 = 30_000.0;

pub fn parse(bytes: Vec<u8>, file: &Path) -> Result<Vec<Piece>, Unreadable> {
    let is_cut_off = is_cut_off(&bytes);
    let pdf = open(bytes)?;
    let cache = InterpreterCache::new();
    let mut pieces = Vec::new();
    let mut illustrated_pages = Vec::new();
    let mut length = 0;
    for (index, page) in pdf.pages().iter().enumerate() {
        let label = format!("page {}", index + 1);
        if length > MAX_DOCUMENT_CHARS * 9 / 10 {
            pieces.push(Piece::Text(format!("[The file is too long, so it is left out from {label} on.]")));
            break;
        }
        let marks = PageMarks::of(page, &cache);
        let text = blocks::to_markdown(&tables::to_blocks(&marks));
        if text.contains(char::is_alphanumeric) {
            length += text.chars().count();
            pieces.push(Piece::Text(format!("[{label}]\n{text}")));
        }
        let as_picture = picture::pieces(&label, drawn_size(page).1, file, Some(index));
        if needs_picture(&marks, &text) {
            pieces.extend(as_picture);
        } else if marks.picture_share >= FIGURE_SHARE {
            pieces.push(Piece::Text(format!("[{label} has pictures, and is also given as one after the text]")));
            illustrated_pages.extend(as_picture);
        }
    }
    if is_cut_off {
        if pieces.is_empty() {
            return Err(Unreadable::Damaged);
        }
        pieces.push(Piece::Text("[The end of this file is missing, so part of it may be left out.]".to_owned()));
    }
    if !illustrated_pages.is_empty() {
        pieces.push(Piece::Title("Its pages that have pictures".to_owned()));
        pieces.extend(illustrated_pages);
    }
    Ok(pieces)
}

pub fn draw(bytes: Vec<u8>, index: usize) -> Result<DynamicImage, Unreadable> {
    let pdf = open(bytes)?;
    let page = pdf.pages().get(index).ok_or(Unreadable::Damaged)?;
    let (scale, _) = drawn_size(page);
    let settings = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let drawn = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &settings,
    );
    let pixels = RgbaImage::from_raw(drawn.width().into(), drawn.height().into(), drawn.data_as_u8_slice().to_vec());
    Ok(pixels.ok_or(Unreadable::Damaged)?.into())
}

fn open(bytes: Vec<u8>) -> Result<Pdf, Unreadable> {
    Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Unreadable::Locked,
        LoadPdfError::Invalid => Unreadable::Damaged,
    })
}

/// A whole file has an end mark after its last object. `hayro` opens one without it, and gives what it finds.
fn is_cut_off(bytes: &[u8]) -> bool {
    memmem::rfind(bytes, b"%%EOF") <= memmem::rfind(bytes, b"endobj")
}

/// Returns whether the page shows something important that its text does not give.
fn needs_picture(marks: &PageMarks, text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphanumeric()).count();
    // Some fonts do not say which characters their glyphs are.
    let unknown = text.matches(char::REPLACEMENT_CHARACTER).count();
    let is_drawn = marks.picture_share > 0.0 || marks.shapes > 0;
    let is_mostly_drawn = marks.picture_share >= LARGE_PICTURE_SHARE || marks.shapes >= MANY_SHAPES;
    unknown * 5 > letters || (letters == 0 && is_drawn) || (letters < FEW_LETTERS && is_mostly_drawn)
}

/// Returns the scale at which a page is drawn, and its size in pixels. A very tall page is scaled by its width.
fn drawn_size(page: &Page) -> (f32, (u32, u32)) {
    let (width, height) = page.render_dimensions();
    let scale = (MAX_SIDE as f32 / width.max(height.min(width * 1.75))).min(MAX_HEIGHT / height);
    (scale, ((width * scale) as u32, (height * scale) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_off_is_damaged_and_not_empty() {
        let start = "%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n\
            2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n\
            3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>> endobj\n";
        assert_eq!(parse(start.into(), Path::new("")), Err(Unreadable::Damaged));
        let whole = format!("{start}trailer <</Root 1 0 R>>\n%%EOF\n");
        assert_eq!(parse(whole.into(), Path::new("")), Ok(Vec::new()));
    }
}
