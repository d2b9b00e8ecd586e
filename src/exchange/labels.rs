//! People's labels as CSV or JSON Lines, with their history: out of a run, and into one.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::label::{Call, Label, Ruling, annotator_name};
use crate::spreadsheet;
use crate::task::{self, Kind, Record};
use crate::taxonomy::Code;
use crate::text::{fold, printable};
use crate::trace::{Run, Slot};

const CLOCK_DRIFT: SignedDuration = SignedDuration::from_mins(5);
const FIELDS: [&str; 14] = [
    "task",
    "repeat",
    "annotator",
    "outcome",
    "primary",
    "secondary",
    "step",
    "note",
    "adjudicates",
    "blind",
    "made",
    "attempt",
    "id",
    "run",
];

pub fn write(run: &Run, as_csv: bool) -> Result<(String, usize)> {
    let row = |Label { id, task, repeat, attempt, annotator, adjudicates, ruling, blind, made }| {
        let Ruling { outcome, primary, secondary, step, note } = ruling;
        let secondary = if as_csv {
            json!(Vec::from_iter(secondary.iter().map(Code::to_string)).join(" "))
        } else {
            json!(secondary)
        };
        let task = if as_csv { spreadsheet::id_as_text(&task) } else { task };
        json!({
            "task": task, "repeat": repeat, "annotator": annotator, "outcome": outcome as u8, "primary": primary,
            "secondary": secondary, "step": step, "note": note, "adjudicates": adjudicates, "blind": blind, "made": made,
            "attempt": attempt, "id": id, "run": run.manifest.created,
        })
    };
    let rows = Vec::from_iter(run.labels()?.into_iter().map(row));
    ensure!(!rows.is_empty(), "the run has no labels; make some with gilnun review");
    let text = if as_csv { spreadsheet::write(&rows)? } else { rows.iter().map(|row| format!("{row}\n")).collect() };
    Ok((text, rows.len()))
}

/// All of the file's labels or none. Gives what the user should know.
pub fn read(path: &Path, run: &Run) -> Result<String> {
    let bytes = crate::limit::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let kind = Kind { is_field: |name| field(name).is_some(), expected: "A label needs task, annotator and outcome" };
    let records = task::records(&bytes, kind).with_context(|| format!("cannot import {}", path.display()))?;
    ensure!(!records.is_empty(), "{} holds no labels", path.display());
    let (count, mut known) = (records.len(), run.labels()?);
    let (stored, mut last_words) = (known.len(), HashMap::new());
    for record in records {
        let line = record.line;
        let place = || format!("{}, line {line}; nothing was imported", path.display());
        let label = Row::of(record).and_then(|row| row.label(run)).with_context(place)?;
        known.extend(news(&label, &known, stored).with_context(place)?);
        last_words.insert(hand(&label), (line, label.ruling));
    }
    run.add_labels(&known[stored..])?;

    known.sort_by_key(|label| label.made);
    let standing = HashMap::<_, _>::from_iter(known.iter().map(|label| (hand(label), &label.ruling)));
    let outdated = last_words.iter().filter(|(hand, (_, ruling))| standing.get(*hand) != Some(&ruling));
    let outdated = Vec::from_iter(outdated.map(|(_, (line, _))| *line));
    if let Some(first) = outdated.iter().min() {
        tracing::warn!(
            "rows that their makers have since changed: {}, the first on line {first}. The later labels stand. \
             To change one back, give its row a new id and no `made`",
            outdated.len()
        );
    }
    let added = known.len() - stored;
    Ok(format!("Labels added: {added}. There already: {}.", count - added))
}

/// A label replaces the earlier ones that have the same.
fn hand(label: &Label) -> ((Slot, u32), String, bool) {
    (label.episode(), label.annotator.clone(), label.adjudicates)
}

/// A row that was edited since its export is a change of mind. That, or one with no id, is new only if its maker has
/// not said it in the first `stored` labels, so that an old sheet undoes no correction.
fn news(label: &Label, known: &[Label], stored: usize) -> Result<Option<Label>> {
    let original = known.iter().find(|other| other.id == label.id);
    if !label.id.is_empty() && original.is_none() {
        return Ok(Some(label.clone()));
    }
    let own = hand(label);
    let is_same_hand = |other: &&Label| other.task == label.task && hand(other) == own;
    ensure!(
        original.as_ref().is_none_or(is_same_hand),
        "the run has its id for another person, role or episode, and would count both. Clear the id if it is a new label"
    );
    let mut said = known[..stored].iter().filter(is_same_hand).chain(original).chain(known.iter().rfind(is_same_hand));
    let is_new = said.all(|other| other.ruling != label.ruling);
    let (made, blind) = if original.is_some() { (Timestamp::now(), false) } else { (label.made, label.blind) };
    Ok(is_new.then(|| Label { id: uuid::Uuid::new_v4().to_string(), made, blind, ..label.clone() }))
}

