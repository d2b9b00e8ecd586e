//! Writes a report's blocks in each format. Whatever names and answers hold, they stay text.

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use minijinja::Environment;
use minijinja::value::Serde;

use super::document::{Block, Table};

/// A float cannot break across pages.
const ROWS_A_PAGE: usize = 40;

pub fn terminal(blocks: &[Block]) -> String {
    let mut text = String::new();
    for (index, block) in blocks.iter().enumerate() {
        let follows_heading = index > 0 && matches!(blocks[index - 1], Block::Heading(_));
        text += &match block {
            Block::Heading(title) => format!("\n\n{title}"),
            Block::Notes(lines) => format!("{}{}", if follows_heading { "\n" } else { "\n\n" }, lines.join("\n")),
            Block::Table(Table { caption, columns, rows }) => {
                let mut table = plain_table(&Vec::from_iter(columns.iter().map(|column| column.name.as_str())));
                table.add_rows(rows);
                let numeric = table.column_iter_mut().zip(columns).filter(|(_, column)| column.is_numeric);
                numeric.for_each(|(column, _)| column.set_cell_alignment(CellAlignment::Right));
                format!("\n\n{caption}:\n{}", table.trim_fmt())
            }
            Block::Charts(_) => continue,
        };
    }
    text.trim_start().to_owned()
}

/// A table without rules, which reads the same when it is pasted or piped.
pub fn plain_table(header: &[&str]) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table
}

pub fn markdown(blocks: &[Block]) -> String {
    let escape = |text: &String| {
        let special = |c: char| "\\`*_[]<>|&~$#".contains(c).then_some('\\');
        String::from_iter(text.chars().flat_map(|c| special(c).into_iter().chain([c])))
    };
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let written = blocks.iter().filter_map(|block| match block {
        Block::Heading(title) => Some(format!("## {}\n", escape(title))),
        Block::Notes(lines) => Some(lines.iter().map(|note| format!("- {}\n", escape(note))).collect()),
        Block::Table(Table { caption, columns, rows }) => Some(format!(
            "**{}**\n\n{}{}{}",
            escape(caption),
            line(columns.iter().map(|column| escape(&column.name)).collect()),
            line(columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }.to_owned()).collect()),
            String::from_iter(rows.iter().map(|row| line(row.iter().map(escape).collect()))),
        )),
        Block::Charts(_) => None,
    });
    Vec::from_iter(written).join("\n").trim_end().to_owned()
}

pub fn latex(blocks: &[Block]) -> String {
    // The braces keep a leading bracket or star from being read as part of the rule or line break before it.
    let line = |cells: Vec<&String>| {
        format!("{{}}{} \\\\\n", Vec::from_iter(cells.into_iter().map(|cell| tex(cell))).join(" & "))
    };
    let written = blocks.iter().filter_map(|block| match block {
        Block::Heading(title) => Some(format!("\\subsection*{{{}}}\n", tex(title))),
        Block::Notes(lines) => Some(lines.iter().map(|note| tex(note) + "\n").collect()),
        Block::Table(Table { caption, columns, rows }) => {
            let layout = String::from_iter(columns.iter().map(|column| if column.is_numeric { 'r' } else { 'l' }));
            let head = line(columns.iter().map(|column| &column.name).collect());
            let float = |(page, rows): (usize, &[Vec<String>])| {
                let (caption, more) = (tex(caption), if page > 0 { ", continued" } else { "" });
                let body = String::from_iter(rows.iter().map(|row| line(row.iter().collect())));
                format!(
                    "\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}{more}}}\n\\begin{{adjustbox}}{{max width=\\linewidth}}\n\
                     \\begin{{tabular}}{{{layout}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n\\end{{adjustbox}}\n\\end{{table}}\n"
                )
            };
            let flush = if rows.len() > ROWS_A_PAGE { "\\clearpage\n" } else { "" };
            Some(String::from_iter(rows.chunks(ROWS_A_PAGE).enumerate().map(float)) + flush)
        }
        Block::Charts(_) => None,
    });
    format!("% Needs \\usepackage{{adjustbox,booktabs,kotex}}\n\n{}", Vec::from_iter(written).join("\n").trim_end())
}

fn tex(text: &str) -> String {
    let written = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' | '>' | '|' => format!("${c}$"),
        '≥' => "$\\geq$".to_owned(),
        _ => c.to_string(),
    };
    String::from_iter(text.chars().map(written)).replace("--", "-{}-")
}

pub fn html(blocks: &[Block]) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_template("report.css", include_str!("report.css"))?;
    Ok(templates.render_named_str(
        "report.html",
        include_str!("report.html"),
        Serde(serde_json::json!({"blocks": blocks})),
    )?)
}
