//! `gilnun tasks`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::flags::{BrowserFlags, BrowsingFlags, SelectionFlags};
use super::stderr::say;
use super::terminal::print;
use crate::datasets::catalog;
use crate::domain::settings::REFERENCE;
use crate::domain::task::Task;
use crate::eval::report::plain_table;
use crate::run::host::Host;
use crate::run::spec::{AgentSpec, ExecutionSpec, RunSpec, SharedSpec, TaskSource, TaskSpec};
use crate::run::workload;
use crate::text::{printable, readable_address};
use crate::tools::probe::{self, MOVED, Probe, ProbeResult};

#[derive(clap::Args)]
pub struct Args {
    /// A task file or a suite's name. Without it, the suites are listed
    tasks: Option<PathBuf>,
    /// Print a JSON array. For site tasks and questions, the output is itself a valid task file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    probe: ProbeFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Probing")]
struct ProbeFlags {
    /// Open each start address with no model, and say which ones can be reached from this machine
    #[arg(long, requires = "tasks")]
    probe: bool,
    /// The folder for the screenshots. In the same folder, only failed addresses are tried again
    /// [default: traces/SUITE-probe-DATE]
    #[arg(long, value_name = "DIR", requires = "probe")]
    out: Option<PathBuf>,
    /// The number of addresses that are opened at once
    #[arg(long, default_value_t = 4, value_name = "N")]
    jobs: usize,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    browsing: BrowsingFlags,
}

pub async fn run(args: Args, host: Host) -> Result<()> {
    let Some(name) = args.tasks else { return list_suites(args.json) };
    let wanted = args.selection.spec(TaskSource::Suite(name));
    if args.probe.probe {
        return run_probe(args.probe, wanted, args.json, host).await;
    }
    let tasks = workload::select(&workload::open_suite(&wanted, &host).await?, &wanted)?;
    if args.json {
        return print(serde_json::to_string_pretty(&tasks)?);
    }
    let has_sites = tasks.iter().any(|task| task.brief.start_url.is_some());
    let mut table = plain_table(&["id", "level", "types", if has_sites { "site" } else { "category" }, "instruction"]);
    for Task { id, level, types, category, brief, .. } in &tasks {
        let place = brief.site().map(|site| site.name).or(category.clone()).unwrap_or_default();
        let cells = [id, level.as_deref().unwrap_or_default(), &types.join(", "), &place, &brief.instruction];
        table.add_row(cells.map(|cell| printable(cell, 50)));
    }
    print(table.trim_fmt())?;
    say(format!("{} task{}", tasks.len(), if tasks.len() == 1 { "" } else { "s" }));
    Ok(())
}

fn list_suites(as_json: bool) -> Result<()> {
    let entries = catalog::entries()?;
    if as_json {
        return print(serde_json::to_string_pretty(&entries)?);
    }
    let mut table = plain_table(&["suite", "description", "publisher", "licence"]);
    table.add_rows(entries.iter().map(|entry| [&entry.name, &entry.about, &entry.publisher, &entry.licence]));
    print(table.trim_fmt())
}

async fn run_probe(flags: ProbeFlags, tasks: TaskSpec, as_json: bool, host: Host) -> Result<()> {
    let spec = RunSpec {
        agents: vec![AgentSpec { viewport: flags.browsing.viewport, ..AgentSpec::new(REFERENCE) }],
        shared: SharedSpec { tasks, browser: flags.browsing.spec(), ..SharedSpec::default() },
        execution: ExecutionSpec { out: flags.out, jobs: Some(flags.jobs), ..flags.browsing.execution() },
    };
    let Probe { folder, results } = probe::probe(spec, &flags.browser.apply_to(host)).await?;
    print(if as_json { serde_json::to_string_pretty(&results)? } else { probe_table(&results) })?;
    say(format!("The screenshots are in {}/episodes.", folder.display()));
    Ok(())
}

fn probe_table(results: &[ProbeResult]) -> String {
    let mut table = plain_table(&["id", "state", "start", "detail"]);
    let mut counts = BTreeMap::<_, usize>::new();
    for ProbeResult { id, start_url, state, url, evidence, .. } in results {
        let moved_to = url.as_ref().filter(|_| *state == MOVED).map(|url| format!("to {}", readable_address(url, 200)));
        let detail = evidence.clone().or(moved_to).unwrap_or_default();
        let start = readable_address(start_url.as_str(), 200);
        table.add_row([id, *state, &start, &detail].map(|cell| printable(cell, 60)));
        *counts.entry(state).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    format!("{}\n\nTasks: {}.", table.trim_fmt(), counts.join(", "))
}
