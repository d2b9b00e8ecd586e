//! The jobs of a child process: it hands a file to the parser for its kind. It does not know how the process is run.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use office_oxide::DocumentFormat;
use serde::{Deserialize, Serialize};

use super::archive::{self, ZipBudget};
use super::charts::with_labelled_values;
use super::content::{Content, ParseError, PictureSource, Piece, Unreadable};
use super::kind::FileKind;
use super::picture::{self, EmbeddedPictures};
use super::shorten::shorten;
use super::{hwp, hwpx, markup, office, pdf, workbook};
use crate::files::limit::{self, MAX_DOCUMENT_BYTES, MAX_DOCUMENT_CHARS};
use crate::text;

/// The name of the JPEG that [`Job::Draw`] writes.
pub const PICTURE_FILE: &str = "picture.jpg";

#[derive(Serialize, Deserialize)]
pub enum Job {
    Parse { file: PathBuf, zip_budget: ZipBudget },
    Draw(PictureSource),
}

impl Job {
    /// Any file that the job makes is put in `folder`.
    pub fn run(self, folder: &Path) -> Result<Content, ParseError> {
        match self {
            Self::Parse { file, zip_budget } => parse(&file, folder, zip_budget),
            Self::Draw(PictureSource { file, page, strip }) => {
                let whole = match page {
                    Some(index) => pdf::draw(read(&file)?, index)?,
                    None => picture::decode(&read(&file)?)?,
                };
                fs::write(folder.join(PICTURE_FILE), picture::strip_as_jpeg(&whole, strip)?)?;
                Ok(Content::Pieces(Vec::new()))
            }
        }
    }
}

fn parse(file: &Path, folder: &Path, zip_budget: ZipBudget) -> Result<Content, ParseError> {
    let bytes = read(file)?;
    let mut pictures = EmbeddedPictures::default();
    let mut pieces = match FileKind::of(&bytes)? {
        FileKind::Zip => return Ok(Content::Entries(archive::unpack(&bytes, folder, zip_budget)?)),
        FileKind::Hwp => hwp::parse(&bytes, &mut pictures)?,
        FileKind::Hwpx => hwpx::parse(&bytes, &mut pictures)?,
        FileKind::Office(DocumentFormat::Xlsx) => workbook::parse_xlsx(&with_labelled_values(bytes), &mut pictures)?,
        FileKind::Office(DocumentFormat::Xls) => workbook::parse_xls(&bytes, &mut pictures)?,
        FileKind::Office(format) => office::parse(with_labelled_values(bytes), format, &mut pictures)?,
        FileKind::Pdf => pdf::parse(bytes, file)?,
        FileKind::Picture => picture::pieces("picture", picture::size(&bytes)?, file, None),
        FileKind::Text => vec![Piece::Text(markup::to_markdown(text::decode(&bytes)))],
    };
    pieces.extend(pictures.into_pieces(folder)?);
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.trim().is_empty()));
    if pieces.is_empty() {
        return Err(Unreadable::Empty.into());
    }
    shorten(&mut pieces, MAX_DOCUMENT_CHARS);
    for piece in &mut pieces {
        if let Piece::Text(text) | Piece::Title(text) = piece {
            *text = text::nfc(text);
        }
    }
    Ok(Content::Pieces(pieces))
}

fn read(file: &Path) -> Result<Vec<u8>, ParseError> {
    limit::read_regular(file, MAX_DOCUMENT_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Unreadable::Missing.into(),
        ErrorKind::FileTooLarge => Unreadable::TooLarge.into(),
        _ => error.into(),
    })
}
