//! A user's folder of pages, as a site that can be indexed and opened.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;
use walkdir::WalkDir;

use super::Document;
use crate::text;

pub struct Folder {
    /// By the path in their address. No other file is ever opened, whatever address is asked for.
    files: BTreeMap<String, PathBuf>,
}

impl Folder {
    /// The same on every machine, so that results and archives are too.
    pub const HOST: &str = "pages.test";

    /// Hidden files and links are left out.
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "--search-pages {} is not a folder", root.display());
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(root).into_iter().filter_entry(is_shown) {
            let entry = entry.context("cannot read the --search-pages folder")?;
            if entry.file_type().is_file() {
                let name = text::decode(entry.path().strip_prefix(root)?.as_os_str().as_encoded_bytes());
                files.insert(text::nfc(&name), entry.into_path());
            }
        }
        Ok(Self { files })
    }

    pub fn documents(&self) -> Result<Vec<Document>> {
        let source = |url: &Url| {
            let (kind, bytes) = self.get(url.path()).filter(|_| url.host_str() == Some(Self::HOST))?;
            String::from_utf8(bytes).ok().filter(|_| kind.starts_with("text/"))
        };
        let mut documents = Vec::new();
        for (name, path) in &self.files {
            let mut url = Url::parse(&format!("http://{}/", Self::HOST))?;
            url.path_segments_mut().map_err(|()| anyhow!("{name} has no address"))?.clear().extend(name.split('/'));
            let document = match page_kind(name) {
                Some("text/html") => Document::of_html(url, &source),
                Some(_) => source(&url).map(|text| Document::of_text(url, &text)),
                None => continue,
            };
            documents.push(document.with_context(|| format!("cannot read {}", path.display()))?);
        }
        ensure!(!documents.is_empty(), "the --search-pages folder has no .html, .htm, .txt or .md file");
        Ok(documents)
    }

    /// The type and content at an address's path. Pages come as UTF-8, however they were saved.
    pub fn get(&self, path: &str) -> Option<(String, Vec<u8>)> {
        let mut name = text::nfc(&text::unescape(path.trim_start_matches('/')));
        if path.ends_with('/') {
            name += "index.html";
        }
        let bytes = std::fs::read(self.files.get(&name)?).ok()?;
        let Some(kind) = page_kind(&name) else {
            return Some((mime_guess::from_path(name).first_or_octet_stream().to_string(), bytes));
        };
        let text = text::decode(&bytes);
        Some((format!("{kind}; charset=utf-8"), text.into_bytes()))
    }
}

fn page_kind(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1.to_lowercase().as_str() {
        "html" | "htm" => Some("text/html"),
        "txt" | "md" => Some("text/plain"),
        _ => None,
    }
}
