//! Writes and reads WARC 1.1, with each record in a gzip member of its own. It does not match requests to responses.
//!
//! An exchange is two records. The first is a `request`. The second is a `response`, or a `revisit` if an earlier
//! record has the same body, or `metadata` if there is a gap in place of a response.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::json;
use url::{Position, Url};
use uuid::Uuid;

use super::{Headers, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES, RequestTiming, ResponseGap};
use crate::{files, text};

const REVISIT_PROFILE: &str = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest";
const DIGEST_FIELD: &str = "WARC-Payload-Digest";
const GAP_FIELD: &str = "not-recorded";
/// gilnun never writes a record this large, so such a record is treated as damage.
const MAX_RECORD_BYTES: u64 = 2 * MAX_BODY_BYTES as u64;

pub struct WarcWriter {
    file: File,
    /// For each body's digest, the address and date of the record that holds the body.
    bodies: HashMap<String, (String, Timestamp)>,
}

impl WarcWriter {
    /// Creates an archive that only its owner can read, because it holds the session's cookies.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::new(files::create_private(path)?)
    }

    pub fn new(file: File) -> io::Result<Self> {
        let mut writer = Self { file, bodies: HashMap::new() };
        let info = format!("software: gilnun {}\r\nformat: WARC File Format 1.1\r\n", env!("CARGO_PKG_VERSION"));
        let fields = record_fields("warcinfo", Timestamp::now(), "application/warc-fields");
        writer.write_record(fields, info.as_bytes(), &[])?;
        Ok(writer)
    }

    pub fn add(&mut self, exchange: &HttpExchange) -> io::Result<()> {
        let request_id = self.write_request(exchange)?;
        match &exchange.response {
            Ok(response) => self.write_response(exchange, &request_id, response),
            Err(gap) => {
                let mut fields = exchange_fields(exchange, "metadata", "application/warc-fields");
                fields.add("WARC-Concurrent-To", request_id);
                let note = format!("{GAP_FIELD}: {}\r\n", json!(gap).as_str().unwrap_or_default());
                self.write_record(fields, note.as_bytes(), &[])
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()
    }

    /// Returns the id of the record that it wrote.
    fn write_request(&mut self, exchange: &HttpExchange) -> io::Result<String> {
        let HttpExchange { timing: when, request, .. } = exchange;
        let mut fields = exchange_fields(exchange, "request", "application/http; msgtype=request");
        fields.add("Gilnun-Order", when.order);
        fields.add("Gilnun-Turn", when.steps_begun);
        fields.add("Gilnun-Waited-Ms", when.waited.as_millis());
        let id = fields.get("WARC-Record-ID").unwrap_or_default().to_owned();
        let body = &request.body[..request.body.len().min(MAX_BODY_BYTES)];
        self.write_record(fields, &request_head(request), body)?;
        Ok(id)
    }

    fn write_response(&mut self, exchange: &HttpExchange, request_id: &str, response: &HttpResponse) -> io::Result<()> {
        let HttpResponse { status, reason, headers, body } = response;
        let digest = format!("sha256:{}", text::digest(body));
        let original = self.bodies.get(&digest).filter(|_| !body.is_empty());
        let is_revisit = original.is_some();

        let record_type = if is_revisit { "revisit" } else { "response" };
        let mut fields = exchange_fields(exchange, record_type, "application/http; msgtype=response");
        fields.add("WARC-Concurrent-To", request_id);
        fields.add(DIGEST_FIELD, &digest);
        if let Some((url, date)) = original {
            fields.add("WARC-Profile", REVISIT_PROFILE);
            fields.add("WARC-Refers-To-Target-URI", url);
            fields.add("WARC-Refers-To-Date", date);
        }
        self.bodies.entry(digest).or_insert((exchange.request.url.clone(), exchange.timing.date));
        let head = format_head(&format!("HTTP/1.1 {status} {reason}"), headers);
        self.write_record(fields, &head, if is_revisit { &[] } else { body })
    }

    /// Writes one record, whose content is `head` followed by `body`.
    fn write_record(&mut self, mut fields: Headers, head: &[u8], body: &[u8]) -> io::Result<()> {
        fields.add("Content-Length", head.len() + body.len());
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        for part in [&format_head("WARC/1.1", &fields), head, body, b"\r\n\r\n"] {
            member.write_all(part)?;
        }
        self.file.write_all(&member.finish()?)
    }
}

/// Returns the fields that every record has.
fn record_fields(record_type: &str, date: Timestamp, content_type: &str) -> Headers {
    let mut fields = Headers::default();
    fields.add("WARC-Type", record_type);
    fields.add("WARC-Record-ID", format!("<{}>", Uuid::new_v4().urn()));
    fields.add("WARC-Date", date);
    fields.add("Content-Type", content_type);
    fields
}

/// Returns the fields that both records of an exchange have.
fn exchange_fields(exchange: &HttpExchange, record_type: &str, content_type: &str) -> Headers {
    let mut fields = record_fields(record_type, exchange.timing.date, content_type);
    fields.add("WARC-Target-URI", &exchange.request.url);
    fields
}

fn request_head(HttpRequest { method, url, headers, .. }: &HttpRequest) -> Vec<u8> {
    let url = Url::parse(url).ok();
    let mut headers = headers.clone();
    if let Some(url) = &url
        && headers.get("host").is_none()
    {
        headers.add("Host", &url[Position::BeforeHost..Position::AfterPort]);
    }
    let path = url.as_ref().map_or("/", |url| &url[Position::BeforePath..Position::AfterQuery]);
    format_head(&format!("{method} {path} HTTP/1.1"), &headers)
}

/// Formats a first line and its headers. Line breaks in them become spaces, so that a server cannot add a line.
fn format_head(first_line: &str, headers: &Headers) -> Vec<u8> {
    let single_line = |line: &str| line.replace(['\r', '\n'], " ") + "\r\n";
    let mut head = single_line(first_line);
    for (name, value) in &headers.0 {
        head += &single_line(&format!("{name}: {value}"));
    }
    head += "\r\n";
    head.into_bytes()
}

/// The form that a WARC record and an HTTP message share.
struct ParsedMessage<'a> {
    first_line: String,
    headers: Headers,
    body: &'a [u8],
}

