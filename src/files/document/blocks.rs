//! The paragraphs and tables of a document, as Markdown. It does not know the format that they came from.

use crate::text::value::to_super_or_subscript;

#[derive(Debug, Clone, PartialEq)]
pub enum Block {
    Paragraph(String),
    /// A finished Markdown table.
    Table(String),
}

/// Joins blocks, and leaves out the empty ones. Only a table has empty lines around it, which keeps the text short.
pub fn to_markdown(blocks: &[Block]) -> String {
    let mut markdown = String::new();
    for block in blocks {
        match block {
            Block::Paragraph(text) if text.trim().is_empty() => {}
            Block::Paragraph(text) => markdown += &format!("{}\n", text.trim_end()),
            Block::Table(table) if markdown.ends_with("\n\n") => markdown += &format!("{table}\n\n"),
            Block::Table(table) => markdown += &format!("\n{table}\n\n"),
        }
    }
    markdown.trim().to_owned()
}

/// Adds text to the last paragraph, or starts one after a table.
pub fn append_text(blocks: &mut Vec<Block>, text: &str) {
    match blocks.last_mut() {
        Some(Block::Paragraph(paragraph)) => paragraph.push_str(text),
        _ => blocks.push(Block::Paragraph(text.to_owned())),
    }
}

/// Puts a mark, such as a number in a list, before the first paragraph.
pub fn prefixed(prefix: &str, mut blocks: Vec<Block>) -> Vec<Block> {
    if let Some(Block::Paragraph(first)) = blocks.first_mut() {
        *first = format!("{prefix}{}", first.trim_start());
    }
    blocks
}

/// Those styles of a text that change its meaning.
#[derive(Default)]
pub struct TextStyle {
    pub superscript: bool,
    pub subscript: bool,
    pub struck_out: bool,
}

impl TextStyle {
    pub fn apply(&self, text: &str) -> String {
        let is_shifted = self.superscript || self.subscript;
        let text = if is_shifted { to_super_or_subscript(text, self.superscript) } else { text.to_owned() };
        if self.struck_out && !text.trim().is_empty() { format!("~~{text}~~") } else { text }
    }
}

pub fn link(text: &str, url: &str) -> String {
    if text.contains(url) || !url.starts_with("http") { text.to_owned() } else { format!("[{text}]({url})") }
}
