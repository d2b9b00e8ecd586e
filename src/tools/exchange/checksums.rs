//! Lists the SHA-256 of each file of a bundle, in the format of `sha256sum`, and finds the files that no longer match.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::file_io::write_file;
use crate::files;
use crate::store::trace::is_hidden;
use crate::text::{digest, digest_of_files, is_digest};

pub const FILE_NAME: &str = "SHA256SUMS";

/// How a bundle's files compare with its list.
pub struct Comparison {
    /// The digest of the list, and so of the whole bundle as the list describes it.
    pub digest: String,
    pub listed_count: usize,
    /// The path of each file that does not match, and what became of it.
    pub changes: BTreeMap<String, FileChange>,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FileChange {
    Changed,
    Removed,
    Added,
}

/// Writes the list, and returns its digest.
pub fn write(folder: &Path) -> Result<String> {
    let list = format_list(&digests_by_path(folder)?);
    write_file(&folder.join(FILE_NAME), &list)?;
    Ok(digest(list))
}

/// Returns `None` if the folder has no list.
pub fn compare(folder: &Path) -> Result<Option<Comparison>> {
    let path = folder.join(FILE_NAME);
    if !path.exists() {
        return Ok(None);
    }
    let mut listed = BTreeMap::new();
    for line in files::read_text(&path)?.lines().filter(|line| !line.trim().is_empty()) {
        let (digest, name) = line.split_once("  ").filter(|(digest, _)| is_digest(digest)).with_context(|| {
            format!("{} is damaged: a line is not a hash and a path; get the bundle again", path.display())
        })?;
        listed.insert(name.to_owned(), digest.to_owned());
    }
    let mut found = digests_by_path(folder)?;
    let mut changes = BTreeMap::new();
    for (name, digest) in &listed {
        match found.remove(name) {
            None => _ = changes.insert(name.clone(), FileChange::Removed),
            Some(found) if found != *digest => _ = changes.insert(name.clone(), FileChange::Changed),
            Some(_) => {}
        }
    }
    changes.extend(found.into_keys().map(|name| (name, FileChange::Added)));
    Ok(Some(Comparison { digest: digest(format_list(&listed)), listed_count: listed.len(), changes }))
}

fn format_list(digests_by_path: &BTreeMap<String, String>) -> String {
    digests_by_path.iter().map(|(path, digest)| format!("{digest}  {path}\n")).collect()
}

/// Leaves out hidden files, which gilnun does not read as results. Anything but an ordinary file gets no digest.
fn digests_by_path(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for entry in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|entry| !is_hidden(entry.path())) {
        let entry = entry?;
        // Some file systems and zip programs store Hangul names decomposed.
        let name = crate::text::nfc(&entry.path().strip_prefix(folder)?.to_string_lossy());
        if name == FILE_NAME || entry.file_type().is_dir() {
            continue;
        }
        let path = entry.into_path();
        let digest = path.is_file().then(|| digest_of_files(std::slice::from_ref(&path))).transpose();
        digests.insert(name, digest.with_context(|| format!("cannot read {}", path.display()))?.unwrap_or_default());
    }
    Ok(digests)
}
