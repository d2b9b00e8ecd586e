//! `gilnun practice`.

use anyhow::Result;

use super::terminal::{Terminal, print};
use crate::env::practice::{PracticeServer, hosts};
use crate::run::frontend::Frontend;

#[derive(clap::Args)]
pub struct Args {
    /// The loopback port [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn run(args: Args) -> Result<()> {
    let stop = Terminal.interruption()?;
    let server = PracticeServer::start(args.port.unwrap_or_default(), None).await?;
    let sites = hosts().iter().map(|host| format!("http://{host}/")).collect::<Vec<_>>().join(" ");
    print(format!(
        "Serving the practice sites on {address} until Ctrl-C. To browse them:\n\n  \
         chromium --user-data-dir=\"$(mktemp -d)\" --host-resolver-rules='MAP *.test {address}' {sites}",
        address = server.address
    ))?;
    stop.await;
    Ok(())
}
