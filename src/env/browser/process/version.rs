//! States the oldest supported Chromium, and refuses a browser that is older.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use crate::text::{pattern, printable};

/// The oldest supported major version.
///
/// Recording reads bodies from the copies that `Network.configureDurableMessages` makes the browser keep. That method
/// came in version 145, but up to 149 it gives no copy of a cross-site frame's document, so a replay lacks the frame.
/// Every other protocol method and JavaScript feature that this layer uses is older.
const MIN_CHROMIUM_VERSION: u32 = 150;

/// Fails unless the browser is recent enough. The arguments are those of the reply to `Browser.getVersion`.
pub fn check(product: &str, user_agent: &str) -> Result<()> {
    // `--user-agent` replaces the user agent, so that is used only for a product whose name is not known here.
    let version = major_version(product).or_else(|| major_version(user_agent));
    let product = printable(product, 100);
    let cause = match version {
        Some(version) if version >= MIN_CHROMIUM_VERSION => return Ok(()),
        Some(_) => "is too old",
        None => "does not say which version of Chromium it is",
    };
    bail!(
        "the browser ({product}) {cause}: gilnun needs Chromium or Chrome {MIN_CHROMIUM_VERSION} or later. \
         Update it, or give another with --browser or --cdp-url"
    )
}

/// Edge has the major version of the Chromium that it is built on.
fn major_version(text: &str) -> Option<u32> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:Chrome|Chromium|Edg)/([0-9]+)"));
    VERSION.captures(text)?[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPERA_USER_AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) \
        Chrome/120.0.0.0 Safari/537.36 OPR/106.0.0.0";

    #[test]
    fn the_major_version_is_read_from_a_product_or_a_user_agent() {
        for (text, expected) in [
            ("Chrome/156.0.8078.159", Some(156)),
            ("HeadlessChrome/150.0.7871.100", Some(150)),
            ("Chrome/99.0.4844.51", Some(99)),
            ("Edg/131.0.2903.86", Some(131)),
            (OPERA_USER_AGENT, Some(120)),
            ("Firefox/128.0", None),
            ("node.js/v22.11.0", None),
            ("Chrome/", None),
            ("", None),
        ] {
            assert_eq!(major_version(text), expected, "{text}");
        }
    }

    #[test]
    fn an_older_browser_is_refused_with_its_version_and_the_remedy() {
        assert!(check("Chrome/150.0.7871.100", "").is_ok());
        let error = check("HeadlessChrome/149.0.7827.0", "").unwrap_err().to_string();
        for part in ["HeadlessChrome/149.0.7827.0", "too old", "150 or later", "--browser"] {
            assert!(error.contains(part), "{error}");
        }
    }

    #[test]
    fn the_user_agent_counts_only_if_the_product_gives_no_version() {
        assert!(check("Chrome/156.0.8078.159", OPERA_USER_AGENT).is_ok());
        assert!(check("Other/1.0", "Mozilla/5.0 Chrome/156.0.0.0").is_ok());
        assert!(check("Other/200.0", OPERA_USER_AGENT).unwrap_err().to_string().contains("too old"));
        assert!(check("Firefox/128.0", "").unwrap_err().to_string().contains("does not say"));
    }
}
