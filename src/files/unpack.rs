//! Unpacks archives from outside, within size limits. It trusts none of their stated sizes, names or links.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use super::draft::Draft;
use super::limit::{self, MAX_ARCHIVE_FILES};
use crate::text::printable;

pub fn zip(path: &Path, to: &Path) -> Result<()> {
    let mut budget = SizeBudget::of(path)?;
    let mut archive = ZipArchive::new(limit::open_regular(path)?)?;
    check_file_count(archive.len())?;
    ensure!(
        archive.decompressed_size().is_none_or(|stated| stated <= budget.max_bytes.into()),
        budget.too_large_message()
    );
    fs::create_dir_all(to)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry
            .enclosed_name()
            .with_context(|| outside_folder_message(&String::from_utf8_lossy(entry.name_raw())))?;
        let destination = to.join(name);
        if entry.is_file() {
            budget.write(entry, &destination)?;
        }
    }
    Ok(())
}

/// Unpacks atomically: the folder `to` appears only when it is complete.
pub fn tar_gz(path: &Path, to: &Path) -> Result<()> {
    let parent = to.parent().context("the folder has no parent")?;
    fs::create_dir_all(parent)?;
    let mut budget = SizeBudget::of(path)?;
    let temporary = Draft::folder_in(parent)?;
    let decompressed = MultiGzDecoder::new(BufReader::new(File::open(path)?));
    let mut archive = tar::Archive::new(decompressed.take(2 * budget.max_bytes));
    for (count, entry) in archive.entries()?.enumerate() {
        let entry = entry.context("it is not a whole tar.gz")?;
        check_file_count(count)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let destination = temporary.path().join(safe_relative_path(&name)?);
        match entry.header().entry_type() {
            EntryType::Regular => budget.write(entry, &destination)?,
            // A hard link is how tar stores a file that is already in the archive.
            EntryType::Link => {
                let original =
                    safe_relative_path(&String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()))?;
                budget.write(File::open(temporary.path().join(original))?, &destination)?;
            }
            EntryType::Directory | EntryType::XGlobalHeader => {}
            _ => bail!(
                "{} is a link or a device; if you trust it, unpack it yourself and give the folder",
                printable(&name, 100)
            ),
        }
    }
    // The gzip checksum is at the very end, so the rest must be read too.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context("it is not a whole tar.gz")?;
    match temporary.persist(to) {
        Err(error) if !to.exists() => Err(error.into()),
        // If the folder exists, another process has unpacked the same archive first.
        _ => Ok(()),
    }
}

/// Parses a path from outside. Fails unless the path stays under the folder that it will be joined to.
pub fn safe_relative_path(written: &str) -> Result<PathBuf> {
    let path = PathBuf::from(written.replace('\\', "/"));
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(stays_inside, "{}; a path must be relative, with no `..`", outside_folder_message(written));
    Ok(path.components().filter(|part| *part != Component::CurDir).collect())
}

fn outside_folder_message(name: &str) -> String {
    format!("{} would lie outside its folder", printable(name, 100))
}

fn check_file_count(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_ARCHIVE_FILES,
        "it has over {MAX_ARCHIVE_FILES} files, which is the limit; unpack it yourself and give the folder"
    );
    Ok(())
}

/// Counts the bytes that an archive may still unpack to.
struct SizeBudget {
    max_bytes: u64,
    bytes_left: u64,
}

impl SizeBudget {
    fn of(archive: &Path) -> Result<Self> {
        let max_bytes = limit::max_unpacked_bytes(fs::metadata(archive)?.len());
        Ok(Self { max_bytes, bytes_left: max_bytes })
    }

    fn write(&mut self, content: impl Read, destination: &Path) -> Result<()> {
        if let Some(folder) = destination.parent() {
            fs::create_dir_all(folder)?;
        }
        let written = io::copy(&mut content.take(self.bytes_left + 1), &mut File::create(destination)?)?;
        self.bytes_left = self.bytes_left.checked_sub(written).with_context(|| self.too_large_message())?;
        Ok(())
    }

    fn too_large_message(&self) -> String {
        format!(
            "unpacked, {}. If you trust it, unpack it yourself and give the folder",
            limit::over_limit_message(self.max_bytes)
        )
    }
}
