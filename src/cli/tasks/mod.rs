//! `gilnun tasks`.

mod probe;

use std::path::PathBuf;

use super::progress::say;
use super::suite::Selection;
use super::{Done, print};
use crate::datasets::catalog;
use crate::domain::task::Task;
use crate::eval::report::plain_table;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A task file or a suite's name. Without it, the suites are listed
    tasks: Option<PathBuf>,
    /// Print a JSON array. One of site tasks or questions is itself a valid task file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    probe: probe::ProbeArgs,
}

pub async fn run(args: Args) -> Done {
    let Some(name) = &args.tasks else { return list_catalog(args.json) };
    let suite = args.selection.open(name).await?;
    let tasks = args.selection.of(&suite)?;
    if args.probe.probe {
        return probe::run(&args.probe, &suite, &tasks, args.json).await;
    } else if args.json {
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

fn list_catalog(json: bool) -> Done {
    let entries = catalog::entries()?;
    if json {
        return print(serde_json::to_string_pretty(&entries)?);
    }
    let mut table = plain_table(&["suite", "what", "publisher", "licence"]);
    table.add_rows(entries.iter().map(|entry| [&entry.name, &entry.about, &entry.publisher, &entry.licence]));
    print(table.trim_fmt())
}
