//! Writes files for spreadsheet programs, and reads what those programs save. It does not know what the rows mean.

mod cell;
mod columns;
mod csv_writer;
mod resaving;
mod time;
pub mod workbook;

pub use cell::{id_as_text, id_from_text, is_rounded_number, unguarded};
pub use csv_writer::write;
pub use resaving::could_become;
pub use time::WrittenTime;
