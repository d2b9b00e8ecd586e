//! Reads what `office_oxide` does not give of an XLS workbook: its number formats and its text boxes. The records are
//! those of Microsoft's specification MS-XLS.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use crate::text;

const BOF: u16 = 0x0809;
const CONTINUE: u16 = 0x003c;
const DATE_1904: u16 = 0x0022;
const FORMAT: u16 = 0x041e;
const OBJ: u16 = 0x005d;
const TXO: u16 = 0x01b6;
const XF: u16 = 0x00e0;
/// The version that Excel has written since 1997. Earlier ones have texts in the system's encoding.
const BIFF8: u16 = 0x0600;
/// The kind of object that holds a cell's note.
const NOTE_OBJECT: u16 = 0x0019;

#[derive(Debug, Default)]
pub struct XlsExtras {
    pub counts_from_1904: bool,
    pub text_boxes: Vec<String>,
    /// The id of each cell style's number format.
    format_ids: Vec<u16>,
    format_codes: HashMap<u16, String>,
}

impl XlsExtras {
    pub fn read(file: &[u8]) -> Option<Self> {
        let mut file = cfb::CompoundFile::open(Cursor::new(file)).ok()?;
        let name = if file.is_stream("Workbook") { "Workbook" } else { "Book" };
        let mut stream = Vec::new();
        file.open_stream(name).ok()?.read_to_end(&mut stream).ok()?;
        Some(Self::from_stream(&stream))
    }

    /// Returns the id of a cell style's number format, with its code if that is not a built-in one.
    pub fn number_format(&self, style: u16) -> (u16, Option<&str>) {
        let id = self.format_ids.get(usize::from(style)).copied().unwrap_or_default();
        (id, self.format_codes.get(&id).map(String::as_str))
    }

    fn from_stream(stream: &[u8]) -> Self {
        let mut extras = Self::default();
        let mut records = records(stream).peekable();
        let is_unicode = records.peek().is_some_and(|(kind, data)| *kind == BOF && word(data, 0) == BIFF8);
        let mut is_note = false;
        while let Some((kind, data)) = records.next() {
            match kind {
                DATE_1904 => extras.counts_from_1904 = word(data, 0) == 1,
                XF => extras.format_ids.push(word(data, 2)),
                FORMAT => {
                    let code = if is_unicode { unicode_text(tail(data, 4)) } else { text::decode(tail(data, 3)) };
                    extras.format_codes.insert(word(data, 0), code);
                }
                OBJ => is_note = word(data, 4) == NOTE_OBJECT,
                TXO if !is_note && word(data, 10) > 0 => {
                    // The text follows in records of its own, and its styles come after those.
                    let mut text = String::new();
                    while text.encode_utf16().count() < word(data, 10).into()
                        && let Some((_, part)) = records.next_if(|(kind, _)| *kind == CONTINUE)
                    {
                        text += &unicode_text(part);
                    }
                    extras.text_boxes.push(text);
                }
                _ => {}
            }
        }
        extras
    }
}

/// Returns the kind and the data of each record. It stops at one that is cut short.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = stream.split_at_checked(4)?;
        let (data, rest) = rest.split_at_checked(word(header, 2).into())?;
        stream = rest;
        Some((word(header, 0), data))
    })
}

/// Returns the number of two bytes at the offset, or 0 if the data is too short.
fn word(data: &[u8], offset: usize) -> u16 {
    tail(data, offset).first_chunk().map_or(0, |bytes| u16::from_le_bytes(*bytes))
}

fn tail(data: &[u8], offset: usize) -> &[u8] {
    data.get(offset..).unwrap_or_default()
}

/// The first byte says whether each character has two bytes, or only its low one.
fn unicode_text(data: &[u8]) -> String {
    match data.split_first() {
        Some((flags, units)) if flags & 1 == 1 => encoding_rs::UTF_16LE.decode_without_bom_handling(units).0.into(),
        _ => tail(data, 1).iter().copied().map(char::from).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_and_text_boxes_are_read_and_no_damage_adds_text() {
        let record = |kind: u16, data: &[u8]| [&kind.to_le_bytes(), &(data.len() as u16).to_le_bytes(), data].concat();
        let stream = [
            record(BOF, &[0, 6]),
            record(FORMAT, b"\xa4\0\x02\0\x010\0\xd0\xc6"),
            record(XF, b"\0\0\xa4\0"),
            record(TXO, b"0123456789\x02\0"),
            record(CONTINUE, b"\0a"),
            record(CONTINUE, b"\x01\0\xac"),
            record(CONTINUE, b"\0styles"),
        ]
        .concat();
        let extras = XlsExtras::from_stream(&stream);
        assert_eq!(extras.number_format(0), (164, Some("0원")));
        assert_eq!(extras.text_boxes, ["a가"]);

        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut damaged = stream[..rng.usize(1..=stream.len())].to_vec();
            let place = rng.usize(..damaged.len());
            damaged[place] = rng.u8(..);
            assert!(XlsExtras::from_stream(&damaged).text_boxes.concat().chars().count() < damaged.len());
        }
    }
}
