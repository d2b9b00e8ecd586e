//! Writes an episode's archive.

use std::fs::File;
use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::json;

use super::record::WarcRecord;
use super::{DELIVERY_FIELD, GAP_FIELD, TIMELINE_FIELD};
use crate::store::archive::timeline::Timeline;
use crate::store::archive::{BodyStore, HttpExchange, HttpResponse};
use crate::text;

/// A body up to this size stays in its record, since it is no larger than the record's own headers.
const MAX_INLINE_BYTES: usize = 512;

pub struct WarcWriter {
    file: File,
    bodies: BodyStore,
}

impl WarcWriter {
    pub fn new(file: File, bodies: BodyStore) -> io::Result<Self> {
        let mut writer = Self { file, bodies };
        writer.write(&WarcRecord::info())?;
        Ok(writer)
    }

    /// Stores the body before the records, so that no record names a body that is missing.
    pub fn add(&mut self, exchange: &HttpExchange) -> io::Result<()> {
        let timing = exchange.timing;
        let mut request = WarcRecord::request(exchange);
        request.fields.add("Gilnun-Order", timing.order);
        request.fields.add("Gilnun-Turn", timing.steps_begun);
        request.fields.add("Gilnun-Sent-Ms", timing.sent_ms);
        request.fields.add("Gilnun-Waited-Ms", timing.waited.as_millis());
        let answer = match &exchange.response {
            Ok(response) => self.store_response(exchange, response)?,
            Err(gap) => {
                let note = format!("{GAP_FIELD}: {}\r\n", json!(gap).as_str().unwrap_or_default());
                WarcRecord::about(exchange, "metadata", "application/warc-fields", note.into_bytes())
            }
        };
        self.write(&request)?;
        self.write(&answer.with_partner(&request))
    }

    /// Ends the archive with its timeline, if it has one.
    pub fn finish(mut self, timeline: &Timeline) -> io::Result<()> {
        if !timeline.checkpoints.is_empty() {
            let content = serde_json::to_vec(timeline)?;
            let mut record = WarcRecord::new("metadata", Timestamp::now(), "application/json", content);
            record.fields.add("WARC-Target-URI", "urn:gilnun:timeline");
            record.fields.add(TIMELINE_FIELD, 1);
            self.write(&record)?;
        }
        self.file.sync_all()
    }

    fn store_response(&self, exchange: &HttpExchange, response: &HttpResponse) -> io::Result<WarcRecord> {
        let digest = text::digest(&response.body);
        let is_revisit = response.body.len() > MAX_INLINE_BYTES;
        if is_revisit {
            self.bodies.put(&digest, &response.body)?;
        }
        let mut record = WarcRecord::response(exchange, response, &digest, is_revisit);
        if let Some(delivery) = &response.delivery {
            record.fields.add(DELIVERY_FIELD, json!(delivery));
        }
        Ok(record)
    }

    fn write(&mut self, record: &WarcRecord) -> io::Result<()> {
        self.file.write_all(&record.to_gzip()?)
    }
}
