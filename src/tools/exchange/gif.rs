//! This module makes an animation of an episode. Each frame is a screenshot with its actions drawn on it, above a
//! caption.

use std::path::{Path, PathBuf};

use ab_glyph::{Font, FontRef, FontVec, ScaleFont, point};
use anyhow::{Context, Result, bail, ensure};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, Line, PrimitiveStyle};
use image::codecs::gif::{GifEncoder, Repeat};
use image::{Delay, DynamicImage, Frame, Rgb, RgbImage, imageops};

use super::file_io::write_file;
use crate::domain::action::{self, Action, Direction};
use crate::domain::observation::Observation;
use crate::files::canvas::Canvas;
use crate::store::trace::{ActionRecord, Episode, Run, Step};
use crate::text::printable;

const STEP_DELAY_MS: u32 = 1800;
const ENDING_DELAY_MS: u32 = 4000;

const MARK_COLOUR: Rgb888 = Rgb888::new(230, 20, 60);
const CAPTION_BACKGROUND: Rgb<u8> = Rgb([24, 28, 36]);
const INSTRUCTION_BRIGHTNESS: f32 = 175.0;
const CAPTION_BRIGHTNESS: f32 = 255.0;

// These sizes are in pixels.
const FONT_SIZE: f32 = 28.0;
const LINE_HEIGHT: u32 = 34;
const RING_DIAMETER: u32 = 44;
const SCROLL_ARROW_LENGTH: i32 = 120;
const ARROWHEAD_LENGTH: f64 = 22.0;

/// What one frame of an animation shows.
struct Slide<'a> {
    observation: &'a Observation,
    actions: &'a [ActionRecord],
    caption: String,
    delay_ms: u32,
}

/// Writes an animation of each chosen episode.
pub fn write(run: &Run, task_ids: &[String], out: &Path) -> Result<Vec<String>> {
    let episodes = episodes_to_animate(run, task_ids)?;
    let font = korean_font()?;
    for episode in &episodes {
        write_file(&out.join(format!("{}.gif", episode.id().name())), animation(run, episode, &font)?)?;
    }
    Ok(vec![format!("Episodes written: {}.", episodes.len())])
}

/// Writes an animation of the only chosen episode, and returns the file's path.
pub fn write_one(run: &Run, task_ids: &[String], out: &Path) -> Result<PathBuf> {
    let [episode] = &episodes_to_animate(run, task_ids)?[..] else {
        bail!("a GIF shows one episode; choose it with --only, or give a folder as --out")
    };
    let path = out.join("episode.gif");
    write_file(&path, animation(run, episode, &korean_font()?)?)?;
    Ok(path)
}

fn episodes_to_animate(run: &Run, task_ids: &[String]) -> Result<Vec<Episode>> {
    let mut episodes = run.episodes(task_ids)?;
    episodes.retain(|episode| {
        let had_browser = episode.browser.is_some() || run.manifest.imported.is_some();
        let has_observations = episode.totals.steps > 0 || episode.last.is_some();
        had_browser && has_observations
    });
    ensure!(!episodes.is_empty(), "the run has no such episode with screenshots");
    Ok(episodes)
}

/// Returns an installed font that has Hangul. It prefers a proportional sans-serif font of regular weight.
fn korean_font() -> Result<FontVec> {
    let mut fonts = fontdb::Database::new();
    fonts.load_system_fonts();
    let mut faces: Vec<_> = fonts.faces().collect();
    faces.sort_by_key(|face| {
        let is_sans_serif = ["Sans", "Gothic"].iter().any(|word| face.post_script_name.contains(word));
        (!is_sans_serif, face.monospaced, face.weight.0.abs_diff(400), face.post_script_name.clone())
    });
    let load_if_korean = |data: &[u8], index| {
        let has_hangul = FontRef::try_from_slice_and_index(data, index).is_ok_and(|font| font.glyph_id('한').0 != 0);
        if has_hangul { FontVec::try_from_vec_and_index(data.to_vec(), index).ok() } else { None }
    };
    let font = faces.iter().find_map(|face| fonts.with_face_data(face.id, load_if_korean)?);
    font.context("captions need a Korean font, and none is installed (on Debian: apt install fonts-noto-cjk)")
}

fn animation(run: &Run, episode: &Episode, font: &FontVec) -> Result<Vec<u8>> {
    let episode_id = episode.id();
    let steps = run.steps(&episode_id)?;
    let mut bytes = Vec::new();
    let mut encoder = GifEncoder::new_with_speed(&mut bytes, 20);
    encoder.set_repeat(Repeat::Infinite)?;
    // Every frame gets the size of the first screenshot, because an imported episode's screenshots may differ in size.
    let mut size = None;
    for slide in slides(episode, &steps) {
        let Some(screenshot) = &slide.observation.screenshot else { continue };
        let mut screen = Canvas::decode(&run.picture(&episode_id, &screenshot.name)?)?;
        for record in slide.actions {
            draw_action(&mut screen, record);
        }
        let (width, height) = *size.get_or_insert(screen.0.dimensions());
        let mut frame = RgbImage::from_pixel(width, height + 2 * LINE_HEIGHT + 8, CAPTION_BACKGROUND);
        imageops::replace(&mut frame, &*imageops::crop_imm(&screen.0, 0, 0, width, height), 0, 0);
        let baseline = height + LINE_HEIGHT - 4;
        draw_text(&mut frame, font, baseline, &episode.task.brief.instruction, INSTRUCTION_BRIGHTNESS);
        draw_text(&mut frame, font, baseline + LINE_HEIGHT, &slide.caption, CAPTION_BRIGHTNESS);
        let delay = Delay::from_numer_denom_ms(slide.delay_ms, 1);
        encoder.encode_frame(Frame::from_parts(DynamicImage::from(frame).into_rgba8(), 0, 0, delay))?;
    }
    drop(encoder);
    ensure!(size.is_some(), "{} has no screenshots", episode_id.name());
    Ok(bytes)
}

