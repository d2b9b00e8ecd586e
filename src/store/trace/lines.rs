//! Reads and appends to JSON Lines files, with only one line in memory. It does not know what a line means.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde_json::Value;

use super::layout;
use crate::files;
use crate::files::limit::{self, MAX_RUN_RECORD_BYTES};

const BLOCK_BYTES: u64 = 16 << 10;

/// Returns the lines that are not blank, each with its line break if it has one. A missing file has none.
pub fn read(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    let mut reader = match limit::open_regular(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(BufReader::new(opened?)),
    };
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.as_mut()?.take(MAX_RUN_RECORD_BYTES + 1).read_until(b'\n', &mut line);
        if line.len() as u64 > MAX_RUN_RECORD_BYTES {
            return Some(Err(io::ErrorKind::FileTooLarge.into()));
        }
        length.map(|length| (length > 0).then_some(line)).transpose()
    });
    Ok(lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty())))
}

/// A killed process may have left an unfinished last line. It is removed first, or it would run into the new line.
pub fn append(path: &Path, record: &Value) -> io::Result<()> {
    layout::create_parent_folder(path)?;
    let mut file = files::private_options().read(true).append(true).open(path)?;
    file.set_len(line_start(&file, file.metadata()?.len())?)?;
    file.write_all(format!("{record}\n").as_bytes())
}

/// Returns whether the last line is complete and starts with this text. It reads no other line.
pub fn last_starts_with(path: &Path, prefix: &str) -> io::Result<bool> {
    let file = limit::open_regular(path)?;
    let length = file.metadata()?.len();
    if length == 0 || line_start(&file, length)? != length {
        return Ok(false);
    }
    let mut start = vec![0; prefix.len()];
    file.read_exact_at(&mut start, line_start(&file, length - 1)?)?;
    Ok(start == prefix.as_bytes())
}

/// Returns the offset that follows the last line break before `end`, or 0 if there is none.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    while end > 0 {
        let start = end.saturating_sub(BLOCK_BYTES);
        let mut block = vec![0; (end - start) as usize];
        file.read_exact_at(&mut block, start)?;
        if let Some(offset) = memchr::memrchr(b'\n', &block) {
            return Ok(start + offset as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_line_replaces_an_unfinished_one_of_any_length() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let block = BLOCK_BYTES as usize;
        for complete in ["", "1\n"] {
            for length in [0, 1, block - 1, block, 3 * block] {
                std::fs::write(&path, complete.to_owned() + &"x".repeat(length)).unwrap();
                append(&path, &json!(23)).unwrap();
                assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("{complete}23\n"));
                assert!(last_starts_with(&path, "2").unwrap());
            }
        }
    }
}
