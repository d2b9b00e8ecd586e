//! The flags that say how long to keep trying when a server fails.

use crate::run::spec::defaults;

#[derive(clap::Args)]
pub struct RetryFlags {
    /// How often a call is tried again after a temporary error. With 0, no outage is waited for either
    #[arg(long, default_value_t = defaults::RETRIES, value_name = "N")]
    pub retries: usize,
    #[command(flatten)]
    pub outage: OutageFlags,
}

#[derive(clap::Args)]
pub struct OutageFlags {
    /// How long to wait for a server that is down, before stopping
    #[arg(long, default_value_t = defaults::MAX_OUTAGE_SECONDS, value_name = "SECONDS")]
    pub max_outage_seconds: u32,
}
