//! Downloads files from the Hugging Face Hub into a cache. It does not know what the files hold.

mod download;
mod request;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};

pub use request::HubFileNotFound;

use crate::files::{self, FileLock, limit};
use crate::text::digest;
use request::{HubResponse, network_error};

/// A client of the Hub, with its cache folder.
pub struct Hub {
    endpoint: String,
    token: Option<String>,
    /// Only what is in the cache may be used.
    is_offline: bool,
    pub cache: PathBuf,
    client: Client,
    /// Reports a download's progress: the file's name, its bytes so far, and its size.
    on_progress: fn(&str, u64, Option<u64>),
}

impl Hub {
    pub fn new(
        endpoint: String,
        token: Option<String>,
        is_offline: bool,
        cache: PathBuf,
        on_progress: fn(&str, u64, Option<u64>),
    ) -> Result<Self> {
        let client = Client::builder()
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(120))
            .redirect(Policy::none())
            .build()?;
        Ok(Self { endpoint, token, is_offline, cache, client, on_progress })
    }

    /// Returns a small text file from a model's repository. Once it is in the cache, it is never updated.
    pub async fn model_text(&self, repository: &str, name: &str) -> Result<String> {
        let folder = self.cache.join("prompts").join(repository);
        // A copy that does not have its recorded hash counts as absent. gilnun 0.1 recorded none.
        let hash_name = format!("{name}.sha256");
        if let Ok(text) = fs::read_to_string(folder.join(name))
            && fs::read_to_string(folder.join(&hash_name))
                .map_or(!text.is_empty() && !text.contains('\0'), |hash| hash == digest(&text))
        {
            return Ok(text);
        }
        let (bytes, _) = self.get(repository, &format!("{repository}/resolve/main/{name}")).await?;
        files::write_in_folder(&folder, &hash_name, digest(&bytes).as_bytes())
            .and_then(|()| files::write_in_folder(&folder, name, &bytes))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(String::from_utf8(bytes)?)
    }

    /// Returns a small file and the commit that it is from. `page` is the Hub page that has the file's terms.
    pub async fn get(&self, page: &str, path: &str) -> Result<(Vec<u8>, Option<String>)> {
        let HubResponse { response, revision } = self.request(page, path, &HeaderMap::new()).await?;
        let bytes = limit::read_body(response, limit::MAX_FILE_BYTES).await.map_err(network_error)?;
        let bytes = bytes.with_context(|| limit::over_limit_message(limit::MAX_FILE_BYTES))?;
        Ok((bytes, revision))
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// Waits until no other process works in this folder of the cache, and keeps others out until the lock is dropped.
pub async fn lock(folder: &Path) -> Result<FileLock> {
    let taken = FileLock::take(&folder.join(".lock"), || ()).await;
    taken.with_context(|| format!("cannot write to {}; set GILNUN_CACHE to another folder", folder.display()))
}
