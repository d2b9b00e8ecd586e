//! Who may write to a run's folder, and where: its locks, and the places that are its own.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{ATTEMPTS, EPISODES, EpisodeId, LABELS, MANIFEST, Manifest, Recorder, Run, SPENDING};
use super::{has_results, is_hidden, read_json, shards};
use crate::files::{self, Lock, Readers};

/// What only one command at a time may do to a run, even while another plays its episodes.
#[derive(Clone, Copy)]
pub enum Work {
    Judging,
    ImportingLabels,
}

impl Run {
    /// Waits until no other command does this work on the run or on any of its shards.
    pub async fn lock(&self, work: Work) -> Result<Vec<Lock>> {
        let (name, doing) = match work {
            Work::Judging => (".judge-lock", "judging"),
            Work::ImportingLabels => (".import-lock", "importing labels into"),
        };
        let mut locks = Vec::new();
        for part in self.with_parts() {
            let shown = part.folder.display();
            let on_wait = || tracing::warn!("another gilnun is {doing} {shown}; waiting for it to end");
            let lock = Lock::take(&part.folder.join(name), on_wait).await;
            locks.push(lock.with_context(|| format!("cannot write to {shown}"))?);
        }
        Ok(locks)
    }
}

/// Refuses a path that is one of a run's own files or folders, or lies in one, whether or not it exists yet.
pub fn require_no_run_file(out: &Path) -> Result<()> {
    let absolute = std::path::absolute(out)?;
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(absolute.strip_prefix(known).ok()?));
    let path = absolute.ancestors().find_map(real).unwrap_or_default();
    let is_own = |place: &&Path| {
        let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        [MANIFEST, SPENDING, EPISODES, ATTEMPTS].contains(&name.as_str()) || name.starts_with(LABELS)
    };
    match path.ancestors().filter(is_own).filter_map(Path::parent).find(|folder| is_run(folder)) {
        Some(run) => bail!("{} is part of the run in {}; choose another --out", out.display(), run.display()),
        None => Ok(()),
    }
}

/// Other programs write a `run.json` too.
fn is_run(folder: &Path) -> bool {
    read_json::<Value>(&folder.join(MANIFEST))
        .is_ok_and(|stored| stored["gilnun"].is_string() && stored["format"].is_u64())
}

/// A run folder that this process alone may write.
#[derive(Debug)]
pub struct RunWriter {
    pub run: Run,
    locks: Vec<Lock>,
}

impl RunWriter {
    /// Starts a run, or takes up the one that is there if it has the same settings.
    pub fn open(folder: &Path, wanted: Manifest, endpoint_moved: bool) -> Result<Self> {
        let shown = folder.display();
        let cannot_write = || format!("cannot write to {shown}; choose another folder with --out");
        if let Some(whole) = shards::whole_of(folder).filter(|whole| whole.join(MANIFEST).exists()) {
            bail!("{} is a run without shards, which would hide this one; rename it, or give --out", whole.display());
        }
        require_no_run_file(folder)?;
        fs::create_dir_all(folder).with_context(cannot_write)?;
        let mut entries = fs::read_dir(folder).with_context(cannot_write)?.flatten();
        let is_empty = entries.all(|entry| is_hidden(&entry.path()));
        ensure!(
            is_empty || is_run(folder) || has_results(folder) && folder.join(MANIFEST).exists(),
            "{shown} holds other files and is not a run; choose a new folder with --out"
        );
        let Some(lock) = Lock::try_take(&folder.join(".lock")).with_context(cannot_write)? else {
            bail!("another gilnun is writing to {shown}; wait for it to end, or choose another folder with --out");
        };
        // A run that never took a step, say with a wrong address, has no results to mix.
        let manifest = if has_results(folder) {
            let stored = Run::open(folder)?.manifest_for(&wanted)?;
            stored.resume(wanted, endpoint_moved).with_context(|| format!("cannot resume the run in {shown}"))?
        } else {
            wanted
        };
        let text = serde_json::to_string_pretty(&manifest)? + "\n";
        files::write_whole(&folder.join(MANIFEST), text.as_bytes(), Readers::Usual).with_context(cannot_write)?;
        let run = Run::new(folder, manifest);
        run.reserve_labelled_attempts()?;
        Ok(Self { run, locks: vec![lock] })
    }

    /// Keeps other commands from judging the run while it is written.
    pub async fn lock_judging(&mut self) -> Result<()> {
        self.locks.extend(self.run.lock(Work::Judging).await?);
        Ok(())
    }

    /// Begins an attempt.
    pub fn begin(&self, episode_id: &EpisodeId) -> io::Result<Recorder> {
        self.reopen(episode_id)?;
        Recorder::create(self.run.episode_folder(episode_id), self.next_attempt(episode_id))
    }

    /// Keeps the slot's episode as an earlier attempt, so that it is played again.
    pub fn reopen(&self, episode_id: &EpisodeId) -> io::Result<()> {
        self.shelve(episode_id, &self.run.episode_folder(episode_id))
    }

    /// Moves an attempt's folder, if there is one, to `attempts/`.
    pub(super) fn shelve(&self, episode_id: &EpisodeId, attempt: &Path) -> io::Result<()> {
        if attempt.exists() {
            fs::create_dir_all(self.run.attempts_folder(episode_id))?;
            fs::rename(attempt, self.run.attempts_folder(episode_id).join(self.next_attempt(episode_id).to_string()))?;
        }
        Ok(())
    }

    pub(super) fn next_attempt(&self, episode_id: &EpisodeId) -> u32 {
        (1..u32::MAX).find(|n| !self.run.attempts_folder(episode_id).join(n.to_string()).exists()).unwrap_or(u32::MAX)
    }
}
