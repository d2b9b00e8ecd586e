//! Unpacks a zip's files under names of its own, within a budget. It does not look inside them.

use std::fs;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::content::{ParseError, Unreadable, ZipEntry};
use crate::files::limit::{MAX_DOCUMENT_BYTES, MAX_ZIP_BYTES, MAX_ZIP_ENTRIES};
use crate::text;

/// Systems put these into a zip unasked.
const SYSTEM_FILES: [&str; 3] = ["__MACOSX", ".DS_Store", "Thumbs.db"];

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// What a zip and the zips inside it may still unpack to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ZipBudget {
    entries: usize,
    bytes: u64,
}

impl ZipBudget {
    pub const WHOLE: Self = Self { entries: MAX_ZIP_ENTRIES, bytes: MAX_ZIP_BYTES };

    /// Takes off what a child process has unpacked.
    pub fn charge(&mut self, entries: &[ZipEntry]) -> io::Result<()> {
        self.entries = self.entries.saturating_sub(entries.len());
        for file in entries.iter().flat_map(|entry| &entry.file) {
            self.bytes = self.bytes.saturating_sub(fs::metadata(file)?.len());
        }
        Ok(())
    }
}

pub fn unpack(bytes: &[u8], folder: &Path, mut budget: ZipBudget) -> Result<Vec<ZipEntry>, ParseError> {
    let mut zip = ZipArchive::new(Cursor::new(bytes)).or(Err(Unreadable::Damaged))?;
    let files: Vec<_> = (0..zip.len()).filter_map(|index| Some((index, file_name(&mut zip, index)?))).collect();
    if files.is_empty() {
        return Err(Unreadable::Empty.into());
    }
    let (unpacked, left_out) = files.split_at(files.len().min(budget.entries));
    let mut entries = Vec::new();
    for (index, name) in unpacked {
        let file = match read_entry(&mut zip, *index, budget.bytes.min(MAX_DOCUMENT_BYTES)) {
            Ok(content) => {
                budget.bytes -= content.len() as u64;
                Ok(write_entry(folder, *index, &content)?)
            }
            Err(reason) => Err(reason),
        };
        entries.push(ZipEntry { name: name.clone(), file });
    }
    if !left_out.is_empty() {
        entries.push(ZipEntry { name: format!("{} more files", left_out.len()), file: Err(Unreadable::TooMany) });
    }
    Ok(entries)
}

/// Returns `None` for a folder or a system's own file. Korean programs write names in CP949, and do not say so.
fn file_name(zip: &mut Zip, index: usize) -> Option<String> {
    let Ok(entry) = zip.by_index_raw(index) else { return Some(format!("file {}", index + 1)) };
    let name = text::nfc(&text::decode(entry.name_raw())).replace('\\', "/");
    let is_wanted = !name.ends_with('/') && !name.split('/').any(|part| SYSTEM_FILES.contains(&part));
    is_wanted.then(|| text::printable(&name, 200))
}

fn read_entry(zip: &mut Zip, index: usize, max_bytes: u64) -> Result<Vec<u8>, Unreadable> {
    if zip.by_index_raw(index).is_ok_and(|entry| entry.encrypted()) {
        return Err(Unreadable::Locked);
    }
    let entry = zip.by_index(index).or(Err(Unreadable::Damaged))?;
    let stated_bytes = entry.size();
    if stated_bytes > max_bytes {
        return Err(Unreadable::TooLarge);
    }
    let mut content = Vec::new();
    entry.take(stated_bytes + 1).read_to_end(&mut content).or(Err(Unreadable::Damaged))?;
    if content.len() as u64 == stated_bytes { Ok(content) } else { Err(Unreadable::Damaged) }
}

fn write_entry(folder: &Path, index: usize, content: &[u8]) -> io::Result<PathBuf> {
    let path = folder.join(format!("entry-{index}"));
    fs::write(&path, content)?;
    Ok(path)
}
