//! What a Rust program uses to play a spec, to step an episode by hand, and to read a run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::error::bad_input;
use super::host::Host;
use super::job::{self, Attempt, Job, RunContext};
use super::pool::Assignment;
use super::preflight::preflight;
use super::session::Session;
use super::spec::{AgentKind, RunSpec};
use super::wiring::Overrides;
use crate::domain::verdict::JudgeChoice;
use crate::env::{Env, EnvResult};
use crate::eval::report::{Format, Report};
use crate::store::trace::{EpisodeId, Run};

/// Plays a spec, as `gilnun run` does, and returns one folder for each agent. Calling it again resumes the run.
///
/// It needs Tokio's multi-threaded runtime. It reports its progress through `tracing`, and prints nothing.
pub async fn run(spec: &RunSpec, host: &Host) -> Result<Vec<RunFolder>> {
    let session = Session::open(spec, host, &Overrides::default()).await?;
    session.play().await?;
    Ok(session.runs().into_iter().map(RunFolder).collect())
}

/// A run whose episodes your program steps itself. They get the same limits, trace and judges as any agent's.
pub struct ManualRun(Session);

impl ManualRun {
    /// Opens the run's folder, and tries the browser and the judges. The spec must have one agent, named `own/NAME`.
    pub async fn open(spec: &RunSpec, host: &Host) -> Result<Self> {
        if !matches!(spec.agents.as_slice(), [agent] if agent.model.kind() == AgentKind::Own) {
            return Err(bad_input(anyhow!("a run that you step yourself needs one agent, named own/NAME")));
        }
        let overrides = Overrides { is_stepped_by_caller: true, ..Overrides::default() };
        let session = Session::open(spec, host, &overrides).await?;
        let assign = |job: &Job| Assignment { context: session.contexts[0].clone(), job: job.clone() };
        let assignments: Vec<Assignment> = session.jobs.iter().map(assign).collect();
        preflight(&assignments).await?;
        Ok(Self(session))
    }

    /// Starts the next unfinished episode of this task, in a browser of its own. The `Env` is at its first view.
    /// Give it to [`finish`](Self::finish) before you start the same task again.
    pub async fn start(&self, task_id: &str) -> Result<Env> {
        let context = self.context();
        let job = self.0.next_job(task_id)?;
        let original = job.original(context)?;
        let attempt = Attempt::new(context, job, original.as_ref());
        attempt.start(context.launch_browser().await?, 0, Arc::new(|_| {})).await
    }

    /// Closes an episode that is over, writes it and has it judged. Returns whether it passed, or `None` if it was
    /// lost or nothing ruled on it.
    pub async fn finish(&self, env: Env) -> Result<Option<bool>> {
        let context = self.context();
        let id = env.episode_id();
        let is_from_this_run = env.folder() == context.run().episode_folder(&id);
        let job = self.0.jobs.iter().find(|job| is_from_this_run && job.episode_id() == id);
        let job = job.context("this Env is from another run; finish it with the ManualRun that started it")?;
        let original = job.original(context)?;
        let EnvResult { episode, verdict, recorder, .. } =
            Attempt::new(context, job, original.as_ref()).finish(env).await?;
        job::save(context, recorder, &episode, verdict.as_ref()).await?;
        let finished = job::judge_saved(context, episode, verdict).await?;
        Ok(finished.verdict.and_then(|verdict| verdict.success))
    }

    /// The run's folder, with the episodes that are finished so far.
    pub fn folder(&self) -> RunFolder {
        RunFolder(self.context().run().clone())
    }

    fn context(&self) -> &RunContext {
        &self.0.contexts[0]
    }
}

/// A run on disk. Its episodes, steps and report are JSON, with the fields that the manual's reference lists.
pub struct RunFolder(Run);

impl RunFolder {
    /// Opens a run, or a folder of its shards.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Run::open(path.as_ref()).map(Self).map_err(bad_input)
    }

    /// Where the run is.
    pub fn path(&self) -> &Path {
        &self.0.folder
    }

    /// The `episode.json` of each finished episode. A damaged one is left out, with a warning in the log.
    pub fn episodes(&self) -> Result<Vec<Value>> {
        self.0.episodes(&[])?.iter().map(|episode| Ok(serde_json::to_value(episode)?)).collect()
    }

    /// The lines of an episode's `steps.jsonl`, as they are stored. `repeat` is counted from 1.
    pub fn steps(&self, task_id: &str, repeat: u32) -> Result<Vec<Value>> {
        let mut steps = Vec::new();
        self.0.for_each_step_record(&self.episode_id(task_id, repeat)?, |record| {
            steps.push(record);
            Ok(())
        })?;
        Ok(steps)
    }

    /// The whole request of a step, of which its line has only what is new. It is null if the step has none.
    pub fn request(&self, task_id: &str, repeat: u32, step: usize) -> Result<Value> {
        Ok(serde_json::to_value(self.0.request(&self.episode_id(task_id, repeat)?, step)?)?)
    }

    fn episode_id(&self, task_id: &str, repeat: u32) -> Result<EpisodeId> {
        let id = EpisodeId { task: task_id.to_owned(), repeat };
        ensure!(self.0.manifest.planned.contains(&id), "the run has no episode {}", id.name());
        Ok(id)
    }

    /// The run's figures: its object in the output of `gilnun report --json`.
    pub fn report(&self) -> Result<Value> {
        let mut reports: Value = serde_json::from_str(&self.render_report(Format::Json)?)?;
        Ok(reports[0].take())
    }

    /// The output of `gilnun report --format FORMAT`.
    pub fn render_report(&self, format: Format) -> Result<String> {
        Report::of(std::slice::from_ref(&self.0), JudgeChoice::default())?.render(format)
    }
}
