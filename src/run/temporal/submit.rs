//! Places an order for the episodes that a run still needs, or finds the order that is running, and collects its
//! episodes. The submitter needs no key and no browser.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use uuid::Uuid;

use super::client::{Temporal, workflow_id};
use super::collect::Collector;
use super::order::{Order, OrderItem};
use super::secrets::require_no_secret;
use super::store::Store;
use super::task_files;
use super::wait_relay::WaitReader;
use super::workflow::WorkflowState;
use crate::run::credentials::KeyPolicy;
use crate::run::error::bad_input;
use crate::run::frontend::{Progress, show_waits};
use crate::run::host::Host;
use crate::run::replay::OriginalEpisode;
use crate::run::session::{concurrency, folder_list, stopped, unfinished};
use crate::run::spec::{RunSpec, defaults};
use crate::run::unreached::charge_machine_if_no_site_answered;
use crate::run::wiring::{Overrides, RunInputs, RunPlan, Services};
use crate::run::workload::Workload;
use crate::store::trace::{CostScope, Run, RunWriter, file_name};

/// Temporal allows a workflow 2,000 activities at once.
const MAX_JOBS: usize = 1000;

pub struct SubmitOptions {
    /// The Temporal server, as `HOST:PORT`.
    pub address: String,
    pub queue: String,
    /// A shared folder or an S3 prefix. The default is in the run's folder.
    pub store: Option<String>,
    /// Collects what is finished, and does not wait for the rest.
    pub detach: bool,
    /// Stops the run on the workers.
    pub cancel: bool,
}

struct Submitter<'a> {
    inputs: RunInputs<'a>,
    options: &'a SubmitOptions,
    temporal: Temporal,
    store: &'a Store,
    runs: Vec<Run>,
    /// The run whose pages are used again.
    earlier_run: Option<Run>,
    collector: Collector<'a>,
}

/// Returns the runs once they are over, or `None` if they go on at the workers.
pub async fn submit(spec: &RunSpec, options: &SubmitOptions, host: &Host) -> Result<Option<Vec<Run>>> {
    let mut host = host.clone();
    host.credentials.key_policy = KeyPolicy::Unused;
    spec.validate().map_err(bad_input)?;
    let workload = Workload::load(spec, &host).await?;
    require_suitable(spec, &workload).map_err(bad_input)?;
    let services = Services::start(spec, &workload.suite, &host).await.map_err(bad_input)?;
    let temporal = Temporal::connect(&options.address, &options.queue, services.retry_policy.outage.clone()).await?;
    let inputs =
        RunInputs { spec, workload: &workload, services: &services, host: &host, overrides: &Overrides::default() };
    let plans = inputs.plan().await.map_err(bad_input)?;
    let earlier_run = plans.first().and_then(|plan| plan.pages.earlier_run()).cloned();
    let open = |plan: RunPlan| RunWriter::open(&plan.folder, plan.manifest, spec.execution.endpoint_moved);
    let writers = plans.into_iter().map(open).collect::<Result<Vec<_>>>().map_err(bad_input)?;
    let runs: Vec<Run> = writers.iter().map(|writer| writer.run.clone()).collect();
    let store = open_store(options, &runs[0], &host).map_err(bad_input)?;
    let collector = Collector::open(&store, &writers)?;
    let submitted = Submitter { inputs, options, temporal, store: &store, runs, earlier_run, collector }.submit().await;
    if matches!(submitted, Ok(None)) {
        return submitted;
    }
    let charged = writers.iter().try_for_each(|writer| charge_machine_if_no_site_answered(writer, &workload.jobs));
    submitted.and_then(|runs| charged.map(|()| runs))
}

fn require_suitable(spec: &RunSpec, workload: &Workload) -> Result<()> {
    ensure!(
        workload.suite.items.is_none(),
        "items need no browser, so one machine keeps a model busy; use --jobs or --shard, and not --temporal"
    );
    serde_json::to_vec(spec).context("with --temporal, every path must be UTF-8")?;
    require_no_secret(spec)
}