/// Returns a slide for each step, and one for the ending. The latter replaces a step that answers or gives up.
fn slides<'a>(episode: &'a Episode, steps: &'a [Step]) -> Vec<Slide<'a>> {
    let mut slides = Vec::new();
    for step in steps {
        let ends_episode = step.actions.last().is_some_and(|record| record.description().is_none());
        if !ends_episode {
            let caption = step_caption(step);
            slides.push(Slide {
                observation: &step.observation,
                actions: &step.actions,
                caption,
                delay_ms: STEP_DELAY_MS,
            });
        }
    }
    if let Some(observation) = episode.last.as_ref().or(steps.last().map(|step| &step.observation)) {
        let detail = episode.answer.as_deref().or(episode.outcome.detail()).unwrap_or_default();
        let caption = format!("{}: {detail}", episode.outcome.status().name());
        slides.push(Slide { observation, actions: &[], caption, delay_ms: ENDING_DELAY_MS });
    }
    slides
}

fn step_caption(step: &Step) -> String {
    let describe = |record: &ActionRecord| {
        let description = record.description()?;
        Some(if record.had_effect() { description } else { format!("{description} (failed)") })
    };
    let actions = step.actions.iter().filter_map(describe).collect::<Vec<_>>().join("; ");
    format!("Step {}: {}", step.index, if actions.is_empty() { "no action" } else { &actions })
}

/// Draws a ring where the pointer went, and an arrow for a drag or a scroll.
fn draw_action(screen: &mut Canvas, record: &ActionRecord) {
    let pixel = |at: action::Point| Point::new(at.x.clamp(0.0, 8192.0) as i32, at.y.clamp(0.0, 8192.0) as i32);
    let from = record.result.point.map_or(screen.bounding_box().center(), pixel);
    let to = match record.action {
        Action::Drag { to, .. } => pixel(to),
        Action::Scroll { direction: Direction::Up, .. } => from - Point::new(0, SCROLL_ARROW_LENGTH),
        Action::Scroll { direction: Direction::Down, .. } => from + Point::new(0, SCROLL_ARROW_LENGTH),
        Action::Scroll { direction: Direction::Left, .. } => from - Point::new(SCROLL_ARROW_LENGTH, 0),
        Action::Scroll { direction: Direction::Right, .. } => from + Point::new(SCROLL_ARROW_LENGTH, 0),
        _ => from,
    };
    // A wider white stroke goes under the mark, so that it is visible on a red page too.
    for style in [PrimitiveStyle::with_stroke(Rgb888::WHITE, 9), PrimitiveStyle::with_stroke(MARK_COLOUR, 5)] {
        if record.result.point.is_some() {
            let Ok(()) = Circle::with_center(from, RING_DIAMETER).into_styled(style).draw(screen);
        }
        if to != from {
            for line in arrow(from, to) {
                let Ok(()) = line.into_styled(style).draw(screen);
            }
        }
    }
}

/// Returns the shaft of an arrow, and the two sides of its head.
fn arrow(from: Point, to: Point) -> [Line; 3] {
    let backwards = f64::from(from.y - to.y).atan2(f64::from(from.x - to.x));
    let head_side = |angle: f64| {
        let offset = Point::new((ARROWHEAD_LENGTH * angle.cos()) as i32, (ARROWHEAD_LENGTH * angle.sin()) as i32);
        Line::new(to + offset, to)
    };
    [Line::new(from, to), head_side(backwards - 0.5), head_side(backwards + 0.5)]
}

/// Draws one line of text, which ends in an ellipsis if it does not fit.
fn draw_text(frame: &mut RgbImage, font: &FontVec, baseline: u32, text: &str, brightness: f32) {
    let font = font.as_scaled(FONT_SIZE);
    let mut left = FONT_SIZE / 2.0;
    for letter in printable(text, 400).chars() {
        let is_at_edge = left > frame.width() as f32 - 2.0 * FONT_SIZE;
        let mut glyph = font.scaled_glyph(if is_at_edge { '…' } else { letter });
        glyph.position = point(left, baseline as f32);
        left += font.h_advance(glyph.id);
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, coverage| {
                if let Some(pixel) = frame.get_pixel_mut_checked(corner.x as u32 + x, corner.y as u32 + y) {
                    let blend = |behind: u8| (f32::from(behind) * (1.0 - coverage) + brightness * coverage) as u8;
                    pixel.0 = pixel.0.map(blend);
                }
            });
        }
        if is_at_edge {
            break;
        }
    }
}
