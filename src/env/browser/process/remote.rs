//! Finds the debugging socket of a browser that is already running. Its errors never show the address's login or token.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use url::Url;

use crate::files::limit;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// Returns a `ws` or `wss` address as it is, and asks an `http` address for the address of its socket.
pub async fn websocket_endpoint(address: &Url) -> Result<Url> {
    if address.scheme().starts_with("ws") {
        return Ok(address.clone());
    }
    let mut version_url = address.clone();
    version_url.set_path(&format!("{}/json/version", address.path().trim_end_matches('/')));
    // A redirect would take the address's login or token to another server.
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(REQUEST_TIMEOUT)
        .build()?;
    let reply = async { limit::read_body(client.get(version_url).send().await?, limit::MAX_REPLY_BYTES).await }.await;
    let reply = reply.map_err(|error| connection_error(address, &error.without_url().into()))?;
    let reply: Value = serde_json::from_slice(&reply.unwrap_or_default()).unwrap_or_default();
    let endpoint = reply["webSocketDebuggerUrl"].as_str().context("--cdp-url is not a browser's DevTools address")?;
    Ok(endpoint.parse()?)
}

pub fn connection_error(address: &Url, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("cannot connect to the browser at {}: {}", address.origin().ascii_serialization(), error.root_cause())
}
