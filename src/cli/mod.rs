//! The command line, with one file for each subcommand. It parses flags into specs, and prints. It is the only code
//! that knows clap, or reads this process's environment variables.

mod audit;
mod config;
mod doctor;
mod export;
mod file_reader;
mod flags;
mod import;
mod judge;
mod practice;
mod progress_bar;
mod replay;
mod report;
mod review;
mod run;
mod stderr;
mod synth;
mod tasks;
mod terminal;
mod verify;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit};

use crate::agent::OwnAgent;
use crate::run::error::{InputError, bad_input};
use crate::run::host::Host;
use crate::run::signals;
use config::{Config, ConfigFlags};
use stderr::LogFormat;
use terminal::{Terminal, print};

/// Evaluates web agents on the live Korean web, and records every step.
#[derive(Parser)]
#[command(version, after_help = "To test your set-up with no model:  gilnun run practice --model reference")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    _config: ConfigFlags,
    /// The format of messages on stderr
    #[arg(long, global = true, default_value = "text", env = "GILNUN_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(display_order = 902)]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model on tasks or questions. Give the same command again to resume
    Run(Box<run::Args>),
    /// Have a model judge a run's episodes and label its failures. Give the same command again to resume
    Judge(judge::Args),
    /// Measure how often a judge is wrong, on practice episodes whose true verdicts are known
    Audit(audit::Args),
    /// Repeat a run's actions on its recorded pages, with no model and no network, and compare each step
    Replay(replay::Args),
    /// Verify a bundle: check its hashes, replay it offline, apply its checks again, and confirm its figures
    Verify(verify::Args),
    /// Serve a web app in which people review episodes and label them
    Review(review::Args),
    /// Show the results of runs, and compare them
    Report(report::Args),
    /// Export a run as a leaderboard submission, Harbor trajectories, animations, a bundle to share, its traffic, or its labels
    Export(export::Args),
    /// Import another agent's Online-Mind2Web submission, that benchmark's human labels, or labels for a run
    Import(import::Args),
    /// List the named suites, or the tasks of one suite or file
    Tasks(tasks::Args),
    /// Have a model write hard questions, and keep those that other models fail. Give the same command again to resume
    Synth(Box<synth::Args>),
    /// Play the episodes of runs that were submitted with --temporal
    Worker(worker::Args),
    /// Check the browser, Korean fonts, the disk and a search provider, and whether a model can click and read Hangul
    Doctor(doctor::Args),
    /// Serve the practice sites, so that you can look at them
    Practice(practice::Args),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the `gilnun` command with this process's arguments.
pub fn main() -> ExitCode {
    start(std::env::args_os().collect(), this_machine())
}

/// Runs the `gilnun` command, in which `--model own/NAME` is an agent of your own.
///
/// `arguments` begin with the program's name, and `new` makes an agent for each episode. This starts a Tokio runtime,
/// so do not call it from inside one.
pub fn run_with<A: OwnAgent>(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    new: impl Fn() -> A + Send + Sync + 'static,
) -> ExitCode {
    start(arguments.into_iter().map(Into::into).collect(), this_machine().with_agent(new))
}

fn this_machine() -> Host {
    // The system knows the home folder even if HOME is not set.
    let home = std::env::home_dir().map(|folder| ("HOME".into(), folder.into_os_string()));
    Host { frontend: Arc::new(Terminal), ..Host::new(std::env::vars_os().chain(home)) }
}

fn start(arguments: Vec<OsString>, host: Host) -> ExitCode {
    // Logging starts before the flags are checked, so that errors have the right format too.
    let typed = Cli::command().ignore_errors(true).try_get_matches_from(&arguments).ok();
    let log_format = typed.and_then(|flags| flags.get_one("log_format").copied());
    stderr::start_logging(log_format.unwrap_or(LogFormat::Text), host.credentials.get("GILNUN_LOG"));
    raise_open_file_limit();
    let Err(error) = parse_and_execute(arguments, host) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        stderr::print_usage(usage);
        return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
    }
    stderr::fail(&error);
    ExitCode::from(match error {
        _ if error.is::<InputError>() => 2,
        _ if error.is::<verify::NotAllChecked>() => 3,
        _ => 1,
    })
}

fn parse_and_execute(arguments: Vec<OsString>, host: Host) -> Result<()> {
    let cli = Cli::command();
    let config = Config::load(&cli, &arguments).map_err(bad_input)?;
    if let Some(path) = &config.path {
        stderr::say(format!("Using the settings in {}.", path.display()));
    }
    let command = Cli::try_parse_from(config.with_file_flags(&cli, arguments))?.command;
    #[cfg(feature = "temporal")]
    if matches!(command, Command::Worker(_)) {
        crate::run::temporal::use_one_memory_arena();
    }
    let runtime = tokio::runtime::Runtime::new()?;
    signals::handle_during(|| {
        let done = runtime.block_on(execute(command, &config, host));
        // A DNS lookup cannot be cancelled, and is not worth waiting for.
        runtime.shutdown_background();
        done
    })?
}

async fn execute(command: Command, config: &Config, host: Host) -> Result<()> {
    match command {
        Command::Run(args) => run::run(&args, config, host).await,
        Command::Judge(args) => judge::run(&args, config, &host).await,
        Command::Audit(args) => audit::run(args, config, host).await,
        Command::Replay(args) => replay::run(args, host).await,
        Command::Verify(args) => verify::run(args, host).await,
        Command::Review(args) => review::run(args, host).await,
        Command::Report(args) => report::run(args, &host),
        Command::Export(args) => export::run(args).await,
        Command::Import(args) => import::run(args, &host).await,
        Command::Tasks(args) => tasks::run(args, host).await,
        Command::Synth(args) => synth::run(&args, config, host).await,
        Command::Worker(args) => worker::run(args, host).await,
        Command::Doctor(args) => doctor::run(args, config, host).await,
        Command::Practice(args) => practice::run(args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gilnun", &mut script);
            print(String::from_utf8(script)?)
        }
    }
}

/// Each of a page's connections takes two file descriptors here, and some systems start a process with only 256.
fn raise_open_file_limit() {
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
    if current.is_some_and(|current| current < wanted) {
        _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
