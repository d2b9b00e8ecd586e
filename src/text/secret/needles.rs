//! Lists the forms in which a secret is searched for (the needles), each with its replacement. It does not search.
//!
//! A replacement is as long as its secret, and has no character that is ever escaped. A replayed page that is given one
//! therefore sends exactly the bytes of its masked requests, and they match. It reveals nothing else about the secret.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::alphabet::{STANDARD, URL_SAFE};
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use regex::bytes::{Captures, Regex};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Secrets;
use super::escapes::Unescaped;
use crate::text::{byte_pattern, digest};

/// A shorter secret may appear inside another word by chance.
const MIN_DISTINCT_BYTES: usize = 12;
/// Fewer random bytes may be in a picture by chance.
const MIN_DRAWN_BYTES: usize = 8;
const DIGITS: &str = "123456789";
const LOWER: &str = "ghijklmnopqrstuvwxyz";
const UPPER: &str = "GHIJKLMNOPQRSTUVWXYZ";

pub struct Needle {
    pub text: Vec<u8>,
    pub replacement: Vec<u8>,
    pub rule: MatchRule,
}

/// The surroundings in which a match counts as the secret.
#[derive(Clone, Copy)]
pub enum MatchRule {
    Anywhere,
    /// The match has no letter or digit beside it.
    Alone,
    /// The secret is a password such as `1234` or `admin`, which pages often contain for other reasons.
    Guessable,
    /// The match is at the start of a path.
    Folder,
    /// In Base64, the characters before and after the match hold a few of the secret's bits. The fields have the bits
    /// that must change in them.
    Base64 {
        before: u8,
        after: u8,
    },
}

pub fn of(secrets: &Secrets) -> Vec<Needle> {
    let mut needles = Vec::new();
    let mut add = |text: &[u8], replacement: &[u8], rule| {
        needles.push(Needle { text: text.to_vec(), replacement: replacement.to_vec(), rule });
    };
    for folder in &secrets.folders {
        add(folder.as_bytes(), ".../".as_bytes(), MatchRule::Folder);
    }
    for login in &secrets.logins {
        add(format!("//{login}@").as_bytes(), b"//", MatchRule::Anywhere);
    }
    for (number, password) in secrets.passwords.iter().enumerate() {
        let replacement = password_replacement(password, &format!("password {number}"));
        let rule = if is_guessable(password) { MatchRule::Guessable } else { match_rule_for(password) };
        for spelling in spellings(password) {
            add(&spelling, replacement.as_bytes(), rule);
        }
        // Some sign-in pages send a hash instead of the password.
        add(digest(password).as_bytes(), digest(&replacement).as_bytes(), MatchRule::Anywhere);
        add_encodings(password, &replacement, &mut add);
    }
    for (series, tokens) in [("key", &secrets.keys), ("token", &secrets.tokens)] {
        let mut parts = HashMap::new();
        for token in tokens {
            let replacement = token_replacement(token, series, &mut parts);
            add(token.as_bytes(), replacement.as_bytes(), match_rule_for(token));
            add_encodings(token, &replacement, &mut add);
        }
    }
    for (number, value) in secrets.drawn.values().filter(|value| value.len() >= MIN_DRAWN_BYTES).enumerate() {
        let replacement = Vec::from_iter(numbers_from(&format!("drawn {number}")).take(value.len()));
        for (form, replacement) in drawn_forms(&value).iter().zip(drawn_forms(&replacement)) {
            add(form, &replacement, MatchRule::Anywhere);
        }
    }
    needles
}

/// Returns the usual forms in which pages send random bytes.
fn drawn_forms(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut texts =
        vec![hex::encode(bytes), BASE64_STANDARD_NO_PAD.encode(bytes), BASE64_URL_SAFE_NO_PAD.encode(bytes)];
    texts.push(hex::encode_upper(bytes));
    if let Ok(bytes) = bytes.try_into() {
        let uuid = uuid::Builder::from_random_bytes(bytes).into_uuid();
        texts.extend([uuid.hyphenated().to_string(), uuid.simple().to_string()]);
    }
    texts.into_iter().map(String::into_bytes).chain([bytes.to_vec()]).collect()
}

fn match_rule_for(secret: &str) -> MatchRule {
    if secret.len() >= MIN_DISTINCT_BYTES { MatchRule::Anywhere } else { MatchRule::Alone }
}

fn is_guessable(password: &str) -> bool {
    let is_one_kind = password.chars().all(|c| c.is_ascii_digit()) || password.chars().all(char::is_alphabetic);
    let min_length = if is_one_kind { 10 } else { 6 };
    password.chars().count() < min_length
}

/// Returns the forms that a password can have once escapes are undone, which happens before the search.
fn spellings(password: &str) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    let spaced = [password.to_owned(), password.replace(' ', "+"), password.replace(['\n', '\r', '\t'], " ")];
    // A site that repeats a text may change its case, as a wiki does with a title.
    let mut capitalised = password.to_owned();
    if let Some(first) = capitalised.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    for text in spaced.into_iter().chain([password.to_lowercase(), password.to_uppercase(), capitalised]) {
        if let Some(plain) = Unescaped::of(text.as_bytes()) {
            all.push(plain.bytes);
        }
        all.push(encoding_rs::EUC_KR.encode(&text).0.into_owned());
        all.push(text.into_bytes());
    }
    all.sort();
    all.dedup();
    all
}

