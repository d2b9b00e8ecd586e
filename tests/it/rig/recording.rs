//! Records a costly run once, and gives a copy to each test that needs it.
//!
//! Under nextest each test is a process, so the recording is kept on disk, behind a lock.

use std::fs::File;
use std::path::Path;

use super::{Rig, files_under};

impl Rig {
    /// Fills the scratch folder with the files that `record` leaves in one. Only the first test that asks for `name`
    /// calls `record`. The servers that it used are gone in the other tests, and the files may name its scratch folder.
    pub fn with_recording(self, name: &str, record: impl FnOnce(Self) -> Self) -> Self {
        let recordings = Path::new(env!("CARGO_TARGET_TMPDIR")).join("recordings");
        std::fs::create_dir_all(&recordings).unwrap();
        let lock = File::create(recordings.join(format!("{name}.lock"))).unwrap();
        lock.lock().unwrap();

        let folder = recordings.join(name);
        let key_file = recordings.join(format!("{name}.key"));
        if std::fs::read_to_string(&key_file).ok() != Some(cache_key()) {
            _ = std::fs::remove_file(&key_file);
            _ = std::fs::remove_dir_all(&folder);
            let recorder = record(Self::new(self.browser));
            copy_files(recorder.folder.path(), &folder);
            std::fs::write(&key_file, cache_key()).unwrap();
        }
        copy_files(&folder, self.folder.path());
        self
    }
}

/// A recording serves one build of gilnun and of the tests. It also serves only one run of nextest, so that a fault
/// which appears now and then cannot hide behind an old recording.
fn cache_key() -> String {
    let modified = |program: &Path| program.metadata().unwrap().modified().unwrap();
    let gilnun = modified(Path::new(env!("CARGO_BIN_EXE_gilnun")));
    let tests = modified(&std::env::current_exe().unwrap());
    let variables = ["NEXTEST_RUN_ID", "CHROME"].map(std::env::var_os);
    format!("{gilnun:?} {tests:?} {variables:?}")
}

fn copy_files(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
}
