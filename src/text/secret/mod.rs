//! What is secret in an episode, and how those values are masked in whatever leaves its run.
//!
//! A value is collected once, from where it is known to be secret, and is then masked wherever it turns up.

mod escapes;
mod mask;
mod needles;
mod tokens;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use url::Url;

pub use mask::{Mask, Scope};

use crate::text::{pattern, unescape, unescape_field};
use tokens::{Certainty, tokens_in};

/// Of a password. Anything longer is a document that was put in the wrong field.
const LONGEST_PASSWORD: usize = 2048;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// Each as it stands before the `@` of an address.
    logins: BTreeSet<String>,
    passwords: BTreeSet<String>,
    /// From authorization headers and from the start address.
    keys: BTreeSet<String>,
    /// From cookies, other addresses and replies. They belong to one episode's session.
    tokens: BTreeSet<String>,
    /// Local ones, each with its last slash.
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

    /// Takes those that outlast a session, and so may turn up in any episode of a run.
    pub fn extend_lasting(&mut self, other: &Self) {
        self.logins.extend(other.logins.iter().cloned());
        self.passwords.extend(other.passwords.iter().cloned());
        self.keys.extend(other.keys.iter().cloned());
    }

    /// The rest.
    pub fn of_session(&self) -> Self {
        Self { tokens: self.tokens.clone(), ..Self::default() }
    }

    /// The passwords, and the keys and tokens.
    pub fn counts(&self) -> [usize; 2] {
        [self.passwords.len(), self.keys.len() + self.tokens.len()]
    }

    pub fn add_password(&mut self, password: &str) {
        if !password.trim().is_empty() && password.len() <= LONGEST_PASSWORD {
            self.passwords.insert(password.to_owned());
        }
    }

    /// One that a task's author wrote.
    pub fn add_start_address(&mut self, address: &Url) {
        let mut own = Self::default();
        own.add_address(address.as_str());
        own.keys = std::mem::take(&mut own.tokens);
        self.extend(&own);
    }

    pub fn add_address(&mut self, address: &str) {
        if !address.starts_with("http") && !address.starts_with("ws") {
            return;
        }
        if let Some(url) = Url::parse(address).ok().filter(|url| !url.username().is_empty() || url.password().is_some())
        {
            self.logins.insert(url[url::Position::BeforeUsername..url::Position::AfterPassword].to_owned());
            match url.password() {
                Some(password) => self.add_password(&unescape(password)),
                None => self.keys.extend(tokens_in(url.username(), Certainty::Known)),
            }
        }
        self.add_fields(address);
    }

    /// Of a query, a form or JSON that a page sends.
    pub fn add_fields(&mut self, text: &str) {
        for (name, value) in fields(text) {
            if is_password_name(name) {
                self.add_sent_password(&value);
            } else if is_credential_name(name) {
                self.tokens.extend(tokens_in(&value, Certainty::Known));
            } else if is_secret_name(name) || name == "code" && value.len() >= 20 {
                self.tokens.extend(tokens_in(&value, Certainty::Possible));
            }
        }
    }

    /// Only a body counts for a page's password fields, since an address may use such a name as `p` for other things.
    pub fn add_request_body(&mut self, body: &str) {
        self.add_fields(body);
        let sent = Vec::from_iter(fields(body).filter(|(name, _)| self.password_fields.contains(&unescape(name))));
        sent.iter().for_each(|(_, value)| self.add_sent_password(value));
    }

    /// Of one that a page or a reply hands out, whether or not it is ever sent back. It may be in a hidden field, a
    /// script or a link.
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

    /// Of a password that a task tells its agent, who may never get as far as typing it.
    pub fn add_instruction(&mut self, instruction: &str) {
        static TOLD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?ix) (?:비밀\s?번호|비번|패스워드|암호) [은는가를]? \s* [:=]? \s* ["'“‘(`]? ([!-~]{4,})
                | (?:pass(?:word|code|phrase)|\bpwd?) (?:\s*[:=] \s* ["'“‘`]? | \s+ (?:is\s+)? ["'“‘`]) ([!-~]{4,})
                | pass(?:word|code|phrase) \s+ (?:is\s+)? ([!-~]* [0-9!@\#$%^&*_-] [!-~]*)"#,
            )
        });
        for (_, [told]) in TOLD.captures_iter(instruction).map(|found| found.extract()) {
            let password = told.trim_end_matches(['.', ',', ')', '"', '\'', '`']);
            if password.len() >= 4 {
                self.add_password(password);
            }
        }
    }

    /// A password's field can have any name.
    pub fn add_page(&mut self, html: &str) {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)<input\b[^>]*\stype=["']?password[^>]*"#));
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\sname=["']?([^\s"']+)"#));
        let names = FIELD.find_iter(html).filter_map(|field| Some(NAME.captures(field.as_str())?[1].to_owned()));
        self.password_fields.extend(names);
    }

    /// A reply's data has many a `key` that is no secret, so only the plainest names count.
    pub fn add_reply(&mut self, json: &str) {
        for (_, value) in fields(json).filter(|(name, _)| is_credential_name(name)) {
            self.tokens.extend(tokens_in(&value, Certainty::Known));
        }
    }

    /// Such a field may also hold a flag, or a page's width.
    fn add_sent_password(&mut self, value: &str) {
        if value.len() >= 6 && !["undefined", "password"].contains(&value) {
            self.add_password(value);
        }
    }

    /// Of a request or of a response.
    pub fn add_header(&mut self, name: &str, value: &str) {
        match name.to_lowercase().as_str() {
            "cookie" => value.split(';').for_each(|pair| self.add_cookie(pair, false)),
            "set-cookie" => self.add_cookie(value.split(';').next().unwrap_or_default(), is_http_only(value)),
            "authorization" | "proxy-authorization" => self.add_authorization(value),
            "location" | "referer" => self.add_fields(value),
            name if name.starts_with("access-control-") || name.ends_with("-authenticate") || name.starts_with(':') => {
            }
            name if is_credential_name(name) => self.tokens.extend(tokens_in(value, Certainty::Known)),
            name if is_secret_name(name) => self.tokens.extend(tokens_in(value, Certainty::Possible)),
            _ => {}
        }
    }

    /// `pair` is `NAME=VALUE`. Cookies also keep choices, such as a language, which pages show.
    pub fn add_cookie(&mut self, pair: &str, is_http_only: bool) {
        let (name, value) = pair.trim().split_once('=').unwrap_or(("", pair));
        let certainty = if is_http_only || is_secret_name(name) { Certainty::Known } else { Certainty::Possible };
        match unescape(value) {
            address if address.starts_with('/') || address.starts_with("http") => self.add_fields(&address),
            _ => self.tokens.extend(tokens_in(value, certainty)),
        }
    }

    fn add_authorization(&mut self, value: &str) {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let (scheme, credentials) = value.split_once(' ').unwrap_or(("", value));
        let login = BASE64_STANDARD.decode(credentials).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
        if let Some((name, password)) = login.as_deref().and_then(|login| str::from_utf8(login).ok()?.split_once(':')) {
            self.add_password(password);
            self.keys.extend(tokens_in(name, Certainty::Possible));
        }
        self.keys.extend(tokens_in(credentials, Certainty::Known));
    }

    /// A local server's model is often named by its file, as in `compat//home/me/model.gguf`.
    pub fn add_model_name(&mut self, name: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| pattern("(?:^|/)(/(?:[^/]+/){2,})"));
        self.folders.extend(PATH.captures(name).map(|found| found[1].to_owned()));
    }

    /// Of the harness or of a server. A path in it is a local one if it begins as one could here.
    pub fn add_error_message(&mut self, message: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s"'`(=])((/[^\s/"']+)/(?:[^\s/"']+/)+)"#));
        for (_, [folder, root]) in PATH.captures_iter(message).map(|found| found.extract()) {
            if ["/home", "/Users"].contains(&root) || Path::new(root).is_dir() {
                self.folders.insert(folder.to_owned());
            }
        }
    }

    /// The folder that this one lies in.
    pub fn add_parent_of(&mut self, path: &Path) {
        for path in [std::path::absolute(path), path.canonicalize()].into_iter().flatten() {
            self.add_model_name(&path.to_string_lossy());
        }
    }
}

