//! Reads and writes files: text, documents, archives, spreadsheets, pictures and video. It knows no tasks and no runs.

pub mod canvas;
pub mod descriptors;
pub mod document;
pub mod draft;
pub mod image;
pub mod limit;
mod lock;
mod read;
pub mod spreadsheet;
pub mod unpack;
pub mod video;
mod write;

pub use lock::FileLock;
pub use read::read_text;
pub use write::{FileAccess, create_private, private_options, write_atomically, write_in_folder};