impl<'a> ParsedMessage<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let head_end = bytes.windows(4).position(|window| window == b"\r\n\r\n")?;
        let head = String::from_utf8_lossy(&bytes[..head_end]);
        let mut lines = head.split("\r\n");
        let first_line = lines.next()?.to_owned();
        let mut headers = Headers::default();
        for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
            headers.add(name, value);
        }
        Some(Self { first_line, headers, body: &bytes[head_end + 4..] })
    }
}

struct WarcRecord {
    fields: Headers,
    content: Vec<u8>,
}

/// Holds an archive's exchanges. A response's body stays on disk until it is asked for.
pub struct WarcReader {
    file: BufReader<File>,
    /// The exchanges in the order of their requests, each with the offset of the record that holds its body.
    exchanges: Vec<(HttpExchange, u64)>,
    /// The file ends in the middle of a record, or is damaged. Everything before that point has been read.
    pub is_truncated: bool,
}

/// Returns whether the archive can be read to its end.
pub fn is_whole(path: &Path) -> io::Result<bool> {
    Ok(!WarcReader::open(path)?.is_truncated)
}

impl WarcReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        // Every archive begins with a record about itself.
        let is_truncated = file.fill_buf()?.is_empty();
        let mut reader = Self { file, exchanges: Vec::new(), is_truncated };
        let mut body_offsets = HashMap::new();
        while !reader.is_truncated && !reader.file.fill_buf()?.is_empty() {
            reader.is_truncated = reader.read_exchange(&mut body_offsets).is_none();
        }
        reader.exchanges.sort_by_key(|(exchange, _)| exchange.timing.order);
        Ok(reader)
    }

    /// Returns the exchanges, without their responses' bodies.
    pub fn exchanges(&self) -> impl ExactSizeIterator<Item = &HttpExchange> {
        self.exchanges.iter().map(|(exchange, _)| exchange)
    }

    pub fn exchange_with_body(&mut self, index: usize) -> Option<HttpExchange> {
        let (mut exchange, body_offset) = self.exchanges.get(index)?.clone();
        if let Ok(response) = &mut exchange.response {
            self.file.seek(SeekFrom::Start(body_offset)).ok()?;
            let record = self.read_record()?;
            response.body = ParsedMessage::parse(&record.content)?.body.to_vec();
        }
        Some(exchange)
    }

    fn read_record(&mut self) -> Option<WarcRecord> {
        let mut bytes = Vec::new();
        let size = GzDecoder::new(&mut self.file).take(MAX_RECORD_BYTES).read_to_end(&mut bytes).ok()?;
        if size as u64 >= MAX_RECORD_BYTES {
            return None;
        }
        let ParsedMessage { headers: fields, body, .. } = ParsedMessage::parse(&bytes)?;
        let length: usize = fields.get("content-length")?.parse().ok()?;
        Some(WarcRecord { fields, content: body.get(..length)?.to_vec() })
    }

    /// Reads the next exchange, or skips one record that is not a request. Returns `None` if the file is damaged here.
    ///
    /// `body_offsets` maps each digest to the offset of the record that holds that body.
    fn read_exchange(&mut self, body_offsets: &mut HashMap<String, u64>) -> Option<()> {
        let first = self.read_record()?;
        if first.fields.get("WARC-Type")? != "request" {
            return Some(());
        }
        let when = first.to_timing()?;
        let request = first.to_request()?;

        let mut body_offset = self.file.stream_position().ok()?;
        let second = self.read_record()?;
        let record_type = second.fields.get("WARC-Type")?;
        let answer = if record_type == "metadata" {
            Err(second.to_gap()?)
        } else {
            let response = second.to_response()?;
            let digest = second.fields.get(DIGEST_FIELD)?;
            if record_type == "revisit" {
                body_offset = *body_offsets.get(digest)?;
            } else {
                body_offsets.insert(digest.to_owned(), body_offset);
            }
            Ok(response)
        };
        self.exchanges.push((HttpExchange { timing: when, request, response: answer }, body_offset));
        Some(())
    }
}

