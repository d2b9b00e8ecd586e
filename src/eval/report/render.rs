//! Writes a report's blocks in each format. Text from a trace is always escaped, so it never becomes markup.

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::json;

use super::document::{Block, Table};

/// A LaTeX float cannot break across pages, so a longer table is split.
const MAX_LATEX_ROWS: usize = 40;

pub fn terminal(blocks: &[Block]) -> String {
    let mut text = String::new();
    let mut follows_heading = false;
    for block in blocks {
        match block {
            Block::Heading(title) => text += &format!("\n\n{title}"),
            Block::Notes(lines) => {
                text += if follows_heading { "\n" } else { "\n\n" };
                text += &lines.join("\n");
            }
            Block::Table(table) => text += &format!("\n\n{}", terminal_table(table)),
            Block::Charts(_) => {}
        }
        follows_heading = matches!(block, Block::Heading(_));
    }
    text.trim_start().to_owned()
}

fn terminal_table(Table { caption, columns, rows }: &Table) -> String {
    let header = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
    let mut table = plain_table(&header);
    table.add_rows(rows);
    for (drawn, column) in table.column_iter_mut().zip(columns) {
        if column.is_numeric {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{caption}:\n{}", table.trim_fmt())
}

/// Returns a table without borders, which looks the same when it is pasted or piped.
pub fn plain_table(header: &[&str]) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table
}

pub fn markdown(blocks: &[Block]) -> String {
    let parts = blocks.iter().filter_map(|block| match block {
        Block::Heading(title) => Some(format!("## {}\n", escape_markdown(title))),
        Block::Notes(lines) => Some(lines.iter().map(|note| format!("- {}\n", escape_markdown(note))).collect()),
        Block::Table(table) => Some(markdown_table(table)),
        Block::Charts(_) => None,
    });
    Vec::from_iter(parts).join("\n").trim_end().to_owned()
}

fn markdown_table(Table { caption, columns, rows }: &Table) -> String {
    let mut text = format!("**{}**\n\n", escape_markdown(caption));
    text += &markdown_row(columns.iter().map(|column| column.name.as_str()));
    text += &markdown_row(columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }));
    for row in rows {
        text += &markdown_row(row.iter().map(String::as_str));
    }
    text
}

fn markdown_row<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    format!("| {} |\n", Vec::from_iter(cells.map(escape_markdown)).join(" | "))
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|&~$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

pub fn latex(blocks: &[Block]) -> String {
    let parts = blocks.iter().filter_map(|block| match block {
        Block::Heading(title) => Some(format!("\\subsection*{{{}}}\n", escape_latex(title))),
        Block::Notes(lines) => Some(lines.iter().map(|note| escape_latex(note) + "\n").collect()),
        Block::Table(table) => Some(latex_table(table)),
        Block::Charts(_) => None,
    });
    let body = Vec::from_iter(parts).join("\n");
    format!("% Needs \\usepackage{{adjustbox,booktabs,kotex}}\n\n{}", body.trim_end())
}

fn latex_table(Table { caption, columns, rows }: &Table) -> String {
    let caption = escape_latex(caption);
    let alignments = String::from_iter(columns.iter().map(|column| if column.is_numeric { 'r' } else { 'l' }));
    let header = latex_row(columns.iter().map(|column| &column.name));
    let mut text = String::new();
    for (page, page_rows) in rows.chunks(MAX_LATEX_ROWS).enumerate() {
        let continued = if page > 0 { ", continued" } else { "" };
        let body = String::from_iter(page_rows.iter().map(|row| latex_row(row.iter())));
        text += &format!(
            "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}{continued}}}\n\
             \\begin{{adjustbox}}{{max width=\\linewidth}}\n\
             \\begin{{tabular}}{{{alignments}}}\n\\toprule\n{header}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n\
             \\end{{adjustbox}}\n\\end{{table}}\n"
        );
    }
    if rows.len() > MAX_LATEX_ROWS {
        text += "\\clearpage\n";
    }
    text
}

/// The row starts with `{}`. Otherwise LaTeX would read a leading bracket or star as part of the previous command.
fn latex_row<'a>(cells: impl Iterator<Item = &'a String>) -> String {
    format!("{{}}{} \\\\\n", Vec::from_iter(cells.map(|cell| escape_latex(cell))).join(" & "))
}

fn escape_latex(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' | '>' | '|' => format!("${character}$"),
        '≥' => "$\\geq$".to_owned(),
        _ => character.to_string(),
    };
    String::from_iter(text.chars().map(escape)).replace("--", "-{}-")
}

pub fn html(blocks: &[Block]) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_template("report.css", include_str!("report.css"))?;
    let variables = Serde(json!({"blocks": blocks}));
    Ok(templates.render_named_str("report.html", include_str!("report.html"), variables)?)
}
