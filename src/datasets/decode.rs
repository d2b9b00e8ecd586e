//! Turns a task file's bytes into text.

use anyhow::{Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, Encoding, UTF_8};

use super::at_line;
use crate::files::spreadsheet::workbook::is_workbook;

const REMEDY: &str = "save it as UTF-8 (in Excel, \"CSV UTF-8\")";

/// Composed text with `\n` line ends, from UTF-8, UTF-16 with its mark, or CP949.
pub fn text(bytes: &[u8]) -> Result<String> {
    ensure!(!is_workbook(bytes), "this is a workbook or an archive, not text; {REMEDY}");
    let (text, _, damaged) = encoding(bytes).decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(offset) = text.find(|c| c == '\0' || (damaged && c == char::REPLACEMENT_CHARACTER)) {
        let line = 1 + text[..offset].matches('\n').count();
        bail!(at_line(line, format!("the encoding is not UTF-8, CP949 or UTF-16 with a byte order mark; {REMEDY}")));
    }
    Ok(crate::text::nfc(&text))
}

/// Western text can be valid CP949 too, so it takes the detector's word and not just a clean decoding.
fn encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let is_korean = |tld| detector.guess(tld, Utf8Detection::Allow) == EUC_KR;
    let is_western = detector.guess(None, Utf8Detection::Allow) == encoding_rs::WINDOWS_1252;
    if is_korean(Some(b"kr")) && !is_western { EUC_KR } else { UTF_8 }
}
