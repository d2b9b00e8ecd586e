//! `gilnun audit`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::Parser;

use super::config::Config;
use super::judge::{BenchArgs, catch_up, reach, require_all, take_turn, until_interrupted};
use super::progress::say;
use super::{Done, Failure, print, run};
use crate::datasets::flaws::SUITES;
use crate::domain::settings::REFERENCE;
use crate::eval::judge::Method;
use crate::eval::report::audit::{self, Audit};
use crate::store::trace::Run;

const AUDITED: [Method; 4] = [Method::Webjudge, Method::Rubric, Method::Grader, Method::Modes];

#[derive(clap::Args)]
#[command(mut_arg("methods", |methods| methods.help("What is audited (may be repeated) [default: all]")))]
pub struct Args {
    /// Where the episodes are played, once for all models
    #[arg(long, default_value = "traces/audit", value_name = "DIR")]
    out: PathBuf,
    /// Print the figures, and every episode's rulings, as JSON
    #[arg(long)]
    json: bool,
    /// The Chromium or Chrome to use [default: $CHROME, or the one that is installed]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    #[command(flatten)]
    pub bench: BenchArgs,
}

pub async fn run(args: Args) -> Done {
    let named = &args.bench.methods.methods;
    if named.contains(&Method::Rating) {
        return Err(Failure::Input(anyhow!(
            "no practice answer has a rating that is known to be true, so rating has no audit"
        )));
    }
    let budget = args.bench.cost.budget().map_err(Failure::Input)?;
    let judges = args.bench.judges(if named.is_empty() { &AUDITED } else { named }, &budget).map_err(Failure::Input)?;
    reach(&judges).await?;
    let (runs, mut cut_off) = (play_flawed(&args.out, args.browser.as_deref()).await?, 0);
    args.bench.check_only(&runs).map_err(Failure::Input)?;
    let mut locks = Vec::new();
    for run in &runs {
        locks.extend(take_turn(run, &budget).await?);
    }
    for run in &runs {
        cut_off += until_interrupted(catch_up(&judges, run, &args.bench.only, args.bench.jobs.get())).await?;
    }
    let names = Vec::from_iter(judges.iter().map(|judge| &judge.id));
    let audit = Audit::of(&runs, args.bench.model.name(), &names, &args.bench.only)?;
    say(format!("Each ruling's reasons are in {}/*/episodes/NAME/verdicts.", args.out.display()));
    print(if args.json { serde_json::to_string_pretty(&audit)? } else { audit.text() })?;
    Ok(require_all(cut_off)?)
}

/// Plays what is not in the folder yet, as `gilnun run` would.
pub async fn play_flawed(out: &Path, browser: Option<&Path>) -> Done<Vec<Run>> {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: run::Args,
    }
    let mut runs = Vec::new();
    for suite in SUITES {
        let mut words =
            Vec::from(["run", suite, "--model", REFERENCE, "--jobs", "2", "--retry", "--out"].map(OsString::from));
        words.push(std::path::absolute(out.join(suite))?.into());
        words.extend(browser.iter().flat_map(|browser| ["--browser".into(), browser.into()]));
        run::play(&[Command::try_parse_from(words)?.args], &Config::default(), None).await?;
        let run = Run::open(&out.join(suite))?;
        audit::mark_truths(&run)?;
        runs.push(run);
    }
    Ok(runs)
}