/// Adds the secret in UTF-16, hexadecimal and Base64. Base64 depends on where the secret begins in a longer text.
fn add_encodings(secret: &str, replacement: &str, add: &mut impl FnMut(&[u8], &[u8], MatchRule)) {
    if secret.len() < 6 {
        return;
    }
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    add(&utf16(secret), &utf16(replacement), MatchRule::Anywhere);
    let secret = secret.as_bytes();
    let replacement = Vec::from_iter(replacement.bytes().cycle().take(secret.len()));
    add(hex::encode(secret).as_bytes(), hex::encode(&replacement).as_bytes(), MatchRule::Anywhere);
    add(hex::encode_upper(secret).as_bytes(), hex::encode_upper(&replacement).as_bytes(), MatchRule::Anywhere);
    for leading_bytes in 0..3_usize {
        let whole_characters = (8 * leading_bytes).div_ceil(6)..8 * (leading_bytes + secret.len()) / 6;
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            let encode = |bytes: &[u8]| engine.encode([&vec![0; leading_bytes], bytes].concat()).into_bytes();
            let old = encode(secret);
            let new = encode(&replacement);
            let change = |at: Option<usize>| Some(sextet(*old.get(at?)?)? ^ sextet(*new.get(at?)?)?);
            let before = change(whole_characters.start.checked_sub(1)).unwrap_or_default();
            let after = change(Some(whole_characters.end)).unwrap_or_default();
            add(&old[whole_characters.clone()], &new[whole_characters.clone()], MatchRule::Base64 { before, after });
        }
    }
}

/// Returns the six bits that a Base64 character stands for, in either alphabet.
fn sextet(character: u8) -> Option<u8> {
    let position_in = |alphabet: &str| alphabet.bytes().position(|candidate| candidate == character);
    let bits = position_in(STANDARD.as_str()).or_else(|| position_in(URL_SAFE.as_str()))?;
    Some(bits as u8)
}

/// Returns a Base64 character with these bits changed.
pub fn with_changed_bits(character: u8, change: u8) -> Option<u8> {
    Some(STANDARD.as_str().as_bytes()[usize::from(sextet(character)? ^ change)])
}

/// Makes a password's replacement. It has each kind of character that a site's password rules may require.
fn password_replacement(password: &str, seed: &str) -> String {
    let kinds: &[&str] = match password {
        _ if password.chars().all(|c| c.is_ascii_digit()) => &[DIGITS],
        _ if password.contains(|c: char| c.is_ascii_punctuation()) => &[LOWER, UPPER, DIGITS, "*"],
        _ => &[LOWER, UPPER, DIGITS],
    };
    let picked = pick_characters(kinds.iter().copied().cycle().take(password.chars().count()), seed);
    if picked == password { password_replacement(password, &format!("{seed}+")) } else { picked }
}

/// Makes a token's replacement, in which digits stay digits and hexadecimal stays hexadecimal. `parts` holds the
/// replacements so far, because tokens can share a part.
fn token_replacement(token: &str, series: &str, parts: &mut HashMap<String, String>) -> String {
    let mut replace = |part: &str, make: fn(&str, &str) -> String| {
        let seed = format!("{series} {}", parts.len());
        parts.entry(part.to_owned()).or_insert_with(|| make(part, &seed)).clone()
    };
    let sections = token.split('.').map(|section| {
        if decoded_json(section).is_some() {
            return replace(section, json_replacement);
        }
        let with_separator = |piece: &str| {
            let part = piece.trim_end_matches(['_', '-']);
            replace(part, similar_characters) + &piece[part.len()..]
        };
        section.split_inclusive(['_', '-']).map(with_separator).collect()
    });
    Vec::from_iter(sections).join(".")
}

/// Returns the JSON object that the text is in Base64, if it is one.
fn decoded_json(text: &str) -> Option<Vec<u8>> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    serde_json::from_slice::<Map<String, Value>>(&json).is_ok().then_some(json)
}

/// Replaces the values in a token that is JSON in Base64. Its form and its field names stay, because a page may read it.
fn json_replacement(token: &str, seed: &str) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| byte_pattern(r#"(?-u)(?<name>"[A-Za-z_]{1,24}"\s*:)|"(?<text>(?:\\.|[^"\\])*)"|[0-9]+"#));
    let replace = |found: &Captures| {
        let similar = |bytes: &[u8]| {
            let text = String::from_iter(bytes.iter().copied().map(char::from));
            similar_characters(&text, &format!("{seed} {}", found.get_match().start()))
        };
        match (found.name("name"), found.name("text")) {
            (Some(name), _) => name.as_bytes().to_vec(),
            (_, Some(text)) => format!("\"{}\"", similar(text.as_bytes())).into_bytes(),
            _ => similar(&found[0]).into_bytes(),
        }
    };
    BASE64_URL_SAFE_NO_PAD.encode(PIECE.replace_all(&decoded_json(token).unwrap_or_default(), replace))
}

/// Picks a character of the same kind for each one of the text.
fn similar_characters(text: &str, seed: &str) -> String {
    let kind = |c: char| match c {
        '0'..='9' => DIGITS,
        'a'..='f' => "abcdef",
        'A'..='F' => "ABCDEF",
        'G'..='Z' => UPPER,
        _ => LOWER,
    };
    pick_characters(text.chars().map(kind), seed)
}

/// Picks one character from each of the sets. The result depends only on the seed.
fn pick_characters<'a>(sets: impl Iterator<Item = &'a str>, seed: &str) -> String {
    sets.zip(numbers_from(seed))
        .map(|(set, number)| char::from(set.as_bytes()[usize::from(number) % set.len()]))
        .collect()
}

fn numbers_from(seed: &str) -> impl Iterator<Item = u8> {
    (0..).flat_map(move |block| Sha256::digest(format!("{seed} {block}")))
}
