//! Writes each value of an Office file's charts together with its category, before the file is parsed.
//!
//! `office_oxide` lists a chart's categories and values apart, and skips gaps. A value would then seem to belong to
//! another category.

use std::collections::BTreeMap;
use std::io::{Cursor, Write, read_to_string};

use roxmltree::{Document, Node};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::workbook::NumberFormatter;

/// Stands for a chart that cannot be parsed. It is unfinished, so `office_oxide` reports the damage.
const DAMAGED_CHART: &str = "<chartSpace>";

/// Returns the file with its charts rewritten. A file that is no sound zip is returned as it is.
pub fn with_labelled_values(bytes: Vec<u8>) -> Vec<u8> {
    rewrite(&bytes).ok().flatten().unwrap_or(bytes)
}

/// Returns `None` if the file has no chart.
fn rewrite(bytes: &[u8]) -> ZipResult<Option<Vec<u8>>> {
    let mut source = ZipArchive::new(Cursor::new(bytes))?;
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    let mut has_chart = false;
    for index in 0..source.len() {
        let name = String::from_utf8_lossy(source.by_index_raw(index)?.name_raw()).into_owned();
        if name.contains("charts/") && name.ends_with(".xml") {
            has_chart = true;
            let chart = read_to_string(source.by_index(index)?).ok().and_then(|xml| label_values(&xml));
            copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
            copy.write_all(chart.as_deref().unwrap_or(DAMAGED_CHART).as_bytes())?;
        } else {
            copy.raw_copy_file(source.by_index_raw(index)?)?;
        }
    }
    Ok(has_chart.then_some(copy.finish()?.into_inner()))
}

/// Turns a value such as `940` into `서울 = 940`, and removes the list of categories.
fn label_values(xml: &str) -> Option<String> {
    let chart = Document::parse(xml).ok()?;
    let counts_from_1904 =
        named(chart.root(), &["date1904"]).any(|flag| !matches!(flag.attribute("val"), Some("0" | "false")));
    let mut formatter = NumberFormatter::new(counts_from_1904);
    let mut edits = Vec::new();
    for series in named(chart.root(), &["ser"]) {
        let own_categories = named(series, &["cat", "xVal"]).next();
        let categories = own_categories.or_else(|| named(series.parent()?, &["cat"]).next());
        let levels = categories.map(|categories| levels(categories, &mut formatter)).unwrap_or_default();
        for (index, value) in named(series, &["val", "yVal", "bubbleSize"]).flat_map(points) {
            let text = format!("{} = {}", label(&levels, index), value.text()?);
            edits.push((
                value.range(),
                format!("<v>{}</v>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")),
            ));
        }
        edits.extend(own_categories.map(|categories| (categories.range(), String::new())));
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut rewritten = String::new();
    let mut copied_to = 0;
    for (range, text) in edits {
        rewritten += xml.get(copied_to..range.start)?;
        rewritten += &text;
        copied_to = range.end;
    }
    Some(rewritten + &xml[copied_to..])
}

/// Returns the names of the categories by their indexes. Categories may have levels, and the innermost is the first.
fn levels(categories: Node, formatter: &mut NumberFormatter) -> Vec<BTreeMap<usize, String>> {
    let code = named(categories, &["formatCode"]).find_map(|code| code.text());
    let mut name = |value: Node| {
        let text = value.text().unwrap_or_default();
        code.and(text.parse().ok()).map_or_else(|| text.to_owned(), |number| formatter.format(number, 0, code))
    };
    let lists = named(categories, &["lvl", "strCache", "numCache", "strLit", "numLit"]);
    lists.map(|list| points(list).map(|(index, value)| (index, name(value))).collect()).collect()
}

/// A name of an outer level holds until the next one.
fn label(levels: &[BTreeMap<usize, String>], index: usize) -> String {
    let outer = levels.iter().skip(1).rev().filter_map(|level| Some(level.range(..=index).next_back()?.1.as_str()));
    let names: Vec<_> = outer.chain(levels.first().and_then(|level| level.get(&index)).map(String::as_str)).collect();
    if names.is_empty() { format!("point {}", index.saturating_add(1)) } else { names.join(" ") }
}

/// Returns the index and the value's element for each point that has a value.
fn points<'a, 'input>(list: Node<'a, 'input>) -> impl Iterator<Item = (usize, Node<'a, 'input>)> {
    named(list, &["pt"]).filter_map(|point| {
        let value = named(point, &["v"]).find(|value| value.text().is_some())?;
        Some((point.attribute("idx")?.parse().ok()?, value))
    })
}

fn named<'a, 'input>(parent: Node<'a, 'input>, names: &'static [&str]) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.descendants().filter(|node| names.contains(&node.tag_name().name()))
}

#[cfg(test)]
mod tests {
    use office_oxide::core::chart::chart_text_lines;
    use rust_xlsxwriter::{Chart, ChartType, Workbook};

    use super::*;
    use crate::files::document::picture::EmbeddedPictures;
    use crate::files::document::workbook::parse_xlsx;
    use crate::text::fuzz;

    const CHART: &str = "<chart><ser><cat><lvl><pt idx='0'><v>남</v></pt><pt idx='1'><v>여</v></pt></lvl>\
        <lvl><pt idx='0'><v>R&amp;D</v></pt></lvl></cat><val><pt idx='1'><v>7</v></pt></val></ser>\
        <ser><xVal><numCache><formatCode>yyyy-mm-dd</formatCode><pt idx='0'><v>45658</v></pt></numCache></xVal>\
        <yVal><pt idx='0'><v>3</v></pt><pt idx='2'><v>4</v></pt></yVal></ser></chart>";

    #[test]
    fn a_missing_value_moves_no_other() {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet();
        sheet.write_column(0, 0, ["서울", "부산", "대구"]).unwrap();
        sheet.write(0, 1, 940).unwrap().write(2, 1, 237).unwrap();
        let mut chart = Chart::new(ChartType::Column);
        chart.add_series().set_categories("Sheet1!$A$1:$A$3").set_values("Sheet1!$B$1:$B$3");
        sheet.insert_chart(0, 3, &chart).unwrap();
        let bytes = with_labelled_values(workbook.save_to_buffer().unwrap());
        let pieces = parse_xlsx(&bytes, &mut EmbeddedPictures::default()).unwrap();
        assert_eq!(pieces.last().unwrap().text(), Some("Chart: Series 1: 서울 = 940, 대구 = 237"));
    }

    #[test]
    fn each_series_has_its_own_categories() {
        let lines = chart_text_lines(label_values(CHART).unwrap().as_bytes());
        assert_eq!(lines, ["Series 1: R&D 여 = 7", "Series 2: 2025-01-01 = 3, point 3 = 4"]);
        for rewritten in fuzz::damaged(&[CHART], 500).into_iter().filter_map(|xml| label_values(&xml)) {
            assert!(Document::parse(&rewritten).is_ok(), "{rewritten}");
        }
    }
}
