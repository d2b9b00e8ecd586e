//! Writes a table with merged cells as Markdown. It does not know the format that the table came from.
//!
//! A merged cell's text is repeated in each row and column that it covers, so that every row can be read alone.

use std::collections::BTreeSet;
use std::ops::Range;

use super::blocks::Block;
use crate::files::limit::MAX_DOCUMENT_CHARS;

/// A merged cell with a longer text is written once, and its other places refer to that one.
const MAX_REPEATED_CHARS: usize = 60;
pub const AS_ABOVE: &str = "(as above)";
/// HTML allows no wider cell.
const MAX_COLUMN_SPAN: usize = 1000;
/// No more of a table's text could be used, and a sheet of a few cells can be billions of places.
const MAX_TABLE_BYTES: usize = 4 * MAX_DOCUMENT_CHARS;

#[derive(Debug, Clone)]
pub struct Cell {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub content: Vec<Block>,
}

/// Places cells as HTML does: each takes the first column of its row that no cell from above covers.
#[derive(Default)]
pub struct TableBuilder {
    cells: Vec<Cell>,
    row: usize,
    column: usize,
    /// For each column, the first row that no cell covers yet.
    first_free_row: Vec<usize>,
}

impl TableBuilder {
    pub fn add(&mut self, row_span: usize, column_span: usize, content: Vec<Block>) {
        self.column = self.next_column();
        let rows = self.row..self.row.saturating_add(row_span.max(1));
        let columns = self.column..self.column + column_span.clamp(1, MAX_COLUMN_SPAN);
        self.first_free_row.resize(self.first_free_row.len().max(columns.end), 0);
        self.first_free_row[columns.clone()].fill(rows.end);
        self.column = columns.end;
        self.cells.push(Cell { rows, columns, content });
    }

    /// Returns the column that the next cell will take.
    pub fn next_column(&self) -> usize {
        self.column + self.first_free_row.iter().skip(self.column).take_while(|free| **free > self.row).count()
    }

    pub fn skip_to_row(&mut self, row: usize) {
        self.row = self.row.max(row);
    }

    pub fn skip_to_column(&mut self, column: usize) {
        self.column = column.min(self.column + MAX_COLUMN_SPAN);
    }

    pub fn end_row(&mut self) {
        self.row += 1;
        self.column = 0;
    }

    pub fn finish(self) -> Vec<Block> {
        to_blocks(self.cells)
    }
}

/// Returns the table, with its titles before it and the tables in its cells after it. Empty rows and columns are left
/// out. A table of one column is only a frame around its content, so it gives that content.
pub fn to_blocks(mut cells: Vec<Cell>) -> Vec<Block> {
    for cell in &mut cells {
        cell.content.retain(|block| !matches!(block, Block::Paragraph(text) if text.trim().is_empty()));
    }
    cells.retain(|cell| !cell.content.is_empty());
    cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
    let title_count = count_titles(&cells);
    let mut blocks: Vec<_> = cells.drain(..title_count).flat_map(|cell| cell.content).collect();
    let columns = starts(&cells, |cell| &cell.columns);
    if columns.len() < 2 {
        blocks.extend(cells.into_iter().flat_map(|cell| cell.content));
        return blocks;
    }
    let mut inner_tables = Vec::new();
    let texts: Vec<_> = cells.iter().map(|cell| cell_text(&cell.content, &mut inner_tables)).collect();
    blocks.push(Block::Table(markdown(&cells, &texts, &columns)));
    for (table, number) in inner_tables.into_iter().zip(1..) {
        blocks.extend([Block::Paragraph(format!("Inner table {number}:")), Block::Table(table)]);
    }
    blocks
}

/// Counts the first cells that are alone in their rows, at an edge of the table. They are titles and notes on units,
/// and would otherwise be taken for the header.
fn count_titles(cells: &[Cell]) -> usize {
    let columns = starts(cells, |cell| &cell.columns);
    let is_title = |pair: &&[Cell]| {
        let covered = positions(&columns, &pair[0].columns);
        let is_at_edge = covered.start == 0 || covered.start + 1 == columns.len();
        pair[0].rows.end <= pair[1].rows.start && is_at_edge && (columns.len() > 2 || covered.len() == 2)
    };
    cells.windows(2).take_while(is_title).count()
}

/// Returns the rows or the columns in which some cell starts, in order.
fn starts(cells: &[Cell], extent: impl Fn(&Cell) -> &Range<usize>) -> Vec<usize> {
    Vec::from_iter(BTreeSet::from_iter(cells.iter().map(|cell| extent(cell).start)))
}

