//! An export or an import is written to a hidden temporary folder, and moved to the output path only when it is
//! complete. This module manages that folder, and does not know what is in it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::files::draft::{self, Draft};
use crate::store::trace::require_no_run_file;

/// Output that is still being written. Dropping it removes everything that was not persisted.
pub struct OutputDraft<'a> {
    out: &'a Path,
    /// The folder to write the output in. It is inside `temporary`, so that it gets the usual permissions.
    pub folder: PathBuf,
    temporary: Draft,
}

impl<'a> OutputDraft<'a> {
    /// Makes a draft in the same folder as `out`, so that a rename can move it there. `out` must not exist, unless it
    /// is an empty folder.
    pub fn beside(out: &'a Path) -> Result<Self> {
        // A command may have been killed just after its output appeared.
        draft::remove_abandoned(&std::path::absolute(out)?.with_file_name(""));
        let is_absent = out.symlink_metadata().is_err();
        let is_empty_folder = fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            is_absent || is_empty_folder,
            "{} is there already, and gilnun does not replace it; choose a new --out",
            out.display()
        );
        require_no_run_file(out)?;
        Self::create(out).with_context(|| format!("cannot write to {}; choose another --out", out.display()))
    }

    fn create(out: &'a Path) -> Result<Self> {
        let parent = std::path::absolute(out)?.parent().context("it has no parent")?.to_owned();
        fs::create_dir_all(&parent)?;
        let temporary = Draft::folder_in(&parent)?;
        let folder = temporary.path().join("draft");
        fs::create_dir(&folder)?;
        Ok(Self { out, folder, temporary })
    }

    /// Returns a path for working files. It is removed with the draft, and is not part of the output.
    pub fn scratch_path(&self, name: &str) -> PathBuf {
        self.temporary.path().join(name)
    }

    /// Makes the folder the output. Nothing can be lost, because a rename replaces only an empty folder.
    pub fn persist_folder(self) -> Result<()> {
        draft::uninterrupted(|| fs::rename(&self.folder, self.out)).with_context(|| self.cannot_write())
    }

    /// Makes one file of the draft the output. If another file has appeared at that path meanwhile, it is not replaced.
    pub fn persist_file(self, file: &Path) -> Result<()> {
        let persist = || -> Result<()> {
            File::open(file)?.sync_all()?;
            Ok(TempPath::try_from_path(file)?.persist_noclobber(self.out)?)
        };
        draft::uninterrupted(persist).with_context(|| self.cannot_write())
    }

    /// Makes a zip of the folder the output.
    pub fn persist_as_zip(self) -> Result<()> {
        let path = self.scratch_path("draft.zip");
        zip_folder(&self.folder, &path).with_context(|| self.cannot_write())?;
        self.persist_file(&path)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.out.display())
    }
}

/// The files are stored as they are. Most of their bytes are pictures and archives, which are compressed already.
pub fn zip_folder(folder: &Path, path: &Path) -> Result<()> {
    let mut archive = ZipWriter::new(File::create(path)?);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let options = options.large_file(entry.metadata()?.len() >= u32::MAX.into());
            archive.start_file(entry.path().strip_prefix(folder)?.to_string_lossy(), options)?;
            io::copy(&mut File::open(entry.path())?, &mut archive)?;
        }
    }
    archive.finish()?;
    Ok(())
}
