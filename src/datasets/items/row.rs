//! This module reads the rows of an item file one at a time, because with their pictures they would not all fit in
//! memory. It does not know what kind of item a row is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::datasets::media::MediaStore;
use crate::datasets::records::table::CsvHeader;
use crate::datasets::records::{self, Record, RecordSchema, RecordStream, json, parquet};
use crate::domain::task::item::Media;
use crate::files::{limit, unpack};
use crate::text;

pub const PICTURE_FIELDS: &[&str] = &["image", "image_path", "img_filename", "screenshot"];
pub const VIDEO_FIELDS: &[&str] = &["video_path"];
pub const TASK_ID_FIELDS: &[&str] = &["annotation_id", "task_id"];
pub const INSTRUCTION_FIELDS: &[&str] =
    &["instruction_ko", "instruction", "confirmed_task", "task", "goal", "query", "question"];

pub const SCHEMA: RecordSchema = RecordSchema {
    is_field: |name| HEADER_FIELDS.iter().any(|known| is_same_name(name, known)),
    is_surely_record: |_| false,
    expected: "An item needs `image` and: `instruction` with `gold_bbox` (as in ScreenSpot); `task_id` with \
        `action_json` (Multimodal Mind2Web); `question` with options and `answer` (K-MMBench); or `question`, \
        `caption` and `gpt_answer` (K-LLaVA-W). Or it needs `video_path` and questions (GUI-World)",
};
/// A table's header row is recognised by these names.
const HEADER_FIELDS: &[&str] =
    &["image", "instruction", "question", "answer", "task_id", "action_json", "gold_bbox", "bbox", "video_path"];
/// A smaller file is read whole, so it may have any format and encoding that a task file may have.
const MIN_STREAMED_BYTES: u64 = 4 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One row of an item file, or an object inside a row. Its methods take a list of names for one field, because
/// benchmarks name the same field differently.
#[derive(Clone)]
pub struct ItemRow {
    /// The file and the line, as an error shows them.
    pub location: String,
    fields: Vec<(String, Value)>,
}

/// Returns the file's first row. For a Parquet file with no picture or video, it has only the names of the columns.
pub fn read_first(path: &Path) -> Option<ItemRow> {
    if let Some(names) = parquet::column_names(path) {
        let header = ItemRow::from_fields(names.into_iter().map(|name| (name, Value::Null)));
        if !header.has(PICTURE_FIELDS) && !header.has(VIDEO_FIELDS) {
            return Some(header);
        }
    }
    read_all(path).next()?.ok()
}

pub fn read_all(path: &Path) -> impl Iterator<Item = Result<ItemRow>> + use<> {
    let file = path.display().to_string();
    let unit = if parquet::column_names(path).is_some() { "row" } else { "line" };
    let records = open_records(path).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
    records.map(move |record| {
        let Record { line, fields } = record.with_context(|| file.clone())?;
        Ok(ItemRow { location: format!("{file}, {unit} {line}"), fields })
    })
}

/// Parses every row. An error says which row it is from.
pub fn parse_each<T>(
    rows: impl Iterator<Item = Result<ItemRow>>,
    mut parse: impl FnMut(&ItemRow) -> Result<T>,
) -> Result<Vec<T>> {
    let mut parsed = Vec::new();
    for row in rows {
        let row = row?;
        parsed.push(parse(&row).context(row.location)?);
        records::require_within_limit(parsed.len())?;
    }
    Ok(parsed)
}

fn open_records(path: &Path) -> Result<RecordStream> {
    let mut file = BufReader::new(limit::open_regular(path)?);
    let size = file.get_ref().metadata()?.len();
    let start = file.fill_buf()?;
    if parquet::is_parquet(start) {
        return parquet::stream(File::open(path)?);
    }
    if size >= MIN_STREAMED_BYTES && is_json_lines(start) {
        return Ok(stream_json_lines(file));
    }
    match limit::read_table(path) {
        Ok(bytes) => Ok(Box::new(records::read(&bytes, SCHEMA)?.into_iter().map(Ok))),
        // VLMEvalKit's tables hold their pictures, and so are too large to be read whole.
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            Ok(Box::new(CsvHeader::find(start, SCHEMA).ok_or(error)?.records(file)))
        }
        Err(error) => Err(error.into()),
    }
}

/// Returns whether a file that starts with these bytes is JSON Lines. Indented JSON has a line break after its first
/// brace.
fn is_json_lines(mut start: &[u8]) -> bool {
    while let Some(rest) = start.strip_prefix(BYTE_ORDER_MARK.as_bytes()) {
        start = rest;
    }
    start.strip_prefix(b"{").is_some_and(|rest| !matches!(rest.first(), Some(b'\r' | b'\n')))
}

