//! Keeps a copy of each PDF that a page shows, for the `read` action.
//!
//! The browser's viewer gives no text, and asking the site again would repeat a POST. So the copy is made as it passes.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use data_url::DataUrl;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use crate::env::browser::cdp::event::PausedRequest;
use crate::store::archive::Headers;
use crate::text;

const MAX_PDF_BYTES: usize = 30 << 20;

/// Gives a copy's path once the copy is written, or the reason why it could not be.
type PendingCopy = Shared<BoxFuture<'static, Result<PathBuf, String>>>;

#[derive(Clone)]
pub struct PdfStore {
    folder: PathBuf,
    /// The latest copy for each address. A copy is named after its content, so it never changes.
    copies: Arc<Mutex<HashMap<String, PendingCopy>>>,
}

impl PdfStore {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, copies: Arc::default() }
    }

    pub fn save(&self, url: &str, body: &[u8]) {
        let body = body.to_vec();
        self.save_with(url, move || body);
    }

    /// Saves a PDF that a page made, from what `pdf_blobs.js` reports. It does not block.
    pub fn save_blob(&self, payload: &str) {
        let Some((url, content)) = payload.split_once(' ') else { return };
        let content = content.to_owned();
        self.save_with(url, move || data_of(&content));
    }

    /// Returns the copy of the PDF at this address, or `None` if none was kept.
    pub async fn path(&self, url: &str) -> io::Result<Option<PathBuf>> {
        let url = without_fragment(url);
        if url.starts_with("data:") {
            self.save(url, &data_of(url));
        }
        let Some(copy) = self.copies.lock().get(url).cloned() else { return Ok(None) };
        copy.await.map(Some).map_err(io::Error::other)
    }

    fn save_with(&self, url: &str, content: impl FnOnce() -> Vec<u8> + Send + 'static) {
        let folder = self.folder.clone();
        let writing = tokio::task::spawn_blocking(move || {
            let content = content();
            let path = folder.join(text::digest(&content));
            std::fs::write(&path, content).map(|()| path)
        });
        let copy = writing.map(|written| written.map_err(io::Error::from).flatten().map_err(|error| error.to_string()));
        self.copies.lock().insert(without_fragment(url).to_owned(), copy.boxed().shared());
    }
}

fn without_fragment(url: &str) -> &str {
    url.split('#').next().unwrap_or(url)
}

/// Returns the content of a `data:` address. It is empty if the address is not valid.
fn data_of(url: &str) -> Vec<u8> {
    DataUrl::process(url).ok().and_then(|url| url.decode_to_vec().ok()).map(|(content, _)| content).unwrap_or_default()
}

/// Returns whether a response with these headers is a PDF that the browser will show, and is small enough to keep.
pub fn is_shown_pdf(paused: &PausedRequest, headers: &Headers) -> bool {
    let starts_with = |name, start| headers.lower_case(name).starts_with(start);
    paused.is_document()
        && headers.content_length().is_none_or(|length| length <= MAX_PDF_BYTES)
        && starts_with("content-type", "application/pdf")
        && !starts_with("content-disposition", "attachment")
}
