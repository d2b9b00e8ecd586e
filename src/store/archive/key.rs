//! What is left of a request without the parts that differ each time it is made.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

use super::HttpRequest;
use crate::text::pattern;
use crate::text::secret::is_password_name;

/// A number is taken for the time of the request only if it is this close to one, so that ids and chosen dates are not.
const BEFORE_S: i64 = 600;
const AFTER_S: i64 = 3 * 3600;

/// A field of a query, a form, JSON or a multipart body: its name and its value.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"[?&\n]([\w.-]+)=([^&#\n]*)|"([\w.-]+)"\s*:\s*("[^"]*"|[\d.]+)|name="([\w.-]+)"\r\n\r\n([^\r]*)"#)
});
static NONCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)nonce|[cx]srf|cache_?bust|^_*(|rnd|rand|random|dummy|nocache)$"));
/// These may also name something that was chosen.
static LIKELY_NONCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^_*(ts|cb|timestamp|(req|request|trace)[_-]?id)$"));
static CALLBACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)[?&](?:\w*callback|jsonp|cb)=([a-z_$][\w$.]*)(?:&|$)"));

pub struct Volatile {
    /// In seconds. A page's clock is the recording's, and a worker's is the real one.
    periods: [RangeInclusive<i64>; 2],
}

impl Volatile {
    pub fn around(recorded: Timestamp) -> Self {
        Self { periods: [recorded, Timestamp::now()].map(|at| at.as_second() - BEFORE_S..=at.as_second() + AFTER_S) }
    }

    /// Without timestamps, fields that are named as nonces, its JSONP callback and its multipart boundary.
    pub(super) fn plain(&self, request: &HttpRequest) -> String {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\b0\.[0-9]{8,}|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}(?::|%3A)[0-9]{2}(?::|%3A)[0-9.]+Z|[0-9]{10,}")
        });
        let mut text = exact(request);
        let boundary = request.headers.get("content-type").and_then(|kind| kind.split_once("boundary="));
        if let Some(boundary) = boundary.map(|(_, boundary)| boundary.trim_matches('"')).filter(|mark| !mark.is_empty())
        {
            text = text.replace(boundary, "*");
        }
        if let Some(name) = callback(&request.url) {
            text = text.replacen(&format!("={name}"), "=*", 1);
        }
        let text = blank_fields(&text, |name, _| NONCE.is_match(name));
        let blank = |found: &Captures| if self.is_passing(&found[0]) { "*".to_owned() } else { found[0].to_owned() };
        NUMBER.replace_all(&text, blank).into_owned()
    }

    /// Also without any value that looks random. That could be a product's code, so it serves only where the actions are
    /// known to be the recorded ones.
    pub(super) fn bare(&self, request: &HttpRequest) -> String {
        blank_fields(&self.plain(request), |name, value| {
            let value = value.trim_matches('"');
            let has = |holds: fn(&u8) -> bool| value.as_bytes().iter().any(holds);
            let is_token = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.*".contains(&byte));
            let looks_random = value.len() >= 10 && is_token && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
            // A page may encrypt a password anew each time, and in a bundle it is a stand-in.
            looks_random || (value.len() >= 6 && LIKELY_NONCE.is_match(name)) || is_password_name(name)
        })
    }

    /// Whether two addresses that the same actions led to are the same place.
    pub fn is_same_place(&self, a: &str, b: &str) -> bool {
        static FLEETING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i);jsessionid=[^?#/]*|^blob:.*"));
        let bare =
            |url| self.bare(&HttpRequest { url: FLEETING.replace(url, "").into_owned(), ..HttpRequest::default() });
        bare(a) == bare(b)
    }

    /// A random fraction, or the time of the request. A whole minute is more likely one that was chosen.
    fn is_passing(&self, number: &str) -> bool {
        let milliseconds = match (number.len(), number.parse::<i64>()) {
            (10, Ok(seconds)) => Some(seconds * 1000),
            (13, Ok(milliseconds)) => Some(milliseconds),
            _ => number.replace("%3A", ":").parse::<Timestamp>().ok().map(Timestamp::as_millisecond),
        };
        let is_now = |at: i64| at % 60_000 != 0 && self.periods.iter().any(|period| period.contains(&(at / 1000)));
        number.starts_with("0.") || milliseconds.is_some_and(is_now)
    }
}

