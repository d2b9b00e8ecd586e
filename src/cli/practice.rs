//! `gilnun practice`.

use super::{Done, interruption, print};
use crate::env::practice::{Server, hosts};

#[derive(clap::Args)]
pub struct Args {
    /// The loopback port [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn run(args: Args) -> Done {
    let (stop, server) = (interruption()?, Server::start(args.port.unwrap_or_default(), None).await?);
    let sites = hosts().iter().map(|host| format!("http://{host}/")).collect::<Vec<_>>().join(" ");
    print(format!(
        "Serving the practice sites on {address} until Ctrl-C. To browse them:\n\n  \
         chromium --user-data-dir=\"$(mktemp -d)\" --host-resolver-rules='MAP *.test {address}' {sites}",
        address = server.address
    ))?;
    stop.await;
    Ok(())
}
