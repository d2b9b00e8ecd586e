//! `gilnun report`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::progress::say;
use super::{Done, Failure, print};
use crate::cli::values::choice;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::files::{self, Readers};
use crate::store::trace::{Run, require_no_run_file};
use crate::text::{digest, printable};

#[derive(clap::Args)]
pub struct Args {
    /// Runs, or folders of them. Several are also compared
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// [default: by the ending of --out, or else terminal]
    #[arg(long, value_name = "NAME", value_parser = choice::<Format>())]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file, and not to stdout. It replaces only an earlier report that no one has edited
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also list each episode, with its answer or why it failed
    #[arg(long, conflicts_with = "json")]
    episodes: bool,
    /// Count only this judge's rulings: METHOD:MODEL, or either part [default: a task's own check, and then the
    /// judge that the runs share, or the one with the most rulings]
    #[arg(long, value_name = "NAME")]
    judge: Option<String>,
    /// The model whose failure modes count [default: the one with the most]
    #[arg(long, value_name = "NAME")]
    labeller: Option<String>,
}

pub fn run(args: Args) -> Done {
    let runs =
        args.runs.iter().map(|folder| Run::all_in(folder)).collect::<Result<Vec<_>>>().map_err(Failure::Input)?;
    let runs = Run::gather(runs.concat());
    let wanted = JudgeChoice { judge: args.judge.as_deref(), labeller: args.labeller.as_deref() };
    let by_ending = || Format::of_ending(args.out.as_ref()?.extension()?.to_str()?);
    let format = args.json.then_some(Format::Json).or(args.format).or_else(by_ending).unwrap_or(Format::Terminal);
    let report = if args.episodes { Report::with_episodes(&runs, wanted) } else { Report::of(&runs, wanted) };
    let report = report.map_err(Failure::Input)?;
    report.cautions().filter(|_| format == Format::Csv).for_each(|caution| say(printable(&caution, 600)));
    let text = report.render(format)?;
    let Some(out) = &args.out else { return print(text) };
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    write(out, (text + ending).as_bytes())?;
    say(format!("Wrote {}.", out.display()));
    Ok(())
}

/// Replaces only a report that gilnun wrote there, and that no one has edited since.
fn write(out: &Path, report: &[u8]) -> Done {
    let cannot_write = || format!("cannot write {}; choose another --out", out.display());
    // Such as /dev/stdout.
    if out.metadata().is_ok_and(|target| !target.is_file()) {
        return Ok(fs::write(out, report).with_context(cannot_write)?);
    }
    require_no_run_file(out).map_err(Failure::Input)?;
    let path = out.canonicalize().unwrap_or(out.to_owned());
    if path.symlink_metadata().is_ok() {
        let written = record_of(&path).and_then(|record| fs::read_to_string(record).ok());
        if !fs::read(&path).is_ok_and(|there| there.is_empty() || there == report || Some(digest(&there)) == written) {
            return Err(Failure::Input(anyhow!(
                "{} is there already, and is not a report as gilnun left it; delete it, or choose another --out",
                out.display()
            )));
        }
    }
    files::write_whole(&path, report, Readers::Usual).with_context(cannot_write)?;
    // Without the record, the next report is refused with a remedy.
    if let Some(record) = record_of(&path) {
        _ = fs::create_dir_all(record.with_file_name("")).and_then(|()| fs::write(record, digest(report)));
    }
    Ok(())
}

/// The file in the cache that has the SHA-256 of the last report written to this path.
fn record_of(report: &Path) -> Option<PathBuf> {
    Some(
        super::suite::cache()?.join("reports").join(digest(report.canonicalize().ok()?.as_os_str().as_encoded_bytes())),
    )
}
