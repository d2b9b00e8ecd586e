//! Keeps keys out of an order, and keeps an order from reading a worker's keys.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use walkdir::WalkDir;

use crate::files::limit;
use crate::run::credentials::Credentials;
use crate::run::spec::{ModelSpec, RunSpec, mask_keys};
use crate::text::{parse_address, secret};

/// A shorter value is a placeholder, and could be in a file by chance.
const MIN_KEY_LENGTH: usize = 12;

/// A spec has no field for a key, but a user can type one into an address or into `--extra`.
pub fn require_no_secret(spec: &RunSpec) -> Result<()> {
    let mut models = spec.agents.iter().map(|agent| &agent.model).chain(&spec.execution.judging.models);
    let addresses = [spec.shared.search.url.as_deref(), spec.shared.browser.proxy.as_deref()];
    ensure!(
        !models.any(model_has_secret) && !addresses.into_iter().flatten().any(address_has_secret),
        "a login or a query in an address, or a key in --extra or --key-variable, would be stored for the \
        workers to read. Set keys and GILNUN_PROXY in the workers' environment, under names in capitals"
    );
    Ok(())
}

fn model_has_secret(model: &ModelSpec) -> bool {
    let looks_like_variable = |name: &str| name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    let extra = json!(model.extra);
    model.base_url.as_deref().is_some_and(address_has_secret)
        || model.key_variable.as_deref().is_some_and(|name| !looks_like_variable(name))
        || mask_keys(&extra) != extra
}

fn address_has_secret(address: &str) -> bool {
    parse_address(address)
        .is_ok_and(|url| !url.username().is_empty() || url.password().is_some() || url.query().is_some())
}

/// The files that a spec names end up in prompts, traces and errors, so they must hold none of the worker's keys.
pub fn require_no_key_in_files(spec: &RunSpec, credentials: &Credentials) -> Result<()> {
    let is_key = |name: &str, value: &str| {
        secret::is_secret_name(name) && value.len() >= MIN_KEY_LENGTH && !Path::new(value).is_absolute()
    };
    let keys: Vec<_> = credentials.all().filter(|(name, value)| is_key(name, value)).collect();
    let prompts = spec.agents.iter().map(|agent| &agent.prompts);
    for path in prompts.chain([&spec.execution.cost.prices, &spec.shared.search.pages]).flatten() {
        for entry in WalkDir::new(path).follow_links(true).into_iter().flatten() {
            let Ok(content) = limit::read(entry.path()) else { continue };
            if let Some((name, _)) =
                keys.iter().find(|(_, key)| memchr::memmem::find(&content, key.as_bytes()).is_some())
            {
                bail!("{} holds this worker's {name}, so an order may not name it", entry.path().display());
            }
        }
    }
    Ok(())
}
