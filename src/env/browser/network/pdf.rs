//! Keeps a copy of each PDF that a page shows, for the `read` action.
//!
//! The browser's viewer gives no text, and asking the site again would repeat a POST. So the copy is made as it passes.

use std::path::PathBuf;

use crate::env::browser::cdp::event::{PausedRequest, content_length};
use crate::store::archive::Headers;
use crate::text;

const MAX_PDF_BYTES: usize = 30 << 20;

#[derive(Clone)]
pub struct PdfStore {
    folder: PathBuf,
}

impl PdfStore {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub async fn save(&self, url: &str, body: &[u8]) {
        _ = tokio::fs::write(self.path(url), body).await;
    }

    /// Returns where the copy of the PDF at this address is, if one was saved.
    pub fn path(&self, url: &str) -> PathBuf {
        let without_fragment = url.split('#').next().unwrap_or(url);
        self.folder.join(text::digest(without_fragment))
    }
}

/// Returns whether a response with these headers is a PDF that the browser will show, and is small enough to keep.
pub fn is_shown_pdf(paused: &PausedRequest, headers: &Headers) -> bool {
    let starts_with =
        |name, start| headers.get(name).is_some_and(|value| value.trim().to_lowercase().starts_with(start));
    paused.is_document()
        && content_length(headers).is_none_or(|length| length <= MAX_PDF_BYTES)
        && starts_with("content-type", "application/pdf")
        && !starts_with("content-disposition", "attachment")
}
