//! `gilnun synth`.

mod cast;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::value_parser;
use futures::{StreamExt, TryStreamExt, stream};

use super::browser::{BrowserArgs, BrowsingArgs};
use super::config::Config;
use super::dialect::DialectArgs;
use super::model::{CostArgs, ModelArgs};
use super::progress::say;
use super::search::ProviderArgs;
use super::{Done, Failure, print, suite};
use crate::domain::task::Task;
use crate::domain::taxonomy::{self, Code};
use crate::store::trace::file_name;
use crate::tools::synth::{Summary, Synth, seeds};
use cast::Cast;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| {
    model.required(true).help("The proposer, which reads pages in the browser and writes the questions")
}))]
pub struct Args {
    /// Addresses, files with one address a line, or judged runs, whose most frequent failures give pages and modes
    #[arg(required = true, value_name = "SEED")]
    seeds: Vec<String>,
    /// A model that must fail each question, with search only (may be repeated). Its score on them is biased low
    #[arg(long, required = true, value_name = "PROVIDER/NAME")]
    target: Vec<String>,
    /// The model that writes ordinary queries, and answers from the pages [default: the proposer]
    #[arg(long, value_name = "PROVIDER/NAME")]
    solver: Option<String>,
    /// The model that grades answers and labels failures [default: the proposer]
    #[arg(long, value_name = "PROVIDER/NAME")]
    judge: Option<String>,
    /// The modes to aim at, such as F4,F7 [default: a run's three most frequent, or else the proposer's choice]
    #[arg(long, value_name = "MODE", value_delimiter = ',', value_parser = aim)]
    aim: Vec<Code>,
    /// Questions to learn the style from, and not to repeat: a task file or a suite's name
    #[arg(long, value_name = "TASKS")]
    examples: Option<PathBuf>,
    /// The folder for the questions and the traces [default: traces/synth-MODEL]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the first N seeds
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Questions to try for from each seed
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u16).range(1..=100))]
    per_seed: u16,
    /// Episodes at once
    #[arg(long, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// Steps in which the proposer reads, for each attempt
    #[arg(long, default_value_t = 15, value_name = "N", value_parser = value_parser!(u16).range(1..=999))]
    max_steps: u16,
    /// Room for the pages' text in a request to the proposer or the solver
    #[arg(long, default_value_t = 30_000, value_name = "N", value_parser = value_parser!(u32).range(500..))]
    page_chars: u32,
    /// Ordinary searches that must not show the answer
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = value_parser!(u16).range(1..=20))]
    queries: u16,
    /// Searches for each target, and for the proposer while it reads
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = value_parser!(u16).range(1..1000))]
    search_budget: u16,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub model: ModelArgs,
    /// Further tries after a call fails in a way that may pass
    #[arg(long, default_value_t = 5, value_name = "N")]
    retries: usize,
    /// Resume with another --base-url or --search-url, where the same thing now is
    #[arg(long)]
    endpoint_moved: bool,
    #[command(flatten)]
    agent: DialectArgs,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    search: ProviderArgs,
    #[command(flatten)]
    browser: BrowserArgs,
    #[command(flatten)]
    browsing: BrowsingArgs,
}

fn aim(typed: &str) -> Result<Code, &'static str> {
    taxonomy::aims()
        .into_iter()
        .find(|code| code.to_string().eq_ignore_ascii_case(typed.trim()))
        .ok_or("give a mode from F1 to F8")
}

pub async fn run(args: Args, config: &Config) -> Done {
    let (mut pages, known) = seeds::gather(&args.seeds, &args.aim).map_err(Failure::Input)?;
    pages.truncate(args.limit.map_or(usize::MAX, usize::from));
    let seeds =
        Vec::from_iter((1..=args.per_seed.into()).flat_map(|nth| pages.iter().map(move |seed| seed.again(nth))));
    let examples = match &args.examples {
        Some(name) => questions(suite::open(name, false, None).await?.tasks).map_err(Failure::Input)?,
        None => Vec::new(),
    };
    let cast = Cast::new(&args, config, &seeds, &examples).await.map_err(Failure::Input)?;
    cast.reach().await?;
    let (queries, page_chars, batch) =
        (args.queries.into(), args.page_chars as usize, args.jobs.get().saturating_mul(4));
    let synth = Synth {
        troupe: &cast,
        output: &cast.output,
        prompts: cast.prompts.clone(),
        examples,
        known,
        queries,
        page_chars,
        batch,
    };
    // A page's further questions come after its first, so that they can differ from it.
    let rounds = stream::iter(seeds.chunks(pages.len())).map(Ok);
    let written = rounds.try_for_each(|round| synth.write(round)).await;

    let concluded = || {
        cast.output.write_questions()?;
        let summary = Summary::of(&cast.output, &seeds)?;
        let json = serde_json::to_string_pretty(&summary)?;
        crate::net::hub::keep(&cast.output.folder, "summary.json", json.as_bytes())?;
        print(if args.json { json } else { format!("\n{}", summary.text()) }).map(|()| summary)
    };
    let summary = concluded();
    written?;
    let Summary { open_seeds, undecided, .. } = summary?;
    say(format!("Each draft and its gates: gilnun review {}", cast.output.folder.join("drafts").display()));
    match open_seeds {
        0 => Ok(()),
        _ => Err(anyhow!(
            "seeds that are not finished: {open_seeds}. Drafts that a provider or a judge left undecided: {undecided}. \
             The others have no draft, as the warnings above say. The same command tries again"
        )
        .into()),
    }
}

fn questions(tasks: Vec<Task>) -> Result<Vec<Task>> {
    ensure!(tasks.iter().all(Task::is_question), "--examples takes questions, each with a problem and an answer");
    Ok(tasks)
}

impl Args {
    fn folder(&self) -> PathBuf {
        let model = self.model.alias.as_deref().or(self.model.name().rsplit('/').next()).unwrap_or_default();
        let name = file_name(&format!("synth-{}", model.to_lowercase().replace(['.', ':', ' '], "-")));
        self.out.clone().unwrap_or_else(|| Path::new("traces").join(name))
    }
}
