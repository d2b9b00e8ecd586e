//! Finds the name that a site gave a download, where the browser cannot: Korean servers send it in EUC-KR.

use std::collections::HashMap;
use std::sync::LazyLock;

use percent_encoding::{CONTROLS, percent_encode};
use regex::Regex;

use crate::env::browser::cdp::event::{Event, parse_response_headers};
use crate::store::archive::Headers;
use crate::text::{nfc, pattern, percent_decode};

const HEADER: &str = "content-disposition";

#[derive(Default)]
pub struct DownloadNames {
    /// Each header that was not ASCII, by its request's id. Only the raw headers' event keeps all of its bytes.
    raw_headers: HashMap<String, String>,
    /// The id and the header of the latest document's response from each address, if it named a file.
    responses: HashMap<String, (Option<String>, String)>,
    /// The name of the latest download from each address.
    names: HashMap<String, String>,
}

impl DownloadNames {
    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::RawResponseHeaders { request_id, headers, .. } => {
                if let Some(header) = parse_response_headers(headers).bytes(HEADER).filter(|header| !header.is_ascii())
                {
                    self.raw_headers.insert(request_id.clone(), percent_encode(header, CONTROLS).to_string());
                }
            }
            Event::RequestPaused(paused) if paused.is_document() => {
                let url = &paused.request.url;
                self.responses.remove(url);
                self.names.remove(url);
                if let Some(header) = paused.response().as_ref().and_then(|response| response.headers.get(HEADER)) {
                    self.responses.insert(url.clone(), (paused.network_id.clone(), header.into_owned()));
                }
            }
            _ => {}
        }
    }

    /// Takes the headers of a document's response from an archive, of which no event tells.
    pub fn on_replayed(&mut self, url: &str, headers: &Headers) {
        if let Some(header) = headers.bytes(HEADER) {
            self.responses.insert(url.to_owned(), (None, percent_encode(header, CONTROLS).to_string()));
        }
    }

    /// Returns the name of the download that has just begun. `suggested` is the browser's own name for it.
    pub fn name_download(&mut self, url: &str, suggested: &str) -> String {
        let url = url.split('#').next().unwrap_or(url);
        let escaped = match self.responses.get(url) {
            Some((id, header)) => file_name(id.as_ref().and_then(|id| self.raw_headers.get(id)).unwrap_or(header)),
            None => None,
        };
        // The browser falls back on this name if it cannot decode the address.
        let in_address = || url.split('?').next()?.rsplit('/').next().filter(|_| suggested.starts_with("download"));
        let decoded = escaped.or_else(in_address).filter(|name| is_escaped(name)).map(percent_decode);
        let name = nfc(&decoded.unwrap_or_else(|| suggested.to_owned())).replace(['/', '\\'], "_");
        if url.starts_with("http") {
            self.names.insert(url.to_owned(), name.clone());
        }
        name
    }

    pub fn latest_from(&self, url: &str) -> Option<&String> {
        self.names.get(url)
    }
}

/// Returns the `filename` of a header as it is written. It returns `None` if the header also has `filename*`, which
/// names its own encoding and so needs no help.
fn file_name(header: &str) -> Option<&str> {
    static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\bfilename\s*=\s*(?:"([^"]*)|([^;]*))"#));
    let found = FILE_NAME.captures(header).filter(|_| !header.to_lowercase().contains("filename*"))?;
    Some(found.get(1).or(found.get(2))?.as_str().trim())
}

/// Returns whether the name has the escape of a byte that is not ASCII.
fn is_escaped(name: &str) -> bool {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)%[89a-f][0-9a-f]"));
    ESCAPE.is_match(name)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_KR, UTF_8, WINDOWS_1252};
    use serde_json::json;

    use super::*;
    use crate::text::fuzz;

    fn name_for(header: &[u8]) -> String {
        let header = WINDOWS_1252.decode_without_bom_handling(header).0;
        let mut names = DownloadNames::default();
        let headers = json!({"requestId": "1", "statusCode": 200, "headers": {"Content-Disposition": header}});
        names.on_event(&Event::decode("Network.responseReceivedExtraInfo", headers).unwrap());
        names.responses.insert("http://a/".to_owned(), (Some("1".to_owned()), header.into_owned()));
        names.name_download("http://a/", "own")
    }

    #[test]
    fn a_name_is_read_raw_or_escaped_in_either_encoding() {
        for name in ["공고문 최종(안).hwp", "똠방각하.txt", "증가율 10% 이상.xls"] {
            for bytes in [EUC_KR, UTF_8].map(|encoding| encoding.encode(name).0) {
                let escaped = percent_encode(&bytes, percent_encoding::NON_ALPHANUMERIC).to_string();
                for written in [&bytes, escaped.as_bytes()] {
                    assert_eq!(name_for(&[b"attachment; filename=\"", written, b"\"; size=1"].concat()), name);
                    assert_eq!(name_for(&[b"attachment;FileName=", written, b";"].concat()), name);
                }
            }
        }
        assert_eq!(name_for(b"attachment; filename=a.txt"), "own");
    }

    #[test]
    fn no_header_gives_an_empty_name_or_a_path() {
        for header in fuzz::damaged(&["attachment; filename=\"%B0%F8/고.hwp\"; a=b"], 2000) {
            let name = name_for(header.as_bytes());
            assert!(!name.is_empty() && !name.contains('/'), "{header}");
        }
    }
}
