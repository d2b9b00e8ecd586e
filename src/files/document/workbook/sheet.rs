//! Collects one sheet's cells, merges and notes, and writes them. It does not know the workbook's format.

use std::collections::BTreeMap;

use crate::files::document::blocks::{self, Block};
use crate::files::document::content::Piece;
use crate::files::document::table::{self, Cell};

/// A row and a column, counted from 0.
pub type Place = (usize, usize);

#[derive(Default)]
pub struct Sheet {
    texts: BTreeMap<Place, String>,
    /// The last place of each merged cell, by its first place.
    merges: BTreeMap<Place, Place>,
    /// What lies over the cells: text boxes, charts and pictures.
    drawings: Vec<Block>,
}

impl Sheet {
    pub fn set(&mut self, place: Place, text: String) {
        if !text.trim().is_empty() {
            self.texts.insert(place, text);
        }
    }

    pub fn merge(&mut self, first: Place, last: Place) {
        self.merges.insert(first, (last.0.max(first.0), last.1.max(first.1)));
    }

    pub fn add_link(&mut self, place: Place, url: &str) {
        if let Some(text) = self.texts.get_mut(&place) {
            *text = blocks::link(text, url);
        }
    }

    pub fn add_note(&mut self, place: Place, note: &str) {
        self.texts.entry(place).or_default().push_str(&format!(" [note: {}]", note.trim()));
    }

    pub fn add_drawing(&mut self, text: String) {
        self.drawings.push(Block::Paragraph(text));
    }

    pub fn into_pieces(mut self, name: &str, is_hidden: bool) -> [Piece; 2] {
        self.remove_covered_texts();
        let cell = |((row, column), text): (Place, String)| {
            let (last_row, last_column) = self.merges.get(&(row, column)).copied().unwrap_or((row, column));
            Cell { rows: row..last_row + 1, columns: column..last_column + 1, content: vec![Block::Paragraph(text)] }
        };
        let mut blocks = table::to_blocks(self.texts.into_iter().map(cell).collect());
        blocks.extend(self.drawings);
        if blocks.is_empty() {
            blocks.push(Block::Paragraph("(empty)".to_owned()));
        }
        let hidden = if is_hidden { " (hidden)" } else { "" };
        [Piece::Title(format!("Sheet: {name}{hidden}")), Piece::Text(blocks::to_markdown(&blocks))]
    }

    /// A file may keep the values that a merge covers. Excel does not show them.
    fn remove_covered_texts(&mut self) {
        for (first, last) in &self.merges {
            let places = self.texts.range(*first..=*last).map(|(place, _)| *place);
            let covered: Vec<_> =
                places.filter(|place| place != first && (first.1..=last.1).contains(&place.1)).collect();
            for place in covered {
                self.texts.remove(&place);
            }
        }
    }
}

pub fn boolean_text(value: bool) -> String {
    value.to_string().to_uppercase()
}
