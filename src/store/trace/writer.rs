//! Starts or resumes a run, and makes sure that only one command writes to it at a time. It does not know how an
//! episode is played.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::layout::{
    self, ATTEMPTS, BODIES, EPISODES, JUDGE_LOCK, LABELS_FILE, LOCK, MANIFEST, MANIFEST_COPY, OPEN_CALLS,
    SPENDING_FILE, VERDICTS,
};
use super::{Episode, EpisodeId, Manifest, Outcome, Recorder, Run, SharedPictures};
use crate::files::{self, FileAccess, FileLock, draft};

/// A run folder that only this process may write to.
#[derive(Debug)]
pub struct RunWriter {
    pub run: Run,
    pub pictures: Arc<SharedPictures>,
    locks: Vec<FileLock>,
}

impl RunWriter {
    /// Starts a run, or resumes the run in the folder if it has the same settings.
    pub fn open(folder: &Path, wanted: Manifest, endpoint_moved: bool) -> Result<Self> {
        let shown = folder.display();
        let cannot_write = || format!("cannot write to {shown}; choose another folder with --out");
        if let Some(parent) = layout::parent_of_shard(folder).filter(|parent| parent.join(MANIFEST).exists()) {
            bail!("{} is a run without shards, which would hide this one; rename it, or give --out", parent.display());
        }
        require_no_run_file(folder)?;
        fs::create_dir_all(folder).with_context(cannot_write)?;
        let mut entries = fs::read_dir(folder).with_context(cannot_write)?.flatten();
        let is_empty = entries.all(|entry| layout::is_hidden(&entry.path()));
        ensure!(
            is_empty || is_run(folder) || (layout::has_results(folder) && layout::has_manifest(folder)),
            "{shown} holds other files and is not a run; choose a new folder with --out"
        );
        let Some(lock) = FileLock::try_take(&folder.join(LOCK)).with_context(cannot_write)? else {
            bail!("another gilnun is writing to {shown}; wait for it to end, or choose another folder with --out");
        };

        // A run that never took a step, for example because of a wrong address, may start again with any settings.
        let manifest = if layout::has_results(folder) {
            let stored = manifest_to_resume(Run::open(folder)?, &wanted)?;
            stored.resume(wanted, endpoint_moved).with_context(|| format!("cannot resume the run in {shown}"))?
        } else {
            wanted
        };
        let json = serde_json::to_string_pretty(&manifest)? + "\n";
        for name in [MANIFEST, MANIFEST_COPY] {
            files::write_atomically(&folder.join(name), json.as_bytes(), FileAccess::Umask)
                .with_context(cannot_write)?;
        }
        let run = Run::new(folder, manifest);
        run.reserve_labelled_attempts()?;
        Ok(Self { run, pictures: Arc::default(), locks: vec![lock] })
    }

    /// Keeps other commands from judging the run while it is written.
    pub async fn lock_judging(&mut self) -> Result<()> {
        self.locks.extend(self.run.lock(ExclusiveWork::Judging).await?);
        Ok(())
    }

    /// Begins a new attempt at the episode.
    pub fn begin_attempt(&self, episode_id: &EpisodeId) -> io::Result<Recorder> {
        self.reopen_episode(episode_id)?;
        // An earlier command may have played the first repeat, whose pictures are the likeliest to come again.
        if episode_id.repeat > 1 {
            self.pictures.offer(&self.run.episode_folder(&EpisodeId { repeat: 1, ..episode_id.clone() }));
        }
        Recorder::create(self.run.episode_folder(episode_id), self.next_attempt(episode_id), self.pictures.clone())
    }

    /// Changes a finished episode's outcome, when later evidence has shown whose fault it was.
    pub fn replace_outcome(&self, episode_id: &EpisodeId, outcome: Outcome) -> Result<()> {
        let path = self.run.episode_folder(episode_id).join(layout::EPISODE_FILE);
        Ok(layout::write_json(&path, &Episode { outcome, ..layout::read_json(&path)? })?)
    }

    /// Turns the latest attempt into an earlier one, so that the episode is played again.
    pub fn reopen_episode(&self, episode_id: &EpisodeId) -> io::Result<()> {
        self.move_to_attempts(episode_id, &self.run.episode_folder(episode_id))
    }

