//! Opens the WebSocket to the browser, and works around three faults of chromiumoxide's `Connection`: it delays small
//! writes, loses an event's session, and rejects a message that holds half a surrogate pair.

use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::LazyLock;
use std::time::Duration;

use chromiumoxide::types::{EventMessage, Message, MethodId};
use chromiumoxide::{Connection, Method};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::text::pattern;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// An event that is not decoded yet, with the id of its session.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawEvent {
    pub method: String,
    pub session_id: Option<String>,
    #[serde(default)]
    pub params: Value,
}

impl Method for RawEvent {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for RawEvent {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }
}

pub async fn connect(endpoint: &Url) -> anyhow::Result<Connection<RawEvent>> {
    let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(endpoint)).await??;
    if let Some(port) = endpoint.port() {
        set_tcp_nodelay(port);
    }
    Ok(connection)
}

/// Parses a message after replacing its lone surrogates.
///
/// A page can put half a surrogate pair into any string, and serde then rejects the whole message.
pub fn parse_lossy(text: &str) -> Option<Message<RawEvent>> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)"));
    let repaired = ESCAPE.replace_all(text, |escape: &Captures| {
        let is_lone_surrogate = escape.get(1).is_some();
        if is_lone_surrogate { r"\ufffd".to_owned() } else { escape[0].to_owned() }
    });
    serde_json::from_str(&repaired).ok()
}

/// Without TCP_NODELAY, a command that follows an unanswered one waits 40 ms.
///
/// `Connection` hides its socket, so this finds it among the process's descriptors by the port that it leads to.
#[allow(unsafe_code)]
fn set_tcp_nodelay(port: u16) {
    let Ok(entries) = std::fs::read_dir("/dev/fd") else { return };
    let descriptors = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for descriptor in descriptors {
        // SAFETY: the descriptor is only asked for its peer, which fails harmlessly if it was closed or is no socket.
        // An option is set only on the one that leads to the port, which the caller keeps open.
        let socket = unsafe { BorrowedFd::borrow_raw(descriptor) };
        let Ok(Some(peer)) = rustix::net::getpeername(socket) else { continue };
        if SocketAddr::try_from(peer).is_ok_and(|peer| peer.port() == port) {
            _ = rustix::net::sockopt::set_tcp_nodelay(socket, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_is_replaced_and_a_whole_one_is_kept() {
        let text = r#"{"id":1,"result":"\ud83d\ud83d\ude00 \\ud83d \ude00"}"#;
        let Some(Message::Response(response)) = parse_lossy(text) else { panic!("the message was not repaired") };
        assert_eq!(response.result.unwrap(), "\u{fffd}😀 \\ud83d \u{fffd}");
    }
}
