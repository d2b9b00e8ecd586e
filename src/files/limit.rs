//! The size limits on everything that is read from outside. Each is far above real use, and `docs/reference/limits.md`
//! lists them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest file of tasks, labels or settings, and the largest imported result or screenshot. A Parquet file counts
/// at its unpacked size.
pub const MAX_FILE_BYTES: u64 = 32 << 20;
/// The most records in a file of tasks or labels.
pub const MAX_RECORDS: usize = 100_000;
/// The most values in such a file, counted by their separators. A value takes far more memory than its text.
pub const MAX_VALUES: usize = 2_000_000;
/// The largest reply from a model or a search provider.
pub const MAX_REPLY_BYTES: u64 = 16 << 20;
/// The largest download, and the largest unpacked archive.
pub const MAX_ARCHIVE_BYTES: u64 = 64 << 30;
/// The most actions in one reply.
pub const MAX_ACTIONS: usize = 100;

/// Returns how many bytes an archive of this size may unpack to. Pictures hardly compress, so a real archive unpacks to
/// little more than its own size.
pub fn max_unpacked_bytes(packed: u64) -> u64 {
    packed.saturating_mul(100).clamp(256 << 20, MAX_ARCHIVE_BYTES)
}

/// Reads a file, and fails if it is over the size limit.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("{}; check that it is the right file", over_limit_message(MAX_FILE_BYTES));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// Reads a response's body. Returns `None` if it is longer than `max_bytes`.
pub async fn read_body(mut response: reqwest::Response, max_bytes: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > max_bytes {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// Returns the message for something that is over a limit of this many bytes.
pub fn over_limit_message(bytes: u64) -> String {
    format!("it is over the limit of {} MB", bytes >> 20)
}
