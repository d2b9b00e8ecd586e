//! Makes recorded cookies last as long in a replay as they did.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use crate::store::archive::Headers;

/// Gives each cookie with an expiry date the lifetime that it had when it was recorded.
///
/// The browser keeps cookies by the real date, so an old cookie would otherwise expire as it arrived.
pub fn keep_lifetimes(headers: &mut Headers, recorded_at: Timestamp) {
    for (_, cookie) in headers.0.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie")) {
        if let Some(seconds) = missing_max_age(&String::from_utf8_lossy(cookie), recorded_at) {
            cookie.extend(format!("; Max-Age={seconds}").bytes());
        }
    }
}

fn missing_max_age(cookie: &str, recorded_at: Timestamp) -> Option<i64> {
    let attribute = |wanted: &str| {
        let mut pairs = cookie.split(';').skip(1).filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    if attribute("max-age").is_some() {
        return None;
    }
    let date_without_weekday = attribute("expires")?.rsplit(',').next()?.trim().replace('-', " ");
    let expires = DateTimeParser::new().parse_timestamp(date_without_weekday).ok()?;
    Some(expires.as_second() - recorded_at.as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_lives_as_long_as_it_did() {
        let added = |cookie: &str| missing_max_age(cookie, "2020-01-01T00:00:00Z".parse().unwrap());
        assert_eq!(added("a=1; Expires=Wed, 01 Jan 2020 01:00:00 GMT; Path=/"), Some(3600));
        assert_eq!(added("a=; expires=Tuesday, 31-Dec-19 23:59:59 GMT"), Some(-1));
        assert_eq!([added("expires=1"), added("a=1; Max-Age=5; Expires=Wed, 01 Jan 2020 01:00:00 GMT")], [None, None]);
    }
}
