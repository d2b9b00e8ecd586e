//! This module writes episodes in GUI-World's format: a video of each, and a record of its keyframes. It writes no
//! questions about the videos.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::file_io::write_file;
use super::notes;
use crate::domain::action::Action;
use crate::files::canvas::Canvas;
use crate::files::draft::Draft;
use crate::files::video;
use crate::store::trace::{ActionRecord, Episode, Run};

pub async fn write(run: &Run, out: &Path) -> Result<Vec<String>> {
    video::require_ffmpeg().await?;
    fs::create_dir_all(out.join("website"))?;
    let mut records = Vec::new();
    for episode in run.episodes(&[])?.iter().filter(|episode| episode.task.gold().is_none()) {
        let frames_folder = Draft::folder_in(out)?;
        let keyframes = write_frames(run, episode, frames_folder.path())?;
        if keyframes.is_empty() {
            continue;
        }
        let name = episode.id().name();
        let video_path = format!("website/{name}.mp4");
        video::assemble(frames_folder.path(), &out.join(&video_path)).await?;
        let brief = &episode.task.brief;
        let record = json!({
            "id": name,
            "system": "Web",
            "app": brief.site().map(|site| site.name).as_slice(),
            "multi": false,
            "region": "Partial",
            "goal": brief.instruction,
            "video_path": video_path,
            "keyframes": keyframes,
        });
        records.push(format!("{record}\n"));
    }
    ensure!(!records.is_empty(), "the run has no episode with a browser's screenshots");
    write_file(&out.join("website.jsonl"), records.concat())?;
    Ok(vec![format!("{} The records have no questions.", notes::episodes_written(records.len(), run))])
}

/// Writes the episode's screenshots to `folder` as numbered JPEG files, and returns a keyframe for each.
fn write_frames(run: &Run, episode: &Episode, folder: &Path) -> Result<Vec<Value>> {
    let episode_id = episode.id();
    let steps = run.steps(&episode_id)?;
    let mut screens: Vec<_> = steps.iter().map(|step| (&step.observation, step.actions.as_slice())).collect();
    if let Some(last) = &episode.last {
        screens.push((last, &[]));
    }
    let mut keyframes = Vec::new();
    for (observation, actions) in screens {
        let Some(screenshot) = &observation.screenshot else { continue };
        let frame = keyframes.len();
        let jpeg = Canvas::decode(&run.picture(&episode_id, &screenshot.name)?)?.into_jpeg(format!("{frame}.jpg"))?;
        write_file(&folder.join(&jpeg.name), &jpeg.data)?;
        keyframes.push(keyframe(frame, actions));
    }
    Ok(keyframes)
}

fn keyframe(frame: usize, actions: &[ActionRecord]) -> Value {
    let mouse = actions.iter().find_map(|record| match record.action {
        Action::Click { .. } | Action::Select { .. } | Action::Type { target: Some(_), .. } => Some("click"),
        Action::Upload { target: Some(_), .. } => Some("click"),
        Action::Hover { .. } => Some("hover"),
        Action::Scroll { .. } => Some("scroll"),
        Action::Drag { .. } => Some("drag"),
        _ => None,
    });
    let keyboard_use = actions.iter().find_map(|record| match &record.action {
        Action::Type { text, .. } => Some(("input", text.as_str())),
        Action::Press { keys } => Some(("hotkey", keys.as_str())),
        _ => None,
    });
    let (keyboard, typed) = keyboard_use.unwrap_or(("none", ""));
    let descriptions: Vec<String> = actions.iter().filter_map(ActionRecord::description).collect();
    json!({
        "frame": frame,
        "sub_goal": descriptions.join("; "),
        "mouse": mouse.unwrap_or("none"),
        "keyboard": keyboard,
        "keyboardOperation": typed,
    })
}
