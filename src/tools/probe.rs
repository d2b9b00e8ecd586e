//! Finds out which start addresses can be reached. It is a run in which a script opens each address and stops there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use url::Url;

use crate::domain::region::Region;
use crate::domain::task::{Rubric, Task};
use crate::net::site::Site;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::job::Job;
use crate::run::session::Session;
use crate::run::spec::{LimitSpec, RunSpec, defaults};
use crate::run::wiring::Overrides;
use crate::run::workload::{self, Workload};
use crate::store::trace::{self, Run, Status};
use crate::text::without_login;

/// A waiting room that takes longer than this counts as a block.
const MAX_QUEUE_SECONDS: u64 = 60;
pub const MOVED: &str = "moved";

pub struct Probe {
    /// The run's folder, which has the screenshots.
    pub folder: PathBuf,
    pub results: Vec<ProbeResult>,
}

#[derive(Serialize)]
pub struct ProbeResult {
    pub id: String,
    pub start_url: Url,
    /// `reachable`, `moved`, `blocked`, `unreachable` or `error`.
    pub state: &'static str,
    /// The address at which the browser ended up.
    pub url: Option<String>,
    pub evidence: Option<String>,
    pub screenshot: Option<PathBuf>,
}

/// Opens the start address of each task that the spec chooses. The spec's agent must be the reference agent.
pub async fn probe(mut spec: RunSpec, host: &Host) -> Result<Probe> {
    spec.validate().map_err(bad_input)?;
    let suite = workload::open_suite(&spec.shared.tasks, host).await?;
    let tasks = workload::select(&suite, &spec.shared.tasks)?;
    if suite.has_questions() || suite.items.is_some() {
        return Err(bad_input(anyhow!("questions and items have no start address, so there is nothing to probe")));
    }
    // An address that several tasks share is opened once.
    let mut jobs = Vec::new();
    let mut job_by_address = HashMap::new();
    for task in &tasks {
        job_by_address.entry(&task.brief.start_url).or_insert_with(|| {
            jobs.push(visit(task));
            jobs.len() - 1
        });
    }

    let name = format!("{}-probe-{}", suite.source.name.to_lowercase(), Region::default().date_at(Timestamp::now()));
    spec.execution.out.get_or_insert(Path::new(defaults::TRACES_FOLDER).join(trace::file_name(&name)));
    spec.execution.retry = true;
    spec.shared.limits = LimitSpec { max_steps: 1, max_seconds: None, max_queue_seconds: MAX_QUEUE_SECONDS };
    spec.shared.no_record = true;
    for agent in &mut spec.agents {
        agent.history_chars = 0;
    }
    let overrides = Overrides { no_default_limits: true, ..Overrides::default() };
    let session = Session::open_with(&spec, &Workload { suite, jobs }, host, &overrides).await.map_err(bad_input)?;
    session.play().await?;

    let run = session.contexts[0].run();
    let results = tasks.iter().map(|task| result(task, &session.jobs[job_by_address[&task.brief.start_url]], run));
    Ok(Probe { folder: run.folder.clone(), results: results.collect::<Result<_>>()? })
}

/// A job whose solution answers at once.
fn visit(task: &Task) -> Job {
    let solution = json!({"action": "answer", "text": ""}).as_object().cloned().into_iter().collect();
    Job { task: Task { rubric: Rubric { solution, ..Rubric::default() }, ..task.clone() }.into(), repeat: 1 }
}

fn result(task: &Task, visit: &Job, run: &Run) -> Result<ProbeResult> {
    let episode = run.episode(&visit.episode_id())?.with_context(|| format!("{} was not opened", task.id))?;
    let start_url = task.brief.start_url.as_ref().context("a task has no start address")?;
    let seen = episode.last.as_ref();
    let url = seen.map(|seen| seen.url.clone());
    let page_error = seen.and_then(|seen| seen.trouble.as_ref());
    let state = if episode.outcome.is_lost() {
        episode.outcome.status().name()
    } else if page_error.is_some() {
        Status::Unreachable.name()
    } else if url.as_ref().is_some_and(|url| has_moved(start_url, url)) {
        MOVED
    } else {
        "reachable"
    };
    let evidence = episode.outcome.detail().or(page_error.map(|error| error.evidence.as_str()));
    let screenshot = seen.and_then(|seen| seen.screenshot.as_ref());
    Ok(ProbeResult {
        id: task.id.clone(),
        start_url: without_login(start_url),
        state,
        url,
        evidence: evidence.map(str::to_owned),
        screenshot: screenshot.map(|image| run.episode_folder(&visit.episode_id()).join(&image.name)),
    })
}

/// Whether the address led to another site, or a deep link led to another page. A front page that redirects within
/// its site has not moved, since most of them do.
fn has_moved(start: &Url, landed: &str) -> bool {
    let path = |url: &Url| url.path().split(';').next().unwrap_or_default().trim_end_matches('/').to_owned();
    let is_other_page = !path(start).is_empty() && Url::parse(landed).is_ok_and(|landed| path(&landed) != path(start));
    is_other_page || Site::of(start.as_str()) != Site::of(landed)
}
