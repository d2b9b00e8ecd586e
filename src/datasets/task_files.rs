//! This module finds the files that a task lets its agent upload. A task file may come from a stranger, and what it
//! names is sent to its own site. So it can name only what lies in its own folder.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::domain::task::TaskFile;
use crate::files::limit;
use crate::files::unpack::safe_relative_path;
use crate::text;

pub struct TaskFileFinder {
    /// The task file's real folder. It is `None` if the tasks were downloaded, or came through a pipe.
    folder: Option<PathBuf>,
    /// Many tasks may share a file, and it is hashed once.
    digests: HashMap<PathBuf, String>,
}

impl TaskFileFinder {
    pub fn beside(task_file: Option<&Path>) -> Self {
        let real_path = task_file.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file());
        Self { folder: real_path.and_then(|path| Some(path.parent()?.to_owned())), digests: HashMap::new() }
    }

    /// Each value is a path, or an object with a `path`, as gilnun writes a task out.
    pub fn find_all(&mut self, values: &[Value]) -> Result<Vec<TaskFile>> {
        let mut files: Vec<TaskFile> = Vec::new();
        for value in values {
            let path = value.get("path").unwrap_or(value).as_str();
            let path = path.context("files must be a list of paths. If it is something else, rename it")?;
            let file = self.find(path.trim()).with_context(|| format!("in files, {}", text::printable(path, 200)))?;
            ensure!(
                files.iter().all(|earlier| earlier.name() != file.name()),
                "in files, two are named {}. The agent knows them only by name, so rename one",
                file.name()
            );
            files.push(file);
        }
        Ok(files)
    }

    /// Returns whether a field's value, or the first in its list, is the path of a file that could be uploaded.
    pub fn can_find(&mut self, value: &Value) -> bool {
        let first = value.get(0).unwrap_or(value).as_str().and_then(|paths| paths.lines().next());
        first.is_some_and(|path| self.find(path.trim()).is_ok())
    }

    fn find(&mut self, written: &str) -> Result<TaskFile> {
        let remedy = "save the tasks in a folder together with their files";
        let folder = self.folder.as_ref().with_context(|| format!("these tasks have no folder; {remedy}"))?;
        let relative = safe_relative_path(written)?;
        let source = as_on_disk(folder, &relative).canonicalize().with_context(|| {
            format!("cannot find it in {}. A path is relative to the task file's folder", folder.display())
        })?;
        let Ok(inside) = source.strip_prefix(folder) else {
            bail!("it is a link that leads out of the task file's folder; put a copy there");
        };
        let is_hidden = relative.iter().chain(inside).any(|part| part.as_encoded_bytes().starts_with(b"."));
        ensure!(!is_hidden, "hidden files and folders often hold keys, so they are never uploaded; use another name");
        if !self.digests.contains_key(&source) {
            let content = limit::read_regular(&source, limit::MAX_FILE_BYTES)?;
            self.digests.insert(source.clone(), text::digest(content));
        }
        Ok(TaskFile { path: relative.to_string_lossy().into_owned(), sha256: self.digests[&source].clone(), source })
    }
}

/// Joins the paths. A name from macOS may have its Hangul decomposed, and Linux takes that for another name.
fn as_on_disk(folder: &Path, relative: &Path) -> PathBuf {
    let composed = |name: &OsStr| text::nfc(&name.to_string_lossy());
    let mut path = folder.to_owned();
    for name in relative {
        let exact = path.join(name);
        let mut entries = fs::read_dir(&path).into_iter().flatten().flatten();
        let same =
            if exact.exists() { None } else { entries.find(|entry| composed(&entry.file_name()) == composed(name)) };
        path = same.map_or(exact, |entry| entry.path());
    }
    path
}
