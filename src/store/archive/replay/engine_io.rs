//! Knows Engine.IO, which carries Socket.IO. It polls for messages until its WebSocket is ready, so the number of its
//! polls differs each time.

use std::time::Duration;

use crate::store::archive::HttpRequest;

/// A poll that has nothing to deliver is answered after this time. The client waits for that before it leaves polling.
pub const EMPTY_POLL_TIME: Duration = Duration::from_millis(200);

/// Returns whether a field of the request holds the time, which Engine.IO writes in a code of its own.
pub fn is_time_field(request: &HttpRequest, name: &str) -> bool {
    name == "t" && field(request, "EIO").is_some()
}

/// If the request is a poll, returns the body that delivers nothing. A message must not be delivered twice.
pub fn empty_poll(request: &HttpRequest) -> Option<&'static [u8]> {
    let is_poll = request.method == "GET" && field(request, "transport")? == "polling";
    // The request that opens a session has no `sid` yet.
    field(request, "sid").filter(|_| is_poll)?;
    Some(if field(request, "EIO")? == "3" { b"1:6" } else { b"6" })
}

fn field<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    let (_, query) = request.url.split_once('?')?;
    query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
