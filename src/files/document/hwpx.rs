//! Turns an HWPX document into Markdown. `unhwp` gives its styles, numbering and pictures. The sections' XML is walked
//! here, because that crate leaves out tables' captions, headers, memos and some paragraphs.

use std::io::{Cursor, read_to_string};

use roxmltree::Node;
use unhwp::ParseOptions;
use unhwp::model::{Document, NumberingState};
use zip::ZipArchive;

use super::blocks::{self, Block, TextStyle, append_text};
use super::content::{Piece, Unreadable};
use super::hwp::{damaged_section_note, picture_named, text_style};
use super::picture::EmbeddedPictures;
use super::table::{self, Cell};

pub fn parse(bytes: &[u8], pictures: &mut EmbeddedPictures) -> Result<Vec<Piece>, Unreadable> {
    let options = ParseOptions::new().lenient().sequential();
    // The text is of use even without the styles.
    let document = unhwp::parse_reader_with_options(Cursor::new(bytes), &options).unwrap_or_default();
    let mut zip = ZipArchive::new(Cursor::new(bytes)).or(Err(Unreadable::Damaged))?;
    let mut writer = HwpxWriter { document: &document, numbering: NumberingState::new(), pictures };
    let mut blocks = Vec::new();
    let mut has_whole_section = false;
    for index in 0.. {
        let Ok(entry) = zip.by_name(&format!("Contents/section{index}.xml")) else { break };
        // Some programs write control characters, which XML forbids.
        let xml = read_to_string(entry).unwrap_or_default().replace(|c: char| c < ' ' && !c.is_ascii_whitespace(), "");
        let section = roxmltree::Document::parse(&xml);
        has_whole_section |= section.is_ok();
        match section {
            Ok(section) => blocks.extend(writer.content(section.root_element())),
            Err(_) => blocks.push(damaged_section_note(index)),
        }
    }
    if has_whole_section { Ok(vec![Piece::Text(blocks::to_markdown(&blocks))]) } else { Err(Unreadable::Damaged) }
}

struct HwpxWriter<'a> {
    document: &'a Document,
    numbering: NumberingState,
    pictures: &'a mut EmbeddedPictures,
}

impl HwpxWriter<'_> {
    fn content(&mut self, parent: Node) -> Vec<Block> {
        let mut blocks = Vec::new();
        self.add_children(parent, &mut blocks);
        blocks
    }

    fn add_children(&mut self, parent: Node, blocks: &mut Vec<Block>) {
        for child in parent.children() {
            self.add_element(child, blocks);
        }
    }

    fn add_element(&mut self, node: Node, blocks: &mut Vec<Block>) {
        let attribute = |name| node.attribute(name).unwrap_or_default();
        match node.tag_name().name() {
            "p" => {
                blocks.push(Block::Paragraph(self.label(node).map(|label| label + " ").unwrap_or_default()));
                self.add_children(node, blocks);
                blocks.push(Block::Paragraph(String::new()));
            }
            "t" => append_text(blocks, &self.run_style(node).apply(&run_text(node))),
            "tbl" => {
                let table = self.table(node);
                blocks.extend(table);
                blocks.push(Block::Paragraph(String::new()));
            }
            "footNote" | "endNote" | "hiddenComment" | "fieldBegin" => {
                let note = blocks::to_markdown(&self.content(node));
                if !note.is_empty() {
                    append_text(blocks, &format!(" [note: {note}]"));
                }
            }
            "img" => append_text(blocks, &picture_named(attribute("binaryItemIDRef"), self.document, self.pictures)),
            "script" => append_text(blocks, &format!("${}$", run_text(node))),
            "mainText" => append_text(blocks, &run_text(node)),
            "autoNum" if attribute("numType") != "PAGE" => append_text(blocks, attribute("num")),
            "compose" => append_text(blocks, attribute("composeText")),
            "checkBtn" | "radioBtn" => {
                let mark = if attribute("value") == "CHECKED" { "☑" } else { "☐" };
                append_text(blocks, &format!("{mark} {} ", attribute("caption")));
            }
            // A switch has the same content once more in its default branch.
            "case" => {}
            _ => self.add_children(node, blocks),
        }
    }

    /// Returns the number or the bullet that the editor draws before a paragraph.
    fn label(&mut self, paragraph: Node) -> Option<String> {
        // A section's properties are inside its first paragraph.
        let mut in_runs = paragraph.children().flat_map(|run| run.children());
        if let Some(id) = in_runs.find_map(|node| number(node, "outlineShapeIDRef")) {
            self.numbering.set_outline_id(id);
        }
        let styles = &self.document.styles;
        let head = styles.get_para_style(number(paragraph, "paraPrIDRef")?)?.head?;
        self.numbering.label(&head, styles)
    }

    fn run_style(&self, text: Node) -> TextStyle {
        let id = text.parent().and_then(|run| number(run, "charPrIDRef"));
        id.and_then(|id| self.document.styles.get_char_style(id)).map(text_style).unwrap_or_default()
    }

    fn table(&mut self, table: Node) -> Vec<Block> {
        let mut blocks: Vec<_> = children(table, "caption").flat_map(|caption| self.content(caption)).collect();
        let mut cells = Vec::new();
        for (row_index, row) in children(table, "tr").enumerate() {
            for (column_index, cell) in children(row, "tc").enumerate() {
                let stated = |name| Some(cell.children().find_map(|child| number(child, name))? as usize);
                let extent = |start: usize, span| start..start + stated(span).unwrap_or(1).max(1);
                cells.push(Cell {
                    rows: extent(stated("rowAddr").unwrap_or(row_index), "rowSpan"),
                    columns: extent(stated("colAddr").unwrap_or(column_index), "colSpan"),
                    content: self.content(cell),
                });
            }
        }
        blocks.extend(table::to_blocks(cells));
        blocks
    }
}

