//! A run's labels, in SQLite. Rows are only ever added, and each is on disk before its saving is confirmed.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Row, TransactionBehavior, params};
use serde_json::{Value, json};

use super::sealing::{sealed_note, unseal_note};
use super::{EpisodeId, LABELS, Run};
use crate::domain::label::{History, Label};
use crate::text::secret::Scope;

const VERSION: u32 = 1;
const SCHEMA: &str = include_str!("labels.sql");

pub struct Labels {
    connection: Connection,
    is_sealed: bool,
}

/// By slot and attempt.
pub type Histories = HashMap<(EpisodeId, u32), History>;

impl Labels {
    /// Nothing if the run has never been labelled.
    pub fn of(run: &Run) -> Result<Option<Self>> {
        let is_there = run.folder.join(LABELS).symlink_metadata().is_ok();
        is_there.then(|| Self::connect(run, OpenFlags::empty())).transpose()
    }

    pub fn create(run: &Run) -> Result<Self> {
        // A note may quote a secret. If this fails, the file is there already, or opening it says what is wrong.
        _ = crate::files::private().create_new(true).open(run.folder.join(LABELS));
        Self::connect(run, OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// A file that cannot be written is opened for reading.
    fn connect(run: &Run, flags: OpenFlags) -> Result<Self> {
        let path = run.folder.join(LABELS);
        let open = || {
            ensure!(!path.is_symlink(), "it is a link, which could lead out of the run's folder");
            // A relative path could be read as a URI.
            let mut connection =
                Connection::open_with_flags(std::path::absolute(&path)?, flags | OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            let version = |connection: &Connection| {
                connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
            };
            if version(&connection)? == 0 {
                let setting_up = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                setting_up.execute_batch(SCHEMA)?;
                setting_up.pragma_update(None, "user_version", VERSION)?;
                setting_up.commit()?;
            }
            ensure!(version(&connection)? <= VERSION, "a newer gilnun wrote it; install that");
            Ok(Self { connection, is_sealed: run.manifest.is_sealed() })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// All of them or none. One that is there already is passed over.
    pub fn add(&mut self, labels: &[Label]) -> Result<()> {
        let adding = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for Label { id, task, repeat, attempt, annotator, adjudicates, ruling, blind, made } in labels {
            adding.execute(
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
                    if self.is_sealed { sealed_note(&ruling.note) } else { ruling.note.clone() },
                    blind,
                    made.to_string(),
                ],
            )?;
        }
        Ok(adding.commit()?)
    }

    /// Those after the row of this number, each with its own.
    pub fn after(&self, row: i64) -> Result<Vec<(i64, Label)>> {
        let mut query = self.connection.prepare_cached("SELECT * FROM labels WHERE number > ? ORDER BY number")?;
        let read = query.query_and_then([row], |row| Ok((row.get("number")?, label_of(row)?)))?;
        let mut rows: Vec<(i64, Label)> =
            read.collect::<Result<_>>().with_context(|| format!("{LABELS} is damaged"))?;
        rows.iter_mut().filter(|_| self.is_sealed).for_each(|(_, label)| unseal_note(&mut label.ruling.note));
        Ok(rows)
    }
}

fn label_of(row: &Row) -> Result<Label> {
    let (text, number) = (|name| row.get::<_, Option<String>>(name), |name| row.get::<_, Option<u32>>(name));
    let outcome = number("outcome")?
        .and_then(|stored| crate::domain::label::LabelOutcome::ALL.into_iter().find(|call| *call as u32 == stored));
    Ok(serde_json::from_value(json!({
        "id": text("id")?, "task": text("task")?, "repeat": number("repeat")?, "attempt": number("attempt")?,
        "annotator": text("annotator")?, "adjudicates": number("adjudicates")? == Some(1), "outcome": outcome,
        "primary": text("primary_mode")?, "secondary": serde_json::from_str::<Value>(&text("secondary_modes")?.unwrap_or_default())?,
        "step": number("step")?, "note": text("note")?, "blind": number("blind")? == Some(1), "made": text("made")?,
    }))?)
}

impl Run {
    /// In the order in which they were stored, those on earlier attempts too.
    pub fn labels(&self) -> Result<Vec<Label>> {
        let mut all = Vec::new();
        for run in self.with_parts() {
            let rows = Labels::of(run)?.map(|labels| labels.after(0)).transpose()?;
            all.extend(rows.into_iter().flatten().map(|(_, label)| label));
        }
        let mut noted =
            Vec::from_iter(all.iter_mut().filter(|label| self.view.is_some() && !label.ruling.note.is_empty()));
        noted.sort_by_cached_key(|label| label.episode().0.name());
        for labels in noted.chunk_by_mut(|a, b| a.episode().0 == b.episode().0) {
            let mask = self.mask(&labels[0].episode().0)?;
            labels.iter_mut().for_each(|label| label.ruling.note = mask.text(&label.ruling.note, Scope::Prose));
        }
        Ok(all)
    }

    /// Each goes to the shard that has its episode.
    pub fn add_labels(&self, labels: &[Label]) -> Result<()> {
        for part in self.with_parts() {
            let is_home = |label: &&Label| self.home(&label.episode().0).folder == part.folder;
            let own = Vec::from_iter(labels.iter().filter(is_home).cloned());
            if !own.is_empty() {
                Labels::create(part)?.add(&own)?;
            }
        }
        Ok(())
    }

    /// Leaves an empty folder for each labelled attempt that was deleted, so that no new one takes its number.
    pub(super) fn reserve_labelled_attempts(&self) -> Result<()> {
        for (episode_id, attempt) in
            self.histories()?.into_keys().filter(|(episode_id, _)| !self.episode_folder(episode_id).exists())
        {
            let folder = self.attempts_folder(&episode_id);
            (1..=attempt).try_for_each(|number| fs::create_dir_all(folder.join(number.to_string())))?;
        }
        Ok(())
    }

    pub fn histories(&self) -> Result<Histories> {
        let mut histories = Histories::new();
        for label in self.labels()? {
            histories.entry(label.episode()).or_default().add(label);
        }
        Ok(histories)
    }

    /// Its place in the order in which episodes are given to annotators: a fixed shuffle, so any beginning of it is a
    /// random sample. Shards and bundles must agree on it.
    pub fn draw(&self, episode_id: &EpisodeId) -> String {
        let (tasks, model) = (&self.manifest.tasks_sha256, &self.manifest.settings.agent.model);
        let drawn = || crate::text::digest(format!("{tasks} {model} {}", episode_id.name()))[..16].to_owned();
        self.manifest.draws.get(&episode_id.name()).cloned().unwrap_or_else(drawn)
    }
}

impl Label {
    pub fn episode(&self) -> (EpisodeId, u32) {
        (EpisodeId { task: self.task.clone(), repeat: self.repeat }, self.attempt)
    }
}
