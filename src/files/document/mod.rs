//! Reads a file that a site gave as Markdown and pictures. It must not know the browser, or who asked.
//!
//! [`DocumentReader`] runs in gilnun's own process, and parses nothing. Every parser runs in a child process.

mod archive;
mod blocks;
mod charts;
mod child;
mod content;
mod continuation;
mod hwp;
mod hwpx;
mod kind;
mod markup;
mod office;
mod parse;
mod pdf;
mod picture;
mod reader;
mod shorten;
mod table;
mod workbook;

pub use child::{JOB_VARIABLE, serve};
pub use content::{PictureSource, Piece};
pub use continuation::continue_table;
pub use picture::MAX_SIDE;
pub use reader::{DocumentReader, PICTURES_READ};
