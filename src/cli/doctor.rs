//! `gilnun doctor`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::config::Config;
use super::flags::{AgentFlags, BrowserFlags, ModelFlags, ProviderFlags};
use super::terminal::print;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::spec::{Viewport, defaults};
use crate::tools::doctor::{self, Diagnosis, DoctorSpec};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that runs will go in
    #[arg(long, default_value = defaults::TRACES_FOLDER, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    agent: AgentFlags,
    /// The size of pages and screenshots
    #[arg(long, default_value_t, value_name = "WxH", help_heading = "The browser")]
    viewport: Viewport,
    #[command(flatten)]
    search: ProviderFlags,
}

pub async fn run(args: Args, config: &Config, host: Host) -> Result<()> {
    let host = args.browser.apply_to(host);
    let flags = args.agent.spec(args.model.spec().map_err(bad_input)?, args.viewport);
    let mut agents = config.agents(&args.model.model, &flags).map_err(bad_input)?;
    if agents.is_empty() {
        agents.push(flags);
    }
    let mut failures = 0;
    let mut report = |name: &str, diagnosis| {
        print(match diagnosis {
            Diagnosis::Ok(found) => format!("ok    {name:8} {found}"),
            Diagnosis::Warning(found) => format!("warn  {name:8} {found}"),
            Diagnosis::Skipped(need) => format!("-     {name:8} not tried: {need}"),
            Diagnosis::Failed(error) => {
                failures += 1;
                format!("FAIL  {name:8} {error:#}")
            }
        })
    };
    // A fault in one model's flags does not keep the other models from being checked.
    let mut checked = Ok(());
    for agent in agents {
        let spec = DoctorSpec { agent, search: args.search.spec(), out: args.out.clone() };
        checked = checked.and(doctor::check(&spec, &host, &mut report).await);
    }
    checked?;
    ensure!(failures == 0, "{failures} of the checks failed");
    Ok(())
}
