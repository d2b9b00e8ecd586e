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
    let raw_names: Vec<_> = (0..zip.len()).map(|index| raw_name(&mut zip, index)).collect();
    let names = decode_names(&raw_names).into_iter().enumerate();
    let files: Vec<_> = names.filter_map(|(index, name)| Some((index, file_name(&name)?))).collect();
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

fn raw_name(zip: &mut Zip, index: usize) -> Vec<u8> {
    zip.by_index_raw(index).map_or_else(|_| format!("file {}", index + 1).into(), |entry| entry.name_raw().to_vec())
}

/// Korean programs write names in CP949, and do not say so. One name is too short to tell its encoding, so they are
/// decoded together. A name that is clearly UTF-8 is decoded alone, as another program may have added it.
fn decode_names(raw_names: &[Vec<u8>]) -> Vec<String> {
    let clear_name =
        |raw: &[u8]| str::from_utf8(raw).ok().filter(|name| name.chars().any(|c| c.len_utf8() > 2)).map(str::to_owned);
    let unclear = raw_names.iter().filter(|raw| clear_name(raw).is_none());
    let lines = unclear.flat_map(|raw| raw.iter().copied().filter(|byte| *byte != b'\n').chain([b'\n']));
    let decoded = text::decode(&Vec::from_iter(lines));
    let mut decoded_names = decoded.split('\n');
    let name = |raw: &Vec<u8>| clear_name(raw).unwrap_or_else(|| decoded_names.next().unwrap_or_default().to_owned());
    raw_names.iter().map(name).collect()
}

/// Returns `None` for a folder or a system's own file.
fn file_name(written: &str) -> Option<String> {
    let name = text::nfc(written).replace('\\', "/");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_the_encoding_of_the_others() {
        let cp949 = |name| encoding_rs::EUC_KR.encode(name).0.into_owned();
        let raw_names = [cp949("책.txt"), "서식.hwp".into(), cp949("명단.csv")];
        assert_eq!(decode_names(&raw_names), ["책.txt", "서식.hwp", "명단.csv"]);
        assert_eq!(decode_names(&["café.txt".into()]), ["café.txt"]);
    }
}
