//! Finds the paragraphs and tables of two XML formats: Excel 2003's, whose names are like `Row`, and HWPML, whose
//! names are like `ROW`.

use roxmltree::{Document, Node, ParsingOptions};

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
    let mut blocks = Vec::new();
    for part in parts {
        blocks.extend(attribute(part, "Name").map(|name| Block::Paragraph(format!("[sheet {name}]"))));
        blocks.extend(content(part));
    }
    Some(blocks)
}

fn content(parent: Node) -> Vec<Block> {
    let mut blocks = Vec::new();
    add_children(parent, false, &mut blocks);
    blocks
}

/// Text counts only inside the elements that hold what a reader sees.
fn add_children(parent: Node, is_visible: bool, blocks: &mut Vec<Block>) {
    for node in parent.children() {
        match node.tag_name().name() {
            _ if node.is_text() && is_visible => append_text(blocks, node.text().unwrap_or_default()),
            "Table" | "TABLE" => blocks.extend(table(node)),
            "LINEBREAK" => append_text(blocks, "\n"),
            "TAB" | "NBSPACE" | "FWSPACE" => append_text(blocks, " "),
            name => {
                if ["P", "Data"].contains(&name) {
                    blocks.push(Block::Paragraph(String::new()));
                }
                add_children(node, is_visible || ["CHAR", "Data"].contains(&name), blocks);
            }
        }
    }
}

fn table(table: Node) -> Vec<Block> {
    let mut builder = TableBuilder::default();
    for row in children(table, &["Row", "ROW"]) {
        for cell in children(row, &["Cell", "CELL"]) {
            let number = |name| Some(attribute(cell, name)?.parse::<u32>().ok()? as usize);
            let span = |whole, added| number(whole).unwrap_or(1 + number(added).unwrap_or(0));
            if let Some(column) = number("Index") {
                builder.skip_to_column(column.saturating_sub(1));
            }
            builder.add(span("RowSpan", "MergeDown"), span("ColSpan", "MergeAcross"), content(cell));
        }
        builder.end_row();
    }
    // A cell's text must not join what follows the table.
    [builder.finish(), vec![Block::Paragraph(String::new())]].concat()
}

fn children<'a, 'input>(parent: Node<'a, 'input>, names: &[&str]) -> Vec<Node<'a, 'input>> {
    parent.children().filter(|child| names.contains(&child.tag_name().name())).collect()
}

/// Finds an attribute in any namespace.
fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}
