//! Finds the files that the current page has downloaded or shows, and has them read. It parses none of them.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::env::browser::network::PdfStore;
use crate::env::browser::page::Window;
use crate::env::browser::state::DownloadStatus;
use crate::files::document::{DocumentReader, Piece};
use crate::text::readable_address;

const MAX_DOWNLOADS_READ: usize = 3;

/// A file that belongs to the page.
pub enum Attachment {
    Download {
        name: String,
        path: PathBuf,
    },
    /// A PDF in the browser's viewer, in the tab or in a frame.
    ShownPdf {
        url: String,
    },
}

impl Attachment {
    /// Returns the latest files that were downloaded from the current page, the newest first.
    pub fn downloads(window: &Window, folder: &Path) -> Vec<Self> {
        let state = window.state.lock();
        let loader_id = state.tabs.active().and_then(|tab| tab.loader_id.as_ref());
        let completed = state.downloads.iter().rev().filter(|file| file.status == DownloadStatus::Completed);
        let latest = completed.filter(|file| file.loader_id.as_ref() == loader_id).take(MAX_DOWNLOADS_READ);
        latest.map(|file| Self::Download { name: file.name.clone(), path: folder.join(&file.guid) }).collect()
    }

    /// Returns the name or the address by which the leak filter judges the file.
    pub fn source(&self) -> &str {
        match self {
            Self::Download { name, .. } => name,
            Self::ShownPdf { url } if url.starts_with("data:") => "data:",
            Self::ShownPdf { url } => url,
        }
    }

    /// Returns what stands in the page's text where the file is shown.
    pub fn placeholder(&self) -> String {
        format!("[{}, which follows]", self.title())
    }

    /// Returns the file's content under its title, or the reason why it has none.
    pub async fn read(&self, reader: &DocumentReader, pdfs: &PdfStore) -> io::Result<Vec<Piece>> {
        let unreadable =
            |reason: &dyn Display| vec![Piece::Text(format!("{} cannot be read: {reason}.", self.title()))];
        let path = match self {
            Self::Download { path, .. } => Some(path.clone()),
            Self::ShownPdf { url } => pdfs.path(url).await?,
        };
        let Some(path) = path else { return Ok(unreadable(&"no copy of it could be kept")) };
        Ok(match reader.read(&path).await? {
            Ok(pieces) => [&[Piece::Title(self.title())], &*pieces].concat(),
            Err(reason) => unreadable(&reason),
        })
    }

    /// The address of a PDF that a page made says nothing, and is another one in a replay.
    fn title(&self) -> String {
        match self {
            Self::Download { name, .. } => format!("The downloaded file {name}"),
            Self::ShownPdf { url } if url.starts_with("http") => format!("The PDF at {}", readable_address(url, 200)),
            Self::ShownPdf { .. } => "The PDF that the page made".to_owned(),
        }
    }
}
