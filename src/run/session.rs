//! Plays a spec's runs on this machine.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::error::bad_input;
use super::frontend::show_waits;
use super::host::Host;
use super::job::{Driver, Job, Pages, RunContext};
use super::judging;
use super::pool::{self, Assignment, Concurrency};
use super::preflight::preflight;
use super::replay::OriginalEpisode;
use super::spec::{RunSpec, defaults};
use super::unreached::charge_machine_if_no_site_answered;
use super::wiring::{Overrides, RunInputs, Services, agents, wire};
use super::workload::Workload;
use crate::store::trace::{CostScope, Run};

/// The wired runs of one spec. No other process can write to their folders while it exists.
pub struct Session {
    /// There is one for each agent.
    pub contexts: Vec<Arc<RunContext>>,
    pub jobs: Vec<Job>,
    concurrency: Concurrency,
    retry: bool,
    host: Host,
    pub services: Arc<Services>,
}

impl Session {
    /// Validates the spec, loads its tasks, and goes on as [`Self::open_with`] does.
    pub async fn open(spec: &RunSpec, host: &Host, overrides: &Overrides) -> Result<Self> {
        // Episodes use `block_in_place`, which panics on any other runtime.
        ensure!(
            Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread,
            "gilnun needs Tokio's multi-threaded runtime; use #[tokio::main], or flavor = \"multi_thread\" in a test"
        );
        spec.validate().map_err(bad_input)?;
        let workload = Workload::load(spec, host).await?;
        Self::open_with(spec, &workload, host, overrides).await.map_err(bad_input)
    }

    /// Starts the services of a valid spec and wires it. What its runs spent earlier counts towards the cost cap.
    pub async fn open_with(spec: &RunSpec, workload: &Workload, host: &Host, overrides: &Overrides) -> Result<Self> {
        workload.prepare_items(spec, host).await?;
        let services = Services::start(spec, &workload.suite, host).await?;
        let session = Self::wire(RunInputs { spec, workload, services: &services, host, overrides }).await?;
        for context in &session.contexts {
            let settings = context.settings();
            let budget = &session.services.budget;
            budget.carry_over(context.run().spent_towards_cap(CostScope::All, budget)?);
            if let Driver::Model(agent) = &context.driver
                && let Some(dialect) = agents::describe_dialect(agent, settings)
            {
                host.say(format!("{}: dialect {dialect}.", settings.agent.model));
            }
            // What a site showed in an earlier live replay says nothing about what it shows now.
            if matches!(context.pages, Pages::Replay(_)) && settings.archive.live {
                session.jobs.iter().try_for_each(|job| context.writer.reopen_episode(&job.episode_id()))?;
            }
        }
        Ok(session)
    }

    /// Only wires a spec. The caller has started its services, and counts what was spent earlier.
    pub async fn wire(inputs: RunInputs<'_>) -> Result<Self> {
        Ok(Self {
            contexts: wire(inputs).await?,
            jobs: inputs.workload.jobs.clone(),
            concurrency: concurrency(inputs.spec, inputs.spec.execution.jobs.unwrap_or(defaults::JOBS)),
            retry: inputs.spec.execution.retry,
            host: inputs.host.clone(),
            services: inputs.services.clone(),
        })
    }

    pub fn runs(&self) -> Vec<Run> {
        self.contexts.iter().map(|context| context.run().clone()).collect()
    }

    /// The first job of this task that the first run still needs.
    pub fn next_job(&self, task_id: &str) -> Result<&Job> {
        for job in self.jobs.iter().filter(|job| job.task.id == task_id) {
            if self.contexts[0].run().needs_playing(&job.episode_id(), self.retry)? {
                return Ok(job);
            }
        }
        let cause = if self.jobs.iter().any(|job| job.task.id == task_id) {
            "its episodes are finished; raise spec.shared.tasks.repeat, or set another spec.execution.out"
        } else {
            "the spec has no such task"
        };
        Err(bad_input(anyhow!("cannot start {task_id}, since {cause}")))
    }

    /// Judges the episodes that were finished earlier, and then plays the rest.
    pub async fn play(&self) -> Result<()> {
        self.judge_finished(&[]).await?;
        self.play_unfinished().await
    }

    /// `only` has task ids, or is empty for all.
    pub async fn judge_finished(&self, only: &[String]) -> Result<()> {
        for context in &self.contexts {
            judging::judge_finished(&context.judges, context.run(), only, self.concurrency.jobs, &self.host).await?;
        }
        Ok(())
    }

