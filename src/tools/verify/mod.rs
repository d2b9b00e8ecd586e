//! Verifies a bundle for a reviewer: its files, each of its episodes, and then each figure of its report.
//!
//! It calls no model and uses no network. What it could not check is never reported as confirmed.

mod episodes;
mod figures;
mod replay;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::exchange::checksums::{self, Comparison};
use crate::files::draft::Draft;
use crate::files::unpack;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::store::trace::Run;
use episodes::EpisodeFindings;
use figures::Figure;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[strum(to_string = "confirmed")]
    Confirmed,
    #[strum(to_string = "could not be checked")]
    NotChecked,
    #[strum(to_string = "differs")]
    Differs,
}

#[derive(Debug, Clone, Serialize)]
struct Finding {
    status: Status,
    /// Why it is not confirmed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasons: Vec<String>,
}

/// What `verify --json` prints.
#[derive(Serialize)]
pub struct Verification {
    /// The worst status of anything below.
    pub status: Status,
    /// The digest of the bundle's list of hashes.
    digest: Option<String>,
    file_count: usize,
    files: Finding,
    episodes: Vec<EpisodeFindings>,
    /// The model judges whose stored rulings the figures rest on.
    stored_judges: Vec<String>,
    figures: Vec<Figure>,
}

pub struct VerifyOptions {
    /// The folder in which to keep the replay.
    pub out: Option<PathBuf>,
    pub jobs: usize,
}

/// The bundle is a folder or a zip file. It is not changed.
pub async fn verify(bundle: &Path, options: &VerifyOptions, host: &Host) -> Result<Verification> {
    let scratch = Draft::folder_in(&std::env::temp_dir()).context("cannot make a temporary folder")?;
    let folder = unpacked(bundle, scratch.path()).map_err(bad_input)?;
    let run = Run::open(&folder).map_err(bad_input)?;
    let hashes = checksums::compare(&folder).map_err(bad_input)?;

    let replay_folder = options.out.clone().unwrap_or(scratch.path().join("replay"));
    let replay = replay::play(&run, &replay_folder, options.jobs, host).await?;
    let episodes = episodes::examine(&run, hashes.as_ref(), &replay)?;
    let (figures, stored_judges) = figures::examine(&run, &episodes)?;
    let files = files_finding(hashes.as_ref());
    let statuses = episodes.iter().map(EpisodeFindings::status).chain(figures.iter().map(|figure| figure.status));
    Ok(Verification {
        status: statuses.fold(files.status, Status::max),
        file_count: hashes.as_ref().map_or(0, |hashes| hashes.listed_count),
        digest: hashes.map(|hashes| hashes.digest),
        files,
        episodes,
        stored_judges,
        figures,
    })
}

/// Returns the bundle's folder, which is made in `scratch` if the bundle is a zip.
fn unpacked(bundle: &Path, scratch: &Path) -> Result<PathBuf> {
    if !bundle.is_file() {
        return Ok(bundle.to_owned());
    }
    let folder = scratch.join("bundle");
    unpack::zip(bundle, &folder)
        .with_context(|| format!("cannot unpack {}; give a bundle's folder or zip file", bundle.display()))?;
    // Whoever zips a bundle's folder by hand gets that folder inside the zip.
    let mut inner_folders = std::fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    Ok(inner_folders.find(|inner| inner.join("run.json").exists()).unwrap_or(folder))
}

fn files_finding(hashes: Option<&Comparison>) -> Finding {
    let Some(hashes) = hashes else {
        return Finding::not_checked(format!(
            "it has no {}, because it is not a bundle or because gilnun 0.1.0 exported it",
            checksums::FILE_NAME
        ));
    };
    Finding::of_differences(hashes.changes.iter().map(|(path, change)| format!("{path} was {change}")).collect())
}

impl Finding {
    const CONFIRMED: Self = Self { status: Status::Confirmed, reasons: Vec::new() };

    fn not_checked(reason: impl ToString) -> Self {
        Self { status: Status::NotChecked, reasons: vec![reason.to_string()] }
    }

    fn differs(reason: impl ToString) -> Self {
        Self::of_differences(vec![reason.to_string()])
    }

    fn of_differences(reasons: Vec<String>) -> Self {
        Self { status: if reasons.is_empty() { Status::Confirmed } else { Status::Differs }, reasons }
    }
}
