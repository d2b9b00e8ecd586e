//! Finds a page's tables by their ruled lines. A table that has no vertical line stays plain text, a line for each row.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::glyphs::{Glyph, to_text};
use super::marks::{LINE_THICKNESS, PageMarks};
use crate::files::document::blocks::Block;
use crate::files::document::table::{self, Cell};

/// A page with more lines than this is a drawing, and comparing them all would be slow.
const MAX_LINES: usize = 10_000;
/// A cell with this many numbers, one under another, may be that many rows with no lines between them.
const STACKED_NUMBERS: usize = 3;
const RANGE_MARKS: [char; 4] = ['~', '∼', '～', '〜'];

/// Returns the page's text, with each table in the place of its first glyph.
pub fn to_blocks(marks: &PageMarks) -> Vec<Block> {
    let lines = if marks.lines.len() > MAX_LINES { &[] } else { marks.lines.as_slice() };
    let mut grids: Vec<_> = touching_groups(lines).into_iter().map(Grid::new).collect();
    // A table inside a frame gets its glyphs before the frame does.
    grids.sort_by(|a, b| a.bounds.area().total_cmp(&b.bounds.area()));
    let mut loose: BTreeMap<usize, &Glyph> = marks.glyphs.iter().enumerate().collect();
    let mut tables = BTreeMap::new();
    for grid in grids.into_iter().filter(|grid| grid.xs.len() > 2 && grid.ys.len() > 2) {
        let inside = loose.iter().filter(|(_, glyph)| grid.bounds.contains(glyph.centre()));
        let (indexes, glyphs): (Vec<usize>, Vec<&Glyph>) = inside.unzip();
        let blocks = table::to_blocks(grid.with_unruled_rows(&glyphs).cells(&glyphs));
        if blocks.iter().any(|block| matches!(block, Block::Table(_))) {
            loose.retain(|index, _| indexes.binary_search(index).is_err());
            tables.insert(indexes[0], blocks);
        }
    }
    let mut blocks = Vec::new();
    let mut start = 0;
    for (end, table) in tables.into_iter().chain([(usize::MAX, Vec::new())]) {
        blocks.push(Block::Paragraph(to_text(loose.range(start..end).map(|(_, glyph)| *glyph))));
        blocks.extend(table);
        start = end;
    }
    blocks
}

/// Sorts lines into groups in which each touches another.
fn touching_groups(lines: &[Rect]) -> Vec<Vec<Rect>> {
    let mut left = lines.to_vec();
    let mut groups = Vec::new();
    while let Some(first) = left.pop() {
        let mut group = vec![first];
        let mut next = 0;
        while let Some(reach) = group.get(next).map(|line| widened(*line)) {
            group.extend(left.extract_if(.., |line| line.overlaps(reach)));
            next += 1;
        }
        groups.push(group);
    }
    groups
}

fn widened(line: Rect) -> Rect {
    line.inflate(LINE_THICKNESS, LINE_THICKNESS)
}

/// Lines that touch, and the rows and columns between them. Korean tables often have no line at either side, so the
/// ends of the lines are edges too.
struct Grid {
    horizontals: Vec<Rect>,
    verticals: Vec<Rect>,
    bounds: Rect,
    /// The edges of the columns and of the rows, in order.
    xs: Vec<f64>,
    ys: Vec<f64>,
}

