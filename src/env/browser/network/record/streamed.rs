//! Gets a body that is still arriving from its page's process. The browser's own copy can be read only once it is closed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::network::StreamResourceContentParams;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::env::browser::cdp::CdpSession;

/// This is counted from when the request has ended. The page may be frozen.
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct StreamedCopy {
    /// What had come when the process was asked.
    earlier: BoxFuture<'static, Option<Vec<u8>>>,
    later: Vec<u8>,
}

impl StreamedCopy {
    /// Asks for the body so far. From then on, each event about a chunk has the chunk's data.
    pub fn start(session: &CdpSession, id: &str) -> Self {
        let reply = session.with_timeout(TIMEOUT).call(StreamResourceContentParams::new(id.to_owned()));
        let earlier = reply.map(|reply| BASE64_STANDARD.decode(AsRef::<str>::as_ref(&reply.ok()?.buffered_data)).ok());
        Self { earlier: earlier.boxed(), later: Vec::new() }
    }

    pub fn add(&mut self, base64: &str) {
        _ = BASE64_STANDARD.decode_vec(base64, &mut self.later);
    }

    pub async fn into_bytes(self) -> Option<Vec<u8>> {
        Some([self.earlier.await?, self.later].concat())
    }
}
