//! Finds the paragraphs and tables of an HTML file. It runs no script, and applies no style sheet.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use scraper::{ElementRef, Html, Node};
use unhwp::model::NumberShape;

use crate::files::document::blocks::{Block, TextStyle, prefixed};
use crate::files::document::table::TableBuilder;
use crate::text::{one_line, pattern};

const SKIPPED_ELEMENTS: [&str; 5] = ["head", "script", "style", "template", "xml"];
const BLOCK_ELEMENTS: [&str; 15] =
    ["br", "p", "div", "li", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "section", "caption"];

pub fn parse(html: &str) -> Vec<Block> {
    content(Html::parse_document(html).root_element())
}

fn content(element: ElementRef) -> Vec<Block> {
    let is_struck_out = element.ancestors().filter_map(ElementRef::wrap).any(strikes_out);
    let mut writer = HtmlWriter { is_struck_out, ..HtmlWriter::default() };
    writer.add_children(element);
    writer.end_paragraph();
    writer.blocks
}

#[derive(Default)]
struct HtmlWriter {
    blocks: Vec<Block>,
    paragraph: String,
    is_struck_out: bool,
}

impl HtmlWriter {
    fn add_children(&mut self, parent: ElementRef) {
        let was_struck_out = self.is_struck_out;
        self.is_struck_out |= strikes_out(parent);
        let style = TextStyle { struck_out: self.is_struck_out, ..TextStyle::default() };
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.paragraph += &style.apply(text);
            } else if let Some(element) = ElementRef::wrap(child) {
                self.add_element(element);
            }
        }
        self.is_struck_out = was_struck_out;
    }

    fn add_element(&mut self, element: ElementRef) {
        match element.value().name() {
            _ if is_hidden(element) => {}
            "ol" => {
                self.end_paragraph();
                self.add_numbered_items(element);
            }
            "table" => {
                self.end_paragraph();
                self.blocks.extend(table(element));
            }
            name @ ("sup" | "sub") => {
                let style =
                    TextStyle { superscript: name == "sup", subscript: name == "sub", struck_out: self.is_struck_out };
                self.paragraph += &style.apply(&String::from_iter(element.text()));
            }
            name if SKIPPED_ELEMENTS.contains(&name) => {}
            name if BLOCK_ELEMENTS.contains(&name) => {
                self.end_paragraph();
                self.add_children(element);
                self.end_paragraph();
            }
            _ => self.add_children(element),
        }
    }

    fn add_numbered_items(&mut self, list: ElementRef) {
        let is_item = |child: &ElementRef| child.value().name() == "li" && !is_hidden(*child);
        let is_reversed = list.attr("reversed").is_some();
        let first = if is_reversed { list.child_elements().filter(is_item).count() as i64 } else { 1 };
        let mut next = number(list, "start").unwrap_or(first);
        for child in list.child_elements() {
            if !is_item(&child) {
                self.add_element(child);
                self.end_paragraph();
                continue;
            }
            let own = number(child, "value").unwrap_or(next);
            next = own.saturating_add(if is_reversed { -1 } else { 1 });
            self.blocks.extend(prefixed(&format!("{}. ", list_number(list, own)), content(child)));
        }
    }

    fn end_paragraph(&mut self) {
        let text = one_line(&std::mem::take(&mut self.paragraph));
        if !text.is_empty() {
            self.blocks.push(Block::Paragraph(text));
        }
    }
}

fn is_hidden(element: ElementRef) -> bool {
    static HIDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)"));
    element.attr("hidden").is_some() || element.attr("style").is_some_and(|style| HIDING.is_match(style))
}

fn strikes_out(element: ElementRef) -> bool {
    ["s", "strike", "del"].contains(&element.value().name())
        || element.attr("style").is_some_and(|style| style.to_lowercase().contains("line-through"))
}

fn list_number(list: ElementRef, number: i64) -> String {
    let shape = match list.attr("type") {
        _ if !(1..4000).contains(&number) => return number.to_string(),
        Some("a") => "LATIN_SMALL",
        Some("A") => "LATIN_CAPITAL",
        Some("i") => "ROMAN_SMALL",
        Some("I") => "ROMAN_CAPITAL",
        _ => "DIGIT",
    };
    NumberShape::from_name(shape).format(number as u32)
}

fn number<T: FromStr>(element: ElementRef, attribute: &str) -> Option<T> {
    element.attr(attribute)?.trim().parse().ok()
}

/// Hidden rows and cells are given, as those of a sheet are.
fn table(table: ElementRef) -> Vec<Block> {
    let mut blocks: Vec<_> = children(table, &["caption"]).flat_map(content).collect();
    let mut builder = TableBuilder::default();
    for group in children(table, &["thead"]).chain(children(table, &["tbody"])).chain(children(table, &["tfoot"])) {
        let rows: Vec<_> = children(group, &["tr"]).collect();
        for (index, row) in rows.iter().enumerate() {
            for cell in children(*row, &["td", "th"]) {
                // A cell ends with its group of rows, and a span of 0 reaches that end.
                let rows_left = rows.len() - index;
                let stated = number(cell, "rowspan").unwrap_or(1);
                let row_span = if stated == 0 { rows_left } else { rows_left.min(stated) };
                builder.add(row_span, number(cell, "colspan").unwrap_or(1), content(cell));
            }
            builder.end_row();
        }
    }
    blocks.extend(builder.finish());
    blocks
}

fn children<'a>(parent: ElementRef<'a>, names: &[&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| names.contains(&child.value().name()))
}
