//! The one place where bytes from outside become text: chardetng guesses the encoding, and encoding_rs decodes.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The detector is told to expect Korean. Without this hint it misreads one in ten single words in CP949.
const KOREAN_DOMAIN: Option<&[u8]> = Some(b"kr");
/// For a page, the detector sees this many non-ASCII bytes. It rules an encoding out at the first invalid byte, so one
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
    let mut non_ascii_offsets = (0..bytes.len()).filter(|offset| !bytes[*offset].is_ascii());
    let sample_end = non_ascii_offsets.nth(SAMPLE_BYTES).unwrap_or(bytes.len());
    let detector = detector(&bytes[..sample_end], sample_end == bytes.len());
    detector.guess(KOREAN_DOMAIN, Utf8Detection::Allow).decode(bytes).0.into_owned()
}

/// Decodes bytes, and refuses a result that may be wrong. Use it wherever a misread character could change a score, as
/// in a file of tasks or labels.
pub fn decode_strict(bytes: &[u8]) -> Result<String, EncodingError> {
    let detector = detector(&without_empty_cells(bytes), true);
    let (text, encoding, is_damaged) = detector.guess(KOREAN_DOMAIN, Utf8Detection::Allow).decode(bytes);
    // Windows-1252 can also be valid CP949, in which "Joe’s" reads as "Joe뭩".
    let is_korean = encoding == EUC_KR && detector.guess(None, Utf8Detection::Allow) != WINDOWS_1252;
    let is_unicode = [UTF_8, UTF_16LE, UTF_16BE].contains(&encoding);
    // UTF-16 without a byte order mark decodes to a text that is full of NUL characters.
    if !(is_unicode || is_korean) || is_damaged || text.contains('\0') {
        return Err(EncodingError::locate(bytes));
    }
    Ok(text.into_owned())
}

/// Shortens each run of delimiters and line ends to one byte. They say nothing about the encoding, a sheet may have
/// millions of them, and the detector is slow.
fn without_empty_cells(bytes: &[u8]) -> Vec<u8> {
    let is_delimiter = |byte: &u8| matches!(byte, b',' | b'\t' | b';' | b'\r' | b'\n' | b'\0');
    let mut shortened = bytes.to_vec();
    shortened.dedup_by(|byte, previous| is_delimiter(byte) && is_delimiter(previous));
    shortened
}

fn detector(bytes: &[u8], is_whole_text: bool) -> EncodingDetector {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, is_whole_text);
    detector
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
                match decode_strict(bytes) {
                    Ok(read) => assert_eq!(read, text),
                    // So short a text in CP949 could also be Western.
                    Err(_) => assert_eq!(bytes, &*EUC_KR.encode(text).0),
                }
            }
        }
    }

    #[test]
    fn a_strict_reader_judges_the_whole_file() {
        // In CP949, 책 is also valid UTF-8.
        let text = "Search 책 online\n".repeat(40) + &"양양에는 낙산사가 있다\n".repeat(30);
        assert_eq!(decode_strict(&EUC_KR.encode(&text).0).unwrap(), text);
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
        for western in ["Joe’s store", "café", "naïve", "5 °C", "informação", "¿É"] {
            assert_eq!(refused_line(&WINDOWS_1252.encode(&format!("id\r\n1\r\n{western}\r\n")).0), 3, "{western}");
        }
        assert_eq!(refused_line(&["서울\n부산".as_bytes(), b"\xff\n"].concat()), 2);
        assert_eq!(refused_line(&utf16("id\n1\n")), 1);
    }
}
