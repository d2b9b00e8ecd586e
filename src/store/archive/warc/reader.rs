//! Reads an episode's archive, up to any damage in it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::record::{Message, WarcRecord};
use super::{DELIVERY_FIELD, GAP_FIELD, TIMELINE_FIELD};
use crate::store::archive::timeline::Timeline;
use crate::store::archive::{Archive, BodyStore, HttpExchange, HttpRequest, HttpResponse, RequestTiming, ResponseGap};

/// Holds an archive's exchanges. A response's body stays on disk until it is asked for.
pub struct WarcReader {
    file: BufReader<File>,
    bodies: BodyStore,
    /// The exchanges in the order of their requests. Each that has a response has the digest of its body.
    exchanges: Vec<(HttpExchange, Option<String>)>,
    /// For each body that is in the file itself, the offset of its record.
    offsets_by_digest: HashMap<String, u64>,
    pub(in crate::store::archive) timeline: Timeline,
    /// The file ends in the middle of a record, or is damaged. Everything before that point has been read.
    pub is_truncated: bool,
}

impl WarcReader {
    pub fn open(archive: &Archive) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(&archive.path)?);
        // Every archive begins with a record about itself.
        let is_truncated = file.fill_buf()?.is_empty();
        let mut reader = Self {
            file,
            bodies: archive.bodies.clone(),
            exchanges: Vec::new(),
            offsets_by_digest: HashMap::new(),
            timeline: Timeline::default(),
            is_truncated,
        };
        while !reader.is_truncated && !reader.file.fill_buf()?.is_empty() {
            reader.is_truncated = reader.read_next().is_none();
        }
        reader.exchanges.sort_by_key(|(exchange, _)| exchange.timing.order);
        Ok(reader)
    }

    /// Returns the exchanges, without their responses' bodies.
    pub fn exchanges(&self) -> impl Iterator<Item = &HttpExchange> {
        self.exchanges.iter().map(|(exchange, _)| exchange)
    }

    pub fn has_ticks(&self) -> bool {
        self.timeline.ticks.as_ref().is_some_and(|ticks| !ticks.is_empty())
    }

    pub fn numbers(&self) -> Range<usize> {
        0..self.exchanges.len()
    }

    /// Returns the exchange with this number, without its response's body. The number must be that of an exchange.
    pub fn exchange(&self, number: usize) -> &HttpExchange {
        &self.exchanges[number].0
    }

    pub fn body_digest(&self, number: usize) -> Option<&str> {
        self.exchanges.get(number)?.1.as_deref()
    }

    /// Returns `None` if there is no such exchange, or if its body is missing or damaged.
    pub fn exchange_with_body(&mut self, number: usize) -> Option<HttpExchange> {
        let (mut exchange, digest) = self.exchanges.get(number)?.clone();
        if let Ok(response) = &mut exchange.response {
            response.body = self.body(&digest?)?;
        }
        Some(exchange)
    }

    /// Returns the file of each body that the archive needs, and that is missing or damaged.
    pub fn damaged_bodies(&self) -> Vec<PathBuf> {
        let digests = self.exchanges.iter().filter_map(|(_, digest)| digest.as_ref());
        let stored = BTreeSet::from_iter(digests.filter(|digest| !self.offsets_by_digest.contains_key(*digest)));
        let damaged = stored.into_iter().filter(|digest| self.bodies.get(digest).is_none());
        damaged.map(|digest| self.bodies.path(digest)).collect()
    }

    fn body(&mut self, digest: &str) -> Option<Vec<u8>> {
        let Some(offset) = self.offsets_by_digest.get(digest) else { return self.bodies.get(digest) };
        self.file.seek(SeekFrom::Start(*offset)).ok()?;
        let record = WarcRecord::read(&mut self.file)?;
        Some(Message::parse(&record.content)?.body.to_vec())
    }

    /// Reads the next exchange, or one record of another kind. Returns `None` if the file is damaged here.
    fn read_next(&mut self) -> Option<()> {
        let first = WarcRecord::read(&mut self.file)?;
        if first.fields.bytes(TIMELINE_FIELD).is_some() {
            self.timeline = serde_json::from_slice(&first.content).ok()?;
        }
        if first.fields.get("WARC-Type")? != "request" {
            return Some(());
        }
        let offset = self.file.stream_position().ok()?;
        let second = WarcRecord::read(&mut self.file)?;
        let record_type = second.fields.get("WARC-Type")?;
        let mut digest = None;
        let response = if record_type == "metadata" {
            Err(parse_gap(&second)?)
        } else {
            let digest = digest.insert(second.payload_digest()?);
            if record_type == "response" {
                self.offsets_by_digest.insert(digest.clone(), offset);
            }
            Ok(parse_response(&second)?)
        };
        let exchange = HttpExchange { timing: parse_timing(&first)?, request: parse_request(&first)?, response };
        self.exchanges.push((exchange, digest));
        Some(())
    }
}

fn parse_timing(request: &WarcRecord) -> Option<RequestTiming> {
    let number = |name| request.fields.get(name)?.parse::<u64>().ok();
    Some(RequestTiming {
        date: request.fields.get("WARC-Date")?.parse().ok()?,
        order: number("Gilnun-Order")?,
        steps_begun: number("Gilnun-Turn")? as usize,
        sent_ms: number("Gilnun-Sent-Ms").unwrap_or_default(),
        waited: Duration::from_millis(number("Gilnun-Waited-Ms")?),
    })
}

fn parse_request(record: &WarcRecord) -> Option<HttpRequest> {
    let Message { first_line, headers, body } = Message::parse(&record.content)?;
    let method = first_line.split(' ').next()?.to_owned();
    let url = record.fields.get("WARC-Target-URI")?.into_owned();
    Some(HttpRequest { method, url, headers, body: body.to_vec() })
}

/// Returns the response without its body.
fn parse_response(record: &WarcRecord) -> Option<HttpResponse> {
    let Message { first_line, headers, .. } = Message::parse(&record.content)?;
    let (_version, status_and_reason) = first_line.split_once(' ')?;
    let (status, reason) = status_and_reason.split_once(' ')?;
    let delivery = record.fields.bytes(DELIVERY_FIELD).map(serde_json::from_slice).transpose().ok()?;
    Some(HttpResponse { status: status.parse().ok()?, reason: reason.to_owned(), headers, body: Vec::new(), delivery })
}

fn parse_gap(record: &WarcRecord) -> Option<ResponseGap> {
    let value = str::from_utf8(&record.content).ok()?.strip_prefix(GAP_FIELD)?;
    serde_json::from_value(json!(value.trim_matches([':', ' ', '\r', '\n']))).ok()
}
