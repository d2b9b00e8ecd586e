//! Makes a browser's temporary profile, and removes the profiles that killed runs left behind.

use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const PREFIX: &str = "gilnun-profile-";

/// An address for another program would start that program, or raise a question over the page that takes all further
/// input. `external_links.js` drops most such links, and this policy catches those in new frames and windows.
///
/// Prediction is off, because a page that the browser has fetched in advance is neither intercepted nor recorded.
const PREFERENCES: &str = r#"{"net": {"network_prediction_options": 2}, "policy": {
    "url_blocklist": ["*"],
    "url_allowlist": ["http://*", "https://*", "about://*", "blob://*", "data://*", "javascript://*",
        "chrome://*", "chrome-extension://*", "chrome-untrusted://*"]
}}"#;

/// A profile folder, which is locked while it is in use and removed when this is dropped.
///
/// The lock is on the folder itself, and not on a file in it: a killed run's browser takes a while to end, and may make
/// its folder again after that was removed. For the same reason, abandoned profiles are looked for both when this one
/// is made and when it is dropped.
pub struct Profile {
    pub folder: PathBuf,
    _lock: File,
}

impl Profile {
    pub fn create(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?.keep();
        let lock = File::open(&folder)?;
        // On a file system without locks, another run cannot lock the folder either, and so does not remove it.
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
        if let Some(parent) = self.folder.parent() {
            remove_abandoned(parent);
        }
    }
}

fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten().filter(is_abandoned) {
        remove(&entry.path());
    }
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let user = rustix::process::geteuid().as_raw();
    entry.file_name().to_string_lossy().starts_with(PREFIX)
        && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
        // An empty folder may be new, and about to be locked.
        && fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some())
        && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
}

fn remove(folder: &Path) {
    // Chromium keeps a socket in a folder of its own, which it removes only when it exits normally.
    if let Some(sockets) = fs::read_link(folder.join("SingletonSocket")).ok().as_deref().and_then(Path::parent) {
        for name in ["SingletonSocket", "SingletonCookie"] {
            _ = fs::remove_file(sockets.join(name));
        }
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
    fn abandoned_profiles_are_removed_and_those_in_use_are_kept() {
        let parent = tempfile::tempdir().unwrap();
        let abandoned = parent.path().join("gilnun-profile-left");
        let other = parent.path().join("notes");
        let fill = |folder: &Path| fs::create_dir_all(folder.join("Default")).unwrap();
        let in_use = Profile::create(parent.path()).unwrap();
        fill(&abandoned);
        fill(&other);

        let next = Profile::create(parent.path()).unwrap();
        let own = next.folder.clone();
        assert!(!abandoned.exists());
        fill(&abandoned);
        drop(next);
        assert_eq!(
            [&abandoned, &own, &other, &in_use.folder].map(|folder| folder.exists()),
            [false, false, true, true]
        );
    }
}