/// Each name with its value, unescaped.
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
        let in_json = || serde_json::from_str(value).unwrap_or_else(|_| value.to_owned());
        (name, if found.get(1).is_some() { unescape_field(value) } else { in_json() })
    })
}

pub fn is_http_only(set_cookie: &str) -> bool {
    set_cookie.split(';').any(|attribute| attribute.trim().eq_ignore_ascii_case("httponly"))
}

/// Whether a field, header, cookie or variable of this name may hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) sess | token | auth([^o]|oriz|$) | jwt | secret | [cx]srf | credential | signature | ticket | login | sso
            | key$ | sid$ | (^|[_.-])(sig|aut|ses|u?id)$",
        )
    });
    (NAME.is_match(name) && !name.to_lowercase().contains("page")) || is_password_name(name)
}

/// Whether it surely does.
fn is_credential_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) (^_?|(access|refresh|id|auth|session|api|login|user|security)[_-]?)token$ | sess(ion)?[_-]?(id|key)$
            | (api|app|service|access|auth|secret)[_-]?key$ | secret$ | ^jwt$",
        )
    });
    NAME.is_match(name)
}

pub fn is_password_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)pass(w(or)?d|code|phrase)|(pwd?|(^|[_.-])pass)[0-9]?(%5D|\])?$"));
    NAME.is_match(name)
}

#[cfg(test)]
mod tests;
