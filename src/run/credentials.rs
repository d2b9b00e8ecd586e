//! This machine's keys and other variables, and where the keys may be sent. A spec names a key only by its variable.

use std::collections::HashMap;
use std::ffi::OsString;

use anyhow::{Result, ensure};
use url::Url;

use crate::net::remote::public_address;

#[derive(Clone)]
pub struct Credentials {
    variables: HashMap<String, String>,
    pub key_policy: KeyPolicy,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only Temporal's workers restrict their keys"))]
pub enum KeyPolicy {
    /// The user who owns the keys also chose the addresses.
    Anywhere,
    /// A provider's usual key may go to that provider, and any key to these addresses. A worker needs this, since
    /// anyone with access to its queue can write a spec.
    Only(Vec<Url>),
    /// This process only submits a run, so it needs no key.
    Unused,
}

impl Credentials {
    /// It ignores a variable that is empty or is not UTF-8.
    pub fn new(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let as_text = |name: OsString, value: OsString| {
            let value = value.to_str()?.trim();
            (!value.is_empty()).then_some((name.into_string().ok()?, value.to_owned()))
        };
        let variables = variables.into_iter().filter_map(|(name, value)| as_text(name.into(), value.into())).collect();
        Self { variables, key_policy: KeyPolicy::Anywhere }
    }

    pub fn get(&self, variable: &str) -> Option<&str> {
        self.variables.get(variable).map(String::as_str)
    }

    pub fn has(&self, variable: &str) -> bool {
        self.variables.contains_key(variable)
    }

    pub fn remove(&mut self, variable: &str) {
        self.variables.remove(variable);
    }

    #[cfg(feature = "temporal")]
    pub fn all(&self) -> impl Iterator<Item = (&String, &String)> {
        self.variables.iter()
    }

    /// Fails if the key in `variable` may not go to `base`. `home` is the address that the key is meant for, if known.
    pub fn require_allowed(&self, variable: &str, base: &Url, home: Option<&Url>) -> Result<()> {
        let KeyPolicy::Only(allowed) = &self.key_policy else { return Ok(()) };
        let address = public_address(base);
        let is_under = |allowed: &Url| format!("{address}/").starts_with(&format!("{}/", public_address(allowed)));
        ensure!(
            allowed.iter().chain(home).any(is_under),
            "this worker does not send {variable} to {address}. If it should, start it with --allow-endpoint {address}"
        );
        Ok(())
    }
}
