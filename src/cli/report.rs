//! `gilnun report`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::progress::say;
use super::{Done, Failure, print};
use crate::report::{Format, Report, Wanted};
use crate::text::printable;
use crate::trace::Run;

#[derive(clap::Args)]
pub struct Args {
    /// Runs, or folders of them. Several are also compared
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// [default: by the ending of --out, or else terminal]
    #[arg(long, value_name = "NAME")]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file, and not to stdout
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
    let wanted = Wanted { judge: args.judge.as_deref(), labeller: args.labeller.as_deref() };
    let by_ending = || Format::of_ending(args.out.as_ref()?.extension()?.to_str()?);
    let format = args.json.then_some(Format::Json).or(args.format).or_else(by_ending).unwrap_or(Format::Terminal);
    let report = Report::of(&runs, wanted).map_err(Failure::Input)?;
    report.cautions().filter(|_| format == Format::Csv).for_each(|caution| say(printable(&caution, 600)));
    let text = report.render(format, args.episodes)?;
    let Some(out) = &args.out else { return print(text) };
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    std::fs::write(out, text + ending)
        .with_context(|| format!("cannot write {}; choose another --out", out.display()))?;
    say(format!("Wrote {}.", out.display()));
    Ok(())
}
