//! Temporary files and folders that do not outlive their command. It does not know what they hold.
//!
//! A draft is removed in one of three ways:
//!
//! 1. It is dropped.
//! 2. The process is interrupted, and calls [`remove_own`] before it ends.
//! 3. The process is killed, which frees the draft's lock. The next draft in that folder then removes it.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

const PREFIX: &str = ".gilnun-draft-";
const RANDOM_CHARS: usize = 12;
const MAX_CLEARED_FOLDERS: usize = 1024;
const MAX_REMOVAL_ROUNDS: usize = 100;
const PAUSE_AFTER_REMOVAL: Duration = Duration::from_millis(30);

static OWN_DRAFTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// [`remove_own`] takes this for writing, and everything that it must not cut short takes it for reading.
static REMOVAL: RwLock<()> = RwLock::new(());

/// A hidden file or folder, which is locked while it is in use.
#[derive(Debug)]
pub struct Draft {
    path: PathBuf,
    handle: File,
}

impl Draft {
    /// Makes an empty folder in `parent`.
    pub fn folder_in(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        Self::create(|| {
            let path = builder().tempdir_in(parent)?.keep();
            match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                opened => Ok(Some((opened?, path))),
            }
        })
    }

    /// Makes an empty file with these permissions, in the folder of the file that it will become.
    pub fn file_beside(destination: &Path, mode: u32) -> io::Result<Self> {
        let parent = std::path::absolute(destination)?.with_file_name("");
        remove_abandoned_once(&parent);
        Self::create(|| Ok(Some(builder().permissions(Permissions::from_mode(mode)).tempfile_in(&parent)?.keep()?)))
    }

    /// Another command may remove a new draft before it is locked. Then a new one is made.
    fn create(make: impl Fn() -> io::Result<Option<(File, PathBuf)>>) -> io::Result<Self> {
        uninterrupted(|| {
            loop {
                let Some((handle, path)) = make()? else { continue };
                // On a file system without locks, no other command can lock the draft either, so none removes it.
                let is_taken = matches!(handle.try_lock(), Err(TryLockError::WouldBlock));
                if !is_taken && path.try_exists()? {
                    OWN_DRAFTS.lock().insert(path.clone());
                    return Ok(Self { path, handle });
                }
            }
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The open file, for a draft that is one.
    pub fn file(&self) -> &File {
        &self.handle
    }

    /// Gives the draft its final name. It replaces a file, or an empty folder.
    pub fn persist(self, destination: &Path) -> io::Result<()> {
        uninterrupted(|| fs::rename(&self.path, destination))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        uninterrupted(|| {
            remove(&self.path);
            OWN_DRAFTS.lock().remove(&self.path);
        });
    }
}

fn builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_CHARS);
    builder
}

/// Does short work that an interruption waits for. Whatever leaves a draft must leave it in such work, or else it
/// could be half removed. The work must not make, persist or drop a [`Draft`], which would wait for the work itself.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _no_removal = REMOVAL.read();
    work()
}

/// Removes all of this process's drafts, and then calls `end`. Meanwhile no thread can make or persist a draft.
pub fn remove_own(end: impl FnOnce()) {
    let _removal = REMOVAL.write();
    let drafts = OWN_DRAFTS.lock().clone();
    // Another thread may make a folder again, until it notices that its files are gone.
    for _ in 0..MAX_REMOVAL_ROUNDS {
        if drafts.iter().all(|draft| !draft.exists()) {
            break;
        }
        for draft in &drafts {
            remove(draft);
        }
        std::thread::sleep(PAUSE_AFTER_REMOVAL);
    }
    end();
}

/// Removes the drafts that killed commands left in this folder.
pub fn remove_abandoned(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for path in entries.flatten().filter(is_users_draft).map(|entry| entry.path()) {
        // Some network file systems let a process take a lock that it already holds.
        if !OWN_DRAFTS.lock().contains(&path)
            && let Ok(handle) = File::open(&path)
            && handle.try_lock().is_ok()
        {
            remove(&path);
        }
    }
}

/// A folder of the cache may get many thousands of files, so it is not listed again for each of them.
fn remove_abandoned_once(folder: &Path) {
    static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut cleared = CLEARED.lock();
    if cleared.len() >= MAX_CLEARED_FOLDERS {
        cleared.clear();
    }
    if cleared.insert(folder.to_owned()) {
        remove_abandoned(folder);
    }
}

/// Returns whether the entry has exactly a draft's name, is no link, and belongs to this user.
fn is_users_draft(entry: &DirEntry) -> bool {
    let is_random = |rest: &str| rest.len() == RANDOM_CHARS && rest.chars().all(|c| c.is_ascii_alphanumeric());
    let user = rustix::process::geteuid().as_raw();
    entry.file_name().to_string_lossy().strip_prefix(PREFIX).is_some_and(is_random)
        && entry.metadata().is_ok_and(|found| (found.is_dir() || found.is_file()) && found.uid() == user)
}

fn remove(path: &Path) {
    _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_drafts_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let names = [".gilnun-draft-abandoned123", ".gilnun-draft-lockedByPeer", ".gilnun-draft-notes", "notes"];
        let paths = names.map(|name| parent.path().join(name));
        for path in &paths {
            fs::create_dir_all(path.join("inside")).unwrap();
        }
        let peer = File::open(&paths[1]).unwrap();
        peer.lock().unwrap();

        let first = Draft::file_beside(&parent.path().join("file"), 0o600).unwrap();
        let second = Draft::folder_in(parent.path()).unwrap();
        assert_eq!(paths.map(|path| path.exists()), [false, true, true, true]);
        assert!(first.path().is_file() && second.path().is_dir());
        drop((first, second));
        assert_eq!(fs::read_dir(&parent).unwrap().count(), 3);
    }
}
