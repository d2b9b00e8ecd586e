//! Stands an episode on an earlier one: gives it that one's pages or actions, and says how closely it followed.

mod compare;
mod pictures;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::agent::{Agent, Recorded};
use crate::archive::{Shelf, Tape};
use crate::settings::ArchiveSettings;
use crate::trace::{Episode, Run, Slot, Step};

/// The earlier episode.
pub struct Original<'a> {
    run: &'a Run,
    settings: &'a ArchiveSettings,
    pub episode: Episode,
    /// All of them.
    steps: Vec<Step>,
}

impl<'a> Original<'a> {
    /// The same repeat of the task, or else its first. The error says why it cannot serve.
    pub fn open(run: &'a Run, settings: &'a ArchiveSettings, slot: &Slot) -> Result<Self> {
        let (shown, name) = (run.folder.display(), slot.name());
        ensure!(
            run.manifest.imported.is_none(),
            "{shown} was imported, so it has no pages or actions that can be used again"
        );
        let episode = run.episode(slot)?.or(run.episode(&Slot { repeat: 1, ..slot.clone() })?);
        let episode =
            episode.with_context(|| format!("{shown} has no finished episode of {name}; choose tasks with --only"))?;
        let (steps, archive) = (run.steps(&episode.slot())?, run.archive_path(&episode.slot()));
        let is_browsed = episode.browser.is_some() || !settings.replay;
        ensure!(
            settings.live || !is_browsed || archive.exists(),
            "{} is missing, so there are no recorded pages. A run that was made with --no-record can only be repeated with --live",
            archive.display()
        );
        ensure!(
            settings.from_step.is_none_or(|step| step < steps.len()),
            "{name} has only {} steps, counted from 0; give a lower --from-step, or choose tasks with --only",
            steps.len()
        );
        Ok(Self { run, settings, episode, steps })
    }

    /// The steps whose actions are repeated.
    pub fn repeated(&self) -> &[Step] {
        if self.settings.replay { &self.steps } else { &self.steps[..self.settings.from_step.unwrap_or(0)] }
    }

    pub fn serve(&self, tape: Tape, is_paced: bool) -> Result<Tape> {
        // The steps that are repeated quote them.
        tape.secrets.lock().extend(&self.run.secrets(&self.episode.slot())?);
        if self.settings.live {
            return Ok(tape.retracing());
        } else if self.episode.browser.is_none() {
            return Ok(tape);
        }
        let (path, started) = (self.run.archive_path(&self.episode.slot()), self.episode.page_time());
        let shelf =
            Shelf::open(&path, started).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
        Ok(tape.served_from(shelf, started, is_paced))
    }

    /// `then` takes over after the repeated steps. Without one, the episode ends as this one did.
    pub fn agent(&self, then: Option<Box<dyn Agent>>, tape: Arc<Tape>, is_paced: bool) -> Box<dyn Agent> {
        Box::new(Recorded::new(self.repeated().to_vec(), then.ok_or(self.episode.outcome.clone()), tape, is_paced))
    }

    /// Whether any page that the repeated steps were on, or led to, is on a public site.
    pub fn is_public(&self) -> bool {
        let seen = self.steps.iter().map(|step| &step.observation).chain(&self.episode.last);
        let mut urls = seen.take(self.repeated().len() + 1).flat_map(|seen| seen.frames.iter().chain([&seen.url]));
        self.episode.task.brief.site().is_some_and(|site| site.public) || urls.any(|url| crate::site::is_public(url))
    }
}
