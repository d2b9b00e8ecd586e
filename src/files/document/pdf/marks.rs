//! Collects what is drawn on one page: its glyphs, its straight lines, and how much else there is.

use std::f64::consts::FRAC_PI_2;

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::BfString;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathSeg, Point, Rect, Shape};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};

use super::glyphs::Glyph;

/// A shape that is no thicker than this many points is a line.
pub const LINE_THICKNESS: f64 = 2.5;

/// A text that is drawn twice is at most a line long.
const MAX_REPEATED_GLYPHS: usize = 150;

#[derive(Default)]
pub struct PageMarks {
    pub glyphs: Vec<Glyph>,
    /// The boxes of the horizontal and vertical lines.
    pub lines: Vec<Rect>,
    /// The number of filled shapes that are not lines.
    pub shapes: usize,
    /// The area of the pictures, as a share of the page's.
    pub picture_share: f64,
    page_area: f64,
}

impl PageMarks {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let upright = page.initial_transform(true).to_kurbo();
        let mut context = Context::new(upright, area, cache, page.xref(), InterpreterSettings::default());
        let mut marks = Self { page_area: area.area(), ..Self::default() };
        interpret_page(page, &mut context, &mut marks);
        marks.turn_upright();
        marks
    }

    /// Turns the page so that most of its text runs to the right. A wide table is often printed on its side.
    fn turn_upright(&mut self) {
        let runs_right = |turn: Affine, glyph: &Glyph| (turn * glyph.em.to_point()).to_vec2().angle().abs() < 0.1;
        let along = |turn: &Affine| self.glyphs.iter().filter(|glyph| runs_right(*turn, glyph)).count();
        let turns = [1.0, 2.0, 3.0, 0.0].map(|quarters| Affine::rotate(quarters * FRAC_PI_2));
        let turn = turns.into_iter().max_by_key(along).unwrap_or_default();
        for Glyph { start, end, em, .. } in &mut self.glyphs {
            *start = turn * *start;
            *end = turn * *end;
            *em = (turn * em.to_point()).to_vec2();
        }
        for line in &mut self.lines {
            *line = turn.transform_rect_bbox(*line);
        }
    }

    /// Returns false if the box is not that of a line.
    fn add_line(&mut self, bounds: Rect) -> bool {
        let is_line = bounds.width().min(bounds.height()) <= LINE_THICKNESS;
        if is_line && bounds.width().max(bounds.height()) > LINE_THICKNESS {
            self.lines.push(bounds);
        }
        is_line
    }
}

impl Device<'_> for PageMarks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        /// Glyphs are measured in thousandths of their size.
        const EM: f64 = 1000.0;
        for glyph in run.glyphs() {
            let placed = props.transform * glyph.transform();
            let advance = match &**glyph {
                font::Glyph::Outline(outline) => outline.advance_width(),
                font::Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let text = match glyph.as_unicode() {
                Some(BfString::Char(character)) => character.to_string(),
                Some(BfString::String(ligature)) => ligature,
                None => char::REPLACEMENT_CHARACTER.to_string(),
            };
            let start = placed * Point::ZERO;
            let end = placed * Point::new(advance.map_or(EM, f64::from), 0.0);
            let glyph = Glyph { text, start, end, em: placed * Point::new(EM, 0.0) - start };
            if !self.glyphs.iter().rev().take(MAX_REPEATED_GLYPHS).any(|earlier| glyph.repeats(earlier)) {
                self.glyphs.push(glyph);
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'_>, mode: &DrawMode) {
        let path = props.transform * path;
        match mode {
            DrawMode::Invisible => {}
            DrawMode::Fill(_) => {
                for outline in path.subpaths() {
                    self.shapes += usize::from(!self.add_line(outline.bounding_box()));
                }
            }
            DrawMode::Stroke(_) | DrawMode::FillAndStroke(..) => {
                for segment in path.segments() {
                    let is_line = matches!(segment, PathSeg::Line(_)) && self.add_line(segment.bounding_box());
                    self.shapes += usize::from(!is_line);
                }
            }
        }
    }

    fn draw_image(&mut self, image: Image<'_, '_>, props: ImageDrawProps<'_>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.picture_share += props.transform.transform_rect_bbox(pixels).area() / self.page_area;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
