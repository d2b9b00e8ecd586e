//! Downloads a large file from the Hub, and resumes a download that was interrupted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderMap, IF_RANGE, RANGE};
use reqwest::{Response, StatusCode};

use super::request::{HubResponse, network_error};
use super::{Hub, header};
use crate::files::limit;

/// A download that keeps breaking off is tried this many times.
const MAX_ATTEMPTS: usize = 4;

impl Hub {
    /// Downloads a file of any size, and returns the commit that it is from. It resumes where an earlier attempt
    /// stopped. The file `to` appears only when it is complete.
    pub async fn download(&self, page: &str, path: &str, to: &Path) -> Result<Option<String>> {
        let name = to.file_name().unwrap_or_default().to_string_lossy();
        let partial = PartialFile {
            path: to.with_file_name(format!(".{name}.part")),
            etag_path: to.with_file_name(format!(".{name}.etag")),
        };
        let cannot_write =
            || format!("cannot write {}; free some space, or set GILNUN_CACHE to another folder", to.display());
        if let Some(folder) = to.parent() {
            fs::create_dir_all(folder).with_context(cannot_write)?;
        }
        let mut failure = anyhow!("the Hub would not go on from where it broke off");
        for _ in 0..MAX_ATTEMPTS {
            let stored = fs::metadata(&partial.path).map_or(0, |file| file.len());
            let etag = fs::read_to_string(&partial.etag_path).ok().filter(|etag| stored > 0 && !etag.is_empty());
            let headers = resume_headers(stored, etag.as_deref())?;
            let HubResponse { mut response, revision } = self.request(page, path, &headers).await?;
            if !is_usable(&response, stored, etag.as_deref()) {
                fs::write(&partial.path, "").with_context(cannot_write)?;
                continue;
            }
            let mut received = if response.status() == StatusCode::PARTIAL_CONTENT { stored } else { 0 };
            let size = response.content_length().map(|rest| received.saturating_add(rest));
            require_within_limit(size.unwrap_or_default())?;
            let mut file = partial.open_at(received, &response).with_context(cannot_write)?;
            failure = loop {
                match response.chunk().await {
                    Ok(Some(chunk)) => {
                        received += chunk.len() as u64;
                        require_within_limit(received)?;
                        file.write_all(&chunk).with_context(cannot_write)?;
                        (self.on_progress)(&name, received, size);
                    }
                    Ok(None) => {
                        partial.finish(&file, to).with_context(cannot_write)?;
                        return Ok(revision);
                    }
                    Err(error) => break network_error(error).into(),
                }
            };
        }
        bail!("{failure}. The same command goes on with the download")
    }
}

/// An unfinished download. It is not a temporary file, because a later process must be able to resume it.
struct PartialFile {
    path: PathBuf,
    /// This file holds the ETag of the version that is being downloaded.
    etag_path: PathBuf,
}

impl PartialFile {
    /// Opens the file for appending after its first `length` bytes, and records the response's ETag.
    fn open_at(&self, length: u64, response: &Response) -> io::Result<File> {
        let file = File::options().create(true).append(true).open(&self.path)?;
        file.set_len(length)?;
        fs::write(&self.etag_path, header(response, ETAG.as_str()).unwrap_or_default())?;
        Ok(file)
    }

    fn finish(&self, file: &File, to: &Path) -> io::Result<()> {
        file.sync_all()?;
        fs::rename(&self.path, to)?;
        _ = fs::remove_file(&self.etag_path);
        Ok(())
    }
}

fn require_within_limit(bytes: u64) -> Result<()> {
    let cause = || limit::over_limit_message(limit::MAX_ARCHIVE_BYTES);
    ensure!(bytes <= limit::MAX_ARCHIVE_BYTES, "{}; download it yourself, and give its path", cause());
    Ok(())
}

/// Returns the headers that ask for the rest of this version. Without an ETag there are none.
fn resume_headers(stored: u64, etag: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if let Some(etag) = etag {
        headers.insert(RANGE, format!("bytes={stored}-").parse()?);
        headers.insert(IF_RANGE, etag.parse()?);
    }
    Ok(headers)
}

/// Returns whether the response has the whole file, or the rest of the stored version. Some servers ignore `If-Range`,
/// and send the rest of another version.
fn is_usable(response: &Response, stored: u64, etag: Option<&str>) -> bool {
    let range = header(response, CONTENT_RANGE.as_str());
    let is_rest = range.is_some_and(|range| range.starts_with(&format!("bytes {stored}-")));
    match response.status() {
        StatusCode::PARTIAL_CONTENT => is_rest && header(response, ETAG.as_str()).as_deref() == etag,
        status => status != StatusCode::RANGE_NOT_SATISFIABLE,
    }
}
