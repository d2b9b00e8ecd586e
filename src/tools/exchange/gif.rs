//! An episode as an animation: each screen with its action drawn on it, over a caption.

use std::path::{Path, PathBuf};

use ab_glyph::{Font, FontVec, ScaleFont, point};
use anyhow::{Context, Result, bail, ensure};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, Line, PrimitiveStyle};
use image::codecs::gif::{GifEncoder, Repeat};
use image::{Delay, DynamicImage, Frame, Rgb, RgbImage, imageops};

use super::put;
use crate::domain::action::{self, Action, Direction};
use crate::files::canvas::Canvas;
use crate::store::trace::{ActionRecord, Episode, Run, Step};
use crate::text::printable;

const MARK: Rgb888 = Rgb888::new(230, 20, 60);
const LINE_HEIGHT: u32 = 34;
const STEP_MS: u32 = 1800;
const END_MS: u32 = 4000;

pub fn write(run: &Run, only: &[String], out: &Path) -> Result<Vec<String>> {
    let (episodes, font) = (chosen(run, only)?, korean_font()?);
    for episode in &episodes {
        put(&out.join(format!("{}.gif", episode.id().name())), animation(run, episode, &font)?)?;
    }
    Ok(vec![format!("Episodes written: {}.", episodes.len())])
}

/// Gives the file.
pub fn write_one(run: &Run, only: &[String], out: &Path) -> Result<PathBuf> {
    let [episode] = &chosen(run, only)?[..] else {
        bail!("a GIF shows one episode; choose it with --only, or give a folder as --out")
    };
    let path = out.join("episode.gif");
    put(&path, animation(run, episode, &korean_font()?)?).map(|()| path)
}

fn chosen(run: &Run, only: &[String]) -> Result<Vec<Episode>> {
    let mut episodes = run.episodes(only)?;
    episodes.retain(|episode| {
        (episode.browser.is_some() || run.manifest.imported.is_some())
            && (episode.totals.steps > 0 || episode.last.is_some())
    });
    ensure!(!episodes.is_empty(), "the run has no such episode with screenshots");
    Ok(episodes)
}

fn korean_font() -> Result<FontVec> {
    let mut fonts = fontdb::Database::new();
    fonts.load_system_fonts();
    let mut faces = Vec::from_iter(fonts.faces());
    faces.sort_by_key(|face| {
        let is_plain = ["Sans", "Gothic"].iter().any(|word| face.post_script_name.contains(word));
        (!is_plain, face.monospaced, face.weight.0.abs_diff(400), face.post_script_name.clone())
    });
    let with_hangul = |data: &[u8], index| {
        ab_glyph::FontRef::try_from_slice_and_index(data, index).ok().filter(|font| font.glyph_id('한').0 != 0)?;
        FontVec::try_from_vec_and_index(data.to_vec(), index).ok()
    };
    let found = faces.iter().find_map(|face| fonts.with_face_data(face.id, with_hangul)?);
    found.context("captions need a Korean font, and none is installed (on Debian: apt install fonts-noto-cjk)")
}

