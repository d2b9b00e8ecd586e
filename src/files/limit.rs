//! The limits on everything that is read from outside, and the readers that enforce them. Each limit is far above real
//! use, and `docs/reference/limits.md` lists them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The largest file of tasks, labels or seeds, the largest picture, and the largest search page. A Parquet
/// file counts at its unpacked size.
pub const MAX_FILE_BYTES: u64 = 32 << 20;
/// The largest file of settings or prices. TOML takes about fifty times its size in memory.
pub const MAX_SETTINGS_BYTES: u64 = 4 << 20;
/// The largest table, with the delimiters of its empty cells. Its content must be within [`MAX_FILE_BYTES`].
pub const MAX_TABLE_BYTES: u64 = 128 << 20;
/// The most that a workbook may unpack to, with its empty cells.
pub const MAX_WORKBOOK_BYTES: u64 = 1 << 30;
/// The most that it may unpack to without them. XML takes far more room than the text of the cells.
pub const MAX_WORKBOOK_CONTENT_BYTES: u64 = 256 << 20;
/// The most records in a file of tasks, labels or seeds.
pub const MAX_RECORDS: usize = 100_000;
/// The most values in such a file. A value takes far more memory than its text.
pub const MAX_VALUES: usize = 2_000_000;
/// The most recorded steps of one task in a file of items. Each step's prompt lists all the steps before it.
pub const MAX_RECORDED_STEPS: usize = 10_000;

/// The longest side of a picture, in pixels.
pub const MAX_PICTURE_SIDE: usize = 60_000;
/// The most pixels in a picture or in a video's frame. A screenshot of a whole page may be 1,920 by 60,000 pixels.
pub const MAX_PICTURE_PIXELS: usize = 120_000_000;

/// The largest prompt template.
pub const MAX_TEMPLATE_BYTES: u64 = 1 << 20;
/// The most work that a template may do for one prompt. One unit is an instruction, or 64 bytes that it makes.
pub const MAX_TEMPLATE_WORK: u64 = 2_000_000;
/// The largest prompt that a template may make.
pub const MAX_PROMPT_BYTES: u64 = 32 << 20;
/// The largest `--extra`, as JSON.
pub const MAX_EXTRA_BYTES: u64 = 1 << 20;

/// The most files in a folder of search pages.
pub const MAX_SEARCH_FILES: usize = 500_000;
/// The size of all the pages in that folder, with their markup.
pub const MAX_SEARCH_PAGES_BYTES: u64 = 8 << 30;
/// The size of their text, which the index keeps in memory.
pub const MAX_SEARCH_TEXT_BYTES: u64 = 512 << 20;
/// The most frames in one search page, with the frames inside them.
pub const MAX_SEARCH_PAGE_FRAMES: usize = 200;
/// How deep a search page may nest its elements. Parsing a tag takes time for each element around it.
pub const MAX_SEARCH_PAGE_DEPTH: usize = 5000;
/// The largest other file that the browser may get from that folder, such as a PDF.
pub const MAX_SERVED_FILE_BYTES: u64 = 256 << 20;

/// The largest file that `read` opens, also inside a zip.
pub const MAX_DOCUMENT_BYTES: u64 = 100 << 20;
/// The most text that `read` gives of one file.
pub const MAX_DOCUMENT_CHARS: usize = 1_000_000;
/// The memory of the process that parses such a file.
pub const MAX_READER_MEMORY_BYTES: u64 = 1 << 30;
/// The most that `read` unpacks of a zip, with the zips inside it.
pub const MAX_ZIP_BYTES: u64 = 256 << 20;
/// The most files that it unpacks.
pub const MAX_ZIP_ENTRIES: usize = 200;
/// The most zips that a file may lie inside.
pub const MAX_ZIP_DEPTH: usize = 3;
/// The largest reply from a model or a search provider.
pub const MAX_REPLY_BYTES: u64 = 16 << 20;
/// The most actions in one reply.
pub const MAX_ACTIONS: usize = 100;
/// The largest request to the review server.
pub const MAX_REQUEST_BYTES: usize = 2 << 20;
/// The largest download, from the Hub or from Temporal's store, and the largest unpacked archive.
pub const MAX_ARCHIVE_BYTES: u64 = 64 << 30;
/// The most files in an archive.
pub const MAX_ARCHIVE_FILES: usize = 500_000;

