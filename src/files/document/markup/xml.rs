//! Finds the paragraphs and tables of two XML formats: Excel 2003's, whose names are like `Row`, and HWPML, whose
//! names are like `ROW`.

use std::collections::BTreeMap;

use roxmltree::{Document, Node, ParsingOptions};

use super::element::{attribute, children, number};
use super::excel_styles::ExcelStyles;
use crate::files::document::blocks::{Block, append_text};
use crate::files::document::table::TableBuilder;

/// Returns `None` if the text is in neither format.
pub fn parse(text: &str) -> Option<Vec<Block>> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options).ok()?;
    let root = document.root_element();
    let parts = match root.tag_name().name() {
        "Workbook" => children(root, &["Worksheet"]),
        "HWPML" => children(root, &["BODY"]),
        _ => return None,
    };
    let mut writer = XmlWriter { styles: ExcelStyles::of(root) };
    let mut blocks = Vec::new();
    for part in parts {
        blocks.extend(attribute(part, "Name").map(|name| Block::Paragraph(format!("[sheet {name}]"))));
        blocks.extend(writer.content(part));
    }
    Some(blocks)
}

struct XmlWriter<'a, 'input> {
    styles: ExcelStyles<'a, 'input>,
}

impl XmlWriter<'_, '_> {
    fn content(&mut self, parent: Node) -> Vec<Block> {
        let mut blocks = Vec::new();
        self.add_children(parent, false, &mut blocks);
        blocks
    }

    /// Text counts only inside the elements that hold what a reader sees.
    fn add_children(&mut self, parent: Node, is_visible: bool, blocks: &mut Vec<Block>) {
        for node in parent.children() {
            match node.tag_name().name() {
                _ if node.is_text() && is_visible => append_text(blocks, node.text().unwrap_or_default()),
                "Table" | "TABLE" => blocks.extend(self.table(node)),
                "LINEBREAK" => append_text(blocks, "\n"),
                "TAB" | "NBSPACE" | "FWSPACE" => append_text(blocks, " "),
                name => {
                    if ["P", "Data"].contains(&name) {
                        blocks.push(Block::Paragraph(String::new()));
                    }
                    self.add_children(node, is_visible || ["CHAR", "Data"].contains(&name), blocks);
                }
            }
        }
    }

    fn table(&mut self, table: Node) -> Vec<Block> {
        let columns = BTreeMap::from_iter(placed(children(table, &["Column"])));
        let mut builder = TableBuilder::default();
        for (row_index, row) in placed(children(table, &["Row", "ROW"])) {
            builder.skip_to_row(row_index);
            for cell in children(row, &["Cell", "CELL"]) {
                let span = |whole, added| number(cell, whole).unwrap_or(1 + number(cell, added).unwrap_or(0));
                if let Some(column) = number(cell, "Index") {
                    builder.skip_to_column(column.saturating_sub(1));
                }
                let owners = [Some(cell), Some(row), column_at(&columns, builder.next_column()), Some(table)];
                let style_id = owners.into_iter().flatten().find_map(|owner| attribute(owner, "StyleID"));
                let content = self.cell(cell, style_id.unwrap_or("Default"));
                builder.add(span("RowSpan", "MergeDown"), span("ColSpan", "MergeAcross"), content);
            }
            builder.end_row();
        }
        // A cell's text must not join what follows the table.
        [builder.finish(), vec![Block::Paragraph(String::new())]].concat()
    }

    fn cell(&mut self, cell: Node, style_id: &str) -> Vec<Block> {
        let formatted = children(cell, &["Data"]).pop().and_then(|data| self.styles.format(data, style_id));
        let Some(formatted) = formatted else { return self.content(cell) };
        let mut blocks = vec![Block::Paragraph(formatted)];
        blocks.extend(children(cell, &["Comment"]).into_iter().flat_map(|comment| self.content(comment)));
        blocks
    }
}

/// Gives rows or columns their indexes from 0. One may state its `Index` from 1, and stand for `Span` more after it.
fn placed<'a, 'input>(nodes: Vec<Node<'a, 'input>>) -> impl Iterator<Item = (usize, Node<'a, 'input>)> {
    let mut next = 0;
    nodes.into_iter().map(move |node| {
        let index = number(node, "Index").map_or(next, |stated| stated.saturating_sub(1));
        next = index + 1 + number(node, "Span").unwrap_or(0);
        (index, node)
    })
}

fn column_at<'a, 'input>(columns: &BTreeMap<usize, Node<'a, 'input>>, index: usize) -> Option<Node<'a, 'input>> {
    let (first, column) = columns.range(..=index).next_back()?;
    (index <= first + number(*column, "Span").unwrap_or(0)).then_some(*column)
}
