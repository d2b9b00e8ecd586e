//! `gilnun tasks --probe`: a run in which a script opens each start address, and stops there.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use url::Url;

use crate::cli::browser::{BrowserArgs, BrowsingArgs};
use crate::cli::progress::say;
use crate::cli::{Done, Failure, print, replay, run};
use crate::datasets::Suite;
use crate::datasets::protocol;
use crate::domain::region::Region;
use crate::domain::settings::{Limits, REFERENCE, Settings};
use crate::domain::task::{Rubric, Task};
use crate::env::browser::Network;
use crate::env::practice;
use crate::eval::report::plain_table;
use crate::net::site::Site;
use crate::run::job::{Job, Player, RunContext};
use crate::store::trace::{self, Manifest, Run, RunWriter, Status};
use crate::text::{printable, readable_address, without_login};

/// A waiting room that takes longer than this counts as a block.
const QUEUE_SECONDS: u64 = 60;

#[derive(clap::Args)]
#[command(next_help_heading = "Probing")]
pub struct ProbeArgs {
    /// Open each start address with no model, and say which can be reached from here
    #[arg(long, requires = "tasks")]
    pub probe: bool,
    /// The folder for the screenshots. The same one again retries what was not reached [default: traces/SUITE-probe-DATE]
    #[arg(long, value_name = "DIR", requires = "probe")]
    out: Option<PathBuf>,
    /// Addresses at once
    #[arg(long, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    browser: BrowserArgs,
    #[command(flatten)]
    browsing: BrowsingArgs,
}

#[derive(Serialize)]
struct Finding<'a> {
    id: &'a str,
    start_url: Url,
    /// `reachable`, `moved`, `blocked`, `unreachable` or `error`.
    state: &'static str,
    /// Where the browser ended up.
    url: Option<String>,
    evidence: Option<String>,
    screenshot: Option<PathBuf>,
}

pub async fn run(args: &ProbeArgs, suite: &Suite, tasks: &[Task], as_json: bool) -> Done {
    // An address that several tasks share is opened once.
    let (mut visits, mut jobs) = (HashMap::new(), Vec::new());
    for task in tasks {
        let visit = || {
            let solution = Vec::from_iter(json!({"action": "answer", "text": ""}).as_object().cloned());
            jobs.push(Job {
                task: Task { rubric: Rubric { solution, ..Rubric::default() }, ..task.clone() }.into(),
                repeat: 1,
            });
            jobs.len() - 1
        };
        visits.entry(&task.brief.start_url).or_insert_with(visit);
    }
    let practice = practice::Server::start(0, None).await?;
    let workshop = Arc::new(args.workshop(suite, &jobs, &practice).map_err(Failure::Input)?);
    run::carry_out(std::slice::from_ref(&workshop), &jobs, args.browsing.width(args.jobs), true).await?;
    let found = tasks.iter().map(|task| finding(task, &jobs[visits[&task.brief.start_url]], &workshop.writer.run));
    let found = found.collect::<Result<Vec<_>>>()?;
    print(if as_json { serde_json::to_string_pretty(&found)? } else { table(&found) })?;
    say(format!("The screenshots are in {}/episodes.", workshop.writer.run.folder.display()));
    Ok(())
}

impl ProbeArgs {
    fn workshop(&self, suite: &Suite, jobs: &[Job], practice: &practice::Server) -> Result<RunContext> {
        ensure!(
            !suite.has_questions() && suite.items.is_none(),
            "questions and items have no start address, so there is nothing to probe"
        );
        let limits = Limits { max_steps: 1, max_seconds: None, max_queue_seconds: QUEUE_SECONDS };
        let mut settings =
            Settings { limits, browser: self.browsing.settings(protocol::region(suite))?, ..Settings::default() };
        (settings.agent.model, settings.archive.no_record) = (REFERENCE.to_owned(), true);
        let name =
            format!("{}-probe-{}", suite.source.name.to_lowercase(), Region::default().date_at(Timestamp::now()));
        let folder = self.out.clone().unwrap_or_else(|| Path::new("traces").join(trace::file_name(&name)));
        let (source, rate_limiter) =
            (Some(self.browser.source()?), replay::rate_limiter(&settings.archive, self.browsing.pace));
        let network = Network::new(&settings.browser, self.browsing.proxy()?, practice::routes(practice.address));
        let manifest = Manifest::new(settings, suite, BTreeMap::new(), jobs.iter().map(Job::episode_id).collect())?;
        let (writer, player) = (RunWriter::open(&folder, manifest, false)?, Player::Script);
        Ok(RunContext {
            writer,
            player,
            source,
            network,
            rate_limiter,
            searcher: None,
            judges: Vec::new(),
            earlier: None,
            examiner: None,
        })
    }
}

fn finding<'a>(task: &'a Task, visit: &Job, run: &Run) -> Result<Finding<'a>> {
    let episode = run.episode(&visit.episode_id())?.with_context(|| format!("{} was not opened", task.id))?;
    let (start_url, seen) =
        (task.brief.start_url.as_ref().context("a task has no start address")?, episode.last.as_ref());
    let (url, trouble) = (seen.map(|seen| seen.url.clone()), seen.and_then(|seen| seen.trouble.as_ref()));
    let state = match episode.outcome.status() {
        status @ (Status::Blocked | Status::Unreachable | Status::Error) => status.name(),
        _ if trouble.is_some() => Status::Unreachable.name(),
        _ if url.as_ref().is_some_and(|url| has_moved(start_url, url)) => "moved",
        _ => "reachable",
    };
    let evidence = episode.outcome.detail().or(trouble.map(|trouble| trouble.evidence.as_str())).map(str::to_owned);
    let screenshot = seen
        .and_then(|seen| seen.screenshot.as_ref())
        .map(|image| run.episode_folder(&visit.episode_id()).join(&image.name));
    Ok(Finding { id: &task.id, start_url: without_login(start_url), state, url, evidence, screenshot })
}

/// To another site, or from a deep link to another page. Front pages send everyone on to a page of their own.
fn has_moved(start: &Url, landed: &str) -> bool {
    let path = |url: &Url| url.path().split(';').next().unwrap_or_default().trim_end_matches('/').to_owned();
    let is_elsewhere = !path(start).is_empty() && Url::parse(landed).is_ok_and(|landed| path(&landed) != path(start));
    is_elsewhere || Site::of(start.as_str()) != Site::of(landed)
}

fn table(found: &[Finding]) -> String {
    let (mut table, mut counts) = (plain_table(&["id", "state", "start", "detail"]), BTreeMap::<_, usize>::new());
    for Finding { id, start_url, state, url, evidence, .. } in found {
        let moved_to =
            url.as_ref().filter(|_| *state == "moved").map(|url| format!("to {}", readable_address(url, 200)));
        let detail = evidence.clone().or(moved_to).unwrap_or_default();
        table.add_row(
            [*id, *state, &readable_address(start_url.as_str(), 200), &detail].map(|cell| printable(cell, 60)),
        );
        *counts.entry(state).or_default() += 1;
    }
    let counts = Vec::from_iter(counts.iter().map(|(state, count)| format!("{count} {state}")));
    format!("{}\n\nTasks: {}.", table.trim_fmt(), counts.join(", "))
}
