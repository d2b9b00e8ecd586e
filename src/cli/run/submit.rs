//! `gilnun run --temporal`: places an order for what is left to do, or finds the one under way, and collects its episodes.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use uuid::Uuid;

use super::setup::Common;
use super::{Args, chosen, conclude, fitted, folders, stopped, unfinished};
use crate::cli::config::Config;
use crate::cli::progress::{Bar, say};
use crate::cli::{Done, Failure, interruption};
use crate::run::job::Job;
use crate::run::temporal::{self, Collector, Item, Order, Round, Store, Temporal};
use crate::store::trace::{Run, RunWriter, Spenders, file_name};

const USUAL_JOBS: NonZeroUsize = NonZeroUsize::new(256).expect("it is not zero");
/// Temporal allows a workflow 2,000 activities at once.
const MOST_JOBS: NonZeroUsize = NonZeroUsize::new(1000).expect("it is not zero");

struct Submitter<'a> {
    args: &'a Args,
    temporal: Temporal,
    store: &'a Store,
    runs: Vec<Run>,
    collector: Collector<'a>,
}

pub async fn run(address: &str, models: &[Args], config: &Config) -> Done {
    let (args, (suite, jobs)) = (&models[0], chosen(&models[0]).await?);
    let common = Common::new(models, &suite, &jobs, config, None).await.map_err(Failure::Input)?;
    let command = config.portable(models).map_err(Failure::Input)?;
    let temporal = Temporal::connect(address, &args.fleet.queue).await?;
    let writers = writers(models, &common).await.map_err(Failure::Input)?;
    let runs = Vec::from_iter(writers.iter().map(|writer| writer.run.clone()));
    let store = store(args, &runs[0]).map_err(Failure::Input)?;
    let mut submitter = Submitter { args, temporal, store: &store, runs, collector: Collector::new(&store, &writers) };

    let (number, under_way) = submitter.catch_up().await?;
    let order = match under_way {
        None if args.fleet.cancel => return Err(Failure::Input(anyhow!("this run is not under way at {address}"))),
        None => submitter.place(number, command, &common).await?,
        under_way => under_way,
    };
    if let Some(order) = order
        && !submitter.follow(&order).await?
    {
        say("The run goes on at the workers. The same command attaches again, and with --cancel stops it.");
        return Ok(());
    }
    conclude(&submitter.runs)
}

async fn writers(models: &[Args], common: &Common<'_>) -> Result<Vec<RunWriter>> {
    let mut writers = Vec::new();
    for args in models {
        let manifest = args.plan(common, writers.is_empty()).await?.manifest;
        writers.push(RunWriter::open(&args.folder(common), manifest, args.endpoint_moved)?);
    }
    Ok(writers)
}

/// Named after the folder as it was typed, so that the same command finds it from any machine.
fn store(args: &Args, run: &Run) -> Result<Store> {
    let folder = run.folder.components().collect::<std::path::PathBuf>().display().to_string();
    Store::create(&match &args.fleet.store {
        Some(place) => format!("{}/{}", place.trim_end_matches('/'), file_name(folder.trim_start_matches("./"))),
        None => format!("{folder}/.store"),
    })
}

