//! The most that is read of anything from outside. Each is far above real use, and `docs/unattended.md` states them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Of a file of tasks, labels or settings, or an imported result or screenshot. Parquet counts as it is unpacked.
pub const FILE_BYTES: u64 = 32 << 20;
/// In such a file.
pub const RECORDS: usize = 100_000;
/// In such a file, counted by the marks that could part them. A value takes far more memory than its text.
pub const VALUES: usize = 2_000_000;
/// Of a model's or a search provider's.
pub const REPLY_BYTES: u64 = 16 << 20;
/// Of a download, or of an archive once it is unpacked.
pub const ARCHIVE_BYTES: u64 = 64 << 30;
/// In one reply.
pub const ACTIONS: usize = 100;

/// Of an archive of this size. Pictures hardly shrink, so a real one unpacks to little more than its own.
pub fn unpacked(packed: u64) -> u64 {
    packed.saturating_mul(100).clamp(256 << 20, ARCHIVE_BYTES)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES + 1).read_to_end(&mut bytes)?;
    let too_large = || {
        io::Error::new(io::ErrorKind::FileTooLarge, format!("{}; check that it is the right file", over(FILE_BYTES)))
    };
    if bytes.len() as u64 > FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// Nothing if it goes on beyond `most` bytes.
pub async fn body(mut response: reqwest::Response, most: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > most {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

pub fn over(bytes: u64) -> String {
    format!("it is over the limit of {} MB", bytes >> 20)
}
