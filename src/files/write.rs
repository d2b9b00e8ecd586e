//! Writes files safely: atomically, or so that only their owner can read them. It does not know what they hold.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o600;
/// The user's umask narrows this mode.
const SHARED: u32 = 0o666;

/// Returns options for writing a file. If the file is new, only its owner can read it.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(OWNER_ONLY);
    options
}

pub fn create_private(path: &Path) -> io::Result<File> {
    private().truncate(true).open(path)
}

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// Anyone whom the user's umask allows.
    Usual,
}

/// Writes a file atomically. A reader sees either the old file or the whole new one.
pub fn write_whole(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let mode = match readers {
        Readers::Owner => OWNER_ONLY,
        Readers::Usual => SHARED,
    };
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut temporary =
        tempfile::Builder::new().prefix(".draft-").permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    temporary.write_all(content)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}
