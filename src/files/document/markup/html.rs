//! Finds the paragraphs and tables of an HTML file. It runs no script, and applies no style.

use scraper::{ElementRef, Html, Node};

use crate::files::document::blocks::{Block, TextStyle};
use crate::files::document::table::TableBuilder;
use crate::text::one_line;

const SKIPPED_ELEMENTS: [&str; 5] = ["head", "script", "style", "template", "xml"];
const BLOCK_ELEMENTS: [&str; 15] =
    ["br", "p", "div", "li", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "section", "caption"];

pub fn parse(html: &str) -> Vec<Block> {
    content(Html::parse_document(html).root_element())
}

fn content(element: ElementRef) -> Vec<Block> {
    let mut writer = HtmlWriter::default();
    writer.add_children(element);
    writer.end_paragraph();
    writer.blocks
}

#[derive(Default)]
struct HtmlWriter {
    blocks: Vec<Block>,
    paragraph: String,
}

impl HtmlWriter {
    fn add_children(&mut self, parent: ElementRef) {
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.paragraph += text;
            } else if let Some(element) = ElementRef::wrap(child) {
                self.add_element(element);
            }
        }
    }

    fn add_element(&mut self, element: ElementRef) {
        match element.value().name() {
            "table" => {
                self.end_paragraph();
                self.blocks.extend(table(element));
            }
            name @ ("sup" | "sub") => {
                let style = TextStyle { superscript: name == "sup", subscript: name == "sub", struck_out: false };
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

    fn end_paragraph(&mut self) {
        self.blocks.push(Block::Paragraph(one_line(&std::mem::take(&mut self.paragraph))));
    }
}

fn table(table: ElementRef) -> Vec<Block> {
    let mut blocks: Vec<_> = children(table, &["caption"]).flat_map(content).collect();
    let mut builder = TableBuilder::default();
    for row in children(table, &["thead", "tbody", "tfoot"]).flat_map(|group| children(group, &["tr"])) {
        for cell in children(row, &["td", "th"]) {
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1);
            builder.add(span("rowspan"), span("colspan"), content(cell));
        }
        builder.end_row();
    }
    blocks.extend(builder.finish());
    blocks
}

fn children<'a>(parent: ElementRef<'a>, names: &[&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| names.contains(&child.value().name()))
}
