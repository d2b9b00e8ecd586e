//! What a file holds, or why it cannot be read. This is plain data, which a child process sends to its parent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One piece of a file's content, in reading order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    /// The name of something that a reader may want to go to, such as a sheet, or a file in a zip.
    Title(String),
    /// Markdown.
    Text(String),
    Picture(PictureSource),
}

impl Piece {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Title(text) | Self::Text(text) => Some(text),
            Self::Picture(_) => None,
        }
    }
}

/// Says how to make a picture. Most are never asked for, so they are made one at a time.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PictureSource {
    pub file: PathBuf,
    /// The index of the page, if the file is a PDF.
    pub page: Option<usize>,
    /// A tall picture is cut into strips. They are counted from 0.
    pub strip: u32,
}

/// What parsing one file gives.
#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    Pieces(Vec<Piece>),
    /// The files of a zip, which have yet to be parsed.
    Entries(Vec<ZipEntry>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ZipEntry {
    pub name: String,
    /// Where it was unpacked.
    pub file: Result<PathBuf, Unreadable>,
}

/// Why a file cannot be read. Models read these words.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not on this machine")]
    Missing,
    #[error("it is empty")]
    Empty,
    #[error("it is not an HWP, Office, PDF, text, picture or zip file, or it is protected by DRM")]
    UnknownKind,
    #[error("it is locked with a password")]
    Locked,
    #[error("it is a distribution-only (배포용) HWP document, whose text is encrypted")]
    DistributionOnly,
    #[error("it is damaged")]
    Damaged,
    #[error("it is too large")]
    TooLarge,
    #[error("reading it takes too much memory")]
    OutOfMemory,
    #[error("reading it takes too long")]
    OutOfTime,
    #[error("it lies inside too many zips")]
    TooDeep,
    #[error("the zip has too many files")]
    TooMany,
}

/// Why a parser stopped. A failure of this machine must not pass for a fault of the file.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error(transparent)]
    File(#[from] Unreadable),
    #[error(transparent)]
    Machine(#[from] std::io::Error),
}
