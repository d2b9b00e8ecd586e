//! Takes frames out of a video, and makes a video of pictures, with ffmpeg.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::text::printable;

/// Which frames of a video a model is shown.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "snake_case")]
pub enum Frames {
    /// Ten, evenly spaced from the first to the last
    #[default]
    Even,
    /// The first ten of the record's keyframes
    Annotated,
    /// The first, and up to nine at which the picture changes most
    Change,
}

/// As in GUI-World's paper.
const FRAMES: usize = 10;
/// The side of the grey squares by which frames are compared.
const THUMBNAIL: usize = 64;
/// The mean difference in grey levels below which it is the encoder's noise.
const LEAST_CHANGE: f64 = 0.1;
const PATIENCE: Duration = Duration::from_secs(600);
/// A playlist could make ffmpeg read other files, or the network.
const CONTAINERS: &str = "mov,matroska,avi,gif";

pub async fn require_ffmpeg() -> Result<()> {
    let tried = "-f lavfi -i color=size=16x16 -frames:v 1 -fps_mode passthrough -f null -";
    finish(ffmpeg().args(tried.split(' ')))
        .await
        .context("videos need ffmpeg 5.1 or later (on Debian: apt install ffmpeg)")
}

/// Writes the chosen frames to `folder`, each named after its place and its number.
pub async fn extract(video: &Path, way: Frames, keyframes: &[usize], folder: &Path) -> Result<()> {
    let work = async {
        let numbers = choose(way, &changes(video).await?, keyframes);
        let wanted = Vec::from_iter(numbers.iter().map(|number| format!("eq(n\\,{number})"))).join("+");
        // New times, since two frames of a varying rate may share one, which the encoder refuses.
        let mut command = reading(video, &format!("select={wanted},setpts=N/TB"))?;
        finish(command.args(["-enc_time_base", "1", "-q:v", "3", "%d.jpg"]).current_dir(folder)).await?;
        for (place, number) in numbers.iter().enumerate() {
            std::fs::rename(folder.join(format!("{}.jpg", place + 1)), folder.join(format!("{place}-{number}.jpg")))?;
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, work).await.context("ffmpeg took over ten minutes")?
}

/// `folder` has `0.jpg`, `1.jpg` and so on, of one size. Each becomes one frame, and lasts a second.
pub async fn assemble(folder: &Path, video: &Path) -> Result<()> {
    let flags = "-framerate 1 -start_number 0 -i %d.jpg -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -q:v 3";
    finish(ffmpeg().args(flags.split(' ')).arg(std::path::absolute(video)?).current_dir(folder)).await
}

/// `changes` has one for each frame, of which there is at least one.
fn choose(way: Frames, changes: &[f64], keyframes: &[usize]) -> Vec<usize> {
    let last = changes.len().saturating_sub(1);
    let (candidates, apart) = match way {
        Frames::Even => (Vec::from_iter((0..FRAMES).map(|nth| nth * last / (FRAMES - 1))), 1),
        Frames::Annotated => (Vec::from_iter(keyframes.iter().map(|number| last.min(*number))), 1),
        Frames::Change => {
            let mut changed = Vec::from_iter((1..=last).filter(|number| changes[*number] >= LEAST_CHANGE));
            changed.sort_by(|a, b| changes[*b].total_cmp(&changes[*a]));
            // One scroll or fade changes many frames in a row, and must not take every place.
            ([vec![0], changed].concat(), (changes.len() / (3 * FRAMES)).max(1))
        }
    };
    let mut chosen = Vec::<usize>::new();
    for number in candidates {
        if chosen.len() < FRAMES && chosen.iter().all(|other| other.abs_diff(number) >= apart) {
            chosen.push(number);
        }
    }
    chosen.sort_unstable();
    chosen
}

/// How much each frame differs from the one before it. A container's own count of frames may be wrong.
async fn changes(video: &Path) -> Result<Vec<f64>> {
    let mut command = reading(video, &format!("scale={THUMBNAIL}:{THUMBNAIL}:flags=area,format=gray"))?;
    let mut child = command.args(["-f", "rawvideo", "-"]).stdout(Stdio::piped()).spawn()?;
    let mut frames = child.stdout.take().context("ffmpeg has no output")?;
    let measured = async {
        let (mut changes, mut before, mut frame) =
            (Vec::new(), vec![0; THUMBNAIL.pow(2)], vec![0_u8; THUMBNAIL.pow(2)]);
        while frames.read_exact(&mut frame).await.is_ok() {
            let sum: u32 = frame.iter().zip(&before).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
            changes.push(f64::from(sum) / frame.len() as f64);
            std::mem::swap(&mut before, &mut frame);
        }
        changes
    };
    let (changes, ended) = tokio::join!(measured, child.wait_with_output());
    succeeded(&ended?)?;
    ensure!(!changes.is_empty(), "it has no frames");
    Ok(changes)
}

fn reading(video: &Path, filter: &str) -> Result<Command> {
    let mut command = ffmpeg();
    command
        .args(["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS])
        // Otherwise a change of the frame's size would restart the filter's count of frames.
        .args(["-reinit_filter", "0", "-i"])
        .arg(std::path::absolute(video)?);
    command.args(["-map", "0:v:0", "-vf", filter, "-fps_mode", "passthrough"]);
    Ok(command)
}

/// In a group of its own, so that Ctrl-C is not taken for a damaged video.
fn ffmpeg() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-loglevel", "error"]).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

async fn finish(command: &mut Command) -> Result<()> {
    succeeded(&command.output().await?)
}

fn succeeded(ended: &std::process::Output) -> Result<()> {
    ensure!(ended.status.success(), "ffmpeg said: {}", printable(&String::from_utf8_lossy(&ended.stderr), 300));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_frames_are_numpys() {
        // np.unique(np.linspace(0, count - 1, 10, dtype=int))
        assert_eq!(choose(Frames::Even, &[0.0; 250], &[]), [0, 27, 55, 83, 110, 138, 166, 193, 221, 249]);
        assert_eq!(choose(Frames::Even, &[0.0; 4], &[]), [0, 1, 2, 3]);
        assert_eq!(choose(Frames::Even, &[0.0], &[]), [0]);
    }

    #[test]
    fn annotated_frames_are_in_order_and_in_the_video() {
        assert_eq!(choose(Frames::Annotated, &[0.0; 50], &[9, 3, 9, 70, 80]), [3, 9, 49]);
        assert_eq!(choose(Frames::Annotated, &[0.0; 50], &Vec::from_iter(5..30)), Vec::from_iter(5..15));
    }

    #[test]
    fn a_long_scroll_does_not_crowd_out_a_small_change() {
        let mut changes = [0.01; 300];
        changes[100..125].fill(30.0);
        changes[200] = 0.5;
        assert_eq!(choose(Frames::Change, &changes, &[]), [0, 100, 110, 120, 200]);
    }
}
