//! Replays as many of a bundle's episodes as can be replayed, and says why the others cannot be.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};

use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::session::Session;
use crate::run::spec::{PageSource, RunSpec};
use crate::run::wiring::Overrides;
use crate::store::trace::{Episode, Run, Status};

pub struct Replay {
    /// This is `None` if nothing was replayed.
    pub run: Option<Run>,
    /// Why the replay could not start, or stopped early.
    pub failure: Option<String>,
}

pub async fn play(bundle: &Run, out: &Path, jobs: usize, host: &Host) -> Result<Replay> {
    // An earlier replay in the folder would be resumed, and says nothing about the files as they are now.
    let is_new = std::fs::read_dir(out).map_or(true, |mut entries| entries.next().is_none());
    if !is_new {
        return Err(bad_input(anyhow!("{} is not empty; choose a new --out", out.display())));
    }
    let episodes = bundle.episodes(&[])?;
    let mut tasks = BTreeSet::from_iter(
        episodes.iter().filter(|episode| obstacle(bundle, episode).is_none()).map(|episode| &episode.task.id),
    );
    // A replay takes all the repeats of a task, and refuses to start if one of them has no archive.
    for episode in episodes
        .iter()
        .filter(|episode| episode.outcome.status() != Status::Error && obstacle(bundle, episode).is_some())
    {
        tasks.remove(&episode.task.id);
    }
    if tasks.is_empty() || !has_steps_to_replay(bundle) {
        return Ok(Replay { run: None, failure: None });
    }
    let mut spec = RunSpec::default();
    spec.shared.pages = PageSource::Replay { run: bundle.folder.clone(), live: false };
    spec.shared.tasks.only = tasks.into_iter().cloned().collect();
    spec.shared.no_record = true;
    spec.execution.out = Some(out.to_owned());
    spec.execution.jobs = Some(jobs);
    let (run, played) = match Session::open(&spec, host, &Overrides::default()).await {
        Ok(session) => (Some(session.contexts[0].run().clone()), session.play().await),
        Err(error) => (None, Err(error)),
    };
    let first_line = |error: anyhow::Error| format!("{error:#}").lines().next().unwrap_or_default().to_owned();
    Ok(Replay { run, failure: played.err().map(first_line) })
}

/// An offline item opens no page, and its reply is scored without a replay.
pub fn has_steps_to_replay(bundle: &Run) -> bool {
    bundle.manifest.settings.items.kind.is_none()
}

/// Returns why the episode cannot be replayed, if it cannot.
pub fn obstacle(bundle: &Run, episode: &Episode) -> Option<&'static str> {
    if bundle.manifest.withheld {
        Some("the bundle was shared without its content")
    } else if bundle.manifest.imported.is_some() {
        Some("it was imported, and so has no recording")
    } else if episode.outcome.status() == Status::Error {
        Some("it was lost to an error, which cannot be repeated")
    } else if episode.browser.is_some() && !bundle.archive_path(&episode.id()).exists() {
        Some("it has no archive of its pages")
    } else {
        None
    }
}
