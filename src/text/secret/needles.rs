//! The forms in which a secret is searched for, each with the stand-in that takes its place.
//!
//! A stand-in has its secret's length, and no character that is ever escaped. So a page that is given one sends on the
//! very bytes that its masked requests have, and a replay matches them. It says nothing else about the secret.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use super::Secrets;
use super::escapes::Unescaped;

/// A shorter text may be a part of another by chance.
const DISTINCT: usize = 12;
const DIGITS: &str = "123456789";
const LOWER: &str = "ghijklmnopqrstuvwxyz";
const UPPER: &str = "GHIJKLMNOPQRSTUVWXYZ";

pub struct Needle {
    pub text: Vec<u8>,
    pub stand_in: Vec<u8>,
    pub place: Place,
}

/// Where a text counts as the secret.
#[derive(Clone, Copy)]
pub enum Place {
    Anywhere,
    /// With no letter or digit beside it.
    Alone,
    /// A password such as `1234` or `admin`, which pages are full of for other reasons.
    Guessable,
    /// At the start of a path.
    Folder,
    /// In Base64, the character before and the one after hold a few of its bits. These are the bits that change.
    Base64 {
        before: u8,
        after: u8,
    },
}

pub fn of(secrets: &Secrets) -> Vec<Needle> {
    let mut needles = Vec::new();
    let mut add = |text: &[u8], stand_in: &[u8], place| {
        needles.push(Needle { text: text.to_vec(), stand_in: stand_in.to_vec(), place });
    };
    for folder in &secrets.folders {
        add(folder.as_bytes(), ".../".as_bytes(), Place::Folder);
    }
    for login in &secrets.logins {
        add(format!("//{login}@").as_bytes(), b"//", Place::Anywhere);
    }
    for (number, password) in secrets.passwords.iter().enumerate() {
        let stand_in = for_password(password, &format!("password {number}"));
        let place = if is_guessable(password) { Place::Guessable } else { place_of(password) };
        for spelling in spellings(password) {
            add(&spelling, stand_in.as_bytes(), place);
        }
        // Some sign-in pages send a hash in its place.
        let [hash, its_stand_in] = [password, &stand_in].map(crate::text::digest);
        add(hash.as_bytes(), its_stand_in.as_bytes(), Place::Anywhere);
        add_encodings(password, &stand_in, &mut add);
    }
    for (series, tokens) in [("key", &secrets.keys), ("token", &secrets.tokens)] {
        let mut parts = HashMap::new();
        for token in tokens {
            let stand_in = for_token(token, series, &mut parts);
            add(token.as_bytes(), stand_in.as_bytes(), place_of(token));
            add_encodings(token, &stand_in, &mut add);
        }
    }
    needles
}

fn place_of(secret: &str) -> Place {
    if secret.len() >= DISTINCT { Place::Anywhere } else { Place::Alone }
}

fn is_guessable(password: &str) -> bool {
    let is_one_kind = password.chars().all(|c| c.is_ascii_digit()) || password.chars().all(char::is_alphabetic);
    password.chars().count() < if is_one_kind { 10 } else { 6 }
}

/// Escapes are undone before the search, so these are the forms that can be left after that.
fn spellings(password: &str) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    let spaced = [password.to_owned(), password.replace(' ', "+"), password.replace(['\n', '\r', '\t'], " ")];
    // A site that repeats a text may change its case, as a wiki does with a title.
    let mut capitalised = password.to_owned();
    if let Some(first) = capitalised.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    for text in spaced.into_iter().chain([password.to_lowercase(), password.to_uppercase(), capitalised]) {
        all.extend(Unescaped::of(text.as_bytes()).map(|plain| plain.bytes));
        all.push(encoding_rs::EUC_KR.encode(&text).0.into_owned());
        all.push(text.into_bytes());
    }
    all.sort();
    all.dedup();
    all
}

