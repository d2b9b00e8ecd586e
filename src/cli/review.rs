//! `gilnun review`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use tokio::net::TcpListener;

use super::flags::BrowserFlags;
use super::stderr::say;
use super::terminal::print;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::store::trace::Run;
use crate::tools::audit::{DEFAULT_FOLDER, play_known_episodes};
use crate::tools::review::{ReviewServer, Team};

const DEFAULT_PORT: u16 = 8642;

#[derive(clap::Args)]
pub struct Args {
    /// Runs, or folders of them
    #[arg(required_unless_present = "training", value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[arg(long, value_name = "N", help = format!("The port to listen on [default: {DEFAULT_PORT}, or any free one]"))]
    port: Option<u16>,
    /// The address to listen on. An address that is not loopback needs --annotator or --lead
    #[arg(long, default_value = "127.0.0.1", value_name = "IP")]
    host: IpAddr,
    /// A person who may label, and who gets a personal link (may be repeated) [default: one shared link]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    annotator: Vec<String>,
    /// A person who sees everything and settles disagreements, with a personal link (may be repeated)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    lead: Vec<String>,
    /// The number of people who label each episode
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u8).range(1..))]
    per_episode: u8,
    /// Show everyone the verdicts, the models' names and others' labels from the start
    #[arg(long)]
    no_blind: bool,
    /// Offer a training round. Its practice episodes are played into this folder the first time
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = DEFAULT_FOLDER, value_name = "DIR")]
    training: Option<PathBuf>,
    /// The Chromium or Chrome that plays them [default: $CHROME, or the one that is installed]
    #[arg(long, value_name = "PATH", requires = "training")]
    browser: Option<PathBuf>,
}

pub async fn run(args: Args, host: Host) -> Result<()> {
    let host = BrowserFlags::of_program(args.browser.clone()).apply_to(host);
    let runs = args.open().map_err(bad_input)?;
    let training = match &args.training {
        Some(folder) => play_known_episodes(folder, &host).await?,
        None => Vec::new(),
    };
    let first_folder = runs.iter().chain(&training).next().context("there is no run")?.folder.clone();
    let team = Team::new(&args.annotator, &args.lead, !args.no_blind, &first_folder).map_err(bad_input)?;
    let stop = host.frontend.interruption()?;
    let listener = args.listen().await.map_err(bad_input)?;
    let review = ReviewServer::open(runs, training, team, args.per_episode.into(), listener.local_addr()?.port())
        .map_err(bad_input)?;

    let address = listener.local_addr()?;
    let shown =
        if args.host.is_unspecified() { format!("THIS-MACHINE:{}", address.port()) } else { address.to_string() };
    let link = |(name, token)| format!("http://{shown}/#token={token}  {name}").trim_end().to_owned();
    say(if review.team.has_shared_link() {
        "Serving until Ctrl-C. Whoever has this link can see everything, and label under any name:"
    } else {
        "Serving until Ctrl-C. Give each person their own link:"
    });
    print(review.team.tokens().into_iter().map(link).collect::<Vec<_>>().join("\n"))?;
    if !args.host.is_loopback() {
        say("This is plain HTTP. On a network that you do not trust, put it behind TLS or an SSH tunnel.");
    }
    tokio::select! {
        ended = review.serve(listener) => Ok(ended?),
        () = stop => Ok(()),
    }
}

impl Args {
    fn open(&self) -> Result<Vec<Run>> {
        ensure!(
            self.host.is_loopback() || !self.annotator.is_empty() || !self.lead.is_empty(),
            "others could reach {}, so each person needs a token; name them with --annotator and --lead",
            self.host
        );
        Ok(self.runs.iter().map(|folder| Run::open_all_in(folder)).collect::<Result<Vec<_>>>()?.concat())
    }

    async fn listen(&self) -> Result<TcpListener> {
        let bind = |port| TcpListener::bind(SocketAddr::new(self.host, port));
        let bound = match (bind(self.port.unwrap_or(DEFAULT_PORT)).await, self.port) {
            (Err(_), None) => bind(0).await,
            (bound, _) => bound,
        };
        bound.with_context(|| format!("cannot listen on {}; choose another --port or --host", self.host))
    }
}
