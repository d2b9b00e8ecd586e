//! Finds where two screenshots differ, and draws a picture that shows it. It does not know how much may differ.

use anyhow::Result;
use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::ascii::FONT_10X20;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::text::Text;
use image::{Rgb, RgbImage, imageops};

use crate::domain::observation::Rect;
use crate::files::canvas::Canvas;
use crate::files::image::Image;

/// Screenshots are compared in square cells of this size, which is that of a JPEG's blocks.
const CELL_SIDE: u32 = 16;
/// A pixel differs if any of its channels has changed by more than this.
const MAX_INVISIBLE_CHANGE: u8 = 24;
/// Cells this far to the side of a moving area are ignored too, because text that changes pushes its neighbours along.
const MOVING_MARGIN_X: f64 = 16.0;
/// Cells this far above or below a moving area are ignored too, because a JPEG's colours bleed into the next cell.
const MOVING_MARGIN_Y: f64 = 2.0;
const HEADER_HEIGHT: u32 = 32;
const PANEL_GAP: u32 = 12;

/// A recorded screenshot and its replayed counterpart, compared cell by cell.
pub struct ScreenshotDiff {
    recorded: RgbImage,
    replayed: RgbImage,
    cells: Vec<(Cell, CellState)>,
}

#[derive(Clone, Copy)]
struct Cell {
    left: u32,
    top: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CellState {
    Same,
    Different,
    /// The cell is in or near an area that moves by itself and differs, so it is not compared.
    Masked,
}

impl Cell {
    fn pixels(self) -> impl Iterator<Item = (u32, u32)> {
        let Self { left, top } = self;
        (top..top + CELL_SIDE).flat_map(move |y| (left..left + CELL_SIDE).map(move |x| (x, y)))
    }

    fn is_near(self, area: Rect) -> bool {
        let with_margins = Rect {
            x: f64::from(self.left) - MOVING_MARGIN_X,
            y: f64::from(self.top) - MOVING_MARGIN_Y,
            width: f64::from(CELL_SIDE) + 2.0 * MOVING_MARGIN_X,
            height: f64::from(CELL_SIDE) + 2.0 * MOVING_MARGIN_Y,
        };
        area.overlap_area(with_margins) > 0.0
    }
}

impl ScreenshotDiff {
    pub fn new(recorded: &[u8], replayed: &[u8]) -> Result<Self> {
        // Most screenshots of a faithful replay are the same bytes, so their pixels need no comparison.
        let is_identical = recorded == replayed;
        let recorded = Canvas::decode(recorded)?.0;
        let replayed = if is_identical { recorded.clone() } else { Canvas::decode(replayed)?.0 };
        let differs = |(x, y)| match (recorded.get_pixel_checked(x, y), replayed.get_pixel_checked(x, y)) {
            (Some(a), Some(b)) => (0..3).any(|channel| a[channel].abs_diff(b[channel]) > MAX_INVISIBLE_CHANGE),
            (a, b) => a.is_some() != b.is_some(),
        };
        let mut cells = Vec::new();
        for top in (0..recorded.height()).step_by(CELL_SIDE as usize) {
            for left in (0..recorded.width()).step_by(CELL_SIDE as usize) {
                let cell = Cell { left, top };
                let state =
                    if !is_identical && cell.pixels().any(differs) { CellState::Different } else { CellState::Same };
                cells.push((cell, state));
            }
        }
        Ok(Self { recorded, replayed, cells })
    }

    pub fn differs_near(&self, area: Rect) -> bool {
        self.cells.iter().any(|(cell, state)| *state == CellState::Different && cell.is_near(area))
    }

    pub fn mask(&mut self, area: Rect) {
        for (_, state) in self.cells.iter_mut().filter(|(cell, _)| cell.is_near(area)) {
            *state = CellState::Masked;
        }
    }

    /// Returns the share of the cells, from 0 to 1, that are in this state.
    pub fn share(&self, wanted: CellState) -> f64 {
        self.cells.iter().filter(|(_, state)| *state == wanted).count() as f64 / self.cells.len() as f64
    }

    /// Draws three panels: the recorded screenshot, the replayed one, and the replayed one with its cells tinted.
    pub fn side_by_side(self, step: usize) -> Result<Image> {
        let (width, height) = self.recorded.dimensions();
        let background = Rgb([24, 28, 36]);
        let mut sheet = Canvas(RgbImage::from_pixel(3 * width + 2 * PANEL_GAP, height + HEADER_HEIGHT, background));
        let recorded_title = format!("Recorded, before step {step}");
        let panels = [
            (&self.recorded, recorded_title.as_str()),
            (&self.replayed, "Replayed"),
            (&self.tinted(), "Red differs. Blue moves by itself, and is not compared"),
        ];
        let style = MonoTextStyle::new(&FONT_10X20, Rgb888::WHITE);
        for ((picture, title), left) in panels.into_iter().zip((0..).step_by((width + PANEL_GAP) as usize)) {
            imageops::replace(&mut sheet.0, picture, i64::from(left), HEADER_HEIGHT.into());
            let Ok(_) = Text::new(title, Point::new(left + 8, 22), style).draw(&mut sheet);
        }
        sheet.into_jpeg("difference.jpg".to_owned())
    }

    fn tinted(&self) -> RgbImage {
        let mut tinted = self.replayed.clone();
        for (cell, state) in &self.cells {
            let (tint, percent) = match state {
                CellState::Same => ([255, 255, 255], 70),
                CellState::Different => ([255, 0, 40], 45),
                CellState::Masked => ([60, 130, 255], 35),
            };
            for (x, y) in cell.pixels() {
                let Some(pixel) = tinted.get_pixel_mut_checked(x, y) else { continue };
                for (channel, tint) in pixel.0.iter_mut().zip(tint) {
                    *channel = ((u32::from(*channel) * (100 - percent) + tint * percent) / 100) as u8;
                }
            }
        }
        tinted
    }
}
