//! Has child processes parse a file and each file inside it, and remembers the result. It parses nothing itself.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

use super::archive::ZipBudget;
use super::child;
use super::content::{Content, ParseError, PictureSource, Piece, Unreadable, ZipEntry};
use super::parse::{Job, PICTURE_FILE};
use super::shorten::shorten_files;
use crate::files::image::{Image, size_within_limits};
use crate::files::limit::MAX_ZIP_DEPTH;
use crate::text::digest;

/// The folder in the name of each picture.
pub const PICTURES_READ: &str = "read";
/// No further file of a zip is begun after this time. It is longer than any one file can take.
const ZIP_TIME: Duration = Duration::from_secs(90);

type Reading = Result<Arc<[Piece]>, Unreadable>;

/// Reads files that never change. Its methods give an `io::Error` if this machine fails, which is not the file's fault.
pub struct DocumentReader {
    /// Holds what the child processes write. The caller removes it.
    folder: PathBuf,
    cpu_time: Duration,
    readings: Mutex<HashMap<PathBuf, Reading>>,
    pictures: Mutex<HashMap<PictureSource, Result<PathBuf, Unreadable>>>,
}

/// What is left for a file and everything inside it.
struct Budget {
    zip: ZipBudget,
    deadline: Instant,
}

impl DocumentReader {
    /// `cpu_time` is the limit for each child process.
    pub fn new(folder: PathBuf, cpu_time: Duration) -> Self {
        Self { folder, cpu_time, readings: Mutex::default(), pictures: Mutex::default() }
    }

    pub async fn read(&self, file: &Path) -> io::Result<Reading> {
        if let Some(known) = self.readings.lock().get(file) {
            return Ok(known.clone());
        }
        let mut budget = Budget { zip: ZipBudget::WHOLE, deadline: Instant::now() + ZIP_TIME };
        let reading = split(self.pieces(file, &[], &mut budget).await)?.map(Arc::from);
        self.readings.lock().insert(file.to_owned(), reading.clone());
        Ok(reading)
    }

    /// Returns the picture as a JPEG, which is named after its content.
    pub async fn picture(&self, source: &PictureSource) -> io::Result<Result<Image, Unreadable>> {
        let known = self.pictures.lock().get(source).cloned();
        let drawn = match known {
            Some(drawn) => drawn,
            None => split(self.run(Job::Draw(source.clone())).await)?.map(|(_, folder)| folder.join(PICTURE_FILE)),
        };
        self.pictures.lock().insert(source.clone(), drawn.clone());
        let jpeg = match drawn {
            Ok(path) => tokio::fs::read(path).await?,
            Err(reason) => return Ok(Err(reason)),
        };
        let size = size_within_limits(&jpeg).map_err(io::Error::other)?;
        Ok(Ok(Image::new(format!("{PICTURES_READ}/{}.jpg", &digest(&jpeg)[..16]), size, jpeg)))
    }

    /// `names` is the file's name in its zip, after the names of the zips that lead to it.
    async fn pieces(&self, file: &Path, names: &[&str], budget: &mut Budget) -> Result<Vec<Piece>, ParseError> {
        if Instant::now() > budget.deadline {
            return Err(Unreadable::OutOfTime.into());
        }
        match self.run(Job::Parse { file: file.to_owned(), zip_budget: budget.zip }).await?.0 {
            Content::Pieces(pieces) => Ok(pieces),
            Content::Entries(entries) => {
                budget.zip.charge(&entries)?;
                if names.len() >= MAX_ZIP_DEPTH {
                    return Err(Unreadable::TooDeep.into());
                }
                Box::pin(self.pieces_of_zip(&entries, names, budget)).await
            }
        }
    }

    /// Each entry has a process of its own, so that a bad one hides no other.
    async fn pieces_of_zip(
        &self,
        entries: &[ZipEntry],
        zip_names: &[&str],
        budget: &mut Budget,
    ) -> Result<Vec<Piece>, ParseError> {
        let mut files = Vec::new();
        for ZipEntry { name, file } in entries {
            let names = [zip_names, &[name.as_str()]].concat();
            let mut pieces = vec![Piece::Title(format!("In the zip: {}", names.join("/")))];
            let reading = match file {
                Ok(file) => split(self.pieces(file, &names, budget).await)?,
                Err(reason) => Err(*reason),
            };
            match reading {
                Ok(inner) => pieces.extend(inner),
                Err(reason) => pieces.push(Piece::Text(format!("This cannot be read: {reason}."))),
            }
            files.push(pieces);
            shorten_files(&mut files);
        }
        Ok(files.concat())
    }

    /// Returns the child's reply, and the folder with the files that it made.
    async fn run(&self, job: Job) -> Result<(Content, PathBuf), ParseError> {
        let folder = self.folder.join(Uuid::new_v4().to_string());
        tokio::fs::create_dir(&folder).await?;
        Ok((child::run(job, &folder, self.cpu_time).await?, folder))
    }
}

/// Separates this machine's failure from the file's fault.
fn split<T>(result: Result<T, ParseError>) -> io::Result<Result<T, Unreadable>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(ParseError::File(reason)) => Ok(Err(reason)),
        Err(ParseError::Machine(error)) => Err(error),
    }
}
