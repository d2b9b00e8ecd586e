//! Reads the sheets of an XLS workbook.

use std::io::Cursor;

use office_oxide::xls::{self, CellValue, XlsDocument, XlsError};

use super::number_format::NumberFormatter;
use super::sheet::{Sheet, boolean_text};
use super::xls_records::XlsExtras;
use crate::files::document::content::{Piece, Unreadable};
use crate::files::document::picture::EmbeddedPictures;

pub fn parse_xls(bytes: &[u8], pictures: &mut EmbeddedPictures) -> Result<Vec<Piece>, Unreadable> {
    let workbook = XlsDocument::from_reader(Cursor::new(bytes)).map_err(|error| match error {
        XlsError::Encrypted | XlsError::EncryptionNotSupported(_) => Unreadable::Locked,
        _ => Unreadable::Damaged,
    })?;
    let extras = XlsExtras::read(bytes).ok_or(Unreadable::Damaged)?;
    let mut formatter = NumberFormatter::new(extras.counts_from_1904);
    let mut pieces = Vec::new();
    for source in &workbook.sheets {
        pieces.extend(read_sheet(source, &extras, &mut formatter).into_pieces(&source.name, source.hidden));
    }
    let mut drawings: Vec<_> = extras.text_boxes.iter().map(|text| format!("Text box: {text}")).collect();
    drawings.extend(workbook.chart_text().iter().map(|text| format!("Chart: {text}")));
    drawings.extend(workbook.images().iter().map(|image| pictures.add(&image.data)));
    if !drawings.is_empty() {
        pieces.extend([Piece::Title("Drawn on the sheets".to_owned()), Piece::Text(drawings.join("\n"))]);
    }
    if workbook.truncated() {
        pieces.push(Piece::Text("[Part of this file is damaged, and is left out.]".to_owned()));
    }
    Ok(pieces)
}

fn read_sheet(source: &xls::Sheet, extras: &XlsExtras, formatter: &mut NumberFormatter) -> Sheet {
    let mut sheet = Sheet::default();
    for (row, values) in source.rows.iter().enumerate() {
        for (column, value) in values.iter().enumerate() {
            let text = match value {
                CellValue::Number(number) => {
                    let style = source.xf.get(row).and_then(|styles| styles.get(column));
                    let (id, code) = extras.number_format(style.copied().unwrap_or_default());
                    formatter.format(*number, id.into(), code)
                }
                CellValue::Bool(value) => boolean_text(*value),
                other => other.as_text(),
            };
            sheet.set((row, column), text);
        }
    }
    for &(first_row, last_row, first_column, last_column) in &source.merged_cells {
        sheet.merge((first_row.into(), first_column.into()), (last_row.into(), last_column.into()));
    }
    for link in &source.hyperlinks {
        sheet.add_link((link.row_first.into(), link.col_first.into()), &link.target);
    }
    for comment in &source.comments {
        sheet.add_note((comment.row.into(), comment.col.into()), &comment.text);
    }
    sheet
}
