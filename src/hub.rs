//! Downloads from the Hugging Face Hub, and the cache that they go in.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::StatusCode;

use crate::limit;

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
    pub cache: PathBuf,
}

impl Hub {
    /// A small file of a model's. Once it is in the cache it is never updated.
    pub async fn model_text(&self, repository: &str, name: &str) -> Result<String> {
        let folder = self.cache.join("prompts").join(repository);
        if let Ok(text) = std::fs::read_to_string(folder.join(name)) {
            return Ok(text);
        }
        let (bytes, _) = self.get(repository, &format!("{repository}/resolve/main/{name}")).await?;
        keep(&folder, name, &bytes).with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(String::from_utf8(bytes)?)
    }

    /// The file, and the commit that it is from. `page` is where its terms are.
    pub async fn get(&self, page: &str, path: &str) -> Result<(Vec<u8>, Option<String>)> {
        // The client drops the token when a redirect leaves the Hub.
        let client =
            reqwest::Client::builder().connect_timeout(Duration::from_secs(15)).timeout(Duration::from_secs(120));
        let mut request = client.build()?.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let failed =
            |error: reqwest::Error| anyhow!("{:#}. Check the network and HF_ENDPOINT", anyhow!(error.without_url()));
        let response = request.send().await.map_err(failed)?;
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => bail!(
                "the Hub refused ({status}). Accept the terms at https://huggingface.co/{page} \
                 and set HF_TOKEN to that account's token"
            ),
            status if !status.is_success() => bail!("the Hub answered {status} for {path}. Try again"),
            _ => {}
        }
        let revision = response.headers().get("x-repo-commit").and_then(|value| value.to_str().ok()).map(str::to_owned);
        let bytes = limit::body(response, limit::FILE_BYTES).await.map_err(failed)?;
        Ok((bytes.with_context(|| limit::over(limit::FILE_BYTES))?, revision))
    }
}

/// Writes a file of the cache whole, or not at all.
pub fn keep(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}
