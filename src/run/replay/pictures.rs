//! Where two screenshots differ, and a picture that shows it.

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

/// The side of a JPEG's blocks.
const CELL: u32 = 16;
/// In any channel.
const VISIBLE_CHANGE: u8 = 24;
/// Text that changes pushes its neighbours along.
const MARGIN: f64 = 16.0;
/// A JPEG's colours run this far into the next cell.
const BLEED: f64 = 2.0;
const HEADER: u32 = 32;
const GAP: u32 = 12;

pub struct Pair {
    then: RgbImage,
    now: RgbImage,
    /// Each one's corner.
    cells: Vec<((u32, u32), Cell)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Same,
    Different,
    Moving,
}

impl Pair {
    pub fn of(then: &[u8], now: &[u8], moving: &[Rect]) -> Result<Self> {
        let (then, now) = (Canvas::of(then)?.0, Canvas::of(now)?.0);
        let differs = |(x, y)| match (then.get_pixel_checked(x, y), now.get_pixel_checked(x, y)) {
            (Some(a), Some(b)) => (0..3).any(|channel| a[channel].abs_diff(b[channel]) > VISIBLE_CHANGE),
            (a, b) => a.is_some() != b.is_some(),
        };
        let judge = |(x, y): (u32, u32)| {
            let side = f64::from(CELL);
            let around = Rect {
                x: f64::from(x) - MARGIN,
                y: f64::from(y) - BLEED,
                width: side + 2.0 * MARGIN,
                height: side + 2.0 * BLEED,
            };
            match moving.iter().any(|mover| mover.shared_size(around) > 0.0) {
                true => Cell::Moving,
                false if pixels((x, y)).any(differs) => Cell::Different,
                false => Cell::Same,
            }
        };
        let steps = |length| (0..length).step_by(CELL as usize);
        let corners = steps(then.height()).flat_map(|y| steps(then.width()).map(move |x| (x, y)));
        let cells = corners.map(|corner| (corner, judge(corner))).collect();
        Ok(Self { then, now, cells })
    }

    pub fn share(&self, wanted: Cell) -> f64 {
        self.cells.iter().filter(|(_, cell)| *cell == wanted).count() as f64 / self.cells.len() as f64
    }

    pub fn side_by_side(self, step: usize) -> Result<Image> {
        let mut marked = self.now.clone();
        for (corner, cell) in &self.cells {
            let (tint, share) = match cell {
                Cell::Same => ([255, 255, 255], 70),
                Cell::Different => ([255, 0, 40], 45),
                Cell::Moving => ([60, 130, 255], 35),
            };
            for (x, y) in pixels(*corner) {
                if let Some(pixel) = marked.get_pixel_mut_checked(x, y) {
                    pixel.0 =
                        [0, 1, 2].map(|at| ((u32::from(pixel[at]) * (100 - share) + tint[at] * share) / 100) as u8);
                }
            }
        }
        let (width, height) = self.then.dimensions();
        let mut sheet = Canvas(RgbImage::from_pixel(3 * width + 2 * GAP, height + HEADER, Rgb([24, 28, 36])));
        let recorded = format!("Recorded, before step {step}");
        let panels = [
            (&self.then, recorded.as_str()),
            (&self.now, "Replayed"),
            (&marked, "Red differs. Blue moves by itself, and is not compared"),
        ];
        for ((picture, title), left) in panels.into_iter().zip((0..).step_by((width + GAP) as usize)) {
            imageops::replace(&mut sheet.0, picture, i64::from(left), HEADER.into());
            let Ok(_) = Text::new(title, Point::new(left + 8, 22), MonoTextStyle::new(&FONT_10X20, Rgb888::WHITE))
                .draw(&mut sheet);
        }
        sheet.into_jpeg("difference.jpg".to_owned())
    }
}

fn pixels((left, top): (u32, u32)) -> impl Iterator<Item = (u32, u32)> {
    (top..top + CELL).flat_map(move |y| (left..left + CELL).map(move |x| (x, y)))
}