    pub async fn play_unfinished(&self) -> Result<()> {
        let runs = self.runs();
        let assign = |(run, job): (usize, &Job)| Assignment { context: self.contexts[run].clone(), job: job.clone() };
        let left: Vec<Assignment> = unfinished(&runs, &self.jobs, self.retry)?.into_iter().map(assign).collect();
        let total = runs.len() * self.jobs.len();
        let folders = folder_list(&runs, ", ");
        // A large run's manifest takes much memory, and is not needed twice.
        drop(runs);
        if left.is_empty() {
            self.host.say(format!("All {total} episodes in {folders} are played already."));
            return Ok(());
        }
        let left = self.with_usable_originals(left)?;
        for context in &self.contexts {
            context.expect_same_model()?;
            self.recall_reached_sites(context)?;
        }
        let mut interruption = self.host.frontend.interruption()?;
        let browser = tokio::select! {
            checked = preflight(&left) => checked?,
            () = &mut interruption => return Err(anyhow!("interrupted")),
        };
        let verb = if left.len() < total { "Resuming" } else { "Writing" };
        let place = browser.as_ref().map_or("with no browser".to_owned(), |browser| format!("in {}", browser.version));
        self.host.say(format!("{verb} {folders}: {} of {total} episodes to do, {place}.", left.len()));
        let progress = self.host.frontend.progress(left.len(), self.contexts.len() > 1);
        let stop = async {
            interruption.await;
            anyhow!("interrupted")
        };
        let waits = self.services.retry_policy.outage.notices.listen();
        let played = tokio::select! {
            played = pool::run(left, self.concurrency, browser, progress.clone(), stop) => played,
            never = show_waits(progress.as_ref(), waits) => match never {},
        };
        let charge = |context: &Arc<RunContext>| charge_machine_if_no_site_answered(&context.writer, &self.jobs);
        played.and(self.contexts.iter().try_for_each(charge)).map_err(|error| stopped(&error, &folders))
    }

    /// The sites that a resumed run reached earlier can show whether the network works now.
    fn recall_reached_sites(&self, context: &RunContext) -> Result<()> {
        for job in self.jobs.iter().filter(|job| context.network().is_some() && job.public_site().is_some()) {
            if let Some(episode) = context.run().episode(&job.episode_id())? {
                context.note_reached_site(&episode);
            }
        }
        Ok(())
    }

    /// Leaves out the jobs whose recorded episode is damaged. They stay unfinished.
    fn with_usable_originals(&self, assignments: Vec<Assignment>) -> Result<Vec<Assignment>> {
        let total = assignments.len();
        let mut usable = Vec::new();
        for assignment in assignments {
            let Assignment { context, job } = &assignment;
            let is_usable = |run| OriginalEpisode::is_usable(run, &context.settings().archive, &job.episode_id());
            if context.pages.earlier_run().map_or(Ok(true), is_usable)? {
                usable.push(assignment);
            }
        }
        ensure!(!usable.is_empty(), "nothing can be played, because the recording of each episode to do is damaged");
        if usable.len() < total {
            self.host.say(format!("Left unfinished, because their recordings are damaged: {}.", total - usable.len()));
        }
        Ok(usable)
    }
}

pub fn concurrency(spec: &RunSpec, jobs: usize) -> Concurrency {
    // Recorded pages need no limit for each site, and no cooldown.
    if spec.shared.pages.recorded_run().is_some() {
        return Concurrency { jobs, site_jobs: jobs, back_off: Duration::ZERO };
    }
    let back_off = Duration::from_secs_f64(spec.execution.back_off);
    Concurrency { jobs, site_jobs: spec.execution.site_jobs, back_off }
}

/// The jobs that each run still needs, with the run's index.
///
/// The agents do each task one after another, so that they meet its site in the same state. They take turns to go
/// first, since a site may treat its second visitor worse.
pub fn unfinished<'a>(runs: &[Run], jobs: &'a [Job], retry: bool) -> Result<Vec<(usize, &'a Job)>> {
    let mut left = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        for run in (index..index + runs.len()).map(|turn| turn % runs.len()) {
            if runs[run].needs_playing(&job.episode_id(), retry)? {
                left.push((run, job));
            }
        }
    }
    Ok(left)
}

pub fn folder_list(runs: &[Run], separator: &str) -> String {
    runs.iter().map(|run| run.folder.display().to_string()).collect::<Vec<_>>().join(separator)
}

/// The error for a run that ended early.
pub fn stopped(reason: &anyhow::Error, folders: &str) -> anyhow::Error {
    anyhow!("{reason:#}.\nFinished episodes are kept in {folders}, and the same command resumes.")
}