impl Grid {
    fn new(lines: Vec<Rect>) -> Self {
        let bounds = lines.iter().copied().reduce(|all, line| all.union(line)).unwrap_or_default();
        let (horizontals, verticals): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.width() > line.height());
        let xs = edges(verticals.iter().map(|line: &Rect| line.center().x).chain([bounds.x0, bounds.x1]));
        let ys = edges(horizontals.iter().map(|line| line.center().y).chain([bounds.y0, bounds.y1]));
        Self { horizontals, verticals, bounds, xs, ys }
    }

    /// Adds a line above each number that is stacked under another in one cell, if each has a label beside it.
    fn with_unruled_rows(self, glyphs: &[&Glyph]) -> Self {
        let cells = self.filled_cells(glyphs);
        let mut tops = Vec::new();
        for (cell, inside) in &cells {
            let starts = line_starts(inside);
            if has_letters(inside) || starts.len() < STACKED_NUMBERS || has_wrapped_range(inside) {
                continue;
            }
            let is_label = |(other, labels): &(Cell, Vec<&Glyph>)| {
                let is_beside = other.rows == cell.rows && other.columns != cell.columns;
                is_beside
                    && (other.columns.start == 0 || has_letters(labels))
                    && are_level(&starts, &line_starts(labels))
            };
            if cells.iter().any(is_label) {
                tops.extend(starts[1..].iter().map(|glyph| glyph.start.y - glyph.em.hypot()));
            }
        }
        let added = tops.into_iter().map(|y| Rect::new(self.bounds.x0, y, self.bounds.x1, y)).collect();
        Self::new([self.horizontals, self.verticals, added].concat())
    }

    fn cells(&self, glyphs: &[&Glyph]) -> Vec<Cell> {
        let with_text = |(cell, inside)| Cell { content: vec![Block::Paragraph(to_text(inside))], ..cell };
        self.filled_cells(glyphs).into_iter().map(with_text).collect()
    }

    /// Returns each cell with its glyphs. A cell grows to the right and then down, until it meets a line.
    fn filled_cells<'a>(&self, glyphs: &[&'a Glyph]) -> Vec<(Cell, Vec<&'a Glyph>)> {
        let row_count = self.ys.len() - 1;
        let column_count = self.xs.len() - 1;
        let is_ruled = |lines: &[Rect], x, y| lines.iter().any(|line| widened(*line).contains(Point::new(x, y)));
        let mut owners = BTreeMap::new();
        let mut cells = Vec::new();
        for (row, column) in (0..row_count).flat_map(|row| (0..column_count).map(move |column| (row, column))) {
            if owners.contains_key(&(row, column)) {
                continue;
            }
            let x = self.xs[column].midpoint(self.xs[column + 1]);
            let y = self.ys[row].midpoint(self.ys[row + 1]);
            let ends_row =
                |next: &usize| owners.contains_key(&(row, *next)) || is_ruled(&self.verticals, self.xs[*next], y);
            let columns = column..(column + 1..column_count).find(ends_row).unwrap_or(column_count);
            let ends_column = |next: &usize| is_ruled(&self.horizontals, x, self.ys[*next]);
            let rows = row..(row + 1..row_count).find(ends_column).unwrap_or(row_count);
            for place in rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column))) {
                owners.entry(place).or_insert(cells.len());
            }
            cells.push((Cell { rows, columns, content: Vec::new() }, Vec::new()));
        }
        for glyph in glyphs {
            let Point { x, y } = glyph.centre();
            cells[owners[&(interval(&self.ys, y), interval(&self.xs, x))]].1.push(*glyph);
        }
        cells
    }
}

/// Returns the first glyph of each line of text.
fn line_starts<'a>(glyphs: &[&'a Glyph]) -> Vec<&'a Glyph> {
    let mut starts: Vec<_> = glyphs.iter().copied().filter(|glyph| !glyph.text.trim().is_empty()).collect();
    starts.dedup_by(|glyph, first| share_baseline(first, glyph));
    starts
}

fn share_baseline(first: &Glyph, second: &Glyph) -> bool {
    (first.start.y - second.start.y).abs() < first.em.hypot() / 2.0
}

fn are_level(left: &[&Glyph], right: &[&Glyph]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| share_baseline(left, right))
}

fn has_letters(glyphs: &[&Glyph]) -> bool {
    glyphs.iter().any(|glyph| glyph.text.contains(char::is_alphabetic))
}