fn animation(run: &Run, episode: &Episode, font: &FontVec) -> Result<Vec<u8>> {
    let (episode_id, mut bytes) = (episode.id(), Vec::new());
    let steps = run.steps(&episode_id)?;
    let ending = format!(
        "{}: {}",
        episode.outcome.status().name(),
        episode.answer.as_deref().or(episode.outcome.detail()).unwrap_or_default()
    );
    let last = episode.last.as_ref().or(steps.last().map(|step| &step.observation));
    let is_ending = |step: &&Step| step.actions.last().is_some_and(|deed| deed.account().is_none());
    let moves = steps
        .iter()
        .filter(|step| !is_ending(step))
        .map(|step| (&step.observation, &step.actions[..], caption(step), STEP_MS));
    let (mut encoder, mut size) = (GifEncoder::new_with_speed(&mut bytes, 20), None);
    encoder.set_repeat(Repeat::Infinite)?;
    for (seen, deeds, caption, milliseconds) in moves.chain(last.map(|last| (last, &[][..], ending, END_MS))) {
        let Some(screenshot) = &seen.screenshot else { continue };
        let mut screen = Canvas::of(&run.picture(&episode_id, &screenshot.name)?)?;
        deeds.iter().for_each(|deed| mark(&mut screen, deed));
        // An imported episode's screenshots need not be of one size.
        let (width, height) = *size.get_or_insert(screen.0.dimensions());
        let mut frame = RgbImage::from_pixel(width, height + 2 * LINE_HEIGHT + 8, Rgb([24, 28, 36]));
        imageops::replace(&mut frame, &*imageops::crop_imm(&screen.0, 0, 0, width, height), 0, 0);
        print(&mut frame, font, height + LINE_HEIGHT - 4, &episode.task.brief.instruction, 175.0);
        print(&mut frame, font, height + 2 * LINE_HEIGHT - 4, &caption, 255.0);
        let delay = Delay::from_numer_denom_ms(milliseconds, 1);
        encoder.encode_frame(Frame::from_parts(DynamicImage::from(frame).into_rgba8(), 0, 0, delay))?;
    }
    drop(encoder);
    ensure!(size.is_some(), "{} has no screenshots", episode_id.name());
    Ok(bytes)
}

fn caption(step: &Step) -> String {
    let told =
        step.actions.iter().filter_map(|deed| Some(deed.account()? + if deed.had_effect() { "" } else { " (failed)" }));
    let told = Some(Vec::from_iter(told).join("; ")).filter(|told| !told.is_empty());
    format!("Step {}: {}", step.index, told.as_deref().unwrap_or("no action"))
}

/// A ring where the pointer went, and an arrow for a drag or a scroll.
fn mark(screen: &mut Canvas, deed: &ActionRecord) {
    let pixel = |at: action::Point| Point::new(at.x.clamp(0.0, 8192.0) as i32, at.y.clamp(0.0, 8192.0) as i32);
    let from = deed.result.point.map_or(screen.bounding_box().center(), pixel);
    let to = match deed.action {
        Action::Drag { to, .. } => pixel(to),
        Action::Scroll { direction: Direction::Up, .. } => from - Point::new(0, 120),
        Action::Scroll { direction: Direction::Down, .. } => from + Point::new(0, 120),
        Action::Scroll { direction: Direction::Left, .. } => from - Point::new(120, 0),
        Action::Scroll { direction: Direction::Right, .. } => from + Point::new(120, 0),
        _ => from,
    };
    let heading = f64::from(from.y - to.y).atan2(f64::from(from.x - to.x));
    let barbs = [-0.5, 0.5]
        .map(|turn| to + Point::new((22.0 * (heading + turn).cos()) as i32, (22.0 * (heading + turn).sin()) as i32));
    // White beneath, so that it shows on a red page too.
    for style in [PrimitiveStyle::with_stroke(Rgb888::WHITE, 9), PrimitiveStyle::with_stroke(MARK, 5)] {
        if deed.result.point.is_some() {
            let Ok(()) = Circle::with_center(from, 44).into_styled(style).draw(screen);
        }
        for end in [from, barbs[0], barbs[1]].into_iter().filter(|_| to != from) {
            let Ok(()) = Line::new(end, to).into_styled(style).draw(screen);
        }
    }
}

/// One line, which ends in an ellipsis if it does not fit.
fn print(frame: &mut RgbImage, font: &FontVec, baseline: u32, text: &str, brightness: f32) {
    let (font, mut left) = (font.as_scaled(28.0), 14.0);
    for letter in printable(text, 400).chars() {
        let is_last = left > frame.width() as f32 - 56.0;
        let mut glyph = font.scaled_glyph(if is_last { '…' } else { letter });
        glyph.position = point(left, baseline as f32);
        left += font.h_advance(glyph.id);
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                if let Some(pixel) = frame.get_pixel_mut_checked(corner.x as u32 + x, corner.y as u32 + y) {
                    pixel.0 = pixel.0.map(|behind| (f32::from(behind) * (1.0 - cover) + brightness * cover) as u8);
                }
            });
        }
        if is_last {
            break;
        }
    }
}
