//! Writes HAR 1.2, with the fields that Chromium adds for errors and WebSockets.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{CONTROLS, percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::{open_archive, recorded_episodes};
use crate::store::archive::{Ending, Headers, HttpExchange, HttpRequest, HttpResponse, PartKind};
use crate::store::trace::{Episode, Run};
use crate::text::decode_form_field;
use crate::tools::exchange::notes;

/// WebArena-Verified looks for this file in each task's folder.
const FILE_NAME: &str = "network.har";

/// Writes `NAME/network.har` for each episode.
pub fn write_each(run: &Run, only: &[String], out: &Path) -> Result<Vec<String>> {
    let episodes = recorded_episodes(run, only)?;
    for episode in &episodes {
        let folder = out.join(episode.id().name());
        fs::create_dir_all(&folder)?;
        write_log(run, std::slice::from_ref(episode), &folder.join(FILE_NAME))?;
    }
    Ok(vec![notes::episodes_written(episodes.len(), run)])
}

/// Writes one file in the folder, in which each episode is a page. Returns its path, and notes for the user.
pub fn write_one(run: &Run, only: &[String], folder: &Path) -> Result<(PathBuf, Vec<String>)> {
    let episodes = recorded_episodes(run, only)?;
    let path = folder.join(FILE_NAME);
    write_log(run, &episodes, &path)?;
    Ok((path, vec![notes::episodes_written(episodes.len(), run)]))
}

/// The entries are written one by one, since all the bodies together may not fit in memory.
fn write_log(run: &Run, episodes: &[Episode], path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        let creator = json!({"name": "gilnun", "version": env!("CARGO_PKG_VERSION")});
        let pages = json!(Vec::from_iter(episodes.iter().map(page)));
        write!(file, r#"{{"log": {{"version": "1.2", "creator": {creator}, "pages": {pages}, "entries": ["#)?;
        let mut separator = "";
        for episode in episodes {
            for exchange in open_archive(run, episode)?.exchanges() {
                write!(file, "{separator}\n{}", entry(&exchange?, episode))?;
                separator = ",";
            }
        }
        writeln!(file, "\n]}}}}")?;
        Ok(file.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn page(episode: &Episode) -> Value {
    json!({
        "id": episode.id().name(),
        "title": episode.task.brief.instruction,
        "startedDateTime": format!("{:.3}", episode.page_time()),
        "pageTimings": {},
    })
}

fn entry(HttpExchange { timing, request, response }: &HttpExchange, episode: &Episode) -> Value {
    let waited_ms = timing.waited.as_millis() as u64;
    let mut entry = json!({
        "pageref": episode.id().name(),
        "startedDateTime": format!("{:.3}", timing.date),
        "time": waited_ms,
        "request": request_json(request),
        "response": response_json(request, response.as_ref().unwrap_or(&HttpResponse::default())),
        "cache": {},
        "timings": {"send": 0, "wait": waited_ms, "receive": 0},
    });
    match response {
        Err(gap) => entry["response"]["_error"] = json!(gap),
        Ok(socket) if request.is_websocket() => {
            let began_ms = timing.date.as_millisecond() as f64 - timing.sent_ms as f64;
            entry["_resourceType"] = json!("websocket");
            entry["_webSocketMessages"] = socket_messages(socket, began_ms);
        }
        Ok(response) if response.ending() != Ending::Whole => entry["response"]["_error"] = json!(response.ending()),
        Ok(_) => {}
    }
    entry
}

fn request_json(request: &HttpRequest) -> Value {
    let url = Url::parse(&request.url).ok();
    let query = url.as_ref().and_then(Url::query).unwrap_or_default();
    let fields = query.split('&').filter(|field| !field.is_empty()).map(|field| {
        let (name, value) = field.split_once('=').unwrap_or((field, ""));
        json!({"name": decode_form_field(name), "value": decode_form_field(value)})
    });
    let mut json = json!({
        "method": request.method,
        "url": request.url,
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": headers_json(&request.headers),
        "queryString": Vec::from_iter(fields),
        "headersSize": -1,
        "bodySize": request.body.len(),
    });
    if !request.body.is_empty() {
        json["postData"] = content(&request.headers, &request.body);
    }
    json
}

fn response_json(request: &HttpRequest, response: &HttpResponse) -> Value {
    let HttpResponse { status, reason, headers, .. } = response;
    let body = if request.is_websocket() { &[][..] } else { &response.body };
    let location = headers.bytes("location").filter(|_| (300..400).contains(status));
    let redirect = location.and_then(|location| Url::parse(&request.url).ok()?.join(&header_text(location)).ok());
    let cookies =
        headers.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie")).filter_map(|(_, cookie)| {
            let cookie = header_text(cookie);
            let (name, value) = cookie.split(';').next()?.split_once('=')?;
            Some(json!({"name": name.trim(), "value": value.trim()}))
        });
    let mut content = content(headers, body);
    content["size"] = json!(body.len());
    json!({
        "status": status,
        "statusText": reason,
        "httpVersion": "HTTP/1.1",
        "cookies": Vec::from_iter(cookies),
        "headers": headers_json(headers),
        "content": content,
        "redirectURL": redirect.map(String::from).unwrap_or_default(),
        "headersSize": -1,
        "bodySize": body.len(),
    })
}

/// A body that is not UTF-8, such as a picture or a page in EUC-KR, is written in Base64.
fn content(headers: &Headers, body: &[u8]) -> Value {
    let media_type = headers.get("content-type").unwrap_or_default();
    match str::from_utf8(body) {
        Ok(text) => json!({"mimeType": media_type, "text": text}),
        Err(_) => json!({"mimeType": media_type, "text": BASE64_STANDARD.encode(body), "encoding": "base64"}),
    }
}

fn headers_json(headers: &Headers) -> Value {
    headers.0.iter().map(|(name, value)| json!({"name": name, "value": header_text(value)})).collect()
}

/// JSON cannot hold bytes that are not UTF-8, so those are escaped as in an address.
fn header_text(value: &[u8]) -> String {
    str::from_utf8(value).map_or_else(|_| percent_encode(value, CONTROLS).to_string(), str::to_owned)
}

/// `began_ms` is the Unix time at which the episode began.
fn socket_messages(socket: &HttpResponse, began_ms: f64) -> Value {
    let messages = socket.parts().map(|(part, bytes)| {
        let is_binary = matches!(part.kind, PartKind::SentBinary | PartKind::ReceivedBinary);
        json!({
            "type": if part.kind.is_sent() { "send" } else { "receive" },
            "time": (began_ms + part.at_ms as f64) / 1000.0,
            "opcode": if is_binary { 2 } else { 1 },
            "data": if is_binary { BASE64_STANDARD.encode(bytes) } else { String::from_utf8_lossy(bytes).into_owned() },
        })
    });
    messages.collect()
}
