//! Writes files for spreadsheet programs, and reads what those programs save. It does not know what the rows mean.

mod cell;
mod columns;
mod compact;
mod csv_writer;
mod originals;
mod resaving;
mod time;
pub mod workbook;

pub use cell::{id_as_text, id_from_text, is_rounded_number, unescape_formulas};
pub use csv_writer::to_csv;
pub use originals::OriginalTexts;
pub use resaving::could_be_resaved_as;
pub use time::WrittenTime;
