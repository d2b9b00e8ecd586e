//! Writing files safely: for their owner alone, whole or not at all, and one process at a time.

pub mod canvas;
pub mod image;
pub mod limit;
pub mod spreadsheet;
pub mod unpack;
pub mod video;

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

const OWNER_ONLY: u32 = 0o600;
/// The user's umask narrows it.
const SHARED: u32 = 0o666;

/// Options for writing, with which a new file can be read by its owner alone.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(OWNER_ONLY);
    options
}

pub fn create_private(path: &Path) -> io::Result<File> {
    private().truncate(true).open(path)
}

/// A small file of the user's, however an editor saved it.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(crate::text::decode(&limit::read(path)?))
}

#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// Whoever the umask allows.
    Usual,
}

/// Writes by rename, so that a reader sees the whole file or the one before it.
pub fn write_whole(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let mode = match readers {
        Readers::Owner => OWNER_ONLY,
        Readers::Usual => SHARED,
    };
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut draft =
        tempfile::Builder::new().prefix(".draft-").permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// Keeps other processes out until it is dropped. A file system without locks, as on some clusters, keeps no one out.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Nothing if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        std::path::absolute(path)?.parent().map(fs::create_dir_all).transpose()?;
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(Self { _file: file }))
    }

    /// Waits for it. If that is needed, `on_wait` is called first.
    pub async fn take(path: &Path, on_wait: impl FnOnce()) -> io::Result<Self> {
        let mut on_wait = Some(on_wait);
        loop {
            if let Some(lock) = Self::try_take(path)? {
                return Ok(lock);
            } else if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
