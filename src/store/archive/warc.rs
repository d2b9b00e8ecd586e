//! WARC 1.1, with each record a gzip member of its own. An exchange is a `request` and then a `response`, a `revisit` if
//! its body is there already, or `metadata` for a gap.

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

use super::{Gap, Headers, HttpExchange, HttpRequest, HttpResponse, LARGEST_BODY, When};
use crate::text;

const REVISIT: &str = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest";
const DIGEST: &str = "WARC-Payload-Digest";
const GAP: &str = "not-recorded";
/// No record of ours is as large, so one that is counts as damage.
const LARGEST_RECORD: u64 = 2 * LARGEST_BODY as u64;

pub struct Writer {
    file: File,
    /// By digest: the address and date of the record that has the body.
    bodies: HashMap<String, (String, Timestamp)>,
}

impl Writer {
    /// An archive holds its session's cookies, so only its owner can read it.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::new(crate::files::create_private(path)?)
    }

    pub fn new(file: File) -> io::Result<Self> {
        let mut writer = Self { file, bodies: HashMap::new() };
        let about = format!("software: gilnun {}\r\nformat: WARC File Format 1.1\r\n", env!("CARGO_PKG_VERSION"));
        writer.put(fields("warcinfo", Timestamp::now(), "application/warc-fields"), about.as_bytes(), &[])?;
        Ok(writer)
    }

    pub fn add(&mut self, HttpExchange { when, request, answer }: &HttpExchange) -> io::Result<()> {
        let about = |kind, content| {
            let mut fields = fields(kind, when.date, content);
            fields.add("WARC-Target-URI", &request.url);
            fields
        };
        let mut first = about("request", "application/http; msgtype=request");
        first.add("Gilnun-Order", when.order);
        first.add("Gilnun-Turn", when.turn);
        first.add("Gilnun-Waited-Ms", when.waited.as_millis());
        let id = first.get("WARC-Record-ID").unwrap_or_default().to_owned();
        self.put(first, &request_head(request), &request.body[..request.body.len().min(LARGEST_BODY)])?;
        let about = |kind, content| {
            let mut fields = about(kind, content);
            fields.add("WARC-Concurrent-To", &id);
            fields
        };
        let HttpResponse { status, reason, headers, body } = match answer {
            Ok(response) => response,
            Err(gap) => {
                let note = format!("{GAP}: {}\r\n", json!(gap).as_str().unwrap_or_default());
                return self.put(about("metadata", "application/warc-fields"), note.as_bytes(), &[]);
            }
        };
        let digest = format!("sha256:{}", text::digest(body));
        let earlier = self.bodies.get(&digest).filter(|_| !body.is_empty()).cloned();
        let mut second =
            about(if earlier.is_some() { "revisit" } else { "response" }, "application/http; msgtype=response");
        second.add(DIGEST, &digest);
        if let Some((url, date)) = &earlier {
            second.add("WARC-Profile", REVISIT);
            second.add("WARC-Refers-To-Target-URI", url);
            second.add("WARC-Refers-To-Date", date);
        }
        self.bodies.entry(digest).or_insert((request.url.clone(), when.date));
        let head = head(&format!("HTTP/1.1 {status} {reason}"), headers);
        self.put(second, &head, if earlier.is_some() { &[] } else { body })
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()
    }

    fn put(&mut self, mut fields: Headers, start: &[u8], rest: &[u8]) -> io::Result<()> {
        fields.add("Content-Length", start.len() + rest.len());
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        [&head("WARC/1.1", &fields), start, rest, b"\r\n\r\n"].iter().try_for_each(|part| member.write_all(part))?;
        self.file.write_all(&member.finish()?)
    }
}

fn fields(kind: &str, date: Timestamp, content: &str) -> Headers {
    let mut fields = Headers::default();
    fields.add("WARC-Type", kind);
    fields.add("WARC-Record-ID", format!("<{}>", uuid::Uuid::new_v4().urn()));
    fields.add("WARC-Date", date);
    fields.add("Content-Type", content);
    fields
}

fn request_head(HttpRequest { method, url, headers, .. }: &HttpRequest) -> Vec<u8> {
    let (parsed, mut headers) = (Url::parse(url).ok(), headers.clone());
    if let Some(url) = parsed.as_ref().filter(|_| headers.get("host").is_none()) {
        headers.add("Host", &url[Position::BeforeHost..Position::AfterPort]);
    }
    let path = parsed.as_ref().map_or("/", |url| &url[Position::BeforePath..Position::AfterQuery]);
    head(&format!("{method} {path} HTTP/1.1"), &headers)
}

/// Nothing that a server sent can begin a line of its own.
fn head(first_line: &str, headers: &Headers) -> Vec<u8> {
    let lines =
        [first_line.to_owned()].into_iter().chain(headers.0.iter().map(|(name, value)| format!("{name}: {value}")));
    (String::from_iter(lines.map(|line| line.replace(['\r', '\n'], " ") + "\r\n")) + "\r\n").into_bytes()
}

/// A first line, its headers, and what follows them.
fn split_head(bytes: &[u8]) -> Option<(String, Headers, &[u8])> {
    let end = bytes.windows(4).position(|four| four == b"\r\n\r\n")?;
    let text = String::from_utf8_lossy(&bytes[..end]);
    let mut lines = text.split("\r\n");
    let first = lines.next()?.to_owned();
    let pairs = lines.filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.to_owned(), value.to_owned()));
    Some((first, Headers(pairs.collect()), &bytes[end + 4..]))
}