/// Hexadecimal, UTF-16 and Base64. The last depends on where in a longer text the secret begins.
fn add_encodings(secret: &str, stand_in: &str, add: &mut impl FnMut(&[u8], &[u8], Place)) {
    if secret.len() < 6 {
        return;
    }
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    add(&utf16(secret), &utf16(stand_in), Place::Anywhere);
    let (secret, stand_in) = (secret.as_bytes(), Vec::from_iter(stand_in.bytes().cycle().take(secret.len())));
    add(hex::encode(secret).as_bytes(), hex::encode(&stand_in).as_bytes(), Place::Anywhere);
    add(hex::encode_upper(secret).as_bytes(), hex::encode_upper(&stand_in).as_bytes(), Place::Anywhere);
    for lead in 0..3_usize {
        let whole_characters = (8 * lead).div_ceil(6)..8 * (lead + secret.len()) / 6;
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            let [old, new] =
                [secret, &stand_in].map(|bytes| engine.encode([&vec![0; lead], bytes].concat()).into_bytes());
            let change = |at: Option<usize>| Some(sextet(*old.get(at?)?)? ^ sextet(*new.get(at?)?)?);
            let before = change(whole_characters.start.checked_sub(1)).unwrap_or_default();
            let after = change(Some(whole_characters.end)).unwrap_or_default();
            add(&old[whole_characters.clone()], &new[whole_characters.clone()], Place::Base64 { before, after });
        }
    }
}

/// The six bits that a character of Base64 stands for, in either alphabet.
fn sextet(character: u8) -> Option<u8> {
    let alphabets = [base64::alphabet::STANDARD, base64::alphabet::URL_SAFE];
    alphabets
        .iter()
        .find_map(|alphabet| alphabet.as_str().bytes().position(|own| own == character))
        .map(|bits| bits as u8)
}

/// A character of Base64 with these bits changed.
pub fn with_changed_bits(character: u8, change: u8) -> Option<u8> {
    Some(base64::alphabet::STANDARD.as_str().as_bytes()[usize::from(sextet(character)? ^ change)])
}

/// It has each kind of character that a site's rules on passwords may ask for.
fn for_password(password: &str, seed: &str) -> String {
    let kinds: &[&str] = match password {
        _ if password.chars().all(|c| c.is_ascii_digit()) => &[DIGITS],
        _ if password.contains(|c: char| c.is_ascii_punctuation()) => &[LOWER, UPPER, DIGITS, "*"],
        _ => &[LOWER, UPPER, DIGITS],
    };
    let drawn = draw(kinds.iter().copied().cycle().take(password.chars().count()), seed);
    if drawn == password { for_password(password, &format!("{seed}+")) } else { drawn }
}

/// Digits stay digits and hexadecimal stays so. `parts` has the stand-ins so far, since tokens can share a part.
fn for_token(token: &str, series: &str, parts: &mut HashMap<String, String>) -> String {
    let kind = |c: char| match c {
        '0'..='9' => DIGITS,
        'a'..='f' => "abcdef",
        'A'..='F' => "ABCDEF",
        'G'..='Z' => UPPER,
        _ => LOWER,
    };
    let mut stand_in = String::new();
    for piece in token.split_inclusive(['_', '.', '-']) {
        let part = piece.trim_end_matches(['_', '.', '-']);
        let seed = format!("{series} {}", parts.len());
        stand_in += parts.entry(part.to_owned()).or_insert_with(|| draw(part.chars().map(kind), &seed));
        stand_in += &piece[part.len()..];
    }
    stand_in
}

/// One character from each of the sets, by the seed alone.
fn draw<'a>(sets: impl Iterator<Item = &'a str>, seed: &str) -> String {
    let numbers = (0..).flat_map(|block| Sha256::digest(format!("{seed} {block}")));
    sets.zip(numbers).map(|(set, number)| char::from(set.as_bytes()[usize::from(number) % set.len()])).collect()
}