/// The store is named after the run's folder as it was typed, so that the same command finds it from any machine.
fn open_store(options: &SubmitOptions, run: &Run, host: &Host) -> Result<Store> {
    let folder = run.folder.components().collect::<PathBuf>().display().to_string();
    let location = match &options.store {
        Some(place) => format!("{}/{}", place.trim_end_matches('/'), file_name(folder.trim_start_matches("./"))),
        None => format!("{folder}/.store"),
    };
    Store::create(&location, &host.credentials)
}

impl Submitter<'_> {
    async fn submit(mut self) -> Result<Option<Vec<Run>>> {
        let is_running = self.temporal.is_running(self.store).await?;
        let mut earlier_orders = Order::all_in(self.store).await?;
        let next_number = earlier_orders.len();
        let running = earlier_orders.pop_if(|_| is_running);
        self.collect_earlier(&earlier_orders).await?;
        let order = match running {
            Some(order) => {
                self.require_same_settings(&order)?;
                self.say(format!(
                    "Attaching to {}, which keeps the tasks, judges and limits it began with.",
                    self.name()
                ));
                Some(order)
            }
            None if self.options.cancel => {
                return Err(bad_input(anyhow!("this run is not under way at {}", self.options.address)));
            }
            None => self.place_order(next_number).await?,
        };
        if let Some(order) = order
            && !self.follow(&order).await?
        {
            self.say("The run goes on at the workers. The same command attaches again, and with --cancel stops it.");
            return Ok(None);
        }
        Ok(Some(self.runs))
    }

    /// An order with other settings is no obstacle if nothing of it is left to collect.
    async fn collect_earlier(&mut self, orders: &[Order]) -> Result<()> {
        for order in orders {
            match self.require_same_settings(order) {
                Ok(()) => self.collector.collect_all(order, None).await?,
                Err(_) if self.collector.waiting(order).await?.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn require_same_settings(&self, order: &Order) -> Result<()> {
        let mut differences = order.differences(self.runs.iter().map(|run| &run.manifest));
        if !order.fits(&self.runs) {
            differences.push("it has more tasks or repeats".to_owned());
        }
        if differences.is_empty() {
            return Ok(());
        }
        Err(bad_input(anyhow!(
            "the run in {} has other settings:\n  {}\nGive those, or a new folder with --out",
            self.store.location,
            differences.join("\n  ")
        )))
    }

    /// Returns `None` if nothing is left to do.
    async fn place_order(&self, number: usize) -> Result<Option<Order>> {
        let RunInputs { spec, workload, services, .. } = self.inputs;
        let items = self.unfinished_items()?;
        let total = self.runs.len() * workload.jobs.len();
        if items.is_empty() {
            self.say(format!("All {total} episodes in {} are played already.", folder_list(&self.runs, ", ")));
            return Ok(None);
        }
        let mut spent = 0.0;
        let mut manifests = Vec::new();
        for run in &self.runs {
            spent += run.spent_towards_cap(CostScope::All, &services.budget)?;
            let mut manifest = run.manifest.without_episodes();
            manifest.gilnun = env!("CARGO_PKG_VERSION").to_owned();
            manifests.push(manifest);
        }
        let id = Uuid::new_v4().simple().to_string();
        let order = Order { id, spec: Some(spec.clone()), suite: workload.suite.clone(), manifests, spent, items };
        let jobs = spec.execution.jobs.unwrap_or(defaults::JOBS_ON_WORKERS).min(MAX_JOBS);
        let state = WorkflowState::new(self.store, number, &order, concurrency(spec, jobs), services.budget.cap)?;
        task_files::send(&order, self.store).await?;
        order.place(self.store, number).await?;
        self.temporal.start(self.store, state).await?;
        let count = order.items.len();
        self.say(format!("Submitted {}: {count} of {total} episodes, for `gilnun worker` to play.", self.name()));
        Ok(Some(order))
    }

    fn unfinished_items(&self) -> Result<Vec<OrderItem>> {
        let Workload { suite, jobs } = self.inputs.workload;
        let task_indices: HashMap<_, _> =
            suite.tasks.iter().enumerate().map(|(index, task)| (&task.id, index)).collect();
        let mut items = Vec::new();
        for (run, job) in unfinished(&self.runs, jobs, self.inputs.spec.execution.retry)? {
            if let Some(earlier) = &self.earlier_run
                && !OriginalEpisode::is_usable(earlier, &self.runs[run].manifest.settings.archive, &job.episode_id())?
            {
                continue;
            }
            let is_retry = !self.runs[run].needs_playing(&job.episode_id(), false)?;
            items.push(OrderItem { run, task: task_indices[&job.task.id], repeat: job.repeat, is_retry });
        }
        Ok(items)
    }

    /// Collects episodes as they finish. Returns whether it followed the order to its end.
    async fn follow(&mut self, order: &Order) -> Result<bool> {
        let frontend = &self.inputs.host.frontend;
        let mut interruption = frontend.interruption()?;
        self.collector.collect_finished(order, None).await?;
        let done = order.done_items(self.store).await?.len();
        if done > 0 {
            self.say(format!("{done} of its {} episodes are finished.", order.items.len()));
        }
        if self.options.detach {
            show_workers_wait(&mut WaitReader::default(), self.store, order, None).await?;
            return Ok(false);
        }
        if self.options.cancel {
            self.temporal.cancel(self.store).await?;
            self.say("Waiting for a worker to stop the run.");
        }
        // Until now an error came at once, since the user was there to correct it.
        self.collector.store = self.store.waiting(Some(&self.temporal.outage_policy));
        let progress = frontend.progress(order.items.len().saturating_sub(done), self.runs.len() > 1);
        let own_waits = self.temporal.outage_policy.notices.listen();
        let keep_collecting = async {
            let mut wait_reader = WaitReader::default();
            loop {
                let began = Instant::now();
                show_workers_wait(&mut wait_reader, &self.collector.store, order, Some(progress.as_ref())).await?;
                self.collector.collect_finished(order, Some(progress.as_ref())).await?;
                // A list that takes long is asked for less often.
                tokio::time::sleep((began.elapsed() * 5).clamp(Duration::from_secs(1), Duration::from_secs(30))).await;
            }
        };
        let stop_reason = tokio::select! {
            ended = self.temporal.wait_for_end(self.store) => ended?,
            failed = keep_collecting => return failed,
            never = show_waits(progress.as_ref(), own_waits) => match never {},
            () = &mut interruption => return Ok(false),
        };
        tokio::select! {
            collected = self.collector.collect_all(order, Some(progress.as_ref())) => collected?,
            () = interruption => return Err(stopped(&anyhow!("interrupted"), &folder_list(&self.runs, ", "))),
        }
        match self.options.store {
            Some(_) => self.collector.store.clear_reservations().await?,
            None => _ = std::fs::remove_dir_all(&self.store.location),
        }
        match stop_reason.filter(|_| !self.options.cancel) {
            Some(reason) => Err(stopped(&anyhow!(reason), &folder_list(&self.runs, ", "))),
            None => Ok(true),
        }
    }

    fn name(&self) -> String {
        format!("{} as the workflow {}", folder_list(&self.runs, ", "), workflow_id(self.store))
    }

    fn say(&self, line: impl AsRef<str>) {
        self.inputs.host.say(line);
    }
}

async fn show_workers_wait(
    reader: &mut WaitReader,
    store: &Store,
    order: &Order,
    progress: Option<&dyn Progress>,
) -> Result<()> {
    if let Some(notice) = reader.read(store, &order.wait_key()).await? {
        tracing::warn!("{}", notice.message);
        if let Some(progress) = progress {
            progress.waits_until(notice.next_try);
        }
    }
    Ok(())
}