fn stream_json_lines(mut file: BufReader<File>) -> RecordStream {
    let lines = std::iter::from_fn(move || read_line(&mut file).transpose()).zip(1..);
    let filled_lines = lines.filter(|(text, _)| !text.as_ref().is_ok_and(String::is_empty));
    Box::new(filled_lines.map(|(text, line)| {
        let fields = text.and_then(|text| json::fields(&text).context("this is not a valid JSON object"));
        Ok(Record { line, fields: fields.with_context(|| format!("line {line}"))? })
    }))
}

/// Returns the next line, trimmed and in NFC, or `None` at the end of the file.
fn read_line(file: &mut BufReader<File>) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    file.take(limit::MAX_FILE_BYTES).read_until(b'\n', &mut bytes)?;
    if bytes.is_empty() {
        return Ok(None);
    }
    let cause = limit::over_limit_message(limit::MAX_FILE_BYTES);
    ensure!((bytes.len() as u64) < limit::MAX_FILE_BYTES, "{cause}; write each item on a line of its own");
    // No other encoding is detected here. One line has too little text to show it, and detection would be slow on
    // megabytes of embedded pictures.
    let line = str::from_utf8(&bytes).context("save a file of this size as UTF-8")?;
    Ok(Some(text::nfc(line.trim_start_matches(BYTE_ORDER_MARK).trim())))
}

/// Compares two field names, ignoring case and separators.
fn is_same_name(name: &str, known: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }
    letters(name).eq(letters(known))
}

impl ItemRow {
    fn from_fields(fields: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self { location: String::new(), fields: fields.into_iter().collect() }
    }

    /// Returns whether the row has one of these fields, even a blank one.
    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|known| self.fields.iter().any(|(name, _)| is_same_name(name, known)))
    }

    /// Returns the value of the first of these fields that is not blank.
    pub fn get(&self, names: &[&str]) -> Option<&Value> {
        let filled = || self.fields.iter().filter(|(_, value)| !records::is_blank(value));
        let (_, value) = names.iter().find_map(|known| filled().find(|(name, _)| is_same_name(name, known)))?;
        Some(value)
    }

    /// Returns the same value as [`Self::get`], but parses a cell that holds a JSON array or object.
    pub fn json(&self, names: &[&str]) -> Option<Value> {
        let value = self.get(names)?;
        let json_cell = value.as_str().filter(|cell| cell.trim_start().starts_with(['[', '{']));
        let parsed = json_cell.and_then(|cell| serde_json::from_str(cell).ok());
        Some(parsed.unwrap_or_else(|| value.clone()))
    }

    /// Returns a field that holds an object, as a row of its own.
    pub fn object(&self, names: &[&str]) -> Option<Self> {
        match self.json(names)? {
            Value::Object(fields) => Some(Self::from_fields(fields)),
            _ => None,
        }
    }

    /// Returns the first of these fields that holds a string or a number.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| records::scalar_text(self.get(&[name])?))
    }

    pub fn required_text(&self, names: &[&str]) -> Result<String> {
        if let Some(text) = self.text(names) {
            return Ok(text);
        }
        let value = self.get(names).ok_or_else(|| self.missing_field_error(names[0]))?;
        records::require_scalar_text(names[0], value)
    }

    /// Returns the row's picture. A picture that is embedded in the row is saved to the cache.
    pub fn picture(&self, store: &MediaStore) -> Result<Media> {
        let value = self.get(PICTURE_FIELDS).ok_or_else(|| self.missing_field_error(PICTURE_FIELDS[0]))?;
        let row_index = value.as_u64().map(|index| index.to_string());
        let written = row_index.as_deref().or(value.as_str()).or(value["bytes"].as_str()).or(value["path"].as_str());
        let written = written.context("image is neither a path nor a picture")?.trim();
        let base64 = written.rsplit_once(";base64,").map_or(written, |(_, data)| data);
        // A path can be valid Base64 too, so the bytes must look like a picture unless the row says that they are one.
        if let Ok(bytes) = BASE64_STANDARD.decode(base64)
            && (value["bytes"].is_string() || image::guess_format(&bytes).is_ok())
        {
            return store.save_embedded(&bytes);
        }
        unpack::safe_relative_path(written)?;
        Ok(Media::Picture(written.to_owned()))
    }

    pub fn missing_field_error(&self, name: &str) -> anyhow::Error {
        anyhow!("{name} is missing or empty (found: {})", self.field_names())
    }

    /// Returns the names of the row's fields, as an error shows them.
    pub fn field_names(&self) -> String {
        let names: Vec<&str> = self.fields.iter().map(|(name, _)| name.as_str()).collect();
        text::printable(&names.join(", "), 400)
    }
}
