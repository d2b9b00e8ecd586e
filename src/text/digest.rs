//! Computes the SHA-256 digests that identify files, prompts and settings.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Serialize;
use sha2::{Digest, Sha256};

/// Returns the SHA-256 of the bytes, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns whether the text has the form that [`digest`] gives.
pub fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Returns the SHA-256 of the files' contents, joined in this order.
pub fn digest_of_files(paths: &[PathBuf]) -> io::Result<String> {
    digest_of_written(|writer| {
        for path in paths {
            io::copy(&mut File::open(path)?, writer)?;
        }
        Ok(())
    })
}

/// Returns the SHA-256 of the value's JSON, which is never in memory as a whole.
pub fn digest_of_json(value: &impl Serialize) -> io::Result<String> {
    digest_of_written(|writer| Ok(serde_json::to_writer(writer, value)?))
}

fn digest_of_written(write: impl FnOnce(&mut BufWriter<HashWriter>) -> io::Result<()>) -> io::Result<String> {
    let mut writer = BufWriter::with_capacity(1 << 16, HashWriter(Sha256::new()));
    write(&mut writer)?;
    let HashWriter(hash) = writer.into_inner()?;
    Ok(hex::encode(hash.finalize()))
}

struct HashWriter(Sha256);

impl Write for HashWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
