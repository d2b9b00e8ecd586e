//! Collects an episode's secrets, and masks them in whatever leaves its run. It does not know the format of a trace.
//!
//! A value is collected once, at a place where it is known to be secret. It is then masked wherever it appears.

mod drawn;
mod escapes;
mod mask;
mod names;
mod needles;
mod tokens;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

pub use drawn::Drawn;
pub use mask::{MaskScope, SecretMask};
pub use names::{is_password_name, is_secret_name};

use crate::text::{decode_form_field, pattern, percent_decode};
use names::is_credential_name;
use tokens::{Certainty, tokens_in};

/// A longer value is not a password, but a document that was put in the wrong field.
const MAX_PASSWORD_BYTES: usize = 2048;

/// The secret values that have been collected so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// Each login as it is written before the `@` of an address.
    logins: BTreeSet<String>,
    passwords: BTreeSet<String>,
    /// The keys from authorization headers and from the start address.
    keys: BTreeSet<String>,
    /// The tokens from cookies, other addresses and replies. They belong to one episode's session.
    tokens: BTreeSet<String>,
    /// These belong to one episode's session too. A replay gives them to its pages again.
    #[serde(skip_serializing_if = "Drawn::is_empty")]
    pub drawn: Drawn,
    /// Local folders, each with its trailing slash.
    #[serde(skip)]
    folders: BTreeSet<String>,
    /// The names of the password fields in the pages so far.
    #[serde(skip)]
    password_fields: BTreeSet<String>,
}

impl Secrets {
    pub fn extend(&mut self, other: &Self) {
        self.extend_lasting(other);
        self.tokens.extend(other.tokens.iter().cloned());
    }

    /// Adds the secrets that outlast a session, and so may appear in any episode of a run.
    pub fn extend_lasting(&mut self, other: &Self) {
        self.logins.extend(other.logins.iter().cloned());
        self.passwords.extend(other.passwords.iter().cloned());
        self.keys.extend(other.keys.iter().cloned());
    }

    /// Returns only the secrets that end with their session.
    pub fn session_only(&self) -> Self {
        Self { tokens: self.tokens.clone(), drawn: self.drawn.clone(), ..Self::default() }
    }

    /// Returns only the secrets that cannot have come from a page's `Math.random`, although no site issued them.
    pub fn not_from_seed(&self) -> Self {
        Self { keys: self.keys.clone(), drawn: self.drawn.clone(), ..Self::default() }
    }

    pub fn has_password(&self) -> bool {
        !self.passwords.is_empty()
    }

    pub fn into_tokens(self) -> BTreeSet<String> {
        self.tokens
    }

    /// Returns the number of passwords, and then the number of keys and tokens together.
    pub fn counts(&self) -> [usize; 2] {
        [self.passwords.len(), self.keys.len() + self.tokens.len()]
    }

    pub fn add_password(&mut self, password: &str) {
        if !password.trim().is_empty() && password.len() <= MAX_PASSWORD_BYTES {
            self.passwords.insert(password.to_owned());
        }
    }

    /// Collects from an address that a task's author wrote. Its tokens outlast a session, so they count as keys.
    pub fn add_start_address(&mut self, address: &Url) {
        let mut found = Self::default();
        found.add_address(address.as_str());
        found.keys = std::mem::take(&mut found.tokens);
        self.extend(&found);
    }

    pub fn add_address(&mut self, address: &str) {
        if !address.starts_with("http") && !address.starts_with("ws") {
            return;
        }
        if let Ok(url) = Url::parse(address)
            && (!url.username().is_empty() || url.password().is_some())
        {
            self.logins.insert(url[Position::BeforeUsername..Position::AfterPassword].to_owned());
            match url.password() {
                Some(password) => self.add_password(&percent_decode(password)),
                None => self.keys.extend(tokens_in(url.username(), Certainty::Known)),
            }
        }
        self.add_fields(address);
    }

