//! Stores a run's labels in SQLite. Rows are only ever added, and each is on disk before the call returns.
//! A damaged file is never written to.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, TransactionBehavior, params};
use serde_json::{Value, json};
use tempfile::TempPath;

use super::damage::{Damage, Remedy};
use super::layout::LABELS_FILE;
use super::sealing::{seal_note, unseal_note};
use super::{EpisodeId, Run, WITHHELD};
use crate::domain::label::{Label, LabelHistory, LabelOutcome};
use crate::files::draft::{self, Draft};
use crate::files::limit::{self, MAX_LABEL_STORE_BYTES};
use crate::files::{self, FileAccess};
use crate::text;
use crate::text::secret::MaskScope;

const SCHEMA_VERSION: u32 = 1;
const SCHEMA: &str = include_str!("labels.sql");

/// An open `labels.sqlite`.
pub struct LabelStore {
    connection: Connection,
    path: PathBuf,
    /// The run is a bundle, so its notes are sealed.
    is_sealed: bool,
}

/// The history of each labelled attempt, by episode and attempt number.
pub type Histories = HashMap<(EpisodeId, u32), LabelHistory>;

impl LabelStore {
    /// Opens the run's labels. Returns `None` if the run has never been labelled.
    pub fn of(run: &Run) -> Result<Option<Self>> {
        if run.folder.join(LABELS_FILE).symlink_metadata().is_err() {
            return Ok(None);
        }
        Self::open(run).map(Some)
    }

    /// Opens the run's labels, and creates the file if it is missing. A note may quote a secret, so only the owner
    /// should be among the `readers` of a run that is not masked.
    pub fn create(run: &Run, readers: FileAccess) -> Result<Self> {
        let path = run.folder.join(LABELS_FILE);
        if path.symlink_metadata().is_err() {
            create_database(&run.folder, readers).with_context(|| format!("cannot create {}", path.display()))?;
        }
        Self::open(run)
    }

    fn open(run: &Run) -> Result<Self> {
        let path = run.folder.join(LABELS_FILE);
        let connection = connect(&path).and_then(|connection| verify(connection, &path));
        let connection = connection.map_err(|error| explain(error, &path))?;
        Ok(Self { connection, path, is_sealed: run.manifest.is_sealed() })
    }

    /// Adds all of the labels or none of them. A label that is already stored is skipped.
    pub fn add(&mut self, labels: &[Label]) -> Result<()> {
        // An interruption would leave SQLite's journal behind.
        draft::uninterrupted(|| self.insert(labels)).map_err(|error| explain(error, &self.path))
    }

    fn insert(&mut self, labels: &[Label]) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for Label { id, task, repeat, attempt, annotator, adjudicates, ruling, blind, made } in labels {
            transaction.execute(
                "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
                params![
                    id,
                    task,
                    repeat,
                    attempt,
                    annotator,
                    adjudicates,
                    ruling.outcome as u8,
                    ruling.primary.map(|code| code.to_string()),
                    json!(ruling.secondary).to_string(),
                    ruling.step.map(|step| step as i64),
                    if self.is_sealed { seal_note(&ruling.note) } else { ruling.note.clone() },
                    blind,
                    made.to_string(),
                ],
            )?;
        }
        Ok(transaction.commit()?)
    }

    /// Returns the labels that come after this row number, each with its own row number.
    pub fn after(&self, row_number: i64) -> Result<Vec<(i64, Label)>> {
        let mut labels = self.select(row_number).map_err(|error| explain(error, &self.path))?;
        if self.is_sealed {
            for (_, label) in &mut labels {
                unseal_note(&mut label.ruling.note);
            }
        }
        Ok(labels)
    }

    fn select(&self, row_number: i64) -> Result<Vec<(i64, Label)>> {
        let mut query = self.connection.prepare_cached("SELECT * FROM labels WHERE number > ? ORDER BY number")?;
        let rows = query.query_and_then([row_number], |row| {
            let label = read_label(row).map_err(|_| damage(&self.path, "a row is not a label"))?;
            Ok((row.get("number")?, label))
        })?;
        rows.collect()
    }
}

