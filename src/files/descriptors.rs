//! Tells whether this process has run out of file descriptors. It does not know what uses them.

use std::fs::File;
use std::io;

use rustix::io::Errno;

pub const REMEDY: &str = "lower --jobs, or raise `ulimit -n`";

pub fn is_exhaustion(error: &io::Error) -> bool {
    match Errno::from_io_error(error) {
        Some(errno) => errno == Errno::MFILE || errno == Errno::NFILE,
        // `tempfile` keeps only an error's kind. Few other errors have this one.
        None => error.kind() == Errno::MFILE.kind(),
    }
}

/// Fails unless this many more files can be opened.
pub fn require_spare(count: usize) -> io::Result<()> {
    let opened: io::Result<Vec<_>> = (0..count).map(|_| File::open("/dev/null")).collect();
    opened.map(drop)
}
