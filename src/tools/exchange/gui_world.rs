//! Writes episodes as GUI-World has its recordings: a video each, and a record of its keyframes.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::put;
use crate::domain::action::Action;
use crate::files::canvas::Canvas;
use crate::files::video;
use crate::store::trace::{ActionRecord, Run};

pub async fn write(run: &Run, out: &Path) -> Result<Vec<String>> {
    video::require_ffmpeg().await?;
    std::fs::create_dir_all(out.join("website"))?;
    let mut records = Vec::new();
    for episode in run.episodes(&[])?.iter().filter(|episode| episode.task.gold().is_none()) {
        let (episode_id, steps, scratch) = (episode.id(), run.steps(&episode.id())?, tempfile::tempdir_in(out)?);
        let screens = steps.iter().map(|step| (&step.observation, &step.actions[..]));
        let screens = screens.chain(episode.last.iter().map(|last| (last, &[][..])));
        let mut keyframes = Vec::new();
        for (image, deeds) in screens.filter_map(|(seen, deeds)| Some((seen.screenshot.as_ref()?, deeds))) {
            let jpeg =
                Canvas::of(&run.picture(&episode_id, &image.name)?)?.into_jpeg(format!("{}.jpg", keyframes.len()))?;
            put(&scratch.path().join(&jpeg.name), &jpeg.data)?;
            keyframes.push(keyframe(keyframes.len(), deeds));
        }
        if keyframes.is_empty() {
            continue;
        }
        let (path, brief) = (format!("website/{}.mp4", episode_id.name()), &episode.task.brief);
        video::assemble(scratch.path(), &out.join(&path)).await?;
        let app = Vec::from_iter(brief.site().map(|site| site.name));
        let record = json!({
            "id": episode_id.name(), "system": "Web", "app": app, "multi": false, "region": "Partial",
            "goal": brief.instruction, "video_path": path, "keyframes": keyframes,
        });
        records.push(format!("{record}\n"));
    }
    ensure!(!records.is_empty(), "the run has no episode with a browser's screenshots");
    put(&out.join("website.jsonl"), records.concat())?;
    Ok(vec![format!(
        "Episodes written: {} of {}. The records have no questions.",
        records.len(),
        run.manifest.planned.len()
    )])
}

fn keyframe(frame: usize, deeds: &[ActionRecord]) -> Value {
    let mouse = deeds.iter().find_map(|deed| match deed.action {
        Action::Click { .. } | Action::Select { .. } | Action::Type { target: Some(_), .. } => Some("click"),
        Action::Hover { .. } => Some("hover"),
        Action::Scroll { .. } => Some("scroll"),
        Action::Drag { .. } => Some("drag"),
        _ => None,
    });
    let keys = deeds.iter().find_map(|deed| match &deed.action {
        Action::Type { text, .. } => Some(("input", text.as_str())),
        Action::Press { keys } => Some(("hotkey", keys.as_str())),
        _ => None,
    });
    let (keyboard, typed) = keys.unwrap_or(("none", ""));
    let sub_goal = Vec::from_iter(deeds.iter().filter_map(ActionRecord::account)).join("; ");
    json!({"frame": frame, "sub_goal": sub_goal, "mouse": mouse.unwrap_or("none"), "keyboard": keyboard, "keyboardOperation": typed})
}
