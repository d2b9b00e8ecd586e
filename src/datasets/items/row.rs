//! The rows of an item file, one at a time, since with their pictures they would not fit in memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::datasets::record::{Record, Records};
use crate::datasets::{self, Kind, parquet};
use crate::files::limit;
use crate::text;

pub const PICTURE: &[&str] = &["image", "image_path", "img_filename", "screenshot"];
/// A smaller file is read whole, and so may be in any format and encoding of a task file.
const STREAMED_FROM: u64 = 4 << 20;
/// By which a table's header is known.
const COLUMNS: &[&str] =
    &["image", "instruction", "question", "answer", "task_id", "action_json", "gold_bbox", "bbox", "video_path"];

#[derive(Clone)]
pub struct Row {
    /// The file and the line.
    pub place: String,
    fields: Vec<(String, Value)>,
}

/// Of Parquet, only the columns' names.
pub fn first(path: &Path) -> Option<Row> {
    let columns = parquet::columns(path).map(|names| Row::of(names.into_iter().map(|name| (name, Value::Null))));
    match columns {
        Some(row) if !row.has(PICTURE) && !row.has(super::videos::PATH) => Some(row),
        _ => all(path).next()?.ok(),
    }
}

pub fn all(path: &Path) -> impl Iterator<Item = Result<Row>> + use<> {
    let (file, unit) = (path.display().to_string(), if parquet::columns(path).is_some() { "row" } else { "line" });
    let records = records(path).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
    records.map(move |record| {
        let Record { line, fields } = record.with_context(|| file.clone())?;
        Ok(Row { place: format!("{file}, {unit} {line}"), fields })
    })
}

fn records(path: &Path) -> Result<Records> {
    let mut file = BufReader::new(File::open(path)?);
    let (size, start) = (file.get_ref().metadata()?.len(), file.fill_buf()?);
    if parquet::is_parquet(start) {
        return parquet::stream(File::open(path)?);
    }
    let opening = String::from_utf8_lossy(start);
    let is_lines =
        opening.trim_start_matches('\u{feff}').strip_prefix('{').is_some_and(|rest| !rest.starts_with(['\r', '\n']));
    if size < STREAMED_FROM || !is_lines {
        let kind = Kind {
            is_field: |name| COLUMNS.iter().any(|known| is_named(name, known)),
            is_surely_record: |_| false,
            expected: super::EXPECTED,
        };
        return Ok(Box::new(datasets::records(&limit::read(path)?, kind)?.into_iter().map(Ok)));
    }
    let mut next = move || -> Result<Option<String>> {
        let mut text = String::new();
        let read =
            (&mut file).take(limit::FILE_BYTES).read_line(&mut text).context("save a file of this size as UTF-8")?;
        ensure!((read as u64) < limit::FILE_BYTES, limit::over(limit::FILE_BYTES));
        Ok((read > 0).then(|| text::nfc(text.trim_start_matches('\u{feff}').trim())))
    };
    let lines = std::iter::from_fn(move || next().transpose()).zip(1..);
    Ok(Box::new(lines.filter(|(text, _)| !text.as_ref().is_ok_and(String::is_empty)).map(|(text, line)| {
        let fields = text.and_then(|text| datasets::json::fields(&text).context("this is not a valid JSON object"));
        Ok(Record { line, fields: fields.with_context(|| format!("line {line}"))? })
    })))
}

/// Ignores case and separators.
fn is_named(name: &str, known: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }
    letters(name).eq(letters(known))
}

impl Row {
    pub fn of(fields: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self { place: String::new(), fields: Vec::from_iter(fields) }
    }

    /// Blank or not.
    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|known| self.fields.iter().any(|(name, _)| is_named(name, known)))
    }

    /// The first of these that is not blank.
    pub fn get(&self, names: &[&str]) -> Option<&Value> {
        let filled = || self.fields.iter().filter(|(_, value)| !datasets::record::is_blank(value));
        names.iter().find_map(|known| filled().find(|(name, _)| is_named(name, known))).map(|(_, value)| value)
    }

    /// With JSON in a cell read as JSON.
    pub fn structure(&self, names: &[&str]) -> Option<Value> {
        let value = self.get(names)?;
        let cell = value.as_str().filter(|cell| cell.trim_start().starts_with(['[', '{']));
        Some(cell.and_then(|cell| serde_json::from_str(cell).ok()).unwrap_or_else(|| value.clone()))
    }

    pub fn inner(&self, names: &[&str]) -> Option<Self> {
        if let Value::Object(fields) = self.structure(names)? { Some(Self::of(fields)) } else { None }
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| text_of(self.get(&[name])?))
    }

    pub fn need(&self, names: &[&str]) -> Result<String> {
        match (self.text(names), self.get(names)) {
            (Some(text), _) => Ok(text),
            (None, Some(other)) => {
                bail!("{} should be text, and is {}", names[0], text::printable(&other.to_string(), 60))
            }
            (None, None) => Err(self.lacks(names[0])),
        }
    }

    pub fn lacks(&self, name: &str) -> anyhow::Error {
        anyhow!("{name} is missing or empty (found: {})", self.found())
    }

    pub fn found(&self) -> String {
        text::printable(&Vec::from_iter(self.fields.iter().map(|(name, _)| name.as_str())).join(", "), 400)
    }
}

pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text::nfc(text.trim())),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
