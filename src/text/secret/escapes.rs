//! Undoes one layer of URL, JSON, script and HTML escapes, and remembers where each byte came from.

use std::sync::LazyLock;

use regex::bytes::Regex;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"(?x-u) %[[:xdigit:]]{2} | \\x[[:xdigit:]]{2}
        | \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4} | [%\\]u[[:xdigit:]]{4} | \\[[:punct:]nrt]
        | &\#[0-9]{1,7}; | &\#[xX][[:xdigit:]]{1,6}; | &(amp|lt|gt|quot|apos);";
    Regex::new(source).expect("the pattern is valid")
});

/// A text with one layer of escapes undone.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// The offset at which each escape ends: first in `bytes`, and then in the escaped text.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// Returns `None` if the text has no escape.
    pub fn of(escaped: &[u8]) -> Option<Self> {
        let mut found = ESCAPE.find_iter(escaped).peekable();
        found.peek()?;
        let mut plain = Self { bytes: Vec::with_capacity(escaped.len()), ends: Vec::new() };
        let mut copied = 0;
        for escape in found {
            let Some(decoded) = str::from_utf8(escape.as_bytes()).ok().and_then(decode_escape) else { continue };
            plain.bytes.extend_from_slice(&escaped[copied..escape.start()]);
            plain.bytes.extend(decoded);
            plain.ends.push((plain.bytes.len(), escape.end()));
            copied = escape.end();
        }
        plain.bytes.extend_from_slice(&escaped[copied..]);
        Some(plain)
    }

    /// Converts an offset in `bytes` to the offset in the escaped text that it came from.
    pub fn escaped_offset(&self, offset: usize) -> usize {
        let passed = self.ends.partition_point(|(plain_end, _)| *plain_end <= offset);
        let (plain_end, escaped_end) = self.ends[..passed].last().copied().unwrap_or_default();
        escaped_end + offset - plain_end
    }
}

fn decode_escape(escape: &str) -> Option<Vec<u8>> {
    let character = match escape.as_bytes() {
        [b'%' | b'\\', b'u', ..] => {
            let units = escape[2..].split("\\u").filter_map(|digits| u16::from_str_radix(digits, 16).ok());
            char::decode_utf16(units).next()?.ok()?
        }
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] => return hex::decode(digits).ok(),
        [b'\\', b'n' | b'r' | b't'] => ' ',
        [b'\\', other] => char::from(*other),
        [b'&', b'#', b'x' | b'X', ..] => char::from_u32(u32::from_str_radix(&escape[3..escape.len() - 1], 16).ok()?)?,
        [b'&', b'#', ..] => char::from_u32(escape[2..escape.len() - 1].parse().ok()?)?,
        b"&amp;" => '&',
        b"&lt;" => '<',
        b"&gt;" => '>',
        b"&quot;" => '"',
        _ => '\'',
    };
    Some(character.to_string().into_bytes())
}
