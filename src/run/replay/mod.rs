//! Stands an episode on an earlier one: gives it that one's pages or actions, and says how closely it followed.

mod compare;
mod pictures;

use anyhow::{Context, Result, ensure};

use crate::domain::settings::ArchiveSettings;
use crate::store::archive::{ArchiveSession, ReplayIndex};
use crate::store::trace::{Episode, EpisodeId, Run, Step};

/// The earlier episode.
pub struct OriginalEpisode<'a> {
    run: &'a Run,
    settings: &'a ArchiveSettings,
    pub episode: Episode,
    /// All of them.
    steps: Vec<Step>,
}

impl<'a> OriginalEpisode<'a> {
    /// The same repeat of the task, or else its first. The error says why it cannot serve.
    pub fn open(run: &'a Run, settings: &'a ArchiveSettings, episode_id: &EpisodeId) -> Result<Self> {
        let (shown, name) = (run.folder.display(), episode_id.name());
        ensure!(
            run.manifest.imported.is_none(),
            "{shown} was imported, so it has no pages or actions that can be used again"
        );
        let episode = run.episode(episode_id)?.or(run.episode(&EpisodeId { repeat: 1, ..episode_id.clone() })?);
        let episode =
            episode.with_context(|| format!("{shown} has no finished episode of {name}; choose tasks with --only"))?;
        let (steps, archive) = (run.steps(&episode.id())?, run.archive_path(&episode.id()));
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

    pub fn serve(&self, archive_session: ArchiveSession, is_paced: bool) -> Result<ArchiveSession> {
        // The steps that are repeated quote them.
        archive_session.secrets.lock().extend(&self.run.secrets(&self.episode.id())?);
        if self.settings.live {
            return Ok(archive_session.retracing());
        } else if self.episode.browser.is_none() {
            return Ok(archive_session);
        }
        let (path, started) = (self.run.archive_path(&self.episode.id()), self.episode.page_time());
        let shelf = ReplayIndex::open(&path, started)
            .map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
        Ok(archive_session.served_from(shelf, started, is_paced))
    }

    /// Whether any page that the repeated steps were on, or led to, is on a public site.
    pub fn is_public(&self) -> bool {
        let seen = self.steps.iter().map(|step| &step.observation).chain(&self.episode.last);
        let mut urls = seen.take(self.repeated().len() + 1).flat_map(|seen| seen.frames.iter().chain([&seen.url]));
        self.episode.task.brief.site().is_some_and(|site| site.public)
            || urls.any(|url| crate::net::site::is_public(url))
    }
}
