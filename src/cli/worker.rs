//! `gilnun worker`.

use std::num::NonZeroUsize;

use super::Done;
use super::browser::BrowserArgs;
use super::run::QUEUE;
use crate::agent::AgentFactory;

#[derive(clap::Args)]
pub struct Args {
    /// The Temporal server
    #[arg(long, value_name = "HOST:PORT")]
    temporal: String,
    /// The task queue to take episodes from
    #[arg(long, default_value = QUEUE, value_name = "NAME")]
    queue: String,
    /// Episodes at once, each in its own browser
    #[arg(long, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// A model's or a search provider's address to which this machine's keys may go, beside the providers' own (may be repeated)
    #[arg(long, value_name = "URL")]
    allow_endpoint: Vec<String>,
    #[command(flatten)]
    browser: BrowserArgs,
}

#[cfg(feature = "temporal")]
pub async fn run(
    Args { temporal: address, queue, jobs, allow_endpoint, browser }: Args,
    own: Option<AgentFactory>,
) -> Done {
    let allowed = allow_endpoint.iter().map(|typed| super::web_address("--allow-endpoint", typed));
    let key_policy = super::keys::KeyPolicy::Only(allowed.collect::<Result<_, _>>().map_err(super::Failure::Input)?);
    let machine = Box::new(super::run::Machine { browser, key_policy, own });
    let temporal = crate::run::temporal::Temporal::connect(&address, &queue).await?;
    let stop = super::interruption()?;
    super::progress::say(format!("Waiting for episodes on the queue {queue} at {address}. Ctrl-C hands them back."));
    Ok(crate::run::temporal::serve(temporal, jobs.get(), machine, stop).await?)
}

#[cfg(not(feature = "temporal"))]
pub async fn run(_: Args, _: Option<AgentFactory>) -> Done {
    Err(not_built())
}

#[cfg(not(feature = "temporal"))]
pub fn not_built() -> super::Failure {
    super::Failure::Input(anyhow::anyhow!(
        "this gilnun was built without Temporal; install it with --features temporal"
    ))
}
