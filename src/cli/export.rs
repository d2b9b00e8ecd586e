//! `gilnun export`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::value_parser;

use super::flags::choice;
use super::stderr::say;
use crate::run::error::bad_input;
use crate::store::trace::Run;
use crate::tools::exchange::{self, ExportFormat, ExportOptions};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    /// What to export
    #[arg(long, value_name = "NAME", value_parser = choice::<ExportFormat>())]
    format: ExportFormat,
    /// A new folder or a .zip file. It may also be a .gif for one episode, a .har, a .wacz, or .xlsx, .csv or .jsonl for labels
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// For a submission: which repeat of each task to use
    #[arg(long, default_value_t = 1, value_name = "N")]
    repeat: u32,
    /// Write a submission although the run lacks some of its suite's tasks
    #[arg(long)]
    partial: bool,
    /// For a submission: the reference length of tasks that have none [default: the lowest of the task's level]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    reference_length: Option<u32>,
    /// For bundle, gif, har and wacz: only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// For bundle: leave out the content of pages and replies, and keep the actions and rulings
    #[arg(long)]
    without_content: bool,
    /// For bundle: also leave out gold answers, checks, and the agent's answers and actions
    #[arg(long)]
    without_answers: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let Args { run, format, out, repeat, partial, reference_length, only, without_content, without_answers } = args;
    let has_misplaced_only = !only.is_empty() && !format.can_choose_tasks();
    let has_misplaced_without = (without_content || without_answers) && format != ExportFormat::Bundle;
    if has_misplaced_only || has_misplaced_without {
        return Err(bad_input(anyhow!(
            "--only is for --format bundle, gif, har and wacz, and --without-content and --without-answers for bundle"
        )));
    }
    let run = if format == ExportFormat::Labels { Run::open(&run) } else { Run::open_with_content(&run) }
        .map_err(bad_input)?;
    let export = ExportOptions { format, repeat, partial, reference_length, only, without_content, without_answers };
    let notes = exchange::export(&run, &export, &out).await.map_err(bad_input)?;
    say(format!("Wrote {}. {}", out.display(), notes.join("\n")).trim_end());
    Ok(())
}