/// Text that a tracked change has deleted is struck out.
fn run_text(text: Node) -> String {
    let piece = |node: Node| match node.tag_name().name() {
        "lineBreak" => "\n".to_owned(),
        "tab" | "nbSpace" | "fwSpace" => " ".to_owned(),
        "hyphen" => "-".to_owned(),
        "deleteBegin" | "deleteEnd" => "~~".to_owned(),
        _ => node.text().unwrap_or_default().to_owned(),
    };
    text.children().map(piece).collect()
}

fn children<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

fn number(node: Node, attribute: &str) -> Option<u32> {
    node.attribute(attribute)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::text::fuzz;

    const SECTION: &str = "<sec><p><run><t>앞<tab/>글</t><tbl><caption><p><run><t>(단위: 원)</t></run></p></caption><tr>\
        <tc><p><run><t>여권</t></run></p><cellAddr rowAddr='0' colAddr='0'/><cellSpan rowSpan='2' colSpan='1'/></tc>\
        <tc><p><run><t>5</t><ctrl><footNote><p><run><t>복수</t></run></p></footNote></ctrl></run></p></tc></tr>\
        <tr><tc><p><run><t>7</t></run></p><cellAddr rowAddr='1' colAddr='1'/></tc></tr></tbl><t>뒷글</t></run></p></sec>";

    fn parse_sections(sections: &[&str]) -> String {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for (index, section) in sections.iter().enumerate() {
            zip.start_file(format!("Contents/section{index}.xml"), stored).unwrap();
            zip.write_all(section.as_bytes()).unwrap();
        }
        let pieces = parse(zip.finish().unwrap().get_ref(), &mut EmbeddedPictures::default()).unwrap();
        pieces[0].text().unwrap().to_owned()
    }

    #[test]
    fn a_table_keeps_its_caption_and_notes_whatever_is_wrong_with_another_section() {
        let text = "앞 글\n(단위: 원)\n\n| 여권 | 5 [note: 복수] |\n| --- | --- |\n| 여권 | 7 |\n\n뒷글";
        assert_eq!(parse_sections(&[SECTION]), text);
        for damaged in fuzz::damaged(&[SECTION], 300) {
            assert!(parse_sections(&[&damaged, SECTION]).ends_with(text), "{damaged}");
        }
    }
}
