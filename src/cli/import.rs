//! `gilnun import`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::stderr::say;
use super::terminal::print;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::workload::open_named_suite;
use crate::store::trace::Run;
use crate::tools::exchange::{self, ImportOptions, labels};

#[derive(clap::Args)]
pub struct Args {
    /// An Online-Mind2Web submission (v1 or v2, a folder or a zip), or that benchmark's human_label.json.
    /// With --into, a file of labels
    path: PathBuf,
    /// A new folder for the run. Human labels get a run for each agent inside it
    #[arg(long, value_name = "DIR", required_unless_present = "into")]
    out: Option<PathBuf>,
    /// Add people's labels, from a workbook, CSV or JSON Lines, to this run
    #[arg(long, value_name = "RUN", conflicts_with_all = ["out", "agent", "tasks", "without_screenshots"])]
    into: Option<PathBuf>,
    /// With --into: list what would change, and store nothing
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
    /// With --into: a column to ignore (may be repeated)
    #[arg(long, value_name = "NAME", conflicts_with = "out")]
    ignore_column: Vec<String>,
    /// The agent's name in reports [default: the submission's]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A task file or suite that gives the tasks their sites, levels, types and checks
    #[arg(long)]
    tasks: Option<PathBuf>,
    /// Go on even if screenshots are missing
    #[arg(long)]
    without_screenshots: bool,
}

pub async fn run(args: Args, host: &Host) -> Result<()> {
    let Args { path, out, into, dry_run, ignore_column, agent, tasks, without_screenshots } = args;
    let Some(out) = out else {
        let options = labels::LabelImportOptions { dry_run, ignored_columns: ignore_column };
        return add_labels(&path, &into.unwrap_or_default(), &options).await;
    };
    let suite = match &tasks {
        Some(name) => Some(open_named_suite(name, host).await?),
        None => None,
    };
    let agent = agent.unwrap_or_else(|| {
        path.canonicalize().unwrap_or_default().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    });
    let notes =
        exchange::import(&path, &ImportOptions::new(agent, suite, without_screenshots), &out).map_err(bad_input)?;
    say(format!("{}\nThe figures: gilnun report {}", notes.join("\n"), out.display()));
    Ok(())
}

async fn add_labels(file: &Path, run: &Path, options: &labels::LabelImportOptions) -> Result<()> {
    let run = Run::open(run).map_err(bad_input)?;
    let labels::LabelImportReport { rows, summary } = labels::import(file, &run, options).await.map_err(bad_input)?;
    if !rows.is_empty() {
        print(rows.join("\n"))?;
    }
    say(summary.join("\n"));
    Ok(())
}
