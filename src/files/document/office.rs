//! Turns a Word or PowerPoint file, as `office_oxide` parses it, into Markdown.

use std::io::Cursor;
use std::sync::LazyLock;

use office_oxide::doc::DocError;
use office_oxide::ir::{Element, InlineContent, List, ListStyle, Note, Section, Table, VerticalAlign};
use office_oxide::ppt::PptError;
use office_oxide::{Document, DocumentFormat, OfficeError};
use regex::{Captures, Regex};
use unhwp::model::NumberShape;

use super::blocks::{self, Block, TextStyle, prefixed};
use super::content::{Piece, Unreadable};
use super::picture::EmbeddedPictures;
use super::table::TableBuilder;
use crate::text::pattern;

pub fn parse(
    bytes: Vec<u8>,
    format: DocumentFormat,
    pictures: &mut EmbeddedPictures,
) -> Result<Vec<Piece>, Unreadable> {
    let document = Document::from_reader(Cursor::new(bytes), format).map_err(|error| match error {
        OfficeError::Doc(DocError::Encrypted) | OfficeError::Ppt(PptError::Encrypted) => Unreadable::Locked,
        _ => Unreadable::Damaged,
    })?;
    let has_slides = matches!(format, DocumentFormat::Pptx | DocumentFormat::Ppt);
    let mut writer = OfficeWriter { pictures, format, has_numbered_list: false };
    let mut blocks = Vec::new();
    for (section, number) in document.to_ir().sections.iter().zip(1..) {
        if has_slides {
            let hidden = if section.hidden { " (hidden)" } else { "" };
            blocks.push(Block::Paragraph(format!("\n[slide {number}{hidden}]")));
        }
        blocks.extend(writer.section(section));
    }
    if document.damage().iter().any(|damage| damage.is_loss()) {
        blocks.push(Block::Paragraph("[Part of this file is damaged, and is left out.]".to_owned()));
    }
    Ok(vec![Piece::Text(blocks::to_markdown(&blocks))])
}

struct OfficeWriter<'a> {
    pictures: &'a mut EmbeddedPictures,
    format: DocumentFormat,
    has_numbered_list: bool,
}

impl OfficeWriter<'_> {
    fn section(&mut self, section: &Section) -> Vec<Block> {
        let mut blocks = Vec::new();
        for header in [&section.first_page_header, &section.header].into_iter().flatten() {
            blocks.extend(self.elements(&header.content));
        }
        blocks.extend(self.elements(&section.elements));
        for footer in [&section.first_page_footer, &section.footer].into_iter().flatten() {
            blocks.extend(self.elements(&footer.content));
        }
        if let Some(notes) = &section.speaker_notes {
            blocks.extend(prefixed("Speaker's notes: ", self.elements(notes)));
        }
        blocks
    }

    fn elements(&mut self, elements: &[Element]) -> Vec<Block> {
        elements.iter().flat_map(|element| self.element(element)).collect()
    }

    fn element(&mut self, element: &Element) -> Vec<Block> {
        let text = match element {
            Element::Table(table) => return self.table(table),
            Element::List(list) => return self.outer_list(list),
            Element::TextBox(text_box) => return self.elements(&text_box.content),
            Element::Footnote(note) => return self.note("note", note),
            Element::Endnote(note) if note.author.is_some() => return self.note("comment", note),
            Element::Endnote(note) => return self.note("endnote", note),
            Element::Heading(heading) => format!("### {}", inline(&heading.content)),
            Element::Paragraph(paragraph) => inline(&paragraph.content),
            Element::CodeBlock(code) => code.content.clone(),
            Element::Image(image) => self.pictures.add(image.data.as_deref().unwrap_or_default()),
            _ => return Vec::new(),
        };
        vec![Block::Paragraph(text)]
    }

    fn note(&mut self, kind: &str, note: &Note) -> Vec<Block> {
        prefixed(&format!("[{kind} {}]: ", note.id), self.elements(&note.content))
    }

    /// `office_oxide` does not say whether a DOC file's list goes on with an earlier one. So only the numbers of the
    /// first are known.
    fn outer_list(&mut self, list: &List) -> Vec<Block> {
        let is_number_known = self.format != DocumentFormat::Doc || !self.has_numbered_list;
        self.has_numbered_list |= list.ordered;
        if is_number_known { self.list(list, &[]) } else { self.list(&List { ordered: false, ..list.clone() }, &[]) }
    }

    /// `outer_numbers` has the current number of each list around this one.
    fn list(&mut self, list: &List, outer_numbers: &[String]) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (item, count) in list.items.iter().zip(u64::from(list.start_number.unwrap_or(1))..) {
            let numbers = [outer_numbers, &[number_shape(list).format(count as u32)]].concat();
            let indent = "  ".repeat(outer_numbers.len());
            blocks.extend(prefixed(&format!("{indent}{} ", marker(list, &numbers)), self.elements(&item.content)));
            if let Some(nested) = &item.nested {
                blocks.extend(self.list(nested, &numbers));
            }
        }
        blocks
    }

    fn table(&mut self, table: &Table) -> Vec<Block> {
        let mut builder = TableBuilder::default();
        for row in &table.rows {
            for cell in &row.cells {
                builder.add(cell.row_span as usize, cell.col_span as usize, self.elements(&cell.content));
            }
            builder.end_row();
        }
        builder.finish()
    }
}

