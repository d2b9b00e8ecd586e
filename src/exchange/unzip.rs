//! Unpacks a zip from elsewhere, within limits, and with nothing in it trusted: not its sizes, names or links.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use crate::text::printable;

const MOST_FILES: usize = 500_000;
/// Screenshots hardly shrink, so a submission unpacks to little more than its own size.
const MOST_GROWTH: u64 = 100;
const ALWAYS_ALLOWED: u64 = 256 << 20;
const MOST_BYTES: u64 = 64 << 30;

pub fn unzip(path: &Path, to: &Path) -> Result<()> {
    let file = File::open(path)?;
    let most = file.metadata()?.len().saturating_mul(MOST_GROWTH).clamp(ALWAYS_ALLOWED, MOST_BYTES);
    let too_large =
        || format!("unpacked, {}. If you trust it, unpack it yourself and give the folder", crate::limit::over(most));
    let (mut archive, mut left) = (ZipArchive::new(file)?, most);
    ensure!(archive.len() <= MOST_FILES, "it has over {MOST_FILES} files, which is the limit");
    ensure!(archive.decompressed_size().is_none_or(|stated| stated <= most.into()), too_large());
    fs::create_dir_all(to)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let outside = || format!("{} would lie outside it", printable(&String::from_utf8_lossy(entry.name_raw()), 100));
        let place = to.join(entry.enclosed_name().with_context(outside)?);
        if entry.is_file() {
            place.parent().map(fs::create_dir_all).transpose()?;
            let written = io::copy(&mut entry.take(left + 1), &mut File::create(place)?)?;
            left = left.checked_sub(written).with_context(too_large)?;
        }
    }
    Ok(())
}
