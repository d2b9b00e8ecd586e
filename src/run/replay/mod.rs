//! Gives an episode the pages or the actions of an earlier one, and measures how closely it followed that one.

mod compare;
mod screenshot_diff;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};

use crate::domain::action::Action;
use crate::domain::settings::ArchiveSettings;
use crate::domain::task::TaskFile;
use crate::net::site;
use crate::store::archive::{Archive, ArchiveSession, Playback, ReplayOptions, ReplayPace, WarcReader};
use crate::store::trace::{Episode, EpisodeId, Run, Step};

/// The earlier episode.
pub struct OriginalEpisode<'a> {
    run: &'a Run,
    settings: &'a ArchiveSettings,
    pub episode: Episode,
    /// All its steps, whether or not they are repeated.
    steps: Vec<Step>,
}

impl<'a> OriginalEpisode<'a> {
    /// Opens the same repeat of the task, or else its first repeat. The error says why the run cannot be used.
    pub fn open(run: &'a Run, settings: &'a ArchiveSettings, id: &EpisodeId) -> Result<Self> {
        let folder = run.folder.display();
        let name = id.name();
        ensure!(
            run.manifest.imported.is_none(),
            "{folder} was imported, so it has no pages or actions that can be used again"
        );
        let episode = match run.read_episode(id)? {
            None => run.read_episode(&EpisodeId { repeat: 1, ..id.clone() })?,
            same_repeat => same_repeat,
        };
        let episode =
            episode.with_context(|| format!("{folder} has no finished episode of {name}; choose tasks with --only"))?;
        let steps = run.steps(&episode.id())?;
        let archive = run.archive_path(&episode.id());
        let needs_pages = !settings.live && (episode.browser.is_some() || !settings.replay);
        ensure!(
            !needs_pages || archive.exists() || episode.inventory.archive_sha256.is_some(),
            "{} is missing, so there are no recorded pages. A run that was made with --no-record can only be \
            repeated with --live",
            archive.display()
        );
        ensure!(
            settings.from_step.is_none_or(|step| step < steps.len()),
            "{name} has only {} steps, counted from 0; give a lower --from-step, or choose tasks with --only",
            steps.len()
        );
        let original = Self { run, settings, episode, steps };
        original.require_uploads()?;
        Ok(original)
    }

    /// Returns the file as a replay finds it: in this episode's own folder.
    pub fn uploaded_copy(&self, file: &TaskFile) -> TaskFile {
        self.run.uploaded_copy(&self.episode.id(), file)
    }

    /// A replay has no task file, so it needs a whole copy of each file that was uploaded.
    fn require_uploads(&self) -> Result<()> {
        let records = self.steps.iter().flat_map(|step| &step.actions).filter(|_| self.settings.replay);
        for record in records {
            let Action::Upload { file, .. } = &record.action else { continue };
            let names = file.names();
            for file in self.episode.task.files.iter().filter(|file| names.contains(&file.name())) {
                self.uploaded_copy(file).read().with_context(|| {
                    format!(
                        "{} uploaded a file that the run no longer has; choose other tasks with --only",
                        self.episode.id().name()
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Returns whether the files that a job needs of its earlier episode are whole, and names those that are not.
    pub fn is_usable(run: &'a Run, settings: &'a ArchiveSettings, id: &EpisodeId) -> Result<bool> {
        let Some(original) = run.skip_damaged(Self::open(run, settings, id))? else { return Ok(false) };
        let episode = &original.episode;
        // A replay shows where a torn archive ends. Another agent would be scored on pages that are not there.
        let has_pages = settings.live
            || run.has_whole_archive(episode)?
            || (settings.replay && run.archive_path(&episode.id()).is_file());
        let compares_screens = settings.replay || settings.from_step.is_some();
        Ok(has_pages
            && (!compares_screens || run.has_whole_screenshots(episode)?)
            && run.secrets(&episode.id())?.is_complete)
    }

    pub fn folder(&self) -> PathBuf {
        self.run.episode_folder(&self.episode.id())
    }

    pub fn archive(&self) -> Archive {
        self.run.archive(&self.episode.id())
    }

    /// Returns whether any of its pages' timers ran that a replay could hold back.
    pub fn has_timers(&self) -> bool {
        WarcReader::open(&self.archive()).is_ok_and(|reader| reader.has_ticks())
    }

    /// The steps whose actions are repeated.
    pub fn repeated(&self) -> &[Step] {
        if self.settings.replay { &self.steps } else { &self.steps[..self.settings.from_step.unwrap_or(0)] }
    }

    /// Makes the session answer requests from this episode's archive, unless the actions are repeated live.
    pub fn serve(&self, session: ArchiveSession, pace: ReplayPace) -> Result<ArchiveSession> {
        // The repeated steps may quote this episode's secrets.
        let secrets = self.run.secrets(&self.episode.id())?.found;
        session.secrets.lock().extend(&secrets);
        if self.settings.live {
            return Ok(session.for_live_replay());
        }
        if self.episode.browser.is_none() {
            return Ok(session);
        }
        let options = ReplayOptions {
            started: self.episode.page_time(),
            pace,
            is_masked: self.run.manifest.masked,
            drawn: secrets.drawn,
        };
        let archive = self.archive();
        let playback = Playback::open(&archive, options)
            .map_err(|error| anyhow!("cannot read {}: {error}", archive.path.display()))?;
        Ok(session.served_from(playback))
    }

    /// Whether any page that the repeated steps were on, or led to, is on a public site.
    pub fn is_public(&self) -> bool {
        let observations = self.steps.iter().map(|step| &step.observation).chain(&self.episode.last);
        let visited = observations.take(self.repeated().len() + 1);
        let mut urls = visited.flat_map(|seen| seen.frames.iter().chain([&seen.url]));
        self.episode.task.brief.site().is_some_and(|site| site.public) || urls.any(|url| site::is_public(url))
    }
}
