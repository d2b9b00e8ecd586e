//! `gilnun worker`, and the flags with which `gilnun run` submits a run to workers.

use std::num::NonZeroU16;

use anyhow::Result;

use super::flags::{BrowserFlags, OutageFlags};
#[cfg(feature = "temporal")]
use crate::net::remote::OutagePolicy;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::spec::RunSpec;
#[cfg(feature = "temporal")]
use crate::run::{credentials::KeyPolicy, temporal, wiring::access::web_address};
use crate::store::trace::Run;

const DEFAULT_QUEUE: &str = "gilnun";
#[cfg(not(feature = "temporal"))]
const NOT_BUILT: &str = "this gilnun was built without Temporal; install it with --features temporal";

#[derive(clap::Args)]
pub struct Args {
    /// The Temporal server
    #[arg(long, value_name = "HOST:PORT")]
    temporal: String,
    /// The task queue to take episodes from
    #[arg(long, default_value = DEFAULT_QUEUE, value_name = "NAME")]
    queue: String,
    /// The number of episodes at once, each in its own browser
    #[arg(long, default_value = "1", value_name = "N")]
    jobs: NonZeroU16,
    /// An address that this machine's keys may be sent to, besides the providers' own (may be repeated)
    #[arg(long, value_name = "URL")]
    allow_endpoint: Vec<String>,
    #[command(flatten)]
    outage: OutageFlags,
    #[command(flatten)]
    browser: BrowserFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines")]
pub struct TemporalFlags {
    /// Have the workers of this Temporal server play the episodes. Give the same command again to reconnect
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["browser", "cdp_url"])]
    temporal: Option<String>,
    /// Where workers put traces: a folder that all machines share, or s3://BUCKET/PREFIX [default: in the run's folder]
    #[arg(long, value_name = "PLACE", requires = "temporal")]
    store: Option<String>,
    /// The workers' task queue
    #[arg(long, default_value = DEFAULT_QUEUE, value_name = "NAME", requires = "temporal")]
    queue: String,
    /// Submit the run, or collect its finished episodes, and do not wait for the rest
    #[arg(long, requires = "temporal")]
    detach: bool,
    /// Stop the run on the workers. The same command without this flag resumes it
    #[arg(long, requires = "temporal", conflicts_with = "detach")]
    cancel: bool,
}

#[cfg(feature = "temporal")]
pub async fn run(args: Args, host: Host) -> Result<()> {
    let mut host = args.browser.apply_to(host);
    let allowed = args.allow_endpoint.iter().map(|typed| web_address("--allow-endpoint", typed));
    host.credentials.key_policy = KeyPolicy::Only(allowed.collect::<Result<_>>().map_err(bad_input)?);
    let max_wait = std::time::Duration::from_secs(args.outage.max_outage_seconds.into());
    let server = temporal::Temporal::connect(&args.temporal, &args.queue, OutagePolicy::new(max_wait)).await?;
    let stop = host.frontend.interruption()?;
    host.say(format!("Waiting for episodes on the queue {} at {}. Ctrl-C hands them back.", args.queue, args.temporal));
    temporal::serve(server, args.jobs.get().into(), host, stop).await
}

#[cfg(not(feature = "temporal"))]
pub async fn run(_: Args, _: Host) -> Result<()> {
    Err(bad_input(anyhow::anyhow!(NOT_BUILT)))
}

impl TemporalFlags {
    pub fn is_used(&self) -> bool {
        self.temporal.is_some()
    }

    /// Returns the runs once they are over, or `None` if they go on at the workers.
    #[cfg(feature = "temporal")]
    pub async fn submit(&self, spec: &RunSpec, host: &Host) -> Result<Option<Vec<Run>>> {
        let options = temporal::SubmitOptions {
            address: self.temporal.clone().unwrap_or_default(),
            queue: self.queue.clone(),
            store: self.store.clone(),
            detach: self.detach,
            cancel: self.cancel,
        };
        temporal::submit(spec, &options, host).await
    }

    #[cfg(not(feature = "temporal"))]
    pub async fn submit(&self, _: &RunSpec, _: &Host) -> Result<Option<Vec<Run>>> {
        Err(bad_input(anyhow::anyhow!(NOT_BUILT)))
    }
}
