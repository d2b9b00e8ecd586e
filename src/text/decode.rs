//! The one place where bytes from outside become text: chardetng guesses the encoding, and encoding_rs decodes.

use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use regex::bytes::Regex;

/// The detector is told to expect Korean. Without this hint it misreads one in ten single words in CP949.
const KOREAN_DOMAIN: Option<&[u8]> = Some(b"kr");
/// The detector sees a text up to this many non-ASCII bytes. It rules an encoding out at the first invalid byte, so one
/// broken character far down a page would otherwise garble the whole page.
const SAMPLE_BYTES: usize = 64;

/// A file that cannot be decoded with certainty.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {}; save it as UTF-8", Self::CAUSE)]
pub struct EncodingError {
    /// The first line that is not valid, counted from 1.
    pub line: usize,
}

impl EncodingError {
    pub const CAUSE: &str = "the encoding is not UTF-8, CP949 or UTF-16 with a byte order mark";

    fn locate(bytes: &[u8]) -> Self {
        let text = UTF_8.decode(bytes).0.replace("\r\n", "\n");
        let offset = text.find(['\0', char::REPLACEMENT_CHARACTER]).unwrap_or_default();
        Self { line: 1 + text[..offset].matches(['\n', '\r']).count() }
    }
}

/// Decodes bytes in their most likely encoding. A byte order mark overrides the guess.
pub fn decode(bytes: &[u8]) -> String {
    detector_for(bytes).guess(KOREAN_DOMAIN, Utf8Detection::Allow).decode(bytes).0.into_owned()
}

/// Decodes bytes as [`decode`] does, but refuses a result that may be wrong. Use it wherever a misread character could
/// change a score, as in a file of tasks, labels or settings.
pub fn decode_strict(bytes: &[u8]) -> Result<String, EncodingError> {
    let detector = detector_for(bytes);
    let (text, encoding, is_damaged) = detector.guess(KOREAN_DOMAIN, Utf8Detection::Allow).decode(bytes);
    let is_trusted =
        [UTF_8, UTF_16LE, UTF_16BE].contains(&encoding) || (encoding == EUC_KR && !could_be_western(&detector, bytes));
    // UTF-16 without a byte order mark decodes to a text that is full of NUL characters.
    if !is_trusted || is_damaged || text.contains('\0') {
        return Err(EncodingError::locate(bytes));
    }
    Ok(text.into_owned())
}

fn detector_for(bytes: &[u8]) -> EncodingDetector {
    let mut non_ascii_offsets = (0..bytes.len()).filter(|offset| !bytes[*offset].is_ascii());
    let sample_end = non_ascii_offsets.nth(SAMPLE_BYTES).unwrap_or(bytes.len());
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sample_end], sample_end == bytes.len());
    detector
}

/// Windows-1252 can also be valid CP949, in which "Joe’s" reads as "Joe뭩". The detector alone also takes short Korean
/// words for Western text, so the bytes must hold Western punctuation, or an accent beside a Latin letter.
fn could_be_western(detector: &EncodingDetector, bytes: &[u8]) -> bool {
    static WESTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?x-u) [\x80-\xa0] | [A-Za-z][\xa1-\xff] | [\xa1-\xff][A-Za-z]").expect("the pattern is valid")
    });
    detector.guess(None, Utf8Detection::Allow) == WINDOWS_1252 && WESTERN.is_match(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused_line(bytes: &[u8]) -> usize {
        decode_strict(bytes).unwrap_err().line
    }

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn korean_is_read_in_each_supported_encoding_however_short() {
        for text in ["서울", "김", "똠방각하", "大韓民國", "10℃", "강원 #1/절.htm", "id,task\n1,Find the 역\n"]
        {
            let marked = format!("\u{feff}{text}");
            for bytes in [text.as_bytes(), marked.as_bytes(), &EUC_KR.encode(text).0, &utf16(&marked)] {
                assert_eq!(decode(bytes), text);
                assert_eq!(decode_strict(bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn a_broken_character_does_not_garble_the_rest_of_a_page_but_a_strict_reader_refuses_it() {
        let start = "양양에는 낙산사가 있다\n".repeat(5);
        for encoding in [UTF_8, EUC_KR] {
            let bytes = [&*encoding.encode(&start).0, b"\xb0 end"].concat();
            assert_eq!(decode(&bytes), format!("{start}\u{fffd} end"));
            assert!(decode_strict(&bytes).is_err());
        }
    }

    #[test]
    fn a_strict_reader_names_the_line_that_it_cannot_trust() {
        for western in ["Joe’s store", "café", "naïve", "5 °C", "informação"] {
            assert_eq!(refused_line(&WINDOWS_1252.encode(&format!("id\r\n1\r\n{western}\r\n")).0), 3, "{western}");
        }
        assert_eq!(refused_line(&["서울\n부산".as_bytes(), b"\xff\n"].concat()), 2);
        assert_eq!(refused_line(&utf16("id\n1\n")), 1);
    }
}
