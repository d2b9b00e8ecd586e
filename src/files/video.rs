//! Extracts frames from a video, and makes a video from pictures, with ffmpeg. It knows no items and no models.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::limit;
use crate::text::printable;

/// Which frames of a video a model is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum FrameSelection {
    /// Ten, evenly spaced from the first to the last
    #[default]
    Even,
    /// The first ten of the record's keyframes
    Annotated,
    /// The first, and up to nine at which the picture changes most
    Change,
}

/// A model is shown this many frames, as in GUI-World's paper.
const MAX_FRAMES: usize = 10;
/// Frames are compared as grey squares with a side of this many pixels.
const THUMBNAIL_SIDE: usize = 64;
/// A smaller mean difference in grey levels is only the encoder's noise.
const MIN_CHANGE: f64 = 0.1;
const TIMEOUT: Duration = Duration::from_secs(600);
/// Only these formats are opened, because a playlist could make ffmpeg read other files, or the network.
const ALLOWED_FORMATS: &str = "mov,matroska,avi,gif";

pub async fn require_ffmpeg() -> Result<()> {
    let trial_flags = "-f lavfi -i color=size=16x16 -frames:v 1 -fps_mode passthrough -f null -";
    run(ffmpeg().args(trial_flags.split(' ')))
        .await
        .context("videos need ffmpeg 5.1 or later (on Debian: apt install ffmpeg)")
}

/// Writes the chosen frames to `folder`, each as `POSITION-NUMBER.jpg`. The number counts the video's own frames.
pub async fn extract(video: &Path, selection: FrameSelection, keyframes: &[usize], folder: &Path) -> Result<()> {
    let work = async {
        let numbers = choose(selection, &measure_changes(video).await?, keyframes);
        let conditions = Vec::from_iter(numbers.iter().map(|number| format!("eq(n\\,{number})")));
        let wanted = conditions.join("+");
        // The frames get new timestamps. At a variable frame rate two may share one, which the encoder refuses.
        let mut command = ffmpeg_with_input(video, &format!("select={wanted},setpts=N/TB"))?;
        run(command.args(["-enc_time_base", "1", "-q:v", "3", "%d.jpg"]).current_dir(folder)).await?;
        for (position, number) in numbers.iter().enumerate() {
            let written = folder.join(format!("{}.jpg", position + 1));
            std::fs::rename(written, folder.join(format!("{position}-{number}.jpg")))?;
        }
        Ok(())
    };
    tokio::time::timeout(TIMEOUT, work).await.context("ffmpeg took over ten minutes")?
}

/// Makes a video from `0.jpg`, `1.jpg` and so on in `folder`, which must all have one size. Each lasts a second.
pub async fn assemble(folder: &Path, video: &Path) -> Result<()> {
    let flags = "-framerate 1 -start_number 0 -i %d.jpg -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -q:v 3";
    run(ffmpeg().args(flags.split(' ')).arg(std::path::absolute(video)?).current_dir(folder)).await
}

/// Returns the numbers of the frames to show, in order. `changes` has one value for each frame, and is not empty.
fn choose(selection: FrameSelection, changes: &[f64], keyframes: &[usize]) -> Vec<usize> {
    let last = changes.len().saturating_sub(1);
    let candidates = match selection {
        FrameSelection::Even => Vec::from_iter((0..MAX_FRAMES).map(|nth| nth * last / (MAX_FRAMES - 1))),
        FrameSelection::Annotated => Vec::from_iter(keyframes.iter().map(|number| last.min(*number))),
        FrameSelection::Change => {
            let mut changed = Vec::from_iter((1..=last).filter(|number| changes[*number] >= MIN_CHANGE));
            changed.sort_by(|a, b| changes[*b].total_cmp(&changes[*a]));
            [vec![0], changed].concat()
        }
    };
    let min_gap = match selection {
        FrameSelection::Even | FrameSelection::Annotated => 1,
        // One scroll or fade changes many frames in a row. They must not crowd out every other change.
        FrameSelection::Change => (changes.len() / (3 * MAX_FRAMES)).max(1),
    };
    let mut chosen = Vec::<usize>::new();
    for number in candidates {
        if chosen.len() < MAX_FRAMES && chosen.iter().all(|other| other.abs_diff(number) >= min_gap) {
            chosen.push(number);
        }
    }
    chosen.sort_unstable();
    chosen
}

