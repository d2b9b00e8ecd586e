//! Turns a request into keys that leave out the parts that differ each time, such as timestamps and nonces. It does not
//! know what an archive holds.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

use super::engine_io;
use crate::store::archive::HttpRequest;
use crate::text::pattern;
use crate::text::secret::is_password_name;

// A number counts as the time of the request only if it lies within these bounds around a known time. This keeps ids
// and dates that the user chose from being mistaken for it.
const SECONDS_BEFORE: i64 = 600;
const SECONDS_AFTER: i64 = 3 * 3600;

/// Matches a field of a query, a form, JSON or a multipart body, and captures its name and its value.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"[?&\n]([\w.-]+)=([^&#\n]*)|"([\w.-]+)"\s*:\s*("[^"]*"|[\d.]+)|name="([\w.-]+)"\r\n\r\n([^\r]*)"#)
});
static NONCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)nonce|[cx]srf|cache_?bust|^_*(|rnd|rand|random|dummy|nocache)$"));
/// Matches names that usually hold a nonce, but may also hold something that the user chose.
static LIKELY_NONCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^_*(ts|cb|timestamp|(req|request|trace)[_-]?id)$"));
static CALLBACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)[?&](?:\w*callback|jsonp|cb)=([a-z_$][\w$.]*)(?:&|$)"));

/// Removes the volatile parts of the requests of one recorded episode.
pub struct RequestNormalizer {
    /// The Unix seconds that count as "now". There are two ranges, because the pages' clock is the recording's only
    /// if they have the page script.
    periods: [RangeInclusive<i64>; 2],
}

impl RequestNormalizer {
    pub fn around(recorded: Timestamp) -> Self {
        let period = |time: Timestamp| time.as_second() - SECONDS_BEFORE..=time.as_second() + SECONDS_AFTER;
        Self { periods: [period(recorded), period(Timestamp::now())] }
    }

    /// Returns the key without timestamps, nonce fields, the JSONP callback and the multipart boundary.
    pub(super) fn normalized_key(&self, request: &HttpRequest) -> String {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\b0\.[0-9]{8,}|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}(?::|%3A)[0-9]{2}(?::|%3A)[0-9.]+Z|[0-9]{10,}")
        });
        let mut key = exact_key(request);
        if let Some(boundary) = multipart_boundary(request) {
            key = key.replace(&boundary, "*");
        }
        if let Some(name) = jsonp_callback(&request.url) {
            key = key.replacen(&format!("={name}"), "=*", 1);
        }
        let key = blank_fields(&key, |name, _| NONCE.is_match(name) || engine_io::is_time_field(request, name));
        let blank_number =
            |found: &Captures| if self.is_volatile_number(&found[0]) { "*".to_owned() } else { found[0].to_owned() };
        NUMBER.replace_all(&key, blank_number).into_owned()
    }

    /// Returns the normalized key, also without any value that looks random.
    ///
    /// Such a value could be a product's code, so this key is safe only if the actions are the recorded ones.
    pub(super) fn loose_key(&self, request: &HttpRequest) -> String {
        blank_fields(&self.normalized_key(request), |name, value| {
            let value = value.trim_matches('"');
            // A page may encrypt a password differently each time, and in a bundle the password is a placeholder.
            looks_random(value) || (value.len() >= 6 && LIKELY_NONCE.is_match(name)) || is_password_name(name)
        })
    }

    /// Returns a header's value without timestamps, or `*` if its name is that of a nonce.
    pub(super) fn normalized_header(&self, name: &str, value: &str) -> String {
        let is_nonce = NONCE.is_match(name) || LIKELY_NONCE.is_match(name.trim_start_matches("x-"));
        if is_nonce { "*".to_owned() } else { self.normalized_key(&HttpRequest::get(value)) }
    }

    /// Returns whether two addresses that the same actions led to are the same page.
    pub fn is_same_page(&self, a: &str, b: &str) -> bool {
        static SESSION_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i);jsessionid=[^?#/]*|^blob:.*"));
        let key_of = |url| {
            let url = SESSION_PART.replace(url, "").into_owned();
            self.loose_key(&HttpRequest { url, ..HttpRequest::default() })
        };
        key_of(a) == key_of(b)
    }

    /// Returns whether the number is a random fraction or the time of the request. A time that falls on a whole minute
    /// was more likely chosen by the user.
    fn is_volatile_number(&self, number: &str) -> bool {
        let milliseconds = match (number.len(), number.parse::<i64>()) {
            (10, Ok(seconds)) => Some(seconds * 1000),
            (13, Ok(milliseconds)) => Some(milliseconds),
            _ => number.replace("%3A", ":").parse::<Timestamp>().ok().map(Timestamp::as_millisecond),
        };
        let is_now = |at: i64| at % 60_000 != 0 && self.periods.iter().any(|period| period.contains(&(at / 1000)));
        number.starts_with("0.") || milliseconds.is_some_and(is_now)
    }
}

