//! Writes and reads single records of WARC 1.1, each in a gzip member of its own.

use std::io::{self, BufRead, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use url::{Position, Url};
use uuid::Uuid;

use crate::store::archive::{Ending, Headers, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES};
use crate::text;

pub const DIGEST_FIELD: &str = "WARC-Payload-Digest";
const REVISIT_PROFILE: &str = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest";
/// gilnun never writes a record this large, so such a record is treated as damage.
const MAX_RECORD_BYTES: u64 = 4 * MAX_BODY_BYTES as u64;

pub struct WarcRecord {
    pub fields: Headers,
    pub content: Vec<u8>,
}

impl WarcRecord {
    pub fn new(record_type: &str, date: Timestamp, content_type: &str, content: Vec<u8>) -> Self {
        let mut fields = Headers::default();
        fields.add("WARC-Type", record_type);
        fields.add("WARC-Record-ID", format!("<{}>", Uuid::new_v4().urn()));
        fields.add("WARC-Date", date);
        fields.add("Content-Type", content_type);
        Self { fields, content }
    }

    /// The record with which every archive begins.
    pub fn info() -> Self {
        let info = format!("software: gilnun {}\r\nformat: WARC File Format 1.1\r\n", env!("CARGO_PKG_VERSION"));
        Self::new("warcinfo", Timestamp::now(), "application/warc-fields", info.into_bytes())
    }

    pub fn about(exchange: &HttpExchange, record_type: &str, content_type: &str, content: Vec<u8>) -> Self {
        let mut record = Self::new(record_type, exchange.timing.date, content_type, content);
        record.fields.add("WARC-Target-URI", &exchange.request.url);
        record
    }

    pub fn request(exchange: &HttpExchange) -> Self {
        let HttpRequest { method, url, headers, body } = &exchange.request;
        let body = &body[..body.len().min(MAX_BODY_BYTES)];
        let url = Url::parse(url).ok();
        let mut headers = headers.clone();
        if let Some(url) = &url {
            headers.set("Host", &url[Position::BeforeHost..Position::AfterPort]);
        }
        // Without a length, pywb reads no body, and so cannot tell the POSTs to one address apart.
        if !body.is_empty() {
            headers.set("Content-Length", body.len());
        }
        let path = url.as_ref().map_or("/", |url| &url[Position::BeforePath..Position::AfterQuery]);
        let content = [&headers.to_head(&format!("{method} {path} HTTP/1.1")), body].concat();
        Self::about(exchange, "request", "application/http; msgtype=request", content)
    }

    /// Makes a `response`, or else a `revisit`, which has the headers and leaves the body to be found by its digest.
    pub fn response(exchange: &HttpExchange, response: &HttpResponse, digest: &str, is_revisit: bool) -> Self {
        let HttpResponse { status, reason, headers, body, .. } = response;
        let mut content = headers.to_head(&format!("HTTP/1.1 {status} {reason}"));
        if !is_revisit {
            content.extend(body);
        }
        let record_type = if is_revisit { "revisit" } else { "response" };
        let mut record = Self::about(exchange, record_type, "application/http; msgtype=response", content);
        record.fields.add(DIGEST_FIELD, format!("sha256:{digest}"));
        if is_revisit {
            record.fields.add("WARC-Profile", REVISIT_PROFILE);
        }
        let truncation = match response.ending() {
            Ending::Cut => Some("disconnect"),
            Ending::Open => Some("time"),
            Ending::TooLong => Some("length"),
            Ending::Whole => is_revisit.then_some("length"),
        };
        if let Some(reason) = truncation {
            record.fields.add("WARC-Truncated", reason);
        }
        record
    }

    pub fn with_partner(mut self, partner: &Self) -> Self {
        self.fields.add("WARC-Concurrent-To", partner.fields.get("WARC-Record-ID").unwrap_or_default());
        self
    }

    pub fn to_gzip(&self) -> io::Result<Vec<u8>> {
        let mut fields = self.fields.clone();
        fields.add("Content-Length", self.content.len());
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        for part in [&fields.to_head("WARC/1.1"), &self.content, &b"\r\n\r\n"[..]] {
            member.write_all(part)?;
        }
        member.finish()
    }

    /// Returns `None` if the file is damaged here.
    pub fn read(file: impl BufRead) -> Option<Self> {
        let mut bytes = Vec::new();
        let size = GzDecoder::new(file).take(MAX_RECORD_BYTES).read_to_end(&mut bytes).ok()?;
        if size as u64 >= MAX_RECORD_BYTES {
            return None;
        }
        let Message { headers: fields, body, .. } = Message::parse(&bytes)?;
        let content = body.get(..fields.content_length()?)?.to_vec();
        Some(Self { fields, content })
    }

    /// Returns the SHA-256 of the body. It becomes a file's name, so nothing else is accepted.
    pub fn payload_digest(&self) -> Option<String> {
        let digest = self.fields.get(DIGEST_FIELD)?.strip_prefix("sha256:")?.to_owned();
        text::is_digest(&digest).then_some(digest)
    }
}

/// The form that a WARC record and an HTTP message share.
pub struct Message<'a> {
    pub first_line: String,
    pub headers: Headers,
    pub body: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let head_end = memchr::memmem::find(bytes, b"\r\n\r\n")?;
        let mut lines =
            bytes[..head_end].split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let first_line = String::from_utf8_lossy(lines.next()?).into_owned();
        let mut headers = Headers::default();
        for line in lines {
            if let Some(name_end) = memchr::memmem::find(line, b": ") {
                let name = String::from_utf8_lossy(&line[..name_end]).into_owned();
                headers.0.push((name, line[name_end + 2..].to_vec()));
            }
        }
        Some(Self { first_line, headers, body: &bytes[head_end + 4..] })
    }
}