fn field(name: &str) -> Option<&'static str> {
    match fold(name).replace(['_', '-'], "").as_str() {
        "taskid" => Some("task"),
        "label" => Some("outcome"),
        plain => FIELDS.into_iter().find(|field| *field == plain),
    }
}

/// Each field that is not empty, as text.
struct Row(HashMap<&'static str, String>);

impl Row {
    fn of(record: Record) -> Result<Self> {
        let mut fields = HashMap::new();
        for (name, value) in record.fields.into_iter().filter_map(|(name, value)| Some((field(&name)?, value))) {
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => spreadsheet::unguarded(text.trim()),
                other => other.to_string(),
            };
            ensure!(text.is_empty() || fields.insert(name, text).is_none(), "it has {name} twice");
        }
        Ok(Self(fields))
    }

    fn get<T>(&self, name: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text: &String| {
            parse(text).with_context(|| format!("{name} is {:?}, and should be {wanted}", printable(text, 40)))
        };
        self.0.get(name).map(read).transpose()
    }

    fn number(&self, name: &str) -> Result<Option<u32>> {
        self.get(name, "a whole number", |text| fold(text).trim_end_matches(".0").parse().ok())
    }

    fn flag(&self, name: &str) -> Result<bool> {
        let parse = |text: &str| ["false", "0", "no", "true", "1", "yes"].iter().position(|word| *word == fold(text));
        Ok(self.get(name, "true or false", parse)?.is_some_and(|index| index > 2))
    }

    fn label(&self, run: &Run) -> Result<Label> {
        let needed = |name: &str| self.0.get(name).with_context(|| format!("{name} is missing"));
        let slot = Slot { task: task_named(needed("task")?, run)?, repeat: self.number("repeat")?.unwrap_or(1) };
        let began = self.get("run", "the time at which the run began", |text| text.parse::<Timestamp>().ok())?;
        ensure!(
            began.is_none_or(|began| [run, run.home(&slot)].iter().any(|run| run.manifest.created == began)),
            "it is a label of another run, whose episode of that task is not this one"
        );
        let (made, now) =
            (self.get("made", "a time like 2026-05-07T09:00:00Z", |text| text.parse().ok())?, Timestamp::now());
        ensure!(
            made.is_none_or(|made: Timestamp| made.duration_since(now) < CLOCK_DRIFT),
            "made is in the future, so it would outrank later labels. Korean time ends in +09:00, not Z"
        );
        let episode = run
            .episode(&slot)?
            .with_context(|| format!("the run has no finished episode of {}", printable(&slot.task, 80)))?;
        let attempt = self.number("attempt")?.unwrap_or(episode.attempt);
        ensure!((1..=episode.attempt).contains(&attempt), "that episode has no attempt {attempt}");
        let ruling = Ruling {
            outcome: self
                .get("outcome", "1 (success), 0 (failure) or 2 (not executable)", call)?
                .context("outcome is missing")?,
            primary: self
                .get("primary", "one of F0 to F8", |text| <[_; 1]>::try_from(codes(text)?).ok())?
                .map(|[code]| code),
            secondary: self.get("secondary", "codes from F0 to F8", codes)?.unwrap_or_default(),
            step: self.number("step")?.map(|step| step as usize),
            note: self.0.get("note").cloned().unwrap_or_default(),
        };
        Ok(Label {
            id: self.0.get("id").cloned().unwrap_or_default(),
            annotator: annotator_name(needed("annotator")?)?,
            adjudicates: self.flag("adjudicates")?,
            ruling: ruling.checked(if attempt == episode.attempt { episode.totals.steps } else { usize::MAX })?,
            blind: self.flag("blind")?,
            made: made.unwrap_or(now),
            task: slot.task,
            repeat: slot.repeat,
            attempt,
        })
    }
}

/// Excel saves `007` as `7` unless the cell is marked as text, so a number stands for the one task that it equals.
fn task_named(cell: &str, run: &Run) -> Result<String> {
    let id = spreadsheet::id_from_text(cell);
    let is_number = id.bytes().all(|byte| byte.is_ascii_digit());
    let ids = || run.manifest.planned.iter().map(|slot| slot.task.as_str());
    if !is_number || ids().any(|own| own == id) {
        return Ok(id.to_owned());
    }
    let mut equal = BTreeSet::from_iter(ids().filter(|own| own.trim_start_matches('0') == id.trim_start_matches('0')));
    ensure!(equal.len() < 2, "the task {id} could be any of {equal:?}; format the column as text, and write its zeros");
    Ok(equal.pop_first().unwrap_or(id).to_owned())
}

fn call(text: &str) -> Option<Call> {
    let word = fold(text).replace('_', "");
    Call::ALL
        .into_iter()
        .find(|call| word == fold(call.name()) || word.trim_end_matches(".0") == (*call as u8).to_string())
}

fn codes(text: &str) -> Option<Vec<Code>> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| serde_json::from_value(json!(fold(word).to_uppercase())).ok()).collect()
}