/// An archive's exchanges, without their responses' bodies until those are asked for.
pub struct Reader {
    file: BufReader<File>,
    /// In the order of their requests, each with where its body is.
    exchanges: Vec<(HttpExchange, u64)>,
    /// It ends in the middle of a record, or in damage. All before that is read.
    pub is_torn: bool,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut reader = Self { file: BufReader::new(File::open(path)?), exchanges: Vec::new(), is_torn: false };
        let mut bodies = HashMap::new();
        while !reader.is_torn && !reader.file.fill_buf()?.is_empty() {
            reader.is_torn = reader.read_exchange(&mut bodies).is_none();
        }
        reader.exchanges.sort_by_key(|(exchange, _)| exchange.when.order);
        Ok(reader)
    }

    pub fn exchanges(&self) -> impl ExactSizeIterator<Item = &HttpExchange> {
        self.exchanges.iter().map(|(exchange, _)| exchange)
    }

    /// With its body.
    pub fn whole(&mut self, index: usize) -> Option<HttpExchange> {
        let (mut exchange, place) = self.exchanges.get(index)?.clone();
        if let Ok(response) = &mut exchange.answer {
            self.file.seek(SeekFrom::Start(place)).ok()?;
            response.body = split_head(&self.read_record()?.1)?.2.to_vec();
        }
        Some(exchange)
    }

    fn read_record(&mut self) -> Option<(Headers, Vec<u8>)> {
        let mut bytes = Vec::new();
        let size = GzDecoder::new(&mut self.file).take(LARGEST_RECORD).read_to_end(&mut bytes).ok()?;
        let (_, fields, rest) = split_head(&bytes).filter(|_| (size as u64) < LARGEST_RECORD)?;
        let block = rest.get(..fields.get("content-length")?.parse().ok()?)?.to_vec();
        Some((fields, block))
    }

    /// `bodies` has the place of each digest's.
    fn read_exchange(&mut self, bodies: &mut HashMap<String, u64>) -> Option<()> {
        let (fields, block) = self.read_record()?;
        if fields.get("WARC-Type")? != "request" {
            return Some(());
        }
        let number = |name| fields.get(name)?.parse::<u64>().ok();
        let when = When {
            date: fields.get("WARC-Date")?.parse().ok()?,
            order: number("Gilnun-Order")?,
            turn: number("Gilnun-Turn")? as usize,
            waited: Duration::from_millis(number("Gilnun-Waited-Ms")?),
        };
        let (line, headers, body) = split_head(&block)?;
        let (method, url) = (line.split(' ').next()?.to_owned(), fields.get("WARC-Target-URI")?.to_owned());
        let request = HttpRequest { method, url, headers, body: body.to_vec() };

        let here = self.file.stream_position().ok()?;
        let (fields, block) = self.read_record()?;
        let (answer, place) = match fields.get("WARC-Type")? {
            "metadata" => {
                let word = str::from_utf8(&block).ok()?.strip_prefix(GAP)?.trim_matches([':', ' ', '\r', '\n']);
                (Err(serde_json::from_value::<Gap>(json!(word)).ok()?), here)
            }
            kind => {
                let (line, headers, _) = split_head(&block)?;
                let (status, reason) = line.split_once(' ')?.1.split_once(' ')?;
                let response =
                    HttpResponse { status: status.parse().ok()?, reason: reason.to_owned(), headers, body: Vec::new() };
                let digest = fields.get(DIGEST)?.to_owned();
                (
                    Ok(response),
                    if kind == "revisit" {
                        *bodies.get(&digest)?
                    } else {
                        *bodies.entry(digest).insert_entry(here).get()
                    },
                )
            }
        };
        self.exchanges.push((HttpExchange { when, request, answer }, place));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exchange(order: u64, answer: Result<&[u8], Gap>) -> HttpExchange {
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
            when: When { order, turn: 2, waited: Duration::from_millis(7), ..When::default() },
            request,
            answer,
        }
    }

    #[test]
    fn what_is_written_is_read_back_up_to_any_tear() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let euc_kr = &b"\xc7\xd1\r\n\r\nWARC/1.1"[..];
        let answers = [Ok(euc_kr), Err(Gap::Stream), Ok(euc_kr), Ok(b""), Err(Gap::Failed("TimedOut".to_owned()))];
        let written = Vec::from_iter(answers.into_iter().zip(0..).map(|(answer, order)| exchange(order, answer)));
        let mut writer = Writer::create(&path).unwrap();
        let ends = Vec::from_iter(written.iter().map(|exchange| {
            writer.add(exchange).unwrap();
            writer.file.stream_position().unwrap()
        }));
        for length in (0..=ends[4]).rev() {
            writer.file.set_len(length).unwrap();
            let mut reader = Reader::open(&path).unwrap();
            let read = Vec::from_iter((0..).map_while(|index| reader.whole(index)));
            assert_eq!(read, written[..ends.iter().filter(|end| **end <= length).count()]);
            assert!(length < ends[0] || reader.is_torn != ends.contains(&length));
        }
    }

    #[test]
    fn any_body_is_read_back_and_a_changed_byte_never_gives_another() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let written = Vec::from_iter(
            crate::text::fuzz::texts(20).zip(0..).map(|(body, order)| exchange(order, Ok(body.as_bytes()))),
        );
        let mut writer = Writer::create(&path).unwrap();
        written.iter().for_each(|exchange| writer.add(exchange).unwrap());
        let (whole, mut rng) = (std::fs::read(&path).unwrap(), fastrand::Rng::with_seed(3));
        for round in 0..200 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] ^= if round == 0 { 0 } else { rng.u8(1..) };
            std::fs::write(&path, bytes).unwrap();
            let mut reader = Reader::open(&path).unwrap();
            let read = Vec::from_iter((0..).map_while(|index| reader.whole(index)));
            assert!(
                written.starts_with(&read) && (reader.is_torn || read == written) && (round > 0 || !reader.is_torn)
            );
        }
    }
}
