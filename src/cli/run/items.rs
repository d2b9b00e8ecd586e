//! What a run of items needs before its first one.

use anyhow::{Result, ensure};

use super::Args;
use crate::cli::suite::hub;
use crate::datasets::Suite;
use crate::datasets::items::published;
use crate::domain::settings::{ItemSettings, OWN};
use crate::domain::task::item::{ItemKind, Media};
use crate::files::video;
use crate::files::video::Frames;
use crate::run::job::Job;

pub fn settings(args: &Args, suite: &Suite) -> ItemSettings {
    let (kind, bbox) = (suite.item_kind(), suite.items.as_ref().and_then(|items| items.bbox));
    let frames = (kind == Some(ItemKind::Video)).then(|| args.frames.unwrap_or_default());
    ItemSettings { kind, bbox, frames, types_at_focus: suite.items.as_ref().is_some_and(|items| items.types_at_focus) }
}

/// Does nothing for other tasks.
pub async fn prepare(args: &Args, suite: &Suite, jobs: &[Job]) -> Result<()> {
    let Some(kind) = suite.item_kind() else { return Ok(()) };
    ensure!(
        args.fleet.temporal.is_none(),
        "items need no browser, so one machine keeps a model busy; use --jobs or --shard, and not --temporal"
    );
    ensure!(args.archive.archive.is_none(), "items open no pages; leave out --archive");
    ensure!(!args.model.name().starts_with(OWN), "an agent of your own needs a browser, which items do not have");
    let has_none = |job: &&Job| {
        job.task
            .brief
            .exhibit
            .iter()
            .any(|exhibit| matches!(&exhibit.media, Media::Video { keyframes, .. } if keyframes.is_empty()))
    };
    if let Some(job) = jobs.iter().find(has_none).filter(|_| args.frames == Some(Frames::Annotated)) {
        anyhow::bail!(
            "the video of {} has no keyframes; choose other --frames, or other videos with --category",
            job.task.id
        );
    }
    if kind == ItemKind::Video {
        video::require_ffmpeg().await?;
    }
    published::gather(suite, jobs.iter().map(|job| &*job.task), hub).await
}