/// The file appears with its table, so an empty file is always a damaged one.
fn create_database(folder: &Path, readers: FileAccess) -> Result<()> {
    let scratch = Draft::folder_in(folder)?;
    let path = scratch.path().join(LABELS_FILE);
    files::write_atomically(&path, b"", readers)?;
    connect(&path)?.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"))?;
    let database = TempPath::try_from_path(path)?;
    match draft::uninterrupted(|| database.persist_noclobber(folder.join(LABELS_FILE))) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error.into()),
        // If the file exists, another command has just created it.
        _ => Ok(()),
    }
}

/// SQLite opens a file that cannot be written for reading.
fn connect(path: &Path) -> Result<Connection> {
    ensure!(!path.is_symlink(), "it is a link, which could lead out of the run's folder");
    let file = fs::metadata(path)?;
    ensure!(file.is_file(), damage(path, "it is not an ordinary file"));
    ensure!(file.len() <= MAX_LABEL_STORE_BYTES, damage(path, &limit::over_limit_message(MAX_LABEL_STORE_BYTES)));
    // SQLite could read a relative path as a URI.
    let connection = Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // A view in the table's place could give rows without end.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    Ok(connection)
}

fn verify(connection: Connection, path: &Path) -> Result<Connection> {
    let number = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0));
    let version = number("user_version")?;
    ensure!(version <= SCHEMA_VERSION, "a newer gilnun wrote it; install that version");
    // SQLite reads the missing end of a page as zeros.
    let page_bytes = u64::from(number("page_size")?);
    let has_whole_pages = fs::metadata(path)?.len().is_multiple_of(page_bytes);
    ensure!(version > 0 && has_whole_pages, damage(path, "it is empty or cut short"));
    let check: String = connection.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    ensure!(check == "ok", damage(path, "it fails SQLite's check"));
    ensure!(connection.table_exists(None, "labels")?, damage(path, "it has no table of labels"));
    connection.pragma_update(None, "max_page_count", (MAX_LABEL_STORE_BYTES / page_bytes) as i64)?;
    Ok(connection)
}

fn damage(path: &Path, cause: &str) -> Damage {
    Damage::new(path, cause, Remedy::ReplaceLabels)
}

/// Makes an error name the file, and tells damage from other failures.
fn explain(error: anyhow::Error, path: &Path) -> anyhow::Error {
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damage(path, "SQLite cannot read it").into(),
        Some(ErrorCode::DiskFull) => anyhow!(
            "cannot add to {}, since the disk is full or the file would be over the limit of {} MB; \
            free some space, or add fewer labels",
            path.display(),
            MAX_LABEL_STORE_BYTES >> 20
        ),
        _ if error.is::<Damage>() => error,
        _ => error.context(format!("cannot use {}", path.display())),
    }
}

fn read_label(row: &Row) -> Result<Label> {
    let text = |column| row.get::<_, Option<String>>(column);
    let number = |column| row.get::<_, Option<u32>>(column);
    let stored_outcome = number("outcome")?;
    let outcome = LabelOutcome::ALL.into_iter().find(|outcome| Some(*outcome as u32) == stored_outcome);
    Ok(serde_json::from_value(json!({
        "id": text("id")?,
        "task": text("task")?,
        "repeat": number("repeat")?,
        "attempt": number("attempt")?,
        "annotator": text("annotator")?,
        "adjudicates": number("adjudicates")? == Some(1),
        "outcome": outcome,
        "primary": text("primary_mode")?,
        "secondary": serde_json::from_str::<Value>(&text("secondary_modes")?.unwrap_or_default())?,
        "step": number("step")?,
        "note": text("note")?,
        "blind": number("blind")? == Some(1),
        "made": text("made")?,
    }))?)
}

impl Run {
    /// Returns all labels in the order in which they were stored, including those on earlier attempts.
    pub fn labels(&self) -> Result<Vec<Label>> {
        self.gather_labels(|of_shard| of_shard)
    }

