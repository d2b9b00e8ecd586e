//! Describes a damaged file of a run, and tells the user about it once. It does not look for damage.
//!
//! A reader fails with a [`Damage`]. A caller that can go on without the file passes the result to
//! [`Run::skip_damaged`]. Any other error, such as a missing permission, is no damage and stops the command.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

use super::Run;
use crate::domain::verdict::Verdict;

/// A file that is missing, or that does not hold what gilnun wrote to it.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Damage {
    path: PathBuf,
    /// What is wrong with it. This is `None` if the file is missing.
    cause: Option<String>,
    remedy: Remedy,
}

/// What the user can do, apart from restoring the file from a copy.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum Remedy {
    #[strum(to_string = "Restore it from a copy, or repeat the run's command, which plays the episode again")]
    Resume,
    #[strum(to_string = "Restore it from a copy, or repeat the run's command with --retry to play the episode again")]
    Retry,
    #[strum(to_string = "Its ruling is unknown until `gilnun judge RUN` makes it again, which needs no model")]
    Rescore,
    #[strum(to_string = "Its ruling is unknown until `gilnun judge` makes it again with the same judge")]
    Judge,
    #[strum(to_string = "The calls that are lost are made again if a verdict needs them")]
    AskAgain,
    #[strum(
        to_string = "None of its labels is used, and gilnun will not change it. Restore it from a copy, or rename it \
        to start a new one, into which you can import the labels that you exported"
    )]
    ReplaceLabels,
    #[strum(to_string = "Its hidden copy is used, and the run's command writes it again")]
    UseCopy,
    #[strum(to_string = "Restore it from a copy, or from where the run came from")]
    Restore,
}

impl Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{} is damaged: {cause}. {}", self.path.display(), self.remedy),
            None => write!(f, "{} is missing. {}", self.path.display(), self.remedy),
        }
    }
}

impl Damage {
    pub(super) fn new(path: &Path, cause: impl ToString, remedy: Remedy) -> Self {
        let cause = path.symlink_metadata().is_ok().then(|| cause.to_string());
        Self { path: path.to_owned(), cause, remedy }
    }

    pub(super) fn warn(&self) {
        warn_once(&self.path, self);
    }
}

/// Warns only once about each path. A command may read a file several times, and may open a run several times.
pub(super) fn warn_once(path: &Path, message: impl Display) {
    static NAMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if NAMED.lock().insert(std::path::absolute(path).unwrap_or_default()) {
        tracing::warn!("{message}.");
    }
}

/// What the readers of one [`Run`] have learnt about its damage.
#[derive(Debug, Default)]
pub(super) struct DamageLog {
    skipped: Mutex<BTreeMap<PathBuf, Damage>>,
    /// For the name of a verdict's file that could not be read, another episode's verdict of that name.
    pub verdicts_by_file_name: Mutex<HashMap<OsString, Option<Verdict>>>,
}

impl Run {
    /// Returns `None` in place of a [`Damage`], and names the file to the user.
    pub fn skip_damaged<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                self.note_damage(error.downcast()?);
                Ok(None)
            }
        }
    }

    pub(super) fn note_damage(&self, damage: Damage) {
        damage.warn();
        self.damage_log.skipped.lock().insert(damage.path.clone(), damage);
    }

    /// Returns the same run, which has not skipped any file yet.
    pub fn with_new_damage_log(&self) -> Self {
        Self { damage_log: Default::default(), ..self.clone() }
    }

    /// Returns a sentence for each file that was skipped. It names the file by its path in the run.
    pub fn damage_notes(&self) -> Vec<String> {
        let note = |damage: &Damage| {
            let path = damage.path.strip_prefix(&self.folder).unwrap_or(&damage.path).to_owned();
            format!("{}.", Damage { path, ..damage.clone() })
        };
        self.damage_log.skipped.lock().values().map(note).collect()
    }

    /// Describes a file of this run. The episodes of an import or a bundle cannot be played again.
    pub(super) fn damage(&self, path: &Path, cause: impl ToString, remedy: Remedy) -> Damage {
        let is_copy = self.manifest.imported.is_some() || self.manifest.masked || self.manifest.withheld;
        let needs_playing = matches!(remedy, Remedy::Resume | Remedy::Retry);
        Damage::new(path, cause, if is_copy && needs_playing { Remedy::Restore } else { remedy })
    }

    /// Explains why a file could not be read. One that gilnun itself refuses cannot be what it wrote, and so is damaged.
    pub(super) fn read_error(&self, path: &Path, error: io::Error, remedy: Remedy) -> anyhow::Error {
        match error.kind() {
            ErrorKind::NotFound => self.damage(path, "it is a link that leads nowhere", remedy).into(),
            ErrorKind::FileTooLarge => self.damage(path, "it is over the size limit", remedy).into(),
            _ if path.exists() && !path.is_file() => self.damage(path, "it is not an ordinary file", remedy).into(),
            _ => anyhow!(error).context(format!("cannot read {}", path.display())),
        }
    }

    /// Explains why a record could not be parsed. Valid JSON that a newer gilnun wrote is not damaged.
    pub(super) fn parse_error(&self, path: &Path, error: &serde_json::Error, remedy: Remedy) -> anyhow::Error {
        if error.is_data() && self.manifest.is_from_newer_version() {
            return anyhow!("cannot read {}: {error}; install gilnun {}", path.display(), self.manifest.gilnun);
        }
        self.damage(path, parse_failure(error), remedy).into()
    }
}

/// The parser's own message is not used, because it may quote a secret or a gold answer.
pub(super) fn parse_failure(error: &serde_json::Error) -> &'static str {
    if error.is_eof() {
        "it is empty or cut short"
    } else if error.is_data() {
        "a field is missing or has a wrong value"
    } else {
        "it is not valid JSON"
    }
}
