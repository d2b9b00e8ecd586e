//! Where this machine's keys may be sent. A worker takes its flags from an order, which anyone with access to the
//! queue can write, so those flags cannot be what decides it.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use url::Url;
use walkdir::WalkDir;

use crate::net::remote::public_address;
use crate::text::secret;

/// A shorter value is a placeholder, and could be in a file by chance.
const SHORTEST_KEY: usize = 12;

#[derive(Clone, Default)]
pub enum KeyPolicy {
    /// The user who owns the keys typed the addresses.
    #[default]
    Anywhere,
    /// A provider's usual key may go to that provider, and any key to these addresses.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code))]
    Only(Vec<Url>),
}

impl KeyPolicy {
    /// `home` is the address that the key in `variable` is meant for, if it is known.
    pub fn require(&self, variable: &str, base: &Url, home: Option<&Url>) -> Result<()> {
        let Self::Only(allowed) = self else { return Ok(()) };
        let address = public_address(base);
        let is_under = |allowed: &Url| format!("{address}/").starts_with(&format!("{}/", public_address(allowed)));
        ensure!(
            allowed.iter().chain(home).any(is_under),
            "this worker does not send {variable} to {address}. If it should, start it with --allow-endpoint {address}"
        );
        Ok(())
    }
}

/// What a worker reads for an order ends up in prompts, traces and errors, so it must hold none of the worker's keys.
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub fn require_no_key_in(path: &Path) -> Result<()> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let keys = Vec::from_iter(variables.filter(|(name, value)| {
        secret::is_secret_name(name) && value.len() >= SHORTEST_KEY && !Path::new(value).is_absolute()
    }));
    for entry in WalkDir::new(path).follow_links(true).into_iter().flatten() {
        let Ok(content) = crate::files::limit::read(entry.path()) else { continue };
        let is_in_it = |(_, key): &&(String, String)| memchr::memmem::find(&content, key.trim().as_bytes()).is_some();
        if let Some((name, _)) = keys.iter().find(is_in_it) {
            bail!("{} holds this worker's {name}, so an order may not name it", entry.path().display());
        }
    }
    Ok(())
}