/// Returns the whole request as text. Each byte of the body becomes one character, whatever its encoding.
pub(super) fn exact_key(HttpRequest { method, url, body, .. }: &HttpRequest) -> String {
    let body: String = body.iter().copied().map(char::from).collect();
    format!("{method} {url}\n{body}")
}

/// Returns the name of the function that a JSONP response must call.
pub(super) fn jsonp_callback(url: &str) -> Option<&str> {
    Some(CALLBACK.captures(url)?.get(1)?.as_str())
}

fn multipart_boundary(request: &HttpRequest) -> Option<String> {
    let content_type = request.headers.get("content-type")?;
    let (_, boundary) = content_type.split_once("boundary=")?;
    Some(boundary.trim_matches('"').to_owned()).filter(|boundary| !boundary.is_empty())
}

/// Returns whether the value is a long token that mixes letters and digits.
fn looks_random(value: &str) -> bool {
    let is_token = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.*".contains(&byte));
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    let has_letter = value.bytes().any(|byte| byte.is_ascii_alphabetic());
    value.len() >= 10 && is_token && has_digit && has_letter
}

/// Replaces a field's value with `*` wherever `is_volatile` accepts its name and its value.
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

    /// Makes a request from an address, which may be followed by a space and a body.
    fn request(text: &str) -> HttpRequest {
        let (url, body) = text.split_once(' ').unwrap_or((text, ""));
        let mut headers = Headers::default();
        if let Some(rest) = body.strip_prefix("--") {
            headers.add("Content-Type", format!("multipart/form-data; boundary={}", &rest[..4]));
        }
        HttpRequest { method: "POST".to_owned(), url: url.to_owned(), headers, body: body.into() }
    }

    fn normalizer() -> RequestNormalizer {
        RequestNormalizer::around("2026-05-07T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn what_changes_by_itself_is_left_out() {
        for (a, b) in [
            ("/a?q=1&_=17", "/a?q=1&_=18"),
            ("/a?t=1778112001234", "/a?t=1778112061999"),
            ("/a/1778112001.js?0.123456789", "/a/1778112007.js?0.9876543210123"),
            ("/a?callback=jQuery1_2&q=1", "/a?callback=jQuery9_8&q=1"),
            ("/socket.io/?EIO=4&t=Pk3xQ1a", "/socket.io/?EIO=4&t=Pk3xQ9z.0"),
            ("/a _csrf=ab&q=1", "/a _csrf=cd&q=1"),
            (
                r#"/a {"at": "2026-05-07T00:00:01.5Z", "nonce": "x"}"#,
                r#"/a {"at": "2026-05-07T00:09:02Z", "nonce": "y"}"#,
            ),
            ("/a --AAAA\r\nname=\"q\"\r\n\r\n1\r\n--AAAA--", "/a --BBBB\r\nname=\"q\"\r\n\r\n1\r\n--BBBB--"),
        ] {
            assert_eq!(normalizer().normalized_key(&request(a)), normalizer().normalized_key(&request(b)));
        }
    }

    #[test]
    fn what_was_chosen_is_kept() {
        for (a, b) in [
            ("/a?q=%BC%AD%BF%EF&_=1", "/a?q=%BA%CE%BB%EA&_=1"),
            ("/a?brand=1", "/a?brand=2"),
            ("/a?requestId=101", "/a?requestId=102"),
            ("/a?t=red", "/a?t=blue"),
            ("/a?cb=1", "/a?cb=2"),
            ("/a?item=1234567890", "/a?item=1234567891"),
            ("/a?leaves=1778115600000", "/a?leaves=1778119200000"),
            ("/a?day=1778198400123", "/a?day=1778284800123"),
            ("/a?lat=37.123456789", "/a?lat=37.987654321"),
            ("/a?callback=http%3A%2F%2Fa", "/a?callback=http%3A%2F%2Fb"),
            ("/a --AAAA\r\nname=\"q\"\r\n\r\n1\r\n--AAAA--", "/a --BBBB\r\nname=\"q\"\r\n\r\n2\r\n--BBBB--"),
        ] {
            assert_ne!(normalizer().loose_key(&request(a)), normalizer().loose_key(&request(b)));
        }
        let a = "/watch?v=dQw4w9WgXcQ";
        let b = "/watch?v=9bZkp7q19f0";
        assert_ne!(normalizer().normalized_key(&request(a)), normalizer().normalized_key(&request(b)));
        assert!(normalizer().is_same_page(a, b));
    }
}
