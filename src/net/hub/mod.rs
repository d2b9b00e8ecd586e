//! Downloads from the Hugging Face Hub, and the cache that they go in.

mod request;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderMap, IF_RANGE, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode};

pub use request::NotFound;

use crate::files::limit;
use crate::files::{self, Lock, Readers};
use request::{Answer, broken_off};

/// For a download that keeps breaking off.
const TRIES: usize = 4;

pub struct Hub {
    endpoint: String,
    token: Option<String>,
    /// Only what is in the cache may be used.
    is_offline: bool,
    pub cache: PathBuf,
    client: Client,
    /// Hears of a large file's name, its bytes so far and its size.
    watch: fn(&str, u64, Option<u64>),
}

impl Hub {
    pub fn new(
        endpoint: String,
        token: Option<String>,
        is_offline: bool,
        cache: PathBuf,
        watch: fn(&str, u64, Option<u64>),
    ) -> Result<Self> {
        let client = Client::builder().connect_timeout(Duration::from_secs(15)).read_timeout(Duration::from_secs(120));
        Ok(Self { endpoint, token, is_offline, cache, client: client.redirect(Policy::none()).build()?, watch })
    }

    /// A small file of a model's. Once it is in the cache it is never updated.
    pub async fn model_text(&self, repository: &str, name: &str) -> Result<String> {
        let folder = self.cache.join("prompts").join(repository);
        if let Ok(text) = fs::read_to_string(folder.join(name)) {
            return Ok(text);
        }
        let (bytes, _) = self.get(repository, &format!("{repository}/resolve/main/{name}")).await?;
        keep(&folder, name, &bytes).with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(String::from_utf8(bytes)?)
    }

    /// A small file, and the commit that it is from. `page` is where its terms are.
    pub async fn get(&self, page: &str, path: &str) -> Result<(Vec<u8>, Option<String>)> {
        let Answer { response, revision } = self.request(page, path, &HeaderMap::new()).await?;
        let bytes = limit::body(response, limit::FILE_BYTES).await.map_err(broken_off)?;
        Ok((bytes.with_context(|| limit::over(limit::FILE_BYTES))?, revision))
    }

    /// A file of any size, which goes on from where an earlier try broke off. `to` comes into being when it is whole.
    pub async fn download(&self, page: &str, path: &str, to: &Path) -> Result<Option<String>> {
        let name = to.file_name().unwrap_or_default().to_string_lossy();
        let [part, version] = ["part", "etag"].map(|ending| to.with_file_name(format!(".{name}.{ending}")));
        let cannot_write =
            || format!("cannot write {}; free some space, or set GILNUN_CACHE to another folder", to.display());
        to.parent().map(fs::create_dir_all).transpose().with_context(cannot_write)?;
        let mut failure = anyhow!("the Hub would not go on from where it broke off");
        for _ in 0..TRIES {
            let mut have = fs::metadata(&part).map_or(0, |file| file.len());
            let known = fs::read_to_string(&version).ok().filter(|etag| have > 0 && !etag.is_empty());
            let mut headers = HeaderMap::new();
            if let Some(etag) = &known {
                headers.insert(RANGE, format!("bytes={have}-").parse()?);
                headers.insert(IF_RANGE, etag.parse()?);
            }
            let Answer { mut response, revision } = self.request(page, path, &headers).await?;
            if !goes_on(&response, have, known.as_deref()) {
                fs::write(&part, "").with_context(cannot_write)?;
                continue;
            }
            have = if response.status() == StatusCode::PARTIAL_CONTENT { have } else { 0 };
            let size = response.content_length().map(|rest| have.saturating_add(rest));
            let mut file = File::options().create(true).append(true).open(&part).with_context(cannot_write)?;
            file.set_len(have)
                .and_then(|()| fs::write(&version, header(&response, ETAG.as_str()).unwrap_or_default()))
                .with_context(cannot_write)?;
            failure = loop {
                match response.chunk().await {
                    Ok(Some(chunk)) => {
                        have += chunk.len() as u64;
                        ensure!(have <= limit::ARCHIVE_BYTES, limit::over(limit::ARCHIVE_BYTES));
                        file.write_all(&chunk).with_context(cannot_write)?;
                        (self.watch)(&name, have, size);
                    }
                    Ok(None) => {
                        file.sync_all().and_then(|()| fs::rename(&part, to)).with_context(cannot_write)?;
                        _ = fs::remove_file(&version);
                        return Ok(revision);
                    }
                    Err(error) => break broken_off(error).into(),
                }
            };
        }
        bail!("{failure}. The same command goes on with the download")
    }
}

/// Some stores ignore `If-Range`, and would send the rest of another version.
fn goes_on(response: &Response, have: u64, etag: Option<&str>) -> bool {
    let is_rest =
        header(response, CONTENT_RANGE.as_str()).is_some_and(|range| range.starts_with(&format!("bytes {have}-")));
    match response.status() {
        StatusCode::PARTIAL_CONTENT => is_rest && header(response, ETAG.as_str()).as_deref() == etag,
        status => status != StatusCode::RANGE_NOT_SATISFIABLE,
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// Writes a file of the cache whole, or not at all.
pub fn keep(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    fs::create_dir_all(folder)?;
    Ok(files::write_whole(&folder.join(name), content, Readers::Owner)?)
}

/// Waits until no other process works in this folder of the cache, and keeps them out until it is dropped.
pub async fn lock(folder: &Path) -> Result<Lock> {
    let taken = Lock::take(&folder.join(".lock"), || ()).await;
    taken.with_context(|| format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display()))
}