    /// Like [`Self::labels`], but a damaged file is named and left out.
    pub fn readable_labels(&self) -> Result<Vec<Label>> {
        self.gather_labels(|of_shard| Ok(self.skip_damaged(of_shard)?.unwrap_or_default()))
    }

    fn gather_labels(&self, accept: impl Fn(Result<Vec<Label>>) -> Result<Vec<Label>>) -> Result<Vec<Label>> {
        let read = |run| {
            let Some(store) = LabelStore::of(run)? else { return Ok(Vec::new()) };
            Ok(store.after(0)?.into_iter().map(|(_, label)| label).collect())
        };
        let mut labels = Vec::new();
        for run in self.self_and_shards() {
            labels.extend(accept(read(run))?);
        }
        if self.masked_view.is_some() {
            self.mask_notes(&mut labels)?;
        }
        Ok(labels)
    }

    /// Groups the labels by episode, so that each episode's mask is built once.
    fn mask_notes(&self, labels: &mut [Label]) -> Result<()> {
        let mut with_notes: Vec<_> = labels.iter_mut().filter(|label| !label.ruling.note.is_empty()).collect();
        with_notes.sort_by_cached_key(|label| label.episode_id().name());
        for group in with_notes.chunk_by_mut(|a, b| a.episode_id() == b.episode_id()) {
            let episode_id = group[0].episode_id();
            let mask = self.mask(&episode_id)?;
            let is_unmaskable =
                self.masked_view.as_ref().is_some_and(|view| view.masks.unmaskable.contains(&episode_id));
            for label in group {
                let note = &mut label.ruling.note;
                *note = if is_unmaskable { WITHHELD.to_owned() } else { mask.text(note, MaskScope::Prose) };
            }
        }
        Ok(())
    }

    /// Stores each label in the shard that has its episode.
    pub fn add_labels(&self, labels: &[Label]) -> Result<()> {
        for run in self.self_and_shards() {
            let belongs_here = |label: &&Label| self.shard_of(&label.episode_id()).folder == run.folder;
            let own_labels: Vec<_> = labels.iter().filter(belongs_here).cloned().collect();
            if !own_labels.is_empty() {
                LabelStore::create(run, FileAccess::Owner)?.add(&own_labels)?;
            }
        }
        Ok(())
    }

    /// Leaves an empty folder for each labelled attempt that was deleted, so that no new attempt takes its number.
    pub(super) fn reserve_labelled_attempts(&self) -> Result<()> {
        for (episode_id, attempt) in self.label_histories()?.into_keys() {
            if self.episode_folder(&episode_id).exists() {
                continue;
            }
            for number in 1..=attempt {
                fs::create_dir_all(self.attempts_folder(&episode_id).join(number.to_string()))?;
            }
        }
        Ok(())
    }

    pub fn label_histories(&self) -> Result<Histories> {
        let mut histories = Histories::new();
        for label in self.readable_labels()? {
            histories.entry(label.attempt_key()).or_default().add(label);
        }
        Ok(histories)
    }

    /// Returns the key by which episodes are sorted for annotators. Shards and bundles must agree on it.
    ///
    /// The order is a fixed shuffle, so the first episodes in it are always a random sample.
    pub fn review_order_key(&self, episode_id: &EpisodeId) -> String {
        let name = episode_id.name();
        if let Some(stored) = self.manifest.draws.get(&name) {
            return stored.clone();
        }
        let tasks = &self.manifest.tasks_sha256;
        let model = &self.manifest.settings.agent.model;
        text::digest(format!("{tasks} {model} {name}"))[..16].to_owned()
    }
}

impl Label {
    /// Returns the episode and the number of the attempt that the label is about.
    pub fn attempt_key(&self) -> (EpisodeId, u32) {
        (self.episode_id(), self.attempt)
    }

    fn episode_id(&self) -> EpisodeId {
        EpisodeId { task: self.task.clone(), repeat: self.repeat }
    }
}
