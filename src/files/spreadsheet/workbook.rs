//! Writes .xlsx workbooks, and reads the cells of .xlsx, .xls and .ods workbooks as text.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Seek};

use anyhow::{Result, anyhow, ensure};
use calamine::{Data, Dimensions, Reader, SheetType, Sheets};
use jiff::{SignedDuration, Timestamp};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::Value;
use zip::ZipArchive;

use super::cell::{escape_formulas, unescape_formulas};
use super::columns::columns;
use super::compact;
use crate::files::limit;
use crate::text::nfc;

pub struct Sheet {
    pub name: String,
    /// The cells that are not empty, by row and then by column, both counted from 0.
    pub rows: BTreeMap<u32, BTreeMap<u32, String>>,
}

pub fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0")
}

/// Returns a workbook with one row for each JSON object. A column that holds text is formatted as text, so that Excel
/// does not convert what people type there.
pub fn write(name: &str, rows: &[Value]) -> Result<Vec<u8>> {
    let mut workbook = Workbook::new();
    let as_text = Format::new().set_num_format("@");
    let sheet = workbook.add_worksheet().set_name(name)?.set_freeze_panes(1, 0)?;
    for (key, column) in columns(rows).into_iter().zip(0..) {
        if rows.iter().any(|row| row[key].is_string()) {
            sheet.set_column_format(column, &as_text)?;
        }
        sheet.write_string_with_format(0, column, key, &Format::new().set_bold())?;
        for (row, number) in rows.iter().zip(1..) {
            match &row[key] {
                Value::Number(value) => sheet.write_number(number, column, value.as_f64().unwrap_or_default())?,
                Value::Bool(value) => sheet.write_boolean(number, column, *value)?,
                // A text cell never runs as a formula. It is escaped only if it already looks escaped, so that it is
                // read back unchanged.
                Value::String(text) if unescape_formulas(text) != *text => {
                    sheet.write_string_with_format(number, column, escape_formulas(text), &as_text)?
                }
                Value::String(text) => sheet.write_string_with_format(number, column, text, &as_text)?,
                _ => sheet,
            };
        }
    }
    sheet.set_autofit_max_width(400).autofit();
    Ok(workbook.save_to_buffer()?)
}

pub fn read(bytes: &[u8]) -> Result<Vec<Sheet>> {
    match ZipArchive::new(Cursor::new(bytes)) {
        Ok(zipped) => read_sheets(&compact::without_empty_cells(zipped)?),
        Err(_) => read_sheets(Cursor::new(bytes)),
    }
}

fn read_sheets(file: impl Read + Seek + Clone) -> Result<Vec<Sheet>> {
    let mut workbook = calamine::open_workbook_auto_from_rs(file)
        .map_err(|_| anyhow!("it is not a workbook that can be read; save it as .xlsx, without a password or DRM"))?;
    let mut sheets = Vec::new();
    let mut size = CellCount::default();
    let worksheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names = Vec::from_iter(worksheets.map(|sheet| sheet.name.clone()));
    for name in names {
        let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
        let mut add = |(row, column): (u32, u32), value: &Data| {
            let text = text_of(value);
            if !text.is_empty() {
                size.add(&text)?;
                rows.entry(row).or_default().insert(column, text);
            }
            anyhow::Ok(())
        };
        if let Sheets::Xlsx(workbook) = &mut workbook {
            // Cells are read one by one, because one stray cell in a far corner makes a range too large for memory.
            let mut cells = workbook.worksheet_cells_reader(&name)?;
            while let Some(cell) = cells.next_cell()? {
                add(cell.get_position(), &cell.get_value().clone().into())?;
            }
            drop(cells);
            fill_merged(&mut rows, &workbook.merge_cells_by_sheet_name(&name)?, &mut size)?;
        } else {
            let range = workbook.worksheet_range(&name)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                add((top + row as u32, left + column as u32), value)?;
            }
        }
        sheets.push(Sheet { name, rows });
    }
    Ok(sheets)
}

/// Counts the cells that were read. Many cells can share one stored text, so the file's size does not limit them.
#[derive(Default)]
struct CellCount {
    cells: usize,
    text_bytes: u64,
}

impl CellCount {
    fn add(&mut self, text: &str) -> Result<()> {
        self.cells += 1;
        self.text_bytes += text.len() as u64;
        ensure!(self.cells <= limit::MAX_VALUES, "it is over the limit of {} values; split it", limit::MAX_VALUES);
        let max_bytes = limit::MAX_WORKBOOK_CONTENT_BYTES;
        ensure!(self.text_bytes <= max_bytes, "unpacked, {}; split it", limit::over_limit_message(max_bytes));
        Ok(())
    }
}

/// Returns the time at which an .xlsx says that it was last saved.
pub fn last_saved(bytes: &[u8]) -> Option<Timestamp> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut properties = String::new();
    archive.by_name("docProps/core.xml").ok()?.take(limit::MAX_FILE_BYTES).read_to_string(&mut properties).ok()?;
    let (_, element) = properties.split_once("<dcterms:modified")?;
    let (_, content) = element.split_once('>')?;
    let (time, _) = content.split_once('<')?;
    time.parse().ok()
}

/// Copies a cell that is merged down several rows into each of those rows.
fn fill_merged(
    rows: &mut BTreeMap<u32, BTreeMap<u32, String>>,
    merged: &[Dimensions],
    size: &mut CellCount,
) -> Result<()> {
    for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
        let (top, left) = area.start;
        let (bottom, _) = area.end;
        let Some(text) = rows.get(&top).and_then(|row| row.get(&left)).cloned() else { continue };
        for (_, row) in rows.range_mut(top..=bottom) {
            size.add(&text)?;
            row.insert(left, text.clone());
        }
    }
    Ok(())
}

fn text_of(value: &Data) -> String {
    match value {
        Data::DateTime(time) if (0.0..3e6).contains(&time.as_f64()) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let date = format!("{year}-{month:02}-{day:02}");
            let clock = format!("{hour:02}:{minute:02}:{second:02}");
            match time.as_f64() {
                ..1.0 => clock,
                _ if clock == "00:00:00" => date,
                _ => format!("{date} {clock}"),
            }
        }
        // An .ods file stores a time of day as a duration.
        Data::DurationIso(text) => match text.parse::<SignedDuration>().map(|time| time.as_secs()) {
            Ok(seconds) => format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
            Err(_) => text.clone(),
        },
        other => nfc(other.to_string().replace("\r\n", "\n").trim()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::text::fuzz;

    #[test]
    fn any_text_comes_back_from_its_cell() {
        let texts =
            Vec::from_iter(fuzz::texts(500).map(|text| nfc(&format!("{}.", text.replace('\r', "").trim_start()))));
        let written = write("labels", &Vec::from_iter(texts.iter().map(|text| json!({"note": text})))).unwrap();
        let cells = read(&written).unwrap().remove(0).rows.into_values().skip(1);
        assert_eq!(Vec::from_iter(cells.map(|row| unescape_formulas(&row[&0]))), texts);
    }

    #[test]
    fn a_damaged_workbook_is_refused_or_read_as_it_was() {
        let whole = write("labels", &[json!({"task": "가", "outcome": 1})]).unwrap();
        let cells = read(&whole).unwrap().remove(0).rows;
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] ^= rng.u8(1..);
            if let Some(sheet) = read(&bytes).unwrap_or_default().pop() {
                assert_eq!(sheet.rows, cells);
            }
        }
    }
}
