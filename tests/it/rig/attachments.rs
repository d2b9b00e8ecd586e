//! Files that a site gives. Those in `fixtures/attachments` were written by the programs that they are named after, and
//! hold one table of fees. The second page of the PDF is a scan of a magenta box.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use super::Page;

pub fn attachment(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/it/fixtures/attachments/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Serves a file under a name and a type that say nothing about it.
pub fn download(content: impl Into<Vec<u8>>) -> Page {
    Page::bytes("application/octet-stream", content).header("content-disposition", "attachment; filename=download.do")
}

/// Returns a zip whose names are in CP949, as Korean programs write them.
pub fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let names = files.iter().map(|(name, _)| encoding_rs::EUC_KR.encode(name).0.into_owned());
    let stand_in = |(index, name): (usize, Vec<u8>)| (format!("{index:@>width$}", width = name.len()), name);
    let names: Vec<_> = names.enumerate().map(stand_in).collect();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for ((stand_in, _), (_, content)) in names.iter().zip(files) {
        zip.start_file(stand_in, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated))
            .unwrap();
        zip.write_all(content).unwrap();
    }
    let mut bytes = zip.finish().unwrap().into_inner();
    for (stand_in, name) in &names {
        for start in Vec::from_iter(memchr::memmem::find_iter(&bytes, stand_in)) {
            bytes[start..start + name.len()].copy_from_slice(name);
        }
    }
    bytes
}

/// Returns an HWP 5 document of one paragraph. The flag 2 says that it is locked, and 4 that it is for distribution.
pub fn hwp(text: &str, flags: u8) -> Vec<u8> {
    let record = |tag: u32, level: u32, data: &[u8]| {
        [&(tag | level << 10 | (data.len() as u32) << 20).to_le_bytes(), data].concat()
    };
    let mut header = [b"HWP Document File".as_slice(), &[0; 239]].concat();
    header[35] = 5;
    header[36] = flags;
    let units = Vec::from_iter(text.encode_utf16().chain([13]).flat_map(u16::to_le_bytes));
    let section = [record(66, 0, &[0; 22]), record(67, 1, &units)].concat();
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_storage("BodyText").unwrap();
    for (name, content) in
        [("FileHeader", header), ("DocInfo", record(16, 0, &[0; 26])), ("BodyText/Section0", section)]
    {
        file.create_stream(name).unwrap().write_all(&content).unwrap();
    }
    file.into_inner().into_inner()
}

/// Returns a small PDF whose forms draw each other billions of times.
pub fn endless_pdf() -> Vec<u8> {
    let stream =
        |fields: &str, content: &str| format!("<<{fields}/Length {}>>\nstream\n{content}\nendstream", content.len());
    let uses = |number: usize| format!("/Resources<</XObject<</X {number} 0 R>>>>");
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".to_owned(),
        format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R{}>>", uses(5)),
        stream("", "/X Do"),
    ];
    let form = |next| stream(&format!("/Subtype/Form/BBox[0 0 200 200]{}", uses(next)), &"/X Do ".repeat(12));
    objects.extend((6..16).map(form));
    let body: String =
        objects.iter().zip(1..).map(|(object, number)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF").into_bytes()
}
