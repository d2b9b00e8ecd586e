//! Keeps a file for each call that has been sent and not answered, so that a killed command's calls are still counted.
//! Each file has one line of the ledger. This module does not know what a line says.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use uuid::Uuid;

use super::layout::{self, OPEN_CALLS};

pub struct OpenCalls {
    folder: PathBuf,
}

impl OpenCalls {
    pub fn in_run(run_folder: &Path) -> Self {
        Self { folder: run_folder.join(OPEN_CALLS) }
    }

    pub fn add(&self, call_id: Uuid, line: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        fs::write(self.path(call_id), line).inspect_err(|_| _ = self.remove(call_id))
    }

    /// Writes over the call's line. That needs no new space, so it works on a full disk.
    pub fn replace(&self, call_id: Uuid, line: &[u8]) -> io::Result<()> {
        let mut file = fs::File::options().write(true).open(self.path(call_id))?;
        file.write_all(line)?;
        file.set_len(line.len() as u64)
    }

    pub fn remove(&self, call_id: Uuid) -> io::Result<()> {
        fs::remove_file(self.path(call_id))
    }

    /// Returns the lines of all the open calls. A call that is answered meanwhile is left out.
    pub fn lines(&self) -> io::Result<Vec<u8>> {
        let mut paths: Vec<_> = layout::children(self.folder.clone()).filter(|path| !layout::is_hidden(path)).collect();
        paths.sort();
        let mut lines = Vec::new();
        for path in paths {
            match layout::read_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                read => lines.extend(read?),
            }
        }
        Ok(lines)
    }

    fn path(&self, call_id: Uuid) -> PathBuf {
        self.folder.join(format!("{}.json", call_id.simple()))
    }
}
