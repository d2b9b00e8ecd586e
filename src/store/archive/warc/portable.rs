//! Writes a WARC file that holds its own bodies, for other people's tools.

use std::collections::HashMap;
use std::io::{self, Write};

use jiff::Timestamp;

use super::record::WarcRecord;
use crate::store::archive::{HttpExchange, HttpResponse};
use crate::text;

pub struct PortableWarc<W> {
    file: W,
    length: u64,
    /// For each body's digest, the address and date of the record that holds the body.
    originals: HashMap<String, (String, Timestamp)>,
}

/// What an index needs to know of a response's record.
pub struct RecordPlace {
    pub offset: u64,
    pub length: u64,
    pub digest: String,
    pub is_revisit: bool,
}

impl<W: Write> PortableWarc<W> {
    pub fn new(file: W) -> io::Result<Self> {
        let mut warc = Self { file, length: 0, originals: HashMap::new() };
        warc.write(&WarcRecord::info())?;
        Ok(warc)
    }

    pub fn add(&mut self, exchange: &HttpExchange, response: &HttpResponse) -> io::Result<RecordPlace> {
        let digest = text::digest(&response.body);
        // ReplayWeb.page pairs no request with a revisit, and only a GET can be found without its request.
        let may_be_revisit = exchange.request.method == "GET" && !response.body.is_empty();
        let original = self.originals.get(&digest).filter(|_| may_be_revisit);
        let is_revisit = original.is_some();
        let mut record = WarcRecord::response(exchange, response, &digest, is_revisit);
        if let Some((url, date)) = original {
            record.fields.add("WARC-Refers-To-Target-URI", url);
            record.fields.add("WARC-Refers-To-Date", date);
        } else if may_be_revisit && response.status == 200 {
            self.originals.insert(digest.clone(), (exchange.request.url.clone(), exchange.timing.date));
        }
        let offset = self.length;
        self.write(&record)?;
        let length = self.length - offset;
        self.write(&WarcRecord::request(exchange).with_partner(&record))?;
        Ok(RecordPlace { offset, length, digest, is_revisit })
    }

    pub fn into_inner(self) -> W {
        self.file
    }

    fn write(&mut self, record: &WarcRecord) -> io::Result<()> {
        let member = record.to_gzip()?;
        self.length += member.len() as u64;
        self.file.write_all(&member)
    }
}
