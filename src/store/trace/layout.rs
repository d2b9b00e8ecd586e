//! Names the files and folders of a run, and reads and writes plain JSON there. It does not know what a record means.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::verdict::JudgeId;
use crate::files::{self, FileAccess, limit};
use crate::text;

// These are in the run's folder.
pub const MANIFEST: &str = "run.json";
/// It is read only if `run.json` is damaged, without which no episode could be used.
pub const MANIFEST_COPY: &str = ".run-copy.json";
pub const LOCK: &str = ".lock";
pub const JUDGE_LOCK: &str = ".judge-lock";
pub const SPENDING_FILE: &str = "spending.jsonl";
pub const OPEN_CALLS: &str = "open-calls";
pub const LABELS_FILE: &str = "labels.sqlite";
pub const EPISODES: &str = "episodes";
pub const ATTEMPTS: &str = "attempts";
pub const BODIES: &str = "bodies";

// These are in each episode's folder.
pub const EPISODE_FILE: &str = "episode.json";
pub const ABANDONED: &str = "abandoned.json";
pub const STEPS_FILE: &str = "steps.jsonl";
pub const ARCHIVE_FILE: &str = "network.warc.gz";
pub const SECRETS: &str = "secrets.json";
pub const SCREENSHOTS: &str = "screenshots";
pub const UPLOADS: &str = "uploads";
pub const VERDICTS: &str = "verdicts";

/// The default name of a shard's folder begins with this.
pub const SHARD_PREFIX: &str = "shard-";

/// Turns any text into a name that is safe in a path, and distinct even where the file system ignores case.
pub fn file_name(text: &str) -> String {
    let is_safe = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-' | '가'..='힣');
    let safe: String = text.to_lowercase().chars().map(|c| if is_safe(c) { c } else { '_' }).take(60).collect();
    if safe == text && !safe.is_empty() { safe } else { format!("{safe}~{}", &text::digest(text)[..10]) }
}

/// Returns the last part of the folder's real path.
pub fn folder_name(folder: &Path) -> String {
    let real_path = folder.canonicalize().unwrap_or_default();
    real_path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists what is directly inside a folder. A folder that cannot be read counts as empty.
pub fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Returns whether the folder has a `run.json`, or has lost one.
pub fn has_manifest(folder: &Path) -> bool {
    folder.join(MANIFEST).exists() || (folder.join(MANIFEST_COPY).exists() && folder.join(EPISODES).exists())
}

/// Returns whether any attempt in the run has taken a step or has finished.
pub fn has_results(run_folder: &Path) -> bool {
    let has_steps = |attempt: &Path| fs::metadata(attempt.join(STEPS_FILE)).is_ok_and(|steps| steps.len() > 0);
    let latest_attempts = children(run_folder.join(EPISODES));
    let earlier_attempts = children(run_folder.join(ATTEMPTS)).flat_map(children);
    latest_attempts.chain(earlier_attempts).any(|attempt| has_steps(&attempt) || attempt.join(EPISODE_FILE).exists())
}

/// Lists the shards directly inside a folder, sorted by name.
pub fn shard_folders_in(folder: &Path) -> Vec<PathBuf> {
    let is_shard = |path: &PathBuf| has_default_shard_name(path) && has_manifest(path);
    let mut shard_folders: Vec<_> = children(folder.to_owned()).filter(is_shard).collect();
    shard_folders.sort();
    shard_folders
}

pub fn has_default_shard_name(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(SHARD_PREFIX.as_bytes()))
}

/// Returns the folder around a shard's folder, if the shard's folder has the default name.
pub fn parent_of_shard(folder: &Path) -> Option<&Path> {
    let parent = folder.parent().filter(|_| has_default_shard_name(folder))?;
    Some(if parent == Path::new("") { Path::new(".") } else { parent })
}

pub fn verdict_path(episode_folder: &Path, judge: &JudgeId) -> PathBuf {
    episode_folder.join(VERDICTS).join(format!("{}.json", file_name(&judge.full_name())))
}

pub fn write_verdict(episode_folder: &Path, judge: &JudgeId, verdict: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(episode_folder.join(VERDICTS))?;
    write_json(&verdict_path(episode_folder, judge), verdict)
}

/// Reads a JSON file or a picture. It refuses a pipe, a device, and a file that is over the limit.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    limit::read_regular(path, limit::MAX_RUN_RECORD_BYTES)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(without_byte_order_mark(&bytes)).with_context(|| format!("{} is damaged", path.display()))
}

/// Some editors add this mark to a file that they save.
pub fn without_byte_order_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

/// Writes one of an episode's files. Any of them may hold a secret, so only its owner can read it.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    files::write_atomically(path, json.as_bytes(), FileAccess::Owner)
}

pub fn create_parent_folder(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::file_name;

    #[test]
    fn ids_become_distinct_names_inside_their_folder() {
        let long = "가".repeat(300);
        let ids = ["a", "A", "../a", "__/a", "a/b", "a_b", "a.2", "", ".", "과제-1", &long, &long[3..]];
        let names: HashSet<_> = ids.iter().map(|id| file_name(id).to_lowercase()).collect();
        assert_eq!(names.len(), ids.len());
        assert!(names.iter().all(|name| !name.contains(['/', '.']) && name.len() < 200));
        assert!(names.contains("과제-1"));
    }
}