/// Returns the indexes of the starts that lie in the extent.
fn positions(starts: &[usize], extent: &Range<usize>) -> Range<usize> {
    starts.partition_point(|start| *start < extent.start)..starts.partition_point(|start| *start < extent.end)
}

fn cell_text(content: &[Block], inner_tables: &mut Vec<String>) -> String {
    let mut lines = Vec::new();
    for block in content {
        match block {
            Block::Paragraph(text) => {
                let parts = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
                lines.extend(parts.map(|line| line.replace('|', "\\|")));
            }
            Block::Table(table) => {
                inner_tables.push(table.clone());
                lines.push(format!("[inner table {}]", inner_tables.len()));
            }
        }
    }
    lines.join("<br>")
}

/// The cells must be in reading order.
fn markdown(cells: &[Cell], texts: &[String], columns: &[usize]) -> String {
    let mut markdown = String::new();
    let mut waiting = cells.iter().zip(texts).peekable();
    let mut in_row: Vec<(&Cell, &String)> = Vec::new();
    for (index, row) in starts(cells, |cell| &cell.rows).into_iter().enumerate() {
        if markdown.len() > MAX_TABLE_BYTES {
            return markdown + "[The other rows are left out.]";
        }
        in_row.retain(|(cell, _)| cell.rows.contains(&row));
        in_row.extend(std::iter::from_fn(|| waiting.next_if(|(cell, _)| cell.rows.start == row)));
        let mut places = vec![""; columns.len()];
        for (cell, text) in &in_row {
            let covered = positions(columns, &cell.columns);
            let is_long = text.chars().nth(MAX_REPEATED_CHARS).is_some();
            let first = if is_long && row > cell.rows.start { AS_ABOVE } else { text.as_str() };
            let others = if in_row.len() == 1 && covered.len() == columns.len() {
                ""
            } else if is_long {
                "(as on the left)"
            } else {
                first
            };
            places[covered.clone()].fill(others);
            places[covered.start] = first;
        }
        markdown += &format!("| {} |\n", places.join(" | "));
        if index == 0 {
            markdown += &format!("|{}\n", " --- |".repeat(columns.len()));
        }
    }
    markdown.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::document::blocks::to_markdown;
    use crate::text::fuzz;

    fn built(rows: &[&[(usize, usize, &str)]]) -> String {
        let mut table = TableBuilder::default();
        for row in rows {
            for (row_span, column_span, text) in *row {
                table.add(*row_span, *column_span, vec![Block::Paragraph(text.to_string())]);
            }
            table.end_row();
        }
        to_markdown(&table.finish())
    }

    #[test]
    fn each_row_can_be_read_alone_and_a_title_is_not_the_header() {
        let table = built(&[
            &[(1, 4, "수수료")],
            &[(1, 2, "구분"), (1, 1, ""), (1, 1, "금액")],
            &[(2, 1, "여권"), (1, 1, "복수\n10년"), (1, 1, ""), (1, 1, "50,000")],
            &[(1, 1, "단수|1년"), (1, 1, " "), (1, 1, "15,000")],
        ]);
        let rows = "| 여권 | 복수<br>10년 | 50,000 |\n| 여권 | 단수\\|1년 | 15,000 |";
        assert_eq!(table, format!("수수료\n\n| 구분 | 구분 | 금액 |\n| --- | --- | --- |\n{rows}"));
    }

    #[test]
    fn any_spans_give_rows_of_one_width_with_every_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut noise = fuzz::texts(100_000);
        for _ in 0..500 {
            let mut table = TableBuilder::default();
            let count = rng.usize(..20);
            for number in 0..count {
                let mut span = || [0, 1, 1, 1, 2, 3, usize::MAX][rng.usize(..7)];
                table.add(span(), span(), vec![Block::Paragraph(format!("<{number}>|{}", noise.next().unwrap()))]);
                if rng.u8(..3) == 0 {
                    table.end_row();
                }
            }
            let blocks = table.finish();
            assert!((0..count).all(|number| to_markdown(&blocks).contains(&format!("<{number}>"))), "{blocks:?}");
            for block in &blocks {
                let Block::Table(table) = block else { continue };
                let widths = BTreeSet::from_iter(table.lines().map(|row| row.replace("\\|", "").matches('|').count()));
                assert_eq!(widths.len(), 1, "{table}");
            }
        }
    }
}