/// Measures how much each frame differs from the one before it. This also counts the frames, because the count that a
/// file states may be wrong.
async fn measure_changes(video: &Path) -> Result<Vec<f64>> {
    let mut command =
        ffmpeg_with_input(video, &format!("scale={THUMBNAIL_SIDE}:{THUMBNAIL_SIDE}:flags=area,format=gray"))?;
    let mut child = command.args(["-f", "rawvideo", "-"]).stdout(Stdio::piped()).spawn()?;
    let mut frames = child.stdout.take().context("ffmpeg has no output")?;
    let measured = async {
        let mut changes = Vec::new();
        let mut previous = vec![0_u8; THUMBNAIL_SIDE.pow(2)];
        let mut frame = vec![0_u8; THUMBNAIL_SIDE.pow(2)];
        while frames.read_exact(&mut frame).await.is_ok() {
            let sum: u32 = frame.iter().zip(&previous).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
            changes.push(f64::from(sum) / frame.len() as f64);
            std::mem::swap(&mut previous, &mut frame);
        }
        changes
    };
    let (changes, output) = tokio::join!(measured, child.wait_with_output());
    require_success(&output?)?;
    ensure!(!changes.is_empty(), "it has no frames");
    Ok(changes)
}

fn ffmpeg_with_input(video: &Path, filter: &str) -> Result<Command> {
    let mut command = ffmpeg();
    command
        .args(["-protocol_whitelist", "file", "-format_whitelist", ALLOWED_FORMATS])
        .args(["-max_pixels", &limit::MAX_PICTURE_PIXELS.to_string()])
        // Otherwise a change of the frame's size would restart the filter's count of frames.
        .args(["-reinit_filter", "0", "-i"])
        .arg(std::path::absolute(video)?);
    command.args(["-map", "0:v:0", "-vf", filter, "-fps_mode", "passthrough"]);
    Ok(command)
}

/// ffmpeg runs in its own process group, so that Ctrl-C is not mistaken for a damaged video.
fn ffmpeg() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-loglevel", "error"]).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

async fn run(command: &mut Command) -> Result<()> {
    require_success(&command.output().await?)
}

fn require_success(output: &Output) -> Result<()> {
    ensure!(output.status.success(), "ffmpeg said: {}", printable(&String::from_utf8_lossy(&output.stderr), 300));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_frames_match_numpy() {
        // np.unique(np.linspace(0, count - 1, 10, dtype=int))
        assert_eq!(choose(FrameSelection::Even, &[0.0; 250], &[]), [0, 27, 55, 83, 110, 138, 166, 193, 221, 249]);
        assert_eq!(choose(FrameSelection::Even, &[0.0; 4], &[]), [0, 1, 2, 3]);
        assert_eq!(choose(FrameSelection::Even, &[0.0], &[]), [0]);
    }

    #[test]
    fn annotated_frames_are_in_order_and_in_the_video() {
        assert_eq!(choose(FrameSelection::Annotated, &[0.0; 50], &[9, 3, 9, 70, 80]), [3, 9, 49]);
        assert_eq!(choose(FrameSelection::Annotated, &[0.0; 50], &Vec::from_iter(5..30)), Vec::from_iter(5..15));
    }

    #[test]
    fn a_long_scroll_does_not_crowd_out_a_small_change() {
        let mut changes = [0.01; 300];
        changes[100..125].fill(30.0);
        changes[200] = 0.5;
        assert_eq!(choose(FrameSelection::Change, &changes, &[]), [0, 100, 110, 120, 200]);
    }
}
