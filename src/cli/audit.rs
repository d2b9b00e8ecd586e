//! `gilnun audit`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::config::Config;
use super::flags::BrowserFlags;
use super::judge::{JudgeFlags, require_no_missing_ruling};
use super::stderr::say;
use super::terminal::print;
use crate::eval::judge::Method;
use crate::eval::report::audit::Audit;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::judge_command::JudgeCommand;
use crate::run::judging;
use crate::tools::audit::{DEFAULT_FOLDER, play_known_episodes};

const AUDITED: [Method; 4] = [Method::Webjudge, Method::Rubric, Method::Grader, Method::Modes];

#[derive(clap::Args)]
#[command(mut_arg("methods", |methods| methods.help("The method to audit (may be repeated) [default: all]")))]
pub struct Args {
    /// The folder for the episodes, which are played once and then serve every judge
    #[arg(long, default_value = DEFAULT_FOLDER, value_name = "DIR")]
    out: PathBuf,
    /// Print the figures, and every episode's rulings, as JSON
    #[arg(long)]
    json: bool,
    /// The Chromium or Chrome to use [default: $CHROME, or the one that is installed]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    #[command(flatten)]
    judge: JudgeFlags,
}

pub async fn run(args: Args, config: &Config, host: Host) -> Result<()> {
    let host = BrowserFlags::of_program(args.browser).apply_to(host);
    let asked = args.judge.methods.methods.as_slice();
    if asked.contains(&Method::Rating) {
        return Err(bad_input(anyhow!(
            "no practice answer has a rating that is known to be true, so rating has no audit"
        )));
    }
    for spec in args.judge.specs(if asked.is_empty() { &AUDITED } else { asked }, config).map_err(bad_input)? {
        let command = JudgeCommand::new(spec, &host).map_err(bad_input)?;
        judging::require_reachable(&command.judges).await?;
        let runs = play_known_episodes(&args.out, &host).await?;
        let missing = command.judge(&runs, &host).await?;
        let judge_ids: Vec<_> = command.judges.iter().map(|judge| &judge.id).collect();
        let audit = Audit::of(&runs, &command.spec.model.name, &judge_ids, &command.spec.only)?;
        say(format!("Each ruling's reasons are in {}/*/episodes/NAME/verdicts.", args.out.display()));
        print(if args.json { serde_json::to_string_pretty(&audit)? } else { audit.text() })?;
        require_no_missing_ruling(missing)?;
    }
    Ok(())
}
