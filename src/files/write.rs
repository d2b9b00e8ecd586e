//! Writes files safely: atomically, or so that only their owner can read them. It does not know what they hold.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::draft::Draft;

const OWNER_ONLY: u32 = 0o600;
/// The user's umask narrows this mode.
const SHARED: u32 = 0o666;

/// Returns options for writing a file. If the file is new, only its owner can read it.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(OWNER_ONLY);
    options
}

pub fn create_private(path: &Path) -> io::Result<File> {
    private_options().truncate(true).open(path)
}

/// Who may read a new file.
#[derive(Debug, Clone, Copy)]
pub enum FileAccess {
    Owner,
    /// Anyone whom the user's umask allows.
    Umask,
}

impl FileAccess {
    pub fn mode(self) -> u32 {
        match self {
            Self::Owner => OWNER_ONLY,
            Self::Umask => SHARED,
        }
    }
}

/// Writes a file atomically. A reader sees either the old file or the whole new one.
pub fn write_atomically(path: &Path, content: &[u8], readers: FileAccess) -> io::Result<()> {
    let draft = Draft::file_beside(path, readers.mode())?;
    draft.file().write_all(content)?;
    draft.file().sync_all()?;
    draft.persist(path)
}

/// Creates the folder if needed, and writes a file in it atomically. Only the file's owner can read it.
pub fn write_in_folder(folder: &Path, name: &str, content: &[u8]) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)?;
    Ok(write_atomically(&folder.join(name), content, FileAccess::Owner)?)
}
