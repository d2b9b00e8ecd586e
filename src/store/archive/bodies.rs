//! Keeps each response body once for a whole run, in a gzip file that is named by the body's SHA-256.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::MAX_BODY_BYTES;
use crate::files::{FileAccess, draft::Draft, limit};
use crate::text;

/// Masking may make a body a little longer than the limit for recording.
const MAX_STORED_BYTES: u64 = 2 * MAX_BODY_BYTES as u64;

#[derive(Debug, Clone)]
pub struct BodyStore {
    pub folder: PathBuf,
    access: FileAccess,
    /// The folder of another run. A body that it has is linked, and not written again.
    shared_folder: Option<PathBuf>,
}

impl BodyStore {
    pub fn new(folder: PathBuf, access: FileAccess) -> Self {
        Self { folder, access, shared_folder: None }
    }

    pub fn sharing_with(self, other: &Self) -> Self {
        Self { shared_folder: Some(other.folder.clone()), ..self }
    }

    pub fn path(&self, digest: &str) -> PathBuf {
        path_in(&self.folder, digest)
    }

    /// Returns the body, unless its file is missing or damaged.
    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        decompress(&self.path(digest)).filter(|body| text::digest(body) == digest)
    }

    /// Stores the body, unless it is there already. A damaged copy is replaced. The file appears only when it is whole.
    pub fn put(&self, digest: &str, body: &[u8]) -> io::Result<()> {
        let holds_body = |path: &Path| decompress(path).is_some_and(|stored| stored == body);
        let path = self.path(digest);
        if holds_body(&path) {
            return Ok(());
        }
        fs::create_dir_all(&self.folder)?;
        if let Some(shared) = self.shared_folder.as_ref().map(|folder| path_in(folder, digest))
            && holds_body(&shared)
            && fs::hard_link(shared, &path).is_ok()
        {
            return Ok(());
        }
        let draft = Draft::file_beside(&path, self.access.mode())?;
        let mut encoder = GzEncoder::new(draft.file(), Compression::default());
        encoder.write_all(body)?;
        encoder.finish()?;
        draft.persist(&path)
    }
}

fn path_in(folder: &Path, digest: &str) -> PathBuf {
    folder.join(format!("{digest}.gz"))
}

fn decompress(path: &Path) -> Option<Vec<u8>> {
    let compressed = limit::read_regular(path, MAX_STORED_BYTES).ok()?;
    let mut body = Vec::new();
    GzDecoder::new(compressed.as_slice()).take(MAX_STORED_BYTES).read_to_end(&mut body).ok()?;
    Some(body)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_damaged_body_is_never_given_and_is_replaced_without_changing_its_other_name() {
        let folder = tempfile::tempdir().unwrap();
        let original = BodyStore::new(folder.path().join("original"), FileAccess::Owner);
        let replay = BodyStore::new(folder.path().join("replay"), FileAccess::Owner).sharing_with(&original);
        let digest = text::digest("본문");
        for store in [&original, &replay] {
            store.put(&digest, "본문".as_bytes()).unwrap();
        }
        assert_eq!(fs::metadata(replay.path(&digest)).unwrap().nlink(), 2);

        original.put(&digest, "다른 글".as_bytes()).unwrap();
        assert_eq!(original.get(&digest), None);
        assert_eq!(replay.get(&digest).unwrap(), "본문".as_bytes());
        original.put(&digest, "본문".as_bytes()).unwrap();
        assert_eq!(original.get(&digest).unwrap(), "본문".as_bytes());
    }
}
