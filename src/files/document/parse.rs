//! The jobs of a child process: it hands a file to the parser for its kind. It does not know how the process is run.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use office_oxide::DocumentFormat;
use serde::{Deserialize, Serialize};

use super::archive::{self, ZipBudget};
use super::content::{Content, ParseError, PictureSource, Piece, Unreadable};
use super::kind::FileKind;
use super::picture::{self, EmbeddedPictures};
use super::{hwp, hwpx, markup, office, pdf, workbook};
use crate::files::limit::{self, MAX_DOCUMENT_BYTES};
use crate::text;

/// The name of the JPEG that [`Job::Draw`] writes.
pub const PICTURE_FILE: &str = "picture.jpg";
const CUT_NOTE: &str = "[The rest of this file is left out, because it is too long.]";

#[derive(Serialize, Deserialize)]
pub enum Job {
    Parse { file: PathBuf, max_chars: usize, zip_budget: ZipBudget },
    Draw(PictureSource),
}

impl Job {
    /// Any file that the job makes is put in `folder`.
    pub fn run(self, folder: &Path) -> Result<Content, ParseError> {
        match self {
            Self::Parse { file, max_chars, zip_budget } => Ok(match parse(&file, folder, zip_budget)? {
                Content::Pieces(pieces) => Content::Pieces(shortened(pieces, max_chars)),
                entries => entries,
            }),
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
        FileKind::Office(DocumentFormat::Xlsx) => workbook::parse_xlsx(&bytes, &mut pictures)?,
        FileKind::Office(DocumentFormat::Xls) => workbook::parse_xls(&bytes, &mut pictures)?,
        FileKind::Office(format) => office::parse(bytes, format, &mut pictures)?,
        FileKind::Pdf => pdf::parse(bytes, file)?,
        FileKind::Picture => picture::pieces("picture", picture::size(&bytes)?, file, None),
        FileKind::Text => vec![Piece::Text(markup::to_markdown(text::decode(&bytes)))],
    };
    pieces.extend(pictures.into_pieces(folder)?);
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.trim().is_empty()));
    if pieces.is_empty() {
        return Err(Unreadable::Empty.into());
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

/// Composes Hangul, and cuts the text to `max_chars`. Short texts stay whole, so one long sheet hides no other.
fn shortened(mut pieces: Vec<Piece>, max_chars: usize) -> Vec<Piece> {
    let length = |piece: &Piece| if let Piece::Text(text) = piece { text.chars().count() } else { 0 };
    let max_each = text::even_share(pieces.iter().map(length).collect(), max_chars);
    for piece in &mut pieces {
        let (Piece::Text(text) | Piece::Title(text)) = piece else { continue };
        if let Some((end, _)) = text.char_indices().nth(max_each) {
            // Half a line could be half a number.
            let end = text[..end].rfind('\n').unwrap_or(end);
            *text = format!("{}\n\n{CUT_NOTE}", &text[..end]);
        }
        *text = text::nfc(text);
    }
    pieces
}