/// The largest JSON file, line or picture in a run's folder, and the largest record in Temporal's store.
pub const MAX_RUN_RECORD_BYTES: u64 = 256 << 20;
/// The largest `spending.jsonl`, which then has about four million calls.
pub const MAX_LEDGER_BYTES: u64 = 1 << 30;
/// The largest `labels.sqlite`, which then has over a million labels.
pub const MAX_LABEL_STORE_BYTES: u64 = 512 << 20;
/// The most episodes that one command plans, for all its models together.
pub const MAX_EPISODES: usize = 1_000_000;
/// The most episodes at once.
pub const MAX_JOBS: usize = 10_000;

const CHUNK_BYTES: u64 = 1 << 20;

/// Returns how many bytes an archive of this size may unpack to. Pictures hardly compress, so a real archive unpacks to
/// little more than its own size.
pub fn max_unpacked_bytes(packed: u64) -> u64 {
    packed.saturating_mul(100).clamp(256 << 20, MAX_ARCHIVE_BYTES)
}

/// Reads a file or a pipe, and fails if it is over [`MAX_FILE_BYTES`].
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, MAX_FILE_BYTES)
}

/// Reads a file or a pipe, and fails if it is over `max_bytes`.
pub fn read_at_most(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    require_size(fs::metadata(path)?.len(), max_bytes)?;
    let mut bytes = Vec::new();
    open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    require_size(bytes.len() as u64, max_bytes)?;
    require_writer(path, &bytes)?;
    Ok(bytes)
}

/// Reads a file or a pipe that may be a table. A spreadsheet saves millions of empty cells if whole rows or columns are
/// formatted, so delimiters and line ends do not count towards [`MAX_FILE_BYTES`].
pub fn read_table(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = open(path)?;
    let mut bytes = Vec::new();
    let mut content_bytes = 0;
    while let length @ 1.. = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)? {
        let chunk = &bytes[bytes.len() - length..];
        content_bytes += chunk.iter().filter(|byte| !matches!(byte, b',' | b'\t' | b';' | b'\r' | b'\n')).count();
        require_size(content_bytes as u64, MAX_FILE_BYTES)?;
        if bytes.len() as u64 > MAX_TABLE_BYTES {
            return Err(too_large(MAX_TABLE_BYTES, "delete its empty rows and columns, and save it again"));
        }
    }
    require_writer(path, &bytes)?;
    Ok(bytes)
}

/// Reads an ordinary file, and fails if it is over `max_bytes`.
pub fn read_regular(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    open_regular(path)?;
    read_at_most(path, max_bytes)
}

/// Opens a file that must be an ordinary one. A pipe or a device in its place might never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is a folder, a pipe or a device; put an ordinary file in its place"));
    }
    Ok(file)
}

/// Opens a file without waiting. `File::open` waits for ever on a pipe that no program writes to.
fn open(path: &Path) -> io::Result<File> {
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file.into())
}

/// A pipe without a writer reads as empty, and must not pass for an empty file.
fn require_writer(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() && fs::metadata(path)?.file_type().is_fifo() {
        return Err(io::Error::other("it is a pipe, and no program wrote to it; give an ordinary file"));
    }
    Ok(())
}

fn require_size(bytes: u64, max_bytes: u64) -> io::Result<()> {
    if bytes > max_bytes { Err(too_large(max_bytes, "check that it is the right file")) } else { Ok(()) }
}

fn too_large(max_bytes: u64, remedy: &str) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("{}; {remedy}", over_limit_message(max_bytes)))
}

/// Reads a response's body. Returns `None` if it is longer than `max_bytes`.
pub async fn read_body(mut response: reqwest::Response, max_bytes: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > max_bytes {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// Returns the message for something that is over a limit of this many bytes.
pub fn over_limit_message(bytes: u64) -> String {
    match bytes >> 30 {
        0 => format!("it is over the limit of {} MB", bytes >> 20),
        gigabytes => format!("it is over the limit of {gigabytes} GB"),
    }
}
