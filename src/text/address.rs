//! Parses web addresses and makes them readable. It opens no connection, and does not decide what may be visited.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::{ParseError, Url};

use super::decode::{decode, decode_strict};
use super::pattern::pattern;
use super::unicode::truncate;

/// Decodes percent escapes, which older Korean sites write in EUC-KR.
pub fn percent_decode(escaped: &str) -> String {
    let bytes = Vec::from_iter(percent_decode_str(escaped));
    // One address can mix encodings, or carry a binary token. Its parts are then decoded one by one.
    let part_by_part = |_| bytes.split_inclusive(|byte| b"/?&#".contains(byte)).map(decode).collect();
    decode_strict(&bytes).unwrap_or_else(part_by_part)
}

/// Decodes a field of a query or a form, where `+` is a space.
pub fn decode_form_field(escaped: &str) -> String {
    percent_decode(&escaped.replace('+', " "))
}

/// Returns an address that a model can read and type back. UTF-8 Hangul is unescaped, other escapes stay, and a login
/// is removed.
pub fn readable_address(url: &str, limit: usize) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+://)[^/?#\\]*@"));
    static NON_ASCII: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)(%[89a-f][0-9a-f])+"));
    let unescape_hangul = |escapes: &Captures| match percent_decode_str(&escapes[0]).decode_utf8() {
        Ok(text) if text.chars().all(|c| ('가'..='힣').contains(&c)) => text.into_owned(),
        _ => escapes[0].to_owned(),
    };
    let without_login = LOGIN.replace(url, "$1");
    truncate(&NON_ASCII.replace_all(&without_login, unescape_hangul), limit)
}

pub fn without_login(url: &Url) -> Url {
    let mut bare = url.clone();
    // These calls fail only for an address that cannot have a login.
    _ = bare.set_username("");
    _ = bare.set_password(None);
    bare
}

/// Parses an address as a person types it. A missing scheme is `https`, or `http` if the host is local.
pub fn parse_address(typed: &str) -> Result<Url, ParseError> {
    let typed = typed.trim();
    match Url::parse(typed) {
        // `localhost:8080/a` also parses, with `localhost` as its scheme.
        Ok(url) if !starts_with_host_and_port(typed) => return Ok(url),
        Err(error) if error != ParseError::RelativeUrlWithoutBase => return Err(error),
        _ => {}
    }
    if typed.starts_with('/') && !typed.starts_with("//") {
        return Err(ParseError::RelativeUrlWithoutBase);
    }
    let bare = typed.trim_start_matches('/');
    let with_http = Url::parse(&format!("http://{bare}"))?;
    let is_local = with_http.domain().is_none_or(|name| name == "localhost" || name.ends_with(".test"));
    if is_local { Ok(with_http) } else { Url::parse(&format!("https://{bare}")) }
}

fn starts_with_host_and_port(typed: &str) -> bool {
    let Some((_, after_colon)) = typed.split_once(':') else { return false };
    after_colon.split(['/', '?', '#']).next().is_some_and(|port| port.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn a_field_is_read_whatever_the_other_fields_hold() {
        assert_eq!(percent_decode("/?a=%BC%AD%BF%EF&b=%EC%84%9C&c=1"), "/?a=서울&b=서&c=1");
        for other in ["%9A%10%FF", "%BC", "%BC%A"] {
            assert!(percent_decode(&format!("/?a=%BC%AD%BF%EF&b={other}")).starts_with("/?a=서울&b="), "{other}");
        }
        // On its own, the first field would also be valid UTF-8.
        assert_eq!(percent_decode("a=%C3%A5&b=%BC%AD%BF%EF"), "a=책&b=서울");
    }

    #[test]
    fn escapes_are_read_in_either_encoding() {
        assert_eq!(percent_decode("%EC%84%9C%EC%9A%B8"), "서울");
        assert_eq!(percent_decode("%BC%AD%BF%EF"), "서울");
        assert_eq!(readable_address("/?a=%EC%84%9C%26&b=%BC%AD%BF%EF", 99), "/?a=서%26&b=%BC%AD%BF%EF");
    }

    #[test]
    fn addresses_get_the_scheme_a_person_means() {
        for (typed, meant) in [
            ("www.korail.com/ticket", "https://www.korail.com/ticket"),
            ("gov.kr:8443/?to=http://a.kr", "https://gov.kr:8443/?to=http://a.kr"),
            ("//naver.com", "https://naver.com/"),
            (" localhost:8080/a ", "http://localhost:8080/a"),
            ("127.0.0.1:81", "http://127.0.0.1:81/"),
            ("file:///etc/hosts", "file:///etc/hosts"),
        ] {
            assert_eq!(parse_address(typed).unwrap().as_str(), meant);
        }
        assert!(parse_address("/cart").is_err());
        assert!(parse_address("네이버 쇼핑").is_err());
    }

    #[test]
    fn an_address_that_is_shown_to_a_model_leads_to_the_same_place() {
        let typed = fuzz::damaged(&["https://a.kr:81/%EC%84%9C/울?q=%EC%9A%B8&e=%BC%AD#가"], 4000);
        for url in typed.iter().flat_map(|typed| parse_address(typed)) {
            let again = parse_address(&readable_address(url.as_str(), 9999)).unwrap();
            assert_eq!((again.host(), percent_decode(again.as_str())), (url.host(), percent_decode(url.as_str())));
        }
    }
}
