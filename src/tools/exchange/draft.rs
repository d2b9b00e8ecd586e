//! An export or an import while it is made: in a hidden folder, from which it takes its name only when it is whole.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{TempDir, TempPath};
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub struct Draft<'a> {
    out: &'a Path,
    pub folder: PathBuf,
    pub scratch: TempDir,
}

impl<'a> Draft<'a> {
    pub fn beside(out: &'a Path) -> Result<Self> {
        let is_free =
            out.symlink_metadata().is_err() || fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} is there already, and gilnun does not replace it; choose a new --out", out.display());
        crate::store::trace::require_no_run_file(out)?;
        let make = || -> Result<Self> {
            let parent = std::path::absolute(out)?.parent().context("it has no parent")?.to_owned();
            fs::create_dir_all(&parent)?;
            let scratch = tempfile::Builder::new().prefix(".gilnun-").tempdir_in(parent)?;
            let folder = scratch.path().join("draft");
            fs::create_dir(&folder)?;
            Ok(Self { out, folder, scratch })
        };
        make().with_context(|| format!("cannot write to {}; choose another --out", out.display()))
    }

    /// Renaming a folder replaces nothing but an empty one.
    pub fn keep_folder(self) -> Result<()> {
        fs::rename(&self.folder, self.out).with_context(|| format!("cannot write to {}", self.out.display()))
    }

    /// Keeps one file in place of the folder. A file that has taken its name meanwhile stays.
    pub fn keep_file(self, file: PathBuf) -> Result<()> {
        let keep = || {
            fs::File::open(&file)?.sync_all()?;
            anyhow::Ok(TempPath::try_from_path(&file)?.persist_noclobber(self.out)?)
        };
        keep().with_context(|| format!("cannot write to {}", self.out.display()))
    }

    /// Screenshots are compressed already.
    pub fn keep_as_zip(self) -> Result<()> {
        let path = self.scratch.path().join("draft.zip");
        let mut archive = ZipWriter::new(fs::File::create(&path)?);
        for entry in WalkDir::new(&self.folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
                archive.start_file(entry.path().strip_prefix(&self.folder)?.to_string_lossy(), options)?;
                archive.write_all(&fs::read(entry.path())?)?;
            }
        }
        archive.finish()?;
        self.keep_file(path)
    }
}
