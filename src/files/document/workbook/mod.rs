//! Turns an Excel workbook, as `office_oxide` parses it, into one Markdown table for each sheet.

mod number_format;
mod sheet;
mod xls;
mod xls_records;
mod xlsx;

pub use number_format::NumberFormatter;
pub use xls::parse_xls;
pub use xlsx::parse_xlsx;
