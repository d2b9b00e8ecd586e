//! Small operations on text that must be right for Hangul.

#[cfg(test)]
pub mod fuzz;
pub mod json_objects;
pub mod option_letter;
pub mod reasoning;
pub mod secret;
pub mod value;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use url::Url;

/// Composes Hangul that was saved as separate jamo, as macOS does.
pub fn nfc(text: &str) -> String {
    text.nfc().collect()
}

/// One line, with single spaces.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The form in which labels are compared. Korean spacing varies freely, so spaces go altogether.
pub fn fold(text: &str) -> String {
    text.nfkc().filter(|c| !c.is_whitespace() && !is_invisible(*c)).flat_map(char::to_lowercase).collect()
}

pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' | '\u{ad}')
}

/// At most `limit` characters, and an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Text from outside, made safe to show on one line of a terminal.
pub fn printable(text: &str, limit: usize) -> String {
    clip(&one_line(&text.replace(char::is_control, " ")), limit)
}

/// Undoes percent escapes, which older Korean sites write in EUC-KR.
pub fn unescape(escaped: &str) -> String {
    decode(&Vec::from_iter(percent_encoding::percent_decode_str(escaped)))
}

/// The same for a query's or a form's field, where `+` is a space.
pub fn unescape_field(escaped: &str) -> String {
    unescape(&escaped.replace('+', " "))
}

/// Reads bytes from outside as text, in whatever encoding they were saved.
pub fn decode(bytes: &[u8]) -> String {
    let encoding = if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::EUC_KR };
    encoding.decode(bytes).0.into_owned()
}

/// An address with its UTF-8 Hangul unescaped, which a model can read and give back. Other escapes stay, and a login goes.
pub fn readable_address(url: &str, limit: usize) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+://)[^/?#\\]*@"));
    static NON_ASCII: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)(%[89a-f][0-9a-f])+"));
    let readable = |run: &Captures| {
        let decoded = percent_encoding::percent_decode_str(&run[0]).decode_utf8().ok();
        decoded.filter(|text| text.chars().all(|c| ('가'..='힣').contains(&c))).map_or(run[0].to_owned(), String::from)
    };
    clip(&NON_ASCII.replace_all(&LOGIN.replace(url, "$1"), readable), limit)
}

pub fn without_login(url: &Url) -> Url {
    let mut bare = url.clone();
    // An address that can have no login has none to remove.
    _ = (bare.set_username(""), bare.set_password(None));
    bare
}

/// Compiles a pattern that is written in the source.
pub fn pattern(source: &'static str) -> Regex {
    Regex::new(source).expect("patterns in the source are valid")
}

/// Reads an address as a person types it: without a scheme it is `https`, or `http` where the host is local.
pub fn parse_address(typed: &str) -> Result<Url, url::ParseError> {
    let typed = typed.trim();
    // `localhost:8080/a` parses, with `localhost` for a scheme.
    let is_port = |rest: &str| rest.split(['/', '?', '#']).next().is_some_and(|port| port.parse::<u16>().is_ok());
    match Url::parse(typed) {
        Ok(url) if !typed.split_once(':').is_some_and(|(_, rest)| is_port(rest)) => Ok(url),
        Err(error) if error != url::ParseError::RelativeUrlWithoutBase => Err(error),
        _ if typed.starts_with('/') && !typed.starts_with("//") => Err(url::ParseError::RelativeUrlWithoutBase),
        _ => {
            let bare = typed.trim_start_matches('/');
            let plain = Url::parse(&format!("http://{bare}"))?;
            let is_local = plain.domain().is_none_or(|name| name == "localhost" || name.ends_with(".test"));
            if is_local { Ok(plain) } else { Url::parse(&format!("https://{bare}")) }
        }
    }
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same of files, one after another.
pub fn digest_of_files(paths: &[std::path::PathBuf]) -> std::io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    for path in paths {
        let mut file = std::fs::File::open(path)?;
        while let read @ 1.. = std::io::Read::read(&mut file, &mut buffer)? {
            hash.update(&buffer[..read]);
        }
    }
    Ok(hex::encode(hash.finalize()))
}

/// Small sums keep more digits, since one call often costs less than a cent.
pub fn dollars(sum: f64) -> String {
    if sum >= 1.0 || sum == 0.0 { format!("${sum:.2}") } else { format!("${sum:.4}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_across_forms_and_spacing() {
        let decomposed: String = "서울 특별시".nfd().collect();
        assert_eq!(fold(&decomposed), fold("\u{a0}서울특별시\u{200b}"));
    }

    #[test]
    fn clipping_never_cuts_a_character() {
        assert_eq!(clip("a가나다", 2), "a가…");
        assert_eq!(clip("가나", 2), "가나");
    }

    #[test]
    fn escapes_are_read_in_either_encoding() {
        assert_eq!(unescape("%EC%84%9C%EC%9A%B8"), "서울");
        assert_eq!(unescape("%BC%AD%BF%EF"), "서울");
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
        for url in crate::text::fuzz::damaged(&["https://a.kr:81/%EC%84%9C/울?q=%EC%9A%B8&e=%BC%AD#가"], 4000)
            .iter()
            .flat_map(|typed| parse_address(typed))
        {
            let again = parse_address(&readable_address(url.as_str(), 9999)).unwrap();
            assert_eq!((again.host(), unescape(again.as_str())), (url.host(), unescape(url.as_str())));
        }
    }
}
