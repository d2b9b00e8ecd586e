//! Exports recorded traffic for other people's tools. The caller must have masked the run's secrets.

mod cdx;
pub mod har;
pub mod wacz;

use anyhow::{Context, Result, ensure};

use crate::store::archive::MaskedArchive;
use crate::store::trace::{Episode, Run};

/// Returns the episodes of these tasks, or of all tasks, that have a whole archive.
fn recorded_episodes(run: &Run, only: &[String]) -> Result<Vec<Episode>> {
    let mut recorded = Vec::new();
    for episode in run.episodes(only)? {
        if run.has_whole_archive(&episode)? && run.archive_path(&episode.id()).exists() {
            recorded.push(episode);
        }
    }
    ensure!(
        !recorded.is_empty(),
        "{} has no recorded traffic to export; only a run that uses a browser, without --no-record, has any",
        run.folder.display()
    );
    Ok(recorded)
}

fn open_archive(run: &Run, episode: &Episode) -> Result<MaskedArchive> {
    let archive = run.archive(&episode.id());
    MaskedArchive::open(&archive, run.mask(&episode.id())?)
        .with_context(|| format!("cannot read {}", archive.path.display()))
}
