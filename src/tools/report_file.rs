//! Writes a report to a file. It replaces only a report that gilnun wrote there, and that no one has edited since.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::files::{self, FileAccess};
use crate::run::error::bad_input;
use crate::store::trace::require_no_run_file;
use crate::text::digest;

/// `cache` is the folder that keeps the hash of the last report at each path.
pub fn write(out: &Path, report: &[u8], cache: Option<&Path>) -> Result<()> {
    let cannot_write = || format!("cannot write {}; choose another --out", out.display());
    let is_device = out.metadata().is_ok_and(|target| !target.is_file());
    if is_device {
        return fs::write(out, report).with_context(cannot_write);
    }
    require_no_run_file(out).map_err(bad_input)?;
    let path = out.canonicalize().unwrap_or(out.to_owned());
    if path.symlink_metadata().is_ok() {
        let last_hash = hash_file(&path, cache).and_then(|file| fs::read_to_string(file).ok());
        let may_be_replaced = |old: Vec<u8>| old.is_empty() || old == report || Some(digest(&old)) == last_hash;
        if !fs::read(&path).is_ok_and(may_be_replaced) {
            return Err(bad_input(anyhow!(
                "{} is there already, and is not a report as gilnun left it; delete it, or choose another --out",
                out.display()
            )));
        }
    }
    files::write_atomically(&path, report, FileAccess::Umask).with_context(cannot_write)?;
    // If the hash cannot be kept, the next report is refused, with a remedy.
    if let Some(file) = hash_file(&path, cache) {
        _ = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, digest(report)));
    }
    Ok(())
}

fn hash_file(report: &Path, cache: Option<&Path>) -> Option<PathBuf> {
    let name = digest(report.canonicalize().ok()?.as_os_str().as_encoded_bytes());
    Some(cache?.join("reports").join(name))
}
