//! Makes a download keep its name if it was recorded from a paused response. The Fetch domain drops the bytes of a
//! header that are not UTF-8, so a name in EUC-KR cannot be recorded from it as it was sent.

use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::env::browser::state::SharedState;
use crate::store::archive::Headers;

const HEADER: &str = "content-disposition";
/// The browser reports a download a moment after its response.
const DOWNLOAD_DELAY: Duration = Duration::from_secs(2);

/// Writes the name that the agent was told into the headers, in UTF-8, unless they have it already.
pub async fn keep_download_name(state: &SharedState, url: &str, headers: &mut Headers) {
    let Some(header) = headers.get(HEADER) else { return };
    if header.to_lowercase().contains("attachment") {
        let deadline = Instant::now() + DOWNLOAD_DELAY;
        state.wait_until(deadline, |state| state.download_names.latest_from(url).is_some()).await;
    }
    let Some(name) = state.lock().download_names.latest_from(url).cloned() else { return };
    if !percent_decode_str(&header).decode_utf8_lossy().contains(&name) {
        let escaped = utf8_percent_encode(&name, NON_ALPHANUMERIC);
        headers.set("Content-Disposition", format!("attachment; filename*=UTF-8''{escaped}"));
    }
}
