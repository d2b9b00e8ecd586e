//! Reads the sheets of an XLSX workbook.

use std::io::Cursor;

use office_oxide::xlsx::{Cell, CellRef, CellValue, HyperlinkTarget, SheetState, Worksheet, XlsxDocument};

use super::number_format::NumberFormatter;
use super::sheet::{Place, Sheet, boolean_text};
use crate::files::document::content::{Piece, Unreadable};
use crate::files::document::picture::EmbeddedPictures;

pub fn parse_xlsx(bytes: &[u8], pictures: &mut EmbeddedPictures) -> Result<Vec<Piece>, Unreadable> {
    let mut workbook = XlsxDocument::from_reader(Cursor::new(bytes)).or(Err(Unreadable::Damaged))?;
    workbook.ensure_styles();
    let mut formatter = NumberFormatter::new(workbook.workbook.date1904);
    let mut pieces = Vec::new();
    for worksheet in &workbook.worksheets {
        let mut sheet = Sheet::default();
        for cell in worksheet.rows.iter().flat_map(|row| &row.cells) {
            sheet.set(place(&cell.reference), cell_text(&workbook, cell, &mut formatter));
        }
        add_extras(worksheet, &mut sheet, pictures);
        pieces.extend(sheet.into_pieces(&worksheet.name, worksheet.state != SheetState::Visible));
    }
    pieces.extend(workbook.chart_text.iter().map(|text| Piece::Text(format!("Chart: {text}"))));
    for (name, _) in &workbook.unreadable_sheets {
        pieces.push(Piece::Text(format!("[The sheet {name} is damaged, and is left out.]")));
    }
    Ok(pieces)
}

fn cell_text(workbook: &XlsxDocument, cell: &Cell, formatter: &mut NumberFormatter) -> String {
    match &cell.value {
        CellValue::Number(number) => {
            let style = workbook.styles.as_ref().zip(cell.style_index);
            let id = style.and_then(|(styles, index)| styles.number_format_id_for(index));
            let code = style.and_then(|(styles, index)| styles.number_format_override_for(index));
            formatter.format(*number, id.unwrap_or_default(), code)
        }
        CellValue::Boolean(value) => boolean_text(*value),
        // A program that writes a formula may leave it to Excel to compute the value.
        CellValue::Empty => cell.formula().map(|formula| format!("={formula}")).unwrap_or_default(),
        _ => workbook.format_cell_value(cell),
    }
}

fn add_extras(worksheet: &Worksheet, sheet: &mut Sheet, pictures: &mut EmbeddedPictures) {
    let named = |name: &str| CellRef::parse(name).as_ref().map(place);
    for (first, last) in worksheet.merged_cells.iter().filter_map(|range| range.split_once(':')) {
        if let Some((first, last)) = named(first).zip(named(last)) {
            sheet.merge(first, last);
        }
    }
    for link in &worksheet.hyperlinks {
        if let HyperlinkTarget::External(url) = &link.target
            && let Some(first) = link.cell_ref.split(':').next().and_then(named)
        {
            sheet.add_link(first, url);
        }
    }
    for comment in worksheet.comments.iter() {
        sheet.add_note(named(&comment.cell_ref).unwrap_or_default(), &comment.text);
    }
    for shape in worksheet.text_shapes.iter() {
        sheet.add_drawing(format!("Text box: {}", shape.text));
    }
    for picture in worksheet.images.iter().chain(&worksheet.cell_images) {
        sheet.add_drawing(pictures.add(&picture.data));
    }
    if worksheet.damage.is_some() {
        sheet.add_drawing("[Part of this sheet is damaged, and is left out.]".to_owned());
    }
}

fn place(reference: &CellRef) -> Place {
    (reference.row as usize, reference.col as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_keeps_its_address() {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        workbook.add_worksheet().write_url_with_text(0, 0, "https://a.test/apply", "신청").unwrap();
        let pieces = parse_xlsx(&workbook.save_to_buffer().unwrap(), &mut EmbeddedPictures::default()).unwrap();
        assert_eq!(pieces[1].text(), Some("[신청](https://a.test/apply)"));
    }
}
