//! Tells a file's kind from its content. It must not know the file's name or media type, which sites often get wrong.

use std::io::{Cursor, Read};

use image::ImageFormat;
use image::codecs::bmp::BmpDecoder;
use office_oxide::DocumentFormat;
use zip::ZipArchive;

use super::content::Unreadable;

const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const BYTE_ORDER_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// The first bytes of formats that no parser here reads, and that would otherwise pass for text.
const OTHER_FORMATS: [&[u8]; 2] = [b"{\\rtf", b"HWP Document File"];
const SAMPLE_BYTES: usize = 4096;

#[derive(Debug, PartialEq)]
pub enum FileKind {
    Hwp,
    Hwpx,
    Office(DocumentFormat),
    Pdf,
    Picture,
    Zip,
    /// Plain text, HTML or XML.
    Text,
}

impl FileKind {
    pub fn of(bytes: &[u8]) -> Result<Self, Unreadable> {
        let start = &bytes[..bytes.len().min(SAMPLE_BYTES)];
        if start.starts_with(COMPOUND_FILE) {
            Self::of_compound_file(bytes)
        } else if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06") {
            Self::of_zip(bytes)
        } else if is_picture(bytes) {
            Ok(Self::Picture)
        } else if memchr::memmem::find(start, b"%PDF-").is_some_and(|offset| offset < 1024) {
            Ok(Self::Pdf)
        } else if is_text(start) {
            Ok(Self::Text)
        } else {
            Err(Unreadable::UnknownKind)
        }
    }

    fn of_compound_file(bytes: &[u8]) -> Result<Self, Unreadable> {
        let file = cfb::CompoundFile::open(Cursor::new(bytes)).or(Err(Unreadable::Damaged))?;
        let kinds = [
            ("FileHeader", Ok(Self::Hwp)),
            ("EncryptedPackage", Err(Unreadable::Locked)),
            ("WordDocument", Ok(Self::Office(DocumentFormat::Doc))),
            ("PowerPoint Document", Ok(Self::Office(DocumentFormat::Ppt))),
            ("Workbook", Ok(Self::Office(DocumentFormat::Xls))),
            ("Book", Ok(Self::Office(DocumentFormat::Xls))),
        ];
        let found = kinds.into_iter().find(|(stream, _)| file.is_stream(stream));
        found.map_or(Err(Unreadable::UnknownKind), |(_, kind)| kind)
    }

    fn of_zip(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).or(Err(Unreadable::Damaged))?;
        let mut start_of = |name: &str| {
            let mut start = Vec::new();
            zip.by_name(name).ok()?.take(1 << 16).read_to_end(&mut start).ok()?;
            Some(String::from_utf8_lossy(&start).into_owned())
        };
        if start_of("Contents/section0.xml").is_some() {
            let is_encrypted = start_of("META-INF/manifest.xml").is_some_and(|xml| xml.contains("encryption-data"));
            return if is_encrypted { Err(Unreadable::Locked) } else { Ok(Self::Hwpx) };
        }
        // OpenDocument files and e-books have this entry. Their XML would be of no use to a reader.
        if start_of("mimetype").is_some() {
            return Err(Unreadable::UnknownKind);
        }
        let Some(relations) = start_of("_rels/.rels") else { return Ok(Self::Zip) };
        let folders = [("word/", DocumentFormat::Docx), ("xl/", DocumentFormat::Xlsx), ("ppt/", DocumentFormat::Pptx)];
        let found = folders.into_iter().find(|(folder, _)| relations.contains(folder));
        Ok(found.map_or(Self::Zip, |(_, format)| Self::Office(format)))
    }
}

/// A picture's first bytes can look like text. A BMP's mark is only `BM`, so its header must decode too.
fn is_picture(bytes: &[u8]) -> bool {
    match image::guess_format(bytes) {
        Ok(ImageFormat::Bmp) => BmpDecoder::new(Cursor::new(bytes)).is_ok(),
        Ok(format) => format.reading_enabled(),
        Err(_) => false,
    }
}

fn is_text(start: &[u8]) -> bool {
    let is_binary = |byte: &&u8| **byte < b' ' && !b"\t\n\x0b\x0c\r\x1a\x1b".contains(byte);
    let starts_with_any = |marks: &[&[u8]]| marks.iter().any(|mark| start.starts_with(mark));
    starts_with_any(&BYTE_ORDER_MARKS)
        || (!starts_with_any(&OTHER_FORMATS) && start.iter().filter(is_binary).count() * 100 <= start.len())
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    #[test]
    fn a_picture_that_starts_like_text_is_a_picture() {
        let white = |format| {
            let mut file = Cursor::new(Vec::new());
            RgbImage::from_pixel(100, 100, Rgb([255; 3])).write_to(&mut file, format).unwrap();
            file.into_inner()
        };
        let with_metadata = [b"\xff\xd8\xff\xe1\x10\x02", &[b' '; 4096][..], &white(ImageFormat::Jpeg)[2..]].concat();
        assert_eq!(FileKind::of(&with_metadata), Ok(FileKind::Picture));
        assert_eq!(FileKind::of(&white(ImageFormat::Bmp)), Ok(FileKind::Picture));
        assert_eq!(FileKind::of("BMI,이름\n22.5,김철수\n23.1,이영희\n".as_bytes()), Ok(FileKind::Text));
    }
}