    /// Collects from a query, a form or JSON that a page sends.
    pub fn add_fields(&mut self, text: &str) {
        for (name, value) in fields(text) {
            if is_password_name(name) {
                self.add_sent_password(&value);
            } else if is_credential_name(name) {
                self.tokens.extend(tokens_in(&value, Certainty::Known));
            } else if is_secret_name(name) || (name == "code" && value.len() >= 20) {
                self.tokens.extend(tokens_in(&value, Certainty::Possible));
            }
        }
    }

    /// Collects from a request's body. The names of a page's password fields count only here, because an address may
    /// use a name such as `p` for other things.
    pub fn add_request_body(&mut self, body: &str) {
        self.add_fields(body);
        for (name, value) in fields(body) {
            if self.password_fields.contains(&percent_decode(name)) {
                self.add_sent_password(&value);
            }
        }
    }

    /// Collects the tokens that a page or a reply issues, even if they are never sent back. A token may be in a hidden
    /// field, a script or a link.
    pub fn add_issued_tokens(&mut self, text: &str) {
        static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?ix-u) (?:token|csrf|secret|api_?key) (?: ["']? \s* (?:[:=]|value=|content=) \s* ["'] | = )
                ([\w.%+/=-]{16,}) (?:["'&\\]|$)"#,
            )
        });
        let is_for_paging = |start: usize| text[..start].ends_with("page") || text[..start].ends_with("Page");
        for found in ISSUED.captures_iter(text).filter(|found| !is_for_paging(found.get_match().start())) {
            if found[1].contains(|c: char| c.is_ascii_digit()) {
                self.tokens.extend(tokens_in(&found[1], Certainty::Possible));
            }
        }
    }