impl Submitter<'_> {
    /// Collects from the orders that are over. Gives how many orders there are, and the one under way.
    async fn catch_up(&mut self) -> Done<(usize, Option<Order>)> {
        let is_running = self.temporal.is_running(self.store).await?;
        let mut orders = Order::all_in(self.store).await?;
        let (number, under_way) = (orders.len(), orders.pop_if(|_| is_running));
        for order in &orders {
            match self.require_alike(order) {
                Ok(()) => self.collector.all(order, None).await?,
                Err(_) if self.collector.waiting(order).await?.is_empty() => {}
                Err(error) => return Err(Failure::Input(error)),
            }
        }
        if let Some(order) = &under_way {
            self.require_alike(order).map_err(Failure::Input)?;
            say(format!("Attaching to {}, which keeps the tasks, judges and limits it began with.", self.name()));
        }
        Ok((number, under_way))
    }

    fn require_alike(&self, order: &Order) -> Result<()> {
        let mut differences = order.differences(self.runs.iter().map(|run| &run.manifest));
        differences.extend((!order.fits(&self.runs)).then(|| "it has more tasks or repeats".to_owned()));
        let differences = differences.join("\n  ");
        ensure!(
            differences.is_empty(),
            "the run in {} has other settings:\n  {differences}\nGive those, or a new folder with --out",
            self.store.location
        );
        Ok(())
    }

    /// Nothing if nothing is left to do.
    async fn place(&self, number: usize, command: serde_json::Value, common: &Common<'_>) -> Result<Option<Order>> {
        let (Common { suite, jobs, budget, .. }, runs) = (common, &self.runs);
        let places: HashMap<_, _> = suite.tasks.iter().enumerate().map(|(place, task)| (&task.id, place)).collect();
        let left = unfinished(runs, jobs, self.args.retry)?.into_iter();
        let item = |(run, job): (usize, &Job)| {
            let is_retry = !runs[run].needs(&job.episode_id(), false)?;
            Ok(Item { run, task: places[&job.task.id], repeat: job.repeat, is_retry })
        };
        let items = left.map(item).collect::<Result<Vec<_>>>()?;
        let (count, total) = (items.len(), runs.len() * jobs.len());
        if items.is_empty() {
            say(format!("All {total} episodes in {} are played already.", folders(runs, ", ")));
            return Ok(None);
        }
        let spent = runs.iter().map(|run| run.spent_towards_cap(Spenders::All, &budget.prices)).sum::<Result<f64>>()?;
        let mut manifests = Vec::from_iter(runs.iter().map(|run| run.manifest.outline()));
        manifests.iter_mut().for_each(|manifest| manifest.gilnun = env!("CARGO_PKG_VERSION").to_owned());
        let order = Order {
            id: Uuid::new_v4().simple().to_string(),
            command,
            suite: (*suite).clone(),
            manifests,
            spent,
            items,
        };
        let width = self.args.browsing.width(self.args.jobs.unwrap_or(USUAL_JOBS).min(MOST_JOBS));
        let round = Round::first(self.store, number, &order, fitted(width, &runs[0].manifest.settings), budget.cap)?;
        order.place(self.store, number).await?;
        self.temporal.start(self.store, round).await?;
        say(format!("Submitted {}: {count} of {total} episodes, for `gilnun worker` to play.", self.name()));
        Ok(Some(order))
    }

    /// Gives whether it saw the order to its end.
    async fn follow(&mut self, order: &Order) -> Done<bool> {
        let (leave, Self { args, temporal, store, runs, collector }) = (interruption()?, self);
        collector.finished(order, None).await?;
        let done = store.list(&order.done()).await?.len();
        if done > 0 {
            say(format!("{done} of its {} episodes are finished.", order.items.len()));
        }
        if args.fleet.detach {
            return Ok(false);
        }
        if args.fleet.cancel {
            temporal.cancel(store).await?;
            say("Waiting for a worker to wind the run up.");
        }
        let bar = Bar::new(order.items.len().saturating_sub(done), runs.len() > 1);
        let collect = async {
            loop {
                let began = Instant::now();
                collector.finished(order, Some(&bar)).await?;
                // A long list is asked for less often.
                tokio::time::sleep((began.elapsed() * 5).clamp(Duration::from_secs(1), Duration::from_secs(30))).await;
            }
        };
        let ending = tokio::select! {
            ending = temporal.ending(store) => ending?,
            failed = collect => return failed,
            () = leave => return Ok(false),
        };
        collector.all(order, Some(&bar)).await?;
        match args.fleet.store {
            Some(_) => store.forget_turns().await?,
            None => _ = std::fs::remove_dir_all(&store.location),
        }
        match ending.filter(|_| !args.fleet.cancel) {
            Some(reason) => Err(stopped(&anyhow!(reason), &folders(runs, ", "))),
            None => Ok(true),
        }
    }

    fn name(&self) -> String {
        format!("{} as the workflow {}", folders(&self.runs, ", "), temporal::workflow_id(self.store))
    }
}
