//! `gilnun verify`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::flags::BrowserFlags;
use super::terminal::print;
use crate::run::host::Host;
use crate::run::spec::defaults;
use crate::tools::verify::{self, Status, VerifyOptions};

#[derive(clap::Args)]
pub struct Args {
    /// The bundle's folder or zip file
    bundle: PathBuf,
    /// Keep the replay in this new folder, with a picture of each divergence
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The number of episodes to replay at once, each in its own browser
    #[arg(long, default_value_t = defaults::JOBS, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    jobs: usize,
    /// Print every episode and every figure as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    browser: BrowserFlags,
}

#[derive(Debug, thiserror::Error)]
#[error("nothing differs, but not everything could be checked")]
pub struct NotAllChecked;

pub async fn run(args: Args, host: Host) -> Result<()> {
    let options = VerifyOptions { out: args.out, jobs: args.jobs };
    let verification = verify::verify(&args.bundle, &options, &args.browser.apply_to(host)).await?;
    print(if args.json { serde_json::to_string_pretty(&verification)? } else { verification.text() })?;
    match verification.status {
        Status::Confirmed => Ok(()),
        Status::NotChecked => Err(NotAllChecked.into()),
        Status::Differs => bail!("the bundle differs from what it states"),
    }
}
