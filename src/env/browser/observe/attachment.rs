//! Extracts the text of a PDF or a plain text file that a page showed or downloaded. It must not know the browser.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::BfString;
use hayro_interpret::hayro_syntax::Pdf;
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, interpret_page,
};

use crate::text;

const MAX_CHARS: usize = 1_000_000;
const READ_TIMEOUT: Duration = Duration::from_secs(20);
const PLAIN_TEXT_EXTENSIONS: [&str; 5] = ["txt", "csv", "tsv", "json", "md"];

/// Returns the text, or the reason why there is none, in words for the agent. `name` is the site's name for the file.
pub async fn read(path: PathBuf, name: &str) -> Result<String, &'static str> {
    let extension = Path::new(name).extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let is_plain = extension.is_some_and(|extension| PLAIN_TEXT_EXTENSIONS.contains(&extension.as_str()));
    let reading = tokio::task::spawn_blocking(move || {
        let bytes = std::fs::read(path).or(Err("the file is not on this machine"))?;
        if bytes.windows(5).take(1024).any(|start| start == b"%PDF-") {
            pdf_text(bytes)
        } else if is_plain {
            Ok(text::truncate(&text::decode(&bytes), MAX_CHARS))
        } else {
            Err("only PDF and plain text files can be read")
        }
    });
    match tokio::time::timeout(READ_TIMEOUT, reading).await {
        Ok(Ok(read)) => read.map(|text| text::nfc(&text)),
        _ => Err("it is damaged or too large"),
    }
}

fn pdf_text(bytes: Vec<u8>) -> Result<String, &'static str> {
    let pdf = Pdf::new(bytes).or(Err("the PDF is damaged or locked"))?;
    let cache = InterpreterCache::new();
    let mut pages = Vec::new();
    let mut length = 0;
    for (page, number) in pdf.pages().iter().zip(1..) {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut collector = TextCollector::default();
        interpret_page(
            page,
            &mut Context::new(Affine::IDENTITY, area, &cache, pdf.xref(), InterpreterSettings::default()),
            &mut collector,
        );
        if collector.text.contains(char::is_alphanumeric) {
            pages.push(format!("[page {number}]\n{}", collector.text.trim()));
        }
        length += collector.text.chars().count();
        if length > MAX_CHARS {
            pages.push("[the rest is left out]".to_owned());
            break;
        }
    }
    if pages.is_empty() { Err("the PDF holds pictures and no text") } else { Ok(pages.join("\n\n")) }
}

/// Gathers glyphs in the order in which they are drawn, and reads spaces and line ends from their positions.
#[derive(Default)]
struct TextCollector {
    text: String,
    /// Where the last glyph began and ended.
    last_glyph: Option<(Point, Point)>,
}

impl Device<'_> for TextCollector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        /// Glyphs are measured in thousandths of their size.
        const EM: f64 = 1000.0;
        for glyph in run.glyphs() {
            let placed = props.transform * glyph.transform();
            let advance = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let start = placed * Point::ZERO;
            let end = placed * Point::new(advance.map_or(EM, f64::from), 0.0);
            let em_vector: Vec2 = placed * Point::new(EM, 0.0) - start;
            if let Some((last_start, last_end)) = self.last_glyph.replace((start, end)) {
                let in_ems = |length: f64| length / em_vector.hypot2();
                // Bold is often faked by drawing a glyph twice.
                if in_ems((start - last_start).hypot2()) < 0.005 {
                    continue;
                }
                // A step across the line of text starts a new line, and a gap along it is a space.
                if in_ems((start - last_end).cross(em_vector)).abs() > 0.6 {
                    self.text.push('\n');
                } else if in_ems((start - last_end).dot(em_vector)).abs() > 0.2 {
                    self.text.push(' ');
                }
            }
            match glyph.as_unicode() {
                Some(BfString::Char(character)) => self.text.push(character),
                Some(BfString::String(ligature)) => self.text.push_str(&ligature),
                None => self.text.push(char::REPLACEMENT_CHARACTER),
            }
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