    /// Collects a password that a task gives to its agent, because the agent may never get as far as typing it.
    pub fn add_instruction(&mut self, instruction: &str) {
        static STATED_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?ix) (?:비밀\s?번호|비번|패스워드|암호) [은는가를]? \s* [:=]? \s* ["'“‘(`]? ([!-~]{4,})
                | (?:pass(?:word|code|phrase)|\bpwd?) (?:\s*[:=] \s* ["'“‘`]? | \s+ (?:is\s+)? ["'“‘`]) ([!-~]{4,})
                | pass(?:word|code|phrase) \s+ (?:is\s+)? ([!-~]* [0-9!@\#$%^&*_-] [!-~]*)"#,
            )
        });
        for (_, [stated]) in STATED_PASSWORD.captures_iter(instruction).map(|found| found.extract()) {
            let password = stated.trim_end_matches(['.', ',', ')', '"', '\'', '`']);
            if password.len() >= 4 {
                self.add_password(password);
            }
        }
    }

    /// Notes the names of a page's password fields, because such a field can have any name.
    pub fn add_page(&mut self, html: &str) {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)<input\b[^>]*\stype=["']?password[^>]*"#));
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\sname=["']?([^\s"']+)"#));
        let names = FIELD.find_iter(html).filter_map(|field| Some(NAME.captures(field.as_str())?[1].to_owned()));
        self.password_fields.extend(names);
    }

    /// Collects from a JSON reply. Its data often has a `key` that is not a secret, so only the clearest names count.
    pub fn add_reply(&mut self, json: &str) {
        for (_, value) in fields(json).filter(|(name, _)| is_credential_name(name)) {
            self.tokens.extend(tokens_in(&value, Certainty::Known));
        }
    }

    /// A field that is named like a password may also hold a flag or a page's width, so short values are skipped.
    fn add_sent_password(&mut self, value: &str) {
        if value.len() >= 6 && !["undefined", "password"].contains(&value) {
            self.add_password(value);
        }
    }

    /// Collects from a header of a request or a response.
    pub fn add_header(&mut self, name: &str, value: &str) {
        match name.to_lowercase().as_str() {
            "cookie" => {
                for pair in value.split(';') {
                    self.add_cookie(pair, false);
                }
            }
            "set-cookie" => self.add_cookie(value.split(';').next().unwrap_or_default(), is_http_only(value)),
            "authorization" | "proxy-authorization" => self.add_authorization(value),
            "location" | "referer" => self.add_fields(value),
            name if is_protocol_header(name) => {}
            name if is_credential_name(name) => self.tokens.extend(tokens_in(value, Certainty::Known)),
            name if is_secret_name(name) => self.tokens.extend(tokens_in(value, Certainty::Possible)),
            _ => {}
        }
    }

    /// Collects from a cookie, given as `NAME=VALUE`. Not every cookie is secret: some keep a choice that pages show,
    /// such as a language.
    pub fn add_cookie(&mut self, pair: &str, is_http_only: bool) {
        let (name, value) = pair.trim().split_once('=').unwrap_or(("", pair));
        let certainty = if is_http_only || is_secret_name(name) { Certainty::Known } else { Certainty::Possible };
        match percent_decode(value) {
            address if address.starts_with('/') || address.starts_with("http") => self.add_fields(&address),
            _ => self.tokens.extend(tokens_in(value, certainty)),
        }
    }

    fn add_authorization(&mut self, value: &str) {
        let (scheme, credentials) = value.split_once(' ').unwrap_or(("", value));
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(login) = BASE64_STANDARD.decode(credentials)
            && let Ok(login) = str::from_utf8(&login)
            && let Some((name, password)) = login.split_once(':')
        {
            self.add_password(password);
            self.keys.extend(tokens_in(name, Certainty::Possible));
        }
        self.keys.extend(tokens_in(credentials, Certainty::Known));
    }

    /// Collects the folder from a model's name. A local server often names a model by its file, as in
    /// `compat//home/me/model.gguf`.
    pub fn add_model_name(&mut self, name: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| pattern("(?:^|/)(/(?:[^/]+/){2,})"));
        if let Some(found) = PATH.captures(name) {
            self.folders.insert(found[1].to_owned());
        }
    }

    /// Collects the folders from an error message of the harness or a server. A path counts as local if it starts with
    /// a home folder, or with a top-level folder of this machine.
    pub fn add_error_message(&mut self, message: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s"'`(=])((/[^\s/"']+)/(?:[^\s/"']+/)+)"#));
        for (_, [folder, root]) in PATH.captures_iter(message).map(|found| found.extract()) {
            if ["/home", "/Users"].contains(&root) || Path::new(root).is_dir() {
                self.folders.insert(folder.to_owned());
            }
        }
    }

    /// Collects the folder that contains this path.
    pub fn add_parent_of(&mut self, path: &Path) {
        for path in [std::path::absolute(path), path.canonicalize()].into_iter().flatten() {
            self.add_model_name(&path.to_string_lossy());
        }
    }
}

/// Returns each field's name and unescaped value, from a query, a form, JSON or a multipart body.
fn fields(text: &str) -> impl Iterator<Item = (&str, String)> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x) (?:^|[?&;\#]) ([A-Za-z0-9_.%$-]+) = ([^?&;\#\s]*)
            | "([A-Za-z0-9_.-]+)" \s*:\s* ("(?:[^"\\]|\\.)*")
            | name="([A-Za-z0-9_.\[\]-]+)" \r\n\r\n ([^\r]*)"#,
        )
    });
    FIELD.captures_iter(text).map(|found| {
        let (_, [name, value]) = found.extract();
        let is_query_field = found.get(1).is_some();
        if is_query_field {
            (name, decode_form_field(value))
        } else {
            (name, serde_json::from_str(value).unwrap_or_else(|_| value.to_owned()))
        }
    })
}

/// These headers never hold a secret, although their names may suggest one.
fn is_protocol_header(name: &str) -> bool {
    name.starts_with("access-control-") || name.ends_with("-authenticate") || name.starts_with(':')
}

pub fn is_http_only(set_cookie: &str) -> bool {
    set_cookie.split(';').any(|attribute| attribute.trim().eq_ignore_ascii_case("httponly"))
}

#[cfg(test)]
mod tests;
