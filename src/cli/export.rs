//! `gilnun export`.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::value_parser;

use super::progress::say;
use super::{Done, Failure};
use crate::cli::values::choice;
use crate::store::trace::Run;
use crate::tools::exchange::{self, Export, Format};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    #[arg(long, value_name = "NAME", value_parser = choice::<Format>())]
    format: Format,
    /// A new folder, or a file that ends in .zip, or .gif for one episode, or .xlsx, .csv or .jsonl for labels
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// The repeat that a submission is made of
    #[arg(long, default_value_t = 1, value_name = "N")]
    repeat: u32,
    /// Write a submission although the run lacks some of its suite's tasks
    #[arg(long)]
    partial: bool,
    /// For tasks that state none [default: the least of the task's level]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    reference_length: Option<u32>,
    /// For gif: only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// For bundle: leave out all that pages and models said, and keep the actions and rulings
    #[arg(long)]
    without_content: bool,
    /// For bundle: also leave out gold answers, checks, and the agent's answers and actions
    #[arg(long)]
    without_answers: bool,
}

pub async fn run(
    Args { run, format, out, repeat, partial, reference_length, only, without_content, without_answers }: Args,
) -> Done {
    let misplaced = match format {
        Format::Bundle => !only.is_empty(),
        _ => without_content || without_answers || (format != Format::Gif && !only.is_empty()),
    };
    if misplaced {
        return Err(Failure::Input(anyhow!(
            "--only is for --format gif, and --without-content and --without-answers for bundle"
        )));
    }
    let run = if format == Format::Labels { Run::open(&run) } else { Run::open_whole(&run) }.map_err(Failure::Input)?;
    let export = Export { format, repeat, partial, reference_length, only, without_content, without_answers };
    let notes = exchange::export(&run, &export, &out).await.map_err(Failure::Input)?;
    say(format!("Wrote {}. {}", out.display(), notes.join("\n")).trim_end());
    Ok(())
}