/// Each byte of the body is one character, whatever its encoding.
pub(super) fn exact(HttpRequest { method, url, body, .. }: &HttpRequest) -> String {
    format!("{method} {url}\n{}", String::from_iter(body.iter().copied().map(char::from)))
}

/// The function that a JSONP reply is to call.
pub(super) fn callback(url: &str) -> Option<&str> {
    Some(CALLBACK.captures(url)?.get(1)?.as_str())
}

fn blank_fields(text: &str, is_volatile: impl Fn(&str, &str) -> bool) -> String {
    let blank = |found: &Captures| {
        let (whole, [name, value]) = found.extract();
        if is_volatile(name, value) { format!("{}*", &whole[..whole.len() - value.len()]) } else { whole.to_owned() }
    };
    FIELD.replace_all(text, blank).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::archive::Headers;

    /// Written as an address, and then any body after a space.
    fn request(text: &str) -> HttpRequest {
        let (url, body) = text.split_once(' ').unwrap_or((text, ""));
        let kind = body.strip_prefix("--").map(|rest| format!("multipart/form-data; boundary={}", &rest[..4]));
        let headers = Headers(Vec::from_iter(kind.map(|kind| ("Content-Type".to_owned(), kind))));
        HttpRequest { method: "POST".to_owned(), url: url.to_owned(), headers, body: body.into() }
    }

    fn volatile() -> Volatile {
        Volatile::around("2026-05-07T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn what_changes_by_itself_is_left_out() {
        for (a, b) in [
            ("/a?q=1&_=17", "/a?q=1&_=18"),
            ("/a?t=1778112001234", "/a?t=1778112061999"),
            ("/a/1778112001.js?0.123456789", "/a/1778112007.js?0.9876543210123"),
            ("/a?callback=jQuery1_2&q=1", "/a?callback=jQuery9_8&q=1"),
            ("/a _csrf=ab&q=1", "/a _csrf=cd&q=1"),
            (
                r#"/a {"at": "2026-05-07T00:00:01.5Z", "nonce": "x"}"#,
                r#"/a {"at": "2026-05-07T00:09:02Z", "nonce": "y"}"#,
            ),
            ("/a --AAAA\r\nname=\"q\"\r\n\r\n1\r\n--AAAA--", "/a --BBBB\r\nname=\"q\"\r\n\r\n1\r\n--BBBB--"),
        ] {
            assert_eq!(volatile().plain(&request(a)), volatile().plain(&request(b)));
        }
    }

    #[test]
    fn what_was_chosen_is_kept() {
        for (a, b) in [
            ("/a?q=%BC%AD%BF%EF&_=1", "/a?q=%BA%CE%BB%EA&_=1"),
            ("/a?brand=1", "/a?brand=2"),
            ("/a?requestId=101", "/a?requestId=102"),
            ("/a?cb=1", "/a?cb=2"),
            ("/a?item=1234567890", "/a?item=1234567891"),
            ("/a?leaves=1778115600000", "/a?leaves=1778119200000"),
            ("/a?day=1778198400123", "/a?day=1778284800123"),
            ("/a?lat=37.123456789", "/a?lat=37.987654321"),
            ("/a?callback=http%3A%2F%2Fa", "/a?callback=http%3A%2F%2Fb"),
            ("/a --AAAA\r\nname=\"q\"\r\n\r\n1\r\n--AAAA--", "/a --BBBB\r\nname=\"q\"\r\n\r\n2\r\n--BBBB--"),
        ] {
            assert_ne!(volatile().bare(&request(a)), volatile().bare(&request(b)));
        }
        let (a, b) = ("/watch?v=dQw4w9WgXcQ", "/watch?v=9bZkp7q19f0");
        assert!(volatile().plain(&request(a)) != volatile().plain(&request(b)) && volatile().is_same_place(a, b));
    }
}
