//! Presents a user's folder of pages as a site that can be indexed and opened. It does not run a server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;
use walkdir::{DirEntry, WalkDir};

use super::Document;
use crate::files::limit;
use crate::text;

const FEWER_PAGES: &str = "keep fewer pages there, or serve them with --search searxng";

/// The folder that `--search-pages` names.
pub struct PageFolder {
    /// The files, by the path in their address. No other file is ever opened, whatever address is asked for.
    files: BTreeMap<String, PathBuf>,
}

impl PageFolder {
    /// The host name is the same on every machine, so that results and archives are too.
    pub const HOST: &str = "pages.test";

    /// Lists the folder's files. Hidden files and links are left out.
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "--search-pages {} is not a folder", root.display());
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(root).into_iter().filter_entry(is_visible) {
            let entry = entry.context("cannot read the --search-pages folder")?;
            if entry.file_type().is_file() {
                let name = text::decode(entry.path().strip_prefix(root)?.as_os_str().as_encoded_bytes());
                files.insert(text::nfc(&name), entry.into_path());
            }
            ensure!(
                files.len() <= limit::MAX_SEARCH_FILES,
                "the --search-pages folder has over {} files, which is the limit; {FEWER_PAGES}",
                limit::MAX_SEARCH_FILES
            );
        }
        Ok(Self { files })
    }

    /// Reads every page for the index.
    pub fn documents(&self) -> Result<Vec<Document>> {
        self.require_small_enough()?;
        let mut documents = Vec::new();
        let mut text_bytes = 0;
        for (name, path) in self.files.iter().filter(|(name, _)| page_content_type(name).is_some()) {
            let document = self.document(name).map_err(|cause| {
                anyhow!(
                    "cannot index {}: {cause}; correct it, or move it out of the --search-pages folder",
                    path.display()
                )
            })?;
            text_bytes += document.lines.iter().map(|line| line.len() as u64).sum::<u64>();
            require_text_within_limit(text_bytes)?;
            documents.push(document);
        }
        ensure!(!documents.is_empty(), "the --search-pages folder has no .html, .htm, .txt or .md file");
        Ok(documents)
    }

    /// Checks the limits that the files' sizes alone decide, so that a refusal need not wait for any reading.
    fn require_small_enough(&self) -> Result<()> {
        let mut page_bytes = 0;
        let mut plain_text_bytes = 0;
        for (name, path) in &self.files {
            let Some(content_type) = page_content_type(name) else { continue };
            let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
            ensure!(
                size <= limit::MAX_FILE_BYTES,
                "cannot index {}: {} for one page; split it into pages, or move it out of the --search-pages folder",
                path.display(),
                limit::over_limit_message(limit::MAX_FILE_BYTES)
            );
            page_bytes += size;
            if content_type == "text/plain" {
                plain_text_bytes += size;
            }
        }
        ensure!(
            page_bytes <= limit::MAX_SEARCH_PAGES_BYTES,
            "cannot index the --search-pages folder: {} of pages; {FEWER_PAGES}",
            limit::over_limit_message(limit::MAX_SEARCH_PAGES_BYTES)
        );
        require_text_within_limit(plain_text_bytes)
    }

    fn document(&self, name: &str) -> Result<Document> {
        let mut url = Url::parse(&format!("http://{}/", Self::HOST))?;
        url.path_segments_mut().map_err(|()| anyhow!("{name} has no address"))?.clear().extend(name.split('/'));
        let fetch = |url: &Url| {
            let (content_type, bytes) = self.get(url.path()).filter(|_| url.host_str() == Some(Self::HOST))?;
            String::from_utf8(bytes).ok().filter(|_| content_type.starts_with("text/"))
        };
        match page_content_type(name) {
            Some("text/html") => Document::of_html(url, &fetch),
            _ => fetch(&url).map(|text| Document::of_text(url, &text)).context("it cannot be opened"),
        }
    }

    /// Returns the content type and the bytes at an address's path. Pages are converted to UTF-8.
    pub fn get(&self, path: &str) -> Option<(String, Vec<u8>)> {
        let mut name = text::nfc(&text::percent_decode(path.trim_start_matches('/')));
        if path.ends_with('/') {
            name += "index.html";
        }
        let file = self.files.get(&name)?;
        let warn = |error: &_| tracing::warn!("cannot read {}: {error}", file.display());
        let bytes = limit::read_at_most(file, limit::MAX_SERVED_FILE_BYTES).inspect_err(warn).ok()?;
        let Some(content_type) = page_content_type(&name) else {
            return Some((mime_guess::from_path(name).first_or_octet_stream().to_string(), bytes));
        };
        let text = text::decode(&bytes);
        Some((format!("{content_type}; charset=utf-8"), text.into_bytes()))
    }
}

fn require_text_within_limit(text_bytes: u64) -> Result<()> {
    ensure!(
        text_bytes <= limit::MAX_SEARCH_TEXT_BYTES,
        "cannot index the --search-pages folder: {} of text; {FEWER_PAGES}",
        limit::over_limit_message(limit::MAX_SEARCH_TEXT_BYTES)
    );
    Ok(())
}

/// Returns `None` for a file that is not a page, such as a picture.
fn page_content_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1.to_lowercase().as_str() {
        "html" | "htm" => Some("text/html"),
        "txt" | "md" => Some("text/plain"),
        _ => None,
    }
}
