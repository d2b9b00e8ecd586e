//! A browser's temporary profile, and the clearing of those that killed runs left.

use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const PREFIX: &str = "gilnun-profile-";

/// An address for another program would start that program, or raise a question over the page that takes all further
/// input. `scripts/apps.js` drops most such links, and this catches those in new frames and windows.
const PREFERENCES: &str = r#"{"policy": {
    "url_blocklist": ["*"],
    "url_allowlist": ["http://*", "https://*", "about://*", "blob://*", "data://*", "javascript://*", "chrome://*", "chrome-extension://*", "chrome-untrusted://*"]
}}"#;

/// The lock is on the folder itself, and not on a file in it: a killed run's browser takes a while to end, and may make
/// its folder again after that was cleared. For the same reason, others are cleared both before and after this one.
pub struct Profile {
    pub folder: PathBuf,
    _lock: File,
}

impl Profile {
    pub fn create(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?.keep();
        let lock = File::open(&folder)?;
        // Where locks fail, they also fail for whoever would clear it.
        _ = lock.try_lock();
        let profile = Self { folder, _lock: lock };
        fs::create_dir(profile.folder.join("Default"))?;
        fs::write(profile.folder.join("Default/Preferences"), PREFERENCES)?;
        Ok(profile)
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        remove(&self.folder);
        self.folder.parent().into_iter().for_each(clear_abandoned);
    }
}

fn clear_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter(is_abandoned).for_each(|entry| remove(&entry.path()));
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let user = rustix::process::geteuid().as_raw();
    entry.file_name().to_string_lossy().starts_with(PREFIX)
        && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
        // An empty one may be new, and about to be locked.
        && fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some())
        && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
}

fn remove(folder: &Path) {
    // Chromium keeps a socket in a folder of its own, which it removes only when it ends in good order.
    if let Some(sockets) = fs::read_link(folder.join("SingletonSocket")).ok().as_deref().and_then(Path::parent) {
        ["SingletonSocket", "SingletonCookie"].iter().for_each(|name| _ = fs::remove_file(sockets.join(name)));
        _ = fs::remove_dir(sockets);
    }
    // A helper that is dying may still write a last file.
    for _ in 0..10 {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_dying_browser_writes_is_cleared_and_nothing_that_is_in_use() {
        let parent = tempfile::tempdir().unwrap();
        let [left, other] = ["gilnun-profile-left", "notes"].map(|name| parent.path().join(name));
        let fill = |folder: &Path| fs::create_dir_all(folder.join("Default")).unwrap();
        let in_use = Profile::create(parent.path()).unwrap();
        [&left, &other].into_iter().for_each(|folder| fill(folder));

        let next = Profile::create(parent.path()).unwrap();
        let own = next.folder.clone();
        assert!(!left.exists());
        fill(&left);
        drop(next);
        assert_eq!([&left, &own, &other, &in_use.folder].map(|folder| folder.exists()), [false, false, true, true]);
    }
}