/// A line that is only `~` joins the lines around it into one value.
fn has_wrapped_range(glyphs: &[&Glyph]) -> bool {
    to_text(glyphs.iter().copied()).lines().any(|line| line.trim().strip_prefix(RANGE_MARKS) == Some(""))
}

/// Sorts positions, and keeps one of those that are close together, as the two of a double line are.
fn edges(positions: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut edges: Vec<_> = positions.collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|next, kept| *next - *kept <= LINE_THICKNESS);
    edges
}

/// Returns the index of the row or column that holds the position, or of the nearest one.
fn interval(edges: &[f64], position: f64) -> usize {
    edges[1..edges.len() - 1].partition_point(|edge| *edge <= position)
}

#[cfg(test)]
mod tests {
    use hayro_interpret::kurbo::Vec2;

    use super::*;
    use crate::files::document::blocks::to_markdown;

    fn page(lines: Vec<Rect>, texts: impl IntoIterator<Item = (f64, f64, String)>) -> String {
        let em = Vec2::new(10.0, 0.0);
        let glyph = |(x, y, text)| Glyph { text, start: Point::new(x, y), end: Point::new(x, y) + em, em };
        let mut marks = PageMarks::default();
        marks.lines = lines;
        marks.glyphs = texts.into_iter().map(glyph).collect();
        to_markdown(&to_blocks(&marks))
    }

    #[test]
    fn a_table_with_open_sides_and_no_lines_between_its_rows_keeps_its_rows() {
        let mut lines = Vec::from([0.0, 20.0, 80.0].map(|y| Rect::new(0.0, y, 100.0, y)));
        lines.push(Rect::new(50.0, 0.0, 50.0, 80.0));
        let texts = ["시", "명", "서울", "9", "부산", "3", "대구", "2", "끝"].into_iter().zip(0..);
        let placed =
            texts.map(|(text, index)| (f64::from(5 + index % 2 * 50), f64::from(15 + index / 2 * 20), text.into()));
        assert_eq!(page(lines, placed), "| 시 | 명 |\n| --- | --- |\n| 서울 | 9 |\n| 부산 | 3 |\n| 대구 | 2 |\n\n끝");
    }

    #[test]
    fn no_lines_make_a_glyph_disappear() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut position = || f64::from(rng.u8(..12)) * 9.0;
            let line = |index: usize| {
                let [at, from, to] = [position(), position(), position()];
                if index.is_multiple_of(2) {
                    Rect::new(from, at, to, at).abs()
                } else {
                    Rect::new(at, from, at, to).abs()
                }
            };
            let lines = (0..16).map(line).collect();
            let text = page(lines, (0..20).map(|number| (position(), position(), format!("<{number}>"))));
            assert!((0..20).all(|number| text.contains(&format!("<{number}>"))), "{text}");
        }
    }

    #[test]
    fn a_cell_of_several_lines_does_not_split_its_ruled_row() {
        let mut lines = Vec::from([0.0, 20.0, 80.0].map(|y| Rect::new(0.0, y, 100.0, y)));
        lines.push(Rect::new(50.0, 0.0, 50.0, 80.0));
        for (labels, values, row) in [
            (["", "민원과", ""], ["111", "222", "333"], "| 민원과 | 111<br>222<br>333 |"),
            (["일반", "전형", "접수"], ["3.1.", "~", "3.9."], "| 일반<br>전형<br>접수 | 3.1.<br>~<br>3.9. |"),
        ] {
            let mut texts = vec![(5.0, 15.0, "구분".to_owned()), (55.0, 15.0, "값".to_owned())];
            for (x, column) in [(5.0, labels), (55.0, values)] {
                texts.extend([35.0, 55.0, 75.0].into_iter().zip(column).map(|(y, text)| (x, y, text.to_owned())));
            }
            assert_eq!(page(lines.clone(), texts), format!("| 구분 | 값 |\n| --- | --- |\n{row}"));
        }
    }
}
