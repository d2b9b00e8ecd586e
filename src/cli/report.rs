//! `gilnun report`.

use std::path::PathBuf;

use anyhow::Result;

use super::flags::choice;
use super::stderr::say;
use super::terminal::{print, with_final_newline};
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::store::trace::Run;
use crate::text::printable;
use crate::tools::report_file;

#[derive(clap::Args)]
pub struct Args {
    /// Runs, or folders of them. Several runs are also compared
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The report's format [default: by the extension of --out, or else terminal]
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
    /// Count only this judge's rulings: METHOD:MODEL, or either part [default: a task's own check; then the
    /// judge that the runs share; then the judge that ruled on the most episodes]
    #[arg(long, value_name = "NAME")]
    judge: Option<String>,
    /// The model whose failure labels count [default: the one that labelled the most episodes]
    #[arg(long, value_name = "NAME")]
    labeller: Option<String>,
}

pub fn run(args: Args, host: &Host) -> Result<()> {
    let runs =
        args.runs.iter().map(|folder| Run::open_all_in(folder)).collect::<Result<Vec<_>>>().map_err(bad_input)?;
    let runs = Run::join_shards(runs.concat());
    let choice = JudgeChoice { judge: args.judge.as_deref(), labeller: args.labeller.as_deref() };
    let by_extension = || Format::from_extension(args.out.as_ref()?.extension()?.to_str()?);
    let format = args.json.then_some(Format::Json).or(args.format).or_else(by_extension).unwrap_or(Format::Terminal);
    let report = if args.episodes { Report::with_episodes(&runs, choice) } else { Report::of(&runs, choice) };
    let report = report.map_err(bad_input)?;
    // A CSV file has no place for warnings.
    if format == Format::Csv {
        for caution in report.warnings() {
            say(printable(&caution, 600));
        }
    }
    let text = report.render(format)?;
    let Some(out) = &args.out else { return print(text) };
    report_file::write(out, with_final_newline(text).as_bytes(), host.cache().as_deref())?;
    say(format!("Wrote {}.", out.display()));
    Ok(())
}
