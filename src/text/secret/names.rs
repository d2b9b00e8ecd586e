//! Tells from its name whether a field, header, cookie or variable holds a secret. It never looks at a value.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Returns whether a value with this name may be a secret.
pub fn is_secret_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) sess | token | auth([^o]|oriz|$) | jwt | secret | [cx]srf | credential | signature | ticket
            | login | sso | key$ | sid$ | (^|[_.-])(sig|aut|ses|u?id)$",
        )
    });
    (NAME.is_match(name) && !name.to_lowercase().contains("page")) || is_password_name(name)
}

/// Returns whether a value with this name is certainly a secret.
pub fn is_credential_name(name: &str) -> bool {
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
