//! `gilnun synth`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::value_parser;

use super::config::Config;
use super::flags::{AgentFlags, BrowserFlags, BrowsingFlags, CostFlags, ModelFlags, ProviderFlags, RetryFlags};
use super::stderr::say;
use super::terminal::print;
use crate::domain::taxonomy::{self, FailureCode};
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::spec::{AgentSpec, ExecutionSpec, LimitSpec, ModelSpec, RunSpec, SearchSpec, SharedSpec, defaults};
use crate::tools::synth::{self, SynthResult, SynthSpec};

#[derive(clap::Args)]
#[command(mut_arg("model", |model| {
    model.required(true).help("The proposer, which reads pages in the browser and writes the questions")
}))]
pub struct Args {
    /// Addresses, files with one address on each line, or judged runs, whose failures give the pages and modes
    #[arg(required = true, value_name = "SEED")]
    seeds: Vec<String>,
    /// A model that must fail each question in search-only mode (may be repeated). Its score on them is biased low
    #[arg(long, required = true, value_name = "PROVIDER/NAME")]
    target: Vec<String>,
    /// The model that writes ordinary queries, and answers from the pages [default: the proposer]
    #[arg(long, value_name = "PROVIDER/NAME")]
    solver: Option<String>,
    /// The model that grades answers and labels failures [default: the proposer]
    #[arg(long, value_name = "PROVIDER/NAME")]
    judge: Option<String>,
    /// The failure modes to aim at, such as F4,F7 [default: a run's three most frequent, or else the proposer's choice]
    #[arg(long, value_name = "MODE", value_delimiter = ',', value_parser = failure_mode)]
    aim: Vec<FailureCode>,
    /// Questions whose style to follow, and which must not be repeated: a task file or a suite's name
    #[arg(long, value_name = "TASKS")]
    examples: Option<PathBuf>,
    /// The folder for the questions and the traces [default: traces/synth-MODEL]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the first N seeds
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// The number of questions to try for from each seed
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u16).range(1..=100))]
    per_seed: u16,
    /// The number of episodes at once
    #[arg(long, default_value_t = defaults::JOBS, value_name = "N")]
    jobs: usize,
    /// The number of steps in which the proposer reads pages, for each attempt
    #[arg(long, default_value_t = 15, value_name = "N")]
    max_steps: usize,
    /// The characters that the pages' text may take in a request to the proposer or the solver
    #[arg(long, default_value_t = 30_000, value_name = "N", value_parser = value_parser!(u32).range(500..))]
    page_chars: u32,
    /// The number of ordinary searches that must not show the answer
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = value_parser!(u16).range(1..=20))]
    queries: u16,
    /// The number of searches for each target, and for the proposer while it reads
    #[arg(long, default_value_t = defaults::SEARCHES_PER_QUESTION, value_name = "N")]
    search_budget: usize,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    retrying: RetryFlags,
    /// Resume although the same model or search provider is now at another --base-url or --search-url
    #[arg(long)]
    endpoint_moved: bool,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    cost: CostFlags,
    #[command(flatten)]
    search: ProviderFlags,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    browsing: BrowsingFlags,
}

fn failure_mode(typed: &str) -> Result<FailureCode, &'static str> {
    let is_typed = |code: &FailureCode| code.to_string().eq_ignore_ascii_case(typed.trim());
    taxonomy::target_modes().into_iter().find(is_typed).ok_or("give a mode from F1 to F8")
}

pub async fn run(args: &Args, config: &Config, host: Host) -> Result<()> {
    let host = args.browser.apply_to(host);
    let flags = args.agent.spec(args.model.spec().map_err(bad_input)?, args.browsing.viewport);
    for proposer in config.agents(&args.model.model, &flags).map_err(bad_input)? {
        let spec = args.spec(proposer, config).map_err(bad_input)?;
        let SynthResult { folder, summary, stopped_by } = synth::write_questions(spec, &host).await?;
        print(if args.json { serde_json::to_string_pretty(&summary)? } else { format!("\n{}", summary.text()) })?;
        if let Some(error) = stopped_by {
            return Err(error);
        }
        say(format!("Each draft and its gates: gilnun review {}", folder.join("drafts").display()));
        ensure!(
            summary.open_seeds == 0,
            "seeds that are not finished: {}. Drafts that a provider or a judge left undecided: {}. \
            The others have no draft, as the warnings above say. The same command tries again",
            summary.open_seeds,
            summary.undecided
        );
    }
    Ok(())
}

impl Args {
    fn spec(&self, proposer: AgentSpec, config: &Config) -> Result<SynthSpec> {
        let model =
            |name: &String| anyhow::Ok(config.named_model(name)?.unwrap_or_else(|| beside(name, &proposer.model)));
        let shared = SharedSpec {
            limits: LimitSpec { max_steps: self.max_steps, ..LimitSpec::default() },
            search: SearchSpec { budget: Some(self.search_budget), ..self.search.spec() },
            browser: self.browsing.spec(),
            ..SharedSpec::default()
        };
        let execution = ExecutionSpec {
            out: self.out.clone(),
            jobs: Some(self.jobs),
            retries: self.retrying.retries,
            max_outage_seconds: self.retrying.outage.max_outage_seconds,
            endpoint_moved: self.endpoint_moved,
            cost: self.cost.spec(),
            ..self.browsing.execution()
        };
        Ok(SynthSpec {
            seeds: self.seeds.clone(),
            max_seeds: self.limit.map(usize::from),
            per_seed: self.per_seed.into(),
            aims: self.aim.clone(),
            examples: self.examples.clone(),
            page_chars: self.page_chars as usize,
            queries: self.queries.into(),
            targets: self.target.iter().map(model).collect::<Result<_>>()?,
            solver: self.solver.as_ref().map(model).transpose()?,
            judge: self.judge.as_ref().map(model).transpose()?,
            reading: RunSpec { agents: vec![proposer], shared, execution },
        })
    }
}

/// A model that has only a name is on the proposer's server, if it has the same provider.
fn beside(name: &str, proposer: &ModelSpec) -> ModelSpec {
    let mut model = ModelSpec { request_timeout: proposer.request_timeout, ..ModelSpec::new(name) };
    if model.api() == proposer.api() {
        model.base_url = proposer.base_url.clone();
        model.key_variable = proposer.key_variable.clone();
    }
    model
}