fn number_shape(list: &List) -> NumberShape {
    NumberShape::from_name(match list.style {
        Some(ListStyle::LowerRoman) => "ROMAN_SMALL",
        Some(ListStyle::UpperRoman) => "ROMAN_CAPITAL",
        Some(ListStyle::LowerAlpha) => "LATIN_SMALL",
        Some(ListStyle::UpperAlpha) => "LATIN_CAPITAL",
        _ => "DIGIT",
    })
}

/// Returns what stands before an item, such as `제3조`. In Word's patterns, `%2` is the number at the second level.
fn marker(list: &List, numbers: &[String]) -> String {
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| pattern("%([1-9])"));
    let own = numbers.last().map_or("", String::as_str);
    let Some(written) = list.marker_pattern.as_ref().filter(|_| list.ordered) else {
        return if list.ordered { format!("{own}.") } else { "-".to_owned() };
    };
    let number_at = |level: &Captures| {
        let index = level[1].parse::<usize>().unwrap_or(1) - 1;
        numbers.get(index).map_or(own, String::as_str).to_owned()
    };
    LEVEL.replace_all(written, number_at).into_owned()
}

fn inline(contents: &[InlineContent]) -> String {
    let text = |content: &InlineContent| match content {
        InlineContent::Text(span) => {
            let style = TextStyle {
                superscript: span.vertical_align == Some(VerticalAlign::Superscript),
                subscript: span.vertical_align == Some(VerticalAlign::Subscript),
                struck_out: span.strikethrough,
            };
            blocks::link(&style.apply(&span.text), span.hyperlink.as_deref().unwrap_or_default())
        }
        InlineContent::LineBreak => "\n".to_owned(),
        InlineContent::FootnoteRef(note) => format!("[note {}]", note.note_id),
        InlineContent::EndnoteRef(note) => format!("[endnote {}]", note.note_id),
        InlineContent::CommentRef(comment) => format!("[comment {}]", comment.comment_id),
        _ => String::new(),
    };
    contents.iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use office_oxide::ir::{CodeBlock, ListItem};

    use super::*;

    #[test]
    fn a_number_that_a_doc_file_may_not_have_is_not_given() {
        let content = vec![Element::CodeBlock(CodeBlock { content: "가".to_owned(), ..Default::default() })];
        let items = vec![ListItem { content, ..Default::default() }];
        let lists = vec![Element::List(List { ordered: true, items, ..Default::default() }); 2];
        for (format, text) in [(DocumentFormat::Doc, "1. 가\n- 가"), (DocumentFormat::Docx, "1. 가\n1. 가")] {
            let mut writer =
                OfficeWriter { pictures: &mut EmbeddedPictures::default(), format, has_numbered_list: false };
            assert_eq!(blocks::to_markdown(&writer.elements(&lists)), text);
        }
    }
}
