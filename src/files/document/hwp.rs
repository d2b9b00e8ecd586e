//! Turns an HWP document, as `unhwp` parses it, into Markdown.

use std::io::Cursor;

use unhwp::model::{self, Document, InlineContent, Paragraph, Table};
use unhwp::{ErrorKind, ParseOptions};

use super::blocks::{self, Block, TextStyle};
use super::content::{Piece, Unreadable};
use super::picture::EmbeddedPictures;
use super::table::TableBuilder;

pub fn parse(bytes: &[u8], pictures: &mut EmbeddedPictures) -> Result<Vec<Piece>, Unreadable> {
    let options = ParseOptions::new().lenient().sequential();
    let document =
        unhwp::parse_reader_with_options(Cursor::new(bytes), &options).map_err(|error| match error.kind() {
            ErrorKind::Encrypted => Unreadable::Locked,
            ErrorKind::DistributionRestricted => Unreadable::DistributionOnly,
            _ => Unreadable::Damaged,
        })?;
    // The body of such a document only tells old programs that they cannot open it.
    if document.metadata.is_distribution {
        return Err(Unreadable::DistributionOnly);
    }
    if document.sections.is_empty() {
        return Err(Unreadable::Damaged);
    }
    let mut writer = HwpWriter { document: &document, pictures };
    let mut blocks = Vec::new();
    for section in &document.sections {
        blocks.extend(section.header.iter().flatten().map(|paragraph| writer.paragraph(paragraph)));
        for block in &section.content {
            match block {
                model::Block::Paragraph(paragraph) => blocks.push(writer.paragraph(paragraph)),
                model::Block::Table(table) => blocks.extend(writer.table(table)),
            }
        }
        blocks.extend(section.footer.iter().flatten().map(|paragraph| writer.paragraph(paragraph)));
    }
    blocks.extend(document.skipped_sections.iter().copied().map(damaged_section_note));
    Ok(vec![Piece::Text(blocks::to_markdown(&blocks))])
}

struct HwpWriter<'a> {
    document: &'a Document,
    pictures: &'a mut EmbeddedPictures,
}

impl HwpWriter<'_> {
    fn paragraph(&mut self, paragraph: &Paragraph) -> Block {
        Block::Paragraph(paragraph.content.iter().map(|content| self.inline(content)).collect())
    }

    fn inline(&mut self, content: &InlineContent) -> String {
        match content {
            InlineContent::Text(run) => text_style(&run.style).apply(&run.text),
            InlineContent::LineBreak => "\n".to_owned(),
            InlineContent::Image(image) => picture_named(&image.id, self.document, self.pictures),
            InlineContent::Equation(equation) => format!("${}$", equation.latex.as_ref().unwrap_or(&equation.script)),
            InlineContent::Footnote(note) => format!(" [note: {}]", note.trim()),
            InlineContent::Link { text, url } => blocks::link(text, url),
        }
    }

    fn table(&mut self, table: &Table) -> Vec<Block> {
        let mut builder = TableBuilder::default();
        for row in &table.rows {
            for cell in &row.cells {
                let mut content: Vec<_> = cell.content.iter().map(|paragraph| self.paragraph(paragraph)).collect();
                content.extend(cell.nested_tables.iter().flat_map(|inner| self.table(inner)));
                builder.add(cell.rowspan as usize, cell.colspan as usize, content);
            }
            builder.end_row();
        }
        builder.finish()
    }
}

pub fn text_style(style: &model::TextStyle) -> TextStyle {
    TextStyle { superscript: style.superscript, subscript: style.subscript, struck_out: style.strikethrough }
}

/// Returns the text that stands for a picture. HWP names one by its file, and HWPX by its file without the extension.
pub fn picture_named(id: &str, document: &Document, pictures: &mut EmbeddedPictures) -> String {
    let is_named = |name: &str| name.eq_ignore_ascii_case(id) || name.split('.').next() == Some(id);
    let resource = document.resources.iter().find(|(name, _)| is_named(name));
    pictures.add(resource.map_or(&[], |(_, resource)| &resource.data))
}

pub fn damaged_section_note(index: usize) -> Block {
    Block::Paragraph(format!("[Section {} is damaged, and is left out.]", index + 1))
}