    /// Moves an attempt's folder, if it exists, to `attempts/`.
    pub(super) fn move_to_attempts(&self, episode_id: &EpisodeId, attempt_folder: &Path) -> io::Result<()> {
        if !attempt_folder.exists() {
            return Ok(());
        }
        draft::remove_abandoned(attempt_folder);
        draft::remove_abandoned(&attempt_folder.join(VERDICTS));
        let attempts_folder = self.run.attempts_folder(episode_id);
        fs::create_dir_all(&attempts_folder)?;
        fs::rename(attempt_folder, attempts_folder.join(self.next_attempt(episode_id).to_string()))
    }

    /// Returns the lowest number that no earlier attempt has.
    pub(super) fn next_attempt(&self, episode_id: &EpisodeId) -> u32 {
        let attempts_folder = self.run.attempts_folder(episode_id);
        (1..u32::MAX).find(|number| !attempts_folder.join(number.to_string()).exists()).unwrap_or(u32::MAX)
    }
}

/// Returns the stored manifest, without the digests of media files that no model has answered about yet. The user may
/// replace such a file, for example because it was damaged.
fn manifest_to_resume(mut run: Run, wanted: &Manifest) -> Result<Manifest> {
    if run.manifest.replaced_media(wanted).is_some() {
        let episodes = run.episodes(&[])?;
        let answered = episodes.iter().filter(|episode| !episode.outcome.is_lost());
        let shown_paths: HashSet<_> =
            answered.filter_map(|episode| episode.task.brief.exhibit.as_ref()?.media.path()).collect();
        run.manifest.media.retain(|path, _| shown_paths.contains(path));
    }
    Ok(run.manifest)
}

/// Work that only one command at a time may do on a run, even while another command plays its episodes.
#[derive(Clone, Copy)]
pub enum ExclusiveWork {
    Judging,
    ImportingLabels,
}

impl Run {
    /// Waits until no other command does this work on the run or on any of its shards.
    pub async fn lock(&self, work: ExclusiveWork) -> Result<Vec<FileLock>> {
        let (lock_name, activity) = match work {
            ExclusiveWork::Judging => (JUDGE_LOCK, "judging"),
            ExclusiveWork::ImportingLabels => (".import-lock", "importing labels into"),
        };
        let mut locks = Vec::new();
        for run in self.self_and_shards() {
            let shown = run.folder.display();
            let on_wait = || tracing::warn!("another gilnun is {activity} {shown}; waiting for it to end");
            let lock = FileLock::take(&run.folder.join(lock_name), on_wait).await;
            locks.push(lock.with_context(|| format!("cannot write to {shown}"))?);
        }
        Ok(locks)
    }
}

/// Refuses a path that is one of a run's own files or folders, or lies in one, whether or not it exists yet.
pub fn require_no_run_file(out: &Path) -> Result<()> {
    let path = resolve_links(out)?;
    let reserved = path.ancestors().filter(|ancestor| has_reserved_name(ancestor));
    match reserved.filter_map(Path::parent).find(|folder| is_run(folder)) {
        Some(run) => bail!("{} is part of the run in {}; choose another --out", out.display(), run.display()),
        None => Ok(()),
    }
}

/// Makes a path absolute, and resolves the links in the part of it that exists.
fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let resolve_from =
        |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(absolute.strip_prefix(ancestor).ok()?));
    Ok(absolute.ancestors().find_map(resolve_from).unwrap_or_default())
}

/// Returns whether a run uses this name for one of its own files or folders.
fn has_reserved_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    [MANIFEST, SPENDING_FILE, OPEN_CALLS, EPISODES, ATTEMPTS, BODIES].contains(&name.as_str())
        || name.starts_with(LABELS_FILE)
}

/// Looks inside `run.json`, because other programs write a file of that name too.
fn is_run(folder: &Path) -> bool {
    let read = |name| layout::read_json::<Value>(&folder.join(name));
    let stored = read(MANIFEST).or_else(|_| read(MANIFEST_COPY));
    layout::has_manifest(folder) && stored.is_ok_and(|stored| stored["gilnun"].is_string() && stored["format"].is_u64())
}
