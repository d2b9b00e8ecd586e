//! Who is asking, and what they may see.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::catalog::Item;
use crate::label::annotator_name;
use crate::text;

/// Kept so that links outlast a restart. No export copies it.
const TOKENS: &str = ".review-tokens.json";

pub struct Team {
    /// With no one named, anyone on this machine may give any name.
    members: Vec<Member>,
    pub is_blind: bool,
}

struct Member {
    name: String,
    is_lead: bool,
    token: String,
}

#[derive(Clone, Serialize)]
pub struct Viewer {
    pub name: String,
    pub is_lead: bool,
    pub sees_all: bool,
}

impl Viewer {
    /// Whether they may see the episode's verdicts, its model and others' labels.
    pub fn knows(&self, item: Item) -> bool {
        (self.sees_all && item.truth.is_none()) || item.entry.labels.by(&self.name).is_some()
    }
}

impl Team {
    /// `home` is the folder in which their tokens are kept.
    pub fn new(annotators: &[String], leads: &[String], is_blind: bool, home: &Path) -> Result<Self> {
        let roles = annotators.iter().map(|name| (name, false)).chain(leads.iter().map(|name| (name, true)));
        let roles =
            roles.map(|(name, is_lead)| Ok((annotator_name(name)?, is_lead))).collect::<Result<BTreeMap<_, _>>>()?;
        let path = home.join(TOKENS);
        let tokens = if roles.is_empty() { Ok(BTreeMap::new()) } else { tokens_for(roles.keys(), &path) };
        let tokens = tokens.with_context(|| format!("cannot keep the tokens in {}", path.display()))?;
        let members = roles.into_iter().map(|(name, is_lead)| Member { token: tokens[&name].clone(), name, is_lead });
        Ok(Self { members: members.collect(), is_blind })
    }

    pub fn tokens(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.iter().map(|member| (member.name.as_str(), member.token.as_str()))
    }

    pub fn needs_token(&self) -> bool {
        !self.members.is_empty()
    }

    /// A pass is a token, or where none is needed a role and a name.
    pub fn pass_for(name: &str, is_lead: bool) -> Result<String> {
        let role = if is_lead { "lead" } else { "annotator" };
        Ok(format!("{role}.{}", utf8_percent_encode(&annotator_name(name)?, NON_ALPHANUMERIC)))
    }

    pub fn viewer(&self, pass: &str) -> Option<Viewer> {
        let (name, is_lead) = if self.needs_token() {
            // Digests are compared, so that the time it takes tells nothing of a token.
            let member = self.members.iter().find(|member| text::digest(&member.token) == text::digest(pass))?;
            (member.name.clone(), member.is_lead)
        } else {
            let (role, name) = pass.split_once('.')?;
            (annotator_name(&text::unescape(name)).ok()?, role == "lead")
        };
        Some(Viewer { name, is_lead, sees_all: is_lead || !self.is_blind })
    }

    /// Another site must not reach this one through a visitor's browser: by a request of its own, or by giving its name
    /// this machine's address. With tokens the latter gains it nothing, since the cookie is for another name.
    pub fn refusal(&self, headers: &HeaderMap) -> Option<&'static str> {
        let value = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value(header::HOST.as_str()).unwrap_or_default();
        let is_here =
            host.parse::<axum::http::uri::Authority>().is_ok_and(|server| match url::Host::parse(server.host()) {
                Ok(url::Host::Domain(name)) => name == "localhost",
                Ok(url::Host::Ipv4(ip)) => ip.is_loopback(),
                Ok(url::Host::Ipv6(ip)) => ip.is_loopback(),
                Err(_) => false,
            });
        let is_foreign = value(header::ORIGIN.as_str())
            .is_some_and(|origin| origin.split_once("://").map(|parts| parts.1) != Some(host));
        let is_embedded = matches!(value("sec-fetch-site"), Some("cross-site" | "same-site"))
            && value("sec-fetch-dest") != Some("document");
        if !is_here && !self.needs_token() {
            return Some("open it as localhost or 127.0.0.1, or start it with --annotator");
        }
        (is_foreign || is_embedded).then_some("the request came from another site")
    }
}

fn tokens_for<'a>(names: impl Iterator<Item = &'a String>, path: &Path) -> Result<BTreeMap<String, String>> {
    ensure!(!path.is_symlink(), "it is a link");
    let mut tokens: BTreeMap<String, String> =
        if path.exists() { serde_json::from_slice(&fs::read(path)?)? } else { BTreeMap::new() };
    tokens.retain(|_, token| token.len() >= 32 && token.chars().all(|c| c.is_ascii_alphanumeric()));
    names.for_each(|name| _ = tokens.entry(name.clone()).or_insert_with(|| uuid::Uuid::new_v4().simple().to_string()));
    let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(serde_json::to_string_pretty(&tokens)?.as_bytes())?;
    Ok(tokens)
}
