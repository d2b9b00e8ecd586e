//! Describes a report as headings, notes, tables and charts. It knows neither the figures nor the output format.

use serde::Serialize;

use crate::text::printable;

const MAX_CELL_CHARS: usize = 120;
const MAX_CAPTION_CHARS: usize = 200;
const MAX_NOTE_CHARS: usize = 1500;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Heading(String),
    Notes(Vec<String>),
    Table(Table),
    /// Only the HTML format shows charts.
    Charts(Vec<Chart>),
}

#[derive(Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Serialize)]
pub struct Column {
    pub name: String,
    pub is_numeric: bool,
}

/// A chart, with every position as a share from 0 to 1. `report.html` draws it.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Chart {
    Bars {
        title: String,
        bars: Vec<Bar>,
    },
    Lines {
        title: String,
        x_name: &'static str,
        y_name: &'static str,
        x_ticks: Vec<String>,
        diagonal: bool,
        lines: Vec<ChartLine>,
    },
}

#[derive(Serialize)]
pub struct Bar {
    pub label: String,
    pub share: f64,
    pub interval: Option<[f64; 2]>,
    pub text: String,
}

#[derive(Serialize)]
pub struct ChartLine {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

/// One row of a table. Each cell is added together with its column's title, so the two cannot get out of order.
#[derive(Default)]
pub struct TableRow {
    columns: Vec<Column>,
    cells: Vec<String>,
}

impl TableRow {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a cell that is aligned to the left.
    pub fn text(self, title: &str, value: impl ToString) -> Self {
        self.cell(title, value, false)
    }

    /// Adds a cell that is aligned to the right.
    pub fn number(self, title: &str, value: impl ToString) -> Self {
        self.cell(title, value, true)
    }

    fn cell(mut self, title: &str, value: impl ToString, is_numeric: bool) -> Self {
        self.columns.push(Column { name: title.to_owned(), is_numeric });
        self.cells.push(printable(&value.to_string(), MAX_CELL_CHARS));
        self
    }
}

/// Makes a table of rows that all have the same columns.
pub fn table(caption: &str, rows: impl IntoIterator<Item = TableRow>) -> Block {
    let mut table = Table { caption: printable(caption, MAX_CAPTION_CHARS), columns: Vec::new(), rows: Vec::new() };
    for row in rows {
        table.columns = row.columns;
        table.rows.push(row.cells);
    }
    Block::Table(table)
}

/// Makes a block of the notes that are present.
pub fn notes(lines: impl IntoIterator<Item = Option<String>>) -> Block {
    Block::Notes(lines.into_iter().flatten().map(|line| printable(&line, MAX_NOTE_CHARS)).collect())
}

/// Adds a detail to the caption of every table, because a table in a paper is often far from its heading.
pub fn add_to_captions(blocks: &mut [Block], detail: &str) {
    for block in blocks {
        if let Block::Table(table) = block {
            table.caption += &format!(" ({})", printable(detail, 100));
        }
    }
}

/// Removes tables without rows, and blocks without notes.
pub fn remove_empty(blocks: &mut Vec<Block>) {
    blocks.retain(|block| match block {
        Block::Notes(lines) => !lines.is_empty(),
        Block::Table(table) => !table.rows.is_empty(),
        Block::Heading(_) | Block::Charts(_) => true,
    });
}
