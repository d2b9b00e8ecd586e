//! Unpacks archives from elsewhere, within limits, and with nothing in them trusted: not their sizes, names or links.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use crate::files::limit;
use crate::text::printable;

const MOST_FILES: usize = 500_000;

pub fn zip(path: &Path, to: &Path) -> Result<()> {
    let (mut room, mut archive) = (Room::of(path)?, ZipArchive::new(File::open(path)?)?);
    room.allow(archive.len())?;
    ensure!(archive.decompressed_size().is_none_or(|stated| stated <= room.most.into()), room.too_large());
    fs::create_dir_all(to)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let place =
            to.join(entry.enclosed_name().with_context(|| outside(&String::from_utf8_lossy(entry.name_raw())))?);
        if entry.is_file() {
            room.write(entry, &place)?;
        }
    }
    Ok(())
}

/// `to` comes into being whole, or not at all.
pub fn tar_gz(path: &Path, to: &Path) -> Result<()> {
    let parent = to.parent().context("the folder has no parent")?;
    fs::create_dir_all(parent)?;
    let (mut room, draft) = (Room::of(path)?, tempfile::Builder::new().prefix(".unpacking-").tempdir_in(parent)?);
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::new(File::open(path)?)).take(2 * room.most));
    for (count, entry) in archive.entries()?.enumerate() {
        let entry = entry.context("it is not a whole tar.gz")?;
        room.allow(count)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let place = draft.path().join(inside(&name)?);
        match entry.header().entry_type() {
            EntryType::Regular => room.write(entry, &place)?,
            // How tar stores a file that it has stored already.
            EntryType::Link => {
                let first = inside(&String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()))?;
                room.write(File::open(draft.path().join(first))?, &place)?;
            }
            EntryType::Directory | EntryType::XGlobalHeader => {}
            _ => bail!(
                "{} is a link or a device; if you trust it, unpack it yourself and give the folder",
                printable(&name, 100)
            ),
        }
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context("it is not a whole tar.gz")?;
    fs::rename(draft.path(), to).or_else(|error| if to.exists() { Ok(()) } else { Err(error.into()) })
}

/// A path from outside, if it stays under the folder that it is joined to.
pub fn inside(written: &str) -> Result<PathBuf> {
    let path = PathBuf::from(written.replace('\\', "/"));
    let stays = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(stays, "{}; a path must be relative, with no `..`", outside(written));
    Ok(path.components().filter(|part| *part != Component::CurDir).collect())
}

fn outside(name: &str) -> String {
    format!("{} would lie outside its folder", printable(name, 100))
}

/// The bytes that an archive may unpack to.
struct Room {
    most: u64,
    left: u64,
}

impl Room {
    fn of(archive: &Path) -> Result<Self> {
        let most = limit::unpacked(fs::metadata(archive)?.len());
        Ok(Self { most, left: most })
    }

    fn allow(&self, files: usize) -> Result<()> {
        ensure!(files <= MOST_FILES, "it has over {MOST_FILES} files, which is the limit");
        Ok(())
    }

    fn write(&mut self, content: impl Read, place: &Path) -> Result<()> {
        place.parent().map(fs::create_dir_all).transpose()?;
        let written = io::copy(&mut content.take(self.left + 1), &mut File::create(place)?)?;
        self.left = self.left.checked_sub(written).with_context(|| self.too_large())?;
        Ok(())
    }

    fn too_large(&self) -> String {
        format!("unpacked, {}. If you trust it, unpack it yourself and give the folder", limit::over(self.most))
    }
}
