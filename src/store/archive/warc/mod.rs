//! Writes and reads archives in WARC 1.1. It does not match requests to responses.
//!
//! An exchange is two records. The first is a `request`. The second is a `response`, or a `revisit` if the body is kept
//! elsewhere, or `metadata` if there is a gap in place of a response. The body of a `revisit` is in the run's
//! [`BodyStore`](super::BodyStore), or in format 1 in an earlier record. The last record is the episode's timeline.

mod portable;
mod reader;
mod record;
mod writer;

pub use portable::{PortableWarc, RecordPlace};
pub use reader::WarcReader;
pub use writer::WarcWriter;

const GAP_FIELD: &str = "not-recorded";
const DELIVERY_FIELD: &str = "Gilnun-Delivery";
const TIMELINE_FIELD: &str = "Gilnun-Timeline";

#[cfg(test)]
pub mod tests {
    use std::fs::{self, File};
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;
    use crate::files::FileAccess;
    use crate::store::archive::timeline::Timeline;
    use crate::store::archive::*;
    use crate::text;

    pub fn archive_of(exchanges: &[HttpExchange], timeline: &Timeline) -> (TempDir, Archive) {
        let folder = tempfile::tempdir().unwrap();
        let bodies = BodyStore::new(folder.path().join("bodies"), FileAccess::Owner);
        let archive = Archive { path: folder.path().join("network.warc.gz"), bodies: bodies.clone() };
        let mut writer = WarcWriter::new(File::create(&archive.path).unwrap(), bodies).unwrap();
        for exchange in exchanges {
            writer.add(exchange).unwrap();
        }
        writer.finish(timeline).unwrap();
        (folder, archive)
    }

    fn exchange(order: u64, answer: Result<&[u8], ResponseGap>) -> HttpExchange {
        let mut headers = Headers(vec![("X".to_owned(), b"\xc7\xd1: \xff ".to_vec())]);
        headers.add("Host", "a.test");
        headers.add("Content-Length", 5);
        let request = HttpRequest {
            method: "POST".to_owned(),
            url: "http://a.test/?q".to_owned(),
            headers: headers.clone(),
            body: b"\r\n\r\n\xff".to_vec(),
        };
        let parts = vec![Part { at_ms: 9, length: 2, kind: PartKind::Chunk }];
        let delivery = (order == 2).then_some(Delivery { parts, ending: Ending::Cut, ended_ms: 10 });
        let response = answer.map(|body| HttpResponse {
            status: 200,
            headers,
            body: body.to_vec(),
            delivery,
            ..Default::default()
        });
        let waited = Duration::from_millis(7);
        let timing = RequestTiming { order, steps_begun: 2, sent_ms: 1, waited, ..RequestTiming::default() };
        HttpExchange { timing, request, response }
    }

    fn read(archive: &Archive) -> (Vec<HttpExchange>, bool) {
        let mut reader = WarcReader::open(archive).unwrap();
        ((0..).map_while(|number| reader.exchange_with_body(number)).collect(), reader.is_truncated)
    }

    #[test]
    fn what_is_written_is_read_back_up_to_where_the_file_is_cut() {
        let euc_kr = &b"\xc7\xd1\r\n\r\nWARC/1.1"[..];
        let long = euc_kr.repeat(100);
        let failure = Err(ResponseGap::Failed("TimedOut".to_owned()));
        let answers = [Ok(euc_kr), Err(ResponseGap::Lost), Ok(&long), Ok(b""), failure, Ok(&long)];
        let written = Vec::from_iter(answers.into_iter().zip(0..).map(|(answer, order)| exchange(order, answer)));
        let (_folder, archive) = archive_of(&written, &Timeline::default());
        assert_eq!(read(&archive), (written.clone(), false));
        assert_eq!(fs::read_dir(&archive.bodies.folder).unwrap().count(), 1);

        let whole = fs::read(&archive.path).unwrap();
        let mut counts_of_whole_files = Vec::new();
        for length in 0..whole.len() {
            fs::write(&archive.path, &whole[..length]).unwrap();
            let (exchanges, is_truncated) = read(&archive);
            assert!(written.starts_with(&exchanges));
            counts_of_whole_files.extend((!is_truncated).then_some(exchanges.len()));
        }
        assert_eq!(counts_of_whole_files, [0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn any_body_is_read_back_and_a_changed_byte_never_gives_another() {
        let written =
            Vec::from_iter(text::fuzz::texts(20).zip(0..).map(|(body, order)| exchange(order, Ok(body.as_bytes()))));
        let (_folder, archive) = archive_of(&written, &Timeline::default());
        let whole = fs::read(&archive.path).unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        for round in 0..200 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] ^= if round == 0 { 0 } else { rng.u8(1..) };
            fs::write(&archive.path, bytes).unwrap();
            let (exchanges, is_truncated) = read(&archive);
            assert!(written.starts_with(&exchanges));
            assert!(is_truncated || exchanges == written);
            assert!(round > 0 || !is_truncated);
        }
    }
}