impl WarcRecord {
    fn to_timing(&self) -> Option<RequestTiming> {
        let number = |name| self.fields.get(name)?.parse::<u64>().ok();
        Some(RequestTiming {
            date: self.fields.get("WARC-Date")?.parse().ok()?,
            order: number("Gilnun-Order")?,
            steps_begun: number("Gilnun-Turn")? as usize,
            waited: Duration::from_millis(number("Gilnun-Waited-Ms")?),
        })
    }

    fn to_request(&self) -> Option<HttpRequest> {
        let ParsedMessage { first_line, headers, body } = ParsedMessage::parse(&self.content)?;
        let method = first_line.split(' ').next()?.to_owned();
        let url = self.fields.get("WARC-Target-URI")?.to_owned();
        Some(HttpRequest { method, url, headers, body: body.to_vec() })
    }

    /// Returns the response without its body.
    fn to_response(&self) -> Option<HttpResponse> {
        let ParsedMessage { first_line, headers, .. } = ParsedMessage::parse(&self.content)?;
        let (_version, status_and_reason) = first_line.split_once(' ')?;
        let (status, reason) = status_and_reason.split_once(' ')?;
        Some(HttpResponse { status: status.parse().ok()?, reason: reason.to_owned(), headers, body: Vec::new() })
    }

    fn to_gap(&self) -> Option<ResponseGap> {
        let value = str::from_utf8(&self.content).ok()?.strip_prefix(GAP_FIELD)?;
        serde_json::from_value(json!(value.trim_matches([':', ' ', '\r', '\n']))).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exchange(order: u64, answer: Result<&[u8], ResponseGap>) -> HttpExchange {
        let headers = Headers(vec![("Host".to_owned(), "a.test".to_owned()), ("X".to_owned(), "가: 나".to_owned())]);
        let request = HttpRequest {
            method: "POST".to_owned(),
            url: "http://a.test/?q".to_owned(),
            headers: headers.clone(),
            body: b"\r\n\r\n\xff".to_vec(),
        };
        let answer =
            answer.map(|body| HttpResponse { status: 200, reason: String::new(), headers, body: body.to_vec() });
        HttpExchange {
            timing: RequestTiming {
                order,
                steps_begun: 2,
                waited: Duration::from_millis(7),
                ..RequestTiming::default()
            },
            request,
            response: answer,
        }
    }

    #[test]
    fn what_is_written_is_read_back_up_to_where_the_file_is_cut() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let euc_kr = &b"\xc7\xd1\r\n\r\nWARC/1.1"[..];
        let answers = [
            Ok(euc_kr),
            Err(ResponseGap::Stream),
            Ok(euc_kr),
            Ok(b""),
            Err(ResponseGap::Failed("TimedOut".to_owned())),
        ];
        let written = Vec::from_iter(answers.into_iter().zip(0..).map(|(answer, order)| exchange(order, answer)));
        let mut writer = WarcWriter::create(&path).unwrap();
        let ends = Vec::from_iter(written.iter().map(|exchange| {
            writer.add(exchange).unwrap();
            writer.file.stream_position().unwrap()
        }));
        for length in (0..=ends[4]).rev() {
            writer.file.set_len(length).unwrap();
            let mut reader = WarcReader::open(&path).unwrap();
            let read = Vec::from_iter((0..).map_while(|index| reader.exchange_with_body(index)));
            assert_eq!(read, written[..ends.iter().filter(|end| **end <= length).count()]);
            assert!(length < ends[0] || reader.is_truncated != ends.contains(&length));
        }
    }

    #[test]
    fn any_body_is_read_back_and_a_changed_byte_never_gives_another() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let written =
            Vec::from_iter(text::fuzz::texts(20).zip(0..).map(|(body, order)| exchange(order, Ok(body.as_bytes()))));
        let mut writer = WarcWriter::create(&path).unwrap();
        for exchange in &written {
            writer.add(exchange).unwrap();
        }
        let whole = std::fs::read(&path).unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        for round in 0..200 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] ^= if round == 0 { 0 } else { rng.u8(1..) };
            std::fs::write(&path, bytes).unwrap();
            let mut reader = WarcReader::open(&path).unwrap();
            let read = Vec::from_iter((0..).map_while(|index| reader.exchange_with_body(index)));
            assert!(written.starts_with(&read));
            assert!(reader.is_truncated || read == written);
            assert!(round > 0 || !reader.is_truncated);
        }
    }
}
