//! Copies a zipped workbook without its empty cells, and within the limits on its unpacked size. It reads no values.
//!
//! A spreadsheet writes an XML element for every formatted cell, even if it is empty. There may be millions of them,
//! and a search finds them far faster than an XML parser reads them.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::files::limit::{self, MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CONTENT_BYTES};
use crate::text::pattern;

/// Each piece of this size is searched by itself. An empty cell that lies across two pieces simply stays.
const PIECE_BYTES: u64 = 256 << 10;

/// Returns the copy as a temporary file. Sizes are measured by unpacking, because the stated ones may be false.
pub fn without_empty_cells(mut workbook: ZipArchive<impl Read + Seek>) -> Result<File> {
    let mut copy = ZipWriter::new(BufWriter::new(tempfile::tempfile()?));
    let mut unpacked_bytes = 0;
    let mut kept_bytes = 0;
    for index in 0..workbook.len() {
        let mut entry = workbook.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let is_sheet = name.starts_with("xl/worksheets/") && name.ends_with(".xml");
        copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        let mut piece = Vec::new();
        while let length @ 1.. = entry.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? {
            if is_sheet {
                piece = remove_empty_cells(&piece);
            }
            unpacked_bytes += length as u64;
            kept_bytes += piece.len() as u64;
            require_at_most(unpacked_bytes, MAX_WORKBOOK_BYTES, "delete its empty rows and columns")?;
            require_at_most(kept_bytes, MAX_WORKBOOK_CONTENT_BYTES, "split it")?;
            copy.write_all(&piece)?;
            piece.clear();
        }
    }
    Ok(copy.finish()?.into_inner()?)
}

fn require_at_most(bytes: u64, max_bytes: u64, remedy: &str) -> Result<()> {
    ensure!(bytes <= max_bytes, "unpacked, {}; {remedy}", limit::over_limit_message(max_bytes));
    Ok(())
}

/// Removes each run of empty rows or cells, unless the next one needs it: a row or a cell without the attribute `r`
/// takes its position from the one before it.
fn remove_empty_cells(xml: &[u8]) -> Vec<u8> {
    static EMPTY_RUN_AND_NEXT_TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) (?: <row\ [^<>]* (?: /> | > (?: <c\ [^<>]* (?: /> | ></c> ) )* </row> ) )+ (?: <row\ r= | </sheetData> )
            | (?: <c\ [^<>]* (?: /> | ></c> ) )+ (?: <c\ r= | </row> )",
        )
    });
    let mut kept = Vec::new();
    // A piece may begin or end inside a character.
    for chunk in xml.utf8_chunks() {
        let mut copied_to = 0;
        for found in EMPTY_RUN_AND_NEXT_TAG.find_iter(chunk.valid()) {
            kept.extend_from_slice(&chunk.valid().as_bytes()[copied_to..found.start()]);
            copied_to = found.start() + found.as_str().rfind('<').unwrap_or_default();
        }
        kept.extend_from_slice(&chunk.valid().as_bytes()[copied_to..]);
        kept.extend_from_slice(chunk.invalid());
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::remove_empty_cells;

    #[test]
    fn empty_cells_are_removed_unless_a_position_depends_on_them() {
        let filled = r#"<c r="B1" t="inlineStr"><is><t>가</t></is></c>"#;
        let empty_rows = r#"<row r="2" s="1"/><row r="3"><c r="A3" s="1"/><c r="B3"></c></row>"#;
        let sheet = format!(r#"<row r="1"><c r="A1"/>{filled}<c r="C1" s="1"/></row>{empty_rows}</sheetData>"#);
        let expected = format!(r#"<row r="1">{filled}</row></sheetData>"#);
        assert_eq!(remove_empty_cells(sheet.as_bytes()), expected.as_bytes());

        let positional = r#"<row r="4"/><row><c r="C5"/><c><v>1</v></c></row>가"#.as_bytes();
        let cut_in_a_character = &positional[..positional.len() - 1];
        assert_eq!(remove_empty_cells(cut_in_a_character), cut_in_a_character);
    }
}
