//! Writes the numbers and dates of an Excel 2003 XML file in their formats. It does not know where a cell lies.

use std::collections::HashMap;
use std::iter::successors;

use jiff::civil::{DateTime, date};
use roxmltree::Node;

use super::element::{attribute, children};
use crate::files::document::workbook::NumberFormatter;

/// Styles that name each other as parents must not be followed for ever.
const MAX_PARENTS: usize = 10;

pub struct ExcelStyles<'a, 'input> {
    by_id: HashMap<&'a str, Node<'a, 'input>>,
    formatter: NumberFormatter,
}

impl<'a, 'input> ExcelStyles<'a, 'input> {
    pub fn of(workbook: Node<'a, 'input>) -> Self {
        let styles = children(workbook, &["Styles"]).into_iter().flat_map(|styles| styles.children());
        let by_id = styles.filter_map(|style| Some((attribute(style, "ID")?, style))).collect();
        Self { by_id, formatter: NumberFormatter::new(false) }
    }

    /// Returns `None` if the data is no number or date, or its style has no format.
    pub fn format(&mut self, data: Node, style_id: &str) -> Option<String> {
        let text = data.text()?.trim();
        let number = match attribute(data, "Type")? {
            "Number" => text.parse().ok()?,
            "DateTime" => serial_number(text.parse().ok()?),
            _ => return None,
        };
        let parent = |style: &&Node| self.by_id.get(attribute(**style, "Parent")?);
        let mut styles = successors(self.by_id.get(style_id), parent).take(MAX_PARENTS);
        let format = styles.find_map(|style| children(*style, &["NumberFormat"]).pop())?;
        Some(self.formatter.format(number, 0, Some(code(attribute(format, "Format")?)?)))
    }
}

/// Excel counts a 29 February in 1900, and writes a time without a date on its day 0.
fn serial_number(time: DateTime) -> f64 {
    let day_zero = if time.date() < date(1900, 3, 1) { date(1899, 12, 31) } else { date(1899, 12, 30) };
    time.duration_since(day_zero.at(0, 0, 0, 0)).as_secs_f64() / 86_400.0
}

/// A format is a code, or the name of one.
fn code(format: &str) -> Option<&str> {
    Some(match format {
        "General" | "General Number" | "Yes/No" | "True/False" | "On/Off" => return None,
        "General Date" => "yyyy-mm-dd h:mm",
        "Short Date" | "Medium Date" => "yyyy-mm-dd",
        "Long Date" => "[$-F800]",
        "Short Time" => "h:mm",
        "Medium Time" => "[$-412]AM/PM h:mm",
        "Long Time" => "[$-F400]",
        "Fixed" => "0.00",
        "Standard" | "Currency" | "Euro Currency" => "#,##0.00",
        "Percent" => "0.00%",
        "Scientific" => "0.00E+00",
        code => code,
    })
}
